#!/usr/bin/env bats
# ompi-timed report --format text. Its recordings are described in diff/record.

load helpers
load fake/helpers

PATH=$TIMED_BUILD/test/fake:$PATH

setup_file() {
    tar -xf "$TIMED_SOURCE/test/fixtures/steps.tar.xz" -C "$BATS_FILE_TMPDIR"
    export RUNS=$BATS_FILE_TMPDIR
    unset COLUMNS NO_COLOR
}

# widest FILE: the columns of its longest line.
widest() {
    LC_ALL=C.UTF-8 wc -L <"$1"
}

# unwrapped FILE: its words on one line.
unwrapped() {
    tr -s ' \n' ' ' <"$1"
}

@test "one screen has the cause first, and all that the JSON says of it" {
    local name sentence
    for name in uneven lossy; do
        ompi-timed report "$RUNS/$name" --format text >out 2>said
        cat out
        [[ ! -s said ]]
        (($(wc -l <out) < 24 && $(widest out) <= 80))
        ompi-timed report "$RUNS/$name" --format json >out.json
        [[ $(sed -n 3p out) == "Problem ($(jq -r '.findings[0].kind' out.json)): "* ]]
        jq -r '(.findings[0] | .evidence[], .advice[]), .findings[].headline, .caveats[]' out.json >all
        while read -r sentence; do
            [[ $(unwrapped out) == *"$sentence"* ]]
        done <all
        grep -q "^Efficiency $(jq '100 * .efficiency.parallel | round' out.json)[.0-9]* %: load balance" out
        grep -q '^On an ideal network the run would take' out
    done
}

@test "the efficiencies in JSON multiply, and are null where they are unknown" {
    ompi-timed report "$RUNS/uneven" --format json | jq -e '.efficiency |
        .load_balance < 0.9 and .ideal_ns < .measured_ns and
        (.load_balance * .serialisation * .transfer - .parallel | fabs) < 0.001'
    rank j1 0 ranks=1 bypass=ucx keep
    ompi-timed report --format json |
        jq -e '.efficiency | [.load_balance, .serialisation, .transfer, .parallel, .ideal_ns] | all(. == null)'
}

@test "a run without a problem claims no more than was examined" {
    ompi-timed report "$RUNS/sound" --format text | grep -x 'No problem of 50 ms or more found.'

    ompi-timed report "$RUNS"/sound/*/0.timed --format text >out 2>said
    [[ ! -s said ]]
    grep -x 'No problem .*found, but this report is incomplete.' out
    grep '^Missing: Nothing was found of rank 1' out
    grep 'time on an ideal network are unknown' <(unwrapped out)

    rank j1 0 ranks=1 bypass=ucx keep
    ompi-timed report --format text >out
    grep '^No messages were observed' out
    run ! grep 'No problem' out
}

@test "the text is wrapped to the terminal, and only there has bold type" {
    ompi-timed report "$RUNS/uneven" --format TEXT -o - >plain
    run ! grep $'\e' plain
    local command="stty cols 44 -onlcr; ompi-timed report $RUNS/uneven --format text"
    TERM=xterm script -qec "$command" /dev/null </dev/null >bold
    grep -q $'^\e\\[1mProblem' bold
    TERM=xterm NO_COLOR=1 script -qec "$command" /dev/null </dev/null >narrow
    (($(widest narrow) <= 44))
    is "$(unwrapped narrow)" "$(unwrapped plain)"

    COLUMNS=44 ompi-timed report "$RUNS/uneven" --format text -o file >out 2>said
    cmp plain file
    [[ ! -s out ]]
    is "$(cat said)" "$(ompi-timed report "$RUNS/uneven" -o page.html 2>&1)"
}

@test "hostile names stay text, and within the width" {
    local name
    name=$(printf '\e[2J\n%%s%%n`\xff' && printf '日本%.0s' {1..6})
    rank j1 0 ranks=1 send=1 "host=$name" "program=$name"
    COLUMNS=20 ompi-timed report --format text >out
    run ! grep $'\e' out
    (($(widest out) <= 20))
    [[ $(tr -d ' \n' <out) == *'\x1b[2J\x0a%s%n`\xff日本日本'* ]]
}
