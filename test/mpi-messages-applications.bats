#!/usr/bin/env bats
# The messages of programs that are not ours, with Open MPI's pml_monitoring as the witness.

load helpers
load mpi/jobs
load messages/messages

# monitored PROGRAM...: on four ranks, each pair's messages and bytes agree, and each row is whole.
monitored() {
    OMPI_MCA_btl_timed_ring_size=64m launch 4 --mca pml_monitoring_enable 2 \
        --mca pml_monitoring_enable_output 3 --mca pml_monitoring_filename "$PWD/monitored" "$@"
    table messages
    "$MESSAGES/monitored" monitored.[0-3].prof <rows.csv
    every 1 'call != "" && issued_ns && issued_ns <= arrived_ns'
    every 1 'arrived_ns <= delivered_ns && recv_posted_ns && recv_posted_ns <= delivered_ns'
    every 'sender != receiver' 'issued_ns <= started_ns && started_ns <= wire_ns'
}

# bats test_tags=once
@test "HPC Challenge agrees with pml_monitoring" {
    needs_application hpcc
    sed 's/^1  *of one row/2 rows/' "$TIMED_SOURCE/test/mpi/hpccinf.txt" >hpccinf.txt
    monitored hpcc
    grep -x Success=1 hpccoutf.txt
}

@test "LAMMPS agrees with pml_monitoring" {
    needs_application lmp
    over tcp
    monitored lmp -in "$MESSAGES/melt.lammps"
    grep '^Loop time .* on 4 procs for 30 steps' log.lammps
}

# written_by COMPONENT: four ranks write 1 MiB each, through the one aggregator of their host.
written_by() {
    launch 4 --mca io "$1" "${@:2}" write-all file
    is "$(stat -c %s file)" $((4 << 20))
    table messages
    local data='tag >= 0 && bytes >= 65536'
    is "$(rows "$data" 'sender, receiver, bytes' | awk '$1 != $2 { sum[$1 " " $2] += $3 }
        END { for (pair in sum) print pair, sum[pair] }' | sort)" \
        '1 0 1048576' '2 0 1048576' '3 0 1048576'
    every "$data" 'comm ~ /^comm-/ && call ~ /^MPI_Is?send$/'
    every 'tag < 0' 'call ~ /^MPI_/ && call !~ /send/i && bytes < 65536'
}

@test "ROMIO's control messages can be told from its data" {
    needs_ompi 'io:romio.*'
    written_by ^ompio
    # Each rank but the aggregator also sends it the offsets and lengths of its 16 blocks.
    is "$(rows 'tag >= 0 && bytes < 65536 && sender != receiver' 'sender, receiver' | sort -u)" \
        '1 0' '2 0' '3 0'
    is "$(total 'tag >= 0 && bytes < 65536 && sender != receiver')" $((3 * 16 * 2 * 8))
}

@test "OMPIO's control messages can be told from its data" {
    written_by ompio --mca io_ompio_num_aggregators 1
    is "$(count 'tag >= 0 && bytes < 65536')" 0
}
