#include "recorded.h"

#include "file_stream.h"
#include "jobs.h"
#include "opal/timed/recording.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The ranks beyond these keep no descriptor, so that a job of any size fits the usual limit. */
#define HELD_FILES 256

typedef struct {
    timed_recorded_t *recorded;
    const char *name;
    timed_stream_taker_t *take;
    void *context;
    timed_failure_t *failure;
    char others[512]; /* The ids of further jobs that fit the name. */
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

static void note_other_job(search_t *search, const char *job)
{
    const size_t length = strlen(search->others);
    if (NULL == strstr(search->others, job)) {
        (void) snprintf(search->others + length, sizeof(search->others) - length, " %s", job);
    }
}

/* Returns 0 if the stream is one of the job's ranks, 1 if it is another job's, or an error. */
static int admit(search_t *search, const timed_status_page_t *page, uint64_t file)
{
    timed_recorded_t *recorded = search->recorded;

    if (!timed_job_is_named(search->name, page->job, page->slurm)) {
        return 1;
    }
    if (NULL == recorded->job && NULL == (recorded->job = strdup(page->job))) {
        return -ENOMEM;
    }
    if (0 != strcmp(recorded->job, page->job)) {
        note_other_job(search, page->job);
        return 1;
    }
    if (NULL != timed_map_get(&recorded->ranks, (uint64_t) page->rank)) {
        return -EEXIST;
    }
    return 0 == timed_map_put(&recorded->ranks, (uint64_t) page->rank, recorded)
                   && 0 == timed_map_put(&recorded->files, file, recorded)
               ? 0
               : -ENOMEM;
}

static void visit_file(search_t *search, const char *path, const struct stat *about)
{
    const uint64_t file = timed_hash(about->st_dev) ^ about->st_ino;
    timed_stream_t *stream;

    if (NULL != timed_map_get(&search->recorded->files, file)) {
        return;
    }
    int rc = timed_file_stream_open(path, search->recorded->files.count < HELD_FILES, &stream);
    if (0 == rc && 0 != (rc = admit(search, stream->page, file))) {
        stream->ops->close(stream);
    } else if (0 == rc) {
        rc = search->take(search->context, stream);
    }
    /* An empty file is a rank that is starting, or that was killed as it did. */
    if (rc < 0 && -EAGAIN != rc) {
        timed_fail(search->failure, rc, path);
    }
}

static bool has_suffix(const char *name)
{
    const char *dot = strrchr(name, '.');
    return '.' != *name && NULL != dot && 0 == strcmp(TIMED_RECORDING_SUFFIX, dot);
}

/* Takes the files in a folder, and returns its entries for the caller to close; or NULL. */
static DIR *visit_folder(search_t *search, const char *folder)
{
    DIR *dir = opendir(folder);
    char path[PATH_MAX];
    struct stat about;

    for (const struct dirent *entry; NULL != dir && NULL != (entry = readdir(dir));) {
        if (has_suffix(entry->d_name)
            && snprintf(path, sizeof(path), "%s/%s", folder, entry->d_name) < (int) sizeof(path)
            && 0 == stat(path, &about) && S_ISREG(about.st_mode)) {
            visit_file(search, path, &about);
        }
    }
    return dir;
}

/* A source is a rank's file, a job's folder, or a directory of such folders. */
static void visit_source(search_t *search, const char *source)
{
    char path[PATH_MAX];
    struct stat about;

    if (0 == stat(source, &about) && S_ISREG(about.st_mode)) {
        visit_file(search, source, &about);
        return;
    }
    DIR *dir = visit_folder(search, source);
    if (NULL == dir) {
        timed_fail(search->failure, -errno, source);
        return;
    }
    rewinddir(dir);
    for (const struct dirent *entry; NULL != (entry = readdir(dir));) {
        if ('.' != *entry->d_name
            && snprintf(path, sizeof(path), "%s/%s", source, entry->d_name) < (int) sizeof(path)) {
            DIR *folder = visit_folder(search, path);
            if (NULL != folder) {
                closedir(folder);
            }
        }
    }
    closedir(dir);
}

void timed_recorded_discover(timed_recorded_t *recorded, const char *name,
                             timed_stream_taker_t *take, void *context, timed_failure_t *failure)
{
    const bool chosen = NULL != recorded->job;
    search_t search = {recorded, chosen ? recorded->job : name, take, context, failure, ""};

    for (size_t i = 0; i < recorded->count; i++) {
        visit_source(&search, recorded->sources[i]);
    }
    if ('\0' != *search.others && 0 == failure->code) {
        timed_fail(failure, -ENOTUNIQ, recorded->sources[0]);
        const size_t length = strlen(failure->text);
        (void) snprintf(failure->text + length, sizeof(failure->text) - length, ": %s%s",
                        recorded->job, search.others);
    }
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
