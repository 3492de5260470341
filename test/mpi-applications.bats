#!/usr/bin/env bats
# Debian's NetPIPE and HPC Challenge pass their own checks, while a sidecar follows them.

load helpers
load mpi/jobs

# followed RAIL MPIRUN-ARGUMENT...: a sidecar on each host streams the rows that the ranks print.
# The rings are kept, so it also finds a job that was over before it got a core.
followed() {
    local follow='exec timeout 100 ompi-timed fragments --follow --format csv' sidecars=() pid
    if [[ -n ${TWO_HOSTS_DIR:-} ]]; then
        unset OMPI_MCA_btl_timed_dir
        RINGS=/dev/shm
        on-host hostB "$follow" >b.csv 2>b.err 3>&- &
        sidecars+=($!)
    fi
    $follow --dir "$RINGS" >a.csv 2>a.err 3>&- &
    sidecars+=($!)
    if ! mpi -n 2 ${TWO_HOSTS_DIR:+-H hostA,hostB --map-by node} --mca btl_timed_ring_size 64m \
        --mca btl_timed_print fragments --mca btl_timed_output "file:$PWD/printed" "${@:2}" \
        >log 2>&1; then
        cat log
        kill "${sidecars[@]}"
        return 1
    fi
    for pid in "${sidecars[@]}"; do
        wait "$pid"
    done
    if grep lost ./?.err; then false; fi
    awk 'NR == 1 || FNR > 1' ./?.csv >rows.csv
    same_as_printed printed.0 printed.1
    every 1 "rail == \"$1\" && status == \"ok\" && (!sent || wire_ns >= posted_ns)"
    is "$(count 'op == "recv"')" "$(count 'op == "send"')"
}

netpipe() {
    followed "$@" NPopenmpi -i -n 5 -u 1048576 -o np.out
    (($(grep -c 'Integrity check passed' log) >= 30))
    if grep -i fail log; then false; fi
}

challenge() {
    cp "$TIMED_SOURCE/test/mpi/hpccinf.txt" .
    followed "$@" hpcc
    grep -x Success=1 hpccoutf.txt
    grep -x MPIRandomAccess_Errors=0 hpccoutf.txt
    if grep FAILED hpccoutf.txt; then false; fi
}

@test "NetPIPE over shared memory" {
    needs_application NPopenmpi
    netpipe shm
}

@test "NetPIPE over tcp" {
    needs_application NPopenmpi
    netpipe lo --mca btl_timed_wrap tcp
}

@test "NetPIPE on two hosts" {
    needs_application NPopenmpi
    two_hosts netpipe rail0
}

# bats test_tags=once
@test "HPC Challenge over shared memory" {
    needs_application hpcc
    challenge shm
}

# bats test_tags=slow
@test "HPC Challenge over tcp" {
    needs_application hpcc
    challenge lo --mca btl_timed_wrap tcp
}

# bats test_tags=once
@test "HPC Challenge on two hosts" {
    needs_application hpcc
    two_hosts -r 10gbit challenge rail0
}
