/* Waiting for bytes to cross the network set the pace. */
#include "../evidence.h"

#define SMALL_BYTES 4096

/* Whether most of the time on the network's wires was that of small messages. */
static bool is_mostly_small(const analysis_t *analysis)
{
    double balance_ns = 0;

    for (int index = 0; index < TIMED_SIZE_CLASSES; index++) {
        const timed_size_class_t *size = &analysis->pub.sizes[true][index];
        const double wire_ns = size->phases_ns[TIMED_PHASE_WIRE];
        balance_ns += size->limit_bytes <= SMALL_BYTES ? wire_ns : -wire_ns;
    }
    return balance_ns > 0;
}

static void find(analysis_t *analysis)
{
    const loss_t loss = timed_evidence_loss(analysis, TIMED_CAUSE_TRANSFER);

    if (0 == loss.victims.count) {
        return;
    }
    draft_t draft = NOTE(analysis, loss.lost_ns,
                         "Rank {} spent {}, {} of the run, waiting for bytes to cross the network.",
                         NUMBER(loss.victim->pub.row.rank), DURATION(loss.lost_ns),
                         SHARE(loss.lost_ns, run_span_ns(analysis)));
    timed_evidence_of_victims(&draft, &loss);
    timed_evidence_of_group(&draft, &loss);
    if (is_mostly_small(analysis)) {
        EVIDENCE(&draft, "Most of the time on the wire is that of messages of 4 KiB or less, so "
                         "latency counts for more than bandwidth.");
        timed_finding_advise(&draft, "Send fewer, larger messages, and merge reductions.");
    } else {
        EVIDENCE(&draft, "Most of the time on the wire is that of messages over 4 KiB, so "
                         "bandwidth counts for more than latency.");
        timed_finding_advise(&draft,
                             "Overlap transfers with work, using `MPI_Isend` and `MPI_Irecv`.");
    }
    timed_finding_advise(&draft, "Place ranks that talk most on one host: the matrix shows which "
                                 "they are, and `--map-by` moves them.");
    timed_finding_submit(&draft);
}

const timed_finder_t timed_network_bound_finder = {.kind = "network-bound", .find = find};
