#!/usr/bin/env bats
# --since on recordings of real jobs gives the rows of a whole read, and reads little before them.
# shellcheck disable=SC2154 # since.bash sets $read_percent.

load helpers
load mpi/jobs
load messages/messages
load since

# A rank that is never at rest has no restart, and how often it is depends on the scheduler. So only
# the last tenth's share of the bytes is judged, and with much room.
skips_ahead() {
    local name
    for name in "$@"; do
        same_since "$name" 60% 90%
        ((read_percent < 70))
    done
}

# bats test_tags=alone
@test "--since passes over a job whose receives, names and messages come from before" {
    over shm
    launch 2 --mca btl_timed_record run --mca btl_timed_dir none pipeline 5000
    skips_ahead messages fragments calls
    grep -q 'second half' skipping
}

# bats test_tags=alone
@test "a message that is under way at --since gets no row, and its fragments keep its name" {
    over shm
    for bytes in 150000 8; do
        rm -rf run away sent
        launch 2 --mca btl_timed_record run --mca btl_timed_dir none pipeline 0 $bytes
        since=$(ompi-timed messages run --format csv | grep ',99,0,MPI_Isend,' | grep -oE '[0-9]{19}' | sed -n 1p)
        same_since fragments "$since"
        same_since messages "$since"
    done
    ((read_percent < 70))
}

# headers_count RECORDS: both ranks' do.
headers_count() {
    local rank
    for rank in 0 1; do
        (($(od -An -tu8 -j24 -N8 run/*/$rank.timed) >= $1)) || return
    done
}

@test "--since passes over a killed job's recording, up to its tail" {
    { eventually headers_count 80000 && touch go; } 3>&- &
    run -137 mpi -n 2 --mca btl_timed_record run --mca odls_base_sigkill_timeout 0 \
        traffic pingpong:40000:8 await:go send:100:8 1/die barrier
    same_since messages 95%
    ((read_percent < 70))
}

# bats test_tags=slow
@test "--since passes over a job on two hosts, whose clocks differ" {
    over hosts
    launch 2 --mca btl_timed_record run --mca btl_timed_dir none pipeline 4000
    "$TIMED_BUILD/test/fake/skew" -3000000000 80 run/*/1.timed
    skips_ahead messages fragments
}

# bats test_tags=slow
@test "--since gives the rows of a whole read for a random program with threads" {
    over shm
    launch 2 --mca btl_timed_record run --mca btl_timed_dir none shuffle 7 2 1500
    same_since messages 30% 60% 90%
    same_since fragments 30% 60% 90%
}
