/*
 * The functions that the program calls. Each library's imports of them lead to a wrapper of ours,
 * whether they are the program's, a binding's or a PMPI tool's.
 */
#ifndef OMPI_HOOK_TIMED_API_H
#define OMPI_HOOK_TIMED_API_H

#include "ompi_config.h"

#pragma GCC visibility push(hidden)

/* Open MPI has loaded us. If it is starting, that is the first that we see of the call. */
void ompi_hook_timed_api_loaded(void);

/* Redirects the libraries, and begins the call that is starting MPI. */
void ompi_hook_timed_api_open(void);

/* Ends that call, unless a wrapper will. */
void ompi_hook_timed_api_initialized(void);

/* Redirects the libraries that have been loaded since. It takes a lock even if there are none. */
void ompi_hook_timed_api_refresh(void);

void ompi_hook_timed_api_close(void);

/* The site from which this thread has entered MPI, by whatever function; or 0. */
uint16_t ompi_hook_timed_api_site_here(void);

#pragma GCC visibility pop

#endif
