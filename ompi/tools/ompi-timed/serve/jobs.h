/* The jobs that serve reads as they come and go, and which of them have series of their own. */
#ifndef SERVE_JOBS_H
#define SERVE_JOBS_H

#include <stdio.h>
#include <timed.h>

typedef struct {
    const char *dir;
    const char *name;  /* Only this job, or NULL. */
    int64_t linger_ns; /* How long an ended job keeps its series. */
    size_t max_jobs;
    size_t max_ranks;
} jobs_settings_t;

typedef struct jobs jobs_t;

jobs_t *jobs_new(const jobs_settings_t *settings);
void jobs_free(jobs_t *jobs);

/* Takes over an open reader and reads what it has. Its job never loses its series. */
void jobs_adopt(jobs_t *jobs, timed_reader_t *reader);

/* Opens new jobs, and forgets old ones. Returns false, once it has said why, if it cannot look. */
bool jobs_search(jobs_t *jobs);

/* Whether a search is worth its cost, which grows with the number of rings. */
bool jobs_may_have_changed(jobs_t *jobs);

/* Reads for some milliseconds at most. Returns whether more rows may be ready. */
bool jobs_read(jobs_t *jobs);

bool jobs_any_running(const jobs_t *jobs);

/* Writes all metrics as they are now. */
void jobs_write(jobs_t *jobs, FILE *out);

#endif
