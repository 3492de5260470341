/* What came before a gap: the calls, their sites, and the lengths of the gaps between them. */
#ifndef TIMED_CONTEXT_H
#define TIMED_CONTEXT_H

#include <stdbool.h>
#include <stdint.h>

/*
 * The features by which contexts are compared. Those of calls are hashes of their kinds, their
 * peers, and their sizes to a power of 2.
 */
enum {
    TIMED_LAST_CALL, /* These three are one rank's, as ranks interleave in no fixed order. */
    TIMED_LAST_4_CALLS,
    TIMED_LAST_16_CALLS,
    TIMED_PHASE_CALLS, /* All ranks' since the last major gap, in any order. */
    TIMED_RUN,         /* The major gaps since one was twice as long as the one after it. */
    TIMED_LAST_SITES,  /* The leader's last eight, whether their calls used the rail or not. */
    TIMED_FEATURES,
};

#define TIMED_CONTEXT_CALLS 16
#define TIMED_CONTEXT_GAPS 16

typedef struct {
    uint32_t site; /* A hash of the rank and site of the call that ended the phase, or 0. */
    uint32_t features[TIMED_FEATURES];
    /* The major gaps, latest first, on a logarithmic scale; 0 where there was none. */
    uint8_t gaps[TIMED_CONTEXT_GAPS];
} timed_context_t;

/* Keeps a rail's context up to date. Zeroed, it has seen nothing. */
typedef struct {
    timed_context_t context;
    uint32_t calls[TIMED_CONTEXT_CALLS]; /* The leader's, as a ring. */
    unsigned call_count;
    uint64_t sites[2];       /* The leader's latest eight, 16 bits each. */
    int32_t leader;          /* The lowest rank that has made a call lately. */
    unsigned leader_timeout; /* The gaps that may pass without a call before another rank leads. */
    double typical_ns;       /* The length of the gaps in which idle time has lately been spent. */
    double weight_ns;
} timed_past_t;

void timed_past_add_call(timed_past_t *past, int32_t rank, unsigned call, int32_t peer,
                         uint64_t bytes);
/* Returns whether the context has changed. */
bool timed_past_add_site(timed_past_t *past, int32_t rank, unsigned site, bool late);
void timed_past_add_gap(timed_past_t *past, int64_t length_ns);

/* The context of a gap that begins now. */
timed_context_t timed_past_context(const timed_past_t *past);

/*
 * Returns a bit for each place in which two contexts' gaps differ by more than jitter does, the
 * latest first, and above those one for each feature that differs. It counts the former in
 * `places`.
 */
uint32_t timed_context_differences(const timed_context_t *one, const timed_context_t *other,
                                   int *places);

#endif
