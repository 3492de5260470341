#include "series.h"

#include <stdlib.h>

bool timed_series_reach(timed_series_t *series, int64_t at_ns)
{
    if (NULL == series->bins && NULL == (series->bins = calloc(series->count, sizeof(double)))) {
        return false;
    }
    for (; at_ns >> series->shift >= (int64_t) series->count; series->shift++) {
        for (size_t i = 0; i < series->count; i++) {
            series->bins[i]
                = i < series->count / 2 ? series->bins[2 * i] + series->bins[2 * i + 1] : 0;
        }
    }
    return true;
}

bool timed_series_add(timed_series_t *series, int64_t at_ns, double amount)
{
    if (!timed_series_reach(series, at_ns)) {
        return false;
    }
    series->bins[at_ns < 0 ? 0 : at_ns >> series->shift] += amount;
    return true;
}

bool timed_series_spread(timed_series_t *series, int64_t from_ns, int64_t to_ns, double weight)
{
    if (!timed_series_reach(series, to_ns)) {
        return false;
    }
    for (int64_t at_ns = from_ns < 0 ? 0 : from_ns; at_ns < to_ns;) {
        const int64_t bin = at_ns >> series->shift;
        const int64_t edge_ns = (bin + 1) << series->shift;

        series->bins[bin] += weight * (double) ((edge_ns < to_ns ? edge_ns : to_ns) - at_ns);
        at_ns = edge_ns;
    }
    return true;
}

void timed_series_clear(timed_series_t *series)
{
    free(series->bins);
    series->bins = NULL;
}
