#include "source/hosts/hosts.h"

#include "opal/timed/clock.h"
#include "source/jobs.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/socket.h>

/* Commands that are connecting at one time. One that hangs gives up its place after a moment. */
#define FAN_OUT 64

#define CONNECT_NS (15 * TIMED_NS_PER_S)

/* How long one host may keep the others' news from someone who is watching. */
#define MOMENT_NS (2 * TIMED_NS_PER_S)
#define RANK_NS 100000 /* More for each rank, as answers queue behind each other. */

/* No answer takes this long, however steadily it comes. */
#define LONGEST_ANSWER_NS (600 * TIMED_NS_PER_S)

#define HANG_UP_NS (2 * TIMED_NS_PER_S)
#define POLL_MS 50

#define EACH_HOST_OF(launch, host)                                                                 \
    for (timed_remote_host_t **at = (launch)->hosts->list + (launch)->first_host,                  \
                             **const end = at + (launch)->host_count, *(host);                     \
         at < end && ((host) = *at, true); at++)

timed_hosts_t *timed_hosts_new(timed_live_t *live, const atomic_bool *stopped)
{
    timed_hosts_t *hosts = aligned_alloc(_Alignof(timed_hosts_t), sizeof(*hosts));

    if (NULL == hosts) {
        return NULL;
    }
    memset(hosts, 0, sizeof(*hosts));
    hosts->connect_ns = CONNECT_NS;
    hosts->live = live;
    hosts->stopped = stopped;
    if (NULL == (hosts->pool.decompressor = ZSTD_createDCtx())) {
        free(hosts);
        return NULL;
    }
    return hosts;
}

int timed_hosts_add(timed_hosts_t *hosts, const char *const *names, size_t count,
                    const char *const *command)
{
    timed_launch_t **launches
        = reallocarray(hosts->launches, hosts->launch_count + 1, sizeof(timed_launch_t *));
    hosts->launches = NULL == launches ? hosts->launches : launches;
    timed_remote_host_t **list
        = reallocarray(hosts->list, hosts->count + count, sizeof(timed_remote_host_t *));
    hosts->list = NULL == list ? hosts->list : list;
    timed_launch_t *launch = NULL == launches || NULL == list ? NULL : calloc(1, sizeof(*launch));
    if (NULL == launch) {
        return -ENOMEM;
    }
    launch->hosts = hosts;
    launch->first_host = hosts->count;
    launches[hosts->launch_count++] = launch;

    int rc = timed_channel_init(&launch->channel, command);
    for (size_t i = 0; 0 == rc && i < count; i++) {
        if (NULL != timed_map_get(&hosts->by_name, timed_host_key(names[i]))) {
            continue;
        }
        timed_remote_host_t *host = calloc(1, sizeof(*host));
        if (NULL == host || NULL == (host->name = strdup(names[i]))) {
            free(host);
            return -ENOMEM;
        }
        host->launch = launch;
        list[hosts->count++] = host;
        launch->host_count++;
        rc = timed_map_put(&hosts->by_name, timed_host_key(names[i]), host);
    }
    return rc;
}

static size_t count_in(const timed_launch_t *launch, timed_host_state_t state)
{
    size_t count = 0;

    EACH_HOST_OF(launch, host)
    {
        count += state == host->state;
    }
    return count;
}

static void fail_all(timed_launch_t *launch, const char *cause)
{
    EACH_HOST_OF(launch, host)
    {
        timed_host_fail(host, "%s%s", TIMED_HOST_CONNECTED == host->state ? "lost: " : "", cause);
    }
}

static void start(timed_launch_t *launch)
{
    const int rc = timed_channel_start(&launch->channel);

    launch->started_ns = timed_monotonic_ns();
    if (0 != rc) {
        fail_all(launch, -EMFILE == rc ? "too many open files here, as each host takes two "
                                         "('ulimit -Hn' shows the limit)"
                                       : strerror(-rc));
    }
}

static int64_t queueing_ns(const timed_hosts_t *hosts)
{
    return (int64_t) hosts->by_rank.count * RANK_NS;
}

/* Starts commands as others have connected, and ends those that are of no more use. */
static void tend(timed_hosts_t *hosts, int64_t polled_ns)
{
    size_t connecting = 0;

    for (size_t i = 0; i < hosts->launch_count; i++) {
        timed_launch_t *launch = hosts->launches[i];
        const char *words = launch->channel.last_words;

        if (0 == launch->started_ns && launch->host_count > 0 && connecting < FAN_OUT) {
            start(launch);
        }
        EACH_HOST_OF(launch, host)
        {
            /* Someone who watches can wait for it, but a reader of rows must come to an end. */
            if (TIMED_HOST_CONNECTED == host->state && host->is_asked
                && 0 == (hosts->pool.wants & TIMED_WANTS_NO_PAST)
                && polled_ns - host->heard_ns >= hosts->connect_ns + queueing_ns(hosts)) {
                timed_host_fail(host, "lost: no answer in %g s", (double) hosts->connect_ns / 1e9);
            }
            if (TIMED_HOST_AWAITED == host->state && 0 != launch->started_ns
                && polled_ns - launch->started_ns >= hosts->connect_ns) {
                timed_host_fail(host, "no answer in %g s%s%s", (double) hosts->connect_ns / 1e9,
                                '\0' == *words ? "" : ", after: ", words);
            }
        }
        const size_t awaited = count_in(launch, TIMED_HOST_AWAITED);
        if (0 == awaited + count_in(launch, TIMED_HOST_CONNECTED)) {
            timed_channel_hang_up(&launch->channel, true);
        }
        connecting
            += awaited > 0 && 0 != launch->started_ns && polled_ns - launch->started_ns < MOMENT_NS;
    }
}

/* A host is not asked again while it owes an answer, unless it shares its command with others. */
static void send_request(timed_launch_t *launch, unsigned wants)
{
    const timed_hosts_t *hosts = launch->hosts;
    char request[PATH_MAX + 128];
    bool listens = false;

    EACH_HOST_OF(launch, host)
    {
        listens |= TIMED_HOST_CONNECTED == host->state && !host->is_asked;
    }
    if (!listens || launch->asked_ns >= hosts->asked_ns) {
        return;
    }
    launch->asked_ns = timed_monotonic_ns();
    EACH_HOST_OF(launch, host)
    {
        host->heard_ns = host->is_asked ? host->heard_ns : launch->asked_ns;
        host->is_asked = true;
    }
    const int length = snprintf(request, sizeof(request), "%u %" PRId64 " %s %.*s", wants,
                                launch->asked_ns, hosts->live->job, PATH_MAX, hosts->live->dir);
    /* If it has ended, reading will tell why. */
    (void) send(launch->channel.fd, request, (size_t) length + 1, MSG_DONTWAIT | MSG_NOSIGNAL);
}

static void take_news(timed_hosts_t *hosts, struct pollfd *ends, int timeout_ms)
{
    size_t count = 0;

    /* poll() refuses more entries than a process may have files. */
    for (size_t i = 0; i < hosts->launch_count; i++) {
        const timed_channel_t *channel = &hosts->launches[i]->channel;
        if (channel->fd >= 0) {
            ends[count++] = (struct pollfd){.fd = channel->errors, .events = POLLIN};
            ends[count++] = (struct pollfd){.fd = channel->fd, .events = POLLIN};
        }
    }
    if (poll(ends, count, timeout_ms) <= 0) {
        return;
    }
    for (size_t i = 0; i < hosts->launch_count; i++) {
        timed_launch_t *launch = hosts->launches[i];
        timed_channel_t *channel = &launch->channel;

        if (channel->fd < 0) {
            continue;
        }
        if (0 != (ends++)->revents) {
            timed_channel_read_errors(channel);
        }
        if (0 != (ends++)->revents && !timed_channel_read(channel, timed_hosts_take_line, launch)) {
            timed_channel_read_errors(channel);
            fail_all(launch,
                     '\0' != *channel->last_words ? channel->last_words : "the connection ended");
        }
    }
}

static bool is_awaited(const timed_hosts_t *hosts, const timed_remote_host_t *host,
                       timed_await_t await, int64_t now_ns)
{
    if (TIMED_HOST_AWAITED == host->state) {
        return TIMED_AWAIT_CONNECTED != await && !atomic_load(hosts->stopped)
               && (TIMED_AWAIT_ALL == await || 0 == hosts->greeted_ns
                   || now_ns - hosts->greeted_ns < MOMENT_NS);
    }
    const bool is_patient = TIMED_AWAIT_ALL == await && !atomic_load(hosts->stopped);
    return TIMED_HOST_CONNECTED == host->state && host->answered_ns < hosts->asked_ns
           && now_ns - host->heard_ns
                  < (is_patient ? hosts->connect_ns : MOMENT_NS) + queueing_ns(hosts);
}

/* A rank that is known to have ended stays so, unless records of it have yet to come. */
static void mark_ranks(const timed_hosts_t *hosts, timed_remote_host_t *host)
{
    const bool has_records = 0 != (hosts->pool.wants & TIMED_WANTS_RECORDS);

    host->is_current = TIMED_HOST_CONNECTED == host->state && host->answered_ns >= hosts->asked_ns;
    for (size_t i = 0; i < host->stream_count; i++) {
        timed_remote_stream_t *stream = host->streams[i];
        const bool is_known = TIMED_STATE_RUNNING != stream->base.state
                              && TIMED_CUT_NONE == stream->base.cut
                              && (stream->is_whole || !has_records);

        stream->base.cut = host->is_current || is_known ? TIMED_CUT_NONE : TIMED_CUT_UNSEEN;
        stream->is_whole |= !timed_host_is_open(host);
    }
}

void timed_hosts_ask(timed_hosts_t *hosts, unsigned wants, timed_await_t await)
{
    if (hosts->is_over) {
        return;
    }
    struct pollfd *ends = calloc(2 * hosts->launch_count, sizeof(*ends));
    const bool is_brief = TIMED_AWAIT_CONNECTED == await && 0 == (wants & TIMED_WANTS_RECORDS);

    hosts->asked_ns = timed_monotonic_ns();
    for (size_t i = 0; 0 != (wants & TIMED_WANTS_JOBS) && i < hosts->count; i++) {
        hosts->list[i]->job_count = 0;
        if (timed_host_is_open(hosts->list[i])) {
            hosts->list[i]->problem[0] = '\0';
        }
    }
    /* A host is late only by a poll that began after its time, as we may have been stopped. */
    for (int timeout_ms = 0, waits = NULL != ends; waits; timeout_ms = POLL_MS) {
        const int64_t polled_ns = timed_monotonic_ns();

        take_news(hosts, ends, timeout_ms);
        tend(hosts, polled_ns);
        for (size_t i = 0; i < hosts->launch_count; i++) {
            send_request(hosts->launches[i], wants);
        }
        waits = false;
        for (size_t i = 0; i < hosts->count && !waits; i++) {
            waits = is_awaited(hosts, hosts->list[i], await, polled_ns);
        }
        waits &= polled_ns - hosts->asked_ns
                 < (is_brief ? MOMENT_NS + queueing_ns(hosts) : LONGEST_ANSWER_NS);
    }
    for (size_t i = 0; i < hosts->count; i++) {
        mark_ranks(hosts, hosts->list[i]);
    }
    free(ends);
}

int timed_hosts_list_jobs(const timed_hosts_t *hosts, const char *name, timed_jobs_t **result)
{
    timed_jobs_t *jobs = timed_jobs_new();
    int rc = NULL == jobs ? -ENOMEM : 0;

    for (size_t i = 0; i < hosts->count; i++) {
        for (size_t j = 0; 0 == rc && j < hosts->list[i]->job_count; j++) {
            const timed_offered_job_t *job = &hosts->list[i]->jobs[j];
            rc = timed_jobs_add_part(jobs, &(timed_job_t){.id = job->id,
                                                          .slurm = job->slurm,
                                                          .program = job->program,
                                                          .state = (timed_state_t) job->state,
                                                          .ranks = job->ranks,
                                                          .start_ns = job->start_ns});
        }
    }
    if (0 != rc) {
        timed_jobs_free(jobs);
        return rc;
    }
    *result = jobs;
    return timed_jobs_select(jobs, name);
}

int timed_hosts_discover(timed_hosts_t *hosts, timed_stream_taker_t *take, void *context)
{
    int rc = 0;

    for (size_t i = 0; i < hosts->count; i++) {
        const timed_remote_host_t *host = hosts->list[i];
        for (size_t j = 0; 0 == rc && host->is_current && j < host->stream_count; j++) {
            if (!host->streams[j]->is_taken) {
                host->streams[j]->is_taken = true;
                rc = take(context, &host->streams[j]->base);
            }
        }
    }
    return rc;
}

void timed_hosts_hang_up(timed_hosts_t *hosts)
{
    hosts->is_over = true;
    for (size_t i = 0; i < hosts->launch_count; i++) {
        bool is_deaf = false;
        EACH_HOST_OF(hosts->launches[i], host)
        {
            is_deaf |= timed_host_is_open(host) && !host->is_current;
        }
        timed_channel_hang_up(&hosts->launches[i]->channel, is_deaf);
    }
}

void timed_hosts_free(timed_hosts_t *hosts)
{
    if (NULL == hosts) {
        return;
    }
    timed_hosts_hang_up(hosts);
    const int64_t deadline_ns = timed_monotonic_ns() + HANG_UP_NS;
    for (size_t i = 0; i < hosts->launch_count; i++) {
        timed_channel_clear(&hosts->launches[i]->channel, deadline_ns);
        free(hosts->launches[i]);
    }
    for (size_t i = 0; i < hosts->count; i++) {
        timed_remote_host_t *host = hosts->list[i];
        for (size_t j = 0; j < host->stream_count; j++) {
            timed_remote_stream_free(host->streams[j]);
        }
        free(host->streams);
        free(host->jobs);
        free(host->bytes);
        free(host->name);
        free(host);
    }
    timed_map_clear(&hosts->by_name, NULL);
    timed_map_clear(&hosts->by_identity, NULL);
    timed_map_clear(&hosts->by_rank, NULL);
    ZSTD_freeDCtx(hosts->pool.decompressor);
    free(hosts->launches);
    free(hosts->list);
    free(hosts);
}
