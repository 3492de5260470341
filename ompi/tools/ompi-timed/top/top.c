/* ompi-timed top */
#include "../source.h"
#include "../terminal.h"
#include "../tool.h"
#include "../units.h"
#include "header.h"
#include "links.h"
#include "screen.h"
#include "waits.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#define SECOND_NS INT64_C(1000000000)

typedef struct {
    source_t source;
    view_t view;
    int64_t interval_ns;
    moment_t since;
    moment_t until;
    bool windowed;
    bool once;
} request_t;

static int32_t parse_rank(const char *option, const char *text)
{
    rank_set_t set = {0};

    value_ranks(option, text, &set);
    const struct rank_range range = set.ranges[0];
    free(set.ranges);
    if (1 != set.count || range.first != range.last) {
        refuse("%s takes one rank, not '%s'.", option, text);
    }
    return range.first;
}

static void take_option(request_t *request, int option)
{
    view_t *view = &request->view;

    switch (option) {
    case 'i':
        request->interval_ns = value_duration_ns("--interval", optarg);
        if (request->interval_ns < SECOND_NS / 20 || request->interval_ns > 3600 * SECOND_NS) {
            refuse("--interval takes from 50ms to 1h, not '%s'.", optarg);
        }
        break;
    case 'S':
        view->order[PAGE_RANKS].column = value_word("--sort", optarg, view_sort_words);
        break;
    case 'r':
        value_ranks("--rank", optarg, &view->ranks);
        break;
    case 'F':
        if (snprintf(view->filter, sizeof(view->filter), "%s", optarg)
            >= (int) sizeof(view->filter)) {
            refuse("--filter takes at most %zu bytes.", sizeof(view->filter) - 1);
        }
        break;
    case 'p':
        view->page = PAGE_PEERS;
        view->opened = parse_rank("--peers", optarg);
        break;
    case 'w':
        view->page = PAGE_WAITS;
        break;
    case 'l':
        view->page = PAGE_LINKS;
        break;
    case 'T':
        view->totals = true;
        break;
    case 's':
        request->since = value_moment("--since", optarg);
        request->windowed = true;
        break;
    case 'u':
        request->until = value_moment("--until", optarg);
        request->windowed = true;
        break;
    default:
        request->once = true;
        break;
    }
}

static void parse(int argc, char **argv, request_t *request)
{
    static const struct option options[] = {
        {"interval", required_argument, NULL, 'i'},
        {"sort", required_argument, NULL, 'S'},
        {"rank", required_argument, NULL, 'r'},
        {"filter", required_argument, NULL, 'F'},
        {"peers", required_argument, NULL, 'p'},
        {"waits", no_argument, NULL, 'w'},
        {"links", no_argument, NULL, 'l'},
        {"totals", no_argument, NULL, 'T'},
        {"since", required_argument, NULL, 's'},
        {"until", required_argument, NULL, 'u'},
        {"once", no_argument, NULL, '1'},
        SOURCE_OPTIONS,
        HOSTS_OPTIONS,
        FOLLOW_OPTION,
        TIMEOUT_OPTION,
        HELP_OPTION,
        {0},
    };
    for (int option;
         0 < (option = source_next_option(&request->source, argc, argv, "f", options));) {
        take_option(request, option);
    }
    if (hosts_are_named(&request->source.hosts) && !request->windowed
        && PAGE_PEERS == request->view.page) {
        refuse("--peers needs records, which top takes from other hosts only with --since 0.");
    }
    if (request->source.follow && request->windowed) {
        refuse("--since and --until show the past, and do not go with --follow.");
    }
    if (request->since.from_start == request->until.from_start
        && request->since.ns >= request->until.ns) {
        refuse("--since must be earlier than --until.");
    }
}

static bool wants_ascii(void)
{
    static const char *const names[] = {"LC_ALL", "LC_CTYPE", "LANG"};

    /* The locale's name says what the terminal takes, even if this host lacks the locale. */
    for (size_t i = 0; i < sizeof(names) / sizeof(names[0]); i++) {
        const char *locale = getenv(names[i]);
        if (NULL != locale && '\0' != *locale) {
            return NULL == strcasestr(locale, "utf-8") && NULL == strcasestr(locale, "utf8");
        }
    }
    return true;
}

/* Spaces are held back, so that no line ends with any. */
static size_t held_spaces;

static void print_text(canvas_t *canvas, style_t style, const char *text, size_t bytes)
{
    size_t solid = bytes;

    (void) canvas;
    (void) style;
    while (solid > 0 && ' ' == text[solid - 1]) {
        solid--;
    }
    if (solid > 0) {
        (void) printf("%*s%.*s", (int) held_spaces, "", (int) solid, text);
        held_spaces = 0;
    }
    held_spaces += bytes - solid;
}

static void print_newline(canvas_t *canvas)
{
    (void) canvas;
    (void) putchar('\n');
    held_spaces = 0;
}

static void print_sheet(sheet_t *sheet, canvas_t *canvas)
{
    sheet_fit(sheet, canvas);
    sheet_draw_heading(sheet, canvas);
    for (size_t i = 0; i < sheet->count; i++) {
        sheet_draw_row(sheet, i, false, canvas);
    }
}

static void print_snapshot(view_t *view, timed_analysis_t *run)
{
    canvas_t canvas = {.width = terminal_width(),
                       .ascii = wants_ascii(),
                       .put = print_text,
                       .end_line = print_newline};
    sheet_t sheet;

    view_follow(run, view->interval_ns);
    timed_analysis_refresh(run);
    header_draw(view, run, &canvas);
    view_fill(view, run, &sheet);
    print_sheet(&sheet, &canvas);
    sheet_clear(&sheet);
    view_fill_panel(view, run, &sheet);
    if (sheet.count > 0) {
        canvas_end_line(&canvas);
        print_sheet(&sheet, &canvas);
    }
    sheet_clear(&sheet);
}

/* Returns the exit status. */
static int show(request_t *request, timed_analysis_t *run)
{
    view_t *view = &request->view;

    if (run->windowed && run->since_ns >= run->now_ns) {
        say("nothing lies in that window: the job's records span %s.",
            units_duration(run->latest_ns - run->start_ns).text);
        return EXIT_FAILURE;
    }
    if (PAGE_PEERS == view->page && NULL == timed_analysis_rank(run, view->opened)
        && (!run->live || run->job.rings >= run->job.host_ranks)) {
        say("rank %d is not in this source. 'ompi-timed ranks' lists those that are.",
            view->opened);
        return EXIT_FAILURE;
    }
    if (request->once || 1 != isatty(STDOUT_FILENO) || !screen_run(view, run, wants_ascii())) {
        print_snapshot(view, run);
    }
    (void) fflush(stdout);
    source_report_loss(run->reader);
    if (0 != run->error) {
        say("figures are missing. Cannot read %s.", source_error(run));
    }
    return 0 == run->error ? EXIT_SUCCESS : EXIT_FAILURE;
}

/* Whether a following reader would find a job at once, and a running one. */
static bool job_is_running(const source_t *source)
{
    timed_jobs_t *jobs = NULL;
    const int count = timed_jobs_list(source->dir, source->job, &jobs);
    bool running = false;

    for (int i = 0; i < count; i++) {
        running |= TIMED_STATE_RUNNING == timed_jobs_get(jobs, i)->state;
    }
    timed_jobs_free(jobs);
    return running;
}

/* A running job is watched. Any other is read through. */
static timed_analysis_t *analyse(request_t *request, timed_reader_t *reader)
{
    const timed_job_t *job = timed_reader_job(reader);
    const bool live
        = (request->source.follow || job->totals_only) && TIMED_STATE_RUNNING == job->state;

    request->view.interval_ns = live ? request->interval_ns : 0;
    const timed_analysis_options_t options
        = {.parts = TIMED_ANALYSIS_ACTIVITY | TIMED_ANALYSIS_HEALTH,
           .live = live,
           .strip_ns = STRIP_PERIODS * request->view.interval_ns,
           .since_ns = moment_instant(request->since, job->start_ns),
           .until_ns = moment_instant(request->until, job->start_ns)};
    timed_analysis_t *run = source_analyse(reader, &options);
    if (!live) {
        source_read_all(run);
    }
    return run;
}

static int run_command(int argc, char **argv)
{
    request_t request = {.source = source_default(),
                         .view.order[PAGE_WAITS].column = WAITS_LENGTH_COLUMN,
                         .view.order[PAGE_LINKS].column = LINKS_LOSS_COLUMN,
                         .interval_ns = SECOND_NS,
                         .until.ns = INT64_MAX};
    source_t *source = &request.source;
    int status;

    parse(argc, argv, &request);
    source->hosts.watches = !request.windowed;
    source->follow |= !request.windowed && 0 == source->recording_count
                      && !hosts_are_named(&source->hosts) && job_is_running(source);

    timed_reader_t *reader = source_new_reader(ALL_TABLES);
    (void) timed_reader_set_frugal(reader, source->follow); /* It is not open yet. */
    if (source_open(source, reader, &status)) {
        timed_analysis_t *run = analyse(&request, reader);
        status = show(&request, run);
        timed_analysis_close(run);
    }
    source_close(reader);
    free(request.view.ranks.ranges);
    return status;
}

const command_t top_command = {
    .name = "top",
    .summary = "watch each rank and rail, and see who waits for whom",
    .help = "Usage: ompi-timed top [OPTION...] [SOURCE...]\n"
            "Shows each rank's traffic on each rail, and in a hung job who waits for whom.\n"
            "A job that has ended is shown as a whole. Press ? for the keys and columns.\n"
            "Off a terminal it prints one plain snapshot.\n\n" SOURCE_HELP HOSTS_HELP
            "  -f, --follow     wait for a job\n"
            "  --timeout TIME   with --follow, give up after that long\n"
            "  --interval TIME  between updates, and what a snapshot covers (default: 1s)\n"
            "  --sort COLUMN    rank, host, rail, call, site, bytes, messages, control, p50,\n"
            "                   p99, waiting, unexpected, gap, busy or nocpu\n"
            "  --rank LIST      only these ranks, such as 0-3,8\n"
            "  --filter WORDS   only rows that have these hosts, rails, calls or sites\n"
            "  --peers RANK     show that rank's peers\n"
            "  --waits          show the calls that have not returned\n"
            "  --links          show the links to other hosts, with their losses\n"
            "  --totals         show totals instead of rates\n"
            "  --since TIME     show the past from that time after the start, or that instant\n"
            "  --until TIME     show it up to then, with the waits and queues of that moment\n"
            "  --once           print a snapshot on a terminal too\n"
            "\nExamples:\n"
            "  ompi-timed top\n"
            "  ompi-timed top --hosts 'n[01-16]'\n"
            "  ompi-timed top --sort p99 --filter eth0 > now.txt\n"
            "  ompi-timed top run1 --since 10s --until 12s\n",
    .run = run_command,
};
