# shellcheck shell=bash
# For the tests of top and serve: `load fake/helpers`, then `load live/live`.

PATH=$TIMED_BUILD/test/live:$TIMED_BUILD/test/fake:$PATH
export OMPI_MCA_btl=timed,self OMPI_MCA_btl_timed_print=none LC_ALL=C.UTF-8
unset COLUMNS LINES NO_COLOR TMUX

# Names that mean something to a browser, a spreadsheet, a parser or a terminal.
# shellcheck disable=SC2034
HOSTILE=('<script>' '=1+1' 'a,"b"' $'\e[2J\e]0;x\a' $'\\\n} 1\xff%s')

needs_mpi() {
    [[ -x $TIMED_BUILD/test/live/talk ]] || skip "this build has no Open MPI"
}

# in_background MPIRUN-ARGUMENT...: as $job. Its script must end once a file named `go` exists.
in_background() {
    needs_mpi
    mpi "$@" 3>&- &
    job=$!
}

# shellcheck disable=SC2154
teardown() {
    touch go
    [[ ! -S tmux ]] || tmux -S tmux kill-server || true
    [[ -z ${job:-} ]] || kill "$job" 2>/dev/null || true
    ((${#started[@]} == 0)) || kill -KILL "${started[@]}" 2>/dev/null || true
    wait 2>/dev/null
}

# has FILE PATTERN...: each extended pattern matches a line, in which runs of spaces count as one.
has() {
    local pattern
    for pattern in "${@:2}"; do
        tr -s ' ' <"$1" | sed 's/^ //; s/ $//' | grep -qE -- "$pattern" ||
            { echo "No line has: $pattern" && cat "$1" && return 1; }
    done
}

# refused MESSAGE ARGUMENT...: the call is wrong, and the message says why.
# shellcheck disable=SC2154
refused() {
    run -2 ompi-timed "${@:2}"
    [[ $output == *"$1"* ]]
}

# serving OPTION...: starts an exporter on a free port, as $exporter and $url.
# shellcheck disable=SC2034
serving() {
    needs curl promtool
    : >serve.log
    start ompi-timed serve --listen 0 "$@" 2>serve.log
    exporter=$!
    eventually grep -q serving serve.log
    url=$(grep -o 'http://.*' serve.log)
}

# scrape_has PATTERN...: patterns start after the prefix, and match to the end of a line.
scrape_has() {
    local patterns=("${@/#/^ompi_timed_}")
    curl -sf "$url" >metrics && has metrics "${patterns[@]/%/\$}"
}

# sum NAME: of all its series in the last scrape.
sum() {
    awk -v name="^ompi_timed_$1[{ ]" '$0 ~ name { sum += $NF } END { printf "%.0f\n", sum }' metrics
}
