/*
 * A sample: what the kernel's counters say that a rank's connections, its host's rails or its
 * threads did between two instants. Each stands alone, so a lost one takes nothing from the rest.
 *
 * Samples are a stream of their own, beside the records. So the rank's ring keeps its one writer,
 * a burst of records cannot push them out, and a reader can take them ahead of the records. A
 * reader skips the types and flags that it does not know.
 */
#ifndef TIMED_SAMPLE_H
#define TIMED_SAMPLE_H

#include "opal/timed/rail.h"

#include <stdbool.h>
#include <stdint.h>

/* A host's ranks all sample at the multiples of this on CLOCK_MONOTONIC. */
#define TIMED_SAMPLE_PERIOD_NS INT64_C(200000000)

typedef enum {
    TIMED_SAMPLE_RANK = 1,
    TIMED_SAMPLE_LINK, /* The rank's connections between two addresses, if any did something. */
    TIMED_SAMPLE_RAIL, /* By one rank of a host: when it takes that on, and after any change. */
    TIMED_SAMPLE_NAME, /* The host at an address, before the first LINK sample that has it. */
} timed_sample_type_t;

/* A figure of a RANK or RAIL sample that the kernel does not give. */
#define TIMED_UNKNOWN (-1)

/* Each pair has the figure of the thread for which it is highest, and the sum. */
typedef struct {
    int64_t wait_ns; /* The kernel adds a wait when it ends, so it may have begun earlier. */
    int64_t all_wait_ns;
    int64_t run_ns;
    int64_t all_run_ns;
    int64_t throttled_ns; /* Summed over cores, for the cgroup above it that was held longest. */
    /* From the rank that samples the rails: over all of the host's cores. */
    int64_t stolen_ns;
    int64_t busy_ns;
    uint64_t unsampled_routes; /* A mask of those that carried bytes which no LINK sample has. */
} timed_sample_rank_t;

/* IPv4 addresses are mapped. */
typedef struct {
    uint8_t bytes[16];
} timed_address_t;

/* Flags of LINK samples. */
enum {
    TIMED_LINK_RATE_IS_LOW = 1 << 0,   /* The sender ran out of bytes while `rate` was measured. */
    TIMED_LINK_IS_INCOMPLETE = 1 << 1, /* A connection was closed before it could be read. */
};

typedef struct {
    timed_address_t here;
    timed_address_t there;
    uint64_t sent_bytes; /* For the first time. */
    uint64_t resent_bytes;
    uint64_t acked_bytes;
    uint64_t received_bytes;
    uint64_t rate; /* The highest, in bytes a second; 0 if nothing was acknowledged. */
    uint64_t unacked_bytes;
    uint64_t unsent_bytes;
    uint32_t sent_segments; /* These two count bare acknowledgements too. */
    uint32_t received_segments;
    uint32_t data_segments; /* Of those sent. */
    uint32_t retransmits;
    uint32_t rtt_us; /* Weighted by `data_segments`. These two are 0 without any. */
    uint32_t min_rtt_us;
    uint32_t busy_us; /* The longest of any connection, as are the next two. */
    uint32_t window_limited_us;
    uint32_t silent_ms; /* Since an acknowledgement, where one is due. */
    uint32_t mss;
    uint16_t broken; /* Connections that were reset, or closed with bytes still to deliver. */
    uint8_t arrival_route;
    uint8_t backoff; /* The highest. The sample's `peer` is that connection's, as is this: */
    uint8_t state;   /* TCP's, as the kernel numbers them. */
} timed_sample_link_t;

/* Flags of RAIL samples. */
enum {
    TIMED_RAIL_IS_PHYSICAL = 1 << 0,
    TIMED_RAIL_IS_VIRTUAL = 1 << 1,
    TIMED_RAIL_IS_LAST = 1 << 2,        /* The rank samples it no more. */
    TIMED_RAIL_PORTS_COUNT_IP = 1 << 3, /* Its ports' bytes include its interface's. */
};

typedef struct {
    int64_t sent_bytes; /* Those of its network interface, which RDMA passes by. */
    int64_t received_bytes;
    int64_t sent_packets;
    int64_t received_packets;
    int64_t drops;
    int64_t queue_drops;
    int64_t errors;
    int64_t port_waits;
    int64_t port_sent_bytes; /* Those of its RDMA ports. */
    int64_t port_received_bytes;
} timed_rail_counters_t;

typedef struct {
    char name[TIMED_RAIL_BYTES];
    int64_t speed; /* In bytes a second. */
    timed_rail_counters_t grown;
    int64_t shaped_rate; /* These two are 0 unless its queueing discipline is a token bucket. */
    int64_t shaped_burst_bytes;
} timed_sample_rail_t;

/* Flags of NAME samples. */
enum {
    TIMED_NAME_IS_OWN = 1 << 0, /* The address is one of the rank's host, and `host` is empty. */
};

typedef struct {
    timed_address_t address;
    char host[120];
} timed_sample_name_t;

typedef struct {
    uint8_t type;  /* timed_sample_type_t */
    uint8_t route; /* A LINK's, for what it sends. */
    uint16_t flags;
    int32_t peer;
    int64_t from_ns;
    int64_t time_ns;
    union {
        uint64_t words[17];
        timed_sample_rank_t rank;
        timed_sample_link_t link;
        timed_sample_rail_t rail;
        timed_sample_name_t name;
    };
} timed_sample_t;

_Static_assert(160 == sizeof(timed_sample_t), "the format fixes a sample's size");

#endif
