#!/usr/bin/env bats
# Gaps and promises, without MPI: the CUnit programs of test/gaps.

load helpers

unit() {
    [[ -x $TIMED_BUILD/test/gaps/$1 ]] || lacking "CUnit was not found by configure"
    cd "$BATS_TEST_TMPDIR" && timeout 120 "$TIMED_BUILD/test/gaps/$1"
}

@test "promises hold, follow the rhythm and stop without one" {
    unit predictor
}
