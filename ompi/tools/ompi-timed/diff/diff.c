/* ompi-timed diff */
#include "diff.h"

#include "../report/prose.h"
#include "../source.h"
#include "../tool.h"
#include "../values.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    source_t sources[TIMED_SIDES];
    const char **operands;
    bool is_json;
    timed_jobs_t *jobs; /* It holds the ids, if one SOURCE gave both runs. */
} request_t;

static const char *const letters[] = {"A", "B"};

static void split_operands(request_t *request, size_t count, size_t before_to)
{
    source_t *sources = request->sources;

    if (0 == count || 0 == before_to || count == before_to) {
        refuse("diff needs two recordings, or one directory that holds two jobs.");
    }
    if (SIZE_MAX == before_to && count > 2) {
        refuse("diff compares two runs, not %zu. If a run has several directories, put --to before "
               "the second run's.",
               count);
    }
    sources[A].recordings = request->operands;
    sources[A].recording_count = SIZE_MAX == before_to ? 1 : before_to;
    sources[B].recordings = request->operands + (1 == count ? 0 : sources[A].recording_count);
    sources[B].recording_count = 1 == count ? 1 : count - sources[A].recording_count;
}

static void parse(int argc, char **argv, request_t *request)
{
    static const char *const formats[] = {"text", "json", NULL};
    static const struct option options[] = {
        {"format", required_argument, NULL, 'F'},
        {"job", required_argument, NULL, 'j'},
        {"job-a", required_argument, NULL, 'a'},
        {"job-b", required_argument, NULL, 'b'},
        {"to", no_argument, NULL, 't'},
        HELP_OPTION,
        {0},
    };
    source_t *sources = request->sources;
    const char *job = NULL;
    size_t count = 0;
    size_t before_to = SIZE_MAX;

    request->operands = must(calloc((size_t) argc, sizeof(*request->operands)));
    for (int option; 0 < (option = next_argument(argc, argv, "", options));) {
        if (OPERAND == option) {
            request->operands[count++] = optarg;
        } else if ('F' == option) {
            request->is_json = 1 == value_word("--format", optarg, formats);
        } else if ('j' == option) {
            job = value_name("--job", optarg);
        } else if ('t' != option) {
            source_t *source = &sources['a' == option ? A : B];
            source->job = value_name(source->job_option, optarg);
        } else if (SIZE_MAX == before_to) {
            before_to = count;
        } else {
            refuse("--to may be given only once.");
        }
    }
    for (timed_side_t side = A; side < TIMED_SIDES; side++) {
        sources[side].job = NULL == sources[side].job ? job : sources[side].job;
    }
    split_operands(request, count, before_to);
}

/* One directory gives its last two jobs. A directory that cannot be read fails when it is opened.
 */
static bool choose_last_jobs(request_t *request)
{
    source_t *sources = request->sources;

    if (sources[A].recordings != sources[B].recordings || NULL != sources[A].job) {
        return true;
    }
    if (NULL != sources[B].job) {
        refuse("with one directory, --job-b needs --job-a.");
    }
    const int count = timed_jobs_list_recorded(sources->recordings, 1, NULL, &request->jobs);
    if (1 == count) {
        say("there is only one job in %s. Name a second recording.", *sources->recordings);
        return false;
    }
    sources[A].job = count > 1 ? timed_jobs_get(request->jobs, count - 2)->id : NULL;
    return true;
}

static void add_caveat(comparison_t *comparison, const char *whose, const char *words)
{
    comparison->caveats
        = must(reallocarray(comparison->caveats, comparison->caveat_count + 1, sizeof(char *)));
    comparison->caveats[comparison->caveat_count++] = text_of("%s%s", whose, words);
}

/* Returns the index of what A says in these words, or the count of all. */
static size_t find_caveat_of_a(const comparison_t *comparison, const char *words)
{
    size_t i = comparison->diff->remark_count;

    while (i < comparison->caveat_count
           && (0 != strncmp(comparison->caveats[i], "A: ", strlen("A: "))
               || 0 != strcmp(comparison->caveats[i] + strlen("A: "), words))) {
        i++;
    }
    return i;
}

/* What holds of both runs is said once. */
static void collect_caveats(comparison_t *comparison, timed_analysis_t *const runs[TIMED_SIDES])
{
    for (size_t i = 0; i < comparison->diff->remark_count; i++) {
        char *words = prose_words(&comparison->diff->remarks[i]);
        add_caveat(comparison, "", words);
        free(words);
    }
    for (timed_side_t side = A; side < TIMED_SIDES; side++) {
        const timed_caveat_t *caveats;
        const int count = timed_analysis_caveats(runs[side], &caveats);

        must(count < 0 ? NULL : comparison);
        for (int i = 0; i < count; i++) {
            char *words = prose_words(&caveats[i].sentence);
            const size_t same = find_caveat_of_a(comparison, words);

            if (B == side && same < comparison->caveat_count) {
                free(comparison->caveats[same]);
                comparison->caveats[same] = text_of("A and B: %s", words);
            } else {
                add_caveat(comparison, A == side ? "A: " : "B: ", words);
            }
            free(words);
        }
    }
}

static void compare(const request_t *request, timed_analysis_t *const runs[TIMED_SIDES])
{
    timed_diff_t *diff = NULL;

    (void) timed_diff_new(runs[A], runs[B], &diff);
    comparison_t comparison = {.diff = must(diff), .runs = {runs[A], runs[B]}};
    collect_caveats(&comparison, runs);
    (request->is_json ? diff_write_json : diff_write_text)(stdout, &comparison);
    for (size_t i = 0; i < comparison.caveat_count; i++) {
        free(comparison.caveats[i]);
    }
    free(comparison.caveats);
    timed_diff_free(diff);
}

static int read_and_compare(const request_t *request, timed_reader_t *const readers[TIMED_SIDES])
{
    const timed_analysis_options_t options
        = {.parts = TIMED_ANALYSIS_CAUSES | TIMED_ANALYSIS_PROFILE, .until_ns = INT64_MAX};
    timed_analysis_t *runs[TIMED_SIDES];
    int status = EXIT_SUCCESS;

    for (timed_side_t side = A; side < TIMED_SIDES; side++) {
        runs[side] = must(source_analyse(readers[side], &options));
        source_read_all(runs[side]);
        if (0 != runs[side]->error) {
            say("rows of %s are missing. Cannot read %s.", letters[side], source_error(runs[side]));
            status = EXIT_FAILURE;
        }
    }
    compare(request, runs);
    timed_analysis_close(runs[B]);
    timed_analysis_close(runs[A]);
    return status;
}

static int run_command(int argc, char **argv)
{
    request_t request = {.sources = {source_default(), source_default()}};
    timed_reader_t *readers[TIMED_SIDES];
    int status = EXIT_FAILURE;

    request.sources[A].job_option = "--job-a";
    request.sources[B].job_option = "--job-b";
    parse(argc, argv, &request);
    const bool is_chosen = choose_last_jobs(&request);
    if (request.sources[A].recordings == request.sources[B].recordings
        && NULL == request.sources[B].job) {
        request.sources[B].job = TIMED_JOB_LAST;
    }
    for (timed_side_t side = A; side < TIMED_SIDES; side++) {
        readers[side] = source_new_reader(ALL_TABLES & ~TABLE_BIT(TIMED_TABLE_RANKS));
    }
    /* Both are opened before either is read, so that a wrong name is refused at once. */
    if (is_chosen && source_open(&request.sources[A], readers[A], &status)
        && source_open(&request.sources[B], readers[B], &status)) {
        status = read_and_compare(&request, readers);
    }
    source_close(readers[B]);
    source_close(readers[A]);
    timed_jobs_free(request.jobs);
    free(request.operands);
    return status;
}

const command_t diff_command = {
    .name = "diff",
    .summary = "say what changed between two runs, and why",
    .help = "Usage: ompi-timed diff [OPTION...] SOURCE_A [SOURCE_B]\n"
            "Says how much longer or shorter run B took than run A and why, and what changed\n"
            "by call site, rank and link. A SOURCE is a recording's directory, or a job's\n"
            "folder in it. One directory alone gives its last two jobs.\n\n"
            "  --format FORMAT  text (the default) or json\n"
            "  --job-a ID       A's job, if there are several: its id, Slurm's JOB.STEP or 'last'\n"
            "  --job-b ID       B's job\n"
            "  --job ID         the same for both, such as 'last'\n"
            "  --to             parts A's directories from B's, if hosts wrote to several\n"
            "\nExamples:\n"
            "  ompi-timed diff before after\n"
            "  ompi-timed diff runs --job-a 4711.0 --job-b 4712.0\n"
            "  ompi-timed diff n1/before n2/before --to n1/after n2/after\n"
            "  ompi-timed diff before after --format json | jq -r .headline\n",
    .run = run_command,
};
