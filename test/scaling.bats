#!/usr/bin/env bats
# A reader's work follows the records, and its memory has a bound. contrib/bench/scaling has times.

load helpers
load fake/helpers

# record DIR STRAIN...
record() {
    mpi -n 2 --mca btl timed,self --mca btl_timed_record "$1" "$MPI_PROGRAMS/strains" "${@:2}"
}

instructions() {
    valgrind -q --tool=callgrind --callgrind-out-file=counts ompi-timed "$@" >rows &&
        sed -n 's/^totals: //p' counts
}

# grows_twelvefold STRAIN SIZE
grows_twelvefold() {
    [[ -z ${TIMED_SANITIZED:-} ]] || skip "valgrind cannot run ASan's programs"
    needs valgrind
    local small large
    record small "$1" $(($2 / 10))
    record large "$1" "$2"
    small=$(instructions messages small --format csv)
    large=$(instructions messages large --format csv)
    echo "$small and $large instructions"
    (($(wc -l <rows) > $2 && large <= 12 * small))
}

serving() {
    needs curl
    start ompi-timed serve --listen 0 "$@" 2>serve.log
    exporter=$!
    eventually grep -q serving serve.log
    url=$(grep -o 'http://.*' serve.log)
}

# metric SERIES
metric() {
    curl -sf "$url" | awk -v series="^ompi_timed_$1" '$1 ~ series { sum += $2 } END { print sum }'
}

# small MEGABYTES: the exporter has never had more.
small() {
    local peak
    peak=$(awk '/VmHWM/ { print $2 }' "/proc/$exporter/status")
    echo "$peak KiB"
    [[ -n ${TIMED_SANITIZED:-} ]] || ((peak * 1024 < $1 * 1000000))
}

@test "reading is linear in outstanding large messages" {
    grows_twelvefold offers 5000
}

@test "reading is linear in receives that go against the order of tags" {
    grows_twelvefold reverse 8000
    # The first message of each tag is received from the last tag down, and the second ones after.
    is "$(awk -F, 'NR == 1 { for (i = 1; i <= NF; i++) at[$i] = i } NR > 1 && $at["tag"] >= 0 {
        print $at["delivered_ns"], $at["tag"], $at["bytes"] }' rows | sort -s -k1,1 | cut -d' ' -f2-)" \
        "$(seq -f '%.0f 4' 3999 -1 0 && seq -f '%.0f 5' 0 3999)"
}

@test "serve keeps none of a window's messages" {
    ((OMPI_MAJOR == 4)) || skip "only Open MPI 4 has osc pt2pt"
    OMPI_MCA_osc=pt2pt record run puts 40000
    serving run
    (($(metric job_sent_messages_total) > 80000))
    small 20
    is "$(metric given_up_rows_total)" 0
}

@test "past its limit serve stays small and counts, where a table gives up nothing" {
    rank a 0 capacity=262144 peer=0 send=160000 keep
    serving
    sent_all() {
        [[ $(metric job_sent_messages_total) == 160000 ]]
    }
    eventually sent_all
    small 50
    is "$(metric 'job_given_up_rows_total.*messages')" $((160000 - 65536))
    run -0 --separate-stderr ompi-timed messages --format csv
    # shellcheck disable=SC2154
    [[ $stderr != *"given up"* ]]
}

@test "every command says how many messages it gave up" {
    rank a 0 capacity=2097152 peer=0 send=$(((1 << 20) + 7)) keep
    for command in 'messages --rank 5' top 'export -o trace --until 1us' 'report -o page.html'; do
        # shellcheck disable=SC2086
        ompi-timed $command >out 2>said || true
        grep -q '7 messages were given up' said
    done
    grep -q '7 messages were given up' page.html
}

@test "clients that read no reply cost serve little, and others are served" {
    serving
    python3 - "${url//[!0-9:]/}" <<'PYTHON'
import socket
import sys

request = b"GET /metrics HTTP/1.1\r\nHost: here\r\n\r\n"
endless_chunk_size = request[:-2] + b"Transfer-Encoding: chunked\r\n\r\n"
for first, more in ((b"", request * 1000), (endless_chunk_size.replace(b"GET", b"POST"), b"0" * 40000)):
    with socket.create_connection(("127.0.0.1", int(sys.argv[1].split(":")[-1])), 20) as client:
        try:
            client.sendall(first)
            for _ in range(2000):
                client.sendall(more)
        except ConnectionError:
            continue
        sys.exit("It took 70 MB of requests.")
PYTHON
    small 20
    # Requests that share a connection are still answered.
    is "$(curl -s -o first -o second -w '%{http_code} %{num_connects}\n' "$url" "$url")" '200 1' '200 0'
}

@test "unread replies have a bound over all clients, which lifts when they go" {
    "$TIMED_BUILD/test/fake/generate" run 1024 1 1024
    serving run --max-ranks 1024
    python3 - "$url" <<'PYTHON'
import socket
import subprocess
import sys

url = sys.argv[1]
clients = []
while subprocess.run(["curl", "-sf", "-o", "/dev/null", url]).returncode == 0:
    assert len(clients) < 100, "It keeps every reply."
    for _ in range(10):
        clients.append(socket.socket())
        clients[-1].setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, 500)
        clients[-1].connect(("127.0.0.1", int(url.split(":")[-1].split("/")[0])))
        clients[-1].sendall(b"GET /metrics HTTP/1.1\r\nHost: here\r\n\r\n" * 50)
PYTHON
    eventually curl -sf -o /dev/null "$url"
}
