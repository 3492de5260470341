#ifndef OMPI_HOOK_TIMED_FIT_H
#define OMPI_HOOK_TIMED_FIT_H

#pragma GCC visibility push(hidden)

/*
 * Says which structure differs between our headers and the loaded Open MPI, which must be of the
 * same release. Returns NULL if none does.
 */
const char *ompi_hook_timed_misfit(void);

#pragma GCC visibility pop

#endif
