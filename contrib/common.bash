# shellcheck shell=bash
# What check, demo and debian13 share.

top=$(dirname "$(dirname "$(realpath "${BASH_SOURCE[0]}")")")

# The comment at the top of the running script.
usage() {
    sed -n '2,/^set/ s/^# \?//p' "$0"
}

as_root() {
    if ((EUID == 0)); then
        "$@"
    else
        sudo "$@"
    fi
}

# packages SECTION...: the names in those sections of contrib/packages.
packages() {
    local section
    for section; do
        sed -n "/^\[$section\]/,/^\[/ { /^[[#]/d; p }" "$top/contrib/packages"
    done | xargs -n 1
}

# missing_packages ROOT SECTION...: those that the system under ROOT lacks.
missing_packages() {
    local root=$1
    shift
    comm -23 <(packages "$@" | sort -u) <(
        dpkg-query --admindir="$root/var/lib/dpkg" -W -f '${db:Status-Status} ${Package}\n' |
            sed -n 's/^installed //p' | sort -u
    )
}

# Installs its arguments when given to a shell.
apt_install='apt-get update -qq &&
    DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "$@"'

# install_packages SECTION...
install_packages() {
    local missing
    if ! command -v apt-get >/dev/null; then
        echo "This needs your system's equivalents of these Debian packages:"
        packages "$@" | xargs | fold -s
        return
    fi >&2
    mapfile -t missing < <(missing_packages "" "$@")
    if ((${#missing[@]})); then
        echo "Installing ${missing[*]}" >&2
        as_root sh -c "$apt_install" sh "${missing[@]}" >&2
    fi
}

# The Debian mirror that apt uses, if any.
debian_mirror() {
    # shellcheck disable=SC2016
    apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p
}

# quietly COMMAND...: shows its output only if it fails.
quietly() {
    local output
    output=$("$@" 2>&1) || {
        echo "$output" >&2
        return 1
    }
}

# Runs autogen.sh unless it has run since its inputs last changed.
autogen() {
    local stamp=$top/config/aux/autogen.stamp
    if [[ ! -f $stamp || ! -x $top/configure ||
        -n $(find "$top" -name '*.a[cm]' -newer "$stamp" -o -name '*.m4' -newer "$stamp") ]]; then
        quietly "$top/autogen.sh"
        touch "$stamp"
    fi
}

# configure_in DIRECTORY [CONFIGURE-OPTION...]: the options count when the directory is new.
configure_in() {
    local directory=$1
    shift
    echo "Building in $directory" >&2
    autogen
    mkdir -p "$directory"
    [[ -f $directory/Makefile ]] || quietly env -C "$directory" "$top/configure" "$@"
}

# build_in DIRECTORY [CONFIGURE-OPTION...]
build_in() {
    configure_in "$@"
    quietly make -C "$1" -j"$(nproc)"
}
