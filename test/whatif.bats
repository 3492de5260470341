#!/usr/bin/env bats
# whatif and the efficiencies, on the recordings that whatif/record makes and on generated ones.
# shellcheck disable=SC2016 # jq has variables of its own.

load helpers

setup_file() {
    tar -xf "$TIMED_SOURCE/test/fixtures/whatif.tar.xz" -C "$BATS_FILE_TMPDIR"
}

setup() {
    needs jq
    cd "$BATS_FILE_TMPDIR" || return
}

# predicts FILTER ARGUMENT...: it is true of the answer.
predicts() {
    local answer
    answer=$(ompi-timed whatif --quiet --format json "${@:2}") || return
    jq -e "$1" <<<"$answer" >/dev/null || { echo "Not true of ${*:2}: $1 $answer" && false; }
}

# efficient FILTER ARGUMENT...: it is true of the report's efficiencies.
efficient() {
    local answer
    answer=$(ompi-timed report --quiet --format json "${@:2}" | jq .efficiency) || return
    jq -e "$1" <<<"$answer" >/dev/null || { echo "Not true of ${*:2}: $1 $answer" && false; }
}

@test "predictions are within a tenth of what the jobs took on those networks" {
    is "$(wc -l <truths)" 20
    while read -r name option value ns; do
        # libfabric's first transfer can stall for 40 ms, which only the range allows for.
        error=0.1
        [[ $name != cm ]] || error=0.5
        predicts "((.predicted_ns - .start_stop_ns) / $ns - 1 | fabs) < $error
            and .low_ns - .start_stop_ns < $ns * 1.02 and $ns < .high_ns - .start_stop_ns" \
            "$name" "$option" "$value"
    done <truths
}

@test "the measured network gives the measured time, which is the report's" {
    for name in large shared ucx stream; do
        efficiency=$(ompi-timed report "$name" --quiet --format json | jq -c .efficiency)
        predicts "($efficiency) as \$report | .measured_ns == \$report.measured_ns
            and .ideal_ns == \$report.ideal_ns and .predicted_ns == .measured_ns
            and (.replayed_ns / .measured_ns - 1 | fabs) < 0.02" "$name"
    done
}

@test "rate and burst are found without the shaper's settings, or said to be open" {
    predicts '.measured_network | (.slowest_bit_s / 150e6 - 1 | fabs) < 0.05
        and .burst_bytes > 28000 and .burst_bytes < 52000' mixed
    predicts '.measured_network.burst_bytes == 0 and (.doubts | any(test("too alike")))' \
        alike --bandwidth 50mbit
}

@test "latency is tolerated where work hides it, and not by a chain of round trips" {
    predicts '.latency_tolerance[2] | .percent == 10 and .added_ns > 3e6' hidden
    ns=$(ompi-timed whatif small --quiet --format json | jq '.latency_tolerance[2].added_ns')
    ((ns < 400000))
    predicts '(.predicted_ns / .measured_ns - 1.1 | fabs) < 0.01' small --latency "+${ns}ns"
}

@test "polls after which the program goes on are work, and that is said" {
    predicts '.ideal_ns > 0.9 * .measured_ns and (.doubts | any(test("not to wait for")))' \
        stream --latency +2ms
    for name in test probe; do
        predicts '.ideal_ns < 0.6 * .measured_ns' "$name"
    done
}

@test "no link is faster than the cores can drive it" {
    predicts '.measured_network.core_bit_s as $core
        | .predicted_ns - .ideal_ns > 10 * 200000 * 8e9 / $core' large --bandwidth 100Tbit --latency 0
}

@test "the efficiencies tell transfer from turns and from imbalance" {
    efficient '.transfer < 0.6 and .serialisation > 0.97 and .load_balance > 0.97' large
    efficient '(.serialisation - 0.5 | fabs) < 0.03 and .load_balance > 0.97' probe
    efficient '.transfer > 0.95 and .parallel > 0.95' overlap
    efficient '(.load_balance * .serialisation * .transfer - .parallel | fabs) < 1e-4' shared
    "$TIMED_BUILD/test/fake/steps" "$BATS_TEST_TMPDIR/uneven" ranks=4 work=10000 heavy=2 extra=10000
    efficient '(.load_balance - 0.625 | fabs) < 0.01' "$BATS_TEST_TMPDIR/uneven"
}

@test "a span is predicted by itself" {
    predicts '.measured_ns == 1e8 and (.predicted_ns / 1.95e8 - 1 | fabs) < 0.1' \
        large --since 50ms --until 150ms --bandwidth 50mbit
}

@test "what cannot be replayed is refused by its reason, and has no ideal time" {
    run -1 ompi-timed whatif window --bandwidth 2x
    [[ $output == *'cannot predict this run: the ranks waited mostly for what shows no messages'* ]]
    efficient '.ideal_ns == null and .transfer == null and .load_balance > 0' window
    run -1 ompi-timed whatif large/*/0.timed
    [[ $output == *"some of the job's ranks are missing"* ]]
    efficient '.load_balance == null' large/*/0.timed
    "$TIMED_BUILD/test/fake/generate" "$BATS_TEST_TMPDIR/tiny" 2 2 100
    run -1 ompi-timed whatif "$BATS_TEST_TMPDIR/tiny" --bandwidth 2x
    [[ $output == *'give a rate in place of a factor'* ]]
}

@test "a run that broke off is predicted only before that" {
    "$TIMED_BUILD/test/fake/steps" "$BATS_TEST_TMPDIR/dead" ranks=2 steps=500 work=1000
    truncate -s -1 "$BATS_TEST_TMPDIR"/dead/*/1.timed
    run -1 ompi-timed whatif "$BATS_TEST_TMPDIR/dead"
    [[ $output == *'broke off, so choose a span before that with --until'* ]]
    predicts '.predicted_ns == .measured_ns' "$BATS_TEST_TMPDIR/dead" --until 50ms
}

@test "waits that show no messages are not said to be beyond a network's help" {
    "$TIMED_BUILD/test/fake/steps" "$BATS_TEST_TMPDIR/offloaded" hosts=2 heavy=2 extra=2000
    run -0 ompi-timed whatif "$BATS_TEST_TMPDIR/offloaded" --quiet
    [[ $output == *'Faster messages could save'*'Doubt:'*'waiting for what shows'*'grow too.'* ]]
}

@test "the text gives the answer, its range and the tolerance" {
    run -0 ompi-timed whatif large --quiet --bandwidth 50mbit
    [[ ${lines[0]} == 'On that network the run would take 3'??' ms instead of 2'??' ms, 9'?' % more.' ]]
    [[ $output == *'150 Mbit/s'*'50.0 Mbit/s'*'How sure: expect'*'grows by 1 % at +'* ]]
    run -0 ompi-timed whatif large --quiet
    [[ ${lines[0]} == 'No network could save more than 4'?' % of'* ]]
    "$TIMED_BUILD/test/fake/generate" "$BATS_TEST_TMPDIR/one" 2 1 100
    run -0 ompi-timed whatif "$BATS_TEST_TMPDIR/one" --quiet --latency 1ms
    [[ $output == 'No message went between hosts'* ]]
    run -1 bash -c 'ompi-timed whatif large >/dev/full'
}

@test "rates and latencies are read as people type them, or refused by name" {
    expected=$(ompi-timed whatif large --quiet --bandwidth 1200mbit)
    for rate in ' 1.2 Gbit/s ' 1.2GBIT 1.2Gb/s 1200Mbps 1.2GbE 150MB/s 8x '8 X'; do
        is "$(ompi-timed whatif large --quiet --bandwidth "$rate")" "$expected"
    done
    is "$(ompi-timed whatif large --quiet --latency ' + 1 MS')" \
        "$(ompi-timed whatif large --quiet --latency +1000us)"
    for rate in 25 0gbit -1gbit 1e9bit fast 0x 1bit nanG ''; do
        run -2 ompi-timed whatif large --bandwidth "$rate"
        [[ $output == *--bandwidth* ]]
    done
    for rate in 25G '25 g' 25gb/s 25gbps 25GBPS; do
        run -2 ompi-timed whatif large --bandwidth "$rate"
        [[ $output == *"'$rate' could be bits or bytes: write 25Gbit or 25GB/s."* ]]
    done
    run -1 ompi-timed whatif large --latency 1000000h
    [[ $output == *'would take years'* ]]
    for time in 5 -5us ++5us + 0x soon; do
        run -2 ompi-timed whatif large --latency "$time"
        [[ $output == *--latency* ]]
    done
}
