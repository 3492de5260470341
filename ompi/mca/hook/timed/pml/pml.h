/* A PML other than ob1 carries the job's messages past the BTLs, and so past us. */
#ifndef OMPI_HOOK_TIMED_BYPASS_H
#define OMPI_HOOK_TIMED_BYPASS_H

#include "ompi_config.h"

#pragma GCC visibility push(hidden)

/* That PML's name, or NULL under ob1. Call it only once the PML is chosen. */
const char *ompi_hook_timed_bypass(void);

/* Tells the user, once for the job. */
void ompi_hook_timed_bypass_warn(const char *pml);

/* A program that uses only sessions passes no hook at start-up, and is told here. */
void ompi_hook_timed_bypass_close(void);

#pragma GCC visibility pop

#endif
