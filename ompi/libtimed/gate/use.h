/* What a job's status pages say of a rail. The caller is walking the watcher's lists. */
#ifndef TIMED_USE_H
#define TIMED_USE_H

#include "gate/watcher.h"
#include "timed.h"

typedef struct {
    timed_rail_state_t state;
    bool may_use_rail; /* It uses the rail, or may. */
    bool unpromising;  /* A rank of it writes no records. */
    int64_t used_ns;   /* Its latest use. Instants here are on CLOCK_MONOTONIC. */
} timed_use_t;

/*
 * `rail` is empty for all that leave the host, and always the same for a job. `now_ns` must have
 * been read before the call. This makes no system call.
 */
timed_use_t timed_use_of_job(timed_watched_job_t *job, const char *rail, int64_t now_ns);

/* Until when a job that is in a gap promises to leave the rail alone, or 0. */
int64_t timed_use_promised_until_ns(timed_watched_job_t *job, const char *rail);

/* The bytes that the job has had the rail carry, both ways. */
uint64_t timed_use_bytes(timed_watched_job_t *job, const char *rail);

/* Those that no socket carried. The watcher's own thread may call this too. */
uint64_t timed_use_rdma_bytes(timed_watched_job_t *job, const char *rail);

/* Whether the job has a route on the rail, used or not. */
bool timed_use_has_rail(timed_watched_job_t *job, const char *rail);

#endif
