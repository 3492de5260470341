#!/usr/bin/env bats
# Status 0 of a copy means that the destination equals the source.
# Names that look like code are meant, and the scenes set and read each other's variables.
# shellcheck disable=SC2016,SC2088,SC2154

load helpers
load fake/helpers
load transfer/servers
load transfer/scenes

# A job that shuts every gate until the file `go` appears.
unobserved_job() {
    live a 0 bypass=ucx pause end
}

# equal SEED PREFIX [down]. TIMED_SEED adds to the seed, to try others.
equal() {
    "$TIMED_SOURCE/test/transfer/equal.py" $(($1 + ${TIMED_SEED:-0})) "$2" far "${@:3}"
    [[ -z $(find . -name ran) ]]
}

sending() {
    start_phases 10000 8 20
    equal 1 far/
    equal 2 hostB:
    equal 3 "$DAEMON/"
}

@test "a random tree that changes, and whose copies are killed, ends as with plain rsync" {
    scene -r 100mbit sending
}

fetching() {
    equal 4 hostB: down
    equal 5 "$DAEMON/" down
}

@test "so does one that is fetched" {
    scene -r 100mbit fetching
}

@test "a copy between paths takes operands and options as rsync does" {
    needs rsync
    make_tree near
    mkdir ours theirs
    while read -r call; do
        eval "ompi-timed copy -q $call" <<<data >/dev/null
        eval "rsync -rlpt ${call//ours/theirs}" <<<data >/dev/null
    done <<'END'
-a near ours/a
-avh near/ ours/b
near/data ours/c
near/data ours/d/
near/. ours/e
near/link near/data ours/f
-R near/./data near/nothing ours/g
-n near ours/h
-cuz --exclude 'sub*' near/ ours/i
--delete --exclude 'sub*' --delete-excluded near/ ours/b
--files-from - near ours/j
--exclude-from <(echo data) near/ ours/k
-s near/data 'ours/[c] $(touch ran) \* ~:'
--backup --backup-dir 'old ones' near/nothing ours/d/data
END
    same_tree ours theirs
    echo more >>near/nothing
    run -0 --separate-stderr ompi-timed copy -i near/ ours/e
    is "$(grep '^.f' <<<"$output" | cut -d ' ' -f 2)" nothing
    ompi-timed copy near/ near/inside
    ompi-timed copy near/ near/inside
    same_tree near/inside ours/e
    fails 1 'status 23' ompi-timed copy missing new
    fails 2 'only copy' ompi-timed copy --remove-source-files near/data near
    fails 2 'only copy' ompi-timed copy --remove-source-files near/ ./near/
    fails 2 'only copy' ompi-timed copy -R --remove-source-files 'near/sub dir/-e' .
    touch ours/e/keep
    ompi-timed copy --delete -f "merge "<(echo '- keep') near/ ours/e
    [[ -e ours/e/keep ]]
    ompi-timed copy --link-dest "$PWD/near" near/ linked
    [[ near/data -ef linked/data ]]
    ompi-timed copy --remove-source-files near/data moved
    [[ ! -e near/data && ! -e ran && -z $(ls -A "$RINGS") ]]
    cmp moved ours/c
}

# copying ARG...: starts a slow copy under a job with no gaps, and returns when it is under way.
copying() {
    start ompi-timed copy --min-rate 2M "$@" 2>said
    copy=$!
    eventually has_larger 300 . '*/.large.*'
}

@test "a private folder stays private while it is copied, and an interrupted copy keeps the old file" {
    mkdir -p near/secret far/secret
    chmod 700 near/secret
    noise 20 near/secret/large
    echo old >far/secret/large
    unobserved_job
    for signal in TERM KILL; do
        copying -P near/ far >/dev/null
        is "$(stat -c %a far/secret)" 700
        kill -$signal "$copy"
        ended "$copy" || (($? == 128 + $(kill -l $signal)))
        eventually eval '[[ $(ls -A far/secret) == large ]]'
        is "$(<far/secret/large)" old
    done
}

@test "a copy that fills the disk fails, and says so" {
    noise 2 data
    mkdir small
    run -0 unshare --mount sh -c \
        'mount -t tmpfs -o size=1m tmpfs small; ompi-timed copy -q data small; echo $?; ls -A small'
    [[ $output == *'No space left on device'*$'\n1' ]]
}

@test "a file that is rewritten while it is sent is sent again, even with its old time" {
    noise 20 large
    touch -r large old
    unobserved_job
    echo large >list
    copying --files-from /dev/fd/7 . copied/ 7<list
    noise 20 other
    dd if=other of=large conv=notrunc status=none
    touch -r old large
    touch go
    ended "$copy"
    cmp large copied/large
}

@test "with a backup it is named instead, and the backup is the true one" {
    noise 20 large
    mkdir copied
    echo old >copied/large
    unobserved_job
    copying -b large copied/
    printf changed | dd of=large conv=notrunc status=none
    touch go
    ended "$copy" || (($? == 1))
    grep -q 'large changed while it was copied' said
    is "$(<copied/large~)" old
}

# rewriting SRC DEST SOURCE-FOLDER COPY-FOLDER
rewriting() {
    mkdir -p "$3"
    echo still >"$3/still"
    (for ((i = 100000; ; i++)); do dd of="$3/restless" conv=notrunc status=none <<<$i; done) &
    local writer=$!
    eventually test -s "$3/restless"
    fails 1 'restless changed while it was copied' ompi-timed copy "$1" "$2"
    kill $writer
    wait $writer || true
    cmp "$3/still" "$4/still"
    ompi-timed copy "$1" "$2"
    cmp "$3/restless" "$4/restless"
    for word in one two; do
        echo $word >"$3/still"
        ompi-timed copy "$1" "$2"
        cmp "$3/still" "$4/still"
    done
}

restless() {
    rewriting 1/ hostB:1 1 far/1
    rewriting hostB:2/ 2 far/2 2
    rewriting 3/ 4 3 4
}

@test "a file that never rests fails the copy by name, and a later copy skips no rewrite" {
    scene restless
}

coarse() {
    mount_far
    rewriting 1/ mounted/1 1 far/1
    ompi-timed copy -i 1/ mounted/1 >copy.log
    if grep '^[<>]f' copy.log; then false; fi
}

@test "so too on a file system that keeps whole seconds, where nothing is sent twice" {
    needs sshfs
    [[ -w /dev/fuse ]] || skip "this machine has no FUSE"
    scene coarse
}

homing() {
    mkdir ck
    echo data >ck/data
    local odd='`touch ran` $(touch ran)'$'\n''touch ran' there
    for there in '~/' '~' '~tester/one' "~/$odd" "~tester/two $odd"; do
        ompi-timed copy -q ck "hostB:$there"
    done
    for there in . one "$odd" "two $odd"; do
        cmp ck/data "far/$there/ck/data"
    done
    ompi-timed copy -q 'hostB:~/c?/data' ':~tester/one' back/
    ompi-timed copy -q "hostB:~tester/two $odd/c*/" back/odd
    is "$(find back -type f | sort)" back/data back/odd/data back/one/ck/data
    ompi-timed copy -q --link-dest '~/one' ck hostB:linked
    [[ far/one/ck/data -ef far/linked/ck/data ]]
    fails 2 'must be a full path' ompi-timed copy --backup-dir '~/old' ck "hostB:$odd"
    fails 2 'might run' ompi-timed copy --no-s ck "hostB:$odd"
    fails 2 'must be a full path' ompi-timed copy --rsync-path 'cd one && rsync' ck "hostB:~/$odd"
    [[ -z $(find . -name ran -o -name '~*') ]]
    # Three runs of rsync made each download, and one login.
    is "$(grep -c Accepted "$TWO_HOSTS_DIR/servers/sshd.log")" 8
}

@test "a remote path means what it does to plain rsync, and no shell runs one" {
    scene homing
}

backing_up() {
    echo new | tee data >far/data
    echo old >far/data~
    touch -d "@$(stat -c %Y data)" far/data
    ompi-timed copy -b data hostB:
    is "$(<far/data~)" old
}

@test "a file whose copy has only lost its nanoseconds does not replace its backup" {
    scene backing_up
}

watching() {
    mkdir near
    echo early >near/early
    ompi-timed copy --watch --delete near/ hostB:copied 2>copy.log &
    local copy=$!
    eventually grep -q 'no timed job' copy.log
    start_phases 10000 8 50
    exec 7>near/open
    echo half >&7
    echo first >'near/step [1]'
    eventually cmp 'near/step [1]' 'far/copied/step [1]'
    [[ ! -e far/copied/open && -e far/copied/early ]]
    exec 7>&-
    echo again >'near/step [1]'
    rm near/early
    eventually cmp near/open far/copied/open
    eventually cmp 'near/step [1]' 'far/copied/step [1]'
    kill -0 $copy
    echo last >near/last
    kill "$job"
    wait $copy
    same_tree near far/copied
    is "$(grep -c Accepted "$TWO_HOSTS_DIR/servers/sshd.log")" 1
}

# bats test_tags=alone
@test "--watch copies files once they are closed, and everything when the job ends" {
    scene watching
}

watching_far() {
    mount_far
    mkdir far/out
    start_phases 10000 8 50
    echo whole | tee far/out/whole >far/out/growing
    ompi-timed copy --watch mounted/out/ copied 2>copy.log &
    local copy=$! line
    # The other host writes on. No event or open file here shows it, and sshfs caches the size.
    for line in {1..25}; do
        echo "$line" >>far/out/growing
        [[ ! -e copied/growing ]]
        sleep 0.2
    done
    eventually cmp far/out/whole copied/whole
    eventually cmp far/out/growing copied/growing
    kill "$job"
    wait $copy
}

# bats test_tags=alone
@test "--watch sees the files that another host writes" {
    needs sshfs
    [[ -w /dev/fuse ]] || skip "this machine has no FUSE"
    scene watching_far
}
