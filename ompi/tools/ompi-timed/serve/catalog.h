/* The metrics that serve has. docs/metrics.md describes each, and users' queries name them. */
#ifndef SERVE_CATALOG_H
#define SERVE_CATALOG_H

typedef enum {
    /* Sums over all jobs, which outlast them. */
    HOST_BUILD_INFO,
    HOST_JOBS,
    HOST_JOBS_SEEN,
    HOST_READ_ERRORS,
    HOST_OMITTED_JOBS,
    HOST_OMITTED_RANKS,
    HOST_RANKS,
    HOST_RECORDS,
    HOST_LOST_RECORDS,
    HOST_GIVEN_UP_ROWS,
    HOST_SENT_BYTES,
    HOST_SENT_FRAGMENTS,
    HOST_RECEIVED_BYTES,
    HOST_RECEIVED_FRAGMENTS,
    HOST_FAILED_FRAGMENTS,
    HOST_WAITING_BYTES,
    HOST_WIRE_DELAY,
    HOST_MESSAGE_SIZE,
    HOST_GAP,
    HOST_CALLS,
    HOST_CALL_TIME,

    JOB_INFO,
    JOB_START_TIME,
    JOB_RUNNING,
    JOB_RANKS,
    JOB_LOST_RECORDS,
    JOB_GIVEN_UP_ROWS,
    JOB_SENT_BYTES,
    JOB_SENT_MESSAGES,
    JOB_SENT_PAYLOAD,
    JOB_RECEIVED_MESSAGES,
    JOB_RECEIVED_PAYLOAD,
    JOB_UNEXPECTED_MESSAGES,
    JOB_LONGEST_WAIT,
    JOB_STUCK_TIME,
    JOB_STUCK_RANKS,
    JOB_VERDICT,
    JOB_IDLE_TIME,
    JOB_PROMISED_GAP,
    JOB_CPU_WAIT,
    JOB_LINK_SENT_BYTES,
    JOB_LINK_SEGMENTS,
    JOB_LINK_RETRANSMITS,
    JOB_LINK_ROUND_TRIP,
    JOB_LINK_UNACKED,
    JOB_RAIL_FOREIGN_BYTES,
    JOB_RAIL_DROPS,
    JOB_RAIL_ERRORS,
    JOB_RAIL_PORT_WAITS,
    JOB_RAIL_SPEED,

    RANK_SENT_BYTES,
    RANK_CALL_TIME,
    RANK_UNEXPECTED_QUEUE,
    RANK_WAIT,
    RANK_CPU_WAIT,
    RANK_THROTTLED,

    METRIC_COUNT,
} metric_t;

enum {
    MAX_LABELS = 3,
    MAX_BOUNDS = 16,
};

typedef enum {
    METRIC_GAUGE,
    METRIC_COUNTER,
    METRIC_HISTOGRAM,
} metric_type_t;

typedef struct {
    const char *name; /* Without the prefix that all share. */
    metric_type_t type;
    const char *help;
    const char *labels[MAX_LABELS];
    unsigned limit;       /* If not 0: series beyond this many have "other" as their first label. */
    const double *bounds; /* A histogram's, up to and including infinity. */
} family_t;

extern const family_t catalog[METRIC_COUNT];

#endif
