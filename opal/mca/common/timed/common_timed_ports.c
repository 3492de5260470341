#include "opal_config.h"

#include "opal/mca/common/timed/common_timed_ports.h"

#include "opal/mca/common/timed/common_timed_publish.h"
#include "opal/timed/ports.h"

#include <stdlib.h>
#include <string.h>

/* 2^16 over the golden ratio. Its multiples spread any run of ranks evenly over a period. */
#define SPREAD 40503U

static struct {
    timed_ports_t
        *of_route[TIMED_MAX_ROUTES]; /* NULL unless it is the first on a rail with some. */
    uint32_t routes_known;
    int64_t due_ns; /* On CLOCK_MONOTONIC, which the host's ranks share. */
} sampler;

static bool is_first_on_its_rail(const timed_route_t *routes, uint32_t index)
{
    uint32_t first = 0;

    while (0 != strcmp(routes[first].rail, routes[index].rail)) {
        first++;
    }
    return first == index;
}

static void learn_routes(void)
{
    const timed_status_page_t *page = opal_common_timed.ring.page;
    /* Pairs with the release that publishes a route. */
    const uint32_t count = atomic_load_explicit(&page->route_count, memory_order_acquire);

    for (uint32_t i = sampler.routes_known; i < count; i++) {
        timed_ports_t found = {0};
        if (0 != (page->routes[i].flags & TIMED_ROUTE_NETWORK)
            && is_first_on_its_rail(page->routes, i)) {
            timed_ports_find(&found, page->routes[i].rail);
        }
        if (found.count > 0 && NULL != (sampler.of_route[i] = malloc(sizeof(found)))) {
            *sampler.of_route[i] = found;
        }
    }
    sampler.routes_known = count;
}

static int64_t record_time_ns(void)
{
    return timed_clock_exact_ns(&opal_common_timed.clock);
}

/* Returns whether there is any port. */
static bool sample(void)
{
    bool has_port = false;

    for (uint32_t i = 0; i < sampler.routes_known; i++) {
        if (NULL != sampler.of_route[i]) {
            timed_record_t record
                = {.type = TIMED_RECORD_PORT, .route = (uint8_t) i, .peer = TIMED_NO_RANK};
            timed_ports_sample(sampler.of_route[i], record_time_ns, &record);
            opal_common_timed_publish(&record, 1);
            has_port = true;
        }
    }
    return has_port;
}

/* Reading a counter can take a command to the firmware, so the host's ranks take turns. */
static int64_t next_turn_ns(int64_t now_ns)
{
    const int32_t ranks = opal_common_timed.ring.page->host_ranks;
    const int64_t period_ns = TIMED_PORT_PERIOD_NS * (ranks > 1 ? ranks : 1);
    const int64_t phase_ns
        = period_ns * (uint16_t) ((unsigned) opal_process_info.my_local_rank * SPREAD) >> 16;

    return now_ns + period_ns - (now_ns + period_ns - phase_ns) % period_ns;
}

bool opal_common_timed_ports_open(void)
{
    const timed_status_page_t *page = opal_common_timed.ring.page;

    if (!opal_common_timed.recording || page->host_ranks >= page->ranks) {
        return false;
    }
    learn_routes();
    sampler.due_ns = next_turn_ns(timed_monotonic_ns());
    return sample();
}

int opal_common_timed_ports_tick(void)
{
    const int64_t now_ns = timed_monotonic_ns();

    if (now_ns >= sampler.due_ns) {
        learn_routes();
        sample();
        sampler.due_ns = next_turn_ns(now_ns);
    }
    return (int) ((sampler.due_ns - now_ns) / TIMED_NS_PER_MS) + 1;
}

void opal_common_timed_ports_close(void)
{
    sample();
    for (uint32_t i = 0; i < sampler.routes_known; i++) {
        free(sampler.of_route[i]);
    }
    memset(&sampler, 0, sizeof(sampler));
}
