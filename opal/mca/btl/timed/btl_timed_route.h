/*
 * A module's routes, and which of them a peer's fragments take.
 *
 * A socket's rail is the kernel's choice and not the module's, and can differ by direction. Until
 * its connection exists, a peer has the route that the kernel would give that connection. It is
 * then located by the socket itself, and what was posted meanwhile moves with it.
 */
#ifndef MCA_BTL_TIMED_ROUTE_H
#define MCA_BTL_TIMED_ROUTE_H

#include "opal/mca/btl/timed/btl_timed_peer.h"

#pragma GCC visibility push(hidden)

/* Adds the route over each module's own device. */
void mca_btl_timed_route_describe(timed_status_page_t *page);
void mca_btl_timed_route_close(mca_btl_timed_module_t *module);

/* The route that an endpoint's sends will take, as far as that can be told before it connects. */
opal_common_timed_route_t *mca_btl_timed_route_expect(mca_btl_timed_module_t *module,
                                                      const mca_btl_timed_endpoint_t *endpoint);

/* Tells rail weighting of the peer's routes. */
void mca_btl_timed_route_set_meters(mca_btl_timed_peer_t *peer);

static inline bool mca_btl_timed_route_is_located(const mca_btl_timed_peer_t *peer)
{
    /* Pairs with the release in locate(), for the routes. */
    return atomic_load_explicit(&peer->located, memory_order_acquire);
}

/* Locates the peer if it can, and returns whether it is located. It never waits for a post. */
bool mca_btl_timed_route_locate(mca_btl_timed_peer_t *peer);

/*
 * These enclose the booking of a post or an outcome, during which the peer keeps its routes. If the
 * first returns true, the peer is not located, and the second must be told what was counted.
 */
bool mca_btl_timed_route_hold_slowly(mca_btl_timed_peer_t *peer);
void mca_btl_timed_route_release(mca_btl_timed_peer_t *peer, const mca_btl_timed_early_t *counted);

static inline bool mca_btl_timed_route_hold(mca_btl_timed_peer_t *peer)
{
    return OPAL_UNLIKELY(!mca_btl_timed_route_is_located(peer))
           && mca_btl_timed_route_hold_slowly(peer);
}

#pragma GCC visibility pop

#endif
