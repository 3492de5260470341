/* Large or synchronous sends waited for their receiver to answer. */
#include "../evidence.h"

static const char *advice_on_limit(const char *pml)
{
    if (0 == strcmp("ob1", pml)) {
        return "For messages just over the limit, raise the BTL's eager limit, such as `--mca "
               "btl_tcp_eager_limit`.";
    }
    return 0 == strcmp("ucx", pml)
               ? "For messages just over UCX's eager limit, raise `UCX_RNDV_THRESH`."
               : "For messages just over the network library's eager limit, raise that limit.";
}

/* For the call in which the senders waited. */
static void advise_on_call(draft_t *draft, const timed_call_group_t *group)
{
    if (is_call_of(group, "MPI_Sendrecv")) {
        timed_finding_advise(draft, "A large `MPI_Sendrecv` cannot finish until the rank that it "
                                    "sends to is in MPI. Give that rank less to do before it.");
        timed_finding_advise(draft, "Or begin the exchange earlier with nonblocking calls, and "
                                    "finish it only when the buffers are needed.");
        return;
    }
    timed_finding_advise(draft, "A large or synchronous send cannot finish until its receiver "
                                "answers, from inside MPI. Post the receive earlier, and call "
                                "`MPI_Test` now and then during long work.");
    timed_finding_advise(
        draft,
        is_call_of(group, "MPI_Wait") || is_call_of(group, "MPI_Test")
            ? "Wait for the send only when its buffer is needed again."
            : "Send with `MPI_Isend`, and wait for it only when the buffer is needed again.");
}

static void find(analysis_t *analysis)
{
    const loss_t loss = timed_evidence_loss(analysis, TIMED_CAUSE_LATE_RECEIVER);

    if (0 == loss.victims.count) {
        return;
    }
    draft_t draft = timed_evidence_draft_wait(
        analysis, &loss, "in sends whose receiver was not ready", "was the late receiver for");
    advise_on_call(&draft, timed_evidence_worst_group(analysis, loss.cause));
    timed_finding_advise(&draft, advice_on_limit(loss.victim->pub.row.pml));
    timed_finding_submit(&draft);
}

const timed_finder_t timed_late_receiver_finder = {.kind = "late-receiver", .find = find};
