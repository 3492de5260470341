#!/usr/bin/env bats
# openib, and ofi and ucx over verbs, on tools/rdma-host's software RDMA device. The machine is slow
# to boot, so it runs several jobs each time, and these tests examine what those left.
# shellcheck disable=SC2034 # The files loaded here read $RINGS and $LARGE.

load helpers
load mpi/jobs
load messages/messages
load transports/transports

# in_rdma_host GROUP...: of transports/rdma-jobs.
in_rdma_host() {
    env -C "$BATS_FILE_TMPDIR" rdma-host "$TIMED_SOURCE/test/transports/rdma-jobs" "$@" 3>&-
}

setup_file() {
    ((OMPI_MAJOR < 5)) || skip "Open MPI $OMPI_VERSION has no openib"
    needs qemu-system-x86_64 NPopenmpi
    rdma-host --prepare || lacking "there is no kernel: 'test/tools/rdma-host --prepare' fetches one"
    gcc -D_GNU_SOURCE -shared -fPIC -o "$BATS_FILE_TMPDIR/verbs-witness.so" \
        "$TIMED_SOURCE/test/transports/verbs-witness.c" -libverbs
    in_rdma_host barred openib_queues ucx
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

# netpipe_passes TRANSPORT
netpipe_passes() {
    examine "$1-netpipe"
    passed_integrity log 25
    all_posted "$1" rail0
}

# bats test_tags=slow
@test "every kind of message over openib, and NetPIPE with eager RDMA" {
    in_rdma_host openib_messages
    LARGE='get'
    scenes_agree openib 4
    netpipe_passes openib
}

# bats test_tags=slow
@test "messages, NetPIPE and one-sided operations over ofi's verbs provider" {
    in_rdma_host ofi
    LARGE=any
    scenes_agree ofi 1
    netpipe_passes ofi

    examine ofi-windows
    grep -x 'windows: done' log
    grep 'rank 0 ofi/rail0: .*; through verbs;ofi_rxd/rxe0-dgram$' log
    shows_windows
    all_posted ofi rail0
    no_gap_in_transfers rail0
}

# bats test_tags=slow
@test "messages and one-sided operations under ucx over verbs" {
    in_rdma_host ucx_messages
    examine ucx-scenes/modes
    LARGE=any TIMED_PML=ucx verify

    examine ucx-windows
    grep -x 'windows: done' log
    every sent 'rail == "rail0" && status == "ok" && wire_ns == posted_ns && wire_ns <= complete_ns'
    is "$(total 'op == "put" && bytes == 3000') $(total 'op == "get" && bytes == 5000')" '720000 1200000'
    (($(count 'rank == 0 && sent && kind == "atomic"') >= 21))
    no_gap_in_transfers rail0
}

@test "under ucx over verbs the rail is named after the port, and a get holds it" {
    examine ucx
    grep 'rank 0 ucx:rc_verbs/rail0: .*; through rxe0:1$' log
    every 1 'rail == "rail0" && status == "ok"'
    every sent 'peer != "" && wire_source == "posted" && wire_ns == posted_ns && wire_ns <= complete_ns'
    every 'kind != "other"' 'btl == "ucx:rc_verbs" && peer == 1 - rank && message != ""'
    is "$(rows 'sent && message == "0:1:1:4"' 'rank, op, class, kind' | uniq)" \
        '0 send control rndv' '1 get data get' '1 send control fin'
    is "$(total 'op == "get"')" 1000000
    no_gap_in_transfers rail0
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

@test "the default takes a device as Open MPI would, and leaves one that the site bars" {
    examine openib-held
    is "$(btls)" vader,tcp,openib
    grep 'rank 0 openib/rail0: .*; through rxe0:1$' log
    examine barred
    is "$(btls)" tcp
    is "$(<log)" 'traffic: done'
}
