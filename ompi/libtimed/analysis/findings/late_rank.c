/* The stuck ranks wait for one that is outside MPI, or at work in it. */
#include "../evidence.h"

#include "opal/timed/call_names.h"

/* A thread's entry on the page keeps its latest call. */
static void name_last_call(draft_t *draft, const rank_t *rank)
{
    const timed_status_page_t *page = timed_hang_page(draft->analysis, rank);

    if (NULL == page || 1 != page->activity_count || 0 != rank->pub.call_count) {
        return;
    }
    const timed_site_t *site = timed_reader_site(draft->analysis->pub.reader, rank->pub.row.rank,
                                                 page->activities[0].site);
    const char *call
        = '\0' != *site->api ? site->api : timed_call_name((uint8_t) page->activities[0].what);
    if ('\0' != *call) {
        EVIDENCE(draft, "The last call of rank {} was {}{}.", NUMBER(rank->pub.row.rank),
                 TEXT(call), SITE(site));
    }
}

static void find(analysis_t *analysis)
{
    const timed_hang_t *hang = &analysis->pub.hang;

    if (TIMED_VERDICT_LATE_RANK != hang->verdict) {
        return;
    }
    const rank_t *first = find_rank(analysis, hang->culprits.ranges[0].first);
    draft_t draft = PROBLEM(analysis, hang->age_ns, "");
    draft.pub.headline = timed_evidence_behind(analysis);
    EVIDENCE(&draft, "Rank {} is process {} on {}.", NUMBER(first->pub.row.rank),
             NUMBER(first->pub.row.pid), TEXT(first->pub.row.host));
    name_last_call(&draft, first);
    timed_evidence_of_hang(&draft);
    timed_finding_advise(&draft,
                         "This is no deadlock: the job goes on if the late rank comes. To see "
                         "what that does, run `gdb -batch -ex bt -p PID` on its host.");
    timed_finding_submit(&draft);
}

const timed_finder_t timed_late_rank_finder
    = {.kind = "late-rank", .find = find, .weight = 1, .is_verdict = true};
