/* Sums over time in a fixed number of bins, which widen as the run goes on. */
#ifndef TIMED_SERIES_H
#define TIMED_SERIES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Instants count from the series' own start. Set `count` to a power of two, and zero the rest. */
typedef struct {
    double *bins; /* NULL while it is empty. */
    size_t count;
    int shift; /* A bin is 2^shift ns wide. */
} timed_series_t;

/* Widens the bins until they hold this instant. These three return false without memory. */
bool timed_series_reach(timed_series_t *series, int64_t at_ns);

bool timed_series_add(timed_series_t *series, int64_t at_ns, double amount);

/* Adds to each bin `weight` times the nanoseconds of the span that lie in it. */
bool timed_series_spread(timed_series_t *series, int64_t from_ns, int64_t to_ns, double weight);

void timed_series_clear(timed_series_t *series);

#endif
