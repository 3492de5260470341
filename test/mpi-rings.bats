#!/usr/bin/env bats
# The life of a job's rings.
# shellcheck disable=SC2154 # mpi/jobs.bash sets $started.

load helpers
load mpi/jobs

ring_count() {
    find "$RINGS" -type f | wc -l
}

no_rings() {
    is "$(ring_count)" 0
}

# Starts a job that does not keep its rings, and waits there until the file `go` exists.
start_job() {
    unset OMPI_MCA_btl_timed_keep
    start mpi -n 2 traffic pingpong:1:8 0/touch:up await:go "$@"
    eventually test -e up
    is "$(ring_count)" 2
}

# runs_on_with_warning: the job is whole, and each rank says at most once which ring it lacks.
runs_on_with_warning() {
    [[ $output == *'traffic: done'* ]]
    warnings=$(grep -c "$RINGS/timed\..*$1" <<<"$output")
    ((1 <= warnings && warnings <= 2))
    is "$(grep -c 'timed:' <<<"$output")" "$warnings"
    no_rings
}

# on_tmpfs OPTIONS COMMAND...: the command sees such a file system as $RINGS.
on_tmpfs() {
    # shellcheck disable=SC2016
    unshare --mount sh -ec 'mount -t tmpfs -o "$0" tmpfs "$RINGS"; "$@"; ls "$RINGS" >left' "$@" &&
        is "$(<left)" ''
}

@test "rings are private, and gone after a normal end" {
    umask 0
    start_job
    is "$(stat -c %a "$RINGS"/*)" 600 600
    touch go
    wait "$started"
    no_rings
}

@test "rings are in /dev/shm by default" {
    unset OMPI_MCA_btl_timed_dir OMPI_MCA_btl_timed_keep
    start mpi -n 2 traffic pingpong:1:8 0/touch:up await:go
    eventually test -e up
    mine=$(find /dev/shm -name 'timed.*' -newer "$RINGS")
    is "$(wc -w <<<"$mine")" 2
    touch go
    wait "$started"
    is "$(find /dev/shm -name 'timed.*' -newer "$RINGS")" ''
}

@test "rings are gone after Ctrl-C" {
    start_job
    kill -INT "$started"
    wait "$started" || true
    eventually no_rings
}

@test "rings are gone after a rank is killed" {
    start_job 1/die await:never
    touch go
    wait "$started" || true
    eventually no_rings
}

@test "kept rings tell who each rank was" {
    job traffic send:3:8
    ompi-timed ranks --dir "$RINGS" --format jsonl >table
    is "$(jq -r '[.rank, .host, .state, .lost, .records >= 3, .pid > 1] | join(" ")' table)" \
        "0 $(hostname) finished 0 true true" "1 $(hostname) finished 0 true true"
}

@test "the status page has the cores that a rank is bound to" {
    core=$(taskset -cp $$ | grep -oE '[0-9]+$')
    job taskset -c "$core" traffic send:1:8
    is "$(ompi-timed ranks --dir "$RINGS" --format jsonl | jq -r .cpus)" "$core" "$core"
}

@test "a group may read the rings" {
    job --mca btl_timed_group "$(id -gn)" traffic send:1:8
    is "$(stat -c '%a %g' "$RINGS"/* | uniq)" "640 $(id -g)"
}

@test "a small ring keeps the newest records, and the reader says how many it lost" {
    run -0 job --mca btl_timed_ring_size 64k traffic pingpong:3000:8 send:1:999
    is "$(count "bytes == 999 + $HEADER")" 2
    lost=$(ompi-timed ranks --dir "$RINGS" --format jsonl | jq -s 'map(.lost) | add')
    ((lost >= 12002 - 2048))
    grep lost <<<"$output" | grep -w "$lost"
}

@test "two jobs at once keep apart" {
    start mpi -n 2 traffic send:3:100 1/touch:first await:second
    eventually test -e first
    mpi -n 2 traffic send:4:200 1/touch:second
    wait "$started"
    is "$(ring_count)" 4
    for id in $(find "$RINGS" -type f -printf '%f\n' | cut -d. -f2 | sort -u); do
        read_rows --job "$id"
        tally 1 bytes
    done >both
    is "$(sort both)" "6 $((100 + HEADER))" "8 $((200 + HEADER))"
}

@test "a full ring directory costs a warning that names the ring" {
    run -0 on_tmpfs size=64k mpi -n 2 --mca btl_timed_print none traffic pingpong:2000:100
    runs_on_with_warning 'No space'
}

@test "a read-only ring directory costs a warning that names the ring" {
    run -0 on_tmpfs ro mpi -n 2 --mca btl_timed_print none --mca btl_timed_wrap tcp \
        traffic pingpong:2000:100
    runs_on_with_warning 'Read-only'
}

@test "a ring too large to be made costs the recording nothing" {
    run -0 on_tmpfs size=64k mpi -n 2 --mca btl_timed_print none --mca btl_timed_ring_size 64g \
        --mca btl_timed_record saved traffic pingpong:100:8
    runs_on_with_warning 'No space'
    ompi-timed fragments saved --format csv >rows.csv
    is "$(count sent)" 200
}

# in_container COMMAND...: with a /dev/shm of 64 MiB for Open MPI and for the rings.
in_container() {
    unshare --mount sh -ec 'mount -t tmpfs -o size=64m tmpfs /dev/shm; unset OMPI_MCA_btl_timed_dir; eval "$*"' sh "$@"
}

@test "in a container's /dev/shm, an all-to-all on 16 ranks and a large shared window have room" {
    run -0 in_container 'mpi -n 16 sharing 0; ompi-timed ranks --format csv >ranks'
    [[ $output == *'sharing: done'* && $output == *'ring of 64 KiB'* ]]
    is "$(grep -c finished ranks)" 16
    run -0 in_container mpi -n 4 sharing 54
    [[ $output == *'sharing: done'* ]]
}

@test "kept rings count against the share, and doctor foretells what the next job gets" {
    local cpus
    cpus=$(getconf _NPROCESSORS_ONLN)
    ((cpus <= 16)) || skip "doctor speaks of a job with a rank on each of $cpus CPUs"
    run -0 in_container "for job in 1 2 3; do
            ompi-timed doctor | grep ' rings ' >>doctor
            mpi -n $cpus traffic 2>>summaries
        done
        mpi -n 24 traffic 2>last
        du -sk /dev/shm | cut -f1 >used"
    cat doctor summaries last used
    is "$(grep -oP 'spare \K\d+ KiB' doctor)" "$(grep -oP 'ring of \K\d+ KiB' summaries)"
    (($(grep -o 'spare.*' doctor | uniq | wc -l) > 1))
    is "$(grep -c 'No space to spare' last)" 1
    (($(<used) <= 4096))
}

@test "a job is one job, under Slurm's id, when only some ranks have that" {
    for rank in 0 1; do
        job on-rank $rank SLURM_JOB_ID=4711 traffic send:3:8
        is "$(find "$RINGS" -type f -printf '%f\n' | cut -d. -f2 | uniq | wc -l)" 1
        ompi-timed clean --dir "$RINGS" --job 4711
        no_rings
    done
}
