#!/usr/bin/env bats
# What the commands make of recordings of btl_timed_level=profile. fixtures/totals.tar.xz has these,
# each of two ranks on two hosts: `sound`, and the same with a rank that sleeps (`uneven`), on a link
# that drops packets (`lossy`), beside iperf3 (`shared`), on a shared core (`starved`), and with
# records (`full`). In `behind` both ranks share their cores, and rank 0 loses more of
# its own but waits for rank 1. test/totals/record makes it.
# shellcheck disable=SC2154 # bats sets $stderr.

load helpers
load mpi/jobs
load report/report

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    tar -xf "$TIMED_SOURCE/test/fixtures/totals.tar.xz"
}

teardown() {
    :
}

kinds() {
    ompi-timed report "$1" --format json | jq -r '[.findings[] | "\(.kind):\(.severity)"] | join(" ")'
}

@test "a recording of totals has the tables that it had" {
    for name in profile ranks links; do
        ompi-timed $name lossy --format csv --columns "$(head -n 1 $name.csv)" | diff $name.csv -
    done
}

@test "the report names what totals show, and nothing in a sound run" {
    is "$(kinds sound)" ''
    is "$(kinds uneven)" imbalance:problem
    [[ $(kinds lossy) == *packet-loss:note* && $(kinds lossy) != *problem* ]]
    [[ $(kinds shared) == *foreign-traffic:note* && $(kinds shared) != *problem* ]]
    is "$(kinds starved)" cpu-starved:problem
    is "$(ompi-timed report behind --format json | jq '.findings[] | select(.kind == "cpu-starved")
        | .evidence[0] | test("^Rank 1 could run")')" true
    report uneven
    says imbalance '^Rank 1 has more work' 'in MPI_Send at traffic.c'
    holds '.efficiency | .balance < 0.8 and .transfer == null'
    holds '.coverage | any(.kind == "profile")'
    ompi-timed report sound --format text | grep 'No problem found in the totals'
}

@test "diff compares totals with totals, and with records" {
    for before in sound full; do
        ompi-timed diff $before uneven | head -n 2 | tr '\n' ' ' | grep 'most of that is more work on rank 1'
    done
    ompi-timed diff full sound --format json >diff.json
    jq -e '(.sites | length > 4 and all(.a.count == .b.count and .a.bytes == .b.bytes)) and
        (.caveats | any(test("^Only B ran with btl_timed_level=profile")))' diff.json
}

@test "what needs records says so, and names the level that has them" {
    for command in fragments messages calls gaps 'export -o trace' 'whatif --bandwidth 1gbit' \
        'profile --since 1ms' 'report --format text --until 1s' 'top --since 1ms' 'links --until 1s'; do
        # shellcheck disable=SC2086
        run -1 --separate-stderr ompi-timed $command sound
        [[ -z $output && $stderr == *btl_timed_level=profile*'btl_timed_level messages'* ]]
    done
}

@test "a damaged snapshot is skipped, and not read in part" {
    file=$(echo sound/*/1.timed)
    printf x | dd of="$file" bs=1 seek=$(($(stat -c %s "$file") - 100)) conv=notrunc status=none
    run -0 --separate-stderr ompi-timed profile sound --by rank --format csv --columns rank
    is "$output" rank 0
    [[ $stderr == *"skipped $file"* ]]
}
