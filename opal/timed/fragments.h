/*
 * Makes ranks' records into rows of the fragments table, as a stream. Its memory follows the
 * fragments that are in flight, not the length of the run.
 */
#ifndef TIMED_FRAGMENTS_H
#define TIMED_FRAGMENTS_H

#include "opal/timed/record.h"
#include "opal/timed/status.h"

#include <stddef.h>

/* Rows from any number of ranks, waiting to be taken in the order of their first records. */
typedef struct timed_fragment_queue timed_fragment_queue_t;

/* The state of one rank's join. */
typedef struct timed_fragment_join timed_fragment_join_t;

/* An unfinished row holds back at most this many later ones. Then it comes when it is finished. */
#define TIMED_FRAGMENT_WINDOW 65536

/* Each returns NULL if there is no memory. Free the joins before their queue. */
timed_fragment_queue_t *timed_fragment_queue_new(void);
void timed_fragment_queue_free(timed_fragment_queue_t *queue);

/* Rows point into `routes`, an array of TIMED_MAX_ROUTES whose text the caller vouches for. */
timed_fragment_join_t *timed_fragment_join_new(timed_fragment_queue_t *queue, int32_t rank,
                                               const timed_route_t *routes);
void timed_fragment_join_free(timed_fragment_join_t *join);

/* Takes the rank's next record, which need not be trustworthy. Returns 0 or -ENOMEM. */
int timed_fragment_join_add(timed_fragment_join_t *join, const timed_record_t *record);

/*
 * Finishes the rank's open rows with what is known, and forgets its protocol state. Call it with
 * TIMED_STATUS_UNKNOWN where records were lost, and TIMED_STATUS_PENDING after the last one.
 */
void timed_fragment_join_flush(timed_fragment_join_t *join, timed_status_t incomplete);

/*
 * Returns the next finished row, valid until the next call, or NULL. Unfinished rows that began
 * before `overdue_ns` stop holding the others back; pass 0 unless the rows are wanted live.
 */
const timed_fragment_t *timed_fragment_queue_next(timed_fragment_queue_t *queue,
                                                  int64_t overdue_ns);

#endif
