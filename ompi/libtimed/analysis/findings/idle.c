/* The rails were free for long enough to carry other data. */
#include "../links_findings.h"

/* The class of the gaps that another program could use: those of 1 ms or more. */
#define USEFUL_GAPS 1

#define GBIT_BYTES_PER_NS 0.125

typedef struct {
    uint64_t rails;
    uint64_t unsampled; /* Those of them on which other traffic could not be seen. */
    uint64_t gaps;
    double idle_ns;
    double promised_ns;
    double rated_ns; /* The idle time of the rails for which a rate is known. */
    double bytes;    /* What they could have carried in it. */
} idleness_t;

/* Its own rate, or else that of the link back to it. */
static double rate_of(const rail_t *rail)
{
    const double own = NULL == rail->leaving ? 0 : rail->leaving->rate;
    return own > 0 || NULL == rail->reaching ? own : rail->reaching->rate;
}

static void add_rail(idleness_t *sum, const rail_t *rail)
{
    const timed_rail_t *pub = &rail->pub;
    const double rate = rate_of(rail);
    double idle_ns = 0;

    for (int index = USEFUL_GAPS; index < TIMED_GAP_CLASSES; index++) {
        sum->gaps += pub->gaps[index];
        idle_ns += (double) pub->gap_ns[index];
    }
    if (!pub->network || (0 == idle_ns && 0 == pub->fragments)) {
        return;
    }
    idle_ns = MAX(idle_ns - rail->occupied_ns, 0);
    sum->rails++;
    sum->unsampled += !pub->sampled || pub->health.lacks_foreign;
    sum->idle_ns += idle_ns;
    sum->promised_ns += (double) pub->promised_ns;
    sum->rated_ns += rate > 0 ? idle_ns : 0;
    sum->bytes += idle_ns * rate;
}

/* A fault spoils a copy too, even if the job hardly felt it. */
static bool has_fault(const analysis_t *analysis)
{
    bool faulty = timed_links_are_faulty(analysis);

    EACH_LINK (link, analysis) {
        for (link_part_t part = LINK_SLOW; part < LINK_PARTS; part++) {
            const fault_t *fault = &link->faults[part];
            faulty |= fault->hidden_ns > 0
                      || (is_faulty(link, part) && fault->lost_ns >= SIGNIFICANT_NS);
        }
    }
    return faulty;
}

static void find(analysis_t *analysis)
{
    idleness_t sum = {0};

    EACH_HOST (host, analysis) {
        EACH_RAIL (rail, host) {
            add_rail(&sum, rail);
        }
    }
    const double all_ns = run_span_ns(analysis) * (double) sum.rails;
    if (sum.idle_ns < SIGNIFICANT_NS || sum.idle_ns < SIGNIFICANT_SHARE * all_ns
        || has_fault(analysis)) {
        return;
    }
    const bool measured = 2 * sum.rated_ns > sum.idle_ns;
    draft_t draft = NOTE(
        analysis, 0, "{} for {} of the run, time enough to carry {}{}.",
        TEXT(0 == sum.unsampled ? "The network was idle" : "The job left the network idle"),
        SHARE(sum.idle_ns, all_ns), BYTES(measured ? sum.bytes : sum.idle_ns * GBIT_BYTES_PER_NS),
        TEXT(measured ? "" : " for each Gbit/s of link speed"));
    EVIDENCE(&draft, "{} had {} of 1 ms or more, with {} free in all.", COUNT(sum.rails, "rail"),
             COUNT(sum.gaps, "gap"), DURATION(sum.idle_ns));
    if (sum.unsampled > 0) {
        EVIDENCE(&draft, "Whether other programs used it then could not be seen.");
    }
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
