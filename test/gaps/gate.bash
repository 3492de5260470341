# shellcheck shell=bash
# For tests that ask a gate on the rings in $RINGS. See probe.c.

probe() {
    "$TIMED_BUILD/test/gaps/probe" "$RINGS" "$@"
}

# shows RAIL STATE: and nothing else, for a twentieth of a second.
shows() {
    diff <(echo "$2") <(probe "$1" seen 50)
}

# watch FILE RAIL [COMMAND...]: keeps one gate open in the background.
watch() {
    start "$TIMED_BUILD/test/gaps/probe" "$RINGS" "$2" "${3:-watch}" "${@:4}" >"$1"
    eventually test -s "$1"
}

last_is() {
    diff <(echo "$2") <(tail -n 1 "$1")
}

# turns FILE LINE: that gate comes to say this.
turns() {
    eventually last_is "$@"
}
