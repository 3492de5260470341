/* Bytes that are not the job's hold its own up. */
#include "../links_findings.h"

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
    timed_finding_advise(draft, "See what else uses the rail (`ss -tip`, `iftop`): another job, a "
                                "backup, or this job's own files. Move it, or limit its rate.");
    timed_finding_advise(draft, "If it is a copy of yours, `ompi-timed copy` sends only while MPI "
                                "leaves the link free.");
}

static void find(analysis_t *analysis)
{
    timed_links_report(analysis, LINK_FOREIGN, describe);
}

const timed_finder_t timed_foreign_traffic_finder = {.kind = "foreign-traffic", .find = find};
