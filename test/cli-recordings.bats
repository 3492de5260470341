#!/usr/bin/env bats
# Recordings that no MPI job needs to make: generated, damaged and old ones.
# shellcheck disable=SC2154 # bats sets $stderr.

load helpers
load fake/helpers

PATH=$TIMED_BUILD/test/fake:$PATH

# patch FILE OFFSET BYTES: BYTES are as for printf.
patch() {
    printf %b "$3" | dd of="$1" bs=1 seek="$2" conv=notrunc status=none
}

# The number of messages that have all seven instants, in their order.
whole_messages() {
    ompi-timed messages --format jsonl "$@" | python3 -c '
import json, sys
keys = ["issued_ns", "started_ns", "wire_ns", "arrived_ns", "delivered_ns"]
rows = ([json.loads(line)[key] for key in keys] for line in sys.stdin)
print(sum(None not in row and row == sorted(row) for row in rows))'
}

@test "a recording of each format version opens whole" {
    versions=("$TIMED_SOURCE"/test/fixtures/version-*.tar.xz)
    [[ -f ${versions[0]} ]]
    for archive in "${versions[@]}"; do
        rm -rf run ./*.csv
        tar -xf "$archive"
        for name in ranks fragments messages calls gaps; do
            # Later releases may add columns. The fixture leaves out promises, which may improve.
            columns=$(head -n 1 $name.csv | tr , '\n' | wc -l)
            ompi-timed $name run --format csv | cut -d, -f"1-$columns" | sort | diff <(sort $name.csv) -
        done
    done
}

@test "many hosts are aligned along a chain, though most pairs never talk" {
    generate run 16 16 16000
    for host in {1..15}; do
        skew $(((host * 7919 % 31 - 15) * 1000000000)) $((host * 37 % 200 - 100)) "run/generated/$host.timed"
    done
    [[ $(whole_messages run) == 16000 ]]
    ompi-timed ranks run --format jsonl | jq -se 'all(
        ((.rank * 7919 % 31 - 15) * 1e9 - .clock_offset_ns | fabs) <= .clock_error_ns + 20000 or .rank == 0)
        and all(.clock_error_ns < 200000)'
}

@test "a job of more ranks than descriptors can be read" {
    generate run 600 3 4800
    ulimit -n 300
    [[ $(whole_messages run) == 4800 ]]
}

@test "a truncated file gives what it has, and says so" {
    generate run 2 1 2000
    truncate -s -100010 run/generated/1.timed
    run --separate-stderr -0 ompi-timed messages run
    [[ $stderr == *'1563 records lost'*'cut for 1 of 2 ranks'*'end of the file is gone'* ]]
    ((${#lines[@]} == 2001))
}

@test "a file whose head is still being written is waited for" {
    generate good 2 1 20
    cp -r good run
    truncate -s 4096 run/generated/1.timed
    python3 - 3>&- <<'END' &
import fcntl, time
with open('run/generated/1.timed', 'r+b') as file:
    fcntl.lockf(file, fcntl.LOCK_EX)
    open('locked', 'w').close()
    time.sleep(0.3)
    file.write(open('good/generated/1.timed', 'rb').read())
END
    eventually test -e locked
    run -0 ompi-timed messages run --follow --timeout 10s --format csv
    [[ $output != *corrupt* ]]
    (($(grep -c '^1:0:.*,MPI_Send,' <<<"$output") == 10))
}

@test "a file that is damaged, newer or something else is refused by name" {
    generate good 2 1 20
    refused() {
        run -1 timeout 10 ompi-timed messages run
        [[ $output == *run/generated/1.timed*$1* ]]
        cp good/generated/1.timed run/generated
    }
    cp -r good run
    patch run/generated/1.timed 8 '\x02'
    refused 'newer format'
    patch run/generated/1.timed 0 X
    refused corrupt
    truncate -s 1000 run/generated/1.timed
    refused 'cut short'
    patch run/generated/1.timed $((64 + 30720 + 64 * 7)) '\x04\0'
    refused corrupt
    truncate -s 1T run/generated/1.timed
    refused corrupt
}

@test "sources that are missing, empty or doubled are named" {
    generate run 2 1 20
    run -1 ompi-timed calls nowhere
    [[ $output == *'nowhere: No such file'* ]]
    run -1 ompi-timed calls rings
    [[ $output == *'no recording in rings'* ]]
    run -1 ompi-timed calls run --job other
    [[ $output == *'no recording of job other'* ]]
    [[ $(whole_messages run run/generated -- run/generated/0.timed) == 20 ]]
    cp -r run copy
    run -1 ompi-timed calls run copy
    [[ $output == *copy/generated/*'recorded already'* ]]
}

@test "record says what it lost, and that it was stopped" {
    live j1 0 ranks=1 capacity=16 send=20 pause
    start ompi-timed record -o run
    eventually test -e run/j1/0.timed
    kill -TERM $!
    ended $!
    run --separate-stderr -0 ompi-timed fragments run
    ((${#lines[@]} == 17))
    [[ $stderr == *'4 records lost'*'recorder was stopped'* ]]
}

@test "a link planted where the job's folder will be is not followed" {
    rank j1 0 ranks=1 send=1 keep
    mkdir run elsewhere
    ln -s "$PWD/elsewhere" run/j1
    run -1 ompi-timed record -o run
    [[ $output == *run/j1/0.timed* && -z $(ls elsewhere) ]]
}
