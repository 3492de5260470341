/* The half of the component that knows MPI. */
#ifndef OMPI_HOOK_TIMED_H
#define OMPI_HOOK_TIMED_H

#include "ompi_config.h"

#include "opal/mca/btl/timed/btl_timed.h"

#pragma GCC visibility push(hidden)

/* pml/ob1_rails.c: learns from a rendezvous step, and sets the peer's weights. */
void ompi_hook_timed_rails_step(const opal_common_timed_fragment_t *fragment);
void ompi_hook_timed_rails_close(void);

#pragma GCC visibility pop

#endif
