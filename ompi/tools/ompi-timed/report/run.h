/* What the report knows of a run. Its size depends on the ranks, and not on the rows. */
#ifndef REPORT_RUN_H
#define REPORT_RUN_H

#include "history.h"
#include "series.h"

#include <jansson.h>
#include <timed.h>
#include <uthash.h>

/* Why a rank was kept in a call. The page has these in the same order. */
typedef enum {
    CAUSE_LATE_SENDER,
    CAUSE_LATE_RECEIVER,
    CAUSE_LATE_COLLECTIVE,
    CAUSE_SOCKET_QUEUE,
    CAUSE_TRANSFER, /* Its bytes were crossing the network. */
    CAUSE_HELD_UP,  /* The other rank was late, but was itself in MPI. */
    CAUSES,
} cause_t;

/* Gaps are counted by their length: from 100 us, from 1 ms, and so on. */
#define GAP_CLASSES 5

/* A rail of one host. */
typedef struct rail {
    char *name;
    struct host *host;
    struct rail *next;
    struct lane *lane; /* NULL if the timeline leaves it out. */
    bool network;
    int32_t numa;
    uint64_t sent_bytes[2]; /* By timed_class_t. */
    uint64_t failed;
    uint64_t unstamped; /* Sent fragments whose wire instant is not the kernel's or the NIC's. */
    uint64_t fragments;
    /* A spell is a span in which some fragment was always on its way out. */
    struct {
        int64_t from_ns;
        int64_t to_ns;
        uint64_t bytes;
    } spell;
    int64_t sending_ns;
    int64_t bulk_ns; /* In spells that were long enough to show the rail's rate. */
    uint64_t bulk_bytes;
    uint64_t gaps[GAP_CLASSES];
    int64_t gap_ns[GAP_CLASSES];
    uint64_t promises;
    uint64_t promises_held;
    int64_t promised_ns; /* By those that held. */
} rail_t;

typedef struct host {
    char *name;
    size_t index;
    size_t ranks;
    bool shown; /* The timeline has one of its ranks. */
    rail_t *rails;
    UT_hash_handle hh;
} host_t;

/* When a rank's latest messages to one peer were in its socket. */
typedef struct {
    int32_t peer;
    int64_t from_ns;
    int64_t to_ns;
} backlog_t;

#define BACKLOGS 32

typedef struct {
    const timed_rank_t *info;
    host_t *host;
    struct lane *lane;
    history_t history;
    int64_t first_call_ns;
    int64_t mpi_ns;
    int64_t lost_ns[CAUSES];
    int64_t caused_ns[CAUSES]; /* What others lost through it. */
    uint64_t sent_messages;
    uint64_t sent_bytes;
    series_t unexpected; /* The changes in the depth of that queue. */
    backlog_t backlogs[BACKLOGS];
    struct {
        int64_t begin_ns; /* 0 if every call returned. */
        uint32_t site;
        int32_t peer;
        int32_t tag;
    } unreturned;
    const rail_t *distant_rail; /* Of those on another NUMA node, the one that it used most. */
    uint64_t distant_bytes;
} rank_t;

/* One MPI function on one communicator. */
typedef struct {
    char *call; /* This is the key: the communicator's name follows it. */
    const char *comm;
    uint32_t index;
    uint64_t count;
    uint64_t bytes;
    int64_t inside_ns;
    int64_t lost_ns[CAUSES];
    UT_hash_handle hh;
} site_t;

/* Further communicators share one site for each function. */
#define MAX_NAMED_SITES 1000

/* One rank's wait for one message. */
typedef struct {
    int64_t from_ns;
    int64_t to_ns;
    int64_t lost_ns;
    int32_t rank;
    int32_t peer;
    uint32_t site;
    bool sends;
    uint64_t bytes;
} wait_t;

typedef struct {
    timed_reader_t *reader;
    int64_t start_ns;  /* The job's, from which the page counts. */
    int64_t opened_ns; /* The reader stops at the records that there were then. */
    int64_t since_ns;  /* The span that the user asked for. */
    int64_t until_ns;
    int64_t base_ns;  /* Where every series starts. */
    int64_t first_ns; /* The span of the rows. */
    int64_t last_ns;

    rank_t *ranks; /* Those that were found, in order. */
    size_t rank_count;
    int32_t world;
    rank_t **by_number;
    host_t *hosts;
    site_t *sites_by_name;
    site_t **sites;
    uint32_t site_count;

    uint64_t messages;
    uint64_t bytes;
    uint64_t network_bytes;
    uint64_t partial; /* Messages of which an end was not seen. */
    wait_t longest[CAUSES];

    struct pending *pending;
    struct sizes *sizes;
    struct matrix *matrix;
    struct timeline *timeline;
} run_t;

static inline int64_t earlier(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t later(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static inline rank_t *run_rank(const run_t *run, int32_t number)
{
    return 0 <= number && number < run->world ? run->by_number[number] : NULL;
}

static inline bool rank_is_live(const rank_t *rank)
{
    return !rank->info->ended && TIMED_CUT_NONE == rank->info->cut;
}

static inline double run_span_ns(const run_t *run)
{
    return (double) (run->last_ns - run->first_ns);
}

#define EACH_RANK(rank, run)                                                                       \
    for (rank_t * (rank) = (run)->ranks; (rank) < (run)->ranks + (run)->rank_count; (rank)++)

#define EACH_HOST(host, run)                                                                       \
    for (host_t * (host) = (run)->hosts; NULL != (host); (host) = (host)->hh.next)

#define EACH_RAIL(rail, host)                                                                      \
    for (rail_t * (rail) = (host)->rails; NULL != (rail); (rail) = (rail)->next)

/* Takes the ranks and hosts from an open reader, which must outlive the run. */
void run_open(run_t *run, timed_reader_t *reader);

/* Cuts a span down to what the user asked for, and widens the run's. False if nothing is left. */
bool run_admit(run_t *run, int64_t *from_ns, int64_t *to_ns);

/* Both make it if it is new. */
rail_t *run_rail(host_t *host, const char *name);
site_t *run_site(run_t *run, const char *call, const char *comm);

/* The job, its hosts and ranks, and its sites, as members of the page's data. */
void run_describe(const run_t *run, json_t *data);

void run_close(run_t *run);

#endif
