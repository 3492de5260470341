/* How many bytes one direction of a transfer may move. It reads no clock and makes no call. */
#ifndef TIMED_FLOW_H
#define TIMED_FLOW_H

#include "timed.h"

typedef struct {
    int64_t horizon_ns;
    int64_t latency_ns; /* The round trip of an empty path. */
    double min_rate;
    double credit_bytes; /* What it may move by its minimum rate. */
    size_t exempt_bytes; /* What may pass a closed gate: for the login, or as a keep-alive. */
    bool keeps_alive;
    int64_t keepalive_age_ns; /* Since the last keep-alive. */

    int64_t age_ns;          /* Of the gap, when it was last seen. */
    int64_t promised_age_ns; /* That at which its promise ends, or 0. */

    /* The last answer of timed_flow_room(). */
    int64_t window_ns; /* The time that the bytes in flight may take; 0 if nothing may move. */
    bool yields;       /* MPI leaves it no window, though its minimum rate may give it one. */

    double best_rates[2]; /* Of the current samples, and of those before. */
    int samples;          /* The current ones, counted in weak samples. */
    uint64_t sample_bytes;
    int64_t sample_ns;
    bool sample_is_weak;
} timed_flow_t;

void timed_flow_init(timed_flow_t *flow, int64_t horizon_ns);

/* Bytes a second. */
double timed_flow_rate(const timed_flow_t *flow);

/* What all transfers together may have in flight in the middle of a long promise. */
double timed_flow_full_bytes(const timed_flow_t *flow);

/*
 * The link delivered `bytes` in a span that began with the last answer. `saturated` says that the
 * flow had more to move than it could.
 */
void timed_flow_measure(timed_flow_t *flow, uint64_t bytes, int64_t span_ns, bool saturated);

/* Time has passed, or bytes have moved. */
void timed_flow_earn(timed_flow_t *flow, int64_t span_ns);
void timed_flow_spend(timed_flow_t *flow, size_t bytes);

/* Returns how many more bytes may move now; SIZE_MAX without a job. `sharers` counts this flow. */
size_t timed_flow_room(timed_flow_t *flow, const timed_gate_view_t *view, int sharers,
                       size_t flight_bytes);

#endif
