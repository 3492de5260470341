/* One fragment's way through a real BTL: posted, then refused or accepted, then complete. */
#ifndef MCA_BTL_TIMED_POST_H
#define MCA_BTL_TIMED_POST_H

#include "opal/mca/btl/timed/btl_timed_route.h"

#pragma GCC visibility push(hidden)

/*
 * A call into a real BTL, on the caller's stack. Its record is written after the call, when the
 * bytes are on their way, and then also says if it completed inside. Where another thread could
 * record its outcome or its stamp first, it is written before.
 */
typedef struct mca_btl_timed_post {
    opal_common_timed_fragment_t fragment;
    struct mca_btl_timed_post *outer;
    mca_btl_timed_thread_t *thread;
    mca_btl_timed_peer_t *peer;
    bool held; /* See mca_btl_timed_route_hold(). */
    bool published;
    bool called_back;
} mca_btl_timed_post_t;

static inline uint64_t mca_btl_timed_bytes_of(const mca_btl_base_segment_t *segments, size_t count)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < count; i++) {
        bytes += segments[i].seg_len;
    }
    return bytes;
}

/* Requests and replies of emulated puts and gets have a payload if they move data. */
static inline void mca_btl_timed_describe_am_rdma(mca_btl_base_tag_t tag,
                                                  timed_record_fragment_t *fragment)
{
#if MCA_BTL_TIMED_HAS_AM_RDMA
    enum {
        REQUEST_BYTES = 48,
        REPLY_BYTES = 24
    };

    if (MCA_BTL_BASE_TAG_ATOMIC == tag) {
        fragment->kind = TIMED_KIND_ATOMIC;
        fragment->class_ = TIMED_CLASS_DATA;
    } else if (MCA_BTL_BASE_TAG_RDMA == tag || MCA_BTL_BASE_TAG_RDMA_RESP == tag) {
        fragment->kind = TIMED_KIND_RDMA;
        fragment->class_
            = fragment->bytes > (MCA_BTL_BASE_TAG_RDMA == tag ? REQUEST_BYTES : REPLY_BYTES);
    }
#else
    (void) tag;
    (void) fragment;
#endif
}

/* Says what a send or an arrival is. Its op, peer and bytes are set. */
static inline void mca_btl_timed_describe(mca_btl_base_tag_t tag, const void *header,
                                          size_t header_bytes,
                                          opal_common_timed_fragment_t *fragment)
{
    if (OPAL_UNLIKELY(!opal_common_timed_read_header(tag, header, header_bytes, fragment))) {
        mca_btl_timed_describe_am_rdma(tag, &fragment->record.fragment);
    }
}

/* Once another fragment has come first, the call's beginning is no longer its own fragment's. */
static inline void mca_btl_timed_withdraw_shared_reading(void)
{
    if (!opal_common_timed.threaded) {
        opal_common_timed.began_ns = 0;
    }
}

static inline void mca_btl_timed_post_unlock(mca_btl_timed_thread_t *thread)
{
    if (OPAL_UNLIKELY(NULL != thread->locked)) {
        pthread_mutex_unlock(thread->locked);
        thread->locked = NULL;
    }
}

static inline void mca_btl_timed_post_init(mca_btl_timed_post_t *post, mca_btl_timed_peer_t *peer,
                                           timed_op_t op, uint64_t bytes, uint32_t key)
{
    post->held = mca_btl_timed_route_hold(peer);
    post->fragment.record = (timed_record_t){.type = TIMED_RECORD_FRAGMENT,
                                             .route = peer->route->index,
                                             .flags = peer->module->transport->wire_flags,
                                             .peer = peer->rank,
                                             .fragment = {.bytes = bytes, .key = key, .op = op}};
    post->fragment.counted = NULL;
    post->peer = peer;
    post->published = false;
    post->called_back = false;
}

/* Without stamps, all that shows a one-sided operation to be using the rail is that it is open. */
static inline bool mca_btl_timed_is_transfer(const opal_common_timed_route_t *route, bool one_sided)
{
    return one_sided && route->counts_transfers;
}

/* Returns TIMED_FLAG_BUSY_END if the end of this operation is the end of a busy interval. */
static inline uint16_t mca_btl_timed_end_transfer(const opal_common_timed_route_t *route,
                                                  bool one_sided)
{
    if (!mca_btl_timed_is_transfer(route, one_sided)) {
        return 0;
    }
    opal_common_timed_add(&route->totals->transfers, (uint64_t) -1);
    return TIMED_FLAG_BUSY_END;
}

static inline bool mca_btl_timed_is_one_sided(const mca_btl_timed_post_t *post)
{
    return TIMED_OP_SEND != post->fragment.record.fragment.op;
}

/* Comes just before the real call. Nothing calls back for a fragment that is sent `at_once`. */
static inline void mca_btl_timed_post_begin(mca_btl_timed_post_t *post, bool at_once)
{
    const opal_common_timed_route_t *route = post->peer->route;

    post->thread = mca_btl_timed_thread();
    post->outer = post->thread->post;
    post->thread->post = post;
    mca_btl_timed_withdraw_shared_reading();
    post->fragment.record.time_ns = opal_common_timed_route_now_ns(route);
    if (0 != route->stamps) {
        mca_btl_timed_sockets_of(post->peer)
            ->post(post->peer, post->thread, &post->fragment.record);
    } else if (mca_btl_timed_is_transfer(route, mca_btl_timed_is_one_sided(post))) {
        opal_common_timed_add(&route->totals->transfers, 1);
        post->fragment.record.flags |= TIMED_FLAG_BUSY_BEGIN;
    }
    /* Nor does anything answer a whole message. */
    const bool stands_alone = at_once && TIMED_KIND_MATCH == post->fragment.record.fragment.kind;
    if (0 != route->stamps ? opal_common_timed_ring_is_shared()
                           : opal_common_timed.threaded && !stands_alone) {
        opal_common_timed_publish_fragment(&post->fragment);
        post->published = true;
    }
}

/* Writes the records of a thread's open posts now, as what comes next may refer to them. */
void mca_btl_timed_post_publish_open(mca_btl_timed_post_t *innermost);

/* Writes the OUTCOME of a fragment whose own record has been written. */
void mca_btl_timed_post_outcome(const mca_btl_timed_peer_t *peer, uint32_t key, uint16_t flags,
                                int64_t posted_ns, int64_t now_ns);

static inline bool mca_btl_timed_asks_for_put(const mca_btl_timed_post_t *post)
{
    return TIMED_KIND_PUT == post->fragment.record.fragment.kind
           && !mca_btl_timed_is_one_sided(post);
}

/* Counts the bytes that a fragment sets moving and that no send or arrival will show. */
static inline void mca_btl_timed_post_count_rdma(const mca_btl_timed_post_t *post)
{
    const timed_record_t *record = &post->fragment.record;
    opal_common_timed_gets_t *gets = &opal_common_timed.gets[record->route];

    if (TIMED_OP_GET == record->fragment.op) {
        opal_common_timed_add(&gets->fetched_bytes, record->fragment.bytes);
    } else if (TIMED_KIND_RGET == record->fragment.kind) {
        opal_common_timed_add(&gets->offered_bytes, post->fragment.rndv.rndv.length);
    } else if (mca_btl_timed_asks_for_put(post) && !post->held) {
        opal_common_timed_add(&post->peer->arrival_route->totals->put_requested_bytes,
                              post->fragment.rndv.rndv.length);
    }
}

void mca_btl_timed_post_release(const mca_btl_timed_post_t *post, bool complete);

/*
 * Counts and records a fragment that the BTL took. `flags` say what else is known by now. Returns
 * its latest instant.
 */
static inline int64_t mca_btl_timed_post_accept(mca_btl_timed_post_t *post, uint16_t flags)
{
    timed_record_t *record = &post->fragment.record;
    const opal_common_timed_route_t *route = post->peer->route;
    const bool complete = 0 != (flags & TIMED_FLAG_COMPLETE);
    const int64_t now_ns = complete ? opal_common_timed_route_now_ns(route) : record->time_ns;

    opal_common_timed_add(&route->totals->sent_fragments[record->fragment.class_], 1);
    opal_common_timed_add(&route->totals->sent_bytes[record->fragment.class_],
                          record->fragment.bytes);
    if (complete) {
        opal_common_timed_add(&route->totals->completed, 1);
        flags |= mca_btl_timed_end_transfer(route, mca_btl_timed_is_one_sided(post));
    }
    if (OPAL_UNLIKELY(TIMED_KIND_MATCH != record->fragment.kind)) {
        mca_btl_timed_post_count_rdma(post);
    }
    if (OPAL_LIKELY(!post->published)) {
        if (OPAL_LIKELY(now_ns - record->time_ns <= UINT32_MAX)) {
            record->flags |= flags;
            record->fragment.took_ns = (uint32_t) (now_ns - record->time_ns);
            flags = 0;
        }
        opal_common_timed_publish_fragment(&post->fragment);
    }
    if (0 != flags) {
        mca_btl_timed_post_outcome(post->peer, record->fragment.key, flags, record->time_ns,
                                   now_ns);
    }
    if (OPAL_UNLIKELY(post->held)) {
        mca_btl_timed_post_release(post, complete);
    }
    return now_ns;
}

void mca_btl_timed_post_refuse(mca_btl_timed_post_t *post);

/* Comes just after the real call. `flags` are TIMED_FLAG_COMPLETE, _DEFERRED, _REFUSED or none. */
static inline void mca_btl_timed_post_end(mca_btl_timed_post_t *post, uint16_t flags)
{
    post->thread->post = post->outer;
    mca_btl_timed_post_unlock(post->thread);
    if (post->called_back) {
        return;
    }
    if (OPAL_UNLIKELY(TIMED_FLAG_REFUSED == flags)) {
        mca_btl_timed_post_refuse(post);
        return;
    }
    mca_btl_timed_post_accept(post, flags);
    if (0 == post->peer->route->stamps) {
        return;
    }
    if (TIMED_FLAG_COMPLETE == flags) {
        mca_btl_timed_sockets_of(post->peer)->written(post->peer, false);
    } else {
        mca_btl_timed_sockets_of(post->peer)->queued(post->peer);
    }
}

/*
 * A completion callback calls the first before the fragment's owner, and passes its result to the
 * second afterwards, so that reading stamps does not delay what the owner sends next.
 */
mca_btl_timed_peer_t *mca_btl_timed_post_complete(mca_btl_timed_endpoint_t *endpoint, uint32_t key,
                                                  bool one_sided, int status);

static inline void mca_btl_timed_post_completed(mca_btl_timed_peer_t *peer, int status)
{
    if (NULL != peer && 0 != peer->route->stamps) {
        mca_btl_timed_sockets_of(peer)->written(peer, OPAL_SUCCESS != status);
    }
}

#pragma GCC visibility pop

#endif
