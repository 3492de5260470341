/* Ranks have not left a call for TIMED_STUCK_NS, and no other verdict is certain. */
#include "../evidence.h"

#include <stdio.h>

static const char *const doubts[DOUBTS] = {
    [DOUBT_NONE] = "what {} can still do is not known",
    [DOUBT_COLLECTIVE] = "the collective of {} may end without those that it lacks",
    [DOUBT_MESSAGES] = "a message to or from {} may yet fit",
    [DOUBT_BYTES] = "bytes that concern {} are still under way",
    [DOUBT_ROOM] = "there was no room to show all that concerns {}",
    [DOUBT_UNSHOWN] = "only the call of {} is known, and not what is under way",
    [DOUBT_YOUNG] = "the wait of {} has only just begun",
    [DOUBT_THREADS] = "another thread of {} may yet call MPI",
    [DOUBT_POLLS] = "the loop of tests in {} may end by itself",
};

static const char *const advice[ROOTS] = {
    [ROOT_OPAQUE] = "If all are in the same collective, compare their counts and types. For a "
                    "window or a file, start with the ranks that are elsewhere.",
    [ROOT_MOVING]
    = "A large message takes its time. `ompi-timed top` shows whether its bytes move.",
    [ROOT_UNSEEN]
    = "Look at the whole job: `--hosts` or `--slurm` while it runs, or a recording of "
      "all its ranks.",
    [ROOT_UNOBSERVED] = "Calls are seen only with `--mca btl_timed_level messages`, and under ob1, "
                        "ucx and cm.",
    [ROOT_FINISHED]
    = "A rank that has finished sends nothing more. Look for the call that it left out.",
    [ROOT_STALLED] = "Such a rank is stopped, or waits for a file system or a device. Run "
                     "`gdb -batch -ex bt -p PID` on its host.",
};

static draft_t draft_circle(analysis_t *analysis)
{
    const judgement_t *judgement = &analysis->judgement;

    /* The clause has a figure of its own, so it is a part of the format. */
    (void) snprintf(analysis->stuck_format, sizeof(analysis->stuck_format),
                    "The job may hang: for {}, waits have gone in a circle: {}. No deadlock is "
                    "proven, as %s.",
                    doubts[judgement->doubt]);
    draft_t draft = PROBLEM(analysis, analysis->pub.hang.age_ns, analysis->stuck_format,
                            DURATION(timed_hang_culprits_ns(analysis)), TEXT(analysis->circle),
                            RANKS(judgement->doubted));
    if (MISFIT_NONE != judgement->misfit) {
        const timed_sentence_t misfit = timed_evidence_misfit(analysis);
        timed_finding_add_evidence(&draft, &misfit);
    }
    timed_finding_advise(&draft, "If the same ranks still stand at the same sites a minute later, "
                                 "compare their peers, tags and communicators.");
    return draft;
}

static bool has_stale_rank(analysis_t *analysis)
{
    EACH_RANK (rank, analysis) {
        if (TIMED_DOING_FINISHED != rank->pub.doing && timed_hang_is_stale(analysis, rank)) {
            return true;
        }
    }
    return false;
}

static draft_t draft_roots(analysis_t *analysis)
{
    const timed_hang_t *hang = &analysis->pub.hang;
    const judgement_t *judgement = &analysis->judgement;
    timed_ranks_t stuck = {0};
    int64_t least_ns = INT64_MAX;

    EACH_RANK (rank, analysis) {
        if (rank->stuck_ns > 0) {
            ranks_add_if(&stuck, rank->pub.row.rank, true);
            least_ns = MIN(least_ns, rank->stuck_ns);
        }
    }
    draft_t draft = PROBLEM(
        analysis, hang->age_ns, "The job may hang: for {} or more, {} {} not left MPI.{}",
        DURATION(least_ns), RANKS(stuck), TEXT(1 == stuck.count ? "has" : "have"),
        TEXT(ROOT_MOVING == judgement->root ? " What is awaited has been sent, and is on its way."
             : ROOT_STALLED == judgement->root ? " No progress is being made there."
                                               : ""));
    if (0 != judgement->waiting.count && 0 != hang->culprits.count) {
        draft.pub.headline = timed_evidence_behind(analysis);
    }
    if (ROOT_UNOBSERVED == judgement->root && has_stale_rank(analysis)) {
        timed_finding_advise(&draft, "A rank that no longer saves its totals may be stopped. While "
                                     "the job runs, `ompi-timed top` shows where it stands.");
    } else if (NULL != advice[judgement->root]) {
        timed_finding_advise(&draft, advice[judgement->root]);
    } else {
        timed_finding_advise(&draft, "Start with a rank that has no open call: the others may only "
                                     "be waiting for it.");
    }
    return draft;
}

static void find(analysis_t *analysis)
{
    if (TIMED_VERDICT_STUCK == analysis->pub.hang.verdict) {
        draft_t draft = 0 != analysis->pub.hang.circle_length ? draft_circle(analysis)
                                                              : draft_roots(analysis);
        timed_evidence_of_hang(&draft);
        timed_finding_submit(&draft);
    }
}

const timed_finder_t timed_stuck_finder
    = {.kind = "stuck", .find = find, .weight = 1, .is_verdict = true};
