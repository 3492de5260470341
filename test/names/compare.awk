# Holds `ompi-timed profile --by api --format csv`, the last file, to the PMPI witness's files before
# it. Counts must be equal. A time above 1 % of the run must agree within 5 %, plus `slack_ns`.
#
# The witness also times its own clock and what timed does around a call, which is most of a poll
# that finds nothing. So each poll may be `poll_ns` shorter.
BEGIN { FS = "[ ,]" }

FILENAME ~ /^pmpi\./ {
    count[$1] += $2
    time[$1] += $3
    next
}

FNR > 1 {
    our_count[$1] = $5
    our_time[$1] = $7
    count[$1] += 0
    if (FNR == 2) run_ns = $7 / $10 * 1e6
}

END {
    for (api in count) {
        if (!count[api] && !our_count[api]) continue
        # Open MPI loads timed in the middle of MPI_Init, and unloads it in the middle of MPI_Finalize.
        whole = api != "MPI_Init" && api != "MPI_Finalize"
        judged = whole && time[api] > 0.01 * run_ns
        slack = slack_ns + (api ~ /^MPI_(Test|Iprobe)/ ? poll_ns * count[api] : 0)
        verdict = ""
        if (count[api] != our_count[api]) verdict = "WRONG COUNT"
        else if (our_time[api] > 1.05 * time[api] + 1e5) verdict = "TOO LONG"
        else if (judged && our_time[api] < 0.95 * time[api] - slack) verdict = "TOO SHORT"
        else if (judged && our_time[api] < 0.1 * time[api] - slack_ns) verdict = "TOO SHORT"
        printf "%-22s %9d %9d calls %10.3f %10.3f ms %6.1f %% %5.1f %% of the run %s\n", api,
            count[api], our_count[api], time[api] / 1e6, our_time[api] / 1e6,
            time[api] ? 100 * our_time[api] / time[api] : 0, 100 * time[api] / run_ns, verdict
        wrong += verdict != ""
        timed += judged
    }
    exit wrong || !timed
}
