/* Bytes that are not the job's hold its own up. */
#include "../links_findings.h"

/* Totals do not show what others' bytes cost. They are noted from this share of the job's own, */
#define NOTED_SHARE 0.25
/* and from 8 Mbit/s over the whole run. */
#define NOTED_BYTES_PER_NS 0.001

static void advise(draft_t *draft)
{
    timed_finding_advise(draft, "See what else uses the rail (`ss -tip`, `iftop`): another job, a "
                                "backup, or this job's own files. Move it, or limit its rate.");
}

static void describe(draft_t *draft, const place_t *place)
{
    const fault_t *fault = place->fault;

    if (0 == fault->ends) {
        draft->pub.headline
            = SENTENCE(PLACE_FORMAT " is shared: the fabric was congested, and it "
                                    "fell to {}.",
                       PLACE(place), RATE(share_of(fault->bytes, fault->carrying_ns)));
        EVIDENCE(draft, "Its RDMA port waited for credit then, and at other times it was fast.");
        EVIDENCE(draft, "Whose bytes filled the switches cannot be seen from the hosts. They may "
                        "be this job's own.");
        timed_finding_advise(draft, "Ask for hosts under one switch, or for adaptive routing.");
        return;
    }
    draft->pub.headline
        = SENTENCE(PLACE_FORMAT " is shared: {} of other traffic held up the job's messages.",
                   PLACE(place), RATE(share_of(fault->foreign_bytes, fault->length_ns)));
    EVIDENCE(draft, "It carried {} that were not this job's MPI traffic, beside the job's {}.",
             BYTES(fault->foreign_bytes), BYTES(fault->bytes));
    if (fault->rtt_sum_ns > 0) {
        EVIDENCE(draft, "The job's round trips took {} meanwhile.",
                 DURATION(share_of(fault->rtt_sum_ns, fault->segments)));
    }
    advise(draft);
    timed_finding_advise(draft, "If it is a copy of yours, `ompi-timed copy` sends only while MPI "
                                "leaves the link free.");
}

static void find(analysis_t *analysis)
{
    timed_links_report(analysis, LINK_FOREIGN, describe);
}

static void find_in_totals(analysis_t *analysis)
{
    const timed_rail_t *worst = NULL;
    double most_bytes = NOTED_BYTES_PER_NS * run_span_ns(analysis);

    EACH_HOST (host, analysis) {
        EACH_RAIL (rail, host) {
            const timed_health_t *health = &rail->pub.health;
            if (rail->pub.network && health->sent_bytes > 0
                && (double) health->foreign_bytes > most_bytes
                && (double) health->foreign_bytes >= NOTED_SHARE * (double) health->sent_bytes) {
                worst = &rail->pub;
                most_bytes = (double) health->foreign_bytes;
            }
        }
    }
    if (NULL == worst) {
        return;
    }
    draft_t draft = NOTE(analysis, 0,
                         "{} of {} carried {} that were not this job's MPI traffic. Totals do not "
                         "show whether that held the job up.",
                         TEXT(worst->name), TEXT(worst->host->name), BYTES(most_bytes));

    timed_finding_blame_rail(&draft, worst);
    EVIDENCE(&draft, "The job itself sent {} there.", BYTES(worst->health.sent_bytes));
    advise(&draft);
    timed_finding_submit(&draft);
}

const timed_finder_t timed_foreign_traffic_finder
    = {.kind = "foreign-traffic", .find = find, .find_in_totals = find_in_totals};
