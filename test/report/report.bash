# shellcheck shell=bash
# For tests of the report: `load mpi/jobs`, then `load report/report`.

PATH=$TIMED_BUILD/test/report:$TIMED_BUILD/test/fake:$PATH

# recorded RANKS MPIRUN-ARGUMENT...: records a job in run/. Inside two_hosts, odd ranks are on hostB.
recorded() {
    rm -rf run
    mpi -n "$1" ${TWO_HOSTS_DIR:+-H hostA:2,hostB:2 --map-by node} --mca btl_timed_print none \
        --mca btl_timed_record "$PWD/run" "${@:2}"
}

# report ARGUMENT...: writes page.html, and its data as data.json.
report() {
    ompi-timed report -o page.html "$@" &&
        sed -n '/^<script id="data"/ { n; p }' page.html >data.json
}

# data FILTER: of jq.
data() {
    jq -r "$1" data.json
}

# holds FILTER: it is true of the data.
holds() {
    jq -e "$1" data.json >/dev/null && return
    echo "Not true: $1"
    jq -c '.coverage[], .findings[], .ranks[:4][], .rails[:4][], .sizes[]' data.json
    return 1
}

# says KIND PATTERN...: there is such a finding, with advice, and each pattern matches a sentence.
says() {
    local pattern
    holds ".findings | any(.kind == \"$1\" and (.advice | length) > 0)" || return
    for pattern in "${@:2}"; do
        holds ".findings | any(.kind == \"$1\" and ([.title, .evidence[]] | any(test(\"$pattern\"))))" ||
            return
    done
}

# The kinds of the problems, but for the one that this machine's size decides.
problems() {
    data '[.findings[] | select(.problem).kind] - ["cpu-starved"] | sort | join(" ")'
}

# lacks KIND PATTERN: the page says so of its source.
lacks() {
    holds ".coverage | any(.kind == \"$1\" and .hole and (.text | test(\"$2\")))"
}
