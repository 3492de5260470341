#!/usr/bin/env bats
# A tcp connection's rails are those that the kernel uses. The witness is each interface's counters.

load helpers
load mpi/jobs
load witness/counters

PATH=$TIMED_BUILD/test/transports:$TIMED_BUILD/test/gaps:$PATH

# true_rails MPIRUN-ARGUMENT...: a put has no row at its target, so the rows are judged on sends.
# shellcheck disable=SC2120
true_rails() {
    counted "$@" troubles halo 8 1000000 0
    agrees shown_by_totals
    counted "$@" troubles halo 200 30000 0
    agrees shown_by_totals
    agrees shown_by_rows
    every sent 'status == "ok" && wire_ns >= posted_ns'
}

one_subnet() {
    # shellcheck disable=SC2016
    on_both 'ip address flush dev rail1; ip address add 10.77.0.1$N/24 dev rail1'
}

source_rules() {
    one_subnet
    # shellcheck disable=SC2016
    on_both 'ip route add 10.77.0.0/24 dev rail1 table 7; ip rule add from 10.77.0.1$N table 7'
}

# after SET-UP COMMAND...
after() {
    "$1"
    "${@:2}"
}

on_two_rails() {
    two_hosts -r 1gbit -r 1gbit "$@"
}

@test "two ports in one subnet: all is on the one that the kernel uses" {
    on_two_rails after one_subnet true_rails
    every 1 'rail == "rail0"'
}

# bats test_tags=once
@test "so it is without stamps, and in threaded jobs" {
    on_two_rails after one_subnet counted --mca btl_timed_wire off troubles halo 200 30000 0
    agrees shown_by_rows
    on_two_rails after one_subnet true_rails -x OMPI_MPI_THREAD_LEVEL=3
}

# bats test_tags=once
@test "source rules give each port of one subnet its own connections" {
    on_two_rails after source_rules true_rails
    (($(count 'rail == "rail1"') > 100))
}

# The kernel hashes the ports, of which one is known only once there is a socket. The route is for
# TCP alone, as Open MPI 5 would find the peer unreachable if it saw it.
multipath() {
    # shellcheck disable=SC2016
    on_both 'echo 1 >/proc/sys/net/ipv4/fib_multipath_hash_policy
        ip link add own type veth peer name spare; ip link set spare up; ip link set own up
        ip address add 10.78.0.$N/24 dev own
        ip route add 10.78.0.0/24 table 7 nexthop via 10.77.0.$((3 - N)) nexthop via 10.77.1.$((3 - N))
        ip rule add ipproto tcp table 7'
}

sends_by_rows() {
    shown_by_rows | grep /out
}

@test "a multipath route's sends are on the port that each socket's hash picks" {
    export EDIT=/in/d RANKS=8
    on_two_rails after multipath counted --mca btl_tcp_if_include own troubles halo 50 30000 0
    agrees sends_by_rows
}

# A rule that only the connected socket matches: it has no port of its own before.
by_port() {
    # shellcheck disable=SC2016
    on_both 'ip route add 10.77.0.0/24 via 10.77.1.$((3 - N)) table 7
        ip rule add ipproto tcp sport 1024-65534 table 7'
}

@test "fragments that waited for their connection move to its rail, in rows and in totals" {
    for wire in on off; do
        on_two_rails after by_port counted --mca btl_tcp_if_include rail0 --mca btl_timed_wire $wire \
            --mca btl_timed_record "$PWD/run-$wire" troubles halo 50 30000 0
        every sent 'rail == "rail1" && status == "ok"'
        [[ $wire == off ]] || every sent 'wire_ns >= posted_ns'
        is "$(shown_by_totals | grep '/out [1-9]' | sort)" \
            "hostA/rail1/out $(total 'sent && rank == 0')" "hostB/rail1/out $(total 'sent && rank == 1')"
        diff <(sort rows.csv) <(ompi-timed fragments "run-$wire" --format csv | sort)
    done
}

crossed() {
    export OMPI_MCA_btl_tcp_if_include=rail1,rail0
    export OMPI_MCA_btl_tcp_bandwidth_rail0=100 OMPI_MCA_btl_tcp_bandwidth_rail1=900
}

@test "interfaces listed in another order, with unequal bandwidths" {
    crossed
    on_two_rails true_rails
}

# converse RANK: has that one connect, and each send 4.5 MB in turn. See gaps/puppet.c.
converse() {
    local sends receives
    sends=$(printf 'send PEER 30000\n%.0s' {1..150}) receives=$(printf 'recv PEER\n%.0s' {1..150})
    rm -f done.*
    printf '%s\n' "$sends" "$receives" end | sed "s/PEER/$((1 - $1))/" >"told.$1"
    printf '%s\n' "$receives" "$sends" end | sed "s/PEER/$1/" >"told.$((1 - $1))"
}

# hostB has no rail0. Open MPI 4.1 gives its one address to hostA's module of that name,
# and only hostB can then make the connection.
one_lacks() {
    on-host hostB ip link set rail0 down
    on-host hostB ip address flush dev rail0
    on-host hostB ip route add default via 10.77.1.1
    printf '127.0.0.1 localhost\n10.77.1.1 hostA\n10.77.1.2 hostB\n' >"$TWO_HOSTS_DIR/hosts"
}

@test "an interface that one host lacks" {
    converse 1
    on_two_rails after one_lacks counted puppet
    agrees shown_by_totals
    agrees shown_by_rows
    every 1 'rail == "rail1"'
}

# is_idle RAIL TIMEOUT
is_idle() {
    ompi-timed wait-idle --dir "$RINGS" --rail "$1" --timeout "$2"
}

# hostA's turn takes over half a minute, and the job ends with the hosts.
busy_rail() {
    tc qdisc change dev rail1 root tbf rate 1mbit burst 32k latency 20ms
    mpi -n 2 -H hostA,hostB puppet &>log 3>&- &
    # shellcheck disable=SC2016
    eventually awk '$1 == "rail1:" { exit $10 < 100000 }' /proc/net/dev
    is_idle rail0 10s
    if is_idle rail1 300ms; then false; fi
}

@test "wait-idle then names the rail that is truly busy" {
    converse 1
    on_two_rails after one_lacks busy_rail
}

# The endpoint that tcp makes for it may have the address of one that was freed, for a local peer.
@test "a rank that is connected to before it sends knows who that is, and by which rail" {
    export RANKS=8
    two_hosts counted troubles halo 20 2000 1
    every 'btl == "tcp"' 'rail == "rail0" && peer != ""'
    ompi-timed gaps --dir "$RINGS" --format csv >gaps.csv
    run -1 grep ,lo, gaps.csv
    two_hosts counted troubles halo 20 30000 0
    agrees shown_by_totals
    agrees shown_by_rows
}

# one_switch RAIL1-ADDRESS: both of hostA's ports are on one switch, and either may have answered for an address.
one_switch() {
    ip address flush dev rail1
    ip address add "$1" dev rail1
    on-host hostB 'ip address flush dev rail0; ip address flush dev rail1
        ip link add switch type bridge; ip address add 10.77.0.2/24 dev switch
        ip link set rail0 master switch; ip link set rail1 master switch; ip link set switch up'
    export EDIT=/hostB/d
    # hostB has learned hostA's first address from its second port.
    on-host hostB ip neighbour add 10.77.0.1 lladdr "$(</sys/class/net/rail1/address)" dev switch
    on-host hostB bridge fdb replace "$(</sys/class/net/rail1/address)" dev rail1 master static
    ip neighbour add 10.77.0.2 lladdr "$(on-host hostB cat /sys/class/net/switch/address)" dev rail1
}

on_host_a() {
    shown_by_rows | grep hostA
}

flux() {
    one_switch "$1"
    converse 1
    counted --mca btl_tcp_if_exclude lo,rail1 puppet
    agrees on_host_a
    every 'rank == 0' 'rail == (sent ? "rail0" : "rail1")'
    converse 0
    counted --mca btl_tcp_if_exclude lo,rail1 puppet
    every 'rank == 0' 'rail == (sent ? "rail0" : "unknown")'
}

@test "arrivals are on the port that they came in by, and unknown where the socket cannot tell" {
    on_two_rails flux 10.77.0.11/24
    on_two_rails flux 10.77.1.1/24
}

# 32 modules have their own routes and keep 32 for this, which leaves none for another rail.
# bats test_tags=once
@test "connections for which the page has no route are counted as unknown" {
    on_two_rails after by_port counted --mca btl_tcp_if_include rail0 --mca btl_tcp_links 32 \
        --mca btl_timed_wrap tcp troubles halo 100 3000 0
    grep -q 'There is room for 64 routes' log
    is "$(rows sent rail | sort -u)" unknown
    every sent 'status == "ok" && wire_ns >= posted_ns'
}

# bats test_tags=once
@test "where the kernel cannot be asked for routes, a line says so and no rail is guessed" {
    run -0 tcp_job --mca btl_timed_print none on-rank 0 "$(fault no-netlink)" traffic pingpong:5:8
    is "$(grep -c 'timed:' <<<"$output")" 1
    grep 'timed:.*Permission denied.*"unknown"' <<<"$output"
    every 1 'rail == (rank == 0 ? "unknown" : "lo")'
}

# percent RAIL: its share of the bytes that the kernel sent from hostA.
percent() {
    paste before after | awk -v key="hostA/$1/out" '
        /^hostA.*out/ { all += $4 - $2; if ($1 == key) part = $4 - $2 } END { print int(100 * part / all) }'
}

@test "reach keeps a pair's bytes off the rail, whichever module would send them there" {
    crossed
    export RANKS=4
    on_two_rails counted --mca btl_timed_reach rail1=2-3 bulk 4000000 2
    (($(percent rail0) >= 98))
    on_two_rails counted --mca btl_timed_reach rail0=2-3 bulk 4000000 2
    (($(percent rail1) >= 98))
}

# bats test_tags=once
@test "numa weighs the rail that the bytes take" {
    taskset -c 1 taskset -c 0 true || skip "CPUs 0 and 1 are needed"
    export HWLOC_XMLFILE=$PWD/topology.xml
    two_sockets rail0 rail1 >topology.xml
    crossed
    for flags in put,send,inplace send,inplace; do
        on_two_rails counted -x HWLOC_XMLFILE --mca btl_timed_rails numa --mca btl_tcp_flags $flags \
            taskset -c 0 bulk 8000000 2
        (($(percent rail0) >= 95))
    done
}

bridged() {
    # shellcheck disable=SC2016
    on_both 'ip address flush dev rail0; ip link add br0 type bridge; ip link set rail0 master br0
        ip address add 10.77.0.$N/24 dev br0; ip link set br0 up'
    export EDIT=s/rail0/br0/
    true_rails
    # shellcheck disable=SC2016
    on_both 'ip link add guest type veth peer name inside; ip link set guest master br0'
    true_rails
    is "$(rail-of br0 rail0 guest inside)" 'br0 -1' 'br0 -1' 'br0 -1' 'inside -1'
}

# bats test_tags=once
@test "a bridge is one rail, whichever ports it has" {
    two_hosts bridged
}

# interface NAME FILE=VALUE...: in a made-up sysfs. A value that starts with ../ makes a link.
interface() {
    local pair
    mkdir -p "class/net/$1/device"
    for pair in "${@:2}"; do
        case $pair in
        *=../*) ln -s "${pair#*=}" "class/net/$1/${pair%%=*}" ;;
        *) echo "${pair#*=}" >"class/net/$1/${pair%%=*}" ;;
        esac
    done
}

# roce DEVICE INTERFACE
roce() {
    mkdir -p "class/infiniband/$1/ports/1/gid_attrs/ndevs"
    echo '4: ACTIVE' >"class/infiniband/$1/ports/1/state"
    echo "$2" >"class/infiniband/$1/ports/1/gid_attrs/ndevs/0"
}

made_up_rails() {
    for name; do
        [[ ! -d class/net/$name ]] || ip link add "$name" type bridge
    done
    mount --bind class /sys/class
    rail-of "$@"
}

# bats test_tags=once
@test "a partition is its port, and a bond's members are the bond, in a made-up sysfs" {
    interface ib0 type=32 ifindex=4 iflink=4 device/numa_node=1
    interface ib0.8001 type=32 ifindex=9 iflink=4
    interface veth type=1 ifindex=10 iflink=4
    interface bond0 bonding= lower_eth0=../eth0 lower_eth1=../eth1
    interface bond0.5 lower_bond0=../bond0
    interface eth0 master=../bond0 device/numa_node=0
    interface eth1 master=../bond0 device/numa_node=0
    interface bond1 bonding= lower_eth2=../eth2
    interface eth2 master=../bond1
    interface vrf lower_eth3=../eth3
    interface eth3 master=../vrf
    roce mlx5_0 eth0
    roce mlx5_1 eth1
    two_hosts made_up_rails ib0 ib0.8001 veth mlx5_0 mlx5_1:1 eth1 bond0 bond0.5 bond1 eth2 eth3 >found
    is "$(<found)" 'ib0 1' 'ib0 1' 'veth -1' 'bond0 0' 'bond0 0' 'bond0 0' 'bond0 0' 'bond0 0' \
        'bond1 -1' 'bond1 -1' 'eth3 -1'
}
