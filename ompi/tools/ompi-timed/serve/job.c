#include "job.h"

#include "../progress.h"
#include "../source.h"
#include "../tool.h"
#include "../units.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* The sites at which ranks are stuck that get series. The odd ones out come first. */
#define MAX_STANDS 8

static double seconds(int64_t ns)
{
    return (double) ns / 1e9;
}

/* No counter may go down, whatever a damaged ring says. */
static double take_growth(uint64_t *counted, uint64_t total)
{
    const uint64_t growth = total > *counted ? total - *counted : 0;
    *counted += growth;
    return (double) growth;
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

static const char *rail_label(const timed_message_t *message)
{
    if (message->message.sender == message->message.receiver) {
        return "self";
    }
    return '\0' == *message->rail ? "unknown" : message->rail;
}

static bool is_profiled(const void *run, int32_t rank)
{
    const timed_rank_figures_t *figures = timed_analysis_rank(run, rank);

    return NULL != figures && figures->row.is_profiled;
}

/* Each end is counted on its own host, so that a sum over hosts has every message once. */
static void count_message(job_t *job, const timed_message_t *message)
{
    const char *comm = comm_label(message->comm);
    const double bytes = (double) message->bytes;

    if (NULL != timed_analysis_rank(job->run, message->message.sender)
        && !is_profiled(job->run, message->message.sender)) {
        metrics_add(job->metrics, JOB_SENT_MESSAGES, comm, NULL, 1);
        metrics_add(job->metrics, JOB_SENT_PAYLOAD, comm, NULL, bytes);
        if (MAX(message->issued_ns, message->started_ns) >= job->since_ns) {
            metrics_add(job->host, HOST_MESSAGE_SIZE, rail_label(message), NULL, bytes);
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

static void add_known(job_t *job, metric_t metric, const char *rail, int64_t amount)
{
    if (amount >= 0) {
        metrics_add(job->metrics, metric, rail, NULL, (double) amount);
    }
}

/* Each of a host's jobs reads the rails for itself, so their figures are not summed for the host.
 */
static void count_link(job_t *job, const timed_link_t *link)
{
    const char *peer = link->peer_host;

    if ('\0' != *peer) {
        metrics_add(job->metrics, JOB_LINK_SENT_BYTES, peer, link->rail, (double) link->sent_bytes);
        metrics_add(job->metrics, JOB_LINK_SEGMENTS, peer, link->rail, (double) link->segments);
        metrics_add(job->metrics, JOB_LINK_RETRANSMITS, peer, link->rail,
                    (double) link->retransmits);
        metrics_add(job->metrics, JOB_LINK_ROUND_TRIP, peer, link->rail,
                    seconds(MAX(link->rtt_ns, 0)) * (double) link->segments);
    }
    add_known(job, JOB_RAIL_FOREIGN_BYTES, link->rail, link->foreign_bytes);
    add_known(job, JOB_RAIL_DROPS, link->rail, link->drops);
    add_known(job, JOB_RAIL_DROPS, link->rail, link->queue_drops);
    add_known(job, JOB_RAIL_ERRORS, link->rail, link->errors);
    add_known(job, JOB_RAIL_PORT_WAITS, link->rail, link->port_waits);
}

static void count_row(job_t *job, const timed_row_t *row, double time_s)
{
    if (TIMED_TABLE_MESSAGES == row->table) {
        count_message(job, row->message);
    } else if (TIMED_TABLE_LINKS == row->table) {
        count_link(job, row->link);
    } else if (time_s < 0) {
        return;
    } else if (TIMED_TABLE_GAPS == row->table) {
        metrics_add(job->metrics, JOB_IDLE_TIME, row->gap->rail, NULL, time_s);
        if (row->gap->start_ns >= job->since_ns) {
            metrics_add(job->host, HOST_GAP, row->gap->rail, NULL, time_s);
        }
    } else if (TIMED_TABLE_CALLS == row->table && row->call->end_ns >= job->since_ns) {
        metrics_add(job->host, HOST_CALLS, row->call->call, NULL, (double) row->call->count);
        metrics_add(job->host, HOST_CALL_TIME, row->call->call, NULL, time_s);
    } else if (TIMED_TABLE_FRAGMENTS == row->table && row->fragment->posted_ns >= job->since_ns) {
        metrics_add(job->host, HOST_WIRE_DELAY, row->fragment->rail, NULL, time_s);
    }
}

/* `share` is 1, or 0 if the period does not count for the host. Returns the bytes sent in all. */
static double count_use(job_t *job, const timed_rail_use_t *use, double share)
{
    const char *rail = use->rail->name;

    if (job->run->missing.profiled.count < job->run->rank_count) {
        metrics_touch(job->host, HOST_WIRE_DELAY, rail);
        metrics_touch(job->host, HOST_MESSAGE_SIZE, rail);
    }
    for (timed_class_t c = TIMED_CLASS_CONTROL; c <= TIMED_CLASS_DATA; c++) {
        const char *class_ = timed_class_name(c);

        metrics_add(job->metrics, JOB_SENT_BYTES, rail, class_, (double) use->sent_bytes[c].period);
        metrics_add(job->host, HOST_SENT_BYTES, rail, class_,
                    share * (double) use->sent_bytes[c].period);
        metrics_add(job->host, HOST_SENT_FRAGMENTS, rail, class_,
                    share * (double) use->sent_fragments[c].period);
        metrics_add(job->host, HOST_RECEIVED_BYTES, rail, class_,
                    share * (double) use->received_bytes[c].period);
        metrics_add(job->host, HOST_RECEIVED_FRAGMENTS, rail, class_,
                    share * (double) use->received_fragments[c].period);
    }
    metrics_add(job->host, HOST_FAILED_FRAGMENTS, rail, NULL, share * (double) use->failed.period);
    return (double) use->sent_bytes[0].total + (double) use->sent_bytes[1].total;
}

/* A copied ring makes two ranks of one number, and a scrape with twin series would be refused. */
static metrics_t *metrics_of(job_t *job, const timed_rank_figures_t *rank)
{
    if (NULL == job->ranks || rank->row.index == job->rank_count) {
        job->ranks = must(reallocarray(job->ranks, job->rank_count + 1, sizeof(metrics_t *)));
        job->ranks[job->rank_count++] = rank == timed_analysis_rank(job->run, rank->row.rank)
                                            ? metrics_new(rank->row.job, rank->row.rank)
                                            : NULL;
        job->last_start_ns = MAX(job->last_start_ns, rank->row.start_ns);
    }
    return job->ranks[rank->row.index];
}

/* A site's name is the job's own text, and only ours may make a series. */
static size_t place_of_call(const char *api)
{
    size_t i = 0;

    while (i < KNOWN_CALLS && NULL != timed_known_call(i)
           && 0 != strcmp(api, timed_known_call(i))) {
        i++;
    }
    return NULL == timed_known_call(i) ? KNOWN_CALLS : i;
}

static void count_calls(job_t *job, bool for_host)
{
    uint64_t sums[KNOWN_CALLS + 1][2] = {{0}};
    timed_profile_t profile = {0};

    (void) timed_analysis_profile(job->run, TIMED_PROFILE_BY_API, is_profiled, job->run, &profile);
    for (size_t i = 0; i < profile.row_count; i++) {
        uint64_t *sum = sums[place_of_call(profile.rows[i].api)];
        sum[0] += profile.rows[i].count;
        sum[1] += (uint64_t) profile.rows[i].time_ns;
    }
    for (size_t i = 0; i <= KNOWN_CALLS; i++) {
        const char *call = KNOWN_CALLS == i ? "other" : timed_known_call(i);
        if (sums[i][0] > 0) {
            metrics_add(job->host, HOST_CALLS, call, NULL,
                        for_host * take_growth(&job->counted_calls[i][0], sums[i][0]));
            metrics_add(job->host, HOST_CALL_TIME, call, NULL,
                        for_host * take_growth(&job->counted_calls[i][1], sums[i][1]) / 1e9);
        }
    }
}

/* Totals do not tell communicators apart. */
static void count_peers(job_t *job)
{
    static const metric_t metrics[]
        = {JOB_SENT_MESSAGES, JOB_SENT_PAYLOAD, JOB_RECEIVED_MESSAGES, JOB_RECEIVED_PAYLOAD};
    uint64_t sums[4] = {0};

    for (size_t i = 0; i < job->run->rank_count; i++) {
        const timed_rank_figures_t *rank = job->run->ranks[i];
        const uint64_t own[] = {rank->sent_messages, rank->sent_bytes, rank->received_messages,
                                rank->received_bytes};
        for (int k = 0; rank->row.is_profiled && k < 4; k++) {
            sums[k] += own[k];
        }
    }
    for (int k = 0; k < 4; k++) {
        metrics_add(job->metrics, metrics[k], "all", NULL,
                    take_growth(&job->counted_peers[k], sums[k]));
    }
}

/* Adds the period that the analysis has just ended to the counters. */
static void count_period(job_t *job, bool for_host)
{
    const timed_missing_t *missing = &job->run->missing;
    const double records = take_growth(&job->counted.records, missing->records);
    const double lost = take_growth(&job->counted.lost, missing->lost);
    const double fragments
        = take_growth(&job->counted.given_up_fragments, missing->given_up_fragments);
    const double messages
        = take_growth(&job->counted.given_up_messages, missing->given_up_messages);
    uint64_t cpu_wait_ns = 0;

    if (missing->profiled.count > 0) {
        count_calls(job, for_host);
        count_peers(job);
    }
    metrics_add(job->host, HOST_RECORDS, NULL, NULL, for_host * records);
    metrics_add(job->host, HOST_LOST_RECORDS, NULL, NULL, for_host * lost);
    metrics_add(job->host, HOST_GIVEN_UP_ROWS, "fragments", NULL, fragments);
    metrics_add(job->host, HOST_GIVEN_UP_ROWS, "messages", NULL, messages);
    metrics_add(job->metrics, JOB_LOST_RECORDS, NULL, NULL, lost);
    metrics_add(job->metrics, JOB_GIVEN_UP_ROWS, "fragments", NULL, fragments);
    metrics_add(job->metrics, JOB_GIVEN_UP_ROWS, "messages", NULL, messages);
    for (size_t i = 0; i < job->run->rank_count; i++) {
        const timed_rank_figures_t *rank = job->run->ranks[i];
        metrics_t *own = metrics_of(job, rank);
        const bool is_seen = '\0' == *rank->row.bypass && !rank->row.lacks_fragments;
        double bytes = 0;

        for (size_t j = 0; j < rank->use_count; j++) {
            if (is_seen || rank->uses[j]->used) {
                bytes += count_use(job, rank->uses[j], for_host);
            }
        }
        if (NULL != own && is_seen) {
            metrics_set(own, RANK_SENT_BYTES, bytes);
        }
        if (NULL != own && rank->row.has_calls) {
            metrics_set(own, RANK_CALL_TIME, seconds(rank->mpi_ns));
            metrics_set(own, RANK_WAIT, seconds(rank->wait_ns));
        }
        if (rank->row.cpu_wait_ns >= 0) {
            cpu_wait_ns += (uint64_t) rank->row.cpu_wait_ns;
            metrics_touch(job->metrics, JOB_CPU_WAIT, NULL);
        }
        if (NULL != own && rank->row.cpu_wait_ns >= 0) {
            metrics_set(own, RANK_CPU_WAIT, seconds(rank->row.cpu_wait_ns));
        }
        if (NULL != own && rank->row.throttled_ns >= 0) {
            metrics_set(own, RANK_THROTTLED, seconds(rank->row.throttled_ns));
        }
        if (NULL != own && rank->row.has_queue) {
            metrics_set(own, RANK_UNEXPECTED_QUEUE, (double) rank->unexpected);
            metrics_touch(job->metrics, JOB_UNEXPECTED_MESSAGES, NULL);
        }
    }
    if (cpu_wait_ns > 0) {
        metrics_add(job->metrics, JOB_CPU_WAIT, NULL, NULL,
                    take_growth(&job->counted_cpu_wait_ns, cpu_wait_ns) / 1e9);
    }
}

static void gauge_ranks(job_t *job, const char *state, double count)
{
    metrics_add(job->metrics, JOB_RANKS, state, NULL, count);
    metrics_add(job->host, HOST_RANKS, state, NULL, job->run->live * count);
}

static void gauge_hang(job_t *job)
{
    const timed_hang_t *hang = &job->run->hang;
    const timed_finding_t *verdict = timed_analysis_verdict(job->run);
    size_t shown = 0;

    metrics_drop(job->metrics, JOB_STUCK_TIME);
    metrics_drop(job->metrics, JOB_STUCK_RANKS);
    metrics_drop(job->metrics, JOB_VERDICT);
    if (NULL != verdict) {
        metrics_add(job->metrics, JOB_VERDICT, verdict->kind, NULL, 1);
    }
    for (size_t i = 0; job->run->live && i < hang->stand_count && shown < MAX_STANDS; i++) {
        const timed_stand_t *stand = &hang->stands[i];
        if (NULL == stand->call || !stand->call->stuck) {
            continue;
        }
        const timed_call_t *call = &stand->call->row;
        const figure_t awaited = units_ranks(&stand->awaited);
        const char *const labels[] = {'\0' != *call->api ? call->api : call->call, call->site,
                                      stand->awaits_anyone        ? "any"
                                      : 0 == stand->awaited.count ? ""
                                                                  : awaited.text};
        metrics_put(job->metrics, JOB_STUCK_TIME, labels, seconds(stand->call->age_ns));
        metrics_put(job->metrics, JOB_STUCK_RANKS, labels, (double) stand->ranks.count);
        shown++;
    }
}

static void set_gauges(job_t *job)
{
    const timed_analysis_t *run = job->run;
    int64_t wait_ns = 0;

    metrics_clear_gauges(job->metrics);
    for (timed_state_t state = TIMED_STATE_RUNNING; state <= TIMED_STATE_UNOBSERVED; state++) {
        gauge_ranks(job, timed_state_name(state), 0);
    }
    gauge_ranks(job, "missing", (double) run->missing.unfound);
    for (size_t i = 0; i < run->rank_count; i++) {
        const timed_rank_figures_t *rank = run->ranks[i];
        const bool is_unseen = rank->row.lacks_fragments && TIMED_STATE_DEAD != rank->row.state;

        gauge_ranks(job, timed_state_name(is_unseen ? TIMED_STATE_UNOBSERVED : rank->row.state), 1);
        wait_ns = MAX(wait_ns, rank->wait_ns);
        for (size_t j = 0; j < rank->use_count; j++) {
            if (rank->uses[j]->stamped) {
                metrics_add(job->host, HOST_WAITING_BYTES, rank->uses[j]->rail->name, NULL,
                            run->live && !rank->ended ? (double) rank->uses[j]->waiting_bytes : 0);
            }
        }
    }
    for (size_t i = 0; i < run->host_count; i++) {
        for (size_t j = 0; j < run->hosts[i]->rail_count; j++) {
            const timed_rail_t *rail = run->hosts[i]->rails[j];
            if (rail->watched) {
                metrics_add(job->metrics, JOB_PROMISED_GAP, rail->name, NULL,
                            seconds(rail->promise_left_ns));
            }
            /* A recording's hosts have rails of one name. */
            if (0 == i && rail->sampled) {
                add_known(job, JOB_RAIL_SPEED, rail->name, rail->speed);
            }
        }
        for (size_t j = 0; j < run->hosts[i]->link_count; j++) {
            const timed_link_health_t *link = run->hosts[i]->links[j];
            metrics_add(job->metrics, JOB_LINK_UNACKED, link->peer_host, link->rail->name,
                        run->live ? (double) link->unacked_bytes : 0);
        }
    }
    gauge_hang(job);
    metrics_add(job->metrics, JOB_INFO, run->job.program, run->job.slurm, 1);
    metrics_set(job->metrics, JOB_START_TIME, seconds(run->start_ns));
    metrics_set(job->metrics, JOB_RUNNING, run->live);
    metrics_set(job->metrics, JOB_LONGEST_WAIT, seconds(wait_ns));
    metrics_add(job->host, HOST_JOBS, NULL, NULL, run->live);
}

void job_sample(job_t *job)
{
    if (NULL != job->run) {
        timed_analysis_refresh(job->run);
        count_period(job, INT64_MAX != job->since_ns);
        set_gauges(job);
    }
}

static void stop_reading(job_t *job)
{
    timed_reader_t *reader = job->run->reader;

    timed_analysis_close(job->run);
    source_close(reader);
    job->run = NULL;
}

bool job_read(job_t *job, int max_rows)
{
    timed_counted_t counted;
    int rc = 1;

    if (NULL == job->run) {
        return false;
    }
    for (int i = 0; i < max_rows && 0 < (rc = timed_analysis_next(job->run, &counted, 0)); i++) {
        count_row(job, counted.row, seconds(counted.time_ns));
    }
    if (rc > 0 || -EAGAIN == rc) {
        return rc > 0;
    }
    progress_end();
    if (rc < 0) {
        say("counts are missing. Cannot read %s.", source_error(job->run));
        metrics_add(job->host, HOST_READ_ERRORS, NULL, NULL, 1);
    }
    job_sample(job);
    if (job->run->job.recorded) {
        source_report_loss(job->run->reader);
    }
    stop_reading(job);
    return false;
}

timed_reader_t *job_new_reader(void)
{
    timed_reader_t *reader = source_new_reader(ALL_TABLES);

    /* They fail only once the reader is open. The jobs may be others', whose files we must not
     * read. */
    (void) timed_reader_set_frugal(reader, true);
    (void) timed_reader_set_names(reader, false);
    return reader;
}

job_t *job_new(timed_reader_t *reader, metrics_t *host, bool older)
{
    const timed_job_t *info = timed_reader_job(reader);
    const int64_t now_ns
        = TIMED_STATE_RUNNING == info->state ? timed_reader_now_ns(reader) : INT64_MAX;
    const timed_analysis_options_t options
        = {.parts = TIMED_ANALYSIS_HEALTH
                    | (source_missing(reader).profiled.count > 0 ? TIMED_ANALYSIS_PROFILE : 0),
           .live = !info->recorded,
           .until_ns = INT64_MAX};
    job_t *job = must(malloc(sizeof(*job)));

    *job = (job_t){.host = host,
                   .metrics = metrics_new(info->id, TIMED_NO_RANK),
                   .since_ns = older ? now_ns : INT64_MIN};
    metrics_add(host, HOST_JOBS_SEEN, NULL, NULL, 1);
    job->run = source_analyse(reader, &options);
    count_period(job, !older);
    return job;
}

void job_free(job_t *job)
{
    if (NULL == job) {
        return;
    }
    for (size_t i = 0; i < job->rank_count; i++) {
        metrics_free(job->ranks[i]);
    }
    free(job->ranks);
    metrics_free(job->metrics);
    if (NULL != job->run) {
        stop_reading(job);
    }
    free(job);
}
