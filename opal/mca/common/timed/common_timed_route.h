/* A route is one transport on one rail. The status page has totals for each. */
#ifndef OPAL_COMMON_TIMED_ROUTE_H
#define OPAL_COMMON_TIMED_ROUTE_H

#include "opal/mca/common/timed/common_timed_state.h"

#pragma GCC visibility push(hidden)

typedef struct {
    timed_route_totals_t *totals; /* NULL until it is in the page. */
    uint8_t index;
    uint8_t stamps;    /* The set of stamps that its sockets give. */
    uint8_t departure; /* Of those, the one after which bytes no longer count as queued. */
    bool network;
    bool counts_transfers; /* It has gaps, and no stamps that would show it to be in use. */
    bool reads_clock;      /* Whether anything needs the instants of its fragments. */
} opal_common_timed_route_t;

/*
 * Adds a route to the status page, which must have fewer than TIMED_MAX_ROUTES. `description` has
 * its transport's name, rail, detail and flags. Any thread may call this.
 */
void opal_common_timed_route_add(opal_common_timed_route_t *route, const timed_route_t *description,
                                 bool has_sockets);

/*
 * The same for an observer that keeps no routes of its own: it returns the one that has this
 * transport and rail, and adds it the first time. Once the page is full, the rail is unknown.
 */
const opal_common_timed_route_t *opal_common_timed_route_share(const timed_route_t *description,
                                                               bool has_sockets);

/* Names a route after the physical port behind an interface or device. */
void opal_common_timed_route_set_rail(const char *interface, timed_route_t *route);

/*
 * The same for a domain of libfabric, whose `nic` may be NULL. Returns false, and takes the name as
 * it is, if this host has no such device.
 */
bool opal_common_timed_route_set_fabric(const char *provider, const char *domain, const char *nic,
                                        timed_route_t *route);

/* The instant of a use of the route, or 0 if nothing needs it. */
static inline int64_t opal_common_timed_route_now_ns(const opal_common_timed_route_t *route)
{
    opal_common_timed_stir();
    if (!route->reads_clock) {
        return 0;
    }
    int64_t now_ns = opal_common_timed_now_ns();
    atomic_store_explicit(&route->totals->last_use_ns, now_ns, memory_order_relaxed);
    return now_ns;
}

#pragma GCC visibility pop

#endif
