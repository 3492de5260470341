/* The far end: reads its host's rings, and answers each request with what has changed. */
#include "opal/timed/clock.h"
#include "source/hosts/protocol.h"
#include "source/live.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/utsname.h>
#include <unistd.h>
#include <zstd.h>

/* A connection that was cut without a word would otherwise keep us for ever. */
#define ABANDONED_MS (10 * 60 * 1000)

/* The reader holds a look's worth of these from the whole job, so each rank has a share. */
#define JOB_RECORDS (UINT64_C(32) << 20)
#define JOB_SAMPLES (UINT64_C(4) << 20)
#define LEAST_SHARE 64

/* A running rank's totals are sent no more often than this, unless it is watched. */
#define TOTALS_NS (200 * TIMED_NS_PER_MS)

typedef struct {
    timed_stream_t *stream;
    timed_status_page_t *sent; /* The reader's copy is the same. NULL until it has one. */
    size_t site_bytes;
    int64_t totals_due_ns;
    timed_rank_counts_t counts;
} served_t;

typedef struct {
    timed_status_page_t page;
    int input;
    int output;
    int error;
    const char *node;
    timed_live_t live;
    timed_failure_t failure;
    served_t *ranks;
    size_t count;
    ZSTD_CCtx *compressor;
    size_t data_bytes;
    uint8_t data[TIMED_LINE_DATA_BYTES];
    size_t text_bytes;
    char text[PIPE_BUF];
    uint8_t frame[TIMED_FRAME_BYTES];
    union {
        timed_record_t records[TIMED_CHUNK_BYTES / sizeof(timed_record_t)];
        timed_sample_t samples[TIMED_CHUNK_BYTES / sizeof(timed_sample_t)];
    };
} agent_t;

static bool await(agent_t *agent, int fd, short event)
{
    struct pollfd end = {.fd = fd, .events = event};

    if (0 == agent->error && 0 == poll(&end, 1, ABANDONED_MS)) {
        agent->error = -ETIMEDOUT;
    }
    return 0 == agent->error;
}

static void note_errno(agent_t *agent, ssize_t result)
{
    if (result < 0 && EINTR != errno && EAGAIN != errno) {
        agent->error = -errno;
    }
}

static void write_text(agent_t *agent)
{
    for (size_t done = 0; done < agent->text_bytes && await(agent, agent->output, POLLOUT);) {
        const ssize_t bytes = write(agent->output, agent->text + done, agent->text_bytes - done);
        note_errno(agent, bytes);
        done += (size_t) MAX(bytes, 0);
    }
    agent->text_bytes = 0;
}

static void end_line(agent_t *agent)
{
    char *end = agent->text + agent->text_bytes;

    end += snprintf(end, TIMED_LINE_BYTES, TIMED_LINE_MARK "%.*s:%c", TIMED_NODE_BYTES, agent->node,
                    TIMED_LINE_DATA);
    end = timed_base64_write(end, agent->data, agent->data_bytes);
    *end++ = '\n';
    agent->data_bytes = 0;
    agent->text_bytes = (size_t) (end - agent->text);
    if (agent->text_bytes + TIMED_LINE_BYTES > sizeof(agent->text)) {
        write_text(agent);
    }
}

static void put(agent_t *agent, const void *from, size_t bytes)
{
    for (size_t done = 0, part; done < bytes; done += part) {
        if (sizeof(agent->data) == agent->data_bytes) {
            end_line(agent);
        }
        part = MIN(bytes - done, sizeof(agent->data) - agent->data_bytes);
        memcpy(agent->data + agent->data_bytes, (const uint8_t *) from + done, part);
        agent->data_bytes += part;
    }
}

static void send_frame(agent_t *agent, timed_frame_type_t type, const served_t *rank,
                       const void *from, size_t bytes)
{
    const timed_frame_t frame
        = {type, (uint16_t) (NULL == rank ? 0 : rank - agent->ranks), (uint32_t) bytes};

    put(agent, &frame, sizeof(frame));
    put(agent, from, bytes);
}

/* The identity is the stream's from the start, so only a first page has it among its changes. */
static void send_page(agent_t *agent, served_t *rank, bool is_first)
{
    const uint8_t *now = (const uint8_t *) &agent->page;
    const uint8_t *before = (const uint8_t *) rank->sent;
    const timed_site_table_t *sites = &rank->stream->sites;
    uint8_t *end = agent->frame;

    for (size_t route = 0; route < rank->stream->page->route_count; route++) {
        rank->stream->ops->update_totals(rank->stream, route);
    }
    if (is_first) {
        timed_status_copy_identity(&agent->page, rank->stream->page);
    } else {
        memcpy(&agent->page, rank->sent, sizeof(agent->page));
    }
    timed_status_copy_all(&agent->page, rank->stream->page);
    for (size_t word = 0; word < TIMED_PAGE_WORDS; word++) {
        timed_page_run_t run = {.first = (uint16_t) word};
        for (; word < TIMED_PAGE_WORDS && 0 != memcmp(now + 8 * word, before + 8 * word, 8);
             word++) {
            run.count++;
        }
        if (run.count > 0) {
            end = mempcpy(mempcpy(end, &run, sizeof(run)), now + (size_t) 8 * run.first,
                          (size_t) 8 * run.count);
        }
    }
    if (end > agent->frame) {
        memcpy(rank->sent, &agent->page, sizeof(agent->page));
        send_frame(agent, TIMED_FRAME_PAGE, rank, agent->frame, (size_t) (end - agent->frame));
    }
    for (size_t part; rank->site_bytes < sites->bytes; rank->site_bytes += part) {
        part = MIN(sites->bytes - rank->site_bytes, TIMED_CHUNK_BYTES);
        send_frame(agent, TIMED_FRAME_SITES, rank, sites->entries + rank->site_bytes, part);
    }
}

static void send_chunk(agent_t *agent, timed_frame_type_t type, served_t *rank, uint64_t first,
                       size_t bytes)
{
    const size_t packed
        = ZSTD_compressCCtx(agent->compressor, mempcpy(agent->frame, &first, sizeof(first)),
                            sizeof(agent->frame) - sizeof(first), agent->records, bytes, 1);

    if (0 != ZSTD_isError(packed)) {
        agent->error = -ENOMEM;
    } else {
        send_frame(agent, type, rank, agent->frame, sizeof(first) + packed);
    }
}

/* The index from which a rank's share reaches to `end`. */
static uint64_t share_from(const served_t *rank, uint64_t of_job, uint64_t end)
{
    const uint64_t share = of_job / (uint64_t) MAX(timed_status_run_ranks(rank->stream->page), 1);

    return end - MIN(end, MAX(share, LEAST_SHARE));
}

static void send_records(agent_t *agent, served_t *rank, timed_rank_counts_t *counts)
{
    timed_stream_t *stream = rank->stream;
    const uint64_t from = share_from(rank, JOB_RECORDS, stream->records);

    while (!stream->finished && 0 == agent->error) {
        const uint64_t missed = stream->missed;
        const ssize_t count = stream->ops->read(stream, agent->records,
                                                sizeof(agent->records) / sizeof(timed_record_t));
        const uint64_t first = counts->next_record + (stream->missed - missed);

        counts->next_record = first + (uint64_t) MAX(count, 0);
        if (count < 0) {
            timed_fail(&agent->failure, (int) count, stream->path);
        }
        if (count <= 0) {
            break;
        }
        if (rank->sent->route_count != stream->page->route_count
            || rank->site_bytes != stream->sites.bytes) {
            send_page(agent, rank, false);
        }
        if (counts->next_record > from) {
            send_chunk(agent, TIMED_FRAME_RECORDS, rank, first,
                       (size_t) count * sizeof(timed_record_t));
        }
    }
}

static void send_samples(agent_t *agent, served_t *rank)
{
    timed_stream_t *stream = rank->stream;
    uint64_t first = 0;
    size_t count = 0;

    timed_stream_skip_samples(stream, share_from(rank, JOB_SAMPLES, stream->page->samples));
    for (bool more = true; more;) {
        timed_sample_t sample;

        more = stream->ops->read_sample(stream, &sample);
        if (count > 0
            && (!more || stream->next_sample - 1 != first + count
                || sizeof(agent->samples) / sizeof(sample) == count)) {
            send_chunk(agent, TIMED_FRAME_SAMPLES, rank, first, count * sizeof(sample));
            count = 0;
        }
        if (more) {
            first = stream->next_sample - 1 - count;
            agent->samples[count++] = sample;
        }
    }
}

static void send_totals(agent_t *agent, served_t *rank)
{
    const timed_total_list_t *totals = &rank->stream->totals;

    for (size_t done = 0, some; done < totals->count; done += some) {
        some = MIN(totals->count - done, TIMED_CHUNK_BYTES / sizeof(timed_total_t));
        memcpy(agent->records, totals->items + done, some * sizeof(timed_total_t));
        send_chunk(agent, TIMED_FRAME_TOTALS, rank, done, some * sizeof(timed_total_t));
    }
}

static void send_rank(agent_t *agent, served_t *rank, unsigned wants)
{
    timed_stream_t *stream = rank->stream;
    timed_rank_counts_t counts = rank->counts;
    const bool is_first = NULL == rank->sent;

    if (is_first) {
        if (NULL
            == (rank->sent = aligned_alloc(_Alignof(timed_status_page_t), sizeof(*rank->sent)))) {
            agent->error = -ENOMEM;
            return;
        }
        memset(rank->sent, 0, sizeof(*rank->sent));
        stream->next_sample = 0 != (wants & TIMED_WANTS_NO_PAST) ? stream->page->samples : 0;
        stream->wants_samples = true;
    }
    const int64_t now_ns = timed_monotonic_ns();
    const bool with_totals = now_ns >= rank->totals_due_ns || stream->state != counts.state
                             || 0 != (wants & (TIMED_WANTS_NO_MORE | TIMED_WANTS_NO_PAST));
    if (with_totals) {
        rank->totals_due_ns = TIMED_STATE_RUNNING == stream->state ? now_ns + TOTALS_NS : INT64_MAX;
        timed_stream_profile(stream);
    }
    send_page(agent, rank, is_first);
    if (with_totals) {
        send_totals(agent, rank);
    }
    if (0 != (wants & TIMED_WANTS_RECORDS)) {
        send_records(agent, rank, &counts);
    }
    if (0 != (wants & TIMED_WANTS_SAMPLES)) {
        send_samples(agent, rank);
        counts.next_sample = stream->next_sample;
    }
    counts.state = stream->state;
    counts.finished = stream->finished;
    if (0 != memcmp(&counts, &rank->counts, sizeof(counts))) {
        rank->counts = counts;
        send_frame(agent, TIMED_FRAME_COUNTS, rank, &counts, sizeof(counts));
    }
}

static int add_rank(void *context, timed_stream_t *stream)
{
    agent_t *agent = context;
    served_t *ranks = agent->count < UINT16_MAX
                          ? reallocarray(agent->ranks, agent->count + 1, sizeof(*ranks))
                          : NULL;

    if (NULL == ranks) {
        stream->ops->close(stream);
        return -ENOMEM;
    }
    agent->ranks = ranks;
    ranks[agent->count++] = (served_t){.stream = stream};
    return 0;
}

static void send_ranks(agent_t *agent, unsigned wants)
{
    timed_live_discover(&agent->live, add_rank, agent, &agent->failure);
    /* All looks come before any read, so that they are close in time. */
    for (size_t i = 0; i < agent->count; i++) {
        timed_stream_t *stream = agent->ranks[i].stream;
        stream->ops->look(stream, 0 != (wants & TIMED_WANTS_NO_MORE));
    }
    for (size_t i = 0; i < agent->count && 0 == agent->error; i++) {
        send_rank(agent, &agent->ranks[i], wants);
    }
    const timed_skipped_t *skipped = timed_get_skipped(&agent->failure, 0);
    if (NULL != skipped) {
        timed_fail(&agent->failure, skipped->error, skipped->path);
    }
}

static void send_jobs(agent_t *agent)
{
    timed_jobs_t *jobs = NULL;
    const int count = timed_jobs_list(agent->live.dir, NULL, &jobs);

    for (int i = 0; i < count; i++) {
        const timed_job_t *job = timed_jobs_get(jobs, (size_t) i);
        timed_offered_job_t offer
            = {.start_ns = job->start_ns, .ranks = job->ranks, .state = job->state};

        (void) snprintf(offer.id, sizeof(offer.id), "%s", job->id);
        (void) snprintf(offer.slurm, sizeof(offer.slurm), "%s", job->slurm);
        (void) snprintf(offer.program, sizeof(offer.program), "%s", job->program);
        send_frame(agent, TIMED_FRAME_JOB, NULL, &offer, sizeof(offer));
    }
    timed_failure_clear(&agent->failure);
    if (count < 0) {
        timed_fail(&agent->failure, count, agent->live.dir);
    }
    timed_jobs_free(jobs);
}

static void answer(agent_t *agent, char *request)
{
    timed_answer_end_t end = {.heard_ns = timed_monotonic_ns()};
    const unsigned wants = (unsigned) strtoul(request, &request, 10);

    end.asked_ns = strtoll(request, &request, 10);
    char *dir = ' ' == *request ? strchr(request + 1, ' ') : NULL;
    if (NULL == dir) {
        agent->error = -EBADMSG;
        return;
    }
    *dir = '\0';
    agent->live.dir = dir + 1;
    if (0 == agent->count) {
        (void) snprintf(agent->live.job, sizeof(agent->live.job), "%s", request + 1);
    }
    if (0 != (wants & TIMED_WANTS_JOBS)) {
        send_jobs(agent);
    }
    if (0 != (wants & TIMED_WANTS_PAGES)) {
        send_ranks(agent, wants);
    }
    if (0 != agent->failure.code) {
        send_frame(agent, TIMED_FRAME_PROBLEM, NULL, agent->failure.text,
                   strlen(agent->failure.text));
    }
    end.answered_ns = timed_monotonic_ns();
    send_frame(agent, TIMED_FRAME_END, NULL, &end, sizeof(end));
    end_line(agent);
    write_text(agent);
}

/* Two names lead to one host if its own name and its boot are the same. */
static void greet(agent_t *agent)
{
    FILE *file = fopen("/proc/sys/kernel/random/boot_id", "re");
    struct utsname host = {0};
    char boot[37] = "";

    if (NULL != file) {
        (void) !fgets(boot, sizeof(boot), file);
        (void) fclose(file);
    }
    uname(&host);
    agent->text_bytes = (size_t) snprintf(
        agent->text, sizeof(agent->text), "\n" TIMED_LINE_MARK "%.*s:%c%d %s %s %s/%s\n",
        TIMED_NODE_BYTES, agent->node, TIMED_LINE_HELLO, TIMED_PROTOCOL_VERSION, timed_byte_order(),
        TIMED_VERSION, boot, host.nodename);
    write_text(agent);
}

/* Of the requests that have piled up, only the last is answered. */
static void serve(agent_t *agent)
{
    char input[2 * PATH_MAX];
    size_t held = 0;

    while (await(agent, agent->input, POLLIN)) {
        const ssize_t bytes = read(agent->input, input + held, sizeof(input) - held);
        if (0 == bytes) {
            return;
        }
        note_errno(agent, bytes);
        held += (size_t) MAX(bytes, 0);

        char *end = memrchr(input, '\0', held);
        if (NULL != end) {
            char *before = memrchr(input, '\0', (size_t) (end - input));
            answer(agent, NULL == before ? input : before + 1);
            held -= (size_t) (end + 1 - input);
            memmove(input, end + 1, held);
        } else if (sizeof(input) == held) {
            agent->error = -EBADMSG;
        }
    }
}

int timed_agent_serve(int input, int output)
{
    agent_t *agent = aligned_alloc(_Alignof(agent_t), sizeof(*agent));
    const char *node = getenv("SLURMD_NODENAME");

    if (NULL == agent) {
        return -ENOMEM;
    }
    memset(agent, 0, sizeof(*agent));
    agent->input = input;
    agent->output = output;
    agent->node = NULL == node ? "" : node;
    agent->compressor = ZSTD_createCCtx();
    agent->error = NULL == agent->compressor ? -ENOMEM : 0;
    greet(agent);
    serve(agent);

    const int rc = -EPIPE == agent->error || -ECONNRESET == agent->error ? 0 : agent->error;
    for (size_t i = 0; i < agent->count; i++) {
        agent->ranks[i].stream->ops->close(agent->ranks[i].stream);
        free(agent->ranks[i].sent);
    }
    ZSTD_freeCCtx(agent->compressor);
    timed_failure_clear(&agent->failure);
    timed_live_clear(&agent->live);
    free(agent->ranks);
    free(agent);
    return rc;
}
