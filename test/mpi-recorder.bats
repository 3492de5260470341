#!/usr/bin/env bats
# The recorder and its wire sources need no BTL.

load helpers

ALONE=$TIMED_BUILD/test/recorder/alone

setup() {
    cd "$BATS_TEST_TMPDIR" || return
}

# stamped WIRE COLUMN: each write's instant in that column lies between the readings around it.
stamped() {
    OMPI_MCA_btl=self mpi -n 1 --mca btl_alone_record "$PWD/$1" --mca btl_alone_dir none \
        --mca btl_alone_wire "$1" "$ALONE" socket >around
    ompi-timed fragments "$1" --format jsonl >rows
    is "$(jq -r '"\(.btl) \(.rail) \(.peer) \(.wire_source)"' rows | uniq -c | xargs)" \
        '20 own lo 7 kernel'
    # jq would round the instants. The slack is for the timeline's distance from the wall clock.
    local before after instant
    while read -r before after instant; do
        ((before - 100000 <= instant && instant <= after + 100000))
    done < <(grep -oP "\"$2\": ?\K\d+" rows | paste around -)
}

@test "any socket can be stamped and recorded, with no BTL linked" {
    needs jq
    stamped on wire_ns
    stamped ack acked_ns
}

# At this level the helper has nothing else to wake for.
@test "a rank that keeps coming back to one socket does not keep another's stamp unread" {
    OMPI_MCA_btl=self mpi -n 1 --mca btl_alone_level counters --mca btl_alone_dir none \
        "$ALONE" neglect
}

@test "each message of the error queue is one source's" {
    is "$("$ALONE" sources)" 'driver: 0=11' 'acknowledgement: 1=22' 'hardware: 2=33' 'both: 2=33'
}
