/*
 * The timeline: CLOCK_MONOTONIC plus the wall clock's offset from it at start-up. It reads as Unix
 * time and follows NTP's slewing, but not a step of the wall clock.
 */
#ifndef TIMED_CLOCK_H
#define TIMED_CLOCK_H

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#define TIMED_NS_PER_S INT64_C(1000000000)
#define TIMED_NS_PER_MS INT64_C(1000000)

static inline int64_t timed_timespec_ns(struct timespec time)
{
    return time.tv_sec * TIMED_NS_PER_S + time.tv_nsec;
}

static inline int64_t timed_clock_read_ns(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return timed_timespec_ns(time);
}

static inline int64_t timed_monotonic_ns(void)
{
    return timed_clock_read_ns(CLOCK_MONOTONIC);
}

/* CLOCK_REALTIME less CLOCK_MONOTONIC, exactly, so that all ranks of a host get one value. */
int64_t timed_clock_wall_offset_ns(void);

/* Brings the kernel's stamps, which are on the wall clock, onto the timeline. */
typedef struct {
    int64_t shift_ns;         /* The timeline less the wall clock. */
    int64_t earlier_shift_ns; /* The same before the wall clock's last step. */
} timed_wall_t;

/* Notes the present difference between the timeline and the wall clock. */
void timed_wall_update(timed_wall_t *wall, int64_t shift_ns);

/*
 * Converts a stamp that is known to lie between two instants. A step of the wall clock may have
 * come before or after it, so this returns 0 unless exactly one reading fits.
 */
int64_t timed_wall_convert(const timed_wall_t *wall, int64_t stamp_ns, int64_t earliest_ns,
                           int64_t latest_ns);

/*
 * A faster reading of the timeline for one thread: the cycle counter, scaled from the latest
 * anchor. Anchors are at most a millisecond old, which keeps it within 1 us under any slewing.
 */
typedef struct {
    uint64_t anchor_cycles;
    int64_t anchor_ns;
    uint64_t valid_cycles; /* How long the anchor serves; 0 until the rate is known. */
    uint64_t scale;        /* Nanoseconds a cycle, times 2^32. */
    uint64_t base_cycles;  /* The rate is measured from here. */
    int64_t base_ns;
    int64_t last_ns; /* No reading is before the one before it. */
    int64_t epoch_offset_ns;
    bool use_cycles;
    bool has_one_thread; /* Only then is last_ns kept. */
} timed_clock_t;

/* With `one_thread`, it uses the cycle counter if the kernel's own clock does. */
void timed_clock_init(timed_clock_t *clock, bool one_thread);

/* Takes a new anchor, and from time to time a new rate. */
void timed_clock_anchor(timed_clock_t *clock, uint64_t cycles, int64_t now_ns);

/* The reading for `cycles`, which must lie within the anchor's validity. */
static inline int64_t timed_clock_scale(timed_clock_t *clock, uint64_t cycles)
{
    int64_t now_ns
        = clock->anchor_ns + (int64_t) ((cycles - clock->anchor_cycles) * clock->scale >> 32);
    clock->last_ns = now_ns > clock->last_ns ? now_ns : clock->last_ns;
    return clock->last_ns;
}

/* The timeline, from any thread. */
static inline int64_t timed_clock_exact_ns(const timed_clock_t *clock)
{
    return timed_clock_read_ns(CLOCK_MONOTONIC) + clock->epoch_offset_ns;
}

int64_t timed_clock_slow_ns(timed_clock_t *clock);

/* The timeline. If the clock was made for one thread, only that thread may call this. */
static inline int64_t timed_clock_now_ns(timed_clock_t *clock)
{
#ifdef __x86_64__
    if (clock->use_cycles) {
        uint64_t cycles = __builtin_ia32_rdtsc();
        if (__builtin_expect(cycles - clock->anchor_cycles < clock->valid_cycles, 1)) {
            return timed_clock_scale(clock, cycles);
        }
    }
#endif
    return timed_clock_slow_ns(clock);
}

#endif
