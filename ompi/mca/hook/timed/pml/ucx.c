/* ucx sends through UCX, past the BTLs. We do not observe it. */
#include "ompi_config.h"

#include "ompi/mca/hook/timed/pml/pml.h"

const ompi_hook_timed_pml_t ompi_hook_timed_ucx = {.name = "ucx"};
