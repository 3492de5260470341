/*
 * When a transfer must rest, so that the ranks keep their cores. It may add a small share of the
 * time to their wait for one. It reads no clock and makes no call.
 */
#ifndef TIMED_CORES_H
#define TIMED_CORES_H

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    bool rests;
    int64_t due_ns;       /* When it next wants a sample. */
    int64_t sampled_ns;   /* 0 before the first. */
    int64_t changed_ns;   /* When it began to rest, or to run. */
    int64_t ran_ns;       /* For how long it ran before this rest. */
    int64_t longest_ns;   /* The most that this rest may last, or the last one could. */
    int64_t slice_ns;     /* Between two samples while it runs. */
    int64_t cost_ns;      /* Of the last sample. */
    int64_t open_ns;      /* When the gate was last seen open. */
    bool is_closed;       /* ... and whether that is long ago. */
    bool was_open;        /* It has not been closed all the time since the last sample. */
    double credit_ns;     /* The wait that it may still cause. */
    double raw_credit_ns; /* The same, without the allowance for the baseline. */
    /* The baseline: what the ranks waited in recent rests, and how long those were. */
    double baseline_wait_ns;
    double baseline_span_ns;
    double baseline_idle_ns; /* For how long the host's cores were idle then, all together. */
} timed_cores_t;

/* A sample of the ranks' wait. */
typedef struct {
    int64_t now_ns;
    int64_t waited_ns; /* By all of their threads, since the last sample. */
    int64_t idle_ns;   /* Of all cores, since the last sample. It is needed only in a rest. */
    int64_t cost_ns;   /* Of taking it. */
    bool is_alone;     /* No other transfer is known to be moving. */
} timed_cores_sample_t;

/* Takes each look at the gate, and returns whether it wants a sample. A zeroed one does. */
bool timed_cores_look(timed_cores_t *cores, bool is_open, int64_t now_ns);

void timed_cores_learn(timed_cores_t *cores, timed_cores_sample_t sample);

#endif
