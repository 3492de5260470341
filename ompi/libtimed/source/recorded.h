/* A recorded job as a source of streams: finds its folders among the sources, and its ranks. */
#ifndef TIMED_RECORDED_H
#define TIMED_RECORDED_H

#include "source/live.h"

/* Zeroed, it has no source. */
typedef struct {
    char **sources;
    size_t count;
    char *job;         /* Its id, once a rank has been found. */
    timed_map_t ranks; /* The streams that were handed over. */
    timed_map_t files; /* The job's, by device and inode. */
} timed_recorded_t;

/* Returns 0 or -ENOMEM. */
int timed_recorded_add_source(timed_recorded_t *recorded, const char *path);

/*
 * Hands over the ranks of the job, named as in timed.h, that are new since the last call. Their
 * streams must last until it is cleared.
 */
void timed_recorded_discover(timed_recorded_t *recorded, const char *name, bool follow,
                             timed_stream_taker_t *take, void *context, timed_failure_t *failure);

/* Forgets what it has found; and with `sources`, those too. */
void timed_recorded_clear(timed_recorded_t *recorded, bool sources);

#endif
