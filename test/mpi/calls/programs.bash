# shellcheck shell=bash
# For the tests of this folder's programs: `load mpi/calls/programs`.

load mpi/jobs

PATH=$BATS_FILE_TMPDIR:$PATH

# build PROGRAM [OPTION...]: for setup_file.
build() {
    "${OMPI_BINDIR:+$OMPI_BINDIR/}mpicc" -g -Wall -Wextra -Werror -pthread -I "$TIMED_SOURCE" \
        ${TIMED_SANITIZED:+-fsanitize=address,undefined} \
        -o "$BATS_FILE_TMPDIR/${1##*/}" "$TIMED_SOURCE/test/mpi/calls/$1.c" "${@:2}"
}

# read_table TABLE: as read_rows does for fragments.
read_table() {
    ompi-timed "$1" --dir "$RINGS" --format csv >rows.csv
}

# is_in CALL: rank 0 has made that call, and not returned from it.
is_in() {
    read_table calls && (($(count "rank == 0 && call == \"$1\" && !end_ns") == 1))
}

# holds_rail CALL MPIRUN-ARGUMENT...: inside two_hosts, for a job that makes `waiting`, and then keeps
# rank 0 in that call until `go` appears. Needs gaps/gate.
holds_rail() {
    rm -f "$RINGS"/*
    start mpi "${@:2}"
    eventually test -e waiting
    eventually is_in "$1"
    shows rail0 busy
    touch go
    wait $!
}
