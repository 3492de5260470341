#!/usr/bin/env bats
# The line that a rank prints for each send, and choosing messages and calls by what they are for.

load helpers
load mpi/jobs
load messages/messages

# printing RANKS MPIRUN-ARGUMENT...: the ranks' lines go to out.RANK.
printing() {
    rm -f out.*
    launch "$1" --mca btl_timed_print messages --mca btl_timed_output "file:$PWD/out" "${@:2}"
}

# as_lines COLUMNS OPTION...: the messages table as ranks print it.
as_lines() {
    ompi-timed messages --dir "$RINGS" --format csv --columns "$@" | awk -F, '
        NR == 1 { split($0, names); next }
        { line = ""; for (i = 1; i <= NF; i++) line = line " " names[i] "=" $i; print line }' | sort
}

# lines_of FILE...
lines_of() {
    sed 's/^.*timed: message//' "$@" | sort
}

# Each rank's lines are the rows that its own records make. The receiver's may add only a bound for
# the wire instant.
agrees() {
    local ring columns=message,sender,receiver,comm,tag,bytes,call,issued,started
    mkdir -p alone
    for ring in "$RINGS"/*; do
        IFS=. read -r _ _ rank _ <<<"${ring##*/}"
        ln "$ring" alone/
        RINGS=alone as_lines $columns,wire,complete,wire_source,purpose --rank "$rank" 2>/dev/null >expected
        rm alone/*
        lines_of "out.$rank" | diff expected -
    done
    as_lines $columns,wire,complete,wire_source,purpose >expected
    lines_of out.* >found
    diff <(sed -E 's/ wire_\w+=\w*//g' expected) <(sed -E 's/ wire_\w+=\w*//g' found)
    is "$(comm -23 expected found | grep -v 'wire_source=bound ')" ''
}

# bats test_tags=pmls
@test "print=messages has a line for each send, as in the messages table" {
    for transport in shm tcp; do
        [[ $transport == tcp ]] || ! under cm || continue
        over $transport
        printing 2 scenes modes persistent sendrecv empty self freed unreceived
        agrees
        (($(wc -l <found) > 40))
        grep -qE 'receiver=1 .* call=MPI_Send( \w+_ns=[0-9]{19}){4} wire_source=(posted|kernel) purpose=data$' found
    done
}

# bats test_tags=pmls
@test "each message says what it is for, and --call finds those of the function that was called" {
    ! under cm || skip "cm shares this code with ucx"
    over tcp
    printing 3 purposes file
    agrees
    table messages --columns api,call,bytes,purpose
    every 'bytes == 1001 || bytes == 1003' 'purpose == "data"'
    every 'api == "MPI_Send"' 'purpose == "data"'
    every 'bytes == 1005 || bytes == 1007' 'purpose == "collective"'
    every 'purpose == "collective"' 'bytes == 1005 || bytes == 1007'
    every 'call == "MPI_Barrier"' 'purpose == "sync"'
    every 'api ~ /^MPI_(Comm|Intercomm)_/ && bytes != 1007' 'purpose == "sync"'
    every 'api ~ /^MPI_File_/ && call !~ /[sS]end/' 'purpose == "sync"'
    every 'call == "MPI_Iallreduce" && bytes != 1007' 'purpose == "sync"'
    sync=$(count 'purpose == "sync"') reduced=$(count 'bytes == 1007')

    table messages --columns purpose --purpose ' Sync'
    is "$(tally 1 purpose)" "$sync sync"
    table messages --columns bytes --call 'mpi_iallreduce_, PMPI_Sendrecv()'
    is "$(tally 1 bytes)" '3 1003' "$reduced 1007"
    table calls --columns api,bytes --call SEND --call 'file_w*'
    is "$(tally 1 'api, bytes')" '3 MPI_File_write_at_all 1009' '1 MPI_Send 0' '1 MPI_Send 1001'

    # The receiver's records alone say the same.
    as_lines bytes,purpose --peer 1 >expected
    rm "$RINGS"/timed.*.[02].*
    as_lines bytes,purpose --peer 1 2>/dev/null | diff expected -
}

@test "print=messages drops no line behind a small ring, and needs its level" {
    over shm
    OMPI_MCA_btl_timed_ring_size=64k printing 2 --mca btl_timed_record "$PWD/run" traffic send:3000:8
    as_lines message,sender run >expected
    (($(wc -l <expected) >= 3000))
    lines_of out.* | cut -d ' ' -f 1-3 | diff expected -

    run -0 mpi -n 1 --mca btl "timed,self,$SHM_BTL" --mca btl_timed_print Messages \
        --mca btl_timed_level fragments scenes self
    [[ $output == *'btl_timed_print=messages needs btl_timed_level to be messages'* ]]
}
