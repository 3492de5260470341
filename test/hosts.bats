#!/usr/bin/env bats
# --hosts: a live job on other hosts. slurm.bats has --slurm.

# shellcheck disable=SC2016,SC2317 # Some words, and the scenes, are for another shell.

load helpers
load fake/helpers
load live/live
load transfer/servers

# on_hosts COUNT FUNCTION: runs one of the test's functions under tools/many-hosts.
on_hosts() {
    unset OMPI_MCA_btl_timed_dir
    { declare -f && echo "$2"; } >scene
    many-hosts "$1" bash -e scene 3>&-
}

# kept HOST JOB RANK WORD...: a finished rank there. See fake/rank.c.
kept() {
    on-node "$1" "$FAKE_RANK /dev/shm $2 $3 host=$1 ${*:4} keep"
}

# agents: their process ids, among those of the test's own cluster.
agents() {
    pgrep -f '^[^ ]*ompi-timed agent$' || true
}

none_left() {
    is "$(agents)$(pgrep -f '^sleep 77' || true)" ''
}

@test "lists of hosts are read as people type them, and no name reaches a shell or an option" {
    printf '#!/bin/sh\necho "$1" >>asked\n' >rsh
    chmod +x rsh
    asked() {
        rm -f asked
        ompi-timed ranks --rsh ./rsh "$@" 2>/dev/null || sort asked | paste -sd ' '
    }
    is "$(asked --hosts 'n[08-10,3]x, a:4 b,,a' --hosts $'me@c slots=2\n')" 'a b me@c n08x n09x n10x n3x'
    is "$(asked --hosts 'r[1-2]n[1-2],fe80::1')" 'fe80::1 r1n1 r1n2 r2n1 r2n2'
    rm asked
    for list in -oProxyCommand=x 'a;b' '$(a)' 'n[3-1]' 'n[1-' 'n[]' 'n[1-999999]' ' ,'; do
        run -2 ompi-timed top --rsh ./rsh --hosts "$list"
        [[ $output == *--hosts* ]]
    done
    run -2 ompi-timed top --rsh ./rsh --hosts a b
    run -2 ompi-timed top --rsh ./rsh
    run -2 ompi-timed top --rsh ./rsh --hosts a --slurm 1
    run -2 ompi-timed top --slurm '1;a'
    [[ ! -e asked ]]
}

@test "tables and a recording of other hosts are those of their rings, on one clock" {
    scene() {
        kept n1 j 0 ranks=3 capacity=4096 samples=8 send=3000 link=5000,0,2
        kept n2 j 1 ranks=3 host_ranks=2 capacity=64 skew=-1000000000000 recv=100
        kept n2 j 2 ranks=3 host_ranks=2 skew=-1000000000000 send=1 tear send=1
        local hosts=(--hosts 'n1,n2' --rsh on-node) host
        ompi-timed record "${hosts[@]}" -o run 2>said
        has said '37 records lost'
        for host in n1 n2; do
            on-node "$host" 'ompi-timed fragments --format csv'
        done | sort -u >expected
        is "$(wc -l <expected)" 3067
        ompi-timed fragments "${hosts[@]}" --format csv | sort | diff expected -
        is "$(ompi-timed fragments run --format csv | wc -l)" 3067
        local links=(links --format csv --columns 'host,peer_host,sent_bytes,retransmits')
        ompi-timed "${links[@]}" "${hosts[@]}" | grep -x n1,n2,5000,2
        ompi-timed "${links[@]}" run | grep -x n1,n2,5000,2
        # The wall clocks of these two agree. That of n3 is 2,000 s ahead, as its monotonic one is.
        kept n3 j 3 ranks=4
        ompi-timed ranks --hosts 'n[1-3]' --rsh on-node --format csv \
            --columns lost,clock_offset_ns,clock_error_ns >clocks.csv 2>said
        has said 'clocks differed, and are aligned to within'
        is "$(awk -F, 'NR > 1 { off = $2 - (NR == 5 ? 2e12 : 0)
            print $1, (off * off <= $3 * $3 && $3 < 2e9) }' clocks.csv)" '0 1' '36 1' '0 1' '0 1'
        none_left
    }
    on_hosts 3 scene
}

@test "the hosts agree on one job, and --follow waits for it" {
    scene() {
        local hosts=(--hosts 'n1,n2' --rsh on-node --format csv --columns 'job,rank') status=0
        ompi-timed ranks "${hosts[@]}" --follow --timeout 100ms || status=$?
        is "$status" 124
        ompi-timed ranks "${hosts[@]}" --follow >followed &
        kept n2 old 0 ranks=1
        wait $!
        is "$(<followed)" job,rank old,0
        kept n1 new 0 skew=5 slurm=7.0
        kept n2 new 1 skew=5 slurm=7.0
        ompi-timed ranks "${hosts[@]}" 2>said || status=$?
        is "$status" 2
        has said '--job old' '--job new .* Slurm 7.0'
        is "$(ompi-timed ranks "${hosts[@]}" --job 7)" job,rank new,0 new,1
        is "$(ompi-timed ranks "${hosts[@]}" --job last)" job,rank new,0 new,1
        ompi-timed ranks "${hosts[@]}" --job old 2>said
        has said 'n1: it has no ring of job old in /dev/shm'
        ompi-timed ranks "${hosts[@]}" --dir 'no $such' 2>said || status=$?
        is "$status" 1
        has said 'n1, n2: cannot read /.*/no \$such: No such file'
    }
    on_hosts 2 scene
}

@test "a host that cannot be read is named with its cause, and the others still show" {
    cat >rsh <<'END'
#!/bin/bash
case $1 in
noisy) printf 'Welcome\n%05000d\nno newline' 0 && exec on-node n2 "$2" ;;
alias) exec on-node n1 "$2" ;;
mute) exec sleep 77 ;;
bare) exec on-node n3 "PATH=/none; ${2% *} /none" ;;
old) exec on-node n3 "${2% *} $PWD/old" ;;
newer) echo '@timed::h99 little 9.0.0 newer' && exec sleep 77 ;;
damaged) on-node n3 "$2" | sed -u '6s/:d..../:d\/\/\/\//' ;;
*) exec on-node "$@" ;;
esac
END
    printf '#!/bin/sh\nexit 2\n' >old
    chmod +x rsh old
    scene() {
        kept n1 j 0 ranks=3
        kept n2 j 1 ranks=3
        kept n3 j 2 ranks=3
        ompi-timed ranks --hosts n1,noisy,alias,down,bare,old,newer,damaged --rsh ./rsh \
            --format csv --columns rank,host >rows 2>said
        is "$(<rows)" rank,host 0,n1 1,n2
        has said 'down: on-node: there is no host down' \
            'bare: it has no ompi-timed' 'old: .* too old' 'newer: .* release 9.0.0' \
            'damaged: its answer is damaged' 'found 2 of .* 3 ranks. Not seen: 2'
        is "$(grep -cE 'n1|noisy|alias' said)" 0
        ompi-timed ranks --hosts mute --rsh ./rsh --host-timeout 100ms 2>said || is $? 1
        has said 'mute: no answer in 0.1 s' 'no host could be read'
        on-node n1 'crowd running 0 1 2 busy'
        ompi-timed top --hosts mute,n1 --rsh ./rsh --host-timeout 1h --interval 50ms >snapshot
        has snapshot '1 of 2 ranks' '^mute: it has not answered yet' '^Rank 1 not seen'
        none_left
    }
    on_hosts 3 scene
}

@test "top has the whole job's rates and ages, and nothing of a host while it is silent or lost" {
    needs tmux
    shows() {
        tmux -S tmux capture-pane -p >screen && has screen "$@"
    }
    agent_of() {
        local pid
        for pid in $(agents); do
            [[ $(nsenter -t "$pid" --uts hostname) != "$1" ]] || echo "$pid"
        done
    }
    scene() {
        on-node n1 'crowd j 0 1 3 busy'
        on-node n2 'crowd j 1 1 3 stuck'
        on-node n3 'crowd j 2 1 3 busy'
        tmux -u -f /dev/null -S tmux new-session -d -x 100 -y 40 \
            "ompi-timed top --hosts 'n[1-3]' --rsh on-node --interval 300ms; echo status \$?; sleep 60"
        eventually shows '3 of 3 ranks, on 3 hosts' 'clocks aligned to within' \
            '^0 n1 eth0 Barrier (4[5-9]|5[0-4]).kB' 'MPI_Barrier .*(1m[45].s|[2-5]m..s)'
        is "$(grep -cE 'lost|P99|MSG/s' screen)" 0

        tmux -S tmux send-keys l
        eventually shows '^n1 eth0 n2 [0-9.]+kB'
        tmux -S tmux send-keys l

        kill -STOP "$(agent_of n2)"
        eventually shows 'n2: it has stopped answering' '^1 n2 - not seen' '^0 n1 eth0 Barrier [0-9]'
        is "$(grep -c MPI_Barrier screen)" 0
        kill -CONT "$(agent_of n2)"
        kill -KILL "$(agent_of n3)"
        eventually shows 'n3: its ompi-timed ended with status 137' '^2 n3 - not seen' MPI_Barrier
        tmux -S tmux send-keys q
        eventually shows 'status 0'
        none_left
    }
    on_hosts 3 scene
}

@test "no signal leaves anything running, and Ctrl-C ends a recording whole" {
    printf '#!/bin/sh\n[ "$1" != mute ] || exec sleep 77\nexec on-node "$@"\n' >rsh
    chmod +x rsh
    started() {
        is "$(agents | wc -l)" 2
    }
    scene() {
        on-node n1 'crowd j 0 1 2 busy'
        on-node n2 'crowd j 1 1 2 busy'
        for signal in KILL HUP; do
            env --default-signal=HUP ompi-timed top --hosts n1,n2,mute --rsh ./rsh --interval 1h &
            top=$!
            eventually started
            kill "-$signal" "$top"
            eventually none_left
        done
        ompi-timed record --hosts n1,n2 --rsh ./rsh -o run &
        eventually test -e run/j/1.timed
        kill -INT $!
        wait $!
        none_left
        is "$(ompi-timed ranks run --format csv --columns rank,cut)" rank,cut 0,stopped 1,stopped

        ompi-timed record --hosts n1 --rsh ./rsh --host-timeout 4s -o silent 2>said &
        eventually test -e silent/j/0.timed
        kill -STOP "$(agents)"
        eventually grep -q saved said
        has said 'n1: lost: no answer in 4 s' 'no longer: 0'
    }
    on_hosts 2 scene
}

# bats test_tags=once
@test "over a real sshd, top, report and profile see a hung job whole" {
    needs sshd ssh rsync
    needs_mpi
    unset OMPI_MCA_btl_timed_dir
    judged() {
        ompi-timed top "$@" --interval 50ms >snapshot && has snapshot 'tag 7.*tag 8|tag 8.*tag 7'
    }
    scene() {
        SSHD_SETTINGS="SetEnv LD_LIBRARY_PATH=$LD_LIBRARY_PATH" start_servers "$PWD"
        # Only hostB has an sshd.
        printf '#!/bin/sh\n[ "$1" = hostB ] || exec on-host "$@"\nexec %s "$@"\n' "$RSYNC_RSH" >rsh
        chmod +x rsh
        local hosts=(--hosts 'hostA,hostB' --rsh ./rsh)
        mpi -H hostA,hostB -n 2 "$MPI_PROGRAMS/troubles" tags &
        eventually judged "${hosts[@]}"
        has snapshot '2 of 2 ranks, on 2 hosts' 'troubles.c:[0-9]+'
        ompi-timed report "${hosts[@]}" --format json >report.json
        is "$(python3 -c 'import json; print(json.load(open("report.json"))["findings"][0]["kind"])')" mismatch
        is "$(ompi-timed profile "${hosts[@]}" --by api --call init --format csv --columns api,ranks)" \
            api,ranks MPI_Init,2
        eventually none_left
    }
    two_hosts scene 3>&-
}
