#include "opal_config.h"

#include "opal/mca/btl/timed/btl_timed_callback.h"

#include "opal/mca/btl/timed/btl_timed_post.h"

/* Open MPI has about a dozen owners of each kind. Slot 0 is for having no owner. */
/* clang-format off */
#define EACH_SLOT(X) \
    X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11) X(12) X(13) X(14) X(15) \
    X(16) X(17) X(18) X(19) X(20) X(21) X(22) X(23) X(24) X(25) X(26) X(27) X(28) X(29) X(30) X(31)
/* clang-format on */
#define SLOTS 32

typedef void (*function_t)(void);

/* A slot is set once and never changed, so relaxed loads are enough. */
static _Atomic(function_t) send_owners[SLOTS];
static _Atomic(function_t) rdma_owners[SLOTS];

static __attribute__((noinline)) void on_sent(mca_btl_base_module_t *btl,
                                              mca_btl_timed_endpoint_t *endpoint,
                                              mca_btl_base_descriptor_t *des, int status, int slot)
{
    OPAL_COMMON_TIMED_TAKE_OVER(des);
    mca_btl_base_completion_fn_t owner = (mca_btl_base_completion_fn_t) atomic_load_explicit(
        &send_owners[slot], memory_order_relaxed);
    mca_btl_timed_peer_t *peer
        = mca_btl_timed_post_complete(endpoint, mca_btl_timed_send_key(des), false, status);
    des->des_cbfunc = owner;
    OPAL_COMMON_TIMED_HAND_OVER(des);
    if (NULL != owner && !mca_btl_timed_thread()->finalizing) {
        owner(btl, endpoint, des, status);
    }
    mca_btl_timed_post_completed(peer, status);
}

static __attribute__((noinline)) void on_rdma_done(mca_btl_base_module_t *btl,
                                                   mca_btl_timed_endpoint_t *endpoint,
                                                   void *local_address,
                                                   mca_btl_base_registration_handle_t *handle,
                                                   void *context, void *data, int status, int slot)
{
    mca_btl_base_rdma_completion_fn_t owner
        = (mca_btl_base_rdma_completion_fn_t) atomic_load_explicit(&rdma_owners[slot],
                                                                   memory_order_relaxed);
    mca_btl_timed_peer_t *peer = mca_btl_timed_post_complete(
        endpoint, mca_btl_timed_rdma_key(endpoint, owner, context, data), true, status);
    if (NULL != owner && !mca_btl_timed_thread()->finalizing) {
        owner(btl, endpoint, local_address, handle, context, data, status);
    }
    mca_btl_timed_post_completed(peer, status);
}

#define DEFINE_CALLBACKS(slot)                                                                     \
    static void on_sent_##slot(mca_btl_base_module_t *btl, mca_btl_timed_endpoint_t *endpoint,     \
                               mca_btl_base_descriptor_t *des, int status)                         \
    {                                                                                              \
        on_sent(btl, endpoint, des, status, slot);                                                 \
    }                                                                                              \
    static void on_rdma_done_##slot(                                                               \
        mca_btl_base_module_t *btl, mca_btl_timed_endpoint_t *endpoint, void *local_address,       \
        mca_btl_base_registration_handle_t *handle, void *context, void *data, int status)         \
    {                                                                                              \
        on_rdma_done(btl, endpoint, local_address, handle, context, data, status, slot);           \
    }
EACH_SLOT(DEFINE_CALLBACKS)

#define SEND_CALLBACK(slot) (function_t) on_sent_##slot,
#define RDMA_CALLBACK(slot) (function_t) on_rdma_done_##slot,
static const function_t send_callbacks[SLOTS] = {EACH_SLOT(SEND_CALLBACK)};
static const function_t rdma_callbacks[SLOTS] = {EACH_SLOT(RDMA_CALLBACK)};

static function_t callback_for(function_t owner, _Atomic(function_t) *owners,
                               const function_t *callbacks)
{
    static atomic_flag warned = ATOMIC_FLAG_INIT;

    /* A descriptor that completed without a callback went back to its pool with ours in it. */
    if (NULL == owner || callbacks[0] == owner) {
        return callbacks[0];
    }
    for (int slot = 1; slot < SLOTS; slot++) {
        function_t found = atomic_load_explicit(&owners[slot], memory_order_relaxed);
        if (owner == found || owner == callbacks[slot]
            || (NULL == found
                && (atomic_compare_exchange_strong_explicit(
                        &owners[slot], &found, owner, memory_order_relaxed, memory_order_relaxed)
                    || owner == found))) {
            return callbacks[slot];
        }
    }
    if (!atomic_flag_test_and_set_explicit(&warned, memory_order_relaxed)) {
        opal_common_timed_warn(
            "There are over %d completion callbacks, so some fragments will stay "
            "pending in the records.",
            SLOTS - 1);
    }
    return NULL;
}

mca_btl_base_completion_fn_t mca_btl_timed_send_callback(mca_btl_base_completion_fn_t owner)
{
    function_t callback = callback_for((function_t) owner, send_owners, send_callbacks);
    return NULL == callback ? owner : (mca_btl_base_completion_fn_t) callback;
}

mca_btl_base_rdma_completion_fn_t
mca_btl_timed_rdma_callback(mca_btl_base_rdma_completion_fn_t owner)
{
    function_t callback = callback_for((function_t) owner, rdma_owners, rdma_callbacks);
    return NULL == callback ? owner : (mca_btl_base_rdma_completion_fn_t) callback;
}

mca_btl_base_rdma_completion_fn_t
mca_btl_timed_rdma_owner(mca_btl_base_rdma_completion_fn_t callback)
{
    for (int slot = 0; slot < SLOTS; slot++) {
        if ((function_t) callback == rdma_callbacks[slot]) {
            return (mca_btl_base_rdma_completion_fn_t) atomic_load_explicit(&rdma_owners[slot],
                                                                            memory_order_relaxed);
        }
    }
    return callback;
}
