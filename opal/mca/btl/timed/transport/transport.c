#include "opal_config.h"

#include "opal/mca/btl/timed/transport/transport.h"

#include <glob.h>

#if MCA_BTL_TIMED_HAS_OPENIB
#    define IF_OPENIB(entry) entry
#else
#    define IF_OPENIB(entry)
#endif

/* clang-format off */
#define EACH_TRANSPORT(X) \
    X(shm) \
    X(smcuda) \
    X(tcp) \
    X(ofi) \
    IF_OPENIB(X(openib))
/* clang-format on */

#define DECLARE(name) extern const mca_btl_timed_transport_t mca_btl_timed_##name##_transport;
#define ADDRESS(name) &mca_btl_timed_##name##_transport,

EACH_TRANSPORT(DECLARE)
const mca_btl_timed_transport_t *const mca_btl_timed_transports[] = {EACH_TRANSPORT(ADDRESS) NULL};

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

const mca_btl_timed_transport_t *mca_btl_timed_transport_for(const char *name)
{
    for (int i = 0; NULL != mca_btl_timed_transports[i]; i++) {
        if (0 == strcmp(name, mca_btl_timed_transports[i]->name)) {
            return mca_btl_timed_transports[i];
        }
    }
    return &unknown;
}

bool mca_btl_timed_has_device_file(const char *pattern)
{
    glob_t found;
    const bool exists = 0 == glob(pattern, GLOB_BRACE | GLOB_NOSORT, NULL, &found);

    globfree(&found);
    return exists;
}
