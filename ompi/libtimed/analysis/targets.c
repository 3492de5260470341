/*
 * Finds the calls on windows that waited for their target to enter MPI. No message need show that,
 * and with RDMA a long call may need nothing of its target, so it goes by what the target did.
 */
#include "blame/blame.h"

#define MIN_WAIT_NS 1000000

/* The target was outside MPI but for this share of the call at either end, and inside at its end.
 */
#define EDGE_SHARE 0.1

static void judge(analysis_t *analysis, wait_t wait)
{
    rank_t *target = find_rank(analysis, wait.peer);
    const timed_history_t *history = &target->history;
    const int64_t edge_ns = (int64_t) (EDGE_SHARE * (double) (wait.to_ns - wait.from_ns));
    const int64_t from_ns = wait.from_ns + edge_ns;
    const int64_t to_ns = wait.to_ns - edge_ns;

    if (target->pub.row.lost > 0
        || timed_history_outside_ns(history, from_ns, to_ns) < to_ns - from_ns
        || timed_history_outside_ns(history, to_ns, wait.to_ns) == edge_ns) {
        return;
    }
    wait.lost_ns = timed_history_outside_ns(history, wait.from_ns, wait.to_ns);
    find_rank(analysis, wait.rank)->targets.lost_ns += wait.lost_ns;
    target->targets.caused_ns += wait.lost_ns;
    const timed_past_call_t *serving = timed_history_begun_by(history, wait.to_ns - 1);
    if (NULL != serving) {
        timed_stretch_add_hop(analysis, find_rank(analysis, wait.rank),
                              (hop_t){.posted_ns = serving->begin_ns,
                                      .seen_ns = wait.to_ns,
                                      .from = target->pub.row.index});
    }
    if (wait.lost_ns > analysis->targets.longest.lost_ns) {
        analysis->targets.longest = wait;
    }
}

/* A wait is kept until its target's calls around it have been seen, or there is no room. */
static void judge_kept(analysis_t *analysis, size_t room)
{
    for (; analysis->targets.taken < analysis->targets.added; analysis->targets.taken++) {
        const wait_t *wait = &analysis->targets.kept[analysis->targets.taken % KEPT_TARGET_WAITS];
        if (analysis->targets.added - analysis->targets.taken <= room
            && find_rank(analysis, wait->peer)->left_mpi_ns < wait->to_ns) {
            break;
        }
        judge(analysis, *wait);
    }
}

void timed_targets_add(analysis_t *analysis, const timed_call_t *call, const mark_t *mark)
{
    if ((TIMED_ROLE_WINDOW == call->role || TIMED_ROLE_ONE_SIDED == call->role)
        && mark->to_ns - mark->from_ns >= MIN_WAIT_NS && call->peer != call->rank
        && NULL != find_rank(analysis, call->peer)) {
        analysis->targets.kept[analysis->targets.added++ % KEPT_TARGET_WAITS]
            = (wait_t){.from_ns = mark->from_ns,
                       .to_ns = mark->to_ns,
                       .rank = call->rank,
                       .peer = call->peer,
                       .group = mark->group};
    }
    judge_kept(analysis, KEPT_TARGET_WAITS - 1);
}

void timed_targets_finish(analysis_t *analysis)
{
    judge_kept(analysis, 0);
}
