/*
 * Follows waits back to their causes, with TIMED_ANALYSIS_CAUSES. docs/report.md has the rules.
 *
 * The critical path is the chain of work and messages that the end of the run waited for. Whatever
 * it holds beyond the mean rank's work made the run longer, and all waiting follows from that.
 *
 * hops.c turns messages into the hops that a path can take. stretch.c keeps those and the calls
 * for a stretch of the run, and then settles it: cores.c says where its ranks had no core, and
 * path.c walks it backwards. costs.c compares the sums once the records have ended.
 */
#ifndef TIMED_BLAME_H
#define TIMED_BLAME_H

#include "../links.h"

/* A message this small has no length to speak of, so all of its time in the socket is queueing. */
#define PACKET_BYTES 1400

/* Less than this in a socket is the ordinary cost of a write. */
#define MIN_QUEUE_NS 200000

static inline rank_t *rank_at(const analysis_t *analysis, size_t index)
{
    return (rank_t *) analysis->pub.ranks[index];
}

static inline const timed_call_group_t *group_at_place(const analysis_t *analysis, size_t place)
{
    return &analysis->pub.groups[analysis->blame.places[place]];
}

/* hops.c. Both ends' histories should reach past a message. */
bool timed_hops_open(analysis_t *analysis);
void timed_hops_add_fragment(analysis_t *analysis, const timed_fragment_t *fragment);
/* Until `queued_ns` it lay behind bytes that were less urgent, unless that is 0. */
void timed_hops_add_message(analysis_t *analysis, rank_t *sender, rank_t *receiver,
                            const timed_message_t *message, int64_t answered_ns, int64_t queued_ns);

/* stretch.c */
void timed_stretch_add_call(analysis_t *analysis, rank_t *rank, const timed_call_t *call,
                            timed_past_call_t past);
void timed_stretch_add_hop(analysis_t *analysis, rank_t *rank, hop_t hop);
void timed_stretch_add_bulk(analysis_t *analysis, rank_t *rank, bulk_t bulk);
/* Returns the rank's bulk that was in its socket to another at an instant, or NULL. */
bulk_t *timed_stretch_bulk_at(const rank_t *rank, size_t to, int64_t at_ns);
void timed_stretch_finish(analysis_t *analysis);
void timed_stretch_clear(analysis_t *analysis);
/* Returns NULL without memory. */
stint_t *timed_stretch_stint(analysis_t *analysis, rank_t *rank, uint32_t group);

/* cores.c. What a rank was doing tells how likely it is to have had no core. */
typedef enum {
    DOING_WORK,
    DOING_PATH_WORK, /* The same, on the critical path. */
    DOING_CALL,
    DOING_NOT_ANSWERING, /* It was in a call, and a hop had left for it. */
    DOINGS,
} doing_t;

/* Spans must lie in the stretch, or before it. */
void timed_cores_begin(analysis_t *analysis, rank_t *rank, int64_t from_ns, int64_t to_ns);
double timed_cores_lost_ns(const analysis_t *analysis, const rank_t *rank, int64_t from_ns,
                           int64_t to_ns, doing_t doing);
void timed_cores_end(analysis_t *analysis, rank_t *rank);
/* How many CPUs the ranks of a host may run on, or 0 if that is not known. */
size_t timed_cores_count(const analysis_t *analysis, const timed_host_t *host);
/* The same for one rank, with the ranks that may run only there and the CPUs that they kept busy.
 */
size_t timed_cores_count_own(const analysis_t *analysis, const rank_t *rank, size_t *ranks,
                             double *busy);

/* path.c: walks back from an instant of a rank, and charges what lies in the stretch. */
void timed_path_walk(analysis_t *analysis, rank_t *rank, int64_t at_ns, int64_t from_ns,
                     int64_t to_ns);

/* costs.c */
void timed_costs_finish(analysis_t *analysis);

/* All the waiting that a cost led to, over all ranks. */
static inline int64_t timed_blame_waiting_ns(const analysis_t *analysis, int64_t cost_ns)
{
    return (int64_t) MIN((double) cost_ns * analysis->blame.waiting_share, (double) MAX_RUN_NS);
}

static inline int64_t blame_cost_ns(const analysis_t *analysis, blame_t blame)
{
    return (int64_t) MIN(analysis->blame.cost_ns[blame], run_span_ns(analysis));
}

#endif
