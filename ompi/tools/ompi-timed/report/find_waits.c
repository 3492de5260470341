/* Findings about the time that ranks lost waiting, by its cause. */
#include "finding.h"
#include "sizes.h"

/* Time in MPI or on the network is no fault, but from this share of the run it sets the pace. */
#define NOTE_SHARE 0.25

#define MAX_ADVICE 3

static const struct {
    const char *kind;
    const char *what;  /* Completes "Rank 1 lost 2 s ...". */
    const char *blame; /* Completes "Rank 0 ... 90 % of it". */
    const char *advice[MAX_ADVICE];
} causes[] = {
    [CAUSE_LATE_SENDER]
    = {"late-sender",
       "waiting for messages that had not been sent yet",
       "was the late sender for",
       {"Give the late rank less to do, or let it send before it does the rest of its work.",
        "Post the receive with `MPI_Irecv`, and work on what does not need it before `MPI_Wait`.",
        "If the waiting rank only hands out work, this is expected."}},
    [CAUSE_LATE_RECEIVER]
    = {"late-receiver",
       "in sends whose receiver was not ready",
       "was the late receiver for",
       {"A large or synchronous send cannot finish until its receiver answers, from inside MPI. "
        "Post the receive earlier, and call `MPI_Test` now and then during long work.",
        "Send with `MPI_Isend`, and wait for it only when the buffer is needed again.",
        "For messages just over the limit, raise the BTL's eager limit, such as "
        "`--mca btl_tcp_eager_limit`."}},
    [CAUSE_LATE_COLLECTIVE]
    = {"late-collective",
       "in collectives, waiting for ranks that had not reached them",
       "came late for",
       {"The work is uneven: give the late rank less, or see whether its core is slower or shared.",
        "Drop barriers that order nothing, and overlap the rest with work, as `MPI_Iallreduce` "
        "allows."}},
    [CAUSE_SOCKET_QUEUE]
    = {"socket-queue",
       "waiting for messages that sat in socket queues behind other bytes",
       "was at the other end for",
       {"Send small, urgent messages before bulk data, and spread bursts out.",
        "If other traffic shares the link, move it to another rail, or into the job's gaps with "
        "`ompi-timed copy`.",
        "If the job fills the link by itself, place ranks that talk most on one host, or add a "
        "rail."}},
    [CAUSE_TRANSFER] = {"network-bound", "waiting for bytes to cross the network", NULL, {NULL}},
};

static void name_site(const run_t *run, json_t *finding, cause_t cause, double total_ns)
{
    const site_t *worst = run->sites[0];

    for (uint32_t i = 1; i < run->site_count; i++) {
        worst = run->sites[i]->lost_ns[cause] > worst->lost_ns[cause] ? run->sites[i] : worst;
    }
    FINDING_EVIDENCE(finding, "%s of it was in %s%s%s.",
                     prose_percent((double) worst->lost_ns[cause], total_ns).text, worst->call,
                     '\0' == *worst->comm ? "" : " on ", worst->comm);
}

static void name_longest(const run_t *run, json_t *finding, cause_t cause)
{
    const wait_t *wait = &run->longest[cause];

    FINDING_EVIDENCE(
        finding, "The longest wait began at %s: rank %d spent %s in %s, for %s %s rank %d.",
        prose_duration((double) (wait->from_ns - run->start_ns)).text, wait->rank,
        prose_duration((double) wait->lost_ns).text, run->sites[wait->site]->call,
        prose_bytes((double) wait->bytes).text, wait->sends ? "to" : "from", wait->peer);
    finding_point(run, finding, wait->from_ns, wait->to_ns, wait->rank);
}

static void advise_on_network(const run_t *run, json_t *finding)
{
    if (sizes_mostly_small(run)) {
        FINDING_EVIDENCE(finding, "Most of the time on the wire is that of messages of 4 KiB or "
                                  "less, so latency counts for more than bandwidth.");
        finding_advise(finding, "Send fewer, larger messages, and merge reductions.");
    } else {
        FINDING_EVIDENCE(finding, "Most of the time on the wire is that of messages over 4 KiB, so "
                                  "bandwidth counts for more than latency.");
        finding_advise(finding, "Overlap transfers with work, using `MPI_Isend` and `MPI_Irecv`.");
    }
    finding_advise(finding, "Place ranks that talk most on one host: the matrix shows which they "
                            "are, and `--map-by` moves them.");
}

static int64_t late_ns(const rank_t *rank)
{
    return rank->lost_ns[CAUSE_LATE_SENDER] + rank->lost_ns[CAUSE_LATE_RECEIVER]
           + rank->lost_ns[CAUSE_LATE_COLLECTIVE];
}

/* One late rank shows in all three ways, so they are weighed together. */
static bool suffers(const run_t *run, const rank_t *rank, cause_t cause)
{
    return is_problem(run, rank->lost_ns[cause])
           || (cause <= CAUSE_LATE_COLLECTIVE && is_problem(run, late_ns(rank))
               && 3 * rank->lost_ns[cause] >= late_ns(rank));
}

/* Returns whether it found anything. */
static bool find_cause(const run_t *run, json_t *list, cause_t cause)
{
    const rank_t *victim = run->ranks;
    const rank_t *culprit = run->ranks;
    const double span_ns = run_span_ns(run);
    numbers_t victims = {0};
    double total_ns = 0;

    EACH_RANK (rank, run) {
        victim = rank->lost_ns[cause] > victim->lost_ns[cause] ? rank : victim;
        culprit = rank->caused_ns[cause] > culprit->caused_ns[cause] ? rank : culprit;
        total_ns += (double) rank->lost_ns[cause];
        if (suffers(run, rank, cause)) {
            numbers_add(&victims, rank->info->rank);
        }
    }
    const double lost_ns = (double) victim->lost_ns[cause];
    if (0 == victims.count || (CAUSE_TRANSFER == cause && lost_ns < NOTE_SHARE * span_ns)) {
        return false;
    }
    json_t *finding = finding_add(
        list, causes[cause].kind, CAUSE_TRANSFER == cause ? LEVEL_NOTE : LEVEL_PROBLEM,
        lost_ns / span_ns,
        prose_json("Rank %d %s %s, %s of the run, %s.", victim->info->rank,
                   CAUSE_TRANSFER == cause ? "spent" : "lost", prose_duration(lost_ns).text,
                   prose_percent(lost_ns, span_ns).text, causes[cause].what));

    FINDING_EVIDENCE(finding,
                     "It mainly affects %s. Over all ranks it comes to %s, or %s of their time.",
                     prose_ranks(&victims).text, prose_duration(total_ns).text,
                     prose_percent(total_ns, span_ns * (double) run->rank_count).text);
    if (CAUSE_TRANSFER == cause) {
        advise_on_network(run, finding);
        return true;
    }
    FINDING_EVIDENCE(finding, "Rank %d, on %s, %s %s of that.", culprit->info->rank,
                     culprit->host->name, causes[cause].blame,
                     prose_percent((double) culprit->caused_ns[cause], total_ns).text);
    name_site(run, finding, cause, total_ns);
    name_longest(run, finding, cause);
    for (int i = 0; i < MAX_ADVICE && NULL != causes[cause].advice[i]; i++) {
        finding_advise(finding, causes[cause].advice[i]);
    }
    return true;
}

/* Much time in MPI deserves a word even when no single cause stands out. */
static void find_remainder(const run_t *run, json_t *list)
{
    const double all_ns = run_span_ns(run) * (double) run->rank_count;
    double mpi_ns = 0;
    double held_ns = 0;
    double other_ns = 0;

    EACH_RANK (rank, run) {
        mpi_ns += (double) rank->mpi_ns;
        held_ns += (double) rank->lost_ns[CAUSE_HELD_UP];
        other_ns += (double) rank->mpi_ns;
        for (cause_t cause = 0; cause < CAUSES; cause++) {
            other_ns -= (double) rank->lost_ns[cause];
        }
    }
    if (held_ns + other_ns < NOTE_SHARE * all_ns || run_span_ns(run) < PROBLEM_NS) {
        return;
    }
    json_t *finding = finding_add(list, "mpi-bound", LEVEL_NOTE, (held_ns + other_ns) / all_ns,
                                  prose_json("The ranks spent %s of their time inside MPI.",
                                             prose_percent(mpi_ns, all_ns).text));
    FINDING_EVIDENCE(finding, "%s of that was waiting for a rank that was itself in MPI.",
                     prose_percent(held_ns, mpi_ns).text);
    FINDING_EVIDENCE(finding,
                     "%s was copying, MPI's own work, waiting for a CPU, or for messages "
                     "that were seen only in part.",
                     prose_percent(other_ns, mpi_ns).text);
    finding_advise(finding, "See in the table of calls which ones take the time.");
    finding_advise(finding,
                   "Give each rank more work between messages: a larger problem, or fewer ranks.");
}

void find_waits(const run_t *run, json_t *list)
{
    bool found = false;

    for (cause_t cause = 0; cause <= CAUSE_TRANSFER; cause++) {
        found |= find_cause(run, list, cause);
    }
    if (!found) {
        find_remainder(run, list);
    }
}
