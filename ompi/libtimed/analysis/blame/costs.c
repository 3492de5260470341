/*
 * Splits the critical path's work beyond the mean rank's among its causes. The run cannot be
 * shorter than any rank's work, so an imbalance shows here even where another fault hides it.
 */
#include "blame.h"

/* A rank is compared with the others if this share of the run shows what it did. */
#define SEEN_SHARE 0.5

/* A rank's work holds others up by the order of its calls, if this share of their waits says so. */
#define ORDER_SHARE 0.75

/*
 * A rank that keeps losing its core also works more slowly, with cold caches. So this share of what
 * it lost beyond the mean rank is not held against it.
 */
#define COLD_SHARE 0.15

/* A search of the unexpected queue misses the cache at each message, and takes up to this. */
#define SEARCH_STEP_NS 250

static double seen_ns(const analysis_t *analysis, const rank_t *rank)
{
    const blame_state_t *blame = &analysis->blame;
    const timed_history_t *history = &rank->history;

    if (0 == history->count) {
        return 0;
    }
    /* Its last call has no work after it. After MPI_Finalize it has none at all. */
    const timed_past_call_t *last = &history->calls[history->count - 1];
    const int64_t end_ns
        = 0 != rank->blame.left_ns ? blame->to_ns : MIN(last->end_ns, blame->to_ns);
    return rank->blame.seen_ns + (double) MAX(end_ns - MAX(last->begin_ns, blame->from_ns), 0);
}

/*
 * Where ranks outnumber the CPUs, Open MPI gives the core away while it waits. An even spread of
 * the loss then makes the work of those that wait most look too short, so the mean goes half
 * way to the most that it can be.
 */
static double find_mean(analysis_t *analysis)
{
    const double span_ns = (double) (analysis->blame.to_ns - analysis->blame.from_ns);
    double sum_ns = 0;
    size_t count = 0;

    EACH_RANK (rank, analysis) {
        const double shown_ns = seen_ns(analysis, rank);

        rank->blame.compared = shown_ns > 0 && shown_ns >= SEEN_SHARE * span_ns;
        if (rank->blame.compared) {
            sum_ns += rank->blame.work_ns * span_ns / shown_ns
                      + (((host_t *) rank->pub.host)->crowded ? rank->blame.doubt_ns / 2 : 0);
            count++;
        }
    }
    analysis->blame.compared = count;
    return 0 == count ? analysis->blame.path_work_ns : sum_ns / (double) count;
}

/* What others waited for it, while it was outside MPI. */
static double caused_ns(const rank_t *rank)
{
    return (double) rank->pub.caused_ns[TIMED_CAUSE_LATE_SENDER]
           + (double) rank->pub.caused_ns[TIMED_CAUSE_LATE_RECEIVER]
           + (double) rank->pub.caused_ns[TIMED_CAUSE_LATE_COLLECTIVE]
           + (double) rank->targets.caused_ns;
}

/* Where buffers take up all that is sent to a slow receiver, its senders wait only at the end. */
static bool is_sink(const rank_t *rank, double excess_ns)
{
    return MAX(caused_ns(rank), rank->blame.held_ns) < (1 - ORDER_SHARE) * excess_ns
           && rank->blame.unread_ns >= ORDER_SHARE * rank->blame.work_ns;
}

static bool is_out_of_order(const rank_t *rank)
{
    const double order_ns = rank->blame.held_ns + (double) rank->targets.caused_ns;

    return rank->blame.sink
           || (order_ns >= ORDER_SHARE * caused_ns(rank)
               && order_ns >= (1 - ORDER_SHARE) * rank->blame.work_ns);
}

static double excess_of(const analysis_t *analysis, const rank_t *rank, double mean_lost_ns)
{
    return rank->blame.work_ns - analysis->blame.mean_work_ns
           - COLD_SHARE * MAX(rank->blame.lost_ns - mean_lost_ns, 0);
}

/* Returns the most work that any rank has. */
static double blame_heavy_ranks(analysis_t *analysis)
{
    blame_state_t *blame = &analysis->blame;
    double *cost_ns = blame->cost_ns;
    double least_ns = blame->mean_work_ns;
    double most_ns = blame->mean_work_ns;
    double kept_ns = 0;
    double lost_ns = 0;

    EACH_RANK (rank, analysis) {
        least_ns = rank->blame.compared ? MIN(least_ns, rank->blame.work_ns) : least_ns;
        most_ns = MAX(most_ns, rank->blame.work_ns);
        lost_ns += rank->blame.lost_ns / (double) analysis->pub.rank_count;
        kept_ns = MAX(kept_ns, rank->blame.kept_ns);
    }
    EACH_RANK (rank, analysis) {
        const double excess_ns = excess_of(analysis, rank, lost_ns);

        rank->blame.sink = is_sink(rank, excess_ns);
        if (rank->blame.sink) {
            rank->blame.held_ns = MIN(rank->blame.unread_ns, rank->blame.work_ns - least_ns);
            cost_ns[BLAME_LATE_RECEIVER] = MAX(cost_ns[BLAME_LATE_RECEIVER], rank->blame.held_ns);
        } else if (!is_out_of_order(rank)) {
            cost_ns[BLAME_IMBALANCE] = MAX(cost_ns[BLAME_IMBALANCE], excess_ns);
        } else if (excess_ns > 0) {
            cost_ns[BLAME_LATE_RECEIVER]
                = MAX(cost_ns[BLAME_LATE_RECEIVER], MIN(rank->blame.held_ns, kept_ns));
        }
    }
    EACH_RANK (rank, analysis) {
        const double excess_ns = excess_of(analysis, rank, lost_ns);
        rank->blame.heavy
            = excess_ns > 0 && 2 * excess_ns >= cost_ns[BLAME_IMBALANCE] && !is_out_of_order(rank);
    }
    return most_ns;
}

/* Takes up to `wanted_ns` from what is left. */
static double take(double *left_ns, double wanted_ns)
{
    const double taken_ns = MIN(*left_ns, wanted_ns);

    *left_ns -= taken_ns;
    return taken_ns;
}

/* The path holds more work than any rank has, so it changes ranks. Says why. */
static void blame_turns(analysis_t *analysis, double turns_ns)
{
    double *cost_ns = analysis->blame.cost_ns;
    double unsure_ns = 0;
    double path_held_ns = 0;
    double most_held_ns = 0;

    EACH_RANK (rank, analysis) {
        unsure_ns += rank->blame.unsure_ns;
        path_held_ns += rank->blame.path_held_ns;
        most_held_ns = MAX(most_held_ns, rank->blame.held_ns);
        cost_ns[BLAME_LATE_TARGET]
            = MAX(cost_ns[BLAME_LATE_TARGET], (double) rank->targets.lost_ns);
    }
    take(&turns_ns, cost_ns[BLAME_LATE_TARGET]);
    path_held_ns = take(&turns_ns, path_held_ns);
    cost_ns[BLAME_LATE_RECEIVER] = MAX(cost_ns[BLAME_LATE_RECEIVER], path_held_ns);

    const double sliced_share = take(&turns_ns, unsure_ns) / MAX(unsure_ns, 1);
    EACH_RANK (rank, analysis) {
        rank->blame.starved_ns += sliced_share * rank->blame.unsure_ns;
        cost_ns[BLAME_CORES] += rank->blame.starved_ns;
        rank->blame.late = rank->blame.held_ns > 0 && 2 * rank->blame.held_ns >= most_held_ns;
    }
    analysis->blame.starved_work_ns += sliced_share * unsure_ns;
    cost_ns[BLAME_TURNS] = turns_ns;
}

/* A collective's receives search the queue too. Its time counts as far as that can explain it. */
static void blame_matching(analysis_t *analysis)
{
    double *cost_ns = &analysis->blame.cost_ns[BLAME_MATCHING];

    EACH_RANK (rank, analysis) {
        const double steps = (double) rank->blame.collected
                             * (double) timed_unexpected_course(analysis, rank).peak;

        rank->blame.receiving_ns += MIN(rank->blame.collecting_ns, steps * SEARCH_STEP_NS);
        *cost_ns = MAX(*cost_ns, rank->blame.receiving_ns);
    }
}

/* A nanosecond more on the path keeps every rank waiting, but none for longer than it was in MPI.
 */
static void share_waiting(analysis_t *analysis)
{
    blame_state_t *blame = &analysis->blame;
    double inside_ns = 0;

    EACH_RANK (rank, analysis) {
        inside_ns += rank->blame.inside_ns;
    }
    const double beyond_ns = (double) (blame->to_ns - blame->from_ns) - blame->mean_work_ns;
    blame->waiting_share = MIN((double) blame->compared, inside_ns / MAX(beyond_ns, 1));
    EACH_LINK (link, analysis) {
        link->waiting_ns = timed_blame_waiting_ns(analysis, link->cost_ns);
    }
}

void timed_costs_finish(analysis_t *analysis)
{
    blame_state_t *blame = &analysis->blame;

    EACH_HOST (host, analysis) {
        const size_t cpus = timed_cores_count(analysis, &host->pub);
        host->crowded = 0 < cpus && cpus < host->pub.rank_count;
    }
    if (blame->to_ns > blame->from_ns) {
        blame->mean_work_ns = find_mean(analysis);
        const double most_ns = blame_heavy_ranks(analysis);
        blame_turns(analysis, MAX(blame->path_work_ns - most_ns, 0));
        blame_matching(analysis);
        share_waiting(analysis);
    }
}
