#!/usr/bin/env bats
# The tables of ompi-timed, from rings that a script wrote.
# shellcheck disable=SC2154 # `run` sets $stderr.

load helpers
load fake/helpers

@test "fragments has its columns, and leaves empty what was not observed" {
    rank j1 0 send=1 recv=1 peer=-1 control=1 peer=1 post=7 keep
    run -0 ompi-timed fragments --format csv
    diff - <(echo "$output") <<END
rank,peer,btl,rail,op,class,kind,bytes,posted_ns,wire_ns,wire_source,complete_ns,acked_ns,status,message,coalesced
0,1,tcp,eth0,send,data,match,100,1800000000000000000,1800000000000000000,posted,1800000000000000500,,ok,0:1:1:1,0
0,1,tcp,eth0,recv,data,match,100,,,,1800000000000010000,,ok,1:0:1:2,0
0,,tcp,eth0,send,control,other,100,1800000000000020000,1800000000000020000,posted,1800000000000020500,,ok,,0
0,1,tcp,eth0,send,data,match,100,1800000000000030000,1800000000000030000,posted,,,pending,0:1:1:3,0
END
}

@test "the three formats hold the same cells, and JSON has exact integers and nulls" {
    needs python3
    rank j1 0 send=400 recv=400 peer=-1 control=1 post=1 keep
    for format in table csv jsonl; do
        ompi-timed fragments --format $format >out.$format
    done
    python3 - <<'END'
import csv, json
rows = list(csv.reader(open("out.csv")))
assert len(rows) == 803
assert [[c or "-" for c in row] for row in rows] == [line.split() for line in open("out.table")]
objects = [json.loads(line) for line in open("out.jsonl")]
assert all(list(o) == rows[0] for o in objects)
assert [["" if v is None else str(v) for v in o.values()] for o in objects] == rows[1:]
assert objects[0]["complete_ns"] == 1800000000000000500 and objects[0]["acked_ns"] is None
END
}

@test "numbers of every length keep their digits" {
    local digits=12345678901234567890 zeros=10000000000000000000 nines=9999999999999999999
    local n numbers=(0 18446744073709551615) steps=()
    for n in {1..20}; do
        numbers+=("${digits::n}" "${zeros::n}" "${nines::n}")
    done
    for n in "${numbers[@]}"; do
        steps+=("bytes=$n" send=1)
    done
    rank j1 0 "${steps[@]}" keep
    ompi-timed fragments --format csv | cut -d, -f8 | diff - <(printf '%s\n' bytes "${numbers[@]}")
}

@test "ranks shows each state, in order of rank and in line" {
    rank j1 10 host=a-longer-name route=eth1 route=eth0 capacity=4 send=10 keep
    rank j1 2 send=1
    rank j1 3 bypass=ucx keep
    live j1 0 pause
    run -0 ompi-timed ranks
    diff - <(cut -c -87 <<<"$output") <<END
job  rank  host            pid  cpus   numa  btls  rails      state       records  lost
j1      0  node1          1000  0-3,8  0     tcp   eth0       running           0     0
j1      2  node1          1002  0-3,8  0     tcp   eth0       dead              1     0
j1      3  node1          1003  0-3,8  0     tcp   eth0       unobserved        0     0
j1     10  a-longer-name  1010  0-3,8  0     tcp   eth0,eth1  finished         10     6
END
}

@test "ranks are merged by time, also when the wall clock was stepped between their starts" {
    for r in 0 1 2 3 4 5 6; do
        rank j1 $r skew=$((r % 2 * 5000000000)) at=$((6 - r)) send=300 keep
    done
    [[ $(cells 1) == "$(yes '6 5 4 3 2 1 0' | head -300 | paste -sd ' ')" ]]
    [[ $(cells 9 --rank 1) == '1800000000000005000 '* ]]
}

@test "filters choose by rank, peer, class and time, as people type them" {
    rank j1 0 send=1 peer=5 recv=1 at=1500000 peer=8 control=1 keep
    rank j1 1 at=2000000 send=1 keep
    [[ $(cells 2 --rank 1) == 0 ]]
    [[ $(cells 2 --peer ' 0 - 1, 8') == '1 8 0' ]]
    [[ $(cells 2 --peer 5 --peer 0) == '5 0' ]]
    [[ $(cells 2 --class ' Control') == 8 ]]
    [[ $(cells 2 --since 1.5s) == '8 0' ]]
    [[ $(cells 2 --since '10 US' --until 1500ms) == '5 8' ]]
    [[ $(cells 2 --until 1800000000000010000) == '1 5' ]]
    [[ $(cells 2 --since 0 --rank 0 --class data) == '1 5' ]]
}

@test "a wrong call exits with 2 and names what is wrong" {
    while read -r expected arguments; do
        # shellcheck disable=SC2086
        run -2 --separate-stderr ompi-timed $arguments
        [[ -z $output && $stderr == *"$expected"* ]]
    done <<END
frgments    frgments
--bogus     fragments --bogus
jsonl       fragments --format xml
--format    fragments --format
--rank      fragments --rank 3-1
--rank      fragments --rank 1,,2
--rank      fragments --rank 99999999999999999999
--peer      fragments --peer -1
control     fragments --class bulk
unit        fragments --since 15
unit        fragments --since 1,5s
unit        fragments --until 1e99s
later       fragments --since 2s --until 1s
--follow    fragments --timeout 1s
--timeout   fragments --follow --timeout 5
--class     ranks --class data
--job       clean --job=
stray       env stray
END
}

@test "lost records are counted exactly, a torn one among them" {
    rank j1 0 capacity=16 send=100 keep
    rank j1 1 post=1 tear send=1
    run -0 --separate-stderr ompi-timed fragments --format csv
    [[ $stderr == *' 85 records lost'* && ${#lines[@]} == 19 ]]
    # The lost record may have been the completion, so the fragment is not called pending.
    [[ $(cells 14 --rank 1) == ' ok' ]]
}

@test "a snapshot does not wait for ever on a live rank that stopped in mid-record" {
    live j1 0 send=1 tear send=1 pause
    run -0 --separate-stderr timeout 20 ompi-timed fragments
    [[ ${#lines[@]} == 3 && $stderr == *' 1 record lost'* ]]
}

@test "a job without records says why" {
    rank j1 0 level=0 keep
    rank j2 0 bypass=ucx keep
    run -1 --separate-stderr ompi-timed fragments --job j1
    [[ -z $output && $stderr == *level=counters* ]]
    run -0 ompi-timed ranks --job j1
    run -0 ompi-timed fragments --job j2
    [[ $output == *'unobserved: the ucx PML'* ]]
}

@test "several jobs are listed, and one is named by its id or Slurm's" {
    run -1 ompi-timed ranks
    [[ $output == *"no job in $RINGS"* ]]
    rank abc1 0 slurm=42.0 program=solver keep
    live abc2 1 slurm=421.0 pause
    run -2 ompi-timed ranks
    [[ $output == *'--job abc1'*finished*solver*'--job abc2'*running* ]]
    for name in ABC1 ' 42.0 ' 42; do
        [[ $(ompi-timed ranks --job "$name" | tail -n +2) == 'abc1 '* ]]
    done
    run -1 ompi-timed ranks --job 4
    [[ $output == *"no job '4'"*abc2* ]]
    run -1 ompi-timed ranks --dir nowhere
    [[ $output == *'nowhere: No such file'* ]]
}

@test "names stay text in a terminal, in CSV and in JSON" {
    needs python3
    hosts=('=1+1' 'a,"b"' $'\e[2J\n\xc2\x9b' $'bad\xff' 'nœud' "$(printf %0300d 0)")
    for r in "${!hosts[@]}"; do
        rank j1 "$r" host="${hosts[r]}" program=$'\e[2J' keep
    done
    for format in table csv jsonl; do
        LC_ALL=C ompi-timed ranks --format $format >out.$format
    done
    python3 - <<'END'
import csv, json
def read(name):
    return open(name, encoding="utf-8")
shown = ["=1+1", 'a,"b"', r"\x1b[2J\x0a\xc2\x9b", r"bad\xff", "n\u0153ud", "0" * 255]
assert [line.split()[2] for line in read("out.table")][1:] == shown
assert len({len(line) for line in read("out.table")}) == 1
assert [row["host"] for row in csv.DictReader(read("out.csv"))] == ["'=1+1"] + shown[1:]
shown[2] = "\x1b[2J\n\x9b"
assert [json.loads(line)["host"] for line in read("out.jsonl")] == shown
END
    rank j2 0 keep
    run -2 ompi-timed ranks
    [[ $output == *'\x1b[2J'* && $output != *$'\e'* ]]
}

@test "a corrupt, cut, hollow or newer ring is refused by name, and spoils no other job" {
    for job in cut junk hollow good; do
        rank $job 0 send=1 keep
    done
    rank newer 0 version=99 keep
    truncate -s 30000 rings/timed.cut.*
    truncate -s 8G rings/timed.hollow.*
    echo 'not a ring' >"$(echo rings/timed.junk.*)"
    for job in cut junk hollow; do
        run -1 ompi-timed fragments --job $job
        [[ $output == *"timed.$job.0."*corrupt* ]]
    done
    run -1 ompi-timed fragments --job newer
    [[ $output == *'newer format'* ]]
    [[ $(cells 1 --job good) == 0 ]]
}

@test "a corrupt ring is skipped by name, and the job's other ranks are read" {
    rank j1 0 host_ranks=2 send=1 keep
    rank j1 1 host_ranks=2 send=2 keep
    truncate -s 30000 rings/timed.j1.0.*
    is "$(cells 1 2>err)" '1 1'
    [[ $(<err) == *skipped*timed.j1.0.*corrupt*"1 of the job's 2 ranks"* ]]
}

@test "an older job does not pass for the last because the last is unreadable" {
    rank old 0 keep
    rank new 0 version=99 keep
    touch -d @1900000000 rings/timed.new.*
    run -1 ompi-timed ranks --job last
    [[ $output == *'newer format'* ]]
}

@test "random records and routes still give well-formed rows" {
    needs python3
    for seed in 1 2 3 4; do
        rank j1 $seed capacity=4096 garbage=$seed keep
    done
    ompi-timed ranks
    ompi-timed fragments --format jsonl >rows
    python3 -c 'import json; assert len([json.loads(line) for line in open("rows")]) > 100'
}

@test "links, FIFOs, strangers and rings that we may not read are passed over" {
    rank other 0 keep
    mv rings/timed.other.* ring
    ln -s "$PWD/ring" rings/timed.link.0.abcdef
    mkfifo rings/timed.fifo.0.abcdef
    mkdir rings/timed.folder.0.abcdef
    echo hello >rings/timed.conf
    rank private 0 keep
    chmod 0 rings/timed.private.*
    rank j1 0 keep
    run -0 timeout 20 setpriv --bounding-set -dac_override,-dac_read_search ompi-timed ranks
    [[ ${#lines[@]} == 2 && ${lines[1]} == 'j1 '* ]]
}

@test "only running ranks take a descriptor, and running out of them is explained" {
    for r in {0..29}; do
        rank kept "$r" keep
    done
    run -0 prlimit --nofile=16 ompi-timed ranks
    ((${#lines[@]} == 31))
    for r in {0..15}; do
        live j1 "$r" pause
    done
    run -0 prlimit --nofile=16:64 ompi-timed ranks --job j1
    run -1 prlimit --nofile=16 ompi-timed ranks --job j1
    [[ $output == *'too many open files'*ulimit* ]]
}

@test "a closed pipe ends quietly, and a full disk is an error" {
    rank j1 0 capacity=16384 send=16000 keep
    run -0 bash -o pipefail -c 'ompi-timed fragments | head -1'
    ((${#lines[@]} == 1))
    for command in fragments env --help; do
        run -1 bash -c "ompi-timed $command >/dev/full"
        [[ $output == *'the disk is full'* ]]
    done
}

@test "the manual lists each table's columns as they are declared" {
    rank j1 0 send=1 keep
    for place in 'ranks:commands.md:### ranks' 'fragments:fragments.md:# Fragments' \
        'messages:messages.md:## The messages table' 'calls:messages.md:## The calls table' \
        'gaps:gaps.md:## The gaps table' 'links:links.md:## The links table' \
        'profile:profile.md:## The profile table'; do
        IFS=: read -r table page heading <<<"$place"
        columns=$(ompi-timed "$table" --format csv | head -n 1)
        is "$(sed -n "/^$heading\$/,\$p" "$TIMED_SOURCE/docs/$page" | sed -n '/^| Column/,/^$/p;/^|/,/^$/{/^$/q}' |
            cut -d '|' -f 2 | grep -oP '\x60\K\w+(?=\x60)' | paste -sd ,)" "$columns"
        sed -n "/^\.SH TABLES/,\$p" "$TIMED_SOURCE/docs/man/ompi-timed.1" | sed -n "/^\.B $table\$/,/^\.[TS]/p" |
            paste -sd ' ' | sed 's/ ([^)]*)//g; s/ and /, /g; s/, /,/g' | grep -F ": $columns."
    done
}
