/*
 * Rail weighting, which btl_timed_rails asks for. It is the one part that steers traffic instead of
 * observing it. This is all that it may touch:
 *
 *   - It writes the meters below, and the `btl_weight` of a peer's rails in the BML. It changes
 *     neither their order nor the sum of their weights, and sends nothing.
 *   - It reads those, the bandwidth that a rail claims, a route's distance, and the headers of a
 *     rendezvous.
 *   - It may have the BML make a peer's endpoint just before the PML would.
 *
 * The policies are in common_timed_rails.c. A socket's stamps feed the outgoing meter, and the
 * PML's observer feeds the incoming one and sets the weights. Under `stock` no meter exists and
 * none of this runs.
 */
#ifndef OPAL_COMMON_TIMED_RAILS_H
#define OPAL_COMMON_TIMED_RAILS_H

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

#pragma GCC visibility push(hidden)

/* What a policy knows of a rail, once for each of the peer's endpoints that use it. */
typedef struct {
    double claimed;    /* Its part of the bandwidth that its BTL claims, in Mbit/s; above 0. */
    double measured;   /* What it has delivered lately, in bytes a nanosecond; or 0. */
    double part;       /* 1 over the number of those endpoints. */
    uint32_t distance; /* From the rank's cores: 0 if it is on their NUMA node, or nobody knows. */
} opal_common_timed_rail_facts_t;

typedef struct {
    const char *name;
    /* The weight of rails[i], on any scale. NULL leaves Open MPI's weights alone. */
    double (*weigh)(const opal_common_timed_rail_facts_t *rails, size_t count, size_t i);
} opal_common_timed_policy_t;

/* The first is the default, and the last has no name. */
extern const opal_common_timed_policy_t opal_common_timed_policies[];

/* The past counts for half once the rail has worked this much longer, or moved this much more. */
#define OPAL_COMMON_TIMED_METER_NS 40e6F
#define OPAL_COMMON_TIMED_METER_BYTES 16e6F

/* What a rail has lately delivered. Threads may race on it: a lost sample only delays a change. */
typedef struct {
    _Atomic float bytes;
    _Atomic float ns;
    _Atomic int64_t until_ns; /* The end of the latest sample, which the next must not overlap. */
} opal_common_timed_meter_t;

/* Bytes and time are summed apart, so that a pause that hits all rails changes no ratio. */
static inline void opal_common_timed_meter_add(opal_common_timed_meter_t *meter, uint64_t bytes,
                                               int64_t begin_ns, int64_t end_ns)
{
    const int64_t until_ns = atomic_load_explicit(&meter->until_ns, memory_order_relaxed);
    const int64_t span_ns = end_ns - (begin_ns > until_ns ? begin_ns : until_ns);
    const float ns = span_ns > 0 ? (float) span_ns : 0;
    const float kept
        = 1 / (1 + ns / OPAL_COMMON_TIMED_METER_NS + (float) bytes / OPAL_COMMON_TIMED_METER_BYTES);

    atomic_store_explicit(&meter->bytes,
                          (float) bytes
                              + kept * atomic_load_explicit(&meter->bytes, memory_order_relaxed),
                          memory_order_relaxed);
    atomic_store_explicit(&meter->ns,
                          ns + kept * atomic_load_explicit(&meter->ns, memory_order_relaxed),
                          memory_order_relaxed);
    atomic_store_explicit(&meter->until_ns, end_ns, memory_order_relaxed);
}

/* In bytes a nanosecond, or 0 before the first sample. */
static inline double opal_common_timed_meter_rate(const opal_common_timed_meter_t *meter)
{
    const float ns = atomic_load_explicit(&meter->ns, memory_order_relaxed);
    return ns > 0 ? atomic_load_explicit(&meter->bytes, memory_order_relaxed) / ns : 0;
}

/* The rail of one direction. A socket's can change once, when it connects. */
typedef struct {
    _Atomic uint32_t claimed; /* In Mbit/s. */
    _Atomic uint8_t route;
} opal_common_timed_way_t;

/* Between this rank and one peer, through one endpoint. */
typedef struct {
    opal_common_timed_meter_t incoming; /* Puts to this rank, from asking for them to their fin. */
    opal_common_timed_meter_t outgoing; /* What its socket's stamps show. */
    opal_common_timed_way_t in;
    opal_common_timed_way_t out;
} opal_common_timed_meters_t;

#pragma GCC visibility pop

#endif
