#include "opal_config.h"

#include "opal/mca/common/timed/common_timed_route.h"

#include "opal/mca/common/timed/common_timed_parse.h"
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
    if (has_sockets && TIMED_LEVEL_PROFILE == opal_common_timed.params.level) {
        shown->flags |= TIMED_ROUTE_POLLED;
    }
    route->counts_transfers = 0 == route->stamps && 0 != strcmp(TIMED_SHM_RAIL, shown->rail);
    route->reads_clock = opal_common_timed.recording || route->network || 0 != route->stamps;
    /* Publishes the route's fields to readers, who acquire the count. */
    atomic_store_explicit(&page->route_count, index + 1, memory_order_release);
    pthread_mutex_unlock(&lock);
}

static bool has_names(const timed_route_t *route, const timed_route_t *description)
{
    return 0 == strcmp(route->btl, description->btl) && 0 == strcmp(route->rail, description->rail);
}

const opal_common_timed_route_t *opal_common_timed_route_share(const timed_route_t *description,
                                                               bool has_sockets)
{
    /* The rest are left to BTLs, which add routes as they connect. */
    enum {
        MOST_ROUTES = TIMED_MAX_ROUTES - 8
    };
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static opal_common_timed_route_t shared[TIMED_MAX_ROUTES];
    const timed_status_page_t *page = opal_common_timed.ring.page;
    timed_route_t wanted = {.rail = TIMED_UNKNOWN_RAIL, .flags = TIMED_ROUTE_NETWORK};
    uint32_t index = 0;

    pthread_mutex_lock(&lock);
    const uint32_t count = atomic_load_explicit(&page->route_count, memory_order_acquire);
    while (index < count && !has_names(&page->routes[index], description)) {
        index++;
    }
    if (index == count && count >= MOST_ROUTES) {
        memcpy(wanted.btl, description->btl, strcspn(description->btl, ":"));
        description = &wanted;
        has_sockets = false;
        for (index = 0; index < count && !has_names(&page->routes[index], description);) {
            index++;
        }
    }
    if (TIMED_MAX_ROUTES == index) {
        index = 0; /* BTLs have filled the page. A PML's routes are the first. */
    } else if (index == count) {
        opal_common_timed_route_t route;
        opal_common_timed_route_add(&route, description, has_sockets);
        index = route.index;
        shared[index] = route;
    }
    pthread_mutex_unlock(&lock);
    return &shared[index];
}

void opal_common_timed_route_set_rail(const char *interface, timed_route_t *route)
{
    timed_rail_of_device(interface, route->rail);
    if (0 != strcmp(route->rail, interface)) {
        (void) snprintf(route->detail, sizeof(route->detail), "%s", interface);
    }

    route->flags = 0 == strcmp("lo", route->rail) ? 0 : TIMED_ROUTE_NETWORK;
}

/* A domain is named after its device, to which verbs and efa add a kind: "mlx5_0-dgram". */
static bool find_fabric_device(const char *domain, const char *nic, timed_route_t *route)
{
    char device[TIMED_RAIL_BYTES];

    (void) snprintf(device, sizeof(device), "%s", domain);
    char *kind = strrchr(device, '-');
    if (NULL != kind && !timed_rail_of_device(device, route->rail)) {
        *kind = '\0';
    }
    if (NULL != nic && '\0' != *nic && !timed_rail_of_device(device, route->rail)) {
        (void) snprintf(device, sizeof(device), "%s", nic);
    }
    const bool is_device = timed_rail_of_device(device, route->rail);
    opal_common_timed_route_set_rail(device, route);
    return is_device;
}

bool opal_common_timed_route_set_fabric(const char *provider, const char *domain, const char *nic,
                                        timed_route_t *route)
{
    static const char *const in_memory[] = {"shm", "sm2", NULL};
    bool is_known = true;

    if (timed_parse_word(provider, in_memory) >= 0) {
        (void) snprintf(route->rail, sizeof(route->rail), TIMED_SHM_RAIL);
    } else {
        is_known = find_fabric_device(domain, nic, route);
    }
    (void) snprintf(route->detail, sizeof(route->detail), "%s/%s", provider, domain);
    return is_known;
}
