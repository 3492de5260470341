#!/usr/bin/env bats
# The wire instant on tcp. The bounds against tcpdump hold on a noisy machine, and still lie far
# below the error of complete_ns; contrib/bench/wire-accuracy measures how close it really is.

load helpers
load mpi/jobs
load witness/witness

# Slow start and pacing cut the socket's buffers, and so make a varying share of stamps late.
with_open_window() {
    local rail
    for rail in /sys/class/net/rail*; do
        ip route replace "10.77.${rail##*rail}.0/24" dev "${rail##*/}" congctl reno initcwnd 1000
    done
    "$@"
}

# witnessed RATE... -- MPIRUN-ARGUMENT...: a job between two hosts, under tcpdump.
witnessed() {
    local rates=()
    needs tcpdump
    can_capture || skip "tcpdump needs the real root"
    while [[ $1 != -- ]]; do
        rates+=(-r "$1")
        shift
    done
    two_hosts "${rates[@]}" with_open_window capture job "${@:2}"
}

# near RAIL: a kernel stamp is that of the fragment's packet or the next, and no instant is early.
# One rare, later stamp may be shared by 3 % of these few fragments, so the benchmark judges the 99 %.
near() {
    witness "$1" >errors
    grep ^kernel errors >kernel
    echo "$1: $(wc -l <kernel) of $(wc -l <errors) are the kernel's, and off by" \
        "$(percentile 50 2 <kernel), $(percentile 90 2 <kernel) and $(percentile 100 2 <kernel) ns"
    (($(percentile 90 4 <kernel) <= 1))
    is "$(awk '$2 == "none" || $2 < -2000' errors | head)" ''
}

# bats test_tags=alone
@test "on a loaded link wire_ns agrees with tcpdump, and complete_ns does not" {
    witnessed 100mbit -- traffic burst:200:64 burst:300:1000 burst:50:16000 burst:4:500000 back:1:0
    all_arrived
    all_stamped 1
    near rail0
    (($(percentile 50 2 <errors) < 50000))
    # Only the large fragments are sure to find a queue.
    (($(awk '$5 >= 16000' errors | percentile 50 3) > 1000000))
}

# bats test_tags=alone
@test "two rails are told apart, and each agrees with its capture" {
    witnessed 100mbit 200mbit -- traffic burst:200:1000 send:4:1000000 back:1:0
    is "$(total 'op == "put"')" 4000000
    is "$(rows 'op == "put"' rail | sort -u)" rail0 rail1
    all_arrived
    all_stamped 1
    near rail0
    near rail1
}

# bats test_tags=alone
@test "a stamp that the kernel dropped gives a bound, never a wrong stamp" {
    # The error queue counts against the receive buffer, and this one holds two or three stamps.
    # The bursts leave faster than those are read.
    witnessed 100mbit -- on-rank 0 OMPI_MCA_btl_tcp_rcvbuf=1024 \
        traffic pingpong:2:8 burst:1500:1500 0/sleep:300 back:1:0 burst:300:9000 0/sleep:300
    all_arrived
    every sent 'wire_source == "kernel" || wire_source == "bound"'
    (($(count 'wire_source == "bound"') > 0))
    near rail0
    # No stamp is shared here, and a fragment's own is at most one packet late.
    is "$(awk '$1 == "kernel" && $4 > 1' errors | head)" ''
}

# bats test_tags=alone
@test "the first fragments of a connection and the last before MPI_Finalize are stamped" {
    witnessed 20mbit -- traffic burst:60:10000
    is "$(count sent)" 60
    all_stamped 1
    near rail0
}

@test "stamps are published while the sender computes" {
    compute() {
        mpi -n 2 -H hostA,hostB --map-by node traffic pingpong:1:8 burst:40:2000 0/await:seen &
        eventually stamped
        touch seen
        wait $!
    }
    stamped() {
        read_rows && (($(count 'bytes == 2014 && wire_source == "kernel"') == 40))
    }
    two_hosts -r 2mbit compute
    # They did leave after the rank's last call.
    last_call=$(rows 'sent && rank == 0' complete_ns | tail -n 1)
    (($(count "sent && wire_ns > $last_call") > 0))
}

@test "a long burst keeps its stamps" {
    two_hosts -r 1gbit job --mca btl_timed_ring_size 32m traffic burst:30000:500
    is "$(count sent)" 30000
    all_stamped 1
    rows sent wire_ns | sort -cn
}

@test "stamps go on past 4 GiB on one socket" {
    tcp_job traffic send:540:8388608 pingpong:10:8
    is "$(total 'op == "put"')" $((540 * 8388608))
    all_stamped 1
    # A fin has left by the time that it arrives.
    paste <(rows 'sent && kind == "fin"' wire_ns) <(rows '!sent && kind == "fin"' complete_ns) >fins
    is "$(awk '$1 > $2 + 2000' fins | head)" ''
}

@test "wire=off takes no stamp" {
    tcp_job --mca btl_timed_wire off traffic pingpong:10:100 send:1:1000000
    all_arrived
    every 1 '!wire_ns && wire_source == "" && !acked_ns'
}

@test "wire=ack adds when the peer acknowledged" {
    two_hosts -r 100mbit job --mca btl_timed_wire ack traffic pingpong:20:100 send:2:300000 \
        back:1:0 sleep:100
    all_stamped 1
    every sent 'acked_ns >= wire_ns'
    every '!sent' '!acked_ns'
}

@test "wire=nic without such hardware says so once, and takes the kernel's stamps" {
    run -0 tcp_job --mca btl_timed_print none on-rank 0 OMPI_MCA_btl_timed_wire=nic \
        traffic pingpong:10:100
    is "$(grep -c 'timed:' <<<"$output")" 1
    grep 'timed:' <<<"$output" | grep -w lo
    all_stamped 1
}
