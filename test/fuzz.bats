#!/usr/bin/env bats
# Short seeded runs of the fuzzers, and the ring under ThreadSanitizer and on weak memory.

load helpers

setup() {
    needs clang
    cd "$BATS_TEST_TMPDIR" || return
}

@test "no ring or recording crashes its reader or the analysis" {
    "$TIMED_SOURCE/test/fuzz/run" readers -seed=1 -runs=1500 -verbosity=0
}

@test "no parameter's value crashes its parser" {
    "$TIMED_SOURCE/test/fuzz/run" parameters -seed=1 -runs=100000 -verbosity=0
}

@test "the ring has no data race" {
    # shellcheck disable=SC2046
    clang -O1 -g -D_GNU_SOURCE -DPER_WRITER=30000 -fsanitize=thread -I"$TIMED_SOURCE" -o ring \
        "$TIMED_SOURCE"/{test/unit/{main,ring}.c,opal/timed/ring.c} $(pkg-config --cflags --libs cunit)
    # Older runtimes cannot place their shadow among randomised addresses.
    timeout 300 setarch -R ./ring
}

@test "the ring holds on weak memory, and fails there without any one of its orders" {
    [[ -x $UNIT_PROGRAMS/ring_order ]] || lacking "CUnit was not found by configure"
    run -0 "$UNIT_PROGRAMS/ring_order"
    is "$(grep -c '^needed: ' <<<"$output")" \
        "$(cat "$TIMED_SOURCE"/opal/timed/ring.[ch] | grep -o 'memory_order_[a-z_]*' | grep -vc relaxed)"
}
