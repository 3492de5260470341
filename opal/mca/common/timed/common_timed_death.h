/* Has a recording sealed when its rank ends without MPI_Finalize. */
#ifndef OPAL_COMMON_TIMED_DEATH_H
#define OPAL_COMMON_TIMED_DEATH_H

#pragma GCC visibility push(hidden)

/* Watches for MPI_Abort, exit(), abort() and faults, from now until the process ends. */
void opal_common_timed_death_watch(void);

/*
 * A fault goes to the earlier handler, which then stays in place. If the rank lives on, call this
 * before its next record.
 */
void opal_common_timed_death_watch_again(void);

#pragma GCC visibility pop

#endif
