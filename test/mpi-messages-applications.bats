#!/usr/bin/env bats
# The messages of programs that are not ours, with Open MPI's pml_monitoring as the witness.

load helpers
load mpi/jobs
load messages/messages
load witness/counters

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

# The target of a put has no row for it, so only what each host sends is compared.
shown_as_sent() {
    rows 'sent && rail == "rail0"' '"host" (rank % 2 ? "B" : "A") "/rail0/out", bytes'
}

counted_and_monitored() {
    EDIT='\,/in ,d' counted --mca pml_monitoring_enable 2 --mca pml_monitoring_enable_output 3 \
        --mca pml_monitoring_filename "$PWD/monitored" --mca btl_timed_ring_size 64m "$@"
}

# under_each_pml PROGRAM...: on two hosts. PML.pairs gets each pair's own messages and bytes.
under_each_pml() {
    for TIMED_PML in $(mpi --pmls); do
        echo "Under $TIMED_PML:"
        rm -f monitored.*
        two_hosts -r 10gbit counted_and_monitored "$@"
        agrees shown_as_sent
        table messages
        "$MESSAGES/monitored" monitored.*.prof <rows.csv
        every 1 'call != "" && issued_ns && recv_posted_ns && issued_ns <= delivered_ns'
        rows 'tag >= 0' 'sender, receiver, bytes' | awk '{ n[$1 " " $2]++; sum[$1 " " $2] += $3 }
            END { for (pair in n) printf "%s %d %.0f\n", pair, n[pair], sum[pair] }' | sort >"$TIMED_PML.pairs"
    done
}

@test "LAMMPS on two hosts has the same messages under each PML, and the kernel's bytes" {
    needs lmp
    RANKS=4 under_each_pml lmp -in "$MESSAGES/melt.lammps" -screen none
    for pairs in *.pairs; do
        diff ob1.pairs "$pairs"
    done
}

# How many messages it sends depends a little on how fast they come.
# bats test_tags=slow
@test "HPC Challenge on two hosts has the same messages under each PML, and the kernel's bytes" {
    needs hpcc
    cp "$TIMED_SOURCE/test/mpi/hpccinf.txt" .
    under_each_pml hpcc
    is "$(grep -cx Success=1 hpccoutf.txt)" "$(mpi --pmls | wc -l)"
    for pairs in *.pairs; do
        paste ob1.pairs "$pairs" | awk '{ print }
            $1 != $5 || $2 != $6 || ($7 / $3 - 1) ^ 2 > 1e-4 || ($8 / $4 - 1) ^ 2 > 1e-8 { wrong = 1 }
            END { exit wrong }'
    done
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
