/* Findings about ranks: dead or stuck ones, long unexpected queues, and too few cores. */
#include "finding.h"

#include <sched.h>
#include <stdlib.h>

#define STUCK_NS 2000000000
#define MAX_NAMED_RANKS 8

/* One collective can leave a message from every rank in the queue, so it may also hold those. */
#define LONG_QUEUE 100

static void name_unreturned(const run_t *run, json_t *finding, const rank_t *rank)
{
    const site_t *site = run->sites[rank->unreturned.site];
    json_t *peer = rank->unreturned.peer < 0 ? json_string("")
                                             : json_sprintf(", peer %d", rank->unreturned.peer);
    json_t *tag = rank->unreturned.tag < 0 ? json_string("")
                                           : json_sprintf(", tag %d", rank->unreturned.tag);

    FINDING_EVIDENCE(finding, "At %s rank %d entered %s%s%s%s%s.",
                     prose_duration((double) (rank->unreturned.begin_ns - run->start_ns)).text,
                     rank->info->rank, site->call, '\0' == *site->comm ? "" : " on ", site->comm,
                     json_string_value(peer), json_string_value(tag));
    json_decref(tag);
    json_decref(peer);
}

static void find_unfinished(const run_t *run, json_t *list)
{
    const int64_t now_ns = run->opened_ns;
    numbers_t dead = {0};
    numbers_t stuck = {0};
    numbers_t outside = {0};
    int64_t latest_ns = 0;

    EACH_RANK (rank, run) {
        const int64_t begin_ns = rank->unreturned.begin_ns;
        if (TIMED_STATE_DEAD == rank->info->state
            && (TIMED_CUT_NONE == rank->info->cut || TIMED_CUT_KILLED == rank->info->cut)) {
            numbers_add(&dead, rank->info->rank);
        } else if (0 != begin_ns && rank_is_live(rank) && now_ns - begin_ns >= STUCK_NS) {
            numbers_add(&stuck, rank->info->rank);
            latest_ns = later(latest_ns, begin_ns);
        }
        if (0 == begin_ns && rank->info->has_calls) {
            numbers_add(&outside, rank->info->rank);
        }
    }
    if (INT64_MAX != run->until_ns || 0 == dead.count + stuck.count) {
        return;
    }
    json_t *finding
        = dead.count > 0
              ? finding_add(list, "dead", LEVEL_PROBLEM, 1,
                            prose_json("The job broke off: %s ended without MPI_Finalize.",
                                       prose_ranks(&dead).text))
              : finding_add(list, "stuck", LEVEL_PROBLEM, 1,
                            prose_json("The job may hang: for %s or more, %s %s not left MPI.",
                                       prose_duration((double) (now_ns - latest_ns)).text,
                                       prose_ranks(&stuck).text,
                                       1 == stuck.count ? "has" : "have"));
    uint64_t inside = 0;
    EACH_RANK (rank, run) {
        if (0 != rank->unreturned.begin_ns && inside++ < MAX_NAMED_RANKS) {
            name_unreturned(run, finding, rank);
        }
    }
    if (inside > MAX_NAMED_RANKS) {
        FINDING_EVIDENCE(finding, "%s had not returned either.",
                         prose_count(inside - MAX_NAMED_RANKS, "other call").text);
    }
    if (outside.count > 0) {
        FINDING_EVIDENCE(finding, "No call was open in %s.", prose_ranks(&outside).text);
    }
    finding_advise(finding, "Start with a rank that has no open call: the others may only be "
                            "waiting for it.");
    finding_advise(finding, "If all wait, compare their peers, tags and communicators. `ompi-timed "
                            "messages` shows which messages arrived and were never received.");
}

typedef struct {
    const rank_t *rank;
    double peak;
    double last;
    int64_t rise_ns; /* Since when it had not been empty. */
    int64_t peak_ns;
} queue_t;

static queue_t follow_queue(const run_t *run, const rank_t *rank)
{
    const series_t *series = &rank->unexpected;
    queue_t queue = {.rank = rank};
    int64_t empty_ns = run->base_ns;

    for (size_t i = 0; NULL != series->bins && i < series->count; i++) {
        const int64_t at_ns = run->base_ns + ((int64_t) (i + 1) << series->shift);
        queue.last += series->bins[i];
        empty_ns = queue.last <= 0 ? at_ns : empty_ns;
        if (queue.last > queue.peak) {
            queue.peak = queue.last;
            queue.rise_ns = later(empty_ns, run->first_ns);
            queue.peak_ns = earlier(at_ns, run->last_ns);
        }
    }
    return queue;
}

static void find_unexpected(const run_t *run, json_t *list)
{
    numbers_t ranks = {0};
    queue_t worst = {0};

    EACH_RANK (rank, run) {
        const queue_t queue = follow_queue(run, rank);
        if (queue.peak >= LONG_QUEUE + (double) run->world) {
            numbers_add(&ranks, rank->info->rank);
            worst = queue.peak > worst.peak ? queue : worst;
        }
    }
    if (NULL == worst.rank) {
        return;
    }
    json_t *finding = finding_add(list, "unexpected-queue", LEVEL_PROBLEM, PROBLEM_SHARE,
                                  prose_json("Rank %d's queue of unexpected messages grew to %s.",
                                             worst.rank->info->rank,
                                             prose_count((uint64_t) worst.peak, "message").text));
    FINDING_EVIDENCE(finding,
                     "It grew from %s to %s without once being empty, and at the end held %s.",
                     prose_duration((double) (worst.rise_ns - run->start_ns)).text,
                     prose_duration((double) (worst.peak_ns - run->start_ns)).text,
                     prose_count((uint64_t) later((int64_t) worst.last, 0), "message").text);
    FINDING_EVIDENCE(finding, "MPI keeps a copy of each message that arrives before its receive is "
                              "called, and searches them at every receive.");
    if (ranks.count > 1) {
        FINDING_EVIDENCE(finding, "It was long in %s.", prose_ranks(&ranks).text);
    }
    finding_point(run, finding, worst.rise_ns, worst.peak_ns, worst.rank->info->rank);
    finding_advise(finding, "Post the receives before the messages come, or take them in the order "
                            "in which they are sent.");
    finding_advise(finding, "Keep the senders from running ahead: make every hundredth send an "
                            "`MPI_Ssend`.");
}

/* Reads a list such as "0-3,8" for as long as it makes sense. */
static void add_cpus(cpu_set_t *set, const char *list)
{
    for (char *end;; list = end + 1) {
        const long first = strtol(list, &end, 10);
        const long last = '-' == *end ? strtol(end + 1, &end, 10) : first;

        for (long cpu = later(first, 0); end != list && cpu <= last && cpu < CPU_SETSIZE; cpu++) {
            CPU_SET(cpu, set);
        }
        if (',' != *end) {
            return;
        }
    }
}

static void find_crowding(const run_t *run, json_t *list)
{
    json_t *finding = NULL;
    uint64_t more = 0;

    EACH_HOST (host, run) {
        cpu_set_t set;
        CPU_ZERO(&set);
        EACH_RANK (rank, run) {
            if (host == rank->host) {
                add_cpus(&set, rank->info->cpus);
            }
        }
        const size_t cpus = CPU_COUNT(&set);
        const bool crowded = 0 < cpus && cpus < host->ranks && cpus < CPU_SETSIZE;
        if (!crowded || NULL != finding) {
            more += crowded;
            continue;
        }
        finding = finding_add(list, "shared-cores", LEVEL_PROBLEM, 0,
                              prose_json("On %s, %s share %s.", host->name,
                                         prose_count(host->ranks, "rank").text,
                                         prose_count(cpus, "CPU").text));
        FINDING_EVIDENCE(finding, "A rank that has no CPU cannot send or answer, so other waits in "
                                  "this report may come from that.");
        finding_advise(finding, "Run fewer ranks on a host, or check their binding with "
                                "`mpirun --report-bindings`.");
    }
    if (more > 0) {
        FINDING_EVIDENCE(finding, "The same holds on %s.", prose_count(more, "other host").text);
    }
}

void find_in_ranks(const run_t *run, json_t *list)
{
    find_unfinished(run, list);
    find_unexpected(run, list);
    find_crowding(run, list);
}
