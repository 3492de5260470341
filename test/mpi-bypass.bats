#!/usr/bin/env bats
# PMLs that carry messages past the BTLs, and those that only stand in front of ob1.

load helpers
load mpi/calls/programs

setup_file() {
    build collectives
    build pvars
}

CM=(--mca pml cm --mca mtl ofi --mca mtl_ofi_provider_include 'tcp;ofi_rxm' -x FI_TCP_IFACE=lo)
UCX=(--mca pml ucx --mca pml_ucx_tls any --mca pml_ucx_devices any -x 'UCX_TLS=posix,self')
MONITORING=(--mca pml_monitoring_enable 1)

# usable MPIRUN-ARGUMENT...: skips the test unless a plain job runs so.
usable() {
    OMPI_MCA_btl=self mpi -n 2 "$@" phases 1 8 0 &>/dev/null || skip "no job runs here with $*"
}

# said_once PML: in the file `errors`.
said_once() {
    cat errors
    is "$(grep -c -e '--mca pml ob1' errors)" 1
    grep -q "The $1 PML.*unobserved" errors
}

# bypassed PML MPIRUN-ARGUMENT...
bypassed() {
    needs jq
    mpi -n 4 "${@:2}" collectives overlap 2>errors
    said_once "$1"
    run ompi-timed fragments --dir "$RINGS"
    [[ $output == *"unobserved: the $1 PML"* ]]
    is "$(ompi-timed ranks --dir "$RINGS" --format jsonl | jq -r '"\(.rank) \(.state) \(.records)"')" \
        {0..3}' unobserved 0'
}

@test "under cm the job says so once, and its ranks are unobserved" {
    usable "${CM[@]}"
    bypassed cm "${CM[@]}"
}

@test "a site's silent default adds no line to such a job" {
    usable "${UCX[@]}"
    unset OMPI_MCA_btl
    export OMPI_MCA_btl_timed_enable=1
    mpi -n 2 "${UCX[@]}" phases 1 8 0 2>errors
    said_once ucx
    run -0 mpi -n 2 "${UCX[@]}" --mca btl_timed_print none phases 1 8 0
    [[ $output == *total_s=* && $output != *timed:* ]]
}

@test "under ucx the job says so once, and its ranks are unobserved" {
    usable "${UCX[@]}"
    bypassed ucx "${UCX[@]}"
}

# Open MPI 5 initialises no BTL there.
@test "under ucx too, a rank learns the job's directory from rank 0" {
    usable "${UCX[@]}"
    mkdir a
    # Rank 1's program loses its parent, as if it ran on another host, and the shell awaits its end.
    # shellcheck disable=SC2016
    mpi -n 2 "${UCX[@]}" -wdir a --mca btl_timed_record run sh -c '[ $PMIX_RANK = 1 ] || exec traffic
        (sh -c "sleep 0.2; exec traffic" &) | cat'
    is "$(ls run/*)" 0.timed 1.timed
}

@test "monitoring does not hide a bypass" {
    usable "${CM[@]}"
    bypassed cm "${CM[@]:3}" --mca pml cm,monitoring "${MONITORING[@]}"
}

@test "under a bypass the variables can be read, and claim no idle time" {
    usable "${CM[@]}"
    mpi -n 2 "${CM[@]}" pvars life >out
    is "$(grep -c '^running . idle_ns 0$' out)" 2
}

@test "a program that uses only sessions hears of a bypass too" {
    ((OMPI_MAJOR >= 5)) || skip "Open MPI 4.1 has no sessions"
    OMPI_MCA_btl=self mpi -n 4 "${CM[@]}" collectives session &>/dev/null ||
        skip "sessions do not run here under cm"
    mpi -n 4 "${CM[@]}" collectives session 2>errors
    said_once cm
}

@test "monitoring over ob1 is no bypass, and counts the same messages" {
    mpi -n 4 --mca pml ob1,monitoring "${MONITORING[@]}" --mca pml_monitoring_enable_output 3 \
        --mca pml_monitoring_filename witness collectives overlap 2>errors
    run -1 grep unobserved errors
    read_table messages
    is "$(tally 1 'sender, receiver')" \
        "$(awk '$1 == "E" { print $6, $2, $3 }' witness.*.prof | sort -k 2)"
    (($(count 'call == "MPI_Ibcast"') == 450))
}
