#!/usr/bin/env bats
# Programs that were built against a release's timed.h run unchanged with this libtimed.
# released/0.1.0 has that release's headers, which are never edited.
# shellcheck disable=SC2154 # mpi/jobs.bash sets $started.

load helpers
load mpi/jobs

RELEASED=$TIMED_SOURCE/test/released
TABLES=(ranks fragments messages calls gaps)

# build HEADERS PROGRAM SOURCE: linked as that release's programs are, by the soname.
build() {
    cc -Wall -Werror -I "$1" -o "$2" "$3" -L "$STAGED_LIBDIR" -l:libtimed.so.0 \
        ${TIMED_SANITIZED:+-fsanitize=address,undefined}
}

# keeps_interface HEADERS
keeps_interface() {
    build "$1" now interface.c && ./now | diff released -
}

# has_rows TABLE: the client's rows are those on standard input, less the heading and later columns.
has_rows() {
    [[ -s $1.csv ]]
    tail -n +2 | cut -d, -f"1-$(head -n 1 "$1.csv" | tr , '\n' | wc -l)" | sort | diff - <(sort "$1.csv")
}

@test "every function, member and constant of release 0.1.0 is where it was" {
    needs python3
    "$RELEASED/interface.py" "$RELEASED/0.1.0" >interface.c
    build "$RELEASED/0.1.0" before interface.c
    ./before >released
    is "$(grep -c '()$' released)" "$(cat "$RELEASED"/0.1.0/*.h | grep -c '^TIMED_API ')"
    headers=$(pkg-config --variable includedir timed)
    keeps_interface "$headers"

    for break in 's/int32_t pid;/int32_t added, pid;/' 's/uint64_t lost;/double lost;/' \
        's/^    TIMED_CUT_LIMIT,/TIMED_CUT_ADDED, &/' 's/MESSAGE_NAME_MAX 48/MESSAGE_NAME_MAX 64/' \
        's/bool follow)/int follow)/' 's/^#define TIMED_H$/&\n#define timed_clean timed_gone/'; do
        rm -rf broken && cp -r "$headers" broken
        sed -i "$break" broken/timed*.h
        run ! keeps_interface broken
    done
}

@test "a program of release 0.1.0 reads every table of that release's recording" {
    build "$RELEASED/0.1.0" client "$RELEASED/client.c"
    mkdir fixture
    tar -xf "$TIMED_SOURCE/test/fixtures/version-1.tar.xz" -C fixture
    ./client recording fixture/run
    for table in "${TABLES[@]}"; do
        has_rows "$table" <"fixture/$table.csv"
    done
}

@test "a program of release 0.1.0 follows a live job, and uses the gate and the pace beside it" {
    [[ -n $OMPI_VERSION ]] || skip "this build has no component"
    build "$RELEASED/0.1.0" client "$RELEASED/client.c"
    printf '%s\n' 'send 1 100' 'sleep 20' 'send 1 1000000' barrier >told.0
    printf '%s\n' 'recv 0' 'sleep 20' 'recv 0' barrier >told.1
    start mpi -n 2 --mca btl_timed_wrap tcp "$TIMED_BUILD/test/gaps/puppet"
    eventually cmp told.0 done.0
    eventually cmp told.1 done.1

    ./client live "$RINGS" lo 3>&- &
    client=$!
    eventually test -e paced
    printf '%s\n' barrier end | tee -a told.0 >>told.1
    wait "$started"
    wait $client
    for table in ranks fragments messages calls; do
        ompi-timed $table --dir "$RINGS" --format csv | has_rows $table
    done
    # A live reader may see the ranks' records in another order, and so find other short gaps.
    grep -q "^[^,]*,lo,[0-9]\{19\},[0-9]*$" gaps.csv
}
