/* Takes in an agent's lines. One that makes no sense costs its host, and nothing else. */
#include "opal/timed/clock.h"
#include "opal/timed/ring_file.h"
#include "source/hosts/hosts.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

/* Two clocks are taken to part by at most 100 us a second. */
#define DRIFT_SHARE 10000

#define MAX_JOBS 4096
#define MAX_CLOCK_NS (INT64_MAX / 8)

#define TERMINATE(text) ((text)[sizeof(text) - 1] = '\0')

void timed_host_fail(timed_remote_host_t *host, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    if (timed_host_is_open(host)) {
        host->state = TIMED_HOST_FAILED;
        (void) vsnprintf(host->problem, sizeof(host->problem), format, arguments);
    }
    va_end(arguments);
}

static void take_greeting(timed_hosts_t *hosts, timed_remote_host_t *host, char *text)
{
    const long version = strtol(text, &text, 10);
    const char *order = strtok_r(text, " ", &text);
    const char *release = NULL == order ? NULL : strtok_r(NULL, " ", &text);

    if (TIMED_PROTOCOL_VERSION != version || NULL == release) {
        timed_host_fail(host, "its ompi-timed is release %.32s, which does not speak as %s does",
                        NULL == release ? "?" : release, TIMED_VERSION);
    } else if (0 != strcmp(order, timed_byte_order())) {
        timed_host_fail(host, "it has another byte order");
    } else if (NULL != timed_map_get(&hosts->by_identity, timed_host_key(text))) {
        host->state = TIMED_HOST_TWIN;
    } else if (0 != timed_map_put(&hosts->by_identity, timed_host_key(text), host)) {
        timed_host_fail(host, "%s", strerror(ENOMEM));
    } else {
        host->state = TIMED_HOST_CONNECTED;
        host->heard_ns = hosts->greeted_ns = timed_monotonic_ns();
    }
}

static void take_exit(timed_remote_host_t *host, char *text)
{
    const long status = strtol(text, &text, 10);

    text += strspn(text, " ");
    if (TIMED_HOST_AWAITED == host->state && (126 == status || 127 == status)) {
        timed_host_fail(host, "it has no ompi-timed that runs, at our path or on PATH (%s)", text);
    } else if (TIMED_HOST_AWAITED == host->state && 2 == status) {
        timed_host_fail(host, "its ompi-timed is too old to be read from another host");
    } else {
        timed_host_fail(host, "its ompi-timed ended with status %ld%s%s", status,
                        '\0' == *text ? "" : ": ", text);
    }
}

/* A request is heard after it was sent, and an answer likewise. Each bounds the clock on one side.
 */
static int take_end(timed_remote_host_t *host, const timed_answer_end_t *end)
{
    const int64_t now_ns = timed_monotonic_ns();

    if (end->asked_ns <= 0 || end->asked_ns > host->launch->asked_ns || end->heard_ns < 0
        || end->answered_ns < end->heard_ns || end->answered_ns > MAX_CLOCK_NS) {
        return -EBADMSG;
    }
    const int64_t slack_ns = (now_ns - host->answered_ns) / DRIFT_SHARE;
    const int64_t least_ns = end->answered_ns - now_ns;
    const int64_t most_ns = MAX(end->heard_ns - end->asked_ns, least_ns);

    host->least_ahead_ns = MAX(host->least_ahead_ns - slack_ns, least_ns);
    host->most_ahead_ns = MIN(host->most_ahead_ns + slack_ns, most_ns);
    if (!host->has_clock || host->least_ahead_ns > host->most_ahead_ns) {
        host->least_ahead_ns = least_ns;
        host->most_ahead_ns = most_ns;
    }
    host->has_clock = true;
    host->answered_ns = end->asked_ns;
    host->is_asked = end->asked_ns < host->launch->asked_ns;
    return 0;
}

/* An id becomes part of requests and of paths, so it must be one that a ring could have. */
static int take_job(timed_remote_host_t *host, timed_offered_job_t *job)
{
    char name[2 * TIMED_JOB_ID_MAX];
    char id[TIMED_JOB_ID_MAX];

    TERMINATE(job->id);
    TERMINATE(job->slurm);
    TERMINATE(job->program);
    (void) snprintf(name, sizeof(name), TIMED_RING_PREFIX "%s.0.XXXXXX", job->id);
    if (!timed_ring_dir_parse_name(name, id) || 0 != strcmp(id, job->id)
        || NULL != strpbrk(id, " /") || host->job_count >= MAX_JOBS) {
        return 0;
    }
    timed_offered_job_t *jobs = reallocarray(host->jobs, host->job_count + 1, sizeof(*jobs));
    if (NULL == jobs) {
        return -ENOMEM;
    }
    host->jobs = jobs;
    jobs[host->job_count++] = *job;
    return job->state > TIMED_STATE_UNREADABLE ? -EBADMSG : 0;
}

static int claim_rank(timed_hosts_t *hosts, timed_remote_host_t *host,
                      const timed_status_page_t *page)
{
    const timed_remote_host_t *owner = timed_map_get(&hosts->by_rank, (uint32_t) page->rank);

    if (NULL != owner && owner != host) {
        timed_host_fail(host, "it has rank %d, which %s has too", page->rank, owner->name);
        return -EEXIST;
    }
    return 0 != strcmp(page->job, hosts->live->job)
               ? -EBADMSG
               : timed_map_put(&hosts->by_rank, (uint32_t) page->rank, host);
}

static int add_rank(timed_hosts_t *hosts, timed_remote_host_t *host, const timed_frame_t *frame,
                    const uint8_t *bytes)
{
    timed_remote_stream_t **streams
        = reallocarray(host->streams, host->stream_count + 1, sizeof(timed_remote_stream_t *));
    if (NULL == streams) {
        return -ENOMEM;
    }
    host->streams = streams;
    timed_remote_stream_t *stream = timed_remote_stream_new(&hosts->pool, host->name);
    if (NULL == stream) {
        return -ENOMEM;
    }
    int rc = timed_remote_stream_take(stream, frame, bytes);
    if (0 != rc || 0 != (rc = claim_rank(hosts, host, stream->base.page))) {
        timed_remote_stream_free(stream);
        return rc;
    }
    stream->host = host;
    streams[host->stream_count++] = stream;
    return 0;
}

static int take_frame(timed_hosts_t *hosts, timed_remote_host_t *host, const timed_frame_t *frame,
                      const uint8_t *bytes)
{
    timed_answer_end_t end;
    timed_offered_job_t job;

    switch (frame->type) {
    case TIMED_FRAME_END:
        return sizeof(end) != frame->bytes ? -EBADMSG
                                           : take_end(host, memcpy(&end, bytes, sizeof(end)));
    case TIMED_FRAME_JOB:
        return sizeof(job) != frame->bytes ? -EBADMSG
                                           : take_job(host, memcpy(&job, bytes, sizeof(job)));
    case TIMED_FRAME_PROBLEM:
        (void) snprintf(host->problem, sizeof(host->problem), "cannot read %.*s",
                        (int) frame->bytes, (const char *) bytes);
        return 0;
    default:
        if (frame->rank < host->stream_count) {
            return timed_remote_stream_take(host->streams[frame->rank], frame, bytes);
        }
        return TIMED_FRAME_PAGE == frame->type && frame->rank == host->stream_count
                   ? add_rank(hosts, host, frame, bytes)
                   : -EBADMSG;
    }
}

static int take_data(timed_hosts_t *hosts, timed_remote_host_t *host, const char *text,
                     size_t length)
{
    timed_frame_t frame;
    size_t done = 0;

    if (NULL == host->bytes
        && NULL == (host->bytes = malloc(sizeof(frame) + TIMED_FRAME_BYTES + TIMED_LINE_BYTES))) {
        return -ENOMEM;
    }
    const ssize_t count = length > TIMED_LINE_BYTES
                              ? -1
                              : timed_base64_read(host->bytes + host->held, text, length);
    if (count <= 0) {
        return -EBADMSG;
    }
    host->held += (size_t) count;
    host->heard_ns = timed_monotonic_ns();
    for (; host->held - done >= sizeof(frame); done += sizeof(frame) + frame.bytes) {
        memcpy(&frame, host->bytes + done, sizeof(frame));
        if (frame.bytes > TIMED_FRAME_BYTES) {
            return -EBADMSG;
        }
        if (host->held - done - sizeof(frame) < frame.bytes) {
            break;
        }
        const int rc = take_frame(hosts, host, &frame, host->bytes + done + sizeof(frame));
        if (0 != rc) {
            return rc;
        }
    }
    host->held -= done;
    memmove(host->bytes, host->bytes + done, host->held);
    return 0;
}

void timed_hosts_take_line(void *context, char *line, size_t length)
{
    const timed_launch_t *launch = context;
    timed_hosts_t *hosts = launch->hosts;
    char *node = strstr(line, TIMED_LINE_MARK);
    char *kind = NULL == node ? NULL : strchr(node += strlen(TIMED_LINE_MARK), ':');

    if (NULL == kind || '\0' == kind[1]) {
        return;
    }
    *kind++ = '\0';
    timed_remote_host_t *host = 1 == launch->host_count
                                    ? hosts->list[launch->first_host]
                                    : timed_map_get(&hosts->by_name, timed_host_key(node));
    if (NULL == host || launch != host->launch || !timed_host_is_open(host)) {
        return;
    }
    if (TIMED_LINE_EXIT == *kind) {
        take_exit(host, kind + 1);
    } else if (TIMED_LINE_HELLO == *kind && TIMED_HOST_AWAITED == host->state) {
        take_greeting(hosts, host, kind + 1);
    } else {
        const int rc = TIMED_LINE_DATA == *kind && TIMED_HOST_CONNECTED == host->state
                           ? take_data(hosts, host, kind + 1, (size_t) (line + length - kind - 1))
                           : -EBADMSG;
        if (0 != rc) {
            timed_host_fail(host, "%s", -EBADMSG == rc ? "its answer is damaged" : strerror(-rc));
        }
    }
}
