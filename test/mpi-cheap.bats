#!/usr/bin/env bats
# What makes an event cheap must not change its row: polls that go untimed, and shared records.
# shellcheck disable=SC2154 # mpi/jobs.bash sets $started.

load helpers
load mpi/jobs

export OMPI_MCA_mpi_yield_when_idle=0 OMPI_MCA_btl_timed_print=none

# table NAME: reads it into rows.csv.
table() {
    ompi-timed "$1" --dir "$RINGS" --format csv >rows.csv 2>errors
}

# polled MPIRUN-ARGUMENT...: runs the job, and reads its calls.
polled() {
    rm -f "$RINGS"/*
    mpi -n 2 "$@" >printed
    table calls
}

# bats test_tags=pmls
@test "fast polls are counted exactly, and the one that finds something ends its row" {
    local threads
    for threads in '' threads; do
        polled polls $threads each
        is "$(rows 'call ~ /Test|probe/' 'call, count')" "$(<printed)"
        every 'call ~ /Test|probe/ && count > 20000' 'estimated == 1 && peer == 1'
        every 'call ~ /probe/' 'tag == 4 + (call == "MPI_Improbe")'
        every 'call !~ /Test|probe/' 'estimated == ""'
        rows 'call ~ /Test|probe/' end_ns >ends
        table messages
        every 'tag < 6 && bytes == 8' 'delivered_ns > issued_ns'
        rows 'tag < 6 && bytes == 8' issued_ns | paste - ends | awk '$2 > $1 { n++ } END { exit n != 6 }'
    done
}

@test "fast polls are told apart by their whole site, at each level" {
    local level
    for level in messages profile; do
        rm -f "$RINGS"/*
        mpi -n 2 --mca btl_timed_level $level --mca btl_timed_stack 2 polls sites
        table profile
        is "$(tally 'api == "MPI_Test"' 'count, estimated')" '1 1000000 1' '1 3000000 1'
    done
}

@test "a pause between fast polls is not MPI's time" {
    polled polls pause
    every 'call == "MPI_Test"' 'count == 200000 && estimated == 1 && end_ns - begin_ns > 3e8'
    local span_ns
    span_ns=$(rows 'call == "MPI_Test"' 'end_ns - begin_ns')
    ompi-timed profile --dir "$RINGS" --call Test --format jsonl |
        jq -e ".time_ns > 200000 * 5 and .time_ns < $span_ns - 3e8"
}

@test "each poll is timed in a slow loop, and in a rank that yields" {
    polled polls slow
    every 'call == "MPI_Test"' 'count == 300 && estimated == ""'
    polled --mca mpi_yield_when_idle 1 --mca btl_timed_wrap "$SHM_BTL" polls large
    every 'call == "MPI_Test"' 'estimated == ""'
}

@test "a fast poll in which bytes move has its own time, at each level" {
    local level
    for level in messages profile; do
        rm -f "$RINGS"/*
        mpi -n 2 --mca btl_timed_level $level polls large >printed
        ompi-timed profile --dir "$RINGS" --call Test --format jsonl |
            jq -e ".estimated == 1 and .max_ns > $(<printed) / 2"
    done
}

@test "so has one that reads only a piece of a fragment" {
    local level
    for level in messages profile; do
        rm -f "$RINGS"/*
        mpi -n 2 --mca btl_timed_level $level --mca btl_timed_wrap tcp -x "$(fault slow-read)" polls large
        ompi-timed profile --dir "$RINGS" --call Test --format jsonl | jq -e '.max_ns > 3e8'
    done
}

# bats test_tags=once
@test "a loop of fast polls that never ends is a wait, with its line" {
    start mpi -n 2 polls stuck
    is_behind() {
        ompi-timed report --dir "$RINGS" --format json |
            jq -e '.findings[0] | .kind == "late-rank" and .ranks == [1]
                and (.evidence | tostring | test("MPI_Test.*polls.c:[0-9]+"))'
    }
    eventually is_behind
}

@test "a small message within the host takes one record at each end, and has all its rows" {
    job --mca btl_timed_wrap "$SHM_BTL" traffic pingpong:1000:8
    all_arrived
    is "$(tally "bytes == 8 + $HEADER" 'rank, op, kind, class, wire_source')" \
        '1000 0 recv match data ' '1000 0 send match data posted' \
        '1000 1 recv match data ' '1000 1 send match data posted'
    table messages
    every 'bytes == 8' 'issued_ns <= wire_ns && wire_ns <= arrived_ns + 1000 && arrived_ns <= delivered_ns'
    is "$(count 'bytes == 8')" 2000
    table ranks
    every 1 'records > 2000 && records < 2200'
}
