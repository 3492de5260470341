# shellcheck shell=bash
# What ofi and openib must both show: `load mpi/jobs`, then `load transports/transports`.

PATH=$TIMED_BUILD/test/transports:$PATH

btls() {
    ompi-timed ranks --dir "$RINGS" --format jsonl | jq -r .btls | sort -u
}

# all_posted BTL RAIL: every fragment took that route, has a peer, and reached the device in time.
all_posted() {
    every 1 "btl == \"$1\" && rail == \"$2\" && peer != \"\" && status == \"ok\"" &&
        every sent 'wire_source == "posted" && posted_ns <= wire_ns && wire_ns <= complete_ns' &&
        all_arrived
}

# The rows are those of `windows`, which has said that its data was right.
shows_windows() {
    local atomics=$((OMPI_MAJOR == 4 ? 21 : 20))
    is "$(tally 'bytes == 3000 || bytes == 5000' 'rank, peer, op, kind, class, bytes')" \
        '120 0 1 get get data 5000' '120 0 1 put put data 3000' \
        '120 1 0 get get data 5000' '120 1 0 put put data 3000' &&
        every 'bytes == 3000 || bytes == 5000' 'message == ""' &&
        (($(count 'rank == 0 && op == "atomic" && class == "data" && bytes == 8') >= atomics))
}

# passed_integrity LOG SIZES: NetPIPE checked at least that many sizes, and found no fault.
# With libfabric 2.6's sockets provider, a plain job too ends by saying that fi_av_remove failed.
passed_integrity() {
    (($(grep -c 'Integrity check passed' "$1") >= $2)) &&
        ! grep -v 'fi_av_remove failed' "$1" | grep -i fail
}

# no_gap_in_transfers RAIL: the rail has gaps, and none overlaps a put, a get or an atomic.
no_gap_in_transfers() {
    ompi-timed gaps --dir "$RINGS" --format csv >gaps.csv || return
    python3 - "$1" <<'END'
import csv, sys
gaps = [(int(g["start_ns"]), int(g["start_ns"]) + int(g["length_ns"]))
        for g in csv.DictReader(open("gaps.csv")) if g["rail"] == sys.argv[1] and g["length_ns"]]
spans = [(int(f["posted_ns"]), int(f["complete_ns"]))
         for f in csv.DictReader(open("rows.csv")) if f["op"] in ("put", "get", "atomic")]
assert gaps and spans, (len(gaps), len(spans))
overlaps = [(gap, span) for gap in gaps for span in spans if gap[0] < span[1] and span[0] < gap[1]]
assert not overlaps, overlaps[:3]
END
}
