/* Says what the figures and findings cannot show, because the source does not hold it. */
#include "blame/blame.h"
#include "finding.h"
#include "links.h"
#include "opal/timed/recording.h"

#include <errno.h>

/* Hosts' clocks that agree this well change no finding. */
#define GOOD_CLOCK_NS 1000000

#define MAX_SKIPPED_NAMED 10

#define NOTABLE_SHARE 0.01

static void add_if(analysis_t *analysis, bool applies, const timed_caveat_t *caveat)
{
    if (applies) {
        APPEND(analysis, analysis->caveats, analysis->caveat_count, *caveat);
    }
}

#define HOLE(analysis, kind, when, ...)                                                            \
    add_if(analysis, when, &(timed_caveat_t){kind, true, SENTENCE(__VA_ARGS__)})
#define REMARK(analysis, kind, when, ...)                                                          \
    add_if(analysis, when, &(timed_caveat_t){kind, false, SENTENCE(__VA_ARGS__)})

static void note_silent_ranks(analysis_t *analysis, const timed_missing_t *missing)
{
    HOLE(analysis, "missing", missing->absent.count > 0, "Nothing was found of {}. {}",
         RANKS(missing->absent),
         TEXT(analysis->pub.job.remote
                  ? "Their hosts were not named, or could not be read."
                  : "To see every host, use --hosts while the job runs, or run it with --mca "
                    "btl_timed_record DIR and give the report all hosts' directories."));
    HOLE(analysis, "unseen", missing->cut[TIMED_CUT_UNSEEN].count > 0,
         "The present of {} was not seen, as their hosts stopped answering.",
         RANKS(missing->cut[TIMED_CUT_UNSEEN]));
    HOLE(analysis, "unobserved", missing->unobserved.count > 0,
         "The traffic of {} is unobserved, which does not mean idle: the {} PML bypasses the BTLs.",
         RANKS(missing->unobserved), TEXT(missing->pml));
    HOLE(analysis, "no-fragments", missing->without_fragments.count > 0,
         "The rails of {} are unobserved, which does not mean idle: timed cannot follow their UCX.",
         RANKS(missing->without_fragments));
    HOLE(analysis, "counters", missing->counters_only.count > 0,
         "With btl_timed_level=counters, {} wrote no records. Run with --mca btl_timed_level "
         "messages.",
         RANKS(missing->counters_only));
    HOLE(analysis, "no-calls", missing->without_calls.count > 0,
         "With btl_timed_level=fragments, {} recorded no calls or messages. Run with --mca "
         "btl_timed_level messages.",
         RANKS(missing->without_calls));
}

static void note_totals(analysis_t *analysis, const timed_missing_t *missing)
{
    timed_ranks_t behind = {0};
    timed_ranks_t unnamed = {0};
    int64_t behind_ns = timed_snapshot_period_ns(analysis->pub.last_ns - analysis->pub.first_ns);
    double estimated_ns = 0;

    EACH_RANK (rank, analysis) {
        if (0 != rank->known_ns && TIMED_STATE_FINISHED != rank->pub.row.state
            && TIMED_DEATH_NONE == rank->ending.death.kind) {
            ranks_add_if(&behind, rank->pub.row.rank, true);
            behind_ns = MAX(behind_ns, rank->pub.tail_ns);
        }
        ranks_add_if(&unnamed, rank->pub.row.rank, rank->has_unnamed_peers);
        estimated_ns += (double) rank->estimated_ns;
    }
    REMARK(analysis, "profile", is_profiled(analysis),
           "With btl_timed_level=profile, {} kept only totals, so no wait was followed to its "
           "cause. To find late receivers, queues and slow links, run with --mca btl_timed_level "
           "messages.",
           RANKS(missing->profiled));
    REMARK(analysis, "snapshot", behind.count > 0,
           "The totals and calls of {} are as last saved, and may lack the last {}.", RANKS(behind),
           DURATION(behind_ns));
    REMARK(analysis, "peers", unnamed.count > 0,
           "The matrix lacks some messages of {}: they went to another job, or to more peers than "
           "btl_timed_ring_size has room for.",
           RANKS(unnamed));
    REMARK(analysis, "estimated",
           estimated_ns > NOTABLE_SHARE * run_span_ns(analysis) * (double) analysis->pub.rank_count,
           "{} of the ranks' time in MPI is an estimate: long loops of tests are counted exactly, "
           "and timed by sample.",
           DURATION(estimated_ns));
}

static void note_given_up(analysis_t *analysis, uint64_t count, const char *noun)
{
    HOLE(analysis, "given-up", count > 0,
         "{} {} given up, as too many were unfinished at once. What happened to them later is "
         "missing.",
         COUNT(count, noun), TEXT(1 == count ? "was" : "were"));
}

static void note_losses(analysis_t *analysis, const timed_missing_t *missing)
{
    static const char *const reasons[] = {
        [TIMED_CUT_KILLED] = "the rank, or what saved its records, ended without warning",
        [TIMED_CUT_LIMIT] = "it reached its limit of size (btl_timed_record_limit)",
        [TIMED_CUT_DISK] = "a write failed, as on a full disk",
        [TIMED_CUT_STOPPED] = "saving was stopped while the job ran on",
        [TIMED_CUT_TRUNCATED] = "the file is shorter than it was written",
    };
    HOLE(analysis, "lost", missing->lost > 0,
         "{} lost, {} of all, in {}. Counts and times cover only the rest. Run with --mca "
         "btl_timed_record DIR to keep every record.",
         COUNT(missing->lost, "record"), SHARE(missing->lost, missing->records),
         RANKS(missing->lossy));
    note_given_up(analysis, missing->given_up_messages, "message");
    note_given_up(analysis, missing->given_up_fragments, "fragment");
    HOLE(analysis, "unseen-calls", missing->unseen_calls > 0,
         "{} more in MPI than shown: a rank shows the calls of 32 threads at once.",
         NUMBER(missing->unseen_calls));
    REMARK(analysis, "sites", missing->calls_without_site > 0,
           "No site is known for {}, as a rank had no room for more sites. A smaller "
           "btl_timed_stack makes fewer.",
           COUNT(missing->calls_without_site, "call"));
    for (timed_cut_t cut = TIMED_CUT_KILLED; cut <= TIMED_CUT_TRUNCATED; cut++) {
        HOLE(analysis, "cut", missing->cut[cut].count > 0, "The recording of {} is cut short: {}.",
             RANKS(missing->cut[cut]), TEXT(reasons[cut]));
    }
    HOLE(analysis, "loss-unknown", missing->loss_unknown.count > 0,
         "It is unknown how many of the last records of {} are missing.",
         RANKS(missing->loss_unknown));
    HOLE(analysis, "partial", analysis->partial > 0 && analysis->caveat_count > 0,
         "Only one end was seen of {}, so no wait is laid to them.",
         COUNT(analysis->partial, "message"));
}

/* If a rank is missing for a skipped file, that is a hole of its own. */
static void note_skipped(analysis_t *analysis, size_t count)
{
    for (size_t i = 0; i < count && i < MAX_SKIPPED_NAMED; i++) {
        const timed_skipped_t *file = timed_reader_skipped(analysis->pub.reader, i);
        REMARK(analysis, "skipped", true, "Skipped {}: {}.", TEXT(file->path), TEXT(file->reason));
    }
    REMARK(analysis, "skipped", count > MAX_SKIPPED_NAMED, "Skipped {} more.",
           NUMBER(count - MAX_SKIPPED_NAMED));
}

static void note_precision(analysis_t *analysis, const timed_missing_t *missing)
{
    uint64_t fragments = 0;
    uint64_t unstamped = 0;
    const char *pml = NULL;

    EACH_RANK (rank, analysis) {
        const timed_rank_t *row = &rank->pub.row;
        pml = row->has_calls && !row->is_profiled && !row->has_queue && '\0' == *row->bypass
                  ? row->pml
                  : pml;
    }
    EACH_HOST (host, analysis) {
        EACH_RAIL (rail, host) {
            fragments += rail->pub.network ? rail->pub.fragments : 0;
            unstamped += rail->pub.network ? rail->unstamped : 0;
        }
    }
    REMARK(analysis, "clock", missing->unaligned.count > 0,
           "The clock of {} could not be checked against the others', so times between hosts are "
           "only as good as their wall clocks.",
           RANKS(missing->unaligned));
    REMARK(analysis, "clock",
           0 == missing->unaligned.count && missing->clock_error_ns > GOOD_CLOCK_NS,
           "Times between hosts can be wrong by up to {}.", DURATION(missing->clock_error_ns));
    REMARK(analysis, "unstamped", 2 * unstamped > fragments,
           "{} of the network's fragments have no stamp from the driver or the NIC, so their time "
           "in queues counts as time on the wire.",
           SHARE(unstamped, fragments));
    REMARK(analysis, "arrivals", NULL != pml,
           "The {} PML does not show when a message arrives, so queues of unexpected messages "
           "were not examined.",
           TEXT(NULL == pml ? "" : pml));
    REMARK(analysis, "disk", (double) missing->disk_wait_ns > NOTABLE_SHARE * run_span_ns(analysis),
           "Recording slowed the job: a rank waited {} for the disk.",
           DURATION(missing->disk_wait_ns));
}

/* Without samples, one cause cannot be told from another. */
static void note_samples(analysis_t *analysis)
{
    timed_ranks_t unsampled = {0};
    timed_ranks_t coreless = {0};
    uint64_t lost = 0;
    const rail_t *blind = NULL;   /* The first of those whose loss is unknown. */
    const rail_t *unowned = NULL; /* And of those whose foreign bytes are. */
    bool network = false;

    EACH_RANK (rank, analysis) {
        const timed_rank_t *row = &rank->pub.row;
        const bool judged = row->has_calls && '\0' == *row->bypass;
        ranks_add_if(&unsampled, row->rank, judged && !row->has_samples);
        ranks_add_if(&coreless, row->rank, judged && row->has_samples && row->cpu_wait_ns < 0);
        lost += row->lost_samples;
    }
    EACH_HOST (host, analysis) {
        EACH_RAIL (rail, host) {
            if (NULL == rail->leaving || 0 == rail->leaving->bytes) {
                continue;
            }
            network = true;
            blind = NULL == blind && !rail->leaving->sampled && !rail->counts_errors ? rail : blind;
            unowned = NULL == unowned && !rail->counts_foreign ? rail : unowned;
        }
    }
    REMARK(analysis, "no-samples", unsampled.count > 0, "There are no samples of {}, so {}.",
           RANKS(unsampled),
           TEXT(network ? "a lost core looks like work, and a lossy or shared link like a slow one"
                        : "a lost core looks like work"));
    REMARK(
        analysis, "no-cpu-wait", coreless.count > 0,
        "The kernel does not show how long {} waited for a core, so a lost core looks like work.",
        RANKS(coreless));
    REMARK(analysis, "lost-samples", lost > 0,
           "{} lost, so a fault of a link or a core may be missed or misnamed.",
           COUNT(lost, "sample"));
    if (0 == unsampled.count && NULL != blind) {
        REMARK(
            analysis, "no-loss", true,
            "{} of {} shows no retransmissions or errors, so lost packets look like a slow link.",
            TEXT(blind->pub.name), TEXT(blind->pub.host->name));
    }
    if (0 == unsampled.count && NULL != unowned) {
        REMARK(analysis, "no-foreign", true,
               "Other programs' bytes cannot be counted on {} of {}, so a shared link looks like a "
               "slow one.",
               TEXT(unowned->pub.name), TEXT(unowned->pub.host->name));
    }
}

int timed_analysis_caveats(timed_analysis_t *analysis, const timed_caveat_t **caveats)
{
    analysis_t *whole = (analysis_t *) analysis;

    whole->caveat_count = 0;
    HOLE(whole, "unreadable", 0 != analysis->error, "Rows are missing. Cannot read {}.",
         TEXT(timed_reader_error(analysis->reader)));
    note_silent_ranks(whole, &analysis->missing);
    note_losses(whole, &analysis->missing);
    note_totals(whole, &analysis->missing);
    note_skipped(whole, analysis->missing.skipped);
    REMARK(whole, "running", TIMED_STATE_RUNNING == analysis->job.state && !analysis->job.recorded,
           "The job was still running.");
    REMARK(whole, "standstill", timed_endings_spoil_run(whole) && is_profiled(whole),
           "Ranks stood still for much of the run, so its speed was not judged.");
    REMARK(whole, "standstill", timed_endings_spoil_run(whole) && !is_profiled(whole),
           "No call ended in the last {}, so the run's speed was not judged. --until can choose "
           "the first {}.",
           DURATION(whole->endings.stood_ns),
           MOMENT(whole, analysis->last_ns - whole->endings.stood_ns));
    REMARK(whole, "span", analysis->windowed,
           "This report covers only the span that --since and --until chose.");
    note_precision(whole, &analysis->missing);
    if (has_part(whole, TIMED_ANALYSIS_CAUSES)) {
        const int64_t untold_ns = blame_cost_ns(whole, BLAME_UNTOLD);
        note_samples(whole);
        REMARK(whole, "untold", is_significant(whole, untold_ns) && !timed_endings_spoil_run(whole),
               "For {}, {} of the run, the records do not show what it waited for.",
               COST(whole, untold_ns));
    }
    *caveats = whole->caveats;
    return whole->out_of_memory ? -ENOMEM : (int) whole->caveat_count;
}
