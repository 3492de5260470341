#!/usr/bin/env bats
# Naming the component, its parameters, and what it prints.

load helpers
load mpi/jobs

# refused PARAMETER VALUE WORD...: one line names the parameter, the value and those words.
refused() {
    local line word
    run ! mpi -n 1 --mca "btl_timed_$1" "$2" traffic
    [[ $status != 124 && $output != *'traffic: done'* && $output != *Segmentation* ]]
    line=$(grep "btl_timed_$1" <<<"$output")
    for word in "${@:2}"; do
        [[ $line == *"$word"* ]]
    done
}

@test "the component is inert unless it is named" {
    unset OMPI_MCA_btl
    for selection in '' tcp,self ^ofi,openib,uct; do
        run -0 mpi -n 2 --mca pml ob1 ${selection:+--mca btl "$selection"} traffic send:3:8
        is "$output" 'traffic: done'
        is "$(ls "$RINGS")" ''
    done
}

@test "ompi_info documents each parameter and its default" {
    unset "${!OMPI_MCA_btl@}"
    "$OMPI_BINDIR/ompi_info" --param btl timed --level 9 --parsable >info
    for parameter in enable wrap level wire print output ring_size dir group keep; do
        grep -E "^mca:btl:timed:param:btl_timed_$parameter:help:.{20}" info
    done
    for default in level:messages stack:1 wire:on print:summary output:stderr ring_size:4m dir:/dev/shm \
        keep:false; do
        grep -x "mca:btl:timed:param:btl_timed_${default/:/:value:}" info
    done
}

@test "a bad word is refused by name, with the valid ones" {
    refused level loud counters fragments messages
    refused wire maybe off on ack nic
    refused print all none summary ranks fragments
    refused output printer stderr stdout syslog file:
}

@test "a bad size, group, flag or BTL is refused by name" {
    refused ring_size lots 64k
    refused ring_size 1k 64k
    refused stack 17 16
    refused group no-such-group
    refused keep perhaps true false
    refused watchdog '5 parsecs' 30s
    refused wrap pigeon tcp
}

@test "with other BTLs listed, a bad value lets the job go on untimed" {
    run -0 mpi -n 2 --mca btl timed,tcp,self --mca btl_timed_wire maybe traffic send:3:8
    [[ $output == *btl_timed_wire* && $output == *'traffic: done'* ]]
    is "$(ls "$RINGS")" ''
}

@test "values are read as people type them" {
    job --mca btl_timed_wrap ' TCP ' --mca btl_timed_wire 'Off ' --mca btl_timed_ring_size '1 MiB' \
        traffic send:3:8
    every 1 'btl == "tcp" && !wire_ns'
    size=$(stat -c %s "$RINGS"/* | uniq)
    ((size > 1 << 19 && size < 1 << 21))
}

@test "every parameter takes the words for no, and none makes a file of that name" {
    local name options
    for word in Off 0 disabled; do
        options=()
        for name in level stack wire print output ring_size dir group keep record record_limit record_names rails reach; do
            options+=(--mca "btl_timed_$name" "$word")
        done
        run -0 mpi -n 2 --mca btl timed,tcp,self --mca btl_timed_wrap "$word" "${options[@]}" traffic send:3:8
        is "$output" 'traffic: done'
        is "$(find . -mindepth 1)" ./rings
    done
}

@test "and those for yes, where they can have a meaning" {
    local name options=()
    for name in enable wrap level stack wire print output ring_size keep record record_limit record_names; do
        options+=(--mca "btl_timed_$name" enabled)
    done
    run -0 job "${options[@]}" traffic send:3:8
    is "$(count 1)" 6
    [[ $output == *"rank 0 recorded in $PWD/timings/j"* ]]
    refused rails yes measured
}

@test "a misspelt name gets one line for the job, wherever it is set" {
    export HOME=$PWD OMPI_MCA_btl_timed_recrod=run OMPI_MCA_btl_timed_print=none
    mkdir .openmpi
    printf 'btl_timed_%s = 1\n' enabled recrod >.openmpi/mca-params.conf
    echo '--mca btl_timed_wier off' >tuned
    for btl in timed,self tcp,self; do
        run -0 mpi -n 3 --tune "$PWD/tuned" --mca btl $btl --mca btl_timed_ringsize 1m traffic
        is "$(sed -n 's/^timed: btl_timed_\(\w*\) .* btl_timed_/\1 /p' <<<"$output" | sort)" \
            'enabled enable.' 'recrod record.' 'ringsize ring_size.' 'wier wire.'
    done
}

# figure RANK WORD: the bytes that follow the word in that rank's summary, in millions.
figure() {
    echo $(($(grep -oP "^timed: rank $1 \S+/.* $2 \K\d+(?= bytes)" <<<"$output") / 1000000))
}

@test "the summary counts bytes in the direction that they moved, by puts and gets too" {
    export OMPI_MCA_btl_timed_print=ranks
    for level in counters messages; do
        run -0 mpi -n 2 --mca btl_timed_level $level --mca btl_timed_wrap tcp \
            traffic send:3:4000000 back:5:4000000
        is "$(figure 0 sent) $(figure 0 received) $(figure 1 sent) $(figure 1 received)" '12 20 20 12'
        run -0 mpi -n 2 --mca btl_timed_level $level traffic send:3:4000000 back:5:4000000
        is "$(figure 0 received) $(figure 1 received)" 20\ 12
        # Without a way to copy between processes, shared memory has no gets.
        if [[ $output == *offered* ]]; then
            is "$(figure 0 sent) $(figure 0 offered) $(figure 1 sent) $(figure 1 offered)" '0 12 0 20'
        else
            is "$(figure 0 sent) $(figure 1 sent)" '12 20'
        fi
    done
}

@test "level=counters writes no fragment" {
    run -0 mpi -n 2 --mca btl_timed_level counters traffic send:123:8
    is "$(ompi-timed ranks --dir "$RINGS" --format jsonl | jq .records)" 0 0
    grep timed: <<<"$output" | grep -w 123
}

@test "print chooses between nothing, rank 0's summary and every rank's" {
    run -0 mpi -n 2 --mca btl_timed_print none traffic send:123:8
    is "$output" 'traffic: done'
    run -0 --separate-stderr mpi -n 2 traffic send:123:8
    is "$output" 'traffic: done'
    # shellcheck disable=SC2154
    summary=$stderr
    grep timed: <<<"$summary" | grep -w 123
    run -0 mpi -n 2 --mca btl_timed_print ranks traffic send:123:8
    (($(grep -c timed: <<<"$output") > $(grep -c timed: <<<"$summary")))
}

@test "print=fragments gives the table's rows, on standard error or standard output" {
    export OMPI_MCA_btl_timed_print=fragments
    tcp_job traffic pingpong:3:100 send:1:1000000 2>err >out
    same_as_printed err
    is "$(<out)" 'traffic: done'
    tcp_job --mca btl_timed_output stdout traffic pingpong:3:100 2>err >out
    same_as_printed out
    is "$(<err)" ''
}

@test "output=file: is a file a rank, which has every row however small the ring" {
    run -0 mpi -n 2 --mca btl_timed_print fragments --mca btl_timed_output "file:$PWD/my %s run" \
        --mca btl_timed_ring_size 64k --mca btl_timed_wrap tcp traffic pingpong:3000:8
    is "$output" 'traffic: done'
    for rank in 0 1; do
        is "$(grep -c "timed: fragment rank=$rank .*status=ok" "my %s run.$rank")" 6000
    done
}

@test "output=syslog keeps the terminal quiet" {
    run -0 mpi -n 2 --mca btl_timed_output syslog traffic send:3:8
    is "$output" 'traffic: done'
}

@test "an output file that cannot be made costs a line that names it" {
    run -0 mpi -n 2 --mca btl_timed_output "file:$PWD/absent/run" traffic send:3:8
    [[ $output == *"$PWD/absent/run.0"* && $output == *'traffic: done'* ]]
}

# first_write COMMAND...: what its first write to standard error held.
first_write() {
    python3 - "$@" <<'END'
import socket, subprocess, sys
ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=theirs, timeout=60)
print(repr(ours.recv(4096, socket.MSG_DONTWAIT)))
END
}

@test "a long warning is one write, so that no other rank's can come into it" {
    local absent
    absent=$PWD/$(printf 'x%.0s' {1..200})
    export OMPI_MCA_btl_tcp_if_include=lo OMPI_MCA_btl_timed_dir=$absent
    [[ $(first_write traffic) == *"timed: "*"$absent"*"\\n"[\'\"] ]]
    [[ $(first_write ompi-timed ranks --dir "$absent") == *"ompi-timed: "*"$absent"*"\\n"[\'\"] ]]
}

@test "an output file replaces an old one, but no link or pipe" {
    echo precious >other
    ln -s other run.0
    mkfifo run.1
    echo old >run.2
    chmod 644 run.2
    run -0 mpi -n 3 --mca btl_timed_print ranks --mca btl_timed_output "file:$PWD/run" traffic
    is "$(grep -c 'run\.[01]: It is not a regular file' <<<"$output")" 2
    is "$(<other)" precious
    is "$(stat -c %a run.2)" 600
    [[ $(<run.2) == 'timed: rank 2 of 3'* ]]
}

@test "an output file that reaches ulimit -f does not end the job" {
    run -0 mpi -n 2 --mca btl_timed_wrap tcp --mca btl_timed_output "file:$PWD/run" \
        prlimit --fsize=10 traffic send:3:8
    [[ $output == *'prints no more'* && $output == *"$PWD/run:"* && $output == *'traffic: done'* ]]
}
