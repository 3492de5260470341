/* Waiting for bytes to cross sound links set the pace. */
#include "../evidence.h"
#include "../links_findings.h"

#define SMALL_BYTES 4096

/* A cluster's round trip is this long only behind a queue. */
#define QUEUE_NS 500000

/* Whether most of the time on the network's wires was that of small messages. */
static bool is_mostly_small(const analysis_t *analysis)
{
    double balance_ns = 0;

    for (int index = 0; index < TIMED_SIZE_CLASSES; index++) {
        const timed_size_class_t *size = &analysis->pub.sizes[true][index];
        const double wire_ns = size->phases_ns[TIMED_PHASE_WIRE];
        balance_ns += size->limit_bytes <= SMALL_BYTES ? wire_ns : -wire_ns;
    }
    return balance_ns > 0;
}

/* The job's own queues are `socket-queue`'s. */
static double sound_share(const link_t *link)
{
    return 1 - MIN(share_of((double) link->queued_ns, (double) link->cost_ns), 1);
}

/*
 * How long its bytes need at its port's speed, unless they stayed far below that. Without a known
 * speed, only a queue shows that the port was the limit.
 */
static double port_ns(const link_t *link)
{
    const link_t *pool = link->from->leaving;
    const double nominal = timed_links_nominal_rate(link->from);
    const double rate = nominal > 0 ? nominal : pool->rtt_ns >= QUEUE_NS ? pool->rate : 0;

    return 0 < pool->rate && pool->rate < SLOW_SHARE * rate ? 0
                                                            : share_of((double) pool->bytes, rate);
}

/* It is the cause if full ports take that much, and a replay does not show otherwise. */
static bool dominates(const analysis_t *analysis)
{
    const timed_efficiency_t *efficiency = &analysis->pub.efficiency;
    double cost_ns = 0;
    double longest_ns = 0;

    EACH_LINK (link, analysis) {
        if (NULL != link->from && is_judged(link)) {
            cost_ns
                += MIN(sound_share(link) * (double) link->part_cost_ns[LINK_SOUND], port_ns(link));
            longest_ns = MAX(longest_ns, port_ns(link));
        }
    }
    /* A rail sends and receives, maybe in turn. */
    return costs_share(analysis, (int64_t) MIN(MIN(cost_ns, 2 * longest_ns), MAX_RUN_NS),
                       NOTE_SHARE)
           && (!efficiency->replayed
               || is_significant(analysis, efficiency->measured_ns - efficiency->ideal_ns));
}

static uint64_t load_of(const rail_t *rail)
{
    return MAX(NULL == rail->leaving ? 0 : rail->leaving->bytes,
               NULL == rail->reaching ? 0 : rail->reaching->bytes);
}

/* Names the rails with over half of the busiest one's bytes, unless most are like that. */
static void blame_busiest(draft_t *draft)
{
    uint64_t most = 0;
    size_t used = 0;
    size_t busy = 0;

    EACH_HOST (host, draft->analysis) {
        EACH_RAIL (rail, host) {
            most = MAX(most, load_of(rail));
        }
    }
    EACH_HOST (host, draft->analysis) {
        EACH_RAIL (rail, host) {
            used += load_of(rail) > 0;
            busy += load_of(rail) > most / 2;
        }
    }
    EACH_HOST (host, draft->analysis) {
        EACH_RAIL (rail, host) {
            if (2 * busy <= used && load_of(rail) > most / 2) {
                timed_finding_blame_rail(draft, &rail->pub);
            }
        }
    }
}

static void find(analysis_t *analysis)
{
    const timed_efficiency_t *efficiency = &analysis->pub.efficiency;
    const link_t *worst = NULL;
    double cost_ns = 0;
    double measured_ns = 0;
    bool sampled = true;

    EACH_LINK (link, analysis) {
        measured_ns += link->time_ns;
        if (NULL != link->from && link->part_cost_ns[LINK_SOUND] > 0) {
            cost_ns += sound_share(link) * (double) link->part_cost_ns[LINK_SOUND];
            sampled &= link->from->counts_foreign;
            if (NULL == worst || link->from->leaving->bytes > worst->from->leaving->bytes) {
                worst = link;
            }
        }
    }
    if (NULL == worst || !costs_share(analysis, (int64_t) MIN(cost_ns, MAX_RUN_NS), NOTE_SHARE)) {
        return;
    }
    /* The links were not tried for most of the time, if the ranks' own delays hid it. */
    const bool cleared = sampled && 2 * measured_ns >= cost_ns;
    const bool faulty = timed_links_are_faulty(analysis);
    draft_t draft = NOTE(analysis, (int64_t) MIN(cost_ns, MAX_RUN_NS),
                         "Waiting for bytes to cross the network took {}, {} of the run{}.",
                         COST(analysis, cost_ns),
                         TEXT(faulty    ? ", beyond what the links' faults cost"
                              : cleared ? ", and the links show no fault"
                                        : ""));
    if (!faulty && cleared && dominates(analysis)) {
        draft.pub.severity = TIMED_SEVERITY_PROBLEM;
        draft.pub.headline = SENTENCE("The links show no fault, but the job fills them. Waiting "
                                      "for them took {}, {} of the run.",
                                      COST(analysis, cost_ns));
    }
    blame_busiest(&draft);
    if (efficiency->replayed) {
        EVIDENCE(&draft, "On an ideal network the run would take {} instead of {}.",
                 DURATION(efficiency->ideal_ns), DURATION(efficiency->measured_ns));
    }
    if (worst->from->leaving->rate > 0) {
        EVIDENCE(&draft, "No rail sent more than {} of {}: {}, at {} while it had a backlog.",
                 TEXT(worst->from->pub.name), TEXT(worst->from->pub.host->name),
                 BYTES(worst->from->leaving->bytes), RATE(worst->from->leaving->rate));
    }
    if (is_mostly_small(analysis)) {
        EVIDENCE(&draft, "Most of the time on the wire is that of messages of 4 KiB or less, so "
                         "latency counts for more than bandwidth.");
        timed_finding_advise(&draft, "Send fewer, larger messages, and merge reductions.");
    } else {
        EVIDENCE(&draft, "Most of the time on the wire is that of messages over 4 KiB, so "
                         "bandwidth counts for more than latency.");
        timed_finding_advise(&draft,
                             "Overlap transfers with work, using `MPI_Isend` and `MPI_Irecv`.");
    }
    timed_finding_advise(&draft, "Place ranks that talk most on one host, with `--map-by`.");
    timed_finding_advise(&draft,
                         "`ompi-timed whatif` predicts the run's time on a faster network.");
    timed_finding_submit(&draft);
}

const timed_finder_t timed_network_bound_finder
    = {.kind = "network-bound", .find = find, .yields = true};
