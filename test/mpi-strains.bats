#!/usr/bin/env bats
# Correct jobs that strain the rank's bookkeeping. See mpi/strains.c.
# shellcheck disable=SC2154 # mpi/jobs.bash sets $started.

load helpers
load mpi/jobs
load messages/messages
load gaps/gate

# whole CONDITION: no record was lost, and each of those messages has one row with both ends.
whole() {
    table messages 2>errors
    [[ ! -s errors ]]
    every "$1" 'issued_ns && started_ns && complete_ns && arrived_ns && recv_posted_ns && delivered_ns'
    every "$1" 'issued_ns <= started_ns && started_ns <= arrived_ns && arrived_ns <= delivered_ns'
    is "$(rows "$1" message | sort -u | wc -l)" "$(count "$1")"
}

@test "a communicator may be freed while another thread receives on it" {
    launch 2 strains freed
    whole 'tag == 0'
    is "$(count 'tag == 0')" 1
}

@test "a message keeps its name if it arrives before its intercommunicator is made" {
    launch 4 strains inter 50
    whole 'tag == 0'
    is "$(tally 'tag == 0' bytes)" '200 8' '200 8192'
    read_rows
    all_arrived
}

@test "a message that overtakes 40,000 others leaves each its number" {
    for level in messages fragments; do
        launch 2 --mca btl_timed_level $level strains backlog 40000
        read_rows
        is "$(rows 'op == "send"' message | sort)" "$(rows 'op == "recv"' message | sort)"
        is "$(rows 'op == "send" && rank == 0' message | cut -d: -f4 | sort -n)" "$(seq 40002)"
        [[ $level == fragments ]] || { whole 'tag == 0' && is "$(count 'tag == 0')" 40000; }
    done
}

# bats test_tags=once
@test "more sends may wait than 16 bits can number" {
    launch 2 strains queue 67000
    whole 'tag == 0'
    is "$(count 'tag == 0')" 67000
}

@test "a blocking send that is put off keeps its own message, whichever thread posts it" {
    launch 2 strains flood
    whole 'tag == 0'
    is "$(tally 'tag == 0 && bytes == 900' call)" '5000 MPI_Isend'
    is "$(rows 'call == "MPI_Send"' bytes | sort -n)" "$(seq 1000 2199)"
}

@test "threads that share matched probes lose no receive" {
    launch 2 strains mprobe
    whole 'tag == 0'
    is "$(count 'tag == 0')" 32000
    is "$(rows 'tag == 0' recv_posted_ns | sort)" \
        "$(table calls && rows 'call == "MPI_Imrecv"' begin_ns | sort)"
}

@test "a send whose request is freed has its completion" {
    over tcp
    launch 2 --mca btl_tcp_sndbuf 4096 strains loose 5000
    whole 'tag == 0'
}

# bats test_tags=once
@test "the messages of osc pt2pt have both ends" {
    ((OMPI_MAJOR == 4)) || skip "Open MPI $OMPI_VERSION has no osc pt2pt"
    for transport in shm tcp; do
        over $transport
        launch 2 --mca osc pt2pt strains puts 1000
        whole 'tag >= 0'
        (($(count 'tag >= 0') >= 2000))
    done
}

@test "the messages of coll adapt, which sets its own callbacks, have both ends" {
    over tcp
    launch 3 --mca coll_adapt_priority 99 strains broadcasts 50
    whole 'bytes == 8192'
    is "$(count 'bytes == 8192')" 100
}

# open_calls ROW...: this host's, each after its count.
open_calls() {
    table calls 2>errors && is "$(tally '!end_ns' 'call, peer')" "$@"
}

crowd() {
    start mpi -n 2 -H hostA,hostB strains crowd 40
    eventually open_calls '32 MPI_Recv 0'
    eventually eval 'open_calls "32 MPI_Recv 0" && grep " 8 more in MPI" errors'
    eventually shows rail0 free
    touch last
    eventually eval 'open_calls "32 MPI_Recv 0" && grep " 9 more in MPI" errors'
    shows rail0 busy
    ompi-timed top --once | grep '9 more in MPI'
    touch answer
    eventually open_calls '1 MPI_Recv 1'
    if grep 'more in MPI' errors; then false; fi
    shows rail0 busy
    ompi-timed top --once | grep MPI_Recv
    touch end
    wait "$started"
}

@test "however many threads there are, a blocked one is shown or counted, and holds its rail" {
    unset OMPI_MCA_btl_timed_dir
    RINGS=/dev/shm two_hosts crowd
}

# own_work STRAIN...: our instructions in rank 1's MPI_Sendrecv and MPI_Start, and the locks that
# they take.
own_work() {
    # shellcheck disable=SC2016
    mpi -n 2 sh -c '[ "$OMPI_COMM_WORLD_RANK" = 0 ] || set -- valgrind -q --tool=callgrind \
        --toggle-collect=PMPI_Sendrecv --toggle-collect=PMPI_Start --compress-strings=no \
        --callgrind-out-file=work "$@"; exec "$@"' sh strains "$@" >&2
    awk '/^ob=/ { ours = /mca_b.l_timed/ }
        /^cfn=/ { callee = $0 }
        sub(/^calls=/, "") { if (ours && callee ~ /pthread_mutex_lock/) locks += $1; getline; next }
        ours && /^[-+*0-9]/ { instructions += $2 }
        END { print instructions + 0, locks + 0 }' work
}

# same_work STRAIN FEW MANY [ARG]
same_work() {
    local few many
    [[ -z ${TIMED_SANITIZED:-} ]] || skip "valgrind cannot run under ASan"
    needs valgrind
    read -r few _ < <(own_work "$1" "$2" "${@:4}")
    read -r many _ < <(own_work "$1" "$3" "${@:4}")
    echo "$few instructions, and then $many"
    ((few > 0 && many < few * 3 / 2))
}

# bats test_tags=once
@test "a new high-water mark does not look at idle communicators" {
    same_work comms 1 500 1000
}

@test "a send in a session does not look at other communicators" {
    ((OMPI_MAJOR >= 5)) || skip "Open MPI $OMPI_VERSION has no sessions"
    same_work sessions 1 200
}

# bats test_tags=once
@test "starting a persistent collective takes no lock, once its site is known" {
    [[ -z ${TIMED_SANITIZED:-} ]] || skip "valgrind cannot run under ASan"
    needs valgrind
    read -r few first_locks < <(own_work starts 2)
    read -r many locks < <(own_work starts 100)
    ((many > few && locks == first_locks))
}

@test "a live communicator takes under 2,200 bytes" {
    [[ -z ${TIMED_SANITIZED:-} ]] || skip "ASan has its own malloc"
    cc -shared -fPIC -D_GNU_SOURCE -o own-heap.so "$TIMED_SOURCE/test/faults/own-heap.c"
    for comms in 100 600; do
        mpi -n 2 on-rank 0 LD_PRELOAD="$PWD/own-heap.so" strains comms $comms 1
        mv own-heap with.$comms
    done
    cat with.*
    ((($(<with.600) - $(<with.100)) / 500 < 2200))
}
