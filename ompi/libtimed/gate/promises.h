/* Follows each running job's records, as the gaps table does, for the promise of its present gap.
 */
#ifndef TIMED_PROMISES_H
#define TIMED_PROMISES_H

#include <stdbool.h>
#include <stdint.h>

/* Zeroed, it follows none. */
typedef struct {
    struct timed_followed *jobs;
} timed_promises_t;

/* Follows a job from the next update on, and until an update that it was not asked for before. */
void timed_promises_want(timed_promises_t *promises, const char *job);

/* Reads what is new. */
void timed_promises_update(timed_promises_t *promises, const char *dir);

/*
 * Until when, on CLOCK_MONOTONIC, the job promises to leave a rail alone, or 0. `used_ns` is the
 * job's latest use of it, and a gap that began earlier is over. The rank's timeline is ahead of
 * that clock by `epoch_offset_ns`.
 */
int64_t timed_promises_until_ns(const timed_promises_t *promises, const char *job, const char *rail,
                                int64_t used_ns, int64_t epoch_offset_ns);

void timed_promises_clear(timed_promises_t *promises);

#endif
