#!/usr/bin/env bats
# Fragments and the wire under the cm PML.

load helpers
load mpi/jobs
load witness/counters
load witness/witness

export TIMED_PML=cm OMPI_MCA_btl_timed_print=none

# Whatever data either rank sent, the other received, and each send is its own message's.
all_delivered() {
    every 1 'status == "ok"'
    is "$(tally 'op == "recv" && class == "data"' 'peer, rank, bytes')" \
        "$(tally 'op == "send" && class == "data"' 'rank, peer, bytes')"
    local fragments messages
    fragments=$(rows 'op == "send" && class == "data"' 'message, bytes, wire_source' | sort)
    cp rows.csv fragments.csv
    ompi-timed messages --dir "$RINGS" --format csv >rows.csv
    # The clocks' error can put a delivery before its stamp, and the message then has a bound.
    messages=$(rows 1 'message, bytes, wire_source' | sort)
    is "${messages//bound/kernel}" "${fragments//bound/kernel}"
    mv fragments.csv rows.csv
}

# near: each of rank 0's large messages has the stamp of the packet that had its last byte.
near() {
    "$TIMED_SOURCE/test/witness/libfabric.py" rows.csv rail0.pcap >errors
    echo "off by $(percentile 50 2 <errors), $(percentile 90 2 <errors)" \
        "and $(percentile 100 2 <errors) ns"
    is "$(awk '$2 == "none" || $2 < -2000' errors | head)" ''
    (($(percentile 50 2 <errors) < 50000))
    (($(awk '$4 >= 50000' errors | percentile 50 2) < 300000))
    (($(percentile 50 3 <errors) > 500000))
}

# bats test_tags=alone
@test "on a loaded link wire_ns agrees with tcpdump, whichever way libfabric sends a message" {
    needs tcpdump python3
    can_capture || skip "tcpdump needs the real root"
    # The small buffer makes the provider queue messages, and write them long after their posts.
    backlog() {
        sysctl -qw net.ipv4.tcp_wmem='4096 65536 65536'
        SNAP_BYTES=0 capture job "$@"
    }
    two_hosts -r 100mbit backlog traffic pingpong:20:8 burst:300:1000 burst:300:40 burst:20:16000 \
        burst:10:60000 burst:4:500000 send:2:500000 back:1:0
    all_delivered
    every 1 'btl == "cm:ofi" && rail == "rail0" && peer == 1 - rank'
    all_stamped 1
    near
}

cm_rows() {
    rows 'rail != "lo"' '"host" (rank % 2 ? "B/" : "A/") rail (sent ? "/out" : "/in"), bytes'
}

bytes_of() {
    counted "$@"
    agrees cm_rows
}

# bats test_tags=once
@test "each rail's bytes are the kernel's, for HPC Challenge and LAMMPS" {
    needs hpcc lmp
    cp "$TIMED_SOURCE/test/mpi/hpccinf.txt" .
    export OMPI_MCA_btl_timed_ring_size=64m
    two_hosts -r 10gbit bytes_of hpcc
    two_hosts -r 10gbit bytes_of lmp -in "$TIMED_SOURCE/test/messages/melt.lammps"
}

@test "a peer on the host is reached over loopback" {
    two_hosts mpi -n 3 -H hostA:2,hostB --mca btl_timed_record "$PWD/run" everyone
    ompi-timed fragments run --format csv >rows.csv
    every 'rank < 2 && peer < 2' 'rail == "lo"'
    every '(rank == 2) != (peer == 2)' 'rail == "rail0"'
}

@test "the rail is the one that the kernel sends by, not libfabric's domain" {
    two_hosts -r 1gbit -r 1gbit job on-rank 1 FI_TCP_IFACE=rail1 traffic pingpong:5:100000
    is "$(tally 1 'rank, op, rail')" '5 0 recv rail0' '5 0 send rail1' '5 1 recv rail1' \
        '5 1 send rail0'
}

@test "the acknowledgement of a synchronous send is control, and belongs to its message" {
    job traffic send:3:8 ssend:4:8 ssend:1:300000
    all_delivered
    is "$(tally 'class == "control"' 'rank, op, kind, bytes')" '5 0 recv ack 0' '5 1 send ack 0'
    is "$(rows 'kind == "ack" && !sent' message)" \
        "$(rows 'rank == 0 && sent && kind == "other"' message)"
    all_stamped 1
}

@test "threads share the endpoint" {
    two_hosts job traffic threads:200:3000 threads:10:200000
    all_delivered
    is "$(count 'sent && bytes >= 3000')" 1680
    all_stamped 1
}

@test "where the provider has a thread, the instant is when libfabric took the fragment" {
    run -0 job --mca mtl_ofi_data_progress auto traffic pingpong:3:8 ssend:1:100000
    is "$(grep -c 'timed:' <<<"$output")" 1
    grep 'timed:.*a thread of its own' <<<"$output"
    all_delivered
    every sent 'rail == "lo" && wire_source == "posted" && wire_ns == posted_ns'
    is "$(count 'kind == "ack"')" 2
}

@test "a job that has only the site's default is not told what it lacks" {
    OMPI_MCA_btl=tcp,self OMPI_MCA_btl_timed_enable=1 run -0 job --mca mtl_ofi_data_progress auto \
        traffic pingpong:3:8
    [[ $output != *timed:* ]]
    every sent 'wire_source == "posted"'
}

@test "where the endpoint cannot be observed, one line says so and sends are timed at the MTL" {
    run -0 two_hosts job env "$(fault no-imports)" \
        traffic pingpong:20:8 burst:50:3000 ssend:2:8 send:2:300000 threads:20:8
    is "$(grep -c 'timed:' <<<"$output")" 1
    grep "timed:.*libfabric's endpoint" <<<"$output"
    all_delivered
    every 1 'btl == "cm:ofi" && rail == "unknown" && class == "data"'
    every sent 'wire_source == "posted" && wire_ns == posted_ns && complete_ns >= posted_ns'
    is "$(total 'sent && bytes >= 3000')" 750000
}

# psm2 looks for a device, and needs none between the ranks of one host.
omni_path() {
    mkdir -p class/{net,infiniband/hfi1_0/ports/1} dev/{shm,pts}
    echo '4: ACTIVE' >class/infiniband/hfi1_0/ports/1/state
    touch dev/hfi1_0
    local file
    for file in null zero urandom ptmx; do
        touch dev/$file
    done
    for file in null zero urandom ptmx shm pts; do
        mount --bind /dev/$file dev/$file
    done
    mount --bind /sys/class/net class/net
    mount --rbind class /sys/class
    mount --rbind dev /dev
    PSM2_DEVICES=self,shm OMPI_MCA_mtl=psm2 mpi -n 2 "$@"
}

@test "psm2 is timed at the MTL" {
    "${OMPI_BINDIR:+$OMPI_BINDIR/}ompi_info" --parsable | grep '^mca:mtl:psm2:version' ||
        skip "Open MPI has no psm2"
    two_hosts omni_path traffic pingpong:20:8 burst:50:3000 ssend:2:8 send:2:300000
    read_rows
    all_delivered
    every 1 'btl == "cm:psm2" && rail == "shm" && peer == 1 - rank'
    every sent 'wire_source == "posted" && complete_ns >= posted_ns'
    is "$(total 'sent && bytes >= 3000')" 750000
}
