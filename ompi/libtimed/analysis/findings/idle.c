/* The rails were free for long enough to carry other data. */
#include "../evidence.h"

/* The class of the gaps that another program could use: those of 1 ms or more. */
#define USEFUL_GAPS 1

#define GBIT_BYTES_PER_NS 0.125

typedef struct {
    uint64_t rails;
    uint64_t gaps;
    double idle_ns;
    double promised_ns;
    double rated_ns; /* The idle time of the rails for which a rate is known. */
    double bytes;    /* What they could have carried in it. */
} idleness_t;

static void add_rail(analysis_t *analysis, idleness_t *sum, const timed_rail_t *rail)
{
    double idle_ns = 0;

    for (int index = USEFUL_GAPS; index < TIMED_GAP_CLASSES; index++) {
        sum->gaps += rail->gaps[index];
        idle_ns += (double) rail->gap_ns[index];
    }
    const timed_rail_t *model
        = rail->rate > 0 ? rail : timed_evidence_typical_rail(analysis, rail->name);
    sum->rails += rail->network && (idle_ns > 0 || rail->fragments > 0);
    sum->idle_ns += idle_ns;
    sum->promised_ns += (double) rail->promised_ns;
    sum->rated_ns += NULL == model ? 0 : idle_ns;
    sum->bytes += NULL == model ? 0 : idle_ns * model->rate;
}

static void find(analysis_t *analysis)
{
    idleness_t sum = {0};

    EACH_HOST (host, analysis) {
        EACH_RAIL (rail, host) {
            add_rail(analysis, &sum, &rail->pub);
        }
    }
    const double all_ns = run_span_ns(analysis) * (double) sum.rails;
    if (sum.idle_ns < SIGNIFICANT_NS || sum.idle_ns < SIGNIFICANT_SHARE * all_ns) {
        return;
    }
    const bool measured = 2 * sum.rated_ns > sum.idle_ns;
    draft_t draft = NOTE(
        analysis, 0, "The network was idle for {} of the run, time enough to carry {}{}.",
        SHARE(sum.idle_ns, all_ns), BYTES(measured ? sum.bytes : sum.idle_ns * GBIT_BYTES_PER_NS),
        TEXT(measured ? "" : " for each Gbit/s of link speed"));
    EVIDENCE(&draft, "{} had {} of 1 ms or more, {} in all.", COUNT(sum.rails, "rail"),
             COUNT(sum.gaps, "gap"), DURATION(sum.idle_ns));
    if (measured) {
        EVIDENCE(&draft, "That is at the rate that they showed in this run, {} on average.",
                 RATE(sum.bytes / sum.rated_ns));
    } else {
        EVIDENCE(&draft,
                 "The links' speed is unknown: the job never sent enough at once to measure it.");
    }
    EVIDENCE(&draft, "Gaps were predicted correctly, from the past alone, for {}.",
             DURATION(sum.promised_ns));
    timed_finding_advise(&draft, "Move checkpoints or results in those gaps while the job runs: "
                                 "`ompi-timed copy ckpt/ host:/scratch/`.");
    timed_finding_submit(&draft);
}

const timed_finder_t timed_idle_finder = {.kind = "idle", .find = find};
