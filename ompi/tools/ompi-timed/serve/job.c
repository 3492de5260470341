#include "job.h"

#include "../progress.h"
#include "../source.h"
#include "../tool.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <uthash.h>

typedef struct {
    UT_hash_handle hh;
    int32_t number;
    metrics_t *metrics;
    /* The totals that have been counted. Only the numbers of the routes are valid. */
    uint64_t records;
    uint64_t lost;
    timed_route_info_t *routes;
    size_t route_count;
} rank_t;

struct job {
    timed_reader_t *reader; /* NULL after the end. */
    metrics_t *host;
    metrics_t *metrics;
    int64_t since_ns; /* Earlier rows do not count for the host. */
    int64_t last_start_ns;
    uint64_t given_up[TIMED_TABLE_MESSAGES + 1]; /* Those that have been counted. */
    rank_t **ranks;                              /* As the reader numbers them. */
    size_t rank_count;
    rank_t *by_number;
};

/* A damaged ring may hold any instants, and no counter may go down. */
static double seconds_between(int64_t begin_ns, int64_t end_ns)
{
    return end_ns > begin_ns ? (double) ((uint64_t) end_ns - (uint64_t) begin_ns) / 1e9 : 0;
}

static double take_growth(uint64_t *counted, uint64_t total)
{
    const uint64_t growth = total > *counted ? total - *counted : 0;
    *counted += growth;
    return (double) growth;
}

static void count_route(job_t *job, rank_t *rank, size_t index, const timed_route_info_t *route,
                        bool for_host)
{
    if (index >= rank->route_count) {
        rank->routes = must(reallocarray(rank->routes, ++rank->route_count, sizeof(*route)));
        rank->routes[index] = (timed_route_info_t){0};
        metrics_touch(job->host, HOST_WIRE_DELAY, route->rail);
        metrics_touch(job->host, HOST_MESSAGE_SIZE, route->rail);
    }
    timed_route_info_t *counted = &rank->routes[index];
    const double share = for_host;

    for (timed_class_t c = TIMED_CLASS_CONTROL; c <= TIMED_CLASS_DATA; c++) {
        const char *class_ = timed_class_name(c);
        const double bytes = take_growth(&counted->sent_bytes[c], route->sent_bytes[c]);

        metrics_add(rank->metrics, RANK_SENT_BYTES, NULL, NULL, bytes);
        metrics_add(job->metrics, JOB_SENT_BYTES, route->rail, class_, bytes);
        metrics_add(job->host, HOST_SENT_BYTES, route->rail, class_, share * bytes);
        metrics_add(job->host, HOST_SENT_FRAGMENTS, route->rail, class_,
                    share * take_growth(&counted->sent_fragments[c], route->sent_fragments[c]));
        metrics_add(job->host, HOST_RECEIVED_BYTES, route->rail, class_,
                    share * take_growth(&counted->received_bytes[c], route->received_bytes[c]));
        metrics_add(
            job->host, HOST_RECEIVED_FRAGMENTS, route->rail, class_,
            share * take_growth(&counted->received_fragments[c], route->received_fragments[c]));
    }
    metrics_add(job->host, HOST_FAILED_FRAGMENTS, route->rail, NULL,
                share * take_growth(&counted->failed, route->failed));
}

/* The ranks keep these totals themselves, so lost records take nothing from them. */
static void count_totals(job_t *job, size_t index, bool for_host)
{
    rank_t *rank = job->ranks[index];
    const timed_rank_t *row = timed_reader_rank(job->reader, index);
    const double records = take_growth(&rank->records, row->records);
    const double lost = take_growth(&rank->lost, row->lost);
    const timed_route_info_t *route;

    metrics_add(job->metrics, JOB_LOST_RECORDS, NULL, NULL, lost);
    metrics_add(job->host, HOST_RECORDS, NULL, NULL, for_host ? records : 0);
    metrics_add(job->host, HOST_LOST_RECORDS, NULL, NULL, for_host ? lost : 0);
    for (size_t i = 0; NULL != (route = timed_reader_route(job->reader, index, i)); i++) {
        count_route(job, rank, i, route, for_host);
    }
}

static void find_new_ranks(job_t *job, bool for_host)
{
    for (const timed_rank_t *row;
         NULL != (row = timed_reader_rank(job->reader, job->rank_count));) {
        rank_t *rank = must(calloc(1, sizeof(*rank)));
        rank_t *twin;

        rank->number = row->rank;
        rank->metrics = metrics_new(row->job, row->rank);
        HASH_FIND_INT(job->by_number, &row->rank, twin);
        if (NULL == twin) {
            HASH_ADD_INT(job->by_number, number, rank);
        }
        job->ranks = must(reallocarray(job->ranks, job->rank_count + 1, sizeof(rank_t *)));
        job->ranks[job->rank_count++] = rank;
        job->last_start_ns = MAX(job->last_start_ns, row->start_ns);
        if (row->has_calls) {
            metrics_touch(rank->metrics, RANK_CALL_TIME, NULL);
            metrics_touch(job->metrics, JOB_UNEXPECTED_MESSAGES, NULL);
        }
        count_totals(job, job->rank_count - 1, for_host);
    }
}

static rank_t *find_rank(const job_t *job, int32_t number)
{
    rank_t *rank;
    HASH_FIND_INT(job->by_number, &number, rank);
    return rank;
}

static void count_fragment(job_t *job, const timed_fragment_t *fragment)
{
    if (0 != fragment->wire_ns && fragment->posted_ns >= job->since_ns) {
        metrics_add(job->host, HOST_WIRE_DELAY, fragment->rail, NULL,
                    seconds_between(fragment->posted_ns, fragment->wire_ns));
    }
}

/* A program can make communicators without end, and their ids would crowd out the named ones. */
static const char *comm_label(const char *comm)
{
    static const char unnamed[] = "comm-";
    const size_t length = strlen(unnamed);
    const bool numbered = 0 == strncmp(comm, unnamed, length) && '\0' != comm[length]
                          && '\0' == comm[length + strspn(comm + length, "0123456789abcdef")];
    return numbered ? "unnamed" : comm;
}

/* Each end is counted on its own host, so that a sum over hosts has every message once. */
static void count_message(job_t *job, const timed_message_t *message)
{
    const char *comm = comm_label(message->comm);
    const double bytes = (double) message->bytes;

    if (NULL != find_rank(job, message->message.sender)) {
        metrics_add(job->metrics, JOB_SENT_MESSAGES, comm, NULL, 1);
        metrics_add(job->metrics, JOB_SENT_PAYLOAD, comm, NULL, bytes);
        if (MAX(message->issued_ns, message->started_ns) >= job->since_ns) {
            metrics_add(job->host, HOST_MESSAGE_SIZE,
                        '\0' == *message->rail ? "self" : message->rail, NULL, bytes);
        }
    }
    if (0 != message->delivered_ns) {
        metrics_add(job->metrics, JOB_RECEIVED_MESSAGES, comm, NULL, 1);
        metrics_add(job->metrics, JOB_RECEIVED_PAYLOAD, comm, NULL, bytes);
    }
    if (1 == message->unexpected) {
        metrics_add(job->metrics, JOB_UNEXPECTED_MESSAGES, NULL, NULL, 1);
    }
}

static void count_call(job_t *job, const timed_call_t *call)
{
    const rank_t *rank = find_rank(job, call->rank);
    const double seconds = seconds_between(0, call->inside_ns);

    if (NULL == rank || 0 == call->end_ns) {
        return;
    }
    metrics_add(rank->metrics, RANK_CALL_TIME, NULL, NULL, seconds);
    if (call->end_ns >= job->since_ns) {
        metrics_add(job->host, HOST_CALLS, call->call, NULL, (double) call->count);
        metrics_add(job->host, HOST_CALL_TIME, call->call, NULL, seconds);
    }
}

static void count_gap(job_t *job, const timed_gap_t *gap)
{
    const double seconds = seconds_between(0, gap->length_ns);

    metrics_add(job->metrics, JOB_IDLE_TIME, gap->rail, NULL, seconds);
    if (gap->start_ns >= job->since_ns) {
        metrics_add(job->host, HOST_GAP, gap->rail, NULL, seconds);
    }
}

static void count_row(job_t *job, const timed_row_t *row)
{
    switch (row->table) {
    case TIMED_TABLE_FRAGMENTS:
        count_fragment(job, row->fragment);
        break;
    case TIMED_TABLE_MESSAGES:
        count_message(job, row->message);
        break;
    case TIMED_TABLE_CALLS:
        count_call(job, row->call);
        break;
    case TIMED_TABLE_GAPS:
        count_gap(job, row->gap);
        break;
    default:
        find_new_ranks(job, true);
        break;
    }
}

static void gauge_ranks(job_t *job, const char *state, double count, bool running)
{
    metrics_add(job->metrics, JOB_RANKS, state, NULL, count);
    metrics_add(job->host, HOST_RANKS, state, NULL, running ? count : 0);
}

/* Returns how long the rank has been in a call. */
static double gauge_rank(job_t *job, size_t index, int64_t now_ns, bool running)
{
    const timed_rank_t *row = timed_reader_rank(job->reader, index);
    metrics_t *metrics = job->ranks[index]->metrics;
    const bool alive = running && !row->ended;
    const timed_route_info_t *route;
    const timed_call_t *call;
    double wait_s = 0;

    gauge_ranks(job, timed_state_name(row->state), 1, running);
    for (size_t i = 0; NULL != (route = timed_reader_route(job->reader, index, i)); i++) {
        if (route->stamped) {
            metrics_add(job->host, HOST_WAITING_BYTES, route->rail, NULL,
                        alive ? (double) route->waiting_bytes : 0);
        }
    }
    for (size_t i = 0; alive && NULL != (call = timed_reader_open_call(job->reader, index, i));
         i++) {
        wait_s = fmax(wait_s, seconds_between(call->begin_ns, now_ns));
    }
    metrics_clear_gauges(metrics);
    if (row->has_calls) {
        metrics_add(metrics, RANK_WAIT, NULL, NULL, wait_s);
        metrics_add(metrics, RANK_UNEXPECTED_QUEUE, NULL, NULL, (double) row->unexpected);
    }
    return wait_s;
}

static void count_given_up(job_t *job, timed_table_t table, const char *name)
{
    const double rows
        = take_growth(&job->given_up[table], timed_reader_given_up(job->reader, table));

    metrics_add(job->metrics, JOB_GIVEN_UP_ROWS, name, NULL, rows);
    metrics_add(job->host, HOST_GIVEN_UP_ROWS, name, NULL, rows);
}

static void sample(job_t *job, bool running)
{
    const int64_t now_ns = timed_reader_now_ns(job->reader);
    const timed_gap_t *gap;
    double wait_s = 0;

    find_new_ranks(job, true);
    count_given_up(job, TIMED_TABLE_FRAGMENTS, "fragments");
    count_given_up(job, TIMED_TABLE_MESSAGES, "messages");
    metrics_clear_gauges(job->metrics);
    for (timed_state_t state = TIMED_STATE_RUNNING; state <= TIMED_STATE_UNOBSERVED; state++) {
        gauge_ranks(job, timed_state_name(state), 0, running);
    }
    for (size_t i = 0; i < job->rank_count; i++) {
        count_totals(job, i, true);
        wait_s = fmax(wait_s, gauge_rank(job, i, now_ns, running));
    }
    for (size_t i = 0; running && NULL != (gap = timed_reader_open_gap(job->reader, i)); i++) {
        const double left_s
            = seconds_between(0, gap->promised_ns) - seconds_between(gap->start_ns, now_ns);
        metrics_add(job->metrics, JOB_PROMISED_GAP, gap->rail, NULL, fmax(left_s, 0));
    }
    const timed_job_t *info = timed_reader_job(job->reader);
    const double expected = info->recorded ? info->ranks : info->host_ranks;
    gauge_ranks(job, "missing", fmax(expected - info->rings, 0), running);
    metrics_add(job->metrics, JOB_INFO, info->program, info->slurm, 1);
    metrics_add(job->metrics, JOB_START_TIME, NULL, NULL, seconds_between(0, info->start_ns));
    metrics_add(job->metrics, JOB_RUNNING, NULL, NULL, running);
    metrics_add(job->metrics, JOB_LONGEST_WAIT, NULL, NULL, wait_s);
    metrics_add(job->host, HOST_JOBS, NULL, NULL, running);
}

void job_sample(job_t *job)
{
    if (job_is_running(job)) {
        sample(job, true);
    }
}

bool job_read(job_t *job, int max_rows)
{
    const timed_row_t *row;
    int rc = 1;

    if (!job_is_running(job)) {
        return false;
    }
    for (int i = 0; i < max_rows && 0 < (rc = timed_reader_next(job->reader, &row, 0)); i++) {
        count_row(job, row);
    }
    if (rc > 0 || -EAGAIN == rc) {
        return rc > 0;
    }
    progress_end();
    if (rc < 0) {
        say("counts are missing. Cannot read %s.", timed_reader_error(job->reader));
        metrics_add(job->host, HOST_READ_ERRORS, NULL, NULL, 1);
    }
    sample(job, false);
    if (timed_reader_job(job->reader)->recorded) {
        source_report_loss(job->reader);
    }
    source_close(job->reader);
    job->reader = NULL;
    return false;
}

timed_reader_t *job_new_reader(void)
{
    timed_reader_t *reader = source_new_reader(ALL_TABLES);

    (void) timed_reader_set_frugal(reader, true); /* It fails only once the reader is open. */
    return reader;
}

job_t *job_new(timed_reader_t *reader, metrics_t *host, bool older)
{
    const timed_job_t *info = timed_reader_job(reader);
    const int64_t now_ns
        = TIMED_STATE_RUNNING == info->state ? timed_reader_now_ns(reader) : INT64_MAX;
    job_t *job = must(malloc(sizeof(*job)));

    *job = (job_t){.reader = reader,
                   .host = host,
                   .metrics = metrics_new(info->id, TIMED_NO_RANK),
                   .since_ns = older ? now_ns : INT64_MIN};
    metrics_add(host, HOST_JOBS_SEEN, NULL, NULL, 1);
    find_new_ranks(job, !older);
    return job;
}

void job_free(job_t *job)
{
    if (NULL == job) {
        return;
    }
    HASH_CLEAR(hh, job->by_number);
    for (size_t i = 0; i < job->rank_count; i++) {
        metrics_free(job->ranks[i]->metrics);
        free(job->ranks[i]->routes);
        free(job->ranks[i]);
    }
    free(job->ranks);
    metrics_free(job->metrics);
    source_close(job->reader);
    free(job);
}

bool job_is_running(const job_t *job)
{
    return NULL != job->reader;
}

int64_t job_last_start_ns(const job_t *job)
{
    return job->last_start_ns;
}

metrics_t *job_metrics(const job_t *job)
{
    return job->metrics;
}

size_t job_rank_count(const job_t *job)
{
    return job->rank_count;
}

/* A copied ring makes two ranks of one number, and a scrape with twin series would be refused. */
metrics_t *job_rank_metrics(const job_t *job, size_t index)
{
    const rank_t *rank = job->ranks[index];
    return rank == find_rank(job, rank->number) ? rank->metrics : NULL;
}
