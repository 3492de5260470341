/* The functions that put a fragment on its way. Each passes on its arguments and its result. */
#include "opal_config.h"

#include "opal/mca/btl/timed/btl_timed_callback.h"
#include "opal/mca/btl/timed/btl_timed_post.h"

typedef mca_btl_base_registration_handle_t handle_t;

/* A BTL returns 1 for what is complete already, and 0 for what will call back. */
static uint16_t outcome_of(int rc)
{
    if (rc < 0) {
        return TIMED_FLAG_REFUSED;
    }
    return rc > 0 ? TIMED_FLAG_COMPLETE : 0;
}

static OPAL_COMMON_TIMED_HOT int timed_send(mca_btl_base_module_t *btl,
                                            mca_btl_timed_endpoint_t *endpoint,
                                            mca_btl_base_descriptor_t *des, mca_btl_base_tag_t tag)
{
    const mca_btl_timed_module_t *module = mca_btl_timed_module_of(btl);
    mca_btl_timed_peer_t *peer = mca_btl_timed_peer_find(endpoint);
    if (OPAL_UNLIKELY(NULL == peer)) {
        return module->real.btl_send(btl, endpoint, des, tag);
    }
    OPAL_COMMON_TIMED_TAKE_OVER(des);
    const mca_btl_base_completion_fn_t owner = des->des_cbfunc;
    mca_btl_timed_post_t post;

    mca_btl_timed_post_init(&post, peer, TIMED_OP_SEND,
                            mca_btl_timed_bytes_of(des->des_segments, des->des_segment_count),
                            mca_btl_timed_send_key(des));
    mca_btl_timed_describe(tag, des->des_segments[0].seg_addr.pval, des->des_segments[0].seg_len,
                           &post.fragment);
    des->des_cbfunc = mca_btl_timed_send_callback(owner);
    /*
     * It is in no list now, and its pool never frees it, so the link can be read afterwards. If
     * another thread has it by then, it has completed, and readers ignore a deferral that comes
     * later.
     */
    opal_list_item_t *item = &des->super.super;
    if (module->transport->defers_in_list) {
        __atomic_store_n(&item->opal_list_prev, NULL, __ATOMIC_RELAXED);
    }

    mca_btl_timed_post_begin(&post, false);
    OPAL_COMMON_TIMED_HAND_OVER(des);
    int rc = module->real.btl_send(btl, endpoint, des, tag);
    bool deferred = 0 == rc && module->transport->defers_in_list
                    && NULL != __atomic_load_n(&item->opal_list_prev, __ATOMIC_RELAXED);
    if (OPAL_UNLIKELY(rc < 0) && !post.called_back) {
        des->des_cbfunc = owner;
        OPAL_COMMON_TIMED_HAND_OVER(des);
    }
    mca_btl_timed_post_end(&post, deferred ? TIMED_FLAG_DEFERRED : outcome_of(rc));
    return rc;
}

static __attribute__((noinline)) OPAL_COMMON_TIMED_HOT int
sendi_anywhere(mca_btl_base_module_t *btl, mca_btl_timed_endpoint_t *endpoint,
               struct opal_convertor_t *convertor, void *header, size_t header_bytes,
               size_t payload_bytes, uint8_t order, uint32_t flags, mca_btl_base_tag_t tag,
               mca_btl_base_descriptor_t **des)
{
    mca_btl_timed_peer_t *peer = mca_btl_timed_peer_find(endpoint);
    mca_btl_timed_post_t post;

    if (OPAL_LIKELY(NULL != peer)) {
        mca_btl_timed_post_init(&post, peer, TIMED_OP_SEND, header_bytes + payload_bytes, 0);
        mca_btl_timed_describe(tag, header, header_bytes, &post.fragment);
        mca_btl_timed_post_begin(&post, true);
    }
    int rc = mca_btl_timed_module_of(btl)->real.btl_sendi(
        btl, endpoint, convertor, header, header_bytes, payload_bytes, order, flags, tag, des);
    if (OPAL_LIKELY(NULL != peer)) {
        mca_btl_timed_post_end(&post,
                               OPAL_SUCCESS == rc ? TIMED_FLAG_COMPLETE : TIMED_FLAG_REFUSED);
    }
    return rc;
}

/* Returns the instant of its completion, or 0. */
static __attribute__((noinline)) OPAL_COMMON_TIMED_HOT int64_t
record_sent(mca_btl_timed_endpoint_t *endpoint, mca_btl_base_tag_t tag, const void *header,
            size_t header_bytes, uint64_t bytes, int64_t posted_ns)
{
    mca_btl_timed_peer_t *peer = mca_btl_timed_peer_find(endpoint);
    mca_btl_timed_post_t post;

    if (OPAL_UNLIKELY(NULL == peer)) {
        return 0;
    }
    mca_btl_timed_post_init(&post, peer, TIMED_OP_SEND, bytes, 0);
    post.fragment.record.time_ns = posted_ns;
    mca_btl_timed_describe(tag, header, header_bytes, &post.fragment);
    return mca_btl_timed_post_accept(&post, TIMED_FLAG_COMPLETE);
}

/*
 * Over shared memory in a rank with one thread, nothing can refer to the fragment before the real
 * call returns. So all the work waits until its bytes are on their way.
 */
static OPAL_COMMON_TIMED_HOT int timed_sendi(mca_btl_base_module_t *btl,
                                             mca_btl_timed_endpoint_t *endpoint,
                                             struct opal_convertor_t *convertor, void *header,
                                             size_t header_bytes, size_t payload_bytes,
                                             uint8_t order, uint32_t flags, mca_btl_base_tag_t tag,
                                             mca_btl_base_descriptor_t **des)
{
    const mca_btl_timed_module_t *module = mca_btl_timed_module_of(btl);
    if (OPAL_UNLIKELY(!module->is_simple)) {
        return sendi_anywhere(btl, endpoint, convertor, header, header_bytes, payload_bytes, order,
                              flags, tag, des);
    }
    const opal_common_timed_route_t *route = &module->route;
    const uint64_t bytes = header_bytes + payload_bytes;
    const int64_t began_ns = opal_common_timed.began_ns;
    const int64_t posted_ns
        = OPAL_LIKELY(0 != began_ns) ? began_ns : opal_common_timed_route_now_ns(route);

    opal_common_timed.began_ns = 0;
    int rc = module->real.btl_sendi(btl, endpoint, convertor, header, header_bytes, payload_bytes,
                                    order, flags, tag, des);
    if (OPAL_UNLIKELY(OPAL_SUCCESS != rc)) {
        return rc;
    }
    if (OPAL_LIKELY(0 != began_ns
                    && opal_common_timed_fold_send(tag, header, bytes, route->index,
                                                   module->transport->wire_flags))) {
        timed_route_totals_t *totals = route->totals;
        opal_common_timed_raise(&totals->sent_fragments[TIMED_CLASS_DATA], 1);
        opal_common_timed_raise(&totals->sent_bytes[TIMED_CLASS_DATA], bytes);
        opal_common_timed_raise(&totals->completed, 1);
        atomic_store_explicit(&totals->last_use_ns, began_ns, memory_order_relaxed);
    } else {
        const int64_t complete_ns
            = record_sent(endpoint, tag, header, header_bytes, bytes, posted_ns);
        opal_common_timed.ended_ns = 0 != began_ns ? complete_ns : 0;
    }
    return OPAL_SUCCESS;
}

/* The arguments that all one-sided operations have. */
typedef struct {
    timed_op_t op;
    mca_btl_timed_endpoint_t *endpoint;
    uint64_t remote_address;
    uint64_t bytes;
    void *context;
    void *data;
} rdma_t;

/* Returns the callback to pass on. */
static mca_btl_base_rdma_completion_fn_t begin_rdma(mca_btl_timed_post_t *post, rdma_t rdma,
                                                    mca_btl_base_rdma_completion_fn_t owner)
{
    static const uint8_t kinds[] = {[TIMED_OP_PUT] = TIMED_KIND_PUT,
                                    [TIMED_OP_GET] = TIMED_KIND_GET,
                                    [TIMED_OP_ATOMIC] = TIMED_KIND_ATOMIC};

    post->peer = mca_btl_timed_peer_find(rdma.endpoint);
    if (NULL == post->peer) {
        return owner;
    }
    mca_btl_timed_post_init(post, post->peer, rdma.op, rdma.bytes,
                            mca_btl_timed_rdma_key(rdma.endpoint, owner, rdma.context, rdma.data));
    post->fragment.record.fragment.kind = kinds[rdma.op];
    post->fragment.record.fragment.class_ = TIMED_CLASS_DATA;
    if (TIMED_OP_ATOMIC != rdma.op) {
        post->fragment.record.flags |= TIMED_FLAG_RNDV_HEADER;
        post->fragment.rndv = (timed_record_t){.rndv.address = rdma.remote_address};
    }
    mca_btl_timed_post_begin(post, false);
    return mca_btl_timed_rdma_callback(owner);
}

static int end_rdma(mca_btl_timed_post_t *post, int rc)
{
    if (NULL != post->peer) {
        mca_btl_timed_post_end(post, outcome_of(rc));
    }
    return rc;
}

static int timed_put(mca_btl_base_module_t *btl, mca_btl_timed_endpoint_t *endpoint, void *local,
                     uint64_t remote, handle_t *local_handle, handle_t *remote_handle, size_t bytes,
                     int flags, int order, mca_btl_base_rdma_completion_fn_t callback,
                     void *context, void *data)
{
    mca_btl_timed_post_t post;
    callback = begin_rdma(&post, (rdma_t){TIMED_OP_PUT, endpoint, remote, bytes, context, data},
                          callback);
    return end_rdma(&post, mca_btl_timed_module_of(btl)->real.btl_put(
                               btl, endpoint, local, remote, local_handle, remote_handle, bytes,
                               flags, order, callback, context, data));
}

static int timed_get(mca_btl_base_module_t *btl, mca_btl_timed_endpoint_t *endpoint, void *local,
                     uint64_t remote, handle_t *local_handle, handle_t *remote_handle, size_t bytes,
                     int flags, int order, mca_btl_base_rdma_completion_fn_t callback,
                     void *context, void *data)
{
    mca_btl_timed_post_t post;
    callback = begin_rdma(&post, (rdma_t){TIMED_OP_GET, endpoint, remote, bytes, context, data},
                          callback);
    return end_rdma(&post, mca_btl_timed_module_of(btl)->real.btl_get(
                               btl, endpoint, local, remote, local_handle, remote_handle, bytes,
                               flags, order, callback, context, data));
}

static rdma_t atomic(mca_btl_timed_endpoint_t *endpoint, int flags, void *context, void *data)
{
    return (rdma_t){.op = TIMED_OP_ATOMIC,
                    .endpoint = endpoint,
                    .bytes = 0 != (flags & MCA_BTL_ATOMIC_FLAG_32BIT) ? 4 : 8,
                    .context = context,
                    .data = data};
}

static int timed_atomic_op(mca_btl_base_module_t *btl, mca_btl_timed_endpoint_t *endpoint,
                           uint64_t remote, handle_t *remote_handle, mca_btl_base_atomic_op_t op,
                           uint64_t operand, int flags, int order,
                           mca_btl_base_rdma_completion_fn_t callback, void *context, void *data)
{
    mca_btl_timed_post_t post;
    callback = begin_rdma(&post, atomic(endpoint, flags, context, data), callback);
    return end_rdma(&post, mca_btl_timed_module_of(btl)->real.btl_atomic_op(
                               btl, endpoint, remote, remote_handle, op, operand, flags, order,
                               callback, context, data));
}

static int timed_atomic_fop(mca_btl_base_module_t *btl, mca_btl_timed_endpoint_t *endpoint,
                            void *local, uint64_t remote, handle_t *local_handle,
                            handle_t *remote_handle, mca_btl_base_atomic_op_t op, uint64_t operand,
                            int flags, int order, mca_btl_base_rdma_completion_fn_t callback,
                            void *context, void *data)
{
    mca_btl_timed_post_t post;
    callback = begin_rdma(&post, atomic(endpoint, flags, context, data), callback);
    return end_rdma(&post, mca_btl_timed_module_of(btl)->real.btl_atomic_fop(
                               btl, endpoint, local, remote, local_handle, remote_handle, op,
                               operand, flags, order, callback, context, data));
}

static int timed_atomic_cswap(mca_btl_base_module_t *btl, mca_btl_timed_endpoint_t *endpoint,
                              void *local, uint64_t remote, handle_t *local_handle,
                              handle_t *remote_handle, uint64_t compare, uint64_t value, int flags,
                              int order, mca_btl_base_rdma_completion_fn_t callback, void *context,
                              void *data)
{
    mca_btl_timed_post_t post;
    callback = begin_rdma(&post, atomic(endpoint, flags, context, data), callback);
    return end_rdma(&post, mca_btl_timed_module_of(btl)->real.btl_atomic_cswap(
                               btl, endpoint, local, remote, local_handle, remote_handle, compare,
                               value, flags, order, callback, context, data));
}

#define EACH_FUNCTION(X) X(send) X(sendi) X(put) X(get) X(atomic_op) X(atomic_fop) X(atomic_cswap)

/* Callers test these for NULL, so a function that the BTL lacks stays NULL. */
#define PATCH(name)                                                                                \
    if (NULL != btl->btl_##name && timed_##name != btl->btl_##name) {                              \
        module->real.btl_##name = btl->btl_##name;                                                 \
        btl->btl_##name = timed_##name;                                                            \
    }

#define UNPATCH(name)                                                                              \
    if (timed_##name == btl->btl_##name) {                                                         \
        btl->btl_##name = module->real.btl_##name;                                                 \
    }

void mca_btl_timed_send_patch(mca_btl_timed_module_t *module)
{
    mca_btl_base_module_t *btl = module->btl;
    EACH_FUNCTION(PATCH)
}

void mca_btl_timed_send_unpatch(mca_btl_timed_module_t *module)
{
    mca_btl_base_module_t *btl = module->btl;
    EACH_FUNCTION(UNPATCH)
}
