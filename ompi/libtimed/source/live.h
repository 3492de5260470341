/* A job in a ring directory as a source of streams: picks the job, and finds its ranks. */
#ifndef TIMED_LIVE_H
#define TIMED_LIVE_H

#include "source/failure.h"
#include "opal/timed/map.h"
#include "source/record_stream.h"
#include "source/ring_dir.h"

typedef struct {
    const char *dir;
    char job[TIMED_JOB_ID_MAX];
    timed_map_t seen; /* Hashes of the paths that have been taken or refused. */
} timed_live_t;

/* Takes over a stream, even if it fails. Returns 0 or -ENOMEM. */
typedef int timed_stream_taker_t(void *context, timed_stream_t *stream);

/* Picks a job as timed.h describes. Returns 0, -ESRCH, -ENOTUNIQ or the directory's error. */
int timed_live_choose(timed_live_t *live, const char *dir, const char *name, bool follow);

/* The same among those of a list, which a name has chosen if they are `named`. */
int timed_live_pick(timed_live_t *live, const timed_jobs_t *jobs, bool named, bool follow);

/* Hands over the job's rings that are new since the last call, noting any that it cannot. */
void timed_live_discover(timed_live_t *live, timed_stream_taker_t *take, void *context,
                         timed_failure_t *failure);

void timed_live_clear(timed_live_t *live);

#endif
