#!/usr/bin/env bats
# ompi-timed --follow, beside ranks that a script drives.

load helpers
load fake/helpers

follow() {
    start ompi-timed "$@" --follow --format csv >out 2>err
    follower=$!
}

@test "it waits for a job, takes in a late rank and drains rings that were removed" {
    rank old 0 send=1
    follow fragments
    live j1 0 host_ranks=2 send=3 pause route=ib0 send=500 end
    eventually has_lines 4 out
    live j1 1 host_ranks=2 recv=3 pause recv=500 end
    eventually has_lines 7 out
    touch go
    ended "$follower"
    [[ $(grep -c '^0,' out) == 503 && $(grep -c '^1,' out) == 503 && $(grep -c ib0 out) == 500 ]]
    [[ ! -s err ]]
}

@test "it prefers the running job, and ends when its rank is killed" {
    rank kept 0 keep
    live j1 0 pause
    victim=$!
    follow ranks
    eventually has_lines 2 out
    kill -KILL "$victim"
    ended "$follower"
    [[ $(tail -n +2 out) == j1,*,running,0,0,*$'\n'j1,*,dead,0,0,* ]]
}

@test "it ends although a rank of the host never had a ring, and says so" {
    rank j1 0 host_ranks=2 send=1 keep
    run -0 timeout 20 ompi-timed fragments --follow
    [[ $output == *'already ended'*"1 of the job's 2 ranks"* ]]
}

@test "a stuck fragment does not hold back later ones, and Ctrl-C prints it as pending" {
    live j1 0 post=1 post=2 complete=2 pause
    follow fragments
    eventually has_lines 2 out
    kill -INT "$follower"
    ended "$follower"
    [[ $(tail -n +2 out | cut -d, -f14,15) == $'ok,0:1:1:2\npending,0:1:1:1' ]]
}

@test "rows and lost records add up when the writer laps the reader" {
    live j1 0 capacity=64 send=1 pause send=3000000 end
    follow fragments
    eventually has_lines 2 out
    touch go
    ended "$follower"
    lost=$(sed -n 's/^ompi-timed: \([0-9]*\) records lost.*/\1/p' err)
    ((lost > 0 && lost + $(wc -l <out) - 1 == 3000001))
}

@test "a ring that shrinks is reported, and the other ranks are still read" {
    live j1 0 send=1 pause
    live j1 1 send=1 pause send=5 end
    follow fragments
    eventually has_lines 3 out
    truncate -s 0 rings/timed.j1.0.*
    touch go
    status=0
    ended "$follower" || status=$?
    [[ $status == 1 && $(<err) == *timed.j1.0.*shrank* && $(grep -c '^1,' out) == 6 ]]
}

@test "it ends when its reader leaves, even while the job is quiet" {
    live j1 0 send=1 pause
    run -0 timeout 20 bash -o pipefail -c 'ompi-timed fragments --follow | head -1'
}

@test "--timeout gives 124 if no job comes" {
    run -124 ompi-timed fragments --follow --timeout 50ms
    [[ $output == *'no job appeared'* ]]
}

@test "a search for a job that was held up does not put off the next" {
    needs strace
    # A search takes two calls, and the first search comes before the wait.
    run -124 strace -o searches -e trace=getdents64 -e inject=getdents64:delay_exit=500ms:when=3 \
        ompi-timed fragments --follow --timeout 2s
    grep -q DELAYED searches
    (($(grep -c ' = 0$' searches) > 5))
}

@test "a recording that ends behind an NFS client's cache is read to its end" {
    cc -shared -fPIC -D_GNU_SOURCE -o stale-cache.so "$TIMED_SOURCE/test/faults/stale-cache.c"
    live j1 0 ranks=1 send=1 pause send=5 end
    start ompi-timed record -o run
    ompi-timed fragments run --follow --timeout 30s | head -n 2
    LD_PRELOAD=$PWD/stale-cache.so follow fragments run
    eventually has_lines 2 out
    [[ $(readlink "/proc/$follower/fd/"*) == *memfd:cache* ]]
    touch go
    ended "$follower"
    is "$(wc -l <out) $(<err)" '7 '
}

@test "a recording whose pages reach the file server out of order is read whole" {
    "$TIMED_BUILD/test/fake/generate" run 2 1 8000
    ompi-timed calls run --format csv | sort >expected
    # The final head is there, with a hole after it and the tail still to come.
    start python3 -c '
import fcntl, os, time
with open("run/generated/1.timed", "r+b", buffering=0) as file:
    whole = file.read()
    fcntl.lockf(file, fcntl.LOCK_EX)
    file.truncate(len(whole) * 3 // 4)
    os.pwrite(file.fileno(), bytes(4096), len(whole) // 2)
    open("locked", "w").close()
    while not os.path.exists("go"):
        time.sleep(0.01)
    os.pwrite(file.fileno(), whole, 0)'
    eventually test -e locked
    follow calls run
    eventually has_lines 2 out
    touch go
    ended "$follower"
    sort out | diff expected -
    [[ ! -s err ]]
}
