#!/usr/bin/env bats
# The causes that the report finds for waits. report/record-causes says how the recordings were made.

load helpers
load mpi/jobs
load report/report

# kept NAME [ARGUMENT...]: reports on one of the real recordings.
kept() {
    tar -xf "$TIMED_SOURCE/test/fixtures/causes.tar.xz" "./$1"
    judge "$@"
}

# made OPTION...: reports on a recording of fake/steps.c.
made() {
    rm -rf run
    steps run "$@"
    judge run
}

judge() {
    report "$@"
    ompi-timed report --format json "$@" >findings.json
}

# blames 'KIND RANK...'...: these are the problems, in this order.
blames() {
    is "$(jq -r '.findings[] | select(.severity == "problem") | [.kind, (.ranks | sort)[]] | join(" ")' \
        findings.json)" "$@"
}

# costs KIND MILLISECONDS: to within a tenth.
costs() {
    jq -e --arg kind "$1" --argjson ms "$2" \
        'first(.findings[] | select(.kind == $kind)).cost_ns / 1e6 / $ms | debug | 0.9 < . and . < 1.1' findings.json
}

@test "the rank with more work is named, and not those that pass its delay on" {
    kept late-sender
    blames 'imbalance 0'
    costs imbalance 267
    says imbalance '^Rank 0 has more work than the others before MPI_Send at plant.c:[0-9]+ in send_to' \
        'led to (7[6-9]|8[0-3])[0-9] ms of waiting over all ranks, most of all in MPI_Recv'
    holds '.ranks[1].waits[0] > 300e6 and .ranks[2].waits[5] > 300e6'

    kept late-collective
    blames 'imbalance 2'
    says imbalance 'before MPI_Allreduce'
}

@test "a wait for two late messages counts once, and so do those in probes" {
    kept late-twice
    blames 'imbalance 0'
    holds '.sites | map(select(.call | test("Waitall|Probe|Iprobe"))) |
        length == 3 and all(.waits[0] > 0.5 * .mpi and (.waits | add) <= .mpi)'
}

@test "a late receiver is named for large sends, and for small ones on either transport" {
    kept late-receiver
    blames 'late-receiver 1'
    says late-receiver '^Rank 1 comes late to MPI_Recv at plant.c' 'for 1.05 MB to rank 1'
    holds '.sizes[] | select(.limit == 1048576) | .phases[3] > 0.5 * (.phases | add)'

    kept eager-shared
    blames 'late-receiver 1'
    costs late-receiver 1000
    says late-receiver 'even a small send can wait'
    kept eager-tcp
    blames 'late-receiver 1'
    says late-receiver 'not in their sends'
}

@test "under each PML, a send's wait is the order of calls only if the sender had other things to do" {
    for pml in ob1 ucx cm; do
        kept in-turn-$pml
        blames 'late-receiver 1'
        costs late-receiver 400
        kept exchange-$pml
        blames 'imbalance 1'
        costs imbalance 150
    done
}

@test "a send that stands still is put down to its rank, and not to the link" {
    kept left-send
    blames 'imbalance 0'
    says imbalance "^Rank 0's sends stand still while it works before MPI_Wait"
}

@test "a message behind the job's own bulk is put down to its sender" {
    kept burst
    blames 'socket-queue 0'
    says socket-queue 'urgent message is that of MPI_Send at plant.c' 'for 8 B from rank 0'
    holds '.sizes[] | select(.limit == 65536) | .phases[1] > .phases[2]'
}

@test "a slow link makes no rank late, and does not hide one that is" {
    kept slow-link
    blames slow-link
    kept slow-and-heavy
    blames slow-link 'imbalance 1'
    costs imbalance 60
}

@test "a lost core is no imbalance, and who took it is named" {
    kept busy-loop
    blames 'cpu-starved 1'
    says cpu-starved '^Rank 1 on hostB lost its core to other programs.* (4[5-9]|5[0-5]) % of the run'
    kept crowded
    blames 'cpu-starved 0 1 2 3'
    says cpu-starved 'to other ranks' '4 ranks share 2 CPUs'
    kept crowded-heavy
    blames 'imbalance 2' 'cpu-starved 0 1 2 3'
    says imbalance 'before MPI_Sendrecv at troubles.c'

    made starved=3 lost=50 throttled=1
    blames 'cpu-starved 3'
    costs cpu-starved 1000
    says cpu-starved "to a cgroup's CPU limit"
}

@test "a core that is lost while its rank would wait anyway costs nothing" {
    made heavy=0 extra=20000 starved=3 lost=50
    blames 'imbalance 0'
    made cpus=2
    is "$(jq '.findings | length' findings.json)" 0
}

@test "without samples, the report says that it cannot tell work from a lost core" {
    made starved=3 lost=50 cpus=2 sampled=0
    blames 'imbalance 3'
    says imbalance 'not sampled, and would look the same'
    says cpu-starved '4 ranks share 2 CPUs. What that cost was not sampled'
}

@test "jitter and a late start blame nobody, and a heavy rank that changes is found without a name" {
    made jitter=5000 late_start=2000000
    blames ''
    made heavy=0 extra=10000 rotate=1
    blames imbalance
    costs imbalance 750
    says imbalance 'in turn, most before MPI_Allreduce'
}

@test "a window has its own costs, and a run of several stretches has them all" {
    made heavy=1 extra=10000
    costs imbalance 750
    judge run --since 0.5s --until 1.5s
    blames 'imbalance 1'
    costs imbalance 375

    kept eager-shared --since 0.13s --until 0.38s
    holds '(.findings | length) == 0 and (.coverage | any(.kind == "untold"))'

    steps long steps=300000 work=100 heavy=0 extra=100 rotate=1
    ompi-timed report --format json long >findings.json
    costs imbalance 22500
}

@test "a long queue of unexpected messages is a problem only if it costs time" {
    kept strays
    blames 'unexpected-queue 1'
    says unexpected-queue 'and its receives took'

    kept flood
    says unexpected-queue "^Rank 1's queue .* grew to (3[6-9][0-9]|400) messages[.]" 'end held 360 messages'
    blames ''
}

@test "time in MPI without a cause gets a note" {
    kept copies
    blames ''
    says mpi-bound 'inside MPI'
}

@test "a wait for a rank whose records are missing is not MPI's own time" {
    kept slow-link
    find slow-link -name 1.timed -delete
    judge slow-link
    holds '(.findings | all(.kind != "mpi-bound")) and (.coverage | any(.kind == "untold"))'
}

@test "many small causes are listed, where none is a problem" {
    made ranks=64 jitter=16000 heavy=0 extra=1800 starved=1 lost=13
    blames ''
    says scattered 'went to ranks with more work' 'went to ranks without a core'
}

@test "the calls of many communicators are counted together" {
    recorded 2 plant ping-pong {1..1100}
    report run
    holds '.sites | length < 1020 and any(.comm == "(other communicators)")'
    holds '([.sites[].mpi] | add) == ([.ranks[].mpi] | add)'
}
