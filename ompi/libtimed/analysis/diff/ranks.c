/* Compares the ranks of one number, and the means of all. */
#include "diff.h"

static void set_side(timed_rank_change_t *change, timed_side_t side, const rank_t *rank)
{
    change->host[side] = rank->pub.host->name;
    change->work_ns[side] = whole_of(fmax(rank->blame.work_ns, 0));
    change->mpi_ns[side] = rank->pub.mpi_ns;
    change->cpu_wait_ns[side] = rank->pub.row.cpu_wait_ns;
}

static void judge(const diff_t *diff, timed_rank_change_t *change)
{
    change->is_noise = !time_changed(diff, change->work_ns[A], change->work_ns[B])
                       && !time_changed(diff, change->mpi_ns[A], change->mpi_ns[B])
                       && !time_changed(diff, change->cpu_wait_ns[A], change->cpu_wait_ns[B]);
}

static void find_mean(diff_t *diff, timed_side_t side)
{
    const account_t *account = &diff->accounts[side];
    timed_rank_change_t *mean = &diff->pub.mean;
    timed_rank_change_t one;
    double work_ns = 0;
    double mpi_ns = 0;
    double cpu_wait_ns = 0;

    EACH_RANK (rank, diff->runs[side]) {
        if (records_calls(rank)) {
            set_side(&one, side, rank);
            work_ns += (double) one.work_ns[side] / (double) account->ranks;
            mpi_ns += (double) one.mpi_ns[side] / (double) account->ranks;
            cpu_wait_ns += (double) one.cpu_wait_ns[side] / (double) account->ranks;
        }
    }
    mean->work_ns[side] = account->ranks > 0 ? whole_of(work_ns) : -1;
    mean->mpi_ns[side] = account->ranks > 0 ? whole_of(mpi_ns) : -1;
    mean->cpu_wait_ns[side] = account->has_cores ? whole_of(cpu_wait_ns) : -1;
}

static int64_t change_of(const int64_t ns[TIMED_SIDES])
{
    return ns[A] < 0 || ns[B] < 0 ? 0 : llabs(ns[B] - ns[A]);
}

/* A rank whose own time changed is a cause, and comes before those that only waited for it. */
static int64_t own_change_ns(const timed_rank_change_t *rank)
{
    return MAX(change_of(rank->work_ns), change_of(rank->cpu_wait_ns));
}

static int by_change(const void *left, const void *right)
{
    const timed_rank_change_t *first = left;
    const timed_rank_change_t *second = right;
    const int order = order_of_changes(first->is_noise, own_change_ns(first), second->is_noise,
                                       own_change_ns(second));

    return 0 != order ? order : ORDER(first->rank, second->rank);
}

void timed_diff_ranks(diff_t *diff)
{
    timed_diff_t *pub = &diff->pub;

    pub->mean = (timed_rank_change_t){.rank = TIMED_NO_RANK, .host = {"", ""}};
    EACH_SIDE (side) {
        find_mean(diff, side);
    }
    judge(diff, &pub->mean);
    if (diff->runs[A]->pub.job.ranks != diff->runs[B]->pub.job.ranks) {
        REMARK(diff, "A had {} and B had {}, so only their means are compared.",
               COUNT(diff->runs[A]->pub.job.ranks, "rank"), NUMBER(diff->runs[B]->pub.job.ranks));
        return;
    }
    pub->ranks = calloc(diff->runs[B]->pub.rank_count + 1, sizeof(*pub->ranks));
    if (!allocated(diff->runs[A], NULL != pub->ranks)) {
        return;
    }
    EACH_RANK (rank, diff->runs[B]) {
        const rank_t *before = find_rank(diff->runs[A], rank->pub.row.rank);

        if (NULL != before && records_calls(before) && records_calls(rank)) {
            timed_rank_change_t *change = &pub->ranks[pub->rank_count++];
            change->rank = rank->pub.row.rank;
            set_side(change, A, before);
            set_side(change, B, rank);
            judge(diff, change);
        }
    }
    qsort(pub->ranks, pub->rank_count, sizeof(*pub->ranks), by_change);
}
