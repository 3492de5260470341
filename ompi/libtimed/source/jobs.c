#include "source/jobs.h"

#include "opal/timed/clock.h"
#include "opal/timed/ring_file.h"
#include "source/ring_stream.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/param.h>

typedef struct {
    timed_job_t job;
    char id[TIMED_JOB_ID_MAX];
    char slurm[sizeof(((timed_status_page_t *) NULL)->slurm)];
    char program[sizeof(((timed_status_page_t *) NULL)->program)];
    int32_t unreadable;
    int64_t written_ns; /* When an unreadable ring last changed. */
    bool held;
} listed_t;

struct timed_jobs {
    listed_t *items;
    size_t count;
};

void timed_job_add_rank(timed_job_t *job, const timed_stream_t *stream, int64_t start_ns)
{
    const timed_status_page_t *page = stream->page;

    /* Some ranks may have been started without Slurm's variables. */
    if (0 == job->rings || '\0' != page->slurm[0]) {
        job->slurm = page->slurm;
    }
    if (0 == job->rings || page->rank < job->lowest_rank) {
        job->lowest_rank = page->rank;
        job->program = page->program;
    }
    if (0 == job->rings++) {
        job->start_ns = start_ns;
        job->state = stream->state;
    }
    job->ranks = MAX(job->ranks, timed_status_run_ranks(page));
    /* Spawned ranks come and go, so none of them is missed on a host. */
    int64_t host_ranks = job->host_ranks + (int64_t) (0 != page->first_rank);
    if (0 == page->first_rank && 0 == job->initial_ranks) {
        job->initial_ranks = page->ranks;
        host_ranks += MAX(page->host_ranks, 0);
    }
    job->host_ranks = (int32_t) MIN(host_ranks, INT32_MAX);
    job->kept = job->kept || 0 != page->kept;
    if (start_ns < job->start_ns) {
        job->start_ns = start_ns;
    }
    if (TIMED_STATE_RUNNING != job->state && TIMED_STATE_FINISHED != stream->state) {
        job->state = stream->state;
    }
}

static listed_t *find(const timed_jobs_t *jobs, const char *id)
{
    /* A recording's ranks come job by job, so the newest entry is the likeliest. */
    for (size_t i = jobs->count; i-- > 0;) {
        if (0 == strcmp(jobs->items[i].id, id)) {
            return &jobs->items[i];
        }
    }
    return NULL;
}

static listed_t *find_or_add(timed_jobs_t *jobs, const char id[TIMED_JOB_ID_MAX])
{
    listed_t *item = find(jobs, id);
    if (NULL != item) {
        return item;
    }
    listed_t *items = reallocarray(jobs->items, jobs->count + 1, sizeof(*items));
    if (NULL == items) {
        return NULL;
    }
    jobs->items = items;
    item = &items[jobs->count++];
    memset(item, 0, sizeof(*item));
    memcpy(item->id, id, sizeof(item->id));
    return item;
}

static void add_rank(listed_t *item, const timed_stream_t *stream)
{
    timed_job_add_rank(&item->job, stream, stream->page->start_ns);
    if ('\0' != stream->page->slurm[0]) {
        memcpy(item->slurm, stream->page->slurm, sizeof(item->slurm));
    }
    if (item->job.lowest_rank == stream->page->rank) {
        memcpy(item->program, stream->page->program, sizeof(item->program));
    }
}

int timed_jobs_add_recorded(timed_jobs_t *jobs, const timed_stream_t *stream)
{
    listed_t *item = find_or_add(jobs, stream->page->job);
    if (NULL == item) {
        return -ENOMEM;
    }
    item->job.recorded = true;
    add_rank(item, stream);
    return 0;
}

int timed_jobs_add_part(timed_jobs_t *jobs, const timed_job_t *part)
{
    listed_t *item = find_or_add(jobs, part->id);
    if (NULL == item) {
        return -ENOMEM;
    }
    timed_job_t *job = &item->job;
    if (0 == job->rings++ || TIMED_STATE_UNREADABLE == job->state) {
        job->state = part->state;
        job->start_ns = part->start_ns;
        (void) snprintf(item->program, sizeof(item->program), "%s", part->program);
    } else if (TIMED_STATE_RUNNING != job->state
               && (TIMED_STATE_RUNNING == part->state || TIMED_STATE_DEAD == part->state)) {
        job->state = part->state;
    }
    if ('\0' != *part->slurm) {
        (void) snprintf(item->slurm, sizeof(item->slurm), "%s", part->slurm);
    }
    job->ranks = MAX(job->ranks, part->ranks);
    job->remote = true;
    return 0;
}

static int add_ring(void *context, const timed_ring_entry_t *entry)
{
    timed_stream_t *stream = NULL;
    const int rc = timed_ring_stream_open(entry, &stream);
    if (0 != rc && -EBADMSG != rc && -EPROTONOSUPPORT != rc) {
        return -EAGAIN == rc ? 0 : rc;
    }
    listed_t *item = find_or_add(context, entry->job);
    if (NULL != item) {
        item->held = item->held || timed_ring_file_alive(entry->fd);
        if (NULL == stream) {
            item->unreadable++;
            item->written_ns = (int64_t) ((uint64_t) entry->stat.st_mtim.tv_sec * TIMED_NS_PER_S
                                          + (uint64_t) entry->stat.st_mtim.tv_nsec);
        } else {
            add_rank(item, stream);
        }
    }
    if (NULL != stream) {
        stream->ops->close(stream);
    }
    return NULL == item ? -ENOMEM : 0;
}

bool timed_job_means_last(const char *name)
{
    return NULL != name && 0 == strcasecmp(name, TIMED_JOB_LAST);
}

static bool is_named(const char *name, const char *id, const char *slurm)
{
    if (NULL == name) {
        return true;
    }
    const size_t length = strlen(name);
    return 0 == strcasecmp(id, name)
           || (length > 0 && 0 == strncasecmp(slurm, name, length)
               && ('\0' == slurm[length] || '.' == slurm[length]));
}

static int by_start(const void *left, const void *right)
{
    const listed_t *a = left;
    const listed_t *b = right;
    if (a->job.start_ns != b->job.start_ns) {
        return a->job.start_ns < b->job.start_ns ? -1 : 1;
    }
    return strcmp(a->id, b->id);
}

timed_jobs_t *timed_jobs_new(void)
{
    return calloc(1, sizeof(timed_jobs_t));
}

int timed_jobs_select(timed_jobs_t *jobs, const char *name)
{
    /* An older job must not pass for the last because the last cannot be read. */
    for (size_t i = 0; i < jobs->count; i++) {
        if (0 == jobs->items[i].job.rings) {
            jobs->items[i].job.start_ns = jobs->items[i].written_ns;
        }
    }
    if (jobs->count > 1) {
        qsort(jobs->items, jobs->count, sizeof(jobs->items[0]), by_start);
    }
    size_t kept = 0;
    for (size_t i = 0; i < jobs->count; i++) {
        if (timed_job_means_last(name) ? i + 1 < jobs->count
                                       : !is_named(name, jobs->items[i].id, jobs->items[i].slurm)) {
            continue;
        }
        listed_t *item = &jobs->items[kept++];
        *item = jobs->items[i];
        item->job.id = item->id;
        item->job.slurm = item->slurm;
        item->job.program = item->program;
        if (item->unreadable > 0) {
            item->job.rings += item->unreadable;
            item->job.state = TIMED_STATE_UNREADABLE;
        }
    }
    jobs->count = kept;
    return (int) kept;
}

int timed_jobs_list(const char *dir, const char *name, timed_jobs_t **result)
{
    static const timed_ring_visitor_t visitor = {.visit = add_ring};
    timed_jobs_t *jobs = timed_jobs_new();
    const int rc = NULL == jobs ? -ENOMEM : timed_ring_dir_walk(dir, &visitor, jobs);
    if (0 != rc) {
        timed_jobs_free(jobs);
        return rc;
    }
    *result = jobs;
    return timed_jobs_select(jobs, name);
}

const timed_job_t *timed_jobs_get(const timed_jobs_t *jobs, size_t index)
{
    return index < jobs->count ? &jobs->items[index].job : NULL;
}

const timed_job_t *timed_jobs_find(const timed_jobs_t *jobs, const char *id)
{
    const listed_t *item = find(jobs, id);
    return NULL == item ? NULL : &item->job;
}

bool timed_job_held(const timed_job_t *job)
{
    return ((const listed_t *) job)->held;
}

void timed_jobs_free(timed_jobs_t *jobs)
{
    if (NULL != jobs) {
        free(jobs->items);
        free(jobs);
    }
}
