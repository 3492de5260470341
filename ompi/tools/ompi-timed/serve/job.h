/* Makes one job's rows and totals into its own metrics, its ranks' and its share of the host's. */
#ifndef SERVE_JOB_H
#define SERVE_JOB_H

#include "metrics.h"

#include <timed.h>

#define KNOWN_CALLS 256

typedef struct {
    timed_analysis_t *run; /* NULL once its records have ended. */
    metrics_t *host;
    metrics_t *metrics;
    metrics_t **ranks; /* NULL for a rank whose number an earlier one has. */
    size_t rank_count;
    int64_t since_ns;      /* What came earlier does not count for the host. */
    int64_t last_start_ns; /* When the last of its ranks started. */
    timed_missing_t counted;
    uint64_t counted_cpu_wait_ns;
    /* What has been counted of the totals of ranks at the level `profile`. */
    uint64_t counted_calls[KNOWN_CALLS + 1][2]; /* Counts and times, by timed_known_call(). */
    uint64_t counted_peers[4];
} job_t;

/* A reader for job_new(), once it is open. */
timed_reader_t *job_new_reader(void);

/*
 * Takes over an open reader. The past of a job that is `older` than the exporter is
 * not added to `host`: Prometheus takes a restarted counter to have grown from 0, and would show it
 * as a spike.
 */
job_t *job_new(timed_reader_t *reader, metrics_t *host, bool older);

/* The job may be NULL. */
void job_free(job_t *job);

/*
 * Counts up to `max_rows` rows. Returns whether more may be ready. At the end it frees the reader.
 */
bool job_read(job_t *job, int max_rows);

/* Brings the totals and gauges up to date, and adds to the host's gauges. */
void job_sample(job_t *job);

#endif
