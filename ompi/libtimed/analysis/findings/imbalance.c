/* Ranks waited for the work of others: always of the same ones, or of each in turn. */
#include "../evidence.h"

/* A rank is mentioned for a site where it does this share of the critical path's work. */
#define DOMINANT_SHARE 0.75

/* All ranks' work before the calls from one place. */
typedef struct {
    double mean_ns;
    double path_ns;
    const rank_t *leader; /* It has most of the critical path's. */
} spread_t;

static spread_t spread_of(const analysis_t *analysis, size_t place)
{
    spread_t spread = {0};

    EACH_RANK (rank, analysis) {
        if (place >= rank->blame.stint_count) {
            continue;
        }
        const stint_t *stint = &rank->blame.stints[place];
        spread.mean_ns += stint->work_ns;
        spread.path_ns += stint->path_ns;
        if (NULL == spread.leader || stint->path_ns > spread.leader->blame.stints[place].path_ns) {
            spread.leader = rank;
        }
    }
    spread.mean_ns /= (double) MAX(analysis->blame.compared, 1);
    return spread;
}

/* Where a rank's work, or without one the critical path's, is furthest beyond the mean. */
static size_t worst_place(const analysis_t *analysis, const rank_t *rank, double *excess_ns)
{
    const size_t count = NULL == rank ? analysis->blame.place_count : rank->blame.stint_count;
    size_t worst = 0;

    *excess_ns = 0;
    for (size_t i = 0; i < count; i++) {
        const spread_t spread = spread_of(analysis, i);
        const double its_ns
            = (NULL == rank ? spread.path_ns : rank->blame.stints[i].work_ns) - spread.mean_ns;

        worst = its_ns > *excess_ns ? i : worst;
        *excess_ns = MAX(*excess_ns, its_ns);
    }
    return worst;
}

/* For the call in which the ranks waited. */
static void advise_on_waiting(draft_t *draft)
{
    const timed_call_group_t *group
        = timed_evidence_waiting_group(draft->analysis, WAITS_FOR_RANKS);

    if (NULL == group) {
        return;
    }
    if (is_call_of(group, "MPI_Comm_") || is_call_of(group, "MPI_Win_")
        || is_call_of(group, "MPI_File_")) {
        timed_finding_advise(draft, "The call that waits needs all of its ranks. Make it less "
                                    "often, or where the ranks are in step anyway.");
    } else if (is_call_of(group, "MPI_Sendrecv")) {
        timed_finding_advise(draft, "`MPI_Sendrecv` waits at once. Begin the exchange earlier with "
                                    "nonblocking calls, and finish it after other work.");
    } else if (is_call_of(group, "MPI_Wait") || is_call_of(group, "MPI_Test")) {
        timed_finding_advise(draft,
                             "Do the work that does not need a message before you wait for it.");
    } else if (group->lost_ns[TIMED_CAUSE_LATE_COLLECTIVE] > 0) {
        timed_finding_advise(draft, "Drop barriers that order nothing, and overlap the rest with "
                                    "work, as `MPI_Iallreduce` allows.");
    } else {
        timed_finding_advise(draft, "Send as soon as the data is ready, with nonblocking calls, "
                                    "and wait only after the work that does not need it.");
    }
}

/* Returns the rank whose work holds others up mostly by keeping it from its sends, or NULL. */
static const rank_t *stalled_sender(const analysis_t *analysis, int64_t cost_ns)
{
    const rank_t *sender = MOST(analysis, blame.stalled_ns);

    return NULL != sender && sender->blame.stint_count > 0
                   && 2 * sender->blame.stalled_ns >= (double) cost_ns
               ? sender
               : NULL;
}

static void name_stalled_sends(draft_t *draft, const rank_t *sender)
{
    if (NULL != sender) {
        EVIDENCE(draft,
                 "For {}, receivers waited for the rest of large sends that rank {} had begun.",
                 DURATION(sender->blame.stalled_ns), NUMBER(sender->pub.row.rank));
        timed_finding_advise(draft,
                             "A large `MPI_Isend` goes on only while its rank is in MPI: call "
                             "`MPI_Test` now and then during the work.");
    }
}

static bool is_heavy(const analysis_t *analysis, const rank_t *rank)
{
    (void) analysis;
    return rank->blame.heavy;
}

static void show_work(draft_t *draft, const rank_t *rank)
{
    const span_t *longest = &rank->blame.longest_work;
    timed_evidence_show(draft, rank->pub.row.rank, longest->from_ns, longest->to_ns);
}

static void find_heavy_ranks(analysis_t *analysis)
{
    const int64_t cost_ns = blame_cost_ns(analysis, BLAME_IMBALANCE);
    const double ranks_in_mean = (double) MAX(analysis->blame.compared, 2);
    /* Among few ranks, the heaviest raises the mean itself. This is its lead over the others. */
    const double lead_ns = (double) cost_ns * ranks_in_mean / (ranks_in_mean - 1);
    const rank_t *worst = NULL;
    double excess_ns;

    EACH_RANK (rank, analysis) {
        if (rank->blame.heavy && (NULL == worst || rank->blame.work_ns > worst->blame.work_ns)) {
            worst = rank;
        }
    }
    if (NULL == worst || 0 == worst->blame.stint_count
        || !(is_significant(analysis, cost_ns) || timed_evidence_would_slow(analysis, lead_ns))) {
        return;
    }
    const timed_call_group_t *group
        = group_at_place(analysis, worst_place(analysis, worst, &excess_ns));
    draft_t draft = PROBLEM(
        analysis, cost_ns,
        "Rank {} has more work than the others before {}{}. That cost {}, {} of the run.",
        NUMBER(worst->pub.row.rank), TEXT(group->call), SITE(group), COST(analysis, cost_ns));
    const timed_ranks_t ranks = timed_evidence_blame_ranks(&draft, worst, is_heavy);

    if (ranks.count > 1) {
        draft.pub.headline
            = SENTENCE("The work is uneven before {}{}: {} have most. That cost {}, {} of the run.",
                       TEXT(group->call), SITE(group), RANKS(ranks), COST(analysis, cost_ns));
    }
    BLAME_SITE(&draft, group);
    EVIDENCE(&draft,
             "Rank {}, on {}, worked for {} and the mean rank for {}. {} of the difference comes "
             "before that call.",
             NUMBER(worst->pub.row.rank), TEXT(worst->pub.host->name),
             DURATION(worst->blame.work_ns), DURATION(analysis->blame.mean_work_ns),
             SHARE(MIN(excess_ns, (double) cost_ns), cost_ns));
    timed_evidence_of_waiting(&draft, WAITS_FOR_RANKS);
    timed_evidence_of_no_samples(&draft, worst);
    name_stalled_sends(&draft, stalled_sender(analysis, cost_ns));
    show_work(&draft, worst);
    timed_finding_advise(&draft, "Spread the work before that call evenly. If it is even already, "
                                 "look for a slower core, or for input and output there.");
    advise_on_waiting(&draft);
    timed_finding_advise(&draft, "If the ranks that wait only hand out work, this is expected.");
    timed_finding_submit(&draft);
}

static void blame_stalled_sends(analysis_t *analysis, const rank_t *sender, int64_t cost_ns)
{
    double excess_ns;
    const timed_call_group_t *group
        = group_at_place(analysis, worst_place(analysis, sender, &excess_ns));
    draft_t draft = PROBLEM(
        analysis, cost_ns,
        "Rank {}'s sends stand still while it works before {}{}. That cost {}, {} of the run.",
        NUMBER(sender->pub.row.rank), TEXT(group->call), SITE(group), COST(analysis, cost_ns));

    BLAME_SITE(&draft, group);
    timed_finding_blame_rank(&draft, sender);
    name_stalled_sends(&draft, sender);
    timed_evidence_of_waiting(&draft, WAITS_FOR_RANKS);
    show_work(&draft, sender);
    timed_finding_advise(&draft, "Or finish the send before the work, if its receiver is ready.");
    timed_finding_submit(&draft);
}

/* Every machine has some jitter, so this takes more to be a problem, and blames no rank. */
static void blame_turns(analysis_t *analysis, int64_t cost_ns)
{
    double excess_ns;
    const size_t place = worst_place(analysis, NULL, &excess_ns);
    const spread_t spread = spread_of(analysis, place);

    if (NULL == spread.leader) {
        return;
    }
    const timed_call_group_t *group = group_at_place(analysis, place);
    draft_t draft = DRAFT(analysis,
                          costs_share(analysis, cost_ns, NOTE_SHARE) ? TIMED_SEVERITY_PROBLEM
                                                                     : TIMED_SEVERITY_NOTE,
                          cost_ns,
                          "The ranks wait for each other's work in turn, most before {}{}. That "
                          "cost {}, {} of the run.",
                          TEXT(group->call), SITE(group), COST(analysis, cost_ns));

    BLAME_SITE(&draft, group);
    EVIDENCE(&draft, "The run waited for {} of work, where the mean rank has {}.",
             DURATION(analysis->blame.path_work_ns), DURATION(analysis->blame.mean_work_ns));
    if (spread.leader->blame.stints[place].path_ns >= DOMINANT_SHARE * spread.path_ns) {
        EVIDENCE(&draft, "Before that call it is mostly rank {} that the others wait for.",
                 NUMBER(spread.leader->pub.row.rank));
    }
    timed_evidence_of_waiting(&draft, WAITS_FOR_RANKS);
    timed_evidence_of_no_samples(&draft, spread.leader);
    show_work(&draft, spread.leader);
    timed_finding_advise(&draft, "Even out each step, and not only the whole run. If the steps are "
                                 "even already, the machine is noisy: bind each rank to a core.");
    advise_on_waiting(&draft);
    timed_finding_submit(&draft);
}

static void find(analysis_t *analysis)
{
    const int64_t turns_ns = blame_cost_ns(analysis, BLAME_TURNS);
    const rank_t *sender = stalled_sender(analysis, turns_ns);

    find_heavy_ranks(analysis);
    if (is_significant(analysis, turns_ns) && NULL != sender) {
        blame_stalled_sends(analysis, sender, turns_ns);
    } else if (is_significant(analysis, turns_ns)) {
        blame_turns(analysis, turns_ns);
    }
}

/* The excess must stand wherever a core was lost, and whatever a rank did after its last save. */
static void find_in_totals(analysis_t *analysis)
{
    const rank_t *worst = MOST(analysis, blame.work_ns);
    const int64_t cost_ns = blame_cost_ns(analysis, BLAME_IMBALANCE);
    double doubt_ns = NULL == worst ? 0 : worst->blame.lost_ns - worst->blame.starved_ns;

    EACH_RANK (rank, analysis) {
        doubt_ns += rank == worst ? 0
                                  : (rank->blame.starved_ns + rank->blame.doubt_ns)
                                        / (double) MAX(analysis->blame.compared, 1);
    }
    if (NULL == worst || !is_significant(analysis, cost_ns - (int64_t) doubt_ns)
        || timed_totals_has_threads(analysis)) {
        return;
    }
    const timed_call_group_t *group = timed_totals_waiting_group(analysis, worst);
    draft_t draft = PROBLEM(analysis, cost_ns,
                            "Rank {} has more work than the others. That cost {}, {} of the run.",
                            NUMBER(worst->pub.row.rank), COST(analysis, cost_ns));
    const timed_ranks_t ranks = timed_evidence_blame_ranks(&draft, worst, is_heavy);

    if (ranks.count > 1) {
        draft.pub.headline
            = SENTENCE("The work is uneven: {} have most. That cost {}, {} of the run.",
                       RANKS(ranks), COST(analysis, cost_ns));
    }
    EVIDENCE(&draft, "Rank {}, on {}, worked for {} and the mean rank for {}.",
             NUMBER(worst->pub.row.rank), TEXT(worst->pub.host->name),
             DURATION(worst->blame.work_ns), DURATION(analysis->blame.mean_work_ns));
    if (NULL != group) {
        EVIDENCE(&draft, "The others spent more of the difference in {}{} than in any other call.",
                 TEXT(group->call), SITE(group));
    }
    timed_evidence_of_no_samples(&draft, worst);
    timed_finding_advise(&draft, "Spread the work evenly. If it is even already, look for a slower "
                                 "core, or for input and output there.");
    timed_finding_advise(&draft, "If the ranks that wait only hand out work, this is expected.");
    timed_finding_advise(&draft, "`--mca btl_timed_level messages` shows which work it is.");
    timed_finding_submit(&draft);
}

const timed_finder_t timed_imbalance_finder
    = {.kind = "imbalance", .find = find, .find_in_totals = find_in_totals};
