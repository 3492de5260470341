#!/usr/bin/env bats
# openib, and ofi over verbs, on the software RDMA device of tools/rdma-host. The machine is slow
# to boot, so two of them run all the jobs side by side, and these tests examine what those left.
# shellcheck disable=SC2034 # The files loaded here read $RINGS and $LARGE.

load helpers
load mpi/jobs
load messages/messages
load transports/transports

setup_file() {
    ((OMPI_MAJOR < 5)) || skip "Open MPI $OMPI_VERSION has no openib"
    needs qemu-system-x86_64 NPopenmpi
    rdma-host --prepare || lacking "there is no kernel: 'test/tools/rdma-host --prepare' fetches one"
    cd "$BATS_FILE_TMPDIR" || return
    gcc -D_GNU_SOURCE -shared -fPIC -o verbs-witness.so \
        "$TIMED_SOURCE/test/transports/verbs-witness.c" -libverbs
    local jobs=$TIMED_SOURCE/test/transports/rdma-jobs first status=0
    rdma-host "$jobs" barred openib_scenes 3>&- &
    first=$!
    rdma-host "$jobs" openib_queues ofi 3>&- || status=$?
    wait $first
    return $status
}

# examine FOLDER: that job succeeded, and its fragments are the rows.
examine() {
    cd "$BATS_FILE_TMPDIR/$1" || return
    RINGS=$PWD/rings
    cat log
    is "$(<status)" 0
    read_rows
}

# scenes_agree TRANSPORT COUNT
scenes_agree() {
    local folders=("$BATS_FILE_TMPDIR/$1-scenes"/*) folder
    is ${#folders[@]} "$2"
    for folder in "${folders[@]}"; do
        examine "$1-scenes/${folder##*/}"
        verify
        all_posted "$1" rail0
    done
}

# Each wire instant is that of one work request which the driver was given, and there is no other.
driver_agrees() {
    python3 - <<'END'
import csv
SLACK_NS = 200_000  # Between timed's clock and the wall clock.
rows = [row for row in csv.DictReader(open("rows.csv")) if row["op"] != "recv"]
for rank in "01":
    ours = sorted({(int(r["wire_ns"]), int(r["coalesced"])) for r in rows if r["rank"] == rank})
    theirs = [tuple(map(int, line.split())) for line in open(f"posts.{rank}")]
    assert len(ours) == len(theirs), (rank, len(ours), len(theirs))
    for i, ((wire, coalesced), (post, packed)) in enumerate(zip(ours, theirs)):
        earlier = theirs[i - 1][0] if i else 0
        assert earlier - SLACK_NS <= wire <= post + SLACK_NS and coalesced == packed, (rank, i)
END
}

@test "every kind of message over openib" {
    LARGE='get'
    scenes_agree openib 4
}

@test "messages over ofi's verbs provider" {
    LARGE=any
    scenes_agree ofi 1
}

@test "NetPIPE over openib with eager RDMA, and over ofi's verbs provider" {
    for transport in openib ofi; do
        examine $transport-netpipe
        passed_integrity log 25
        all_posted $transport rail0
    done
}

@test "what openib holds back or coalesces has the instant at which the driver got it" {
    examine openib-held
    all_posted openib rail0
    driver_agrees
    is "$(count 'sent && rank == 0 && bytes == 22')" 301
    # The first waits for the connection, and the burst for a receiver that sleeps.
    rows 'sent && rank == 0' 'wire_ns - posted_ns' | head -n 1 | grep -v '^0$'
    every 'sent && coalesced' 'wire_ns > posted_ns'
    (($(count 'sent && coalesced') > $(rows 'sent && coalesced' wire_ns | sort -u | wc -l)))
    is "$(rows '!sent && coalesced' message | sort)" "$(rows 'sent && coalesced' message | sort)"
}

@test "one-sided operations over openib keep their data, and some wait for the device" {
    examine openib-windows
    grep -x 'windows: done' log
    shows_windows
    all_posted openib rail0
    driver_agrees
    (($(count 'op == "put" && wire_ns > posted_ns') > 0))
    (($(count 'op == "get" && wire_ns > posted_ns') > 0))
    no_gap_in_transfers rail0
}

@test "one-sided operations over ofi's verbs provider" {
    examine ofi-windows
    grep -x 'windows: done' log
    grep 'rank 0 ofi/rail0: .*; through verbs;ofi_rxd/rxe0-dgram$' log
    shows_windows
    all_posted ofi rail0
    no_gap_in_transfers rail0
}

@test "the default takes a device as Open MPI would, and leaves one that the site bars" {
    examine openib-held
    is "$(btls)" vader,tcp,openib
    grep 'rank 0 openib/rail0: .*; through rxe0:1$' log
    examine barred
    is "$(btls)" tcp
    is "$(<log)" 'traffic: done'
}
