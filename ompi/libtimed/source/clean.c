/* Removes the rings that jobs left behind. */
#include "source/jobs.h"
#include "opal/timed/ring_file.h"
#include "source/ring_stream.h"

#include <errno.h>
#include <strings.h>
#include <time.h>
#include <unistd.h>

/* A rank makes its file an instant before it locks it, so a young one may be about to live. */
#define ABANDONED_AFTER_S 10

typedef struct {
    timed_jobs_t *jobs;
    const char *name;
    unsigned flags;
    int removed;
    int error;
} cleaning_t;

static bool is_removable(const cleaning_t *cleaning, const timed_ring_entry_t *entry)
{
    const timed_job_t *job = timed_jobs_find(cleaning->jobs, entry->job);
    if (timed_ring_file_alive(entry->fd) || (NULL != job && timed_job_held(job))) {
        return false;
    }
    timed_stream_t *stream;
    const int rc = timed_ring_stream_open(entry, &stream);
    if (0 == rc) {
        stream->ops->close(stream);
    } else if (-EAGAIN == rc) {
        return time(NULL) - entry->stat.st_mtime > ABANDONED_AFTER_S
               && (NULL != job || NULL == cleaning->name
                   || 0 == strcasecmp(cleaning->name, entry->job));
    }
    return NULL != job
           && ((TIMED_STATE_DEAD == job->state && !job->kept)
               || 0 != (cleaning->flags & TIMED_CLEAN_KEPT));
}

static int clean_ring(void *context, const timed_ring_entry_t *entry)
{
    cleaning_t *cleaning = context;
    if (!is_removable(cleaning, entry)) {
        return 0;
    }
    if (0 == unlink(entry->path)) {
        cleaning->removed++;
    } else if (0 == cleaning->error && ENOENT != errno
               && (EPERM != errno || geteuid() == entry->stat.st_uid)) {
        cleaning->error = -errno;
    }
    return 0;
}

int timed_clean(const char *dir, const char *name, unsigned flags)
{
    static const timed_ring_visitor_t visitor = {.visit = clean_ring};
    cleaning_t cleaning = {.name = name, .flags = flags};
    int rc = timed_jobs_list(dir, name, &cleaning.jobs);
    if (rc < 0) {
        return rc;
    }
    rc = timed_ring_dir_walk(dir, &visitor, &cleaning);
    timed_jobs_free(cleaning.jobs);
    rc = 0 == rc ? cleaning.error : rc;
    return 0 == rc ? cleaning.removed : rc;
}
