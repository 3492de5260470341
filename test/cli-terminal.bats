#!/usr/bin/env bats
# The tables on a terminal, and the options that choose their columns.
# shellcheck disable=SC2154 # `run` sets $stderr.

load helpers
load fake/helpers

# on_terminal WIDTH ARGUMENT...: what ompi-timed shows there. What it says goes to `said`.
on_terminal() {
    env -u COLUMNS SHELL=/bin/bash script -qec \
        "stty cols $1 -onlcr; exec ompi-timed $(printf '%q ' "${@:2}") 2>said" /dev/null </dev/null
}

widest() {
    cat "$@" | LC_ALL=C.UTF-8 wc -L
}

# The hint about what was left out, on one line.
hint() {
    sed 's/^ompi-timed: //' said | paste -sd ' '
}

@test "a terminal shows what fits, in units from the job's start, and names the rest" {
    rank j1 0 bytes=1200000 send=1 at=12500000 bytes=14 recv=1 post=7 keep
    diff - <(on_terminal 80 fragments) <<END
rank  peer  op    kind    bytes      posted        wire    complete  status
   0     1  send  match  1.20MB   0.000000s   0.000000s   0.000000s  ok
   0     1  recv  match     14B           -           -  12.500000s  ok
   0     1  send  match     14B  12.500010s  12.500010s           -  pending
END
}

@test "no table is wider than its terminal, and a wide one has every value" {
    "$TIMED_BUILD/test/fake/generate" run 4 2 200
    for table in ranks fragments messages calls gaps profile; do
        ompi-timed $table run --format jsonl >rows 2>/dev/null
        for width in 40 80; do
            on_terminal $width $table run --quiet >screen
            (($(widest screen) <= width && $(wc -l <screen) == $(wc -l <rows) + 1))
        done
        on_terminal 400 $table run --quiet >screen
        valued=$(jq -rs '[.[] | to_entries[] | select(.value != null).key | sub("_(ns|ppm)$"; "")] | unique[]' rows)
        is "$(grep -vxF -f <(head -n 1 screen | xargs -n 1) <<<"$valued")" ''
        on_terminal 400 $table run >/dev/null
        [[ $(hint) != *'no room'* ]]
    done
}

@test "where the program's function is not known, a terminal has the call in its place" {
    "$TIMED_BUILD/test/fake/generate" run 2 1 2
    is "$(on_terminal 42 calls run | head -n 1 | xargs)" 'rank call peer begin end'
}

@test "what has no room is named, with the way to get it" {
    rank j1 0 send=1 keep
    on_terminal 50 fragments >screen
    (($(widest screen said) <= 50))
    [[ $(hint) == 'no room for wire, '*coalesced.*"'--columns all'"*"'--format csv'"* ]]
    on_terminal 50 fragments --quiet | cmp screen
    [[ ! -s said ]]
    is "$(on_terminal 50 fragments --columns all | head -n 1 | xargs)" \
        "$(ompi-timed fragments | head -n 1 | sed 's/_ns\b//g' | xargs)"
    [[ ! -s said ]]
    is "$(on_terminal 50 fragments --columns wire,acked,rank)" \
        '     wire  acked  rank' '0.000000s      -     0'
    for format in csv jsonl; do
        on_terminal 50 fragments --format $format | cmp <(ompi-timed fragments --format $format)
    done
}

@test "a time from a terminal finds its row again" {
    rank j1 0 send=3 keep
    shown=$(on_terminal 80 fragments --columns complete | sed -n 3p)
    is "$shown" 0.000010s
    is "$(cells 15 --since "$shown")" '0:1:1:2 0:1:1:3'
}

@test "long text is cut at a character, stays text, and is whole when asked for" {
    long=$(printf '節点%.0s' {1..20})
    rank j1 0 host="$long" keep
    rank j1 1 host=$'\e[2J' keep
    for width in 50 51; do
        on_terminal $width ranks >screen
        (($(widest screen) <= width))
        grep -E ' (節点)+(節)?… .*finished' screen
        grep -F '\x1b[2J' screen
        [[ $(hint) == *'all of host'* ]]
    done
    is "$(on_terminal 50 ranks --columns host)" host "$long" '\x1b[2J'
}

@test "later rows that need more room get a heading of their own, and still fit" {
    rank j1 0 capacity=8192 send=5000 at=12345000000 send=2 keep
    on_terminal 72 fragments >screen
    (($(widest screen) <= 72))
    is "$(grep -c '^rank' screen) $(wc -l <screen)" '2 5004'
    [[ $(tail -n 1 screen) == *' 12345.000010s'* ]]
}

@test "a table that is followed on a terminal has its rows at once, under one heading" {
    live j1 0 send=1 pause bytes=99000 at=20000000 send=1 keep
    start on_terminal 80 fragments --follow >screen
    follower=$!
    eventually has_lines 2 screen
    touch go
    wait $follower
    is "$(wc -l <screen)" 3
    [[ $(tail -n 1 screen) == *99.0kB*20.000000s* ]]
}

@test "--columns and --relative serve every format, and take names as people type them" {
    rank j1 0 send=1 at=1500000 recv=1 keep
    is "$(ompi-timed fragments --format csv --columns ' Complete , WIRE-source op' --columns posted_ns,op)" \
        complete_ns,wire_source,op,posted_ns \
        1800000000000000500,posted,send,1800000000000000000 1800000001500000000,,recv,
    is "$(ompi-timed fragments --format jsonl --relative --columns posted,complete,bytes)" \
        '{"posted_ns":0,"complete_ns":500,"bytes":100}' \
        '{"posted_ns":null,"complete_ns":1500000000,"bytes":100}'
    is "$(ompi-timed fragments --relative --columns op,complete)" \
        'op    complete_ns' 'send          500' 'recv   1500000000'
    ompi-timed fragments --columns all | cmp <(ompi-timed fragments)
    [[ $(ompi-timed fragments --format csv --columns status,all) == status,rank,*,acked_ns,message,* ]]
}

@test "an instant before the job's start is negative" {
    rank j1 0 at=-1500 send=1 keep
    is "$(cells 1 --relative --columns complete)" -1499500
    is "$(on_terminal 80 fragments --columns complete | tail -n 1)" -0.001500s
}

@test "--list-columns gives each table's heading with its types, and needs no job" {
    is "$(ompi-timed messages --list-columns --columns wire,bytes,comm,sender | xargs)" \
        'wire_ns instant bytes bytes comm text sender rank'
    is "$(ompi-timed profile --list-columns --columns share,ranks,rank | xargs)" \
        'share_ppm number ranks count rank rank'
    rank j1 0 keep
    for table in ranks fragments messages calls gaps; do
        is "$(ompi-timed $table --list-columns --dir nowhere | cut -d ' ' -f 1 | paste -sd ,)" \
            "$(ompi-timed $table --format csv --quiet | head -n 1)"
    done
}

@test "a wrong column or function is refused by name" {
    while read -r expected arguments; do
        # shellcheck disable=SC2086
        run -2 --separate-stderr ompi-timed $arguments
        [[ -z $output && $stderr == *"$expected"* ]]
    done <<END
issued_ns,      messages --columns sender,isued
'isued'         messages --columns sender,isued
value           calls --columns ,
value           calls --call=
'MPI_Sned'      calls --call send,MPI_Sned
'mpi_'          calls --call mpi_
'Comm_rank'     messages --call Comm_rank
apply           fragments --call send
json            report --format xml
END
}
