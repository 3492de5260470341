# shellcheck shell=bash
# The kernel's counters as an outside witness of each rail's bytes, inside two_hosts.

# on_both COMMAND: in it, $N is 1 on hostA and 2 on hostB.
on_both() {
    on-host hostA "set -e; N=1; $1"
    on-host hostB "set -e; N=2; $1"
}

# Prints HOST/INTERFACE/WAY and its bytes, without each packet's 66 of Ethernet, IP and TCP.
# $EDIT is a sed script for those lines.
counters() {
    for host in hostA hostB; do
        on-host $host cat /proc/net/dev | awk -v host=$host '$1 ~ /^rail[0-9]:/ {
            sub(/:/, "", $1)
            print host "/" $1 "/in", $2 - 66 * $3
            print host "/" $1 "/out", $10 - 66 * $11
        }'
    done | sed "${EDIT:-}"
}

# The same from the summary in `log`, and from the rows. Even ranks are on hostA.
shown_by_totals() {
    sed -nE 's|.*rank ([0-9]+) [a-z:]*tcp/([a-z0-9]+): sent ([0-9]+) bytes, received ([0-9]+) .*|\1 \2 \3 \4|p' log |
        awk '{ at = "host" ($1 % 2 ? "B/" : "A/") $2; print at "/out", $3; print at "/in", $4 }'
}

shown_by_rows() {
    rows 'btl ~ /tcp$/' '"host" (rank % 2 ? "B/" : "A/") rail (sent ? "/out" : "/in"), bytes'
}

# agrees SHOWN: each of them is within 2 % of the kernel's, which also has mpirun's own bytes.
agrees() {
    "$1" | awk -v what="$1" '
        FILENAME == "before" { kernel[$1] -= $2; next }
        FILENAME == "after" { kernel[$1] += $2; next }
        { shown[$1] += $2; all += $2; kernel[$1] += 0 }
        END {
            for (key in kernel) {
                off = shown[key] - kernel[key]
                bad = shown[key] > 0 && off > 0.02 * kernel[key] || -off > 0.02 * kernel[key] + 64000
                printf "%s %s: %d, kernel %d%s\n", what, key, shown[key], kernel[key], bad ? " WRONG" : ""
                wrong += bad
            }
            exit wrong || all < 1e6
        }' before after -
}

# counted MPIRUN-ARGUMENT...
counted() {
    counters >before
    rm -f "$RINGS"/*
    mpi -n "${RANKS:-2}" -H hostA:4,hostB:4 --map-by node --mca btl_timed_print ranks "$@" &>log ||
        { cat log && false; }
    counters >after
    read_rows
}
