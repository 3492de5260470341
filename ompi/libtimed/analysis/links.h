/*
 * The links between hosts, with TIMED_ANALYSIS_CAUSES. links.c finds them, links_measure.c gives
 * them what their bytes and samples show, and links_judge.c says what was wrong with each.
 * Rates are in bytes a nanosecond.
 */
#ifndef TIMED_LINKS_H
#define TIMED_LINKS_H

#include "analysis.h"

/* Further links are pooled by the rail that they leave from, and by the one that they reach. */
#define MAX_LINKS 16384

/* What a link's time goes to. */
typedef enum {
    LINK_SOUND, /* A sound link takes it too, or nothing shows that it would not. */
    LINK_SLOW,
    LINK_LOSS,
    LINK_FOREIGN,
    LINK_PARTS,
} link_part_t;

/* One direction between two hosts, on one rail. It lasts as long as the analysis. */
typedef struct link {
    size_t index;  /* In `analysis->links`. */
    rail_t *from;  /* NULL in the pool of what reaches `to`. */
    rail_t *to;    /* NULL in the pool of what leaves `from`, or if it cannot be told. */
    host_t *peer;  /* NULL in the pool of what leaves `from`. */
    bool overflow; /* It is a pool, and stands in for links beyond MAX_LINKS. */

    int64_t cost_ns;    /* How much longer the run took for time in it. */
    int64_t waiting_ns; /* All the waiting that this led to. */
    int64_t queued_ns;  /* Of the cost, that of urgent messages behind the job's own bulk. */

    /* Once the records have ended: */
    int64_t part_cost_ns[LINK_PARTS];
    int64_t part_waiting_ns[LINK_PARTS];
    uint64_t bytes;
    uint64_t segments; /* These two are known if `sampled`. */
    uint64_t retransmits;
    int64_t rtt_ns; /* The mean by segments, or 0. */
    bool sampled;
    double rate;        /* What it sustains while it has a backlog, or 0 if it never had one. */
    int64_t latency_ns; /* Of a small message, from the wire to its arrival, or 0 if unknown. */

    struct meter *meter;
} link_t;

#define EACH_LINK(link, analysis) EACH(link_t, link, (analysis)->links, (analysis)->link_count)

/* The link that a message's first fragment took. NULL if it stayed in its host, or has no ends. */
link_t *timed_links_of(analysis_t *analysis, const rank_t *sender, const rank_t *receiver,
                       const timed_message_t *message);

/* Finds a link, or makes it. NULL without memory. */
link_t *timed_links_get(analysis_t *analysis, rail_t *from, host_t *peer);

/* The pools of all that leaves a rail and of all that reaches it. NULL without memory. */
link_t *timed_links_leaving(analysis_t *analysis, rail_t *rail);
link_t *timed_links_reaching(analysis_t *analysis, rail_t *rail);

/* Only finds one. Either argument may be NULL. */
link_t *timed_links_find(const analysis_t *analysis, const rail_t *from, const host_t *peer);

/* The peer's rail of the same name, or else its only one, or NULL. */
rail_t *timed_links_far_end(const rail_t *from, const host_t *peer);

void timed_links_clear(analysis_t *analysis);

#endif
