/* A link has less rate or more latency than a sound one, with no loss or sharing to explain it. */
#include "../links_findings.h"

/* So few bytes in a backlog give the rate less well than all bytes do. */
#define MIN_SUSTAINED_SHARE 0.05

static void name_like(draft_t *draft, const yardstick_t *yardstick, timed_figure_t figure)
{
    const link_t *like = yardstick->like;

    switch (yardstick->kind) {
    case YARDSTICK_REVERSE:
        EVIDENCE(draft, "The measure is its other direction, with {}.", figure);
        break;
    case YARDSTICK_TWIN:
        EVIDENCE(draft, "The measure is {} between the same hosts, with {}.",
                 TEXT(like->from->pub.name), figure);
        break;
    case YARDSTICK_HOSTS:
        EVIDENCE(draft, "The measure is the median of the other hosts' links, {}.", figure);
        break;
    case YARDSTICK_SELF:
        EVIDENCE(draft, "The measure is the same link at its best, with {}.", figure);
        break;
    case YARDSTICK_OTHER_END:
        EVIDENCE(draft, "The measure is {}, which the port at its other end would allow.", figure);
        break;
    case YARDSTICK_PORT:
        EVIDENCE(draft, "The measure is {}, which one connection gets from a port of its speed.",
                 figure);
        break;
    default:
        EVIDENCE(draft,
                 "The measure is Gigabit Ethernet's {}, which any cluster's link should match.",
                 figure);
    }
}

/* Returns whether the port negotiated less than the yardstick. */
static bool name_speed(draft_t *draft, const rail_t *rail, const fault_t *fault)
{
    const double rate = timed_links_port_rate(rail);

    if (0 == rate || rate >= SLOW_SHARE * fault->rate_yardstick.value) {
        return false;
    }
    EVIDENCE(draft, "{} of {} negotiated only {}.", TEXT(rail->pub.name),
             TEXT(rail->pub.host->name), RATE((double) rail->pub.speed / 1e9));
    return true;
}

static void describe_rate(draft_t *draft, const place_t *place)
{
    const fault_t *fault = place->fault;
    double rate
        = share_of(fault->bytes, MAX(fault->carrying_ns, place->is_port ? fault->ports_ns : 0));
    const rail_t *from = place->worst->from;
    const bool is_limited
        = NULL != from && from->limit > 0 && from->limit < SLOW_SHARE * fault->rate_yardstick.value;

    /* A shaper's bursts flatter the mean. */
    rate = is_limited ? MIN(rate, from->limit) : rate;
    if (fault->sustained_ns > 0 && fault->sustained_bytes >= MIN_SUSTAINED_SHARE * fault->bytes) {
        rate = MIN(rate, fault->sustained_bytes / fault->sustained_ns);
    }

    draft->pub.headline = SENTENCE(PLACE_FORMAT " is slow: it carried {}, and should carry {}.",
                                   PLACE(place), RATE(rate), RATE(fault->rate_yardstick.value));
    name_like(draft, &fault->rate_yardstick, RATE(fault->rate_yardstick.value));
    if (is_limited) {
        EVIDENCE(draft, "{} of {} has a rate limit of {}.", TEXT(from->pub.name),
                 TEXT(from->pub.host->name), RATE(from->limit));
        timed_finding_advise(draft, "Raise or remove that limit: `tc qdisc show` has it as `tbf`.");
    } else if (name_speed(draft, place->worst->from, fault)
               || name_speed(draft, place->worst->to, fault)) {
        timed_finding_advise(draft, "Reseat or replace that port's cable, and check the speed that "
                                    "its switch port is set to.");
    } else {
        timed_finding_advise(draft,
                             "Check the speed of each port on the way (`ethtool`, `ibstat`), "
                             "and look for a rate limit (`tc qdisc`).");
    }
    if (YARDSTICK_TWIN == fault->rate_yardstick.kind) {
        timed_finding_advise(draft, "Meanwhile, `--mca btl_timed_rails measured` splits messages "
                                    "by what each rail delivers.");
    }
}

static void describe_latency(draft_t *draft, const place_t *place)
{
    const fault_t *fault = place->fault;

    draft->pub.headline = SENTENCE(
        PLACE_FORMAT " is slow: its latency is {}, and should be about {}.", PLACE(place),
        DURATION(fault->latency_ns), DURATION(fault->latency_yardstick.value));
    name_like(draft, &fault->latency_yardstick, DURATION(fault->latency_yardstick.value));
    timed_finding_advise(draft,
                         "Check the route (`traceroute`) for a detour, a router or a tunnel, "
                         "and choose hosts on one switch.");
}

static void describe(draft_t *draft, const place_t *place)
{
    const fault_t *fault = place->fault;
    const rail_t *from = place->worst->from;

    if (2 * fault->delayed_ns > fault->lost_ns) {
        describe_latency(draft, place);
    } else {
        describe_rate(draft, place);
    }
    if (fault->port_waits > 0) {
        EVIDENCE(draft, "Its RDMA port waited for credit, so the bottleneck lies beyond it, and "
                        "may be other jobs' traffic.");
    } else if (fault->unsampled) {
        EVIDENCE(draft, "{} could not be counted, and may be what slows it.",
                 TEXT(place->worst->sampled || (NULL != from && from->counts_errors)
                          ? "Other programs' traffic"
                          : "Lost packets or other programs' traffic"));
    } else if (fault->retransmits >= 1 && 0 == place->worst->faults[LINK_LOSS].retransmits) {
        EVIDENCE(draft, "TCP sent {} of its segments again, as it does when a queue overflows.",
                 SHARE(fault->retransmits, fault->segments));
    }
}

static void find(analysis_t *analysis)
{
    timed_links_report(analysis, LINK_SLOW, describe);
}

const timed_finder_t timed_slow_link_finder = {.kind = "slow-link", .find = find};
