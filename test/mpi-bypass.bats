#!/usr/bin/env bats
# The commands under each PML, also those that carry messages past the BTLs, and under a PML that
# only stands in front of another.
# shellcheck disable=SC2154 # mpi/jobs.bash sets $started.

load helpers
load mpi/calls/programs
load messages/messages
load report/report
load since

setup_file() {
    build collectives
}

# ranks JQ-EXPRESSION SOURCE
ranks() {
    ompi-timed ranks "$2" --format jsonl | jq -r "$1"
}

# bats test_tags=pmls
@test "a site's default observes the job under its own PML, and monitoring counts the same" {
    needs jq
    unset OMPI_MCA_btl
    OMPI_MCA_btl_timed_enable=1 mpi -n 4 --mca pml_monitoring_enable 1 --mca pml_monitoring_enable_output 3 \
        --mca pml_monitoring_filename witness collectives overlap 2>errors
    run -1 grep -e unobserved -e 'pml ob1' errors
    is "$(ranks '"\(.rank) \(.state) \(.pml)"' --dir="$RINGS")" {0..3}" finished $TIMED_PML"
    under ob1 || is "$(ranks '"\(.unexpected) \(.max_unexpected)"' --dir="$RINGS" | uniq)" 'null null'
    read_table messages
    is "$(tally 1 'sender, receiver')" \
        "$(awk '$1 == "E" { print $6, $2, $3 }' witness.*.prof | sort -k 2)"
    (($(count 'call == "MPI_Ibcast"') == 450))
}

# Open MPI 5 initialises no BTL there.
@test "under ucx too, a rank learns the job's directory from rank 0" {
    needs_ompi pml:ucx
    mkdir a
    # Rank 1's program loses its parent, as if it ran on another host, and the shell awaits its end.
    # shellcheck disable=SC2016
    TIMED_PML=ucx mpi -n 2 -wdir a --mca btl_timed_record run sh -c '[ $PMIX_RANK = 1 ] || exec traffic
        (sh -c "sleep 0.2; exec traffic" &) | cat'
    is "$(ls run/*)" 0.timed 1.timed
}

exports_have_every_message() {
    local name
    for name in messages calls fragments gaps; do
        ompi-timed $name run --format jsonl >$name.jsonl
    done
    ompi-timed export run --format perfetto -o t.json
    ompi-timed export run --format otf2 -o t
    is "$("$TIMED_SOURCE/test/export/check.py" perfetto t.json)" "$(wc -l <messages.jsonl)"
    is "$("$TIMED_SOURCE/test/export/check.py" otf2 t)" "$(grep -vc '"tag":-' messages.jsonl)"
}

# series NAME: the sum of those in the file `metrics`.
series() {
    awk -v name="^ompi_timed_$1[{ ]" '$0 ~ name { sum += $NF } END { printf "%.0f\n", sum }' metrics
}

metrics_have_every_message() {
    start ompi-timed serve --listen 0 run 2>serve.log
    eventually grep -q serving serve.log
    scrape() {
        curl -sf "$(grep -o 'http://.*' serve.log)" >metrics && grep -q 'job_running.* 0$' metrics
    }
    eventually scrape
    is "$(series job_sent_messages_total) $(series job_received_messages_total)" "$1 $1"
    under ob1 || run -1 grep '^ompi_timed_rank_unexpected' metrics
}

# bats test_tags=once,pmls
@test "top, the report, the exports and the metrics have every message of two hosts" {
    needs jq curl otf2-print
    two_hosts -r 10gbit recorded 2 traffic pingpong:200:8 pingpong:3:500000 barrier
    ompi-timed messages run --format csv >rows.csv
    is "$(tally 'tag >= 0 && delivered_ns' 'sender, bytes')" '3 0 500000' '200 0 8' '3 1 500000' '200 1 8'

    COLUMNS=200 ompi-timed top --peers 0 --totals run >snapshot
    cat snapshot
    grep -E "^ *1 +hostB .* $(count 'sender == 0') .* $(count 'sender == 1') " snapshot
    report run
    holds '.coverage | all(.hole | not)'
    holds '.findings | all(.kind != "unexpected-queue")'
    holds "[.sizes[] | select(.network).count] | add == $(count 1)"
    under ob1 || holds '.coverage | any(.kind == "arrivals")'
    exports_have_every_message
    metrics_have_every_message "$(count 1)"

    # The messages alone must bring back a clock that is far off.
    rows 1 'message, tag, bytes, !delivered_ns' | sort >truth
    "$TIMED_BUILD/test/fake/skew" -5000000000 0 run/*/1.timed
    ompi-timed messages run --format csv >rows.csv
    rows 1 'message, tag, bytes, !delivered_ns' | sort | diff truth -
    every 1 'issued_ns <= delivered_ns'
    is "$(ranks 'select(.rank == 1) | .clock_offset_ns / 1e8 | round' run)" -50
}

# bats test_tags=pmls
@test "following the job, and --since, give the messages of a whole read" {
    start timeout 100 ompi-timed messages --dir "$RINGS" --follow --format csv >followed
    launch 2 --mca btl_timed_record run traffic pingpong:20000:8
    wait "$started"
    same_since messages 90%
    (($(wc -l <followed) > 40000))
    cmp <(sort whole.csv) <(sort followed)
}

# bats test_tags=pmls
@test "top counts large messages at level fragments" {
    launch 2 --mca btl_timed_level fragments --mca btl_timed_record run traffic pingpong:100:100000
    ompi-timed top --totals run | tee snapshot
    grep -E ' in 20[0-9] messages' snapshot
}

# bats test_tags=pmls
@test "a long queue of unexpected messages is found only where the PML shows the queue" {
    needs jq
    launch 2 --mca btl_timed_record run traffic 0/send:400:8 barrier sleep:300 1/send:400:8
    report run
    if under ob1; then
        holds '.findings | any(.kind == "unexpected-queue")'
    else
        holds '.findings | all(.kind != "unexpected-queue")'
    fi
}

# Release 0.1.0 refuses a ring whose version is above 1.
# bats test_tags=pmls
@test "only ob1's rings without calls are in the version that release 0.1.0 reads" {
    local version=2
    ! under ob1 || version=1
    OMPI_MCA_btl_timed_level=fragments launch 2 traffic barrier
    is "$(find "$RINGS" -type f -size +30k -exec od -An -tu4 -j8 -N4 {} \; | tr -d ' ')" $version $version
}
