/* Waiting on CLOCK_MONOTONIC. */
#ifndef TIMED_READER_SLEEP_H
#define TIMED_READER_SLEEP_H

#include "opal/timed/clock.h"

static inline int64_t timed_deadline_after(int64_t timeout_ns)
{
    const int64_t start_ns = timed_monotonic_ns();
    return timeout_ns < 0 || timeout_ns > INT64_MAX - start_ns ? INT64_MAX : start_ns + timeout_ns;
}

/* Sleeps until the earlier of two instants, or a signal. */
static inline void timed_sleep_until(int64_t due_ns, int64_t deadline_ns)
{
    const int64_t wake_ns = due_ns < deadline_ns ? due_ns : deadline_ns;
    const struct timespec wake = {wake_ns / TIMED_NS_PER_S, wake_ns % TIMED_NS_PER_S};

    /* A sleep until just now would still last the timer's slack, 50 us. */
    if (wake_ns > timed_monotonic_ns()) {
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &wake, NULL);
    }
}

#endif
