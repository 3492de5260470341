#!/usr/bin/env bats
# The Python package as pip installs it, and the JSON that it reads the findings from.

load helpers
load fake/helpers

# The one that Debian's packages are for.
PYTHON=/usr/bin/python3

# install NAME REQUIREMENT: into a new environment, which has the system's pandas.
install() {
    $PYTHON -m venv --without-pip --system-site-packages "$1"
    "$1/bin/python" -m pip install "${OFFLINE[@]}" "$2"
}

OFFLINE=(--quiet --no-index --no-build-isolation --no-cache-dir --disable-pip-version-check)

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    needs git jq
    $PYTHON -c 'import importlib.util as u
assert all(map(u.find_spec, ("pandas", "matplotlib", "hatchling", "pip")))' ||
        lacking 'python3-pandas, -matplotlib, -hatchling or -pip is not installed'
    [[ -n $OMPI_VERSION ]] || skip "this build has no component"
    $PYTHON -m pip wheel "${OFFLINE[@]}" --no-deps -w dist "$TIMED_SOURCE"
    install wheel dist/*.whl
    mpi -n 2 --mca btl timed,self --mca btl_timed_wrap tcp --mca btl_timed_record "$PWD/run" \
        --mca btl_timed_print none "$MPI_PROGRAMS/traffic" pingpong:20:8 sleep:20 send:2:1000000 barrier
}

@test "from a wheel, the package gives every cell exactly, follows a job and passes on errors and loss" {
    ln -s "$BATS_FILE_TMPDIR/run" .
    timeout 120 "$BATS_FILE_TMPDIR/wheel/bin/python" "$TIMED_SOURCE/test/python/cases.py"
}

@test "from a git URL, the same package is installed, typed and of the tool's release" {
    local git=(git --git-dir "$PWD/timed.git" -c user.name=timed -c user.email=root@localhost)
    "${git[@]}" init --quiet --bare
    "${git[@]}" -C "$TIMED_SOURCE" --work-tree . add pyproject.toml configure.ac docs/python.md python
    "${git[@]}" --work-tree "$TIMED_SOURCE" commit --quiet -m timed
    install cloned "git+file://$PWD/timed.git"

    packages=$(echo cloned/lib/*/site-packages)
    diff -r -x __pycache__ "$packages/ompi_timed" "$TIMED_SOURCE/python/ompi_timed"
    diff -r -x __pycache__ "$packages/ompi_timed" "$BATS_FILE_TMPDIR/wheel/${packages#cloned/}/ompi_timed"
    [[ -f $packages/ompi_timed/py.typed ]]
    [[ -d $packages/$(ompi-timed --version | tr ' -' '-_').dist-info ]]
}

@test "the example plots a run" {
    MPLCONFIGDIR=$PWD "$BATS_FILE_TMPDIR/wheel/bin/python" "$TIMED_SOURCE/contrib/examples/plot_run.py" \
        "$BATS_FILE_TMPDIR/run" run.svg
    grep -q MPI_Recv run.svg
    (($(grep -c '<use ' run.svg) > $(ompi-timed messages "$BATS_FILE_TMPDIR/run" | wc -l)))
}

@test "the report's JSON has the page's findings, in a file or on standard output" {
    rank j1 0 ranks=1 send=1
    ompi-timed report --format JSON >out.json 2>said
    [[ ! -s said ]]
    ompi-timed report --format json -o file.json --quiet
    cmp out.json file.json
    is "$(jq -r '.findings[] | "ompi-timed: \(.headline)"' out.json)" "$(ompi-timed report -o page.html 2>&1)"
    is "$(jq -r '.findings[0] | keys_unsorted[]' out.json)" "$(ompi-timed report --list-columns | cut -d ' ' -f 1)"
    jq -e '.efficiency.transfer == null and .findings[0].kind == "crash" and (.findings[0].advice | length) > 0' out.json
    script -qec 'stty -onlcr; ompi-timed report --format json' /dev/null </dev/null | cmp out.json
}
