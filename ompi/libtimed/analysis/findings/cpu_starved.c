/* Ranks that the run waited for could run, and had no core. */
#include "../evidence.h"

/* A host's ranks took the cores from each other, if they kept this share of them busy. */
#define OWN_SHARE 0.75

/* A rank is named if it lost this share of what the worst did. */
#define NAMED_SHARE 0.5

/* Completes "Rank 1 lost its core ...". Adds the evidence for that, and the advice. */
static const char *find_taker(draft_t *draft, const rank_t *rank)
{
    const analysis_t *analysis = draft->analysis;
    const char *host = rank->pub.host->name;
    cpu_shares_t shares = {0};
    size_t ranks;
    double busy;
    const size_t cpus = timed_cores_count_own(analysis, rank, &ranks, &busy);

    timed_health_cpu(analysis, rank, analysis->blame.from_ns, analysis->blame.to_ns, &shares);
    if (shares.stolen > shares.waiting) {
        EVIDENCE(draft, "{} is a virtual machine, whose cores were taken for {} of the time.",
                 TEXT(host), SHARE(shares.stolen, 1));
        timed_finding_advise(draft, "Use a machine whose cores are not shared with other guests.");
        return "the hypervisor";
    }
    if (2 * shares.throttled >= shares.waiting) {
        EVIDENCE(draft, "Its cgroup had used up its quota for {} of the time.",
                 SHARE(MIN(shares.throttled, 1), 1));
        timed_finding_advise(draft, "Raise the CPU limit of the container or the batch job "
                                    "(`cpu.max`) to a core for each rank, or run fewer ranks.");
        return "a cgroup's CPU limit";
    }
    if (0 < cpus && cpus < ranks && busy >= OWN_SHARE * (double) cpus) {
        EVIDENCE(draft, "On {}, {} share {}.", TEXT(host), COUNT(ranks, "rank"),
                 COUNT(cpus, "CPU"));
        timed_finding_advise(
            draft,
            "Run fewer ranks on a host, or check their binding with `mpirun --report-bindings`.");
        return "other ranks";
    }
    if (0 < cpus && busy < OWN_SHARE * (double) cpus) {
        EVIDENCE(draft,
                 "It may run on {}. The host's ranks used only {} of that, so something else had "
                 "the rest.",
                 COUNT(cpus, "CPU"), SHARE(MIN(busy, (double) cpus), cpus));
    }
    timed_finding_advise(
        draft,
        "See with `top` on that host what else runs, and stop it or bind it to other cores.");
    timed_finding_advise(draft,
                         "If the ranks have threads, give each a core: `--map-by slot:PE=N`.");
    return "other programs or threads";
}

static timed_ranks_t name_ranks(draft_t *draft, const rank_t *worst)
{
    const analysis_t *analysis = draft->analysis;
    timed_ranks_t ranks = {0};

    timed_finding_blame_rank(draft, worst);
    EACH_RANK (rank, analysis) {
        const bool is_named = rank->blame.lost_ns >= NAMED_SHARE * worst->blame.lost_ns;

        ranks_add_if(&ranks, rank->pub.row.rank, is_named);
        if (is_named && rank != worst) {
            timed_finding_blame_rank(draft, rank);
        }
    }
    EVIDENCE(draft, "Rank {} could run and had no core for {}, {} of the run.",
             NUMBER(worst->pub.row.rank), COST(analysis, worst->blame.lost_ns));
    return ranks;
}

/* Without samples, more ranks than CPUs are all that shows. Ranks that sleep lose nothing by it. */
static void note_crowding(analysis_t *analysis)
{
    draft_t draft = NOTE(analysis, 0, NULL);

    EACH_RANK (rank, analysis) {
        const timed_host_t *host = rank->pub.host;

        if (!((const host_t *) host)->crowded || rank->pub.row.has_samples) {
            continue;
        }
        if (0 == draft.pub.host_count) {
            draft.pub.headline = SENTENCE("On {}, {} share {}. What that cost was not sampled.",
                                          TEXT(host->name), COUNT(host->rank_count, "rank"),
                                          COUNT(timed_cores_count(analysis, host), "CPU"));
        }
        timed_finding_blame_host(&draft, host);
    }
    if (0 == draft.pub.host_count) {
        return;
    }
    EVIDENCE(&draft, "A rank that has no CPU cannot send or answer, so other waits in this report "
                     "may come from that.");
    if (draft.pub.host_count > 1) {
        EVIDENCE(&draft, "The same holds on {}.", COUNT(draft.pub.host_count - 1, "other host"));
    }
    timed_finding_advise(
        &draft,
        "Run fewer ranks on a host, or check their binding with `mpirun --report-bindings`.");
    timed_finding_submit(&draft);
}

static void find(analysis_t *analysis)
{
    const int64_t cost_ns = blame_cost_ns(analysis, BLAME_CORES);
    const rank_t *worst = MOST(analysis, blame.starved_ns);

    if (NULL == worst
        || !(is_significant(analysis, cost_ns)
             || timed_evidence_would_slow(analysis, analysis->blame.starved_work_ns))) {
        note_crowding(analysis);
        return;
    }
    draft_t draft = PROBLEM(analysis, cost_ns, NULL);

    const timed_ranks_t ranks = name_ranks(&draft, worst);
    const char *taker = find_taker(&draft, worst);
    draft.pub.headline
        = 1 == draft.pub.rank_count
              ? SENTENCE("Rank {} on {} lost its core to {}, which cost {}, {} of the run.",
                         NUMBER(worst->pub.row.rank), TEXT(worst->pub.host->name), TEXT(taker),
                         COST(analysis, cost_ns))
              : SENTENCE("On {}{}, {} lost their cores to {}, which cost {}, {} of the run.",
                         TEXT(worst->pub.host->name),
                         TEXT(draft.pub.host_count > 1 ? " and elsewhere" : ""), RANKS(ranks),
                         TEXT(taker), COST(analysis, cost_ns));
    timed_evidence_of_waiting(&draft, ~0U);
    timed_evidence_show(&draft, worst->pub.row.rank, worst->blame.longest_work.from_ns,
                        worst->blame.longest_work.to_ns);
    timed_finding_submit(&draft);
}

const timed_finder_t timed_cpu_starved_finder = {.kind = "cpu-starved", .find = find};
