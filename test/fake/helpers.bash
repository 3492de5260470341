# shellcheck shell=bash
# For the tests of ompi-timed that need no MPI. Each has a ring directory of its own, $RINGS.

export FAKE_RANK=$TIMED_BUILD/test/fake/rank

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    mkdir rings
    export RINGS=$PWD/rings OMPI_MCA_btl_timed_dir=$PWD/rings
    export PATH=$PATH${OMPI_BINDIR:+:$OMPI_BINDIR}
    started=()
}

teardown() {
    local pid
    for pid in "${started[@]}"; do
        { kill -KILL "$pid" && wait "$pid"; } 2>/dev/null || true
    done
}

# rank JOB RANK WORD...: see rank.c.
rank() {
    "$FAKE_RANK" "$RINGS" "$@"
}

# start COMMAND...: runs it in the background, as $!, until the test ends at the latest.
start() {
    "$@" 3>&- &
    started+=($!)
}

# live JOB RANK WORD...: a rank in the background. Returns once it has reached the word `pause`,
# where it waits for a file named `go`.
live() {
    local word words=()
    for word; do
        if [[ $word == pause ]]; then
            words+=("touch=ready.$1.$2" await=go)
        else
            words+=("$word")
        fi
    done
    start "$FAKE_RANK" "$RINGS" "${words[@]}"
    eventually test -e "ready.$1.$2"
}

has_lines() {
    (($(wc -l <"$2") >= $1))
}

# ended PID: waits for a process that should end by itself, and returns its status.
ended() {
    eventually test ! -e "/proc/$1/fd/1" && wait "$1"
}

# cells FIELD-LIST OPTION...: those fields of the fragments table, with rows joined by spaces.
cells() {
    ompi-timed fragments --format csv "${@:2}" | tail -n +2 | cut -d, -f"$1" | paste -sd ' '
}
