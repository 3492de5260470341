/* The status page's totals as MPI_T performance variables. docs/mpi-t.md lists them. */
#ifndef OMPI_HOOK_TIMED_PVAR_H
#define OMPI_HOOK_TIMED_PVAR_H

#include "ompi_config.h"

#include "opal/mca/mca.h"

#pragma GCC visibility push(hidden)

/* From here on they can be read, by any thread, for as long as MPI_T can be used at all. */
void ompi_hook_timed_pvar_register(const mca_base_component_t *component);

/* They follow the status page between these two. Before, they are 0; after, they stand still. */
void ompi_hook_timed_pvar_open(void);
void ompi_hook_timed_pvar_close(void);

#pragma GCC visibility pop

#endif
