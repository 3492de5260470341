#!/usr/bin/env bats
# What a recording keeps when a rank dies, and that the job ends as it would without one.
# shellcheck disable=SC2154 # bats sets $stderr.

load helpers
load mpi/jobs

# libfabric may bring libinfinipath, whose handler would turn every fault into exit(1).
export IPATH_NO_BACKTRACE=1

# A sanitizer has handlers of its own, and ends the process differently.
plain_build() {
    [[ -z ${TIMED_SANITIZED:-} ]] || skip "the sanitizers catch faults themselves"
}

# die STATUS PROGRAM [ARG...]: mpirun ends with that status, and kills the others without delay.
die() {
    rm -rf run
    ulimit -c 0
    OMPI_MCA_odls_base_sigkill_timeout=0 run "-$1" mpi -n 2 --mca btl_timed_print none \
        --mca btl_timed_dir none --mca btl_timed_record run "${@:2}"
}

# The state, cut and loss of rank 1.
fate() {
    ompi-timed ranks run --rank 1 --format jsonl 2>/dev/null | jq -r '"\(.state) \(.cut) \(.lost)"'
}

# sends TAG: how many messages rank 1 is known to have sent with it.
sends() {
    ompi-timed messages run --rank 1 --format jsonl 2>/dev/null |
        jq -s "map(select(.tag == $1 and .issued_ns and .complete_ns)) | length"
}

keeps_all() {
    die "$@"
    is "$(fate) $(sends 7)" 'dead killed 0 50'
}

# bats test_tags=alone
@test "after MPI_Abort, the other rank's last records and its hung call are there too" {
    for wrap in tcp "$SHM_BTL"; do
        keeps_all 3 --mca btl_timed_wrap "$wrap" troubles tail
        ompi-timed messages run --format csv >rows.csv
        is "$(count 'tag == 7 && issued_ns && wire_ns && delivered_ns')" 100
        is "$(ompi-timed calls run --format jsonl | jq -r 'select(.end_ns == null) | "\(.rank) \(.call)"')" \
            '0 MPI_Barrier'
    done
}

@test "a rank keeps every record through MPI_Abort, a fatal error of MPI's and exit" {
    keeps_all 3 dies mpi_abort
    keeps_all 6 dies mpi_error
    keeps_all 5 dies exit
    keeps_all 3 dies threads mpi_abort
}

@test "a rank keeps every record through abort and each kind of fault" {
    plain_build
    keeps_all 134 dies abort
    keeps_all 136 dies fpe
    keeps_all 132 dies ill
    keeps_all 134 env MALLOC_ARENA_MAX=1 dies heap
}

# Open MPI's account of a signal, without the addresses that change from run to run.
backtrace() {
    sed -n 's/^\[[^]]*\] //p' <<<"$output" | sed 's/\[0x[0-9a-f]*\]$//' |
        sed -n '/Process received signal/,/End of error message/p'
}

@test "Open MPI's backtrace is the same as without a recording" {
    plain_build
    # Where Open MPI loads UCX, that handles faults, unless it is told not to.
    keeps_all 139 dies segv
    [[ $output == *0x120*dies* && $output != *_timed.so* ]]
    export UCX_HANDLE_ERRORS=none
    keeps_all 139 dies segv
    backtrace >recorded
    grep -q 'Failing at address: 0x120' recorded
    grep -q '^\[ 1\] .*dies' recorded
    # The status is the other rank's if that notices first.
    OMPI_MCA_odls_base_sigkill_timeout=0 run ! mpi -n 2 --mca btl tcp,self dies segv
    backtrace | diff - recorded
}

@test "the application's handlers run as they asked, whether set before MPI_Init or after" {
    plain_build
    keeps_all 42 dies before:exits segv
    [[ $output == *'handler exits at 0x120, masked 1'* ]]
    keeps_all 43 dies after:aborts segv
    # shellcheck disable=SC2016
    keeps_all 139 sh -c 'ulimit -s 1024 && exec "$@"' sh dies before:recovers segv send overflow
    is "$(sends 8)" 1
    keeps_all 139 dies after:chains segv
    [[ $output == *'handler chains at 0x120, masked 1'*0x120*dies* ]]
}

# bats test_tags=alone
@test "another thread cannot turn a death into a clean end" {
    plain_build
    # Under this option no backtrace is printed, which can take longer than the 60 ms.
    export OMPI_MCA_opal_signal='' UCX_HANDLE_ERRORS=none
    die 139 dies thread:segv exit
    die 3 dies thread:mpi_abort exit
}

@test "a signal that the program keeps surviving is left to it" {
    plain_build
    local faults
    faults=$(printf 'segv send %.0s' {1..20})
    # shellcheck disable=SC2086
    die 0 dies before:recovers $faults
    is "$(fate) $(sends 8)" 'finished null 0 20'
    # shellcheck disable=SC2086
    die 137 dies before:recovers $faults segv kill
    is "$(fate)" 'dead killed null'
}

@test "a rank that recovers from faults, or whose children die, runs on and records all" {
    plain_build
    for when in before after; do
        die 0 dies $when:recovers segv send segv segv send
        is "$(fate) $(sends 8) $(grep -c 'handler recovers at 0x120' <<<"$output")" 'finished null 0 2 3'
    done
    die 0 dies child:exit child:segv child:abort send
    is "$(fate) $(sends 8)" 'finished null 0 1'
}

@test "an end without warning leaves the loss unknown, also after a fault that was survived" {
    plain_build
    for steps in kill 'before:recovers segv send kill' 'child:exit kill'; do
        # shellcheck disable=SC2086
        die 137 dies $steps
        is "$(fate)" 'dead killed null'
    done
    run --separate-stderr -0 ompi-timed calls run
    [[ $stderr == *'unknown'* ]]
}

@test "a stuck disk or a fault of the helper does not keep a rank from ending" {
    plain_build
    cc -shared -fPIC -D_GNU_SOURCE -o bad-disk.so "$TIMED_SOURCE/test/faults/bad-disk.c"
    MPI_TIMEOUT=15 die 134 env "LD_PRELOAD=$PWD/bad-disk.so" dies touch:stuck abort
    is "$(fate)" 'dead killed null'
    rm stuck
    MPI_TIMEOUT=15 die 139 env "LD_PRELOAD=$PWD/bad-disk.so" dies touch:faulty send pause
    is "$(fate)" 'dead killed null'
}
