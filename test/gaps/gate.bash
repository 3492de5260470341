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

export PORT=class/infiniband/hca0/ports/2

# made_up_port [INTERFACE]: inside two_hosts, gives hostA the RDMA port hca0:2, perhaps as RoCE.
made_up_port() {
    mkdir -p class/net $PORT/{counters,gid_attrs/ndevs}
    echo '4: ACTIVE' >$PORT/state
    [[ -z ${1:-} ]] || echo "$1" >$PORT/gid_attrs/ndevs/0
    mount --bind /sys/class/net class/net
    mount --rbind class /sys/class
    # Each reader takes 31 bytes of the pipe, so the counter grows by 4 MB between any two looks.
    mkfifo counter
    python3 -c 'import itertools, os
pipe = os.open("counter", os.O_RDWR)
for words in itertools.count(0, 1000000): os.write(pipe, b"%-30d\n" % words)' 3>&- &
}

port_is_busy() {
    ln -s "$PWD/counter" $PORT/counters/port_rcv_data
}

port_is_quiet() {
    echo $((1 << 50)) >stopped
    mv stopped $PORT/counters/port_rcv_data
}
