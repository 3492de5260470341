#!/usr/bin/env bats
# bats file_tags=pmls
# Requests and probed messages that outlive their communicator, or their owner's interest.

load helpers
load mpi/calls/programs

setup_file() {
    build lifetimes
}

@test "requests and a probed message keep their freed communicator" {
    mpi -n 2 lifetimes freed
    read_table messages
    is "$(rows 'comm == "scene"' 'sender, receiver, call, tag, bytes' | sort)" \
        '0 1 MPI_Isend 65536 262144' '0 1 MPI_Issend 2 8' '0 1 MPI_Send 1 4' \
        '0 1 MPI_Start 3 12' '0 1 MPI_Start 3 12'
    every 'comm == "scene"' 'complete_ns && recv_posted_ns && delivered_ns >= issued_ns'
    read_table calls
    is "$(tally 'comm == "scene" && call ~ /Start|Wait$/' 'rank, call, peer')" \
        '2 0 MPI_Start 1' '2 0 MPI_Wait 1' '2 1 MPI_Start 0' '3 1 MPI_Wait 0'
}

# bats test_tags=once
@test "they let it go when they end" {
    under ucx || skip "only under ucx do we hold it for requests"
    [[ -z ${TIMED_SANITIZED:-} ]] || skip "ASan has its own malloc"
    cc -shared -fPIC -D_GNU_SOURCE -o own-heap.so "$TIMED_SOURCE/test/faults/own-heap.c"
    for rounds in 2 20; do
        mpi -n 2 -x ROUNDS=$rounds on-rank 1 LD_PRELOAD="$PWD/own-heap.so" lifetimes freed
        mv own-heap after.$rounds
    done
    diff after.2 after.20
}

@test "an arrival may free its communicator" {
    under ob1 || skip "only ob1's arrivals are held back"
    [[ -n ${TIMED_SANITIZED:-} ]] || skip "ob1 itself reads it afterwards, which only ASan's heap makes safe"
    local level
    for level in fragments messages; do
        job --mca btl_timed_level $level lifetimes orphaned
        all_arrived
    done
}

@test "requests may be left to MPI_Finalize" {
    mpi -n 2 lifetimes forgotten
    read_table messages
    every 'tag == 4' 'sender == 0 && bytes == 16 && delivered_ns'
}

# bats test_tags=slow
@test "a communicator's index may have more than 16 bits" {
    under ucx || skip "only ucx allows that here"
    mpi -n 1 lifetimes many
    read_table calls
    is "$(rows 'call == "MPI_Send"' 'comm, bytes')" 'first 4' 'last 8'
}
