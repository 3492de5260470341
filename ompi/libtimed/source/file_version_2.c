/* Version 2: a header, and the blocks of opal/timed/block.h. */
#include "source/file_format.h"

#include "opal/timed/sample_sums.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

/* Walks the permanent blocks, and then the tail. */
typedef struct {
    uint64_t offset; /* That of the next permanent block. */
    uint64_t tail_bytes;
} cursor_t;

/* A block as it is in the file. */
typedef struct {
    timed_block_place_t place;
    timed_block_t header;
    uint8_t body[TIMED_BLOCK_BYTES];
} stored_t;

/* Blocks that were found from the last one back, and are taken in the file's order. */
typedef struct {
    uint64_t *items;
    size_t count;
} offsets_t;

typedef struct {
    /* What looking has found. */
    cursor_t scanned;
    timed_contents_t contents;
    uint64_t pages;  /* Or snapshots. */
    bool is_damaged; /* There are permanent blocks beyond one that is not valid. */

    /* Where reading is. */
    offsets_t first_blocks; /* The restart or sightings to read first. */
    cursor_t cursor;
    bool in_sequence;
    uint8_t *bytes;
    timed_decoder_t decoder;

    /* Where reading samples is. Their chain gives those that were permanent when it began. */
    bool samples_began;
    offsets_t sample_blocks;
    cursor_t sample_cursor;
    cursor_t samples_scanned; /* What had been scanned when it last found no more. */
    timed_sample_t *samples;
    uint64_t first_sample;
    size_t sample_count;
} state_t;

#define FIRST_BLOCK ((cursor_t){.offset = sizeof(timed_recording_header_t)})

/* These return 1, 0 if no valid block is there, or an error of the system. */
static int load_header(int fd, timed_block_place_t place, timed_block_t *header)
{
    const ssize_t bytes = place.offset > INT64_MAX / 2
                              ? 0
                              : pread(fd, header, sizeof(*header), (off_t) place.offset);
    return bytes < 0 ? -errno : sizeof(*header) == bytes && timed_block_is_valid(header, place);
}

static int load(int fd, timed_block_place_t place, stored_t *block)
{
    const int rc = load_header(fd, place, &block->header);

    block->place = place;
    if (rc <= 0) {
        return rc;
    }
    const ssize_t bytes = pread(fd, block->body, block->header.stored_bytes,
                                (off_t) (place.offset + sizeof(block->header)));
    return bytes < 0 ? -errno
                     : block->header.stored_bytes == bytes
                           && timed_block_has_body(&block->header, block->body);
}

static int load_next(int fd, cursor_t *cursor, stored_t *block)
{
    const timed_block_place_t permanent = {.offset = cursor->offset};
    const timed_block_place_t tail
        = {cursor->offset + TIMED_TAIL_OFFSET + cursor->tail_bytes, cursor->offset};
    int rc = load(fd, permanent, block);

    rc = 0 != rc ? rc : load(fd, tail, block);
    /* The writer may have replaced the tail between those two. */
    rc = 0 != rc ? rc : load(fd, permanent, block);
    if (rc > 0) {
        const uint64_t bytes = sizeof(block->header) + block->header.stored_bytes;
        *cursor = 0 == block->place.tail_of
                      ? (cursor_t){.offset = cursor->offset + bytes}
                      : (cursor_t){cursor->offset, cursor->tail_bytes + bytes};
    }
    return rc;
}

/* A context is large, and slow to make in a virtual machine, so all files take turns with one. */
static ZSTD_DCtx *_Atomic spare_context;

/* Fills exactly the header's `bytes`, which is at most TIMED_BLOCK_BYTES, or returns an error. */
static int expand(const stored_t *block, uint8_t *bytes)
{
    const timed_block_t *header = &block->header;

    if (0 == (header->flags & TIMED_BLOCK_IS_COMPRESSED)) {
        memcpy(bytes, block->body, header->bytes);
        return 0;
    }
    ZSTD_DCtx *context = atomic_exchange(&spare_context, NULL);
    if (NULL == context && NULL == (context = ZSTD_createDCtx())) {
        return -ENOMEM;
    }
    const size_t made
        = ZSTD_decompressDCtx(context, bytes, header->bytes, block->body, header->stored_bytes);
    ZSTD_freeDCtx(atomic_exchange(&spare_context, context));
    return header->bytes == made ? 0 : -EBADMSG;
}

static int take_page(timed_file_t *file, const stored_t *block)
{
    state_t *state = file->state;
    uint8_t bytes[TIMED_BLOCK_BYTES];
    timed_status_page_t page;

    if (file->has_page && block->header.index <= state->pages) {
        return 0;
    }
    state->pages = block->header.index;
    const int rc = expand(block, bytes);
    if (0 != rc) {
        return rc;
    }
    return timed_page_unpack(&page, bytes, block->header.bytes) ? timed_file_take_page(file, &page)
                                                                : -EBADMSG;
}

static int take_sites(timed_file_t *file, const stored_t *block)
{
    uint8_t bytes[TIMED_BLOCK_BYTES];
    const int rc = expand(block, bytes);

    return 0 != rc ? rc
                   : timed_site_table_add(&file->base.sites, block->header.index, bytes,
                                          block->header.bytes);
}

static bool load_link(int fd, uint64_t offset, timed_block_kind_t kind, timed_block_t *header)
{
    return 0 != offset && load_header(fd, (timed_block_place_t){.offset = offset}, header) > 0
           && kind == header->kind;
}

static bool push(offsets_t *offsets, uint64_t offset)
{
    const size_t count = offsets->count;

    if (0 == (count & (count - 1))) {
        uint64_t *items = reallocarray(offsets->items, 2 * count + 1, sizeof(*items));
        if (NULL == items) {
            return false;
        }
        offsets->items = items;
    }
    offsets->items[offsets->count++] = offset;
    return true;
}

static timed_block_place_t pop(offsets_t *offsets)
{
    return (timed_block_place_t){.offset = offsets->items[--offsets->count]};
}

/* Takes a chain of blocks of sites, and returns whether it is whole. */
static bool take_all_sites(timed_file_t *file, uint64_t last)
{
    offsets_t chain = {0};
    stored_t block;
    bool is_whole = true;

    for (uint64_t offset = last; is_whole && 0 != offset;) {
        is_whole
            = load_link(file->fd, offset, TIMED_BLOCK_SITES, &block.header) && push(&chain, offset);
        offset = is_whole ? block.header.previous : 0;
    }
    while (is_whole && chain.count > 0) {
        is_whole = load(file->fd, pop(&chain), &block) > 0 && 0 == take_sites(file, &block);
    }
    free(chain.items);
    return is_whole;
}

/* Takes the header's word for the blocks that it knows of, if the file has them all. */
static void adopt_contents(timed_file_t *file, const timed_contents_t *contents, uint64_t size)
{
    state_t *state = file->state;
    stored_t block;

    if (contents->end <= size && contents->records <= contents->next_index
        && take_all_sites(file, contents->last_sites)
        && load(file->fd, (timed_block_place_t){.offset = contents->last_page}, &block) > 0
        && TIMED_BLOCK_PAGE == block.header.kind && 0 == take_page(file, &block)) {
        state->contents = *contents;
        state->scanned = (cursor_t){.offset = contents->end};
    }
}

static int scan(timed_file_t *file)
{
    state_t *state = file->state;
    stored_t block;
    int rc;

    while (0 < (rc = load_next(file->fd, &state->scanned, &block))) {
        timed_contents_add(&state->contents, &block.header, block.place);
        if ((TIMED_BLOCK_PAGE == block.header.kind && 0 != (rc = take_page(file, &block)))
            || (TIMED_BLOCK_SITES == block.header.kind && 0 != (rc = take_sites(file, &block)))) {
            break;
        }
    }
    return rc;
}

/* What a snapshot's blocks have given so far. */
typedef struct {
    timed_status_page_t page;
    bool has_page;
    timed_total_list_t totals;
    timed_sample_t *samples;
    size_t sample_count;
} snapshot_t;

static int add_sums(snapshot_t *snapshot, const uint8_t *body, size_t bytes)
{
    const size_t count = snapshot->sample_count + bytes / sizeof(timed_sample_t);

    if (0 != bytes % sizeof(timed_sample_t) || count > TIMED_MAX_SAMPLE_SUMS) {
        return -EBADMSG;
    }
    timed_sample_t *samples = reallocarray(snapshot->samples, count, sizeof(*samples));
    if (NULL == samples) {
        return -ENOMEM;
    }
    memcpy(samples + snapshot->sample_count, body, bytes);
    snapshot->samples = samples;
    snapshot->sample_count = count;
    return 0;
}

/* The table of sites only grows, so what is new of it can be taken at once. */
static int add_to_snapshot(snapshot_t *snapshot, timed_site_table_t *sites, const stored_t *block)
{
    const size_t bytes = block->header.stored_bytes;
    const uint64_t known = sites->bytes - block->header.index;

    switch (block->header.kind) {
    case TIMED_BLOCK_PAGE:
        snapshot->has_page = timed_page_unpack(&snapshot->page, block->body, bytes);
        return 0;
    case TIMED_BLOCK_SITES:
        return known >= bytes
                   ? 0
                   : timed_site_table_add(sites, sites->bytes, block->body + known, bytes - known);
    case TIMED_BLOCK_OF_TOTALS:
        return timed_totals_put(&snapshot->totals, block->header.index, block->body, bytes);
    case TIMED_BLOCK_OF_SAMPLES:
        return 0 == bytes ? 0 : add_sums(snapshot, block->body, bytes);
    default:
        return 0;
    }
}

/* Takes all of it or nothing. Its writer may be overwriting it by now, which gives -EBADMSG. */
static int take_snapshot(timed_file_t *file, const timed_recording_header_t *header)
{
    state_t *state = file->state;
    timed_block_place_t place = {header->contents.last_page, header->snapshot};
    snapshot_t snapshot = {0};
    stored_t block;
    int rc = 0;

    if (file->base.is_snapshot && header->snapshot <= state->pages) {
        return 0;
    }
    while (0 == rc && place.offset < header->contents.end) {
        if ((rc = load(file->fd, place, &block)) <= 0) {
            rc = rc < 0 ? rc : -EBADMSG;
        } else {
            rc = add_to_snapshot(&snapshot, &file->base.sites, &block);
            place.offset += sizeof(block.header) + block.header.stored_bytes;
        }
    }
    rc = 0 != rc ? rc : snapshot.has_page ? timed_file_take_page(file, &snapshot.page) : -EBADMSG;
    free(0 == rc ? file->base.totals.items : snapshot.totals.items);
    free(0 == rc ? state->samples : snapshot.samples);
    if (0 == rc) {
        file->base.is_snapshot = true;
        file->base.totals = snapshot.totals;
        file->base.lost_samples = header->lost_samples;
        state->samples = snapshot.samples;
        state->sample_count = snapshot.sample_count;
        state->first_sample = 0;
        state->pages = header->snapshot;
        state->scanned.offset = header->contents.end;
    }
    return rc;
}

/* The header, then the blocks: in this order a writer that ends meanwhile loses us no record. */
static int look_at(timed_file_t *file, timed_file_look_t *look)
{
    state_t *state = file->state;
    timed_recording_header_t header;
    const ssize_t bytes = pread(file->fd, &header, sizeof(header), 0);
    const int unreadable = file->is_written ? -EAGAIN : -EBADMSG;
    struct stat about;

    if (bytes < 0 || 0 != fstat(file->fd, &about)) {
        return -errno;
    }
    if (sizeof(header) != bytes || header.checksum != timed_recording_checksum(&header)) {
        return unreadable;
    }
    if (!file->has_page && 0 == header.snapshot) {
        state->scanned = state->cursor = FIRST_BLOCK;
        adopt_contents(file, &header.contents, (uint64_t) about.st_size);
    }
    const int rc = 0 == header.snapshot ? scan(file) : take_snapshot(file, &header);
    if (0 != rc || !file->has_page) {
        return 0 == rc || (-EBADMSG == rc && 0 != header.snapshot) ? unreadable : rc;
    }
    const bool is_short = state->scanned.offset < header.contents.end;
    state->is_damaged
        = is_short && !file->is_written && header.contents.end <= (uint64_t) about.st_size;
    if (0 != (header.flags & TIMED_RECORDING_IS_FINISHED)) {
        file->base.page->state = TIMED_PAGE_FINISHED;
    }
    atomic_init(&file->base.page->fate.alive_ns, header.alive_ns);
    *look = (timed_file_look_t){.end = header.end,
                                .waited_ns = header.waited_ns,
                                .written = header.records,
                                .next_index = state->contents.next_index,
                                .stored = state->contents.records,
                                .is_truncated = is_short,
                                .is_sealed = 0 != (header.flags & TIMED_RECORDING_IS_SEALED)};
    return 0;
}

static int start_decoding(state_t *state, const stored_t *block)
{
    const timed_block_t *header = &block->header;
    uint8_t *bytes = realloc(state->bytes, header->bytes + TIMED_CODEC_PADDING);

    if (NULL == bytes) {
        return -ENOMEM;
    }
    state->bytes = bytes;
    state->in_sequence = TIMED_BLOCK_OF_RECORDS == header->kind;
    memset(bytes + header->bytes, 0, TIMED_CODEC_PADDING);
    const int rc = expand(block, bytes);
    return 0 != rc ? rc
                   : timed_decoder_start(&state->decoder, bytes, header->bytes, header->count,
                                         header->index);
}

/* Begins on the next block that may have something for the caller. Returns as load(). */
static int open_next_block(timed_file_t *file)
{
    state_t *state = file->state;
    stored_t block;
    int rc = timed_file_acquire(file);

    if (0 != rc) {
        return rc;
    }
    if (state->first_blocks.count > 0) {
        rc = load(file->fd, pop(&state->first_blocks), &block);
    } else {
        while (0 < (rc = load_next(file->fd, &state->cursor, &block))
               && (TIMED_BLOCK_OF_RECORDS != block.header.kind
                   || block.header.index + block.header.count <= file->next_index)) {
        }
    }
    if (0 == rc) {
        /* Pages reach a file server in any order. */
        return file->is_written ? 0 : -EBADMSG;
    }
    rc = rc < 0 ? rc : start_decoding(state, &block);
    return rc < 0 ? rc : 1;
}

static ssize_t read_records(timed_file_t *file, timed_record_t *records, size_t max)
{
    state_t *state = file->state;
    timed_decoder_t *decoder = &state->decoder;

    for (;;) {
        const bool is_apart
            = decoder->left > 0 ? !state->in_sequence : state->first_blocks.count > 0;
        const uint64_t index
            = decoder->left > 0 ? MAX(decoder->index, file->next_index) : file->next_index;
        ssize_t count;

        if (!is_apart && index >= file->look.next_index) {
            return state->is_damaged ? -EBADMSG : 0;
        }
        if (0 == decoder->left) {
            if ((count = open_next_block(file)) <= 0) {
                return count;
            }
        } else if (is_apart) {
            count = timed_decoder_read(decoder, records, max);
            records[0].commit = 0;
            return count;
        } else if (decoder->index == index) {
            return timed_decoder_read(decoder, records, MIN(max, file->look.next_index - index));
        } else if ((count = timed_decoder_read(decoder, records, MIN(max, index - decoder->index)))
                   < 0) {
            return count; /* Those were in the tail, and have been given already. */
        }
    }
}

static void rewind_file(timed_file_t *file)
{
    state_t *state = file->state;

    timed_decoder_clear(&state->decoder);
    free(state->bytes);
    free(state->first_blocks.items);
    state->bytes = NULL;
    state->first_blocks = (offsets_t){0};
    state->cursor = FIRST_BLOCK;
}

static cursor_t after(uint64_t offset, const timed_block_t *header)
{
    return (cursor_t){.offset = offset + sizeof(*header) + header->stored_bytes};
}

/* Where the oldest rendezvous that goes on after the cursor began, or 0 if a block is damaged. */
static uint64_t oldest_rndv_after(timed_file_t *file, cursor_t cursor)
{
    const state_t *state = file->state;
    uint64_t oldest = UINT64_MAX;
    stored_t block;

    while (cursor.offset < state->scanned.offset) {
        if (load_header(file->fd, (timed_block_place_t){.offset = cursor.offset}, &block.header)
            <= 0) {
            return 0;
        }
        if (TIMED_BLOCK_OF_RECORDS == block.header.kind) {
            oldest = MIN(oldest, block.header.oldest_rndv);
        }
        cursor = after(cursor.offset, &block.header);
    }
    while (load_next(file->fd, &cursor, &block) > 0) {
        if (TIMED_BLOCK_OF_RECORDS == block.header.kind) {
            oldest = MIN(oldest, block.header.oldest_rndv);
        }
    }
    return oldest;
}

/* The restarts are walked from the last, so nothing is read that lies before the one it takes. */
static void skip_to_time(timed_file_t *file, int64_t time_ns, unsigned tables)
{
    state_t *state = file->state;
    bool checks_rndv = 0 != (tables & (TIMED_RESTARTS_FRAGMENTS | TIMED_RESTARTS_MESSAGES));
    uint64_t most_index = file->look.next_index;
    timed_block_t restart;

    /* Records that are yet to come may continue any rendezvous. */
    if (checks_rndv && !file->last_look) {
        return;
    }
    for (uint64_t offset = state->contents.last_restart;
         load_link(file->fd, offset, TIMED_BLOCK_RESTART, &restart); offset = restart.previous) {
        if (restart.latest_ns >= time_ns) {
            continue;
        }
        if (checks_rndv) {
            const uint64_t oldest = oldest_rndv_after(file, after(offset, &restart));
            most_index = MIN(most_index, oldest);
            checks_rndv = false;
        }
        if (tables == (restart.flags & tables) && restart.index <= most_index) {
            if (push(&state->first_blocks, offset)) {
                state->cursor = after(offset, &restart);
                file->next_index = restart.index;
            }
            return;
        }
    }
}

static void skip_by_sightings(timed_file_t *file)
{
    state_t *state = file->state;
    const uint64_t last = state->contents.last_sightings;
    timed_block_t sightings;

    for (uint64_t offset = last; 0 != offset; offset = sightings.previous) {
        if (!load_link(file->fd, offset, TIMED_BLOCK_SIGHTINGS, &sightings)
            || sightings.index > file->look.next_index || !push(&state->first_blocks, offset)) {
            rewind_file(file);
            file->next_index = 0;
            return;
        }
        if (offset == last) {
            state->cursor = after(offset, &sightings);
            file->next_index = sightings.index;
        }
    }
}

static void begin_samples(timed_file_t *file)
{
    state_t *state = file->state;
    timed_block_t header;

    state->samples_began = true;
    state->sample_cursor = (cursor_t){.offset = state->scanned.offset};
    for (uint64_t offset = state->contents.last_samples;
         load_link(file->fd, offset, TIMED_BLOCK_OF_SAMPLES, &header)
         && push(&state->sample_blocks, offset);) {
        offset = header.previous;
    }
}

static void take_samples(state_t *state, const stored_t *block)
{
    const timed_block_t *header = &block->header;
    timed_sample_t *samples = header->bytes == header->count * sizeof(*samples)
                                  ? realloc(state->samples, header->bytes)
                                  : NULL;

    if (NULL != samples) {
        state->samples = samples;
        state->first_sample = header->index;
        state->sample_count = 0 == expand(block, (uint8_t *) samples) ? header->count : 0;
    }
}

/* Returns false if there are no more blocks. One that is damaged only loses its samples. */
static bool open_next_samples(timed_file_t *file)
{
    state_t *state = file->state;
    stored_t block;
    int rc;

    if (0 == memcmp(&state->samples_scanned, &state->scanned, sizeof(cursor_t))
        || 0 != timed_file_acquire(file)) {
        return false;
    }
    if (!state->samples_began) {
        begin_samples(file);
    }
    if (state->sample_blocks.count > 0) {
        rc = load(file->fd, pop(&state->sample_blocks), &block);
    } else if ((rc = load_next(file->fd, &state->sample_cursor, &block)) <= 0) {
        state->samples_scanned = state->scanned;
        return false;
    }
    if (rc > 0 && TIMED_BLOCK_OF_SAMPLES == block.header.kind) {
        take_samples(state, &block);
    }
    return true;
}

static bool read_sample(timed_file_t *file, timed_sample_t *sample)
{
    const state_t *state = file->state;
    timed_stream_t *base = &file->base;

    if (base->is_snapshot && base->next_sample >= state->sample_count) {
        return false;
    }
    while (0 == state->sample_count
           || base->next_sample >= state->first_sample + state->sample_count) {
        if (0 == base->page->sample_capacity || !open_next_samples(file)) {
            timed_stream_skip_samples(base, file->is_written ? 0 : base->page->samples);
            return false;
        }
    }
    timed_stream_skip_samples(base, state->first_sample);
    *sample = state->samples[base->next_sample++ - state->first_sample];
    return true;
}

static void forget_samples(timed_file_t *file)
{
    state_t *state = file->state;

    free(state->sample_blocks.items);
    free(state->samples);
}

const timed_file_format_t timed_file_version_2 = {
    .state_bytes = sizeof(state_t),
    .look = look_at,
    .read = read_records,
    .read_sample = read_sample,
    .forget_samples = forget_samples,
    .rewind = rewind_file,
    .skip_to_time = skip_to_time,
    .skip_by_sightings = skip_by_sightings,
};
