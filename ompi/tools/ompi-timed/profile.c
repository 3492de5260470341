/* ompi-timed profile */
#include "listing.h"
#include "tool.h"
#include "units.h"
#include "values.h"

#include <stdlib.h>

typedef struct {
    source_t source;
    table_request_t table;
    timed_profile_by_t by;
    rank_set_t ranks;
    selection_t calls;
    moment_t since;
    moment_t until;
} request_t;

static void parse(int argc, char **argv, request_t *request)
{
    static const char *const views[] = {[TIMED_PROFILE_BY_SITE] = "site",
                                        [TIMED_PROFILE_BY_API] = "api",
                                        [TIMED_PROFILE_BY_RANK] = "rank",
                                        NULL};
    static const struct option options[] = {
        {"by", required_argument, NULL, 'b'},
        TABLE_OPTIONS,
        FOLLOW_OPTION,
        TIMEOUT_OPTION,
        SOURCE_OPTIONS,
        HOSTS_OPTIONS,
        {"rank", required_argument, NULL, 'r'},
        {"call", required_argument, NULL, 'a'},
        {"since", required_argument, NULL, 's'},
        {"until", required_argument, NULL, 'u'},
        HELP_OPTION,
        {0},
    };
    for (int option;
         0 < (option = source_next_option(&request->source, argc, argv, "f", options));) {
        if ('b' == option) {
            request->by = value_word("--by", optarg, views);
        } else if ('r' == option) {
            value_ranks("--rank", optarg, &request->ranks);
        } else if ('a' == option) {
            select_calls(&request->calls, optarg);
        } else if ('s' == option) {
            request->since = value_moment("--since", optarg);
        } else if ('u' == option) {
            request->until = value_moment("--until", optarg);
        } else {
            (void) table_take_option(&request->table, option);
        }
    }
    moments_check(request->since, request->until);
    if (TIMED_PROFILE_BY_RANK == request->by && request->calls.count > 0) {
        refuse("--call does not go with '--by rank', whose rows sum all calls.");
    }
}

static bool is_chosen(const void *ranks, int32_t rank)
{
    return rank_set_has(ranks, rank);
}

static void print_rows(const request_t *request, timed_reader_t *reader,
                       const timed_profile_t *profile)
{
    table_t *table = table_open(&request->table);

    for (size_t i = 0; i < profile->row_count; i++) {
        const timed_row_t row = {.table = TIMED_TABLE_PROFILE, .profile = &profile->rows[i]};
        if (0 == request->calls.count || selection_has_call(&request->calls, row.profile->api)) {
            table_row(table, timed_reader_cells(reader, &row));
        }
    }
    table_close(table);
}

static void sum_up(const request_t *request, const timed_analysis_t *run,
                   const timed_profile_row_t *total)
{
    const bool by_site = TIMED_PROFILE_BY_SITE == request->by;
    const timed_site_counts_t counts
        = by_site ? timed_reader_count_sites(run->reader) : (timed_site_counts_t){0};
    const char *about = total->lacks_count ? "at most " : "";

    if (total->run_ns < 0) {
        mention("MPI took %s over %s, in %s%s. Its share is unknown, as a rank died outside MPI at "
                "an unknown time.",
                prose_duration((double) total->time_ns).text,
                prose_count(total->ranks, "rank").text, about,
                prose_count(total->count, "call").text);
    } else {
        mention("MPI took %s of the run: %s of %s over %s, in %s%s.",
                prose_percent((double) total->time_ns, (double) total->run_ns).text,
                prose_duration((double) total->time_ns).text,
                prose_duration((double) total->run_ns).text, prose_count(total->ranks, "rank").text,
                about, prose_count(total->count, "call").text);
    }
    if (TIMED_STATE_FINISHED != run->job.state && run->job.recorded
        && run->missing.profiled.count > 0) {
        mention("the totals are as last saved, and may lack up to 30 s of the run.");
    } else if (TIMED_STATE_DEAD == run->job.state && total->run_ns >= 0
               && run->latest_ns <= run->until_ns) {
        mention("the job did not finish, so its run counts only up to its last call.");
    }
    if (total->lacks_count) {
        mention("some calls were seen only in parts, as in code built with -fno-plt, so they have "
                "no count.");
    }
    if (total->count_is_estimate) {
        mention("the span cuts a loop of tests, whose count and time are therefore estimates.");
    }
    if (total->estimated) {
        mention(
            "long loops of tests were counted exactly and timed by sample, so the times of rows "
            "marked 'estimated' are estimates.");
    }
    if (TIMED_STATE_RUNNING == run->job.state) {
        mention("the job is still running.");
    }
    if (0 == counts.with_line && counts.sites > 0) {
        mention("no site has a line. " NO_LINES);
    }
    if (by_site && run->missing.calls_without_site > 0) {
        say("no site is known for %s, as a rank had no room for more sites.",
            prose_count(run->missing.calls_without_site, "call").text);
    }
}

static int print_profile(const request_t *request, timed_analysis_t *run)
{
    timed_profile_t profile;

    source_read_all(run);
    must(0 == timed_analysis_profile(run, request->by, is_chosen, &request->ranks, &profile)
             ? run
             : NULL);
    if (0 == profile.total.ranks) {
        say(NO_SUCH_RANKS);
        return EXIT_FAILURE;
    }
    if (run->windowed && 0 == profile.total.count) {
        say(EMPTY_WINDOW);
        return EXIT_FAILURE;
    }
    print_rows(request, run->reader, &profile);
    sum_up(request, run, &profile.total);
    source_report_loss(run->reader);
    if (0 != run->error) {
        say("calls are missing. Cannot read %s.", source_error(run));
    }
    return 0 == run->error ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int analyse(const request_t *request, timed_reader_t *reader)
{
    const int64_t start_ns = timed_reader_job(reader)->start_ns;
    const timed_analysis_options_t options = {.parts = TIMED_ANALYSIS_PROFILE,
                                              .live = request->source.follow,
                                              .since_ns = moment_instant(request->since, start_ns),
                                              .until_ns = moment_instant(request->until, start_ns)};

    if (!source_explain_silence(reader, NEEDS_CALLS)) {
        return EXIT_FAILURE;
    }
    timed_analysis_t *run = must(source_analyse(reader, &options));
    const int status = print_profile(request, run);
    timed_analysis_close(run);
    return status;
}

static int run_command(int argc, char **argv)
{
    request_t request
        = {.source = source_default(), .table.table = TIMED_TABLE_PROFILE, .until.ns = INT64_MAX};
    int status = EXIT_SUCCESS;

    parse(argc, argv, &request);

    /* The ranks table tells the analysis of those that start while it follows. */
    timed_reader_t *reader
        = source_new_reader(TABLE_BIT(TIMED_TABLE_RANKS) | TABLE_BIT(TIMED_TABLE_CALLS));
    if (table_settle(&request.table) && source_open(&request.source, reader, &status)) {
        status = analyse(&request, reader);
    }
    source_close(reader);
    free(request.table.columns.items);
    free(request.calls.items);
    free(request.ranks.ranges);
    return status;
}

const command_t profile_command = {
    .name = "profile",
    .summary = "sum the time in MPI by call site, function or rank",
    .help
    = "Usage: ompi-timed profile [SOURCE...] [OPTION...]\n"
      "Prints the count, bytes and time of the program's MPI calls, the costliest first,\n"
      "and then MPI's share of the run. A running job is summed as far as its rings go back,\n"
      "or from its start with btl_timed_level=profile.\n\n"
      "  --by VIEW        site (the default), api or rank\n" TABLE_HELP
      "  -f, --follow     wait for a job, and sum it until it ends or Ctrl-C\n"
      "  --timeout TIME   with --follow, give up if no job appears in this time\n" SOURCE_HELP
          HOSTS_HELP "  --rank LIST      only these ranks, such as 0-3,8\n" CALL_HELP
      "  --since TIME     only the run from then on: a time from the job's start, such\n"
      "                   as 1.5s, or an instant from a table\n"
      "  --until TIME     only the run until then\n"
      "\nExamples:\n"
      "  ompi-timed profile run1\n"
      "  ompi-timed profile --follow --by api --format csv >profile.csv\n",
    .run = run_command,
};
