/* The tables of MPI's point-to-point calls, which these patch and restore. */
#ifndef OMPI_HOOK_TIMED_REQUEST_H
#define OMPI_HOOK_TIMED_REQUEST_H

#pragma GCC visibility push(hidden)

/* Waits and tests. */
void ompi_hook_timed_request_open(void);
void ompi_hook_timed_request_close(void);

/* The PML's calls. */
void ompi_hook_timed_p2p_open(void);
void ompi_hook_timed_p2p_close(void);

#pragma GCC visibility pop

#endif
