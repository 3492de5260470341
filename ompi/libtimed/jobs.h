/* Sums up rings as jobs. */
#ifndef TIMED_JOBS_H
#define TIMED_JOBS_H

#include "record_stream.h"

/* Counts a rank into a job that began zeroed. Its text then points into the rank's page. */
void timed_job_add_rank(timed_job_t *job, const timed_stream_t *stream, int64_t start_ns);

/* Whether a job answers to a name, as timed_jobs_list() describes. */
bool timed_job_is_named(const char *name, const char *id, const char *slurm);

/* Returns the listed job with exactly this id, or NULL. */
const timed_job_t *timed_jobs_find(const timed_jobs_t *jobs, const char *id);

/* Whether a process still holds any ring of a listed job, whatever the job's state. */
bool timed_job_held(const timed_job_t *job);

#endif
