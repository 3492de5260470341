/* Compares a device's own counters with the bytes that are known to have crossed it. */
#ifndef TIMED_TRAFFIC_H
#define TIMED_TRAFFIC_H

#include "opal/timed/ports.h"

#include <stdatomic.h>

typedef enum {
    TIMED_PORTS_UNKNOWN, /* It takes two samples to tell. */
    TIMED_PORTS_QUIET,
    TIMED_PORTS_BUSY, /* With traffic that nothing explains. */
} timed_ports_state_t;

/* It starts zeroed but for its ports. */
typedef struct {
    timed_ports_t ports;
    int64_t sampled_ns;
    uint64_t interface_bytes;
    uint64_t port_bytes;
    uint64_t known_bytes;
    uint64_t rates[2]; /* The unexplained bytes a second of the last two spans. */

    /* The watcher's thread writes these, and the caller's reads the first two. */
    struct {
        _Atomic int state; /* timed_ports_state_t */
        _Atomic int64_t used_ns;
        timed_port_audit_t audit;
        uint64_t observed_bytes;
        uint64_t accounted_bytes;
        uint64_t interface_bytes;
    } rdma;
} timed_traffic_t;

bool timed_traffic_is_due(const timed_traffic_t *traffic, int64_t now_ns);

/* `known_bytes` counts both directions. It may fall when a job ends, which spoils that span. */
void timed_traffic_sample(timed_traffic_t *traffic, const char *rail, uint64_t known_bytes,
                          int64_t now_ns);

/* Judges the RDMA ports, given the totals of the jobs' RDMA and of the caller's own transfers. */
void timed_traffic_audit(timed_traffic_t *traffic, const char *rail, uint64_t observed_bytes,
                         uint64_t accounted_bytes);

/* Bytes are counted when they are posted and may cross a span later, so two spans must agree. */
static inline uint64_t timed_traffic_foreign_rate(const timed_traffic_t *traffic)
{
    return traffic->rates[traffic->rates[1] < traffic->rates[0]];
}

#endif
