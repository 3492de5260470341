#include "opal_config.h"

#include "opal/mca/btl/timed/btl_timed_post.h"

__attribute__((noinline)) void mca_btl_timed_post_outcome(const mca_btl_timed_peer_t *peer,
                                                          uint32_t key, uint16_t flags,
                                                          int64_t posted_ns, int64_t now_ns)
{
    if (opal_common_timed.recording) {
        opal_common_timed_publish(
            &(timed_record_t){.type = TIMED_RECORD_OUTCOME,
                              .route = peer->route->index,
                              .flags = flags,
                              .peer = peer->rank,
                              .time_ns = now_ns,
                              .outcome = {.posted_ns = posted_ns, .key = key}},
            1);
    }
}

void mca_btl_timed_post_publish_open(mca_btl_timed_post_t *innermost)
{
    for (mca_btl_timed_post_t *post = innermost; NULL != post; post = post->outer) {
        if (!post->published && !post->called_back) {
            opal_common_timed_publish_fragment(&post->fragment);
            post->published = true;
        }
    }
}

__attribute__((noinline)) void mca_btl_timed_post_release(const mca_btl_timed_post_t *post,
                                                          bool complete)
{
    const timed_record_fragment_t *fragment = &post->fragment.record.fragment;
    mca_btl_timed_early_t counted = {.completed = complete};

    counted.fragments[fragment->class_] = 1;
    counted.bytes[fragment->class_] = fragment->bytes;
    if (mca_btl_timed_asks_for_put(post)) {
        counted.put_requested_bytes = post->fragment.rndv.rndv.length;
    }
    mca_btl_timed_route_release(post->peer, &counted);
}

__attribute__((noinline)) void mca_btl_timed_post_refuse(mca_btl_timed_post_t *post)
{
    const timed_record_t *record = &post->fragment.record;
    const uint16_t flags
        = TIMED_FLAG_REFUSED
          | mca_btl_timed_end_transfer(post->peer->route, mca_btl_timed_is_one_sided(post));

    /* The PML will try again, and the message must then get the same number. */
    if (NULL != post->fragment.counted) {
        atomic_fetch_sub_explicit(post->fragment.counted, 1, memory_order_relaxed);
    }
    if (post->published) {
        mca_btl_timed_post_outcome(post->peer, record->fragment.key, flags, record->time_ns,
                                   record->time_ns);
    }
    if (0 != post->peer->route->stamps) {
        mca_btl_timed_sockets_of(post->peer)->refused(post->peer);
    }
    if (post->held) {
        mca_btl_timed_route_release(post->peer, &(mca_btl_timed_early_t){0});
    }
}

mca_btl_timed_peer_t *mca_btl_timed_post_complete(mca_btl_timed_endpoint_t *endpoint, uint32_t key,
                                                  bool one_sided, int status)
{
    mca_btl_timed_thread_t *thread = mca_btl_timed_thread();
    mca_btl_timed_peer_t *peer = mca_btl_timed_peer_find(endpoint);
    const uint16_t flags = TIMED_FLAG_COMPLETE | (OPAL_SUCCESS == status ? 0 : TIMED_FLAG_FAILED);

    /* The owner may send again from its callback. */
    mca_btl_timed_post_unlock(thread);
    if (NULL == peer) {
        return NULL;
    }
    const bool held = mca_btl_timed_route_hold(peer);
    mca_btl_timed_post_t *post = thread->post;

    if (OPAL_SUCCESS != status) {
        opal_common_timed_add(&peer->route->totals->failed, 1);
    }
    while (
        NULL != post
        && (peer != post->peer || key != post->fragment.record.fragment.key || post->called_back)) {
        post = post->outer;
    }
    if (NULL != post) {
        post->called_back = true;
        mca_btl_timed_post_accept(post, flags);
    } else {
        int64_t now_ns = opal_common_timed_route_now_ns(peer->route);
        opal_common_timed_add(&peer->route->totals->completed, 1);
        mca_btl_timed_post_outcome(
            peer, key, flags | mca_btl_timed_end_transfer(peer->route, one_sided), 0, now_ns);
    }
    if (OPAL_UNLIKELY(held)) {
        mca_btl_timed_route_release(
            peer,
            &(mca_btl_timed_early_t){.completed = NULL == post, .failed = OPAL_SUCCESS != status});
    }
    return peer;
}
