#include "listing.h"

#include "tool.h"
#include "values.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

/* While no row comes, this often we check that someone still reads the output. */
#define IDLE_NS 200000000

#define ANY_CLASS (-1)

typedef struct {
    source_t source;
    table_request_t table;
    rank_set_t ranks;
    rank_set_t peers;
    selection_t calls;
    int class_;
    timed_purpose_t purpose;
    moment_t since;
    moment_t until;
} request_t;

static const char *filter_option(const listing_t *listing, unsigned filter, const char *option)
{
    if (0 == (listing->filters & filter)) {
        refuse("%s does not apply to this table.", option);
    }
    return option;
}

static void parse(const listing_t *listing, int argc, char **argv, request_t *request)
{
    static const char *const classes[] = {"control", "data", NULL};
    static const char *const purposes[] = {"data", "collective", "sync", NULL};
    static const struct option options[] = {
        TABLE_OPTIONS,
        FOLLOW_OPTION,
        TIMEOUT_OPTION,
        SOURCE_OPTIONS,
        HOSTS_OPTIONS,
        {"rank", required_argument, NULL, 'r'},
        {"peer", required_argument, NULL, 'p'},
        {"call", required_argument, NULL, 'a'},
        {"purpose", required_argument, NULL, 'P'},
        {"class", required_argument, NULL, 'c'},
        {"since", required_argument, NULL, 's'},
        {"until", required_argument, NULL, 'u'},
        HELP_OPTION,
        {0},
    };
    for (int option;
         0 < (option = source_next_option(&request->source, argc, argv, "f", options));) {
        if (table_take_option(&request->table, option)) {
            continue;
        }
        switch (option) {
        case 'a':
            filter_option(listing, FILTER_CALL, "--call");
            select_calls(&request->calls, optarg);
            break;
        case 'r':
            if (TIMED_TABLE_GAPS == listing->table) {
                refuse("--rank does not apply to this table: a gap is a whole host's.");
            } else if (TIMED_TABLE_LINKS == listing->table) {
                refuse("--rank does not apply to this table: a link is a whole host's.");
            }
            value_ranks("--rank", optarg, &request->ranks);
            break;
        case 'p':
            value_ranks(filter_option(listing, FILTER_PEER, "--peer"), optarg, &request->peers);
            break;
        case 'c':
            request->class_
                = value_word(filter_option(listing, FILTER_CLASS, "--class"), optarg, classes);
            break;
        case 'P':
            request->purpose = TIMED_PURPOSE_DATA
                               + value_word(filter_option(listing, FILTER_PURPOSE, "--purpose"),
                                            optarg, purposes);
            break;
        case 's':
            request->since = value_moment(filter_option(listing, FILTER_TIME, "--since"), optarg);
            break;
        default:
            request->until = value_moment(filter_option(listing, FILTER_TIME, "--until"), optarg);
            break;
        }
    }
    moments_check(request->since, request->until);
}

/* Whether the program called one of these functions. Only `call` is known in an old recording. */
static bool is_of_call(const selection_t *calls, const timed_row_t *row)
{
    const bool is_call = TIMED_TABLE_CALLS == row->table;
    const char *api = is_call ? row->call->api : row->message->api;
    const char *call = is_call ? row->call->call : row->message->call;
    /* A nonblocking collective sends from whichever call makes progress. */
    const bool is_its_collective = !is_call && row->message->collective && !row->message->internal;

    return selection_has_call(calls, api)
           || (('\0' == *api || is_its_collective) && selection_has_call(calls, call));
}

static bool passes(const request_t *request, const timed_row_t *row)
{
    const timed_row_keys_t keys = timed_row_keys(row);

    return rank_set_has(&request->ranks, keys.rank) && rank_set_has(&request->peers, keys.peer)
           && (ANY_CLASS == request->class_ || (int) row->fragment->class_ == request->class_)
           && (0 == request->calls.count || is_of_call(&request->calls, row))
           && (TIMED_PURPOSE_UNKNOWN == request->purpose
               || timed_message_purpose(row->message) == request->purpose)
           && keys.begin_ns <= request->until.ns;
}

static bool output_abandoned(void)
{
    struct pollfd output = {.fd = STDOUT_FILENO};
    return 1 == poll(&output, 1, 0) && 0 != (output.revents & (POLLERR | POLLHUP));
}

static void print_row(const listing_t *listing, table_t *table, const timed_row_t *row,
                      const timed_cell_t *cells)
{
    if (NULL != listing->note) {
        listing->note(row, cells);
    }
    table_row(table, cells);
}

static int print_rows(const listing_t *listing, request_t *request, timed_reader_t *reader)
{
    static const unsigned needs[TIMED_TABLE_LINKS + 1]
        = {[TIMED_TABLE_FRAGMENTS] = NEEDS_RECORDS,
           [TIMED_TABLE_MESSAGES] = NEEDS_RECORDS | NEEDS_CALLS,
           [TIMED_TABLE_CALLS] = NEEDS_RECORDS | NEEDS_CALLS,
           [TIMED_TABLE_GAPS] = NEEDS_RECORDS};

    if (TIMED_TABLE_RANKS != listing->table
        && !source_explain_silence(reader, needs[listing->table])) {
        return EXIT_FAILURE;
    }
    /* A recording of that level has one row for each link. */
    if (TIMED_TABLE_LINKS == listing->table
        && (INT64_MIN != request->since.ns || INT64_MAX != request->until.ns)
        && timed_reader_job(reader)->recorded && source_missing(reader).profiled.count > 0) {
        source_refuse_window();
    }
    request->table.start_ns = timed_reader_job(reader)->start_ns;
    request->table.streamed = request->source.follow;
    request->until.ns = moment_instant(request->until, request->table.start_ns);

    if (NULL != listing->begin) {
        listing->begin(reader);
    }
    table_t *table = table_open(&request->table);
    const timed_row_t *row;
    int rc;
    for (int64_t wait_ns = 0;;) {
        rc = timed_reader_next(reader, &row, wait_ns);
        if (rc > 0) {
            if (passes(request, row)) {
                print_row(listing, table, row, timed_reader_cells(reader, row));
            }
            wait_ns = 0;
        } else if (-EAGAIN == rc && !output_abandoned()) {
            table_flush(table);
            wait_ns = IDLE_NS;
        } else {
            break;
        }
    }
    table_close(table);
    source_report_loss(reader);
    if (0 != rc && -EAGAIN != rc) {
        say("rows are missing. Cannot read %s.", timed_reader_error(reader));
        return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}

int listing_run(const listing_t *listing, int argc, char **argv)
{
    request_t request = {.source = source_default(),
                         .table.table = listing->table,
                         .class_ = ANY_CLASS,
                         .since.ns = INT64_MIN,
                         .until.ns = INT64_MAX};
    parse(listing, argc, argv, &request);

    timed_reader_t *reader = source_new_reader(TABLE_BIT(listing->table));
    int status = EXIT_SUCCESS;
    if (INT64_MIN != request.since.ns) {
        timed_reader_set_since(reader, request.since.ns, request.since.from_start);
    }
    if (table_settle(&request.table) && source_open(&request.source, reader, &status)) {
        status = print_rows(listing, &request, reader);
        if (NULL != listing->end) {
            listing->end(status);
        }
    }
    source_close(reader);
    free(request.table.columns.items);
    free(request.calls.items);
    free(request.peers.ranges);
    free(request.ranks.ranges);
    return status;
}
