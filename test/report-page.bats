#!/usr/bin/env bats
# The page that ompi-timed report writes, in a browser.

load helpers
load mpi/jobs
load report/report
load report/browser

teardown_file() {
    close_browser
}

# with_data FILTER: the page as it would be for data that jq has changed.
with_data() {
    jq -c "$1" data.json | sed 's/</\\u003c/g' >changed.json
    sed -i -e '/^<script id="data"/ { r changed.json' -e 'n; d }' page.html
}

@test "keys, buttons and the mouse move the view and pin a message, and the address follows" {
    generate run 4 2 160
    report run
    browse page.html
    shows '#findings' '^No problem found'
    page 'void (window.whole = view.to - view.from)'
    press + + right
    sees 'document.activeElement === document.body' '4 * (view.to - view.from) === whole' \
        'Math.round(1000 * (view.from - data.job.first) / whole) === 425'
    drive /back '{}'
    eventually sees 'Math.round(1000 * (view.from - data.job.first) / whole) === 375'
    local x y
    read -r x y < <(page '(box => [box.x + 600, box.y + middleOf(lanes[0])].map(Math.round))(
        byId("lanes").getBoundingClientRect()).join(" ")')
    point "[{type: \"pointerMove\", x: $x, y: $y}, {type: \"pointerDown\", button: 0},
        {type: \"pointerMove\", x: ($x + 100), y: $y}, {type: \"pointerUp\", button: 0}]"
    sees 'Math.round((data.job.first + 0.375 * whole - view.from) * plotWidth() * 4 / whole) === 100' \
        '!pinned'

    press 0 n n p
    shows '#pinned' '^Message 1 of 160. Rank . → .: 1.02 kB by MPI_Send on MPI_COMM_WORLD, tag 0, eager'
    press + + + + + + + escape
    sees '!pinned' 'view.from <= arrows[0].from && arrows[0].to < view.to' '128 * (view.to - view.from) === whole'
    click '#lanes' 'scaleOf(view)(0.8 * arrows[2].to + 0.2 * arrows[2].from)' \
        '0.8 * middleOf(arrows[2].target) + 0.2 * middleOf(arrows[2].source)'
    click '#next'
    click '#next'
    click '#previous'
    shows '#pinned' '^Message 4 of'
    press - - + + + + + + + +
    sees 'pinned === arrows[3] && overlaps(pinned, view)'
    (($(pixels lanes pin) > 100))

    click '#theme'
    click 'nav a[href="#matrix"]'
    local state='[Math.round(view.from), Math.round(view.to), byId("pinned").textContent,
        getComputedStyle(document.body).backgroundColor].join()' before
    before=$(page "$state")
    [[ $before == *'rgb(16, 19, 24)' ]]
    drive /refresh '{}'
    is "$(page "$state")" "$before"

    # Keys stay with the browser, a control or the matrix where those have a use for them.
    page 'void byId("cells").focus()'
    press down right
    shows '#matrix-readout' '^0 → 1: .* in 10 messages'
    page '{ byId("timeline").prepend(make("input")); document.querySelector("input").focus(); }'
    press 0 n right
    sees 'document.querySelector("input").value === "0n"' \
        '[{key: "0", ctrlKey: true}, {key: "p", metaKey: true}, {key: "ArrowLeft", altKey: true},
            {key: "ArrowDown"}, {key: " "}, {key: "End"}].every(key =>
            document.body.dispatchEvent(new KeyboardEvent("keydown", {...key, bubbles: true, cancelable: true})))'
    is "$(page "$state")" "$before"

    local fragment
    for fragment in 'from=900&to=901&message=0-1-5-6' 'from=NaN&to=1&theme=<img src=x>' \
        'from=-Infinity&to=1e999&%&__proto__&data' 'from=0.002&to=0.001&message=constructor'; do
        browse "page.html#$fragment"
        sees 'view === firstView && !pinned && !isDark() && !document.querySelector("img")'
    done
    nothing_went_wrong
}

@test "MPI's own tags are not shown as the program's" {
    tar -xf "$TIMED_SOURCE/test/fixtures/version-2.tar.xz" sites
    report sites
    browse page.html
    page 'arrows.map(describeArrow).join("\n")' >arrows.txt
    grep -q "by MPI_Comm_spawn .*, MPI's own message," arrows.txt
    is "$(grep -c ', tag ' arrows.txt)" "$(ompi-timed messages sites --format jsonl |
        jq -s 'map(select(.purpose == "data" and .sender != .receiver)) | length')"
    shows '#sizes' 'Within a host'
}

@test "a page of totals has no panel or column that needs records" {
    tar -xf "$TIMED_SOURCE/test/fixtures/totals.tar.xz" ./uneven
    report uneven
    browse page.html
    shows '#findings' 'Rank 1 has more work'
    shows '#gaps' 'rail0.*Segments sent again'
    sees '!byId("timeline").offsetHeight && !byId("sizes").offsetHeight' \
        '!/For late ranks|Time waited|In gaps|Show in timeline/.test(document.body.innerText)'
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
    page '[...document.querySelectorAll("td div")].map(cell => cell.textContent).join("\n")' >cells
    names[5]='\x1b[2J\xff'
    for name in "${names[@]}"; do
        grep -Fx -- "$name" cells
    done
    is "$(page 'document.querySelectorAll("script, img, main b:not(.chips b)").length')" 2
    is "$(page document.title)" '<b>plant · ompi-timed report'
    nothing_went_wrong
}

# The first cells of the rows that a section marks as to blame.
blamed_in() {
    page "[...document.querySelectorAll('#$1 .blamed')].map(row => row.cells[0].textContent).join()"
}

@test "the page leads with a lossy link, and shows under its lane when it lost packets" {
    cluster run hosts=16 rounds=400 bytes=20000 work=5000 during=150:300 loss=14:15:30
    report run
    ompi-timed report run --format json >report.json
    browse page.html
    is "$(page 'byId("findings").firstChild.querySelector("h3").textContent')" \
        "$(jq -r '.findings[0] | select(.kind == "packet-loss").headline' report.json)"
    shows '#efficiency' "$(jq '.efficiency | 100 * .transfer, .ideal_ns / 1e9' report.json |
        xargs printf 'Transfer%.0f %%.*On an ideal network%.2f s')"
    shows '#subtitle' '^16 ranks on 16 hosts'
    shows '#hosts' 'node0.*rank 0.*node1.*rank 1'
    shows '#sizes' 'Between hosts'
    [[ $(blamed_in gaps) == node14,* ]]

    # The strip adds up to the links table, and is empty before the fault.
    page 'void (window.lane = lanes.find(each => each.rank < 0 && hostsOf(each) === "node14"))'
    sees "Math.abs(sum(healthSteps(lane, 0, wholeRun).map(step => step.value * (step.to - step.from))) / 1e9
            / $(ompi-timed links run --format jsonl | jq -s 'map(.retransmits) | add') - 1) < 0.1" \
        'meanHealth(lane, 0, {from: 0, to: 5e8}) === "0/s"' 'stripsOf(lane).join() === "0,1,2"'
    click '#findings button'
    sees 'lanesAreOnScreen()' 'lane.bottom <= byId("lanes-box").scrollTop + byId("lanes-box").clientHeight'
    (($(pixels lanes fault) > 100))
    sized 800 600
    fits
    sized 1280 900
    page 'describeHealth(lane, 1e8)' | grep -F 'retransmits 0/s, round trip 20.0 µs, foreign 0.'
    nothing_went_wrong
}

@test "tables fit 800 pixels, and keep the rank to blame however they are sorted" {
    steps run ranks=32 steps=40 starved=20 lost=50
    report run
    # shellcheck disable=SC2016
    with_data '.hosts |= map(. + ".rack-17.cluster.example.org")
        | .findings[0].advice += ["`\("x" * 200)`"]
        | .ranks[] += {messages: 123456789, waits: [123e3, 0, 0, 123e3, 0, 0]}
        | .sites[] += {site: "pair_lj_charmm_coul_long.cpp:1234", function: ("Solver<double>::" * 12)}'
    browse page.html
    is "$(blamed_in ranks)" 20
    click '#ranks th:nth-child(4) button'
    is "$(blamed_in ranks)" 20
    sees 'document.querySelector("#ranks tbody").rows.length === SHORT_TABLE + 1' \
        'lanes.filter(lane => stripsOf(lane).length > 0).map(lane => lane.name).join() === "rank 20"' \
        '/^(4[5-9]|50) %/.test(meanHealth(lanes[20], 3, wholeRun))'
    sized 800 600
    fits
    sized 1280 900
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
    fits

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
    rank "$RINGS" job 0 ranks=1 bypass=ucx keep
    report --dir "$RINGS"
    browse page.html
    is "$(exercised)" ''
    shows '#coverage' 'incomplete.*rank 0 is unobserved, which does not mean idle: the ucx PML'
    shows '#findings' '^ *No messages were observed'
    shows '#totals' 'In MPIunknown'
    nothing_went_wrong
}
