/* What a source does not show of its job. */
#include "analysis.h"

#include <errno.h>

static int ascending(const void *left, const void *right)
{
    const int32_t first = *(const int32_t *) left;
    const int32_t second = *(const int32_t *) right;
    return (first > second) - (first < second);
}

static int find_absent(timed_reader_t *reader, int32_t world, timed_missing_t *missing)
{
    int32_t *numbers = calloc(missing->found + 1, sizeof(*numbers));
    int64_t next = 0;

    if (NULL == numbers) {
        return -ENOMEM;
    }
    for (size_t i = 0; i < missing->found; i++) {
        numbers[i] = MIN(timed_reader_rank(reader, i)->rank, world);
    }
    numbers[missing->found] = world;
    qsort(numbers, missing->found, sizeof(*numbers), ascending);
    for (size_t i = 0; i <= missing->found; i++) {
        if (numbers[i] > next) {
            ranks_add_range(&missing->absent, (int32_t) next, numbers[i] - 1);
        }
        next = MAX(next, (int64_t) numbers[i] + 1);
    }
    free(numbers);
    return 0;
}

static void add_rank(timed_missing_t *missing, const timed_rank_t *row)
{
    const bool unobserved = '\0' != *row->bypass;

    ranks_add_if(&missing->died, row->rank, rank_died(row));
    ranks_add_if(&missing->unobserved, row->rank, unobserved);
    ranks_add_if(&missing->counters_only, row->rank, row->counters_only);
    ranks_add_if(&missing->without_calls, row->rank, !row->has_calls && !row->counters_only);
    ranks_add_if(&missing->profiled, row->rank, row->is_profiled);
    ranks_add_if(&missing->without_fragments, row->rank, row->lacks_fragments);
    ranks_add_if(&missing->lossy, row->rank, row->lost > 0);
    ranks_add_if(&missing->loss_unknown, row->rank, row->loss_is_unknown);
    ranks_add_if(&missing->cut[row->cut], row->rank, true);
    ranks_add_if(&missing->outlived, row->rank,
                 row->cut > TIMED_CUT_KILLED && TIMED_CUT_UNSEEN != row->cut);
    ranks_add_if(&missing->unaligned, row->rank, row->clock_error_ns < 0);
    missing->pml = unobserved ? row->bypass : missing->pml;
    missing->silent += unobserved || row->counters_only;
    missing->records += row->records;
    missing->lost += row->lost;
    missing->clocks_moved |= 0 != row->clock_offset_ns || 0 != row->clock_drift;
    missing->clock_error_ns = MAX(missing->clock_error_ns, row->clock_error_ns);
    missing->disk_wait_ns = MAX(missing->disk_wait_ns, row->waited_ns);
}

int timed_reader_missing(timed_reader_t *reader, timed_missing_t *missing)
{
    const timed_job_t *job = timed_reader_job(reader);

    if (NULL == job) {
        return -EBADF;
    }
    const int32_t expected = job->recorded || job->remote ? job->ranks : job->host_ranks;
    *missing = (timed_missing_t){
        .unfound = expected > job->rings ? (size_t) (expected - job->rings) : 0,
        .pml = "",
        .given_up_messages = timed_reader_given_up(reader, TIMED_TABLE_MESSAGES),
        .given_up_fragments = timed_reader_given_up(reader, TIMED_TABLE_FRAGMENTS),
        .unseen_calls = timed_reader_unseen_calls(reader)};
    for (const timed_rank_t *row; NULL != (row = timed_reader_rank(reader, missing->found));
         missing->found++) {
        add_rank(missing, row);
        missing->calls_without_site
            += timed_reader_stream(reader, missing->found)->page->calls_without_site;
    }
    while (NULL != timed_reader_skipped(reader, missing->skipped)) {
        missing->skipped++;
    }
    return find_absent(reader, job->ranks, missing);
}
