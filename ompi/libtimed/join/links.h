/* Makes the links table from the ranks' samples, a host's period at a time. */
#ifndef TIMED_JOIN_LINKS_H
#define TIMED_JOIN_LINKS_H

#include "source/track.h"

typedef struct timed_link_join timed_link_join_t;

/* Takes a RANK sample, whose instants are on the reader's timeline and whose figures are in range.
 */
typedef void timed_cores_watcher_t(void *context, size_t rank_index, const timed_sample_t *sample);

/* Returns NULL if there is no memory. */
timed_link_join_t *timed_link_join_new(void);
void timed_link_join_free(timed_link_join_t *join);

void timed_link_join_watch_cores(timed_link_join_t *join, timed_cores_watcher_t *watcher,
                                 void *context);

/*
 * The reader has looked at its tracks, which only grow in number. They have shown every sample that
 * was taken before `complete_ns`. Returns 0 or -ENOMEM.
 */
int timed_link_join_look(timed_link_join_t *join, timed_track_t *const *tracks, size_t count,
                         int64_t complete_ns, bool is_last);

/*
 * Gives the next row, which is valid until the one after. It reads no period that begins after
 * `until_ns`. Returns 1, 0 or -ENOMEM.
 */
int timed_link_join_next(timed_link_join_t *join, int64_t until_ns, const timed_link_t **row);

#endif
