#include "opal_config.h"

#include "opal/mca/btl/timed/btl_timed_route.h"

#include <stdlib.h>

_Atomic(mca_btl_timed_peer_table_t *) mca_btl_timed_peer_table;

static _Atomic(mca_btl_timed_peer_t *) newest;
static size_t count;

mca_btl_timed_peer_t *mca_btl_timed_peer_newest(void)
{
    /* Pairs with the release in mca_btl_timed_peer_add(). */
    return atomic_load_explicit(&newest, memory_order_acquire);
}

/* Returns a table that is under half full. */
static mca_btl_timed_peer_table_t *table_with_room(void)
{
    mca_btl_timed_peer_table_t *old
        = atomic_load_explicit(&mca_btl_timed_peer_table, memory_order_relaxed);
    if (NULL != old && 2 * count < old->mask) {
        return old;
    }
    size_t capacity = NULL == old ? 64 : 2 * (old->mask + 1);
    mca_btl_timed_peer_table_t *table = calloc(1, sizeof(*table) + capacity * sizeof(void *));
    if (NULL == table) {
        return NULL;
    }
    table->mask = capacity - 1;
    table->smaller = old;
    for (size_t i = 0; NULL != old && i <= old->mask; i++) {
        mca_btl_timed_peer_t *peer = atomic_load_explicit(&old->slots[i], memory_order_relaxed);
        mca_btl_timed_peer_t *none;
        if (NULL != peer) {
            atomic_init(mca_btl_timed_peer_slot(table, peer->endpoint, &none), peer);
        }
    }
    atomic_store_explicit(&mca_btl_timed_peer_table, table, memory_order_release);
    return table;
}

static void peer_free(mca_btl_timed_peer_t *peer)
{
    if (0 != peer->route->stamps) {
        mca_btl_timed_sockets_of(peer)->remove_peer(peer);
    }
    free(peer->meters);
    free(peer);
}

/* A job may have very many peers, so each has only the parts that the job will use. */
static mca_btl_timed_peer_t *peer_new(mca_btl_timed_module_t *module,
                                      opal_common_timed_route_t *route, int32_t rank)
{
    const mca_btl_timed_sockets_t *sockets = 0 == route->stamps ? NULL : module->transport->sockets;
    mca_btl_timed_peer_t *peer
        = calloc(1, sizeof(*peer) + (NULL == sockets ? 0 : sockets->peer_bytes));
    bool whole = true;

    if (NULL == peer) {
        return NULL;
    }
    peer->module = module;
    peer->route = route;
    peer->arrival_route = &module->route;
    peer->located = NULL == module->transport->sockets;
    peer->rank = rank;
    if (NULL != opal_common_timed.params.rails->weigh) {
        whole = NULL != (peer->meters = calloc(1, sizeof(*peer->meters)));
        mca_btl_timed_route_set_meters(peer);
    }
    whole = (NULL == sockets || sockets->add_peer(peer)) && whole;
    if (!whole) {
        peer_free(peer);
        return NULL;
    }
    return peer;
}

bool mca_btl_timed_peer_add(mca_btl_timed_module_t *module, opal_common_timed_route_t *route,
                            mca_btl_timed_endpoint_t *endpoint, int32_t rank)
{
    mca_btl_timed_peer_table_t *table = table_with_room();
    if (NULL == table) {
        return false;
    }
    mca_btl_timed_peer_t *peer;
    _Atomic(mca_btl_timed_peer_t *) *slot = mca_btl_timed_peer_slot(table, endpoint, &peer);
    if (NULL != peer && module == peer->module && rank == peer->rank) {
        /* A new endpoint at the old one's address makes a new connection. */
        if (atomic_exchange_explicit(&peer->deleted, false, memory_order_relaxed)) {
            peer->located = NULL == module->transport->sockets;
        }
        return true;
    }
    peer = peer_new(module, route, rank);
    if (NULL == peer) {
        return false;
    }
    peer->endpoint = endpoint;
    peer->next = mca_btl_timed_peer_newest();
    count++;
    /* These publish the peer's fields to the threads that find it. */
    atomic_store_explicit(slot, peer, memory_order_release);
    atomic_store_explicit(&newest, peer, memory_order_release);
    return true;
}

void mca_btl_timed_peer_close(void)
{
    mca_btl_timed_peer_t *peer = atomic_exchange_explicit(&newest, NULL, memory_order_relaxed);
    while (NULL != peer) {
        mca_btl_timed_peer_t *next = peer->next;
        peer_free(peer);
        peer = next;
    }
    mca_btl_timed_peer_table_t *table
        = atomic_exchange_explicit(&mca_btl_timed_peer_table, NULL, memory_order_relaxed);
    while (NULL != table) {
        mca_btl_timed_peer_table_t *smaller = table->smaller;
        free(table);
        table = smaller;
    }
    count = 0;
}
