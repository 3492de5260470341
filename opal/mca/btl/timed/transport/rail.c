#include "opal_config.h"

#include "opal/mca/btl/timed/btl_timed.h"

#include "opal/timed/rail.h"

void mca_btl_timed_rail_from_interface(const char *interface, timed_route_t *route)
{
    timed_rail_of_device(interface, route->rail);
    if (0 != strcmp(route->rail, interface)) {
        (void) snprintf(route->detail, sizeof(route->detail), "%s", interface);
    }

    route->flags = 0 == strcmp("lo", route->rail) ? 0 : TIMED_ROUTE_NETWORK;
}
