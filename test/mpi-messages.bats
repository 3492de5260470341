#!/usr/bin/env bats
# The messages and calls tables, for programs that write down their own traffic.

load helpers
load mpi/jobs
load messages/messages

# bats test_tags=pmls
@test "every kind of message over shared memory" {
    over shm
    play_everything
}

@test "every kind of message over tcp" {
    over tcp
    play_everything
}

@test "every kind of message over tcp without put" {
    over frags
    play_everything
}

# bats test_tags=pmls
@test "every kind of message between two hosts" {
    over hosts
    if under ob1; then
        play_everything
    else
        play 2 "${PAIR_SCENES[@]}"
    fi
}

# bats test_tags=once
@test "a message of over 4 GiB" {
    over shm
    export "OMPI_MCA_btl_${SHM_BTL}_max_send_size=1048576"
    play 2 huge
    table messages
    is "$(rows 'tag >= 0' bytes)" $((4097 << 20))
}

# bats test_tags=once
@test "sequence numbers wrap, and messages stay apart" {
    over shm
    play 2 wrap
}

@test "a program that uses only sessions" {
    ((OMPI_MAJOR >= 5)) || skip "Open MPI $OMPI_VERSION has no sessions"
    over tcp
    play 2 session unexpected same_tag matched truncated
    # ucx has no sessions.
    ! ompi_has mtl:ofi || TIMED_PML=cm play 2 session unexpected by_tag matched
}

@test "beside a plain tcp rank, a row has the timed side only" {
    over tcp
    for plain in 0 1; do
        launch 2 on-rank $plain OMPI_MCA_btl=tcp,self scenes "${PAIR_SCENES[@]}"
        verify --seen $((1 - plain))
    done
}

# bats test_tags=pmls
@test "from one host's rings, a row has that host's side only" {
    over hosts
    launch 4 scenes wildcards communicators
    mkdir other
    mv "$RINGS"/timed.*.[13].* other
    verify --seen 0 2
    RINGS=$PWD/other verify --seen 1 3
}

# bats test_tags=pmls
@test "after lost records, no message is paired with another's receive" {
    over shm
    for small in 0 1; do
        launch 2 on-rank $small OMPI_MCA_btl_timed_ring_size=64k scenes backlog
        verify --lossy 2>errors
        grep lost errors
    done
}

@test "a communicator's name stays text" {
    over shm
    export COMM_NAME=$'=a,"b" \e[31m<i>\\\n%s é'
    play 2 named
    for name in messages calls; do
        ompi-timed $name --dir "$RINGS" >shown
        is "$(wc -l <shown)" $(($(wc -l <$name.jsonl) + 1))
        grep -q '%s' shown
        if grep $'\e' shown; then false; fi
        table $name
        grep -qF ",\"'=a,\"\"b\"\" \\x1b[31m<i>\\\\x0a%s é\"," rows.csv
    done
}

# bats test_tags=pmls
@test "a hung job shows who waits for whom" {
    over tcp
    start mpi -n 2 scenes hang
    stuck() {
        table calls &&
            is "$(rows '!end_ns' 'rank, call, peer' | sort)" '0 MPI_Send 1' '1 MPI_Recv 0'
    }
    eventually stuck
    table messages
    is "$(count 'tag == 7')" 1
    every 'tag == 7' 'issued_ns && !complete_ns && !recv_posted_ns && !delivered_ns'
    ! under ob1 || every 'tag == 7' arrived_ns
}

@test "a small send within a host starts when it is issued, and a larger one later" {
    mpi -n 2 traffic pingpong:20:256 pingpong:20:257
    table messages
    every 'bytes == 256' 'issued_ns == started_ns && started_ns == wire_ns && wire_ns <= complete_ns'
    (($(count 'bytes == 257 && issued_ns < started_ns') > 0))
}

@test "a thread that outlives MPI keeps the row of its last polls" {
    mpi -n 2 traffic threads:1:8 idle_threads:123
    table calls
    is "$(tally 'call == "MPI_Iprobe"' 'rank, count')" '4 0 123' '4 1 123'
}

@test "the status page has the unexpected queue's depth and its high-water mark" {
    over tcp
    mpi -n 2 traffic 0/send:500:8 barrier 1/send:500:8
    ompi-timed ranks --dir "$RINGS" --format jsonl >table
    jq -se '.[0].max_unexpected < 5 and (.[1].max_unexpected - 500 | fabs) < 5 and .[1].unexpected < 5' table
    table messages
    is "$(count 'tag >= 0 && bytes == 8 && unexpected == 1')" 500
}

@test "print=calls has the rows of the calls table" {
    over shm
    launch 2 --mca btl_timed_print calls --mca btl_timed_output "file:$PWD/out" scenes modes waits spins
    ompi-timed calls --dir "$RINGS" --format jsonl |
        jq -r '"\(.rank) \(.call) \(.peer // "") \(.bytes)"' | sort >expected
    sed -nE 's/.* call rank=(\S*) call=(\S*) .* peer=(\S*) bytes=(\S*) .*/\1 \2 \3 \4/p' out.* | sort >found
    [[ -s expected ]]
    diff expected found
}

@test "a printed name stays one value on one line" {
    over shm
    COMM_NAME=$'a b="c"\n\e[31m' launch 2 --mca btl_timed_print calls --mca btl_timed_output "file:$PWD/out" scenes named
    grep -F 'comm="a b=\"c\"' out.0
    is "$(grep -vc 'timed: call rank=' out.0)" 0
    if grep $'\e' out.0; then false; fi
}

# exchanged CALL: the traffic of ring.f90, whose answer is taken by that call.
exchanged() {
    table messages
    is "$(rows 'tag >= 0' 'sender, receiver, comm, tag, bytes, call' | sort)" \
        '0 1 MPI_COMM_WORLD 1 80 MPI_Ssend' '1 0 MPI_COMM_WORLD 2 12 MPI_Isend'
    every 'tag >= 0' 'issued_ns && issued_ns <= delivered_ns && recv_posted_ns && arrived_ns <= delivered_ns'
    ! under ob1 || every 'tag >= 0' 'issued_ns <= wire_ns'
    table calls
    is "$(rows "rank == 0 && call == \"$1\"" 'peer, bytes')" '1 12'
}

@test "Fortran" {
    needs gfortran
    needs_ompi use_mpi_f08
    "$OMPI_BINDIR/mpifort" -Wall -Wextra -Werror -o ring "$MESSAGES/ring.f90"
    mpi -n 2 ./ring
    exchanged MPI_Recv
}

# bats test_tags=pmls
@test "mpi4py" {
    /usr/bin/python3 -c 'import mpi4py' || lacking 'python3-mpi4py is not installed'
    needs_application "$(/usr/bin/python3 -c 'import importlib.util as u; print(u.find_spec("mpi4py.MPI").origin)')"
    mpi -n 2 /usr/bin/python3 "$MESSAGES/ring.py"
    exchanged MPI_Mrecv
    every 'call == "MPI_Ssend"' 'site != "" && site !~ /^MPI[.]/ && caller !~ /mpi4py/'
}
