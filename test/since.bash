# shellcheck shell=bash
# For tests of --since on the recording in run/: `load since`.

# rows_since TABLE INSTANT: of whole.csv, the rows that began then or later.
rows_since() {
    awk -F, -v table="$1" -v since="$2" '
        NR == 1 { for (i = 1; i <= NF; i++) at[$i] = i; print; next }
        function first(a, b, c) { return $at[a] != "" ? $at[a] : $at[b] != "" ? $at[b] : $at[c] }
        table == "calls" { begin = $at["begin_ns"] }
        table == "gaps" { begin = $at["start_ns"] }
        table == "messages" { begin = first("issued_ns", "started_ns", "arrived_ns") }
        table == "fragments" { begin = first("posted_ns", "complete_ns", "complete_ns") }
        (begin "") >= (since "")' whole.csv
}

# same_since TABLE WHEN...: --since gives the rows of a whole read. WHEN is an instant, or that of
# the row which is a percentage through the table. $read_percent is how much of the files the last
# of them read.
same_since() {
    local when since
    [[ -e count-reads.so ]] ||
        cc -shared -fPIC -D_GNU_SOURCE -o count-reads.so "$TIMED_SOURCE/test/faults/count-reads.c"
    ompi-timed "$1" run --format csv >whole.csv
    for when in "${@:2}"; do
        since=$when
        [[ $when != *% ]] || since=$(sed -n "$(($(wc -l <whole.csv) * ${when%\%} / 100)) { p; q }" whole.csv |
            grep -oE '[0-9]{19}' | sed -n 1p)
        ASAN_OPTIONS=${ASAN_OPTIONS:-}:verify_asan_link_order=0 LD_PRELOAD=$PWD/count-reads.so \
            ompi-timed "$1" run --format csv --since "$since" | LC_ALL=C sort >skipping
        rows_since "$1" "$since" | LC_ALL=C sort | diff - skipping >difference ||
            { head difference && false; }
        (($(wc -l <skipping) > 1))
        read_percent=$(($(<bytes-read) * 100 / $(cat run/*/*.timed | wc -c)))
        echo "$1 from $when: $(wc -l <skipping) lines, from $read_percent % of the bytes"
    done
}
