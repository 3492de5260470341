/* Splits each period of each link into what a sound link takes, slowness, loss and sharing. */
#include "links_meter.h"

#include <math.h>

/* The share of its bytes, fastest first, that gives a leg's steady rate; and where many stall. */
#define STEADY_SHARE 0.98
#define TROUBLED_SHARE 0.5

/* A period with fewer slow steps, and fewer bytes, may show only how a connection was made. */
#define MIN_STEPS 3

/* A program's phases load a link differently, so it must fall this far below its own best. */
#define SELF_SHARE (1.0 / 3)

/* Others fill a link that they use by this share of its yardstick. */
#define FILLING_SHARE 0.3
/* They share a slow one from this share of its yardstick, and this share of the job's rate. */
#define NOTABLE_SHARE 0.02
#define RIVAL_SHARE 0.5

/* Bytes that fly for less than this share of their time of sending meet no bottleneck. */
#define FREE_FLIGHT_SHARE 0.25

/* A backlog whose queue is this long keeps the link busy while its sender waits for a core. */
#define BRIDGING_NS 2000000.0

#define DELIVERY_NOISE 2

/* The kernel counts a connection's busy time in ticks of up to 10 ms. */
#define TICKS_RATIO 1.25
#define TICKS_NS 20000000.0

/* A repair without a timeout, and the window's regrowth, take two round trips and up to this. */
#define REPAIR_NS 10000000.0

/* A step crawled if it fell below this share of the yardstick. */
#define CRAWLING_SHARE 0.25

#define SEGMENT_BYTES 1448

/* One direction's fault delays or loses the other's acknowledgements, which is this much milder. */
#define ECHO_RATIO 3

/* One link in one period. */
typedef struct {
    link_t *link;
    link_t *reverse; /* Or NULL. */
    const period_t *own;
    const period_t *back; /* These five are `nothing` if there is no such link. */
    const period_t *leaving;
    const period_t *reaching;
    const period_t *back_leaving;
    const period_t *back_reaching;
    int64_t from_ns;
    int64_t to_ns;
    double length_ns;
    double bytes;
    double rtt_ns;
    double latency_ns;
    double legs_ns[LEGS];   /* Beyond the ordinary, and not through a rank's fault. */
    double steady_ns[LEGS]; /* What they would have taken without their stalls. */
    double timeouts_ns;     /* Those for retransmissions, which are in neither. */
    bool was_resending;     /* In this period or the last, as a timeout spans several. */
    double coreless_ns;     /* For which one of its ends had no core, at most. */
    double rivals;          /* How many of the job's links shared a port with it. */
    yardstick_t yardstick;
} case_t;

static const period_t nothing;

/* For how much of a period one of a host's ranks had no core, at most. */
typedef struct {
    double of_period;
    double of_wanted; /* Of the time in which it wanted one. */
} starvation_t;

typedef starvation_t starved_t[PERIODS];

static const period_t *period_of(const link_t *link, size_t index)
{
    return NULL == link ? &nothing : &link->meter->periods[index];
}

static double ratio(double part, double whole)
{
    return whole > 0 ? part / whole : 0;
}

/* How long all of a gauge's bytes would have taken at the rate of the fastest `share` of them. */
static double steady_ns(const gauge_t *gauge, double share)
{
    double left = share * bytes_of(gauge);
    double ns = 0;

    for (int i = RATE_CLASSES - 1; i >= 0 && left > 0; i--) {
        ns += gauge->ns[i] * fmin(ratio(left, gauge->bytes[i]), 1);
        left -= gauge->bytes[i];
    }
    return ns / share;
}

static double net_ns(const gauge_t *gauge)
{
    double ns = 0;

    for (int i = 0; i < RATE_CLASSES; i++) {
        ns += gauge->ns[i];
    }
    return ns;
}

static double busy_ns(const period_t *period)
{
    return period->legs[LEG_SENDING].busy_ns + period->legs[LEG_FLIGHT].busy_ns;
}

/* How long its bytes would have taken at their median rate, on the slower leg. */
static double typical_ns(const period_t *period)
{
    return fmax(steady_ns(&period->legs[LEG_SENDING], TROUBLED_SHARE),
                steady_ns(&period->legs[LEG_FLIGHT], TROUBLED_SHARE));
}

/*
 * How many times its own rate the port carried while this link was busy, at most. That is bounded
 * by the port's bytes, by how far its links overlapped, and by the rate that it had without the
 * one link that may have held it up alone.
 */
static double rivals_in(const case_t *c, const link_t *pool, const period_t *period)
{
    if (NULL == pool) {
        return 1;
    }
    const double by_bytes = ratio(period_bytes(period), c->bytes);
    const double by_overlap = 1 + ratio(period->links_busy_ns - busy_ns(period), busy_ns(c->own));
    const double port_ns = typical_ns(period) - period->longest_ns;
    const double by_rate = port_ns > 0 ? by_bytes * typical_ns(c->own) / port_ns : INFINITY;

    return fmax(fmin(pool->overflow ? by_bytes : fmin(by_bytes, by_overlap), by_rate), 1);
}

static void set_paces(meter_t *meter)
{
    for (leg_t leg = 0; leg < LEGS; leg++) {
        const gauge_t *gauge = &meter->whole.legs[leg];
        meter->paces[leg] = ratio(steady_ns(gauge, TROUBLED_SHARE), bytes_of(gauge));
    }
}

/* Gives a pool what its links did. */
static void add_to_pool(link_t *pool, const link_t *link)
{
    for (size_t i = 0; i < PERIODS; i++) {
        period_t *period = &pool->meter->periods[i];
        period->links_busy_ns += (float) busy_ns(period_of(link, i));
        period->longest_ns = fmaxf(period->longest_ns, (float) typical_ns(period_of(link, i)));
    }
}

static bool is_stamped(const case_t *c)
{
    return 2 * c->own->stamped_bytes > c->bytes;
}

/* Takes out of the legs what the ranks caused, by not reading or by having no core. */
static void time_legs(case_t *c, starvation_t sender, starvation_t receiver)
{
    const period_t *own = c->own;
    const meter_t *meter = c->link->meter;
    const double coreless_ns = receiver.of_period * c->length_ns;
    const bool by_kernel = meter->knows_window && own->segments > 0;
    const double unread_ns
        = fmin(own->unread_ns + coreless_ns, by_kernel ? own->window_limited_ns : INFINITY);
    const bool is_bridged
        = by_kernel && c->rtt_ns >= BRIDGING_NS && 2 * own->sustained_bytes >= c->bytes;
    const double unwritten_ns = is_bridged ? 0 : own->writing_ns * sender.of_wanted;

    c->coreless_ns = coreless_ns + sender.of_period * c->length_ns;
    c->legs_ns[LEG_SENDING] = fmax(net_ns(&own->legs[LEG_SENDING]) - unread_ns - unwritten_ns, 0);
    /* A receiver may be slow to look for many reasons, so the kernel must agree. */
    if (by_kernel) {
        const double kernel_ns = fmax(__builtin_popcountll(meter->pairs), 1)
                                 * (TICKS_RATIO * own->tcp_busy_ns + TICKS_NS);
        c->legs_ns[LEG_SENDING] = fmin(c->legs_ns[LEG_SENDING], kernel_ns);
        c->legs_ns[LEG_FLIGHT]
            = fmin(fmax(net_ns(&own->legs[LEG_FLIGHT]) - coreless_ns, 0), kernel_ns);
    }
}

static double repairs_ns(const case_t *c, double retransmits)
{
    return retransmits * (2 * c->rtt_ns + REPAIR_NS);
}

/* Parts a leg's time into timeouts, steady progress, and the rest. */
static void steady_leg(case_t *c, leg_t leg)
{
    const period_t *own = c->own;
    const gauge_t *gauge = &own->legs[leg];
    const bool is_open = c->was_resending && own->window_limited_ns < gauge->stalled_ns / 2;
    const double timeouts_ns
        = is_open ? fmax(gauge->stalled_ns - gauge->stalled_bytes * c->link->meter->paces[leg], 0)
                  : 0;
    const double left_ns = fmax(c->legs_ns[leg] - timeouts_ns, 0);
    const double repaired_ns = left_ns - repairs_ns(c, own->retransmits + c->back->retransmits);

    c->timeouts_ns += timeouts_ns;
    c->legs_ns[leg] = left_ns;
    c->steady_ns[leg] = fmin(steady_ns(gauge, TROUBLED_SHARE), left_ns);
    /* TCP's delivery rate is noisy, but it does not wait for the receiver to look. */
    if (LEG_FLIGHT == leg && own->rate_sum > 0) {
        c->steady_ns[leg]
            = fmin(c->steady_ns[leg], DELIVERY_NOISE * c->bytes * own->segments / own->rate_sum);
    }
    /* Exact stamps need no more trimming than the repairs can account for. */
    if (LEG_SENDING == leg && is_stamped(c)) {
        c->steady_ns[leg]
            = fmax(c->steady_ns[leg], fmin(steady_ns(gauge, STEADY_SHARE), repaired_ns));
    }
}

static double carrying_ns(const case_t *c)
{
    return fmax(c->steady_ns[LEG_SENDING], c->steady_ns[LEG_FLIGHT]);
}

static double sound_ns(const case_t *c)
{
    return c->rivals * c->bytes / c->yardstick.value;
}

/* What the legs took beyond steady progress, or beyond a sound link's time. */
static double unsteady_ns(const case_t *c)
{
    const double steady = c->steady_ns[LEG_SENDING] + c->steady_ns[LEG_FLIGHT];

    return fmax(c->legs_ns[LEG_SENDING] + c->legs_ns[LEG_FLIGHT] - fmax(steady, sound_ns(c)), 0);
}

static double foreign_rate(const case_t *c, const period_t *pool)
{
    return pool->foreign_bytes / fmax(pool->foreign_known_ns, c->length_ns);
}

static double others_rate(const case_t *c)
{
    return fmax(foreign_rate(c, c->leaving), foreign_rate(c, c->reaching));
}

/* The ends at which others' bytes take at least this rate. */
static unsigned shared_ends(const case_t *c, double rate)
{
    return (foreign_rate(c, c->leaving) >= rate ? END_FROM : 0)
           | (foreign_rate(c, c->reaching) >= rate ? END_TO : 0);
}

/* Whether its packets waited for a bottleneck, as they do not where only a window is small. */
static bool has_queue(const case_t *c)
{
    const double least_ns = ratio(c->own->min_rtt_sum_ns, c->own->segments);

    return c->rtt_ns - least_ns
           >= fmax(least_ns, 2 * SEGMENT_BYTES * ratio(carrying_ns(c), c->rivals * c->bytes));
}

/* Whether the bytes waited in the sender's own host, and then flew freely. */
static bool is_held_at_home(const case_t *c)
{
    const gauge_t *flight = &c->own->legs[LEG_FLIGHT];

    return is_stamped(c) && bytes_of(flight) > 0
           && FREE_FLIGHT_SHARE * c->steady_ns[LEG_SENDING]
                  > fmin(steady_ns(flight, TROUBLED_SHARE), net_ns(flight) - flight->stalled_ns);
}

static bool shows_rate(const case_t *c)
{
    const period_t *own = c->own;

    /* A completion is seen only when the sender looks, which a long transfer outweighs. */
    if (!is_stamped(c) && own->segments <= 0) {
        return 2 * own->sustained_bytes >= c->bytes && c->bytes >= MIN_SUSTAINED_BYTES;
    }
    return own->legs[LEG_SENDING].steps + own->legs[LEG_FLIGHT].steps >= MIN_STEPS
           || c->bytes >= MIN_SUSTAINED_BYTES;
}

static bool has_slow_rate(const case_t *c)
{
    const double share = YARDSTICK_SELF == c->yardstick.kind ? SELF_SHARE : SLOW_SHARE;
    return shows_rate(c) && share * carrying_ns(c) > sound_ns(c);
}

static bool has_slow_latency(const case_t *c)
{
    const yardstick_t *yardstick = &c->link->meter->latency_yardstick;

    /* Flights alone may be long for the program's sake, so they are held only to a like's. */
    return (c->own->segments > 0 || NULL != yardstick->like)
           && c->latency_ns > fmin(SLOW_LATENCY_RATIO * yardstick->value + SLOW_LATENCY_MARGIN_NS,
                                   SLOW_LATENCY_NS);
}

/* Adds the period's evidence to a fault. */
static fault_t *note(const case_t *c, link_part_t part, double lost_ns, unsigned ends)
{
    fault_t *fault = &c->link->faults[part];
    const period_t *own = c->own;

    fault->lost_ns += lost_ns;
    fault->from_ns = 0 == fault->from_ns ? c->from_ns : fault->from_ns;
    fault->to_ns = c->to_ns;
    fault->length_ns += c->length_ns;
    fault->ends |= ends;
    fault->bytes += c->bytes;
    fault->carrying_ns += carrying_ns(c) / c->rivals;
    fault->ports_ns += c->bytes
                       * fmax(ratio(typical_ns(c->leaving), period_bytes(c->leaving)),
                              ratio(typical_ns(c->reaching), period_bytes(c->reaching)));
    fault->sustained_bytes += own->sustained_bytes;
    fault->sustained_ns += own->sustained_ns / c->rivals;
    fault->stalled_ns += c->timeouts_ns;
    fault->segments += own->segments;
    fault->retransmits += own->retransmits;
    fault->rtt_sum_ns += own->rtt_sum_ns;
    fault->foreign_bytes += c->length_ns * others_rate(c);
    fault->drops += c->reaching->drops;
    fault->errors += c->reaching->errors;
    fault->port_waits += c->leaving->port_waits;
    fault->senders = fmax(fault->senders, ratio(c->reaching->links_busy_ns, busy_ns(c->reaching)));
    fault->unsampled |= c->leaving->foreign_known_ns <= 0 && c->reaching->foreign_known_ns <= 0;
    if (lost_ns >= fault->worst_ns) {
        fault->worst_ns = lost_ns;
        fault->worst_from_ns = c->from_ns;
        fault->rate_yardstick = c->yardstick;
        fault->latency_yardstick = c->link->meter->latency_yardstick;
    }
    return fault;
}

/* What a period lost, while it is being given its causes. */
typedef struct {
    double by_rate_ns;  /* Steady progress was slower than the yardstick. */
    double by_delay_ns; /* The latency was too high. */
    double unsteady_ns;
} excess_t;

/*
 * A full queue drops packets too. Those of the sender's own host are counted there, and those of a
 * bottleneck further on cannot be told from a fault.
 */
static double faulty_retransmits(const case_t *c, bool is_bottleneck, bool at_home)
{
    if (is_bottleneck && !at_home && has_queue(c)) {
        return 0;
    }
    return fmax(c->own->retransmits - (is_bottleneck ? c->leaving->drops : 0), 0);
}

/* Returns what it took of `*ns`. */
static double take_up_to(double *ns, double *most_ns)
{
    const double taken_ns = fmin(*ns, *most_ns);

    *ns -= taken_ns;
    *most_ns -= taken_ns;
    return taken_ns;
}

/*
 * TCP also sends again what was only reordered, or late through a host without a core. So short of
 * a timeout, only steps that crawled while both ends had their cores are put down to loss.
 */
static double crawling_ns(const case_t *c)
{
    double ns = -c->timeouts_ns - c->coreless_ns;

    for (leg_t leg = 0; leg < LEGS; leg++) {
        const gauge_t *gauge = &c->own->legs[leg];
        for (int i = 0; i < RATE_CLASSES; i++) {
            ns += c->rivals * gauge->bytes[i] < CRAWLING_SHARE * c->yardstick.value * gauge->ns[i]
                      ? gauge->ns[i]
                      : 0;
        }
    }
    return fmax(ns, 0);
}

static void take_loss(const case_t *c, excess_t *excess, bool is_bottleneck, bool at_home)
{
    const double retransmits = faulty_retransmits(c, is_bottleneck, at_home);
    /* RDMA sends again unseen, so its port's errors stand in. */
    const bool by_errors
        = c->own->segments <= 0 && c->reaching->errors + c->back_reaching->errors > 0;
    /* A queue keeps a link busy through a repair, and shows that no small window holds it back. */
    double most_ns = by_errors                       ? INFINITY
                     : is_bottleneck && has_queue(c) ? 0
                                                     : repairs_ns(c, retransmits);
    const double share
        = c->own->retransmits > 0 ? retransmits / c->own->retransmits : !is_bottleneck;
    double lost_ns = share * c->timeouts_ns;

    excess->unsteady_ns += c->timeouts_ns - lost_ns;
    if (retransmits + lost_ns <= 0 && !by_errors) {
        return;
    }
    double hiccups_ns = by_errors ? INFINITY : fmin(most_ns, crawling_ns(c));
    const double taken_ns = take_up_to(&excess->unsteady_ns, &hiccups_ns);
    most_ns -= taken_ns;
    lost_ns += taken_ns;
    lost_ns += take_up_to(&excess->by_rate_ns, &most_ns);
    c->link->faults[LINK_LOSS].unexplained += retransmits;
    note(c, LINK_LOSS, lost_ns,
         (c->reaching->errors + c->reaching->drops >= fmax(retransmits / 2, 1) ? END_TO : 0)
             | (by_errors && c->back_reaching->errors > 0 ? END_FROM : 0));
}

static void take_all(excess_t *excess, double *lost_ns)
{
    *lost_ns += excess->by_rate_ns + excess->by_delay_ns + excess->unsteady_ns;
    *excess = (excess_t){0};
}

/* A slow link that others use too would be faster without them, by their share of it. */
static void take_slowness(const case_t *c, excess_t *excess, bool at_home)
{
    const double rate = ratio(c->rivals * c->bytes, carrying_ns(c));
    const double others = others_rate(c);
    const unsigned ends
        = shared_ends(c, fmax(NOTABLE_SHARE * c->yardstick.value, RIVAL_SHARE * rate));
    const double delayed_ns = excess->by_delay_ns;
    const bool by_rate = excess->by_rate_ns > 0;
    double lost_ns = 0;

    if (!by_rate) {
        lost_ns = delayed_ns;
    } else {
        take_all(excess, &lost_ns);
    }
    if (by_rate && 0 != ends) {
        note(c, LINK_FOREIGN, lost_ns * others / (others + rate), ends);
        lost_ns *= rate / (others + rate);
    }
    /* A port that waits for credit now, and was fast at another time, shares the fabric. */
    const bool congested
        = c->leaving->port_waits > 0 && rate < SLOW_SHARE * c->link->meter->best_rate;
    fault_t *fault
        = note(c, congested ? LINK_FOREIGN : LINK_SLOW, lost_ns, at_home && by_rate ? END_FROM : 0);
    fault->delayed_ns += fmin(delayed_ns, lost_ns);
    fault->latency_ns = fmax(fault->latency_ns, c->latency_ns);
}

/* A port that the job and others fill together shows that it can carry its speed. */
static yardstick_t yardstick_of(const case_t *c)
{
    const meter_t *meter = c->link->meter;
    const double port
        = fmax(timed_links_port_rate(c->link->from), timed_links_port_rate(c->link->to));
    const double others = others_rate(c);
    yardstick_t yardstick = meter->rate_yardstick;

    if (SELF_SHARE * meter->best_rate > SLOW_SHARE * yardstick.value) {
        yardstick = (yardstick_t){YARDSTICK_SELF, meter->best_rate, NULL};
    }
    if (port > yardstick.value && others >= FILLING_SHARE * port
        && others + ratio(c->bytes, c->own->legs[LEG_SENDING].busy_ns) >= FULL_SHARE * port) {
        yardstick = (yardstick_t){YARDSTICK_PORT, port, NULL};
    }
    return yardstick;
}

static unsigned filled_ends(const case_t *c)
{
    return shared_ends(c, FILLING_SHARE * c->yardstick.value);
}

/* Whether others fill the reverse link, which has this one's acknowledgements. */
static bool is_back_filled(const case_t *c)
{
    case_t back = {.link = c->reverse,
                   .own = c->back,
                   .leaving = c->back_leaving,
                   .reaching = c->back_reaching,
                   .length_ns = c->length_ns,
                   .bytes = period_bytes(c->back)};

    if (NULL == back.link) {
        return false;
    }
    back.yardstick = yardstick_of(&back);
    return 0 != filled_ends(&back);
}

static void judge_case(case_t *c)
{
    link_t *link = c->link;
    const unsigned filled = filled_ends(c);
    const double trips = c->own->trips + 2 * c->own->handshakes;
    const bool is_slow = has_slow_rate(c);
    const bool at_home = 0 != filled ? 0 != (filled & END_FROM) : is_held_at_home(c);
    excess_t excess = {
        .by_rate_ns = is_slow || 0 != filled ? fmax(carrying_ns(c) - sound_ns(c), 0) : 0,
        .by_delay_ns
        = has_slow_latency(c) ? trips * (c->latency_ns - link->meter->latency_yardstick.value) : 0,
        .unsteady_ns = unsteady_ns(c)};

    link->carrying_ns += fmin(carrying_ns(c), sound_ns(c));
    link->time_ns += carrying_ns(c) + c->timeouts_ns + excess.unsteady_ns + trips * c->latency_ns;
    take_loss(c, &excess, is_slow || 0 != filled, at_home);
    if (0 != filled) {
        take_all(&excess, &note(c, LINK_FOREIGN, 0, filled)->lost_ns);
    } else if (is_back_filled(c)) {
        take_all(&excess, &link->faults[LINK_FOREIGN].echo_ns);
    } else if (excess.by_rate_ns + excess.by_delay_ns > 0) {
        take_slowness(c, &excess, at_home);
    }
}

static starvation_t starved_share(starved_t *starved, const host_t *host, size_t index)
{
    return NULL == host ? (starvation_t){0} : starved[host->pub.index][index];
}

static case_t case_of(const analysis_t *analysis, link_t *link, starved_t *starved, size_t index)
{
    const link_t *leaving = NULL == link->from ? NULL : link->from->leaving;
    const link_t *reaching = NULL == link->to ? NULL : link->to->reaching;
    const int64_t from_ns = analysis->pub.since_ns + (int64_t) index * analysis->link_period_ns;
    case_t c = {.link = link,
                .reverse = timed_links_reverse(analysis, link),
                .own = period_of(link, index),
                .back = period_of(timed_links_reverse(analysis, link), index),
                .leaving = period_of(leaving, index),
                .reaching = period_of(reaching, index),
                .back_leaving = period_of(NULL == link->to ? NULL : link->to->leaving, index),
                .back_reaching = period_of(NULL == link->from ? NULL : link->from->reaching, index),
                .from_ns = MAX(from_ns, analysis->pub.first_ns),
                .to_ns = MIN(from_ns + analysis->link_period_ns, analysis->pub.last_ns),
                .latency_ns = timed_links_latency_ns(analysis, link, index)};

    c.length_ns = (double) MAX(c.to_ns - c.from_ns, 1);
    c.was_resending = c.own->retransmits + (index > 0 ? c.own[-1].retransmits : 0) > 0;
    c.bytes = period_bytes(c.own);
    c.rtt_ns = ratio(c.own->rtt_sum_ns, c.own->segments);
    c.rivals = fmax(rivals_in(&c, leaving, c.leaving), rivals_in(&c, reaching, c.reaching));
    c.yardstick = yardstick_of(&c);
    time_legs(
        &c,
        starved_share(starved, NULL == link->from ? NULL : (host_t *) link->from->pub.host, index),
        starved_share(starved, link->peer, index));
    steady_leg(&c, LEG_SENDING);
    steady_leg(&c, LEG_FLIGHT);
    return c;
}

static int by_value(const void *left, const void *right)
{
    const double first = *(const double *) left;
    const double second = *(const double *) right;
    return (first > second) - (first < second);
}

/*
 * A pool's pace may be set by its far ends, as all senders' is by the root of a gather. So it is
 * held only to the median of the pools that face the same way, in the same period.
 */
static void judge_pools(analysis_t *analysis, starved_t *starved, size_t index, bool leaving,
                        double *rates)
{
    size_t count = 0;

    EACH_LINK (link, analysis) {
        if (link->overflow && leaving == (NULL != link->from)) {
            const case_t c = case_of(analysis, link, starved, index);
            rates[count] = ratio(c.bytes, busy_ns(c.own));
            count += rates[count] > 0;
        }
    }
    qsort(rates, count, sizeof(*rates), by_value);
    EACH_LINK (link, analysis) {
        if (count > 0 && link->overflow && leaving == (NULL != link->from)) {
            case_t c = case_of(analysis, link, starved, index);
            c.yardstick = (yardstick_t){YARDSTICK_HOSTS, rates[(count - 1) / 2], NULL};
            judge_case(&c);
        }
    }
}

static void find_starved(const analysis_t *analysis, starved_t *starved)
{
    for (size_t i = 0; i < PERIODS; i++) {
        const int64_t from_ns = analysis->pub.since_ns + (int64_t) i * analysis->link_period_ns;
        EACH_RANK (rank, analysis) {
            starvation_t *most = &starved[rank->pub.host->index][i];
            cpu_shares_t shares;
            if (timed_health_cpu(analysis, rank, from_ns, from_ns + analysis->link_period_ns,
                                 &shares)) {
                const double lost = shares.waiting + fmax(shares.stolen, 0);
                most->of_period = fmax(most->of_period, lost);
                most->of_wanted = fmax(most->of_wanted, ratio(lost, lost + shares.running));
            }
        }
    }
}

/* A fault that is far worse in the other direction has its cause there. */
static void find_echoes(const analysis_t *analysis, link_t *link)
{
    const link_t *back = timed_links_reverse(analysis, link);
    fault_t *loss = &link->faults[LINK_LOSS];
    fault_t *slow = &link->faults[LINK_SLOW];

    if (NULL == back) {
        return;
    }
    const fault_t *back_slow = &back->faults[LINK_SLOW];
    if (back->faults[LINK_LOSS].lost_ns > 0
        && ratio((double) back->retransmits, (double) back->segments)
               > ECHO_RATIO * ratio((double) link->retransmits, (double) link->segments)) {
        *loss = (fault_t){.echo_ns = loss->lost_ns};
    }
    if (back_slow->lost_ns > ECHO_RATIO * slow->lost_ns
        && ratio(slow->bytes, slow->carrying_ns)
               > ECHO_RATIO * ratio(back_slow->bytes, back_slow->carrying_ns)) {
        *slow = (fault_t){.echo_ns = slow->lost_ns};
    }
    /* Acknowledgements that lie in a slow link's queue hold this one to about that one's pace. */
    if (is_faulty(back, LINK_SLOW) && 0 == slow->lost_ns && 2 * link->rtt_ns >= back->rtt_ns
        && back->rtt_ns > 0) {
        const double sound = ratio((double) link->bytes, back_slow->rate_yardstick.value);
        slow->echo_ns = fmax(slow->echo_ns, fmin(link->carrying_ns - sound, back_slow->lost_ns));
    }
}

/* A rail's gaps show only when the job had nothing to send or to receive. */
static void find_occupied(const analysis_t *analysis, rail_t *rail)
{
    const link_t *const pools[] = {rail->leaving, rail->reaching};

    for (size_t i = 0; i < PERIODS; i++) {
        double occupied_ns = 0;
        for (size_t side = 0; side < 2; side++) {
            const period_t *period = period_of(pools[side], i);
            const double rate
                = NULL == pools[side]
                      ? 1
                      : fmax(fmax(timed_links_port_rate(rail), pools[side]->rate), FLOOR_RATE);
            occupied_ns
                = fmax(occupied_ns, period->foreign_bytes / rate
                                        + (period->retransmits > 0 ? period->tcp_busy_ns : 0));
        }
        rail->occupied_ns += fmin(occupied_ns, (double) analysis->link_period_ns);
    }
}

static bool has_traffic(const analysis_t *analysis, const link_t *link, size_t index)
{
    return busy_ns(period_of(link, index)) > 0
           || busy_ns(period_of(timed_links_reverse(analysis, link), index)) > 0;
}

static void judge_links(analysis_t *analysis, starved_t *starved, double *rates)
{
    find_starved(analysis, starved);
    EACH_LINK (link, analysis) {
        set_paces(link->meter);
        if (NULL != link->from && NULL != link->peer) {
            add_to_pool(link->from->leaving, link);
        }
        if (NULL != link->from && NULL != link->to) {
            add_to_pool(link->to->reaching, link);
        }
    }
    for (size_t i = 0; i < PERIODS; i++) {
        EACH_LINK (link, analysis) {
            if (NULL != link->from && NULL != link->peer && has_traffic(analysis, link, i)) {
                case_t c = case_of(analysis, link, starved, i);
                judge_case(&c);
            }
        }
        judge_pools(analysis, starved, i, true, rates);
        judge_pools(analysis, starved, i, false, rates);
    }
    EACH_LINK (link, analysis) {
        find_echoes(analysis, link);
    }
    EACH_HOST (host, analysis) {
        EACH_RAIL (rail, host) {
            find_occupied(analysis, rail);
        }
    }
}

void timed_links_finish(analysis_t *analysis)
{
    if (0 == analysis->link_count) {
        return;
    }
    starved_t *starved = calloc(analysis->pub.host_count, sizeof(*starved));
    double *rates = calloc(analysis->link_count, sizeof(*rates));

    timed_links_settle(analysis);
    if (allocated(analysis, NULL != starved && NULL != rates) && !analysis->out_of_memory) {
        timed_links_set_yardsticks(analysis);
    }
    if (NULL != starved && NULL != rates && !analysis->out_of_memory) {
        judge_links(analysis, starved, rates);
        timed_links_split_costs(analysis);
    }
    free(rates);
    free(starved);
}
