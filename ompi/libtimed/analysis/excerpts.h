/*
 * Keeps events in bounded memory. While they fit, all are kept. After that, those are kept that
 * touch an excerpt: the first `width_ns` of every `period_ns`. Both only ever change so that fewer
 * instants lie in an excerpt, and so each excerpt is complete.
 */
#ifndef TIMED_EXCERPTS_H
#define TIMED_EXCERPTS_H

#include <timed.h>

/* Set `limit`, and zero the rest. */
typedef struct {
    size_t limit; /* On the number of fields in all. */
    size_t fields;
    timed_event_t *events;
    size_t count;
    size_t room;
    int64_t period_ns; /* 0 while all are kept. */
    int64_t width_ns;
    int64_t latest_ns;
} timed_excerpts_t;

/* Instants count from the start of the first excerpt. Returns false without memory. */
bool timed_excerpts_add(timed_excerpts_t *excerpts, const timed_event_t *event);

void timed_excerpts_clear(timed_excerpts_t *excerpts);

#endif
