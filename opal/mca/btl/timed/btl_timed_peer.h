/* What we know of each endpoint, found from its address without a lock. */
#ifndef MCA_BTL_TIMED_PEER_H
#define MCA_BTL_TIMED_PEER_H

#include "opal/mca/btl/timed/transport/transport.h"

#pragma GCC visibility push(hidden)

/* What a peer's fragments have added to the totals before it was located. */
typedef struct {
    uint64_t bytes[2];
    uint64_t put_requested_bytes; /* These are in no total yet. */
    uint32_t fragments[2];
    uint32_t completed;
    uint32_t failed;
} mca_btl_timed_early_t;

/* A peer lasts until the component closes, so no thread can be left holding a freed one. */
struct mca_btl_timed_peer {
    mca_btl_timed_endpoint_t *endpoint;
    opal_common_timed_route_t *_Atomic route; /* Of its sends. */
    opal_common_timed_route_t *_Atomic arrival_route;
    mca_btl_timed_module_t *module;
    mca_btl_timed_peer_t *next;         /* The peer added before it. */
    opal_common_timed_meters_t *meters; /* NULL unless btl_timed_rails has a policy that weighs. */
    int32_t rank;
    _Atomic bool deleted; /* Its endpoint has been freed. */
    _Atomic bool located; /* Its routes are final. */
    _Atomic bool barred;  /* btl_timed_reach has kept its endpoint from the PML. */

    /* Until it is located, under the lock of btl_timed_route.c. */
    opal_common_timed_route_t *found_route; /* Where it moves once there are no `holds`. */
    mca_btl_timed_early_t early;
    uint32_t holds;

    uint64_t state[]; /* The transport's own, if the route gives stamps. */
};

/* NULL unless its transport has sockets, as it does if its route gives stamps. */
static inline const mca_btl_timed_sockets_t *
mca_btl_timed_sockets_of(const mca_btl_timed_peer_t *peer)
{
    return peer->module->transport->sockets;
}

typedef struct mca_btl_timed_peer_table {
    size_t mask;
    struct mca_btl_timed_peer_table *smaller; /* Other threads may still be reading it. */
    _Atomic(mca_btl_timed_peer_t *) slots[];
} mca_btl_timed_peer_table_t;

extern _Atomic(mca_btl_timed_peer_table_t *) mca_btl_timed_peer_table;

/* The slot that has the endpoint's peer, or the empty one where it belongs. */
static inline _Atomic(mca_btl_timed_peer_t *) *
mca_btl_timed_peer_slot(mca_btl_timed_peer_table_t *table, const mca_btl_timed_endpoint_t *endpoint,
                        mca_btl_timed_peer_t **peer)
{
    for (size_t i = timed_hash((uintptr_t) endpoint) >> 32;; i++) {
        /* Pairs with the release in mca_btl_timed_peer_add(), as does the load of the table. */
        *peer = atomic_load_explicit(&table->slots[i & table->mask], memory_order_acquire);
        if (NULL == *peer || endpoint == (*peer)->endpoint) {
            return &table->slots[i & table->mask];
        }
    }
}

/* Returns NULL for an endpoint that could not be added. Its traffic is passed through untimed. */
static inline mca_btl_timed_peer_t *
mca_btl_timed_peer_find(const mca_btl_timed_endpoint_t *endpoint)
{
    mca_btl_timed_peer_table_t *table
        = atomic_load_explicit(&mca_btl_timed_peer_table, memory_order_acquire);
    mca_btl_timed_peer_t *peer = NULL;
    if (OPAL_LIKELY(NULL != table)) {
        mca_btl_timed_peer_slot(table, endpoint, &peer);
    }
    return peer;
}

/* Only one thread at a time may call this. Returns false if there is no memory. */
bool mca_btl_timed_peer_add(mca_btl_timed_module_t *module, opal_common_timed_route_t *route,
                            mca_btl_timed_endpoint_t *endpoint, int32_t rank);

/* The head of the list of all peers, for the end of a module. */
mca_btl_timed_peer_t *mca_btl_timed_peer_newest(void);

void mca_btl_timed_peer_close(void);

#pragma GCC visibility pop

#endif
