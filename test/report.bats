#!/usr/bin/env bats
# ompi-timed report: its findings on planted faults, what it says is missing, and the page itself.

load helpers
load mpi/jobs
load report/report
load report/browser

teardown_file() {
    close_browser
}

# bats test_tags=alone
@test "a healthy run gets no alarm, and its idle time is told" {
    two_hosts recorded 2 plant healthy
    report run
    is "$(problems)" ''
    holds '.coverage | all(.hole | not)'
    says idle 'idle for ([5-9][0-9]|100) % of the run, time enough to carry [0-9]+ MB for each Gbit/s'
    is "$(data '.rails[].idle | add')" "$(ompi-timed gaps run --format csv |
        awk -F, 'NR > 1 { sum[$1] += $4 } END { printf "%.0f\n%.0f", sum["hostA"], sum["hostB"] }')"
}

# bats test_tags=alone
@test "waiting for equal rails is no one's fault" {
    two_hosts -r 50mbit -r 50mbit recorded 2 plant ping-pong
    report run
    is "$(problems)" ''
    says network-bound 'bandwidth counts for more'
    holds '.rails | length == 4 and all(8 * .rate | 30e6 < . and . < 60e6)'
    holds '.sizes[] | select(.limit == 1048576) | .count == 8 and .phases[2] > 0.7 * (.phases | add)'
}

# bats test_tags=alone
@test "a late sender is named, and not the ranks that pass its delay on" {
    recorded 3 plant late-sender
    report run
    is "$(problems)" imbalance
    says imbalance '^Rank 1 lost .* not been sent yet' '^Rank 0, on .* late sender for (100|[89][0-9]) %' \
        'in MPI_Recv on MPI_COMM_WORLD' 'for 100 B from rank 0'
    holds '.ranks[1].waits[0] > 300e6 and .ranks[2].waits[5] > 300e6'
}

# bats test_tags=alone,pmls
@test "a wait for two late messages counts once, and so do those in probes" {
    recorded 2 plant late-twice
    report run
    holds '.sites | map(select(.call | test("Waitall|Probe|Iprobe"))) |
        length == 3 and all(.waits[0] > 0.5 * .mpi and (.waits | add) <= .mpi)'
}

# bats test_tags=alone,pmls
@test "a late receiver is named" {
    recorded 2 plant late-receiver
    report run
    is "$(problems)" late-receiver
    says late-receiver '^Rank 0 lost' '^Rank 1, on .* late receiver' 'for 1.05 MB to rank 1'
    holds '.sizes[] | select(.limit == 1048576) | .phases[3] > 0.5 * (.phases | add)'
}

# bats test_tags=alone
@test "a rank that is late for collectives is named, and so are too few cores" {
    recorded 3 taskset -c "$(awk '/^Cpus_allowed_list/ { print $2 + 0 }' /proc/self/status)" \
        plant late-collective
    report run
    is "$(problems)" imbalance
    says imbalance 'in collectives, waiting' '^Rank 2, on .* came late' 'in MPI_Allreduce'
    says cpu-starved '3 ranks share 1 CPU'
}

# bats test_tags=alone
@test "time in a socket's queue is found" {
    two_hosts -r 40mbit recorded 2 plant burst
    report run
    is "$(problems)" socket-queue
    says socket-queue '^Rank 1 lost' 'for 8 B from rank 0'
    holds '.sizes[] | select(.limit == 65536) | .phases[1] > .phases[2]'
}

# bats test_tags=alone
@test "a slow rail is named with its rate, at which idle time is valued" {
    two_hosts -r 200mbit -r 25mbit recorded 2 plant late-receiver
    report run
    says slow-link '^Rail rail1 of hostA is slow: it sent at [12][0-9.]+ Mbit/s, where rail0 of hostA'
    says idle 'carry [0-9.]+ MB[.]$' 'rate that they showed'
}

one_slow_host() {
    tc qdisc change dev rail0 root tbf rate 40mbit burst 32k latency 20ms
    recorded 2 plant ping-pong a b
}

# bats test_tags=alone
@test "a rail that is slower than the same rail of other hosts is named" {
    two_hosts -r 400mbit one_slow_host
    report run
    says slow-link '^Rail rail0 of hostA is slow: .* where rail0 of hostB'
}

# bats test_tags=alone
@test "time in MPI without a cause gets a note, however many communicators share it" {
    recorded 2 plant ping-pong {1..1100}
    report run
    says mpi-bound 'inside MPI'
    holds '.sites | length < 1020 and any(.comm == "(other communicators)")'
    holds '([.sites[].mpi] | add) == ([.ranks[].mpi] | add)'
}

@test "a rail on another NUMA node is named, and one on the rank's own is not" {
    taskset -c 1 taskset -c 0 true || skip "CPUs 0 and 1 are needed"
    export HWLOC_XMLFILE=$PWD/topology.xml
    two_sockets rail0 rail1 >topology.xml
    two_hosts recorded 2 -x HWLOC_XMLFILE taskset -c 1 bulk 2000000 1
    report run
    says distant-rail 'data of rank 0 left' 'runs on node 1 of hostA.* through rail0, which is on node 0'
    two_hosts recorded 2 -x HWLOC_XMLFILE taskset -c 0 bulk 2000000 1
    report run
    holds '.findings | all(.kind != "distant-rail")'
}

@test "a growing queue of unexpected messages is named" {
    recorded 2 plant flood
    report run
    says unexpected-queue "^Rank 1's queue .* grew to (3[6-9][0-9]|400) messages" 'end held 360 messages'
}

hangs() {
    report --dir "$RINGS" && says stuck 'ranks 0–1 have not left MPI'
}

@test "a running job that hangs is shown with who waits for whom" {
    start mpi -n 2 plant deadlock
    eventually hangs
    says stuck 'rank 0 entered MPI_Recv on MPI_COMM_WORLD at plant[^,]*, peer 1, tag 7'
    holds '.coverage | any(.kind == "running")'
}

@test "a job that died is shown as such, with its recording cut" {
    run ! recorded 2 plant crash
    report run
    says crash 'ended without MPI_Finalize'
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
    browse page.html
    shows '#subtitle' '^4 ranks on 2 hosts'
    shows '#hosts' 'hostA.*rank 0.*rank 2.*hostB.*rank 1.*rank 3'
    shows '#gaps' 'hostArail0.*hostBrail0'
    shows '#sizes' 'Between hosts.*Within a host'
    nothing_went_wrong
}

# bats test_tags=alone
@test "the page works by keyboard and by mouse, in light and dark" {
    recorded 2 plant late-sender
    report run
    browse page.html
    shows '#findings' 'Problem Rank 1 lost .*Evidence.*What to try'
    (($(pixels lanes late) > 5000))
    local whole
    whole=$(page 'view.to - view.from')

    # The bar's seven links come first, then its button and that of the first finding.
    press tab tab tab tab tab tab tab tab enter
    is "$(page 'getComputedStyle(document.body).backgroundColor')" 'rgb(16, 19, 24)'
    (($(pixels lanes late) > 5000))
    press tab enter
    is "$(page document.activeElement.id)" lanes
    shows '#timeline-readout' '^rank 1 on .* in MPI_Recv .* waiting for rank 0, which was late'
    press 0 + +
    is "$(page "4 * (view.to - view.from)")" "$whole"
    press right
    is "$(page "Math.round(1000 * (view.from - data.job.first) / $whole)")" 425
    press 0 n n n
    shows '#timeline-readout' '^Rank 0 → 1: 100 B by MPI_Send on MPI_COMM_WORLD at plant[^,]*, tag 0, eager'

    local x y
    read -r x y < <(page '(box => [box.x + 600, box.y + middleOf(lanes[0])].map(Math.round))(
        byId("lanes").getBoundingClientRect()).join(" ")')
    press + +
    point "[{type: \"pointerMove\", x: $x, y: $y}, {type: \"pointerDown\", button: 0},
        {type: \"pointerMove\", x: ($x + 100), y: $y}, {type: \"pointerUp\", button: 0}]"
    is "$(page "Math.round((data.job.first + 0.375 * $whole - view.from) * plotWidth() * 4 / $whole)")" 100

    page 'byId("cells").focus()'
    press down right
    shows '#matrix-readout' '^0 → 1: 400 B in 5 messages'
    nothing_went_wrong
}

@test "hostile names stay text" {
    local names=('<script>document.title="taken"</script>' '</script><img src=x onerror=alert(1)>'
        '<!--<script>' '=1+1' 'a,"b"' $'\e[2J\xff' '/* SCRIPT */%s%n')
    ln -s "$(command -v plant)" '<b>plant'
    recorded 2 './<b>plant' late-sender "${names[@]}"
    report run 2>said
    run ! grep $'\e' said page.html
    browse page.html
    page 'document.querySelectorAll("#ranks button").forEach(b => /^Show/.test(b.textContent) && b.click())'
    page '[...document.querySelectorAll("td")].map(cell => cell.textContent).join("\n")' >cells
    names[5]='\x1b[2J\xff'
    for name in "${names[@]}"; do
        grep -Fx -- "$name" cells
    done
    is "$(page 'document.querySelectorAll("script, img, main b:not(.chips b)").length')" 2
    is "$(page document.title)" '<b>plant · ompi-timed report'
    nothing_went_wrong
}

@test "the page opens for 1 rank and for 32, whole and in excerpts" {
    recorded 1 troubles halo 20 2000 1
    report run
    opens page.html

    recorded 32 troubles halo 20 2000 1
    report run
    holds '.timeline | .period == 0 and (.arrows | length) > 13 * 1000'
    opens page.html

    generate long 32 4 60000
    report long
    holds '.timeline.period > 0'
    opens page.html
    # Other counts of lanes and of messages give other views.
    page "{
        const [allLanes, allArrows] = [[...lanes], [...arrows]];
        for (let count = 1; count <= allLanes.length; count++) {
            lanes.splice(0, Infinity, ...allLanes.slice(0, count));
            arrows.splice(0, Infinity, ...allArrows.slice(0, count ** 3 - 1));
            zoomToMessages();
        }
    }"
    nothing_went_wrong
}

loses_records() {
    report --dir "$RINGS" && holds '.job.lost > 0 and (.ranks | length) == 3'
}

@test "the page opens for a running job that has lost records" {
    start mpi -n 3 --mca btl_timed_ring_size 64k troubles halo 1000000 2000 1
    eventually loses_records
    kill "${started:?}"
    holds '.coverage | any(.kind == "running")'
    opens page.html
    shows '#coverage' 'records lost'
}

@test "a wide or long run is aggregated and says so, and a part of it can be had whole" {
    generate wide 4096 128 70000
    report wide
    (($(stat -c %s page.html) < 10000000))
    is "$(problems)" ''
    holds '.job.messages == 73728 and (.matrix.measures[1] | add) == 73728'
    opens page.html
    shows '#timeline-status' 'Aggregated: a lane is the mean of 16 ranks'
    shows '#matrix' 'Aggregated: each row and column stands for 32 ranks'

    generate long 4 2 200000
    report long
    (($(stat -c %s page.html) < 10000000))
    browse page.html
    shows '#timeline-status' 'with [0-9]+ arrows. Aggregated: the run is in steps of'
    # Sixty-three steps of a bin are a lane's height, so the bins add up to its time in MPI.
    holds '(.timeline.lanes[0].levels[0] | explode | map(. - 63) | add) / 63 * .timeline.bin /
        .ranks[0].mpi | 0.97 < . and . < 1.03'

    # What an excerpt shows is all that a report of only that span has.
    local options inside kept
    # shellcheck disable=SC2016
    inside=$(page '`a.from > ${view.from + 5000} && a.to < ${view.to - 5000}`')
    inside="arrows.filter(a => $inside).map(describeArrow).sort().join('\n')"
    kept=$(page "$inside")
    read -ra options < <(page 'document.querySelector("#timeline-status code").textContent')
    report long "${options[@]}"
    holds '.timeline.period == 0 and .job.messages < 200'
    browse page.html
    [[ $kept == Rank* ]]
    is "$(page "$inside")" "$kept"
    report long --rank '1, 2' --until 10MS
    is "$(data '.timeline.lanes[] | select(.rank >= 0).name')" 'rank 1' 'rank 2'
    nothing_went_wrong
}

@test "unobserved ranks are not shown as idle or healthy" {
    cc -w -O1 -D_GNU_SOURCE -I"$TIMED_SOURCE" -o rank \
        "$TIMED_SOURCE"/{test/fake/rank.c,opal/timed/ring.c,opal/timed/ring_file.c}
    ./rank "$RINGS" job 0 ranks=1 bypass=ucx keep
    report --dir "$RINGS"
    browse page.html
    is "$(exercised)" ''
    shows '#coverage' 'incomplete.*rank 0 is unobserved, which does not mean idle: the ucx PML'
    shows '#findings' '^ *No messages were observed'
    shows '#totals' 'In MPIunknown'
    nothing_went_wrong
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
