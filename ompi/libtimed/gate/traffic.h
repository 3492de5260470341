/* Compares a device's own counters with the bytes that are known to have crossed it. */
#ifndef TIMED_TRAFFIC_H
#define TIMED_TRAFFIC_H

#include <stdbool.h>
#include <stdint.h>

#define TIMED_TRAFFIC_MAX_PORTS 8

typedef struct {
    char ports[TIMED_TRAFFIC_MAX_PORTS][128]; /* The rail's RDMA ports in sysfs. */
    int port_count;                           /* A bond has one for each member. */
    int64_t sampled_ns;
    uint64_t interface_bytes;
    uint64_t port_bytes;
    uint64_t known_bytes;
    uint64_t rates[2]; /* The unexplained bytes a second of the last two spans. */
} timed_traffic_t;

/* `traffic` is zeroed. */
void timed_traffic_open(timed_traffic_t *traffic, const char *rail);

bool timed_traffic_is_due(const timed_traffic_t *traffic, int64_t now_ns);

/* `known_bytes` counts both directions. It may fall when a job ends, which spoils that span. */
void timed_traffic_sample(timed_traffic_t *traffic, const char *rail, uint64_t known_bytes,
                          int64_t now_ns);

/* Bytes are counted when they are posted and may cross a span later, so two spans must agree. */
static inline uint64_t timed_traffic_foreign_rate(const timed_traffic_t *traffic)
{
    return traffic->rates[traffic->rates[1] < traffic->rates[0]];
}

#endif
