/* What the judge's files share. */
#ifndef TIMED_HANG_COURT_H
#define TIMED_HANG_COURT_H

#include "../analysis.h"
#include "graph.h"
#include "judge.h"

/* The uses of an edge. */
enum {
    PROVES = 1 << 0,   /* Nothing else can meet the need. */
    EXPLAINS = 1 << 1, /* It is the need of a proof, as one would tell it. */
    SUGGESTS = 1 << 2, /* Nothing else is known to. */
    ACCUSES = 1 << 3,  /* The other has yet to do something for it. */
    GUESSES = 1 << 4,  /* It may have to. */
    UNPROVEN = SUGGESTS | ACCUSES | GUESSES,
    CERTAIN = PROVES | EXPLAINS | UNPROVEN,
};

/* What is to become of a send or a receive, if both ends stay where they are. */
typedef enum {
    FATE_WAITS,
    FATE_UNKNOWN,
    FATE_ENDS,
} fate_t;

typedef struct {
    const timed_fact_t *fact;
    uint32_t comm;
    size_t member_facts; /* They follow it. */
    bool has_all_members;
    fate_t fate; /* A wildcard's. */
} need_t;

typedef struct {
    uint32_t id;
    const timed_fact_t *entered;
    size_t entered_count;
    const timed_fact_t *pairs; /* In rising order. */
    size_t pair_count;
    bool has_all_pairs;
} comm_facts_t;

/* A rank. Its index is its node's. */
typedef struct {
    waiter_t *waiter;

    /* What its page shows. */
    timed_fact_t *facts;
    unsigned flags; /* TIMED_WAIT_* */
    bool holds;     /* Its PML shows the messages that no receive fits. */
    need_t *needs;
    size_t need_count;
    bool has_all_needs;
    bool finalizes;
    comm_facts_t *comms;
    size_t comm_count;
    const timed_fact_t *posted;
    size_t posted_count;
    bool has_all_posted;

    /* What is found of it. */
    unsigned uses; /* Those that its edges can have. */
    doubt_t doubt;
    bool is_moving;
    timed_ranks_t unseen[2]; /* Those that it awaits, and those that it may. */
    const need_t *misfit;    /* A collective that is another one elsewhere. */
    struct {
        const need_t *need; /* A receive that a message does not fit, or NULL. */
        int32_t sender;
        int32_t tag;
        uint32_t count;
    } stray;
} party_t;

typedef struct {
    party_t *parties;
    size_t count;
    timed_map_t by_rank;
    graph_t graph;
    uint32_t free_node; /* It stands for whatever can release a rank and is no rank. */
    bool out_of_memory;
} court_t;

#define EACH_PARTY(party, court)                                                                   \
    for (party_t * (party) = (court)->parties; (party) < (court)->parties + (court)->count;        \
         (party)++)

static inline party_t *party_of(const court_t *court, uint32_t rank)
{
    return timed_map_get(&court->by_rank, rank);
}

static inline uint32_t node_of(const court_t *court, const party_t *party)
{
    return (uint32_t) (party - court->parties);
}

/* Walks a need's members for as long as `condition` holds. The body must not use `break`. */
#define EACH_MEMBER(rank, need, condition)                                                         \
    for (const timed_fact_t *run = (need)->fact + 1; run <= (need)->fact + (need)->member_facts;   \
         run++)                                                                                    \
        for (uint64_t place = 0, (rank) = run->members.first;                                      \
             place <= run->members.more && (rank) <= INT32_MAX && (condition);                     \
             place++, (rank) = (uint32_t) ((rank) + run->members.stride))

/* facts.c: what one page says, and two together. */

/* Returns false without memory. */
bool timed_facts_read(party_t *party);
void timed_facts_clear(party_t *party);
const comm_facts_t *timed_facts_of(const party_t *party, uint32_t comm);

/* Sets how many of a communicator's collectives it has entered, if that is known. */
bool timed_facts_count(const party_t *party, uint32_t comm, uint32_t *count);

/* Returns which collective that one was, or NULL. */
const timed_fact_t *timed_facts_entered(const party_t *party, uint32_t comm, uint32_t number);

/* Both must show their wait. The first also notes a message that does not fit. */
fate_t timed_facts_receive(party_t *receiver, const need_t *need, const party_t *sender);
fate_t timed_facts_send(const party_t *sender, const need_t *need, const party_t *receiver);

/* needs.c: makes the graph, and says whom each call awaits. */
void timed_needs_link(court_t *court);

#endif
