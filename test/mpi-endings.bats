#!/usr/bin/env bats
# How a job ended: its kill, the rank that died first, the connection that failed, and the watchdog.
# Such jobs mostly wait, so all of mpi/ending's scenes run at once, and the tests read what they left.
# bats file_tags=pmls

load helpers
load mpi/jobs

# scene NAME HOSTS SCENE [ARG...]
scene() {
    local hosts=()
    if (($2 == 2)); then
        [[ $OMPI_VERSION != 5.0.0 || -n ${OMPI_PRTERUN:-} ]] || return 0
        hosts=(two-hosts)
    fi
    mkdir "$BATS_FILE_TMPDIR/$1"
    (cd "$BATS_FILE_TMPDIR/$1" && "${hosts[@]}" ending "${@:3}" &>log) 3>&- &
}

setup_file() {
    # cm reaches its sockets as ucx does.
    ! under cm || return 0
    # Each test says what is lacking. bats cannot skip here.
    (TIMED_STRICT=1 needs_pml && TIMED_STRICT=1 needs nft ss curl) || return 0
    RANK_VARIABLE=$(cd "$BATS_FILE_TMPDIR" && fault nap)
    export RANK_VARIABLE OMPI_MCA_btl_timed_watchdog='2 S'
    # By the time that one job has hung for 2 s, all have started.
    export CALM_FILE=$BATS_FILE_TMPDIR/kill/metrics
    scene term 2 term
    scene kill 1 kill
    for count in 1 2; do
        scene abort$count $count dies troubles abort
        scene tail$count $count dies troubles tail
    done
    scene oom 2 oom
    scene mtu 2 mtu
    scene reset 2 reset
    # The newer UCX beside Open MPI 5 leaves the bridge alone, and the job runs.
    if under ob1 || ((OMPI_MAJOR == 4)); then scene docker 2 docker; fi
    scene unread 2 unread
    if under ob1; then
        scene black-hole 2 black-hole
        scene outage 2 outage
        scene launcher 1 launcher KILL
        scene handler 1 handler
        scene at-work 1 at-work
        scene error 1 dies dies mpi_error
        OMPI_MCA_btl_timed_watchdog=0.06min scene crowd 1 crowd
        OMPI_MCA_btl_timed_record=none scene exit 1 dies dies before:recovers segv send exit
    fi
    wait
}

# look SCENE: goes there, and leaves the report of its recording in run.json.
look() {
    needs nft ss curl
    [[ -d $BATS_FILE_TMPDIR/$1 ]] || skip "the scene $1 does not run here"
    cd "$BATS_FILE_TMPDIR/$1" || return
    cat log output
    [[ ! -d run ]] || ompi-timed report run --format json >run.json
}

plain_build() {
    [[ -z ${TIMED_SANITIZED:-} ]] || skip "the sanitizers catch faults themselves"
}

# verdict FILE KIND PATTERN: the first finding.
verdict() {
    jq .findings "$1"
    jq -e --arg kind "$2" --arg words "$3" \
        '.findings[0] | .kind == $kind and (.headline | test($words))' "$1"
}

both() {
    verdict live.json "$@"
    verdict run.json "$@"
}

kinds() {
    jq -r '[.findings[].kind] | join(" ")' run.json
}

# crashed PATTERN: the rings, which a live reader has, and the recording say the same.
crashed() {
    ompi-timed report --dir rings --format json >live.json
    both crash "^Rank 1 on [^ ]+ died first, at $1"
    is "$(jq -c '.findings[0].ranks' run.json)" '[1]'
}

@test "a hang that is killed keeps its verdict and its length, and gets no advice on speed" {
    for scene in kill term; do
        look $scene
        both mismatch 'tag 7.*tag 8'
        is "$(kinds)" 'mismatch killed'
        jq -e '.findings[0].cost_ns > 2e9 and .efficiency.parallel == null' run.json
        ompi-timed report run --format text | tr '\n' ' ' | grep -E 'stood still for ([2-9]|[1-5][0-9])\.[0-9]+ s'
    done
}

@test "the page has a killed job's open calls up to the kill" {
    look kill
    ompi-timed report run -o page.html
    # A mark is its start, length, lane, kind, call, peer and bytes.
    is "$(grep -oE '"marks": ?\[[^]]*\]' page.html | sed 's/^[^[]*//' |
        jq '[_nwise(7) | select(.[6] == -1 and .[1] > 2e9)] | length')" 2
}

@test "it is no crash when mpirun is killed, a handler of SIGTERM aborts, or the job was at work" {
    look launcher
    is "$(kinds)" 'mismatch killed'
    look handler
    both late-rank 'behind rank 1'
    is "$(kinds)" 'late-rank killed'
    look at-work
    [[ $(kinds) == *killed* && $(kinds) != *crash* && $(kinds) != *unreachable* ]]
}

@test "a signal is named, with the call after which it came" {
    plain_build
    for scene in abort{1,2}; do
        look "$scene"
        crashed '.*signal 6 \(SIGABRT.*after MPI_Barrier at troubles.c:[0-9]+ in main'
        jq -e '.findings[0].evidence | any(test("killed rank 0|rank 0 died too"))' run.json
        is "$(kinds)" crash
        is "$(<status)" 134
    done
    jq -e '.findings[0].hosts == ["hostB"]' run.json
}

@test "MPI_Abort is named, with its code and line" {
    local line
    line=$(grep -n 'MPI_Abort(WORLD, 3)' "$TIMED_SOURCE/test/mpi/troubles.c")
    for scene in tail{1,2}; do
        look "$scene"
        crashed ".*MPI_Abort with code 3 at troubles.c:${line%%:*} .*after MPI_Sendrecv"
        is "$(<status)" 3
    done
}

@test "an error handler is named, with the call that MPI refused" {
    look error
    crashed ".*error handler ended it, in MPI_Send at dies.c"
}

@test "an exit is named without a recording too, and not a fault that was survived" {
    plain_build
    look exit
    ompi-timed report --dir rings --format json >live.json
    verdict live.json crash 'Rank 1 .* exited with status 5 without MPI_Finalize, after MPI_Send '
    is "$(<status)" 5
}

@test "a rank that is killed alone is told from those that the launcher kills, and is no reset" {
    ((OMPI_MAJOR == 4)) || skip "this launcher may end the others at once"
    look oom
    crashed '.*left no trace.* MPI_Sendrecv at troubles.c'
    [[ $(kinds) != *unreachable* ]]
}

@test "large packets are lost and small ones pass" {
    look mtu
    both unreachable 'from rank 0 on hostA .* hostB .* unacknowledged .* small packets pass: check the MTU'
    is "$(kinds)" 'unreachable killed'
    grep 'timed: Rank 0 .* connection to 10.77.0.2 .*unacknowledged' output
}

@test "a black hole is not put down to the MTU, and an outage that ends is no verdict" {
    look black-hole
    both unreachable 'unacknowledged .* no answer either'
    run ! grep MTU run.json output
    look outage
    grep unacknowledged output
    [[ $(kinds) != *unreachable* ]]
}

@test "a receiver that does not read is only late" {
    look unread
    both late-rank 'behind rank 1'
    grep 'timed: Rank 0 .* the other end does not read' output
}

@test "a connection that is reset is named, with the time" {
    look reset
    both unreachable 'connection of rank 1 on hostB \(10.77.0.2, rail0\) to .*hostA .* was reset at [0-9]'
}

@test "a bridge with the same address on both hosts is named, and the sound rail is not" {
    local parameter='btl_tcp_if_exclude lo,docker0'
    under ob1 || parameter='docker0 .* UCX_NET_DEVICES'
    look docker
    both unreachable '172\.17\.0\.1.* leads back .* docker0'
    grep -E "$parameter" run.json
    jq -e '.findings | all(.rails | all(. == "docker0"))' run.json
}

@test "the watchdog says once where each rank is and what it awaits" {
    look term
    # On a loaded machine, MPI_Init may take as long.
    is "$(grep -c 'timed: Rank .* in MPI_Sendrecv' output)" 2
    grep -E 'timed: Rank 0 on hostA .* in MPI_Sendrecv at troubles\+0x.* send to rank 1, tag 7\. All .* acknowledged' output
    grep -E "timed: Rank 1 on hostB .* from rank 0, tag 8\..*ompi-timed top .*--hosts" output
}

@test "of many ranks at one site only one speaks, and the odd one out does" {
    look crowd
    grep 'timed: Rank 0 .* in MPI_Finalize' output
    is "$(grep -c 'timed: Rank .* in MPI_Barrier .* 5 more ranks of this host are there too' output)" 1
    (($(grep -c 'timed: Rank .* in MPI_Barrier' output) < 6))
}

@test "the metrics have a hang's sites and verdict" {
    look kill
    grep -E '^ompi_timed_job_stuck_seconds\{.*,call="MPI_Sendrecv",site="troubles\+0x[0-9a-f]+",awaits="0,1"\} ([2-9]|[1-9][0-9])' metrics
    grep -E '^ompi_timed_job_stuck_ranks\{.*\} 2$' metrics
    grep -E '^ompi_timed_job_verdict\{.*verdict="mismatch"\} 1$' metrics
}

# bats test_tags=once
@test "promtool accepts a hang's metrics and the alerts" {
    look kill
    needs promtool
    promtool check metrics <./metrics
    under ucx || promtool test rules "$TIMED_SOURCE/test/alerts.yml"
}
