#!/usr/bin/env bats
# Recordings of real jobs, from inside and from outside, and their hosts' clocks.
# shellcheck disable=SC2154 # bats sets $stderr, and mpi/jobs.bash $started.

load helpers
load mpi/jobs
load messages/messages

# ranks_of SOURCE JQ-EXPRESSION
ranks_of() {
    ompi-timed ranks "$1" --format jsonl 2>/dev/null | jq -r "$2"
}

# recorded SOURCE... : reads their messages into rows.csv.
recorded() {
    ompi-timed messages "$@" --format csv >rows.csv
}

same_as_rings() {
    local name
    for name in fragments messages calls gaps; do
        ompi-timed $name --dir "$RINGS" --format csv | sort >from-rings
        ompi-timed $name "$@" --format csv | sort | diff from-rings -
    done
}

@test "a recording of two hosts has the tables of their rings, and is private" {
    over hosts
    umask 0
    launch 4 --mca btl_timed_record deep/run scenes wildcards communicators
    same_as_rings deep/run
    is "$(stat -c %a deep/run/* deep/run/*/*)" 700 600 600 600 600
    is "$(ranks_of deep/run '"\(.state) \(.cut) \(.lost) \(.clock_offset_ns)"' | uniq)" 'finished null 0 0'

    mkdir -p other/folder
    mv deep/run/*/[13].timed other/folder
    same_as_rings deep/run other
    run --separate-stderr -0 ompi-timed messages other
    [[ $stderr == *"2 of the job's 4 ranks"* ]]
}

@test "a recording loses nothing, however small the ring" {
    tcp_job --mca btl_timed_record run --mca btl_timed_ring_size 64k traffic pingpong:20000:8 2>errors
    grep -q lost errors
    run --separate-stderr -0 recorded run
    [[ $stderr != *lost* ]]
    is "$(count 'tag >= 0 && issued_ns && wire_ns && delivered_ns')" 40000
}

@test "a slow job's message takes at most 50 bytes on disk" {
    mpi -n 4 --mca btl_timed_record run troubles halo 100 20000 1 2
    recorded run
    bytes=$(cat run/*/* | wc -c)
    echo "$bytes bytes for $(count 1) messages"
    ((bytes <= 50 * $(count 1)))
}

@test "a killed job's recording has what was written, shows the hung call and says that it is cut" {
    start mpi -n 2 --mca btl_timed_record run traffic send:100:8 1/await:kill 1/die back:1:8
    hung() {
        ompi-timed calls run --format jsonl | jq -se 'any(.end_ns == null and .call == "MPI_Recv" and .rank == 0)
            and (map(select(.rank == 1 and .call == "MPI_Recv")) | length) == 100'
    }
    eventually hung
    is "$(ranks_of run '"\(.state) \(.cut)"')" 'running null' 'running null'
    touch kill
    wait "$started" || true
    run --separate-stderr -0 recorded run
    [[ $stderr == *'is cut for 2 of 2 ranks'*killed* ]]
    is "$(count 'tag >= 0 && sender == 0 && issued_ns && delivered_ns')" 100
    is "$(ranks_of run '"\(.state) \(.cut)"')" 'dead killed' 'dead killed'
    hung
}

# ends_early CUT WORDS: the job was whole, each rank warned once, and the start can be read.
ends_early() {
    [[ $output == *'traffic: done'* ]]
    is "$(grep -c 'timed:' <<<"$output") $(grep -c "timed:.*run/.*$2" <<<"$output")" '2 2'
    is "$(ranks_of run '"\(.state) \(.cut) \(.lost > 0)"' | uniq)" "finished $1 true"
    run --separate-stderr -0 recorded run
    [[ $stderr == *'is cut for 2 of 2 ranks'* ]]
    (($(count 'issued_ns && delivered_ns') > 100))
}

@test "a full disk ends the recording with one warning, and the job goes on" {
    export OMPI_MCA_btl_timed_print=none OMPI_MCA_btl_timed_ring_size=64k
    mkdir small
    run -0 unshare --mount sh -ec 'mount -t tmpfs -o size=512k tmpfs small
        mpi -n 2 --mca btl_timed_record small/run traffic pingpong:50000:8
        cp -r small/run .'
    ends_early disk 'No space'
}

@test "a recording and printed rows leave the job room on its disk" {
    export OMPI_MCA_btl_timed_ring_size=64k
    mkdir small
    for options in 'btl_timed_record small/run' 'btl_timed_print fragments --mca btl_timed_output file:small/rows'; do
        run -0 unshare --mount sh -ec "mount -t tmpfs -o size=1m tmpfs small
            mpi -n 2 --mca $options traffic pingpong:100000:8
            du -sk small | cut -f1 >used
            head -c 450k /dev/zero >small/result"
        [[ $output == *'No space'* ]]
        (($(<used) > 375))
    done
}

@test "relative paths start where the job was launched, and the summary says where that is" {
    mkdir a b
    export OMPI_MCA_btl_timed_record=run OMPI_MCA_btl_timed_dir=rings OMPI_MCA_btl_timed_print=ranks
    export OMPI_MCA_btl_timed_output=file:totals
    # Debian 13's mpirun cannot run several programs.
    local programs=(-n 1 -wdir a traffic : -n 1 -wdir b traffic)
    # shellcheck disable=SC2016
    ((OMPI_MAJOR == 4)) || programs=(-n 2 -wdir a sh -c '[ $PMIX_RANK = 0 ] || cd ../b; exec traffic')
    mpi "${programs[@]}"
    is "$(find a b -mindepth 1)" ''
    is "$(find rings -type f | wc -l)" 2
    is "$(ls run/*)" 0.timed 1.timed
    grep -Fx "timed: rank 1 recorded in $(echo "$PWD"/run/*)" totals.1
}

@test "a PWD that is out of date does not move a recording" {
    mkdir a
    env -C a OMPI_MCA_btl_tcp_if_include=lo timeout 60 "$OMPI_BINDIR/mpirun" -n 1 --mca btl_timed_record run traffic
    is "$(ls a/run/*)" 0.timed
}

@test "a rank that mpirun is no ancestor of learns that directory from rank 0" {
    mkdir a
    # Rank 1's program loses its parent, as if it ran on another host, and the shell awaits its end.
    # shellcheck disable=SC2016
    mpi -n 2 -wdir a --mca btl_timed_record run sh -c '[ $PMIX_RANK = 1 ] || exec traffic
        (sh -c "sleep 0.2; exec traffic" &) | cat'
    is "$(ls run/*)" 0.timed 1.timed
}

@test "its limit ends a recording with one warning, and the job goes on" {
    run -0 mpi -n 2 --mca btl_timed_print none --mca btl_timed_record run \
        --mca btl_timed_record_limit '64 K' traffic pingpong:50000:8
    is "$(find run -size +40k -size -65k | wc -l)" 2
    ends_early limit btl_timed_record_limit
}

@test "a directory that cannot be made costs a warning" {
    touch run
    run -0 mpi -n 2 --mca btl_timed_record run/below traffic send:1:8
    [[ $output == *'run/below'*'Not a directory'* && $output == *'traffic: done'* ]]
}

@test "a second job gets a folder of its own" {
    mpi -n 2 --mca btl_timed_record run traffic send:3:8
    first=$(ls run)
    mpi -n 2 --mca btl_timed_record run traffic send:5:8
    second=$(find run -mindepth 1 -type d ! -name "$first" -printf %f)
    run -2 ompi-timed messages run
    [[ $output == *$first* && $output == *$second* && $output == *--job* ]]
    recorded run --job "${first^^}"
    is "$(count 'tag >= 0')" 3
    recorded "run/$second"
    is "$(count 'tag >= 0')" 5
}

@test "ompi-timed record saves a job from outside" {
    start ompi-timed record -o run --dir "$RINGS" --timeout 30s
    tcp_job traffic pingpong:500:8 burst:4:300000
    wait "$started"
    same_as_rings run
    run -1 ompi-timed record -o run --dir "$RINGS"
    [[ $output == *'recorded already'* ]]
    same_as_rings run
}

@test "a recording can be followed while it is written" {
    ompi-timed messages run --follow --timeout 30s --format csv >followed 3>&- &
    started=$!
    mpi -n 2 --mca btl_timed_record run traffic send:7:8 sleep:300 back:2:8
    wait "$started"
    recorded run
    is "$(count 'tag >= 0 && issued_ns && delivered_ns')" 9
    diff <(sort followed) <(sort rows.csv)
}

# bats test_tags=alone
@test "a host that is 5 s ahead and drifts by 50 ppm is aligned to half the smallest round trip" {
    steps=()
    for _ in {1..12}; do
        steps+=(pingpong:100:8 sleep:250)
    done
    two_hosts mpi -H hostA,hostB -n 2 --mca btl_timed_record run traffic "${steps[@]}"
    recorded run
    rows 'tag >= 0' 'message, started_ns, arrived_ns' | sort >truth
    # Drift shows only between quick trips near both ends, and a busy machine may slow one of them.
    trip=$(rows 'tag >= 0' 'sender, arrived_ns - started_ns' | awk '
        { key = int((NR - 1) / 400) " " $1 }
        !(key in least) || $2 < least[key] { least[key] = $2 }
        END {
            first = least["0 0"] + least["0 1"]
            last = least["5 0"] + least["5 1"]
            print (first > last ? first : last)
        }')

    "$TIMED_BUILD/test/fake/skew" 5000000000 50 run/*/1.timed
    run --separate-stderr -0 recorded run
    [[ $stderr == *'aligned to within'* ]]
    every 1 'started_ns <= arrived_ns'
    worst=$(rows 'tag >= 0' 'message, started_ns, arrived_ns' | sort | join truth - | awk '
        function note(error) { if (error * error > worst * worst) worst = error < 0 ? -error : error }
        { note($4 - $2); note($5 - $3) }
        END { print NR == 2400 ? worst + 0 : "rows are missing" }')
    read -r offset drift bound < <(ranks_of run \
        'select(.rank == 1) | "\(.clock_offset_ns) \(.clock_drift_ppb) \(.clock_error_ns)"')
    echo "# round trip $trip ns, worst error $worst ns, bound $bound ns, offset $offset, drift $drift ppb" >&3
    ((worst <= trip / 2 && worst <= bound))
    ((4999000000 < offset && offset < 5001000000 && 40000 < drift && drift < 60000))
}
