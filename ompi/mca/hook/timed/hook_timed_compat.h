/* What differs in the MPI layer between Open MPI 4.1 and 5.0. */
#ifndef OMPI_HOOK_TIMED_COMPAT_H
#define OMPI_HOOK_TIMED_COMPAT_H

#include "ompi_config.h"

#if OMPI_MAJOR_VERSION < 5

#    define OMPI_HOOK_TIMED_BML_VERSION MCA_BML_BASE_VERSION_2_0_0
#    define OMPI_HOOK_TIMED_COLL_VERSION MCA_COLL_BASE_VERSION_2_0_0

#    define OMPI_HOOK_TIMED_COMM_INDEX(comm) ((comm)->c_contextid)
#    define OMPI_HOOK_TIMED_COMM_INDEX_IS_GLOBAL(comm) ((void) (comm), true)
#    define OMPI_HOOK_TIMED_COMM_BY_EXTENDED_ID(id) ((void) (id), NULL)
#    define OMPI_HOOK_TIMED_OB1_MATCHES_IN_LISTS 1
#    define OMPI_HOOK_TIMED_OB1_ORDERS_OWN_TAGS 0
#    define OMPI_HOOK_TIMED_MATCH_BYTES (OPAL_ENABLE_HETEROGENEOUS_SUPPORT ? 16 : 14)

/* The loader binds data at once. Unless it is weak, loading fails before we can decline in words.
 */
#    pragma weak orte_process_info

#else

#    define OMPI_HOOK_TIMED_BML_VERSION MCA_BML_BASE_VERSION_2_1_0
#    define OMPI_HOOK_TIMED_COLL_VERSION MCA_COLL_BASE_VERSION_2_4_0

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

#    define OMPI_HOOK_TIMED_MATCH_BYTES                                                            \
        (OPAL_ENABLE_HETEROGENEOUS_SUPPORT || OPAL_ENABLE_DEBUG ? 16 : 14)

#    pragma weak ompi_comm_hash

#endif

#endif
