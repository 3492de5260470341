#!/usr/bin/env bats
# ompi-timed top: its snapshots, and its screen in tmux.

# shellcheck disable=SC2154 # in_background sets $job.

load helpers
load fake/helpers
load live/live

# snapshot_has 'OPTIONS' PATTERN...
snapshot_has() {
    # shellcheck disable=SC2086
    ompi-timed top --interval 100ms $1 >snapshot && has snapshot "${@:2}"
}

# terminal COMMAND: runs it in a terminal of 80 by 24.
terminal() {
    needs tmux
    tmux -u -f /dev/null -S tmux new-session -d -x 80 -y 24 "$1; echo status \$?; sleep 60" 3>&-
}

keys() {
    tmux -S tmux send-keys "$@"
}

# shellcheck disable=SC2120
screen_has() {
    tmux -S tmux capture-pane -p >screen && has screen "$@"
}

# first_column FILE: the ranks in a table, on one line.
first_column() {
    awk '$1 ~ /^[0-9]+$/ && NF > 8 && !/wait/ { print $1 }' "$1" | paste -sd ' '
}

screen_lists() {
    screen_has && is "$(first_column screen)" "$1"
}

# Ranks 0, 1 and 2 have sent 10, 30 and 20 messages, rank 1 on two rails.
three_ranks() {
    rank j 0 ranks=3 host_ranks=3 send=10 keep
    rank j 1 ranks=3 host_ranks=3 send=30 control=10 route=ib0 peer=2 send=5 keep
    rank j 2 ranks=3 host_ranks=3 peer=0 send=20 keep
}

@test "percentiles, strips and units agree with exact answers" {
    command -v figures || lacking "CUnit was not found by configure"
    figures
}

@test "off a terminal it prints one plain snapshot of 80 columns" {
    three_ranks
    snapshot_has --totals '^app job j finished 3 of 3 ranks, on node1$' \
        '7.50kB in 65 messages, 0 records lost$' '^1 eth0 finished 4.00kB 30 25% ' '^1 ib0 finished 500B 5 0% '
    (($(wc -L <snapshot) <= 80))
    run ! grep -P '[\x00-\x1f]| $' snapshot
    LC_ALL=C ompi-timed top >ascii
    LC_ALL=C run ! grep -P '[^ -~]' ascii
}

@test "options sort, filter and open a rank" {
    three_ranks
    listed() {
        ompi-timed top "$@" >snapshot && first_column snapshot
    }
    is "$(listed)" '0 1 1 2'
    is "$(listed --sort ' Bytes')" '1 2 0 1'
    is "$(listed --sort control --rank 0-1)" '1 0 1'
    is "$(listed --filter IB)" 1
    is "$(listed --filter 'eth 0,2-')" '0 2'
    snapshot_has '--filter nothing' '^Nothing matches the filter'
    snapshot_has '--peers 1 --totals' '^Peers of rank 1 node1 pid 1001' '^0 node1 eth0 .* 25% ' \
        '^2 node1 ib0 '
}

@test "the strip and the window show when a rank was busy" {
    rank j 0 send=1000 at=30000 send=1001 capacity=4096 keep
    COLUMNS=120 snapshot_has '' '^Whole run, 40.0ms: 5.00MB/s in 50.0k messages/s' \
        ' 50% █{8,}[^█·]*·{16,}[^█·]*█{8,}$'
    COLUMNS=100 snapshot_has '--since 5ms --until 25ms --totals' '^From 5.00ms to 25.0ms: 50.0kB in 500 mes' \
        ' idle 25% █+[^█·]*·{7,}$'
    run -1 ompi-timed top --since 1s
    [[ $output == *"the job's records span 40.0ms"* ]]
}

@test "a send that waits to be completed keeps a device busy, but not shared memory" {
    rank j 0 host_ranks=2 post=1 at=10000 complete=1 keep
    rank j 1 host_ranks=2 route=shm post=1 at=10000 complete=1 keep
    COLUMNS=90 snapshot_has '' '^0 eth0 .* (99|100)% [^ ]+$' '^1 shm .* <1% [^ ]+$'
}

@test "a window's end shows what is left of the promise, as the gaps table has it" {
    generate run 2 2 4000
    local start length promised
    IFS=, read -r _ _ start length promised < <(ompi-timed gaps run --format csv | grep ^node1 | tail -n 1)
    ((promised > 1000000))
    snapshot_has "run --until $((start + promised - 500000))" '^1 node1 eth0 .* 500us '
    snapshot_has "run --until $((start + length + 5000))" '^1 node1 eth0 .* busy '
}

@test "lost records and unobserved ranks are not shown as idle" {
    rank j 0 ranks=5 host_ranks=5 capacity=64 send=164 keep
    rank j 1 ranks=5 host_ranks=5 bypass=ucx keep
    rank j 2 ranks=5 host_ranks=5 level=0 send=3 keep
    rank j 3 ranks=5 host_ranks=5 send=1
    snapshot_has --totals ' 100 records lost$' '^Rank 0 lost records' '^0 eth0 finished 16.4kB 64 .* \?{8,}█+$' \
        '^Rank 1 unobserved' '^1 - finished unobserved: the ucx PML' '^Rank 2 at btl_timed_level=counters' \
        '^2 eth0 finished 300B - ' '^Rank 3 died' '^1 rank of this host unobserved' 2>errors
    has errors '100 records lost'
}

@test "rails that timed cannot follow are not shown as idle" {
    rank j 0 unseen=1 keep
    snapshot_has --totals '^Rank 0 on unobserved rails, not idle' '^Whole run, [^:]*: 0 records lost$'
    ompi-timed export --dir "$RINGS" -o - >t.json
    has t.json 'rails unobserved for 1 of 2 ranks'
    has t.json 'rank 0 on node1 .rails unobserved'
}

@test "what was lost before top began is told from what it missed" {
    start rank j 0 capacity=64 send=164 touch=ready await=flood send=100000 await=go keep
    eventually test -e ready
    terminal 'ompi-timed top --interval 100ms'
    eventually screen_has ' 0 records lost \(100 before top\)$'
    run ! grep 'lost records' screen
    touch flood
    eventually screen_has '^Rank 0 lost records' ' [0-9]{4,} records lost \(100 before top\)$'
}

@test "damaged rings do not upset it" {
    for seed in 1 2 3 4; do
        rank j "$seed" host_ranks=4 garbage="$seed" keep
    done
    for options in '' '--peers 1' '--waits --until 1s'; do
        snapshot_has "$options" '^app job j'
        run ! grep -aP '[\x00-\x1f]' snapshot
    done
}

@test "wrong calls are refused by name" {
    refused "--sort takes rank, host" top --sort size
    refused "from 50ms to 1h, not '1ms'" top --interval 1ms
    refused "--peers takes one rank" top --peers 1-2
    refused "must be earlier" top --since 2s --until 1s
    refused "do not go with --follow" top --follow --until 1s
    run -1 ompi-timed top
    [[ $output == *"there is no job"* ]]
    run -124 ompi-timed top --follow --timeout 10ms
    three_ranks
    run -1 ompi-timed top --peers 7
    [[ $output == *"rank 7 is not in this source"* ]]
}

@test "keys sort, filter and open a rank, and the terminal is left as it was" {
    three_ranks
    terminal 'stty -g >before; ompi-timed top && stty -g | cmp - before'
    eventually screen_lists '0 1 1 2'
    keys Right Right Right
    eventually screen_lists '1 2 0 1'
    keys r
    eventually screen_lists '1 0 2 1'
    keys / e t h x BSpace Enter
    eventually screen_lists '0 2 1'
    keys Down Enter
    eventually screen_has '^Peers of rank 2 ' '^0 node1 eth0 '
    keys Escape
    eventually screen_lists '0 2 1'
    keys t
    eventually screen_has '^1 eth0 finished 4.00kB 30 ' '^Filter: eth '
    keys '?'
    eventually screen_has '^WAITING bytes that' '^The strip'
    keys x q
    eventually screen_has '^status 0$'
}

@test "it scrolls, and follows a resize down to nothing and back" {
    generate run 64 8 1024
    terminal 'ompi-timed top run'
    eventually screen_has '^generate .* 64 of 64 ranks, on 8 hosts$' '^18 node2 eth0 ' '^1/64 q quit'
    (($(wc -L <screen) == 80))
    keys End
    eventually screen_has '^63 node7 eth0 ' '^64/64 '
    for size in '1 1' '20 4' '132 70'; do
        tmux -S tmux resize-window -x "${size% *}" -y "${size#* }"
        keys Enter Escape Up
    done
    eventually screen_has '^RANK HOST RAIL CALL .* BUSY OVER' '^0 node0 eth0 finished' '^63 node7 '
    (($(wc -L <screen) == 132))
    keys C-c
    eventually screen_has '^status 0$'
}

@test "it honours NO_COLOR, and prints a snapshot where the cursor cannot move" {
    three_ranks
    terminal 'ompi-timed top; NO_COLOR=1 ompi-timed top --totals; TERM=dumb ompi-timed top'
    coloured() {
        tmux -S tmux capture-pane -pe | grep -qP '\x1b\[([0-9]+;)*[349][0-8][m;]'
    }
    eventually screen_has ' BYTES/s .*' '^q quit'
    coloured
    keys q
    eventually screen_has ' MSGS ' '^q quit'
    run ! coloured
    keys q
    eventually screen_has ' BYTES/s ' '^status 0$'
}

@test "the progress bar shows only on a terminal, and is erased" {
    terminal 'slow 2>errors; slow'
    eventually screen_has '^Working \[#{20} \] 50%$'
    touch go
    eventually screen_has '^status 0$'
    run ! grep Working screen
    [[ ! -s errors ]]
}

@test "a live job shows its rates, its queue and its gap, and stays when it ends" {
    terminal 'ompi-timed top --follow --interval 300ms'
    in_background -n 2 --mca btl_timed_wrap tcp talk early=7 beat=go
    local rate='[0-9.]+kB [0-9.]+' delay='[0-9.]+[num]s'
    eventually screen_has '^talk job .* running for ' "^1 lo \w+ $rate $delay $delay 0 7 " \
        "^0 lo .* $delay 0 0 (idle|$delay) .*[^ -~]\$"
    touch go
    wait "$job"
    eventually screen_has '^talk job .* finished ' '^Whole run' 'MAXUX'
}

@test "counts and delays agree with the tables, in a recording of two hosts" {
    needs_mpi
    needs jq
    two_hosts -r 100mbit mpi -H hostA,hostB --mca btl_timed_record run talk ring=40 \
        bytes=200000 ring=3
    is "$(ompi-timed messages run --format jsonl | jq -sr 'group_by(.sender)[] |
        "\(length) \(map(.bytes) | add)"')" '43 640000' '43 640000'
    snapshot_has 'run --totals' ' in 86 messages' '^0 hostA rail0 finished 641kB 43 ' '^1 hostB rail0 finished 641kB 43 '
    snapshot_has 'run --totals --peers 0' '^1 hostB rail0 640kB 43 640kB 43 '

    # Of 50 or so fragments, the 99th percentile is the slowest.
    local posted wire ms slowest=0
    while IFS=, read -r posted wire; do
        ((wire - posted < slowest)) || slowest=$((wire - posted))
    done < <(ompi-timed fragments run --rank 0 --format csv | tail -n +2 | grep -v ,recv, | cut -d, -f9,10)
    echo "The slowest fragment took $slowest ns"
    # awk rounds a tie as the program does. The shell's printf has long doubles, and may not.
    ms=$(awk -v ns="$slowest" 'BEGIN { printf "%.3g", ns / 1000 / 1000 }')
    snapshot_has 'run --rank 0' "^0 hostA .* ${ms}[.0]*ms 0 "
}

@test "bytes that wait for a slow link are shown, and count as they leave" {
    needs_mpi
    watch_slow_link() {
        mpi -H hostA,hostB --mca btl_timed_dir /dev/shm talk bytes=16000000 ring=1 &
        eventually snapshot_has '--dir /dev/shm --follow --interval 500ms' \
            '^0 rail0 \w+ ([0-9]+kB|[12]\.[0-9]+MB) .* 1?[0-9.]+MB 0 busy .*█$'
    }
    two_hosts -r 8mbit watch_slow_link
}

@test "a deadlock shows who waits for whom, live and in the recording, and names stay text" {
    in_background -n 3 --mca btl_timed_record run talk ring=1 name=$'\e[2J<script>' circle=7
    local clock='[0-9]{2}:[0-9]{2}:[0-9]{2}' on='\\x1b\[2J<script> 7' site='talk\.c:[0-9]+'
    terminal 'ompi-timed top --follow --interval 200ms'
    eventually screen_has '^Deadlock: ranks 0–2 have waited for each other for ' \
        "^0-2 MPI_Recv 0,1,2 MPI_Recv $on [0-9.]+s $site"
    snapshot_has --waits "^1 MPI_Recv 2 MPI_Recv $on 1.00kB $clock [0-9.]+s $site \w+\$"
    eventually snapshot_has 'run --rank 2' '^Deadlock' '^2 MPI_Recv 0 '
    kill "$job"
    wait "$job" || true
    snapshot_has 'run --waits' "^1 MPI_Recv 2 MPI_Recv $on 1.00kB $clock ended $site "
}

@test "awaited ranks are in order, whichever was found first" {
    in_background -n 3 "$MPI_PROGRAMS/traffic" 1/touch:begun 1/await:go 2/await:go barrier
    eventually test -e begun
    mkdir "$RINGS/aside"
    mv "$RINGS"/timed.*.1.* "$RINGS/aside"
    terminal 'ompi-timed top --follow --interval 200ms'
    eventually screen_has '^0 MPI_Barrier 2 '
    mv "$RINGS"/aside/* "$RINGS"
    eventually screen_has '^0 MPI_Barrier 1,2 '
    touch go
    wait "$job"
}

@test "a barrier shows the rank that is late, and a polling rank its peer" {
    in_background -n 3 --mca btl_timed_record run talk name='a,"b"' ring=1 late=come name==1+1 poll=go
    terminal 'ompi-timed top --follow --interval 200ms'
    eventually screen_has 'ranks 0–1 have waited behind rank 2, which is outside MPI\.$' \
        '^2 computing ' '^0-1 MPI_Barrier 2 computing a,"b" '
    local moment=${EPOCHREALTIME/./}000
    touch come
    eventually screen_has 'ranks 0, 2 have waited behind rank 1, ' '^0 MPI_Iprobe 1 computing =1\+1 3 ' \
        '^2 MPI_Finalize '
    touch go
    wait "$job"
    snapshot_has "run --until $moment" '^0-1 MPI_Barrier 2 computing a,"b" '
    snapshot_has 'run --waits' '^No rank is in an MPI call'
}

@test "hostile names of hosts, programs and rails stay text" {
    local name i=0
    for name in "${HOSTILE[@]}"; do
        rank j $((i++)) ranks=5 host_ranks=5 host="$name" program="${HOSTILE[3]}" route="$name" send=1 keep
    done
    local shown=('^\\x1b\[2J\\x1b\]0;x\\x07 job j' '^0 <script> <script> ' '^1 =1\+1 =1\+1 '
        '^2 a,"b" a,"b" ' '^3 \\x1b\[2J\\x1b\]0;x\\x07 ' '^4 \\\\x0a\} 1\\xff%s ')
    snapshot_has '' "${shown[@]}"
    terminal 'ompi-timed top'
    eventually screen_has '^3 \\x1b.*… '
    tmux -S tmux resize-window -x 160 -y 24
    eventually screen_has "${shown[@]}"
    [[ $(tmux -S tmux display-message -p '#{pane_title}') != x ]]
}

@test "at 80 columns it keeps the call, and drops a rail that carries nothing" {
    three_ranks
    COLUMNS=120 snapshot_has '--until 200us' '^1 eth0 computing ' '^1 ib0 computing 0 '
    snapshot_has '--until 200us' '^1 eth0 computing '
    run ! grep ib0 snapshot
}
