#!/usr/bin/env bats
# ompi-timed export, read back by the formats' own readers and compared with the tables.
# shellcheck disable=SC2154

load helpers
load mpi/calls/programs
load messages/messages

setup_file() {
    build collectives
}

# exact [SOURCE]: both traces of it, or of the kept rings, agree with its tables.
exact() {
    local name source=("${1:---dir=$RINGS}")
    needs python3 otf2-print
    for name in messages calls fragments gaps; do
        ompi-timed $name "${source[@]}" --format jsonl >$name.jsonl
    done
    ompi-timed export "${source[@]}" --format perfetto -o t.json
    ompi-timed export "${source[@]}" --format otf2 -o t
    flows=$("$TIMED_SOURCE/test/export/check.py" perfetto t.json)
    pairs=$("$TIMED_SOURCE/test/export/check.py" otf2 t ${UNORDERED:+--by-sequence})
}

# generate RANKS HOSTS MESSAGES: into run/.
generate() {
    "$TIMED_BUILD/test/fake/generate" run "$@"
}

# rank JOB RANK WORD...: see fake/rank.c.
rank() {
    "$TIMED_BUILD/test/fake/rank" "$RINGS" "$@"
}

view() {
    needs chromium jq
    timeout 120 "$TIMED_SOURCE/test/export/viewer.py" t.json >viewed
}

definitions() {
    { otf2-print -I t/traces.otf2 && otf2-print -Werror -G t/traces.otf2; } | grep "^$1"
}

processes() {
    jq -r '.traceEvents[] | select(.name == "process_name").args.name' t.json
}

@test "LAMMPS on two hosts: both traces have every row, and Chromium draws every message" {
    needs lmp
    over hosts
    launch 4 --mca btl_timed_record "$PWD/run" lmp -in "$MESSAGES/melt.lammps" -log none -screen none
    exact run
    is "$flows" "$(wc -l <messages.jsonl)"
    is "$pairs" "$(grep -vc '"tag":-' messages.jsonl)"
    ((pairs > 1000 && flows > pairs))
    is "$(definitions LOCATION_GROUP\  | sed 's/.*Name: "\([^"]*\)".*node::\([^"]*\).*/\1 \2/')" \
        'rank 0 hostA' 'rank 1 hostB' 'rank 2 hostA' 'rank 3 hostB'

    view
    jq -e '.tracks | contains(["rank 3 on hostB: calls", "rail rail0 on hostA: fragments"])' viewed
    # The viewer's flows are as long as the table says, to the nanosecond.
    table messages run
    is "$(jq -r '.flows[] | "\(.from) \(.to) \(.ns)"' viewed | sort)" \
        "$(rows 1 'message, message, delivered_ns - issued_ns' | sort)"
}

@test "every way to send and receive is paired by MPI's rules of order" {
    over tcp
    launch 2 scenes modes unexpected persistent sendrecv empty self probes same_tag by_tag \
        cancelled truncated waits spins freed_communicator
    exact
    ((pairs > 100))
    for kind in SEND ISEND ISEND_COMPLETE RECV IRECV_REQUEST IRECV; do
        otf2-print t/traces.otf2 | grep -c "^MPI_$kind "
    done
}

@test "threads take further lanes, and messages without a receive are left out of OTF2 by name" {
    over shm
    launch 2 scenes threads matched freed unreceived
    UNORDERED=1 exact
    definitions 'LOCATION ' | grep '"rank 0 calls 2"'
    grep -q '"name":"calls 2"' t.json
    grep -q '"delivered":false' t.json
    run -0 ompi-timed export -o t --format otf2
    [[ $output == *"left out $(jq -s 'map(select(.delivered_ns | not)) | length' messages.jsonl) message"* ]]
}

@test "communicators have their members" {
    over shm
    launch 4 scenes communicators wildcards
    exact
    is "$(definitions GROUP | grep -o '[0-9]* Members: [0-9].*' | sed 's/ ([^)]*)//g' | sort -u)" \
        '2 Members: 0, 1' '2 Members: 2, 3' '4 Members: 0, 1, 2, 3'
    definitions COMM | grep 'Name: "halo"'
}

@test "a tag that MPI chose does not pass for the program's" {
    over shm
    launch 4 --mca io ompio write-all file
    exact
    grep -q '"tag":-' messages.jsonl
    is "$(grep -c '"tag":' t.json)" 0
    ((pairs > 0))
    is "$(otf2-print t/traces.otf2 | grep -cE 'Tag: 2[0-9]{9},')" $((2 * pairs))
}

@test "every blocking collective is an OTF2 collective with its root, and has no messages" {
    for scene in all neighbours inter; do
        launch 4 collectives $scene
        exact
        otf2-print t/traces.otf2 | grep -o 'Operation: [A-Z_]*' >>operations
        ((flows > pairs))
    done
    is "$(sort -u operations | wc -l)" 17
}

@test "a hung job's calls stay open to the end of the trace" {
    over tcp
    start mpi -n 2 scenes hang
    stuck() {
        table calls && is "$(rows '!end_ns' 'rank, call' | sort)" '0 MPI_Send' '1 MPI_Recv'
    }
    eventually stuck
    ompi-timed export -o t.json
    is "$(jq -r '.traceEvents[] | select(.args.returned == false).name' t.json)" MPI_Send MPI_Recv
    ompi-timed export -o t --format otf2
    is "$(otf2-print -Werror t/traces.otf2 | grep -c '"unreturned"')" 2
}

@test "a communicator's name stays text" {
    over shm
    export COMM_NAME=$'=1+1 a,"b" \e[31m</script><script>\\\n%s é'
    launch 2 scenes named
    exact
    run -1 env LC_ALL=C grep '[^ -~]' t.json
    view
    jq -e 'any(.flows[]; .comm == env.COMM_NAME)' viewed
    definitions COMM | grep -F '"=1+1 a,"b" \x1b[31m</script><script>\\x0a%s é"'
    run -1 grep -r $'\e\\[' t/traces.def t/traces.otf2
}

@test "lost records, unobserved ranks and missing ranks are named in both traces" {
    rank j 0 ranks=3 capacity=1024 program=$'\e[2J' send=1100 keep
    rank j 1 ranks=3 bypass=ucx host=$'\e[2J"\xff' keep
    exact
    caveat='76 records lost; 1 of 3 ranks unobserved; 1 of 3 ranks not in the source'
    is "$(jq -r '.otherData.caveat, .traceEvents[0].name' t.json)" "$caveat" "$caveat"
    is "$(processes)" 'rank 0 on node1 (76 records lost)' \
        'rank 1 on \x1b[2J"\xff (unobserved: the ucx PML bypasses the BTLs; clock not aligned)' \
        'rail eth0 on node1'
    definitions Description | grep -F "\\x1b[2J, job j: $caveat"
    is "$(definitions 'LOCATION ' | cut -d '"' -f 2)" 'rank 0 calls (76 records lost)' \
        'rank 1 calls (unobserved: the ucx PML bypasses the BTLs; clock not aligned)' \
        'rank 2 calls (not in the source)'

    for seed in 1 2 3 4 5; do
        rank g$seed 0 garbage=$seed keep
        ompi-timed export --job g$seed -o - | jq -e .traceEvents[0]
        ompi-timed export --job g$seed -o t --format otf2
        otf2-print -Werror --silent t/traces.otf2
    done
}

@test "a job that overran its rings still gives valid traces" {
    over shm
    OMPI_MCA_btl_timed_ring_size=64k launch 2 phases 100 8 0
    exact
    jq -e '.otherData.lost > 0' t.json
    ((pairs > 0))
}

@test "a job at the fragments level has rails, but nothing for OTF2" {
    tcp_job --mca btl_timed_level fragments phases 2 100000 1
    ompi-timed export -o t.json
    is "$(grep -c '"cat":"fragment"' t.json)" "$(count sent)"
    processes | grep -c 'no calls recorded'
    run -1 ompi-timed export -o t.otf2
    [[ $output == *'btl_timed_level messages'* && ! -e t.otf2 ]]
}

@test "--follow writes the trace when the job ends" {
    start ompi-timed export --follow -o followed.json
    tcp_job phases 3 1000 50
    wait "$started"
    table messages
    is "$(grep -c '"ph":"f"' followed.json)" "$(count 1)"
}

@test "--rank, --since and --until cut the trace" {
    generate 4 2 160
    ompi-timed export run --rank '0, 2' -o t.json
    is "$(processes | grep ^rank | cut -d ' ' -f 2)" 0 2
    table messages run
    is "$(grep -c '"ph":"s"' t.json)" "$(count 'sender % 2 + receiver % 2 == 0')"
    is "$(grep -c '"name":"to ' t.json)" "$(count 'sender % 2 == 0')"

    # Each burst of eight steps is followed by 2 ms of silence.
    ompi-timed export run --since 2ms --until 4MS --format ' OTF2' -o t
    is "$(otf2-print -Werror t/traces.otf2 | grep -c '^MPI_I\?RECV ')" 32

    cp t.json before.json
    run -1 ompi-timed export run --rank 9 -o t.json
    [[ $output == *'none of the ranks'* ]]
    run -1 ompi-timed export run --since 100s -o t.json
    [[ $output == *'no records between'* ]]
    cmp t.json before.json
}

@test "a job too large to sort in memory comes out whole and in order, in 96 MiB" {
    generate 64 4 192000
    # ASan's shadow counts as data.
    (ulimit -d $((96 << (TIMED_SANITIZED ? 40 : 10))) && ompi-timed export run -o t --format otf2)
    # libotf2 refuses an event that is earlier than the one before.
    is "$(otf2-print -Werror -L 63 t/traces.otf2 | grep -c '^MPI_I\?RECV ')" 3000
    is "$(definitions 'LOCATION ' | grep -o 'Events: [0-9]*' | sort -u | wc -l)" 1
    is "$(ls -A)" rings run t
}

# bats test_tags=alone
@test "a temporary file that cannot be made is named, and no part of a trace is written" {
    generate 2 1 80000
    TMPDIR=$PWD/absent run -1 --separate-stderr ompi-timed export run -o -
    is "$stderr" "ompi-timed: cannot use a temporary file in $PWD/absent: No such file or directory."
    is "$output" ''
}

@test "a failure or a signal leaves what was there, and nothing else" {
    generate 4 2 40000
    echo old >t.json
    ompi-timed export run --until 1ms -o t --format otf2
    before=$(find . -type f -exec cksum {} + | sort)

    run -1 ompi-timed export nowhere -o t.json
    run -1 bash -c 'ulimit -f 64; ompi-timed export run -o t.json'
    [[ $output == *'cannot write t.json: File too large'* ]]
    run -1 bash -c 'ulimit -f 64; ompi-timed export run --format otf2 -o t'
    [[ $output == *'cannot write t: '*large* ]]
    run -1 ompi-timed export run --format otf2 -o run
    [[ $output == *'holds other files'* ]]
    run -1 ompi-timed export run --format otf2 -o t.json
    run -1 ompi-timed export run -o t
    run -1 ompi-timed export run -o absent/t.json
    run -1 ompi-timed export run -o /dev/full
    [[ $output == *'the disk is full'* ]]
    is "$(find . -type f -exec cksum {} + | sort)" "$before"

    start ompi-timed export run -o t --format otf2
    until compgen -G 'ompi-timed-unfinished.*/new' >/dev/null; do kill -0 "$started"; done
    kill "$started"
    wait "$started" || (($? == 143))
    is "$(ls -A)" rings run t t.json
    otf2-print -Werror --silent t/traces.otf2
}

@test "the output may be a pipe or a link, and keeps its mode" {
    generate 2 1 1000
    ompi-timed export run -o - >piped
    install -m 600 /dev/null private
    ln -s private link
    ompi-timed export run -o link
    cmp piped private
    is "$(stat -c %a private)" 600
    run -0 bash -o pipefail -c 'ompi-timed export run -o - | head -c 1'
    is "$output" '{'
}

@test "a wrong call is refused by name" {
    while IFS='|' read -r arguments complaint; do
        # shellcheck disable=SC2086
        run -2 ompi-timed export $arguments
        [[ $output == *"$complaint"* ]]
    done <<'CALLS'
--format otf2|needs -o PATH
-o t --format ctf|perfetto
-o - --format otf2|is a directory
-o t.json.gz|does not compress
-o t --since 2s --until 1s|later than
-o t --timeout 1s|needs --follow
CALLS
    is "$(ls -A)" rings
}
