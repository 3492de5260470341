#!/usr/bin/env bats
# Jobs under a real Slurm, on nodes that are set up with the files of contrib/slurm.

load helpers
load mpi/jobs

setup_file() {
    export NODE=$BATS_FILE_TMPDIR
    # In a user namespace there is only one user.
    if command -v slurmctld slurmd srun munged | wc -l | grep -q 4 &&
        setpriv --reuid 61001 true 2>/dev/null; then
        slurm-node start "$NODE" "$MPI_PROGRAMS"/{phases,troubles}
    fi
}

teardown_file() {
    [[ ! -e $NODE/pid ]] || slurm-node stop "$NODE"
}

setup() {
    needs slurmctld slurmd srun munged
    [[ -e $NODE/pid ]] || skip "Slurm's users need the real root"
    cd "$BATS_TEST_TMPDIR" || return
}

teardown() {
    [[ ! -e $NODE/pid ]] || { as root scancel --signal KILL --full -u alice && as root scancel --signal KILL --full -u bob && eventually drained; }
}

# as USER COMMAND...
as() {
    slurm-node run "$NODE" "$1" ${ASAN_OPTIONS:+env ASAN_OPTIONS="$ASAN_OPTIONS"} "${@:2}"
}

# No job is left, its epilog included, and the node takes more.
drained() {
    is "$(as root squeue -h)$(as root sinfo -h -o %t)" idle
}

rings() {
    as root find /dev/shm -name 'timed.*' -printf '%u %g %m\n' | sort
}

has_rings() {
    is "$(rings | wc -l)" "$1"
}

# submit USER SCRIPT: prints the job's id.
submit() {
    as "$1" sbatch --parsable -n 4 --wrap "$2"
}

# shows EXPECTED USER COMMAND...: the number of ranks that the command prints as running.
shows() {
    is "$(as "${@:2}" | grep -c ' running ')" "$1"
}

# Two ranks that go on until they are ended.
ENDLESS='srun --exact -n 2 phases 100000 1000 50'

@test "with the site's defaults srun's jobs are timed in silence, and OMPI_MCA_ variables add to them" {
    run -0 as alice env OMPI_MCA_btl_timed_record=run OMPI_MCA_btl_timed_wrap=tcp \
        OMPI_MCA_btl_timed_level=messages OMPI_MCA_btl=timed,self srun -n 2 phases 3 100000 1
    [[ $output != *timed* ]]
    as alice ompi-timed messages run --format csv >rows.csv
    is "$(tally 'tag >= 0 && wire_ns && delivered_ns' bytes)" '6 100000'

    run -0 as alice env OMPI_MCA_btl_timed_print=summary srun -n 2 phases 1 8 0
    [[ $output == *'timed: rank 0 of 2'*/shm* ]]
    run -0 as alice env OMPI_MCA_btl_timed_print=summary OMPI_MCA_btl_timed_enable=0 srun -n 2 phases 1 8 0
    [[ $output != *timed* ]]
    has_rings 0
}

@test "Slurm's job and step ids name a job, and the epilog removes only that job's rings" {
    first=$(submit alice "export OMPI_MCA_btl_timed_keep=1; $ENDLESS & $ENDLESS; wait")
    second=$(submit bob 'OMPI_MCA_btl_timed_keep=1 mpirun --oversubscribe --bind-to none -n 2 phases 100000 1000 50')
    eventually shows 2 alice ompi-timed ranks --job "$first.0"
    eventually shows 2 alice ompi-timed ranks --job "$first.1"
    eventually shows 2 bob ompi-timed ranks --job "$second"
    run -2 as alice ompi-timed ranks --job "$first"
    [[ $output == *"Slurm $first.0"* && $output == *"Slurm $first.1"* && $output != *".batch"* ]]
    run -1 as guest ompi-timed ranks --job "$second"
    is "$(rings | uniq)" 'alice timed 640' 'bob timed 640'

    as alice scancel "$first"
    eventually has_rings 2
    shows 2 bob ompi-timed ranks --job "$second.batch"
    as bob scancel "$second"
    eventually has_rings 0
}

# Slurm runs a heterogeneous step on several nodes only, so this sets what it would.
@test "the epilog of a heterogeneous job's second component removes rings with the first one's id" {
    as alice env OMPI_MCA_btl_timed_keep=1 srun -n 2 env SLURM_JOB_ID=900 phases 1 8 0
    eventually drained
    has_rings 2
    as root env SLURM_JOB_ID=901 SLURM_HET_JOB_ID=900 SLURM_JOB_UID=61001 SLURM_JOB_GID=61001 /run/node/epilog
    has_rings 0
}

@test "an epilog that cannot clean does not drain the node" {
    as root chmod 0 /usr/local/bin/ompi-timed
    as alice env OMPI_MCA_btl_timed_keep=1 srun -n 2 phases 1 8 0
    eventually drained
    as root chmod 755 /usr/local/bin/ompi-timed
    has_rings 2
    as root ompi-timed clean --all
}

@test "a user outside the site's group still runs, and is told why readers see nothing" {
    run -0 as guest srun -n 2 phases 1 8 0
    [[ $output == *'Operation not permitted'*_group*total_s=* ]]
}

@test "--slurm reads a job that has every core of two nodes, and leaves no step behind" {
    hung=$(as alice sbatch --parsable -p both -N 2 --exclusive --wrap 'srun -n 2 -c 8 troubles tags')
    judged() {
        as alice env SLURM_NTASKS=7 SLURM_LABELIO=1 ompi-timed top --slurm "$hung" --interval 50ms >snapshot &&
            grep -q 'tag 7' snapshot
    }
    # Our step must not take the number of the job's.
    eventually has_rings 1
    eventually judged
    grep '2 of 2 ranks, on 2 hosts' snapshot
    is "$(as alice ompi-timed ranks --slurm "$hung.0" --columns rank,host --format csv)" rank,host 0,node1 1,node2
    is "$(as alice squeue -h -s -o %j | sort)" batch troubles

    run -1 as alice ompi-timed ranks --slurm "$hung.9"
    [[ $output == *"no job '$hung.9'"*"Slurm $hung.0"* ]]
    run -1 as bob ompi-timed ranks --slurm "$hung"
    [[ $output == *'node1, node2: srun: '*'no host could be read'* ]]
    run -1 as alice ompi-timed ranks --slurm 99999
    [[ $output == *'job 99999'* ]]
}
