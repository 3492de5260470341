/* What blame.h's files keep in the analysis and in each rank, and their results. */
#ifndef TIMED_BLAME_STATE_H
#define TIMED_BLAME_STATE_H

#include "opal/timed/map.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* What the run's time went to, beyond the mean rank's work. */
typedef enum {
    BLAME_IMBALANCE, /* Some ranks have more work than the others. */
    BLAME_TURNS,     /* Ranks wait for each other's work, and it is not always the same one's. */
    BLAME_LATE_RECEIVER, /* Senders could have gone on, if their receivers had answered. */
    BLAME_LATE_TARGET,
    BLAME_CORES,
    BLAME_SOCKET_QUEUE, /* On any link, sound or not. It is a part of BLAME_LINKS. */
    BLAME_MATCHING,     /* In receives, for the rank that it cost most. It overlaps the next two. */
    BLAME_LINKS,
    BLAME_MPI,    /* Copying, files and MPI's own work. */
    BLAME_UNTOLD, /* The records do not show it. */
    BLAMES,
} blame_t;

/* Something that one rank did and another saw: a message, or one step of its handshake. */
typedef struct {
    int64_t posted_ns;
    int64_t left_ns; /* From here on, only latency or a lost core kept it from being seen. */
    int64_t seen_ns;
    int64_t held_ns;   /* How long a send had waited for it while its receiver was outside MPI. */
    int64_t queued_ns; /* Until when it lay behind bytes that were less urgent, or 0. */
    struct link *link; /* NULL within a host. */
    uint32_t from;     /* The index of the rank that posted it. */
    bool is_step;      /* It is a handshake's request or answer. */
} hop_t;

/* A span in which a socket held messages that left before their receives were called. */
typedef struct {
    int64_t from_ns;
    int64_t to_ns;
    struct link *link;
    size_t to; /* The index of the rank that they were for. */
} bulk_t;

/* The work that a rank did before its calls from one place, less the time without a core. */
typedef struct {
    double work_ns;
    double path_ns;   /* The part that is on the critical path. */
    double held_ns;   /* What senders lost by it, who could have gone on. */
    double queued_ns; /* On the critical path, what these calls sent lay behind other bytes. */
} stint_t;

/* The longest instance of something, to show in the timeline. */
typedef struct {
    int64_t from_ns;
    int64_t to_ns;
} span_t;

typedef struct {
    hop_t *hops; /* Those that it saw. */
    size_t hop_count;
    size_t hop_room;
    bulk_t *bulks; /* Those that it sent, in the order of their beginnings. */
    size_t bulk_count;
    size_t bulk_room;
    stint_t *stints; /* By place. */
    size_t stint_count;
    struct period *periods; /* While a stretch is settled, if it lost its core in that. */
    uint64_t lost_records;
    unsigned doubted_calls; /* So many more may come after the latest loss of records. */
    int64_t read_ns;        /* `unread_ns` has been counted until then. */
    int64_t resumed_ns;     /* The same for `stalled_ns`. */
    int64_t left_ns;        /* When it began to end MPI, or 0. */

    /* Within the run, and whole once the records have ended: */
    double seen_ns;      /* The span of its calls and of the work between them. */
    double inside_ns;    /* In calls. */
    double work_ns;      /* Outside them, less the time without a core. */
    double doubt_ns;     /* Its work was this much longer, if it lost its core in calls first. */
    double lost_ns;      /* Without a core, wherever it was. */
    double starved_ns;   /* The part of that which lengthened the run. */
    double outside_ns;   /* From totals: its work, and its wait for a core in that. */
    double unsure_ns;    /* Work on the critical path that may have been time without a core. */
    double held_ns;      /* What senders lost by it, who could have gone on. */
    double path_held_ns; /* The part of that which is on the critical path. */
    double kept_ns;      /* What it lost as such a sender. */
    double unread_ns;    /* Outside MPI while a message waited for its receive to be called. */
    double stalled_ns; /* Outside MPI while a receiver waited for the data that it had asked for. */
    double queued_ns;  /* On the critical path, behind its own bytes. */
    double receiving_ns;  /* On the critical path in receives whose message had been sent. */
    double collecting_ns; /* The same in collectives, which also copy and reduce. */
    uint64_t collected;   /* The messages that its collectives received. */
    span_t longest_work;  /* On the critical path. */
    bool compared;        /* Enough of it was seen for it to count in the mean. */
    bool heavy;           /* It is to blame for BLAME_IMBALANCE. */
    bool sink; /* Only the end of the run waited for it, to take what had long been sent. */
    bool late; /* It is to blame for BLAME_LATE_RECEIVER. */
} rank_blame_t;

typedef struct {
    struct handshake *handshakes;
    /* A place is a function at a site, on any communicator. Its first group stands for it. */
    uint32_t *places;
    size_t place_count;
    timed_map_t places_by_key; /* Each value is a place plus one. */
    uint32_t *place_of_group;
    size_t placed_groups;
    size_t added;       /* Calls and hops since `mark_ns`. */
    int64_t mark_ns;    /* The next stretch ends here. */
    int64_t settled_ns; /* The last one ended here. */
    int64_t started_ns; /* When the first rank had started MPI, or 0. */
    /* The stretch that is being settled is cut into periods. */
    int64_t period_ns;
    size_t period_count;

    /* The run without MPI's start and end, and without what some rank has lost or not recorded. */
    int64_t from_ns;
    int64_t to_ns;
    size_t compared; /* The ranks that count in the mean. */
    double path_work_ns;
    double starved_work_ns; /* The part of BLAME_CORES that is in work, and so not in any wait. */
    double mean_work_ns;
    double waiting_share; /* The waiting of all ranks that a nanosecond of cost leads to. */
    double cost_ns[BLAMES];
} blame_state_t;

#endif
