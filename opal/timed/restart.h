/*
 * Follows a rank's records as they are saved, to know where a reader could begin and what it would
 * need from before: the communicators' names, the requests that are open, and the last message that
 * was sent to each peer. It allocates nothing once it is made.
 *
 * It errs on one side only. What it cannot follow makes it offer no restart, and a reader then
 * begins at an earlier one.
 */
#ifndef TIMED_RESTART_H
#define TIMED_RESTART_H

#include "opal/timed/block.h"

typedef struct timed_restart timed_restart_t;

/* Returns NULL if there is no memory. Free it with free(). */
timed_restart_t *timed_restart_new(void);

/*
 * Takes consecutive records and returns how many. With `until_quiet` it stops once a restart would
 * serve all that it can. It lowers `oldest_rndv` as in timed_block_t.
 */
size_t timed_restart_follow(timed_restart_t *restart, const timed_record_t *records, size_t count,
                            bool until_quiet, uint64_t *oldest_rndv);

/* Records were lost, so no later restart serves anything. */
void timed_restart_lose(timed_restart_t *restart);

/* Whether a restart here would serve all the tables that a later one could. */
bool timed_restart_is_quiet(const timed_restart_t *restart);

/* Gives an empty encoder the records of a restart here, and sets the header's flags and time. */
void timed_restart_describe(const timed_restart_t *restart, timed_encoder_t *encoder,
                            timed_block_t *block);

#endif
