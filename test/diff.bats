#!/usr/bin/env bats
# ompi-timed diff. Its recordings are described in diff/record.

load helpers
load fake/helpers

PATH=$TIMED_BUILD/test/fake:$PATH

setup_file() {
    tar -xf "$TIMED_SOURCE/test/fixtures/steps.tar.xz" -C "$BATS_FILE_TMPDIR"
    tar -xf "$TIMED_SOURCE/test/fixtures/version-1.tar.xz" -C "$BATS_FILE_TMPDIR" run
    export RUNS=$BATS_FILE_TMPDIR
    unset COLUMNS
}

# compare A B: the runs of those names, as text and out.json.
compare() {
    ompi-timed diff "$RUNS/$1" "$RUNS/$2" >text
    ompi-timed diff "$RUNS/$1" "$RUNS/$2" --format json >out.json
    cat text
    (($(LC_ALL=C.UTF-8 wc -L <text) <= 80))
    [[ $(tr '\n' ' ' <text) == "$(jq -r .headline out.json) "* ]]
    holds '.change_ns == null or .change_ns == ([.causes[].change_ns] | add // 0)'
}

holds() {
    jq -e "$1" out.json >/dev/null || { echo "Not true: $1" && false; }
}

# leads PATTERN: of the headline.
leads() {
    holds ".headline | test(\"$1\")"
}

@test "two runs of the same thing differ only by noise" {
    compare sound again
    leads '^B took as long as A to within noise, [0-9]+ ms against [0-9]+ ms[.]$'
    holds '.noise and ([.causes[], .sites[], .ranks[], .links[]] | length > 8 and all(.noise))'
    grep -x 'No site, rank or link changed beyond noise.' text
}

@test "more work on one rank is named, in both directions, and lines that moved are matched" {
    compare sound uneven
    leads '^B took [56].. ms longer than A .*, and most of that is more work on rank 1[.]$'
    holds '.causes[0] | .kind == "imbalance" and (.finding | test("^Rank 1 "))'
    holds '.ranks[0] | .rank == 1 and (.b.work_ns - .a.work_ns | 550e6 < . and . < 650e6)'
    # Line 20 is the second call in A, and the first in B.
    is "$(jq -r '.sites[] | select(.function == "exchange") | [.a.site, .b.site, .a.bytes, .b.bytes] | join(" ")' out.json)" \
        'steps.c:19 steps.c:20 8000000 8000000' 'steps.c:20 steps.c:21 160 160'
    grep -E '^MPI_Sendrecv +steps.c:20 .* same +same$' text
    grep -E '^1 +hostB +4..ms → +1.0.s' text

    compare uneven sound
    leads '^B took [56].. ms less than A .*, and most of that is less work on rank 1[.]$'
}

@test "a slower link, more data and lost packets are told apart" {
    compare sound slower
    leads 'most of that is more time lost to a slow link'
    holds '.links | length == 2 and all(.a.bytes == .b.bytes and .a.rate > 3 * .b.rate)'
    compare slower larger
    leads 'most of that is more data between the hosts'
    is "$(jq -r '.causes[0].evidence[0]' out.json)" 'The hosts exchanged 8.00 MB in A and 20.0 MB in B.'
    grep -E '^MPI_Sendrecv .* same +\+150%$' text
    compare sound lossy
    leads 'most of that is more packet loss on rail0 of hostA'
    holds '.links[0] | .b.host == "hostA" and .a.retransmits == 0 and .b.retransmits > 0'
}

@test "runs of other sizes and PMLs are compared, and the difference is named" {
    compare sound wider
    leads 'less work for each rank'
    holds '.ranks == [] and (.mean_rank | .a.work_ns / .b.work_ns | 1.9 < . and . < 2.1)'
    grep 'A had 2 ranks and B had 4' text
    compare sound ucx
    grep 'A ran under the PML ob1, and B under ucx' text
    holds '[.sites[] | select(.api == "MPI_Sendrecv")] | length == 2 and all(.a.bytes == .b.bytes)'
}

@test "a recording without sites or samples is compared by MPI function, and nothing is invented" {
    compare run sound
    holds '.caveats | any(test("^A does not name its call sites"))'
    holds '.sites | length > 0 and all(.function == null)'
    holds '.mean_rank | .a.cpu_wait_ns == null and .b.cpu_wait_ns != null'
}

@test "links of other hosts pair up in the order of their ranks" {
    generate made 2 2 40
    ompi-timed diff made "$RUNS/sound" --format json >out.json
    is "$(jq -r '.links[] | [.a, .b] | map("\(.host) \(.rail) \(.peer_host)") | join(", ")' out.json | sort)" \
        'node0 eth0 node1, hostA rail0 hostB' 'node1 eth0 node0, hostB rail0 hostA'
    holds '.caveats | any(. == "B ran on 2 hosts that A did not use.")'
}

@test "waits stay unexplained without all ranks, and a cut run's time is not compared" {
    ompi-timed diff "$RUNS/sound" "$RUNS"/uneven/*/0.timed --format json >out.json
    leads 'most of that is unexplained'
    holds '.caveats | any(test("^B: Nothing was found of rank 1"))'

    cp -r "$RUNS/sound" cut
    truncate -s -200 cut/*/1.timed
    ompi-timed diff "$RUNS/sound" cut --format json >out.json
    leads '^B lacks some of its records, so the times of the runs cannot be compared'
    holds '.change_ns == null and .causes == [] and (.noise | not)'
}

# jobs_of ARGUMENT...: the jobs that are compared.
jobs_of() {
    ompi-timed diff --format json "$@" | jq -r '"\(.a.job) \(.b.job)"'
}

@test "each side's job and directories can be chosen" {
    local first second third
    first=$(ls "$RUNS/sound") second=$(ls "$RUNS/again") third=$(ls "$RUNS/uneven")
    mkdir all
    cp -r "$RUNS"/{sound,again,uneven}/* all
    is "$(jobs_of all)" "$second $third"
    is "$(jobs_of all --job-a "$first")" "$first $third"
    is "$(jobs_of all --job-a ' Last' --job-b "${first^^}")" "$third $first"
    is "$(jobs_of "all/$second" all --job last)" "$second $third"
    is "$(ompi-timed diff "all/$first"/{0,1}.timed --to "all/$third"/{0,1}.timed)" \
        "$(ompi-timed diff "$RUNS"/{sound,uneven})"

    run -2 ompi-timed diff "$RUNS/sound" all
    [[ $output == *'several jobs in all'*"--job-b $first "* ]]
    run -1 ompi-timed diff "$RUNS/sound"
    [[ $output == *'only one job'* ]]
    run -1 ompi-timed diff "$RUNS/sound" nowhere
    [[ $output == *'nowhere: No such file'* ]]
    run -1 ompi-timed diff all --job-a none
    run -2 ompi-timed diff
    run -2 ompi-timed diff all --to
    run -2 ompi-timed diff all all all
    run -2 ompi-timed diff all --job-b last
    run -2 ompi-timed diff all --format html
}

@test "hostile names stay text" {
    local job
    for job in j1 j2; do
        rank $job 0 ranks=1 send=1 keep "host=$job"$'\e[2J\xff' program=$'%s%n\n\e]0;'
        ompi-timed record --job $job -o $job
    done
    ompi-timed diff j1 j2 >text
    grep -F 'A is %s%n\x0a\x1b]0;' text
    run ! grep $'\e' text
    ompi-timed diff j1 j2 --format json >out.json
    is "$(jq -r .b.program out.json)" '%s%n\x0a\x1b]0;'
}
