/* What differs in OPAL and the launcher between Open MPI 4.1 and 5.0. */
#ifndef OPAL_COMMON_TIMED_COMPAT_H
#define OPAL_COMMON_TIMED_COMPAT_H

#include "opal_config.h"

#include "opal/mca/mca.h"
#include "opal/util/proc.h"

#include <stdint.h>

/* The loader binds data at once. Unless it is weak, loading fails before we can decline in words.
 */
#if OPAL_MAJOR_VERSION < 5
#    define OPAL_COMMON_TIMED_SHM_NAME "vader"
#    pragma weak opal_pmix
#    pragma weak opal_value_t_class
#else
#    define OPAL_COMMON_TIMED_SHM_NAME "sm"
#    pragma weak opal_pmix_base_async_modex
#endif

#pragma GCC visibility push(hidden)

/* Asks the launcher to remove a file when this rank ends, however it ends. */
void opal_common_timed_compat_remove_at_exit(char *path);

/*
 * Rank 0 offers a text before the start-up exchange of addresses, and any rank fetches it after.
 * Fetching never waits. It returns a copy to be freed, or NULL.
 */
void opal_common_timed_compat_offer(const char *key, const char *text);
char *opal_common_timed_compat_fetch(const char *key);

/*
 * What the launcher says of a job, if it does: how many processes it had started before it, its
 * size, and a job that it was spawned from. None of these waits for another process.
 */
bool opal_common_timed_compat_job_offset(opal_jobid_t jobid, uint32_t *offset);
bool opal_common_timed_compat_job_size(opal_jobid_t jobid, uint32_t *size);
bool opal_common_timed_compat_job_ancestor(opal_jobid_t jobid, opal_jobid_t *ancestor);

/* The host of a process of our own job. It never waits, and returns a copy to be freed, or NULL. */
char *opal_common_timed_compat_host_of(opal_vpid_t vpid);

/* What a component of another process published at start-up. Returns a copy to be freed, or NULL.
 */
void *opal_common_timed_compat_fetch_bytes(const mca_base_component_t *component,
                                           opal_process_name_t name);

/* The same, but only if it has been exchanged already. A later try may find what this one missed.
 */
void *opal_common_timed_compat_peek_bytes(const mca_base_component_t *component,
                                          opal_process_name_t name);

/* A number that all of a job's ranks share and other jobs do not, or 0. Rank 0 offers it. */
void opal_common_timed_compat_offer_nonce(void);
uint64_t opal_common_timed_compat_nonce(void);

#pragma GCC visibility pop

#endif
