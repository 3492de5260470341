# shellcheck shell=bash
# For the tests of transfer.bats that run on two hosts, where bats' `run` is not to be had.

# scene [-r RATE]... FUNCTION [ARG...]: runs it on hostA. hostB serves the folder `far`.
scene() {
    needs rsync ssh sshd ss
    local options=()
    while [[ $1 == -r ]]; do
        options+=("$1" "$2")
        shift 2
    done
    two_hosts "${options[@]}" play "$@"
}

play() {
    trap '{ echo "failed: $BASH_COMMAND" && tail -n 5 ./*.log; } >&2' ERR
    set -E -o pipefail
    unset OMPI_MCA_btl_timed_dir
    export OMPI_MCA_btl=timed,self OMPI_MCA_btl_timed_print=none OMPI_MCA_btl_tcp_if_include=rail0
    export DAEMON=rsync://hostB:8730/files
    mkdir far
    start_servers "$PWD/far"
    "$@"
}

# fails STATUS TEXT COMMAND...: it ends with that status, and says that.
fails() {
    local status=0
    "${@:3}" 2>said.log || status=$?
    ((status == $1)) && grep -qF -- "$2" said.log
}

# noise MIB FILE
noise() {
    head -c "$1M" /dev/urandom >"$2"
}

# Starts a job, as $job, that waits on rail0 until let_go.
hold() {
    rm -f held go
    mpi -H hostA,hostB "$TIMED_BUILD/test/transfer/held" &>job.log &
    job=$!
    eventually test -e held
}

let_go() {
    touch go
    wait "$job"
    grep -qx 'received 42' job.log
}

# start_phases ARG...: starts it as $job, and returns when readers can see its rank here.
start_phases() {
    mpi -H hostA,hostB "$MPI_PROGRAMS/phases" "$@" &>job.log &
    job=$!
    eventually eval 'ompi-timed ranks --format csv | grep ,running,' >/dev/null
}

# What rail0 has carried both ways, by the kernel's count.
carried() {
    local counters=/sys/class/net/rail0/statistics
    echo $(($(<$counters/tx_bytes) + $(<$counters/rx_bytes)))
}

# has_carried BYTES
has_carried() {
    (($(carried) >= $1))
}

# Less than 10 kB crosses rail0 in 0.3 s.
is_still() {
    local before
    before=$(carried)
    sleep 0.3
    (($(carried) - before < 10000))
}

# has_connections COUNT: to hostB's servers.
has_connections() {
    (($(ss -Htn state established '( dport = 22022 or dport = 8730 )' | wc -l) == $1))
}

# has_larger KIB FOLDER NAME
has_larger() {
    [[ -n $(find "$2" -path "$3" -type f -size "+$1k" 2>/dev/null) ]]
}

# make_tree FOLDER: one with awkward names, and one of everything that a copy keeps.
# shellcheck disable=SC2016
make_tree() {
    mkdir -p "$1/sub dir/empty"
    noise 2 "$1/data"
    local name
    for name in '$(touch ran)' '`touch ran`' '; touch ran' "it's \"quoted\"" '-e' '*' 'a:b' \
        $'new\nline' $'\e[2Jé\xff' '%h' "$(printf 'n%.0s' {1..255})"; do
        echo "$name" >"$1/sub dir/$name"
    done
    : >"$1/nothing"
    ln -s data "$1/link"
    ln -s nowhere "$1/broken"
    chmod 551 "$1/data"
    chmod 750 "$1/sub dir"
    touch -d '2001-02-03 04:05:06' "$1/data" "$1/sub dir"
}

# same_tree ONE OTHER: in contents, types, modes and the times of files.
same_tree() {
    diff -r --no-dereference "$1" "$2" &&
        diff <(describe "$1") <(describe "$2")
}

describe() {
    find "$1" -mindepth 1 -type f -printf '%P %m %Ts\n' -o -printf '%P %y %m\n' | LC_ALL=C sort
}

# Mounts hostB's folder as `mounted`, by sshfs.
mount_far() {
    mkdir mounted
    sshfs -f -F "$SSH_CONFIG" -o sftp_server=/usr/lib/openssh/sftp-server hostB: mounted 3>&- &
    eventually mountpoint -q mounted
}

# in_gaps SRC DEST: prints what in-gaps.awk makes of that copy beside the steady job.
in_gaps() {
    tcpdump -Z root -i rail0 -s 96 -B 32768 -w link.pcap tcp 2>tcpdump.log &
    local capture=$! copy
    eventually grep -q listening tcpdump.log
    start_phases 60 2000000 40
    ompi-timed copy -q --rail rail0 "$@" 2>copy.log &
    copy=$!
    wait "$job"
    kill $capture $copy || true
    wait $capture $copy || true
    tcpdump -Z root -ttqn -r link.pcap 2>/dev/null | awk -f "$TIMED_SOURCE/test/transfer/in-gaps.awk"
}
