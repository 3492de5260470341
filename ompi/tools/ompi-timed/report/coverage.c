#include "coverage.h"

#include "../source.h"
#include "../tool.h"
#include "prose.h"

/* Hosts' clocks that agree this well change no finding. */
#define GOOD_CLOCK_NS 1000000

#define MAX_SKIPPED_NAMED 10

#define NOTABLE_DISK_WAIT_SHARE 0.01

/* A hole is something that happened and is not shown. The rest only qualify what is shown. */
static void add(json_t *list, const char *kind, bool hole, json_t *text)
{
    json_array_append_new(list,
                          must(json_pack("{ss sb so}", "kind", kind, "hole", hole, "text", text)));
}

static void note_loss(const run_t *run, json_t *list)
{
    numbers_t ranks = {0};
    uint64_t lost = 0;
    uint64_t records = 0;

    EACH_RANK (rank, run) {
        lost += rank->info->lost;
        records += rank->info->records;
        if (rank->info->lost > 0) {
            numbers_add(&ranks, rank->info->rank);
        }
    }
    if (lost > 0) {
        add(list, "lost", true,
            prose_json("%s lost, %s of all, in %s. Counts and times cover only the rest. Run with "
                       "--mca btl_timed_record DIR to keep every record.",
                       prose_count(lost, "record").text,
                       prose_percent((double) lost, (double) records).text,
                       prose_ranks(&ranks).text));
    }
}

static void note_given_up(const run_t *run, json_t *list, timed_table_t table, const char *noun)
{
    const uint64_t count = timed_reader_given_up(run->reader, table);

    if (count > 0) {
        add(list, "given-up", true,
            prose_json("%s %s given up, as too many were unfinished at once. What happened to them "
                       "later is missing.",
                       prose_count(count, noun).text, 1 == count ? "was" : "were"));
    }
}

static void note_cuts(const run_t *run, json_t *list)
{
    static const char *const reasons[] = {
        [TIMED_CUT_KILLED] = "the rank, or what saved its records, ended without warning",
        [TIMED_CUT_LIMIT] = "it reached its limit of size (btl_timed_record_limit)",
        [TIMED_CUT_DISK] = "a write failed, as on a full disk",
        [TIMED_CUT_STOPPED] = "saving was stopped while the job ran on",
        [TIMED_CUT_TRUNCATED] = "the file is shorter than it was written",
    };
    for (timed_cut_t cut = TIMED_CUT_KILLED; cut <= TIMED_CUT_TRUNCATED; cut++) {
        numbers_t ranks = {0};
        EACH_RANK (rank, run) {
            if (cut == rank->info->cut) {
                numbers_add(&ranks, rank->info->rank);
            }
        }
        if (ranks.count > 0) {
            add(list, "cut", true,
                prose_json("The recording of %s is cut short: %s.", prose_ranks(&ranks).text,
                           reasons[cut]));
        }
    }
}

static void note_silent_ranks(const run_t *run, json_t *list)
{
    numbers_t missing = {0};
    numbers_t bypassed = {0};
    numbers_t counting = {0};
    numbers_t callless = {0};
    const char *pml = "";

    for (int32_t number = 0; number < run->world; number++) {
        const rank_t *rank = run_rank(run, number);
        if (NULL == rank) {
            numbers_add(&missing, number);
        } else if ('\0' != *rank->info->bypass) {
            numbers_add(&bypassed, number);
            pml = rank->info->bypass;
        } else if (!rank->info->has_calls) {
            numbers_add(rank->info->counters_only ? &counting : &callless, number);
        }
    }
    if (missing.count > 0) {
        add(list, "missing", true,
            prose_json("Nothing was found of %s. To see every host, run with --mca "
                       "btl_timed_record DIR and give the report all hosts' directories.",
                       prose_ranks(&missing).text));
    }
    if (bypassed.count > 0) {
        add(list, "unobserved", true,
            prose_json("The traffic of %s is unobserved, which does not mean idle: the %s PML "
                       "bypasses the BTLs. Run with --mca pml ob1.",
                       prose_ranks(&bypassed).text, pml));
    }
    if (counting.count > 0) {
        add(list, "counters", true,
            prose_json("With btl_timed_level=counters, %s wrote no records. Run with --mca "
                       "btl_timed_level messages.",
                       prose_ranks(&counting).text));
    }
    if (callless.count > 0) {
        add(list, "no-calls", true,
            prose_json("With btl_timed_level=fragments, %s recorded no calls or messages. Run "
                       "with --mca btl_timed_level messages.",
                       prose_ranks(&callless).text));
    }
}

/* If a rank is missing for it, that is a hole of its own. */
static void note_skipped(const run_t *run, json_t *list)
{
    size_t count = 0;

    for (const timed_skipped_t *file; NULL != (file = timed_reader_skipped(run->reader, count));
         count++) {
        if (count < MAX_SKIPPED_NAMED) {
            add(list, "skipped", false, prose_json("Skipped %s: %s.", file->path, file->reason));
        }
    }
    if (count > MAX_SKIPPED_NAMED) {
        add(list, "skipped", false, prose_json("Skipped %zu more.", count - MAX_SKIPPED_NAMED));
    }
}

static void note_precision(const run_t *run, json_t *list)
{
    numbers_t adrift = {0};
    int64_t error_ns = 0;
    int64_t waited_ns = 0;
    uint64_t fragments = 0;
    uint64_t unstamped = 0;

    EACH_RANK (rank, run) {
        error_ns = later(error_ns, rank->info->clock_error_ns);
        waited_ns = later(waited_ns, rank->info->waited_ns);
        if (rank->info->clock_error_ns < 0) {
            numbers_add(&adrift, rank->info->rank);
        }
    }
    EACH_HOST (host, run) {
        EACH_RAIL (rail, host) {
            fragments += rail->network ? rail->fragments : 0;
            unstamped += rail->network ? rail->unstamped : 0;
        }
    }
    if (adrift.count > 0) {
        add(list, "clock", false,
            prose_json("The clock of %s could not be checked against the others', so times "
                       "between hosts are only as good as their wall clocks.",
                       prose_ranks(&adrift).text));
    } else if (error_ns > GOOD_CLOCK_NS) {
        add(list, "clock", false,
            prose_json("Times between hosts can be wrong by up to %s.",
                       prose_duration((double) error_ns).text));
    }
    if (2 * unstamped > fragments) {
        add(list, "unstamped", false,
            prose_json("%s of the network's fragments have no stamp from the kernel or the NIC, so "
                       "their time in queues counts as time on the wire.",
                       prose_percent((double) unstamped, (double) fragments).text));
    }
    if ((double) waited_ns > NOTABLE_DISK_WAIT_SHARE * run_span_ns(run)) {
        add(list, "disk", false,
            prose_json("Recording slowed the job: a rank waited %s for the disk.",
                       prose_duration((double) waited_ns).text));
    }
}

json_t *coverage_describe(const run_t *run, const char *error)
{
    const timed_job_t *job = timed_reader_job(run->reader);
    json_t *list = json_array();

    if (NULL != error) {
        add(list, "unreadable", true, prose_json("Rows are missing. Cannot read %s.", error));
    }
    note_silent_ranks(run, list);
    note_loss(run, list);
    note_given_up(run, list, TIMED_TABLE_MESSAGES, "message");
    note_given_up(run, list, TIMED_TABLE_FRAGMENTS, "fragment");
    if (timed_reader_unseen_calls(run->reader) > 0) {
        add(list, "unseen-calls", true,
            prose_json(UNSEEN_CALLS, timed_reader_unseen_calls(run->reader)));
    }
    note_cuts(run, list);
    if (run->partial > 0 && json_array_size(list) > 0) {
        add(list, "partial", true,
            prose_json("Only one end was seen of %s, so no wait is laid to them.",
                       prose_count(run->partial, "message").text));
    }
    note_skipped(run, list);
    if (TIMED_STATE_RUNNING == job->state && !job->recorded) {
        add(list, "running", false, json_string("The job was still running."));
    }
    if (run->since_ns > 0 || INT64_MAX != run->until_ns) {
        add(list, "span", false,
            json_string("This report covers only the span that --since and --until chose."));
    }
    note_precision(run, list);
    return list;
}
