#!/usr/bin/env bats
# configure and make install, in build directories of their own.

load helpers

setup() {
    [[ ! -f $TIMED_SOURCE/config.status ]] || skip "the checkout itself is configured"
    cd "$BATS_TEST_TMPDIR" || return
    # These tests must not find the staged installation.
    unset OMPI_MCA_opal_mca_base_component_path LD_LIBRARY_PATH MPICC
}

configure() {
    "$TIMED_SOURCE/configure" --quiet --disable-maintainer-mode --disable-dependency-tracking \
        CFLAGS='-O0 -fno-lto' "$@"
}

# The tests that compile share one directory, so that most files are compiled once.
enter_shared_build() {
    mkdir -p "$BATS_FILE_TMPDIR/build"
    cd "$BATS_FILE_TMPDIR/build" || return
}

# hide MODULE...: pkg-config finds all that it did, except these.
hide() {
    local directory module
    mkdir pkgconfig
    for directory in $(pkg-config --variable pc_path pkg-config | tr : ' ') ${PKG_CONFIG_PATH//:/ }; do
        [[ ! -d $directory ]] || find "$directory/" -name '*.pc' -exec ln -sf -t pkgconfig {} +
    done
    for module; do
        rm "pkgconfig/$module.pc"
    done
    export PKG_CONFIG_LIBDIR=$PWD/pkgconfig PKG_CONFIG_PATH=
}

# altered_ompi SED-SCRIPT: makes ompi/, the real Open MPI with its description of itself edited.
altered_ompi() {
    local program
    mkdir -p ompi/bin
    for program in mpicc ompi_info; do
        printf '#!/bin/sh\n"%s" "$@" 2>&1 | sed "%s"\n' "$OMPI_BINDIR/$program" "$1" >"ompi/bin/$program"
        chmod +x "ompi/bin/$program"
    done
}

@test "configure says what to install when Open MPI lacks its development headers" {
    altered_ompi 's|/include/openmpi|/include/absent|g'
    run -1 configure --with-ompi="$PWD/ompi"
    [[ $output == *"development headers"*libopenmpi-dev*--with-ompi-source*--with-devel-headers* ]]
}

@test "configure says what to install when hwloc is missing" {
    hide hwloc
    run -1 configure
    [[ $output == *"cannot find hwloc"*libhwloc-dev* ]]
}

@test "configure says what to install when libfabric is missing" {
    hide libfabric
    run -1 configure
    [[ $output == *"cannot find libfabric"*libfabric-dev* ]]
}

@test "configure refuses a --with-ompi that holds no Open MPI" {
    run -1 configure --with-ompi="$PWD/nowhere"
    [[ $output == *"there is no $PWD/nowhere/bin/mpicc"* ]]
}

@test "configure refuses a release that is not supported" {
    altered_ompi "s/$OMPI_VERSION/3.1.6/"
    run -1 configure --with-ompi="$PWD/ompi"
    [[ $output == *"Open MPI 3.1.6 is not supported"*"4.1, 5.0 or 6.0"* ]]
}

@test "configure refuses headers that do not fit the libraries" {
    mkdir other
    for directory in $("$OMPI_BINDIR/mpicc" --showme:incdirs); do
        [[ ! -f $directory/opal_config.h ]] || cp "$directory"/{opal,ompi}_config.h other
    done
    [[ -f other/opal_config.h ]] || skip "this Open MPI has no development headers"
    for pair in DEBUG='opal_object_t.*debug build' IPV6='has IPv6' HETEROGENEOUS_SUPPORT='heterogeneous build'; do
        define="^(#define OPAL_ENABLE_${pair%=*})"
        sed -i -E "s/$define 0/\1 1/; t; s/$define 1/\1 0/" other/opal_config.h
        run -1 configure CPPFLAGS="-I$PWD/other"
        [[ $output =~ 'do not fit'.*${pair#*=}.*--with-ompi-source ]]
    done
}

# source_of RELEASE: makes source/, whose configure only notes its arguments.
source_of() {
    mkdir -p source/opal
    # shellcheck disable=SC2086
    printf 'major=%s\nminor=%s\nrelease=%s\ngreek=\n' ${1//./ } >source/VERSION
    printf '#!/bin/sh\nprintf "%%s\\n" "$@" >%s/arguments\nexit 1\n' "$PWD" >source/configure
    chmod +x source/configure
}

@test "--with-ompi-source refuses another release by name, and what is no source" {
    source_of 4.0.3
    tar -czf source.tar.gz source
    run -1 configure --with-ompi-source=source.tar.gz
    [[ $output == *"source of Open MPI 4.0.3, but the installation is $OMPI_VERSION"* ]]
    for given in 'absent:There is no' 'source/VERSION:Cannot unpack' "source/opal:not Open MPI's source"; do
        run -1 "$TIMED_SOURCE/config/ompi-headers" "$OMPI_BINDIR/ompi_info" "${given%:*}" headers
        [[ $output == *"${given#*:}"*"tarball of Open MPI $OMPI_VERSION"* ]]
    done
    [[ ! -e arguments ]]
}

@test "--with-ompi-source takes what shapes structures from the configure line, which stays text" {
    source_of "$OMPI_VERSION"
    cat >line <<'END'
config:cli: '--with-ucx=/gone' '--enable-peruse' '--with-max-object-name=99' '--with-ft=$(touch ran)'; touch ran
option:debug:yes
END
    printf '#!/bin/sh\ncat %s/line; exec %s/ompi_info "$@"\n' "$PWD" "$OMPI_BINDIR" >ompi_info
    chmod +x ompi_info
    run -1 "$TIMED_SOURCE/config/ompi-headers" ./ompi_info source headers
    [[ $output == *"Open MPI's configure failed: see"* ]]
    is "$(grep -E 'gone|peruse|max-|touch|able-debug' arguments)" \
        --enable-peruse --with-max-object-name=99 --enable-debug
    is "$(find . -name ran)" ''
}

@test "--without-ompi builds the readers, and missing optional libraries are only named" {
    hide hwloc libfabric pmix cunit libdw ncursesw otf2 libevent
    run -0 configure --without-ompi --prefix="$PWD/prefix"
    [[ $output == *libdw-dev*libncurses-dev*libopen-trace-format2-dev*libevent-dev*libcunit1-dev* ]]
    make -s -j"$(nproc)" install
    prefix/bin/ompi-timed --help
    [[ -f prefix/include/timed.h && ! -e prefix/lib/openmpi ]]
    run -0 ldd prefix/bin/ompi-timed
    [[ $output == *"$PWD/prefix/lib/libtimed.so"* && $output != *libmpi* ]]
}

@test "with no prefix, make install in the component's folder puts it alone where Open MPI looks" {
    enter_shared_build
    configure
    make -s -j"$(nproc)" -C opal/mca/btl/timed install DESTDIR="$BATS_TEST_TMPDIR/root"
    components=$("$OMPI_BINDIR/ompi_info" --path pkglibdir --parsable | sed -n 's/^path:pkglibdir://p')
    run -0 find "$BATS_TEST_TMPDIR/root" ! -type d
    is "$(sort <<<"$output")" "$BATS_TEST_TMPDIR/root$components"/mca_{bml,btl}_timed.so
}

@test "under a prefix, ompi-timed env reaches a rank on another host, and uninstall leaves nothing" {
    prefix=$BATS_TEST_TMPDIR/prefix
    enter_shared_build
    configure --prefix="$prefix" --with-ompi="${OMPI_BINDIR%/*}"
    make -s -j"$(nproc)" install

    # Like ssh, this agent passes on none of the caller's settings for Open MPI.
    cat >agent <<'SCRIPT'
#!/bin/sh
exec env -i PATH="$PATH" TMPDIR="$TMPDIR" on-host "$@"
SCRIPT
    chmod +x agent
    job() {
        export OMPI_MCA_plm_rsh_agent=$PWD/agent PRTE_MCA_plm_ssh_agent=$PWD/agent
        eval "$("$1/bin/ompi-timed" env)"
        mpi -H hostA,hostB --mca btl timed,self --mca btl_timed_keep 1 "$MPI_PROGRAMS/phases" 1 100 1
        on-host hostB "$1/bin/ompi-timed ranks --format csv"
    }
    run -0 two_hosts job "$prefix"
    [[ $output == *,1,hostB,*,finished,* ]]

    make -s uninstall
    run -0 find "$prefix" ! -type d
    [[ -z $output ]]
}

@test "libtimed has a soname, and exports what its headers declare and nothing else" {
    run -0 readelf --dynamic "$STAGED_LIBDIR/libtimed.so"
    [[ $output == *'soname: [libtimed.so.0]'* ]]
    headers=$(pkg-config --variable includedir timed)
    diff <(cat "$headers"/timed*.h | tr '\n' ' ' | grep -oP 'TIMED_API [\w *]+?\Ktimed_\w+(?=\()' | sort) \
        <(nm --dynamic --defined-only "$STAGED_LIBDIR/libtimed.so" | cut -d ' ' -f 3 | sort)
}

@test "the recipes are for this version" {
    version=$(pkg-config --modversion timed)
    grep -F "version(\"$version\")" "$TIMED_SOURCE/contrib/spack/package.py"
    grep -Fx "  version: $version" "$TIMED_SOURCE/contrib/conda/meta.yaml"
    grep -Fx "version = '$version'" "$TIMED_SOURCE/contrib/easybuild/ompi-timed.eb"
}

@test "the scripts install every library that configure looks for before they configure" {
    wanted=$(cat "$TIMED_SOURCE"/configure.ac "$TIMED_SOURCE"/config/*.m4 | grep -oP '[\w-]+-dev\b' | sort -u)
    [[ $wanted == *libcunit1-dev* ]]
    # shellcheck source=contrib/common.bash
    installed=$(source "$TIMED_SOURCE/contrib/common.bash" && packages build | sort -u)
    is "$(comm -23 <(echo "$wanted") <(echo "$installed"))" ''
}
