# Finds each fragment's last byte in a capture, and prints how far the row's instants are from it.
#
#   tcpdump -r CAPTURE -nnS -tt --nano src host SENDER | awk -f last-byte.awk ROWS.csv -
#
# ROWS.csv has the header and what one rank sent through one socket, in order. Each line of output
# is "WIRE_SOURCE WIRE_ERROR_NS COMPLETE_ERROR_NS LATER BYTES". An instant after the capture's is
# positive, and LATER counts the connection's later packets that were captured before wire_ns.
#
# The tcp BTL's stream is a 24-byte greeting, 8 bytes before each send and 24 before each put, and
# on Open MPI 5 perhaps an 8-byte farewell. Exactly one connection must have carried just that.
#
# With -v ucx=BYTES it is UCX's stream: a greeting of that size, 5 bytes before each send and 25
# before each put, and a farewell of under 100.

function fail(reason) {
    print "last-byte.awk: " reason >"/dev/stderr"
    exit 1
}

# awk's numbers cannot hold nanoseconds since 1970, so the seconds are subtracted first.
function minus(a, b) {
    if (a == "") return "none"
    return sprintf("%.0f", (substr(a, 1, length(a) - 9) - substr(b, 1, length(b) - 9)) * 1e9 \
        + (substr(a, length(a) - 8) - substr(b, length(b) - 8)))
}

function first_ending_after(offset, low, high, middle) {
    low = 1
    high = rows + 1
    while (low < high) {
        middle = int((low + high) / 2)
        if (end[middle] > offset) high = middle
        else low = middle + 1
    }
    return low
}

NR == 1 {
    for (i = split($0, field, ","); i > 0; i--) column[field[i]] = i
    end[0] = ucx ? ucx : 24
    next
}

NR == FNR {
    split($0, field, ",")
    rows++
    bytes[rows] = field[column["bytes"]]
    framing = field[column["op"]] == "put" ? (ucx ? 25 : 24) : (ucx ? 5 : 8)
    end[rows] = end[rows - 1] + framing + bytes[rows]
    source[rows] = field[column["wire_source"]]
    wire[rows] = field[column["wire_ns"]]
    complete[rows] = field[column["complete_ns"]]
    next
}

# 1700000000.123456789 IP 10.77.0.1.1024 > 10.77.0.2.40000: Flags [P.], seq 100:124, ...
$8 == "seq" {
    flow = $3 $5
    if ($7 ~ /S/) {
        origin[flow] = $9 + 1
    } else if (flow in origin && split($9, range, "[:,]") == 3) {
        from = (range[1] - origin[flow] + 2 ^ 32) % 2 ^ 32
        to = (range[2] - origin[flow] + 2 ^ 32) % 2 ^ 32
        if (to > carried[flow]) carried[flow] = to
        sub(/\./, "", $1)
        time[flow, ++packets[flow]] = $1 ""
        # A retransmission does not count.
        for (i = first_ending_after(from); i <= rows && end[i] <= to; i++) {
            if (!((flow, i) in seen)) seen[flow, i] = packets[flow]
        }
    }
}

END {
    for (flow in carried) {
        lengths = lengths " " carried[flow]
        farewell = carried[flow] - end[rows]
        if (ucx ? farewell >= 0 && farewell < 100 : farewell == 0 || farewell == 8) {
            matches++
            ours = flow
        }
    }
    if (!rows || matches != 1) {
        fail(rows + 0 " rows make " end[rows] " bytes, but the connections carried" lengths)
    }
    for (i = 1; i <= rows; i++) {
        if (!((ours, i) in seen)) fail("the capture lacks the last byte of fragment " i)
        own = last = seen[ours, i]
        while (last < packets[ours] && wire[i] "" > time[ours, last + 1]) last++
        print source[i] == "" ? "none" : source[i], minus(wire[i], time[ours, own]),
            minus(complete[i], time[ours, own]), wire[i] == "" ? "none" : last - own, bytes[i]
    }
}
