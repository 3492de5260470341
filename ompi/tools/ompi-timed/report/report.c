/* ompi-timed report */
#include "../progress.h"
#include "../source.h"
#include "../target.h"
#include "../tool.h"
#include "coverage.h"
#include "finding.h"
#include "matrix.h"
#include "page.h"
#include "rails.h"
#include "sizes.h"
#include "timeline.h"
#include "traffic.h"

#include <stdlib.h>

typedef struct {
    source_t source;
    const char *path;
    rank_set_t ranks;
    moment_t since;
    moment_t until;
} request_t;

static void parse(int argc, char **argv, request_t *request)
{
    static const struct option options[] = {
        {"output", required_argument, NULL, 'o'},
        {"rank", required_argument, NULL, 'r'},
        {"since", required_argument, NULL, 's'},
        {"until", required_argument, NULL, 'u'},
        SOURCE_OPTIONS,
        HELP_OPTION,
        {0},
    };
    for (int option;
         0 < (option = source_next_option(&request->source, argc, argv, "o:", options));) {
        if ('o' == option) {
            request->path = optarg;
        } else if ('r' == option) {
            value_ranks("--rank", optarg, &request->ranks);
        } else if ('s' == option) {
            request->since = value_moment("--since", optarg);
        } else {
            request->until = value_moment("--until", optarg);
        }
    }
    if (NULL == request->path || '\0' == *request->path) {
        refuse("report needs -o FILE, or '-o -' for standard output.");
    }
    moments_check(request->since, request->until);
}

/* Returns 0, or the reader's error. */
static int read_rows(run_t *run)
{
    const timed_row_t *row;
    int rc;

    progress_begin("Reading");
    while (0 < (rc = timed_reader_next(run->reader, &row, 0))) {
        if (TIMED_TABLE_FRAGMENTS == row->table) {
            rails_add_fragment(run, row->fragment);
        } else if (TIMED_TABLE_CALLS == row->table) {
            traffic_add_call(run, row->call);
        } else if (TIMED_TABLE_GAPS == row->table) {
            rails_add_gap(run, row->gap);
        } else {
            traffic_add_message(run, row->message);
        }
        progress_update(timed_reader_progress(run->reader));
    }
    progress_end();
    if (0 == run->first_ns) {
        run->base_ns = run->first_ns = run->last_ns = run->start_ns;
    }
    traffic_finish(run);
    rails_finish(run);
    return rc;
}

static json_t *describe(run_t *run, const char *error)
{
    json_t *findings = json_array();

    find_in_ranks(run, findings);
    find_waits(run, findings);
    find_in_rails(run, findings);

    json_t *data = must(json_pack("{so so so so so so}", "coverage", coverage_describe(run, error),
                                  "findings", findings, "rails", rails_describe(run), "sizes",
                                  sizes_describe(run), "matrix", matrix_describe(run), "timeline",
                                  timeline_describe(run)));
    run_describe(run, data);
    return data;
}

static int report(const request_t *request, run_t *run)
{
    const bool chose_span = 0 != request->since.ns || INT64_MAX != request->until.ns;

    run->since_ns = moment_instant(request->since, run->start_ns);
    run->until_ns = moment_instant(request->until, run->start_ns);
    if (!timeline_open(run, &request->ranks)) {
        say(NO_SUCH_RANKS);
        return EXIT_FAILURE;
    }
    (void) source_explain_silence(run->reader, true);
    const int rc = read_rows(run);
    source_report_loss(run->reader);
    if (0 != rc) {
        say("rows are missing. Cannot read %s.", timed_reader_error(run->reader));
    }
    if (chose_span && run->first_ns == run->last_ns) {
        say(EMPTY_WINDOW);
        return EXIT_FAILURE;
    }

    json_t *data = describe(run, 0 == rc ? NULL : timed_reader_error(run->reader));
    page_write(target_open_file(), data);
    target_commit(run->reader);

    const json_t *findings = json_object_get(data, "findings");
    for (size_t i = 0; i < json_array_size(findings); i++) {
        say("%s", json_string_value(json_object_get(json_array_get(findings, i), "title")));
    }
    if (0 == json_array_size(findings)) {
        say("the report has no findings.");
    }
    json_decref(data);
    return 0 == rc ? EXIT_SUCCESS : EXIT_FAILURE;
}

static void *allocate(size_t bytes)
{
    return must(malloc(bytes));
}

static int run_command(int argc, char **argv)
{
    request_t request = {.source = source_default(), .until.ns = INT64_MAX};
    int status;

    parse(argc, argv, &request);
    json_set_alloc_funcs(allocate, free);
    target_choose(request.path, false);

    timed_reader_t *reader = source_new_reader(ALL_TABLES & ~TABLE_BIT(TIMED_TABLE_RANKS));
    if (source_open(&request.source, reader, &status)) {
        run_t run;
        run_open(&run, reader);
        traffic_open(&run);
        matrix_open(&run);
        sizes_open(&run);
        rails_open(&run);
        status = report(&request, &run);
        timeline_close(&run);
        sizes_close(&run);
        matrix_close(&run);
        traffic_close(&run);
        run_close(&run);
    }
    source_close(reader);
    free(request.ranks.ranges);
    return status;
}

const command_t report_command = {
    .name = "report",
    .summary = "explain a run, in one HTML page",
    .help = "Usage: ompi-timed report -o FILE [OPTION...] [SOURCE...]\n"
            "Writes one HTML page that needs no network: what cost the run time and what to\n"
            "try, a timeline, a matrix of ranks, time by message size, gaps, and a rank map.\n"
            "The findings' first sentences also go to standard error.\n\n"
            "  -o, --output FILE  the page; - is standard output\n" SOURCE_HELP
            "  --since TIME     cover only the run from then on: a duration from the job's\n"
            "                   start, such as 1.5s, or an instant from a table\n"
            "  --until TIME     cover only the run until then\n"
            "  --rank LIST      draw only these ranks in the timeline, such as 0-3,8\n"
            "\nExamples:\n"
            "  mpirun --mca btl timed,self --mca btl_timed_record run1 ./app\n"
            "  ompi-timed report run1 -o run1.html\n"
            "  ompi-timed report run1 --since 60s --until 60.2s --rank 0-15 -o detail.html\n",
    .run = run_command,
};
