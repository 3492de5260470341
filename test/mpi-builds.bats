#!/usr/bin/env bats
# Other builds of the same release: a component that does not fit, and the BTL of CUDA builds.

load helpers
load mpi/jobs

# flags VARIABLE...: their values in the component's Makefile, one word a line.
flags() {
    # shellcheck disable=SC2016
    make -s -C "$TIMED_BUILD/opal/mca/btl/timed" flags top_srcdir="$TIMED_SOURCE" \
        --eval "flags: ; @printf '%s\n' $(printf '$(%s) ' "$@")"
}

# misfit MACRO...: builds the component in other/, for an Open MPI that has these settings reversed.
misfit() {
    local options libraries macro config
    mapfile -t options < <(flags AM_CPPFLAGS ZSTD_CFLAGS)
    options+=('-DTIMED_BINDIR=""' '-DTIMED_COMPONENT_DIR=""')
    mapfile -t libraries < <(flags OMPI_LIBS)
    config=$(gcc "${options[@]}" -M -x c - <<<'#include "opal_config.h"' | grep -om 1 '[^ ]*/opal_config.h')
    mkdir other
    cp "$config" other
    for macro; do
        sed -i -E "s/^#define $macro 0/#define $macro 1/; t; s/^#define $macro 1/#define $macro 0/" other/opal_config.h
    done
    find "$TIMED_SOURCE"/{opal,ompi/mca} "$TIMED_BUILD"/{opal,ompi}/mca -name '*.c' -print0 | sort -zu |
        env -C other xargs -0 -n 1 -P 2 sh -c 'gcc -c -o $$.o "$@"' sh -w -fPIC -include opal_config.h "${options[@]}"
    gcc -shared -Wl,-z,lazy -o other/mca_btl_timed.so other/*.o "${libraries[@]}" -lm
    ln -s mca_btl_timed.so other/mca_bml_timed.so
    export OMPI_MCA_opal_mca_base_component_path=$PWD/other:SYSTEM_DEFAULT
}

# ran_untimed PATTERN MPIRUN-ARGUMENT...
ran_untimed() {
    run -0 mpi -n 2 "${@:2}" traffic send:5:100000
    [[ $output == *'traffic: done'* ]]
    is "$(grep -c timed <<<"$output")" 1
    grep "$1.*Rebuild it with ./configure.*goes on without timing" <<<"$output"
}

# declines PATTERN: however a job asks for timing, it hears one line and runs. Others hear nothing.
declines() {
    local way
    unset OMPI_MCA_btl
    for way in 'btl timed,self' 'btl timed,tcp,self' 'btl_timed_enable 1' \
        'btl_timed_enable 1 --mca btl tcp,self'; do
        # shellcheck disable=SC2086
        ran_untimed "$1" --mca $way
    done
    echo 'btl = timed,self' >only.conf
    "$OMPI_BINDIR/mpicc" -shared -fPIC -o tool.so "$TIMED_SOURCE/test/faults/tool-first.c"
    local file=(--mca mca_base_param_files "$PWD/only.conf") tool=(-x "LD_PRELOAD=$PWD/tool.so")
    ran_untimed "$1" "${file[@]}"
    ran_untimed "$1" "${file[@]}" --mca btl timed,self
    ran_untimed "$1" "${file[@]}" "${tool[@]}"
    ran_untimed "$1" --mca btl timed,self "${tool[@]}"
    refused --mca btl tpc,self
    run -0 mpi -n 2 traffic send:5:100000
    [[ $output == *'traffic: done'* && $output != *timed* ]]
    is "$(ls "$RINGS")" ''
}

# bats test_tags=once
@test "a component that differs in debugging declines, and the job runs on" {
    misfit OPAL_ENABLE_DEBUG
    declines 'opal_object_t has [0-9]* bytes.*debug build'
}

@test "a component that differs in CUDA declines, and the job runs on" {
    misfit OPAL_CUDA_SUPPORT OPAL_CUDA_GDR_SUPPORT
    if ((OMPI_MAJOR == 4)); then
        declines 'opal_convertor_t has [0-9]* bytes'
    else
        declines 'BTL module is .*CUDA'
    fi
}

# A driver that lets smcuda load, and finds no device.
driver_without_device() {
    local components
    components=$("$OMPI_BINDIR/ompi_info" --path pkglibdir --parsable | sed -n 's/^path:pkglibdir://p')
    [[ -f $components/mca_btl_smcuda.so ]] || skip "this Open MPI has no smcuda"
    nm --dynamic --undefined-only "$components"/*.so | grep -oP '\bcu[A-Z]\w+' | sort -u |
        sed 's/.*/int &(void) { return 100; }/' | gcc -shared -fPIC -o libcuda.so.1 -x c -
}

# Open MPI's own word on the BTL between two ranks of a plain job.
chosen() {
    env -u OMPI_MCA_btl mpi -n 2 --mca bml_base_verbose 100 --mca btl_base_verbose 100 \
        traffic send:1:8 2>&1 | grep -oP 'mca: bml: Using \K\w+' | grep -v self | sort -u
}

@test "timed,self takes smcuda where Open MPI does, and is silent where that cannot load" {
    driver_without_device
    # A device gives it this rank.
    export OMPI_MCA_btl_smcuda_exclusivity=65537 OMPI_MCA_pml=ob1
    run -0 job --mca btl_timed_print none traffic send:5:100
    is "$output" 'traffic: done'

    export LD_LIBRARY_PATH=$PWD:$LD_LIBRARY_PATH
    is "$(chosen)" smcuda
    job traffic send:5:100 send:2:1000000
    every 1 'btl == "smcuda" && rail == "shm"'
    all_arrived

    unset OMPI_MCA_btl_smcuda_exclusivity
    is "$(chosen)" "$SHM_BTL"
    job traffic send:5:100
    every 1 "btl == \"$SHM_BTL\""
}
