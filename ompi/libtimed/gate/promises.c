#include "gate/promises.h"

#include "ring_dir.h"
#include "timed.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct timed_followed {
    struct timed_followed *next;
    char id[TIMED_JOB_ID_MAX];
    timed_reader_t *reader; /* NULL until it could be opened. */
    bool wanted;
} followed_t;

static followed_t *find(const timed_promises_t *promises, const char *id)
{
    followed_t *job = promises->jobs;
    while (NULL != job && 0 != strcmp(id, job->id)) {
        job = job->next;
    }
    return job;
}

void timed_promises_want(timed_promises_t *promises, const char *job)
{
    followed_t *followed = find(promises, job);
    if (NULL == followed) {
        /* Without memory the job promises nothing, which is safe. */
        if (NULL == (followed = calloc(1, sizeof(*followed)))) {
            return;
        }
        (void) snprintf(followed->id, sizeof(followed->id), "%s", job);
        followed->next = promises->jobs;
        promises->jobs = followed;
    }
    followed->wanted = true;
}

static timed_reader_t *open_reader(const char *dir, const char *id)
{
    timed_reader_t *reader = timed_reader_new();
    if (NULL != reader && 0 == timed_reader_set_dir(reader, dir)
        && 0 == timed_reader_set_job(reader, id) && 0 == timed_reader_set_follow(reader, true)
        && 0 == timed_reader_select(reader, TIMED_TABLE_GAPS)
        && 0 == timed_reader_open(reader, 0)) {
        return reader;
    }
    timed_reader_free(reader);
    return NULL;
}

void timed_promises_update(timed_promises_t *promises, const char *dir)
{
    for (followed_t **link = &promises->jobs; NULL != *link;) {
        followed_t *job = *link;
        if (!job->wanted) {
            *link = job->next;
            timed_reader_free(job->reader);
            free(job);
            continue;
        }
        if (NULL == job->reader) {
            job->reader = open_reader(dir, job->id);
        }
        const timed_row_t *row;
        while (NULL != job->reader && timed_reader_next(job->reader, &row, 0) > 0) {
        }
        job->wanted = false;
        link = &job->next;
    }
}

int64_t timed_promises_until_ns(const timed_promises_t *promises, const char *job, const char *rail,
                                int64_t used_ns, int64_t epoch_offset_ns)
{
    const followed_t *followed = find(promises, job);
    const timed_gap_t *gap;

    for (size_t i = 0; NULL != followed && NULL != followed->reader
                       && NULL != (gap = timed_reader_open_gap(followed->reader, i));
         i++) {
        const int64_t start_ns = (int64_t) ((uint64_t) gap->start_ns - (uint64_t) epoch_offset_ns);
        int64_t until_ns;
        if (0 == strcmp(rail, gap->rail) && gap->promised_ns > 0
            && start_ns > used_ns - TIMED_MIN_GAP_NS
            && !__builtin_add_overflow(start_ns, gap->promised_ns, &until_ns)) {
            return until_ns;
        }
    }
    return 0;
}

void timed_promises_clear(timed_promises_t *promises)
{
    for (followed_t *job = promises->jobs; NULL != job; job = job->next) {
        job->wanted = false;
    }
    timed_promises_update(promises, NULL);
}
