/* Shared memory. A fragment is in the peer's FIFO when the call returns, unless that was full. */
#include "opal_config.h"

#include "opal/mca/btl/timed/transport/transport.h"

static void describe(mca_btl_base_module_t *btl, timed_route_t *route)
{
    (void) btl;
    (void) snprintf(route->rail, sizeof(route->rail), TIMED_SHM_RAIL);
}

const mca_btl_timed_transport_t mca_btl_timed_shm_transport = {
    .name = OPAL_COMMON_TIMED_SHM_NAME,
    .describe = describe,
    .wire_flags = TIMED_FLAG_WIRE_POSTED,
    .defers_in_list = true,
};
