#include "../analysis.h"
#include "judge.h"

static void add_range(union_t *all, int32_t first, int32_t last)
{
    struct range *ranges = all->ranges;

    if (0 != all->count && ranges[all->count - 1].first <= first
        && first <= (int64_t) ranges[all->count - 1].last + 1) {
        ranges[all->count - 1].last = MAX(ranges[all->count - 1].last, last);
        return;
    }
    if (powerof2(all->count)) {
        ranges = reallocarray(ranges, 2 * all->count + 1, sizeof(*ranges));
    }
    all->out_of_memory |= NULL == ranges;
    if (NULL != ranges) {
        ranges[all->count++] = (struct range){first, last};
        all->ranges = ranges;
    }
}

void timed_union_add(union_t *all, const timed_ranks_t *ranks)
{
    if (ranks->range_count > TIMED_LISTED_RANGES && ranks->count > all->largest.count) {
        all->largest = *ranks;
    }
    for (size_t i = 0; i < MIN(ranks->range_count, TIMED_LISTED_RANGES); i++) {
        add_range(all, ranks->ranges[i].first, ranks->ranges[i].last);
    }
}

void timed_union_add_rank(union_t *all, int32_t rank)
{
    add_range(all, rank, rank);
}

static int by_first(const void *left, const void *right)
{
    const int32_t a = ((const struct range *) left)->first;
    const int32_t b = ((const struct range *) right)->first;

    return (a > b) - (a < b);
}

timed_ranks_t timed_union_take(union_t *all)
{
    timed_ranks_t ranks = {0};

    if (all->count > 1) {
        qsort(all->ranges, all->count, sizeof(*all->ranges), by_first);
    }
    for (size_t i = 0; i < all->count;) {
        struct range range = all->ranges[i];
        for (i++; i < all->count && all->ranges[i].first <= (int64_t) range.last + 1; i++) {
            range.last = MAX(range.last, all->ranges[i].last);
        }
        ranks_add_range(&ranks, range.first, range.last);
    }
    ranks = all->largest.count > ranks.count ? all->largest : ranks;
    free(all->ranges);
    *all = (union_t){.out_of_memory = all->out_of_memory};
    return ranks;
}
