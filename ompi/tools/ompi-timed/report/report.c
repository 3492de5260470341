/* ompi-timed report */
#include "../source.h"
#include "../target.h"
#include "../tool.h"
#include "../values.h"
#include "answer.h"
#include "data.h"
#include "findings.h"
#include "page.h"
#include "prose.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef enum {
    REPORT_HTML,
    REPORT_TEXT,
    REPORT_JSON,
} report_format_t;

typedef struct {
    source_t source;
    const char *path; /* NULL for a terminal. */
    bool is_direct;   /* The text or the JSON goes to standard output. */
    report_format_t format;
    bool lists_columns;
    rank_set_t ranks;
    moment_t since;
    moment_t until;
} request_t;

static void parse(int argc, char **argv, request_t *request)
{
    static const char *const formats[] = {"html", "text", "json", NULL};
    static const struct option options[] = {
        {"format", required_argument, NULL, 'F'},
        {"list-columns", no_argument, NULL, 'L'},
        {"quiet", no_argument, NULL, 'q'},
        {"output", required_argument, NULL, 'o'},
        {"rank", required_argument, NULL, 'r'},
        {"since", required_argument, NULL, 's'},
        {"until", required_argument, NULL, 'u'},
        SOURCE_OPTIONS,
        HOSTS_OPTIONS,
        HELP_OPTION,
        {0},
    };
    for (int option;
         0 < (option = source_next_option(&request->source, argc, argv, "o:", options));) {
        if ('o' == option) {
            request->path = optarg;
        } else if ('F' == option) {
            request->format = value_word("--format", optarg, formats);
        } else if ('L' == option) {
            request->lists_columns = true;
        } else if ('q' == option) {
            be_quiet();
        } else if ('r' == option) {
            value_ranks("--rank", optarg, &request->ranks);
        } else if ('s' == option) {
            request->since = value_moment("--since", optarg);
        } else {
            request->until = value_moment("--until", optarg);
        }
    }
    request->is_direct = REPORT_HTML != request->format
                         && (NULL == request->path || 0 == strcmp(request->path, "-"));
    if (request->is_direct) {
        request->path = 1 == isatty(STDOUT_FILENO) ? NULL : "-";
    } else if (!request->lists_columns && (NULL == request->path || '\0' == *request->path)) {
        refuse("report needs -o FILE, or '-o -' for standard output. To read it here, use "
               "'--format text'.");
    }
    moments_check(request->since, request->until);
}

static bool is_chosen(const void *ranks, int32_t rank)
{
    return rank_set_has(ranks, rank);
}

static void write_page(FILE *out, timed_analysis_t *run)
{
    json_t *data = data_describe(run);

    page_write(out, data);
    json_decref(data);
}

static void mention_headlines(timed_analysis_t *run)
{
    const timed_finding_t *findings;
    const int count = timed_analysis_findings(run, &findings);

    must(count < 0 ? NULL : run);
    for (int i = 0; i < count; i++) {
        char *headline = prose_words(&findings[i].headline);
        mention("%s", headline);
        free(headline);
    }
    if (0 == count) {
        mention("the report has no findings.");
    }
}

static int report(const request_t *request, timed_analysis_t *run)
{
    static void (*const writers[])(FILE *, timed_analysis_t *) = {
        [REPORT_HTML] = write_page, [REPORT_TEXT] = answer_write, [REPORT_JSON] = findings_write};
    /* The text says what is missing, and a screen has no room for it twice. */
    const bool warns = !request->is_direct || REPORT_TEXT != request->format;

    if (warns) {
        (void) source_explain_silence(run->reader, NEEDS_CALLS);
    }
    source_read_all(run);
    if (warns) {
        source_report_loss(run->reader);
    }
    if (0 != run->error) {
        say("rows are missing. Cannot read %s.", source_error(run));
    }
    if (run->windowed && run->first_ns == run->last_ns) {
        say(EMPTY_WINDOW);
        return EXIT_FAILURE;
    }

    writers[request->format](NULL == request->path ? stdout : target_open_file(), run);
    if (NULL != request->path) {
        target_commit(run->reader);
    }
    if (!request->is_direct) {
        mention_headlines(run);
    }
    return 0 == run->error ? EXIT_SUCCESS : EXIT_FAILURE;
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
    if (request.lists_columns) {
        findings_describe();
        free(request.ranks.ranges);
        return EXIT_SUCCESS;
    }
    json_set_alloc_funcs(allocate, free);
    if (NULL != request.path) {
        target_choose(request.path, false);
    }

    timed_reader_t *reader = source_new_reader(ALL_TABLES & ~TABLE_BIT(TIMED_TABLE_RANKS));
    if (source_open(&request.source, reader, &status)) {
        const int64_t start_ns = timed_reader_job(reader)->start_ns;
        const timed_analysis_options_t options
            = {.parts = TIMED_ANALYSIS_CAUSES,
               .since_ns = moment_instant(request.since, start_ns),
               .until_ns = moment_instant(request.until, start_ns),
               .in_timeline = is_chosen,
               .context = &request.ranks};
        timed_analysis_t *run = source_analyse(reader, &options);
        if (NULL == run) {
            say(NO_SUCH_RANKS);
        }
        status = NULL == run ? EXIT_FAILURE : report(&request, run);
        timed_analysis_close(run);
    }
    source_close(reader);
    free(request.ranks.ranges);
    return status;
}

const command_t report_command = {
    .name = "report",
    .summary = "say why a run was slow, as text or in one HTML page",
    .help = "Usage: ompi-timed report [--format FORMAT] [-o FILE] [OPTION...] [SOURCE...]\n"
            "Says what cost the run time, where the cause lies and what to try. The HTML page\n"
            "needs no network, and also has a timeline, a matrix of ranks, time by message\n"
            "size, gaps, and a rank map.\n\n"
            "  --format FORMAT  html (the default), text or json\n"
            "  -o, --output FILE  where to write; - is standard output, as is the default\n"
            "                   for text and json\n" SOURCE_HELP HOSTS_HELP
            "  --since TIME     cover only the run from then on: a duration from the job's\n"
            "                   start, such as 1.5s, or an instant from a table\n"
            "  --until TIME     cover only the run until then\n"
            "  --rank LIST      draw only these ranks in the timeline, such as 0-3,8\n"
            "  --list-columns   print the name and type of each member of a finding in JSON\n"
            "  --quiet          say only what is missing or wrong\n"
            "\nExamples:\n"
            "  mpirun --mca btl timed,self --mca btl_timed_record run1 ./app\n"
            "  ompi-timed report run1 --format text\n"
            "  ompi-timed report run1 -o run1.html\n"
            "  ompi-timed report run1 --format json | jq -r '.findings[].headline'\n"
            "  ompi-timed report run1 --since 60s --until 60.2s --rank 0-15 -o detail.html\n",
    .run = run_command,
};
