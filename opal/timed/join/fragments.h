/*
 * Makes ranks' records into rows of the fragments table, as a stream. Its memory follows the
 * fragments that are in flight, up to a limit, and not the length of the run.
 */
#ifndef TIMED_FRAGMENTS_H
#define TIMED_FRAGMENTS_H

#include "opal/timed/join/queue.h"
#include "opal/timed/record.h"
#include "opal/timed/status.h"

#include <stddef.h>

/* Rows from any number of ranks, waiting to be taken in the order of their first records. */
typedef struct timed_fragment_queue timed_fragment_queue_t;

/* The state of one rank's join. */
typedef struct timed_fragment_join timed_fragment_join_t;

/* Told of each fragment that names a message: when its record comes, and when its row is whole. */
typedef struct {
    void *context;
    void (*begun)(void *context, const timed_fragment_t *row, const timed_record_t *record,
                  const timed_record_rndv_t *rndv);
    void (*finished)(void *context, const timed_fragment_t *row, uint16_t flags,
                     uint32_t header_bytes);
} timed_fragment_observer_t;

/* Each returns NULL if there is no memory. Free the joins before their queue. */
timed_fragment_queue_t *timed_fragment_queue_new(void);
void timed_fragment_queue_free(timed_fragment_queue_t *queue);

/* The limits are TIMED_FULL_LIMITS until then. That on open rows holds for each rank. */
void timed_fragment_queue_limit(timed_fragment_queue_t *queue, timed_limits_t limits);

/* How many rows were finished at the limit, before all was known of them. */
uint64_t timed_fragment_queue_given_up(const timed_fragment_queue_t *queue);

/* Rows point into `routes`, an array of TIMED_MAX_ROUTES whose text the caller vouches for. */
timed_fragment_join_t *timed_fragment_join_new(timed_fragment_queue_t *queue, int32_t rank,
                                               const timed_route_t *routes);
void timed_fragment_join_free(timed_fragment_join_t *join);

void timed_fragment_join_observe(timed_fragment_join_t *join, timed_fragment_observer_t observer);

/* Takes the rank's next record, which need not be trustworthy. Returns 0 or -ENOMEM. */
int timed_fragment_join_add(timed_fragment_join_t *join, const timed_record_t *record);

/*
 * Finishes the rank's open rows with what is known, and forgets its protocol state. Call it with
 * TIMED_STATUS_UNKNOWN where records were lost, and TIMED_STATUS_PENDING after the last one.
 */
void timed_fragment_join_flush(timed_fragment_join_t *join, timed_status_t incomplete);

/* Returns the next finished row, or NULL. See timed_queue_next(). */
const timed_fragment_t *timed_fragment_queue_next(timed_fragment_queue_t *queue,
                                                  int64_t overdue_ns);

#endif
