/* Ranks that the run waited for could run, and had no core. */
#include "../evidence.h"
#include "../links_meter.h"

/* A host's ranks took the cores from each other, if they kept this share of them busy. */
#define OWN_SHARE 0.75

/* A rank is named if it lost this share of what the worst did. */
#define NAMED_SHARE 0.5

/* The kernel's work on TCP's packets takes up to a core for each 8 Gbit/s. */
#define KERNEL_NS_PER_BYTE 1.0

/* A period is quiet if its host moves at most this share of its busiest period's bytes. */
#define QUIET_SHARE 0.1

/* Returns all that a host sent and received over TCP, and adds it up by period. */
static double tcp_bytes(const host_t *host, double bytes[PERIODS])
{
    double sum = 0;

    EACH_RAIL (rail, host) {
        const link_t *const pools[] = {rail->leaving, rail->reaching};

        for (size_t i = 0; NULL != rail->leaving && rail->leaving->segments > 0 && i < 2 * PERIODS;
             i++) {
            const link_t *pool = pools[i / PERIODS];
            const double more = NULL == pool ? 0 : period_bytes(&pool->meter->periods[i % PERIODS]);

            bytes[i % PERIODS] += more;
            sum += more;
        }
    }
    return sum;
}

/* What a host's ranks lost, and for how long they wanted a core: in all, and in quiet periods. */
typedef struct {
    double bytes;
    bool is_quiet[PERIODS];
    double lost_ns[2];
    double wanted_ns[2];
    double limited_ns; /* To a cgroup's limit or the hypervisor. */
} losses_t;

static void find_quiet(const host_t *host, losses_t *losses)
{
    double bytes[PERIODS] = {0};
    double most = 0;

    losses->bytes = tcp_bytes(host, bytes);
    for (size_t i = 0; i < PERIODS; i++) {
        most = MAX(most, bytes[i]);
    }
    for (size_t i = 0; i < PERIODS; i++) {
        losses->is_quiet[i] = bytes[i] <= QUIET_SHARE * most;
    }
}

static void add_losses(const analysis_t *analysis, const rank_t *rank, losses_t *losses)
{
    for (size_t i = 0; losses->bytes > 0 && i < PERIODS; i++) {
        const int64_t start_ns = analysis->pub.since_ns + (int64_t) i * analysis->link_period_ns;
        const int64_t from_ns = MAX(start_ns, analysis->pub.first_ns);
        const int64_t to_ns = MIN(start_ns + analysis->link_period_ns, analysis->pub.last_ns);
        cpu_shares_t shares;

        if (to_ns <= from_ns || !timed_health_cpu(analysis, rank, from_ns, to_ns, &shares)) {
            continue;
        }
        const double length_ns = (double) (to_ns - from_ns);
        for (int quiet = 0; quiet <= losses->is_quiet[i]; quiet++) {
            losses->lost_ns[quiet] += length_ns * shares.waiting;
            losses->wanted_ns[quiet] += length_ns * (shares.waiting + shares.running);
        }
        losses->limited_ns += length_ns * (MAX(shares.throttled, 0) + MAX(shares.stolen, 0));
    }
}

/*
 * The share of a host's lost cores that came and went with the job's own packets. Another program
 * would have taken them in the quiet periods too, and without a sample of those nothing is known.
 */
static double packets_share(const host_t *host, const losses_t *losses)
{
    if (host->crowded || 2 * losses->limited_ns >= losses->lost_ns[false]
        || losses->wanted_ns[true] < (double) host->pub.rank_count * TIMED_SAMPLE_PERIOD_NS) {
        return 0;
    }
    const double steady_ns
        = losses->wanted_ns[false] * losses->lost_ns[true] / losses->wanted_ns[true];
    return MIN(MAX(losses->lost_ns[false] - steady_ns, 0), KERNEL_NS_PER_BYTE * losses->bytes)
           / losses->lost_ns[false];
}

/* The share of all that lost cores cost which is down to the job's own packets. */
static double packets_cost_share(analysis_t *analysis)
{
    losses_t *hosts = calloc(analysis->pub.host_count, sizeof(*hosts));
    double cost_ns = 0;

    if (!allocated(analysis, NULL != hosts)) {
        return 0;
    }
    EACH_HOST (host, analysis) {
        find_quiet(host, &hosts[host->pub.index]);
    }
    EACH_RANK (rank, analysis) {
        add_losses(analysis, rank, &hosts[rank->pub.host->index]);
    }
    EACH_RANK (rank, analysis) {
        cost_ns += rank->blame.starved_ns
                   * packets_share((const host_t *) rank->pub.host, &hosts[rank->pub.host->index]);
    }
    free(hosts);
    return share_of(cost_ns, analysis->blame.cost_ns[BLAME_CORES]);
}

/* Returns whether they can explain much of its loss. */
static bool mention_packets(draft_t *draft, const rank_t *rank)
{
    const double bytes = tcp_bytes((const host_t *) rank->pub.host, (double[PERIODS]){0});
    const bool are_many = KERNEL_NS_PER_BYTE * bytes >= rank->blame.lost_ns / 2;

    if (are_many) {
        EVIDENCE(
            draft,
            "The kernel's and timed's work on the {} that {} moved over TCP may be a part of that.",
            BYTES(bytes), TEXT(rank->pub.host->name));
    }
    return are_many;
}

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
    return mention_packets(draft, rank) ? "other programs, threads or the kernel"
                                        : "other programs or threads";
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

static void note_packets(analysis_t *analysis, const rank_t *worst, int64_t cost_ns, double share)
{
    draft_t draft
        = NOTE(analysis, cost_ns,
               "Ranks lost their cores while the job's own packets flowed, most likely "
               "to the kernel's or timed's own work on those. That cost {}, {} of the run.",
               COST(analysis, cost_ns));

    name_ranks(&draft, worst);
    EVIDENCE(&draft, "{} of the loss came and went with the job's TCP traffic.", SHARE(share, 1));
    EVIDENCE(&draft, "The samples do not tell the kernel's threads from timed's, which reads the "
                     "packets' stamps. So the run may be faster without timed.");
    timed_finding_advise(&draft, "See with `top -H` whether ksoftirqd or btl_timed runs. Give each "
                                 "rank a spare CPU for them, or use RDMA.");
    timed_finding_submit(&draft);
}

static bool is_problem(const analysis_t *analysis, double share)
{
    return is_significant(analysis,
                          (int64_t) (share * (double) blame_cost_ns(analysis, BLAME_CORES)))
           || timed_evidence_would_slow(analysis, share * analysis->blame.starved_work_ns);
}

static void find(analysis_t *analysis)
{
    const int64_t cost_ns = blame_cost_ns(analysis, BLAME_CORES);
    /* In totals the cost is that of the rank that was longest outside MPI. The others waited. */
    const rank_t *worst = is_profiled(analysis) ? MOST(analysis, blame.outside_ns)
                                                : MOST(analysis, blame.starved_ns);

    if (NULL == worst || !is_problem(analysis, 1)) {
        note_crowding(analysis);
        return;
    }
    /* A loss that is mostly another's stays a problem, however near it is to the limit. */
    const double share = packets_cost_share(analysis);
    if (2 * share > 1 && !is_problem(analysis, 1 - share)) {
        note_packets(analysis, worst, cost_ns, share);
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

/* Totals show what a lost core cost only where it made a rank's work last longer. */
static void find_in_totals(analysis_t *analysis)
{
    const rank_t *worst = MOST(analysis, blame.lost_ns);

    if (NULL == worst || is_problem(analysis, 1)
        || !costs_share(analysis, (int64_t) worst->blame.lost_ns, NOTE_SHARE)) {
        find(analysis);
        return;
    }
    draft_t draft = NOTE(analysis, 0, NULL);

    name_ranks(&draft, worst);
    draft.pub.headline = SENTENCE(
        "Rank {} on {} lost its core to {} for {} of the run. Totals do not show what that cost.",
        NUMBER(worst->pub.row.rank), TEXT(worst->pub.host->name), TEXT(find_taker(&draft, worst)),
        SHARE(worst->blame.lost_ns, run_span_ns(analysis)));
    timed_finding_submit(&draft);
}

const timed_finder_t timed_cpu_starved_finder
    = {.kind = "cpu-starved", .find = find, .find_in_totals = find_in_totals};
