/* What each host's rails carried, how fast, and when they were free. */
#ifndef REPORT_RAILS_H
#define REPORT_RAILS_H

#include "run.h"

/* Learns from the ranks' routes which rails there are, and where. */
void rails_open(run_t *run);

void rails_add_fragment(run_t *run, const timed_fragment_t *fragment);

void rails_add_gap(run_t *run, const timed_gap_t *gap);

/* After the last row. */
void rails_finish(run_t *run);

/* In bytes a nanosecond, or 0 if it never had enough to send at once for that to show. */
double rail_rate(const rail_t *rail);

/* The time in gaps of the given class and longer ones. */
int64_t rail_idle_ns(const rail_t *rail, int from_class);

json_t *rails_describe(const run_t *run);

#endif
