/* Follows a job's records, as the gaps table does, for the promises of its present gaps. */
#ifndef TIMED_PROMISES_H
#define TIMED_PROMISES_H

#include "timed.h"

/* Zeroed, it has read nothing. */
typedef struct {
    timed_reader_t *reader; /* NULL until it could be opened. */
    int64_t due_ns;
} timed_promises_t;

/* Reads what is new if a promise is `wanted`, and otherwise only often enough to lose nothing. */
void timed_promises_update(timed_promises_t *promises, const char *dir, const char *job,
                           bool wanted, int64_t now_ns);

/*
 * Until when the job promises to leave a host's rail alone, or 0. `used_ns` is its latest use of
 * it, and a gap that began earlier is over. Both instants are on the job's timeline.
 */
int64_t timed_promises_until_ns(const timed_promises_t *promises, const char *host,
                                const char *rail, int64_t used_ns);

void timed_promises_clear(timed_promises_t *promises);

#endif
