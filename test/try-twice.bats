#!/usr/bin/env bats
# The second try that a failed test gets.

load helpers

# tries FUNCTION-BODY...: runs a file that has a test for each.
tries() {
    local body
    cd "$BATS_TEST_TMPDIR" || return
    for body; do
        printf '@%s "a (b) * %d" {\n%s\n}\n' test $((++count)) "$body"
    done >>inner.bats
    env -i PATH="${PATH//$BATS_LIBEXEC:/}" try-twice bats --tap ${TIMING:+--timing} inner.bats
}

@test "only a test that failed runs again, and its first failure is shown" {
    run -0 tries 'echo >>runs' 'test -e again || ! touch again'
    [[ $output == *'# first try: not ok 2 a (b) * 2'*$'\n''ok 1 a (b) * 2' ]]
    is "$(wc -l <"$BATS_TEST_TMPDIR/runs")" 1
}

@test "a test that fails twice fails, also where bats adds its time to its name" {
    TIMING=1 run -1 tries true false
    grep -x 'not ok 1 a (b) \* 2 in [0-9]*ms' <<<"$output"
}

@test "a sanitizer's report gets no second try" {
    run -1 tries 'test -e again || { touch again; echo "WARNING: ThreadSanitizer: data race"; false; }'
}

@test "after a failed setup_file all tests run" {
    echo 'setup_file() { test -e again || { touch again; false; }; }' >"$BATS_TEST_TMPDIR/inner.bats"
    run -1 tries false
    grep -x 'not ok 1 a (b) \* 1' <<<"$output"
}
