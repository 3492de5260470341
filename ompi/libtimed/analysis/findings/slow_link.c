/* A rail is slower than its host's others, or than those of its name on other hosts. */
#include "../evidence.h"

/* A rail is slow below this share of another's rate, if it is also busy this much longer. */
#define SLOW_RATE_SHARE 0.6
#define SLOW_BUSY_RATIO 1.5

/* A rail that carried far less may have done so only in bursts, which look fast. */
static bool lags(const timed_rail_t *rail, const timed_rail_t *other)
{
    return NULL != other && rail->rate < SLOW_RATE_SHARE * other->rate
           && (double) rail->bulk_ns > SLOW_BUSY_RATIO * (double) other->bulk_ns
           && 4 * other->bulk_bytes >= rail->bulk_bytes;
}

/* Returns the rail that shows this one to be slow, or NULL. */
static const timed_rail_t *faster_than(analysis_t *analysis, const timed_rail_t *rail)
{
    if (0 == rail->rate || !is_significant(analysis, rail->bulk_ns)) {
        return NULL;
    }
    for (size_t i = 0; i < rail->host->rail_count; i++) {
        if (lags(rail, rail->host->rails[i])) {
            return rail->host->rails[i];
        }
    }
    const timed_rail_t *usual = timed_evidence_typical_rail(analysis, rail->name);
    return lags(rail, usual) ? usual : NULL;
}

static void describe_load(draft_t *draft, const timed_rail_t *rail)
{
    EVIDENCE(draft, "{} of {} took {}, {} of the run, to send {} of bulk data.", TEXT(rail->name),
             TEXT(rail->host->name), DURATION(rail->bulk_ns),
             SHARE(rail->bulk_ns, run_span_ns(draft->analysis)), BYTES(rail->bulk_bytes));
}

static void find(analysis_t *analysis)
{
    draft_t draft = PROBLEM(analysis, 0, NULL);
    const timed_rail_t *slowest = NULL;
    const timed_rail_t *faster = NULL;

    EACH_HOST (host, analysis) {
        EACH_RAIL (rail, host) {
            const timed_rail_t *other = faster_than(analysis, &rail->pub);
            if (NULL != other) {
                timed_finding_blame_rail(&draft, &rail->pub);
            }
            if (NULL != other && (NULL == slowest || rail->pub.rate < slowest->rate)) {
                slowest = &rail->pub;
                faster = other;
            }
        }
    }
    if (NULL == slowest) {
        return;
    }
    draft.pub.cost_ns = slowest->bulk_ns - faster->bulk_ns;
    draft.pub.headline
        = SENTENCE("Rail {} of {} is slow: it sent at {}, where {} of {} sent at {}.",
                   TEXT(slowest->name), TEXT(slowest->host->name), RATE(slowest->rate),
                   TEXT(faster->name), TEXT(faster->host->name), RATE(faster->rate));
    describe_load(&draft, slowest);
    describe_load(&draft, faster);
    if (draft.pub.rail_count > 1) {
        EVIDENCE(&draft, "The same holds for {}.", COUNT(draft.pub.rail_count - 1, "other rail"));
    }
    if (faster->host == slowest->host) {
        timed_finding_advise(&draft,
                             "A message that is split over rails waits for the slowest. "
                             "`--mca btl_timed_rails measured` splits by what each delivers.");
    }
    timed_finding_advise(&draft, "Check the link's speed and error counts, with `ethtool` or "
                                 "`ibstat`, and what else uses it.");
    timed_finding_advise(&draft, "A receiver that does not take its bytes also holds a tcp rail "
                                 "back: see whether the peers were inside MPI.");
    timed_finding_submit(&draft);
}

const timed_finder_t timed_slow_link_finder = {.kind = "slow-link", .find = find};
