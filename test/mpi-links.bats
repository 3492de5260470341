#!/usr/bin/env bats
# The samples of real jobs, against what the kernel and the test itself know.

load helpers

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    export OMPI_MCA_btl=timed,self OMPI_MCA_btl_timed_print=none OMPI_MCA_btl_timed_record=$PWD/run
}

# total HOST COLUMN: its sum over the host's rows for rail0.
total() {
    ompi-timed links run --format jsonl |
        jq -s --arg host "$1" "map(select(.host == \$host and .rail == \"rail0\").$2) | add"
}

# within VALUE LEAST MOST
within() {
    echo "$1 should be from $2 to $3"
    [[ $1 =~ ^[0-9]+$ ]] && (($2 <= $1 && $1 <= $3))
}

retransmitted() {
    nstat -asz TcpRetransSegs | awk '/Retrans/ { print $2 }'
}

has_row() {
    ompi-timed links --format jsonl | jq -es "any($1)"
}

# The connection rests until it is parked. hostA sends 4 MB of its own meanwhile, and then hostB's
# answers get lost for a while.
rest_and_lose() {
    export UCX_NET_DEVICES=rail0 FI_TCP_IFACE=rail0
    mpi -H hostA,hostB --mca btl_tcp_if_include rail0 "$@" "$MPI_PROGRAMS/traffic" send:10:100000 barrier \
        0/touch:resting await:again send:10:100 await:end barrier &
    eventually test -e resting
    python3 -c 'import socket, time
out = socket.socket(type=socket.SOCK_DGRAM)
for _ in range(4000):
    out.sendto(bytes(958), ("10.77.0.2", 9))
time.sleep(1.3)'
    on-host hostB 'ip route add blackhole 10.77.0.1'
    touch again
    eventually has_row '.backoff > 0 and .unacked_bytes > 0 and .silent_ns > 0 and .peer_host != null'
    on-host hostB 'ip route del blackhole 10.77.0.1'
    touch end
    wait $!
    retransmitted >kernel
}

# bats test_tags=once
@test "a connection's bytes and losses, foreign bytes and an idle rail are as they were made" {
    needs jq python3
    two_hosts -r 1gbit -r 1gbit rest_and_lose
    within "$(total hostA sent_bytes)" 1001000 1005000
    within "$(total hostB received_bytes)" 1001000 1005000
    within "$(total hostA retransmits)" 1 "$(<kernel)"
    within "$(total hostA foreign_sent_bytes)" 3700000 4100000
    within "$(total hostB foreign_received_bytes)" 3700000 4100000
    within "$(total hostA foreign_received_bytes)" 0 100000
    is "$(ompi-timed links run --format csv --columns host,rail,peer_host,physical | grep -v rail0,, | sort -u)" \
        host,rail,peer_host,physical hostA,rail0,hostB,0 hostA,rail1,,0 hostB,rail0,hostA,0 hostB,rail1,,0
}

# bats test_tags=pmls
@test "a short job's sockets are sampled under each PML, and but for cm also without stamps" {
    needs_pml
    needs jq
    under cm || export OMPI_MCA_btl_timed_wire=off
    two_hosts mpi -H hostA,hostB "$MPI_PROGRAMS/traffic" send:10:100000 barrier
    within "$(total hostA sent_bytes)" 1000000 1010000
    within "$(total hostB received_bytes)" 1000000 1010000
    within "$(total hostA foreign_bytes)" 0 100000
}

# A cgroup of version 2 above the rank's, and an RDMA port, whose counters move while the job runs.
with_made_up_counters() {
    local port=/sys/class/infiniband/mlx5_0/ports/1 group
    group=$(awk '/ - cgroup2 / { print $5 }' /proc/self/mountinfo | tail -n 1)
    mount -t tmpfs tmpfs /sys/fs
    mount -t tmpfs tmpfs /sys/class
    mkdir -p "$group$(sed -n 's/^0:://p' /proc/self/cgroup)" $port/counters /sys/class/net
    echo cpu >"$group/cgroup.controllers"
    echo '50000 100000' >"$group/cpu.max"
    echo '4: ACTIVE' >$port/state
    echo '2.5 Gb/sec (1X SDR)' >$port/rate
    # The files are never empty, as the job may read them at any moment.
    count() {
        printf 'usage_usec 1\nthrottled_usec %d\n' "$1" | dd of="$group/cpu.stat" conv=notrunc status=none
        for counter in port_xmit_wait port_xmit_data symbol_error port_rcv_errors; do
            dd of=$port/counters/$counter conv=notrunc status=none <<<"$1"
        done
    }
    count 1000
    mpi -H hostA,hostB "$MPI_PROGRAMS/traffic" 0/touch:begun await:go &
    eventually test -e begun
    count 1007
    touch go
    wait $!
}

# bats test_tags=once
@test "an RDMA port's waits and errors, and a cgroup's throttling, are read from their files" {
    needs jq
    grep -q ' /sys/fs/[^ ]* .* - cgroup2 ' /proc/self/mountinfo || skip "no cgroup of version 2 is mounted"
    two_hosts with_made_up_counters
    is "$(ompi-timed links run --format jsonl | jq -cs 'map(select(.rail == "mlx5_0")) |
        [.[0].speed, (map(.port_waits) | add), (map(.errors) | add), (map(.rail_sent_bytes) | add)]')" \
        '[312500000,7,14,28]'
    is "$(ompi-timed ranks run --rank 0 --format csv --columns throttled)" throttled_ns 7000
}

@test "the wait for a core is the kernel's" {
    local core before after
    core=$(taskset -cp $$ | grep -o '[0-9]*$')
    [[ -e /proc/self/schedstat ]] || skip "this kernel does not count it"
    OMPI_MCA_mpi_yield_when_idle=0 mpi -n 2 taskset -c "$core" "$MPI_PROGRAMS/traffic" barrier 0/touch:begun await:go \
        pingpong:100:8 0/touch:done await:end 3>&- &
    waited() {
        cat /proc/"$(ompi-timed ranks --rank 0 --format csv --columns pid | tail -n 1)"/task/*/schedstat |
            awk '{ sum += $2 } END { printf "%.0f\n", sum }'
    }
    eventually test -e begun
    before=$(waited)
    touch go
    eventually test -e "done"
    after=$(waited)
    touch end
    wait $!
    ((after - before > 10000000))
    within "$(ompi-timed ranks run --rank 0 --format csv --columns cpu_wait | tail -n 1)" \
        $(((after - before) * 3 / 4)) $((after * 2))
}
