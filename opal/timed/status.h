/*
 * The status page: who a rank is, its routes and its running totals. It heads the rank's ring.
 *
 * Fields that are not atomic are final once `magic` is set, or for a route, once `route_count`
 * covers it. Text is NUL-terminated by the writer, but a reader must not trust that.
 */
#ifndef TIMED_STATUS_H
#define TIMED_STATUS_H

#include "opal/timed/fate.h"
#include "opal/timed/wait.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define TIMED_RING_MAGIC UINT64_C(0x474e5244454d4954) /* "TIMEDRNG" */
#define TIMED_RING_VERSION 1
/* With call sites, or the records of ucx or cm, which a reader of version 1 would misread. */
#define TIMED_RING_VERSION_EXTENDED 2
#define TIMED_MAX_ROUTES 64
#define TIMED_SHM_RAIL "shm"
#define TIMED_UNKNOWN_RAIL "unknown" /* One that cannot be told, or for which there is no room. */

typedef enum {
    TIMED_PAGE_RUNNING,
    TIMED_PAGE_FINISHED, /* The rank wrote its last record. */
} timed_page_state_t;

typedef enum {
    TIMED_LEVEL_COUNTERS,
    TIMED_LEVEL_FRAGMENTS,
    TIMED_LEVEL_MESSAGES,
    TIMED_LEVEL_PROFILE, /* The numbers are in no order: ask the functions below. */
} timed_level_t;

/* Whether MPI's calls are observed: for the status page, and for records or totals. */
static inline bool timed_level_has_calls(uint32_t level)
{
    return TIMED_LEVEL_MESSAGES == level || TIMED_LEVEL_PROFILE == level;
}

static inline bool timed_level_has_records(uint32_t level)
{
    return TIMED_LEVEL_FRAGMENTS == level || TIMED_LEVEL_MESSAGES == level;
}

static inline bool timed_level_has_samples(uint32_t level)
{
    return TIMED_LEVEL_COUNTERS != level;
}

enum {
    TIMED_ROUTE_NETWORK = 1 << 0, /* It leaves the host. */
    TIMED_ROUTE_STAMPED = 1 << 1, /* Its sockets give stamps, so the stream totals are kept. */
    TIMED_ROUTE_UNSEEN = 1 << 2,  /* It stands for traffic that no observer sees, on any rail. */
    /* Its sockets give no stamps, and the helper sets `stream_left` by looking at them instead. */
    TIMED_ROUTE_POLLED = 1 << 3,
};

enum {
    TIMED_SAMPLED_CPU_WAIT = 1 << 0,
    TIMED_SAMPLED_THROTTLING = 1 << 1,
};

/* Pairs of totals are indexed by timed_class_t. */
typedef struct {
    _Atomic uint64_t sent_fragments[2]; /* Sends, puts, gets and atomics. */
    _Atomic uint64_t sent_bytes[2];
    _Atomic uint64_t received_fragments[2];
    _Atomic uint64_t received_bytes[2];
    _Atomic uint64_t completed;     /* Of the sent fragments, failed ones included. */
    _Atomic uint64_t failed;        /* Of the sent fragments. */
    _Atomic uint64_t stream_posted; /* Bytes for the sockets, the BTL's framing included. */
    _Atomic int64_t last_use_ns;    /* The latest post, completion or arrival on a network route. */
    _Atomic uint64_t transfers; /* One-sided operations in flight, where no socket shows them. */
    _Atomic uint64_t put_requested_bytes; /* What the rank has asked peers to put, which it does not
                                             see arrive. */
    uint64_t reserved[2];

    /* Whoever reads the kernel's stamps writes these, and that may be the helper thread. */
    _Atomic uint64_t stream_left; /* Of stream_posted, those that no longer wait in this host. */
    _Atomic int64_t last_wire_ns;
    _Atomic int64_t delay_ns; /* Posted to wire, for the oldest and newest fragment of a burst. */
    _Atomic int64_t max_delay_ns;
    _Atomic uint64_t
        occupied_sockets; /* Those with bytes that have not left. Senders write it too. */
    uint64_t reserved_stamps[3];
} timed_route_totals_t;

/* A polled route counts as occupied from this many bytes that are not known to have left. */
#define TIMED_BACKLOG_BYTES 16384

static inline uint64_t timed_route_sent_bytes(const timed_route_totals_t *totals)
{
    return atomic_load_explicit(&totals->sent_bytes[0], memory_order_relaxed)
           + atomic_load_explicit(&totals->sent_bytes[1], memory_order_relaxed);
}

/* Those of a polled route. */
static inline int64_t timed_route_backlog_bytes(const timed_route_totals_t *totals)
{
    return (int64_t) (timed_route_sent_bytes(totals)
                      - atomic_load_explicit(&totals->stream_left, memory_order_relaxed));
}

/* One BTL module on one rail. Several routes can share a rail. */
typedef struct {
    char btl[16];
    char rail[32];   /* TIMED_SHM_RAIL for shared memory. */
    char detail[64]; /* The module's own name for its device, where that differs. */
    int32_t numa;    /* The device's NUMA node, or -1. */
    uint32_t flags;
    uint32_t distance; /* From the rank's cores, on ACPI's scale; 0 if on their node, or unknown. */
    uint32_t reserved;
    timed_route_totals_t totals;
} timed_route_t;

#define TIMED_MAX_ACTIVITIES 32
#define TIMED_MAX_NAMES 64

/* The call that a thread is in. The other fields hold while since_ns does. */
typedef struct {
    _Alignas(64) _Atomic int64_t since_ns; /* 0 outside MPI. */
    _Atomic uint64_t what;                 /* The call, its flags << 8, and its peer << 32. */
    _Atomic uint64_t where;                /* The communicator, and its tag << 32. */
    _Atomic uint64_t bytes;
    _Atomic int64_t remote_end_ns; /* When it last ceased to wait for another host. */
    _Atomic uint64_t owner;        /* Not 0 while a thread has this entry. */
    _Atomic uint16_t site;
} timed_activity_t;

/* A communicator's name, for readers that missed its records. It holds while `comm` does. */
typedef struct {
    _Atomic uint32_t comm; /* 0 while it is being written. */
    uint32_t reserved;
    char text[64];
} timed_comm_name_t;

typedef struct {
    /* These come first in every version. */
    _Atomic uint64_t magic;
    uint32_t version;
    uint32_t page_bytes; /* Records start here. */
    uint32_t record_bytes;
    uint32_t route_bytes;
    uint64_t capacity; /* In records: a power of two. */

    int64_t start_ns;
    int64_t epoch_offset_ns; /* The timeline is CLOCK_MONOTONIC plus this. */
    int32_t rank;            /* In the run: a job and all that it spawns. */
    int32_t ranks;           /* The size of its own MPI_COMM_WORLD. */
    int32_t pid;
    uint32_t level; /* timed_level_t */

    int32_t host_ranks;        /* That world's ranks on this host, timed or not. */
    uint32_t kept;             /* Not 0 if the ring is to outlast the job, however that ends. */
    char pml[16];              /* Empty in older files, whose PML is `unobserved` or else ob1. */
    uint32_t stack;            /* The most frames that a site has. */
    uint32_t site_table_bytes; /* The room for site_table.h, after the ring's last slot. */
    int32_t first_rank;        /* That world's in the run. It is 0 unless the rank was spawned. */
    uint32_t sample_capacity;  /* The room for samples, after the site table; 0 if it takes none. */
    uint32_t totals_room;      /* That of totals.h, after the samples; 0 if it keeps none. */
    uint32_t reserved_identity[5];
    char job[32];
    char slurm[32]; /* JOB.STEP, under Slurm. */
    char host[256];
    char cpus[256]; /* The operating system's numbers, as a list: "0-3,8". */
    char numa[32];
    char ompi_version[32];
    char program[64];
    char unobserved[64]; /* The PML, if it is one that we cannot observe. */

    _Alignas(64) _Atomic uint32_t state; /* timed_page_state_t */
    _Atomic uint32_t route_count;
    _Atomic uint32_t activity_count; /* No thread has had an entry beyond these. */
    _Atomic uint32_t unseen_calls;   /* Those in progress that have no entry, as all are taken. */
    _Atomic uint32_t unseen_holds;   /* Of those, the ones with TIMED_CALL_IS_BUSY. */
    _Atomic int32_t helper_tid;      /* Our own thread, or 0. Its wait for a core delays no job. */
    _Atomic uint64_t site_bytes;     /* Those of the site table that are written, and final. */
    _Atomic uint32_t worlds_met;     /* The run's other worlds that the rank has learnt of, */
    _Atomic int32_t run_ranks;       /* ... and one more than their highest rank. */

    /* Slots given out so far. It has a line to itself, as every record changes it. */
    _Alignas(64) _Atomic uint64_t head;

    /* Messages that wait for their receive to be called, as last sampled, and the most seen. */
    _Alignas(64) _Atomic uint64_t unexpected;
    _Atomic uint64_t max_unexpected;
    _Atomic uint64_t calls_without_site; /* Those from sites for which there was no more room. */

    /* The sampler's. */
    _Alignas(64) _Atomic uint64_t samples; /* Those written so far. */
    _Atomic int64_t cpu_wait_ns;           /* These two are the sums of their figures. */
    _Atomic int64_t throttled_ns;
    _Atomic uint32_t sampled; /* TIMED_SAMPLED_*: those of the two that are known. */

    timed_fate_t fate;

    _Alignas(2048) timed_activity_t activities[TIMED_MAX_ACTIVITIES];
    timed_route_t routes[TIMED_MAX_ROUTES];
    timed_comm_name_t names[TIMED_MAX_NAMES]; /* The latest ones. */

    /* A communicator's id, and above it how many of its collectives the rank has entered. */
    _Atomic uint64_t collectives[TIMED_COUNTED_COMMS];
    timed_wait_t wait;
} timed_status_page_t;

_Static_assert(320 == sizeof(timed_route_t), "the format fixes a route's size");
_Static_assert(960 == offsetof(timed_status_page_t, head), "the format fixes the head's place");
_Static_assert(1152 == offsetof(timed_status_page_t, fate), "the format fixes the fate's place");
_Static_assert(30720 == sizeof(timed_status_page_t), "the format fixes the page's size");

const char *timed_status_pml(const timed_status_page_t *page);

/* Whether the PML shows each message's number and arrival, and its queue of unexpected ones. */
bool timed_status_shows_arrivals(const timed_status_page_t *page);

/* Whether the rank has traffic that no observer sees. Such a route is its first. */
static inline bool timed_status_hides_traffic(const timed_status_page_t *page)
{
    return '\0' != page->unobserved[0] || 0 != (page->routes[0].flags & TIMED_ROUTE_UNSEEN);
}

/* Whether a steady copy's `wait` is of a call, or a loop of tests, that is still going on. */
bool timed_status_waits(const timed_status_page_t *page);

/* The size of the run, as far as the rank knows. */
int32_t timed_status_run_ranks(const timed_status_page_t *page);

/* Writes a name that others may be copying. */
void timed_status_set_name(timed_comm_name_t *name, uint32_t comm, const char *text);

/*
 * These make a steady copy of a page that its rank may be changing, or that cannot be trusted: the
 * copy's text is terminated, and its counts are in range. The identity comes first, and once.
 */
void timed_status_copy_identity(timed_status_page_t *copy, const timed_status_page_t *page);
void timed_status_copy_routes(timed_status_page_t *copy, const timed_status_page_t *page);
void timed_status_copy_totals(timed_route_totals_t *copy, const timed_route_totals_t *totals);

/* All that changes, but for the routes' totals; and with them. */
void timed_status_copy_progress(timed_status_page_t *copy, const timed_status_page_t *page);
void timed_status_copy_all(timed_status_page_t *copy, const timed_status_page_t *page);

#endif
