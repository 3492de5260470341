#!/usr/bin/env bats
# Collectives: their rows in `calls`, and their names in `messages`.

load helpers
load gaps/gate
load mpi/calls/programs

setup_file() {
    build collectives
}

# play SCENE [MPIRUN-ARGUMENT...]
play() {
    rm -f "$RINGS"/*
    mpi -n 4 "${@:2}" collectives "$1"
}

# The rows on the scene's communicator are those that the program expects.
rows_as_expected() {
    read_table calls
    diff <(sort expected.*) <(rows 'comm == "scene" && call !~ /^MPI_(Wait|Isend$|Irecv$|Comm_|Finalize)/' \
        'rank, call, peer, bytes' | sort)
    every 1 'begin_ns > 0 && begin_ns <= end_ns'
}

# check SCENE [MPIRUN-ARGUMENT...]: the rows are exact, and the results are those of a plain job.
check() {
    OMPI_MCA_btl=tcp,$SHM_BTL,self play "$@"
    cat results.* >plain
    play "$@"
    cat results.* | cmp plain -
    rows_as_expected
    read_table messages
    every 1 'call != "" && call !~ /end$/ || comm != "scene"'
    is "$(comm -13 <(rows 1 call | sort -u) <(cut -d ' ' -f 2 expected.* | sort -u))" ''
}

# bats test_tags=pmls
@test "every collective has exact rows in each of its forms, and names its messages" {
    check all
    # Open MPI gives each nonblocking or persistent collective the next lower tag.
    is "$(rows 'call ~ /^MPI_I|_init$/' 'tag, call' | sort -u | sort -rn | cut -d ' ' -f 2 | uniq)" \
        "$(cut -d ' ' -f 2 expected.0 | grep -E '^MPI_I|_init$' | uniq)"
}

@test "neighbourhood collectives count the blocks for a rank's own neighbours" {
    check neighbours
}

# bats test_tags=pmls
@test "on an inter-communicator the root is a world rank, and bystanders have no share" {
    check inter
}

# bats test_tags=pmls
@test "messages keep their collective's name while other collectives run" {
    play overlap
    read_table messages
    is "$(rows 1 'call, bytes' | sort -u)" 'MPI_Allreduce_init 44' 'MPI_Barrier 0' \
        'MPI_Iallreduce 28' 'MPI_Ibcast 20'
    is "$(count 'call == "MPI_Ibcast"')" 450
}

@test "collectives that are built on other collectives are one row" {
    local stacked=(--mca coll_adapt_priority 90 --mca coll_sync_barrier_before 1)
    ((OMPI_MAJOR < 6)) || untimed play all "${stacked[@]}" ||
        skip "coll sync crashes without timed too"
    check all "${stacked[@]}"
}

@test "han gives the same rows across hosts, also where it falls back" {
    local han=(--mca coll_han_priority 100)
    two_hosts check all -H hostA:2,hostB:2 "${han[@]}"
    two_hosts check all -H hostA:3,hostB:1 "${han[@]}"
}

# bats test_tags=pmls
@test "threads make, use and free communicators at once" {
    play threads
    rows_as_expected
}

@test "a freed communicator leaves nothing behind" {
    [[ -z ${TIMED_SANITIZED:-} ]] || skip "ASan has its own malloc"
    cc -shared -fPIC -D_GNU_SOURCE -o own-heap.so "$TIMED_SOURCE/test/faults/own-heap.c"
    for rounds in 10 100; do
        mpi -n 7 -x ROUNDS=$rounds on-rank 0 LD_PRELOAD="$PWD/own-heap.so" collectives churn
        mv own-heap after.$rounds
    done
    diff after.10 after.100
}

# bats test_tags=pmls
@test "a program that uses only sessions has its collectives timed" {
    ((OMPI_MAJOR >= 5)) || skip "Open MPI 4.1 has no sessions"
    ! under ucx || skip "ucx has no communicators from sessions"
    play session
    rows_as_expected
}

# UCC sends through a UCX worker of its own, as hcoll does.
@test "collectives under UCC have their rows and hold the rail, with no messages" {
    ompi_has coll:ucc || skip "this Open MPI has no UCC"
    export TIMED_PML=ucx OMPI_MCA_coll_ucc_enable=1 OMPI_MCA_coll_ucc_priority=100
    play all
    rows_as_expected
    read_table messages
    is "$(count 'call ~ /^MPI_I?[Aa]llreduce$/')" 0
    two_hosts holds_rail MPI_Allreduce -n 2 -H hostA,hostB collectives late
}

@test "below level=messages collectives run, and have no rows" {
    play inter --mca btl_timed_level fragments
    read_rows
    (($(count 1) > 0))
    run -1 read_table calls
    [[ $output == *'record no calls'* ]]
}
