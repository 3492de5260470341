/* The table of transports, and the two that need no file of their own. */
#include "opal_config.h"

#include "opal/mca/btl/timed/btl_timed.h"

#include "opal/mca/btl/timed/transport/tcp.h"

static void describe_shm(mca_btl_base_module_t *btl, timed_route_t *route)
{
    (void) btl;
    (void) snprintf(route->rail, sizeof(route->rail), TIMED_SHM_RAIL);
}

/* A fragment is in the peer's FIFO when the call returns, unless the FIFO was full. */
static const mca_btl_timed_transport_t shm = {
    .name = MCA_BTL_TIMED_SHM_BTL,
    .describe = describe_shm,
    .wire_flags = TIMED_FLAG_WIRE_POSTED,
    .holds_in_list = true,
};

static void describe_unknown(mca_btl_base_module_t *btl, timed_route_t *route)
{
    (void) btl;
    memcpy(route->rail, route->btl, sizeof(route->btl));
    route->flags = TIMED_ROUTE_NETWORK;
}

/* We do not know when another BTL hands a fragment on, so completion is all there is to go by. */
static const mca_btl_timed_transport_t unknown = {
    .describe = describe_unknown,
    .wire_flags = TIMED_FLAG_WIRE_POSTED | TIMED_FLAG_DEFERRED,
};

const mca_btl_timed_transport_t *const mca_btl_timed_transports[] = {
    &shm,
    &mca_btl_timed_tcp_transport,
    &mca_btl_timed_ofi_transport,
#if MCA_BTL_TIMED_HAS_OPENIB
    &mca_btl_timed_openib_transport,
#endif
    NULL,
};

const mca_btl_timed_transport_t *mca_btl_timed_transport_for(const char *name)
{
    for (int i = 0; NULL != mca_btl_timed_transports[i]; i++) {
        if (0 == strcmp(name, mca_btl_timed_transports[i]->name)) {
            return mca_btl_timed_transports[i];
        }
    }
    return &unknown;
}
