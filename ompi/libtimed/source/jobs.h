/* Sums up ranks as jobs. */
#ifndef TIMED_JOBS_H
#define TIMED_JOBS_H

#include "source/record_stream.h"

/* Counts a rank into a job that began zeroed. Its text then points into the rank's page. */
void timed_job_add_rank(timed_job_t *job, const timed_stream_t *stream, int64_t start_ns);

/* Returns an empty list, or NULL. */
timed_jobs_t *timed_jobs_new(void);

/* Counts a rank's recording into its job. Returns 0 or -ENOMEM. */
int timed_jobs_add_recorded(timed_jobs_t *jobs, const timed_stream_t *stream);

/* Counts what one host has of a job into it. Returns 0 or -ENOMEM. */
int timed_jobs_add_part(timed_jobs_t *jobs, const timed_job_t *part);

/* Ends the adding, and keeps the jobs that timed_jobs_list() would. Returns their number. */
int timed_jobs_select(timed_jobs_t *jobs, const char *name);

/* Whether a name is TIMED_JOB_LAST. It may be NULL. */
bool timed_job_means_last(const char *name);

/* Returns the listed job with exactly this id, or NULL. */
const timed_job_t *timed_jobs_find(const timed_jobs_t *jobs, const char *id);

/* Whether a process still holds any ring of a listed job, whatever the job's state. */
bool timed_job_held(const timed_job_t *job);

#endif
