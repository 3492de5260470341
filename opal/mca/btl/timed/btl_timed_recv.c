/* Arrivals. Every BTL delivers through one table of callbacks, by tag, and we sit in that table. */
#include "opal_config.h"

#include "opal/mca/btl/timed/btl_timed_post.h"

static mca_btl_base_module_recv_cb_fn_t owners[MCA_BTL_TAG_MAX];

/* Returns NULL if the BTL does not say who sent it. */
static inline const mca_btl_timed_peer_t *sender_of(mca_btl_timed_module_t *module,
                                                    mca_btl_timed_endpoint_t *endpoint)
{
    mca_btl_timed_peer_t *peer = NULL == endpoint ? NULL : mca_btl_timed_peer_find(endpoint);

    if (NULL != module->transport->sockets && NULL != endpoint) {
        if (OPAL_UNLIKELY(NULL == peer || module != peer->module
                          || atomic_load_explicit(&peer->deleted, memory_order_relaxed))) {
            peer = mca_btl_timed_module_adopt(module, endpoint);
        }
        if (OPAL_UNLIKELY(NULL != peer && !mca_btl_timed_route_is_located(peer))) {
            mca_btl_timed_route_locate(peer);
        }
    }
    return peer;
}

static inline void record(const mca_btl_timed_module_t *module, const mca_btl_timed_peer_t *peer,
                          uint16_t flags, mca_btl_base_tag_t tag,
                          const mca_btl_base_segment_t *segments, size_t segment_count)
{
    const opal_common_timed_route_t *route = NULL == peer ? &module->route : peer->arrival_route;
    const uint64_t bytes = mca_btl_timed_bytes_of(segments, segment_count);
    opal_common_timed_fragment_t fragment;

    fragment.record = (timed_record_t){.type = TIMED_RECORD_FRAGMENT,
                                       .route = route->index,
                                       .flags = TIMED_FLAG_COMPLETE | flags,
                                       .peer = NULL == peer ? TIMED_NO_RANK : peer->rank,
                                       .time_ns = opal_common_timed_route_now_ns(route),
                                       .fragment = {.bytes = bytes, .op = TIMED_OP_RECV}};
    mca_btl_timed_describe(tag, segments[0].seg_addr.pval, segments[0].seg_len, &fragment);
    opal_common_timed_add(&route->totals->received_fragments[fragment.record.fragment.class_], 1);
    opal_common_timed_add(&route->totals->received_bytes[fragment.record.fragment.class_], bytes);
    if (OPAL_LIKELY(TIMED_RECORD_VOID != fragment.record.type)) {
        opal_common_timed_publish_fragment(&fragment);
    }
    mca_btl_timed_thread()->arrivals++;
}

/* The self BTL has no wire and so no fragments, but its messages start and arrive here. */
static __attribute__((noinline)) void
record_self(mca_btl_base_tag_t tag, const mca_btl_base_segment_t *segments, size_t segment_count)
{
    opal_common_timed_fragment_t fragment;
    timed_record_t *self = &fragment.record;

    *self = (timed_record_t){.type = TIMED_RECORD_SELF,
                             .peer = TIMED_NO_RANK,
                             .time_ns = opal_common_timed_now_ns(),
                             .fragment = {.bytes = mca_btl_timed_bytes_of(segments, segment_count),
                                          .op = TIMED_OP_RECV}};
    mca_btl_timed_describe(tag, segments[0].seg_addr.pval, segments[0].seg_len, &fragment);
    mca_btl_timed_thread()->arrivals++;
    mca_btl_timed_withdraw_shared_reading();
    if (0 != self->fragment.comm && opal_common_timed.ring.page->rank == self->peer) {
        self->fragment.bytes
            = 0 != (self->flags & TIMED_FLAG_RNDV_HEADER)
                  ? fragment.rndv.rndv.length
                  : timed_payload_bytes(TIMED_KIND_MATCH, self->fragment.bytes, self->flags);
        opal_common_timed_publish(self, 1);
    }
}

/*
 * Emulated one-sided operations write their tags into the table unannounced, when the first window
 * is made. Making it ends with a barrier, so some arrival comes before any of theirs.
 */
static inline void look_for_am_rdma(void)
{
#if MCA_BTL_TIMED_HAS_AM_RDMA
    if (OPAL_UNLIKELY(
            NULL == owners[MCA_BTL_BASE_TAG_RDMA_RESP]
            && NULL != mca_btl_base_active_message_trigger[MCA_BTL_BASE_TAG_RDMA_RESP].cbfunc)) {
        mca_btl_timed_recv_hook(MCA_BTL_BASE_TAG_RDMA);
        mca_btl_timed_recv_hook(MCA_BTL_BASE_TAG_ATOMIC);
        mca_btl_timed_recv_hook(MCA_BTL_BASE_TAG_RDMA_RESP);
    }
#endif
}

static __attribute__((noinline)) OPAL_COMMON_TIMED_HOT void arrive_anyhow(MCA_BTL_TIMED_RECV_PARAMS)
{
    mca_btl_timed_module_t *module = mca_btl_timed_module_of(btl);

    opal_common_timed_release_arrival();
    if (OPAL_LIKELY(NULL != module)) {
        mca_btl_timed_origin_t origin = {.endpoint = MCA_BTL_TIMED_RECV_ENDPOINT};
        if (NULL != module->transport->origin_of) {
            origin = module->transport->origin_of(des);
        }
        const mca_btl_timed_peer_t *peer = sender_of(module, origin.endpoint);
        record(module, peer, origin.flags, MCA_BTL_TIMED_RECV_TAG, des->des_segments,
               des->des_segment_count);
        if (OPAL_UNLIKELY(NULL != peer
                          && atomic_load_explicit(&peer->barred, memory_order_relaxed))) {
            btl = mca_btl_timed_reach_substitute(peer);
        }
    } else if (TIMED_LEVEL_MESSAGES == opal_common_timed.params.level) {
        record_self(MCA_BTL_TIMED_RECV_TAG, des->des_segments, des->des_segment_count);
    }
    look_for_am_rdma();
    if (OPAL_LIKELY(!mca_btl_timed_thread()->finalizing)) {
        owners[MCA_BTL_TIMED_RECV_TAG](MCA_BTL_TIMED_RECV_ARGS);
    }
}

static OPAL_COMMON_TIMED_HOT void on_arrival(MCA_BTL_TIMED_RECV_PARAMS)
{
    const mca_btl_timed_module_t *module = mca_btl_timed_module_of(btl);
    const mca_btl_base_segment_t *segment = des->des_segments;

    if (OPAL_UNLIKELY(
            NULL == module || !module->is_simple || 1 != des->des_segment_count
            || mca_btl_timed_only_thread.finalizing || NULL != opal_common_timed.params.reach
            || !opal_common_timed_begin_arrival(MCA_BTL_TIMED_RECV_TAG, segment->seg_addr.pval,
                                                segment->seg_len, &module->route))) {
        arrive_anyhow(MCA_BTL_TIMED_RECV_ARGS);
        return;
    }
    timed_route_totals_t *totals = module->route.totals;
    opal_common_timed_raise(&totals->received_fragments[TIMED_CLASS_DATA], 1);
    opal_common_timed_raise(&totals->received_bytes[TIMED_CLASS_DATA], segment->seg_len);
    look_for_am_rdma();
    owners[MCA_BTL_TIMED_RECV_TAG](MCA_BTL_TIMED_RECV_ARGS);
    opal_common_timed_end_arrival();
}

__attribute__((noinline)) void mca_btl_timed_recv_hook(mca_btl_base_tag_t tag)
{
    mca_btl_active_message_callback_t *entry = &mca_btl_base_active_message_trigger[tag];
    mca_btl_base_module_recv_cb_fn_t owner = entry->cbfunc;

    if (NULL != owner && on_arrival != owner) {
        opal_common_timed_start();
        owners[tag] = owner;
        /* A thread that finds us in the table must also find the owner. */
        atomic_thread_fence(memory_order_release);
        entry->cbfunc = on_arrival;
    }
}

void mca_btl_timed_recv_close(void)
{
    for (int tag = 0; tag < MCA_BTL_TAG_MAX; tag++) {
        if (on_arrival == mca_btl_base_active_message_trigger[tag].cbfunc) {
            mca_btl_base_active_message_trigger[tag].cbfunc = owners[tag];
        }
        owners[tag] = NULL;
    }
}
