/* Shares out what the links cost the run among their faults. */
#include "blame/blame.h"
#include "links_meter.h"

#include <math.h>

/* A handshake's steps are not all measured, so a fault may cost this many times what it showed. */
#define MAX_SCALE 3

typedef struct {
    double cost_ns;
    double waiting_ns;
    double time_ns; /* Twin rails work side by side, so this is the longest one's. */
    double lost_ns;
    double bytes;
} route_t;

/* Walks a link and its twins. A message is charged to one of them, but may be split over all. */
static link_t *twin_of(const analysis_t *analysis, link_t *link, size_t index)
{
    const timed_host_t *host = link->overflow ? NULL : link->from->pub.host;

    if (NULL == host) {
        return 0 == index ? link : NULL;
    }
    for (size_t i = 0; i < host->rail_count; i++) {
        link_t *twin = timed_links_find(analysis, (const rail_t *) host->rails[i], link->peer);
        if (NULL != twin && 0 == index--) {
            return twin;
        }
    }
    return NULL;
}

static double lost_ns(const link_t *link)
{
    double sum_ns = 0;

    for (link_part_t part = LINK_SLOW; part < LINK_PARTS; part++) {
        sum_ns += link->faults[part].lost_ns + link->faults[part].echo_ns;
    }
    return sum_ns;
}

static route_t route_of(const analysis_t *analysis, link_t *link)
{
    route_t route = {0};
    const link_t *twin;

    for (size_t i = 0; NULL != link && NULL != (twin = twin_of(analysis, link, i)); i++) {
        route.cost_ns += (double) twin->cost_ns;
        route.waiting_ns += (double) twin->waiting_ns;
        route.time_ns = fmax(route.time_ns, twin->time_ns);
        route.lost_ns += lost_ns(twin);
        route.bytes += (double) twin->bytes;
    }
    route.time_ns = fmax(fmax(route.time_ns, route.lost_ns), 1);
    return route;
}

/*
 * A message also waits for its receiver's answer, which comes the other way. So the cost that a
 * route's own time cannot account for belongs to its reverse, if that one is in a worse state.
 */
static double surplus_share(const route_t *route, const route_t *back)
{
    return route->cost_ns > route->time_ns
                   && back->lost_ns * route->time_ns > route->lost_ns * back->time_ns
               ? fmin(route->cost_ns - route->time_ns, back->time_ns) / route->cost_ns
               : 0;
}

static void give(link_t *link, link_part_t part, const route_t *route, double share)
{
    link->part_cost_ns[part] += (int64_t) fmin(share * route->cost_ns, MAX_RUN_NS);
    link->part_waiting_ns[part] += (int64_t) fmin(share * route->waiting_ns, MAX_RUN_NS);
}

static void split(link_t *link, link_t *reverse, const route_t *route)
{
    for (link_part_t part = LINK_SLOW; part < LINK_PARTS; part++) {
        give(link, part, route, link->faults[part].lost_ns / route->time_ns);
        give(NULL == reverse ? link : reverse, part, route,
             link->faults[part].echo_ns / route->time_ns);
    }
    give(link, LINK_SOUND, route,
         (1 - route->lost_ns / route->time_ns) * (double) link->bytes / fmax(route->bytes, 1));
}

/* What is charged to the pools that leave rails may have been lost where it arrived. */
static void split_pool(link_t *pool, const route_t *pooled)
{
    const double share = fmin(lost_ns(pool) / fmax(pooled->cost_ns, 1), 1);

    for (link_part_t part = LINK_SLOW; share > 0 && part < LINK_PARTS; part++) {
        give(pool, part, pooled, share * pool->faults[part].lost_ns / lost_ns(pool));
    }
}

/* How long its bytes must take at its rail's nominal rate, if that is too low. */
static double need_ns(const link_t *link)
{
    const double rate = NULL == link->peer ? 0 : timed_links_nominal_rate(link->from);

    return rate > 0 && rate < SLOW_SHARE * link->meter->rate_yardstick.value
               ? (double) link->bytes / rate
               : 0;
}

/*
 * A job that something else holds back may leave a slow link time enough. Mending that would gain
 * nothing beyond the time that the link needs, so the link is a cause too.
 */
static void find_hidden(analysis_t *analysis)
{
    const double left_ns = (double) (analysis->blame.to_ns - analysis->blame.from_ns)
                           - (double) blame_cost_ns(analysis, BLAME_CORES)
                           - (double) blame_cost_ns(analysis, BLAME_IMBALANCE)
                           - (double) blame_cost_ns(analysis, BLAME_LATE_RECEIVER);
    link_t *worst = NULL;

    EACH_LINK (link, analysis) {
        worst = need_ns(link) > (NULL == worst ? 0 : need_ns(worst)) ? link : worst;
    }
    if (NULL == worst || left_ns <= 0 || is_faulty(worst, LINK_SLOW) || need_ns(worst) <= left_ns
        || need_ns(worst) > run_span_ns(analysis)) {
        return;
    }
    worst->faults[LINK_SLOW] = (fault_t){.hidden_ns = need_ns(worst) - left_ns,
                                         .ends = END_FROM,
                                         .bytes = (double) worst->bytes,
                                         .carrying_ns = need_ns(worst),
                                         .rate_yardstick = worst->meter->rate_yardstick};
}

void timed_links_split_costs(analysis_t *analysis)
{
    route_t pooled = {0};

    EACH_LINK (link, analysis) {
        if (is_judged(link) && NULL != link->from) {
            link_t *reverse = timed_links_reverse(analysis, link);
            const route_t back = route_of(analysis, reverse);
            route_t route = route_of(analysis, link);
            const double kept = 1 - surplus_share(&route, &back);
            const double taken = surplus_share(&back, &route);

            route.cost_ns = kept * route.cost_ns + taken * back.cost_ns;
            route.waiting_ns = kept * route.waiting_ns + taken * back.waiting_ns;
            route.time_ns = fmax(route.time_ns, route.cost_ns / MAX_SCALE);
            split(link, reverse, &route);
        }
        if (link->overflow) {
            pooled.cost_ns += (double) link->part_cost_ns[LINK_SOUND];
            pooled.waiting_ns += (double) link->part_waiting_ns[LINK_SOUND];
        }
    }
    EACH_LINK (link, analysis) {
        if (link->overflow && NULL == link->from) {
            split_pool(link, &pooled);
        }
    }
    find_hidden(analysis);
}
