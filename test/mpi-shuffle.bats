#!/usr/bin/env bats
# A seeded random program, whose rows must equal its own notes. CI also runs it under ASan and UBSan.

load helpers
load mpi/jobs
load messages/messages

# Every block that is left at the end is listed, with the code that asked for it.
track_leaks() {
    echo 'int dlclose(void *handle) { return 0; }' | cc -shared -fPIC -x c -o keep-loaded.so -
    # The sanitizer guesses where a loaded library's thread-local block ends, and can crash on that.
    TRACKED=(env "LD_PRELOAD=$PWD/keep-loaded.so"
        "ASAN_OPTIONS=$ASAN_OPTIONS:detect_leaks=1:intercept_tls_get_addr=0"
        "LSAN_OPTIONS=use_globals=0:symbolize=0:malloc_context_size=2:exitcode=0:log_path=$PWD/left")
}

# Open MPI leaves some blocks, which shows that the list was made.
nothing_of_ours_is_left() {
    local log
    for log in left.*; do
        grep -q '#1 .*libopen-pal' "$log"
        if grep -B 2 -E '#1 .*mca_b.l_timed|ERROR: AddressSanitizer|runtime error' "$log"; then false; fi
    done
    rm left.*
}

# shuffle RANKS SEED THREADS ROUNDS [session]. TIMED_SEED adds to the seed, to try others.
shuffle() {
    local TRACKED=()
    [[ -z ${TIMED_SANITIZED:-} ]] || track_leaks
    launch "$1" "${TRACKED[@]}" shuffle $(($2 + ${TIMED_SEED:-0})) "${@:3}" || { cat left.* && false; }
    verify --threads "$3"
    [[ -z ${TIMED_SANITIZED:-} ]] || nothing_of_ours_is_left
}

# bats test_tags=pmls
@test "a random program over shared memory" {
    over shm
    shuffle 3 1 1 200
    shuffle 2 2 4 60
}

@test "a random program over tcp" {
    over tcp
    shuffle 2 3 1 200
    shuffle 3 4 3 40
}

# bats test_tags=pmls
@test "a random program between two hosts" {
    over hosts
    shuffle 4 5 2 30
}

@test "a random program in a session" {
    ((OMPI_MAJOR >= 5)) || skip "Open MPI $OMPI_VERSION has no sessions"
    over tcp
    shuffle 3 6 1 100 session
}
