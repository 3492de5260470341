#!/usr/bin/env bats
# ompi-timed's help, env, doctor and clean, and libtimed as a program sees it.
# shellcheck disable=SC2016,SC2046 # Inner shells expand these, and pkg-config gives several words.

load helpers
load fake/helpers

jobs_left() {
    find rings -type f | cut -d. -f2 | sort -u | paste -sd ' '
}

@test "every command has help with an example, and every option is in the manual" {
    [[ $(ompi-timed --version) == "ompi-timed $(pkg-config --modversion timed)" ]]
    run -2 ompi-timed
    commands=$(ompi-timed --help | sed -n 's/^  \([a-z-]*\)   *[a-z].*/\1/p')
    [[ $commands == *fragments*doctor* ]]
    manual=$(sed 's/\\-/-/g' "$STAGED_MANDIR/man1/ompi-timed.1")
    for command in $commands; do
        run -0 ompi-timed "$command" --help
        [[ $output == "Usage: ompi-timed $command"*Example* ]]
        for word in "$command" $(grep -o -- ' --[a-z]*' <<<"${output%Example*}"); do
            [[ $manual == *"$word"* ]]
            grep -q -e "$word" "$TIMED_SOURCE/docs/commands.md"
        done
    done
}

@test "env keeps existing paths as text, and a second eval changes nothing" {
    odd="/it's \$(touch ran) \`touch ran\`"
    run -0 env -u OMPI_MCA_opal_mca_base_component_path OMPI_MCA_mca_base_component_path="$odd" \
        sh -ec 'eval "$(ompi-timed env)"; first=$(env | sort)
                eval "$(ompi-timed env)"; test "$first" = "$(env | sort)"
                printenv OMPI_MCA_opal_mca_base_component_path'
    [[ $output == "$COMPONENT_DIR:$odd" && ! -e ran ]]
}

@test "doctor finds a sound set-up sound, once env has been applied" {
    [[ -e $COMPONENT_DIR/mca_btl_timed.so ]] || skip "the component was not built"
    export OMPI_MCA_pml=ob1
    run -1 env OMPI_MCA_opal_mca_base_component_path="$PWD" ompi-timed doctor
    [[ $output == *'MEND  component'*'ompi-timed env'* ]]
    unset OMPI_MCA_opal_mca_base_component_path
    eval "$(ompi-timed env)"
    run -0 ompi-timed doctor
    [[ $output == *'ok    stamps'* && -z $(ls rings) ]]
}

@test "doctor names an unusable PML, dead rings, a small directory and missing stamps" {
    rank j1 0
    run -1 env OMPI_MCA_pml=^ob1,ucx,cm ompi-timed doctor
    [[ $output == *'MEND  PML'*'none of ob1, ucx and cm'*'1 dead'*'ompi-timed clean'* ]]
    run -1 unshare --mount --net sh -ec 'mount -t tmpfs -o size=1m none rings; ompi-timed doctor'
    [[ $output == *'MEND  rings'*'room for 0'*'MEND  stamps'* ]]
}

@test "doctor names another Open MPI, none at all, and a missing directory" {
    mkdir bin
    run -1 env PATH="$PWD/bin" "$(command -v ompi-timed)" doctor --dir nowhere
    [[ $output == *'cannot run ompi_info'*'cannot write in nowhere'* ]]
    printf '#!/bin/sh\necho ompi:version:full:3.1.6\n' >bin/ompi_info
    chmod +x bin/ompi_info
    run -1 env PATH="$PWD/bin:$PATH" ompi-timed doctor
    [[ $output == *"MEND  Open MPI   3.1.6"*"built for $OMPI_VERSION"* ]]
}

@test "clean removes dead jobs, kept ones only on request, and never a live one" {
    rank dead 0
    rank dead 1 keep
    rank kept 0 keep
    rank named 0 slurm=7.0 keep
    rank newer 0 version=99 keep
    rank live 0
    live live 1 pause
    touch rings/timed.young.0.abcdef
    touch -d '1 minute ago' rings/timed.stale.0.abcdef rings/timed.notes
    run -0 ompi-timed clean
    [[ $output == *'removed 3 rings'* && $(jobs_left) == 'kept live named newer notes young' ]]
    run -0 ompi-timed clean --job 7
    [[ $(jobs_left) == 'kept live newer notes young' ]]
    run -1 ompi-timed clean --job live
    run -0 ompi-timed clean --all
    [[ $(jobs_left) == 'live notes young' && -e $(echo rings/timed.live.0.*) ]]
}

@test "the example sidecar builds with pkg-config and follows a job" {
    cc -Wall -Wextra -Werror -o sidecar "$TIMED_SOURCE/contrib/examples/sidecar.c" \
        $(pkg-config --cflags --libs timed)
    rank j1 0 send=2 recv=1 keep
    run -0 timeout 20 ./sidecar "$RINGS"
    [[ ${lines[0]} == '0 -> 1: 100 bytes left 0 ns after they were posted (posted)' ]]
    [[ ${lines[2]} == '0 records lost' ]]
}

@test "C++ reads two tables and the totals through timed.h, and keeps its own SIGBUS handler" {
    needs c++
    c++ -x c++ -Wall -Wextra -pedantic -Werror -o client "$TIMED_SOURCE/test/fake/client.c" \
        $(pkg-config --cflags --libs timed)
    rank j1 0 capacity=4 send=3 route=ib0 recv=2 keep
    run -0 ./client "$RINGS"
    [[ $output == $'ranks=1 fragments=4 lost=1\neth0 sent=300 received=0\nib0 sent=0 received=200' ]]
    run ./client "$RINGS" fault
    ((status == 100 + $(kill -l BUS)))
}

@test "libtimed exports what its headers declare, all in the manual, and needs no Open MPI" {
    nm -D --defined-only "$STAGED_LIBDIR/libtimed.so" | cut -d' ' -f3 | sort >exported
    grep -h ^TIMED_API "$(pkg-config --variable includedir timed)"/timed*.h |
        grep -o 'timed_[a-z_]*(' | tr -d '(' | sort | diff - exported
    while read -r name; do
        grep -qw "$name" "$STAGED_MANDIR/man3/timed.3"
    done <exported
    run -0 ldd "$STAGED_LIBDIR/libtimed.so"
    [[ $output != *libmpi* && $output != *libopen-pal* ]]
}
