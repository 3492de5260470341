#!/usr/bin/env bats
# ompi-timed report: its findings on planted faults, and what it says is missing.

load helpers
load mpi/jobs
load report/report

hangs() {
    report --dir "$RINGS" && says deadlock 'ranks 0–1 have waited for each other'
}

@test "a running job that hangs is shown with who waits for whom" {
    start mpi -n 2 plant deadlock
    eventually hangs
    says deadlock 'rank 0 entered MPI_Recv on MPI_COMM_WORLD at plant[^,]*, and awaits rank 1, tag 7'
    holds '.coverage | any(.kind == "running")'
}

@test "a job that died is shown as such, with its recording cut" {
    run ! recorded 2 plant crash
    report run
    # A launcher that ends the others at once leaves no first.
    says crash 'left no trace' || says killed 'was killed'
    lacks cut 'cut short'
}

@test "lost records, missing ranks and levels without calls are shown" {
    mpi -n 2 --mca btl_timed_ring_size 64k plant flood {1..10}
    report --dir "$RINGS"
    local lost
    lost=$(ompi-timed ranks --dir "$RINGS" --format jsonl | jq -s 'map(.lost) | add')
    holds ".job.lost == $lost"
    lacks lost 'records lost, [0-9.]+ % of all'

    rm "$RINGS"/*
    mpi -n 1 --mca btl_timed_level counters plant flood : -n 1 plant flood
    report --dir "$RINGS"
    lacks counters 'wrote no records'

    generate made 8 2 80
    local files=(made/*/*)
    report "${files[@]:0:5}"
    lacks missing 'Nothing was found of ranks 5–7'
    lacks partial 'Only one end was seen of'
}

@test "counts agree with the messages table, in all and for each pair of LAMMPS' ranks" {
    needs lmp
    two_hosts -r 10gbit recorded 4 lmp -screen none -in "$TIMED_SOURCE/test/messages/melt.lammps"
    report run
    ompi-timed messages run --format jsonl >messages.jsonl
    is "$(data '.job.messages, .job.bytes')" "$(jq -s 'length, (map(.bytes) | add)' messages.jsonl)"
    is "$(data '.matrix.measures[0:2] | transpose[] | select(.[1] > 0) | join(" ")')" \
        "$(jq -rs 'group_by([.sender, .receiver])[] | "\(map(.bytes) | add) \(length)"' messages.jsonl)"
    local others
    others=$(jq -s 'map(select(.sender != .receiver)) | length' messages.jsonl)
    holds "([.sizes[].count] | add) == $others and (.timeline.arrows | length) == 13 * $others"
    # MPI_Init counts from its rank's start, which for the first rank is the job's.
    ompi-timed calls run --relative --format jsonl | jq -se --argjson mpi "$(data '[.ranks[].mpi]')" '
        group_by(.rank) | map(
            (map(select(.call == "MPI_Init"))[0].end_ns) as $init
            | $mpi[.[0].rank] - (map(select(.call != "MPI_Init") | .end_ns - .begin_ns) | add)
            | {counted: ., $init})
        | length == 4 and all(0 < .counted and .counted <= .init) and any(.counted == .init)'
    holds '.ranks | all((.waits | add) <= .mpi)'
}

@test "a wrong call is refused by name, and an old page outlives a failure" {
    generate run 4 2 100
    echo old >page.html
    run -2 ompi-timed report run
    [[ $output == *'needs -o FILE'* ]]
    run -2 ompi-timed report run -o page.html --since 2s --until 1s
    run -2 ompi-timed report run -o page.html --rank x
    run -1 ompi-timed report run -o page.html --rank 9
    [[ $output == *'none of the ranks'* ]]
    run -1 ompi-timed report run -o page.html --since 100s
    [[ $output == *'no records between'* ]]
    run -1 ompi-timed report nowhere -o page.html
    run -1 ompi-timed report run -o nowhere/page.html
    [[ $output == *'cannot write nowhere/page.html: No such file'* ]]
    run -1 ompi-timed report run -o run
    [[ $output == *'Is a directory'* ]]
    run -1 ompi-timed report run -o /dev/full
    [[ $output == *'the disk is full'* ]]
    run -1 prlimit --fsize=4096 ompi-timed report run -o page.html
    is "$(cat page.html*)" old
    run ! compgen -G '.ompi-timed.*'
    run -2 script -qec 'ompi-timed report run -o -' /dev/null
    [[ $output == *'standard output is a terminal'* ]]

    ln -s page.html link.html
    run -0 ompi-timed report run -o link.html
    [[ $output == *'the report has no findings.' ]]
    ompi-timed report -o - run | cmp - page.html
}
