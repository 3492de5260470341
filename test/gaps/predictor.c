/* The predictor on made-up programs. Each claim must hold for every one of many seeded runs. */
#include "gate/predictor.h"
#include "test/unit/unit.h"

#include <math.h>
#include <stdbool.h>

#define RUNS 20

enum {
    SEND = 1,
    REDUCE,
    BROADCAST,
    REDUCTIONS = 8,
};

typedef struct {
    timed_predictor_t *predictor;
    int number;
    int promises;
    int held;
    double idle_ns;
    double covered_ns;
} run_t;

static bool next_run(run_t *run)
{
    timed_predictor_free(run->predictor);
    *run = (run_t){.number = run->number + 1};
    if (run->number > RUNS) {
        return false;
    }
    REQUIRE(NULL != (run->predictor = timed_predictor_new()));
    return true;
}

static void start_counting(run_t *run)
{
    *run = (run_t){.predictor = run->predictor, .number = run->number};
}

static double uniform(double low, double high)
{
    return low + (high - low) * (1 + unit_random(1000000)) / 1e6;
}

static double jittered(double ms)
{
    return ms * uniform(0.9, 1.1);
}

/* Returns the promise, in milliseconds. */
static double gap(run_t *run, double ms)
{
    const int64_t length_ns = (int64_t) (ms * 1e6);
    const int64_t promised_ns = timed_predictor_promise(run->predictor);
    const bool held = 0 < promised_ns && promised_ns <= length_ns;

    run->promises += promised_ns > 0;
    run->held += held;
    run->idle_ns += (double) length_ns;
    run->covered_ns += held ? (double) promised_ns : 0;
    timed_predictor_learn(run->predictor, length_ns);
    return (double) promised_ns / 1e6;
}

/* The same calls each time, and then a gap. */
static double step(run_t *run, double ms)
{
    timed_predictor_note(run->predictor, 0, SEND, 1, 4096);
    for (int i = 0; i < REDUCTIONS; i++) {
        timed_predictor_note(run->predictor, 0, REDUCE, -1, 8);
    }
    return gap(run, ms);
}

static void steps(run_t *run, int count, const double *phases, int phase_count)
{
    for (int i = 0; i < count; i++) {
        step(run, jittered(phases[i % phase_count]));
    }
}
#define STEPS(run, count, ...)                                                                     \
    steps(run, count, (double[]){__VA_ARGS__}, sizeof((double[]){__VA_ARGS__}) / sizeof(double))

static void check(const run_t *run, int covered_percent, int line)
{
    const double covered = 100 * run->covered_ns / run->idle_ns;
    char text[128];

    (void) snprintf(text, sizeof(text), "in run %d, %d of %d held and covered %.1f %%", run->number,
                    run->held, run->promises, covered);
    CU_assertImplementation(run->held >= 0.95 * run->promises && covered >= covered_percent, line,
                            text, __FILE__, "", CU_FALSE);
}
#define HOLD_AND_COVER(run, percent) check(run, percent, __LINE__)

static void a_steady_gap_is_promised_soon_and_nearly_whole(void)
{
    for (run_t run = {0}; next_run(&run);) {
        EQUAL(0, step(&run, 40));
        for (int i = 1; i < 60; i++) {
            const double promised = step(&run, uniform(40, 40.1));
            CU_ASSERT(promised <= 40 && promised >= (i < 4 ? 0 : i < 20 ? 37 : 39));
        }
    }
}

static void phases_with_equal_calls_are_told_apart(void)
{
    static const double programs[][7] = {
        {20, 30}, {10, 40, 20}, {2, 20, 80}, {10, 10, 40}, {5, 30, 5, 15}, {8, 8, 25, 8, 50, 16},
    };
    for (size_t i = 0; i < sizeof(programs) / sizeof(programs[0]); i++) {
        int count = 0;
        while (0 != programs[i][count]) {
            count++;
        }
        for (run_t run = {0}; next_run(&run);) {
            steps(&run, 80 * count, programs[i], count);
            HOLD_AND_COVER(&run, 75);
        }
    }
}

/* The order is random, so only the call can tell. */
static void kind_peer_and_size_each_tell_phases_apart(void)
{
    for (int clue = 0; clue < 3; clue++) {
        for (run_t run = {0}; next_run(&run);) {
            for (int i = 0; i < 240; i++) {
                const unsigned phase = unit_random(3);
                timed_predictor_note(run.predictor, 0, 0 == clue ? SEND + phase : SEND,
                                     1 == clue ? (int32_t) phase : 1,
                                     (2 == clue ? 1024U << 2 * phase : 1024) + unit_random(500));
                gap(&run, jittered(5 << 2 * phase));
            }
            HOLD_AND_COVER(&run, 75);
        }
    }
}

/* The calls are alike, the order is random, and the other rank has the numbers the other way. */
static void the_site_alone_tells_phases_apart(void)
{
    for (run_t run = {0}; next_run(&run);) {
        for (int i = 0; i < 240; i++) {
            const unsigned phase = unit_random(3);
            for (int32_t turn = 0, rank = (int32_t) unit_random(2); turn < 2;
                 turn++, rank = !rank) {
                timed_predictor_note(run.predictor, rank, REDUCE, -1, 8);
                timed_predictor_note_site(run.predictor, rank, 0 == rank ? 1 + phase : 3 - phase,
                                          false);
            }
            gap(&run, jittered(5 << 2 * phase));
        }
        HOLD_AND_COVER(&run, 75);
    }
}

static void sites_that_come_once_do_not_push_out_a_frequent_one(void)
{
    for (run_t run = {0}; next_run(&run);) {
        for (unsigned i = 0; i < 400; i++) {
            timed_predictor_note(run.predictor, 0, REDUCE, -1, 8);
            timed_predictor_note_site(run.predictor, 0, 0 == i % 2 ? 1 : 1 + i, false);
            const double promised = gap(&run, 0 == i % 2 ? jittered(40) : uniform(0.5, 5));
            CU_ASSERT(0 == i % 2 || 0 == promised);
        }
        HOLD_AND_COVER(&run, 75);
    }
}

static void an_early_call_tells_whatever_the_order_of_ranks(void)
{
    for (run_t run = {0}; next_run(&run);) {
        for (int i = 0; i < 200; i++) {
            const unsigned phase = unit_random(2);
            int calls[4] = {0};
            for (int left = 4 * 30; left > 0;) {
                const int32_t rank = (int32_t) unit_random(4);
                if (calls[rank] < 30) {
                    const bool tells = 3 == rank && 0 == calls[rank] && 1 == phase;
                    timed_predictor_note(run.predictor, rank, tells ? BROADCAST : REDUCE, -1, 8);
                    calls[rank]++;
                    left--;
                }
            }
            gap(&run, jittered(1 == phase ? 50 : 10));
        }
        HOLD_AND_COVER(&run, 75);
    }
}

static void a_rare_long_gap_is_seen_coming(void)
{
    int seen = 0;

    for (run_t run = {0}; next_run(&run);) {
        for (int i = 0; i < 480; i++) {
            const bool is_long = 39 == i % 40;
            const double promised = step(&run, jittered(is_long ? 100 : 10));
            seen += i >= 280 && is_long && promised > 70;
        }
        HOLD_AND_COVER(&run, 75);
    }
    CU_ASSERT(seen >= 0.85 * 5 * RUNS);
}

/* A rank that loses its core between two calls leaves a gap, here in every fifth step. */
static void stray_gaps_do_not_break_the_rhythm(void)
{
    for (run_t run = {0}; next_run(&run);) {
        for (int i = 0; i < 450; i++) {
            timed_predictor_note(run.predictor, 0, SEND, 1, 4096);
            for (int j = 0; j < REDUCTIONS; j++) {
                if (0 == unit_random(5 * REDUCTIONS)) {
                    gap(&run, 0.1 * exp(uniform(0, 3)));
                }
                timed_predictor_note(run.predictor, 0, REDUCE, -1, 8);
            }
            gap(&run, jittered(10 << i % 3));
        }
        HOLD_AND_COVER(&run, 70);
    }
}

static double random_ms(int kind)
{
    return 0 == kind   ? uniform(0.1, 40)
           : 1 == kind ? 0.1 - 20 * log(uniform(0, 1))
                       : exp(uniform(0, 5));
}

/* The first few gaps may agree by chance, which nothing can tell from a pattern. */
static void random_gaps_get_no_promises(void)
{
    for (int variant = 0; variant < 6; variant++) {
        const int kind = variant % 3;
        int promises = 0;
        int broken = 0;
        for (run_t run = {0}; next_run(&run);) {
            for (int i = 0; i < 500; i++) {
                timed_predictor_note(run.predictor, 0, SEND, 1, 4096);
                timed_predictor_note_site(run.predictor, 0, variant / 3, false);
                step(&run, random_ms(kind));
            }
            promises += run.promises;
            broken += run.promises - run.held;
        }
        CU_ASSERT(promises <= RUNS * 500 / 200);
        /* A site's first gaps are trusted sooner. */
        CU_ASSERT(broken <= (variant < 3 ? RUNS / 4 : RUNS / 2));
    }
}

static void random_gaps_with_a_floor_are_promised_the_floor(void)
{
    for (run_t run = {0}; next_run(&run);) {
        for (int i = 0; i < 500; i++) {
            step(&run, uniform(10, 30));
        }
        HOLD_AND_COVER(&run, 30);
    }
}

static void only_the_phase_with_a_pattern_is_promised(void)
{
    int guesses = 0;

    for (run_t run = {0}; next_run(&run);) {
        for (int i = 0; i < 200; i++) {
            timed_predictor_note(run.predictor, 0, BROADCAST, 0, 8);
            guesses += gap(&run, random_ms(1)) > 1;
            step(&run, jittered(60));
        }
        HOLD_AND_COVER(&run, 55);
    }
    CU_ASSERT(guesses <= 0.02 * 200 * RUNS);
}

static void a_new_rhythm_is_followed(void)
{
    for (run_t run = {0}; next_run(&run);) {
        STEPS(&run, 200, 40);
        start_counting(&run);
        STEPS(&run, 10, 10);
        CU_ASSERT(run.promises - run.held <= 2);

        start_counting(&run);
        STEPS(&run, 100, 10);
        HOLD_AND_COVER(&run, 75);

        STEPS(&run, 30, 80, 25);
        start_counting(&run);
        STEPS(&run, 100, 80, 25);
        HOLD_AND_COVER(&run, 75);
    }
}

static void promises_stop_and_start_with_the_pattern(void)
{
    for (run_t run = {0}; next_run(&run);) {
        STEPS(&run, 300, 10, 40, 20);
        start_counting(&run);
        for (int i = 0; i < 300; i++) {
            step(&run, random_ms(1));
        }
        CU_ASSERT(run.promises - run.held <= 8);

        STEPS(&run, 60, 10, 40, 20);
        start_counting(&run);
        STEPS(&run, 150, 10, 40, 20);
        HOLD_AND_COVER(&run, 75);
    }
}

static void a_drift_is_followed(void)
{
    for (run_t run = {0}; next_run(&run);) {
        for (int i = 0; i < 300; i++) {
            step(&run, 40 * exp(-i / 100.0) * uniform(0.95, 1.05));
        }
        HOLD_AND_COVER(&run, 75);
    }
}

static void asking_changes_no_answer(void)
{
    run_t asked = {.predictor = timed_predictor_new()};
    run_t quiet = {.predictor = timed_predictor_new()};

    REQUIRE(NULL != asked.predictor && NULL != quiet.predictor);
    for (int i = 0; i < 1200; i++) {
        const double ms = jittered(10 << i % 3);
        (void) timed_predictor_promise(asked.predictor);
        CU_ASSERT(step(&asked, ms) == step(&quiet, ms));
    }
    HOLD_AND_COVER(&quiet, 80);
    timed_predictor_free(asked.predictor);
    timed_predictor_free(quiet.predictor);
}

static void the_place_in_the_rhythm_is_not_assumed_after_a_loss(void)
{
    for (run_t run = {0}; next_run(&run);) {
        STEPS(&run, 100, 40, 5);
        timed_predictor_break(run.predictor);
        CU_ASSERT(step(&run, 5) <= 5);
        start_counting(&run);
        STEPS(&run, 40, 40, 5);
        HOLD_AND_COVER(&run, 75);
    }
}

static void the_longest_gaps_do_not_overflow(void)
{
    run_t run = {.predictor = timed_predictor_new()};

    REQUIRE(NULL != run.predictor);
    for (int i = 0; i < 100; i++) {
        CU_ASSERT(timed_predictor_promise(run.predictor) >= (i < 10 ? 0 : INT64_MAX / 2));
        timed_predictor_learn(run.predictor, INT64_MAX);
    }
    timed_predictor_free(run.predictor);
}

CU_TestInfo unit_tests[] = {
    TEST(a_steady_gap_is_promised_soon_and_nearly_whole),
    TEST(phases_with_equal_calls_are_told_apart),
    TEST(kind_peer_and_size_each_tell_phases_apart),
    TEST(the_site_alone_tells_phases_apart),
    TEST(sites_that_come_once_do_not_push_out_a_frequent_one),
    TEST(an_early_call_tells_whatever_the_order_of_ranks),
    TEST(a_rare_long_gap_is_seen_coming),
    TEST(stray_gaps_do_not_break_the_rhythm),
    TEST(random_gaps_get_no_promises),
    TEST(random_gaps_with_a_floor_are_promised_the_floor),
    TEST(only_the_phase_with_a_pattern_is_promised),
    TEST(a_new_rhythm_is_followed),
    TEST(promises_stop_and_start_with_the_pattern),
    TEST(a_drift_is_followed),
    TEST(asking_changes_no_answer),
    TEST(the_place_in_the_rhythm_is_not_assumed_after_a_loss),
    TEST(the_longest_gaps_do_not_overflow),
    CU_TEST_INFO_NULL,
};
