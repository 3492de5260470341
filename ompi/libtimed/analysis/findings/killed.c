/* The ranks ended without MPI_Finalize, and none before the others. */
#include "../endings/endings.h"
#include "../evidence.h"

static void find(analysis_t *analysis)
{
    const endings_t *endings = &analysis->endings;
    const timed_ranks_t *absent = &analysis->pub.missing.absent;
    timed_ranks_t traced = {0};

    if (0 == endings->dead.count || NULL != endings->first || analysis->pub.live) {
        return;
    }
    const char *format
        = 0 == endings->last_ns ? "The job ended without MPI_Finalize. This source does not show "
                                  "when or how, so it may have stood still for longer."
          : endings->stood_ns < TIMED_PROBLEM_NS + TIMED_BEAT_NS
              ? "The job was killed at {}, and no rank was seen to die before the others.{}"
              : "The job was killed at {}, and no rank was seen to die before the others.{} It had "
                "stood still for {}.";
    draft_t draft = NOTE(analysis, 0, format, MOMENT(analysis, endings->last_ns),
                         TEXT(0 == absent->count ? "" : " But not all ranks are seen here."),
                         DURATION(endings->stood_ns));
    if (NULL != endings->silent) {
        draft.pub.headline
            = SENTENCE("The job was killed at {}. Rank {} on {} had given no sign of life for {}: "
                       "it was stopped, or died unnoticed.",
                       MOMENT(analysis, endings->last_ns), NUMBER(endings->silent->row.rank),
                       TEXT(endings->silent->row.host), DURATION(endings->lead_ns));
    }
    EACH_RANK (rank, analysis) {
        ranks_add_if(&traced, rank->pub.row.rank, has_trace(rank));
    }
    if (analysis->pub.job.recorded && is_profiled(analysis) && NULL == endings->silent) {
        draft.pub.headline = SENTENCE("The job was killed some time after {}. Its totals do not "
                                      "show whether a rank died before the others.",
                                      MOMENT(analysis, endings->last_ns));
        EVIDENCE(&draft,
                 "A time limit, scancel, Ctrl-C and one rank's SIGKILL all look like this.");
    } else {
        EVIDENCE(&draft, "A time limit, scancel and Ctrl-C look like this. So does one rank's "
                         "SIGKILL, if the launcher ends the others within half a second.");
    }
    if (0 != traced.count) {
        EVIDENCE(&draft, "An error ended {}, when others may have been gone already.",
                 RANKS(traced));
    }
    timed_finding_advise(&draft,
                         "The end of the job's output, or `sacct -j JOB`, says who killed it.");
    timed_finding_submit(&draft);
}

const timed_finder_t timed_killed_finder
    = {.kind = "killed", .find = find, .weight = 1, .is_verdict = true};
