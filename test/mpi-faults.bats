#!/usr/bin/env bats
# Whatever goes wrong, the job behaves as it does without timed, and readers tell the truth.
# shellcheck disable=SC2154 # bats sets $stderr, and mpi/jobs.bash $started.

load helpers
load mpi/jobs

export OMPI_MCA_btl_tcp_if_include=lo # For singletons, which `mpi` does not start.

states() {
    ompi-timed ranks --dir "$RINGS" --format jsonl | jq -r .state | paste -sd ' '
}

read_messages() {
    ompi-timed messages --dir "$RINGS" --format csv >rows.csv
}

# as_without_timed COMMAND...: it ends with the same status and last line over plain tcp.
as_without_timed() {
    local plain
    OMPI_MCA_btl=tcp,self run --separate-stderr "$@"
    plain="$status ${lines[*]: -1}"
    OMPI_MCA_btl_timed_wrap=tcp run --separate-stderr "$@"
    is "$status ${lines[*]: -1}" "$plain"
    [[ $stderr != *Signal:* ]]
}

# bats test_tags=once
@test "a hundred readers, some stopped and some killed, leave the job whole" {
    start mpi -n 2 --mca btl_timed_wrap tcp --mca btl_timed_ring_size 256k \
        traffic pingpong:10:8 0/touch:up await:go pingpong:3000:8
    eventually test -e up
    readers=()
    for i in {0..99}; do
        ompi-timed fragments --dir "$RINGS" --follow --format csv >"out.$i" 2>"errors.$i" 3>&- &
        readers+=($!)
    done
    for i in {0..99}; do
        eventually test -s "out.$i"
    done
    kill -STOP "${readers[@]:10}"
    touch go
    kill -KILL "${readers[@]:5:10}"
    wait "$started"
    kill -CONT "${readers[@]:15}"
    for i in {0..4} {15..99}; do
        wait "${readers[i]}"
        (($(wc -l <"out.$i") == 1 + 4 * 3010)) || grep -q 'records lost' "errors.$i"
    done
    grep 'records lost' errors.99
}

# bats test_tags=once
@test "a rank killed at any moment leaves rings and a recording that read true" {
    RANDOM=7
    for wrap in tcp "$SHM_BTL" tcp "$SHM_BTL"; do
        rm -rf "${RINGS:?}"/* up run followed
        start mpi -n 2 --mca btl_timed_wrap "$wrap" --mca btl_timed_record run \
            traffic barrier 0/touch:up burst:3:200000 pingpong:100000000:8
        eventually test -e up
        ompi-timed calls --dir "$RINGS" --follow --timeout 30s --format csv >followed 3>&- &
        follower=$!
        eventually test -s followed
        victim=$(ompi-timed ranks --dir "$RINGS" --rank $((RANDOM % 2)) --format jsonl | jq .pid)
        sleep "0.0$((RANDOM % 3))$((RANDOM % 10))"
        kill -KILL "$victim"
        wait "$started" && false
        wait "$follower"
        is "$(states)" 'dead dead'
        for source in "--dir=$RINGS" run; do
            ompi-timed messages "$source" --format csv >all.csv
            { head -n 1 all.csv && tail -n +2 all.csv | tail -n 5000; } >rows.csv
            (($(count 1) > 0))
            is "$(count 'tag >= 0 && bytes != 8 && bytes != 200000')" 0
            is "$(count 'started_ns && arrived_ns && arrived_ns < started_ns')" 0
        done
    done
}

# The job ends with the cluster.
# shellcheck disable=SC2016
lose_link() {
    unset OMPI_MCA_btl_tcp_if_include
    mpi -H hostA,hostB -n 2 traffic pingpong:5:8 0/touch:up await:go pingpong:1:999 &
    eventually test -e up
    ip link set rail0 down
    touch go
    eventually eval 'read_messages && is "$(count "bytes == 999")" 1'
    sleep 0.5
    is "$(states)" 'running running'
}

@test "when the link goes away the job hangs as it would, and its last send has no wire instant" {
    export OMPI_MCA_btl_timed_wrap=tcp
    two_hosts lose_link
    read_messages
    is "$(count 'bytes == 999')" 1
    every 'bytes == 999' 'started_ns && !wire_ns && !arrived_ns'
    every 'bytes == 8' 'wire_ns && delivered_ns'
}

# On Open MPI 5 the survivor may notice first, and then its status, 14, is the job's.
exiting() {
    mpi -n 2 traffic pingpong:5:8 1/sleep:300 1/exit:3 send:1:1000000
    return $(($? == 14 && OMPI_MAJOR > 4 ? 3 : $?))
}

@test "a peer that exits without MPI_Finalize" {
    as_without_timed exiting
    ((status == 3))
    is "$(states)" 'dead dead'
    read_messages
    is "$(count 'bytes == 8 && delivered_ns')" 10
    is "$(count 'bytes > 8 && delivered_ns')" 0
}

@test "MPI_Abort" {
    as_without_timed mpi -n 2 traffic pingpong:5:8 0/abort:7 await:never
    ((status == 7))
    is "$(states)" 'dead dead'
}

@test "a forked child neither ends its parent's ring nor keeps it alive" {
    as_without_timed mpi -n 2 traffic pingpong:5:8 fork:0 pingpong:5:8
    is "$status $(states)" '0 finished finished'
    read_messages
    is "$(count 'bytes == 8 && wire_ns && delivered_ns')" 20

    rm "$RINGS"/*
    setsid --wait timeout --foreground 30 traffic fork:3000 die &>/dev/null 3>&- || true
    is "$(states)" dead
}

@test "a singleton" {
    as_without_timed traffic barrier
    is "$status $output $(states)" '0 traffic: done finished'
}

@test "a job that spawns ranks ends as it does without timed" {
    as_without_timed mpi -n 2 traffic pingpong:3:8 spawn:2 pingpong:3:8
    ((status == 0))
    read_messages
    is "$(tally 'tag == 0 && issued_ns && delivered_ns && (bytes == 8 || bytes == 77)' bytes)" '10 77' '12 8'
}

# as UID COMMAND...: with a copy of the installation, as the build may be private.
as() {
    setpriv --reuid "$1" --regid "$1" --clear-groups env HOME="$open" TMPDIR="$open/tmp" \
        PATH="$open:$PATH" LD_LIBRARY_PATH="$open" OMPI_MCA_btl_timed_dir="$open/tmp" \
        OMPI_MCA_opal_mca_base_component_path="$open:SYSTEM_DEFAULT" "${@:2}"
}

@test "two users at once see only their own job" {
    setpriv --reuid 61001 true || skip 'only the true root can be two users'
    open=$(mktemp -d -p /dev/shm)
    cp "$(command -v ompi-timed)" "$(command -v traffic)" "$(command -v mpi)" \
        "$STAGED_LIBDIR"/libtimed.so.? "$COMPONENT_DIR/mca_btl_timed.so" "$open"
    chmod -R a+rX "$open"
    mkdir -m 1777 "$open/tmp"
    cd "$open/tmp"
    start as 61001 mpi -n 2 traffic send:3:100 1/touch:first await:second
    eventually test -e first
    as 61002 mpi -n 2 traffic send:4:200 1/touch:second
    wait "$started"
    as 61002 ompi-timed clean --all
    as 61001 ompi-timed fragments --format csv >rows.csv
    is "$(tally 1 bytes)" "6 $((100 + HEADER))"
    run -1 as 61002 ompi-timed ranks
    rm -r "$open"
}

# bats test_tags=once
@test "64 ranks" {
    export OMPI_MCA_btl_timed_ring_size=256k MPI_TIMEOUT=180
    mpi -n 64 --mca btl_timed_wrap tcp everyone >found
    grep -q digest found
    is "$(states | tr ' ' '\n' | uniq -c | xargs)" '64 finished'
    run -0 read_messages
    [[ $output != *lost* ]]
    is "$(tally 'tag >= 0 && sender != receiver && wire_ns && delivered_ns' 'sender, receiver' | wc -l)" $((64 * 63))
}

@test "a step of the wall clock moves no instant, and spoils no stamp" {
    cc -shared -fPIC -D_GNU_SOURCE -o step-clock.so "$TIMED_SOURCE/test/faults/step-clock.c"
    steps=()
    for _ in {1..40}; do
        steps+=(pingpong:10:8 sleep:10)
    done
    for step_s in 3600 -3600; do
        rm -f "$RINGS"/* step up go
        before=$(date +%s)
        start mpi -n 2 --mca btl_timed_wrap tcp -x LD_PRELOAD="$PWD/step-clock.so" \
            traffic pingpong:1:8 0/touch:up await:go "${steps[@]}"
        eventually test -e up
        echo $(($(date +%s%N) + 200000000)) $((step_s * 1000000000)) >step.new
        mv step.new step
        touch go
        wait "$started"
        (($(LD_PRELOAD=$PWD/step-clock.so date +%s) / 1800 != $(date +%s) / 1800))
        read_rows
        is "$(count sent)" 802
        all_stamped 1
        every sent 'wire_ns - posted_ns < 10e9'
        last=$(tail -n 1 rows.csv | cut -d, -f12)
        ((before <= last / 1000000000 && last / 1000000000 <= $(date +%s)))
    done
}
