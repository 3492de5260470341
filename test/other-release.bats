#!/usr/bin/env bats
# A component built for Open MPI 4.1, left in place when the site moves to Open MPI 5.

load helpers

setup() {
    ((OMPI_MAJOR == 4)) || skip "this build is not for Open MPI 4.1"
    [[ -d ${TIMED_DEBIAN13:-/var/cache/timed/trixie}/usr ]] ||
        lacking "there is no Open MPI 5: 'contrib/debian13 true' makes a root that has it"
}

# Both releases have libmpi.so.40, so the program needs no rebuilding.
on_ompi5() {
    OMPI_BINDIR='' "$TIMED_SOURCE/contrib/debian13" "$BATS_TEST_DIRNAME/tools/isolated" \
        "$BATS_TEST_DIRNAME/tools/mpi" -n 2 "$@" "$MPI_PROGRAMS/phases" 2 100000 1
}

@test "it declines with a line that says what to do, and timed,tcp,vader,self runs on" {
    run -0 on_ompi5 --mca btl timed,tcp,vader,self
    [[ $output == *total_s=* ]]
    grep timed <<<"$output" | grep -F "$OMPI_VERSION" | grep -F 5.0. | grep -qi rebuild
}

@test "timed,self runs on too" {
    run -0 on_ompi5 --mca btl timed,self
    [[ $output == *total_s=* ]]
    is "$(grep -c timed <<<"$output") $(grep -c 'Rebuild.*without timing' <<<"$output")" '1 1'
}

@test "timed,self from a file that only the ranks read runs on too" {
    # shellcheck disable=SC2016
    run -0 on_ompi5 sh -c 'echo "btl = timed,self" >"$TMPDIR/$PMIX_RANK.conf"
        OMPI_MCA_mca_base_param_files=$TMPDIR/$PMIX_RANK.conf exec "$@"' sh
    [[ $output == *total_s=* ]]
    is "$(grep -c timed <<<"$output") $(grep -c 'Rebuild.*without timing' <<<"$output")" '1 1'
}

@test "it is silent in a job that does not name it" {
    run -0 on_ompi5
    [[ $output == *total_s=* && $output != *timed* ]]
}

@test "it costs a job that has only the site's default one line" {
    for btl in ^ofi,uct tcp,self; do
        OMPI_MCA_btl_timed_enable=1 run -0 on_ompi5 --mca btl $btl
        [[ $output == *total_s=* ]]
        is "$(grep -c timed <<<"$output") $(grep -c 'Rebuild.*without timing' <<<"$output")" '1 1'
    done
}
