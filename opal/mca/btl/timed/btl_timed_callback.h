/*
 * Completion callbacks that record a completion and then call the fragment's owner. There is one
 * for each of the owners' functions, so nothing is stored for a fragment and no pool can run out.
 */
#ifndef MCA_BTL_TIMED_CALLBACK_H
#define MCA_BTL_TIMED_CALLBACK_H

#include "opal/mca/btl/timed/btl_timed.h"

#pragma GCC visibility push(hidden)

/* The key that ties a completion to its fragment is made of what the callback is given. */
static inline uint32_t mca_btl_timed_send_key(const mca_btl_base_descriptor_t *des)
{
    return timed_token((uintptr_t) des);
}

/* The local address would tell more apart, but vader calls back with another one. */
static inline uint32_t mca_btl_timed_rdma_key(const void *endpoint,
                                              mca_btl_base_rdma_completion_fn_t owner,
                                              const void *context, const void *data)
{
    uint64_t hash = timed_hash((uintptr_t) endpoint) + (uintptr_t) owner;
    hash = timed_hash(timed_hash(hash) + (uintptr_t) context) + (uintptr_t) data;
    return (uint32_t) (timed_hash(hash) >> 32);
}

/* Each returns the callback that stands in for the owner's function, which may be NULL. */
mca_btl_base_completion_fn_t mca_btl_timed_send_callback(mca_btl_base_completion_fn_t owner);
mca_btl_base_rdma_completion_fn_t
mca_btl_timed_rdma_callback(mca_btl_base_rdma_completion_fn_t owner);

/* The reverse of the latter. */
mca_btl_base_rdma_completion_fn_t
mca_btl_timed_rdma_owner(mca_btl_base_rdma_completion_fn_t callback);

#pragma GCC visibility pop

#endif
