/* Findings about rails: slow ones, distant ones, failing ones, and the time that they were free. */
#include "../tool.h"
#include "finding.h"
#include "rails.h"

#include <stdlib.h>

/* A rail is slow below this share of another's rate, if it is also busy this much longer. */
#define SLOW_RATE_SHARE 0.6
#define SLOW_BUSY_RATIO 1.5

#define DISTANT_BYTES (1 << 20)

/* The class of the gaps that another program could use: those of 1 ms or more. */
#define USEFUL_GAPS 1

#define GBIT_BYTES_PER_NS 0.125

typedef struct {
    const rail_t **rails; /* Those whose rate is known, slowest first. */
    size_t count;
} rated_t;

static int by_rate(const void *a, const void *b)
{
    const double first = rail_rate(*(const rail_t *const *) a);
    const double second = rail_rate(*(const rail_t *const *) b);
    return (first > second) - (first < second);
}

static rated_t rate_rails(const run_t *run)
{
    rated_t rated = {0};

    EACH_HOST (host, run) {
        EACH_RAIL (rail, host) {
            if (rail_rate(rail) > 0) {
                rated.rails = must(reallocarray(rated.rails, rated.count + 1, sizeof(rail_t *)));
                rated.rails[rated.count++] = rail;
            }
        }
    }
    if (rated.count > 0) {
        qsort(rated.rails, rated.count, sizeof(rail_t *), by_rate);
    }
    return rated;
}

/* The median of the rails of this name, or NULL if none has a rate. */
static const rail_t *typical(const rated_t *rated, const char *name)
{
    size_t count = 0;

    for (size_t i = 0; i < rated->count; i++) {
        count += 0 == strcmp(name, rated->rails[i]->name);
    }
    for (size_t i = 0, seen = 0; i < rated->count; i++) {
        if (0 == strcmp(name, rated->rails[i]->name) && seen++ == count / 2) {
            return rated->rails[i];
        }
    }
    return NULL;
}

/* A rail that carried far less may have done so only in bursts, which look fast. */
static bool lags(const rail_t *rail, const rail_t *other)
{
    return rail_rate(rail) < SLOW_RATE_SHARE * rail_rate(other)
           && (double) rail->bulk_ns > SLOW_BUSY_RATIO * (double) other->bulk_ns
           && 4 * other->bulk_bytes >= rail->bulk_bytes;
}

static const rail_t *faster_than(const rated_t *rated, const rail_t *rail)
{
    EACH_RAIL (sibling, rail->host) {
        if (lags(rail, sibling)) {
            return sibling;
        }
    }
    const rail_t *usual = typical(rated, rail->name);
    return lags(rail, usual) ? usual : NULL;
}

static void describe_load(const run_t *run, json_t *finding, const rail_t *rail)
{
    FINDING_EVIDENCE(finding, "%s of %s took %s, %s of the run, to send %s of bulk data.",
                     rail->name, rail->host->name, prose_duration((double) rail->bulk_ns).text,
                     prose_percent((double) rail->bulk_ns, run_span_ns(run)).text,
                     prose_bytes((double) rail->bulk_bytes).text);
}

static void find_slow(const run_t *run, json_t *list, const rated_t *rated)
{
    json_t *finding = NULL;
    uint64_t more = 0;

    for (size_t i = 0; i < rated->count; i++) {
        const rail_t *rail = rated->rails[i];
        const rail_t *faster = is_problem(run, rail->bulk_ns) ? faster_than(rated, rail) : NULL;
        if (NULL == faster || NULL != finding) {
            more += NULL != faster;
            continue;
        }
        finding = finding_add(list, "slow-rail", LEVEL_PROBLEM,
                              (double) (rail->bulk_ns - faster->bulk_ns) / run_span_ns(run),
                              prose_json("Rail %s of %s is slow: it sent at %s, where %s of %s "
                                         "sent at %s.",
                                         rail->name, rail->host->name,
                                         prose_rate(rail_rate(rail)).text, faster->name,
                                         faster->host->name, prose_rate(rail_rate(faster)).text));
        describe_load(run, finding, rail);
        describe_load(run, finding, faster);
        if (faster->host == rail->host) {
            finding_advise(finding,
                           "A message that is split over rails waits for the slowest. "
                           "`--mca btl_timed_rails measured` splits by what each delivers.");
        }
        finding_advise(finding, "Check the link's speed and error counts, with `ethtool` or "
                                "`ibstat`, and what else uses it.");
        finding_advise(finding, "A receiver that does not take its bytes also holds a tcp rail "
                                "back: see whether the peers were inside MPI.");
    }
    if (more > 0) {
        FINDING_EVIDENCE(finding, "The same holds for %s.", prose_count(more, "other rail").text);
    }
}

static void find_distant(const run_t *run, json_t *list)
{
    const rank_t *worst = run->ranks;
    numbers_t ranks = {0};

    EACH_RANK (rank, run) {
        worst = rank->distant_bytes > worst->distant_bytes ? rank : worst;
        if (rank->distant_bytes >= DISTANT_BYTES) {
            numbers_add(&ranks, rank->info->rank);
        }
    }
    if (0 == ranks.count) {
        return;
    }
    json_t *finding
        = finding_add(list, "distant-rail", LEVEL_PROBLEM, 0,
                      prose_json("The data of %s left through a rail on another NUMA node.",
                                 prose_ranks(&ranks).text));
    FINDING_EVIDENCE(finding,
                     "Rank %d runs on node %s of %s, and in the whole job sent %s through %s, "
                     "which is on node %d.",
                     worst->info->rank, worst->info->numa, worst->host->name,
                     prose_bytes((double) worst->distant_bytes).text, worst->distant_rail->name,
                     worst->distant_rail->numa);
    finding_advise(finding, "If each node has a rail, `--mca btl_timed_rails numa` gives each rank "
                            "the nearest.");
    finding_advise(finding, "If not, bind the ranks that send most to the rail's node.");
}

static void find_failed(const run_t *run, json_t *list)
{
    const rail_t *worst = NULL;
    uint64_t failed = 0;

    EACH_HOST (host, run) {
        EACH_RAIL (rail, host) {
            failed += rail->failed;
            worst = NULL == worst || rail->failed > worst->failed ? rail : worst;
        }
    }
    if (failed > 0) {
        json_t *finding
            = finding_add(list, "failed-fragments", LEVEL_PROBLEM, 1,
                          prose_json("%s failed.", prose_count(failed, "fragment").text));
        FINDING_EVIDENCE(finding, "%s of them were on %s of %s.",
                         prose_percent((double) worst->failed, (double) failed).text, worst->name,
                         worst->host->name);
        finding_advise(finding, "`ompi-timed fragments` shows each with its peer. Check that "
                                "peer and the link to it.");
    }
}

static void find_idle(const run_t *run, json_t *list, const rated_t *rated)
{
    double idle_ns = 0;
    double rated_ns = 0;
    double promised_ns = 0;
    double bytes = 0;
    uint64_t gaps = 0;
    uint64_t rails = 0;

    EACH_HOST (host, run) {
        EACH_RAIL (rail, host) {
            const double own_ns = (double) rail_idle_ns(rail, USEFUL_GAPS);
            const rail_t *model = rail_rate(rail) > 0 ? rail : typical(rated, rail->name);

            rails += rail->network && (own_ns > 0 || rail->fragments > 0);
            idle_ns += own_ns;
            promised_ns += (double) rail->promised_ns;
            rated_ns += NULL == model ? 0 : own_ns;
            bytes += NULL == model ? 0 : own_ns * rail_rate(model);
            for (int index = USEFUL_GAPS; index < GAP_CLASSES; index++) {
                gaps += rail->gaps[index];
            }
        }
    }
    const double all_ns = run_span_ns(run) * (double) rails;
    if (idle_ns < PROBLEM_NS || idle_ns < PROBLEM_SHARE * all_ns) {
        return;
    }
    const bool measured = 2 * rated_ns > idle_ns;
    json_t *finding = finding_add(
        list, "idle", LEVEL_NOTE, 0,
        prose_json("The network was idle for %s of the run, time enough to carry %s%s.",
                   prose_percent(idle_ns, all_ns).text,
                   prose_bytes(measured ? bytes : idle_ns * GBIT_BYTES_PER_NS).text,
                   measured ? "" : " for each Gbit/s of link speed"));
    FINDING_EVIDENCE(finding, "%s had %s of 1 ms or more, %s in all.",
                     prose_count(rails, "rail").text, prose_count(gaps, "gap").text,
                     prose_duration(idle_ns).text);
    if (measured) {
        FINDING_EVIDENCE(finding,
                         "That is at the rate that they showed in this run, %s on average.",
                         prose_rate(bytes / rated_ns).text);
    } else {
        FINDING_EVIDENCE(
            finding,
            "The links' speed is unknown: the job never sent enough at once to measure it.");
    }
    FINDING_EVIDENCE(finding, "Gaps were predicted correctly, from the past alone, for %s.",
                     prose_duration(promised_ns).text);
    finding_advise(finding, "Move checkpoints or results in those gaps while the job runs: "
                            "`ompi-timed copy ckpt/ host:/scratch/`.");
}

void find_in_rails(const run_t *run, json_t *list)
{
    const rated_t rated = rate_rails(run);

    find_failed(run, list);
    find_slow(run, list, &rated);
    find_distant(run, list);
    find_idle(run, list, &rated);
    free(rated.rails);
}
