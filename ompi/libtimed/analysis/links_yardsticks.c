/* Finds the rate and the latency that each link would have if it were sound. */
#include "links_meter.h"

#include <math.h>

/* One core may move no more than this, 4 Gbit/s, through a sound port of any speed. */
#define STREAM_RATE 0.5

/* Headers take the rest of a port's speed. */
#define PAYLOAD_SHARE 0.94

/* A like must have sustained this much, lest a lucky moment be the measure. */
#define MIN_LIKE_BYTES (1 << 20)

#define KEEPING_UP_SHARE 0.75

/* The least of fewer flights may have waited for something else. */
#define MIN_PROBES 4

/* A median of fewer links says no more than the link's own reverse. */
#define MIN_LIKES 3

static double least_flight_ns(const link_t *link, size_t index)
{
    const period_t *period = NULL == link ? NULL : &link->meter->periods[index];
    return NULL != period && period->probes >= MIN_PROBES ? period->least_flight_ns : 0;
}

/*
 * A flight also holds the receiver's own delays, and a smoothed round trip its late
 * acknowledgements. So the kernel's least round trip counts, and without one the faster direction.
 */
double timed_links_latency_ns(const analysis_t *analysis, const link_t *link, size_t index)
{
    const period_t *period = &link->meter->periods[index];

    return period->segments > 0 && period->min_rtt_sum_ns > 0
               ? period->min_rtt_sum_ns / period->segments / 2
               : fmin(least_flight_ns(link, index),
                      least_flight_ns(timed_links_reverse(analysis, link), index));
}

static int compare(double first, double second)
{
    return (first > second) - (first < second);
}

static int by_value(const void *left, const void *right)
{
    return compare(*(const double *) left, *(const double *) right);
}

static void offer_rate(link_t *link, yardstick_kind_t kind, double rate, const link_t *like)
{
    yardstick_t *yardstick = &link->meter->rate_yardstick;

    /* A like that is as good as the floor is the better witness. */
    if (rate > yardstick->value
        || (YARDSTICK_FLOOR == yardstick->kind && rate > PAYLOAD_SHARE * FLOOR_RATE)) {
        *yardstick = (yardstick_t){kind, rate, like};
    }
}

static void offer_latency(link_t *link, yardstick_kind_t kind, double ns, const link_t *like)
{
    if (0 < ns && ns < link->meter->latency_yardstick.value) {
        link->meter->latency_yardstick = (yardstick_t){kind, ns, like};
    }
}

/* More pairs of ranks have more cores to move their bytes. */
static void offer_like(link_t *link, yardstick_kind_t kind, const link_t *like)
{
    if (NULL == like || like == link) {
        return;
    }
    const double pairs = __builtin_popcountll(link->meter->pairs);
    const double rate = like->meter->like_rate;
    const double scaled = rate * fmin(pairs / fmax(__builtin_popcountll(like->meter->pairs), 1), 1);

    /* A link that keeps up with its like on the whole is held only to its own best. */
    if (link->rate < KEEPING_UP_SHARE * rate) {
        offer_rate(link, kind, fmax(scaled, fmin(rate, pairs * STREAM_RATE)), like);
    }
    if (YARDSTICK_REVERSE != kind) {
        offer_latency(link, kind, like->meter->latency_ns, like);
    }
}

double timed_links_port_rate(const rail_t *rail)
{
    return NULL != rail && rail->pub.sampled && 1 == rail->pub.physical && rail->pub.speed > 0
               ? PAYLOAD_SHARE * (double) rail->pub.speed / 1e9
               : 0;
}

double timed_links_nominal_rate(const rail_t *rail)
{
    const double port = timed_links_port_rate(rail);
    const double limit = NULL == rail ? 0 : PAYLOAD_SHARE * rail->limit;

    return port > 0 && limit > 0 ? fmin(port, limit) : fmax(port, limit);
}

/*
 * A slow port holds up the other direction's acknowledgements, so that may never show its rate. A
 * link that fills its slower port is held to the other one, but to no more than twice what it does.
 */
static void offer_other_end(link_t *link)
{
    const double from = timed_links_nominal_rate(link->from);
    const double to = timed_links_nominal_rate(link->to);
    const double slower = fmin(from, to);

    if (slower > 0 && slower < SLOW_SHARE * fmax(from, to) && link->rate >= SLOW_SHARE * slower
        && (from < to || 0 < timed_links_port_rate(link->to))) {
        offer_rate(link, YARDSTICK_OTHER_END, fmin(fmax(from, to), fmax(2 * slower, STREAM_RATE)),
                   NULL);
    }
}

/* Sets its usual latency, and the yardsticks that need no other link. */
static void begin(const analysis_t *analysis, link_t *link)
{
    meter_t *meter = link->meter;
    double latencies_ns[PERIODS];
    size_t count = 0;

    for (size_t i = 0; i < PERIODS; i++) {
        const period_t *period = &meter->periods[i];
        latencies_ns[count] = timed_links_latency_ns(analysis, link, i);
        count += latencies_ns[count] > 0;
        if (period->sustained_bytes >= MIN_LIKE_BYTES && period->sustained_ns > 0) {
            meter->best_rate
                = fmax(meter->best_rate, period->sustained_bytes / period->sustained_ns);
        }
    }
    qsort(latencies_ns, count, sizeof(double), by_value);
    meter->latency_ns = 0 == count ? 0 : latencies_ns[count / 2];
    /* The two directions' mean is free of the clocks' error, and holds MPI's own part too. */
    const link_t *back = timed_links_reverse(analysis, link);
    const bool both
        = meter->least_flight_ns > 0 && NULL != back && back->meter->least_flight_ns > 0;
    link->latency_ns = (int64_t) fmin(
        fmax(meter->latency_ns,
             both ? (meter->least_flight_ns + back->meter->least_flight_ns) / 2 : 0),
        MAX_RUN_NS);
    meter->like_rate = meter->whole.sustained_bytes >= MIN_LIKE_BYTES ? link->rate : 0;
    meter->rate_yardstick = (yardstick_t){YARDSTICK_FLOOR, FLOOR_RATE, NULL};
    meter->latency_yardstick = (yardstick_t){YARDSTICK_FLOOR, FLOOR_LATENCY_NS, NULL};
    offer_latency(link, YARDSTICK_SELF, count > 0 && link->sampled ? latencies_ns[0] : 0, NULL);
    /* The faster port shows what the other should have negotiated. */
    offer_rate(
        link, YARDSTICK_PORT,
        fmin(fmax(timed_links_port_rate(link->from), timed_links_port_rate(link->to)), STREAM_RATE),
        NULL);
    offer_other_end(link);
}

static const link_t *link_at(const void *pointer)
{
    return *(const link_t *const *) pointer;
}

static int by_name(const void *left, const void *right)
{
    return strcmp(link_at(left)->from->pub.name, link_at(right)->from->pub.name);
}

static int by_rate(const void *left, const void *right)
{
    return compare(link_at(left)->meter->like_rate, link_at(right)->meter->like_rate);
}

static int by_latency(const void *left, const void *right)
{
    return compare(link_at(left)->meter->latency_ns, link_at(right)->meter->latency_ns);
}

/* Offers the links of one name their median, of those for which it is known. */
static void offer_medians(link_t **links, size_t count)
{
    size_t unknown = 0;

    qsort(links, count, sizeof(link_t *), by_rate);
    while (unknown < count && 0 == links[unknown]->meter->like_rate) {
        unknown++;
    }
    for (size_t i = 0; count - unknown >= MIN_LIKES && i < count; i++) {
        offer_like(links[i], YARDSTICK_HOSTS, links[(unknown + count) / 2]);
    }
    qsort(links, count, sizeof(link_t *), by_latency);
    for (unknown = 0; unknown < count && 0 == links[unknown]->meter->latency_ns;) {
        unknown++;
    }
    for (size_t i = 0; count - unknown >= MIN_LIKES && i < count; i++) {
        const link_t *median = links[(unknown + count - 1) / 2];
        offer_latency(links[i], YARDSTICK_HOSTS, median->meter->latency_ns, median);
    }
}

void timed_links_set_yardsticks(analysis_t *analysis)
{
    link_t **links = calloc(analysis->link_count + 1, sizeof(link_t *));
    size_t count = 0;

    if (!allocated(analysis, NULL != links)) {
        return;
    }
    EACH_LINK (link, analysis) {
        begin(analysis, link);
        if (NULL != link->from && NULL != link->peer) {
            links[count++] = link;
        }
    }
    qsort(links, count, sizeof(link_t *), by_name);
    for (size_t first = 0, i = 0; i < count; i++) {
        offer_like(links[i], YARDSTICK_REVERSE, timed_links_reverse(analysis, links[i]));
        EACH_RAIL (rail, (host_t *) links[i]->from->pub.host) {
            offer_like(links[i], YARDSTICK_TWIN, timed_links_find(analysis, rail, links[i]->peer));
        }
        if (i + 1 == count || 0 != by_name(&links[i], &links[i + 1])) {
            offer_medians(links + first, i + 1 - first);
            first = i + 1;
        }
    }
    free(links);
}
