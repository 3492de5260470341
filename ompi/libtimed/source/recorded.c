#include "source/recorded.h"

#include "opal/timed/clock.h"
#include "source/file_stream.h"
#include "source/jobs.h"
#include "source/recording_dir.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* The ranks beyond these keep no descriptor, so that a job of any size fits the usual limit. */
#define OPEN_FILES 256

/* The sources are walked once to list their jobs, and then for the ranks of the chosen one. */
typedef struct {
    timed_recorded_t *recorded;
    const char *name; /* NULL if any job may be the one. */
    bool follow;
    timed_failure_t *failure;
    const char *source;
    timed_jobs_t *jobs;
    const timed_skipped_t *suspect; /* The first skipped file that may have been the job's. */
    timed_map_t found;              /* The best stream of each new rank. */
} search_t;

int timed_recorded_add_source(timed_recorded_t *recorded, const char *path)
{
    char **sources = reallocarray(recorded->sources, recorded->count + 1, sizeof(char *));
    if (NULL == sources) {
        return -ENOMEM;
    }
    recorded->sources = sources;
    if (NULL == (sources[recorded->count] = strdup(path))) {
        return -ENOMEM;
    }
    recorded->count++;
    return 0;
}

/* Whether the path leads through a folder of that name. */
static bool mentions(const char *path, const char *name)
{
    const size_t length = strlen(name);

    for (const char *part = path; '\0' != *part; part += strspn(part, "/")) {
        const size_t part_length = strcspn(part, "/");
        if (part_length == length && 0 == strncasecmp(part, name, length)) {
            return true;
        }
        part += part_length;
    }
    return false;
}

static void skip(search_t *search, const char *path, int error)
{
    const size_t index = search->failure->skipped_paths.count;

    timed_skip(search->failure, error, path);
    if (NULL == search->suspect
        && (path == search->source
            || (timed_recording_dir_is_rank(basename(path))
                && (NULL == search->name || mentions(path, search->name))))) {
        search->suspect = timed_get_skipped(search->failure, index);
    }
}

/* Where users share a directory, the others' folders are no concern of one who names a job. */
static void miss(void *context, const char *path, int error)
{
    search_t *search = context;

    if (-EACCES != error || NULL == search->name || mentions(path, search->name)) {
        skip(search, path, error);
    }
}

/* Returns NULL for a file that is skipped, or that a rank is only beginning. */
static timed_stream_t *open_file(search_t *search, const char *path, bool keep_open)
{
    timed_stream_t *stream = NULL;

    if (timed_is_skipped(search->failure, path)) {
        return NULL;
    }
    const int rc = timed_file_stream_open(path, keep_open, &stream);
    if (0 != rc && !(-EAGAIN == rc && search->follow)) {
        skip(search, path, -EAGAIN == rc ? -ENODATA : rc);
    }
    return stream;
}

static void walk(search_t *search, const char *const *sources, size_t count,
                 const timed_recording_visitor_t *visitor)
{
    for (size_t i = 0; i < count; i++) {
        search->source = sources[i];
        const int rc = timed_recording_dir_walk(sources[i], visitor, search);
        if (0 != rc) {
            timed_fail(search->failure, rc, sources[i]);
        }
    }
}

static void list_file(void *context, const char *path, const struct stat *about)
{
    search_t *search = context;
    timed_stream_t *stream = open_file(search, path, false);

    (void) about;
    if (NULL != stream) {
        if (0 != timed_jobs_add_recorded(search->jobs, stream)) {
            timed_fail(search->failure, -ENOMEM, path);
        }
        stream->ops->close(stream);
    }
}

/* An older job must not pass for the last because no file of the last can be read. */
static void refuse_if_later_is_skipped(search_t *search)
{
    const timed_skipped_t *skipped;
    const timed_job_t *job;
    struct stat about;

    (void) timed_jobs_select(search->jobs, NULL);
    for (size_t i = 0; NULL != (skipped = timed_get_skipped(search->failure, i)); i++) {
        bool may_be_last = timed_recording_dir_is_rank(basename(skipped->path))
                           && 0 == stat(skipped->path, &about);
        for (size_t j = 0; may_be_last && NULL != (job = timed_jobs_get(search->jobs, j)); j++) {
            may_be_last = !mentions(skipped->path, job->id)
                          && about.st_mtim.tv_sec >= job->start_ns / TIMED_NS_PER_S;
        }
        if (may_be_last) {
            timed_fail(search->failure, skipped->error, skipped->path);
        }
    }
}

/* Sets the search's `jobs`, even if it fails. Returns their number, or the failure's code. */
static int list_jobs(search_t *search, const char *const *sources, size_t count, const char *name)
{
    static const timed_recording_visitor_t visitor = {.visit = list_file, .miss = miss};

    if (NULL == (search->jobs = timed_jobs_new())) {
        return timed_fail(search->failure, -ENOMEM, "the jobs");
    }
    walk(search, sources, count, &visitor);
    if (timed_job_means_last(name)) {
        refuse_if_later_is_skipped(search);
    }
    return 0 != search->failure->code ? search->failure->code
                                      : timed_jobs_select(search->jobs, name);
}

int timed_jobs_list_recorded(const char *const *sources, size_t count, const char *name,
                             timed_jobs_t **jobs)
{
    timed_failure_t failure = {0};
    search_t search = {.failure = &failure};
    const int rc = list_jobs(&search, sources, count, name);

    timed_failure_clear(&failure);
    if (rc < 0) {
        timed_jobs_free(search.jobs);
    } else {
        *jobs = search.jobs;
    }
    return rc;
}

static void fail_with_several(search_t *search)
{
    timed_failure_t *failure = search->failure;
    const timed_job_t *job;

    timed_fail(failure, -ENOTUNIQ, search->recorded->sources[0]);
    for (size_t i = 0; NULL != (job = timed_jobs_get(search->jobs, i)); i++) {
        const size_t length = strlen(failure->text);
        (void) snprintf(failure->text + length, sizeof(failure->text) - length, "%s %s",
                        0 == i ? ":" : "", job->id);
    }
}

static void choose_job(search_t *search, const char *name)
{
    timed_recorded_t *recorded = search->recorded;
    const int count
        = list_jobs(search, (const char *const *) recorded->sources, recorded->count, name);

    if (0 == count && NULL != search->suspect) {
        timed_fail(search->failure, search->suspect->error, search->suspect->path);
    } else if (count > 1) {
        fail_with_several(search);
    } else if (1 == count
               && NULL == (recorded->job = strdup(timed_jobs_get(search->jobs, 0)->id))) {
        timed_fail(search->failure, -ENOMEM, recorded->sources[0]);
    }
    timed_jobs_free(search->jobs);
}

/* Either of two copies may be the one that was taken early or cut short. */
static bool is_better(const timed_stream_t *one, const timed_stream_t *other)
{
    if (one->records - one->vanished != other->records - other->vanished) {
        return one->records - one->vanished > other->records - other->vanished;
    }
    if ((TIMED_STATE_DEAD == one->state) != (TIMED_STATE_DEAD == other->state)) {
        return TIMED_STATE_DEAD == other->state;
    }
    if (one->is_snapshot && one->page->fate.alive_ns != other->page->fate.alive_ns) {
        return one->page->fate.alive_ns > other->page->fate.alive_ns;
    }
    return strlen(one->path) < strlen(other->path);
}

/* Keeps the stream for its rank. Returns the stream that this leaves over, or NULL. */
static timed_stream_t *admit(search_t *search, timed_stream_t *stream)
{
    const uint64_t rank = (uint64_t) stream->page->rank;
    const timed_stream_t *taken = timed_map_get(&search->recorded->ranks, rank);
    timed_stream_t *found = timed_map_get(&search->found, rank);
    const timed_stream_t *rival = NULL != taken ? taken : found;

    /* Two runs that got one id are no copies, and a choice for each rank would mix them. */
    if (NULL != rival
        && (rival->page->pid != stream->page->pid
            || rival->page->start_ns != stream->page->start_ns)) {
        timed_fail(search->failure, -EEXIST, stream->path);
        return stream;
    }
    timed_stream_t *spare = stream;
    if (NULL == taken && (NULL == found || is_better(stream, found))) {
        if (0 != timed_map_put(&search->found, rank, stream)) {
            timed_fail(search->failure, -ENOMEM, stream->path);
            return stream;
        }
        spare = found;
    }
    if (NULL != spare) {
        timed_skip(search->failure, -EALREADY, spare->path);
    }
    return spare;
}

static void find_rank(void *context, const char *path, const struct stat *about)
{
    search_t *search = context;
    timed_recorded_t *recorded = search->recorded;
    const uint64_t file = timed_hash(about->st_dev) ^ about->st_ino;

    if (NULL != timed_map_get(&recorded->files, file)) {
        return;
    }
    timed_stream_t *stream = open_file(search, path, recorded->files.count < OPEN_FILES);
    if (NULL != stream && 0 == strcmp(recorded->job, stream->page->job)) {
        if (0 == timed_map_put(&recorded->files, file, recorded)) {
            stream = admit(search, stream);
        } else {
            timed_fail(search->failure, -ENOMEM, path);
        }
    }
    if (NULL != stream) {
        stream->ops->close(stream);
    }
}

void timed_recorded_discover(timed_recorded_t *recorded, const char *name, bool follow,
                             timed_stream_taker_t *take, void *context, timed_failure_t *failure)
{
    static const timed_recording_visitor_t visitor = {.visit = find_rank, .miss = miss};
    search_t search = {.recorded = recorded,
                       .name = timed_job_means_last(name) ? NULL : name,
                       .follow = follow,
                       .failure = failure};

    if (NULL == recorded->job) {
        choose_job(&search, name);
    }
    if (NULL == recorded->job) {
        return;
    }
    search.name = recorded->job;
    walk(&search, (const char *const *) recorded->sources, recorded->count, &visitor);
    for (size_t i = 0; i < search.found.capacity; i++) {
        const timed_map_entry_t *entry = &search.found.entries[i];
        if (NULL != entry->value
            && (0 != take(context, entry->value)
                || 0 != timed_map_put(&recorded->ranks, entry->key, entry->value))) {
            timed_fail(failure, -ENOMEM, recorded->sources[0]);
        }
    }
    timed_map_clear(&search.found, NULL);
}

void timed_recorded_clear(timed_recorded_t *recorded, bool sources)
{
    timed_map_clear(&recorded->ranks, NULL);
    timed_map_clear(&recorded->files, NULL);
    free(recorded->job);
    recorded->job = NULL;
    for (; sources && recorded->count > 0; recorded->count--) {
        free(recorded->sources[recorded->count - 1]);
    }
    if (sources) {
        free(recorded->sources);
        recorded->sources = NULL;
    }
}
