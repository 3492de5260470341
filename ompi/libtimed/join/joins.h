/* The selected tables' joins, behind one front: merged records go in, and tagged rows come out. */
#ifndef TIMED_JOINS_H
#define TIMED_JOINS_H

#include "join/gaps.h"
#include "opal/timed/join/messages.h"
#include "opal/timed/join/queue.h"
#include "source/track.h"

/* Zeroed, it has no table selected. */
typedef struct {
    unsigned selected; /* A mask of 1 << timed_table_t. */
    /* Masks of 1 << timed_record_type_t: those that a join takes, and of them those that it must
     * have in their order among other ranks' records. */
    uint32_t taken;
    uint32_t ordered;
    bool frugal;
    timed_comm_names_t names;
    timed_names_t sites;
    timed_map_t tracks;                /* By rank. */
    timed_fragment_queue_t *fragments; /* Messages need these too. */
    timed_messages_t *messages;
    timed_queue_t calls;
    timed_gaps_t *gaps;
} timed_joins_t;

/* Returns 0, -EINVAL or -ENOMEM. */
int timed_joins_select(timed_joins_t *joins, timed_table_t table);

static inline bool timed_joins_want_records(const timed_joins_t *joins)
{
    return 0 != joins->selected;
}

static inline bool timed_record_is_in(uint32_t mask, const timed_record_t *record)
{
    return record->type < 32 && 0 != (mask >> record->type & 1);
}

/* Sets the joins' limits for a reader that has this many ranks. */
void timed_joins_limit(timed_joins_t *joins, size_t ranks);

/* See timed_reader_given_up(). */
uint64_t timed_joins_given_up(const timed_joins_t *joins, timed_table_t table);

/* Each returns 0 or -ENOMEM. */
int timed_joins_add_rank(timed_joins_t *joins, timed_track_t *track);
int timed_joins_add_record(timed_joins_t *joins, timed_track_t *track,
                           const timed_record_t *record);

void timed_joins_drop_rank(timed_joins_t *joins, timed_track_t *track);

/* Returns timed_no_site for a rank or a number that it does not have. */
const timed_site_t *timed_joins_site(timed_joins_t *joins, int32_t rank, unsigned number);

/* Fills in the names of a call of that rank's. */
void timed_joins_name_call(timed_joins_t *joins, timed_track_t *track, timed_call_t *call);

/* The rank's records were lost before the track's batch. */
void timed_joins_lose(timed_joins_t *joins, timed_track_t *track);

/* The rank has no more records. */
void timed_joins_end(timed_joins_t *joins, timed_track_t *track);

/* Takes a finished row, if there is one. See timed_queue_next() for `overdue_ns`. */
bool timed_joins_take(timed_joins_t *joins, int64_t overdue_ns, timed_row_t *row);

/* Call it after every rank has been dropped. */
void timed_joins_clear(timed_joins_t *joins);

#endif
