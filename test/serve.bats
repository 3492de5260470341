#!/usr/bin/env bats
# ompi-timed serve, with promtool and Prometheus as the witnesses.

# shellcheck disable=SC2154 # serving sets $url.

load helpers
load fake/helpers
load live/live

CONTRIB=$TIMED_SOURCE/contrib/prometheus

# promtool accepts the last scrape, and no series is in it twice.
# shellcheck disable=SC2094
valid() {
    promtool check metrics <metrics &&
        is "$(grep -v '^#' metrics | sed 's/ [^ ]*$//' | sort | uniq -d)" ''
}

@test "it listens on loopback, serves nothing but metrics, and stops when told" {
    needs curl promtool
    start ompi-timed serve 2>serve.log
    exporter=$! url=http://127.0.0.1:9877/metrics
    eventually scrape_has 'running_jobs 0' 'lost_records_total 0'
    valid
    is "$(ss -Hltn 'sport = 9877' | awk '{ print $4 }')" 127.0.0.1:9877
    code() {
        curl -s --path-as-is -o body -w '%{http_code}' "$@"
    }
    for path in / /metrics/ /metrics/../serve.log /serve.log; do
        is "$(code "${url%/*}$path")" 404
    done
    is "$(code "$url?x=1") $(code -I "$url") $(code -X DELETE "$url")" '200 200 405'
    is "$(code -d x "$url") $(code -H "X: $(printf %9000s x | tr ' ' x)" "$url")" '413 400'

    # A client that says nothing holds up nobody.
    exec 5<>/dev/tcp/127.0.0.1/9877
    scrape_has 'running_jobs 0'
    run -1 ompi-timed serve
    [[ $output == *"port 9877: Address already in use"* ]]
    kill "$exporter"
    ended "$exporter"
}

@test "wrong calls are refused by name" {
    for address in 127.0.0.1 127.0.0.1:65536 127.0.0.1: ::1:80 http://127.0.0.1:80 '[::1]'; do
        refused "--listen takes ADDR:PORT" serve --listen "$address"
    done
    refused "needs an address: 127.0.0.1:80 for this host" serve --listen :80
    refused "--max-jobs takes a whole number" serve --max-jobs -1
    run -1 ompi-timed serve --listen 0 --dir nowhere
    [[ $output == *"cannot read nowhere"* ]]
    run -1 ompi-timed serve --listen 0 rings
    [[ $output == *"there is no recording in rings"* ]]
}

@test "jobs come and go, and the host's counters outlast them" {
    serving --linger 0
    live a 0 slurm=12.0 send=3 control=1 pause send=2 end
    eventually scrape_has 'running_jobs 1' 'job_info\{mpi_job="a",program="app",slurm_job="12.0"\} 1' \
        'job_sent_bytes_total\{mpi_job="a",rail="eth0",class="data"\} 300' \
        'rank_sent_bytes_total\{mpi_job="a",rank="0"\} 400'
    valid
    rank b 0 send=10 keep
    touch go
    eventually scrape_has 'running_jobs 0' 'jobs_total 2' 'message_size_bytes_count\{rail="eth0"\} 15' \
        'sent_bytes_total\{rail="eth0",class="data"\} 1500'
    run ! grep mpi_job= metrics

    # Kept rings count once, and a later job of the same id is another job.
    rm rings/*
    rank b 0 skew=1000 send=1 keep
    eventually scrape_has 'running_jobs 0' 'jobs_total 3' 'sent_bytes_total\{rail="eth0",class="data"\} 1600'
}

@test "a restart does not count a job's past for the host again" {
    rank kept 0 send=5 keep
    live a 0 send=3 pause send=2 end
    serving
    touch go
    eventually scrape_has 'job_running\{mpi_job="a"\} 0' 'sent_bytes_total\{rail="eth0",class="data"\} 200' \
        'job_sent_bytes_total\{mpi_job="a",rail="eth0",class="data"\} 500' \
        'job_sent_messages_total\{mpi_job="kept",comm="MPI_COMM_WORLD"\} 5'
}

@test "lost records, unobserved ranks and unreadable jobs are counted" {
    rank lossy 0 capacity=64 send=164 keep
    serving
    live a 0 host_ranks=3 bypass=ucx pause end
    rank newer 0 version=99 keep
    rank damaged 0 garbage=1 keep
    eventually scrape_has 'ranks\{state="unobserved"\} 1' 'ranks\{state="missing"\} 2' \
        'job_running\{mpi_job="lossy"\} 0' 'read_errors_total 1' \
        'job_sent_bytes_total\{mpi_job="lossy",rail="eth0",class="data"\} 16400'
    valid
    is "$(grep -c 'job newer is left out' serve.log)" 1
    scrape_has 'job_lost_records_total\{mpi_job="lossy"\} 100' 'job_sent_messages_total.*lossy.* 64'
}

@test "a rank whose rails are unobserved has no count of bytes" {
    serving
    live a 0 unseen=1 pause end
    live b 0 send=1 pause end
    eventually scrape_has 'ranks\{state="unobserved"\} 1' 'rank_sent_bytes_total\{mpi_job="b".* 100' \
        'rank_call_seconds_total\{mpi_job="a".*'
    run ! scrape_has '(rank|job)_sent_bytes_total\{mpi_job="a".*'
}

@test "the number of series is bounded, and what is left out is counted" {
    serving --max-jobs 2 --max-ranks 3
    local i rails=()
    for i in {1..40}; do
        rails+=("route=rail$i" send=1)
    done
    for i in a:0 a:1 b:0 b:1 c:0; do
        live "${i%:*}" "${i#*:}" host_ranks=2 "${rails[@]}" pause end
    done
    eventually scrape_has 'running_jobs 3' 'omitted_jobs 1' 'omitted_ranks 2' \
        'sent_bytes_total\{rail="other",class="data"\} 12500'
    valid
    is "$(grep -c '^ompi_timed_job_info' metrics) $(grep -c '^ompi_timed_rank_sent' metrics)" '2 3'
    is "$(grep -c '^ompi_timed_sent_bytes' metrics) $(sum sent_bytes_total)" '34 20000'
    touch go
    for i in {1..20}; do
        rank "short$i" 0 send=1 keep
    done
    eventually scrape_has 'jobs_total 23' 'running_jobs 0'
    is "$(grep -c '^ompi_timed_job_info' metrics) $(sum sent_bytes_total)" '2 22000'
}

@test "a recording's counts agree with the tables, and names stay text" {
    needs_mpi
    needs jq
    local name steps=(ring=5 bytes=300000 ring=2 bytes=10)
    for name in "${HOSTILE[@]}" '\x1b[2J\x1b]0;x\x07' '' 'comm-7'; do
        steps+=("name=$name" ring=1)
    done
    ln -s "$(command -v talk)" 'a"b'
    mpi -n 3 --mca btl_timed_wrap tcp --mca btl_timed_record run './a"b' "${steps[@]}"
    serving run
    scrape_has 'job_info.*program="a\\"b".* 1' 'job_sent_messages_total.*comm="<script>"\} 3' \
        'job_sent_messages_total.*comm="=1\+1"\} 3' 'job_sent_messages_total.*comm="a,\\"b\\""\} 3' \
        'job_sent_messages_total.*comm="\\\\x1b\[2J\\\\x1b\]0;x\\\\x07"\} 6' \
        'job_sent_messages_total.*comm="\\\\\\\\x0a\} 1\\\\xff%s"\} 3' \
        'job_sent_messages_total.*comm="unnamed"\} [0-9]+'
    valid
    table() {
        ompi-timed "$1" run --format jsonl | jq -s "$2"
    }
    for name in job_{sent,received}_messages_total message_size_bytes_count; do
        is "$(sum "$name")" "$(table messages length)"
    done
    for name in job_{sent,received}_payload_bytes_total message_size_bytes_sum; do
        is "$(sum "$name")" "$(table messages 'map(.bytes) | add')"
    done
    is "$(sum job_unexpected_messages_total)" "$(table messages 'map(.unexpected) | add')"
    is "$(sum sent_bytes_total)" "$(table fragments 'map(select(.op != "recv").bytes) | add')"
    is "$(sum wire_delay_seconds_count)" "$(table fragments 'map(select(.wire_ns)) | length')"
    is "$(sum calls_total)" "$(table calls 'map(.count) | add')"
    is "$(sum gap_seconds_count)" "$(table gaps length)"
    scrape_has "message_size_bytes_bucket\{rail=\"lo\",le=\"262144\"\} $(($(table messages length) - 6))"
}

@test "a hung job shows its wait and its unexpected queue" {
    serving
    in_background -n 2 talk early=7 late=go
    # The barrier's message is an eighth if it came while rank 1 was still in MPI.
    eventually scrape_has 'job_longest_wait_seconds.* (0\.[2-9]|[1-9])[0-9.]*' \
        'rank_wait_seconds.*rank="1"\} 0' 'rank_unexpected_queue_messages.*rank="1"\} [78]'
}

@test "the manual has every metric, and systemd accepts the unit" {
    needs systemd-analyze
    serving
    scrape_has
    # shellcheck disable=SC2016
    is "$(sed -n 's/^# TYPE ompi_timed_//p' metrics | sort)" \
        "$(sed -nE 's/^\| `([a-z_]+)` \| (counter|gauge|histogram) .*/\1 \2/p' \
            "$TIMED_SOURCE/docs/metrics.md" | sort)"
    sed "s|^ExecStart=|&$STAGED_BINDIR/|" "$CONTRIB/ompi-timed.service" >ompi-timed.service
    is "$(systemd-analyze verify --man=no ./ompi-timed.service 2>&1 | grep ompi-timed)" ''
}

# ask QUERY: its values from Prometheus, with Grafana's variables filled in.
ask() {
    local query=$1
    query=${query//\$__rate_interval/2s} query=${query//\$__range/10m}
    query=${query//\$instance/${instance:-.*}} query=${query//\$mpi_job/.*}
    curl -sf http://127.0.0.1:9090/api/v1/query --data-urlencode "query=$query" |
        jq -r '.data.result[].value[1]'
}

panel() {
    ask "$(jq -r --arg title "$1" '.panels[] | select(.title == $title).targets[0].expr' dashboard.json)"
}

panel_is() {
    is "$(panel "$1")" "${@:2}"
}

# Each query gives a number, and those of throughput more than 0 for each host's two rails.
panels_move() {
    local query
    while read -r query; do
        ask "$query" | grep -q '^[0-9]' || { echo "No number from $query" && return 1; }
    done < <(jq -r '.panels[].targets[].expr' dashboard.json)
    is "$(panel 'Throughput by rail' | grep -c '^[1-9]')" 4
}

scraped_cluster() {
    export OMPI_MCA_btl_timed_dir=/dev/shm
    on-host hostA 'ompi-timed serve --listen 10.77.0.1:9877' &
    on-host hostB 'ompi-timed serve --listen 10.77.0.2:9877' &
    prometheus --config.file=prometheus.yml --storage.tsdb.path=data \
        --web.listen-address=127.0.0.1:9090 2>prometheus.log &
    eventually curl -sf -o /dev/null http://hostA:9877/metrics
    eventually curl -sf -o /dev/null http://hostB:9877/metrics
    mpi -H hostA:2,hostB:2 --map-by node --mca btl_timed_record run talk bytes=300000 ring=10 \
        bytes=5000 beat=go &
    local job=$!
    eventually panel_is 'Running jobs' 1
    eventually panels_move
    touch go
    wait $job
    eventually panel_is 'Running jobs' 0

    ompi-timed messages run --format jsonl >messages.jsonl
    panel_is 'Payload by job' "$(jq -s 'map(.bytes) | add' messages.jsonl)"
    panel_is 'Messages by job' "$(wc -l <messages.jsonl)"
    panel_is 'Bytes by job' "$(ompi-timed fragments run --format jsonl |
        jq -s 'map(select(.op != "recv").bytes) | add')"
    instance=hostB panel_is 'Payload by job' \
        "$(jq -s 'map(select(.sender % 2 == 1).bytes) | add' messages.jsonl)"
    panel_is 'Lost records' 0
    panel_is 'Unobserved ranks' 0

    # The kernel counts the same bytes, and TCP's headers.
    local ours device
    ours=$(ask 'sum(ompi_timed_sent_bytes_total{instance="hostA",rail="rail0"})')
    device=$(</sys/class/net/rail0/statistics/tx_bytes)
    echo "timed $ours, rail0 $device"
    ((ours > 6000000 && ours < device && device < ours * 12 / 10))
}

# bats test_tags=alone
@test "Prometheus scrapes two hosts during a job, and the dashboard has the job's bytes" {
    needs_mpi
    needs prometheus promtool curl jq
    promtool check config "$CONTRIB/prometheus.yml"
    cp "$CONTRIB/alerts.yml" .
    sed 's/node1/hostA/; s/node2/hostB/; s/15s/250ms/' "$CONTRIB/prometheus.yml" >prometheus.yml
    cp "$CONTRIB/dashboard.json" .
    two_hosts scraped_cluster
}
