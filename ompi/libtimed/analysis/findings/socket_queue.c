/* Urgent messages lay in a socket behind the job's own bulk, on a sound link. */
#include "../evidence.h"

/* On a faulty link, the queue is as much longer as all else. That part is the link's. */
static int64_t sound_cost_ns(const analysis_t *analysis)
{
    double cost_ns = 0;

    EACH_LINK (link, analysis) {
        const double faulty_ns = (double) link->part_cost_ns[LINK_SLOW]
                                 + (double) link->part_cost_ns[LINK_LOSS]
                                 + (double) link->part_cost_ns[LINK_FOREIGN];
        if (NULL != link->peer || link->overflow) {
            cost_ns += (double) link->queued_ns
                       * (1 - MIN(share_of(faulty_ns, (double) link->cost_ns), 1));
        }
    }
    return (int64_t) MIN(cost_ns, (double) blame_cost_ns(analysis, BLAME_SOCKET_QUEUE));
}

static bool queues_much(const analysis_t *analysis, const rank_t *rank)
{
    return rank->blame.queued_ns >= NOTE_SHARE * analysis->blame.cost_ns[BLAME_SOCKET_QUEUE];
}

static void name_urgent_send(draft_t *draft, const rank_t *sender)
{
    const timed_call_group_t *worst = NULL;
    double most_ns = 0;

    for (size_t i = 0; i < sender->blame.stint_count; i++) {
        if (sender->blame.stints[i].queued_ns > most_ns) {
            most_ns = sender->blame.stints[i].queued_ns;
            worst = group_at_place(draft->analysis, i);
        }
    }
    if (NULL != worst) {
        EVIDENCE(draft, "The urgent message is that of {}{}, for {} of that time.",
                 TEXT(worst->call), SITE(worst), SHARE(most_ns, sender->blame.queued_ns));
        BLAME_SITE(draft, worst);
    }
}

static void find(analysis_t *analysis)
{
    const int64_t cost_ns = sound_cost_ns(analysis);
    const rank_t *worst = MOST(analysis, blame.queued_ns);

    if (NULL == worst || !is_significant(analysis, cost_ns)) {
        return;
    }
    draft_t draft = PROBLEM(analysis, cost_ns,
                            "Rank {} sends urgent messages behind bulk data in the same socket, "
                            "which cost {}, {} of the run.",
                            NUMBER(worst->pub.row.rank), COST(analysis, cost_ns));
    const timed_ranks_t ranks = timed_evidence_blame_ranks(&draft, worst, queues_much);

    name_urgent_send(&draft, worst);
    if (ranks.count > 1) {
        EVIDENCE(&draft, "The senders that do so most are {}.", RANKS(ranks));
    }
    /* A wait for a handshake is among those for the transfer, or for a rank that is in MPI. */
    timed_evidence_of_waiting(&draft,
                              WAITS_FOR(SOCKET_QUEUE) | WAITS_FOR(TRANSFER) | WAITS_FOR(HELD_UP));
    timed_evidence_of_longest(&draft, TIMED_CAUSE_SOCKET_QUEUE);
    timed_finding_advise(&draft, "Send what the receiver waits for first, and the bulk data after "
                                 "it, so that it leaves while the ranks work.");
    timed_finding_advise(&draft, "If the job fills the link by itself, place ranks that talk most "
                                 "on one host, or add a rail.");
    timed_finding_submit(&draft);
}

const timed_finder_t timed_socket_queue_finder = {.kind = "socket-queue", .find = find};
