#include "gate/promises.h"

#include "opal/timed/clock.h"

#include <string.h>

/* The default ring lasts this long at 13 million records a second. */
#define UPDATE_NS (5 * TIMED_NS_PER_MS)

#define RETRY_NS (100 * TIMED_NS_PER_MS)

static timed_reader_t *open_reader(const char *dir, const char *job)
{
    timed_reader_t *reader = timed_reader_new();
    if (NULL != reader && 0 == timed_reader_set_dir(reader, dir)
        && 0 == timed_reader_set_job(reader, job) && 0 == timed_reader_set_follow(reader, true)
        && 0 == timed_reader_select(reader, TIMED_TABLE_GAPS)
        && 0 == timed_reader_open(reader, 0)) {
        return reader;
    }
    timed_reader_free(reader);
    return NULL;
}

/*
 * A reader looks at the rings once a millisecond at most. It is therefore left alone while the
 * rail is busy, so that it may look as soon as a gap begins.
 */
void timed_promises_update(timed_promises_t *promises, const char *dir, const char *job,
                           bool wanted, int64_t now_ns)
{
    if (now_ns < promises->due_ns && (!wanted || NULL == promises->reader)) {
        return;
    }
    if (NULL == promises->reader && NULL == (promises->reader = open_reader(dir, job))) {
        promises->due_ns = now_ns + RETRY_NS;
        return;
    }
    for (const timed_row_t *row; timed_reader_next(promises->reader, &row, 0) > 0;) {
    }
    promises->due_ns = now_ns + UPDATE_NS;
}

int64_t timed_promises_until_ns(const timed_promises_t *promises, const char *host,
                                const char *rail, int64_t used_ns)
{
    const timed_gap_t *gap;
    int64_t until_ns;

    for (size_t i = 0;
         NULL != promises->reader && NULL != (gap = timed_reader_open_gap(promises->reader, i));
         i++) {
        if (gap->promised_ns > 0 && 0 == strcmp(rail, gap->rail) && 0 == strcmp(host, gap->host)
            && (gap->start_ns >= used_ns || used_ns - gap->start_ns < TIMED_MIN_GAP_NS)
            && !__builtin_add_overflow(gap->start_ns, gap->promised_ns, &until_ns)) {
            return until_ns;
        }
    }
    return 0;
}

void timed_promises_clear(timed_promises_t *promises)
{
    timed_reader_free(promises->reader);
}
