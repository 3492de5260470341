#!/usr/bin/env bats
# Every call that can wait has a row, whichever way the program reaches it.

load helpers
load gaps/gate
load mpi/calls/programs
load report/report

setup_file() {
    build every-call
    build ../troubles
    build slow-file -rdynamic
    build unharmed -rdynamic -Wl,-z,now,-z,relro -ldl
    build unharmed-plugin -shared -fPIC
}

# The ranks' rows are the calls that they made, in order and with their bytes.
rows_as_made() {
    local rank
    read_table calls
    for rank in 0 1; do
        diff <(cut -d ' ' -f 1 expected.$rank | uniq) <(rows "rank == $rank" api | uniq)
        is "$(rows "rank == $rank" 'api, bytes' | sort -u |
            comm -13 - <(grep -v -- ' -$' expected.$rank | sort -u))" ''
    done
    every 'rank < 2' 'begin_ns > 0 && begin_ns <= end_ns && site ~ /every-call/'
}

# The functions that mpi.h declares.
declared() {
    "${OMPI_BINDIR:+$OMPI_BINDIR/}mpicc" -E -include mpi.h -x c /dev/null | tr '\n' ' ' |
        grep -oE '\bPMPI_[A-Za-z0-9_]+ *\(' | sed -E 's/^P//; s/ *\($//' | sort -u
}

@test "each function of mpi.h has its row, or is listed as unable to wait" {
    local scenes=(messages communicators windows files errors processes)
    ((OMPI_MAJOR < 5)) || scenes=(partitions sessions "${scenes[@]}")
    mpi -n 2 every-call "${scenes[@]}"
    rows_as_made
    rows 1 api >made
    rm "$RINGS"/*
    THREADED=1 mpi -n 2 every-call messages communicators files
    rows_as_made
    rows 1 api | sort -u - made -o made

    sed -E '/^(#|$)/d; s/.*/MPI_(&)/' "$TIMED_SOURCE/test/mpi/calls/unable-to-wait" >unable
    declared | grep -vxEf unable | diff - made
}

# bats test_tags=pmls
@test "so have the calls on communicators and files under each PML and I/O library" {
    local io=ompio
    under ucx || export io=^ompio ROMIO=1
    mpi -n 2 --mca io $io every-call communicators files
    rows_as_made
    every 'api ~ /File_i?(read|write)/' 'exchange_ns + file_ns == end_ns - begin_ns'
    every 'api ~ /File_(read|write)(_at)?$/' 'exchange_ns == 0'
    every 'api !~ /File_i?(read|write)/' 'exchange_ns == "" && file_ns == ""'
}

@test "the calls have their rows however the program reaches them, and beside a tool" {
    needs_mpmd
    needs g++ gfortran
    needs_ompi use_mpi_f08
    [[ -z ${TIMED_SANITIZED:-} ]] || skip "the programs are built plainly"
    local bin=${OMPI_BINDIR:+$OMPI_BINDIR/} source=$TIMED_SOURCE/test/mpi/calls/reached.c rank
    "${bin}mpicc" -o fixed -fno-pie -no-pie "$source"
    "${bin}mpicc" -o bound -Wl,-z,now,-z,relro "$source"
    "${bin}mpicc" -o tool.o -c -fPIC -DTOOL "$source"
    "${bin}mpicc" -o tool.so -shared -Wl,-Bsymbolic tool.o
    "${bin}mpicc" -o linked "$source" tool.o
    "${bin}mpicc" -o late.so -shared -fPIC -DLIBRARY "$source"
    "${bin}mpicc" -o loader -DLOADER "$source" -ldl
    "${bin}mpifort" -o fortran "${source%.c}.f90"
    OMPI_CXX=g++ "${bin}mpicxx" -o throws "${source%/*}/throws.cc"
    mpi -n 1 ./fixed : -n 1 ./bound : -n 1 ./linked : -n 1 env LD_PRELOAD=./tool.so ./fixed : \
        -n 1 env LD_PRELOAD=./tool.so ./bound : -n 1 ./loader : -n 1 ./fortran : -n 1 ./throws
    read_table calls
    for rank in 0 1 2 3 4 5 6 7; do
        is "$(rows "rank == $rank && call != \"MPI_Comm_split\"" call)" \
            MPI_Init MPI_Barrier MPI_Comm_dup MPI_Comm_free MPI_Finalize
    done
    is "$(rows 'call == "MPI_Comm_split"' rank)" 7
    is "$(echo tool.[0-9])" 'tool.2 tool.3 tool.4'
}

@test "a program that watches its statuses, its addresses and the loader sees what a plain job does" {
    local plugin=$BATS_FILE_TMPDIR/unharmed-plugin
    mpi -n 1 --mca btl self -x MALLOC_PERTURB_=165 unharmed "$plugin" >plain
    is "$(ls "$RINGS")" ''
    mpi -n 1 -x MALLOC_PERTURB_=165 unharmed "$plugin" >timed
    diff plain timed
    is "$(tail -n 1 timed)" finalized

    # The calls that follow a longjmp() are their own, and the library is redirected in the end.
    read_table calls
    is "$(rows 'tag == 7' 'call, api' | sort | uniq -c | xargs)" '4 MPI_Recv MPI_Recv 4 MPI_Send MPI_Send'
    every 'tag == 7' 'caller == "talk"'
    is "$(rows 'caller == "in_plugin"' call)" MPI_Barrier MPI_Comm_dup MPI_Comm_free
}

# The test itself makes the job wait for a fifth of a second, first for a rank and then for the file.
write_slowly() {
    rm -rf "${RINGS:?}"/* data waiting go writing written closed end
    start mpi -n 2 -H hostA,hostB --mca io "$1" --mca fcoll vulcan --mca fcoll_vulcan_async_io 2 slow-file
    eventually test -e waiting
    eventually is_in MPI_File_write_all
    eventually shows rail0 busy
    sleep 0.2
    touch go
    eventually test -e writing
    sleep 0.2
    touch written
    eventually is_in MPI_Finalize
    eventually shows rail0 free
    touch end
    wait $!
    read_table calls
    every 'call == "MPI_File_write_all"' 'bytes == 32768'
    every 'call == "MPI_File_write_all" && rank == 0' 'exchange_ns > 2e8'
    (($(count 'call == "MPI_File_write_all" && file_ns > 2e8') > 0))
    read_table messages
    every 'bytes >= 4096 && tag >= 0' 'api == "MPI_File_write_all" && delivered_ns'
}

# bats test_tags=once
@test "a collective write shows its time in the exchange and in the file, and MPI_Finalize holds no rail" {
    two_hosts write_slowly ompio
    two_hosts write_slowly ^ompio
}

# bats test_tags=once
@test "the report says when the time goes to a file" {
    start mpi -n 1 slow-file
    eventually test -e writing
    local since=${EPOCHREALTIME/./}000
    sleep 0.1
    local until=${EPOCHREALTIME/./}000
    touch written
    wait $!
    report --dir "$RINGS" --since "$since" --until "$until"
    holds '[.findings[].kind] == ["file-bound"]'
}

# line_of TEXT: in troubles.c.
line_of() {
    echo "troubles.c:$(grep -nF -m 1 -- "$1" "$TIMED_SOURCE/test/mpi/troubles.c" | cut -d : -f 1)"
}

open_calls_are() {
    read_table calls && is "$(rows '!end_ns' 'rank, api, site' | sed 's| [^ ]*/| |' | sort)" "$@"
}

report_has() {
    ompi-timed report --dir "$RINGS" --format json | jq -e "$1"
}

# bats test_tags=once
@test "a rank that finalizes while another waits for it shows in MPI_Finalize" {
    start mpi -n 2 troubles finalize
    local barrier=$(($(line_of 'IS("finalize"' | cut -d : -f 2) + 2))
    eventually open_calls_are "0 MPI_Finalize $(line_of 'MPI_Finalize()')" "1 MPI_Barrier troubles.c:$barrier"
    eventually report_has '.findings[0] | .kind == "mismatch" and .ranks == [0]'
}

# bats test_tags=alone
@test "a wait in a window names its target, and the report counts it" {
    ((OMPI_MAJOR > 4)) || export OMPI_MCA_osc=pt2pt
    mpi -n 2 --mca btl_timed_wrap tcp troubles flush
    read_table calls
    every 'rank == 0 && end_ns - begin_ns > 3e9' 'api ~ /MPI_(Put|Win_lock|Win_flush)$/ && peer == 1'
    local api
    api=$(rows 'rank == 0 && end_ns - begin_ns > 3e9' api)
    every "api == \"$api\"" "site ~ /$(line_of "$api(")$/"
    report_has ".findings[0] | .kind == \"late-target\" and .ranks == [1] and .cost_ns > 3e9
        and any(.evidence[]; contains(\"$api\"))"
    report --dir "$RINGS"
    holds '.ranks[0].mpi > 3e9 and .ranks[1].mpi < 2e9'
}
