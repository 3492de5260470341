#!/usr/bin/env bats
# wait-idle, connect and copy, with a real sshd and rsync daemon on a second host.
# Names that look like code are meant, and the scenes set and read each other's variables.
# shellcheck disable=SC2016,SC2154

load helpers
load fake/helpers
load transfer/servers
load transfer/scenes

SUMMARY='moved [0-9.]+ [KM]iB over (rail0|the network) in [0-9.]+ s .*yielded to MPI for [0-9.]+ s'
export SUMMARY

# A job that shuts every gate until the file `go` appears.
unobserved_job() {
    live a 0 bypass=ucx pause end
}

@test "flows fill gaps, drain in time and share one budget" {
    [[ -x $TIMED_BUILD/test/transfer/pacing ]] || lacking "CUnit was not found by configure"
    timeout 120 "$TIMED_BUILD/test/transfer/pacing"
}

@test "wrong calls are refused by name, before anything is made" {
    touch a
    while IFS='|' read -r text call; do
        eval "set -- $call"
        fails 2 "$text" ompi-timed "$@" || { echo "$call" && cat said.log && false; }
    done <<'END'
--for takes a duration|wait-idle --for 5
no rail 'eth9'|wait-idle --rail eth9
only options|wait-idle 5s
a HOST and a PORT|connect 127.0.0.1
from 1 to 65535|connect 127.0.0.1 65558
from 1 to 65535|connect 127.0.0.1 'no port'
one SRC and a DEST|copy a
cannot be empty|copy a ''
no rail 'eth9'|copy --rail eth9 a b
no rail 'eth9'|copy --rail=eth9 a 127.0.0.1:b
a rate with its unit|copy --min-rate 5 a b
a rate with its unit|copy --min-rate -5M a b
a rate with its unit|copy --min-rate 5Mbps a b
--min-rate needs a value|copy a b --min-rate
-e needs a value|copy a 127.0.0.1:b -e
not closed|copy -e "ssh '" a 127.0.0.1:b
cannot take --append|copy --watch --append a b
cannot pass --old-args|copy --old-args a 127.0.0.1:b
cannot both|copy 127.0.0.1:a 127.0.0.1:b
not on one host|copy a 127.0.0.1:a b
not a host name|copy a '$(touch b):b'
not a host name|copy a 'rsync://x;touch b/module'
not a host name|copy -- a '-oProxyCommand=touch b:b'
not a host name|copy a '[::1`touch b`]:b'
not a host name|copy a :b
not a user name|copy a '`touch b`@127.0.0.1:b'
END
    [[ ! -e b ]]
    for rate in 0 500k ' 5 m ' 1.5GB/s 2mib 40Mbit/S 100B; do
        ompi-timed copy -q --min-rate "$rate" a b
    done
    fails 1 'cannot watch the jobs in none' ompi-timed wait-idle --dir none
    fails 1 'port 9: Connection refused' ompi-timed connect 127.0.0.1 9
}

@test "wait-idle returns at once without a job, and never under an unobserved one" {
    ompi-timed wait-idle --for 1h --timeout 0
    unobserved_job
    fails 124 'cannot be seen' ompi-timed wait-idle --timeout 100ms
    start ompi-timed wait-idle --for 1h
    touch go
    ended $!
}

waiting() {
    hold
    fails 124 'MPI is using the network' ompi-timed wait-idle --timeout 200ms
    fails 124 'MPI is using rail0' ompi-timed wait-idle --timeout 0 --rail rail0
    ompi-timed wait-idle --timeout 0 --rail rail1 --for 1h
    noise 2 data
    timeout 30 ompi-timed copy data rsync://10.77.1.2:8730/files/ 2>copy.log
    grep -q 'over rail1 ' copy.log
    cmp data far/data
    let_go

    start_phases 1000 8 100
    ompi-timed wait-idle --for 50ms --timeout 30s
    fails 124 'no gap of 5000 ms was promised' ompi-timed wait-idle --for 5s --timeout 300ms
    kill -0 "$job"
}

# bats test_tags=alone
@test "wait-idle and copy heed only their own rail, and wait-idle the length promised" {
    scene -r 1gbit -r 1gbit waiting
}

relaying() {
    noise 20 data
    # Both directions are full at once, and the output goes on after the input has ended.
    on-host hostB 'python3 -c "
import socket
peer = socket.create_server((\"10.77.0.2\", 7000)).accept()[0]
while data := peer.recv(65536):
    peer.sendall(data)
peer.sendall(b\"end\")"' &
    eventually on-host hostB 'ss -Hltn | grep -q :7000'
    start_phases 1000 100000 30
    ompi-timed connect -4 --bind 10.77.0.1 hostB 7000 <data | cat >echoed
    cmp echoed <(cat data && printf end)
    [[ -z $(compgen -G '/dev/shm/timed-budget.*') ]]
}

# bats test_tags=alone
@test "connect carries both directions whole beside a job" {
    needs python3
    scene relaying
}

round_trips() {
    make_tree near
    start_phases 1000 100000 30
    local there
    for there in 'hostB:by ssh; $(touch ran)' "$DAEMON/by daemon; \$(touch ran)"; do
        ompi-timed copy near/ "$there/" 2>copy.log
        grep -qE "$SUMMARY" copy.log
        same_tree near "far/by${there#*by}"
        ompi-timed copy -q "$there/" back 2>copy.log
        [[ ! -s copy.log ]]
        same_tree near back
        rm -r back
    done
    # So are the paths that copy itself gives to a shell.
    local odd="it's %h \"\$(touch ran)\""
    mkdir "$odd"
    cp "$(command -v ompi-timed)" "$odd"
    cp "$SSH_CONFIG" "$odd/config"
    "$odd/ompi-timed" copy --dir "$odd" -e "ssh -F '${odd//\'/\'\'}/config'" near/data hostB:one
    "$odd/ompi-timed" copy --dir "$odd" --port 8730 near/data hostB::files/two
    cmp far/one far/two
    [[ -z $(find . -name ran) ]]
}

# bats test_tags=alone
@test "trees with hostile names arrive intact over ssh and from a daemon, and nothing runs" {
    scene round_trips
}

passing() {
    mkdir near
    touch near/{kept,a:b,-n}
    ompi-timed copy -vv --exclude a:b near/ -f '- -n' hostB:copied --chmod=F600 >copy.log
    grep -qx kept copy.log
    [[ $(describe far/copied) == 'kept 600 '+([0-9]) ]]
    (cd near && ompi-timed copy --inplace -- -n ./a:b hostB:)
    [[ -e far/-n && -e far/a:b ]]
    script -qec "ompi-timed copy $SSH_CONFIG $DAEMON" copy.log </dev/null
    grep -q '100%' copy.log
    fails 2 'unknown option' ompi-timed copy --no-such-thing near hostB:
    fails 1 'status 23' ompi-timed copy missing hostB:
    fails 1 'Connection refused' ompi-timed copy near rsync://hostB:9/files
}

@test "rsync's options pass through, its progress shows and its failures count" {
    scene passing
}

bypassing() {
    noise 1 data
    fails 1 'ProxyJump hostB' ompi-timed copy -e "$RSYNC_RSH -J hostB" data 10.77.0.2:
    fails 1 'must be OpenSSH' ompi-timed copy -e true data hostB:
    RSYNC_PROXY=hostB:9 fails 1 RSYNC_PROXY ompi-timed copy data "$DAEMON"
    RSYNC_CONNECT_PROG=true fails 1 RSYNC_CONNECT_PROG ompi-timed copy data "$DAEMON"
    cat >>"$SSH_CONFIG" <<END
    ControlMaster auto
    ControlPath $TWO_HOSTS_DIR/master
Host *
    HostName 10.77.0.2
Host jumped
    ProxyJump hostB
Host proxied
    ProxyCommand touch ran
END
    fails 1 'ProxyJump hostB' ompi-timed copy data jumped:
    fails 1 'ProxyCommand touch ran' ompi-timed copy data proxied:
    [[ ! -e ran && ! -e far/data ]]
    ompi-timed copy -e "$RSYNC_RSH -o ProxyJump=none" data jumped:direct
    cmp data far/direct

    $RSYNC_RSH -fN io1 3>&-
    hold
    ompi-timed copy -e "$RSYNC_RSH -S $TWO_HOSTS_DIR/master" data io1: &
    local copy=$!
    eventually has_connections 2
    eventually is_still
    [[ ! -e far/data ]]
    let_go
    wait $copy
    cmp data far/data
}

configured() {
    echo data >data
    echo '10.77.1.2 io1.site.test io1.site.test.' >>/etc/hosts
    cat >>"$SSH_CONFIG" <<END
    CanonicalizeHostname yes
    CanonicalDomains site.test
Host io1.site.test
    BindAddress 10.77.1.1
END
    ompi-timed copy -e "$RSYNC_RSH -v" data tester@io1: 2>copy.log
    grep -q 'over rail1' copy.log
    grep -q 'Applying options for io1.site.test$' <(tr -d '\r' <copy.log)
    ip address add fd77::1/64 dev rail0 nodad
    on-host hostB ip address add fd77::2/64 dev rail0 nodad
    ompi-timed copy -6 data '[fd77::2]:ssh'
    ompi-timed copy data 'rsync://[fd77::2]:8730/files/daemon'
    [[ $(cat far/{data,ssh,daemon} | xargs) == 'data data data' ]]
    fails 1 'Cannot assign' ompi-timed copy --address 10.77.0.9 data "$DAEMON"
    fails 1 'Cannot assign' ompi-timed copy -e "$RSYNC_RSH -b 10.77.0.9" data 10.77.0.2:
}

@test "ssh's names and addresses, and IPv6, work as they do without the gate" {
    scene -r 1gbit -r 1gbit configured
}

@test "no jump host, proxy or master connection bypasses the gate" {
    scene bypassing
}

# yielding END: a job starts in the middle of four copies, and then ends in that way.
yielding() {
    noise 16 data
    cp data far
    local copies=() copy pair
    for pair in "data hostB:1" "data $DAEMON/2" "hostB:data 3" "$DAEMON/data 4"; do
        # shellcheck disable=SC2086
        ompi-timed copy $pair 2>"copy${pair: -1}.log" &
        copies+=($!)
    done
    for copy in 1 2 3 4; do
        eventually has_larger 64 . "*/.$copy.*"
    done
    hold
    eventually is_still
    is_still
    for copy in "${copies[@]}"; do
        kill -0 "$copy"
    done
    for host in hostA hostB; do
        on-host $host tc qdisc change dev rail0 root tbf rate 1gbit burst 32k latency 20ms
    done
    if [[ $1 == ends ]]; then
        let_go
    else
        kill -KILL "$(ompi-timed ranks --format csv | awk -F, 'NR == 2 { print $4 }')"
    fi
    for copy in "${copies[@]}"; do
        wait "$copy"
    done
    for copy in far/1 far/2 3 4; do
        cmp data $copy
        grep -E "$SUMMARY" "copy${copy#*/}.log" | grep -qv 'for 0\.[0-2] s'
    done
}

@test "uploads and downloads stand still while MPI waits, and go on when the job ends" {
    scene -r 20mbit yielding ends
}

@test "they go on when it dies" {
    scene -r 20mbit yielding dies
}

# The most that hostA has handed to its sockets and not had acknowledged, in 30 looks.
largest_flight() {
    for _ in {1..30}; do
        ss -Htn state established '( dport = 8730 )' | awk '{ sum += $2 } END { print sum + 0 }'
    done | sort -n | tail -n 1
}

has_flight() {
    (($(largest_flight) > $1))
}

bounding() {
    truncate -s 1G data
    start_phases 1000 8 200
    local n
    for n in 1 2 3 4; do
        ompi-timed copy data "$DAEMON/$n" &
    done
    eventually has_connections 4
    eventually has_carried 8000000
    # The link carries 25 kB in a horizon. Four budgets would keep 100 kB in flight.
    eventually eval '! has_flight 60000'
    kill "$job"
    eventually has_flight 300000
}

# bats test_tags=alone
@test "four copies together keep a few milliseconds in flight, and any amount without the job" {
    scene -r 100mbit bounding
}

# resuming SIGNAL SRC DEST FOLDER: the copy is killed partway, beside a job. rsync goes on for 0.4 s
# after a signal, and must not get to the end.
resuming() {
    ompi-timed copy "$2" "$3" 2>copy.log &
    local copy=$! before
    eventually has_larger 6000 "$4" '*/.large.*'
    kill "-$1" $copy
    wait $copy && false
    eventually has_connections 0
    eventually has_larger 6000 "$4" '*/.timed-partial/large'
    [[ ! -e $4/large ]]
    before=$(carried)
    ompi-timed copy "$2" "$3"
    (($(carried) - before < 21000000))
    cmp large "$4/large"
    [[ $(ls -A "$4") == large ]]
}

killing() {
    noise 24 large
    mkdir far/{1,2} back
    start_phases 1000 8 50
    resuming KILL large hostB:1/ far/1
    resuming TERM large "$DAEMON/2/" far/2
    resuming KILL hostB:1/large back/ back
    kill -0 "$job"
}

# bats test_tags=alone
@test "a killed copy resumes, and only a whole file has the real name" {
    scene -r 200mbit killing
}

stopping() {
    truncate -s 1G endless
    noise 4 data
    set -m
    ompi-timed copy endless hostB: &
    local stopped=$!
    ompi-timed copy endless "$DAEMON/killed" &
    local killed=$!
    set +m
    start_phases 30 100000 30
    eventually has_carried $(($(carried) + 2000000))
    kill -STOP -- -$stopped
    kill -KILL -- -$killed
    ompi-timed copy data "$DAEMON"
    cmp data far/data
    wait "$job"
    grep -q total_s job.log
    kill -CONT -- -$stopped
    eventually has_carried $(($(carried) + 2000000))
}

# bats test_tags=alone
@test "neither the job nor another copy waits for one that is stopped or killed" {
    scene -r 200mbit stopping
}

starving() {
    noise 1 data
    hold
    local start=${EPOCHREALTIME/./}
    timeout 40 ompi-timed copy --min-rate 2M data hostB:
    timeout 40 ompi-timed copy --min-rate 2M "$DAEMON/data" back
    ((${EPOCHREALTIME/./} - start > 800000))
    cmp data back
    let_go
}

@test "a minimum rate moves that much, and no more, under a job with no gaps" {
    scene starving
}

crowded() {
    truncate -s 10G endless
    start_phases 1000 8 50
    ompi-timed copy endless "$DAEMON/1" 2>copy.log &
    ompi-timed copy endless "$DAEMON/2" 2>>copy.log &
    eventually has_carried 20000000
    [[ ! -s copy.log ]]
    rsync endless "$DAEMON/3" &
    eventually grep -q 'rail0 carries .* neither a timed job' copy.log
}

# bats test_tags=alone
@test "traffic that nothing explains is pointed out, and another copy's is not" {
    scene -r 100mbit crowded
}

@test "a copy between paths waits for the gate, and says why" {
    noise 4 data
    unobserved_job
    start ompi-timed copy data waited 2>said
    eventually grep -q 'cannot be seen' said
    [[ ! -e waited ]]
    touch go
    ended $!
    cmp data waited
    grep -qE "$SUMMARY" said
}

checkpointing() {
    OMPI_MCA_btl=timed,self mpi -H hostA,hostB "$TIMED_BUILD/contrib/examples/checkpoint" . rail0 >said
    for rank in 0 1; do
        grep -q "checkpoint.$rank: yielded" said
        [[ $(od -An -vtd4 -w4 checkpoint.$rank | uniq -c | xargs) == "1048576 $((5 * (rank + 1)))" ]]
    done
}

@test "the example's thread writes its checkpoint through a pace" {
    unset OMPI_MCA_btl_timed_dir
    two_hosts checkpointing
}
