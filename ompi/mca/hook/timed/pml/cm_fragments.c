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

static __attribute__((noinline)) void warn_of_empty_pool(void)
{
    if (!pool.has_warned) {
        pool.has_warned = true;
        opal_common_timed_warn("Over %d sends are open at once, so some fragments will stay "
                               "pending in the records.",
                               POOL_FRAGMENTS);
    }
}

fragment_t *ompi_hook_timed_cm_take(fragment_t *spare)
{
    fragment_t *fragment = pool.free;
    const bool is_pooled = NULL != fragment || pool.untouched > 0;

    if (OPAL_LIKELY(NULL != fragment)) {
        pool.free = fragment->next;
    } else if (is_pooled) {
        fragment = &pool.all[POOL_FRAGMENTS - pool.untouched--];
    } else {
        fragment = spare;
        warn_of_empty_pool();
    }
    if (NULL != fragment) {
        fragment->is_pooled = is_pooled;
        fragment->is_published = false;
        fragment->outcome = 0;
        fragment->list = NULL;
    }
    return fragment;
}

static void give_back(fragment_t *fragment)
{
    if (OPAL_LIKELY(fragment->is_pooled)) {
        fragment->next = pool.free;
        pool.free = fragment;
    }
}

static timed_route_totals_t *totals_of(const timed_record_t *record)
{
    return &opal_common_timed.ring.page->routes[record->route].totals;
}

static void mark_used(const timed_record_t *record, int64_t now_ns)
{
    atomic_store_explicit(&totals_of(record)->last_use_ns, now_ns, memory_order_relaxed);
}

static void tie(timed_record_t *record)
{
    const ompi_hook_timed_call_t *call = ompi_hook_timed_call_current();

    if (NULL != call && call->is_send && record->peer == call->record.peer
        && record->fragment.bytes == call->record.call.bytes) {
        record->fragment.comm = call->record.call.comm;
        record->fragment.seq = call->record.call.seq;
    }
}

void ompi_hook_timed_cm_begin(fragment_t *fragment, peer_t *peer, timed_kind_t kind,
                              timed_class_t class_, uint64_t bytes)
{
    if (OPAL_UNLIKELY(NULL == peer->route)) {
        locate(peer);
    }
    const int64_t began_ns = opal_common_timed.began_ns;
    const bool shares_reading = 0 != began_ns && !peer->route->network;

    fragment->peer = peer;
    fragment->record = (timed_record_t){
        .type = TIMED_RECORD_FRAGMENT,
        .route = peer->route->index,
        .flags = TIMED_FLAG_FOREIGN | TIMED_FLAG_WIRE_POSTED,
        .peer = peer->rank,
        .time_ns = shares_reading ? began_ns : opal_common_timed_route_now_ns(peer->route),
        .fragment = {.bytes = bytes,
                     .key = fragment->is_pooled ? (uint32_t) (fragment - pool.all) + 1 : 0,
                     .op = TIMED_OP_SEND,
                     .kind = kind,
                     .class_ = class_}};

    fragment->shares_reading = shares_reading;
    if (0 != began_ns) {
        opal_common_timed.began_ns = 0;
    }
    if (TIMED_CLASS_DATA == class_) {
        tie(&fragment->record);
    }
}

static void publish(const timed_record_t *record)
{
    if (opal_common_timed.recording) {
        opal_common_timed_publish(record, 1);
    }
}

void ompi_hook_timed_cm_publish(fragment_t *fragment)
{
    if (!fragment->is_published) {
        fragment->is_published = true;
        publish(&fragment->record);
    }
}

static void publish_outcome(const fragment_t *fragment, uint16_t flags, int64_t time_ns)
{
    const timed_record_t *record = &fragment->record;

    /* A key of the pool's names one fragment. */
    publish(&(timed_record_t){.type = TIMED_RECORD_OUTCOME,
                              .route = record->route,
                              .flags = flags,
                              .peer = record->peer,
                              .time_ns = time_ns,
                              .outcome = {.posted_ns = fragment->is_pooled ? 0 : record->time_ns,
                                          .key = record->fragment.key}});
}

void ompi_hook_timed_cm_settle(fragment_t *fragment)
{
    timed_record_t *record = &fragment->record;

    if (0 == fragment->outcome || NULL != fragment->list) {
        return;
    }
    if (!fragment->is_published && fragment->complete_ns - record->time_ns <= UINT32_MAX) {
        record->flags |= fragment->outcome;
        record->fragment.took_ns = (uint32_t) (fragment->complete_ns - record->time_ns);
        publish(record);
    } else {
        ompi_hook_timed_cm_publish(fragment);
        publish_outcome(fragment, fragment->outcome, fragment->complete_ns);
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
}

static bool is_transfer(const fragment_t *fragment)
{
    return fragment->record.fragment.bytes > TRANSFER_BYTES
           && fragment->peer->route->counts_transfers;
}

void ompi_hook_timed_cm_accept(fragment_t *fragment, const void *context, bool ends_call)
{
    timed_record_t *record = &fragment->record;
    timed_route_totals_t *totals = totals_of(record);

    opal_common_timed_add(&totals->sent_fragments[record->fragment.class_], 1);
    opal_common_timed_add(&totals->sent_bytes[record->fragment.class_], record->fragment.bytes);
    if (NULL == context) {
        const int64_t now_ns = opal_common_timed_route_now_ns(fragment->peer->route);
        if (ends_call && fragment->shares_reading) {
            opal_common_timed.ended_ns = now_ns;
        }
        opal_common_timed_add(&totals->completed, 1);
        fragment->complete_ns = now_ns;
        fragment->outcome = TIMED_FLAG_COMPLETE;
        if (OPAL_UNLIKELY(NULL != fragment->list)) {
            ompi_hook_timed_cm_publish(fragment);
        }
        ompi_hook_timed_cm_settle(fragment);
        return;
    }
    if (OPAL_LIKELY(fragment->is_pooled)) {
        await(fragment, context);
        if (is_transfer(fragment)) {
            opal_common_timed_add(&totals->transfers, 1);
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

static void arrive(peer_t *peer, const timed_record_fragment_t *fragment, int64_t now_ns)
{
    if (OPAL_UNLIKELY(NULL == peer->route)) {
        locate(peer);
    }
    const timed_record_t record
        = {.type = TIMED_RECORD_FRAGMENT,
           .route = peer->arrival_route->index,
           .flags = TIMED_FLAG_FOREIGN | TIMED_FLAG_COMPLETE
                    | (TIMED_KIND_ACK == fragment->kind ? TIMED_FLAG_REPLY : 0),
           .peer = peer->rank,
           .time_ns = now_ns,
           .fragment = *fragment};

    mark_used(&record, now_ns);
    opal_common_timed_add(&totals_of(&record)->received_fragments[fragment->class_], 1);
    opal_common_timed_add(&totals_of(&record)->received_bytes[fragment->class_], fragment->bytes);
    publish(&record);
}

void ompi_hook_timed_cm_arrive(peer_t *peer, uint64_t bytes, int64_t now_ns)
{
    arrive(
        peer,
        &(timed_record_fragment_t){.bytes = bytes, .op = TIMED_OP_RECV, .class_ = TIMED_CLASS_DATA},
        now_ns);
}

void ompi_hook_timed_cm_complete(const void *context, bool failed, int64_t now_ns)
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
    if (TIMED_OP_RECV == fragment->record.fragment.op) {
        if (!failed) {
            arrive(fragment->peer, &fragment->record.fragment, now_ns);
        }
        give_back(fragment);
        return;
    }
    timed_route_totals_t *totals = totals_of(&fragment->record);
    uint16_t outcome = TIMED_FLAG_COMPLETE | (failed ? TIMED_FLAG_FAILED : 0);

    if (OPAL_UNLIKELY(NULL != fragment->list)) {
        ompi_hook_timed_cm_tcp_miss(fragment);
    }
    mark_used(&fragment->record, now_ns);
    opal_common_timed_add(&totals->completed, 1);
    if (OPAL_UNLIKELY(failed)) {
        opal_common_timed_add(&totals->failed, 1);
    }
    if (is_transfer(fragment)) {
        opal_common_timed_add(&totals->transfers, (uint64_t) -1);
        outcome |= TIMED_FLAG_BUSY_END;
    }
    fragment->complete_ns = now_ns;
    fragment->outcome = outcome;
    ompi_hook_timed_cm_settle(fragment);
}
