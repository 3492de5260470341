#!/usr/bin/env bats
# contrib/check-layers, on a copy of the tree and of its build into which faults are planted.

load helpers

FORMAT=opal/timed RECORDER=opal/mca/common/timed BTL=opal/mca/btl/timed HOOK=ompi/mca/hook/timed
LIBRARY=ompi/libtimed TOOL=ompi/tools/ompi-timed

setup() {
    needs python3 readelf
    [[ -n $OMPI_VERSION ]] || skip "this build has no component"
    [[ ! -f $TIMED_SOURCE/config.status ]] || skip "the checkout itself is configured"
    cd "$BATS_TEST_TMPDIR" || return
    mkdir build contrib
    cp -r "$TIMED_SOURCE"/{opal,ompi} .
    cp "$TIMED_SOURCE"/contrib/{check-layers,layers} contrib
    cp -rs "$TIMED_BUILD"/{Makefile,opal,ompi} build
    planted=() expected=()
}

# plant FOLDER FAULT CODE: a new file in the folder. FAULT is what must be said of it, or empty.
plant() {
    local file=$1/planted${#planted[@]}.c
    echo "$3" >"$file"
    planted+=("$file")
    [[ -z $2 ]] || expected+=("$file$2")
}

# includes FOLDER HEADER [FAULT]
includes() {
    plant "$1" "${3:+:1: includes $3}" "#include $2"
}

# uses FOLDER SYMBOL [OWNER]: the file declares the symbol itself, so only its object shows it.
uses() {
    plant "$1" "${3:+: uses $2, of $3}" "extern char $2[]; char *planted${#planted[@]} = $2;"
    cc -w -fno-builtin -c -o "build/${planted[-1]%.c}.o" "${planted[-1]}"
}

# defines FOLDER SYMBOL
defines() {
    plant "$1" '' "int $2 = 1;"
    cc -c -o "build/${planted[-1]%.c}.o" "${planted[-1]}"
}

finds_what_was_planted() {
    run -1 contrib/check-layers -b build "${planted[@]}"
    diff <(printf '%s\n' "${expected[@]}" "contrib/layers says what each folder may use." | sort) \
        <(sort <<<"$output")
}

@test "an include that a folder's row does not allow is found, however it is spelled" {
    touch {$RECORDER,$BTL,$HOOK,$LIBRARY,$TOOL}/private.h $FORMAT/internal.h
    includes $FORMAT '"timed.h"' $LIBRARY/timed.h
    includes $FORMAT '<hwloc.h>' 'hwloc.h, of hwloc'
    includes $RECORDER "\"$BTL/private.h\"" $BTL/private.h
    includes $RECORDER '"opal/mca/btl/btl.h"' 'opal/mca/btl/btl.h, of BTLs'
    includes $RECORDER/wire '<mpi.h>' 'mpi.h, of OMPI'
    includes $BTL "\"../../../../$HOOK/private.h\"" $HOOK/private.h
    includes $BTL "\"$RECORDER/private.h\"" $RECORDER/private.h
    includes $BTL '"ompi/proc/proc.h"' 'ompi/proc/proc.h, of OMPI'
    includes $HOOK "<$BTL/private.h>" $BTL/private.h
    includes $LIBRARY '"opal/util/output.h"' 'opal/util/output.h, of OPAL'
    includes $LIBRARY "\"$TOOL/private.h\"" $TOOL/private.h
    includes $TOOL '<internal.h>' $FORMAT/internal.h
    includes $TOOL/top '"../../../libtimed/private.h"' $LIBRARY/private.h
    includes $TOOL '<png.h>' 'png.h, of no library that is listed'
    includes $TOOL SOME_MACRO 'SOME_MACRO, of no library that is listed'
    plant $LIBRARY ':2: includes mpi.h, of OMPI' $'#if 0\n  #  include <mpi.h>\n#endif'

    includes $BTL "\"$RECORDER/common_timed.h\""
    includes $HOOK "\"$RECORDER/common_timed.h\""
    includes $LIBRARY "\"$FORMAT/internal.h\""
    includes $TOOL '<timed_rows.h>'
    includes $TOOL/top '"../private.h"'
    plant $LIBRARY '' $'/*\n#include <mpi.h>\n*/'
    finds_what_was_planted
}

@test "a symbol that a folder's row does not allow is found, though no header declares it" {
    defines $RECORDER in_recorder
    defines $BTL in_btl
    defines $HOOK in_hook
    defines $TOOL in_tool
    uses $FORMAT timed_reader_new $LIBRARY
    uses $RECORDER in_btl $BTL
    uses $RECORDER mca_btl_base_active_message_trigger BTLs
    uses $RECORDER MPI_Send OMPI
    uses $BTL in_hook $HOOK
    uses $BTL in_recorder $RECORDER
    uses $HOOK in_btl $BTL
    uses $LIBRARY opal_output OPAL
    uses $LIBRARY in_tool $TOOL
    uses $LIBRARY json_string jansson
    uses $TOOL timed_map_put $FORMAT
    uses $TOOL png_read_image 'no library that is listed'

    uses $LIBRARY MPI_Recv OMPI
    mv "${planted[-1]}" build/$LIBRARY # As if make had written it.

    uses $RECORDER opal_output
    uses $HOOK MPI_Send
    uses $LIBRARY timed_map_put
    uses $TOOL timed_op_name
    uses $TOOL strlen
    finds_what_was_planted
}

@test "a library or a folder that is linked in against the rules is found" {
    defines $FORMAT in_format
    tool=$TOOL/.libs/ompi-timed library=$LIBRARY/.libs/libtimed.so
    rm build/{$tool,$library}
    cc -o build/$tool "${planted[0]}" -x c - <<<'int main(void) { return 0; }'
    cc -shared -Wl,-soname,libmpi.so.40 -o libmpi.so -x c /dev/null
    cc -shared -Wl,--no-as-needed -o build/$library "${planted[0]}" ./libmpi.so
    planted=("$tool" "$library")
    expected=("$tool: contains in_format, of $FORMAT" "$library: links libmpi.so.40")
    finds_what_was_planted
}

@test "a folder that was not built does not pass for sound" {
    find build/$LIBRARY -name '*.o' -delete
    rm build/$TOOL/.libs/ompi-timed
    planted=("$LIBRARY" "$TOOL/.libs/ompi-timed")
    expected=("$LIBRARY: has no objects in build" "$TOOL/.libs/ompi-timed: is not in build")
    finds_what_was_planted
}
