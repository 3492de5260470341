#!/usr/bin/env bats
# Bash completion, as installed, under the bash-completion package.

load helpers
load fake/helpers

LIBRARY=/usr/share/bash-completion/bash_completion

# offers LINE: what Tab offers at the end of `ompi-timed LINE`, sorted, on one line.
offers() {
    # shellcheck disable=SC2016
    COMP_LINE="ompi-timed $1" XDG_DATA_DIRS=${STAGED_MANDIR%/*} bash -c '
        source "$0"
        __load_completion ompi-timed
        compopt() { :; } # It works only while readline is asking.
        read -ra COMP_WORDS <<<"${COMP_LINE/=/ = }"
        [[ $COMP_LINE != *" " ]] || COMP_WORDS+=("")
        COMP_POINT=${#COMP_LINE} COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
        _ompi_timed ompi-timed
        printf "%s\n" "${COMPREPLY[@]}" | LC_ALL=C sort -u | paste -sd " "' "$LIBRARY"
}

# gives LINE EXPECTED
gives() {
    diff <(echo "$2") <(offers "$1")
}

setup_file() {
    [[ -f $LIBRARY ]] || lacking "bash-completion is not installed"
}

@test "commands are completed" {
    gives 'e' 'env export'
    gives 'help fr' fragments
    gives '--' '--help --version'
    gives 'nonsense --' ''
}

@test "every command is offered, with every option that its source has" {
    sources=$(grep -rl '^const command_t' "$TIMED_SOURCE/ompi/tools/ompi-timed" --include '*.c')
    # shellcheck disable=SC2086
    gives '' "$(sed -n 's/^const command_t \(.*\)_command.*/\1/p' $sources | tr _ - | LC_ALL=C sort | paste -sd ' ')"
    for source in $sources; do
        [[ $(grep -c '^const command_t' "$source") == 1 ]] || continue
        command=$(sed -n 's/^const command_t \(.*\)_command.*/\1/p' "$source" | tr _ -)
        offered=" $(offers "$command --") "
        while read -r option; do
            [[ $offered == *" --$option "* ]] || { echo "$command lacks --$option" && false; }
        done < <(grep -o '{"[a-z-]*", [a-z]*_argument' "$source" | cut -d '"' -f 2)
    done
    gives 'messages --f' '--follow --format'
}

@test "an option's words are completed" {
    gives 'messages --format ' 'csv jsonl table'
    gives 'export --format=' 'otf2 perfetto'
    gives 'fragments --class c' control
    gives 'messages --rank ' ''
}

@test "paths are completed where they are taken" {
    mkdir run1
    touch run1.json
    gives 'messages ru' 'run1 run1.json'
    gives 'messages --follow ru' 'run1 run1.json'
    gives 'clean --dir ru' run1
    gives 'export -o ru' 'run1 run1.json'
    gives 'clean ru' ''
}

@test "jobs are completed, and a ring's name runs nothing" {
    rank j1 0 keep
    rank j2 0 keep
    # shellcheck disable=SC2016
    rank '$(>ran)' 0 keep
    gives 'calls --job ' 'j1 j2 last'
    gives 'clean --job L' last
    "$TIMED_BUILD/test/fake/generate" run 2 1 2
    touch page.html
    gives 'report run -o page.html --job ' 'generated last'
    mv rings other
    gives 'calls --dir other --job j' 'j1 j2'
    [[ ! -e ran ]]
}
