/* What a rail has lately delivered between this rank and one peer. */
#ifndef OPAL_COMMON_TIMED_METER_H
#define OPAL_COMMON_TIMED_METER_H

#include <stdatomic.h>
#include <stdint.h>

/* The past counts for half once the rail has worked this much longer, or moved this much more. */
#define OPAL_COMMON_TIMED_METER_NS 40e6F
#define OPAL_COMMON_TIMED_METER_BYTES 16e6F

/* Threads may race on it: a lost sample only delays a change of weights. */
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

#endif
