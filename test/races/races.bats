#!/usr/bin/env bats
# Real jobs and gates under ThreadSanitizer. contrib/check --races builds for these and runs them.

load ../helpers
load ../mpi/jobs

PATH=$PATH:$BATS_TEST_DIRNAME:$TIMED_BUILD/test/gaps:$TIMED_BUILD/test/messages

# PMIx would otherwise ask for an address that TSan has taken.
export PMIX_MCA_gds=hash

ONE_THREAD=(traffic pingpong:100:100 burst:200:20000 0/sleep:30 send:3:1000000
    abandon:100 0/sleep:30)
THREADS=(traffic threads:100:100 threads:10:200000 idle_threads:100)

setup_file() {
    [[ -d $TIMED_BUILD-races ]] || lacking "contrib/check --races has not built for TSan"
}

# watched MPIRUN-ARGUMENT... tsan PROGRAM...: a job of two ranks.
watched() {
    RACE_LOG=$PWD/race mpi -n 2 ${TWO_HOSTS_DIR:+-H hostA,hostB --map-by node} "$@" >job.log 2>&1 ||
        { tail job.log && no_race && false; }
}

no_race() {
    find . -name 'race.*' -exec cat {} + | awk -f "$TIMED_SOURCE/test/races/ours.awk"
}

# passed_on MPIRUN-ARGUMENT...: the same while the helper thread records and prints every fragment.
passed_on() {
    rm -rf run
    watched --mca btl_timed_record "$PWD/run" --mca btl_timed_print fragments \
        --mca btl_timed_ring_size 64k "$@"
    ompi-timed fragments run --format csv >rows.csv
    grep -q 'timed: fragment' job.log
}

@test "a race of ours fails the check, though Open MPI is on both stacks" {
    local build=$TIMED_BUILD-races source objects=()
    # Going by the sources leaves out the objects of files that have been moved since.
    while read -r source; do
        objects+=("$build/${source%/*}/.libs/$(basename "$source" .c).o")
    done < <(env -C "$TIMED_SOURCE" find opal ompi/mca -name '*.c' ! -name list.c)
    objects+=("$build"/{opal/mca/common,ompi/mca/hook}/timed/.libs/list.o)
    # shellcheck disable=SC2046
    cc -shared -fPIC -g1 -fsanitize=thread -I"$TIMED_SOURCE" -o mca_btl_timed.so \
        "$BATS_TEST_DIRNAME/planted.c" -Wl,--wrap=timed_ring_append_shared "${objects[@]}" \
        $(sed -n 's/^OMPI_LIBS = //p' "$build/Makefile") -lm
    RACES_COMPONENT_DIR=$PWD watched tsan "${THREADS[@]}"
    run -1 no_race
    [[ $output == *'#0 __wrap_timed_ring'*libmpi.so*Previous*'#0 __wrap_timed_ring'*libmpi.so* ]]
}

@test "a rank with one thread does not race with its helper" {
    passed_on tsan traffic put:5:1000 "${ONE_THREAD[@]:1}"
    every 1 'rail == "shm"'
    passed_on --mca btl_timed_wrap tcp tsan "${ONE_THREAD[@]}"
    (($(count 'wire_source == "kernel"') > 100))
    watched --mca btl_timed_wrap tcp --mca btl_timed_wire ack tsan "${ONE_THREAD[@]}"
    no_race
}

@test "threads do not race over shared memory" {
    passed_on tsan "${THREADS[@]}"
    every 1 'rail == "shm"'
    watched --mca btl_timed_print calls tsan strains freed
    no_race
}

@test "threads do not race over tcp, nor with its progress thread" {
    passed_on --mca btl_timed_wrap tcp tsan "${THREADS[@]}"
    (($(count 'wire_source == "kernel"') > 100))
    passed_on --mca btl_timed_wrap tcp --mca btl_tcp_progress_thread 1 tsan "${ONE_THREAD[@]}"
    (($(count 'wire_source == "kernel"') > 100))
    no_race
}

@test "a random program's threads do not race" {
    watched --mca btl_timed_record "$PWD/run" tsan shuffle $((1 + ${TIMED_SEED:-0})) 4 30
    watched --mca btl_timed_wrap tcp tsan shuffle $((2 + ${TIMED_SEED:-0})) 3 30
    no_race
}

# A slow link leaves stamps to the helper. Jobs come and go beside the gate, and in the last each
# rank has a pace in a thread of its own.
beside_jobs() {
    RACE_LOG=$PWD/race tsan probe "$RINGS" rail0 watch >gate.log &
    eventually test -s gate.log
    grep -q -- -races/ "/proc/$!/maps"
    watched tsan phases 30 100000 20
    watched --mca btl_timed_rails measured tsan "${THREADS[@]}"
    watched tsan "$TIMED_BUILD/contrib/examples/checkpoint" . rail0
    eventually eval 'tail -n 1 gate.log | grep "^free 0"'
    kill $!
}

@test "a gate and a pace do not race beside jobs on two hosts" {
    two_hosts -r 1gbit -r 1gbit beside_jobs
    grep -q '^busy 1' gate.log
    grep -q '^free 1 some' gate.log
    grep -q 'yielded for' job.log
    no_race
}
