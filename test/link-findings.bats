#!/usr/bin/env bats
# What the report finds of links. Most tests use the recordings that fake/cluster.c makes up.

load helpers
load mpi/jobs
load report/report

# judge SOURCE [OPTION...]: writes the report as data.json, for `holds`.
judge() {
    ompi-timed report --quiet --format json "$@" >data.json
}

# made WORD...: judges a job on a cluster that does not exist.
made() {
    rm -rf made
    cluster made "$@"
    judge made
}

# found LINE...: the problems are these, each as its kind, hosts and rails.
found() {
    is "$(data '.findings[] | select(.severity == "problem") | [.kind, .hosts[], .rails[]] | join(" ")')" "$@"
}

# tells KIND PATTERN...: there is such a finding, with advice, and each pattern matches a sentence.
tells() {
    local pattern
    data ".findings[] | select(.kind == \"$1\" and .advice != []) | .headline, .evidence[], .advice[]" >said
    for pattern in "${@:2}"; do
        grep -E -- "$pattern" said || { cat data.json && false; } || return
    done
}

notes() {
    data '[.findings[] | select(.severity == "note").kind] | sort | join(" ")'
}

@test "sound links are a problem only if the job fills them for long" {
    made rate=1000 bytes=1000000 work=10 rounds=100
    is "$(data '.findings[] | .kind + " " + .severity')" 'network-bound problem'
    tells network-bound 'the job fills them' 'bandwidth counts for more' 'On an ideal network'
    made rate=1000 bytes=1000000 work=40000 rounds=20
    found ''
    # One connection does not fill a fast port.
    made rate=100000 'slow=*:*:9000' bytes=4000000 work=10
    found ''
    tells network-bound 'and the links show no fault'
    made hosts=8 all rdma rate=100000 bytes=8000000 work=10 rounds=700
    holds '[.findings[].kind] == ["network-bound"]'
}

@test "what can be mended comes before full links, which name no host if all are alike" {
    made rate=1000 bytes=1000000 work=10 extra=8000 rounds=100
    found 'imbalance node0' network-bound
    holds '.findings[0].cost_ns < .findings[1].cost_ns'
}

@test "a slow link is held to its like, its port's speed or the floor" {
    made virtual 'slow=1:*:5000' bytes=4000000
    found 'slow-link node1 eth0'
    tells slow-link '^The rail eth0 of node1 is slow: it carried (5\.0|4\.9). Gbit/s' 'its other direction'
    made 'slow=*:*:1000' bytes=1000000
    tells slow-link 'a port of its speed'
    made virtual 'slow=*:*:100' bytes=2000 rounds=1000
    tells slow-link '^The link between node. and node. on eth0 is slow' 'Gigabit Ethernet'
    made rate=1000 'negotiated=0:*:100' bytes=20000
    found 'slow-link node0 eth0'
    tells slow-link 'eth0 of node0 negotiated only 100 Mbit/s' cable
    made 'latency=*:*:2000' bytes=8
    tells slow-link 'its latency is 2.01 ms' traceroute
}

@test "a fault that lasts for a part of the run is found, with its time and cost" {
    made virtual rounds=600 bytes=4000000 during=300:399 'slow=*:*:3000'
    tells slow-link 'the same link at its best' 'It showed from (537|805) ms to (1\.88|2\.15) s'
    # Each of 100 rounds takes 10.7 ms in place of 1.3.
    holds '.findings[0].cost_ns / 939e6 | 0.85 < . and . < 1.1'
    judge made --until 500ms
    holds '.findings | all(.kind != "slow-link")'
}

@test "one finding names the port or the pair that is at fault" {
    local ring=(hosts=12 all rounds=330 bytes=1000000 work=100)
    made "${ring[@]}" 'slow=5:*:500'
    found 'slow-link node5 eth0'
    tells slow-link 'It spoils 11 links'
    made "${ring[@]}" 'slow=*:7:500'
    found 'slow-link node7 eth0'
    made "${ring[@]}" 'loss=3:9:10'
    found 'packet-loss node3 node9 eth0'
    made "${ring[@]}" 'slow=*:*:300'
    holds '[.findings[] | select(.severity == "problem").hosts | length] == [12]'
    tells slow-link '^The network on eth0 is slow'
}

@test "a symptom is not a finding, and two faults are both named" {
    made 'slow=*:1:200' 'overflow=0:1:50'
    found 'slow-link node0 node1 eth0'
    tells slow-link 'as it does when a queue overflows'
    made rate=1000 'foreign=*:1:900' 'overflow=0:1:50'
    found 'foreign-traffic node1 eth0'
    tells foreign-traffic '(8[5-9].|900) Mbit/s of other traffic'
    made 'loss=0:1:40' bytes=1000
    found 'packet-loss node0 node1 eth0'
    tells packet-loss 'sent 2\.. % of its segments' 'stood still for 1\.00 s'
    made 'slow=0:*:200' 'loss=0:1:40'
    found 'slow-link node0 eth0' 'packet-loss node0 node1 eth0'
}

@test "an RDMA port's errors and waits tell loss and sharing from slowness" {
    local job=(rdma hosts=4 rate=100000 bytes=16000000 rounds=600 work=100)
    made "${job[@]}" 'loss=*:2:100'
    found 'packet-loss node2 eth0'
    made "${job[@]}" during=300:399 'slow=*:2:10000'
    found 'foreign-traffic node2 eth0'
    made "${job[@]}" 'slow=*:2:10000'
    found 'slow-link node2 eth0'
    tells slow-link 'waited for credit'
    holds '.caveats | any(test("bytes cannot be counted on eth0"))'
}

@test "the network is called idle only if it was, and is sound" {
    local quiet=(rate=1000 bytes=1000 work=10000)
    made "${quiet[@]}"
    found ''
    tells idle '^The network was idle for (9.|100) %' 'ompi-timed copy'
    made "${quiet[@]}" 'foreign=*:*:500'
    found ''
    tells idle 'idle for 4. %'
    made "${quiet[@]}" 'foreign=*:*:930'
    found ''
    is "$(notes)" ''
    made "${quiet[@]}" 'loss=0:1:50'
    is "$(notes)" ''
}

@test "a port that carries nothing beside a full one is noted, unless it is slower" {
    made bytes=4000000 work=100 twin=25000
    tells unused-rail '^eth1 of node. carried nothing while eth0 was full'
    made bytes=4000000 work=100 twin=1000
    holds '[.findings[].kind] == ["network-bound"]'
    made bytes=1000 twin=25000
    holds '.findings | all(.kind != "unused-rail")'
}

@test "without samples, the report says what it could not tell" {
    made unsampled 'slow=0:*:100'
    tells slow-link 'Lost packets or other programs. traffic could not be counted'
    holds '.caveats | any(test("no samples of ranks 0–1"))'
    made unsampled bytes=1000 work=10000
    tells idle '^The job left the network idle' 'could not be seen'
    made
    holds '.caveats == []'
}

@test "real recordings of a slow and of a lossy link get those findings, and sound ones none" {
    tar -xf "$TIMED_SOURCE/test/fixtures/steps.tar.xz"
    judge sound
    found ''
    judge lossy
    found 'packet-loss hostA hostB rail0'
    # Its cost is about that of its timeouts, the longest of which spans several periods.
    holds '.findings[0].cost_ns > 0.5 * .efficiency.measured_ns'
    judge slower
    holds '.findings[0] | .kind == "slow-link" and .rails == ["rail0"]'
}

@test "a slow port is found among more links than are kept apart" {
    made hosts=136 all rounds=270 bytes=1000000 work=100 'slow=*:70:500'
    found 'slow-link node70 eth0'
}

@test "a rail on another NUMA node is named, and one on the rank's own is not" {
    taskset -c 1 taskset -c 0 true || skip "CPUs 0 and 1 are needed"
    export HWLOC_XMLFILE=$PWD/topology.xml
    two_sockets rail0 rail1 >topology.xml
    two_hosts recorded 2 -x HWLOC_XMLFILE taskset -c 1 bulk 2000000 1
    report run
    says distant-rail 'data of rank 0 left' 'runs on node 1 of hostA.* through rail0, which is on node 0'
    two_hosts recorded 2 -x HWLOC_XMLFILE taskset -c 0 bulk 2000000 1
    report run
    holds '.findings | all(.kind != "distant-rail")'
}
