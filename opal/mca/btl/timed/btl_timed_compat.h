/*
 * All that differs between Open MPI 4.1 and 5.0. What concerns the MPI layer is given as macros, so
 * that this file needs none of its headers.
 */
#ifndef MCA_BTL_TIMED_COMPAT_H
#define MCA_BTL_TIMED_COMPAT_H

#include "opal_config.h"

#include "opal/mca/btl/btl.h"

#if OPAL_MAJOR_VERSION < 5

#    include "opal/mca/event/event.h"

#    define MCA_BTL_TIMED_SHM_BTL "vader"

#    ifdef HAVE_INFINIBAND_VERBS_H
#        define MCA_BTL_TIMED_HAS_OPENIB 1
#    else
#        define MCA_BTL_TIMED_HAS_OPENIB 0
#    endif

/* A receive callback's parameters, and their parts. The endpoint is each BTL's own secret. */
typedef mca_btl_base_descriptor_t mca_btl_timed_arrival_t;
#    define MCA_BTL_TIMED_RECV_PARAMS                                                              \
        mca_btl_base_module_t *btl, mca_btl_base_tag_t tag, mca_btl_base_descriptor_t *des,        \
            void *data
#    define MCA_BTL_TIMED_RECV_ARGS btl, tag, des, data
#    define MCA_BTL_TIMED_RECV_TAG tag
#    define MCA_BTL_TIMED_RECV_ENDPOINT NULL
#    define MCA_BTL_TIMED_ARRIVAL_HAS_ENDPOINT 0

/* The fields of tcp's module between the base module and the interface's index. */
#    define MCA_BTL_TIMED_TCP_MODULE_PREFIX mca_btl_base_module_t super

/* One-sided operations emulated by sends. */
#    define MCA_BTL_TIMED_HAS_AM_RDMA 0

#    define MCA_BTL_TIMED_BML_VERSION MCA_BML_BASE_VERSION_2_0_0
#    define MCA_BTL_TIMED_COLL_VERSION MCA_COLL_BASE_VERSION_2_0_0

#    define MCA_BTL_TIMED_COMM_INDEX(comm) ((comm)->c_contextid)
#    define MCA_BTL_TIMED_COMM_INDEX_IS_GLOBAL(comm) ((void) (comm), true)
#    define MCA_BTL_TIMED_COMM_BY_EXTENDED_ID(id) ((void) (id), NULL)
#    define MCA_BTL_TIMED_OB1_MATCHES_IN_LISTS 1
#    define MCA_BTL_TIMED_OB1_ORDERS_OWN_TAGS 0
#    define MCA_BTL_TIMED_MATCH_BYTES (OPAL_ENABLE_HETEROGENEOUS_SUPPORT ? 16 : 14)

/* The loader binds data at once. Without these it would fail before we can decline in words. */
#    pragma weak opal_pmix
#    pragma weak opal_value_t_class
#    pragma weak orte_process_info

#else

#    include "opal/mca/btl/base/base.h"
#    include "opal/util/event.h"

#    define MCA_BTL_TIMED_SHM_BTL "sm"
#    define MCA_BTL_TIMED_HAS_OPENIB 0

typedef mca_btl_base_receive_descriptor_t mca_btl_timed_arrival_t;
#    define MCA_BTL_TIMED_RECV_PARAMS                                                              \
        mca_btl_base_module_t *btl, const mca_btl_base_receive_descriptor_t *des
#    define MCA_BTL_TIMED_RECV_ARGS btl, des
#    define MCA_BTL_TIMED_RECV_TAG (des->tag)
#    define MCA_BTL_TIMED_RECV_ENDPOINT (des->endpoint)
#    define MCA_BTL_TIMED_ARRIVAL_HAS_ENDPOINT 1

#    define MCA_BTL_TIMED_TCP_MODULE_PREFIX                                                        \
        mca_btl_base_module_t super;                                                               \
        uint32_t index

#    define MCA_BTL_TIMED_HAS_AM_RDMA 1

#    define MCA_BTL_TIMED_BML_VERSION MCA_BML_BASE_VERSION_2_1_0
#    define MCA_BTL_TIMED_COLL_VERSION MCA_COLL_BASE_VERSION_2_4_0

/* A communicator made from a session has a different index in each of its ranks. */
#    define MCA_BTL_TIMED_COMM_INDEX(comm) ((comm)->c_index)
#    define MCA_BTL_TIMED_COMM_INDEX_IS_GLOBAL(comm) (0 != OMPI_COMM_IS_GLOBAL_INDEX(comm))
#    define MCA_BTL_TIMED_COMM_BY_EXTENDED_ID(id)                                                  \
        ompi_comm_lookup_cid(*(ompi_comm_extended_cid_t *) memcpy(                                 \
            &(ompi_comm_extended_cid_t){0}, id, sizeof(ompi_comm_extended_cid_t)))

/* ob1 can be configured with other queues. opal_config.h names the choice, but has no numbers. */
#    define MCA_PML_OB1_CUSTOM_MATCHING_NONE 1
#    define MCA_BTL_TIMED_OB1_MATCHES_IN_LISTS                                                     \
        (MCA_PML_OB1_CUSTOM_MATCHING == MCA_PML_OB1_CUSTOM_MATCHING_NONE)

/* Negative tags keep their order even where overtaking is allowed. */
#    define MCA_BTL_TIMED_OB1_ORDERS_OWN_TAGS 1

#    define MCA_BTL_TIMED_MATCH_BYTES                                                              \
        (OPAL_ENABLE_HETEROGENEOUS_SUPPORT || OPAL_ENABLE_DEBUG ? 16 : 14)

#    pragma weak opal_pmix_base_async_modex
#    pragma weak ompi_comm_hash

#endif

/* The function that a libevent event calls. Open MPI 4.1 may bring its own libevent 2.0. */
#if LIBEVENT_VERSION_NUMBER < 0x02010000
#    define MCA_BTL_TIMED_EVENT_CALLBACK(event) ((event)->ev_callback)
#else
#    define MCA_BTL_TIMED_EVENT_CALLBACK(event) ((event)->ev_evcallback.evcb_cb_union.evcb_callback)
#endif

/* Asks the launcher to remove a file when this rank ends, however it ends. */
void opal_common_timed_compat_remove_at_exit(char *path);

/*
 * Rank 0 offers a text before the start-up exchange of addresses, and any rank fetches it after.
 * Fetching never waits. It returns a copy to be freed, or NULL.
 */
void opal_common_timed_compat_offer(const char *key, const char *text);
char *opal_common_timed_compat_fetch(const char *key);

/* A number that all of a job's ranks share and other jobs do not, or 0. Rank 0 offers it. */
void opal_common_timed_compat_offer_nonce(void);
uint64_t opal_common_timed_compat_nonce(void);

#endif
