/* A run: a job and all that it spawns. They share one name, and their ranks are numbered through.
 */
#ifndef OPAL_COMMON_TIMED_RUN_H
#define OPAL_COMMON_TIMED_RUN_H

#include "opal_config.h"

#include "opal/timed/status.h"

#pragma GCC visibility push(hidden)

/* A spawned job joins its parent's run, and any other begins one. The rest come after this. */
void opal_common_timed_run_begin(void);
const char *opal_common_timed_run_name(void);

/* The number in the run of rank 0 of our own MPI_COMM_WORLD. */
int32_t opal_common_timed_run_first_rank(void);

/* Where the run's relative paths start: to be freed, or NULL. */
char *opal_common_timed_run_directory(void);

void opal_common_timed_run_close(void);

#pragma GCC visibility pop

#endif
