# shellcheck shell=bash
# tcpdump as an outside witness of what rank 0 sent from hostA. It works in the current directory.

# tcpdump insists on changing its user, which the root of a user namespace may not do.
can_capture() {
    [[ $(</proc/self/setgroups) == allow ]]
}

# capture COMMAND...: inside two-hosts, runs the command while each rail goes to RAIL.pcap.
capture() {
    local rail pids=() status=0
    for rail in /sys/class/net/rail*; do
        rail=${rail##*/}
        tcpdump -Z root -i "$rail" -Q out -s "${SNAP_BYTES:-96}" -B 32768 --nano -w - tcp \
            >"$rail.pcap" 2>"$rail.log" &
        pids+=($!)
        until grep -qs 'listening on' "$rail.log"; do
            kill -0 $! || { cat "$rail.log" >&2 && return 1; }
            sleep 0.02
        done
    done
    "$@" || status=$?
    # The kernel hands packets over once a second. Waking tcpdump for each would delay them.
    sleep 1.2
    kill "${pids[@]}"
    wait "${pids[@]}"
    return $status
}

# witness INTERFACE [RAIL]: compares rows.csv with the capture. See last-byte.awk for what it prints.
witness() {
    awk -F, -v rail="${2:-$1}" '
        NR == 1 { for (i = 1; i <= NF; i++) column[$i] = i }
        NR == 1 || ($column["rank"] == 0 && $column["rail"] == rail && $column["op"] != "recv")
    ' rows.csv >"$1.csv"
    tcpdump -Z root -r - -nnS -tt --nano <"$1.pcap" 2>>"$1.log" |
        awk -v ucx="${UCX_GREETING:-0}" -f "$TIMED_SOURCE/test/witness/last-byte.awk" "$1.csv" -
}

# percentile PERCENT COLUMN: of the sizes of the errors in a column of the witness's output. A
# missing instant counts as an error of 1000 seconds.
percentile() {
    awk -v column="$2" '{ sub(/^-/, "", $column); print $column == "none" ? "1000000000000" : $column }' |
        sort -n |
        awk -v percent="$1" '{ size[NR] = $1 } END { print size[int((NR * percent + 99) / 100)] }'
}
