/* ompi-timed serve */
#include "../source.h"
#include "../tool.h"
#include "../values.h"
#include "http.h"
#include "job.h"
#include "jobs.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

#define DEFAULT_PORT "9877"

enum {
    /* A ring of the default size lasts this long at several million records a second. */
    READ_US = 10000,
    /* MPI_Init alone takes longer than this, and rings last until MPI_Finalize. */
    SEARCH_US = 50000,
    MAX_LIMIT = 1000000,
};

typedef struct {
    source_t source;
    jobs_settings_t settings;
    address_t address;
} request_t;

typedef struct {
    jobs_t *jobs;
    bool searches;
    struct event *reading;
} server_t;

static size_t parse_limit(const char *option, char *text)
{
    text = value_name(option, text);
    if ('\0' != text[strspn(text, "0123456789")] || strtoul(text, NULL, 10) > MAX_LIMIT) {
        refuse("%s takes a whole number up to %d, not '%s'.", option, MAX_LIMIT, text);
    }
    return strtoul(text, NULL, 10);
}

static void parse(int argc, char **argv, request_t *request)
{
    static const struct option options[] = {
        {"listen", required_argument, NULL, 'l'},
        {"linger", required_argument, NULL, 'L'},
        {"max-jobs", required_argument, NULL, 'J'},
        {"max-ranks", required_argument, NULL, 'R'},
        SOURCE_OPTIONS,
        HELP_OPTION,
        {0},
    };
    static char default_address[] = DEFAULT_PORT;
    char *address = default_address;

    for (int option;
         0 < (option = source_next_option(&request->source, argc, argv, "", options));) {
        switch (option) {
        case 'l':
            address = optarg;
            break;
        case 'L':
            request->settings.linger_ns = value_duration_ns("--linger", optarg);
            break;
        case 'J':
            request->settings.max_jobs = parse_limit("--max-jobs", optarg);
            break;
        default:
            request->settings.max_ranks = parse_limit("--max-ranks", optarg);
            break;
        }
    }
    request->address = http_parse_address("--listen", address);
    request->settings.dir = request->source.dir;
    request->settings.name = request->source.job;
}

/* The timer comes round at once while rows are ready, and not at all while no job runs. */
static void read_jobs(evutil_socket_t fd, short events, void *argument)
{
    const server_t *server = argument;
    const bool more = jobs_read(server->jobs);

    (void) fd;
    (void) events;
    if (jobs_any_running(server->jobs)) {
        event_add(server->reading, &(struct timeval){.tv_usec = more ? 0 : READ_US});
    }
}

static void search_jobs(evutil_socket_t fd, short events, void *argument)
{
    const server_t *server = argument;

    if (server->searches && jobs_may_have_changed(server->jobs)) {
        jobs_search(server->jobs);
        read_jobs(fd, events, argument);
    }
}

static void write_page(void *argument, FILE *out)
{
    const server_t *server = argument;

    search_jobs(-1, 0, argument);
    read_jobs(-1, 0, argument);
    jobs_write(server->jobs, out);
}

static void stop(evutil_socket_t number, short events, void *base)
{
    (void) number;
    (void) events;
    event_base_loopbreak(base);
}

static int serve(struct event_base *base, server_t *server, const http_t *http)
{
    struct event *searching = must(event_new(base, -1, EV_PERSIST, search_jobs, server));
    struct event *interrupt = must(evsignal_new(base, SIGINT, stop, base));
    struct event *terminate = must(evsignal_new(base, SIGTERM, stop, base));

    server->reading = must(evtimer_new(base, read_jobs, server));
    event_add(searching, &(struct timeval){.tv_usec = SEARCH_US});
    event_add(interrupt, NULL);
    event_add(terminate, NULL);
    http_announce(http);
    const int rc = event_base_dispatch(base);

    event_free(server->reading);
    event_free(terminate);
    event_free(interrupt);
    event_free(searching);
    return rc < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

static bool open_source(const source_t *source, const server_t *server, int *status)
{
    if (server->searches) {
        return jobs_search(server->jobs);
    }
    timed_reader_t *reader = job_new_reader();
    if (!source_open(source, reader, status)) {
        source_close(reader);
        return false;
    }
    jobs_adopt(server->jobs, reader);
    return true;
}

static int run(int argc, char **argv)
{
    request_t request
        = {.source = source_default(),
           .settings = {.linger_ns = INT64_C(300000000000), .max_jobs = 16, .max_ranks = 256}};
    parse(argc, argv, &request);

    struct event_base *base = must(event_base_new());
    server_t server
        = {.jobs = jobs_new(&request.settings), .searches = 0 == request.source.recording_count};
    http_t *http = http_open(base, &request.address, write_page, &server);
    int status = EXIT_FAILURE;

    if (NULL != http) {
        if (open_source(&request.source, &server, &status)) {
            status = serve(base, &server, http);
        }
        http_close(http);
    }
    jobs_free(server.jobs);
    event_base_free(base);
    free(request.address.host);
    return status;
}

const command_t serve_command = {
    .name = "serve",
    .summary = "serve Prometheus metrics of this host's jobs",
    .help = "Usage: ompi-timed serve [OPTION...] [SOURCE...]\n"
            "Serves Prometheus metrics at /metrics, and nothing else, until it is stopped.\n"
            "It follows all of this host's jobs as they come and go.\n\n"
            "  SOURCE           serve a recording's totals instead\n"
            "  --job ID         only this job: its id, Slurm's JOB.STEP or 'last'\n" DIR_HELP
            "  --listen ADDR:PORT\n"
            "                   (default: 127.0.0.1:" DEFAULT_PORT "); port 0 takes a free one\n"
            "  --linger TIME    how long an ended job keeps its series (default: 5min)\n"
            "  --max-jobs N     jobs that have series of their own (default: 16)\n"
            "  --max-ranks N    ranks that do, over all jobs (default: 256)\n"
            "\nExamples:\n"
            "  ompi-timed serve &\n"
            "  curl http://127.0.0.1:" DEFAULT_PORT "/metrics\n"
            "  ompi-timed serve --listen 10.0.0.5:" DEFAULT_PORT " --max-ranks 0\n",
    .run = run,
};
