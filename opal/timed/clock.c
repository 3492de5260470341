#include "opal/timed/clock.h"

#include <stdio.h>
#include <string.h>

#define ANCHOR_LIFE_NS TIMED_NS_PER_MS
#define RATE_SPAN_NS (20 * TIMED_NS_PER_MS)

/* A pair of readings further apart than this was interrupted, and would be a poor anchor. */
#define MAX_ANCHOR_CYCLES 1000

int64_t timed_clock_wall_offset_ns(void)
{
    /* The coarse clocks advance together at each tick, and stand still in between. */
    for (;;) {
        int64_t monotonic_ns = timed_clock_read_ns(CLOCK_MONOTONIC_COARSE);
        int64_t wall_ns = timed_clock_read_ns(CLOCK_REALTIME_COARSE);
        if (timed_clock_read_ns(CLOCK_MONOTONIC_COARSE) == monotonic_ns) {
            return wall_ns - monotonic_ns;
        }
    }
}

void timed_wall_update(timed_wall_t *wall, int64_t shift_ns)
{
    if (shift_ns != wall->shift_ns) {
        wall->earlier_shift_ns = wall->shift_ns;
        wall->shift_ns = shift_ns;
    }
}

int64_t timed_wall_convert(const timed_wall_t *wall, int64_t stamp_ns, int64_t earliest_ns,
                           int64_t latest_ns)
{
    int64_t after_ns = stamp_ns + wall->shift_ns;
    int64_t before_ns = stamp_ns + wall->earlier_shift_ns;
    bool after_fits = earliest_ns <= after_ns && after_ns <= latest_ns;
    bool before_fits = before_ns != after_ns && earliest_ns <= before_ns && before_ns <= latest_ns;

    if (after_fits == before_fits) {
        return 0;
    }
    return after_fits ? after_ns : before_ns;
}

/* The kernel keeps the counter as its source only while it is steady and alike on all cores. */
static bool kernel_trusts_cycles(void)
{
    char source[16] = "";
    FILE *file = fopen("/sys/devices/system/clocksource/clocksource0/current_clocksource", "re");
    if (NULL == file) {
        return false;
    }
    bool trusted = NULL != fgets(source, sizeof(source), file) && 0 == strcmp("tsc\n", source);
    (void) fclose(file);
    return trusted;
}

void timed_clock_init(timed_clock_t *clock, bool one_thread)
{
    *clock = (timed_clock_t){.epoch_offset_ns = timed_clock_wall_offset_ns(),
                             .use_cycles = one_thread && kernel_trusts_cycles(),
                             .has_one_thread = one_thread};
}

void timed_clock_anchor(timed_clock_t *clock, uint64_t cycles, int64_t now_ns)
{
    bool has_base = 0 != clock->base_ns && cycles > clock->base_cycles;
    int64_t span_ns = now_ns - clock->base_ns;

    if (has_base && span_ns >= RATE_SPAN_NS) {
        double cycle_ns = (double) span_ns / (double) (cycles - clock->base_cycles);
        uint64_t scale = (uint64_t) (cycle_ns * 0x1p32);
        /* A rate serves once it has been seen twice, as one span may hold a suspension. */
        bool steady
            = scale < clock->scale + clock->scale / 1000 && clock->scale < scale + scale / 1000;
        clock->valid_cycles = steady ? (uint64_t) (ANCHOR_LIFE_NS / cycle_ns) : 0;
        clock->scale = scale;
    }
    if (!has_base || span_ns >= RATE_SPAN_NS) {
        clock->base_cycles = cycles;
        clock->base_ns = now_ns;
    }
    clock->anchor_cycles = cycles;
    clock->anchor_ns = now_ns;
}

__attribute__((noinline)) int64_t timed_clock_slow_ns(timed_clock_t *clock)
{
#ifdef __x86_64__
    if (clock->use_cycles) {
        uint64_t before = __builtin_ia32_rdtsc();
        int64_t now_ns = timed_clock_exact_ns(clock);
        uint64_t took = __builtin_ia32_rdtsc() - before;
        if (took < MAX_ANCHOR_CYCLES) {
            timed_clock_anchor(clock, before + took / 2, now_ns);
        }
        clock->last_ns = now_ns > clock->last_ns ? now_ns : clock->last_ns;
        return clock->last_ns;
    }
#endif
    if (clock->has_one_thread) {
        return clock->last_ns = timed_clock_exact_ns(clock);
    }
    return timed_clock_exact_ns(clock);
}
