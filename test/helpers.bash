# shellcheck shell=bash
# Loaded by every bats file with `load helpers`. Tests run through test/run, which provides:
#
#   on PATH         the staged ompi-timed, and test/tools: mpi, two-hosts, fault, rdma-host, isolated
#   MPI_PROGRAMS    the programs built from test/mpi; UNIT_PROGRAMS, those from test/unit
#   OMPI_VERSION    of the Open MPI built for; OMPI_MAJOR; OMPI_BINDIR
#   OMPI_HAS        its components and options, for `ompi_has`
#   SHM_BTL         its shared-memory BTL, vader or sm
#   COMPONENT_DIR   the staged component, which Open MPI finds; STAGED_LIBDIR; STAGED_MANDIR
#   TIMED_SOURCE    the checkout; TIMED_BUILD, the build directory
#
# CI runs the files named mpi-*.bats on both releases of Open MPI. To save time it runs a test with
# the tag `once` only on this machine's release, and one with the tag `slow` on neither.
#
# Give the tag `alone` to a test whose verdict depends on how promptly its processes get a core: one
# that judges a delay, a rate or who was late. No other test runs beside it.
#
# Give the tag `pmls` to a test that holds under every PML. It runs once for each, with TIMED_PML
# set to the name, and `mpi` forces that PML. A plain job that fails under it fails the test.
#
# Write each check on a line of its own. `A && B` fails a test for B only, unless it comes last.

bats_require_minimum_version 1.5.0
: "${TIMED_BUILD:?run the tests with test/run or make check}"

# Reports tell the runs of one test apart by this.
[[ $TIMED_PML == ob1 ]] || export BATS_TEST_NAME_PREFIX="$TIMED_PML: "

# under PML...: whether the test runs under one of these.
under() {
    [[ " $* " == *" $TIMED_PML "* ]]
}

needs_two_hosts() {
    [[ $OMPI_VERSION != 5.0.0 || -n ${OMPI_PRTERUN:-} ]] ||
        lacking "5.0.0's launcher starts no second host as root: name a later one in OMPI_PRTERUN"
}

needs_mpmd() {
    mpi -n 1 true : -n 1 true &>/dev/null || lacking "this mpirun cannot run several programs, as Debian 13's cannot"
}

# two_hosts [OPTION...] COMMAND...: see tools/two-hosts. COMMAND is a program, such
# as `mpi -H hostA,hostB ...`, or one of the test's own functions, which sees exported variables.
two_hosts() {
    local options=()
    needs_two_hosts || return
    while [[ $1 == -* ]]; do
        options+=("$1")
        [[ $1 == -m ]] || { options+=("$2") && shift; }
        shift
    done
    if [[ $(type -t "$1") == function ]]; then
        local script=$BATS_RUN_TMPDIR/two-hosts.$BASHPID
        { declare -f && echo '"$@"'; } >"$script"
        set -- bash -e "$script" "$@"
    fi
    two-hosts "${options[@]}" "$@"
}

# is ACTUAL EXPECTED-LINE...
is() {
    diff <(printf '%s\n' "${@:2}") - <<<"$1"
}

# eventually COMMAND...: tries for half a minute, and shows the last failure.
eventually() {
    local deadline=$((SECONDS + 30))
    while ((SECONDS < deadline)); do
        ! "$@" &>/dev/null || return 0
        sleep 0.05
    done
    "$@"
}

# lacking REASON: skips the test for want of something that can be installed. With TIMED_STRICT
# set, as in CI, it fails instead.
lacking() {
    [[ -n ${TIMED_STRICT:-} ]] || skip "$1"
    echo "$1" >&2
    return 1
}

# needs PROGRAM...
needs() {
    local program
    for program; do
        command -v "$program" >/dev/null || lacking "$program is not installed" || return
    done
}

# ompi_has PATTERN: a component, as btl:ofi, or an option or binding of ompi_info's, as debug.
ompi_has() {
    grep -qx "$1" <<<"$OMPI_HAS"
}

# needs_ompi PATTERN
needs_ompi() {
    ompi_has "$1" || lacking "this Open MPI was built without ${1%.\*}"
}

# What the test's PML takes.
needs_pml() {
    ! under cm || needs_ompi mtl:ofi || return
    under ucx || return 0
    needs_ompi pml:ucx || return
    grep -q 'TIMED_HAVE_UCX=1' "$TIMED_BUILD/Makefile" || lacking "timed was built without libucx-dev"
}

# needs_application PROGRAM: one of the system's, or a library by its path, that loads our Open MPI.
needs_application() {
    local path=$1 library
    [[ $1 == /* ]] || { needs "$1" && path=$(command -v "$1"); } || return
    library=$(ldd "$path" | awk '$1 ~ /^libmpi\.so/ { print $3 }')
    [[ $library -ef $OMPI_LIBDIR/libmpi.so ]] || lacking "${1##*/} is built for another Open MPI"
}
