/* A rank's latest calls, to tell what it was doing at an instant. */
#ifndef REPORT_HISTORY_H
#define REPORT_HISTORY_H

#include <timed.h>

typedef struct {
    int64_t begin_ns;
    int64_t end_ns;
    int64_t before_ns; /* The rank's time in all earlier calls. */
    /* The span whose waiting has been given a cause, so that none is counted twice. */
    int64_t claimed_from_ns;
    int64_t claimed_to_ns;
    uint32_t site;
    timed_role_t role;
} past_call_t;

/* Set `limit` to a power of two, and zero the rest. Beyond the limit, the oldest are forgotten. */
typedef struct {
    past_call_t *calls;
    size_t limit;
    size_t room;
    size_t added;
    int64_t end_ns;    /* Of the latest call. */
    int64_t inside_ns; /* In all calls. */
} history_t;

/* Calls are added as they return, and must not overlap. */
void history_add(history_t *history, past_call_t call);

/* Returns the call that was under way, or NULL. */
past_call_t *history_at(const history_t *history, int64_t at_ns);

/* The part of a span that was spent outside MPI. What has been forgotten counts as inside. */
int64_t history_outside_ns(const history_t *history, int64_t from_ns, int64_t to_ns);

void history_clear(history_t *history);

#endif
