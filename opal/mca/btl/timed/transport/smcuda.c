/*
 * The shared memory of CUDA builds, which outranks the other where there is a device. Nothing shows
 * when it has queued a fragment behind a full FIFO, so completion is all there is to go by.
 */
#include "opal_config.h"

#include "opal/mca/btl/timed/transport/transport.h"

static void describe(mca_btl_base_module_t *btl, timed_route_t *route)
{
    (void) btl;
    (void) snprintf(route->rail, sizeof(route->rail), TIMED_SHM_RAIL);
}

const mca_btl_timed_transport_t mca_btl_timed_smcuda_transport = {
    .name = "smcuda",
    .describe = describe,
    .wire_flags = TIMED_FLAG_WIRE_POSTED | TIMED_FLAG_DEFERRED,
};
