/* The selected tables' joins, behind one front: merged records go in, and tagged rows come out. */
#ifndef TIMED_JOINS_H
#define TIMED_JOINS_H

#include "track.h"

#include <errno.h>

/* A table that is not selected has a NULL member. */
typedef struct {
    timed_fragment_queue_t *fragments;
} timed_joins_t;

/* Returns 0, -EINVAL or -ENOMEM. */
static inline int timed_joins_select(timed_joins_t *joins, timed_table_t table)
{
    if (TIMED_TABLE_FRAGMENTS != table) {
        return -EINVAL;
    }
    if (NULL == joins->fragments) {
        joins->fragments = timed_fragment_queue_new();
    }
    return NULL == joins->fragments ? -ENOMEM : 0;
}

static inline bool timed_joins_want_records(const timed_joins_t *joins)
{
    return NULL != joins->fragments;
}

/* Returns 0 or -ENOMEM. */
static inline int timed_joins_add_rank(timed_joins_t *joins, timed_track_t *track)
{
    const timed_status_page_t *page = track->stream->page;
    if (NULL == joins->fragments) {
        return 0;
    }
    track->fragments = timed_fragment_join_new(joins->fragments, page->rank, page->routes);
    return NULL == track->fragments ? -ENOMEM : 0;
}

static inline void timed_joins_drop_rank(timed_track_t *track)
{
    timed_fragment_join_free(track->fragments);
}

/* Returns 0 or -ENOMEM. */
static inline int timed_joins_add_record(timed_track_t *track, const timed_record_t *record)
{
    return timed_fragment_join_add(track->fragments, record);
}

/* The rank's records break off: with TIMED_STATUS_UNKNOWN at a loss, or PENDING at their end. */
static inline void timed_joins_break(timed_track_t *track, timed_status_t incomplete)
{
    timed_fragment_join_flush(track->fragments, incomplete);
}

/* Takes a finished row, if there is one. See timed_fragment_queue_next() for `overdue_ns`. */
static inline bool timed_joins_take(timed_joins_t *joins, int64_t overdue_ns, timed_row_t *row)
{
    if (NULL == joins->fragments) {
        return false;
    }
    row->table = TIMED_TABLE_FRAGMENTS;
    row->fragment = timed_fragment_queue_next(joins->fragments, overdue_ns);
    return NULL != row->fragment;
}

/* Call it after every rank has been dropped. */
static inline void timed_joins_clear(timed_joins_t *joins)
{
    timed_fragment_queue_free(joins->fragments);
}

#endif
