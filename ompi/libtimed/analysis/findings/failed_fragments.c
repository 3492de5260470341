/* A BTL reported fragments as failed. */
#include "../finding.h"

static void find(analysis_t *analysis)
{
    const timed_rail_t *worst = NULL;
    uint64_t failed = 0;

    EACH_HOST (host, analysis) {
        EACH_RAIL (rail, host) {
            failed += rail->pub.failed;
            worst = NULL == worst || rail->pub.failed > worst->failed ? &rail->pub : worst;
        }
    }
    if (0 == failed) {
        return;
    }
    draft_t draft = PROBLEM(analysis, 0, "{} failed.", COUNT(failed, "fragment"));
    EVIDENCE(&draft, "{} of them were on {} of {}.", SHARE(worst->failed, failed),
             TEXT(worst->name), TEXT(worst->host->name));
    timed_finding_blame_rail(&draft, worst);
    timed_finding_advise(&draft, "`ompi-timed fragments` shows each with its peer. Check that peer "
                                 "and the link to it.");
    timed_finding_submit(&draft);
}

const timed_finder_t timed_failed_fragments_finder
    = {.kind = "failed-fragments", .find = find, .is_fact = true};
