/* A link loses packets, and not because it is slow or shared. */
#include "../links_findings.h"

#include <math.h>

/* From this many senders at once, the job itself may overflow the switch's queue. */
#define INCAST_SENDERS 2

/* Totals do not show what a loss cost, so it is noted from this share and number of segments. */
#define NOTED_SHARE 0.005
#define NOTED_RETRANSMITS 20

static void advise(draft_t *draft)
{
    timed_finding_advise(draft, "Find where they are dropped: `ethtool -S` or `perfquery` on both "
                                "hosts, the switch's counters, then any firewall.");
}

static void describe(draft_t *draft, const place_t *place)
{
    const fault_t *fault = place->fault;

    if (fault->retransmits > 0) {
        draft->pub.headline
            = SENTENCE(PLACE_FORMAT " loses packets: TCP sent {} of its segments again.",
                       PLACE(place), SHARE(fault->retransmits, fault->segments));
        EVIDENCE(draft, "That is {}, in the {} in which it lost some.",
                 COUNT(ceil(fault->retransmits), "retransmission"), DURATION(fault->length_ns));
    } else {
        draft->pub.headline = SENTENCE(PLACE_FORMAT " loses packets: its transfers stalled while "
                                                    "a port counted errors.",
                                       PLACE(place));
    }
    if (fault->stalled_ns > 0) {
        EVIDENCE(draft, "Its bytes stood still for {}, waiting for timeouts.",
                 DURATION(fault->stalled_ns));
    }
    if (fault->errors + fault->drops >= 1) {
        EVIDENCE(draft, "The receiving port counted {} and {}.",
                 COUNT(round(fault->errors), "error"),
                 COUNT(round(fault->drops), "dropped packet"));
    }
    if (fault->senders >= INCAST_SENDERS && fault->errors < 1) {
        timed_finding_advise(draft, "Several hosts sent to one at once, which can overflow a "
                                    "switch: turn on flow control or ECN, or let them take turns.");
    }
    advise(draft);
    timed_finding_advise(draft, "Errors mean a bad cable or transceiver. Until it is replaced, run "
                                "on another rail or other hosts.");
}

static void find(analysis_t *analysis)
{
    timed_links_report(analysis, LINK_LOSS, describe);
}

static void find_in_totals(analysis_t *analysis)
{
    const link_t *worst = NULL;
    size_t count = 0;

    EACH_LINK (link, analysis) {
        if (NULL != link->from && is_judged(link) && link->retransmits >= NOTED_RETRANSMITS
            && (double) link->retransmits >= NOTED_SHARE * (double) link->segments) {
            worst = 0 == count++ || link->retransmits > worst->retransmits ? link : worst;
        }
    }
    if (NULL == worst) {
        return;
    }
    const timed_rail_t *rail = &worst->from->pub;
    draft_t draft
        = NOTE(analysis, 0,
               "{} of {} sent {} of its segments to {} again. Totals do not show what "
               "that cost.",
               TEXT(rail->name), TEXT(rail->host->name), SHARE(worst->retransmits, worst->segments),
               TEXT(NULL == worst->peer ? "other hosts" : worst->peer->pub.name));

    timed_finding_blame_rail(&draft, rail);
    EVIDENCE(&draft,
             "That is {}. A faulty link looks like this, and so does a queue that the job itself "
             "overfills.",
             COUNT(worst->retransmits, "retransmission"));
    if (count > 1) {
        EVIDENCE(&draft, "Packets were also lost on {}.", COUNT(count - 1, "other link"));
    }
    advise(&draft);
    timed_finding_submit(&draft);
}

const timed_finder_t timed_packet_loss_finder
    = {.kind = "packet-loss", .find = find, .find_in_totals = find_in_totals};
