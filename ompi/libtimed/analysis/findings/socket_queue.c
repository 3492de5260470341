/* Messages lay in a socket behind other bytes. */
#include "../evidence.h"

static void find(analysis_t *analysis)
{
    const loss_t loss = timed_evidence_loss(analysis, TIMED_CAUSE_SOCKET_QUEUE);

    if (0 == loss.victims.count) {
        return;
    }
    draft_t draft = timed_evidence_draft_wait(
        analysis, &loss, "waiting for messages that sat in socket queues behind other bytes",
        "was at the other end for");
    timed_finding_advise(&draft,
                         "Send small, urgent messages before bulk data, and spread bursts out.");
    timed_finding_advise(&draft, "If other traffic shares the link, move it to another rail, or "
                                 "into the job's gaps with `ompi-timed copy`.");
    timed_finding_advise(&draft, "If the job fills the link by itself, place ranks that talk most "
                                 "on one host, or add a rail.");
    timed_finding_submit(&draft);
}

const timed_finder_t timed_socket_queue_finder = {.kind = "socket-queue", .find = find};
