/*
 * Says where a rank had no core. Its samples give only a sum for each period. A rank that is in a
 * call answers at once if it can, so the loss is put first where it did not. The rest is spread
 * evenly over the time in which it was awake.
 */
#include "blame.h"

#include <sched.h>

/* Samples are about this far apart. */
#define PERIOD_NS 250000000
#define MAX_PERIODS 64

/*
 * No scheduler keeps a rank from answering for this long: a cgroup's quota comes back every 100 ms.
 * TCP waits 200 ms or more before it repeats a last packet.
 */
#define MAX_DESCHEDULED_NS 150000000

/* A rank that loses this share of a period loses it in slices, which the critical path seeks out.
 */
#define SLICED_SHARE 0.1

typedef struct period {
    double outside_ns;
    double unanswered_ns;
    double path_work_ns;
    double lost_shares[DOINGS];
} period_t;

static int64_t period_start_ns(const analysis_t *analysis, size_t index)
{
    return analysis->blame.settled_ns + (int64_t) index * analysis->blame.period_ns;
}

/* The period that holds `*from_ns`, which moves on to its end or the span's. */
static period_t *next_period(const analysis_t *analysis, const rank_t *rank, int64_t *from_ns,
                             int64_t to_ns, double *length_ns)
{
    const blame_state_t *blame = &analysis->blame;
    const size_t index = (size_t) ((*from_ns - blame->settled_ns) / blame->period_ns);
    const int64_t end_ns = MIN(to_ns, period_start_ns(analysis, index + 1));

    *length_ns = (double) (end_ns - *from_ns);
    *from_ns = end_ns;
    return &rank->blame.periods[index];
}

/* `waiting` includes the hypervisor's part. Both are 0 if nothing is known. */
static cpu_shares_t shares_of(const analysis_t *analysis, const rank_t *rank, int64_t from_ns,
                              int64_t to_ns)
{
    cpu_shares_t shares;

    if (to_ns <= from_ns || !timed_health_cpu(analysis, rank, from_ns, to_ns, &shares)) {
        return (cpu_shares_t){0};
    }
    shares.running = MAX(shares.running, 0);
    shares.waiting = MIN(shares.waiting + MAX(shares.stolen, 0) * shares.running, 1);
    return shares;
}

static void count_unanswered(const analysis_t *analysis, rank_t *rank, int64_t from_ns,
                             int64_t to_ns)
{
    /* Backwards, so that hops that were seen together count once. */
    for (size_t i = rank->blame.hop_count; i > 0; i--) {
        const hop_t *hop = &rank->blame.hops[i - 1];
        const int64_t seen_ns = MIN(hop->seen_ns, to_ns);
        const timed_past_call_t *call
            = hop->left_ns >= seen_ns ? NULL : timed_history_begun_by(&rank->history, hop->seen_ns);

        if (NULL == call || hop->seen_ns - MAX(hop->left_ns, call->begin_ns) > MAX_DESCHEDULED_NS) {
            continue;
        }
        const int64_t end_ns = MIN(seen_ns, call->end_ns);
        int64_t at_ns = MAX(MAX(hop->left_ns, call->begin_ns), from_ns);

        to_ns = MIN(to_ns, at_ns);
        for (double length_ns; at_ns < end_ns;) {
            period_t *period = next_period(analysis, rank, &at_ns, end_ns, &length_ns);
            period->unanswered_ns += length_ns;
        }
    }
}

/* MPI spins as it waits, so whatever a rank slept is taken to be outside it. */
static void spread_loss(period_t *period, double length_ns, cpu_shares_t shares)
{
    const double lost_ns = length_ns * shares.waiting;
    const double silent_ns = MIN(lost_ns, period->unanswered_ns);
    const double asleep_ns
        = MIN(length_ns * MAX(1 - shares.running - shares.waiting, 0), period->outside_ns);
    const double share
        = MIN((lost_ns - silent_ns) / MAX(length_ns - asleep_ns - period->unanswered_ns, 1), 1);

    period->lost_shares[DOING_NOT_ANSWERING] = silent_ns / MAX(period->unanswered_ns, 1);
    period->lost_shares[DOING_CALL] = share;
    period->lost_shares[DOING_WORK] = period->lost_shares[DOING_PATH_WORK]
        = share * (1 - asleep_ns / MAX(period->outside_ns, 1));
}

void timed_cores_begin(analysis_t *analysis, rank_t *rank, int64_t from_ns, int64_t to_ns)
{
    blame_state_t *blame = &analysis->blame;

    blame->period_count = (size_t) MIN(MAX((to_ns - from_ns) / PERIOD_NS, 1), MAX_PERIODS);
    blame->period_ns = (to_ns - from_ns) / (int64_t) blame->period_count + 1;
    if (0 == shares_of(analysis, rank, from_ns, to_ns).waiting) {
        return;
    }
    rank->blame.periods = calloc(blame->period_count, sizeof(period_t));
    if (!allocated(analysis, NULL != rank->blame.periods)) {
        return;
    }
    count_unanswered(analysis, rank, from_ns, to_ns);
    for (size_t i = 0; i < blame->period_count; i++) {
        period_t *period = &rank->blame.periods[i];
        const int64_t start_ns = period_start_ns(analysis, i);
        const int64_t end_ns = start_ns + blame->period_ns;
        const cpu_shares_t shares = shares_of(analysis, rank, start_ns, end_ns);

        period->outside_ns = (double) timed_history_outside_ns(&rank->history, start_ns, end_ns);
        spread_loss(period, (double) blame->period_ns, shares);
        rank->blame.lost_ns += (double) blame->period_ns * shares.waiting;
    }
}

double timed_cores_lost_ns(const analysis_t *analysis, const rank_t *rank, int64_t from_ns,
                           int64_t to_ns, doing_t doing)
{
    const int64_t stretch_ns = MIN(MAX(from_ns, analysis->blame.settled_ns), to_ns);
    double lost_ns
        = (double) (stretch_ns - from_ns) * shares_of(analysis, rank, from_ns, stretch_ns).waiting;

    if (DOING_NOT_ANSWERING == doing && to_ns - from_ns > MAX_DESCHEDULED_NS) {
        return 0;
    }
    from_ns = stretch_ns;
    for (double length_ns; NULL != rank->blame.periods && from_ns < to_ns;) {
        period_t *period = next_period(analysis, rank, &from_ns, to_ns, &length_ns);

        lost_ns += length_ns * period->lost_shares[doing];
        period->path_work_ns += DOING_PATH_WORK == doing ? length_ns : 0;
    }
    return lost_ns;
}

void timed_cores_end(analysis_t *analysis, rank_t *rank)
{
    const int64_t length_ns = analysis->blame.period_ns;

    for (size_t i = 0; NULL != rank->blame.periods && i < analysis->blame.period_count; i++) {
        const period_t *period = &rank->blame.periods[i];
        const double share = period->lost_shares[DOING_WORK];
        const double outside_ns = period->outside_ns;
        const double inside_ns = MAX((double) length_ns - outside_ns - period->unanswered_ns, 0);

        rank->blame.doubt_ns
            += MIN(share * outside_ns, (1 - period->lost_shares[DOING_CALL]) * inside_ns);
        if (share >= SLICED_SHARE) {
            rank->blame.unsure_ns += MIN(share * MAX(outside_ns - period->path_work_ns, 0),
                                         (1 - share) * period->path_work_ns);
        }
    }
    free(rank->blame.periods);
    rank->blame.periods = NULL;
}

/* Reads a list such as "0-3,8" for as long as it makes sense. */
static void add_cpus(cpu_set_t *set, const char *list)
{
    for (char *end;; list = end + 1) {
        const long first = strtol(list, &end, 10);
        const long last = '-' == *end ? strtol(end + 1, &end, 10) : first;

        for (long cpu = MAX(first, 0); end != list && cpu <= last && cpu < CPU_SETSIZE; cpu++) {
            CPU_SET(cpu, set);
        }
        if (',' != *end) {
            return;
        }
    }
}

static size_t known_count(const cpu_set_t *set)
{
    return CPU_SETSIZE == CPU_COUNT(set) ? 0 : (size_t) CPU_COUNT(set);
}

size_t timed_cores_count(const analysis_t *analysis, const timed_host_t *host)
{
    cpu_set_t set;

    CPU_ZERO(&set);
    EACH_RANK (rank, analysis) {
        if (host == rank->pub.host) {
            add_cpus(&set, rank->pub.row.cpus);
        }
    }
    return known_count(&set);
}

size_t timed_cores_count_own(const analysis_t *analysis, const rank_t *rank, size_t *ranks,
                             double *busy)
{
    cpu_set_t own;

    CPU_ZERO(&own);
    add_cpus(&own, rank->pub.row.cpus);
    *ranks = 0;
    *busy = 0;
    EACH_RANK (other, analysis) {
        cpu_set_t both = own;
        cpu_shares_t shares;

        if (rank->pub.host != other->pub.host) {
            continue;
        }
        add_cpus(&both, other->pub.row.cpus);
        if (CPU_EQUAL(&both, &own)) {
            ++*ranks;
            *busy += timed_health_cpu(analysis, other, analysis->blame.from_ns,
                                      analysis->blame.to_ns, &shares)
                         ? shares.running
                         : 0;
        }
    }
    return known_count(&own);
}
