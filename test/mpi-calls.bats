#!/usr/bin/env bats
# Every call that can wait has a row, whichever way the program reaches it.

load helpers
load gaps/gate
load mpi/calls/programs

setup_file() {
    build every-call
}

# The ranks' rows are the calls that they made, in order and with their bytes.
rows_as_made() {
    local rank
    read_table calls
    for rank in 0 1; do
        diff <(cut -d ' ' -f 1 expected.$rank | uniq) <(rows "rank == $rank" api | uniq)
        is "$(rows "rank == $rank" 'api, bytes' | sort -u |
            comm -13 - <(grep -v -- ' -$' expected.$rank | sort -u))" ''
    done
    every 'rank < 2' 'begin_ns > 0 && begin_ns <= end_ns && site ~ /every-call/'
}

# The functions that mpi.h declares.
declared() {
    "${OMPI_BINDIR:+$OMPI_BINDIR/}mpicc" -E -include mpi.h -x c /dev/null | tr '\n' ' ' |
        grep -oE '\bPMPI_[A-Za-z0-9_]+ *\(' | sed -E 's/^P//; s/ *\($//' | sort -u
}

@test "each function of mpi.h has its row, or is listed as unable to wait" {
    local scenes=(messages communicators windows files errors processes)
    ((OMPI_MAJOR < 5)) || scenes=(partitions sessions "${scenes[@]}")
    mpi -n 2 every-call "${scenes[@]}"
    rows_as_made
    rows 1 api >made
    rm "$RINGS"/*
    THREADED=1 mpi -n 2 every-call messages communicators files
    rows_as_made
    rows 1 api | sort -u - made -o made

    sed -E '/^(#|$)/d; s/.*/MPI_(&)/' "$TIMED_SOURCE/test/mpi/calls/unable-to-wait" >unable
    declared | grep -vxEf unable | diff - made
}

# bats test_tags=pmls
@test "the calls have their rows between hosts too" {
    under ob1 || export OMPI_MCA_coll=^ucc
    two_hosts mpi -n 2 -H hostA,hostB every-call communicators files
    rows_as_made
}
