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
        RINGS=alone as_lines $columns,wire,complete,wire_source --rank "$rank" 2>/dev/null >expected
        rm alone/*
        lines_of "out.$rank" | diff expected -
    done
    as_lines $columns,wire,complete,wire_source >expected
    lines_of out.* >found
    diff <(sed -E 's/ wire_\w+=\w*//g' expected) <(sed -E 's/ wire_\w+=\w*//g' found)
    is "$(comm -23 expected found | grep -v 'wire_source=bound$')" ''
}

# bats test_tags=pmls
@test "print=messages has a line for each send, as in the messages table" {
    for transport in shm tcp; do
        [[ $transport == tcp ]] || ! under cm || continue
        over $transport
        printing 2 scenes modes persistent sendrecv empty self freed unreceived
        agrees
        (($(wc -l <found) > 40))
        grep -qE 'receiver=1 .* call=MPI_Send( \w+_ns=[0-9]{19}){4} wire_source=(posted|kernel)$' found
    done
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
