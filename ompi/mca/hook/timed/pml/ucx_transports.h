/* The observer of what lies under ucx. */
#ifndef OMPI_HOOK_TIMED_UCX_TRANSPORTS_H
#define OMPI_HOOK_TIMED_UCX_TRANSPORTS_H

#include "ompi_config.h"

#include "ompi/mca/hook/timed/pml/pml.h"
#include "ompi/mca/pml/pml.h"

#pragma GCC visibility push(hidden)

extern const ompi_hook_timed_transports_t ompi_hook_timed_ucx_transports;

/* The entries of ucx_ifaces.c, which needs UCX's headers. The first returns NULL, or a clause. */
const char *ompi_hook_timed_ucx_ifaces_open(void *libucp, const mca_pml_base_component_t *pml);
void ompi_hook_timed_ucx_ifaces_describe(void);
void ompi_hook_timed_ucx_ifaces_attach(void);
void ompi_hook_timed_ucx_ifaces_detach(void);
void ompi_hook_timed_ucx_ifaces_close(void);

#pragma GCC visibility pop

#endif
