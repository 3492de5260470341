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
    int64_t newest_ns; /* When the latest data that it received was sent, or 0. */
    int64_t sent_ns;   /* When it began its first send, or 0. */
    uint32_t group;
    uint32_t comm_id; /* Only if it waits for its communicator's other members. */
    timed_role_t role;
    bool has_messages; /* It is a collective whose messages were seen. */
    bool is_blind;     /* One of its messages has another end that was not recorded. */
    bool after_loss;   /* Calls between the one before and this one may have been lost. */
} timed_past_call_t;

/* A zeroed one is empty. */
typedef struct {
    timed_past_call_t *calls; /* The oldest first. */
    size_t count;
    size_t room;
    int64_t inside_ns; /* In all calls. */
    bool has_forgotten;
} timed_history_t;

/* Calls are added as they return, and must not overlap. Returns false without memory. */
bool timed_history_add(timed_history_t *history, timed_past_call_t call);

/* Returns the last call that had begun by then, or NULL. */
timed_past_call_t *timed_history_begun_by(const timed_history_t *history, int64_t at_ns);

/* Returns the call that was under way, or NULL. */
timed_past_call_t *timed_history_at(const timed_history_t *history, int64_t at_ns);

/* The part of a span that was spent outside MPI. What has been forgotten counts as inside. */
int64_t timed_history_outside_ns(const timed_history_t *history, int64_t from_ns, int64_t to_ns);

/* Forgets the calls before the last that had begun by then. */
void timed_history_forget(timed_history_t *history, int64_t at_ns);

void timed_history_clear(timed_history_t *history);

/*
 * Gives an array room for `count` items, and takes back what it has far too much. Returns it, or
 * NULL without memory, when it is as it was.
 */
void *timed_history_fit(void *items, size_t *room, size_t count, size_t item_bytes);

#endif
