#!/usr/bin/env bats
# The one analysis: top, report and serve give the same figure for the same thing.

# shellcheck disable=SC2154 # serving sets $exporter.

load helpers
load mpi/jobs
load fake/helpers
load report/report
load live/live

# look_at ARGUMENT...: keeps what each command says of a source, as snapshot, data.json and metrics.
look_at() {
    COLUMNS=200 ompi-timed top --totals "$@" >snapshot 2>said
    report "$@"
    serving "$@"
    eventually scrape_has 'job_running.* 0'
    kill "$exporter"
}

# cell FILE FIRST TITLE: from top's row that begins with FIRST, as a number of bytes or nanoseconds.
cell() {
    awk -v first="$2" -v title="$3" '
        { sub(/WHICH IS/, "WHICH") }
        !column { for (i = 1; i <= NF; i++) if ($i == title) column = i; next }
        $1 == first {
            split("kB 1e3 MB 1e6 us 1e3 ms 1e6 s 1e9", units)
            unit = $column
            sub(/^[0-9.]+/, "", unit)
            for (i = 1; i in units; i += 2) if (unit == units[i]) $column *= units[i + 1]
            printf "%.0f\n", $column
            exit
        }' "$1"
}

# nanoseconds PATTERN: the sum of those series.
nanoseconds() {
    awk -v name="^ompi_timed_$1[{ ]" '$0 ~ name { sum += $NF } END { printf "%.0f\n", 1e9 * sum }' metrics
}

# near SHOWN EXACT: top has three digits.
near() {
    echo "$1 stands for $2"
    (($2 > 0 && 1000 * $1 >= 994 * $2 && 1000 * $1 <= 1006 * $2))
}

polling_job() {
    recorded 2 talk early=150 ring=20 touch=polling poll=go &
    eventually test -e polling
    sleep 0.3
    touch go
    wait $!
}

@test "time in MPI, the unexpected queue, and a rail's bytes and delay agree on one recording" {
    needs_mpi
    two_hosts polling_job
    look_at run

    # Rank 0 polls, which is time in MPI although it returns from each probe.
    is "$(data '.ranks[].mpi')" "$(nanoseconds 'rank_call_seconds_total.*rank="0"}')" \
        "$(nanoseconds 'rank_call_seconds_total.*rank="1"}')"
    is "$(data '[.ranks[].mpi] | add')" "$(nanoseconds call_seconds_total)"
    holds '.sites | any(.call == "MPI_Iprobe" and .count > 100)'
    is "$(data '.sites[] | select(.call == "MPI_Iprobe").mpi')" \
        "$(nanoseconds 'call_seconds_total.call="MPI_Iprobe"}')"

    local peak
    peak=$(cell snapshot 1 MAXUX)
    ((peak >= 150))
    says unexpected-queue "^Rank 1's queue .* grew to $peak messages"

    local class sent
    for class in data control; do
        sent=$(ompi-timed fragments run --format jsonl |
            jq -s "map(select(.op != \"recv\" and .class == \"$class\").bytes) | add // 0")
        is "$(data "[.rails[].$class] | add")" "$sent"
        is "$(sum "job_sent_bytes_total.*class=\"$class\"}")" "$sent"
    done
    near $(($(cell snapshot 0 BYTES) + $(cell snapshot 1 BYTES))) "$(data '[.rails[] | .data + .control] | add')"

    # serve has no delay for each rank, so it gets only rank 0's file.
    local files=(run/*/*)
    look_at "${files[0]}"
    ompi-timed top --peers 0 run >peers
    near "$(cell peers 1 DELAY)" $(($(nanoseconds wire_delay_seconds_sum) / $(sum wire_delay_seconds_count)))
}

top_sees_hang() {
    ompi-timed top run --rank 0 >snapshot && grep -q '^Deadlock: ranks 0–1 ' snapshot
}

report_sees_hang() {
    report run && holds '.findings | any(.kind == "deadlock" and (.title | test("ranks 0–1")))' >/dev/null
}

@test "a job hangs from the same moment for each, with the same queue" {
    in_background -n 2 --mca btl_timed_record run talk early=150 ring=1 circle=7
    open_calls() {
        ompi-timed calls run --format jsonl | jq -se 'map(select(.end_ns == null and .bytes == 1000)) | length == 2'
    }
    eventually open_calls

    # The calls only grow older, so whoever looks later must see a hang too.
    local deadline=$((SECONDS + 30))
    until top_sees_hang; do
        ((SECONDS < deadline))
        if report_sees_hang; then
            top_sees_hang
        fi
    done
    report_sees_hang

    local before wait
    before=$(cell snapshot 0 FOR)
    look_at run
    wait=$(nanoseconds 'rank_wait_seconds.*rank="0"}')
    top_sees_hang
    echo "top $before, serve $wait"
    ((2000000000 <= before && before <= wait * 101 / 100 && wait <= $(cell snapshot 0 FOR) * 101 / 100))
    findings run | grep -E '^deadlock problem [0-9]{10,} ranks (0 1|1 0) hosts '
    says unexpected-queue "end held $(sum 'rank_unexpected_queue_messages.*rank="1"}') messages"
}

@test "a rail is distant for all of them or for none" {
    needs_mpi
    taskset -c 1 taskset -c 0 true || skip "CPUs 0 and 1 are needed"
    two_sockets rail0 rail1 >topology.xml
    distant_for() {
        HWLOC_XMLFILE=$PWD/topology.xml two_hosts recorded 2 -x HWLOC_XMLFILE taskset -c 1 bulk "$1" 1
        report run
        is "$(ompi-timed ranks run --format jsonl | jq -s 'any(.distant_rails == "rail0")')" "$2"
        is "$(data '.findings | any(.kind == "distant-rail")')" "$2"
    }
    distant_for 200000 false
    distant_for 2000000 true
    findings run | grep -x 'distant-rail note 0 ranks 0 hosts hostA rails rail0'
}

@test "a crash is put down to the rank that ended by itself, not to those that mpirun killed" {
    run -3 mpi -n 2 --mca btl_timed_record run "$MPI_PROGRAMS/dies" mpi_abort
    findings run | grep -E '^crash problem 0 ranks 1 hosts '
}

@test "they miss the same records and ranks, and count the same bytes without them" {
    rank j 0 ranks=4 host_ranks=4 capacity=64 send=164 keep
    rank j 1 ranks=4 host_ranks=4 bypass=ucx keep
    look_at --dir "$RINGS"
    has snapshot ' 100 records lost$' '^Rank 1 unobserved' '^2 ranks of this host unobserved' '^0 eth0 finished 16.4kB '
    has said ': 100 records lost' "rings for 2 of the job's 4 ranks"
    lacks lost '^100 records lost.* in rank 0'
    lacks unobserved 'of rank 1 is'
    lacks missing 'of ranks 2–3'
    holds '.job.lost == 100 and .rails[0].data == 16400'
    has metrics 'job_lost_records_total.* 100$' 'job_ranks.*"unobserved"\} 1$' 'job_ranks.*"missing"\} 2$' \
        'job_sent_bytes_total.*"data"\} 16400$'
}

@test "a recording that reached its limit does not show who waits or who died" {
    needs_mpi
    run ! recorded 2 --mca btl_timed_record_limit 64k talk bytes=8 ring=50000 abort
    look_at run
    has snapshot '^Ranks 0,1 ran on after the recording was cut'
    run ! grep -E ' died|waiting' snapshot
    lacks cut 'ranks 0–1 is cut short: it reached its limit'
    holds '.findings | all(.kind != "crash")'
}

@test "a rank that polls is in one long call for top and for serve" {
    serving
    in_background -n 2 talk poll=go
    eventually scrape_has 'rank_wait_seconds.*rank="0"\} ([2-9]|[1-9][0-9]+)[0-9.]*'
    waits_in_snapshot() {
        ompi-timed top --interval 2200ms | grep '^For [0-9.]* s, rank 0 has waited behind rank 1'
    }
    eventually waits_in_snapshot
}

@test "damaged rings give a report with no negative sum" {
    for seed in 1 2 3 4; do
        rank j $((seed - 1)) ranks=4 host_ranks=4 garbage="$seed" keep
    done
    report --dir "$RINGS"
    holds '[.ranks[].mpi, .ranks[].waits[], .sites[].mpi, .matrix.measures[][]] | all(. >= 0)'
}

@test "a finding names its cause and its cost, and lack of memory is an error" {
    tar -xf "$TIMED_SOURCE/test/fixtures/causes.tar.xz" ./late-receiver
    mv late-receiver run
    findings run | grep -E '^late-receiver problem (3[5-9]|4[0-4])[0-9]{7} ranks 1 hosts [^ ]+ rails$'
    run -0 findings run starve
    ((output > 20))
}
