#!/usr/bin/env bats
# The page that ompi-timed report writes, in a browser.

load helpers
load mpi/jobs
load report/report
load report/browser

teardown_file() {
    close_browser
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
