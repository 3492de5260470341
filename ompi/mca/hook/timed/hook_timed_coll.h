/* Collectives: a coll component that is enabled last, and passes every call to the one before. */
#ifndef OMPI_HOOK_TIMED_COLL_H
#define OMPI_HOOK_TIMED_COLL_H

#include "ompi_config.h"

#pragma GCC visibility push(hidden)

/* Only communicators that are made after this have their collectives timed. */
void ompi_hook_timed_coll_open(void);
void ompi_hook_timed_coll_close(void);

#pragma GCC visibility pop

#endif
