# shellcheck shell=bash
# A real sshd and rsync daemon on hostB of test/tools/two-hosts, which they do not outlive. They
# have their own keys, configuration and user, and read nobody's ~/.ssh.

# configure_servers DIR ROOT: makes their files in DIR. A host then runs $START_SSHD.
configure_servers() {
    local dir=$1 root=$2
    mkdir "$dir"
    ssh-keygen -q -t ed25519 -N '' -f "$dir/host"
    ssh-keygen -q -t ed25519 -N '' -f "$dir/user"
    echo "tester:*:1000:1000::$root:/bin/sh" >"$dir/passwd"
    echo "* $(<"$dir/host.pub")" >"$dir/known_hosts"
    cat >"$dir/sshd_config" <<END
Port 22022
HostKey $dir/host
AuthorizedKeysFile $dir/user.pub
PidFile none
StrictModes no
UsePAM no
${SSHD_SETTINGS:-}
END
    cat >"$dir/rsyncd.conf" <<END
port = 8730
use chroot = no
munge symlinks = no
reverse lookup = no
log file = $dir/rsyncd.log
[files]
path = $root
read only = no
END
    export SSH_CONFIG=$dir/ssh_config
    export RSYNC_RSH="ssh -F $SSH_CONFIG"
    cat >"$SSH_CONFIG" <<END
Host *
    Port 22022
    User tester
    BatchMode yes
    Ciphers aes128-gcm@openssh.com
    KexAlgorithms curve25519-sha256
    IdentityFile $dir/user
    IdentityAgent none
    UserKnownHostsFile $dir/known_hosts
    GlobalKnownHostsFile none
END
    # As root they would change user, which the root of a user namespace cannot.
    AS_TESTER='unshare --user --map-user=1000 --map-group=1000'
    START_SSHD="mount --bind $dir/passwd /etc/passwd &&
        $AS_TESTER $(command -v sshd) -f $dir/sshd_config -E $dir/sshd.log"
}

# start_servers ROOT: serves the folder ROOT as the home of ssh's user and as the module `files`.
# Afterwards rsync's ssh is configured by $SSH_CONFIG, in which a later line yields to an earlier.
# sshd also takes the lines of $SSHD_SETTINGS.
start_servers() {
    local dir=${TWO_HOSTS_DIR:?}/servers
    configure_servers "$dir" "$1"
    on-host hostB "$START_SSHD &&
        $AS_TESTER rsync --daemon --config $dir/rsyncd.conf" </dev/null 3>&-
    local deadline=$((SECONDS + 30))
    until (($(on-host hostB ss -Hltn4 | grep -cE ':(22022|8730) ') == 2)); do
        ((SECONDS < deadline)) || { cat "$dir"/*.log >&2 && return 1; }
        sleep 0.02
    done
}
