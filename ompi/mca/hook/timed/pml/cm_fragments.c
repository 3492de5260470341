#include "ompi_config.h"

#include "ompi/mca/hook/timed/pml/cm_fragments.h"

#include <net/if.h>
#include <stdlib.h>

enum {
    POOL_FRAGMENTS = 1 << 16, /* Only those that are in use at once are ever touched. */
    BUCKET_BITS = 13,
    /* A larger send keeps its rail busy until it completes. A smaller one has long left by then. */
    TRANSFER_BYTES = 16384,
};

typedef ompi_hook_timed_cm_fragment_t fragment_t;
typedef ompi_hook_timed_cm_peer_t peer_t;

ompi_hook_timed_cm_state_t ompi_hook_timed_cm_state
    = {.lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP};
static ompi_hook_timed_cm_state_t *const state = &ompi_hook_timed_cm_state;

static struct {
    fragment_t *all;
    uint32_t untouched; /* Those at the end of `all`. */
    fragment_t *free;
    uint32_t awaited_count;
    fragment_t *awaited[1 << BUCKET_BITS]; /* By context. */
    bool has_warned;
} pool;

bool ompi_hook_timed_cm_is_inside(void)
{
    if (!opal_common_timed.threaded) {
        return state->depth > 0;
    }
    if (0 != pthread_mutex_trylock(&state->lock)) {
        return false;
    }
    const bool is_inside = state->depth > 0;
    pthread_mutex_unlock(&state->lock);
    return is_inside;
}

void ompi_hook_timed_cm_fragments_open(void)
{
    pool.all = calloc(POOL_FRAGMENTS, sizeof(*pool.all));
    pool.untouched = NULL == pool.all ? 0 : POOL_FRAGMENTS;
}

void ompi_hook_timed_cm_fragments_close(void)
{
    if (NULL != pool.all) {
        free(pool.all);
        memset(&pool, 0, sizeof(pool));
    }
    timed_map_clear(&state->peers, free);
}

static __attribute__((noinline)) peer_t *add_peer(int32_t rank, bool is_local)
{
    peer_t *peer = calloc(1, sizeof(*peer));

    if (NULL == peer || 0 != timed_map_put(&state->peers, (uint32_t) rank, peer)) {
        free(peer);
        return NULL;
    }
    peer->rank = rank;
    peer->is_local = is_local;
    TAILQ_INIT(&peer->queued);
    TAILQ_INIT(&peer->offered);
    return peer;
}

peer_t *ompi_hook_timed_cm_peer(int32_t rank, bool is_local)
{
    peer_t *peer = timed_map_get(&state->peers, (uint32_t) rank);

    return OPAL_LIKELY(NULL != peer) ? peer : add_peer(rank, is_local);
}

static __attribute__((noinline)) void locate(peer_t *peer)
{
    const int interface = ompi_hook_timed_cm_ofi_interface(peer);
    timed_route_t description = {0};
    char name[IF_NAMESIZE];

    memcpy(description.btl, state->device.btl, sizeof(description.btl));
    if (interface > 0 && NULL != if_indextoname((unsigned) interface, name)) {
        opal_common_timed_route_set_rail(name, &description);
        peer->route = opal_common_timed_route_share(&description, 0 != state->device_route->stamps);
    } else if (peer->is_local && state->has_shm) {
        (void) snprintf(description.rail, sizeof(description.rail), TIMED_SHM_RAIL);
        peer->route = opal_common_timed_route_share(&description, false);
    } else {
        peer->route = state->device_route;
    }
    /* Another host sends to our own address, whichever way we reach it. */
    peer->arrival_route = peer->route->network ? state->device_route : peer->route;
}

static void warn_of_empty_pool(void)
{
    if (!pool.has_warned) {
        pool.has_warned = true;
        opal_common_timed_warn("Over %d sends are open at once, so some fragments will stay "
                               "pending in the records.",
                               POOL_FRAGMENTS);
    }
}

static __attribute__((noinline)) fragment_t *take_untouched(fragment_t *spare)
{
    if (pool.untouched > 0) {
        fragment_t *fragment = &pool.all[POOL_FRAGMENTS - pool.untouched--];
        fragment->key = POOL_FRAGMENTS - pool.untouched;
        return fragment;
    }
    warn_of_empty_pool();
    if (NULL != spare) {
        spare->key = 0;
        spare->list = NULL;
    }
    return spare;
}

fragment_t *ompi_hook_timed_cm_take(fragment_t *spare)
{
    fragment_t *fragment = pool.free;

    if (OPAL_UNLIKELY(NULL == fragment)) {
        return take_untouched(spare);
    }
    pool.free = fragment->next;
    return fragment;
}

/* It is in no list. */
static void give_back(fragment_t *fragment)
{
    if (OPAL_LIKELY(0 != fragment->key)) {
        fragment->next = pool.free;
        pool.free = fragment;
    }
}

/* Only we write these totals of our routes, and under our lock. */
static inline void add(_Atomic uint64_t *total, uint64_t amount)
{
    atomic_store_explicit(total, atomic_load_explicit(total, memory_order_relaxed) + amount,
                          memory_order_relaxed);
}

static inline void count_sent(timed_route_totals_t *totals, const timed_record_t *record)
{
    add(&totals->sent_fragments[record->fragment.class_], 1);
    add(&totals->sent_bytes[record->fragment.class_], record->fragment.bytes);
}

static timed_route_totals_t *totals_of(const timed_record_t *record)
{
    return &opal_common_timed.ring.page->routes[record->route].totals;
}

/* Data belongs to the send call that the thread is in. */
OMPI_HOOK_TIMED_OFFLOAD_INLINE void describe(timed_record_t *record, const peer_t *peer,
                                             timed_kind_t kind, timed_class_t class_,
                                             uint64_t bytes, int64_t posted_ns)
{
    const ompi_hook_timed_call_t *call = ompi_hook_timed_call_current();

    *record = (timed_record_t){
        .type = TIMED_RECORD_FRAGMENT,
        .route = peer->route->index,
        .flags = TIMED_FLAG_FOREIGN | TIMED_FLAG_WIRE_POSTED,
        .peer = peer->rank,
        .time_ns = posted_ns,
        .fragment = {.bytes = bytes, .op = TIMED_OP_SEND, .kind = kind, .class_ = class_}};
    if (TIMED_CLASS_DATA == class_ && NULL != call && call->is_send
        && record->peer == call->record.peer && bytes == call->record.call.bytes) {
        record->fragment.comm = call->record.call.comm;
        record->fragment.seq = call->record.call.seq;
    }
}

ompi_hook_timed_offload_posting_t ompi_hook_timed_cm_begin_brief(peer_t *peer)
{
    if (OPAL_UNLIKELY(NULL == peer->route)) {
        locate(peer);
    }
    return ompi_hook_timed_offload_posting(peer->route, true);
}

OPAL_COMMON_TIMED_HOT void ompi_hook_timed_cm_end_brief(const peer_t *peer, timed_kind_t kind,
                                                        uint64_t bytes,
                                                        ompi_hook_timed_offload_posting_t posted)
{
    const int64_t now_ns = opal_common_timed_route_now_ns(peer->route);
    timed_record_t record;

    describe(&record, peer, kind, TIMED_CLASS_DATA, bytes, posted.ns);
    if (posted.is_shared) {
        opal_common_timed.ended_ns = now_ns;
    }
    count_sent(peer->route->totals, &record);
    add(&peer->route->totals->completed, 1);
    ompi_hook_timed_offload_publish_end(&record, false, TIMED_FLAG_COMPLETE, now_ns);
}

void ompi_hook_timed_cm_begin(fragment_t *fragment, peer_t *peer, timed_kind_t kind,
                              timed_class_t class_, uint64_t bytes)
{
    const ompi_hook_timed_offload_posting_t posted = ompi_hook_timed_cm_begin_brief(peer);

    describe(&fragment->record, peer, kind, class_, bytes, posted.ns);
    fragment->record.fragment.key = fragment->key;
    fragment->peer = peer;
    fragment->outcome = 0;
    fragment->is_published = false;
    fragment->shares_reading = posted.is_shared;
}

OPAL_COMMON_TIMED_HOT void ompi_hook_timed_cm_publish(fragment_t *fragment)
{
    if (!fragment->is_published && opal_common_timed.recording) {
        opal_common_timed_publish_inline(&fragment->record);
    }
    fragment->is_published = true;
}

static void publish_outcome(const fragment_t *fragment, uint16_t flags, int64_t time_ns)
{
    const timed_record_t *record = &fragment->record;

    /* A key of the pool's names one fragment. */
    ompi_hook_timed_offload_publish_outcome(record->route, record->peer, fragment->key, flags,
                                            0 != fragment->key ? 0 : record->time_ns, time_ns);
}

void ompi_hook_timed_cm_settle(fragment_t *fragment)
{
    if (0 == fragment->outcome || NULL != fragment->list) {
        return;
    }
    if (OPAL_LIKELY(fragment->is_published)) {
        publish_outcome(fragment, fragment->outcome, fragment->complete_ns);
    } else {
        ompi_hook_timed_offload_publish_end(&fragment->record, false, fragment->outcome,
                                            fragment->complete_ns);
    }
    give_back(fragment);
}

static fragment_t **bucket_of(const void *context)
{
    return &pool.awaited[timed_hash((uintptr_t) context) >> (64 - BUCKET_BITS)];
}

static void await(fragment_t *fragment, const void *context)
{
    fragment->context = context;
    fragment->next = *bucket_of(context);
    *bucket_of(context) = fragment;
    pool.awaited_count++;
}

static bool is_transfer(const fragment_t *fragment)
{
    return fragment->record.fragment.bytes > TRANSFER_BYTES
           && fragment->peer->route->counts_transfers;
}

OPAL_COMMON_TIMED_HOT void ompi_hook_timed_cm_accept(fragment_t *fragment, const void *context)
{
    timed_record_t *record = &fragment->record;
    timed_route_totals_t *totals = totals_of(record);

    count_sent(totals, record);
    if (NULL == context) {
        const int64_t now_ns = opal_common_timed_route_now_ns(fragment->peer->route);
        if (fragment->shares_reading && TIMED_KIND_MATCH == record->fragment.kind) {
            opal_common_timed.ended_ns = now_ns;
        }
        add(&totals->completed, 1);
        fragment->complete_ns = now_ns;
        fragment->outcome = TIMED_FLAG_COMPLETE;
        if (OPAL_UNLIKELY(NULL != fragment->list)) {
            ompi_hook_timed_cm_publish(fragment);
        }
        ompi_hook_timed_cm_settle(fragment);
        return;
    }
    if (OPAL_LIKELY(0 != fragment->key)) {
        await(fragment, context);
        if (is_transfer(fragment)) {
            add(&totals->transfers, 1);
            record->flags |= TIMED_FLAG_BUSY_BEGIN;
        }
    }
    ompi_hook_timed_cm_publish(fragment);
}

void ompi_hook_timed_cm_refuse(fragment_t *fragment)
{
    if (fragment->is_published) {
        publish_outcome(fragment, TIMED_FLAG_REFUSED, fragment->record.time_ns);
    }
    give_back(fragment);
}

void ompi_hook_timed_cm_expect_ack(const fragment_t *send, const void *context)
{
    fragment_t *ack = ompi_hook_timed_cm_take(NULL);

    if (NULL != ack) {
        ack->peer = send->peer;
        ack->record = (timed_record_t){.fragment = {.comm = send->record.fragment.comm,
                                                    .seq = send->record.fragment.seq,
                                                    .op = TIMED_OP_RECV,
                                                    .kind = TIMED_KIND_ACK}};
        await(ack, context);
    }
}

static inline void arrive(peer_t *peer, uint16_t flags, timed_record_fragment_t fragment,
                          int64_t now_ns)
{
    if (OPAL_UNLIKELY(NULL == peer->route)) {
        locate(peer);
    }
    timed_route_totals_t *totals = peer->arrival_route->totals;
    const timed_record_t record = {.route = peer->arrival_route->index,
                                   .flags = TIMED_FLAG_FOREIGN | TIMED_FLAG_COMPLETE | flags,
                                   .peer = peer->rank,
                                   .time_ns = now_ns,
                                   .fragment = fragment};

    atomic_store_explicit(&totals->last_use_ns, now_ns, memory_order_relaxed);
    add(&totals->received_fragments[fragment.class_], 1);
    add(&totals->received_bytes[fragment.class_], fragment.bytes);
    ompi_hook_timed_offload_publish(&record);
}

OPAL_COMMON_TIMED_HOT void ompi_hook_timed_cm_arrive(peer_t *peer, uint64_t bytes, int64_t now_ns)
{
    arrive(
        peer, 0,
        (timed_record_fragment_t){.bytes = bytes, .op = TIMED_OP_RECV, .class_ = TIMED_CLASS_DATA},
        now_ns);
}

static __attribute__((noinline, flatten)) void complete(const void *context, bool failed,
                                                        int64_t now_ns)
{
    fragment_t **link = bucket_of(context);

    while (NULL != *link && context != (*link)->context) {
        link = &(*link)->next;
    }
    fragment_t *fragment = *link;
    if (NULL == fragment) {
        return;
    }
    *link = fragment->next;
    pool.awaited_count--;
    if (TIMED_OP_RECV == fragment->record.fragment.op) {
        if (!failed) {
            arrive(fragment->peer, TIMED_FLAG_REPLY, fragment->record.fragment, now_ns);
        }
        give_back(fragment);
        return;
    }
    timed_route_totals_t *totals = totals_of(&fragment->record);
    uint16_t outcome = TIMED_FLAG_COMPLETE | (failed ? TIMED_FLAG_FAILED : 0);

    if (OPAL_UNLIKELY(NULL != fragment->list)) {
        ompi_hook_timed_cm_tcp_miss(fragment);
    }
    atomic_store_explicit(&totals->last_use_ns, now_ns, memory_order_relaxed);
    add(&totals->completed, 1);
    if (OPAL_UNLIKELY(failed)) {
        add(&totals->failed, 1);
    }
    if (is_transfer(fragment)) {
        add(&totals->transfers, (uint64_t) -1);
        outcome |= TIMED_FLAG_BUSY_END;
    }
    fragment->complete_ns = now_ns;
    fragment->outcome = outcome;
    ompi_hook_timed_cm_settle(fragment);
}

void ompi_hook_timed_cm_complete(const void *context, bool failed, int64_t now_ns)
{
    if (0 != pool.awaited_count) {
        complete(context, failed, now_ns);
    }
}
