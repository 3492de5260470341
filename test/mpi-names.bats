#!/usr/bin/env bats
# The reader names a site from any build of a program, never from another build, and a recording
# keeps those names.

load helpers
load mpi/jobs

SOURCE=$TIMED_SOURCE/test/names/builds.c
BUILDS=(pie fixed linked by-id stripped symbols no-id no-id-linked dwarf4 split)

mpi_cc() {
    "${OMPI_BINDIR:+$OMPI_BINDIR/}mpicc" -O2 "$@"
}

# split_off PROGRAM: moves its debug information to PROGRAM.dbg.
split_off() {
    objcopy --only-keep-debug "$1" "$1.dbg"
    objcopy --strip-all --add-gnu-debuglink="$1.dbg" "$1"
}

# One job has a rank of each build, in bin/. Its recording has no names yet.
record_builds() {
    local build id ranks=()
    cd "$BATS_FILE_TMPDIR" || return
    if [[ ! -d run ]]; then
        mkdir -p bin && cd bin || return
        mpi_cc -g -fPIE -c "$SOURCE" -o builds.o
        # Each gets a build id of its own.
        for build in pie linked by-id stripped symbols; do
            mpi_cc -pie builds.o -o $build -Wl,--build-id="0x$(md5sum <<<$build | cut -c1-32)"
        done
        mpi_cc -no-pie builds.o -o fixed -Wl,--build-id
        mpi_cc builds.o -o no-id -Wl,--build-id=none
        mpi_cc -gdwarf-4 -gz "$SOURCE" -o dwarf4 -Wl,--build-id
        mpi_cc -g -gsplit-dwarf "$SOURCE" -o split -Wl,--build-id
        cp no-id no-id-linked
        for build in linked by-id no-id-linked; do
            split_off $build
        done
        id=$(md5sum <<<by-id | cut -c1-32)
        install -D by-id.dbg "../debug/.build-id/${id:0:2}/${id:2}.debug"
        install -D by-id.dbg "../server/buildid/$id/debuginfo"
        rm by-id.dbg
        strip stripped
        strip --strip-debug symbols
        cd .. && cp -a bin original
        for build in "${BUILDS[@]}"; do
            ranks+=(: -n 1 "bin/$build")
        done
        mpi --mca btl_timed_keep 0 --mca btl_timed_record run --mca btl_timed_record_names 0 "${ranks[@]:1}"
    fi
    rm -r bin && cp -a original bin
    BIN=$PWD/bin
    cd "$BATS_TEST_TMPDIR" && cp -r "$BATS_FILE_TMPDIR/run" .
}

# sites RANK [SOURCE]: those of the collectives, without offsets.
sites() {
    ompi-timed calls "${2:-run}" --rank "$1" --call barrier,bcast,allreduce,scan --columns api,function,site \
        --format csv | tail -n +2 | sed 's/+0x[0-9a-f]*/+/g'
}

# of BUILD [SOURCE]
of() {
    local rank
    for rank in "${!BUILDS[@]}"; do
        [[ ${BUILDS[rank]} != "$1" ]] || sites "$rank" "${@:2}"
    done
}

line() {
    echo "builds.c:$(grep -n -- "$1" "$SOURCE" | cut -d: -f1)"
}

# with_lines MODULE
with_lines() {
    printf '%s\n' "MPI_Barrier,inlined,$(line 'in inlined')" "MPI_Bcast,jumps,$(line 'in jumps')" \
        "MPI_Allreduce,jumps_either_way,$1+" "MPI_Scan,main,$(line 'in main')"
}

# without_lines MODULE [FUNCTION]
without_lines() {
    printf "MPI_%s,${2:-},$1+\n" Barrier Bcast Allreduce Scan
}

# bats test_tags=once
@test "every kind of build has the names that it can give, and no server is asked" {
    record_builds
    export DEBUGINFOD_URLS=file://$BATS_FILE_TMPDIR/server DEBUGINFOD_CACHE_PATH=$PWD/cache
    for build in pie fixed linked no-id no-id-linked dwarf4 split; do
        is "$(of $build)" "$(with_lines $build)"
    done
    is "$(of symbols)" "$(without_lines symbols main)"
    is "$(of stripped)" "$(without_lines stripped)"
    is "$(of by-id)" "$(without_lines by-id)"
    [[ ! -e cache ]]
    is "$(TIMED_DEBUG_PATH=/nowhere::$BATS_FILE_TMPDIR/debug of by-id)" "$(with_lines by-id)"

    # The offset is one that other tools take.
    offset=$(ompi-timed calls run --rank 4 --call scan --columns site --format csv | grep -o '0x.*')
    [[ $(addr2line -e "$BIN/pie" "$(printf %x $((offset - 1)))") =~ /$(line 'in main')($| ) ]]
}

# bats test_tags=once
@test "the program's functions are its own, however like MPI's their names are" {
    record_builds
    is "$(ompi-timed calls run --rank 0 --call exscan,comm_dup,comm_free --columns function,site --format csv | sed 's/+0x.*/+/')" \
        function,site "MPI_Halo,$(line 'in MPI_Halo')" "mpi_comm_dup,$(line 'in mpi_comm_dup')" mpi_release,pie+
}

# bats test_tags=once
@test "a pipe in place of a file that the debug information names is not opened" {
    record_builds
    dwo=$(echo "$BIN"/*.dwo)
    rm "$dwo" && mkfifo "$dwo" "$BIN/shared"
    printf 'shared\0%s' 12345678901234567890 >altlink
    objcopy --add-section .gnu_debugaltlink=altlink "$BIN/pie"
    is "$(timeout 30 ompi-timed calls run --rank 0,9 --call scan --columns rank,function,site --format csv | sed 's/+0x.*/+/' | sort)" \
        0,main,pie+ "9,main,$(line 'in main')" rank,function,site
}

# bats test_tags=once
@test "a reader does not wait for the names' lock, and makes no file for nothing" {
    record_builds
    ompi-timed ranks run
    names=$(echo run/*/.names.*)
    : >"$names"
    python3 -c 'import fcntl, subprocess, sys
with open(sys.argv[1]) as names:
    fcntl.lockf(names, fcntl.LOCK_SH)
    subprocess.run(["ompi-timed", "ranks", "run"], check=True, timeout=30)' "$names"
    [[ ! -s $names ]]
    rm "$names" "$BIN"/*
    ompi-timed ranks run
    [[ ! -e $names ]]
}

# bats test_tags=once
@test "the names have the group and the mode of the ranks' files" {
    record_builds
    chmod 640 run/*/*.timed
    for group in $(id -G) 1; do
        chgrp "$group" run/*/*.timed 2>/dev/null || true
    done
    (umask 077 && ompi-timed ranks run)
    is "$(stat -c '%a %g' run/*/.names.*)" "640 $(stat -c %g run/*/0.timed)"
}

# bats test_tags=once
@test "a program that was rebuilt, or a debug file of another build, gives no line" {
    needs_mpmd
    record_builds
    { echo && cat "$SOURCE"; } >builds.c
    mpi_cc -g -fPIE -pie builds.c -o "$BIN/pie" -Wl,--build-id
    mpi_cc -g -fPIE builds.c -o "$BIN/no-id" -Wl,--build-id=none
    objcopy --only-keep-debug "$BIN/pie" "$BIN/linked.dbg"
    objcopy --only-keep-debug "$BIN/no-id" "$BIN/no-id-linked.dbg"
    cp "$BIN/no-id" "$BIN/fixed"
    truncate -s 3000 "$BIN/dwarf4"
    rm "$BIN/split" && mkfifo "$BIN/split"
    for build in pie no-id linked no-id-linked fixed dwarf4 split; do
        is "$(of $build)" "$(without_lines $build)"
    done
    is "$(TIMED_DEBUG_PATH=$BATS_FILE_TMPDIR/original of pie)" "$(with_lines pie)"
}

# bats test_tags=once
@test "reading saves the names once, unless it may not, and a damaged line costs only itself" {
    needs_mpmd
    record_builds
    read_only() {
        unshare -m sh -c 'mount --bind -o ro run run && exec "$@"' sh "$@"
    }
    run --separate-stderr -0 read_only ompi-timed calls run --rank 0 --call scan --columns site --format csv
    # shellcheck disable=SC2154 # bats sets it.
    is "$output$stderr" site "$(line 'in main')"
    run -1 read_only ompi-timed names run
    [[ $output == *'Read-only file system'* ]]

    ompi-timed ranks run
    names=$(echo run/*/.names.*)
    is "$(stat -c %a "$names")" 600
    cp "$names" before
    run -0 read_only ompi-timed names run
    [[ $output =~ 'has a line for '[1-9].*'compiled with -g' ]]
    ompi-timed names run
    cmp before "$names"

    mv "$BIN" moved
    mkdir "$BIN"
    for build in pie no-id split; do
        is "$(of $build)" "$(with_lines $build)"
    done
    sed -i "s/$(line 'in main')/builds.c:1/" "$names"
    printf '\n12345678\tcut sh' >>"$names"
    is "$(of pie)" "$(with_lines pie | head -n 3)" MPI_Scan,,pie+
    TIMED_DEBUG_PATH=moved ompi-timed names run
    is "$(of pie)" "$(with_lines pie)"
}

# bats test_tags=once
@test "the library can do without names, and by itself writes nothing" {
    record_builds
    # shellcheck disable=SC2046
    cc ${TIMED_SANITIZED:+-fsanitize=address,undefined} -o client "${SOURCE%/*}/client.c" $(pkg-config --cflags --libs timed)
    is "$(./client run)" "main,$(line 'in main')"
    [[ $(./client run off) == ,pie+0x* ]]
    is "$(find run -type f ! -name '*.timed')" ''
}

@test "a recording that nobody opened has its names after a rebuild and a move, with inlined frames" {
    mpi_cc -g "$SOURCE" -o app
    mpi --mca btl_timed_record run -n 1 ./app : -n 1 env OMPI_MCA_btl_timed_stack=3 ./app
    ompi-timed record --dir "$RINGS" -o saved
    mpi_cc -g -O0 "$SOURCE" -o app
    tar -c run | tar -x --transform s/run/away/
    rm -r run
    for recording in away saved; do
        is "$(sites 0 $recording)" "$(with_lines app)"
    done
    for width in 60 80; do
        env -u COLUMNS script -qec "stty cols $width; ompi-timed profile away --rank 1 --call bcast --quiet" /dev/null </dev/null |
            grep -E " $(line 'in jumps')[^…]*…"
    done
    sites 1 away | tr -d '"' >deep
    grep -Fx "MPI_Barrier,inlined < main,$(line 'in inlined') < $(line ' inlined();')" deep
    grep -Fx "MPI_Bcast,jumps < jumps_twice < main,$(line 'in jumps') < $(line ' jumps(buffer') < $(line ' jumps_twice(buffer')" deep
}

# bats test_tags=once
@test "a job ends as it would have if ompi-timed crashes or hangs, or if the program handles SIGCHLD" {
    stage=$TIMED_BUILD/test/stage
    mpi_cc "$SOURCE" -o app
    mkdir -p "root${STAGED_BINDIR#"$stage"}" "root${COMPONENT_DIR#"$stage"}"
    cp -a "$COMPONENT_DIR"/*timed.so "root${COMPONENT_DIR#"$stage"}"
    # shellcheck disable=SC2016
    printf '%s\n' '#!/bin/sh' 'echo noise; echo noise >&2; shift 2; echo $$ >"${1%/*}/pid"' \
        'echo $# >>"${1%/*}/asked"' \
        'case $1 in */run/*) exec sleep 100 ;; *) ulimit -c 0; kill -SEGV $$ ;; esac' |
        install /dev/stdin "root${STAGED_BINDIR#"$stage"}/ompi-timed"
    for recording in run crashed; do
        OMPI_MCA_opal_mca_base_component_path=$PWD/root${COMPONENT_DIR#"$stage"}:SYSTEM_DEFAULT \
            run -0 mpi --mca btl_timed_print none --mca btl_timed_record $recording -n 3 ./app : -n 1 ./app handles
        is "$output" ''
        # One process serves the host's three ranks that may have a child.
        is "$(cat $recording/*/asked)" 3
        [[ ! -e /proc/$(cat $recording/*/pid) ]]
    done
    is "$(ompi-timed ranks run --columns state,cut --format csv | uniq)" state,cut finished,
}
