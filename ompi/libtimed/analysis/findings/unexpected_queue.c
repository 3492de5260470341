/* A rank's queue of unexpected messages stayed long. */
#include "../evidence.h"

/* One collective can leave a message from every rank in the queue, so it may also hold those. */
#define LONG_QUEUE 100

static void find(analysis_t *analysis)
{
    const rank_t *worst = NULL;
    queue_course_t course = {0};
    timed_ranks_t ranks = {0};
    double receiving_ns = 0;

    EACH_RANK (rank, analysis) {
        const queue_course_t its = timed_unexpected_course(analysis, rank);
        if (its.peak >= LONG_QUEUE + (uint64_t) MAX(analysis->pub.job.ranks, 1)) {
            ranks_add_if(&ranks, rank->pub.row.rank, true);
            receiving_ns += rank->blame.receiving_ns;
            if (NULL == worst || rank->blame.receiving_ns > worst->blame.receiving_ns
                || (rank->blame.receiving_ns == worst->blame.receiving_ns
                    && rank->pub.max_unexpected > worst->pub.max_unexpected)) {
                worst = rank;
                course = its;
            }
        }
    }
    if (NULL == worst) {
        return;
    }
    /* MPI_Finalize empties the queue, so only the rows tell what a rank held when it ended. */
    const uint64_t last = worst->pub.row.ended ? course.last : worst->pub.unexpected;
    const int64_t cost_ns = (int64_t) MIN(receiving_ns, run_span_ns(analysis));
    draft_t draft = NOTE(analysis, cost_ns, "Rank {}'s queue of unexpected messages grew to {}.",
                         NUMBER(worst->pub.row.rank), COUNT(worst->pub.max_unexpected, "message"));

    if (timed_evidence_is_problem(analysis, cost_ns)) {
        draft = PROBLEM(analysis, cost_ns,
                        "Rank {}'s queue of unexpected messages grew to {}, and its receives took "
                        "{}, {} of the run.",
                        NUMBER(worst->pub.row.rank), COUNT(worst->pub.max_unexpected, "message"),
                        COST(analysis, cost_ns));
    }
    EVIDENCE(&draft, "It filled between {} and {} into the run, and at the end held {}.",
             MOMENT(analysis, course.rise_ns), MOMENT(analysis, course.peak_ns),
             COUNT(last, "message"));
    EVIDENCE(&draft, "MPI keeps a copy of each message that arrives before its receive is called, "
                     "and searches them at every receive.");
    if (ranks.count > 1) {
        EVIDENCE(&draft, "It was long in {}.", RANKS(ranks));
    }
    timed_evidence_show(&draft, worst->pub.row.rank, course.rise_ns, course.peak_ns);
    timed_finding_blame_rank(&draft, worst);
    timed_finding_advise(&draft, "Post the receives before the messages come, or take them in the "
                                 "order in which they are sent.");
    timed_finding_advise(
        &draft, "Keep the senders from running ahead: make every hundredth send an `MPI_Ssend`.");
    timed_finding_submit(&draft);
}

const timed_finder_t timed_unexpected_queue_finder
    = {.kind = "unexpected-queue", .find = find, .is_fact = true};
