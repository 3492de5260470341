#include "source/live.h"

#include "source/jobs.h"
#include "source/ring_stream.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

/* Of the jobs that have the highest claim, there must be just one. A claim of 0 is none. */
static int claim(const timed_job_t *job, bool named, bool follow)
{
    if (!follow) {
        return 1;
    }
    if (TIMED_STATE_RUNNING == job->state
        || (TIMED_STATE_UNREADABLE == job->state && timed_job_held(job))) {
        return 2;
    }
    return named || TIMED_STATE_FINISHED == job->state ? 1 : 0;
}

int timed_live_pick(timed_live_t *live, const timed_jobs_t *jobs, bool named, bool follow)
{
    const timed_job_t *job;
    int best = 0;
    int rc = -ESRCH;

    for (size_t i = 0; NULL != (job = timed_jobs_get(jobs, i)); i++) {
        const int its = claim(job, named, follow);
        if (its > best) {
            best = its;
            rc = 0;
            (void) snprintf(live->job, sizeof(live->job), "%s", job->id);
        } else if (its == best && best > 0) {
            rc = -ENOTUNIQ;
        }
    }
    return rc;
}

int timed_live_choose(timed_live_t *live, const char *dir, const char *name, bool follow)
{
    timed_jobs_t *jobs;
    const int count = timed_jobs_list(dir, name, &jobs);
    if (count < 0) {
        return count;
    }
    const int rc = timed_live_pick(live, jobs, NULL != name, follow);
    timed_jobs_free(jobs);
    live->dir = dir;
    return rc;
}

typedef struct {
    timed_live_t *live;
    timed_stream_taker_t *take;
    void *context;
    timed_failure_t *failure;
    bool opening;
    size_t taken;
} search_t;

static uint64_t path_key(const timed_ring_entry_t *entry)
{
    return timed_hash_bytes(0, entry->path, strlen(entry->path));
}

static bool is_new(void *context, const timed_ring_entry_t *entry)
{
    const timed_live_t *live = ((search_t *) context)->live;
    return 0 == strcmp(live->job, entry->job)
           && NULL == timed_map_get(&live->seen, path_key(entry));
}

static int open_ring(void *context, const timed_ring_entry_t *entry)
{
    search_t *search = context;
    timed_stream_t *stream;
    int rc = timed_ring_stream_open(entry, &stream);
    if (-EAGAIN == rc) {
        return 0;
    }
    if (0 != timed_map_put(&search->live->seen, path_key(entry), search->live)) {
        if (0 == rc) {
            stream->ops->close(stream);
        }
        return -ENOMEM;
    }
    if (0 != rc) {
        /* Once rows are coming, a failure ends no other rank's and is reported after the last. */
        if (search->opening) {
            timed_skip(search->failure, rc, entry->path);
        } else {
            timed_fail(search->failure, rc, entry->path);
        }
        return 0;
    }
    search->taken++;
    return search->take(search->context, stream);
}

void timed_live_discover(timed_live_t *live, timed_stream_taker_t *take, void *context,
                         timed_failure_t *failure)
{
    static const timed_ring_visitor_t visitor = {.wants = is_new, .visit = open_ring};
    search_t search = {.live = live,
                       .take = take,
                       .context = context,
                       .failure = failure,
                       .opening = 0 == live->seen.count};
    const int rc = timed_ring_dir_walk(live->dir, &visitor, &search);

    /* The directory may go away with the job, whose rings we still have. */
    if (0 != rc && -ENOENT != rc) {
        timed_fail(failure, rc, live->dir);
    }
    const timed_skipped_t *skipped = timed_get_skipped(failure, 0);
    if (search.opening && 0 == search.taken && NULL != skipped) {
        timed_fail(failure, skipped->error, skipped->path);
    }
}

void timed_live_clear(timed_live_t *live)
{
    timed_map_clear(&live->seen, NULL);
}
