#!/usr/bin/env bats
# Fragments and the wire under the ucx PML. test/rdma.bats has it over verbs.

load helpers
load mpi/jobs
load gaps/gate
load transports/transports
load witness/counters
load witness/witness

export TIMED_PML=ucx

# Whatever either rank sent for a message arrived at the other, and has the same name there.
all_named() {
    every 1 'status == "ok"'
    every 'kind != "other"' 'message != "" && peer == 1 - rank'
    is "$(tally 'op == "recv" && kind != "other"' 'peer, kind, class, bytes, message')" \
        "$(tally 'op == "send" && kind != "other"' 'rank, kind, class, bytes, message')"
}

read_messages() {
    ompi-timed messages --dir "$RINGS" --format csv >rows.csv
}

# Each message has all its instants, in order.
all_timed() {
    read_messages
    every 1 'issued_ns <= started_ns && started_ns <= wire_ns && arrived_ns > 0'
}

@test "within a host, each send and get has its transport, its peer and its message" {
    UCX_TLS=self,posix,cma UCX_RNDV_THRESH=100000 job \
        traffic pingpong:3:8 send:1:0 send:1:30000 send:1:1000000
    all_named
    every 1 'rail == "shm"'
    every sent 'wire_source == "posted" && wire_ns == posted_ns && posted_ns <= complete_ns'
    is "$(tally 'sent && message ~ /^0:1:1:[1-4]$/' 'btl, op, class, kind, bytes')" \
        '3 ucx:posix send data match 16' '1 ucx:posix send data match 8'
    is "$(rows 'sent && message == "0:1:1:5"' kind | uniq)" match frag
    is "$(rows 'sent && message == "0:1:1:6"' 'rank, btl, op, class, kind' | uniq)" \
        '0 ucx:posix send control rndv' '1 ucx:cma get data get' '1 ucx:posix send control fin'
    is "$(total 'op == "get"')" 1000000
    all_timed
    is "$(rows 'sender == 0' 'bytes, protocol' | uniq)" '8 eager' '0 eager' '30000 eager' '1000000 get'
}

@test "a rendezvous is followed through puts and through sends, and so is a backlog" {
    local scheme puts mode protocol
    for scheme in y:put_zcopy:put n:am:rndv; do
        IFS=: read -r puts mode protocol <<<"$scheme"
        UCX_TLS=self,tcp UCX_RNDV_THRESH=100000 UCX_TCP_PUT_ENABLE=$puts UCX_RNDV_SCHEME=$mode job \
            traffic burst:300:4000 send:3:1000000 back:1:200000
        all_named
        every sent 'btl == "ucx:tcp" && wire_ns >= posted_ns'
        all_timed
        is "$(tally 'bytes > 0' 'bytes, protocol')" \
            "3 1000000 $protocol" "1 200000 $protocol" '300 4000 eager'
    done
}

@test "a rendezvous from another host is followed though its receiver has never sent there" {
    UCX_TLS=self,tcp UCX_RNDV_THRESH=100000 two_hosts job traffic back:2:200000
    all_named
}

# bats test_tags=once
@test "a rank that has too many rendezvous open to name their fragments says so once" {
    "$OMPI_BINDIR/mpicc" -x c -o crowd - <<'END'
#include <mpi.h>
#include <stdlib.h>
int main(int argc, char **argv)
{
    static char buffers[6000][2000];
    static MPI_Request requests[6000];
    int rank, count = atoi(argv[1]);
    MPI_Init(0, 0);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int i = 0; 0 == rank && i < count; i++)
        MPI_Isend(buffers[i], 2000, MPI_CHAR, 1, 0, MPI_COMM_WORLD, &requests[i]);
    MPI_Barrier(MPI_COMM_WORLD);
    for (int i = 0; 1 == rank && i < count; i++)
        MPI_Irecv(buffers[i], 2000, MPI_CHAR, 0, 0, MPI_COMM_WORLD, &requests[i]);
    MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
    return MPI_Finalize();
}
END
    export UCX_TLS=self,posix,cma UCX_RNDV_THRESH=1000 OMPI_MCA_btl_timed_print=none
    run -0 job ./crowd 200
    [[ $output != *timed:* ]]
    all_named
    run -0 job ./crowd 6000
    is "$(grep -c 'timed:.*no message, as too many' <<<"$output")" 2
    is "$(count 'kind == "rndv" && message != ""')" 12000
    (($(count 'kind != "other" && message == ""') > 0))
}

# The bytes that the busiest connection had carried when the first fragment was posted.
greeting() {
    local first
    first=$(awk -F, 'NR == 1 { for (i = 1; i <= NF; i++) at[$i] = i }
        NR > 1 && $1 == 0 && $at["op"] != "recv" { print $at["posted_ns"]; exit }' rows.csv)
    tcpdump -Z root -r - -nn -tt --nano <rail0.pcap 2>/dev/null | awk -v first="$first" '
        { sub(/\./, "", $1); all[$3 $5] += $NF; if ($1 "" < first "") early[$3 $5] += $NF }
        END { for (flow in all) if (all[flow] > all[best] + 0) best = flow; print early[best] }'
}

# bats test_tags=alone
@test "on a loaded link wire_ns agrees with tcpdump, and complete_ns does not" {
    needs tcpdump
    can_capture || skip "tcpdump needs the real root"
    two_hosts -r 100mbit capture job \
        traffic pingpong:1:8 burst:200:64 burst:300:1000 burst:50:16000 burst:4:500000 back:1:0
    every sent 'btl == "ucx:tcp" && rail == "rail0" && wire_ns >= posted_ns'
    UCX_GREETING=$(greeting) witness rail0 >errors
    grep ^kernel errors >kernel
    echo "$(wc -l <kernel) of $(wc -l <errors) are the kernel's, and off by" \
        "$(percentile 50 2 <kernel), $(percentile 90 2 <kernel) and $(percentile 100 2 <kernel) ns"
    (($(wc -l <kernel) * 10 >= $(wc -l <errors) * 8))
    (($(percentile 95 4 <kernel) == 0))
    (($(percentile 50 2 <kernel) < 50000))
    is "$(awk '$2 == "none" || $2 < -2000' errors | head)" ''
    (($(awk '$5 >= 4000 && $5 < 20000' errors | percentile 50 3) > 1000000))
}

true_rails() {
    counted troubles halo 8 1000000 0
    agrees shown_by_totals
    UCX_RNDV_THRESH=inf counted troubles halo 200 30000 0
    agrees shown_by_totals
    agrees shown_by_rows
}

@test "each rail's bytes are the kernel's" {
    two_hosts -r 1gbit -r 1gbit true_rails
}

in_one_subnet() {
    # shellcheck disable=SC2016
    on_both 'ip address flush dev rail1; ip address add 10.77.0.1$N/24 dev rail1'
    export UCX_TLS=self,tcp UCX_NET_DEVICES=rail1
    counted troubles halo 20 100000 0
    agrees shown_by_totals
    every 1 'rail == "rail0"'
    rm "$RINGS"/*
    mpi -n 2 -H hostA:2 traffic pingpong:3:8
    read_rows
}

# bats test_tags=once
@test "the rail is the port that the kernel uses, whichever device UCX names" {
    two_hosts -r 1gbit -r 1gbit in_one_subnet
    every 1 'btl == "ucx:tcp" && rail == "lo"'
}

# At this rate the message takes over half a minute, and the job ends with the hosts.
drains() {
    mpi -n 2 -H hostA,hostB -x UCX_RNDV_THRESH=inf \
        traffic pingpong:1:8 0/touch:connected await:slowed 0/send:1:12000 0/touch:sent sleep:60000 \
        &>log 3>&- &
    eventually test -e connected
    eventually shows rail0 free
    tc qdisc change dev rail0 root tbf rate 1kbit burst 2k limit 1m
    touch slowed
    eventually test -e sent
    shows rail0 busy
    tc qdisc change dev rail0 root tbf rate 1gbit burst 32k limit 1m
    eventually shows rail0 free
}

@test "a rail is busy until its bytes have left, though the rank has left MPI" {
    two_hosts drains
}

# Only the PML tells UCX which peers are on other hosts, and these two share their memory.
@test "the workers of osc ucx have their fragments on the rail" {
    export OMPI_MCA_osc=ucx OMPI_MCA_opal_common_ucx_tls=any OMPI_MCA_opal_common_ucx_devices=any
    UCX_TLS=self,tcp two_hosts counted traffic put:20:100000 get:20:100000 atomic:10
    agrees shown_by_totals
    every sent 'btl == "ucx:tcp" && rail == "rail0" && status == "ok" && wire_ns >= posted_ns'
    every 'kind == "rdma" || kind == "put" || kind == "atomic"' 'message == ""'
    (($(count 'rank == 0 && sent && kind == "atomic" && peer == 1') >= 10))
    every sent 'peer == "" || peer == 1 - rank'
}

@test "so have UCC's" {
    "$OMPI_BINDIR/ompi_info" --parsable | grep -q '^mca:coll:ucc:' || skip "this Open MPI has no UCC"
    export OMPI_MCA_coll_ucc_enable=1 OMPI_MCA_coll_ucc_priority=100
    UCX_TLS=self,tcp two_hosts counted phases 20 100000 1
    agrees shown_by_totals
    every sent 'btl == "ucx:tcp" && rail == "rail0" && status == "ok" && wire_ns >= posted_ns'
    (($(count 'sent && class == "data" && message == ""') >= 2 * 20))
}

# UCX's one thread serves every worker, and sleeps in our epoll_wait() as MPI ends.
# bats test_tags=once
@test "a program's own worker outlives MPI" {
    "$OMPI_BINDIR/mpicc" -x c -o own - -lucp -lucs <<'END'
#include <mpi.h>
#include <ucp/api/ucp.h>
int main(void)
{
    ucp_params_t params = {.field_mask = UCP_PARAM_FIELD_FEATURES, .features = UCP_FEATURE_TAG};
    ucp_context_h context;
    ucp_worker_h worker;
    MPI_Init(0, 0);
    if (ucp_init(&params, 0, &context) || ucp_worker_create(context, &(ucp_worker_params_t){0}, &worker))
        return 2;
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    ucp_worker_destroy(worker);
    ucp_cleanup(context);
    return 0;
}
END
    job ./own
    every 1 'btl ~ /^ucx:/'
}

@test "where threads send to one peer, a fragment has its own message or none" {
    UCX_TLS=self,tcp job traffic threads:200:100
    is "$(count 'sent && kind == "match" && bytes == 108')" 1600
    every sent 'status == "ok" && peer == 1 - rank && wire_ns >= posted_ns'
    every '!sent' 'message == ""'
    read_messages
    every 'started_ns' 'issued_ns <= started_ns && started_ns <= complete_ns'
}

@test "a recording and the printed lines have the ring's rows" {
    UCX_TLS=self,tcp job --mca btl_timed_record run --mca btl_timed_print fragments \
        --mca btl_timed_output file:printed traffic burst:100:4000 send:1:1000000 back:1:8
    every sent 'wire_ns >= posted_ns'
    diff rows.csv <(ompi-timed fragments run --format csv)
    same_as_printed printed*
}

@test "below level=messages the fragments and the totals are the same" {
    export UCX_TLS=self,tcp
    job --mca btl_timed_level fragments traffic pingpong:3:8 send:1:1000000
    all_named
    run -0 mpi -n 2 --mca btl_timed_level counters traffic pingpong:3:8 send:1:1000000
    [[ $output == *'rank 0 ucx:tcp/lo: sent 100'????' bytes'* ]]
}

@test "where ucx makes its worker and then loses to ob1, the rows are ob1's" {
    job --mca pml ^cm --mca pml_ucx_priority 1 --mca pml_ucx_verbose 2 traffic pingpong:3:8 &>log
    grep 'created ucp context' log
    every 1 "btl == \"$SHM_BTL\" && message != \"\""
    all_arrived
}

@test "with a release that we have not checked there are messages, one line, and no free rail" {
    local libucp
    libucp=$(LD_DEBUG=libs "$OMPI_BINDIR/ompi_info" --param pml ucx 2>&1 |
        sed -n 's/.*calling init: \(.*libucp\.so\.0\)$/\1/p' | head -n 1)
    python3 - "$libucp" <<'END'
import re, sys
library, count = re.subn(rb"1\.\d\d\.\d\x00", b"1.99.0\x00", open(sys.argv[1], "rb").read())
assert count
open("libucp.so.0", "wb").write(library)
END
    start mpi -n 2 --mca btl_timed_print none -x "LD_LIBRARY_PATH=${libucp%/*}" \
        -x "LD_PRELOAD=${LD_PRELOAD:+$LD_PRELOAD:}$PWD/libucp.so.0" \
        traffic pingpong:3:8 barrier 0/touch:idle await:go 2>errors
    eventually test -e idle
    shows all unobserved
    touch go
    wait $!
    is "$(grep -c timed: errors)" 1
    grep 'no fragments and no gaps: timed knows UCX 1.13 to 1.22, and this is 1.99.0' errors
    read_rows 2>errors
    is "$(count 1)" 0
    grep '2 of 2 ranks have no fragments' errors
    ompi-timed report --dir "$RINGS" -o report.html
    grep -q 'cannot follow their UCX' report.html
    read_messages
    is "$(count 'bytes == 8 && delivered_ns > issued_ns')" 6
}
