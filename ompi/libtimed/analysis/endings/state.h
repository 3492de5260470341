/* How ranks ended, and which connections failed, as of the last refresh. */
#ifndef TIMED_ENDINGS_STATE_H
#define TIMED_ENDINGS_STATE_H

#include "opal/timed/fate.h"

#include <timed.h>

#define NAMED_FAILURES 4

/* Instants are on the job's timeline. */
typedef struct {
    const timed_fate_t *fate; /* NULL if its page does not tell of `now_ns`. */
    bool is_dead;
    timed_death_t death; /* None if it lives, or left no trace. */
    int64_t alive_ns;    /* Its last sign of life, or 0 if it gives none. */
    int64_t died_ns;     /* That, or the instant of its trace. */
    bool may_follow;     /* Its death may only be MPI's answer to a failed connection or peer. */
    bool had_trouble;    /* It may follow, and a connection of its own was seen to fail. */
    bool is_first;
} rank_ending_t;

/* A connection's trouble that can explain why the job stands still or broke off. */
typedef struct {
    const timed_rank_figures_t *rank;
    timed_trouble_t trouble;
    int64_t since_ns;
    int64_t until_ns; /* When it was closed, or last seen. */
    bool leads_back;  /* Its address is one of its own host, which its peer is not on. */
    const timed_host_t *peer_host; /* Or NULL. */
    char here[TIMED_ADDRESS_TEXT_BYTES];
    char there[TIMED_ADDRESS_TEXT_BYTES];
    char peer[TIMED_ADDRESS_TEXT_BYTES + 300]; /* As "rank 1 on n2 (10.0.0.2)". */
} failure_t;

typedef struct {
    timed_ranks_t dead;
    const timed_rank_figures_t *first; /* The earliest of those that died first, or NULL. */
    timed_ranks_t firsts;
    const timed_rank_figures_t *silent; /* One that was gone early, or only stopped; or NULL. */
    int64_t lead_ns;                    /* By how much others outlived one that left no trace. */
    int64_t last_ns;                    /* The dead's last sign of life, or 0. */

    failure_t failures[NAMED_FAILURES]; /* The most telling first. */
    size_t failure_count;               /* It can exceed those. */

    /* These are set once the records have ended. */
    int64_t stood_ns;   /* The end of the run in which no call ended. */
    int64_t kill_ns[2]; /* The last sign of life of the dead that SIGTERM ends, and of all. */
} endings_t;

#endif
