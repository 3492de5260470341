/* Has a recording sealed when its rank ends without MPI_Finalize. */
#ifndef OPAL_COMMON_TIMED_DEATH_H
#define OPAL_COMMON_TIMED_DEATH_H

#pragma GCC visibility push(hidden)

/* Watches for MPI_Abort, exit(), abort() and faults, from now until the process ends. */
void opal_common_timed_death_watch(void);

#pragma GCC visibility pop

#endif
