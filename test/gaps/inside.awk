# Counts the packets with new bytes that left hostA, and prints those that did so inside a gap.
#
#   tcpdump -nnS -tt --nano | awk -f inside.awk GAPS.csv -

# Microseconds from the first instant seen, as awk's numbers are too short for the epoch's.
function instant(seconds, nanoseconds) {
    if (!origin) origin = seconds
    return (seconds - origin) * 1e6 + nanoseconds / 1000
}

NR == FNR {
    split($0, cell, ",")
    if (cell[1] == "hostA" && cell[2] == "rail0") {
        from[++gaps] = instant(substr(cell[3], 1, 10), substr(cell[3], 11))
        to[gaps] = from[gaps] + cell[4] / 1000
    }
    next
}

# MPI's ports start at 1024, and the launcher's connections have one that the kernel chose at
# both ends. A connection's first packet is a greeting, and no fragment.
($3 ~ /\.10[0-9][0-9]$/ || $5 ~ /\.10[0-9][0-9]:$/) && match($0, /seq [0-9]+:[0-9]+/) {
    split(substr($0, RSTART + 4, RLENGTH - 4), range, ":")
    split($1, time, ".")
    at = instant(time[1], time[2])
    if (!(($3, $5) in next_byte)) {
        next_byte[$3, $5] = range[2]
    } else if (range[1] == next_byte[$3, $5]) {
        next_byte[$3, $5] = range[2]
        packets++
        for (i = 1; i <= gaps; i++) {
            if (from[i] + 20 < at && at < to[i] - 20) print "inside a gap:", $0
        }
    }
}

END { print packets + 0, "packets" }
