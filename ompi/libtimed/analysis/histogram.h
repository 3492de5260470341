/* A log-linear histogram of nanoseconds: fixed in size, whatever it is given. */
#ifndef TIMED_HISTOGRAM_H
#define TIMED_HISTOGRAM_H

#include <stdint.h>

/* Each power of two is cut into 16 buckets. Values from 2^42 ns (73 minutes) share the last. */
enum {
    HISTOGRAM_STEP_BITS = 4,
    HISTOGRAM_RANGE_BITS = 42,
    HISTOGRAM_BUCKETS = (HISTOGRAM_RANGE_BITS - HISTOGRAM_STEP_BITS + 1) << HISTOGRAM_STEP_BITS,
};

/* All zeros is an empty one. It takes 5 kB. */
typedef struct {
    uint64_t count;
    double sum_ns;
    int64_t min_ns;
    int64_t max_ns;
    uint64_t buckets[HISTOGRAM_BUCKETS];
} timed_histogram_t;

/* A negative value counts as 0. */
void timed_histogram_add(timed_histogram_t *histogram, int64_t value_ns);

void timed_histogram_merge(timed_histogram_t *into, const timed_histogram_t *from);

/*
 * The least value that `percent` of the values do not exceed, to within 1 part in 32; the extremes
 * are exact. It is 0 for an empty histogram.
 */
int64_t timed_histogram_percentile(const timed_histogram_t *histogram, double percent);

#endif
