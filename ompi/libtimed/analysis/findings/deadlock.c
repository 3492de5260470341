/* Ranks await each other, and nothing can release them. */
#include "../evidence.h"

static void find(analysis_t *analysis)
{
    const timed_hang_t *hang = &analysis->pub.hang;

    if (TIMED_VERDICT_DEADLOCK != hang->verdict) {
        return;
    }
    draft_t draft = PROBLEM(
        analysis, hang->age_ns,
        1 == hang->culprits.count
            ? "Deadlock: {} has waited for itself for {}."
            : "Deadlock: {} have waited for each other for {}, in a circle: {}.",
        RANKS(hang->culprits), DURATION(timed_hang_culprits_ns(analysis)), TEXT(analysis->circle));
    if (MISFIT_NONE != analysis->judgement.misfit) {
        const timed_sentence_t misfit = timed_evidence_misfit(analysis);
        timed_finding_add_evidence(&draft, &misfit);
    }
    timed_evidence_of_hang(&draft);
    timed_finding_advise(&draft,
                         "Each rank of the circle makes the call that the one before it needs "
                         "only after its own returns. Change the order in one of them, or "
                         "use `MPI_Sendrecv` or nonblocking calls.");
    timed_finding_advise(&draft, "`MPI_Send` waits for its receive once a message is large, so a "
                                 "program can work with small messages and hang with large ones.");
    timed_finding_submit(&draft);
}

const timed_finder_t timed_deadlock_finder
    = {.kind = "deadlock", .find = find, .weight = 1, .is_verdict = true};
