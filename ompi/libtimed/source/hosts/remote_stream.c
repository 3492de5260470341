#include "source/hosts/remote_stream.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>

/* Agents that keep to their shares stay far below this. */
#define MAX_QUEUED_BYTES (UINT64_C(3) << 30)
#define MAX_SITE_BYTES (4 << 20)
#define MAX_INDEX (UINT64_MAX >> 4)

typedef struct timed_chunk {
    struct timed_chunk *next;
    uint64_t first;
    size_t count;
    size_t bytes;
    uint8_t packed[];
} chunk_t;

static void drop_chunk(timed_remote_pool_t *pool, timed_chunks_t *chunks)
{
    chunk_t *chunk = chunks->first;

    chunks->first = chunk->next;
    pool->queued_bytes -= sizeof(*chunk) + chunk->bytes;
    free(chunk);
    free(chunks->unpacked);
    chunks->unpacked = NULL;
}

/* Copies up to `max` items from `*next` on, after moving that past any that are lost. */
static size_t read_items(timed_remote_pool_t *pool, timed_chunks_t *chunks, uint64_t *next,
                         void *items, size_t item_bytes, size_t max)
{
    while (NULL != chunks->first && NULL == chunks->unpacked) {
        const size_t bytes = chunks->first->count * item_bytes;
        if (NULL == (chunks->unpacked = malloc(bytes))
            || bytes
                   != ZSTD_decompressDCtx(pool->decompressor, chunks->unpacked, bytes,
                                          chunks->first->packed, chunks->first->bytes)) {
            drop_chunk(pool, chunks);
        }
    }
    const chunk_t *chunk = chunks->first;
    *next = MAX(*next, NULL == chunk ? chunks->end : chunk->first);
    if (NULL == chunk) {
        return 0;
    }
    const size_t done = *next - chunk->first;
    const size_t count = MIN(max, chunk->count - done);
    memcpy(items, chunks->unpacked + done * item_bytes, count * item_bytes);
    if (done + count == chunk->count) {
        drop_chunk(pool, chunks);
    }
    return count;
}

static ssize_t remote_read(timed_stream_t *base, timed_record_t *records, size_t max)
{
    timed_remote_stream_t *stream = (timed_remote_stream_t *) base;
    const uint64_t expected = stream->next_record;
    const size_t count = read_items(stream->pool, &stream->records, &stream->next_record, records,
                                    sizeof(*records), max);

    base->missed += stream->next_record - expected;
    for (size_t i = 0; i < count; i++) {
        records[i].commit = timed_commit_word(stream->next_record++, TIMED_SLOT_READY);
    }
    base->finished = 0 == count && stream->is_whole;
    return (ssize_t) count;
}

static bool remote_read_sample(timed_stream_t *base, timed_sample_t *sample)
{
    timed_remote_stream_t *stream = (timed_remote_stream_t *) base;
    uint64_t next = base->next_sample;
    const size_t count
        = read_items(stream->pool, &stream->samples, &next, sample, sizeof(*sample), 1);

    timed_stream_skip_samples(base, next);
    base->next_sample += count;
    return count > 0;
}

/* Its host has been asked for all ranks at once. */
static void remote_look(timed_stream_t *base, bool last)
{
    timed_remote_stream_t *stream = (timed_remote_stream_t *) base;
    const unsigned wants = stream->pool->wants;

    base->records = MAX(base->records, MAX(base->page->head, stream->records.end));
    stream->is_whole |= last;
    if (0 != (wants & TIMED_WANTS_RECORDS)) {
        return;
    }
    stream->is_whole |= TIMED_STATE_RUNNING != base->state;
    base->finished |= stream->is_whole && TIMED_CUT_UNSEEN == base->cut;
    if (0 == (wants & TIMED_WANTS_NO_PAST)) {
        base->vanished = base->records - MIN(base->records, base->page->capacity);
    }
}

static void remote_update_totals(timed_stream_t *base, size_t route)
{
    (void) base;
    (void) route;
}

static void remote_close(timed_stream_t *base)
{
    ((timed_remote_stream_t *) base)->is_taken = false;
}

timed_remote_stream_t *timed_remote_stream_new(timed_remote_pool_t *pool, const char *host)
{
    static const timed_stream_ops_t ops = {.look = remote_look,
                                           .read = remote_read,
                                           .read_sample = remote_read_sample,
                                           .update_totals = remote_update_totals,
                                           .close = remote_close};
    timed_remote_stream_t *stream = calloc(1, sizeof(*stream));

    if (NULL == stream || NULL == (stream->base.path = strdup(host))) {
        free(stream);
        return NULL;
    }
    stream->base.ops = &ops;
    stream->pool = pool;
    return stream;
}

void timed_remote_stream_free(timed_remote_stream_t *stream)
{
    while (NULL != stream->records.first) {
        drop_chunk(stream->pool, &stream->records);
    }
    while (NULL != stream->samples.first) {
        drop_chunk(stream->pool, &stream->samples);
    }
    timed_site_table_clear(&stream->base.sites);
    free(stream->base.totals.items);
    free(stream->base.page);
    free(stream->base.path);
    free(stream);
}

/* The changes are made to a copy, from which the page takes them as from a ring. */
static int take_page(timed_remote_stream_t *stream, const uint8_t *bytes, size_t left)
{
    timed_status_page_t *scratch = &stream->pool->scratch;
    timed_stream_t *base = &stream->base;
    const bool is_first = NULL == base->page;

    if (is_first) {
        memset(scratch, 0, sizeof(*scratch));
    } else {
        memcpy(scratch, base->page, sizeof(*scratch));
    }
    for (timed_page_run_t run; left > 0;) {
        if (left < sizeof(run)) {
            return -EBADMSG;
        }
        memcpy(&run, bytes, sizeof(run));
        const size_t length = run.count * sizeof(uint64_t);
        if (length > left - sizeof(run) || (size_t) run.first + run.count > TIMED_PAGE_WORDS) {
            return -EBADMSG;
        }
        memcpy((uint8_t *) scratch + run.first * sizeof(uint64_t), bytes + sizeof(run), length);
        bytes += sizeof(run) + length;
        left -= sizeof(run) + length;
    }
    if (is_first) {
        if (scratch->rank < 0 || TIMED_RING_MAGIC != scratch->magic) {
            return -EBADMSG;
        }
        if (NULL == (base->page = aligned_alloc(_Alignof(timed_status_page_t), sizeof(*scratch)))) {
            return -ENOMEM;
        }
        timed_status_copy_identity(base->page, scratch);
    }
    timed_status_copy_all(base->page, scratch);
    if (is_first && 0 != (stream->pool->wants & TIMED_WANTS_NO_PAST)) {
        base->next_sample = stream->samples.end = MIN(base->page->samples, MAX_INDEX);
    }
    return 0;
}

static int take_chunk(timed_remote_pool_t *pool, timed_chunks_t *chunks, size_t item_bytes,
                      const uint8_t *bytes, size_t count)
{
    chunk_t head = {.bytes = count - sizeof(head.first)};

    if (count <= sizeof(head.first)) {
        return -EBADMSG;
    }
    memcpy(&head.first, bytes, sizeof(head.first));
    bytes += sizeof(head.first);
    const unsigned long long unpacked = ZSTD_getFrameContentSize(bytes, head.bytes);
    if (0 == unpacked || unpacked > TIMED_CHUNK_BYTES || 0 != unpacked % item_bytes
        || head.first < chunks->end || head.first > MAX_INDEX) {
        return -EBADMSG;
    }
    if (pool->queued_bytes > MAX_QUEUED_BYTES) {
        return -ENOBUFS;
    }
    chunk_t *chunk = malloc(sizeof(head) + head.bytes);
    if (NULL == chunk) {
        return -ENOMEM;
    }
    head.count = unpacked / item_bytes;
    *chunk = head;
    memcpy(chunk->packed, bytes, head.bytes);
    *(NULL == chunks->first ? &chunks->first : &chunks->last->next) = chunk;
    chunks->last = chunk;
    chunks->end = head.first + head.count;
    pool->queued_bytes += sizeof(head) + head.bytes;
    return 0;
}

static int take_counts(timed_remote_stream_t *stream, const uint8_t *bytes, size_t count)
{
    timed_rank_counts_t counts;

    if (sizeof(counts) != count) {
        return -EBADMSG;
    }
    memcpy(&counts, bytes, sizeof(counts));
    if (counts.state > TIMED_STATE_DEAD) {
        return -EBADMSG;
    }
    stream->records.end = MAX(stream->records.end, MIN(counts.next_record, MAX_INDEX));
    stream->samples.end = MAX(stream->samples.end, MIN(counts.next_sample, MAX_INDEX));
    stream->is_whole |= 0 != counts.finished;
    if (TIMED_STATE_RUNNING == stream->base.state) {
        stream->base.state = (timed_state_t) counts.state;
    }
    return 0;
}

static int take_totals(timed_remote_stream_t *stream, const uint8_t *bytes, size_t count)
{
    uint8_t totals[TIMED_CHUNK_BYTES];
    uint64_t first;

    if (count <= sizeof(first)) {
        return -EBADMSG;
    }
    memcpy(&first, bytes, sizeof(first));
    const size_t made = ZSTD_decompressDCtx(stream->pool->decompressor, totals, sizeof(totals),
                                            bytes + sizeof(first), count - sizeof(first));
    return 0 != ZSTD_isError(made) ? -EBADMSG
                                   : timed_totals_put(&stream->base.totals, first, totals, made);
}

int timed_remote_stream_take(timed_remote_stream_t *stream, const timed_frame_t *frame,
                             const uint8_t *bytes)
{
    timed_site_table_t *sites = &stream->base.sites;

    switch (frame->type) {
    case TIMED_FRAME_PAGE:
        return take_page(stream, bytes, frame->bytes);
    case TIMED_FRAME_SITES:
        return 0 == frame->bytes || sites->bytes + frame->bytes > MAX_SITE_BYTES
                   ? -EBADMSG
                   : timed_site_table_add(sites, sites->bytes, bytes, frame->bytes);
    case TIMED_FRAME_RECORDS:
        return take_chunk(stream->pool, &stream->records, sizeof(timed_record_t), bytes,
                          frame->bytes);
    case TIMED_FRAME_SAMPLES:
        return take_chunk(stream->pool, &stream->samples, sizeof(timed_sample_t), bytes,
                          frame->bytes);
    case TIMED_FRAME_COUNTS:
        return take_counts(stream, bytes, frame->bytes);
    case TIMED_FRAME_TOTALS:
        return take_totals(stream, bytes, frame->bytes);
    default:
        return -EBADMSG;
    }
}
