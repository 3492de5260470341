/*
 * What top knows of a job. A running job is watched, and its figures are those of the latest
 * period. Any other is read through, and its figures are those of the whole run or of a window.
 * Times count from the job's start.
 */
#ifndef TOP_MODEL_H
#define TOP_MODEL_H

#include "../histogram.h"
#include "../values.h"
#include "strip.h"

#include <timed.h>
#include <uthash.h>

enum {
    RECENT_COMMS = 8,
    MAX_PAIRS = 1 << 18,
    /* A strip shows this many periods. */
    STRIP_PERIODS = 4,
};

/* The first two are in the order of timed_class_t. */
typedef enum {
    CONTROL_FRAGMENTS,
    DATA_FRAGMENTS,
    BYTES,
    MESSAGES,
    /* Only peers have the rest. */
    BYTES_IN,
    MESSAGES_IN,
    DELAYS,
    DELAY_SUM_NS,
    QUANTITIES,
} quantity_t;

typedef struct {
    uint64_t total[QUANTITIES];
    uint64_t marked[QUANTITIES]; /* The totals when the present period began. */
    uint64_t period[QUANTITIES]; /* What the last period added. */
} flow_t;

typedef struct {
    bool known;
    int64_t median_ns;
    int64_t p99_ns;
} delays_t;

/* One rank on one rail. */
typedef struct {
    char *rail;
    bool network;
    bool local; /* It is known to stay within the host. */
    bool stamped;
    bool used;
    flow_t flow;
    histogram_t recent; /* Posted to wire, in the present period. */
    histogram_t earlier;
    delays_t period_delays;
    delays_t total_delays;
    uint64_t waiting_bytes;
    strip_t strip;
} lane_t;

typedef struct {
    UT_hash_handle hh;
    int32_t number;
    uint64_t lanes; /* Those that it was reached on, as a mask. */
    flow_t flow;
    int64_t max_delay_ns;
} peer_t;

/* A call that has not returned. */
typedef struct {
    timed_call_t row; /* It owns `comm`. */
    int64_t since_ns;
} open_call_t;

typedef struct {
    UT_hash_handle hh;
    timed_rank_t row;
    lane_t **lanes;
    size_t lane_count;
    peer_t *peers;
    open_call_t *calls;
    size_t call_count;
    uint32_t comms[RECENT_COMMS]; /* Communicators that it is known to be in. */
    uint64_t unexpected;
    uint64_t lost_before; /* At most this many of its lost records are from before watching. */
    uint64_t placed_lost; /* The lost records that its strips show. */
    int64_t latest_ns;    /* Of its fragments. */
    int64_t polling_ns;   /* When it was first seen in a run of tests that goes on, or 0. */
} rank_t;

/* The gap that a host's rail is in. */
typedef struct {
    UT_hash_handle hh;
    char *key;
    int64_t promised_ns; /* What is left of its promise. */
} rail_gap_t;

typedef struct {
    timed_reader_t *reader;
    timed_job_t job;
    int64_t origin_ns; /* The job's start, on the timeline. */
    rank_t **ranks;
    size_t rank_count;
    rank_t *by_number;
    rail_gap_t *gaps;
    size_t pairs;

    bool live;
    bool caught_up; /* It has read what the rings held when watching began. */
    bool windowed;  /* Its figures come from the rows between these two instants alone. */
    int64_t since_ns;
    int64_t until_ns;
    int64_t interval_ns;
    int64_t watched_ns; /* When watching began. */
    int64_t now_ns;     /* When the last period ended. */
    int64_t period_ns;
    int64_t latest_ns; /* Of all rows. */
    int error;         /* How the reader ended. */
} model_t;

/* Watches a running job through an open, following reader. */
model_t *model_watch(timed_reader_t *reader, int64_t interval_ns);

/* Reads all that an open reader has. The window may be NULL at either end. */
model_t *model_read(timed_reader_t *reader, const moment_t *since, const moment_t *until);

/* Leaves the reader open. */
void model_free(model_t *model);

/* Takes in rows for this long. If the job ends meanwhile, the model ceases to be live. */
void model_pump(model_t *model, int64_t length_ns);

/* Ends a live model's period, and begins the next. */
void model_refresh(model_t *model);

/* Returns NULL for a rank that the source does not have. */
rank_t *model_rank(const model_t *model, int32_t number);

/* Returns NULL unless the rail is in a gap at `now_ns`. */
const rail_gap_t *model_gap(const model_t *model, const char *host, const char *rail);

#endif
