#!/usr/bin/env bats
# The MPI_T performance variables, and the unexpected queue.

load helpers
load mpi/calls/programs

VARIABLES=16

# ASan finds that Open MPI 4.1 itself frees memory twice when MPI_T starts after MPI_Finalize.
LATE=late
[[ -z ${TIMED_SANITIZED:-} || $OMPI_MAJOR != 4 ]] || LATE=

setup_file() {
    build pvars
}

# value MOMENT RANK NAME: from the program's output, in the file `out`.
value() {
    sed -n "s/^$1 $2 $3 //p" out
}

# shown MOMENT: how many values two ranks printed.
shown() {
    grep -c "^$1 " out
}

@test "they can be read before MPI_Init and after MPI_Finalize, at every level" {
    for level in counters fragments messages; do
        mpi -n 2 --mca btl_timed_level "$level" pvars life >out
        is "$(grep -c '^before .* 0$' out) $(shown after)" "$((2 * VARIABLES)) $((2 * VARIABLES))"
        is "$(value running 1 received_data_fragments) $(value after 0 sent_data_fragments)" '10 10'
    done
}

# bats test_tags=pmls
@test "their totals are those of the fragments" {
    UCX_TLS=self,tcp tcp_job pvars life >out
    (($(value after 0 sent_data_fragments) >= 10))
    for rank in 0 1; do
        for class in data control; do
            local own="rank == $rank && class == \"$class\""
            is "$(value after "$rank" "sent_${class}_bytes")" "$(total "$own && sent")"
            is "$(value after "$rank" "sent_${class}_fragments")" "$(count "$own && sent")"
            is "$(value after "$rank" "received_${class}_bytes")" "$(total "$own && !sent")"
            is "$(value after "$rank" "received_${class}_fragments")" "$(count "$own && !sent")"
        done
    done
    read_table ranks
    # `rows` would cut up a quoted list of transports.
    sed -i 's/"[^"]*"//' rows.csv
    every 'rank == 0' "state == \"finished\" && records == $(value after 0 records)"
}

@test "they read 0 when timed is installed but not selected" {
    unset OMPI_MCA_btl
    for scene in life inside $LATE; do
        mpi -n 2 pvars "$scene" >out
        (($(wc -l <out) >= 2 * VARIABLES))
        run -1 grep -v ' 0$' out
    done
    # Here Open MPI drops the component while handles exist.
    mpi -n 2 --mca btl tcp,self pvars life >out
    is "$(grep -c ' 0$' out)" $((6 * VARIABLES))
}

@test "MPI_T may start while MPI runs, or after it has ended" {
    mpi -n 2 pvars inside >out
    is "$(shown running)" $((2 * VARIABLES))
    [[ -n $LATE ]] || return 0
    mpi -n 2 pvars late >out
    is "$(shown after)" $((2 * VARIABLES))
}

@test "a burst of unexpected messages sets the high-water mark, and the depth returns to 0" {
    for wrap in tcp "$SHM_BTL"; do
        rm -f "$RINGS"/*
        mpi -n 3 --mca btl_timed_wrap "$wrap" pvars queue >out
        is "$(value first 2 max_unexpected) $(value first 2 unexpected)" '100 0'
        is "$(value second 2 max_unexpected) $(value second 2 unexpected)" '300 0'
        is "$(value during 2 max_unexpected) $(value during 2 unexpected)" '300 40'
        is "$(value third 2 unexpected)" 0
        is "$(for at in first second during third; do value $at 2 page; done)" \
            '0 100' '0 300' '40 300' '0 300'
    done
}

# bats test_tags=alone
@test "bytes wait for a slow link, and the delay shows it" {
    two_hosts -r 20mbit job pvars flood >out
    (($(value posted 0 queued_bytes) > 100000))
    (($(value drained 0 queued_bytes) < 1000))
    is "$(value drained 0 fragments_in_flight)" 0
    # A megabyte takes 400 ms there.
    (($(value drained 0 max_wire_delay_ns) > 50000000))
    (($(value drained 0 wire_delay_ns) > 0))
    (($(value drained 0 idle_ns) < $(value drained 0 max_wire_delay_ns)))
}

# bats test_tags=alone,once
@test "the example aggregates its messages when the receiver falls behind" {
    local example=$TIMED_BUILD/contrib/examples/aggregate
    # Ranks that yield to each other on one core keep in step, and neither falls behind.
    export OMPI_MCA_mpi_yield_when_idle=0
    for wrap in tcp "$SHM_BTL"; do
        run -0 --separate-stderr mpi -n 2 --mca btl_timed_wrap "$wrap" "$example"
        [[ $output =~ ^items=20000\ messages=([0-9]+)\ sum=200010000$ ]]
        ((BASH_REMATCH[1] < 15000))
    done
    run -0 mpi -n 2 --mca btl "$SHM_BTL,self" "$example"
    is "$output" 'items=20000 messages=20000 sum=200010000'
}
