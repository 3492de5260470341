#!/usr/bin/env bats
# Each call has the site that the program's source and the C library's backtrace() give it.
# shellcheck disable=SC2154 # jobs.bash sets $started.

load helpers
load mpi/jobs
load messages/messages

SOURCES=$TIMED_SOURCE/test/sites
PROGRAMS=$TIMED_BUILD/test/sites/programs

# build PROGRAM...: those of programs.mk, once for all tests.
build() {
    mkdir -p "$PROGRAMS"
    OMPI_CXX=${OMPI_CXX:-g++} MAKEFLAGS='' flock "$PROGRAMS" make -s -j2 -C "$PROGRAMS" -f "$SOURCES/programs.mk" "$@"
}

# marked FILE...: the calls that say which function they are in, as API,FUNCTION,FILE:LINE.
marked() {
    (cd "$SOURCES" && grep -nHE '(/[*/]|!) (MPI_\w+ )?in ' "$@") | sed -E '
        s/^([^:]+:[0-9]+):.*(\/\/) (MPI_\w+) in ([^ ]+).*/\3,\4,\1/; t
        s/^([^:]+:[0-9]+): *(call )?(MPI_\w+).* in ([^ ]+).*/\3,\4,\1/' | sort
}

# sites RANK SOURCE...: the same, from the calls table.
sites() {
    ompi-timed calls --format csv --rank "$1" --columns api,function,site "${@:2}" | tail -n +2 | sort -u
}

# walked RANK: each of its sends has the frames that it expects, and every call has a site.
walked() {
    "$TIMED_BUILD/test/sites/frames" "$RINGS"/timed.*."$1".* | sort -n >"found.$1"
    (($(wc -l <"expected.$1") > 200))
    diff <({ cat "expected.$1" && echo unknown 0 0; } | sort -n) "found.$1"
}

# bats test_tags=pmls
@test "C, C++ and Fortran get each call's function and line, also under a PMPI tool" {
    needs_mpmd
    needs g++ gfortran
    needs_ompi use_mpi_f08
    build c c++ use-mpi use-mpi_f08 c-with-tool libtool.so
    run -0 launch 1 "$PROGRAMS/c" : -n 1 "$PROGRAMS/c++" : -n 1 "$PROGRAMS/use-mpi" : -n 1 "$PROGRAMS/use-mpi_f08" \
        : -n 1 "$PROGRAMS/c-with-tool" : -n 1 env LD_PRELOAD="${LD_PRELOAD:+$LD_PRELOAD:}$PROGRAMS/libtool.so" "$PROGRAMS/c"
    is "$(grep -c 'tool: 7 calls' <<<"$output")" 2
    for rank in 0 4 5; do
        diff <(marked lines.c library.c) <(sites $rank --dir "$RINGS")
    done
    diff <(marked lines.cc | if ompi_has cxx; then cat; else grep -v by_bindings; fi) <(sites 1 --dir "$RINGS")
    for rank in 2 3; do
        diff <(marked lines.F90) <(sites $rank --dir "$RINGS")
    done
    # Polls that take turns make a row for each site.
    table calls
    is "$(rows 'rank == 0 && count > 1' 'api, count')" 'MPI_Test 100' 'MPI_Iprobe 100' 'MPI_Testany 100'
}

@test "deep sites are right with alloca, realigned frames, threads and stacks of the program's own" {
    needs_mpmd
    build stacks stacks-with-fp stacks-without-tables
    OMPI_MCA_btl_timed_stack=16 launch 1 "$PROGRAMS/stacks" 16 shapes strange threads \
        : -n 1 "$PROGRAMS/stacks-with-fp" 16 shapes strange \
        : -n 1 env OMPI_MCA_btl_timed_stack=3 "$PROGRAMS/stacks" 3 shapes strange \
        : -n 1 "$PROGRAMS/stacks-without-tables" 1 shapes strange
    for rank in 0 1 2 3; do
        walked $rank
    done
    grep -qE '^[0-9]+( stacks\+[0-9a-f]+){6} libc' found.0
}

# bats test_tags=once
@test "when the table of sites is full, the known ones stay right and the other calls are counted" {
    build stacks
    OMPI_MCA_btl_timed_ring_size=64k launch 1 --mca btl_timed_stack 16 "$PROGRAMS/stacks" 16 many
    "$TIMED_BUILD/test/sites/frames" "$RINGS"/* >found
    read -r _ unknown counted < <(tail -n 1 found)
    ((unknown > 100 && unknown == counted && $(wc -l <found) > 50))
    is "$(head -n -1 found | grep -vxFf expected.0)" ''
}

@test "a library that takes the place of an unloaded one has its own sites" {
    local plugins=(one.100.sha1 two.200.sha1 one.100.sha1 six.600.none ten.900.none six.600.none)
    build plugins "${plugins[@]/%/.plugin}"
    ln -s "$PROGRAMS" programs
    plugins=("${plugins[@]/#/programs/}")
    launch 1 --mca btl_timed_print none "$PROGRAMS/plugins" "${plugins[@]/%/.plugin}" >places
    (($(sort -u places | wc -l) <= 2)) || skip "the loader does not use an address again"
    table calls --call MPI_Iprobe --columns function,site,count
    is "$(tail -n +2 rows.csv)" one,plugins.c:100,4 two,plugins.c:200,2 six,plugins.c:600,10 ten,plugins.c:900,5
}

# shows SOURCE...: the calls that rank 0 repeats, and the receive that it is still in, have their sites.
shows() {
    diff <(marked waits.c) <(sites 0 "$@" | grep -v ^MPI_Init)
}

is_running() {
    ompi-timed ranks --dir "$RINGS" --format csv | grep running
}

# bats test_tags=once
@test "a late reader, a killed job's recording, its middle and a saved copy all have the sites" {
    build waits
    start mpi -n 1 --mca btl_timed_ring_size 256k --mca btl_timed_record run "$PROGRAMS/waits" 8000
    eventually is_running
    ompi-timed record --dir "$RINGS" -o saved 2>/dev/null 3>&- &
    saver=$!
    eventually compgen -G 'saved/*/0.timed'
    touch go
    eventually shows --dir "$RINGS"
    table ranks
    every 1 'lost > 0'
    eventually shows run
    kill -KILL "$(rows 1 pid)"
    wait "$started" || true
    wait $saver || true
    shows run
    shows saved
    shows run --since "$(ompi-timed calls run --rank 0 --columns begin_ns --format csv | tail -n 2 | head -n 1)"
}

# bats test_tags=once
@test "with btl_timed_stack=0 calls have their function of MPI and no site" {
    launch 2 --mca btl_timed_stack ' 0 ' scenes sendrecv
    table calls
    every 1 'api != "" && site == ""'
    every 'call == "MPI_Wait"' 'api ~ /^MPI_Sendrecv/'
}
