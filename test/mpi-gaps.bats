#!/usr/bin/env bats
# Free or busy, and for how long, beside real jobs on two hosts.
# shellcheck disable=SC2154 # mpi/jobs.bash sets $started.

load helpers
load mpi/jobs
load gaps/gate
load witness/witness

# on_two_hosts [-r RATE]... FUNCTION: each host has its own rings, and the gate is hostA's.
on_two_hosts() {
    unset OMPI_MCA_btl_timed_dir
    export OMPI_MCA_btl_timed_print=none
    RINGS=/dev/shm two_hosts "$@"
}

# puppets [MPIRUN-ARGUMENT...]: starts ranks 0 and 1 on hostA and rank 2 on hostB. See puppet.c.
puppets() {
    start mpi -n 3 -H hostA:2,hostB "$@" "$TIMED_BUILD/test/gaps/puppet"
    eventually test -e done.0 -a -e done.1 -a -e done.2
}

# tell RANKS COMMAND...: RANKS is a string of digits.
tell() {
    local i
    for ((i = 0; i < ${#1}; i++)); do
        printf '%s\n' "${@:2}" >>"told.${1:i:1}"
    done
}

# returned RANKS: waits until they have done all that they were told.
returned() {
    local i
    for ((i = 0; i < ${#1}; i++)); do
        eventually cmp "told.${1:i:1}" "done.${1:i:1}"
    done
}

# waits RANK: it has not done all that it was told.
waits() {
    ! cmp -s "told.$1" "done.$1"
}

dismiss() {
    tell 012 end
    wait "$started"
}

# waits_for_host_b COMMAND RELEASE: the rail is busy for as long as rank 0 waits for rank 2.
waits_for_host_b() {
    echo "rank 0: $1"
    tell 0 "$1"
    eventually shows rail0 busy
    shows all busy
    waits 0
    tell "${3:-2}" "$2"
    returned 0
    eventually shows rail0 free
}

# A rank that loses its core between two turns of polling is not waiting just then.
sometimes_busy() {
    [[ $(probe rail0 seen 50) == *busy ]]
}

# polls_for_host_b COLLECTIVE: it may wait where only the progress loop shows it.
polls_for_host_b() {
    tell 0 "$1"
    eventually sometimes_busy
    waits 0
    tell 12 "$1"
    returned 0
    eventually shows rail0 free
}

waiting() {
    puppets --mca osc ^ucx
    tell 012 barrier
    returned 012
    eventually shows rail0 free
    waits_for_host_b 'recv 2' 'send 0 8'
    waits_for_host_b 'recv -1' 'send 0 8'
    waits_for_host_b 'send 2 1000000' 'recv 0'
    waits_for_host_b barrier barrier 12
    polls_for_host_b dup
    # Under another PML, Open MPI 5 has no BTL for a window, with or without timed.
    if ((OMPI_MAJOR == 4)); then
        tell 012 window
        waits_for_host_b fence fence 12
    elif under ob1; then
        tell 012 window
        polls_for_host_b fence
    fi
    tell 0 'irecv 2'
    waits_for_host_b wait 'send 0 8'
    tell 0 ibarrier
    waits_for_host_b wait $'ibarrier\nwait' 12
    waits_for_host_b 'probe 2' 'send 0 8'
}

# bats test_tags=alone,pmls,once
@test "time in a call that may wait for another host is use" {
    on_two_hosts waiting
}

computing() {
    puppets
    tell 012 split
    tell 0 'irecv 2' test
    returned 012
    eventually shows rail0 free
    tell 0 poll
    eventually sometimes_busy
    tell 2 'send 0 8'

    echo "a large message that has begun to flow, and stands still"
    tell 2 'recv 0'
    tell 0 'isend 2 30000000' 'sleep 20' test 'sleep 20' test
    returned 0
    eventually shows rail0 free
    waits 2
    tell 0 wait
    returned 02

    echo "shared memory"
    eventually shows rail0 free
    watch seen rail0
    tell 0 'recv 1' host-barrier 'send 1 30000000' 'irecv 1' wait
    tell 1 'sleep 50' 'send 0 30000000' 'sleep 50' host-barrier 'recv 0' 'sleep 50' 'send 0 8'
    returned 01
    is "$(cut -d ' ' -f 1,2 seen | uniq)" 'free 1'
}

# bats test_tags=alone,pmls,once
@test "shared memory is not use, nor is a nonblocking call while the rank computes" {
    on_two_hosts computing
}

shape() {
    tc qdisc change dev rail0 root tbf rate "$1" burst 32k limit 1m
}

queued() {
    puppets
    tell 0 'send 2 8'
    tell 2 'recv 0'
    returned 02
    eventually shows rail0 free
    shape 8kbit
    # Each is small enough to be sent without its receiver's consent.
    for _ in {1..8}; do
        tell 0 'send 2 7500'
    done
    returned 0
    shows rail0 busy
    [[ $(tc -s qdisc show dev rail0) != *'backlog 0b'* ]]
    shape 1gbit
    echo >/dev/udp/10.77.0.2/9 # The shaper looks at its new rate when a packet comes.
    eventually shows rail0 free
}

# bats test_tags=pmls
@test "bytes in a socket are use until they have left, while the rank computes" {
    on_two_hosts queued
}

# Rank 1 talks only to rank 0, and has a route on each rail.
two_rails() {
    puppets --mca btl_timed_reach 'rail0=0-1'
    tell 0 'send 2 8'
    tell 2 'recv 0'
    returned 02
    tell 1 'recv 2'
    eventually shows rail1 busy
    watch seen rail0
    last_is seen 'free 0 endless quiet'
    tell 0 'recv 2'
    shows rail0 free
    shows all busy
}

@test "a rail that the job does not use is free while it waits on another" {
    on_two_hosts -r 1gbit -r 1gbit two_rails
}

# Runs in a directory of its own, so that a second job can be moved apart from the first.
second_job() {
    mkdir second
    cd second || return
    puppets
    tell 012 barrier
    returned 012
}

comings_and_goings() {
    watch seen rail0
    last_is seen 'free 0 endless quiet'
    puppets
    tell 012 barrier
    turns seen 'free 1 none quiet'
    second_job
    turns ../seen 'free 2 none quiet'
    tell 1 'recv 2'
    turns ../seen 'busy 2 none quiet'

    echo "mpirun is held, so that only the waiting rank dies"
    local launcher
    launcher=$(pgrep -P "$started")
    kill -STOP "$launcher"
    kill -KILL "$(<pid.1)"
    turns ../seen 'free 2 none quiet'
    kill -CONT "$launcher"
    turns ../seen 'free 1 none quiet'
    cd ..
    tell 012 end
    turns seen 'free 0 endless quiet'
}

@test "jobs are noticed as they start and end, and a dead rank holds nothing" {
    on_two_hosts comings_and_goings
}

snapshot() {
    puppets
    tell 012 barrier
    returned 012
    tell 1 'recv 2'
    eventually shows rail0 busy
    ompi-timed gaps --format csv >before
    tell 0 'send 2 8' 'sleep 5' 'send 2 8' 'sleep 5' 'send 2 8'
    returned 0
    ompi-timed gaps --format csv | diff before -
}

@test "a running job has no gaps since a rank began a wait that it is still in" {
    on_two_hosts snapshot
}

unobserved() {
    # shellcheck disable=SC2016
    puppets sh -c '[ "$OMPI_COMM_WORLD_RANK" != 1 ] || export OMPI_MCA_btl=tcp,self; exec "$0"'
    [[ $(probe rail0 seen 50) =~ ^(busy|unobserved) ]]
}

@test "a job with an untimed rank on the host is not idle" {
    on_two_hosts unobserved
}

sealed() {
    local status=0
    probe rail0 sealed look >/dev/null || status=$?
    is "$(kill -l $status)" SYS

    watch seen rail0 sealed
    local watcher=$started
    puppets
    tell 0 'recv 2'
    turns seen busy
    tell 2 'send 0 8'
    dismiss
    turns seen free
    kill "$watcher"
}

@test "the answer takes no system call, even as a job comes and goes" {
    ulimit -c 0
    on_two_hosts sealed
}

foreign() {
    watch seen rail0
    mpi -n 2 -H hostA,hostB phases 160 100000 0
    if grep foreign seen; then false; fi
    watch own rail0 flood 10.77.0.2 told
    turns seen 'free 0 endless foreign'
    is "$(<own)" 'free 0 endless quiet'
    kill "$started"
    turns seen 'free 0 endless quiet'
}

# bats test_tags=alone,once
@test "traffic is foreign unless a job or the caller explains it" {
    on_two_hosts -r 100mbit foreign
}

rdma_in_gaps() {
    made_up_port rail0
    puppets --mca btl_timed_record "$PWD/run"
    tell 012 barrier
    returned 012
    eventually shows rail0 free
    eventually top_shows idle
    port_is_busy
    eventually top_shows busy
    echo "${EPOCHREALTIME/./}000" >busy
    for _ in {1..5}; do
        tell 012 'sleep 3' barrier 'sleep 30' barrier
    done
    returned 012
    shows rail0 busy
    top_shows busy
    echo "${EPOCHREALTIME/./}000" >>busy
    port_is_quiet
    eventually shows rail0 free
    eventually top_shows idle
    tell 012 barrier
    dismiss
}

top_shows() {
    COLUMNS=120 ompi-timed top --once --interval 50ms | grep -E "^ *0 +rail0 .* $1 "
}

# bats test_tags=pmls
@test "a rail is not free while its RDMA port carries what no rank observed" {
    needs python3
    on_two_hosts rdma_in_gaps
    ompi-timed gaps run --format csv >gaps.csv
    local from to host rail start length before=0 within=0 after=0 elsewhere=0
    { read -r from && read -r to; } <busy
    while IFS=, read -r host rail start length _; do
        if [[ $host == hostB ]]; then
            elsewhere=$((elsewhere + (start > from && start + length < to)))
        elif [[ $rail == rail0 ]]; then
            before=$((before + (start < from)))
            within=$((within + (start < to && start + length > from)))
            after=$((after + (start + length > to)))
        fi
    done <gaps.csv
    ((before > 0 && within == 0 && after > 0 && elsewhere >= 5))
}

routes() {
    ip link add link rail1 name upper type macvlan
    ip address add 10.77.9.1/24 dev upper
    ip link set upper up
    ip address add fd00::1/64 dev rail1 nodad
    is "$(for to in 10.77.{0.2,1.2,9.2,0.1} ::ffff:10.77.1.2 fd00::2 '10.77.0.2 rail1'; do
        # shellcheck disable=SC2086
        probe all route $to
    done)" rail0 rail1 rail1 lo rail1 rail1 rail1
}

@test "a socket's rail is the port that its packets leave by" {
    on_two_hosts -r 1gbit -r 1gbit routes
}

script() {
    puppets --mca btl_timed_record "$PWD/run"
    for _ in {1..8}; do
        for _ in {1..8}; do
            tell 0 'send 2 7500'
            tell 2 'recv 0'
        done
        tell 0 'sleep 40' barrier 'isend 2 200000' 'sleep 20' wait
        tell 1 'sleep 10' 'send 2 30000' barrier
        tell 2 'recv 1' barrier 'recv 0'
        tell 012 barrier 'sleep 40'
    done
    tell 012 barrier
    dismiss
}

# bats test_tags=alone,pmls
@test "no packet of MPI's leaves inside a gap" {
    needs tcpdump
    can_capture || skip "tcpdump cannot run in this user namespace"
    export UCX_TCP_PORT_RANGE=1024-1099 FI_TCP_PORT_LOW_RANGE=1024 FI_TCP_PORT_HIGH_RANGE=1099
    on_two_hosts -r 40mbit capture script
    ompi-timed gaps run --format csv >gaps.csv
    run -0 tcpdump -Z root -r rail0.pcap -nnS -tt --nano
    run awk -f "$TIMED_SOURCE/test/gaps/inside.awk" gaps.csv - <<<"$output"
    [[ $output =~ ^([0-9]+)\ packets$ ]]
    ((BASH_REMATCH[1] >= 100))
    (($(grep -c '^hostA,rail0,' gaps.csv) >= 6))

    # The test has teeth only if bytes were still in a socket when their call had returned.
    ompi-timed fragments run --format csv >rows.csv
    (($(count 'rank < 2 && sent && wire_ns > complete_ns + 1000000') > 0))
}

# The hosts share a directory of rings here, as they may on a network file system.
promising() {
    timeout 60 "$TIMED_BUILD/test/gaps/probe" "$RINGS" rail0 promises >live &
    mpi -n 2 -H hostA,hostB phases 60 1000 10,40
    wait $!
}

# bats test_tags=alone,pmls,once
@test "each phase gets its own promise, and the live gate makes the table's" {
    two_hosts promising
    ompi-timed gaps --dir "$RINGS" --format csv >rows.csv 2>summary
    grep -E '[0-9]+ of [0-9]+ promises held \([0-9.]+ %\), and covered [0-9.]+ %' summary

    # Instants lose their first digits, as awk's numbers are too short for them.
    awk -F, '$1 == "hostA" && $5 > 0 { print substr($3, 7) + $5, $5 }' OFMT=%.0f rows.csv >table
    (($(awk '$2 > 25e6' table | wc -l) >= 3 && $(awk '$2 < 15e6' table | wc -l) >= 3))
    run awk 'NR == FNR { end[NR] = $1; rows = NR; next }
        { for (i = 1; i <= rows; i++) same += (substr($1, 7) - end[i]) ^ 2 < 50000 ^ 2 }
        END { print same, "of", FNR; exit !(same >= 3 && same >= FNR / 2) }' table live
    ((status == 0))
}

# bats test_tags=alone,pmls,once
@test "a steady job shows its gaps, on both hosts" {
    two_hosts mpi -n 2 -H hostA,hostB phases 60 2000000 40
    ompi-timed gaps --dir "$RINGS" --format csv >gaps.csv
    local host found
    for host in hostA hostB; do
        found=$(awk -F, -v host=$host '$1 == host && $2 == "rail0" && $4 >= 36e6' gaps.csv | wc -l)
        echo "$host: $found of 60"
        ((found >= 54 && found <= 62))
    done
}
