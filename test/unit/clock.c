#include "opal/timed/clock.h"
#include "test/unit/unit.h"

#define MS TIMED_NS_PER_MS
#define START_NS (1700000000 * TIMED_NS_PER_S)
#define HOUR_NS (3600 * TIMED_NS_PER_S)

/* A machine whose counter makes 2.5 cycles a nanosecond, unless a test disturbs it. */
static timed_clock_t clock_;
static uint64_t cycles;
static int64_t now_ns;

static void run_for(int milliseconds, uint64_t cycles_per_ms)
{
    for (int i = 0; i < milliseconds; i++) {
        cycles += cycles_per_ms;
        now_ns += MS;
        timed_clock_anchor(&clock_, cycles, now_ns);
    }
}

static void start(int milliseconds)
{
    clock_ = (timed_clock_t){0};
    cycles = UINT64_C(1) << 50;
    now_ns = START_NS;
    timed_clock_anchor(&clock_, cycles, now_ns);
    run_for(milliseconds, 2500000);
}

/* The error at the very end of the anchor's life, or 0 if the counter is not in use. */
static int64_t worst_error_ns(uint64_t cycles_per_ms)
{
    timed_clock_t copy = clock_;
    if (0 == copy.valid_cycles) {
        return 0;
    }
    uint64_t later = copy.valid_cycles - 1;
    int64_t true_ns = now_ns + (int64_t) ((double) later * MS / (double) cycles_per_ms);
    return llabs(timed_clock_scale(&copy, cycles + later) - true_ns);
}

static void the_counter_serves_only_once_its_rate_is_known(void)
{
    start(19);
    EQUAL(0, clock_.valid_cycles);
    run_for(21, 2500000);
    CU_ASSERT(llabs((int64_t) clock_.valid_cycles - 2500000) <= 1);
    EQUAL(now_ns, timed_clock_scale(&clock_, cycles));
    CU_ASSERT(worst_error_ns(2500000) <= 1);
}

static void the_fastest_slewing_costs_under_a_microsecond(void)
{
    start(100);
    for (int i = 0; i < 100; i++) {
        run_for(1, 2501250); /* 500 ppm */
        CU_ASSERT(clock_.valid_cycles > 0);
        CU_ASSERT(worst_error_ns(2501250) < 1000);
    }
    CU_ASSERT(worst_error_ns(2501250) <= 1);
}

static void a_new_anchor_never_turns_the_clock_back(void)
{
    start(40);
    int64_t before_ns = timed_clock_scale(&clock_, cycles + 2000000);
    timed_clock_anchor(&clock_, cycles + 2000000, before_ns - 400);
    EQUAL(before_ns, timed_clock_scale(&clock_, cycles + 2000100));
    CU_ASSERT(llabs(timed_clock_scale(&clock_, cycles + 2002500) - (before_ns + 600)) <= 1);
}

static void a_long_silence_keeps_the_rate(void)
{
    start(40);
    cycles += HOUR_NS / 2 * 5;
    now_ns += HOUR_NS;
    run_for(1, 2500000);
    CU_ASSERT(clock_.valid_cycles > 0);
    CU_ASSERT(worst_error_ns(2500000) <= 1);
}

/* The counter jumps, and CLOCK_MONOTONIC does not. */
static void survive_a_jump(int after_ms, int64_t jump_cycles)
{
    int64_t worst_ns = 0;
    start(after_ms);
    cycles += jump_cycles;
    for (int i = 0; i < 100; i++) {
        run_for(1, 2500000);
        int64_t error_ns = worst_error_ns(2500000);
        worst_ns = error_ns > worst_ns ? error_ns : worst_ns;
    }
    EQUAL(0, worst_ns / 1000);
    CU_ASSERT(clock_.valid_cycles > 0);
}

static void a_suspension_does_not_spoil_the_rate(void)
{
    survive_a_jump(10, HOUR_NS);
    survive_a_jump(50, HOUR_NS);
    survive_a_jump(50, -(INT64_C(1) << 49));
}

static void the_real_clock_is_monotonic_and_reads_as_unix_time(void)
{
    for (int one_thread = 0; one_thread < 2; one_thread++) {
        timed_clock_t real;
        int64_t last_ns = 0, backwards = 0, astray = 0;
        timed_clock_init(&real, one_thread);
        EQUAL(timed_clock_wall_offset_ns(), real.epoch_offset_ns);
        for (int i = 0; i < 1000000; i++) {
            int64_t before_ns = timed_clock_read_ns(CLOCK_REALTIME);
            int64_t read_ns = timed_clock_now_ns(&real);
            int64_t after_ns = timed_clock_read_ns(CLOCK_REALTIME);
            backwards += read_ns < last_ns;
            astray += read_ns < before_ns - 2000 || read_ns > after_ns + 2000;
            last_ns = read_ns;
        }
        EQUAL(0, backwards);
        EQUAL(0, astray);
    }
}

static int64_t convert(const timed_wall_t *wall, int64_t stamp_ns)
{
    return timed_wall_convert(wall, stamp_ns, START_NS, START_NS + 10 * MS);
}

static void a_stamp_must_lie_between_its_bounds(void)
{
    const timed_wall_t wall = {0};
    EQUAL(START_NS, convert(&wall, START_NS));
    EQUAL(START_NS + 10 * MS, convert(&wall, START_NS + 10 * MS));
    EQUAL(0, convert(&wall, START_NS - 1));
    EQUAL(0, convert(&wall, START_NS + 10 * MS + 1));
}

static void stamps_from_both_sides_of_a_step_land_on_the_timeline(void)
{
    for (int64_t step_ns = -HOUR_NS; step_ns <= HOUR_NS; step_ns += 2 * HOUR_NS) {
        timed_wall_t wall = {0};
        timed_wall_update(&wall, -step_ns);
        timed_wall_update(&wall, -step_ns); /* No news: the earlier shift must stay. */
        EQUAL(START_NS + MS, convert(&wall, START_NS + MS));
        EQUAL(START_NS + 2 * MS, convert(&wall, START_NS + 2 * MS + step_ns));
    }
}

static void a_stamp_that_fits_both_sides_of_a_step_is_not_guessed(void)
{
    timed_wall_t wall = {0};
    timed_wall_update(&wall, -MS);
    EQUAL(0, convert(&wall, START_NS + 5 * MS));
    EQUAL(START_NS + 10 * MS, convert(&wall, START_NS + 11 * MS));
}

CU_TestInfo unit_tests[] = {
    TEST(the_counter_serves_only_once_its_rate_is_known),
    TEST(the_fastest_slewing_costs_under_a_microsecond),
    TEST(a_new_anchor_never_turns_the_clock_back),
    TEST(a_long_silence_keeps_the_rate),
    TEST(a_suspension_does_not_spoil_the_rate),
    TEST(the_real_clock_is_monotonic_and_reads_as_unix_time),
    TEST(a_stamp_must_lie_between_its_bounds),
    TEST(stamps_from_both_sides_of_a_step_land_on_the_timeline),
    TEST(a_stamp_that_fits_both_sides_of_a_step_is_not_guessed),
    CU_TEST_INFO_NULL,
};
