# shellcheck shell=bash
# For the tests of this folder's programs: `load mpi/calls/programs`.

load mpi/jobs

PATH=$BATS_FILE_TMPDIR:$PATH

# build PROGRAM: for setup_file.
build() {
    "${OMPI_BINDIR:+$OMPI_BINDIR/}mpicc" -Wall -Wextra -Werror -pthread -I "$TIMED_SOURCE" \
        ${TIMED_SANITIZED:+-fsanitize=address,undefined} \
        -o "$BATS_FILE_TMPDIR/$1" "$TIMED_SOURCE/test/mpi/calls/$1.c"
}

# read_table TABLE: as read_rows does for fragments.
read_table() {
    ompi-timed "$1" --dir "$RINGS" --format csv >rows.csv
}
