/* The observer that knows MPI. Each of its files includes this. */
#ifndef OMPI_HOOK_TIMED_H
#define OMPI_HOOK_TIMED_H

#include "ompi_config.h"

#include "ompi/mca/hook/timed/hook_timed_compat.h"
#include "opal/mca/common/timed/common_timed.h"

#endif
