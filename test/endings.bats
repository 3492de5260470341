#!/usr/bin/env bats
# Who died first and which connection failed, where tenths of a second decide. No job runs.

load helpers
load fake/helpers

SEGV=death=1,11 EXIT=death=2,1 FATAL=death=4,0 RESET=trouble=2 SILENT=trouble=4

# ends STEPS...: judges a dead job with a rank for each argument.
ends() {
    local steps number=0
    rm -f "$RINGS"/*
    for steps; do
        # shellcheck disable=SC2086
        rank job $((number++)) ranks=$# host_ranks=$# send=1 $steps
    done
    ompi-timed report --format json | jq .findings | tee findings.json
}

first_is() {
    is "$(jq -r '.[0] | "\(.kind) \(.ranks | join(","))"' findings.json)" "$1"
}

@test "an error after a long wait is a crash, unless the rank's connection had failed" {
    ends 'barrier at=2950000 alive' "barrier at=3000000 alive $FATAL"
    first_is 'crash 1'
    ends 'barrier at=2950000 alive' "barrier at=2990000 $RESET at=3000000 alive $FATAL"
    run ! grep '"crash"' findings.json
}

@test "a fault outweighs another rank's silence, unless a connection closed with that" {
    ends 'at=1000000 alive' "at=1800000 alive $SEGV"
    first_is 'crash 1'
    grep 'Rank 0 .* no sign of life for 800' findings.json
    ends 'at=1000000 alive' "at=1100000 $RESET at=1800000 alive $SEGV"
    first_is 'crash 0'
}

@test "an exit may be the answer to a kill only if the program handles SIGTERM" {
    ends 'handles_term at=1500000 alive' "handles_term at=1000000 alive $EXIT"
    grep 'answer to a kill' findings.json
    ends 'at=1500000 alive' "at=1000000 alive $EXIT"
    first_is 'crash 1'
    run ! grep 'answer to a kill' findings.json
}

@test "unacknowledged bytes are a verdict only if they last and one of their ends is stuck" {
    local end='at=5000000 alive'
    ends "at=2000000 $SILENT $end" "barrier $end" "$end"
    first_is 'unreachable 0'
    ends "at=3600000 $SILENT $end" "barrier $end" "$end"
    run ! grep '"unreachable"' findings.json
    ends "at=2000000 $SILENT $end" "$end" "barrier $end"
    run ! grep '"unreachable"' findings.json
}

@test "a job without heartbeats broke off, and may have been killed" {
    ends '' ''
    grep 'The job broke off' findings.json
    grep 'killed from outside' findings.json
}
