/* What differs in the MPI layer between Open MPI 4.1, 5.0 and 6.0. */
#ifndef OMPI_HOOK_TIMED_COMPAT_H
#define OMPI_HOOK_TIMED_COMPAT_H

#include "ompi_config.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#if OMPI_MAJOR_VERSION < 5

#    define OMPI_HOOK_TIMED_BML_VERSION MCA_BML_BASE_VERSION_2_0_0
#    define OMPI_HOOK_TIMED_PML_VERSION MCA_PML_BASE_VERSION_2_0_0

/* ORTE's own flag is cleared once the singleton has started its daemon. */
static inline bool ompi_hook_timed_is_singleton(void)
{
    const char *environment = getenv("OMPI_MCA_ess");
    return NULL != environment && 0 == strcmp("singleton", environment);
}

#    define OMPI_HOOK_TIMED_COMM_INDEX(comm) ((comm)->c_contextid)
#    define OMPI_HOOK_TIMED_COMM_INDEX_IS_GLOBAL(comm) ((void) (comm), true)
#    define OMPI_HOOK_TIMED_COMM_BY_EXTENDED_ID(id) ((void) (id), NULL)
#    define OMPI_HOOK_TIMED_OB1_MATCHES_IN_LISTS 1
#    define OMPI_HOOK_TIMED_OB1_ORDERS_OWN_TAGS 0
#    define OMPI_HOOK_TIMED_OB1_PADS_HEADERS OPAL_ENABLE_HETEROGENEOUS_SUPPORT

/* The BTL module's last field for devices, and the parameter that is bound to it. */
#    define OMPI_HOOK_TIMED_DEVICE_PARAMETER "cuda_max_send_size"
#    if OPAL_CUDA_SUPPORT
#        define OMPI_HOOK_TIMED_DEVICE_FIELD offsetof(mca_btl_base_module_t, btl_cuda_max_send_size)
#    else
#        define OMPI_HOOK_TIMED_DEVICE_FIELD 0
#    endif

/* The loader binds data at once. Unless it is weak, loading fails before we can decline in words.
 */
#    pragma weak orte_process_info

#else

#    define OMPI_HOOK_TIMED_BML_VERSION MCA_BML_BASE_VERSION_2_1_0
#    define OMPI_HOOK_TIMED_PML_VERSION MCA_PML_BASE_VERSION_2_1_0

#    include "opal/util/proc.h"

static inline bool ompi_hook_timed_is_singleton(void)
{
    return opal_process_info.is_singleton;
}

/* A communicator made from a session has a different index in each of its ranks. */
#    define OMPI_HOOK_TIMED_COMM_INDEX(comm) ((comm)->c_index)
#    define OMPI_HOOK_TIMED_COMM_INDEX_IS_GLOBAL(comm) (0 != OMPI_COMM_IS_GLOBAL_INDEX(comm))
#    define OMPI_HOOK_TIMED_COMM_BY_EXTENDED_ID(id)                                                \
        ompi_comm_lookup_cid(*(ompi_comm_extended_cid_t *) memcpy(                                 \
            &(ompi_comm_extended_cid_t){0}, id, sizeof(ompi_comm_extended_cid_t)))

/* ob1 can be configured with other queues. opal_config.h names the choice, but has no numbers. */
#    define MCA_PML_OB1_CUSTOM_MATCHING_NONE 1
#    define OMPI_HOOK_TIMED_OB1_MATCHES_IN_LISTS                                                   \
        (MCA_PML_OB1_CUSTOM_MATCHING == MCA_PML_OB1_CUSTOM_MATCHING_NONE)

/* Negative tags keep their order even where overtaking is allowed. */
#    define OMPI_HOOK_TIMED_OB1_ORDERS_OWN_TAGS 1

#    define OMPI_HOOK_TIMED_OB1_PADS_HEADERS                                                       \
        (OPAL_ENABLE_HETEROGENEOUS_SUPPORT || OPAL_ENABLE_DEBUG)

#    define OMPI_HOOK_TIMED_DEVICE_PARAMETER "accelerator_max_send_size"
#    define OMPI_HOOK_TIMED_DEVICE_FIELD                                                           \
        offsetof(mca_btl_base_module_t, btl_accelerator_max_send_size)

#    pragma weak ompi_comm_hash

#endif

#define OMPI_HOOK_TIMED_MATCH_BYTES (OMPI_HOOK_TIMED_OB1_PADS_HEADERS ? 16 : 14)

/* Whether a message can arrive on a communicator that is not from a session before it is added. */
#define OMPI_HOOK_TIMED_HAS_EARLY_ARRIVALS (OMPI_MAJOR_VERSION >= 6)

#if OMPI_MAJOR_VERSION < 6

#    if OMPI_MAJOR_VERSION < 5
#        define OMPI_HOOK_TIMED_COLL_VERSION MCA_COLL_BASE_VERSION_2_0_0
#    else
#        define OMPI_HOOK_TIMED_COLL_VERSION MCA_COLL_BASE_VERSION_2_4_0
#    endif

/* Whether a coll module fills the communicator's slots itself, and holds no reference for them. */
#    define OMPI_HOOK_TIMED_COLL_INSTALLS_ITSELF 0

/* A collective's count, its arrays of counts and of offsets, and neighbor_alltoallw's offsets. */
typedef int ompi_hook_timed_count_t;
typedef const int *ompi_hook_timed_counts_t;
typedef const int *ompi_hook_timed_offsets_t;
typedef const ptrdiff_t *ompi_hook_timed_wide_offsets_t;
#    define OMPI_HOOK_TIMED_COUNT_AT(counts, i) (counts)[i]

#else

#    include "ompi/util/count_disp_array.h"

#    define OMPI_HOOK_TIMED_COLL_VERSION MCA_COLL_BASE_VERSION_3_0_0
#    define OMPI_HOOK_TIMED_COLL_INSTALLS_ITSELF 1

typedef size_t ompi_hook_timed_count_t;
typedef ompi_count_array_t ompi_hook_timed_counts_t;
typedef ompi_disp_array_t ompi_hook_timed_offsets_t;
typedef ompi_disp_array_t ompi_hook_timed_wide_offsets_t;
#    define OMPI_HOOK_TIMED_COUNT_AT(counts, i) ompi_count_array_get(counts, i)

#endif

#if OMPI_MAJOR_VERSION < 5
#    define OMPI_HOOK_TIMED_MTL_INIT_PARAMETERS bool progress_threads, bool mpi_threads
#    define OMPI_HOOK_TIMED_MTL_INIT_ARGUMENTS progress_threads, mpi_threads
#else
#    define OMPI_HOOK_TIMED_MTL_INIT_PARAMETERS                                                    \
        bool progress_threads, bool mpi_threads, bool *accelerator
#    define OMPI_HOOK_TIMED_MTL_INIT_ARGUMENTS progress_threads, mpi_threads, accelerator
#endif

#endif
