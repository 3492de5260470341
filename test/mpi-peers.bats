#!/usr/bin/env bats
# What a rank does at each turn does not depend on how many peers it has.

load helpers

@test "a turn of the progress engine looks only at the peers that are connecting" {
    mpi -n 1 "$TIMED_BUILD/test/races/walks" progress
}

@test "a tick of the helper looks only at the peers that owe stamps" {
    mpi -n 1 "$TIMED_BUILD/test/races/walks" helper
}
