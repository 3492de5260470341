/*
 * The RDMA ports of a rail. RDMA passes the kernel by, and may pass every observer by, so only a
 * port's counters show that it is in use. Ranks sample them for the gaps table and a gate for
 * itself, and both judge the samples by timed_port_audit().
 */
#ifndef TIMED_PORTS_H
#define TIMED_PORTS_H

#include "opal/timed/record.h"
#include "opal/timed/sample.h"

#include <net/if.h>
#include <stdbool.h>

#define TIMED_MAX_PORTS 16

/* How often a host's ports are sampled. */
#define TIMED_PORT_PERIOD_NS INT64_C(10000000)

/* The headers of a fragment's packet and of its acknowledgement. */
#define TIMED_PACKET_OVERHEAD_BYTES 150

typedef struct {
    char paths[TIMED_MAX_PORTS][128]; /* In sysfs. A bond has one for each member. */
    char ipoib[TIMED_MAX_PORTS][IF_NAMESIZE];
    int count;
    int ipoib_count;
    int64_t reading_ns; /* How long the last sample took. */
} timed_ports_t;

/* An empty name, or TIMED_UNKNOWN_RAIL, finds all of the host's. */
void timed_ports_find(timed_ports_t *ports, const char *rail);
timed_record_port_t timed_ports_read(const timed_ports_t *ports);

/* Sets a PORT record's counters, and its time to when they had those values. */
void timed_ports_sample(timed_ports_t *ports, int64_t (*now_ns)(void), timed_record_t *record);

/* Takes one of `paths`, and gives its name as DEVICE:PORT. */
bool timed_port_is_active(const char *path, char name[TIMED_RAIL_BYTES]);

typedef struct {
    int64_t drops;
    int64_t errors;
} timed_port_faults_t;

/* These give sums over the ports, or TIMED_UNKNOWN. The first sets the counters named `port_`. */
void timed_ports_read_use(const timed_ports_t *ports, timed_rail_counters_t *counters);
timed_port_faults_t timed_ports_read_faults(const timed_ports_t *ports);
int64_t timed_ports_speed(const timed_ports_t *ports);

/* Gives the counters of each network interface. */
typedef void timed_interface_taker_t(void *context, const char *name,
                                     const timed_rail_counters_t *counters);
void timed_interfaces_read(timed_interface_taker_t *take, void *context);

/* What a network interface has sent and received. */
uint64_t timed_interface_bytes(const char *interface);

/* Sets a counter, and returns its growth. One that was reset has grown by nothing. */
static inline uint64_t timed_counter_advance(uint64_t *counter, uint64_t value)
{
    const uint64_t growth = value > *counter ? value - *counter : 0;
    *counter = value;
    return growth;
}

/* Bytes, with the share that further headers and acknowledgements may add to them. */
static inline uint64_t timed_with_overhead(uint64_t bytes)
{
    return bytes + bytes / 8;
}

/* It starts zeroed. */
typedef struct {
    timed_record_port_t counters;
    int64_t sampled_ns;
    uint64_t credit_bytes; /* Observed, and yet to cross. */
} timed_port_audit_t;

/*
 * Takes the next sample, and the bytes that were observed to go by RDMA since the last. Returns
 * whether the ports carried traffic in between that nothing explains.
 */
bool timed_port_audit(timed_port_audit_t *audit, const timed_record_port_t *counters,
                      uint64_t observed_bytes, int64_t now_ns);

#endif
