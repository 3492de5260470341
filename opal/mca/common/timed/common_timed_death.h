/* Shows how a rank ends without MPI_Finalize, and has its recording sealed. */
#ifndef OPAL_COMMON_TIMED_DEATH_H
#define OPAL_COMMON_TIMED_DEATH_H

#include <stdint.h>

#pragma GCC visibility push(hidden)

/* Watches for MPI_Abort, exit(), abort() and faults. After the second, the page is left alone. */
void opal_common_timed_death_watch(void);
void opal_common_timed_death_unwatch(void);

/*
 * A fault goes to the earlier handler, which then stays in place. If the rank lives on, call this
 * before its next record.
 */
void opal_common_timed_death_watch_again(void);

/* For the helper: shows that the rank lives. */
void opal_common_timed_death_deny(int64_t now_ns);

/* For the runtime: the program has called MPI_Abort. */
void opal_common_timed_death_by_abort(int code);

#pragma GCC visibility pop

#endif
