/* Which runs of rsync a copy makes, so that what it has sent is what the source holds. */
#ifndef PASSES_H
#define PASSES_H

#include "rsync.h"

/* These return rsync's status, or this one after saying why the copy may not equal the source. */
#define PASSES_UNEQUAL (-2)

/* Sends everything, and again what has changed meanwhile. */
int passes_until_equal(rsync_t *rsync);

/* Sends files as they are finished, until a job has run on this host and none does. */
int passes_while_job_runs(rsync_t *rsync);

#endif
