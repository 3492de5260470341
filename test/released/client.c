/*
 * A user's program, written for release 0.1.0 and built against its headers. It writes each table
 * to TABLE.csv, with no heading and that release's columns; for ranks, the first four.
 *
 *   client recording SOURCE
 *   client live DIR RAIL       also waits for a gap of the job's, and moves bytes through paces
 *
 * Live, it makes the file `paced` when the job is no longer needed, and reads until that ends.
 */
#include <inttypes.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <timed.h>
#include <unistd.h>

#define PATIENCE_NS INT64_C(30000000000)
#define MOVED_BYTES 100000

#define CHECK(condition) ((condition) ? (void) 0 : fail(#condition))

static FILE *files[TIMED_TABLE_GAPS + 1];

static _Noreturn void fail(const char *condition)
{
    (void) fprintf(stderr, "not so: %s\n", condition);
    exit(EXIT_FAILURE);
}

typedef struct {
    char text[24];
} number_t;

static number_t number_if(bool observed, int64_t value)
{
    number_t number = {""};
    if (observed) {
        (void) snprintf(number.text, sizeof(number.text), "%" PRId64, value);
    }
    return number;
}

#define INSTANT(ns) number_if(0 != (ns), ns).text
#define UNLESS_NEGATIVE(value) number_if((value) >= 0, value).text

static void write_fragment(FILE *file, const timed_fragment_t *row)
{
    char name[TIMED_MESSAGE_NAME_MAX];

    (void) fprintf(file, "%d,%s,%s,%s,%s,%s,%s,%" PRIu64 ",%s,%s,%s,%s,%s,%s,%s,%d\n", row->rank,
                   UNLESS_NEGATIVE(row->peer), row->btl, row->rail, timed_op_name(row->op),
                   timed_class_name(row->class_), timed_kind_name(row->kind), row->bytes,
                   INSTANT(row->posted_ns), INSTANT(row->wire_ns),
                   timed_wire_source_name(row->wire_source), INSTANT(row->complete_ns),
                   INSTANT(row->acked_ns), timed_status_name(row->status),
                   timed_message_name(&row->message, name), row->coalesced);
}

static void write_message(FILE *file, const timed_message_t *row)
{
    char name[TIMED_MESSAGE_NAME_MAX];

    (void) fprintf(file, "%s,%d,%d,%s,%d,%" PRIu64 ",%s,%s,%u,%s,%s,%s,%s,%s,%s,%s,%s,%s\n",
                   timed_message_name(&row->message, name), row->message.sender,
                   row->message.receiver, row->comm, row->tag, row->bytes, row->call,
                   timed_protocol_name(row->protocol), row->fragments, INSTANT(row->issued_ns),
                   INSTANT(row->started_ns), INSTANT(row->wire_ns), INSTANT(row->complete_ns),
                   INSTANT(row->arrived_ns), INSTANT(row->recv_posted_ns),
                   INSTANT(row->delivered_ns), UNLESS_NEGATIVE(row->unexpected),
                   timed_wire_source_name(row->wire_source));
}

static void write_row(const timed_row_t *row)
{
    FILE *file = files[row->table];

    if (TIMED_TABLE_FRAGMENTS == row->table) {
        write_fragment(file, row->fragment);
    } else if (TIMED_TABLE_MESSAGES == row->table) {
        write_message(file, row->message);
    } else if (TIMED_TABLE_CALLS == row->table) {
        const timed_call_t *call = row->call;
        (void) fprintf(file, "%d,%s,%s,%s,%" PRIu64 ",%s,%s,%" PRIu64 "\n", call->rank, call->call,
                       call->comm, UNLESS_NEGATIVE(call->peer), call->bytes,
                       INSTANT(call->begin_ns), INSTANT(call->end_ns), call->count);
    } else if (TIMED_TABLE_GAPS == row->table) {
        (void) fprintf(file, "%s,%s,%" PRId64 ",%" PRId64 "\n", row->gap->host, row->gap->rail,
                       row->gap->start_ns, row->gap->length_ns);
    } else if (row->rank->ended) {
        const timed_rank_t *rank = row->rank;
        CHECK(TIMED_STATE_FINISHED == rank->state && rank->records > 0 && 0 == rank->lost);
        (void) fprintf(file, "%s,%d,%s,%d\n", rank->job, rank->rank, rank->host, rank->pid);
    }
}

static void await_gap(const char *dir, const char *rail)
{
    timed_gate_t *gate = NULL;

    CHECK(0 == timed_gate_open(dir, rail, &gate));
    CHECK(0 == timed_gate_wait(gate, 0, PATIENCE_NS));
    const timed_gate_view_t *view = timed_gate_look(gate);
    CHECK(TIMED_RAIL_FREE == view->state && TIMED_RAIL_FREE == timed_gate_state(gate));
    CHECK(1 == view->jobs && view->idle_ns >= TIMED_MIN_GAP_NS && view->idle_ns < TIMED_ENDLESS_NS);
    timed_gate_close(gate);
}

static void move_pieces(const char *dir, const char *rail)
{
    timed_pace_t *pace = NULL;

    CHECK(0 == timed_pace_open(dir, rail, -1, &pace));
    for (ssize_t left = MOVED_BYTES, piece; left > 0; left -= piece) {
        piece = timed_pace_begin(pace, left, PATIENCE_NS);
        CHECK(0 < piece && piece <= left);
        timed_pace_end(pace, piece);
    }
    const timed_pace_status_t *status = timed_pace_status(pace);
    CHECK(MOVED_BYTES == status->sent_bytes && status->shared && 1 == status->view->jobs);
    CHECK(0 == strcmp(rail, status->rail));
    timed_pace_close(pace);
}

/* A socket that is connected to its own address receives what it sends. */
static void move_through_socket(const char *dir, const char *rail)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t length = sizeof(address);
    const int fd = socket(AF_INET, SOCK_STREAM, 0);
    char name[TIMED_RAIL_NAME_MAX];
    timed_pace_t *pace = NULL;
    char received[6] = "";

    CHECK(fd >= 0 && 0 == bind(fd, (struct sockaddr *) &address, length));
    CHECK(0 == getsockname(fd, (struct sockaddr *) &address, &length));
    CHECK(0 == connect(fd, (struct sockaddr *) &address, length));
    CHECK(0 == timed_rail_of_socket(fd, name) && 0 == strcmp(rail, name));
    CHECK(0 == timed_pace_open(dir, NULL, fd, &pace));
    timed_pace_set_min_rate(pace, 1000000);
    CHECK(5 == timed_pace_send(pace, "bytes", 5, PATIENCE_NS));
    CHECK(5 == timed_pace_recv(pace, received, 5, PATIENCE_NS) && 0 == strcmp("bytes", received));
    CHECK(5 == timed_pace_status(pace)->received_bytes);
    timed_pace_close(pace);
    close(fd);
}

int main(int argc, char **argv)
{
    static const char *const paths[]
        = {"ranks.csv", "fragments.csv", "messages.csv", "calls.csv", "gaps.csv"};
    timed_reader_t *reader = timed_reader_new();
    const bool live = 4 == argc;
    const timed_row_t *row;
    int rc;

    CHECK(NULL != reader && (live || 3 == argc));
    for (timed_table_t table = TIMED_TABLE_RANKS; table <= TIMED_TABLE_GAPS; table++) {
        CHECK(0 == timed_reader_select(reader, table)
              && NULL != (files[table] = fopen(paths[table], "w")));
    }
    CHECK(0 == (live ? timed_reader_set_dir : timed_reader_add_source)(reader, argv[2]));
    CHECK(0 == timed_reader_set_follow(reader, live)
          && 0 == timed_reader_open(reader, PATIENCE_NS));
    if (live) {
        CHECK(TIMED_STATE_RUNNING == timed_reader_job(reader)->state);
        await_gap(argv[2], argv[3]);
        move_pieces(argv[2], argv[3]);
        move_through_socket(argv[2], argv[3]);
        FILE *paced = fopen("paced", "w");
        CHECK(NULL != paced && 0 == fclose(paced));
    }
    while (0 < (rc = timed_reader_next(reader, &row, TIMED_FOREVER))) {
        write_row(row);
    }
    CHECK(0 == rc && 0 == timed_reader_lost(reader));
    const timed_job_t *job = timed_reader_job(reader);
    CHECK(TIMED_STATE_FINISHED == job->state && 2 == job->ranks && live != job->recorded);
    CHECK(timed_reader_route(reader, 0, 0)->sent_bytes[TIMED_CLASS_DATA] > 0);
    timed_reader_free(reader);
    return EXIT_SUCCESS;
}
