/* Ranks waited for others that were still at work: for their messages, or in collectives. */
#include "../evidence.h"

/* For the call in which the ranks waited. */
static const char *advice_on_waiting(const timed_call_group_t *group)
{
    if (is_call_of(group, "MPI_Sendrecv")) {
        return "`MPI_Sendrecv` waits for the other rank at once. Begin the exchange earlier with "
               "nonblocking calls, and finish it after the work that does not need its data.";
    }
    if (is_call_of(group, "MPI_Wait") || is_call_of(group, "MPI_Test")) {
        return "Do the work that does not need the message before you wait for it.";
    }
    if (is_call_of(group, "MPI_Recv") || is_call_of(group, "MPI_Mrecv")) {
        return "Post the receive with `MPI_Irecv`, and work on what does not need it before "
               "`MPI_Wait`.";
    }
    return "Do other work until the message has come.";
}

static void find_late_sender(analysis_t *analysis)
{
    const loss_t loss = timed_evidence_loss(analysis, TIMED_CAUSE_LATE_SENDER);

    if (0 == loss.victims.count) {
        return;
    }
    draft_t draft = timed_evidence_draft_wait(analysis, &loss,
                                              "waiting for messages that had not been sent yet",
                                              "was the late sender for");
    timed_finding_advise(&draft, "Give the late rank less to do, or let it send before it does the "
                                 "rest of its work.");
    timed_finding_advise(&draft,
                         advice_on_waiting(timed_evidence_worst_group(analysis, loss.cause)));
    timed_finding_advise(&draft, "If the waiting rank only hands out work, this is expected.");
    timed_finding_submit(&draft);
}

static void find_late_collective(analysis_t *analysis)
{
    const loss_t loss = timed_evidence_loss(analysis, TIMED_CAUSE_LATE_COLLECTIVE);

    if (0 == loss.victims.count) {
        return;
    }
    draft_t draft = timed_evidence_draft_wait(
        analysis, &loss, "in collectives, waiting for ranks that had not reached them",
        "came late for");
    timed_finding_advise(&draft, "The work is uneven: give the late rank less, or see whether its "
                                 "core is slower or shared.");
    const timed_call_group_t *group = timed_evidence_worst_group(analysis, loss.cause);
    if (is_call_of(group, "MPI_Comm_") || is_call_of(group, "MPI_Win_")
        || is_call_of(group, "MPI_File_")) {
        timed_finding_advise(&draft, "This call waits for all of its ranks. Make it less often, or "
                                     "where the ranks are in step anyway.");
    } else {
        timed_finding_advise(&draft, "Drop barriers that order nothing, and overlap the rest with "
                                     "work, as `MPI_Iallreduce` allows.");
    }
    timed_finding_submit(&draft);
}

static void find(analysis_t *analysis)
{
    find_late_sender(analysis);
    find_late_collective(analysis);
}

const timed_finder_t timed_imbalance_finder = {.kind = "imbalance", .find = find};
