#!/usr/bin/env bats
# Gaps, promises and the gate, without MPI.
# shellcheck disable=SC2154 # fake/helpers.bash sets $started.

load helpers
load fake/helpers
load gaps/gate

unit() {
    [[ -x $TIMED_BUILD/test/gaps/$1 ]] || lacking "CUnit was not found by configure"
    cd "$BATS_TEST_TMPDIR" && timeout 120 "$TIMED_BUILD/test/gaps/$1"
}

@test "promises hold, follow the rhythm and stop without one" {
    unit predictor
}

@test "gaps lie between uses, and never where records are missing" {
    unit join
}

@test "with no job every rail is free for ever" {
    watch seen all
    last_is seen 'free 0 endless quiet'
    probe lo wait 1000000 0
}

@test "a gate refuses a rail or a directory that does not exist" {
    local rail
    live job 0 route=shm pause
    for rail in eth9 '' ../net/lo "$(printf 'x%.0s' {1..40})"; do
        run -1 probe "$rail" seen 0
        [[ $output == 'open: No such device' ]]
    done
    RINGS=$PWD/absent run -1 probe lo seen 0
    [[ $output == 'open: No such file or directory' ]]
}

@test "a wait for more than is promised times out" {
    live job 0 pause
    probe eth0 wait 0 0
    run -1 probe eth0 wait 1 20
    [[ $output == 'wait: Resource temporarily unavailable' ]]
}

@test "a ring in a newer format is unobserved while its rank lives" {
    watch seen all
    live job 0 version=99 pause
    turns seen 'unobserved 1 none quiet'
    touch go
    turns seen 'free 0 endless quiet'
}

@test "a ring that is cut short under the gate is unobserved" {
    live job 0 pause
    watch seen eth0
    last_is seen 'free 1 none quiet'
    truncate -s 0 "$RINGS"/*
    turns seen 'unobserved 1 none quiet'
}

@test "a ring of garbage does the gate no harm" {
    live job 0 garbage=1 pause
    probe all seen 20
}

@test "a job is unobserved until each of the host's ranks has had a ring" {
    live job 0 ranks=4 host_ranks=3 pause
    rank job 1 ranks=4 host_ranks=3
    watch seen eth0
    last_is seen 'unobserved 1 none quiet'
    live job 2 ranks=4 host_ranks=3 pause
    turns seen 'free 1 none quiet'
}

@test "a gate that cannot open a new ring does not call the rail free" {
    needs prlimit
    watch seen all
    prlimit --pid $! --nofile=3:
    live job 0 pause
    turns seen 'unobserved 0 none quiet'
    prlimit --pid "${started[0]}" --nofile=100:
    turns seen 'free 1 none quiet'
}

rdma_without_a_job() {
    local status=0
    made_up_port
    watch seen hca0:2
    last_is seen 'free 0 endless quiet'
    port_is_busy
    turns seen 'busy 0 none foreign'
    shows hca0:2 busy
    shows all busy
    shows lo free
    ompi-timed wait-idle --dir "$RINGS" --rail hca0:2 --timeout 100ms 2>said || status=$?
    ((status != 0))
    grep 'RDMA' said
    port_is_quiet
    turns seen 'free 0 endless quiet'
    ompi-timed wait-idle --dir "$RINGS" --rail hca0:2 --timeout 10s
}

@test "an RDMA port with traffic that nobody observed is busy, from the first look" {
    needs python3
    two_hosts rdma_without_a_job
}

@test "gaps sums up its rows" {
    local step steps=()
    for step in {1..30}; do
        steps+=("at=$((step * 10000))" send=1)
    done
    rank job 0 "${steps[@]}" at=302000 send=1 keep
    run --separate-stderr ompi-timed gaps --format csv
    [[ ${lines[0]} == host,rail,start_ns,length_ns,promised_ns ]]
    [[ ${lines[1]} == node1,eth0,1800000000010000500,9999500,0 ]]
    # shellcheck disable=SC2154
    diff <(echo "${stderr#*: }") <(awk -F, 'NR > 1 {
            idle += $4; made += $5 > 0; if ($5 > 0 && $5 <= $4) { held++; covered += $5 } }
        END {
            printf "30 gaps, 0.292 s in all. %d of %d promises held (%.1f %%), and covered %.1f %% of that time.\n",
                made - 1, made, 100 * held / made, 100 * covered / idle }' <<<"$output")
}

@test "gaps says what it cannot see" {
    rank job 0 level=1 send=1 at=1000 send=1 keep
    run ompi-timed gaps
    [[ $output == *"1 of 1 ranks record no calls"*"1 gaps, "* ]]
    rm "$RINGS"/*
    rank job 0 ranks=3 host_ranks=2 send=1 at=1000 send=1 keep
    run ompi-timed gaps
    [[ $output == *"only 1 of the host's 2 ranks"*"0 gaps, "* ]]
}
