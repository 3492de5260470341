/* No rank has died, and some have not left a call for TIMED_STUCK_NS. */
#include "../evidence.h"

static void find(analysis_t *analysis)
{
    const timed_hang_t *hang = &analysis->pub.hang;
    timed_ranks_t stuck = {0};
    int64_t least_ns = INT64_MAX;

    EACH_RANK (rank, analysis) {
        if (rank->pub.wait_ns >= TIMED_STUCK_NS) {
            ranks_add_if(&stuck, rank->pub.row.rank, true);
            least_ns = MIN(least_ns, rank->pub.wait_ns);
        }
    }
    if (0 == stuck.count || analysis->pub.missing.died.count > 0
        || INT64_MAX != analysis->pub.until_ns) {
        return;
    }
    draft_t draft
        = PROBLEM(analysis, hang->age_ns, "The job may hang: for {} or more, {} {} not left MPI.",
                  DURATION(least_ns), RANKS(stuck), TEXT(1 == stuck.count ? "has" : "have"));
    if (TIMED_NO_RANK != hang->behind && NULL != find_rank(analysis, hang->behind)) {
        timed_finding_blame_rank(&draft, find_rank(analysis, hang->behind));
    }
    for (size_t i = 0; i < hang->circle_length; i++) {
        timed_finding_blame_rank(&draft, find_rank(analysis, hang->circle[i]));
    }
    /* A rank that is outside MPI has no site, but those of a circle do. */
    const timed_open_call_t *call
        = 0 == hang->circle_length ? NULL
                                   : timed_hang_unreturned(find_rank(analysis, hang->circle[0]));
    if (NULL != call) {
        BLAME_SITE(&draft, &call->row);
    }
    timed_evidence_of_standstill(&draft);
    timed_finding_submit(&draft);
}

const timed_finder_t timed_stuck_finder
    = {.kind = "stuck", .find = find, .weight = 1, .is_verdict = true};
