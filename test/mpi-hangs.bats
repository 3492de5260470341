#!/usr/bin/env bats
# The verdict on a job that stands still.

load helpers
load mpi/jobs
load hangs/hangs

# troubles PLACEMENT
troubles() {
    local behind='behind rank 3, which is outside MPI'
    cat <<ROWS
$1|troubles waitall|late-rank 3: .* ranks 0–2 have waited $behind
$1|troubles late neighbour|late-rank 3: .* rank 2 has waited $behind
$1|troubles late nonblocking|late-rank 3: .* ranks 0–2 have waited $behind
$1|troubles late first|late-rank 3: .* ranks 0–2 have waited $behind
$1|troubles finalize|mismatch 0: .* rank 0 is in MPI_Finalize, while ranks 1–3 are in MPI_Barrier
$1|troubles tags|mismatch 0,1: .* rank 0 sent tag 7, and rank 1 awaits tag 8
$1|troubles roots|mismatch 0,1,2,3: The roots of MPI_Bcast on MPI_COMM_WORLD differ
ROWS
}

on_one_host_and_two() {
    { troubles '-H hostA:4' && troubles '-H hostA:2,hostB:2 --map-by node'; } | each judged
}

@test "the judge agrees with a model of MPI on random programs, and takes 4,096 ranks at once" {
    command -v judge || lacking "CUnit was not found by configure"
    judge
}

# bats test_tags=pmls
@test "a late rank and calls that do not fit are named, live and after a kill" {
    if under cm; then
        troubles --oversubscribe | grep -E 'waitall|tags' | each judged
    else
        two_hosts on_one_host_and_two
    fi
}

@test "a deadlock is called one only where nothing can end it, and top has a line for each site" {
    each judged <<'ROWS'
|cases circle|deadlock 0,1,2,3: .* in a circle: 0 > 1 > 2 > 3 > 0\.
|cases calls|mismatch 2: .* rank 2 calls MPI_Allreduce where ranks 0–1, 3 call MPI_Barrier
|cases any|late-rank 3: .* ranks 0–2 have waited behind rank 3
|cases tree|late-rank 0: .* ranks 1–3 have waited behind rank 0
|cases split|late-rank 3: .* ranks 0–2 have waited behind rank 3
|cases polls|(stuck 0,1: .* 0 > 1 > 0.* the loop of tests in rank 0)
|cases threads|stuck 0,1,2,3: .* another thread of ranks 0–3 may yet call MPI
|cases stopped|stuck 1: .* ranks 0, 2–3 have waited behind rank 1, which is in MPI and makes no progress|[a-z]+ 1:
ROWS
    cd "$(dirname "$(grep -l 'cases calls' job.*/log)")"
    sed -n 3p snapshot | grep '^The collectives on MPI_COMM_WORLD differ'
    is "$(sed '1,/AWAITS/d' snapshot | awk '{ print $1, $2 }')" '2 MPI_Allreduce' '0-1,3 MPI_Barrier'
    grep -E '^ +2 shm +Allreduce ' snapshot
    (($(sed -n '/^RANK RAIL/,/^$/p' snapshot | wc -L) <= 80))
}

# For more of them: SEEDS='0 199' test/run mpi-hangs.bats -f 'random programs get'
# bats test_tags=pmls
@test "random programs get no false deadlock and no missed one" {
    local first last
    ! under cm || [[ ${SEEDS:-} ]] || skip "its ranks count as those of ucx do"
    read -r first last <<<"${SEEDS:-0 5}"
    for (( ; first <= last; first += 10)); do
        seq -f '|%g' "$first" $((first + 9 < last ? first + 9 : last)) | each tried
    done
    cut -d ' ' -f 1 job.*/outcome | sort | uniq -c | sed 's/^/# /' >&3
    grep -q ended job.*/outcome
    grep -qE '^(deadlock|mismatch)' job.*/outcome
}
