/*
 * Without stamps, nothing tells the gate when a socket's bytes have left. So it counts all that a
 * polled route has sent as waiting, until the helper has asked the sockets. That can make the gate
 * late and never early, and costs a message nothing.
 */
#include "opal_config.h"

#include "opal/mca/common/timed/sample/sampler.h"

/* The time between looks, and what each connection adds to it so that they stay cheap. */
#define LOOK_NS (10 * TIMED_NS_PER_MS)
#define CONNECTION_NS 100000

/* The looks go on for this long after a backlog. The next is then found at the helper's beat. */
#define ALERT_NS (2 * TIMED_NS_PER_S)

static int64_t due_ns;
static int64_t alert_until_ns;

/* Whether the transport has written all that it took. */
static bool is_written(const timed_route_totals_t *totals)
{
    return atomic_load_explicit(&totals->completed, memory_order_relaxed)
           >= atomic_load_explicit(&totals->sent_fragments[0], memory_order_relaxed)
                  + atomic_load_explicit(&totals->sent_fragments[1], memory_order_relaxed);
}

int64_t opal_common_timed_backlog_tick(int64_t monotonic_ns)
{
    timed_status_page_t *page = opal_common_timed.ring.page;
    /* Pairs with the release that publishes a route. */
    const uint32_t count = atomic_load_explicit(&page->route_count, memory_order_acquire);
    uint64_t sent_bytes[TIMED_MAX_ROUTES];
    uint64_t routes = 0;

    if (monotonic_ns < due_ns) {
        return due_ns;
    }
    for (uint32_t i = 0; i < count; i++) {
        const timed_route_totals_t *totals = &page->routes[i].totals;

        sent_bytes[i] = timed_route_sent_bytes(totals);
        if (0 != (page->routes[i].flags & TIMED_ROUTE_POLLED)
            && timed_route_backlog_bytes(totals) >= TIMED_BACKLOG_BYTES / 2) {
            alert_until_ns = monotonic_ns + ALERT_NS;
            routes |= (uint64_t) is_written(totals) << i;
        }
    }
    uint64_t held_bytes[TIMED_MAX_ROUTES] = {0};
    const size_t asked = 0 == routes ? 0 : opal_common_timed_connections_held(held_bytes);

    for (; 0 != routes; routes &= routes - 1) {
        const int i = __builtin_ctzll(routes);
        atomic_store_explicit(&page->routes[i].totals.stream_left, sent_bytes[i] - held_bytes[i],
                              memory_order_relaxed);
    }
    if (monotonic_ns >= alert_until_ns) {
        return INT64_MAX;
    }
    due_ns = monotonic_ns + LOOK_NS + (int64_t) asked * CONNECTION_NS;
    return due_ns;
}
