/*
 * Finds each host's and rail's gaps in the merged records, each with its promise. A rail is kept
 * busy by sockets with bytes in them, by puts and gets in flight, and by calls that may wait on it.
 */
#ifndef TIMED_GAPS_H
#define TIMED_GAPS_H

#include "opal/timed/record.h"
#include "opal/timed/status.h"
#include "timed.h"

typedef struct timed_gaps timed_gaps_t;
typedef struct timed_gaps_rank timed_gaps_rank_t;

/* Returns NULL if there is no memory, as does adding a rank. */
timed_gaps_t *timed_gaps_new(void);
void timed_gaps_free(timed_gaps_t *gaps);

timed_gaps_rank_t *timed_gaps_add_rank(timed_gaps_t *gaps, const timed_status_page_t *page);
void timed_gaps_drop_rank(timed_gaps_rank_t *rank);

/* Returns 0 or -ENOMEM. */
int timed_gaps_add(timed_gaps_rank_t *rank, const timed_record_t *record);

/* The rank's records are lost up to some instant, or have ended. */
void timed_gaps_lose(timed_gaps_rank_t *rank, int64_t until_ns);
void timed_gaps_end(timed_gaps_rank_t *rank);

/* Returns the next gap that is over, valid until the next record, or NULL. */
const timed_gap_t *timed_gaps_next(timed_gaps_t *gaps);

/* See timed_reader_open_gap(). */
const timed_gap_t *timed_gaps_open(timed_gaps_t *gaps, size_t index);

#endif
