/* ompi-timed report */
#include "progress.h"
#include "report/coverage.h"
#include "report/finding.h"
#include "report/matrix.h"
#include "report/page.h"
#include "report/rails.h"
#include "report/sizes.h"
#include "report/timeline.h"
#include "report/traffic.h"
#include "source.h"
#include "tool.h"

#include <errno.h>
#include <libgen.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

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
    if (request->since.from_start == request->until.from_start
        && request->since.ns > request->until.ns) {
        refuse("--since is later than --until.");
    }
}

static int64_t instant_of(moment_t moment, int64_t start_ns)
{
    return moment.from_start ? start_ns + earlier(moment.ns, INT64_MAX - start_ns) : moment.ns;
}

static int cannot_write(const char *path, int error)
{
    if (ENOSPC == error || EDQUOT == error) {
        say("cannot write %s: the disk is full. Free some space or choose another path.", path);
    } else {
        say("cannot write %s: %s.", path, strerror(error));
    }
    return EXIT_FAILURE;
}

/* Returns the error that writing would meet, so that it is met before the long read. */
static int foresee(const char *path)
{
    struct stat status;

    if (0 == stat(path, &status)) {
        return S_ISDIR(status.st_mode) ? EISDIR : 0 == access(path, W_OK) ? 0 : errno;
    }
    if (ENOENT != errno || '/' == path[strlen(path) - 1]) {
        return errno;
    }
    char *copy = must(strdup(path));
    const int error = 0 == access(dirname(copy), W_OK | X_OK) ? 0 : errno;
    free(copy);
    return error;
}

static int write_and_close(FILE *out, const json_t *data)
{
    if (NULL == out) {
        return errno;
    }
    page_write(out, data);
    const int error = 0 != ferror(out) ? errno : 0;
    return 0 != fclose(out) ? errno : error;
}

/* A file that is there stays as it is until the new one is whole. Returns 0 or an error. */
static int save(const char *path, const json_t *data)
{
    struct stat status;
    const bool exists = 0 == stat(path, &status);

    if (exists && !S_ISREG(status.st_mode)) {
        return write_and_close(fopen(path, "we"), data);
    }
    char *target = must(exists ? realpath(path, NULL) : strdup(path));
    char *draft = text_of("%s.%d~", target, (int) getpid());
    FILE *out = fopen(draft, "wxe");

    if (NULL != out && exists) {
        (void) fchmod(fileno(out), status.st_mode & ACCESSPERMS);
    }
    const bool made = NULL != out;
    int error = write_and_close(out, data);
    if (0 == error && 0 != rename(draft, target)) {
        error = errno;
    }
    if (0 != error && made) {
        unlink(draft);
    }
    free(draft);
    free(target);
    return error;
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

    run->since_ns = instant_of(request->since, run->start_ns);
    run->until_ns = instant_of(request->until, run->start_ns);
    if (!timeline_open(run, &request->ranks)) {
        say("none of the ranks that --rank names was found. 'ompi-timed ranks' lists them.");
        return EXIT_FAILURE;
    }
    (void) source_explain_silence(run->reader, true);
    const int rc = read_rows(run);
    source_report_loss(run->reader);
    if (0 != rc) {
        say("rows are missing. Cannot read %s.", timed_reader_error(run->reader));
    }
    if (chose_span && run->first_ns == run->last_ns) {
        say("the job has no records between --since and --until.");
        return EXIT_FAILURE;
    }

    json_t *data = describe(run, 0 == rc ? NULL : timed_reader_error(run->reader));
    int error = 0;
    if (0 == strcmp("-", request->path)) {
        page_write(stdout, data);
    } else {
        error = save(request->path, data);
    }
    const json_t *findings = json_object_get(data, "findings");
    for (size_t i = 0; 0 == error && i < json_array_size(findings); i++) {
        say("%s", json_string_value(json_object_get(json_array_get(findings, i), "title")));
    }
    json_decref(data);
    return 0 != error ? cannot_write(request->path, error) : 0 != rc ? EXIT_FAILURE : EXIT_SUCCESS;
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

    timed_reader_t *reader = must(timed_reader_new());
    for (timed_table_t table = TIMED_TABLE_FRAGMENTS; table <= TIMED_TABLE_GAPS; table++) {
        if (0 != timed_reader_select(reader, table)) {
            must(NULL);
        }
    }
    const int error = 0 == strcmp("-", request.path) ? 0 : foresee(request.path);
    if (0 != error) {
        status = cannot_write(request.path, error);
    } else if (source_open(&request.source, reader, &status)) {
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
