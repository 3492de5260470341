/* A rank's latest calls, to tell what it was doing at an instant. */
#ifndef TIMED_HISTORY_H
#define TIMED_HISTORY_H

#include <timed.h>

typedef struct {
    int64_t begin_ns;
    int64_t end_ns;
    int64_t before_ns; /* The rank's time in all earlier calls. */
    /* The span whose waiting has been given a cause, so that none is counted twice. */
    int64_t claimed_from_ns;
    int64_t claimed_to_ns;
    uint32_t group;
    timed_role_t role;
} timed_past_call_t;

/* Set `limit` to a power of two, and zero the rest. Beyond the limit, the oldest are forgotten. */
typedef struct {
    timed_past_call_t *calls;
    size_t limit;
    size_t room;
    size_t added;
    int64_t inside_ns; /* In all calls. */
} timed_history_t;

/* Calls are added as they return, and must not overlap. Returns false without memory. */
bool timed_history_add(timed_history_t *history, timed_past_call_t call);

/* Returns the call that was under way, or NULL. */
timed_past_call_t *timed_history_at(const timed_history_t *history, int64_t at_ns);

/* The part of a span that was spent outside MPI. What has been forgotten counts as inside. */
int64_t timed_history_outside_ns(const timed_history_t *history, int64_t from_ns, int64_t to_ns);

void timed_history_clear(timed_history_t *history);

#endif
