#include "series.h"

#include "../tool.h"

#include <stdlib.h>

void series_reach(series_t *series, int64_t at_ns)
{
    if (NULL == series->bins) {
        series->bins = must(calloc(series->count, sizeof(*series->bins)));
    }
    for (; at_ns >> series->shift >= (int64_t) series->count; series->shift++) {
        for (size_t i = 0; i < series->count; i++) {
            series->bins[i]
                = i < series->count / 2 ? series->bins[2 * i] + series->bins[2 * i + 1] : 0;
        }
    }
}

void series_add(series_t *series, int64_t at_ns, double amount)
{
    series_reach(series, at_ns);
    series->bins[at_ns < 0 ? 0 : at_ns >> series->shift] += amount;
}

void series_spread(series_t *series, int64_t from_ns, int64_t to_ns, double weight)
{
    series_reach(series, to_ns);
    for (int64_t at_ns = from_ns < 0 ? 0 : from_ns; at_ns < to_ns;) {
        const int64_t bin = at_ns >> series->shift;
        const int64_t edge_ns = (bin + 1) << series->shift;

        series->bins[bin] += weight * (double) ((edge_ns < to_ns ? edge_ns : to_ns) - at_ns);
        at_ns = edge_ns;
    }
}

void series_clear(series_t *series)
{
    free(series->bins);
    series->bins = NULL;
}
