#include "jobs.h"

#include "../progress.h"
#include "../source.h"
#include "../tool.h"
#include "job.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <time.h>
#include <uthash.h>

/* One job's turn, after which the other jobs and the scrapes have theirs. */
#define TURN_ROWS 16384

/* A ring can be read only some time after its file was made. */
#define SETTLE_NS 2000000000

/* An entry outlasts its job's series while the rings are there, so that no job counts twice. */
typedef struct {
    UT_hash_handle hh;
    char *id;
    job_t *job;            /* NULL if it is unreadable or has lost its series. */
    int64_t last_start_ns; /* Rings younger than this belong to another job of the same id. */
    int64_t ended_ns;      /* On CLOCK_MONOTONIC, or 0. */
    bool listed;
    bool adopted;
} entry_t;

struct jobs {
    jobs_settings_t settings;

    int64_t searched_ns; /* These two are on CLOCK_MONOTONIC. */
    int64_t changed_ns;
    struct timespec dir_time;
    metrics_t *host;
    entry_t *entries; /* In the order in which they were found. */
    int dir_error;
};

static bool is_running(const entry_t *entry)
{
    return NULL != entry->job && NULL != entry->job->run;
}

jobs_t *jobs_new(const jobs_settings_t *settings)
{
    static const metric_t always[]
        = {HOST_JOBS, HOST_JOBS_SEEN, HOST_READ_ERRORS, HOST_RECORDS, HOST_LOST_RECORDS};
    jobs_t *jobs = must(malloc(sizeof(*jobs)));

    *jobs = (jobs_t){.settings = *settings, .host = metrics_new(NULL, TIMED_NO_RANK)};
    for (size_t i = 0; i < sizeof(always) / sizeof(always[0]); i++) {
        metrics_touch(jobs->host, always[i], NULL);
    }
    metrics_touch(jobs->host, HOST_GIVEN_UP_ROWS, "fragments");
    metrics_touch(jobs->host, HOST_GIVEN_UP_ROWS, "messages");
    return jobs;
}

static entry_t *add_entry(jobs_t *jobs, const char *id)
{
    entry_t *entry = must(calloc(1, sizeof(*entry)));
    entry->id = must(strdup(id));
    HASH_ADD_KEYPTR(hh, jobs->entries, entry->id, strlen(entry->id), entry);
    return entry;
}

static void free_entry(entry_t *entry)
{
    job_free(entry->job);
    free(entry->id);
    free(entry);
}

static void remove_entry(jobs_t *jobs, entry_t *entry)
{
    HASH_DEL(jobs->entries, entry);
    free_entry(entry);
}

void jobs_free(jobs_t *jobs)
{
    entry_t *entry = jobs->entries;

    HASH_CLEAR(hh, jobs->entries);
    for (entry_t *next; NULL != entry; entry = next) {
        next = entry->hh.next;
        free_entry(entry);
    }
    metrics_free(jobs->host);
    free(jobs);
}

void jobs_adopt(jobs_t *jobs, timed_reader_t *reader)
{
    entry_t *entry = add_entry(jobs, timed_reader_job(reader)->id);

    entry->job = job_new(reader, jobs->host, false);
    entry->adopted = true;
    progress_begin("Reading");
    while (job_read(entry->job, TURN_ROWS)) {
        progress_update(timed_reader_progress(reader));
    }
}

static void open_job(jobs_t *jobs, const timed_job_t *listed)
{
    timed_reader_t *reader = job_new_reader();

    if (0 != timed_reader_set_dir(reader, jobs->settings.dir)
        || 0 != timed_reader_set_job(reader, listed->id)
        || 0 != timed_reader_set_follow(reader, true)) {
        must(NULL);
    }
    const int rc = timed_reader_open(reader, 0);
    if (0 == rc) {
        entry_t *entry = add_entry(jobs, listed->id);
        metrics_add(jobs->host, HOST_READ_ERRORS, NULL, NULL,
                    (double) source_name_skipped(reader, 0));
        entry->job = job_new(reader, jobs->host, 0 == jobs->searched_ns);
        entry->listed = true;
        return;
    }
    /* With these two it has merely ended since it was listed. */
    if (-ESRCH != rc && -EAGAIN != rc) {
        entry_t *entry = add_entry(jobs, listed->id);
        entry->last_start_ns = INT64_MAX;
        entry->listed = true;
        say("job %s is left out. Cannot read %s.", listed->id, timed_reader_error(reader));
        metrics_add(jobs->host, HOST_READ_ERRORS, NULL, NULL, 1);
    }
    timed_reader_free(reader);
}

/* Ended jobs keep their series for a last scrape, unless others need the room. */
static void retire(jobs_t *jobs)
{
    const int64_t now_ns = monotonic_ns();
    size_t with_series = 0;
    entry_t *entry;
    entry_t *next;

    HASH_ITER (hh, jobs->entries, entry, next) {
        with_series += NULL != entry->job;
    }
    HASH_ITER (hh, jobs->entries, entry, next) {
        if (0 != entry->ended_ns && NULL != entry->job && !entry->adopted
            && (now_ns - entry->ended_ns >= jobs->settings.linger_ns
                || with_series > jobs->settings.max_jobs)) {
            job_free(entry->job);
            entry->job = NULL;
            with_series--;
        }
    }
}

bool jobs_search(jobs_t *jobs)
{
    timed_jobs_t *list = NULL;
    const int count = timed_jobs_list(jobs->settings.dir, jobs->settings.name, &list);
    entry_t *entry;
    entry_t *next;

    if (count < 0 && count != jobs->dir_error) {
        say("cannot read %s: %s. Give --dir the jobs' btl_timed_dir.", jobs->settings.dir,
            strerror(-count));
        metrics_add(jobs->host, HOST_READ_ERRORS, NULL, NULL, 1);
    }
    jobs->dir_error = MIN(count, 0);
    for (int i = 0; i < count; i++) {
        const timed_job_t *listed = timed_jobs_get(list, i);
        HASH_FIND_STR(jobs->entries, listed->id, entry);
        if (NULL != entry && (is_running(entry) || listed->start_ns <= entry->last_start_ns)) {
            entry->listed = true;
            continue;
        }
        if (NULL != entry) {
            remove_entry(jobs, entry);
        }
        open_job(jobs, listed);
    }
    timed_jobs_free(list);
    jobs->searched_ns = monotonic_ns();
    retire(jobs);
    HASH_ITER (hh, jobs->entries, entry, next) {
        if (count >= 0 && !entry->listed && NULL == entry->job) {
            remove_entry(jobs, entry);
        } else {
            entry->listed = false;
        }
    }
    return count >= 0;
}

bool jobs_may_have_changed(jobs_t *jobs)
{
    const int64_t now_ns = monotonic_ns();
    struct stat dir = {0};

    (void) stat(jobs->settings.dir, &dir);
    if (dir.st_mtim.tv_sec != jobs->dir_time.tv_sec
        || dir.st_mtim.tv_nsec != jobs->dir_time.tv_nsec) {
        jobs->dir_time = dir.st_mtim;
        jobs->changed_ns = now_ns;
    }
    return now_ns - jobs->changed_ns < SETTLE_NS || now_ns - jobs->searched_ns > SETTLE_NS;
}

bool jobs_read(jobs_t *jobs)
{
    bool more = false;

    for (entry_t *entry = jobs->entries; NULL != entry; entry = entry->hh.next) {
        if (is_running(entry)) {
            more |= job_read(entry->job, TURN_ROWS);
            entry->last_start_ns = entry->job->last_start_ns;
            entry->ended_ns = is_running(entry) ? 0 : monotonic_ns();
        }
    }
    return more;
}

bool jobs_any_running(const jobs_t *jobs)
{
    const entry_t *entry = jobs->entries;
    while (NULL != entry && !is_running(entry)) {
        entry = entry->hh.next;
    }
    return NULL != entry;
}

/* The sets that a scrape gets. */
typedef struct {
    metrics_t **sets;
    size_t count;
    size_t jobs_left;
    size_t ranks_left;
} choice_t;

static void choose(jobs_t *jobs, const job_t *job, choice_t *choice)
{
    const size_t ranks = job->rank_count;
    const bool shown = choice->jobs_left > 0;
    const size_t ranks_shown = shown ? MIN(ranks, choice->ranks_left) : 0;

    if (NULL != job->run) {
        metrics_add(jobs->host, HOST_OMITTED_JOBS, NULL, NULL, !shown);
        metrics_add(jobs->host, HOST_OMITTED_RANKS, NULL, NULL, (double) (ranks - ranks_shown));
    }
    if (!shown) {
        return;
    }
    choice->jobs_left--;
    choice->ranks_left -= ranks_shown;
    choice->sets
        = must(reallocarray(choice->sets, choice->count + 1 + ranks_shown, sizeof(metrics_t *)));
    choice->sets[choice->count++] = job->metrics;
    for (size_t i = 0; i < ranks_shown; i++) {
        choice->sets[choice->count] = job->ranks[i];
        choice->count += NULL != choice->sets[choice->count];
    }
}

void jobs_write(jobs_t *jobs, FILE *out)
{
    choice_t choice = {.sets = must(malloc(sizeof(metrics_t *))),
                       .count = 1,
                       .jobs_left = jobs->settings.max_jobs,
                       .ranks_left = jobs->settings.max_ranks};

    choice.sets[0] = jobs->host;
    retire(jobs);
    metrics_clear_gauges(jobs->host);
    metrics_add(jobs->host, HOST_BUILD_INFO, TIMED_VERSION, NULL, 1);
    metrics_touch(jobs->host, HOST_OMITTED_JOBS, NULL);
    metrics_touch(jobs->host, HOST_OMITTED_RANKS, NULL);
    for (int running = 1; running >= 0; running--) {
        for (entry_t *entry = jobs->entries; NULL != entry; entry = entry->hh.next) {
            if (NULL != entry->job && running == is_running(entry)) {
                job_sample(entry->job);
                choose(jobs, entry->job, &choice);
            }
        }
    }
    metrics_write(out, choice.sets, choice.count);
    free(choice.sets);
}
