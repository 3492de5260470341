/* What is true of the job as a whole. */
#ifndef OPAL_COMMON_TIMED_LAUNCH_H
#define OPAL_COMMON_TIMED_LAUNCH_H

#include <stddef.h>

#pragma GCC visibility push(hidden)

/* Offer before the start-up exchange of addresses, and ask after it. */
void opal_common_timed_launch_offer(void);
void opal_common_timed_launch_name(char *job, size_t size);
/* Leaves `id` alone outside Slurm. */
void opal_common_timed_launch_slurm_id(char *id, size_t size);
/* Where relative paths start: to be freed, or NULL. */
char *opal_common_timed_launch_directory(void);

#pragma GCC visibility pop

#endif
