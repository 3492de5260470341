#!/usr/bin/env bats
# A job is read together with all that it spawns, and other jobs' processes get no number.
# shellcheck disable=SC2154 # mpi/jobs.bash sets $started.

load helpers
load mpi/jobs

# table NAME SOURCE...: into rows.csv.
table() {
    ompi-timed "$@" --format csv >rows.csv
}

# ranks COLUMNS SOURCE...: a line for each rank. COLUMNS is as ".rank, .pid".
ranks() {
    ompi-timed ranks "${@:2}" --format jsonl | jq -r "[$1] | join(\" \")"
}

# The messages are whole, and have the ends that `said` has.
as_witnessed() {
    every 'tag > 0' 'message != "" && issued_ns && delivered_ns'
    is "$(rows 'tag > 0' 'tag, sender, receiver' | sort)" "$(
        awk 'NR == FNR { rank[$2] = $1; next } $1 == "got" { print $2, rank[$3], rank[$4] }' \
            <(ranks '.rank, .pid' run) said | sort
    )"
}

# The ids that the messages with a tag have for their communicators.
ids() {
    rows "tag == $1" message | cut -d: -f3 | sort -u
}

# A reader that kept ended ranks' rings mapped would fill /dev/shm in a job that spawns often.
has_let_children_go() {
    (($(grep -c '^got' said) == 21 && $(grep -c "$RINGS" "/proc/$1/maps") == 2))
}

# bats test_tags=pmls
@test "children, a grandchild and later spawns are one job, followed live and recorded" {
    start mpi -n 2 --mca btl_timed_record run family tree >said
    ompi-timed messages --dir "$RINGS" --follow --format csv >live.csv 3>&- &
    eventually test -s live.csv
    touch go
    eventually has_let_children_go $!
    touch end
    wait "$started"
    wait $!

    is "$(ranks '.rank, .world_rank, .program, .state' run | paste -sd,)" \
        "$(printf '%s family finished\n' '0 0' '1 1' '2 0' '3 1' '4 0' '5 0' '6 0' | paste -sd,)"
    [[ $(echo run/*) == "run/$(ranks .job run | sort -u)" ]]
    cp live.csv rows.csv
    as_witnessed
    table messages run
    as_witnessed

    # Each shared communicator has one id, and the two worlds have one name and two ids.
    is "$(for tag in 1 2 3 4 5; do ids $tag | wc -l; done | paste -sd ' ')" '1 1 2 1 2'
    (($(ids '1 || tag > 0' | wc -l) == 7))
    every 'tag == 3' 'comm == "MPI_COMM_WORLD"'
    table calls run
    every 'call == "MPI_Send" || call == "MPI_Irecv"' 'peer != ""'
    table fragments run
    every sent 'peer != "" || btl ~ /:/'
}

# bats test_tags=once
@test "exports take in the ranks that are spawned while they follow" {
    needs otf2-print
    start mpi -n 2 family tree >said
    ompi-timed export --dir "$RINGS" --follow -o trace.json 3>&- &
    eventually grep -q "$RINGS" "/proc/$!/maps"
    touch go end
    wait $!
    wait "$started"
    is "$(jq -r '.traceEvents[] | select(.cat == "message" and .args.tag == 5 and (.name | test("^to"))) | .name' \
        trace.json | sort | paste -sd,)" 'to 0,to 1,to 5,to 6'
    jq -e 'any(.traceEvents[]; .cat == "fragment" and .args.rank == 6)' trace.json

    ompi-timed export --dir "$RINGS" --format otf2 -o trace
    run -0 otf2-print -G -Werror trace/traces.otf2
    is "$(grep '^GROUP.*"MPI_COMM_WORLD"' <<<"$output" | grep -o '[0-9]* Members')" '2 Members' '2 Members'
}

# bats test_tags=once
@test "the wait for a late child is in the barrier of the merged communicator" {
    mpi -n 2 --mca btl_timed_record run troubles spawn
    table calls run
    is "$(rows 'end_ns - begin_ns > 2e9 && call == "MPI_Barrier"' rank | sort | paste -sd ' ')" '0 1 2'
    (($(tally 'end_ns - begin_ns > 2e9 && call == "MPI_Barrier"' comm | wc -l) == 1))
    line=$(grep -n 'MPI_Barrier(all)' "$TIMED_SOURCE/test/mpi/troubles.c" | cut -d: -f1)
    every 'end_ns - begin_ns > 2e9 && call == "MPI_Barrier"' "site ~ /troubles.c:$line\$/"
    table messages run
    is "$(rows 'tag == 77 && delivered_ns' 'sender, receiver' | sort | paste -sd,)" '0 2,1 3,2 0,3 1'
    ompi-timed report run --format json | jq -e '.findings[0] | .ranks == [3] and .cost_ns > 2e9'
}

@test "each rank of an MPMD job has its own program" {
    needs_mpmd
    ln -s "$MPI_PROGRAMS/traffic" first
    ln -s "$MPI_PROGRAMS/traffic" second
    mpi -n 1 ./first barrier : -n 2 ./second barrier
    is "$(ranks '.rank, .world_rank, .program' --dir "$RINGS")" '0 0 first' '1 1 second' '2 2 second'
}

@test "a singleton's child follows it" {
    OMPI_MCA_pml=ob1 OMPI_MCA_btl_tcp_if_include=lo OMPI_MCA_rmaps_base_oversubscribe=1 \
        PRTE_ALLOW_RUN_AS_ROOT=1 PRTE_ALLOW_RUN_AS_ROOT_CONFIRM=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe \
        PATH=${OMPI_BINDIR:+$OMPI_BINDIR:}$PATH timeout 60 family late >said
    table messages --dir "$RINGS"
    is "$(rows 'tag > 0 && bytes && delivered_ns' 'sender, receiver' | sort)" '0 1' '1 0'
}

late_child() {
    mpi -n 1 -H hostA:1,hostB:1 --mca btl_timed_record run family late hostB >said
}

# bats test_tags=once
@test "a parent that waits for a child on another host leaves no gap" {
    ((OMPI_MAJOR == 4)) || skip "Open MPI 5's launcher can crash when it spawns on another host"
    two_hosts late_child
    is "$(ranks '.rank, .host' run)" '0 hostA' '1 hostB'
    table calls run
    wait=$(grep '^0,MPI_Wait,' rows.csv | tail -n 1)
    IFS=, read -r _ _ _ peer _ begin end _ <<<"$wait"
    ((peer == 1))
    while IFS=, read -r host _ from length _; do
        [[ $host != hostA ]] || ((from + length <= begin + 1000000 || from >= end))
    done < <(ompi-timed gaps run --format csv)
}

@test "a job that was joined by a port is no peer with a number" {
    if ((OMPI_MAJOR == 4)); then
        start "${OMPI_BINDIR:+$OMPI_BINDIR/}ompi-server" --no-daemonize --report-uri uri
        launch=(mpi --ompi-server file:uri)
    else
        # Both jobs have one launcher here, as a parent and its child do.
        export OMPI_MCA_pml=ob1 OMPI_MCA_btl_tcp_if_include=lo OMPI_MCA_mpi_yield_when_idle=1
        start "$OMPI_BINDIR/prte" --allow-run-as-root --host localhost:2 --report-uri uri
        launch=(timeout 60 "$OMPI_BINDIR/prun" --allow-run-as-root --dvm-uri file:uri --bind-to none)
    fi
    eventually test -s uri
    "${launch[@]}" -n 1 family accept >said 3>&- &
    "${launch[@]}" -n 1 family connect >>said
    wait $!
    jobs=$(find "$RINGS" -type f -printf '%f\n' | cut -d. -f2 | sort -u)
    (($(wc -l <<<"$jobs") == 2))
    for id in $jobs; do
        table messages --dir "$RINGS" --job "$id"
        is "$(rows 'tag == 6' '"<" sender ">" receiver "=" message' | LC_ALL=C sort)" '<0>=' '<>0='
        table fragments --dir "$RINGS" --job "$id"
        every 1 'peer == "" && message == ""'
        ompi-timed export --dir "$RINGS" --job "$id" -o trace.json
        is "$(jq -r '.traceEvents[] | select(.cat == "message") | .name' trace.json | sort -u)" \
            'from unknown' 'to unknown'
        jq -e 'all(.traceEvents[]; (.args.peer // 0) == 0)' trace.json
    done
}
