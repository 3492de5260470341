#!/usr/bin/env bats
# ompi-timed profile against a program whose calls are known and against a PMPI tool, and that
# program's sites in top, the report and the exports.
# shellcheck disable=SC2154 # mpi/jobs.bash sets $started, and bats $stderr.

load helpers
load mpi/jobs
load report/report

NAMES=$TIMED_SOURCE/test/names
ODD=$'=<b>"{}",%41\t\n\e[31m.c:5'
ODD_ESCAPED='=<b>"{}",%41\x09\x0a\x1b[31m.c:5'

line() {
    echo "late.c:$(grep -n -- "$1" "$NAMES/late.c" | cut -d: -f1)"
}

shows_wait() {
    ompi-timed top --dir "$RINGS" --waits --interval 50ms >waits
    grep -F "$ODD_ESCAPED odd" waits | grep -E '^ *0 MPI_Barrier +1 +computing'
}

# One job serves the tests that follow. What is asked of it while it runs stays in files.
record_late() {
    cd "$BATS_FILE_TMPDIR" || return
    [[ ! -e recorded ]] || return 0
    "${OMPI_BINDIR:+$OMPI_BINDIR/}mpicc" -g "$NAMES/late.c" -o late
    ompi-timed profile --dir "$RINGS" --follow --timeout 30s --format csv >followed.csv 3>&- &
    local follower=$!
    start mpi -n 2 --mca btl_timed_record run ./late
    eventually shows_wait
    COLUMNS=200 ompi-timed top --dir "$RINGS" --interval 50ms >ranks
    ompi-timed profile --dir "$RINGS" --format jsonl >live.jsonl 2>live.err
    touch go
    wait "$started"
    wait $follower
    rm late
    touch recorded
}

# profile FILTER OPTION...: of jq, for each row.
profile() {
    ompi-timed profile run --format jsonl "${@:2}" | jq -r "$1"
}

@test "calls that are not redirected have the right count, or none" {
    "${OMPI_BINDIR:+$OMPI_BINDIR/}mpicc" -g -fno-plt "$NAMES/parts.c" -o loose
    "${OMPI_BINDIR:+$OMPI_BINDIR/}mpicc" -g "$NAMES/parts.c" -o whole
    for program in whole:5 loose:null; do
        rm -rf run
        mpi -n 2 --mca btl_timed_record run "./${program%:*}"
        is "$(profile '"\(.api) \(.count)"' --by api --call sendrecv,startall --rank 0 | sort)" \
            'MPI_Sendrecv 15' "MPI_Startall ${program#*:}"
    done
    ompi-timed profile run 2>&1 | grep 'seen only in parts'
}

# bats test_tags=pmls
@test "profile counts the program's calls by site, function and rank, live and recorded" {
    record_late
    is "$(profile '"\(.api) \(.function) \(.site) \(.ranks) \(.count) \(.bytes)"' --call sendrecv,send,test,iprobe | sort)" \
        "MPI_Iprobe poll_in_turn $(line MPI_Iprobe) 2 1000 0" "MPI_Send send_late $(line 'MPI_Send(') 1 3 300" \
        "MPI_Sendrecv exchange $(line MPI_Sendrecv) 1 3 300" "MPI_Test poll_in_turn $(line MPI_Test) 2 1000 0"
    is "$(profile '"\(.api) \(.site) \(.ranks) \(.count)"' --by ' API' --call barrier,irecv,wait | sort)" \
        'MPI_Barrier null 2 4' 'MPI_Irecv null 2 2' 'MPI_Wait null 2 2'
    is "$(profile '"\(.rank) \(.count)"' --by rank | sort)" '0 1011' '1 1014'
    is "$(profile .count --rank 1 --call test)" 500

    # Times are those of the calls table, in every view.
    ompi-timed calls run --relative --format jsonl >calls.jsonl
    is "$(profile '"\(.time_ns) \(.max_ns) \(.mean_ns)"' --call sendrecv)" "$(jq -sr '
        map(select(.api == "MPI_Sendrecv") | .end_ns - .begin_ns) | (length / 3) as $parts |
        [_nwise($parts) | add] | "\(add) \(max) \(add / 3 | floor)"' calls.jsonl)"
    for by in site api rank; do
        ompi-timed profile run --by $by --format jsonl 2>$by.err >$by.jsonl
        jq -se 'map(-.time_ns) == (map(-.time_ns) | sort) and all(.mean_ns <= .max_ns and .max_ns <= .time_ns)' $by.jsonl
        jq -s 'map(.time_ns) | add' $by.jsonl
    done | grep -v true | uniq | wc -l | grep -x 1
    grep -E 'MPI took [0-9.]+ % of the run: .* over 2 ranks, in 2,025 calls' site.err
    is "$(profile .share_ppm --by rank --rank 0)" "$(jq -s --slurpfile rows rank.jsonl 'map(select(.rank == 0)) |
        ($rows[] | select(.rank == 0).time_ns) * 1e6 / ((map(.end_ns) | max) - (map(.begin_ns) | min)) | round' calls.jsonl)"

    # A span within one call has that part of it.
    from=$(jq -s 'map(select(.api == "MPI_Sendrecv")) | max_by(.end_ns - .begin_ns).begin_ns + 1000' calls.jsonl)
    is "$(profile '"\(.api) \(.count) \(.time_ns) \(.share_ppm)"' --rank 0 --since "${from}ns" --until "$((from + 1000000))ns")" \
        'MPI_Sendrecv 1 1000000 1000000'

    diff <(ompi-timed profile run --format csv) followed.csv
    grep 'still running' live.err
    jq -se --arg odd "$ODD" 'any(.site == $odd and .ranks == 1 and .count == 1 and .time_ns > 0)' live.jsonl
}

# bats test_tags=once
@test "a span has its part of a loop of tests, and only the ranks that were there" {
    record_late
    ompi-timed calls run --relative --format jsonl >calls.jsonl
    # The middle of what a row of tests and a row of probes have in common.
    jq -s 'map(select(.rank == 0 and .count > 1)) |
        [(.[] | select(.api == "MPI_Test")) as $test | .[] | select(.api == "MPI_Iprobe") | [$test, .] |
            {rows: ., from: (map(.begin_ns) | max), to: (map(.end_ns) | min)}] | max_by(.to - .from) |
        ((.to - .from) / 4 | floor) as $edge | .from += $edge | .to -= $edge' calls.jsonl >span.json
    span=(--since "$(jq .from span.json)ns" --until "$(jq .to span.json)ns")
    count=$(jq '(.to - .from) as $span | .rows[0] | [.count * $span / (.end_ns - .begin_ns) | round, 1] | max' span.json)
    is "$(profile '"\(.count) \(.max_ns)"' --rank 0 --call test "${span[@]}" 2>said)" "$count null"
    grep estimates said
    # The rows overlap, so the report adds their shares, and counts a wait only once.
    report run "${span[@]}"
    inside=$(profile .time_ns --rank 0 "${span[@]}" | jq -s add)
    expected=$(jq "(.to - .from) as \$span | if $inside < \$span / 4 then $inside else \$span end" span.json)
    holds ".ranks[] | select(.rank == 0).mpi - $expected | fabs < 3"

    read -r early from to < <(jq -sr 'map(select(.api == "MPI_Finalize")) | sort_by(.end_ns) |
        "\(.[0].rank) \(.[0].end_ns + 1) \(.[1].end_ns - 1)"' calls.jsonl)
    is "$(profile "select(.rank == $early).share_ppm" --by rank --since "${from}ns" --until "${to}ns")" null

    # MPI_Init begins before the job's start.
    init=$(jq -s 'map(.begin_ns) | min' calls.jsonl)
    ((init < 0))
    is "$(ompi-timed calls run --since "${init}ns" --until "${init}ns" --format jsonl | jq -r .api)" MPI_Init
    diff <(ompi-timed profile run --since -1h --format csv) followed.csv
}

# bats test_tags=once
@test "a rank that was killed while it computed has no share" {
    "${OMPI_BINDIR:+$OMPI_BINDIR/}mpicc" "$NAMES/killed.c" -o killed
    OMPI_MCA_odls_base_sigkill_timeout=0 run -3 mpi -n 2 --mca btl_timed_record run ./killed
    is "$(profile '"\(.rank) \(.share_ppm | type)"' --by rank 2>said | sort)" '0 number' '1 null'
    grep 'share is unknown' said
    is "$(profile .share_ppm | uniq)" null
    # Until its last call it is known to have lived.
    until=$(ompi-timed calls run --rank 1 --call barrier --columns end_ns --format csv | tail -n 1)
    is "$(profile '.share_ppm | type' --by rank --until "$until")" number number
}

# bats test_tags=once
@test "profile refuses a wrong call, and says when there is nothing to sum" {
    record_late
    run -2 ompi-timed profile run --by line
    [[ $output == *site*api*rank* ]]
    run -2 ompi-timed profile run --by rank --call send
    run -1 ompi-timed profile run --rank 5
    [[ $output == *'none of the ranks'* ]]
    run -1 ompi-timed profile run --since 1h
    [[ $output == *'no records between'* ]]

    # An old recording has no sites.
    tar -xf "$TIMED_SOURCE/test/fixtures/version-1.tar.xz" -C "$BATS_TEST_TMPDIR"
    cd "$BATS_TEST_TMPDIR"
    is "$(profile '"\(.api) \(.site) \(.count)"' | sort)" \
        "$(awk -F, 'NR > 1 { n[$2] += $8 } END { for (call in n) print call, "null", n[call] }' calls.csv | sort)"
}

# bats test_tags=pmls
@test "messages and the report name both ends' lines, and the advice is for MPI_Sendrecv" {
    record_late
    is "$(ompi-timed messages run --call sendrecv,send --columns sender,api,function,site,recv_site --format csv | sort -u)" \
        "0,MPI_Sendrecv,exchange,$(line MPI_Sendrecv),$(line MPI_Recv)" \
        "1,MPI_Send,send_late,$(line 'MPI_Send('),$(line MPI_Sendrecv)" sender,api,function,site,recv_site
    is "$(ompi-timed calls run --call sendrecv,send --format jsonl | jq -r 'select(.message) | "\(.message) \(.tag)"' | sort)" \
        "$(ompi-timed messages run --call sendrecv,send --format jsonl | jq -r '"\(.message) \(.tag)"' | sort)"

    # However long rank 0 was kept at the end is left out.
    report run --until "$(ompi-timed calls run --call ssend --columns end_ns --format csv | tail -n 1)"
    says imbalance "most of all in MPI_Sendrecv at $(line MPI_Sendrecv) in exchange" \
        "^Rank 1 has more work .* before MPI_Send at $(line 'MPI_Send(') in send_late"
    holds ".findings[] | select(.kind == \"imbalance\") | .site == \"$(line 'MPI_Send(')\" and
        (.advice | any(test(\"MPI_Sendrecv\")) and all(test(\"MPI_Irecv|MPI_Wait\") | not))"
    is "$(data '.sites[] | select(.function == "exchange") | "\(.call) \(.count)"')" 'MPI_Sendrecv 3'
}

# bats test_tags=once
@test "top, the report and both exports have the sites, and an odd name stays text" {
    needs otf2-print
    record_late
    grep -F "Barrier   $ODD_ESCAPED" ranks
    ompi-timed profile run >table
    grep -F "$ODD_ESCAPED" table
    ompi-timed profile run --format csv | grep -F "MPI_Barrier,odd,\"'=<b>\"\"{}\"\","
    report run
    is "$(data '.sites[] | select(.function == "odd").site')" "$ODD_ESCAPED"
    if grep -F '=<b>' page.html; then false; fi

    ompi-timed export run -o trace.json
    diff <(jq -c '.traceEvents[] | select(.cat == "call").args | [.api, .function, .site]' trace.json | sort) \
        <(ompi-timed calls run --format jsonl | jq -c '[.api, .function, .site]' | sort)
    diff <(jq -c '.traceEvents[] | select(.cat == "message" and .ph == "X").args | [.message, .site]' trace.json | sort) \
        <(ompi-timed messages run --format jsonl | jq -c '[.message, .site], [.message, .recv_site]' | sort)
    ompi-timed export run -o trace.otf2
    otf2-print -Werror trace.otf2/traces.otf2 >events
    is "$(grep -c "\"MPI_Sendrecv\".*\"exchange\".*\"$(line MPI_Sendrecv)\"" events)" \
        "$(ompi-timed calls run --format csv | grep -c ,MPI_Sendrecv,exchange,)"
    is "$(grep -cF "$ODD_ESCAPED" events)" 2
    if grep $'\e' table waits ranks events trace.json; then false; fi
}

# witnessed SLACK-NS RANKS PROGRAM [ARG...]: see compare.awk.
witnessed() {
    cc -O2 -shared -fPIC -o witness.so "$NAMES/pmpi-witness.c"
    MPI_TIMEOUT=600 mpi -n "$2" --mca btl_timed_record run env LD_PRELOAD="${LD_PRELOAD:+$LD_PRELOAD:}$PWD/witness.so" "${@:3}" >log
    ompi-timed profile run --by api --format csv >profile.csv
    awk -v slack_ns="$1" -v poll_ns="500${TIMED_SANITIZED:+0}" -f "$NAMES/compare.awk" pmpi.* profile.csv
}

# In a run this short, one loss of the core between the witness's clock and ours is over 5 %.
# bats test_tags=alone,once
@test "LAMMPS's profile is a PMPI tool's" {
    needs_application lmp
    sed 's/^run .*/run 300/' "$TIMED_SOURCE/test/messages/melt.lammps" >melt.lammps
    witnessed 2e7 4 lmp -in melt.lammps
}

# bats test_tags=alone,once
@test "HPC Challenge's profile is a PMPI tool's" {
    needs_application hpcc
    cp "$TIMED_SOURCE/test/mpi/hpccinf.txt" .
    witnessed 2e7 2 hpcc
}

# bats test_tags=alone,pmls,slow
@test "a long run of LAMMPS on four ranks has a PMPI tool's times" {
    needs_application lmp
    witnessed 0 4 lmp -in "$TIMED_SOURCE/contrib/bench/melt.lammps"
}

# bats test_tags=alone,pmls,slow
@test "a long run of HPC Challenge on four ranks has a PMPI tool's times" {
    needs_application hpcc
    sed 's/^200 /1000/; s/^1\( *of one row\)/2\1/' "$TIMED_SOURCE/test/mpi/hpccinf.txt" >hpccinf.txt
    witnessed 0 4 hpcc
}
