#!/usr/bin/env bats
# Which jobs are timed, and over which BTLs.

load helpers
load mpi/jobs

# site LINE...: the parameter file of the jobs that follow, which set no `btl` of their own.
site() {
    export HOME=$PWD
    mkdir -p .openmpi
    printf '%s\n' "$@" >.openmpi/mca-params.conf
    unset OMPI_MCA_btl
    export OMPI_MCA_pml=ob1
}

# These tests read fragments. mpi-totals.bats has the file's level.
shipped() {
    grep -v '_group\|_level' "$TIMED_SOURCE/contrib/slurm/openmpi-mca-params.conf"
}

# timed_over BTL MPIRUN-ARGUMENT...
timed_over() {
    job "${@:2}" traffic send:5:100
    is "$(tally 1 'btl, op')" "5 $1 recv" "5 $1 send"
}

# untimed_over BTL MPIRUN-ARGUMENT...: Open MPI's own word on the BTL that reaches the other rank.
untimed_over() {
    rm -f "$RINGS"/*
    run -0 mpi -n 2 --mca bml_base_verbose 100 --mca btl_base_verbose 100 "${@:2}" traffic send:5:100
    [[ $output == *'traffic: done'* && $output != *'timed: '* ]]
    is "$(grep -oP 'mca: bml: Using \K\w+' <<<"$output" | grep -v self | sort -u)" "$1"
    is "$(ls "$RINGS")" ''
}

@test "the shipped site file times the BTLs that Open MPI chose, however btl is set" {
    site "$(shipped)"
    timed_over "$SHM_BTL"
    timed_over tcp --mca btl "^$SHM_BTL,ofi,openib,uct"
    timed_over tcp --mca btl tcp,self --mca btl_timed_wrap "$SHM_BTL"
    all_stamped 1
    site "$(shipped)" 'btl = self,tcp'
    timed_over tcp
}

# bats test_tags=once
@test "Open MPI chooses among the PMLs as it does without us" {
    needs jq
    needs_ompi pml:ucx
    needs_ompi mtl:ofi
    export OMPI_MCA_pml=^v OMPI_MCA_btl=tcp,self
    # Each can run with the settings that `mpi` gives it, and then outranks ob1.
    for winner in $(mpi --pmls); do
        rm -f "$RINGS"/*
        local choice=(--mca mtl '^ofi,psm,psm2')
        [[ $winner != cm ]] || choice=()
        TIMED_PML=$winner run -0 mpi -n 2 "${choice[@]}" --mca pml_base_verbose 10 traffic send:5:100
        is "$(grep -oP 'select: component \K\w+(?= selected)' <<<"$output" | uniq)" "$winner"
        TIMED_PML=$winner mpi -n 2 "${choice[@]}" --mca btl_timed_enable 1 traffic send:5:100
        is "$(ompi-timed ranks --dir "$RINGS" --format jsonl | jq -r .pml | uniq)" "$winner"
        is "$(ompi-timed messages --dir "$RINGS" --format jsonl | jq 'select(.bytes == 100).sender' | wc -l)" 5
    done
}

@test "the shipped site file does nothing where the component is missing" {
    site "$(shipped)"
    OMPI_MCA_opal_mca_base_component_path=SYSTEM_DEFAULT untimed_over "$SHM_BTL"
}

@test "enable=0 times nothing, and the job keeps its transports" {
    site "$(shipped)" 'btl_timed_print = summary'
    export OMPI_MCA_btl_timed_enable=0 OMPI_MCA_btl_timed_record=run OMPI_MCA_btl_timed_wire=maybe
    untimed_over "$SHM_BTL"
    untimed_over tcp --mca btl tcp,self
    untimed_over "$SHM_BTL" --mca btl timed,self
    untimed_over tcp --mca btl timed,self --mca btl_timed_wrap tcp
    [[ ! -e run ]]
}

@test "enable reaches a job with a list of BTLs if MPI_T starts first" {
    site "$(shipped)" 'btl = tcp,self'
    "$OMPI_BINDIR/mpicc" -x c -o tool - <<'END'
#include <mpi.h>
int main(void)
{
    int provided;
    MPI_T_init_thread(MPI_THREAD_SINGLE, &provided);
    MPI_Init(0, 0);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_T_finalize();
    return MPI_Finalize();
}
END
    job ./tool
    every 1 'btl == "tcp"'
}

@test "a bad value ends no job that has only the site's default" {
    site "$(shipped)" 'btl_timed_wire = maybe'
    run -0 mpi -n 2 traffic send:1:8
    [[ $output == *btl_timed_wire*'without timing'* && $output == *'traffic: done'* ]]
}

@test "a list of real BTLs is exhaustive, unless wrap adds to it" {
    timed_over tcp --mca btl timed,tcp,self
    timed_over "$SHM_BTL" --mca btl timed,tcp,self --mca btl_timed_wrap shm
}

@test "timed,self keeps to the BTLs of the parameter files" {
    site 'btl = tcp,self'
    timed_over tcp --mca btl timed,self
    site "btl = ^$SHM_BTL,ofi,openib"
    timed_over tcp --mca btl timed,self
}

@test "an unknown name in btl fails the job as it does without us" {
    for list in foo,tcp,self timed,tpc,self; do
        OMPI_MCA_btl=$list OMPI_MCA_btl_timed_enable=1 refused
    done
}

@test "a job that has not asked for timing hears no more of a faulty parameter file" {
    unset "${!OMPI_MCA_btl@}"
    echo '= junk =' >params.conf
    export OMPI_MCA_mca_base_param_files=$PWD/params.conf
    mpi -n 1 traffic >with 2>&1
    OMPI_MCA_opal_mca_base_component_path=SYSTEM_DEFAULT mpi -n 1 traffic >without 2>&1
    is "$(grep -c 'keyval parser' with)" "$(grep -c 'keyval parser' without)"
}

@test "a parameter in a file does not bring back a BTL that the file leaves out, but the job's does" {
    needs_ompi btl:ofi
    loads_ofi() {
        mpi -n 1 --mca btl timed,self --mca btl_base_verbose 100 "$@" traffic >log 2>&1
        grep -c 'found loaded component ofi' log
    }
    site 'btl = ^ofi,uct,openib' 'btl_ofi_mode = 2'
    run -1 loads_ofi
    run -0 loads_ofi --mca btl_ofi_mode 1
}

# bats test_tags=pmls
@test "the ranks are one job though Open MPI does not compare their PMLs" {
    needs jq
    ((OMPI_MAJOR > 4)) || skip "Open MPI 4 always compares them"
    export OMPI_MCA_pml_base_check_pml=0
    job traffic send:5:100
    is "$(ompi-timed ranks --dir "$RINGS" --format jsonl | jq -r .job | uniq -c | awk '{ print $1 }')" 2
    two_hosts job traffic send:5:100
    is "$(ompi-timed ranks --dir "$RINGS" --format jsonl | jq -r .job | uniq -c | awk '{ print $1 }')" 2
}

@test "a second session starts, timed or not" {
    ((OMPI_MAJOR > 4)) || skip "Open MPI 4 has no sessions"
    "$OMPI_BINDIR/mpicc" -x c -o twice - <<'END'
#include <mpi.h>
int main(void)
{
    for (int i = 0; i < 2; i++) {
        MPI_Session session;
        MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
        MPI_Session_finalize(&session);
    }
    return 0;
}
END
    mpi -n 2 --mca btl tcp,self ./twice
    mpi -n 2 --mca btl timed,tcp,self ./twice
}
