#include "opal_config.h"

#include "opal/mca/common/timed/wire/sources.h"

#include "opal/mca/common/timed/wire/tap.h"
#include "opal/mca/common/timed/wire/writes.h"

#include <string.h>

const char *const *opal_common_timed_wire_options(void)
{
    /* A source that has an option has a kind of stamp of its own. */
    static const char *options[2 + TIMED_STAMP_KINDS + 1] = {"off", "on"};

    for (int i = 0, count = 2; NULL != opal_common_timed_wire_sources[i]; i++) {
        if (NULL != opal_common_timed_wire_sources[i]->option) {
            options[count++] = opal_common_timed_wire_sources[i]->option;
        }
    }
    return options;
}

void opal_common_timed_wire_choose(opal_common_timed_route_t *route, const char *rail)
{
    const char *wire = opal_common_timed.params.wire;
    bool has_departure = false;

    for (int i = 0; NULL != wire && NULL != opal_common_timed_wire_sources[i]; i++) {
        const opal_common_timed_wire_source_t *source = opal_common_timed_wire_sources[i];
        if (NULL == source->time_of || NULL != source->waiting_bytes
            || (NULL != source->option && 0 != strcmp(wire, source->option))
            || (NULL != source->open && !source->open(route->index, rail))) {
            continue;
        }
        route->stamps |= 1 << source->stamp;
        if (source->marks_departure && !has_departure) {
            route->departure = source->stamp;
            has_departure = true;
        }
    }
    /* Without one, the route's sockets would count as occupied for ever. */
    route->stamps = has_departure ? route->stamps : 0;
}

/* The routes whose rail has been named, as a mask. */
static _Atomic uint64_t announced;

void opal_common_timed_wire_announce_fallback(const opal_common_timed_route_t *route)
{
    const uint64_t bit = UINT64_C(1) << route->index;

    /* The other ranks would say the same, and a NIC's stamps outrank the fallback's. */
    if (0 == OPAL_PROC_MY_NAME.vpid && 0 == (route->stamps & 1 << TIMED_STAMP_NIC)
        && 0 == (bit & atomic_fetch_or_explicit(&announced, bit, memory_order_relaxed))) {
        opal_common_timed_warn(
            "The driver of %.31s gives no transmit stamp, so wire_source there is "
            "'queued': wire_ns is when a fragment entered the device's queue.",
            opal_common_timed.ring.page->routes[route->index].rail);
    }
}

void opal_common_timed_wire_close(void)
{
    opal_common_timed_writes_close();
    opal_common_timed_tap_free();
    atomic_store_explicit(&announced, 0, memory_order_relaxed);
    for (int i = 0; NULL != opal_common_timed_wire_sources[i]; i++) {
        if (NULL != opal_common_timed_wire_sources[i]->close) {
            opal_common_timed_wire_sources[i]->close();
        }
    }
}
