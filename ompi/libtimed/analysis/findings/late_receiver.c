/* Sends waited for their receiver, though the senders needed nothing from it. */
#include "../evidence.h"

/* Between these, a higher eager limit is a remedy. A smaller send that waits is synchronous. */
#define MIN_LIMIT_BYTES 1024
#define NEAR_EAGER_BYTES (256 << 10)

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

static bool is_late(const analysis_t *analysis, const rank_t *rank)
{
    (void) analysis;
    return rank->blame.late;
}

/* The call that its work came before. */
static const timed_call_group_t *late_group(const analysis_t *analysis, const rank_t *rank)
{
    const stint_t *stints = rank->blame.stints;
    size_t worst = 0;

    for (size_t i = 1; i < rank->blame.stint_count; i++) {
        if (rank->blame.sink ? stints[i].work_ns > stints[worst].work_ns
                             : stints[i].held_ns > stints[worst].held_ns) {
            worst = i;
        }
    }
    return group_at_place(analysis, worst);
}

static bool is_wait(const timed_call_group_t *group)
{
    return is_call_of(group, "MPI_Wait") || is_call_of(group, "MPI_Test");
}

static void advise(draft_t *draft, const timed_call_group_t *late, const char *pml)
{
    const wait_t *longest = &draft->analysis->longest[TIMED_CAUSE_LATE_RECEIVER];
    const timed_call_group_t *send
        = timed_evidence_waiting_group(draft->analysis, WAITS_FOR(LATE_RECEIVER));

    timed_finding_advise(
        draft, is_wait(late) ? "A receiver answers only from inside MPI: let it call `MPI_Test` "
                               "now and then as it works."
                             : "Receive before the work, or post `MPI_Irecv` before it and call "
                               "`MPI_Test` now and then: a receiver answers only from inside MPI.");
    timed_finding_advise(
        draft,
        NULL != send && is_wait(send)
            ? "Wait for the send only when its buffer is needed again."
            : "Send with `MPI_Isend`, and wait for it only when the buffer is needed again.");
    if (NULL != send && !is_call_of(send, "MPI_Ssend") && TIMED_PROTOCOL_EAGER != longest->protocol
        && longest->bytes <= NEAR_EAGER_BYTES && longest->bytes > MIN_LIMIT_BYTES) {
        timed_finding_advise(draft, advice_on_limit(pml));
    }
}

static void explain_sends(draft_t *draft, const timed_call_group_t *late, const rank_t *victim)
{
    EVIDENCE(draft, "Rank {} waited {} in sends, though it needed nothing from the receiver.",
             NUMBER(victim->pub.row.rank), DURATION(victim->blame.kept_ns));
    timed_evidence_of_longest(draft, TIMED_CAUSE_LATE_RECEIVER);
    if (TIMED_PROTOCOL_EAGER == draft->analysis->longest[TIMED_CAUSE_LATE_RECEIVER].protocol) {
        EVIDENCE(draft,
                 "Over shared memory even a small send can wait until its receiver is in MPI.");
    }
    advise(draft, late, victim->pub.row.pml);
}

static void explain_sink(draft_t *draft, const rank_t *sink)
{
    EVIDENCE(draft, "It worked for {} while messages waited for it to call their receive.",
             DURATION(sink->blame.unread_ns));
    EVIDENCE(
        draft,
        "Buffers took them, so the senders waited at the end of the run and not in their sends.");
    timed_evidence_show(draft, sink->pub.row.rank, sink->blame.longest_work.from_ns,
                        sink->blame.longest_work.to_ns);
    timed_finding_advise(draft, "The receiver sets the pace: give it less to do between receives, "
                                "or share the messages among more ranks.");
}

static void find(analysis_t *analysis)
{
    const int64_t cost_ns = blame_cost_ns(analysis, BLAME_LATE_RECEIVER);
    const rank_t *worst = MOST(analysis, blame.held_ns);
    const rank_t *victim = MOST(analysis, blame.kept_ns);

    if (NULL == worst || 0 == worst->blame.stint_count
        || !timed_evidence_is_problem(analysis, cost_ns)) {
        return;
    }
    const timed_call_group_t *late = late_group(analysis, worst);
    draft_t draft = PROBLEM(
        analysis, cost_ns,
        "Rank {} comes late to {}{}. That held up its senders for {}, {} of the run.",
        NUMBER(worst->pub.row.rank), TEXT(late->call), SITE(late), COST(analysis, cost_ns));
    const timed_ranks_t ranks = timed_evidence_blame_ranks(&draft, worst, is_late);

    BLAME_SITE(&draft, late);
    if (worst->blame.sink || NULL == victim) {
        explain_sink(&draft, worst);
    } else {
        explain_sends(&draft, late, victim);
    }
    if (ranks.count > 1) {
        EVIDENCE(&draft, "The late receivers are {}.", RANKS(ranks));
    }
    timed_evidence_of_no_samples(&draft, worst);
    timed_finding_submit(&draft);
}

const timed_finder_t timed_late_receiver_finder = {.kind = "late-receiver", .find = find};
