#!/usr/bin/env bats
# Known traffic gives exactly the rows that ob1's protocols imply.
# shellcheck disable=SC2154 # mpi/jobs.bash sets $started.

load helpers
load mpi/jobs

shape='rank, peer, op, class, kind, bytes'

@test "eager messages over tcp are one data fragment each, in order" {
    tcp_job traffic send:5:100 send:2:0 back:3:1000
    is "$(tally sent "$shape")" "5 0 1 send data match $((100 + HEADER))" \
        "2 0 1 send data match $HEADER" "3 1 0 send data match $((1000 + HEADER))"
    all_arrived
    every 1 'btl == "tcp" && rail == "lo" && !acked_ns'
    every sent 'posted_ns && complete_ns >= posted_ns'
    every '!sent' 'complete_ns && !posted_ns && !wire_ns && wire_source == ""'
    rows 'sent && rank == 0' posted_ns | sort -cnu
}

@test "instants are Unix time" {
    before=$(date +%s%N)
    tcp_job traffic send:1:8
    after=$(date +%s%N)
    instants=$(grep -oE '[0-9]{19}' rows.csv)
    is "$(wc -l <<<"$instants")" 4
    for instant in $instants; do
        ((before < instant && instant < after))
    done
}

@test "a large message over tcp is rndv, put and fin" {
    tcp_job traffic send:3:1000000
    is "$(tally sent 'rank, op, class, kind')" \
        '3 0 put data put' '3 0 send control fin' '3 0 send control rndv' '3 1 send control put'
    is "$(total 'op == "put"')" 3000000
    all_arrived
    all_stamped 1
}

@test "without puts a large message is rndv, ack and frags" {
    tcp_job --mca btl_tcp_flags send,inplace traffic send:2:1000000
    is "$(tally 'sent && kind != "frag"' 'rank, kind')" '2 0 rndv' '2 1 ack'
    every 'kind == "frag"' 'class == "data" && rank == !sent'
    data='sent && class == "data"'
    is $(($(total "$data") - 32 * $(count "$data"))) 2000000
    all_arrived
}

@test "shared memory is the default on one host, and being posted is its wire instant" {
    job traffic send:500:100 back:20:2000
    is "$(tally sent "$shape")" \
        "500 0 1 send data match $((100 + HEADER))" "20 1 0 send data match $((2000 + HEADER))"
    all_arrived
    every 1 "btl == \"$SHM_BTL\" && rail == \"shm\""
    every sent 'wire_source == "posted" && wire_ns == posted_ns ||
        wire_source == "bound" && wire_ns == complete_ns'
    every 'sent && rank == 1' 'wire_source == "posted"'
}

@test "a large message over shared memory is rget, get and fin" {
    job traffic send:3:1000000
    (($(count 'kind == "rndv"') == 0)) || skip "shared memory has no single copy here"
    is "$(tally sent 'rank, peer, op, class, kind')" \
        '3 0 1 send control rget' '3 1 0 get data get' '3 1 0 send control fin'
    is "$(total 'op == "get"')" 3000000
    all_arrived
}

@test "a burst that overfills shared memory counts each message once" {
    job traffic pingpong:20:8 1/sleep:200 burst:5000:200
    is "$(tally "bytes > 8 + $HEADER" "$shape")" \
        "5000 0 1 send data match $((200 + HEADER))" "5000 1 0 recv data match $((200 + HEADER))"
    all_arrived
}

@test "messages to oneself are not fragments of a timed BTL" {
    mpi -n 1 phases 2 100 0
    read_rows
    is "$(count 1)" 0
}

@test "each of four ranks names its true peers" {
    for wrap in tcp "$SHM_BTL"; do
        rm -f "$RINGS"/*
        mpi -n 4 --mca btl_timed_wrap "$wrap" phases 3 777 0
        read_rows
        is "$(tally "sent && bytes == 777 + $HEADER" 'rank, peer')" '3 0 1' '3 1 2' '3 2 3' '3 3 0'
        all_arrived
    done
}

@test "one-sided puts, gets and atomics over shared memory have their rows" {
    job --mca osc rdma traffic put:7:3000 get:5:4000
    # Open MPI 5 emulates them with sends, which have a header.
    expected=('5 0 1 get data get 4000' '7 0 1 put data put 3000')
    ((OMPI_MAJOR == 4)) || expected=('7 0 1 send data rdma 3048' '5 1 0 send data rdma 4024')
    is "$(tally 'sent && (bytes >= 3000 && bytes <= 4024)' "$shape")" "${expected[@]}"
    every 1 'status == "ok"'
    job --mca osc rdma traffic atomic:1
    few=$(count 'sent && rank == 0 && kind == "atomic"')
    job --mca osc rdma traffic atomic:11
    (($(count 'sent && rank == 0 && kind == "atomic"') >= few + 10))
    every 1 'status == "ok"'
}

@test "puts and gets that shared memory emulates complete too" {
    job --mca osc rdma --mca btl_vader_single_copy_mechanism emulated --mca smsc ^cma \
        traffic put:3:100000 get:3:100000
    (($(total sent) >= 600000))
    every 1 'status == "ok"'
}

@test "one-sided traffic over tcp is all seen and stamped" {
    osc=rdma
    ((OMPI_MAJOR > 4)) || osc=pt2pt
    two_hosts tcp_job --mca osc "$osc" traffic put:7:3000 get:5:4000 atomic:10
    (($(total 'sent && rank == 0') >= 21000 && $(total 'sent && rank == 1') >= 20000))
    every 1 'status == "ok" && rail == "rail0"'
    is "$(count 'op == "recv"')" "$(count 'op == "send"')"
    all_stamped 1
}

@test "threads lose and repeat no fragment" {
    for wrap in "$SHM_BTL" tcp; do
        job --mca btl_timed_wrap "$wrap" traffic pingpong:2:0 threads:300:100 threads:5:300000
        is "$(tally "sent && kind == \"match\" && bytes > $HEADER" "$shape")" \
            "1200 0 1 send data match $((100 + HEADER))" "1200 1 0 send data match $((100 + HEADER))"
        all_arrived
    done
    is "$(total 'op == "put"')" 12000000
    all_stamped "bytes == 100 + $HEADER"
    # The kernel drops a stamp while other threads' large messages fill the receive buffer.
    every sent 'wire_source ~ /^(kernel|bound)$/ && wire_ns >= posted_ns'
    (($(count 'wire_source == "bound"') <= 16))
}

@test "two sockets to one peer are both stamped" {
    tcp_job --mca btl_tcp_links 2 traffic pingpong:100:100 send:4:2000000
    is "$(count 'sent && kind == "match"')" 200
    is "$(total 'op == "put"')" 8000000
    all_arrived
    all_stamped 1
}

@test "tcp's progress thread loses no fragment and no stamp" {
    tcp_job --mca btl_tcp_progress_thread 1 traffic send:1:0 back:1:0 \
        pingpong:200:100 burst:500:100 send:4:2000000
    is "$(count 'sent && kind == "match"')" 902
    is "$(total 'op == "put"')" 8000000
    all_arrived
    all_stamped "bytes > $HEADER"
    # That thread may connect and write the first fragment before stamps can be switched on.
    every "sent && bytes == $HEADER" 'wire_ns >= posted_ns'
}

@test "a timed rank talks to a plain tcp rank" {
    tcp_job on-rank 1 OMPI_MCA_btl=tcp,self traffic pingpong:10:100 send:1:1000000 back:1:1000000
    every 1 'rank == 0 && peer == 1 && status == "ok"'
    is "$(tally 'kind == "match"' op)" '10 recv' '10 send'
    all_stamped 1
}

@test "a BTL listed beside timed is timed once, in either order" {
    for list in timed,tcp,self self,tcp,timed; do
        tcp_job --mca btl "$list" traffic send:5:100
        is "$(tally 1 'btl, op')" '5 tcp recv' '5 tcp send'
        all_stamped 1
    done
    job --mca btl "timed,tcp,$SHM_BTL,self" traffic send:5:100
    is "$(tally 1 'btl, op')" "5 $SHM_BTL recv" "5 $SHM_BTL send"
}

@test "a fragment that never completes is pending, live and after the job is killed" {
    # Rank 1 never answers the connection.
    start mpi -n 2 --mca btl_timed_wrap tcp traffic abandon:100 0/touch:sent await:go 0/die await:never
    eventually test -e sent
    for moment in live dead; do
        read_rows
        is "$(tally 1 "$shape, status")" "1 0 1 send data match $((100 + HEADER)) pending"
        every 1 'posted_ns && !complete_ns && !wire_ns'
        touch go
        [[ $moment == dead ]] || wait "$started" || true
    done
}
