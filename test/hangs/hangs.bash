# shellcheck shell=bash
# For the tests of hung jobs: `load mpi/jobs`, then `load hangs/hangs`. Such jobs take seconds and
# hardly a core, so a test has many at once, each in a directory of its own.

PATH=$TIMED_BUILD/test/hangs:$PATH

# each FUNCTION: runs it for each line of the input at once, with the line's fields between `|`.
each() {
    local fields pids=() logs=() i status=0
    [[ -e nap.so ]] || fault nap >preload
    while IFS='|' read -ra fields; do
        logs+=("$(mktemp -d job.XXXX)/log")
        (cd "${logs[-1]%/*}" && echo "${fields[*]}" && "$1" "${fields[@]}") &>"${logs[-1]}" 3>&- </dev/null &
        pids+=($!)
    done
    for i in "${!pids[@]}"; do
        wait "${pids[i]}" || { status=1 && cat "${logs[i]}"; }
    done
    return $status
}

# launch MPIRUN-ARGUMENT...: four ranks, with rings here and a recording in `run`, as $job.
launch() {
    mkdir rings
    mpi -n 4 -x "$(<../preload)" -x TROUBLES_FOREVER=1 --mca btl_timed_dir "$PWD/rings" \
        --mca btl_timed_record "$PWD/run" --mca btl_timed_ring_size 256k "$@" &
    job=$!
    sleep 2.5
}

# Ends its ranks at one stroke, as a batch system does, and gives them no chance to save anything.
kill_ranks() {
    local pids
    mapfile -t pids < <(ompi-timed ranks run --format jsonl | jq .pid)
    # mpirun goes too, as it may hang over so many deaths at once.
    kill -KILL "${pids[@]}" "$(pgrep -P "$job")" 2>/dev/null
    wait "$job" || true
}

is_dead() {
    ompi-timed ranks run --format jsonl | jq -se 'all(.state == "dead")'
}

# verdict SOURCE...: as "KIND RANKS: HEADLINE".
verdict() {
    ompi-timed report "$@" --format json 2>/dev/null |
        jq -r '.findings[0] // empty | "\(.kind) \(.ranks | sort | join(",")): \(.headline)"'
}

# patiently COMMAND...: as `eventually`, but at a pace that many can keep at once.
patiently() {
    local deadline=$((SECONDS + ${PATIENCE:-40}))
    while ((SECONDS < deadline)); do
        ! "$@" &>/dev/null || return 0
        sleep 0.5
    done
    "$@"
}

# says PATTERN SOURCE...: whatever else is said meanwhile is kept in `said`.
says() {
    verdict "${@:2}" | tee -a said | grep -E "^$1" && return
    tail -n 1 said && false
}

# judged PLACEMENT COMMAND PATTERN [PATTERN]: the verdict while it hangs, and once it has been killed.
judged() {
    local status=0 live=(--dir rings)
    [[ $1 != *hostB* ]] || live=(run)
    # shellcheck disable=SC2086
    launch $1 $2
    patiently says "$3" run && patiently says "$3" "${live[@]}" || status=1
    # Nothing else was ever certain, not even from one host's ranks.
    verdict --dir rings >>said
    ! grep -E '^(deadlock|mismatch)' said | grep -v -m 3 "^${3%% *}" || status=1
    ompi-timed top "${live[@]}" --interval 50ms >snapshot
    kill_ranks
    patiently is_dead && says "${4:-$3}" run && return $status
}

# The late rank of a random program is the one that it says is.
is_behind_late_rank() {
    says "late-rank $(grep -l late at.* | cut -d . -f 2):" --dir rings
}

is_final_or_over() {
    ! kill -0 "$job" || says '(deadlock|mismatch)' --dir rings
}

is_late_or_final() {
    is_behind_late_rank || is_final_or_over
}

# tried PLACEMENT SEED: holds a random program's verdicts against what then becomes of it.
tried() {
    local claim rank status=0
    # shellcheck disable=SC2086
    launch $1 random "$2"
    patiently is_late_or_final || status=1
    tail at.*
    for rank in 0 1 2 3; do cp "at.$rank" "was.$rank"; done
    claim=$(verdict --dir rings)
    touch go
    patiently is_final_or_over || status=1
    if ! kill -0 "$job"; then
        wait "$job" || status=1
        echo ended >outcome
        ! grep -E '^(deadlock|mismatch)' said | grep -vE 'The (roots|collectives)' || status=1
        return $status
    fi
    verdict --dir rings >outcome
    sleep 0.5
    # An even seed's program is sound. And nobody who was said to be deadlocked has moved.
    (($2 % 2)) || status=1
    if [[ $claim =~ ^(deadlock\ ([0-9,]+)|mismatch\ ([0-9,]+):\ The\ (tags|calls)) ]]; then
        for rank in $(tr , ' ' <<<"${BASH_REMATCH[2]}${BASH_REMATCH[3]}"); do
            cmp "at.$rank" "was.$rank" || status=1
        done
    fi
    kill -0 "$job" || grep -E 'The (roots|collectives)' outcome || status=1
    kill_ranks
    return $status
}
