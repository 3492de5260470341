#!/usr/bin/env bats
# The links table and the wait for a core, from samples that a script wrote. mpi-links.bats has jobs.

load helpers
load fake/helpers
load live/live

# links COLUMNS [OPTION...]: the rows, joined by spaces.
links() {
    ompi-timed links --format csv --relative --columns "$@" | tail -n +2 | paste -sd ' '
}

# periods WORDS...: the steps of one period after another.
periods() {
    local i=0 words
    for words; do
        echo "period=$((i++)) $words"
    done
}

# foreign WORDS...: what a host of one rank takes for foreign in each of those periods.
foreign() {
    rm -f "$RINGS"/*
    # shellcheck disable=SC2046
    rank j 0 samples=64 $(periods "$@") keep
    links foreign_bytes
}

# Ranks 0 and 1 of node1 send to rank 2 on node2 and to rank 3, whose host is not here.
two_senders() {
    local job=(samples=64 ranks=4 host_ranks=2)
    rank j 0 "${job[@]}" send=1 rail=5000000,1000,7 peer=2 link=1000000,300,1 cpu=150 at=200000 send=1 keep
    rank j 1 "${job[@]}" peer=2 link=3000000,0,2 peer=3 link=500000 cpu=1 keep
    rank j 2 samples=64 ranks=4 host=node2 peer=0 link=300,4000000 keep
}

@test "a host's ranks are summed for each peer host, and the rail is counted once" {
    two_senders
    is "$(links host,rail,peer_host,start,length,sent_bytes,retransmits,rtt,foreign_bytes,drops,port_waits |
        tr ' ' '\n')" \
        node1,eth0,node2,0,200000000,4000000,3,175000,500000,7, \
        node1,eth0,10.0.0.3,0,200000000,500000,0,200000,,, \
        node2,eth0,node1,0,200000000,300,0,,,,
    is "$(ompi-timed ranks --format csv --columns cpu_wait,throttled | paste -sd ' ')" \
        'cpu_wait_ns,throttled_ns 150000000, 1000000, ,'
}

@test "top and the metrics show them" {
    two_senders
    COLUMNS=120 ompi-timed top --totals >snapshot
    has snapshot '^Rank 0 had no core for 75% of the time\.$' '^0 node1 eth0 .* 75% ' \
        '^node1 eth0 node2 4.00MB 175us 3 500kB 7 0 125MB$' '^node2 eth0 node1 300B - 0 - - - -$'
    ompi-timed top --links --filter 10.0 >snapshot
    has snapshot '^node1 eth0 10.0.0.3 2.50MB '
    run ! grep node2 snapshot
    ompi-timed record -o run
    serving run
    scrape_has 'job_link_retransmits_total.*peer_host="node2",rail="eth0"\} 3' \
        'job_rail_foreign_bytes_total.*\} 500000' 'rank_cpu_wait_seconds_total.*rank="0"\} 0.15' \
        'job_cpu_wait_seconds_total.*\} 0.151'
    run ! grep '^ompi_timed_.*\(throttled\|port_waits\)' metrics
}

@test "bytes that the rail and the sockets count at different times are not foreign" {
    local both=link=4000000,4000000
    # A rank's sample is late; a driver counts once a second; a queue fills and drains.
    is "$(foreign "$both rail=4000000,4000000" rail=4000000,4000000 'link=8000000,8000000 rail=4000000,4000000')" '0 0 0'
    is "$(foreign "rail=0,0 $both" "$both" "$both" "$both" "$both rail=20000000,20000000")" '0 0 0 0 0'
    is "$(foreign "$both rail=3000000,4000000" "$both rail=5000000,4000000")" '0 0'
    # Other traffic is, at once and in each direction, and what a queue dropped does not hide it for long.
    is "$(foreign "$both rail=4000000,4000000" "$both rail=5000000,6000000" rail=100000,0)" '0 3000000 100000'
    # shellcheck disable=SC2046
    [[ $(foreign "$both rail=3000000,4000000" $(printf 'rail=100000,0 %.0s' {1..8})) == *' 100000' ]]
}

@test "a VLAN's tags and a card's checksums on bare acknowledgements are not foreign" {
    local acks=link=0,500000000,0,50000
    local tagged="$acks rail=$((50000 * (66 + 8))),500000000,0,50000"
    is "$(foreign "$tagged" "$tagged" "$tagged" "$tagged")" '0 0 0 0'
    is "$(foreign "$acks rail=$((50000 * 66 + 5000000)),500000000,0,53000")" 5000000
}

@test "foreign bytes are unknown where the job's are not all seen" {
    is "$(foreign 'rail=5000000,0 cpu=0,1' rail=5000000,0 2>said)" ' '
    has said 'foreign_bytes is empty'
    is "$(links sent_bytes,retransmits)" ', ,'
    for other in '' 'level=0 keep' 'samples=64 unseen=1 keep' samples=64; do
        rm "$RINGS"/*
        rank j 0 samples=64 host_ranks=2 rail=5000000,0 keep
        # shellcheck disable=SC2086
        [[ -z $other ]] || rank j 1 host_ranks=2 $other
        is "$(links rail_sent_bytes,foreign_bytes)" 5000000,
    done
}

@test "lost samples are counted, here and in a recording, and --since finds the rest" {
    # shellcheck disable=SC2046
    rank j 0 samples=5 $(periods link={1..9}) keep
    ompi-timed record -o run
    for source in "--dir=$RINGS" run; do
        is "$(links sent_bytes "$source" 2>said)" '6 7 8 9'
        has said '5 samples lost'
        is "$(links sent_bytes "$source" --since 1.4s)" '8 9'
    done
}

@test "a rank without samples is named, and --rank is refused" {
    rank j 0 send=1 keep
    is "$(links host 2>said)" ''
    has said '1 of 1 ranks have no samples'
    refused "a link is a whole host's" links --rank 0
}
