#!/usr/bin/env bats
# How bulk data is split over rails, and which peers a BTL or a rail serves.

load helpers
load mpi/jobs

# percent RAIL [CONDITION]: its share of the data that rank 0 sent.
percent() {
    local data="rank == 0 && sent && class == \"data\" && (${2:-1})"
    echo $((100 * $(total "$data && rail == \"$1\"") / $(total "$data")))
}

# between LEAST MOST VALUE
between() {
    echo "wanted $1 to $2, and got $3"
    (($1 <= $3 && $3 <= $2))
}

# Only the messages after the first few, from which the rates are learned.
LATER='substr(message, 7) + 0 > 8'

@test "stock follows the claimed bandwidths, and equal does not" {
    export OMPI_MCA_btl_tcp_bandwidth_rail0=3000 OMPI_MCA_btl_tcp_bandwidth_rail1=1000
    two_hosts -r 1gbit -r 1gbit job bulk 4000000 2
    between 73 77 "$(percent rail0)"
    two_hosts -r 1gbit -r 1gbit job --mca btl_timed_rails Equal bulk 4000000 2
    between 48 52 "$(percent rail0)"
}

# bats test_tags=alone
@test "measured gives puts to the rails that deliver" {
    two_hosts -r 200mbit -r 50mbit job --mca btl_timed_rails measured bulk 2000000 10
    between 70 90 "$(percent rail0 "$LATER")"
}

# bats test_tags=alone
@test "measured gives frags to the rails that deliver" {
    two_hosts -r 50mbit -r 200mbit job --mca btl_timed_rails measured \
        --mca btl_tcp_flags send,inplace bulk 2000000 10
    between 65 95 "$(percent rail1 "$LATER")"
}

swap_in_mid_run() {
    job --mca btl_timed_rails measured bulk 2000000 20 half &
    eventually test -e half
    tc qdisc change dev rail0 root tbf rate 50mbit burst 32k latency 20ms
    tc qdisc change dev rail1 root tbf rate 200mbit burst 32k latency 20ms
    wait $!
}

# bats test_tags=alone
@test "measured follows when the slow rail becomes the fast one" {
    two_hosts -r 200mbit -r 50mbit swap_in_mid_run
    between 10 30 "$(percent rail0 'substr(message, 7) + 0 > 32')"
}

# numa_job POLICY CPU: the receiver, whose weights puts follow, runs on that CPU.
numa_job() {
    two_hosts -r 1gbit -r 1gbit job -x HWLOC_XMLFILE --mca btl_timed_rails "$1" \
        taskset -c "$2" bulk 4000000 2
}

@test "numa picks the rail on the socket of the rank that chooses" {
    taskset -c 1 taskset -c 0 true || skip "CPUs 0 and 1 are needed"
    export HWLOC_XMLFILE=$PWD/topology.xml
    two_sockets rail0 rail1 >topology.xml
    numa_job numa 0
    between 99 100 "$(percent rail0)"
    numa_job numa 1
    between 99 100 "$(percent rail1)"

    two_sockets rail1 rail0 >topology.xml
    numa_job numa 1
    between 99 100 "$(percent rail0)"
    numa_job numa 0,1
    between 48 52 "$(percent rail0)"
}

@test "ranks and doctor point out a rank that sends through a distant rail" {
    taskset -c 1 taskset -c 0 true || skip "CPUs 0 and 1 are needed"
    export HWLOC_XMLFILE=$PWD/topology.xml
    two_sockets rail0 rail1 >topology.xml
    numa_job stock 1
    run --separate-stderr ompi-timed ranks --dir "$RINGS" --rank 0 --format jsonl
    [[ $(jq -r '"\(.numa) \(.rails) \(.rail_numa) \(.distant_rails)"' <<<"$output") == "1 rail0,rail1 0,1 rail0" ]]
    # shellcheck disable=SC2154
    [[ $stderr == *"rank 0"*"rail0"*"btl_timed_rails numa"* ]]
    run env -u HWLOC_XMLFILE ompi-timed doctor --dir "$RINGS"
    [[ $output == *"rank 0"*"rail0"*"btl_timed_rails numa"* ]]

    numa_job numa 1
    run -0 ompi-timed ranks --dir "$RINGS"
    [[ $output != *"btl_timed_rails"* ]]
}

# CPU N is on node 1 - N, and rail0 on node 1.
in_made_up_sysfs() {
    mkdir -p node/node{0,1} rail0/device
    echo 2 >node/node0/cpumap
    echo 1 >node/node1/cpumap
    echo 1 >rail0/device/numa_node
    mount --bind node /sys/devices/system/node
    mount --bind rail0 /sys/class/net/rail0
    for cpu in 0 1; do
        job taskset -c $cpu bulk 4000000 1 >&2
        ompi-timed ranks --dir "$RINGS" --rank 0 --format jsonl |
            jq -r '"\(.cpus) \(.numa) \(.rail_numa) \(.distant_rails)"'
    done
}

@test "without a policy the kernel says where ranks and rails are" {
    taskset -c 1 taskset -c 0 true || skip "CPUs 0 and 1 are needed"
    two_hosts in_made_up_sysfs >found
    is "$(<found)" '0 1 1 null' '1 0 1 rail0'
}

# plugins FILE MPIRUN-ARGUMENT...: lists those of hwloc's that a bound rank loads.
plugins() {
    OMPI_MCA_btl_tcp_if_include=lo timeout 60 "$OMPI_BINDIR/mpirun" -n 1 --bind-to core --mca pml ob1 \
        "${@:2}" env LD_DEBUG=files traffic &>log
    sed -n 's|.*/\(hwloc_[a-z_]*\).*dynamically loaded.*|\1|p' log | sort >"$1"
}

@test "nor does hwloc then load a plugin that a plain rank would not" {
    plugins numa --mca btl_timed_rails numa
    [[ -s numa ]] || skip "hwloc has no plugins here"
    plugins stock
    plugins plain --mca btl "$SHM_BTL,tcp,self"
    diff plain stock
}

@test "on a torus, neighbours use shared memory and all other pairs tcp" {
    mpi -n 9 --mca btl "$SHM_BTL,self" everyone >expected
    mpi -n 9 --mca btl_timed_wrap vader,tcp --mca btl_timed_reach vader=torus:3x3 everyone >found
    grep -q digest expected
    diff expected found
    read_rows
    # In a torus of three by three, neighbours are those that share a row or a column.
    neighbours='(rank % 3 == peer % 3 || int(rank / 3) == int(peer / 3))'
    every "$neighbours" "btl == \"$SHM_BTL\""
    every "!$neighbours" 'btl == "tcp"'
    (($(tally sent 'rank, peer' | wc -l) == 72))
}

@test "a spawned job is not held to its parent's rules" {
    run -0 mpi -n 3 --mca btl_timed_reach vader=torus:3 traffic spawn:2
    [[ $output == *'traffic: done'* && $output != *btl_timed_reach* ]]
}

rail_for_two() {
    mpi -n 4 -H hostA:2,hostB:2 --map-by node --mca btl_timed_reach ' rail1 = 0-1 ' everyone && read_rows
}

@test "a rail can be kept for some ranks" {
    two_hosts -r 1gbit -r 1gbit rail_for_two
    every 'rail == "rail1"' 'rank < 2 && peer < 2'
    (($(count 'rail == "rail0" && rank == 3 && peer == 2') > 0))
}

@test "a rule that leaves a pair with no route, or does not fit the job, is refused at start-up" {
    run ! mpi -n 4 --mca btl_timed_wrap vader --mca btl_timed_reach SM=torus:2x2 everyone
    [[ $output =~ ranks\ (0\ and\ 3|3\ and\ 0|1\ and\ 2|2\ and\ 1)\ with\ no\ route ]]
    run ! mpi -n 4 --mca btl_timed_reach vader=torus:3x3 everyone
    [[ $output == *"has 9 ranks, but the job has 4"* ]]
    run ! mpi -n 2 --mca btl_timed_reach rail9=0-1 everyone
    [[ $output == *"rail9 is neither a BTL nor a rail"* ]]
    run ! mpi -n 1 --mca btl_timed_rails fastest everyone
    [[ $output == *"btl_timed_rails"*"stock, equal, measured or numa"* ]]
}
