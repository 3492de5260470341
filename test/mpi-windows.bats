#!/usr/bin/env bats
# The calls of windows, under each osc component.

load helpers
load gaps/gate
load mpi/calls/programs

setup_file() {
    build one-sided
}

export OMPI_MCA_osc=ucx OMPI_MCA_opal_common_ucx_tls=any OMPI_MCA_opal_common_ucx_devices=any

rows_as_expected() {
    read_table calls
    diff <(cat expected.*) <(rows 'comm == "scene"' 'rank, call, peer, bytes' | sort -s -k 1,1)
    every 1 'begin_ns > 0 && begin_ns <= end_ns'
    every 'call == "MPI_Win_sync"' 'count == 100'
}

@test "every call of a window under osc ucx has its row" {
    needs_ompi osc:ucx
    TIMED_PML=ucx two_hosts mpi -n 2 -H hostA,hostB one-sided all
    rows_as_expected
}

@test "so it has under ob1, and behind osc monitoring" {
    needs_ompi osc:ucx
    mpi -n 2 --mca osc ucx,monitoring --mca pml_monitoring_enable 1 one-sided all
    rows_as_expected
}

@test "so it has under the components that use the PML or the BTLs" {
    local osc
    for osc in rdma pt2pt; do
        ompi_has osc:$osc || continue
        rm -f "$RINGS"/*
        mpi -n 2 --mca osc $osc one-sided all
        rows_as_expected
    done
}

@test "a rank that waits in a window's fence holds its rail" {
    needs_ompi osc:ucx
    TIMED_PML=ucx two_hosts holds_rail MPI_Win_fence -n 2 -H hostA,hostB one-sided late
}
