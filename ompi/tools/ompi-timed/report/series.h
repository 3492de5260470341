/* Sums over time in a fixed number of bins, which widen as the run goes on. */
#ifndef REPORT_SERIES_H
#define REPORT_SERIES_H

#include <stddef.h>
#include <stdint.h>

/* Instants count from the series' own start. Set `count` to a power of two, and zero the rest. */
typedef struct {
    double *bins; /* NULL while it is empty. */
    size_t count;
    int shift; /* A bin is 2^shift ns wide. */
} series_t;

/* Widens the bins until they hold this instant. */
void series_reach(series_t *series, int64_t at_ns);

void series_add(series_t *series, int64_t at_ns, double amount);

/* Adds to each bin `weight` times the nanoseconds of the span that lie in it. */
void series_spread(series_t *series, int64_t from_ns, int64_t to_ns, double weight);

void series_clear(series_t *series);

#endif
