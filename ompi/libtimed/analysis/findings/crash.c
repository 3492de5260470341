/* A rank ended without MPI_Finalize. */
#include "../evidence.h"

/* A rank that saved its last records ended by itself. The launcher then kills the others. */
static bool ended_by_itself(const rank_t *rank)
{
    return rank->pub.died && !rank->pub.row.loss_is_unknown;
}

static void find(analysis_t *analysis)
{
    const timed_ranks_t *died = &analysis->pub.missing.died;

    if (0 == died->count || INT64_MAX != analysis->pub.until_ns) {
        return;
    }
    draft_t draft
        = PROBLEM(analysis, 0, "The job broke off: {} ended without MPI_Finalize.", RANKS(*died));
    bool any_by_itself = false;
    EACH_RANK (rank, analysis) {
        any_by_itself = any_by_itself || ended_by_itself(rank);
    }
    EACH_RANK (rank, analysis) {
        if (any_by_itself ? ended_by_itself(rank) : rank->pub.died) {
            timed_finding_blame_rank(&draft, rank);
        }
    }
    timed_evidence_of_standstill(&draft);
    timed_finding_advise(&draft, "Start with a rank that has no open call: the others may only be "
                                 "waiting for it.");
    timed_finding_submit(&draft);
}

const timed_finder_t timed_crash_finder
    = {.kind = "crash", .find = find, .weight = 1, .is_verdict = true};
