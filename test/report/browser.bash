# shellcheck shell=bash
# Drives headless Chromium through WebDriver: `load mpi/jobs`, then `load report/browser`.

# The tests have a loopback interface to themselves.
DRIVER=http://127.0.0.1:9515
BROWSER=$BATS_FILE_TMPDIR/browser

# drive PATH JSON: prints the answer's value.
drive() {
    curl -sS --noproxy '*' --fail-with-body --max-time 120 -d "$2" "$(<"$BROWSER.url")$1" \
        >answer.json || { cat answer.json >&2 && return 1; }
    jq -r .value answer.json
}

# browse FILE[#FRAGMENT]: opens it, in a browser that the file's tests share until close_browser.
browse() {
    if [[ ! -e $BROWSER.pid ]]; then
        needs chromium chromedriver curl
        local flags=(--headless --disable-gpu --disable-quic --no-first-run --disable-sync
            --disable-background-networking --disable-component-update "--window-size=1280,900"
            "--user-data-dir=$BROWSER")
        ((EUID != 0)) || flags+=(--no-sandbox)
        (chromedriver --port="${DRIVER##*:}" &>"$BROWSER.log" 3>&- 4>&- & echo $! >"$BROWSER.pid")
        echo "$DRIVER/session" >"$BROWSER.url"
        eventually curl -s --noproxy '*' "$DRIVER/status"
        drive '' "$(printf '%s\n' "${flags[@]}" | jq -Rn --arg binary "$(command -v chromium)" \
            '{capabilities: {alwaysMatch: {"goog:loggingPrefs": {browser: "ALL"},
                "goog:chromeOptions": {$binary, args: [inputs]}}}}')" >session.json
        echo "$DRIVER/session/$(jq -r .sessionId session.json)" >"$BROWSER.url"
    fi
    drive /url "$(jq -n --arg url "file://$PWD/$1" '{$url}')" >/dev/null
}

close_browser() {
    [[ -e $BROWSER.pid ]] || return 0
    curl -s --noproxy '*' -X DELETE "$(<"$BROWSER.url")" >/dev/null
    kill "$(<"$BROWSER.pid")"
}

# page EXPRESSION: its value, once the page has been drawn again.
page() {
    drive /execute/sync "$(jq -n --arg script \
        "return new Promise(requestAnimationFrame).then(() => $1)" '{$script, args: []}')"
}

# shows SELECTOR PATTERN: the element's text matches.
shows() {
    page "document.querySelector('$1').textContent" >text.txt
    grep -qE -- "$2" text.txt || { echo "$1 lacks $2: $(<text.txt)" && false; }
}

# press KEY...: characters, or the names below.
press() {
    drive /actions "$(printf '%s\n' "$@" | jq -Rn '{actions: [{type: "key", id: "keys", actions:
        [inputs | ({tab: "\ue004", enter: "\ue007", escape: "\ue00c", right: "\ue014",
            down: "\ue015"}[.] // .) |
            {type: "keyDown", value: .}, {type: "keyUp", value: .}]}]}')" >/dev/null
}

# point ACTIONS: the mouse's, as a list in jq's syntax.
point() {
    drive /actions "$(jq -n "{actions: [{type: \"pointer\", id: \"mouse\", actions: $1}]}")" >/dev/null
}

# click SELECTOR [X Y]: with the mouse, in its middle or at the place that two expressions give.
click() {
    point "$(page "{
        const element = document.querySelector('$1');
        element.scrollIntoView({block: 'nearest'});
        const box = element.getBoundingClientRect();
        const [x, y] = [box.x + ${2:-box.width / 2}, box.y + ${3:-box.height / 2}].map(Math.round);
        return JSON.stringify([{type: 'pointerMove', duration: 0, x, y},
            {type: 'pointerDown', button: 0}, {type: 'pointerUp', button: 0}]);
    }")"
}

# sees EXPRESSION...: each is true.
sees() {
    local list
    printf -v list '() => %s,' "$@"
    is "$(page "[$list].filter(check => !check()).join('\n')")" ''
}

# sized WIDTH HEIGHT: of the window.
sized() {
    drive /window/rect "{\"width\": $1, \"height\": $2}" >/dev/null
    eventually sees "outerWidth === $1" "innerWidth > $1 - 40 && innerWidth <= $1"
}

# Nothing has to be scrolled sideways, and the readouts lie over nothing that can be used.
fits() {
    sees '[document.documentElement, ...document.querySelectorAll(".scroll, .card")]
            .every(element => element.scrollWidth <= element.clientWidth)' \
        '["timeline", "matrix"].every(id => [true, false].every(atTop => {
            byId(id).querySelector("canvas").scrollIntoView(atTop);
            const own = byId(id + "-readout").getBoundingClientRect();
            return [...document.querySelectorAll("main button, #lanes-box, #overview, #cells")]
                .map(element => element.getBoundingClientRect())
                .every(box => box.bottom <= own.top || box.top >= own.bottom || box.left >= own.right);
        }))'
}

# pixels CANVAS COLOUR: how many have that colour of page.css.
pixels() {
    page "{
        const canvas = document.getElementById('$1');
        const all = canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height).data;
        const wanted = parseInt(colour('$2').slice(1), 16);
        return all.filter((_, i) => i % 4 === 0
            && (all[i] << 16 | all[i + 1] << 8 | all[i + 2]) === wanted).length;
    }"
}

# The timeline has its lanes and its overview, and says what it shows.
timeline_is_drawn() {
    shows '#timeline-status' '^Showing [0-9.]+ [nµm]?s, from -?[0-9.]+ s to [0-9.]+ s'
    is "$(page 'lanes.filter(lane => 0 === byId("lanes").getContext("2d").getImageData(
        GUTTER + plotWidth() / 2, lane.top + 1, 1, 1).data[3]).length')" 0
    (($(pixels overview mpi) + $(pixels overview late) + $(pixels overview outside) > 1000))
}

# Uses all of the page, and prints whatever it then shows of a value that is missing.
exercised() {
    page '{
        const wrong = new Set();
        const look = element => (element.textContent
            .match(/.{0,40}(NaN|undefined|Infinity|null).{0,40}/g) || []).forEach(t => wrong.add(t));
        const send = (id, Kind, type, details) =>
            byId(id).dispatchEvent(new Kind(type, {bubbles: true, ...details}));
        const hover = (id, readout) => {
            const box = byId(id).getBoundingClientRect();
            for (let i = 0; i <= 20; i++) {
                send(id, PointerEvent, "pointermove",
                    {clientX: box.x + box.width * (i * 8 % 21) / 20, clientY: box.y + box.height * i / 20});
                look(byId(readout));
            }
        };
        byId("timeline").scrollIntoView();
        for (const keys of ["0", "0nnp", "++++ArrowLeft", "+".repeat(40), "ArrowRight--n"]) {
            keys.match(/Arrow[A-Z](eft|ight)|./g).forEach(key => send("lanes", KeyboardEvent, "keydown", {key}));
            paintTimeline();
            look(byId("timeline"));
            hover("lanes", "timeline-readout");
            zoomToMessages();
            hover("lanes", "timeline-readout");
        }
        hover("cells", "matrix-readout");
        // A long table is sorted before all its rows are shown, which is quicker.
        const buttons = [...document.querySelectorAll("button")];
        const opens = button => /^Show all/.test(button.textContent);
        [...buttons.filter(button => !opens(button)), ...buttons.filter(opens)].forEach(b => b.click());
        look(document.querySelector("main"));
        return [...wrong].join("\n");
    }' || echo 'The page threw.'
}

# opens FILE: the page is drawn, and stays so whatever is done to it.
opens() {
    browse "$1"
    nothing_went_wrong
    timeline_is_drawn
    is "$(exercised)" ''
    timeline_is_drawn
    nothing_went_wrong
}

# No script failed, and the page asked for nothing: its policy would have logged that.
nothing_went_wrong() {
    drive /se/log '{"type": "browser"}' >log.json
    is "$(jq -c '.[] | select(.message | test("^chrome://|willReadFrequently") | not)' log.json)" ''
}
