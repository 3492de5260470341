/* Ranks waited in calls on windows for targets that were outside MPI. */
#include "../evidence.h"

static void find(analysis_t *analysis)
{
    const wait_t *longest = &analysis->targets.longest;
    const rank_t *victim = NULL;
    const rank_t *culprit = NULL;
    double total_ns = 0;

    EACH_RANK (rank, analysis) {
        victim = NULL == victim || rank->targets.lost_ns > victim->targets.lost_ns ? rank : victim;
        culprit = NULL == culprit || rank->targets.caused_ns > culprit->targets.caused_ns ? rank
                                                                                          : culprit;
        total_ns += (double) rank->targets.lost_ns;
    }
    if (NULL == victim || !is_significant(analysis, victim->targets.lost_ns)) {
        return;
    }
    const timed_call_group_t *group = &analysis->pub.groups[longest->group];
    draft_t draft = PROBLEM(analysis, victim->targets.lost_ns,
                            "Rank {} stays outside MPI while others use its window. That held up "
                            "rank {} for {}, {} of the run.",
                            NUMBER(culprit->pub.row.rank), NUMBER(victim->pub.row.rank),
                            COST(analysis, victim->targets.lost_ns));

    EVIDENCE(&draft, "Rank {}, on {}, was the target for {} of all ranks' waits.",
             NUMBER(culprit->pub.row.rank), TEXT(culprit->pub.host->name),
             SHARE(culprit->targets.caused_ns, total_ns));
    EVIDENCE(&draft,
             "The longest wait began at {}: rank {} spent {} in {}{}, until rank {} entered MPI.",
             MOMENT(analysis, longest->from_ns), NUMBER(longest->rank), DURATION(longest->lost_ns),
             TEXT(group->call), SITE(group), NUMBER(longest->peer));
    draft.pub.example.from_ns = longest->from_ns;
    draft.pub.example.to_ns = longest->to_ns;
    draft.pub.example.rank = longest->rank;
    timed_finding_blame_rank(&draft, culprit);
    timed_finding_advise(&draft,
                         "Without RDMA, a target serves its window only while it is in MPI. "
                         "Let it call `MPI_Iprobe` now and then as it works.");
    timed_finding_advise(&draft,
                         "If the wait is for a lock or an epoch, let the target end its own "
                         "sooner.");
    timed_finding_submit(&draft);
}

const timed_finder_t timed_late_target_finder = {.kind = "late-target", .find = find};
