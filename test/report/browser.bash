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

# browse FILE: opens it, in a browser that the file's tests share until close_browser.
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
    drive /execute/async "$(jq -n --arg script \
        "requestAnimationFrame(() => arguments[0]((() => $1)()))" '{$script, args: []}')"
}

# shows SELECTOR PATTERN: the element's text matches.
shows() {
    page "document.querySelector('$1').textContent" >text.txt
    grep -qE -- "$2" text.txt || { echo "$1 lacks $2: $(<text.txt)" && false; }
}

# press KEY...: characters, or the names below.
press() {
    drive /actions "$(printf '%s\n' "$@" | jq -Rn '{actions: [{type: "key", id: "keys", actions:
        [inputs | ({tab: "\ue004", enter: "\ue007", right: "\ue014", down: "\ue015"}[.] // .) |
            {type: "keyDown", value: .}, {type: "keyUp", value: .}]}]}')" >/dev/null
}

# point ACTIONS: the mouse's, as a list in jq's syntax.
point() {
    drive /actions "$(jq -n "{actions: [{type: \"pointer\", id: \"mouse\", actions: $1}]}")" >/dev/null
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

# No script failed, and the page asked for nothing: its policy would have logged that.
nothing_went_wrong() {
    drive /se/log '{"type": "browser"}' >log.json
    is "$(jq -c '.[] | select(.message | test("^chrome://|willReadFrequently") | not)' log.json)" ''
}
