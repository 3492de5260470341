/* The tables of MPI's point-to-point calls, which these patch and restore. */
#ifndef OMPI_HOOK_TIMED_REQUEST_H
#define OMPI_HOOK_TIMED_REQUEST_H

#include "ompi/mca/hook/timed/hook_timed_call.h"

#pragma GCC visibility push(hidden)

/* Says what a call that looks at one request is about. The request may be NULL. */
void ompi_hook_timed_request_describe(ompi_hook_timed_call_t *call, timed_call_id_t id,
                                      ompi_request_t *request);

/* Waits and tests. */
void ompi_hook_timed_request_open(void);
void ompi_hook_timed_request_close(void);

/* The PML's calls. */
void ompi_hook_timed_p2p_open(void);
void ompi_hook_timed_p2p_close(void);

#pragma GCC visibility pop

#endif
