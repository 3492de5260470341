#!/usr/bin/env bats
# A copy yields the processor as well as the link, and outlasts being held.
# shellcheck disable=SC2016,SC2154 # The scenes set and read each other's variables.

load helpers
load fake/helpers
load transfer/servers
load transfer/scenes

# family PID FIELD: that field of ps for each of its descendants, after the program's name.
family() {
    local child
    for child in $(pgrep -P "$1"); do
        ps -o "comm=,$2=" -p "$child" | xargs
        family "$child" "$2"
    done
}

# classes PID LINE...
classes() {
    is "$(family "$1" cls | grep -v '^sh ' | sort -u)" "${@:2}"
}

classing() {
    truncate -s 10G endless
    ompi-timed copy --inplace endless hostB: &
    local copy=$!
    eventually classes $copy 'ompi-timed TS' 'rsync TS' 'ssh TS'
    start_phases 10000 8 50
    eventually classes $copy 'ompi-timed IDL' 'rsync IDL' 'ssh IDL'
    ompi-timed copy --inplace --min-rate 1M endless hostB:other &
    eventually classes $! 'ompi-timed TS' 'rsync TS' 'ssh TS'
    ompi-timed copy --bwlimit 1M endless local &
    eventually classes $! 'ompi-timed IDL' 'rsync IDL'
    kill "$job"
    # Only the machine's own root may take a process out of the idle class.
    ! chrt --idle 0 chrt --other 0 true 2>/dev/null ||
        eventually classes $copy 'ompi-timed TS' 'rsync TS' 'ssh TS'
}

@test "a copy and its programs run in the idle class while a job runs, unless it has a minimum rate" {
    scene -r 20mbit classing
}

# One rank computes on the one core that this shell has.
start_busy_job() {
    taskset -pc "$(taskset -pc $$ | grep -o '[0-9]*$')" $$ >/dev/null
    OMPI_MCA_btl=timed,self mpi -n 1 "$MPI_PROGRAMS/troubles" halo 100000 8 50 &>job.log &
    job=$!
    eventually eval 'ompi-timed ranks --format csv | grep ,running,' >/dev/null
    rank=$(ompi-timed ranks --format csv | awk -F, 'NR == 2 { print $4 }')
}

# waits_during SECONDS: the hundredths of that time for which the rank waited for its core.
waits_during() {
    local before after
    read -r _ before _ <"/proc/$rank/schedstat"
    sleep "$1"
    read -r _ after _ <"/proc/$rank/schedstat"
    echo $(((after - before) / ($1 * 10000000)))
}

crowding() {
    truncate -s 100G endless
    truncate -s 100G far/endless
    start_busy_job
    # In another session, or another cgroup, the idle class counts for nothing. Summing moves no byte.
    setsid ompi-timed copy -c endless far/ 2>copy.log &
    local copy=$! share
    share=$(waits_during 4)
    echo "The rank waited for $share % of the time."
    ((share <= 10))
    eventually grep -q "slow because the job needs this host's cores" copy.log

    local start=$SECONDS
    noise 8 data
    setsid -w ompi-timed copy --min-rate 4M data far/
    cmp data far/data
    ((SECONDS - start < 8))

    # Whatever is killed, no rsync is left stopped.
    eventually eval 'family $copy stat | grep -q "^rsync T"'
    kill -KILL $copy "$(pgrep -s $copy -f as-local-shell | tail -n 1)"
    eventually eval '! pgrep -s $copy -r RSDT'
}

# bats test_tags=alone
@test "from another login it rests, says why, keeps its minimum rate and leaves nothing stopped" {
    scene crowding
}

leaving() {
    noise 1 data
    hold
    setsid -w bash -c 'set -m; (nohup ompi-timed copy data copied; echo $? >status) &>copy.log &
        until pgrep -r T rsync; do sleep 0.1; done'
    let_go
    eventually test -s status
    cmp data copied
}

@test "a held copy, and its script, outlast the login that started them" {
    scene leaving
}

keeping_alive() {
    noise 8 data
    cp data far/other
    printf '    ServerAliveInterval 1\n    ServerAliveCountMax 2\n' >>"$SSH_CONFIG"
    hold
    ompi-timed copy data hostB: 2>up.log &
    local up=$!
    ompi-timed copy hostB:other . 2>down.log &
    local down=$!
    sleep 9
    [[ ! -e far/data && ! -e other ]]
    let_go
    wait $up
    wait $down
    cmp far/data other
}

@test "a held copy outlasts the keep-alives of both sides" {
    SSHD_SETTINGS=$'ClientAliveInterval 2\nClientAliveCountMax 2' scene keeping_alive
}

deserted() {
    truncate -s 1G endless
    printf '    ServerAliveInterval 1\n    ServerAliveCountMax 2\n' >>"$SSH_CONFIG"
    (eventually has_carried 200000 && on-host hostB ip address flush dev rail0) &
    fails 1 'Connection timed out' timeout 30 ompi-timed copy endless hostB:
}

@test "and still gives up on a host that has gone, as ServerAliveInterval asks" {
    scene -r 20mbit deserted
}

flushing() {
    mount_far
    truncate -s 1G endless
    local bytes share
    read -r bytes share < <(in_gaps endless mounted/)
    echo "$share % of $bytes bytes crossed in the gaps." | tee share
    # Plain rsync has about half. The bound leaves room for a machine that wakes us late.
    ((bytes > 5000000 && ${share%.*} >= 85))
}

# bats test_tags=alone
@test "a copy to a network file system keeps its bytes to the gaps, by tcpdump" {
    needs sshfs tcpdump
    [[ -w /dev/fuse ]] || skip "this machine has no FUSE"
    scene flushing
    echo "# $(<share)" >&3
}
