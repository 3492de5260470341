/*
 * Who awaits whom, and whether anything can release them. It needs only the ranks' status pages.
 *
 * A deadlock is proven from counts that only grow: of the messages that each rank has sent and
 * taken, and of the collectives that it has entered. So the pages need not be of one moment. Of the
 * ranks that have moved on since theirs was read, the first was released by something that another
 * page counts, and no proof includes it. Whatever is not known counts as able to release.
 */
#ifndef TIMED_HANG_JUDGE_H
#define TIMED_HANG_JUDGE_H

#include "opal/timed/status.h"

#include <timed.h>

/* Why a wait that is not known to end is no part of a proof. Later ones are more telling. */
typedef enum {
    DOUBT_NONE,
    DOUBT_COLLECTIVE, /* Its collective may end without those that it lacks. */
    DOUBT_MESSAGES,   /* A message may be under way, or fit. */
    DOUBT_BYTES,      /* Bytes have moved lately, or wait to leave. */
    DOUBT_ROOM,       /* Its page had no room for everything. */
    DOUBT_UNSHOWN,    /* Only its call is known. */
    DOUBT_YOUNG,
    DOUBT_THREADS,
    DOUBT_POLLS,
    DOUBTS,
} doubt_t;

/* What a rank is at which the waits end. Later ones explain more. */
typedef enum {
    ROOT_NONE,
    ROOT_OPAQUE, /* It waits, for nobody that is known. */
    ROOT_MOVING, /* What it awaits is on its way. */
    ROOT_UNSEEN,
    ROOT_UNOBSERVED,
    ROOT_TESTING, /* It is outside MPI but for a test now and then. */
    ROOT_FINISHED,
    ROOT_STALLED, /* It is in a call, and makes no progress. */
    ROOT_WORKING, /* It is in a call that has only just begun. */
    ROOT_OUTSIDE,
    ROOTS,
} root_t;

/* A rank, as the judge is given it. */
typedef struct {
    int32_t rank;
    bool in_first_world;
    root_t root; /* What it is if it awaits nobody. From ROOT_FINISHED on, it does not. */
    const timed_status_page_t *page; /* NULL if that is not of this moment. */
    bool shows;                      /* The page's wait holds, and is of `shown` or of no call. */
    int64_t quiet_ns;                /* For how long that has not changed. */
    timed_open_call_t *calls;        /* The judge sets whom they await. */
    size_t call_count;
    timed_open_call_t *shown;
    const uint32_t *comms; /* Some that it is known to be in, besides those on its page. */
    size_t comm_count;

    bool is_culprit; /* The judge sets it. */
} waiter_t;

typedef enum {
    MISFIT_NONE,
    MISFIT_CALLS,
    MISFIT_ROOTS,
    MISFIT_TAGS,
    MISFIT_FINALIZE,
} misfit_t;

/* One side of a misfit: those that have the same call, root or tag. */
typedef struct {
    timed_ranks_t ranks;
    int32_t value; /* The root or the tag. */
    const char *call;
} side_t;

typedef struct {
    timed_verdict_t verdict;
    timed_ranks_t culprits;
    timed_ranks_t waiting; /* The stuck ranks that are behind the culprits, or in their circle. */
    int64_t waiting_ns;    /* The longest wait of the former. */

    /* Where the waits end, unless they go round. */
    root_t root;
    bool is_guess;

    /* Where they do. */
    int32_t *circle; /* Each awaits the next, and the last the first. The caller frees it. */
    size_t circle_length;
    doubt_t doubt;         /* Why it is not proven, */
    timed_ranks_t doubted; /* and at which ranks. */
    misfit_t misfit;
    uint32_t comm;
    /* The most common and the next; the sender and the receiver; or those in MPI_Finalize and not.
     */
    side_t sides[2];
    size_t side_count; /* There may be more than those two. */
} judgement_t;

/* Takes the ranks in rising order. Returns false without memory. */
bool timed_judge(waiter_t *waiters, size_t count, judgement_t *judgement);

static inline bool is_stuck(const timed_open_call_t *call)
{
    return call->age_ns >= TIMED_STUCK_NS;
}

/* The union of lists of ranks. Zeroed, it is empty. */
typedef struct {
    struct range {
        int32_t first;
        int32_t last;
    } * ranges;
    size_t count;
    timed_ranks_t largest; /* Of those that were too long to be listed whole. */
    bool out_of_memory;
} union_t;

void timed_union_add(union_t *all, const timed_ranks_t *ranks);
void timed_union_add_rank(union_t *all, int32_t rank);

/* Empties it, but for `out_of_memory`. */
timed_ranks_t timed_union_take(union_t *all);

#endif
