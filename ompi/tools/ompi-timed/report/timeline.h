/* The timeline's lanes: the whole run in bins, and as much as fits event by event. */
#ifndef REPORT_TIMELINE_H
#define REPORT_TIMELINE_H

#include "../values.h"
#include "run.h"

/* What a lane shows. The page has these in the same order. */
typedef enum {
    MARK_CALL,
    MARK_LATE,  /* Part of a call: a wait for a rank that was outside MPI. */
    MARK_QUEUE, /* Part of a call: a wait for bytes in a socket's queue. */
    MARK_SENDING,
    MARK_GAP,
    MARKS,
} mark_kind_t;

typedef struct {
    mark_kind_t kind;
    int64_t from_ns;
    int64_t to_ns;
    uint32_t site; /* For the first three kinds, as is `peer`. */
    int32_t peer;
    uint64_t amount; /* Bytes, or for a gap the nanoseconds that were promised. */
} mark_t;

/* Gives lanes to the chosen ranks. Returns false if the run has none of them. */
bool timeline_open(run_t *run, const rank_set_t *chosen);

/* Returns the rail's lane, or NULL if the timeline leaves it out. */
struct lane *timeline_rail_lane(run_t *run, rail_t *rail);

/* `share` is how much of its span the mark fills. The lane may be NULL. */
void timeline_mark(run_t *run, struct lane *lane, const mark_t *mark, double share);

/* `site` names the message's call and communicator, whose own pointers need not be valid. */
void timeline_arrow(run_t *run, const timed_message_t *message, uint32_t site);

json_t *timeline_describe(run_t *run);

void timeline_close(run_t *run);

#endif
