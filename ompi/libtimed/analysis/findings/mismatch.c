/* Ranks wait in calls that do not fit each other. */
#include "../evidence.h"

static const char *const advice[] = {
    [MISFIT_CALLS] = "Every member of a communicator must call the same collectives in the same "
                     "order. Look for a branch or a loop that only some ranks take.",
    [MISFIT_ROOTS] = "Every member must name the same root, as its rank in that communicator.",
    [MISFIT_TAGS] = "Give the send and the receive the same tag. If both are right, the receives "
                    "are in another order than the sends.",
    [MISFIT_FINALIZE] = "Look for an early return or an error path that leads to `MPI_Finalize` in "
                        "only some ranks. To end the job from one rank, call `MPI_Abort`.",
};

static void find(analysis_t *analysis)
{
    if (TIMED_VERDICT_MISMATCH != analysis->pub.hang.verdict) {
        return;
    }
    draft_t draft = PROBLEM(analysis, analysis->pub.hang.age_ns, "");
    draft.pub.headline = timed_evidence_misfit(analysis);
    timed_evidence_of_hang(&draft);
    timed_finding_advise(&draft, advice[analysis->judgement.misfit]);
    timed_finding_submit(&draft);
}

const timed_finder_t timed_mismatch_finder
    = {.kind = "mismatch", .find = find, .weight = 1, .is_verdict = true};
