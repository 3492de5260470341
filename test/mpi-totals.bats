#!/usr/bin/env bats
# btl_timed_level=profile on real jobs. totals.bats has what is read from a recording of it.
# shellcheck disable=SC2154 # mpi/jobs.bash sets $started, and bats $stderr.

load helpers
load gaps/gate
load mpi/calls/programs
load report/report

export OMPI_MCA_btl_timed_level=profile OMPI_MCA_btl_timed_print=none

# sums SOURCE...: each site's count and bytes. How often a test is made depends on the moment.
sums() {
    ompi-timed profile "$@" --format jsonl 2>/dev/null |
        jq -r 'select(.api | test("Test|_test|probe|get_status") | not) |
            "\(.api) \(.site) \(.ranks) \(.count) \(.bytes)"' | sort
}

# pairs SOURCE...: the report's matrix of bytes and of messages.
pairs() {
    report "$@" 2>/dev/null && data '.matrix.measures[:2] | tojson'
}

# at_both_levels MPIRUN-ARGUMENT...: records them in profile/ and messages/, which must agree.
at_both_levels() {
    local level
    rm -rf profile messages "${RINGS:?}"/*
    for level in messages profile; do
        mpi -n 2 --mca btl_timed_level $level --mca btl_timed_record $level "$@"
    done
    is "$(sums profile)" "$(sums messages)"
    is "$(sums --dir "$RINGS" --job last)" "$(sums messages)"
}

# bats test_tags=pmls
@test "totals have the counts, bytes and pairs that records have" {
    at_both_levels traffic pingpong:20:100 burst:7:100000 ssend:3:8 barrier threads:50:64
    sums profile | grep -E '^MPI_Isend traffic.c:[0-9]+ 1 7 700000$'
    is "$(pairs profile)" "$(pairs messages)"
    under ob1 || return 0
    build every-call
    at_both_levels every-call messages communicators windows files
    (($(sums profile | wc -l) > 100))
    "${OMPI_BINDIR:+$OMPI_BINDIR/}mpicc" -g -fno-plt "$TIMED_SOURCE/test/names/parts.c" -o loose
    at_both_levels ./loose
}

# bats test_tags=once
@test "each pair's messages and bytes are those of pml_monitoring" {
    recorded 4 --mca pml_monitoring_enable 2 --mca pml_monitoring_enable_output 3 \
        --mca pml_monitoring_filename "$PWD/monitored" troubles halo 20 3000 0
    is "$(pairs run)" "$(awk '$1 == "E" || $1 == "I" { n[4 * $2 + $3] += $4; n[16 + 4 * $2 + $3] += $6 }
        END { for (i = 0; i < 32; i++) print n[i] + 0 }' monitored.*.prof | jq -sc '[.[:16], .[16:]]')"
    holds '.job.messages > 100'
}

# of_length ROUNDS: rank 1 waits for long enough that the status page shows it.
of_length() {
    local steps=() i
    for ((i = 0; i < $1; i++)); do
        steps+=(pingpong:20:100 burst:2:200000 0/sleep:280)
    done
    mpi -n 2 ${TWO_HOSTS_DIR:+-H hostA,hostB} --mca btl_timed_record "$PWD/run$1" traffic "${steps[@]}"
}

short_and_long() {
    of_length 1
    of_length 10
    (($(cat run10/*/*.timed | wc -c) * 10 <= $(cat run1/*/*.timed | wc -c) * 11))
}

# bats test_tags=once
@test "a run ten times as long has no larger a recording, and all of its links' bytes" {
    mkdir one
    (cd one && short_and_long) 3>&- &
    two_hosts short_and_long
    wait $!
    ompi-timed links run10 --format csv >rows.csv
    is "$(count 'host == "hostA" && peer_host == "hostB"')" 1
    every 'host == "hostA" && peer_host == "hostB"' \
        'sent_bytes >= 4020000 && sent_bytes < 4100000 && segments > 2000'
}

torn_at() {
    mkdir "$1"
    cd "$1" || return
    ! mpi -n 1 --mca btl_timed_record run env "$preload" TORN_WRITE="$1" traffic barrier &>log || return
    ompi-timed profile run --format jsonl 2>said | jq -s 'map(.count) | add // 0' >calls
    ! grep -E 'skipped|cannot' said
}

# bats test_tags=once
@test "a kill in the middle of any write leaves the last save whole" {
    local preload number pids=()
    preload=$(fault torn-write)
    # The first two make the file. Each later save has a page, sites, totals, samples and a header.
    for number in {3..7} 10 16; do
        torn_at "$number" 3>&- &
        pids+=($!)
    done
    for number in "${pids[@]}"; do
        wait "$number"
    done
    is "$(cat 3/calls)" 0
    (($(cat 16/calls) > 0))
}

# ends NAME SCENE...: see mpi/ending.
ends() {
    mkdir "$1"
    (cd "$1" && "${@:2}" &>log) 3>&- &
}

# finds FILE KIND PATTERN
finds() {
    jq -e --arg kind "$2" --arg words "$3" '.findings[0] | .kind == $kind and (.headline | test($words))' "$1" ||
        { cat "$1" "${1%/*}/log" && false; }
}

# bats test_tags=once
@test "a hang, a crash and a lost network are named, live and from the last save" {
    needs nft ss curl
    needs_two_hosts
    RANK_VARIABLE=$(fault nap)
    export RANK_VARIABLE OMPI_MCA_btl_timed_watchdog=2s
    ends hang ending term
    ends late ending handler
    ends stopped ending stopped
    ends crash ending dies troubles abort
    ends hole two-hosts ending black-hole
    wait
    for scene in hang late crash hole; do
        ompi-timed report $scene/run --format json >$scene/run.json
    done
    for source in live run; do
        finds hang/$source.json mismatch 'tag 7.*tag 8'
        finds late/$source.json late-rank 'behind rank 1'
        finds hole/$source.json unreachable 'rail0'
    done
    # A rank that saves no more may be anywhere, and is not said to be outside MPI.
    finds stopped/run.json stuck 'behind rank 1, whose calls are not seen'
    grep -q 'no longer saves its totals' stopped/run.json
    is "$(jq -r '[.findings[].kind] | join(" ")' late/run.json)" 'late-rank killed'
    [[ -n ${TIMED_SANITIZED:-} ]] || finds crash/run.json crash '^Rank 1 .* died first'
    grep 'stuck.*MPI_' hang/output late/output
}

has_metrics() {
    curl -sf --noproxy '*' "$(grep -o 'http://.*' serve.log)" >metrics &&
        grep -x 'ompi_timed_calls_total{call="MPI_Send"} 8' metrics &&
        grep -E '^ompi_timed_job_sent_payload_bytes_total\{.*comm="all"\} 60000$' metrics
}

has_sent() {
    sums "$@" | grep -E '^MPI_Send .* 8 60000$'
}

# Eight sends fill the socket of a link that hardly moves, and rank 0 then stays outside MPI.
while_running() {
    local hosts=(--hosts 'hostA,hostB' --rsh on-host)
    ompi-timed serve --listen 0 2>serve.log &
    ompi-timed record "${hosts[@]}" -o saved &
    local recorder=$!
    start mpi -n 2 -H hostA,hostB traffic barrier 0/touch:up await:slow send:8:7500 0/touch:sent await:go
    eventually test -e up
    eventually shows rail0 free
    run -124 ompi-timed wait-idle --for 1ms --timeout 10ms
    [[ $output == *'keeps only totals'*'btl_timed_level messages'* ]]
    is "$(ompi-timed ranks --format csv --columns unexpected | tr -d '"\n')" unexpected
    tc qdisc change dev rail0 root tbf rate 8kbit burst 32k limit 1m
    touch slow
    eventually test -e sent
    shows rail0 busy
    tc qdisc change dev rail0 root tbf rate 1gbit burst 32k limit 1m
    echo >/dev/udp/10.77.0.2/9 # The shaper looks at its new rate when a packet comes.
    eventually shows rail0 free
    has_sent
    has_sent "${hosts[@]}"
    eventually has_metrics
    ompi-timed top "${hosts[@]}" --interval 50ms | grep 'from totals'
    touch go
    wait "$started"
    wait $recorder
    has_sent saved
}

# bats test_tags=once,pmls
@test "the gate, profile, top, serve and record follow a running job, here and from other hosts" {
    needs curl
    unset OMPI_MCA_btl_timed_dir
    RINGS=/dev/shm two_hosts while_running
}

@test "at a site that has the shipped file, record keeps totals, and print=calls gets its rows" {
    mkdir .openmpi
    grep -v _group "$TIMED_SOURCE/contrib/slurm/openmpi-mca-params.conf" >.openmpi/mca-params.conf
    unset OMPI_MCA_btl OMPI_MCA_btl_timed_level OMPI_MCA_btl_timed_print
    HOME=$PWD run -0 mpi -n 2 --mca btl_timed_record run --mca btl_timed_print summary traffic send:5:100
    grep -E 'rank 0 of 2, job \w+: [0-9]+ calls took [0-9]+ of [0-9]+ ms; sent 5 messages and received 0' <<<"$output"
    is "$(ompi-timed ranks run --format csv --columns profiled)" profiled 1 1
    HOME=$PWD run -0 mpi -n 2 --mca btl_timed_print calls traffic send:5:100
    is "$(grep -c 'timed: call .*MPI_Send ' <<<"$output")" 5
}

# bats test_tags=once
@test "ranks of different levels count each message once" {
    # shellcheck disable=SC2016
    recorded 2 sh -c '[ "$OMPI_COMM_WORLD_RANK" = 0 ] || export OMPI_MCA_btl_timed_level=messages
        exec traffic send:5:100 back:3:10'
    is "$(pairs run)" '[[0,500,30,0],[0,5,3,0]]'
    is "$(sums run | awk '$1 == "MPI_Send" { print $3, $4, $5 }')" '2 8 530'
    run -0 --separate-stderr ompi-timed calls run --call send --format csv --columns rank
    is "$output" rank 1 1 1
    [[ $stderr == *'1 of 2 ranks run with btl_timed_level=profile'* ]]
}
