/* ompi-timed export */
#include "../progress.h"
#include "../source.h"
#include "../target.h"
#include "../tool.h"
#include "../values.h"
#include "trace.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

typedef enum {
    FORMAT_BY_NAME = -1,
    FORMAT_PERFETTO,
    FORMAT_OTF2,
} format_t;

typedef struct {
    source_t source;
    format_t format;
    const char *path;
    rank_set_t ranks;
    moment_t since;
    moment_t until;
} request_t;

static bool ends_with(const char *path, const char *ending)
{
    const char *dot = strrchr(path, '.');
    return NULL != dot && 0 == strcasecmp(dot, ending);
}

static void check(request_t *request)
{
    if ('\0' == *request->path) {
        refuse("export needs -o PATH.");
    }
    if (FORMAT_BY_NAME == request->format) {
        request->format = ends_with(request->path, ".otf2") ? FORMAT_OTF2 : FORMAT_PERFETTO;
    }
    if (FORMAT_OTF2 == request->format && 0 == strcmp(request->path, "-")) {
        refuse("an OTF2 trace is a directory, so it cannot go to standard output.");
    }
    if (ends_with(request->path, ".gz")) {
        refuse("export does not compress. Use '-o - | gzip >%s'.", request->path);
    }
    moments_check(request->since, request->until);
}

static void parse(int argc, char **argv, request_t *request)
{
    static const char *const formats[] = {"perfetto", "otf2", NULL};
    static const struct option options[] = {
        {"output", required_argument, NULL, 'o'},
        {"format", required_argument, NULL, 'F'},
        {"rank", required_argument, NULL, 'r'},
        {"since", required_argument, NULL, 's'},
        {"until", required_argument, NULL, 'u'},
        FOLLOW_OPTION,
        TIMEOUT_OPTION,
        SOURCE_OPTIONS,
        HOSTS_OPTIONS,
        HELP_OPTION,
        {0},
    };
    for (int option;
         0 < (option = source_next_option(&request->source, argc, argv, "fo:", options));) {
        if ('o' == option) {
            request->path = optarg;
        } else if ('F' == option) {
            request->format = value_word("--format", optarg, formats);
        } else if ('r' == option) {
            value_ranks("--rank", optarg, &request->ranks);
        } else if ('s' == option) {
            request->since = value_moment("--since", optarg);
        } else {
            request->until = value_moment("--until", optarg);
        }
    }
    check(request);
}

static void report(const request_t *request, const timed_trace_t *trace)
{
    const bool otf2 = FORMAT_OTF2 == request->format;
    const uint64_t written = trace->messages - (otf2 ? trace->unmatched : 0);

    source_report_loss(trace->reader);
    if (otf2 && trace->unmatched > 0) {
        say("left out %" PRIu64 " message%s whose send or delivery is not in the trace.",
            trace->unmatched, 1 == trace->unmatched ? "" : "s");
    }
    if (0 != strcmp(request->path, "-")) {
        say("wrote %s%s with %" PRIu64 " message%s.", request->path,
            otf2 ? "/" TARGET_ARCHIVE ".otf2" : "", written, 1 == written ? "" : "s");
    }
}

/* A mistaken choice must not replace a good trace with an empty one. */
static bool chose_something(const request_t *request, const timed_trace_t *trace)
{
    bool has_rank = 0 == request->ranks.count;

    for (int32_t rank = 0; rank < trace->rank_count && !has_rank; rank++) {
        has_rank = timed_trace_has_rank(trace, rank);
    }
    if (!has_rank) {
        say(NO_SUCH_RANKS);
        return false;
    }
    if (0 == trace->items && (INT64_MIN != request->since.ns || INT64_MAX != request->until.ns)) {
        say(EMPTY_WINDOW);
        return false;
    }
    return true;
}

static int fill_and_write(const request_t *request, timed_trace_t *trace)
{
    const bool otf2 = FORMAT_OTF2 == request->format;

    if (!source_explain_silence(trace->reader, NEEDS_RECORDS | (otf2 ? NEEDS_CALLS : 0))) {
        return EXIT_FAILURE;
    }
    /* A job that is followed has no known end. */
    if (!request->source.follow) {
        progress_begin("Reading");
    }
    const int rc = trace_read(trace);
    progress_end();
    if (0 != rc) {
        say("rows are missing. Cannot read %s.", timed_reader_error(trace->reader));
    }
    if (-ENOMEM == rc || !chose_something(request, trace)) {
        return EXIT_FAILURE;
    }
    progress_begin("Writing");
    (otf2 ? otf2_write : perfetto_write)(trace);
    target_commit(trace->reader);
    progress_end();
    report(request, trace);
    return 0 == rc ? EXIT_SUCCESS : EXIT_FAILURE;
}

static bool wants_rank(const void *ranks, int32_t rank)
{
    return rank_set_has(ranks, rank);
}

static int export(const request_t *request, timed_reader_t *reader)
{
    const timed_job_t *job = timed_reader_job(reader);
    const timed_trace_options_t options
        = {.layout = FORMAT_OTF2 == request->format ? TIMED_TRACE_BEGIN_END : TIMED_TRACE_SPANS,
           .since_ns = moment_instant(request->since, job->start_ns),
           .until_ns = moment_instant(request->until, job->start_ns),
           .wants_rank = wants_rank,
           .context = &request->ranks,
           .scratch_dir = target_scratch_dir()};
    timed_trace_t *trace = NULL;

    if (-ERANGE == timed_trace_new(reader, &options, &trace)) {
        say("the job claims to have %d ranks, and a trace holds 1 to %d.", job->ranks,
            TIMED_TRACE_MAX_RANKS);
        return EXIT_FAILURE;
    }
    const int status = fill_and_write(request, must(trace));
    timed_trace_free(trace);
    return status;
}

static int run(int argc, char **argv)
{
    request_t request = {.source = source_default(),
                         .format = FORMAT_BY_NAME,
                         .path = "",
                         .since.ns = INT64_MIN,
                         .until.ns = INT64_MAX};
    parse(argc, argv, &request);

    const bool otf2 = FORMAT_OTF2 == request.format;
    if (otf2 && NULL == otf2_write) {
        say("this ompi-timed was built without OTF2. Install libotf2 and build it again.");
        exit(EXIT_FAILURE);
    }
    target_choose(request.path, otf2);

    const unsigned of_rails = TABLE_BIT(TIMED_TABLE_FRAGMENTS) | TABLE_BIT(TIMED_TABLE_GAPS);
    timed_reader_t *reader = source_new_reader(
        TABLE_BIT(TIMED_TABLE_CALLS) | TABLE_BIT(TIMED_TABLE_MESSAGES) | (otf2 ? 0 : of_rails));
    int status;
    if (source_open(&request.source, reader, &status)) {
        status = export(&request, reader);
    }
    source_close(reader);
    free(request.ranks.ranges);
    return status;
}

const command_t export_command = {
    .name = "export",
    .summary = "write a trace for Perfetto, Vampir or ViTE",
    .help = "Usage: ompi-timed export -o PATH [OPTION...] [SOURCE...]\n"
            "Writes a job as Trace Event JSON, for Perfetto and Chromium, or as an\n"
            "OTF2 archive, for Vampir and ViTE. An earlier trace at PATH is replaced.\n\n"
            "  -o, --output PATH  the JSON file (- for standard output), or OTF2's directory\n"
            "  --format FORMAT  perfetto or otf2 (default: otf2 if PATH ends in .otf2)\n"
            "  --rank LIST      only these ranks, such as 0-3,8\n"
            "  --since TIME     only what ended then or later: a time from the job's start,\n"
            "                   such as 1.5s, or an instant as the tables show it\n"
            "  --until TIME     only what began then or earlier\n"
            "  -f, --follow     wait for a job, and write the trace when it ends or at Ctrl-C\n"
            "  --timeout TIME   with --follow, give up if no job appears in this time\n" SOURCE_HELP
                HOSTS_HELP "\nExamples:\n"
            "  ompi-timed export run1 -o run1.json\n"
            "  ompi-timed export run1 --since 10s --until 11s -o - | gzip >second.json.gz\n"
            "  ompi-timed export run1 --format otf2 -o trace1 && vite trace1/traces.otf2\n",
    .run = run,
};
