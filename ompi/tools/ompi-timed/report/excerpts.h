/*
 * Keeps events in bounded memory. While they fit, all are kept. After that, those are kept that
 * touch an excerpt: the first `width_ns` of every `period_ns`. Both only ever change so that fewer
 * instants lie in an excerpt, and so each excerpt is complete.
 */
#ifndef REPORT_EXCERPTS_H
#define REPORT_EXCERPTS_H

#include <stddef.h>
#include <stdint.h>

#define EVENT_FIELDS 11

/* Instants count from the start of the first excerpt. */
typedef struct {
    int64_t from_ns;
    int64_t to_ns;
    int64_t fields[EVENT_FIELDS];
    size_t field_count;
} event_t;

/* Set `limit`, and zero the rest. */
typedef struct {
    size_t limit; /* On the number of fields in all. */
    size_t fields;
    event_t *events;
    size_t count;
    size_t room;
    int64_t period_ns; /* 0 while all are kept. */
    int64_t width_ns;
    int64_t latest_ns;
} excerpts_t;

void excerpts_add(excerpts_t *excerpts, const event_t *event);

void excerpts_clear(excerpts_t *excerpts);

#endif
