#!/usr/bin/env bats
# The wire instant on tcp. The bounds against tcpdump hold on a noisy machine, and still lie far
# below the error of complete_ns; contrib/bench/wire-accuracy measures how close it really is.

load helpers
load mpi/jobs
load witness/witness

can_witness() {
    needs_two_hosts
    needs tcpdump
    can_capture || skip "tcpdump needs the real root"
}

# with_control CONGESTION-CONTROL COMMAND...
with_control() {
    local rail
    for rail in /sys/class/net/rail*; do
        ip route replace "10.77.${rail##*rail}.0/24" dev "${rail##*/}" congctl "$1"
    done
    "${@:2}"
}

# witnessed RATE... -- MPIRUN-ARGUMENT...: a job between two hosts, under tcpdump.
witnessed() {
    local rates=()
    can_witness
    while [[ $1 != -- ]]; do
        rates+=(-r "$1")
        shift
    done
    two_hosts "${rates[@]}" with_control "${control:-reno}" capture job "${@:2}"
}

# near RAIL: a kernel stamp is that of the fragment's own packet, and no instant is early.
near() {
    witness "$1" >errors
    grep ^kernel errors >kernel
    echo "$1: $(wc -l <kernel) of $(wc -l <errors) are the kernel's, and off by" \
        "$(percentile 50 2 <kernel), $(percentile 90 2 <kernel) and $(percentile 100 2 <kernel) ns"
    (($(percentile 95 4 <kernel) == 0))
    is "$(awk '$4 > 0 && $2 > 1100000' kernel | head)" ''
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
    every 'sent && bytes > 1000' 'wire_source == "kernel" || wire_source == "bound"'
    (($(count 'wire_source == "bound"') > 0))
    near rail0
    is "$(awk '$1 == "kernel" && $4 > 1' errors | head)" ''
}

# bats test_tags=alone
@test "the first fragments of a connection and the last before MPI_Finalize are stamped" {
    witnessed 20mbit -- traffic burst:60:10000
    is "$(count sent)" 60
    all_stamped 1
    near rail0
}

# bats test_tags=alone
@test "in a backlog each fragment has its own packet's stamp, and segments stay full" {
    local control
    for control in cubic bbr; do
        grep -qw $control /proc/sys/net/ipv4/tcp_available_congestion_control || continue
        witnessed 10mbit -- traffic burst:400:400 burst:200:720 burst:100:1440 burst:3:20000 \
            burst:200:64 burst:40:3000 back:1:0
        all_arrived
        all_stamped 1
        near rail0
        # Ending a packet whenever the next fragment would not fit takes 40 % more frames.
        tcpdump -Z root -r - -nn <rail0.pcap 2>/dev/null | awk '
            { bytes += $NF; frames += int(($NF + 1447) / 1448) }
            END { print frames " frames for " bytes " bytes"; exit frames > 1.25 * bytes / 1448 }'
        tried=1
    done
    [[ -n ${tried:-} ]] || skip "the kernel has neither cubic nor bbr"
}

# bats test_tags=alone,once
@test "a packet that a late receiver's window cuts gives bounds, not a later stamp" {
    witnessed 1gbit -- --mca btl_timed_ring_size 32m traffic pingpong:2:8 burst:5000:400 back:1:0 \
        1/sleep:500 burst:20000:400 back:1:0
    all_stamped 1
    near rail0
}

# bats test_tags=once
@test "where writev cannot be redirected, one line says so and no shared stamp is called the kernel's" {
    can_witness
    run -0 two_hosts -r 10mbit capture job --mca btl_timed_print none \
        env "$(fault no-imports)" traffic burst:1000:400 back:1:0
    is "$(grep -c 'timed:' <<<"$output")" 2
    grep 'timed:.*writev' <<<"$output"
    grep 'timed:.*connection that fails' <<<"$output"
    all_arrived
    (($(count 'wire_source == "bound"') > 300))
    near rail0
}

@test "writes that the socket takes in parts arrive whole, also under threads" {
    local threaded
    for threaded in 0 1; do
        two_hosts -r 200mbit job --mca btl_tcp_sndbuf 4096 --mca btl_tcp_progress_thread $threaded \
            traffic burst:300:700 burst:100:5000 burst:2:300000 threads:20:3000
        all_arrived
        every sent 'wire_ns >= posted_ns'
    done
}

# bats test_tags=once
@test "a driver that stamps is soon asked for one stamp a write" {
    needs strace
    tcp_job on-rank 0 ASAN_OPTIONS="${ASAN_OPTIONS:-}:detect_leaks=0" \
        strace -ff -o calls -e trace=recvmmsg traffic pingpong:200:8
    all_stamped 1
    stamps=$(awk '/^recvmmsg/ && $NF ~ /^[0-9]+$/ { n += $NF } END { print n }' calls.*)
    echo "$stamps stamps"
    ((stamps >= 400 && stamps < 450))
}

# bats test_tags=once
@test "a lone write's stamp takes one read, and no timer" {
    needs strace
    tcp_job on-rank 0 ASAN_OPTIONS="${ASAN_OPTIONS:-}:detect_leaks=0" \
        strace -ff -o calls -e trace=recvmmsg,timerfd_settime traffic pingpong:200:8
    (($(cat calls.* | grep -c '^recvmmsg.*\], 1, .* = 1$') > 300))
    (($(cat calls.* | grep -c ^timerfd_settime) < 40))
}

# bats test_tags=alone
@test "without the driver's stamp, instants are the queue's, gaps are found and one line says so" {
    can_witness
    run -0 two_hosts -m capture job --mca btl_timed_print none phases 60 20000 10
    is "$(grep -c 'timed:' <<<"$output")" 1
    grep "timed:.*no transmit stamp.*'queued'" <<<"$output"
    every sent 'wire_source == "queued" && wire_ns >= posted_ns'
    witness rail0 "$(rows 'rank == 0' rail | sort -u)" >errors
    (($(percentile 90 2 <errors) < 500000))
    ompi-timed gaps --dir "$RINGS" --format csv >found
    (($(awk -F, '$1 == "hostA" && $4 > 3000000' found | wc -l) >= 48))
}

@test "without the driver's stamp, a rail is busy until the device's queue is empty" {
    can_witness
    # The shaper lets 32 KiB through. The last fragment then waits in it for a quarter of a second.
    watched() {
        job traffic pingpong:1:8 0/sleep:100 send:4:7500 send:1:12000 0/touch:sent 0/await:seen \
            back:1:0 &
        eventually test -e sent
        ompi-timed wait-idle --dir "$RINGS" --timeout 30s
        date +%s%N >idle
        sleep 0.3
        touch seen
        wait $!
    }
    two_hosts -m -r 300kbit capture watched
    queued=$(awk -F, -v h="$HEADER" '$1 == 0 && $8 == 12000 + h && $11 == "queued" { print $10 }' rows.csv)
    # The witness goes by the first transmission, as TCP may send so slow a packet twice.
    witness rail0 "$(rows 'rank == 0' rail | sort -u)" >errors
    left=$((queued - $(awk -v h="$HEADER" '$5 == 12000 + h { print $2 }' errors)))
    gap=$(ompi-timed gaps --dir "$RINGS" --format csv |
        awk -F, '$1 == "hostA" && $4 > 200000000 { start = $3 } END { print start }')
    echo "queued at $queued, left at $left, gap from $gap, idle at $(<idle)"
    ((queued < left && left < gap + 1000000 && left < $(<idle)))
}

# bats test_tags=once
@test "doctor tells a driver that stamps from one that does not, and addresses only itself" {
    needs tcpdump
    can_capture || skip "tcpdump needs the real root"
    examine() {
        timeout 20 tcpdump -Z root -i rail0 -Q out -c 1 -nne --immediate-mode ether proto 0x88b5 \
            >frame 2>log &
        eventually grep -q listening log
        ompi-timed doctor >found || true
        setpriv --bounding-set -net_raw ompi-timed doctor >unprivileged || true
        wait $!
        grep "$(</sys/class/net/rail0/address) > $(</sys/class/net/rail0/address)" frame
    }
    two_hosts examine
    grep "^ok  *driver  *rail0: its driver stamps" found
    two_hosts -m examine
    grep "^ok  *driver  *rail0: its driver gives no stamp.*'queued'" found
    grep 'rail0: not tested.*CAP_NET_RAW' unprivileged
}

@test "stamps are published while the sender computes" {
    compute() {
        mpi -n 2 -H hostA,hostB --map-by node traffic pingpong:1:8 burst:40:2000 0/await:seen &
        eventually stamped
        touch seen
        wait $!
    }
    stamped() {
        read_rows && (($(count "bytes == 2000 + $HEADER && wire_source == \"kernel\"") == 40))
    }
    two_hosts -r 2mbit compute
    # They did leave after the rank's last call.
    last_call=$(rows 'sent && rank == 0' complete_ns | tail -n 1)
    (($(count "sent && wire_ns > $last_call") > 0))
}

# bats test_tags=alone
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

# bats test_tags=once
@test "wire=nic leaves alone a card that holds few stamps" {
    preload=$(fault ptp-card)
    run -0 tcp_job --mca btl_timed_wire nic env "$preload" DRIVER=igb traffic pingpong:10:100
    grep 'timed:.*which PTP needs' <<<"$output"
    all_stamped 1
    run -0 tcp_job --mca btl_timed_wire nic env "$preload" DRIVER=mlx5_core traffic pingpong:10:100
    grep 'timed:.*/dev/ptp999' <<<"$output"
}
