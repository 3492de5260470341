/* Whether a job stands still or broke off for a death or a failed connection, and until when. */
#include "endings.h"

timed_verdict_t timed_endings_judge(analysis_t *analysis)
{
    endings_t *endings = &analysis->endings;
    timed_hang_t *hang = &analysis->pub.hang;

    *endings = (endings_t){.stood_ns = endings->stood_ns,
                           .kill_ns = {endings->kill_ns[0], endings->kill_ns[1]}};
    timed_deaths_judge(analysis);
    timed_failures_judge(analysis);
    const bool is_unreachable = 0 != endings->failure_count;

    EACH_RANK (rank, analysis) {
        rank->is_culprit
            = is_unreachable ? &rank->pub == endings->failures->rank : rank->ending.is_first;
        ranks_add_if(&hang->culprits, rank->pub.row.rank, rank->is_culprit);
    }
    return is_unreachable           ? TIMED_VERDICT_UNREACHABLE
           : NULL != endings->first ? TIMED_VERDICT_CRASH
                                    : TIMED_VERDICT_NONE;
}

static int64_t gone_ns(const analysis_t *analysis, const rank_t *rank)
{
    const timed_status_page_t *page
        = timed_reader_stream(analysis->pub.reader, rank->pub.row.index)->page;

    return rank_died(&rank->pub.row) ? instant_in(analysis, rank, page->fate.alive_ns) : 0;
}

static bool outlives_term(const analysis_t *analysis, const rank_t *rank)
{
    return 0
           != timed_reader_stream(analysis->pub.reader, rank->pub.row.index)
                  ->page->fate.outlives_term;
}

int64_t timed_endings_kill_ns(const analysis_t *analysis, const rank_t *rank)
{
    const int64_t own_ns = gone_ns(analysis, rank);

    return 0 == own_ns ? analysis->pub.now_ns
                       : MAX(own_ns, analysis->endings.kill_ns[outlives_term(analysis, rank)]);
}

void timed_endings_finish(analysis_t *analysis)
{
    timed_analysis_t *pub = &analysis->pub;
    const int64_t moved_ns = pub->latest_ns;
    bool waits = false;

    EACH_RANK (rank, analysis) {
        int64_t from_ns = moved_ns;
        int64_t to_ns = gone_ns(analysis, rank);
        const bool is_in_mpi
            = NULL != timed_hang_unreturned(rank)
              || timed_status_waits(timed_reader_stream(pub->reader, rank->pub.row.index)->page);

        for (int i = outlives_term(analysis, rank); i < 2; i++) {
            analysis->endings.kill_ns[i] = MAX(analysis->endings.kill_ns[i], to_ns);
        }
        /* The run lasts for as long as a rank is known to be in a call. */
        if (is_in_mpi && to_ns > from_ns) {
            timed_analysis_admit(analysis, &from_ns, &to_ns);
        }
        waits |= is_in_mpi;
        pub->latest_ns = MAX(pub->latest_ns, gone_ns(analysis, rank));
    }
    analysis->endings.stood_ns = waits ? MAX(pub->last_ns - MAX(moved_ns, pub->first_ns), 0) : 0;
}

bool timed_endings_spoil_run(const analysis_t *analysis)
{
    /* Totals do not show when a rank outside MPI last called it, but those that await it do. */
    const int64_t stood_ns
        = MAX(analysis->endings.stood_ns,
              is_profiled(analysis) && analysis->pub.hang.age_ns >= TIMED_STUCK_NS
                  ? analysis->pub.hang.age_ns
                  : 0);
    bool has_stopped = false;

    /* A running job that is merely in a call has not stood still. */
    EACH_RANK (rank, analysis) {
        has_stopped |= rank_died(&rank->pub.row);
    }
    return stood_ns >= (has_stopped ? TIMED_PROBLEM_NS : TIMED_STUCK_NS)
           && (double) stood_ns >= TIMED_PROBLEM_SHARE * run_span_ns(analysis);
}
