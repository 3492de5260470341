#include "opal_config.h"

#include "opal/mca/common/timed/common_timed_route.h"

#include "opal/mca/common/timed/common_timed_place.h"
#include "opal/mca/common/timed/wire/sources.h"
#include "opal/timed/rail.h"

#include <stdio.h>
#include <string.h>

void opal_common_timed_route_add(opal_common_timed_route_t *route, const timed_route_t *description,
                                 bool has_sockets)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    timed_status_page_t *page = opal_common_timed.ring.page;

    pthread_mutex_lock(&lock);
    const uint32_t index = atomic_load_explicit(&page->route_count, memory_order_relaxed);
    timed_route_t *shown = &page->routes[index];

    memcpy(shown, description, offsetof(timed_route_t, totals));
    opal_common_timed_place_route(shown);
    *route = (opal_common_timed_route_t){.totals = &shown->totals,
                                         .index = (uint8_t) index,
                                         .network = 0 != (shown->flags & TIMED_ROUTE_NETWORK)};
    if (has_sockets) {
        opal_common_timed_wire_choose(route, shown->rail);
    }
    shown->flags |= 0 == route->stamps ? 0 : TIMED_ROUTE_STAMPED;
    route->counts_transfers = 0 == route->stamps && 0 != strcmp(TIMED_SHM_RAIL, shown->rail);
    route->reads_clock = opal_common_timed.recording || route->network || 0 != route->stamps;
    /* Publishes the route's fields to readers, who acquire the count. */
    atomic_store_explicit(&page->route_count, index + 1, memory_order_release);
    pthread_mutex_unlock(&lock);
}

void opal_common_timed_route_set_rail(const char *interface, timed_route_t *route)
{
    timed_rail_of_device(interface, route->rail);
    if (0 != strcmp(route->rail, interface)) {
        (void) snprintf(route->detail, sizeof(route->detail), "%s", interface);
    }

    route->flags = 0 == strcmp("lo", route->rail) ? 0 : TIMED_ROUTE_NETWORK;
}
