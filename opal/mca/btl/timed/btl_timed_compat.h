/* What differs in the BTLs between Open MPI 4.1, 5.0 and 6.0. */
#ifndef MCA_BTL_TIMED_COMPAT_H
#define MCA_BTL_TIMED_COMPAT_H

#include "opal_config.h"

#include "opal/mca/btl/btl.h"

#if OPAL_MAJOR_VERSION < 5

#    include "opal/mca/event/event.h"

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

/* A peer's address as tcp keeps it, and which of a module's own addresses is for IPv6. */
typedef struct {
    uint32_t words[4];
    uint16_t port;
    uint16_t interface_index;
    uint16_t uses;
    uint8_t family;
} mca_btl_timed_tcp_address_t;
#    define MCA_BTL_TIMED_TCP_IPV6_ADDRESS 1

/* One-sided operations emulated by sends. */
#    define MCA_BTL_TIMED_HAS_AM_RDMA 0

#else

#    include "opal/mca/btl/base/base.h"
#    include "opal/util/event.h"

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

typedef struct {
    uint32_t words[OPAL_ENABLE_IPV6 ? 4 : 1];
    uint16_t port;
    int interface_index;
    uint8_t family;
} mca_btl_timed_tcp_address_t;
#    define MCA_BTL_TIMED_TCP_IPV6_ADDRESS 0

#    define MCA_BTL_TIMED_HAS_AM_RDMA 1

#endif

/* A component that is linked into Open MPI's library. */
#if OPAL_MAJOR_VERSION < 6
#    define MCA_BTL_TIMED_BUILT_IN(framework, i) ((framework)->framework_static_components[i])
#else
#    define MCA_BTL_TIMED_BUILT_IN(framework, i) (*(framework)->framework_static_components[i])
#endif

/* The function that a libevent event calls. Open MPI 4.1 may bring its own libevent 2.0. */
#if LIBEVENT_VERSION_NUMBER < 0x02010000
#    define MCA_BTL_TIMED_EVENT_CALLBACK(event) ((event)->ev_callback)
#else
#    define MCA_BTL_TIMED_EVENT_CALLBACK(event) ((event)->ev_evcallback.evcb_cb_union.evcb_callback)
#endif

#endif
