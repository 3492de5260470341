#!/usr/bin/env bats
# What report, export, record and clean may do to the user's files.
# shellcheck disable=SC2016 # Inner shells expand these.

load helpers
load fake/helpers

PATH=$TIMED_BUILD/test/fake:$PATH

sums() {
    find "$@" -type f -exec cksum {} + | sort
}

has_ranks() {
    (($(ompi-timed ranks | tail -n +2 | wc -l) == $1))
}

# caught_writing PATTERN OPTION...: starts an export of `big`, and stops it once it has such a file
# open.
caught_writing() {
    start ompi-timed export big "${@:2}"
    until [[ $(readlink "/proc/$!/fd/"* 2>/dev/null) == *$PWD/$1* ]]; do
        kill -0 $!
    done
    kill -STOP $!
}

@test "no path or link makes report or export overwrite a recording or a ring" {
    generate run 2 1 20
    generate other 2 1 20
    truncate -s 4 other/generated/1.timed
    rank j1 0 send=1 keep
    ln -s run/generated/0.timed symbolic
    ln -s other/generated/1.timed damaged
    ln -s run/generated/7.timed future
    ln run/generated/1.timed hard
    cp run/generated/0.timed renamed.json
    cp rings/timed.* ring.html
    before=$(sums .)
    for command in report export; do
        for path in run/generated/0.timed other/generated/{0,1}.timed rings/timed.* symbolic damaged \
            future hard renamed.json ring.html; do
            run -1 ompi-timed $command run -o "$path"
            [[ $output == *"cannot write $path: that is a rank's recording or ring"* ]]
        done
        run -1 ompi-timed $command -o run/generated/*.timed
        run -1 bash -c 'ompi-timed $0 run -o - >>hard' $command
        run -1 bash -c 'ompi-timed $0 run -o /dev/fd/5 5<>hard' $command
    done
    for path in run run/generated rings hard; do
        run -1 ompi-timed export run --format otf2 -o $path
    done
    is "$(sums .)" "$before"
}

@test "record overwrites no file, by its name or through a link" {
    rank j1 0 ranks=1 send=1 keep
    mkdir -p run/j1 linked/j1
    echo mine >run/j1/0.timed
    ln -s "$PWD"/rings/timed.* linked/j1/0.timed
    before=$(sums .)
    for path in run linked run/j1/0.timed rings/timed.*; do
        run -1 ompi-timed record -o "$path"
    done
    is "$(sums .)" "$before"
}

@test "a path to a descriptor is written where the descriptor stands" {
    generate run 2 1 20
    ln -s /dev/stdout link
    for command in report export; do
        ompi-timed $command run -o - >whole
        for path in /dev/stdout /dev/fd/1 /dev/fd/5 /proc/self/fd/5 /proc/thread-self/fd/1 link; do
            echo before >log
            ompi-timed $command run -o $path >>log 5>&1
            cat <(echo before) whole | cmp - log
            { echo before && ompi-timed $command run -o $path 5>&1 && echo after; } >log
            cat <(echo before) whole <(echo after) | cmp - log
        done
        echo before >log
        bash -c 'exec 5>>log; ompi-timed $0 run -o /proc/$$/fd/5 5>&- || exit' $command
        cat <(echo before) whole | cmp - log
        ompi-timed $command run -o /dev/stdout | cmp - whole

        echo input >log
        run -1 ompi-timed $command run -o /dev/stdin <log
        is "$(<log)" input
    done
}

@test "a second OTF2 export replaces an archive only if all of it is an export's" {
    needs otf2-print
    generate run 4 1 40
    ompi-timed export run -o t.otf2
    for mine in notes traces.marker traces/notes.txt traces/0.evt.old traces/9.def/notes; do
        cp -r t.otf2 u.otf2
        mkdir -p "$(dirname "u.otf2/$mine")"
        echo mine >"u.otf2/$mine"
        before=$(sums u.otf2)
        run -1 ompi-timed export run -o u.otf2/ --format otf2
        [[ $output == *"such as ${mine%/notes}. "* ]]
        is "$(sums u.otf2)" "$before"
        rm -r u.otf2
    done
    ompi-timed export run --rank 0 -o t.otf2
    otf2-print -Werror --silent t.otf2/traces.otf2
}

@test "a file that comes while an export follows its job is spared too" {
    generate run 2 1 20
    live j1 0 send=1 pause end
    start ompi-timed export --follow -o t.json
    eventually grep -q timed.j1 "/proc/$!/maps"
    cp run/generated/0.timed t.json
    touch go
    status=0
    ended $! || status=$?
    ((status == 1))
    cmp run/generated/0.timed t.json
}

# bats test_tags=alone
@test "a killed export hides nothing, and the next one removes what it left" {
    needs otf2-print
    generate big 4 2 100000
    generate run 2 1 20
    mkdir out

    caught_writing 'out/@(#|*/new)' -o out/t.json
    kill -KILL $!
    wait $! || true
    is "$(ls -A out)" ''

    caught_writing 'out/*/new/' -o out/t.otf2
    ompi-timed report run -o out/page.html
    [[ $(ls -A out) == ompi-timed-unfinished.*$'\n'page.html ]]
    kill -KILL $!
    wait $! || true
    mkdir out/ompi-timed-unfinished.mine
    touch -d '2 days ago' out/ompi-timed-unfinished.mine{/notes,}
    ompi-timed export run -o out/t.json
    is "$(ls -A out)" ompi-timed-unfinished.mine page.html t.json
}

# modes OPTION...: those of a new report, a new trace and all of a new archive.
modes() {
    rm -rf out
    mkdir out
    ompi-timed report "$@" -o out/page.html
    ompi-timed export "$@" -o out/t.json
    ompi-timed export "$@" -o out/t.otf2
    find out -mindepth 1 -printf '%y%m\n' | sort -u | paste -sd ' '
}

@test "reports and exports are as private as the job's most private file" {
    needs otf2-print
    umask 022
    generate run 2 1 20
    is "$(modes run)" 'd700 f600'
    chmod 644 run/generated/*
    is "$(modes run)" 'd700 f600'
    chmod 755 run/generated
    is "$(modes run)" 'd755 f644'
    is "$(umask 077 && modes run)" 'd700 f600'
    chmod 640 run/generated/1.timed
    is "$(modes run)" 'd750 f640'

    chmod 600 run/generated/1.timed
    ompi-timed report run -o out/page.html
    is "$(stat -c %a out/page.html)" 600

    chmod 755 rings
    rank j1 0 send=1 keep
    is "$(modes)" 'd700 f600'
    chmod 640 rings/*
    is "$(modes)" 'd750 f640'
    chgrp 12345 rings/* || skip 'there is no second group'
    is "$(modes)" 'd700 f600'
}

@test "plain clean leaves the kept rings of a crashed job, and says so" {
    rank crashed 0 kept=1 send=3
    rank crashed 1 kept=1 keep
    rank dead 0
    run -0 ompi-timed clean
    [[ $output == *'removed 1 ring '*'left job crashed, which is dead and was kept'*--all* ]]
    is "$(cells 1)" '0 0 0'
    run ompi-timed doctor
    [[ $output == *'ok    jobs'*'1 kept, 0 dead'* ]]
    run -0 ompi-timed clean --all
    is "$(ls rings)" ''
}

@test "the rings of a real job with btl_timed_keep outlast its crash and a clean" {
    [[ -n $OMPI_BINDIR ]] || skip 'it was built without Open MPI'
    OMPI_MCA_btl_timed_keep=1 start mpi -n 2 --mca pml ob1 --mca btl timed,self "$MPI_PROGRAMS/phases" 100000 8 50
    eventually has_ranks 2
    ompi-timed ranks --format jsonl | jq .pid | xargs kill -KILL
    ended $! || true
    run -0 ompi-timed clean
    [[ $output == *'removed 0 rings'*'dead and was kept'* ]]
    has_ranks 2
}

@test "clean --job last removes one job" {
    rank j1 0 skew=1000 keep
    rank j2 0 keep
    run -0 ompi-timed clean --job Last
    [[ $(ls rings) == timed.j2.0.?????? ]]
}
