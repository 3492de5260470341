/* Runs the finders, and keeps their findings in order. */
#include "finding.h"

#include <errno.h>
#include <math.h>

void timed_finding_add_evidence(draft_t *draft, const timed_sentence_t *sentence)
{
    APPEND(draft->analysis, draft->pub.evidence, draft->pub.evidence_count, *sentence);
}

void timed_finding_advise(draft_t *draft, const char *advice)
{
    APPEND(draft->analysis, draft->pub.advice, draft->pub.advice_count, advice);
}

void timed_finding_blame_host(draft_t *draft, const timed_host_t *host)
{
    for (size_t i = draft->pub.host_count; i > 0; i--) {
        if (host == draft->pub.hosts[i - 1]) {
            return;
        }
    }
    APPEND(draft->analysis, draft->pub.hosts, draft->pub.host_count, host);
}

void timed_finding_blame_rank(draft_t *draft, const rank_t *rank)
{
    APPEND(draft->analysis, draft->pub.ranks, draft->pub.rank_count, rank->pub.row.rank);
    timed_finding_blame_host(draft, rank->pub.host);
}

void timed_finding_blame_rail(draft_t *draft, const timed_rail_t *rail)
{
    for (size_t i = draft->pub.rail_count; i > 0; i--) {
        if (rail == draft->pub.rails[i - 1]) {
            return;
        }
    }
    APPEND(draft->analysis, draft->pub.rails, draft->pub.rail_count, rail);
    timed_finding_blame_host(draft, rail->host);
}

static void free_lists(const timed_finding_t *finding)
{
    free(finding->ranks);
    free(finding->hosts);
    free(finding->rails);
    free(finding->evidence);
    free(finding->advice);
}

void timed_finding_submit(draft_t *draft)
{
    analysis_t *analysis = draft->analysis;

    draft->pub.site = NULL == draft->pub.site ? "" : draft->pub.site;
    draft->pub.function = NULL == draft->pub.function ? "" : draft->pub.function;
    if (!APPEND(analysis, analysis->findings, analysis->finding_count, draft->pub)) {
        free_lists(&draft->pub);
    }
}

double timed_findings_cost_ns(const analysis_t *analysis, const char *kind)
{
    double cost_ns = 0;

    for (size_t i = 0; i < analysis->finding_count; i++) {
        const timed_finding_t *finding = &analysis->findings[i];
        cost_ns += 0 == strcmp(kind, finding->kind) ? (double) finding->cost_ns : 0;
    }
    return cost_ns;
}

void timed_findings_clear(analysis_t *analysis)
{
    for (; analysis->finding_count > 0; analysis->finding_count--) {
        free_lists(&analysis->findings[analysis->finding_count - 1]);
    }
    free(analysis->findings);
    analysis->findings = NULL;
}

/* Problems come before notes, and each by the share of the run that it costs. */
static double order_of(const analysis_t *analysis, const timed_finding_t *finding)
{
    const timed_finder_t *const *finder = timed_finders;

    while (finding->kind != (*finder)->kind) {
        finder++;
    }
    const double most_ns = (*finder)->yields && TIMED_SEVERITY_PROBLEM == finding->severity
                               ? SIGNIFICANT_SHARE * judged_span_ns(analysis) - 1
                               : INFINITY;
    const double share = share_of(fmin((double) finding->cost_ns, most_ns), run_span_ns(analysis));
    return 2 * finding->severity + fmin(fmax(share, (*finder)->weight), 1);
}

/* Moves a finding up among those before it, which are in order. */
static void sort_in(const analysis_t *analysis, size_t index)
{
    const timed_finding_t finding = analysis->findings[index];
    const double order = order_of(analysis, &finding);

    for (; index > 0 && order_of(analysis, &analysis->findings[index - 1]) < order; index--) {
        analysis->findings[index] = analysis->findings[index - 1];
    }
    analysis->findings[index] = finding;
}

static void run_finders(analysis_t *analysis, bool verdicts, bool others)
{
    const bool is_spoilt = others && timed_endings_spoil_run(analysis);
    size_t sorted = 0;

    timed_findings_clear(analysis);
    for (const timed_finder_t *const *finder = timed_finders; NULL != *finder; finder++) {
        void (*find)(analysis_t *) = is_profiled(analysis) && !(*finder)->is_verdict
                                         ? (*finder)->find_in_totals
                                         : (*finder)->find;

        if (NULL != find
            && ((*finder)->is_verdict ? verdicts : others && (!is_spoilt || (*finder)->is_fact))) {
            find(analysis);
        }
        for (; sorted < analysis->finding_count; sorted++) {
            analysis->findings[sorted].kind = (*finder)->kind;
            sort_in(analysis, sorted);
        }
    }
}

int timed_analysis_findings(timed_analysis_t *analysis, const timed_finding_t **findings)
{
    analysis_t *whole = (analysis_t *) analysis;

    /* How the job stood where a window happens to end is not what cost that window its time. */
    run_finders(whole, INT64_MAX == analysis->until_ns, true);
    *findings = whole->findings;
    return whole->out_of_memory ? -ENOMEM : (int) whole->finding_count;
}

const timed_finding_t *timed_analysis_verdict(timed_analysis_t *analysis)
{
    analysis_t *whole = (analysis_t *) analysis;

    run_finders(whole, true, false);
    return whole->findings;
}
