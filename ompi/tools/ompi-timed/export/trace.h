/* What the formats share. A failure of the trace exits. */
#ifndef EXPORT_TRACE_H
#define EXPORT_TRACE_H

#include <timed.h>

/* Adds all of its reader's rows to a new trace. Returns 0, or the reader's error. */
int trace_read(timed_trace_t *trace);

/* Takes a track's next event, or returns NULL. Tracks must be read to their ends, in order. */
const timed_trace_event_t *trace_next(timed_trace_t *trace, uint32_t track);

/* Says what is missing from a rank's track, or returns NULL. The caller frees the result. */
char *trace_rank_caveat(const timed_trace_t *trace, int32_t rank);

/* Likewise for the whole trace. */
char *trace_caveat(const timed_trace_t *trace);

/* Each writes a trace to the target that has been chosen. Without libotf2, the second is NULL. */
void perfetto_write(timed_trace_t *trace);
void otf2_write(timed_trace_t *trace) __attribute__((weak));

#endif
