#!/usr/bin/env bats
# Recordings that no MPI job needs to make: generated, damaged and old ones.
# shellcheck disable=SC2154 # bats sets $stderr, and since.bash $read_percent.

load helpers
load fake/helpers
load since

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
    # Those are a dead job's tails. This has compressed blocks, restarts and samples.
    ompi-timed messages long --since 1.73s --format csv | cut -d, -f1-18 | diff long-since-1.73s.csv -
    # And this has sites, their names and spawned ranks.
    for name in ranks calls messages; do
        ompi-timed $name sites --format csv --columns "$(head -n 1 sites-$name.csv)" | diff sites-$name.csv -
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

@test "--since reads little of what lies before, on one host or two" {
    for hosts in 1 2; do
        rm -rf run
        generate run 2 $hosts 120000
        ((hosts == 1)) || skew 5000000000 50 run/generated/1.timed
        same_since messages 95%
        ((read_percent < 25))
    done
    same_since calls 95%
    ((read_percent < 25))
    # Promises need the whole past.
    same_since gaps 95%
    ompi-timed ranks run --rank 1 --format jsonl |
        jq -e '(5e9 - .clock_offset_ns | fabs) <= .clock_error_ns and .clock_error_ns < 50000'
}

@test "a job of more ranks than descriptors can be read" {
    generate run 600 3 4800
    ulimit -n 300
    [[ $(whole_messages run) == 4800 ]]
}

@test "a truncated file gives what it has, and says so" {
    generate run 2 1 4000
    truncate -s -5000 run/generated/1.timed
    ompi-timed messages run >rows 2>err
    lost=$(ompi-timed ranks run --rank 1 --format jsonl | jq .lost)
    [[ $(<err) == *"$lost records lost"*'cut for 1 of 2 ranks'*'end of the file is gone'* ]]
    is "$(wc -l <rows)" 4001
    # Every third record is a call.
    is "$(ompi-timed calls run --rank 1 --format jsonl | wc -l)" $(((12000 - lost) / 3))
    ((lost > 0 && lost < 12000))
}

@test "a file whose head is still being written is waited for" {
    generate good 2 1 20
    cp -r good run
    truncate -s 200 run/generated/1.timed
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

@test "a file that is damaged, newer or something else is named, and refused if it is all there is" {
    generate good 2 1 20
    skipped() {
        run --separate-stderr -0 timeout 10 ompi-timed ranks run
        [[ $stderr == *'skipped run/generated/1.timed: '*$1*"1 of the job's 2 ranks"* ]]
        ((${#lines[@]} == 2))
        run -1 ompi-timed ranks run/generated/1.timed
        [[ $output == 'ompi-timed: cannot read run/generated/1.timed: '*$1* ]]
        cp good/generated/1.timed run/generated
    }
    cp -r good run
    patch run/generated/1.timed 8 '\x03'
    skipped 'newer format'
    for offset in 0 24; do
        patch run/generated/1.timed $offset X
        skipped corrupt
    done
    for bytes in 7 64 128 200; do
        truncate -s $bytes run/generated/1.timed
        skipped 'cut short'
    done
    truncate -s 0 run/generated/1.timed
    skipped empty

    truncate -s 200 run/generated/*
    run -1 timeout 10 ompi-timed ranks run --follow
    [[ $output == *'cannot read run/generated/'*'cut short'* ]]
}

@test "a file that is damaged among its records gives those before, and is an error" {
    generate run 2 1 4000
    patch run/generated/1.timed $(($(stat -c %s run/generated/1.timed) * 3 / 4)) damage
    for command in messages 'report -o page.html' 'export -o t.json'; do
        # shellcheck disable=SC2086
        run -1 timeout 10 ompi-timed $command run
        [[ $output == *'rows are missing'*run/generated/1.timed*corrupt* ]]
    done
    jq -e '.otherData.caveat | contains("could not be read")' t.json
    (($(whole_messages run) > 1000))
}

@test "a file of version 1 is read up to where it is cut or damaged" {
    tar -xf "$TIMED_SOURCE/test/fixtures/version-1.tar.xz"
    file=$(echo run/*/1.timed)
    cp "$file" good
    truncate -s -6410 "$file"
    run --separate-stderr -0 ompi-timed calls run
    [[ $stderr == *'101 records lost'*'end of the file is gone'* ]]
    cp good "$file"
    patch "$file" $((64 + 30720 + 64 * 7)) '\x04\0'
    run -1 timeout 10 ompi-timed calls run
    [[ $output == *"$file"*corrupt* ]]
    cp good "$file"
    truncate -s 1T "$file"
    run -1 timeout 10 ompi-timed calls run
    [[ $output == *"$file"*corrupt* ]]
}

# Surrounds a recording of two ranks with what must be skipped, and lists that in `strays`.
litter() {
    generate run 2 1 20
    ompi-timed messages run >expected
    mkdir run/broken run/locked
    echo notes >run/notes.timed
    cp run/generated/0.timed 'run/generated/0 (1).timed'
    head -c 100 run/generated/0.timed >run/broken/0.timed
    install -m 0 run/generated/1.timed run/generated/private.timed
    ln -s nowhere run/generated/gone.timed
    chmod 0 run/locked
    strays=(notes.timed 'generated/0 (1).timed' broken/0.timed generated/{private,gone}.timed locked)
}

# names_strays TEXT
names_strays() {
    for stray in "${strays[@]}"; do
        is "$(grep -oF "run/$stray: " <<<"$1")" "run/$stray: "
    done
}

as_user() {
    setpriv --bounding-set -dac_override,-dac_read_search "$@"
}

@test "every command reads a recording among stray files, and names each once" {
    litter
    for command in ranks fragments calls gaps top 'export -o t.json' 'report -o page.html' \
        'messages --follow' messages; do
        # shellcheck disable=SC2086
        run --separate-stderr -0 as_user ompi-timed $command run
        names_strays "$stderr"
    done
    is "$output" "$(<expected)"
    names_strays "$(<page.html)"
    is "$(jq -r .otherData.caveat t.json)" '6 files skipped'

    start setpriv --bounding-set -dac_override,-dac_read_search ompi-timed serve run --listen 0 2>err
    eventually grep -q http err
    names_strays "$(<err)"

    run --separate-stderr -0 as_user ompi-timed messages run --job generated
    [[ $stderr != *locked* ]]
    run -1 as_user ompi-timed messages run --job broken
    [[ $output == *'cannot read run/broken/0.timed'* ]]
}

@test "the library names what it skipped" {
    litter
    cat >skipped.c <<'END'
#include <stdio.h>
#include <timed.h>
int main(void)
{
    timed_reader_t *reader = timed_reader_new();
    const timed_skipped_t *file;
    if (0 != timed_reader_add_source(reader, "run") || 0 != timed_reader_open(reader, 0)) {
        return 1;
    }
    for (size_t i = 0; NULL != (file = timed_reader_skipped(reader, i)); i++) {
        printf("%s: %d %s\n", file->path, file->error, file->reason);
    }
    timed_reader_free(reader);
}
END
    # shellcheck disable=SC2046
    cc -Wall -Wextra -Werror -o skipped skipped.c $(pkg-config --cflags --libs timed)
    run -0 as_user ./skipped
    names_strays "$output"
    [[ $output == *'private.timed: -13 Permission denied'* ]]
}

@test "of a rank's copies the fullest is read, whatever its name" {
    generate run 2 1 2000
    cp run/generated/0.timed 'run/generated/0 (1).timed'
    cp run/generated/1.timed 'run/generated/1 (1).timed'
    truncate -s -1000 run/generated/0.timed 'run/generated/1 (1).timed'
    [[ $(whole_messages run 2>err) == 2000 ]]
    is "$(sort err | cut -d : -f 2)" ' skipped run/generated/0.timed' ' skipped run/generated/1 (1).timed'
}

@test "a stray file does not end the wait for a job" {
    mkdir run
    echo notes >run/notes.timed
    run -124 ompi-timed ranks run --follow --timeout 20ms
    [[ $output == *'skipped run/notes.timed'* ]]
}

@test "several recorded jobs are listed in order, and every command takes the last" {
    export TZ=UTC
    rank ja 0 ranks=1 program=second skew=60000000000 send=2 keep
    rank jb 0 ranks=1 program=first slurm=7.0 send=1 keep
    ompi-timed record -o run --job last --timeout 1s
    is "$(ls run)" ja
    ompi-timed record -o run --job jb
    for source in run --dir=rings; do
        run -2 ompi-timed ranks $source
        is "$output" "ompi-timed: there are several jobs in ${source#*=}. Choose one:" \
            'ompi-timed:   --job jb  finished  started 2027-01-15 08:00:00  1 rank  first  Slurm 7.0' \
            'ompi-timed:   --job ja  finished  started 2027-01-15 08:01:00  1 rank  second' \
            'ompi-timed:   --job last  the one that started last, now ja'
        for name in last LAST ' Last '; do
            is "$(cells 1 $source --job "$name")" '0 0'
        done
        for command in 'ranks --follow' top 'report -o -' 'export -o -'; do
            # shellcheck disable=SC2086
            ompi-timed $command $source --job last | grep -aw ja >/dev/null
        done
        start ompi-timed serve $source --job last --listen 0 2>err
        eventually grep -q http err
        is "$(curl -s "$(grep -o 'http[^ ]*metrics' err)" | grep -o '"j[ab]"' | sort -u)" '"ja"'
        rm err
    done
}

@test "sources that are missing, empty or doubled are named" {
    generate run 2 1 20
    run -1 ompi-timed calls nowhere
    [[ $output == *'nowhere: No such file'* ]]
    run -1 ompi-timed calls rings
    [[ $output == *'no recording in rings'* ]]
    run -1 ompi-timed calls run --job other
    [[ $output == *'no recording of job other'*'--job generated'* ]]
    [[ $(whole_messages run run/generated -- run/generated/0.timed) == 20 ]]
    cp -r run copy
    [[ $(whole_messages run copy) == 20 ]]
    # Another start makes it another run.
    skew 1000 0 copy/generated/1.timed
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

@test "an older recorded job does not pass for the last because the last is unreadable" {
    rank old 0 ranks=1 send=1 keep
    ompi-timed record -o run
    mkdir run/new
    head -c 100 run/old/0.timed >run/new/0.timed
    touch -d @1700000000 run/new/0.timed
    ompi-timed ranks run --job last
    touch -d @1900000000 run/new/0.timed
    run -1 ompi-timed ranks run --job last
    [[ $output == *run/new/0.timed* ]]
}
