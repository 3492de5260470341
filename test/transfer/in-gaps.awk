# Reads `tcpdump -ttqn` of a link that MPI and port 22022 share, and prints the bytes of that port
# that crossed between MPI's first burst and its last, and the percentage that lay in no burst.
# MPI's packets that follow one another within 10 ms are one burst.

$NF + 0 == 0 { next }

/\.22022[ :]/ {
    pending += $NF
    next
}

{
    if (last_s) {
        all += pending
        inside += $1 - last_s < 0.010 ? pending : 0
    }
    last_s = $1
    pending = 0
}

END { printf "%.0f %.1f\n", all, all ? 100 * (all - inside) / all : 0 }
