/* Promises how long a rail's gap will last, from the calls and the gaps that came before it. */
#ifndef TIMED_PREDICTOR_H
#define TIMED_PREDICTOR_H

#include <stdbool.h>
#include <stdint.h>

typedef struct timed_predictor timed_predictor_t;

/* Returns NULL if there is no memory. It takes 36 KiB, and allocates nothing later. */
timed_predictor_t *timed_predictor_new(void);
void timed_predictor_free(timed_predictor_t *predictor);

/*
 * One of the host's ranks used the rail: a call that may wait on it returned, or with `call` 0, a
 * message was started or arrived outside such a call. Ranks interleave in no fixed order.
 */
void timed_predictor_note(timed_predictor_t *predictor, int32_t rank, unsigned call, int32_t peer,
                          uint64_t bytes);

/*
 * Any call of such a rank returned, at the site with this number of the rank's, or 0. If it is
 * `late`, it tells nothing of the present gap.
 */
void timed_predictor_note_site(timed_predictor_t *predictor, int32_t rank, unsigned site,
                               bool late);

/* The promise for a gap that begins now, or 0. Asking changes no later answer. */
int64_t timed_predictor_promise(timed_predictor_t *predictor);

/* That gap is over. */
void timed_predictor_learn(timed_predictor_t *predictor, int64_t length_ns);

/* Records were lost, so the calls and gaps before them are no context for the next. */
void timed_predictor_break(timed_predictor_t *predictor);

#endif
