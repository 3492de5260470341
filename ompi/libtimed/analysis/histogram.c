#include "histogram.h"

#include <math.h>
#include <sys/param.h>

#define STEPS (1U << HISTOGRAM_STEP_BITS)

static unsigned bucket_of(uint64_t value_ns)
{
    if (value_ns < STEPS) {
        return (unsigned) value_ns;
    }
    const unsigned shift = 63U - (unsigned) __builtin_clzll(value_ns) - HISTOGRAM_STEP_BITS;
    return MIN(shift * STEPS + (unsigned) (value_ns >> shift), HISTOGRAM_BUCKETS - 1U);
}

static int64_t middle_of(unsigned bucket)
{
    const unsigned shift = bucket < STEPS ? 0 : bucket / STEPS - 1;
    return (int64_t) (((uint64_t) (bucket - shift * STEPS) << shift) + (1ULL << shift) / 2);
}

static void widen(timed_histogram_t *histogram, int64_t min_ns, int64_t max_ns)
{
    histogram->min_ns = 0 == histogram->count ? min_ns : MIN(histogram->min_ns, min_ns);
    histogram->max_ns = MAX(histogram->max_ns, max_ns);
}

void timed_histogram_add(timed_histogram_t *histogram, int64_t value_ns)
{
    value_ns = MAX(value_ns, 0);
    widen(histogram, value_ns, value_ns);
    histogram->count++;
    histogram->sum_ns += (double) value_ns;
    histogram->buckets[bucket_of((uint64_t) value_ns)]++;
}

void timed_histogram_merge(timed_histogram_t *into, const timed_histogram_t *from)
{
    if (0 == from->count) {
        return;
    }
    widen(into, from->min_ns, from->max_ns);
    into->count += from->count;
    into->sum_ns += from->sum_ns;
    const unsigned last = bucket_of((uint64_t) from->max_ns);
    for (unsigned i = bucket_of((uint64_t) from->min_ns); i <= last; i++) {
        into->buckets[i] += from->buckets[i];
    }
}

int64_t timed_histogram_percentile(const timed_histogram_t *histogram, double percent)
{
    const double wanted = ceil(percent * (double) histogram->count / 100);

    if (wanted >= (double) histogram->count) {
        return histogram->max_ns;
    }
    if (wanted <= 1) {
        return histogram->min_ns;
    }
    unsigned bucket = bucket_of((uint64_t) histogram->min_ns);
    for (uint64_t seen = histogram->buckets[bucket]; (double) seen < wanted;) {
        seen += histogram->buckets[++bucket];
    }
    return MAX(histogram->min_ns, MIN(middle_of(bucket), histogram->max_ns));
}
