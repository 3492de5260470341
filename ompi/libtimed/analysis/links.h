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

/* A link is slow below this share of its yardstick's rate. */
#define SLOW_SHARE 0.6

/* A port is full from this share of its speed. */
#define FULL_SHARE 0.8

/* It has a fault that takes this share of its time, even if the run did not wait for it. */
#define FAULTY_SHARE 0.25

/* What a link's time goes to. */
typedef enum {
    LINK_SOUND, /* A sound link takes it too, or nothing shows that it would not. */
    LINK_SLOW,
    LINK_LOSS,
    LINK_FOREIGN,
    LINK_PARTS,
} link_part_t;

/* What a link is held to. */
typedef enum {
    YARDSTICK_FLOOR,     /* What any cluster's links do. */
    YARDSTICK_PORT,      /* The speed that its ports negotiated. */
    YARDSTICK_OTHER_END, /* What the faster of its two ports allows. */
    YARDSTICK_SELF,      /* At another time. */
    YARDSTICK_HOSTS,     /* The median of other hosts' rails of its name. */
    YARDSTICK_TWIN,      /* Another rail between the same hosts. */
    YARDSTICK_REVERSE,
} yardstick_kind_t;

typedef struct {
    yardstick_kind_t kind;
    double value; /* A rate or a latency. */
    const struct link *like;
} yardstick_t;

/* The ends of a link, as a set. */
enum {
    END_FROM = 1 << 0,
    END_TO = 1 << 1,
};

/* The periods in which a link had one fault, summed. */
typedef struct {
    double lost_ns;   /* Of the link's time. */
    double hidden_ns; /* What it would cost the run further, once other delays were gone. */
    double echo_ns;   /* Further time, lost to this fault of the reverse link. */
    int64_t from_ns;
    int64_t to_ns;
    double length_ns;
    double worst_ns; /* What the worst period lost, and when that began. */
    int64_t worst_from_ns;
    unsigned ends; /* Those to which the evidence points, if to any. */
    double bytes;
    double carrying_ns; /* In which it moved those bytes steadily. */
    double ports_ns;    /* What they would take at the rate of its slower port, over all links. */
    double sustained_bytes;
    double sustained_ns;
    double delayed_ns; /* The part of `lost_ns` that is latency. */
    double latency_ns; /* The highest. */
    double stalled_ns;
    double segments;
    double retransmits;
    double unexplained; /* Of those retransmits, the ones that no full queue accounts for. */
    double rtt_sum_ns;
    double foreign_bytes;
    double drops;
    double errors;
    double port_waits;
    double senders; /* The most links that reached its far end at once. */
    bool unsampled; /* In some period, another fault could not be ruled out. */
    yardstick_t rate_yardstick;
    yardstick_t latency_yardstick;
} fault_t;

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
    uint64_t sampled_bytes; /* Those that the samples show. This one grows with the rows. */
    uint64_t segments;      /* These two are known if `sampled`. */
    uint64_t retransmits;
    int64_t rtt_ns; /* The mean by segments, or 0. */
    bool sampled;
    double rate;        /* What it sustains while it has a backlog, or 0 if it never had one. */
    int64_t latency_ns; /* Of a small message, from the wire to its arrival, or 0 if unknown. */
    double time_ns;     /* In which it had the job's bytes. */
    double carrying_ns; /* Of that, what their number accounts for. */
    fault_t faults[LINK_PARTS]; /* That of LINK_SOUND stays empty. */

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

/* The link in the other direction, or NULL. */
link_t *timed_links_reverse(const analysis_t *analysis, const link_t *link);

/* Whether it is a link between two hosts, or a pool that stands in for such links. */
static inline bool is_judged(const link_t *link)
{
    return link->overflow || (NULL != link->from && NULL != link->peer);
}

static inline bool is_faulty(const link_t *link, link_part_t part)
{
    return link->faults[part].lost_ns > FAULTY_SHARE * link->time_ns;
}

void timed_links_clear(analysis_t *analysis);

/* Takes a sent fragment within the window, and when it is known to have left. */
void timed_links_add_fragment(analysis_t *analysis, const rank_t *rank, rail_t *rail,
                              const timed_fragment_t *fragment, int64_t left_ns);
/* Both ends' histories should reach past the message. */
void timed_links_add_message(analysis_t *analysis, const timed_message_t *message);
/* Measures the fragments that were posted before then, as the calls around them will be gone. */
void timed_links_measure_until(analysis_t *analysis, int64_t until_ns);
void timed_links_add_row(analysis_t *analysis, const timed_link_t *row);

/* The payload that a physical port's negotiated speed allows, or 0. The rail may be NULL. */
double timed_links_port_rate(const rail_t *rail);

/* The payload that a rail's negotiated speed and its rate limit allow, or 0 if neither is known. */
double timed_links_nominal_rate(const rail_t *rail);

/* Judges the links, and splits their costs, which must be whole by now. */
void timed_links_finish(analysis_t *analysis);

#endif
