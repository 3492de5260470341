/* What links_measure.c keeps of each link, for links_judge.c. */
#ifndef TIMED_LINKS_METER_H
#define TIMED_LINKS_METER_H

#include "links.h"

enum {
    PERIODS = 32,
    RATE_CLASSES = 8,
};

/* A sound link may take this long for any transfer, in system calls, interrupts and switches. */
#define ORDINARY_NS 50000.0

/* What TCP gets of Gigabit Ethernet, the least that a cluster has; and that one's latency. */
#define FLOOR_RATE 0.117
#define FLOOR_LATENCY_NS 50000.0

/* Fewer bytes in a backlog show no rate. */
#define MIN_SUSTAINED_BYTES (256 << 10)

/* A link is slow at this many times its like's latency and this much more, or beyond any cluster's.
 */
#define SLOW_LATENCY_RATIO 4
#define SLOW_LATENCY_MARGIN_NS 100000.0
#define SLOW_LATENCY_NS 250000.0

/*
 * A byte's way has two legs. The first needs only the sender's clock and shows a bottleneck at its
 * own port. The second shows one further on, but ends only when the receiver looks.
 */
typedef enum {
    LEG_SENDING, /* From a fragment's posting until it has left. */
    LEG_FLIGHT,  /* From when a message has left until it arrives, while its receiver waits. */
    LEGS,
} leg_t;

/* The time in which some transfer was on a leg, and the bytes that it moved. */
typedef struct {
    /* By rate, in steps of four from 4 Mbit/s, so that stalls can be told from steady progress. */
    float bytes[RATE_CLASSES];
    float ns[RATE_CLASSES]; /* Without the ordinary time, or that in which the sender was away. */
    float busy_ns;          /* All of it. */
    float stalled_ns;       /* In steps that lasted as long as a timeout of TCP's. */
    float stalled_bytes;
    float steps; /* Those that took more than the ordinary time. */
} gauge_t;

/* Members are sums, but for the last two. They are floats to keep thousands of links small. */
typedef struct {
    gauge_t legs[LEGS];
    float unread_ns;       /* Of the time of sending, that in which the receiver was outside MPI. */
    float writing_ns;      /* And that in which the transport needed the sender. */
    float stamped_bytes;   /* Those whose leaving the kernel or the NIC saw. */
    float sustained_bytes; /* Those that left deep in a backlog, and so not in a shaper's burst. */
    float sustained_ns;
    float trips;      /* Flights that no earlier one hid. */
    float handshakes; /* Those of them that had to ask first. */
    float probes;     /* Flights of small messages that their receiver saw whole. */

    /* From the samples of its connections. */
    float segments;
    float retransmits;

    float rtt_sum_ns; /* Times the segments, as are the next two. */
    float min_rtt_sum_ns;
    float rate_sum;
    float tcp_busy_ns;
    float window_limited_ns;

    /* From those of the rail, in its pools. */
    float foreign_bytes;
    float foreign_known_ns;
    float drops;
    float errors;
    float port_waits;

    /* Of a pool's links, once the periods have ceased to merge. */
    float links_busy_ns;
    float longest_ns; /* That of the one whose bytes took longest. */

    float least_flight_ns; /* Of the probes. */
} period_t;

/* The latest time by which a leg's busy span grew. Later bytes may still fall within it. */
typedef struct {
    int64_t from_ns;
    int64_t to_ns;
    int64_t burst_ns; /* When the span began. */
    double bytes;
    double burst_bytes; /* Those of the span's earlier steps. */
    double absent_ns;
    double allowed_ns;
} step_t;

typedef struct meter {
    int shift; /* A period is 2^shift ns long. */
    period_t periods[PERIODS];
    period_t whole; /* Their sum, once the records have ended. */
    step_t steps[LEGS];
    double paces[LEGS];     /* The time for a byte, at the whole run's median rate. */
    uint64_t pairs;         /* A bit for each pair of ranks, by its hash. */
    double least_flight_ns; /* Of all probes, or 0. */
    double latency_ns;      /* The median of its periods'. */
    double like_rate;       /* The link's rate, if it is sure enough to hold others to; or 0. */
    double best_rate;       /* Likewise, of its best period. */
    yardstick_t rate_yardstick;
    yardstick_t latency_yardstick;
    bool knows_window; /* `window_limited_ns` and `tcp_busy_ns` are known. */
} meter_t;

static inline double bytes_of(const gauge_t *gauge)
{
    double bytes = 0;

    for (int i = 0; i < RATE_CLASSES; i++) {
        bytes += gauge->bytes[i];
    }
    return bytes;
}

/* Where a PML shows no fragment, only messages have bytes. */
static inline double period_bytes(const period_t *period)
{
    const double bytes = bytes_of(&period->legs[LEG_SENDING]);
    return bytes > 0 ? bytes : bytes_of(&period->legs[LEG_FLIGHT]);
}

/* links_measure.c: closes the last steps, gives all periods one length, and sets the totals. */
void timed_links_settle(analysis_t *analysis);

/* links_yardsticks.c: a link's latency in one period, or 0. */
double timed_links_latency_ns(const analysis_t *analysis, const link_t *link, size_t index);
/* Sets each link's latency and yardsticks. */
void timed_links_set_yardsticks(analysis_t *analysis);

/* links_cost.c: splits the costs by the faults' shares of the links' time. */
void timed_links_split_costs(analysis_t *analysis);

#endif
