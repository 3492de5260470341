#include "opal/timed/recording.h"

#include "opal/timed/map.h"
#include "opal/timed/restart.h"
#include "opal/timed/sample_sums.h"
#include "opal/timed/sighting.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

/* The last stream is noise. Coding it would gain little and cost both ends, so it is only framed.
 */
static const int levels[TIMED_CODEC_STREAMS] = {1, 1, -1000};

/* A tail that would grow beyond this is made permanent. */
#define TAIL_BYTES 262144

/* A restart is due after this many records, and waits this many more for a quiet moment. */
#define RESTART_RECORDS 32768
#define RESTART_PATIENCE 4096

/* A page is made permanent after this many bytes, for a kill that comes while there is no tail. */
#define PAGE_SPACING_BYTES 262144

/* What a page may grow by between the end of a recording and that of its rank. */
#define PAGE_GROWTH_BYTES 2048

/* Of a sender's messages to one peer, about 1 << SAMPLE_BITS are sampled as their count doubles. */
#define SAMPLE_BITS 6

/* Sightings are saved before they lag by more than this share of the records. */
#define SIGHTING_LAG_SHARE 16

/* A reader holds one block of samples for each rank. */
#define BLOCK_SAMPLES 64

/* A snapshot shows a call that has lasted this long, which readers then take to be stuck. */
#define STALL_NS (21 * TIMED_BEAT_NS)

typedef struct timed_recording_writer {
    timed_compressor_t compressor;
    timed_restart_t *restart;
    uint64_t next_index;
    uint64_t restart_index;
    uint64_t sightings_index;
    uint64_t file_bytes; /* The most that the file has had. */
    uint64_t tail_bytes;
    size_t site_bytes; /* Those that are saved. */

    uint64_t oldest_rndv; /* That of the open block. */
    size_t unsaved_count; /* Of its records, the last ones, which are not in the tail yet. */

    /* The samples that are not permanent yet, and how many of them are in the tail. */
    uint64_t first_sample;
    size_t sample_count;
    size_t samples_in_tail;
    timed_sample_t samples[BLOCK_SAMPLES];

    uint64_t pages;
    size_t page_bytes;
    bool page_is_saved;
    bool page_is_permanent;
    uint64_t network_routes; /* A mask. */

    /* Only for snapshots. The last two are as the file has them. */
    timed_sample_sums_t *sums;
    const uint8_t *site_table;
    int64_t stalled_ns;
    uint64_t troubles;

    struct {
        timed_block_t header;
        uint8_t body[TIMED_BLOCK_BYTES];
    } out;
    uint8_t page[TIMED_BLOCK_BYTES]; /* Packed. */
    timed_encoder_t open;            /* The next permanent block. */
    timed_encoder_t sightings;
    timed_encoder_t scratch;
    timed_record_t unsaved[TIMED_BLOCK_RECORDS];
} writer_t;

/* Other ranks make the same ones at the same time, so only opening the file tells of a failure. */
static void make_directories(char *path)
{
    for (char *slash = path; NULL != (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        (void) mkdir(path, 0700);
        *slash = '/';
    }
}

/* Where others may write, they could plant a link by the job's name, so none is followed. */
static int create_in_folder(char *path)
{
    char *slash = strrchr(path, '/');

    make_directories(path);
    *slash = '\0';
    const int folder = open(path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    *slash = '/';
    if (folder < 0) {
        return -errno;
    }
    const int fd = openat(folder, slash + 1, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    const int error = errno;
    close(folder);
    return fd < 0 ? -error : fd;
}

static bool has_ended(const timed_recording_t *recording)
{
    return TIMED_RECORDING_OPEN != recording->header.end;
}

static int write_at(int fd, const void *bytes, size_t count, uint64_t offset)
{
    for (size_t done = 0; done < count;) {
        const ssize_t written
            = pwrite(fd, (const char *) bytes + done, count - done, (off_t) (offset + done));
        if (written <= 0) {
            return written < 0 ? -errno : -ENOSPC;
        }
        done += (size_t) written;
    }
    return 0;
}

static int write_header(timed_recording_t *recording)
{
    recording->saved_alive_ns = recording->header.alive_ns;
    recording->header.checksum = timed_recording_checksum(&recording->header);
    return write_at(recording->fd, &recording->header, sizeof(recording->header), 0);
}

/* Returns 0 if the file may have that size. Until it has ended, two more pages must fit too. */
static int make_room(timed_recording_t *recording, uint64_t file_bytes)
{
    writer_t *writer = recording->writer;
    const uint64_t reserve_bytes
        = 2 * (sizeof(timed_block_t) + writer->page_bytes) + PAGE_GROWTH_BYTES;

    if (file_bytes + (has_ended(recording) ? 0 : reserve_bytes) > recording->limit_bytes) {
        return -EFBIG;
    }
    if (file_bytes > writer->file_bytes && !has_ended(recording)) {
        if (!timed_disk_room_take(&recording->room, recording->fd,
                                  file_bytes - writer->file_bytes)) {
            return -ENOSPC;
        }
        writer->file_bytes = file_bytes;
    }
    return 0;
}

/* Each part is a frame, so that each has codes of its own. Returns 0 if nothing is gained. */
static size_t compress(writer_t *writer, const struct iovec *parts, size_t count, size_t bytes)
{
    size_t used = 0;

    for (size_t i = 0; i < count; i++) {
        /* zstd's errors are the largest values. */
        const size_t made = writer->compressor.compress(
            writer->compressor.context, writer->out.body + used, bytes - used, parts[i].iov_base,
            parts[i].iov_len, levels[i]);
        if (made >= bytes - used) {
            return 0;
        }
        used += made;
    }
    return used;
}

static void fill_block(writer_t *writer, timed_block_t block, const struct iovec *parts,
                       size_t count, bool compressed)
{
    for (size_t i = 0; i < count; i++) {
        block.bytes += (uint16_t) parts[i].iov_len;
    }
    block.stored_bytes = compressed ? (uint16_t) compress(writer, parts, count, block.bytes) : 0;
    if (0 != block.stored_bytes) {
        block.flags |= TIMED_BLOCK_IS_COMPRESSED;
    } else {
        for (size_t i = 0; i < count; i++) {
            memcpy(writer->out.body + block.stored_bytes, parts[i].iov_base, parts[i].iov_len);
            block.stored_bytes += (uint16_t) parts[i].iov_len;
        }
    }
    writer->out.header = block;
}

static int write_block(timed_recording_t *recording, timed_block_t block, const struct iovec *parts,
                       size_t count, bool permanent)
{
    writer_t *writer = recording->writer;
    const uint64_t end = recording->header.contents.end;
    const timed_block_place_t place
        = {permanent ? end : end + TIMED_TAIL_OFFSET + writer->tail_bytes, permanent ? 0 : end};

    fill_block(writer, block, parts, count, permanent && !recording->in_a_hurry);
    timed_block_sign(&writer->out.header, place, writer->out.body);
    const size_t bytes = sizeof(block) + writer->out.header.stored_bytes;
    int rc = make_room(recording, place.offset + bytes);
    recording->out_of_room = recording->out_of_room || (permanent && -ENOSPC == rc);
    if (0 != rc || 0 != (rc = write_at(recording->fd, &writer->out, bytes, place.offset))) {
        return rc;
    }
    if (permanent) {
        timed_contents_add(&recording->header.contents, &writer->out.header, place);
        writer->tail_bytes = writer->samples_in_tail = 0;
        writer->page_is_saved = writer->page_is_permanent;
    } else {
        writer->tail_bytes += bytes;
    }
    return 0;
}

/* Writes what an encoder has, and empties it. */
static int write_encoded(timed_recording_t *recording, timed_block_t block,
                         timed_encoder_t *encoder, bool permanent)
{
    struct iovec parts[TIMED_CODEC_STREAMS];

    block.count = (uint16_t) encoder->count;
    timed_encoder_finish(encoder, parts);
    const int rc = write_block(recording, block, parts, TIMED_CODEC_STREAMS, permanent);
    timed_encoder_reset(encoder);
    return rc;
}

static int write_samples(timed_recording_t *recording, bool permanent)
{
    writer_t *writer = recording->writer;
    const size_t first = permanent ? 0 : writer->samples_in_tail;
    const size_t count = writer->sample_count - first;
    const timed_block_t block = {.kind = TIMED_BLOCK_OF_SAMPLES,
                                 .count = (uint16_t) count,
                                 .index = writer->first_sample + first,
                                 .previous = recording->header.contents.last_samples};
    const struct iovec part = {writer->samples + first, count * sizeof(timed_sample_t)};
    const int rc = 0 == count ? 0 : write_block(recording, block, &part, 1, permanent);

    if (permanent) {
        writer->first_sample += count;
        writer->sample_count = 0;
    }
    writer->samples_in_tail = writer->sample_count;
    return rc;
}

/* Makes the open blocks permanent. That must come before any other, which would end the tail. */
static int close_block(timed_recording_t *recording)
{
    writer_t *writer = recording->writer;
    const timed_block_t block = {.kind = TIMED_BLOCK_OF_RECORDS,
                                 .index = writer->next_index - writer->open.count,
                                 .oldest_rndv = writer->oldest_rndv};

    writer->unsaved_count = 0;
    writer->oldest_rndv = UINT64_MAX;
    const int rc
        = 0 == writer->open.count ? 0 : write_encoded(recording, block, &writer->open, true);
    return 0 != rc ? rc : write_samples(recording, true);
}

static int write_page(timed_recording_t *recording, bool permanent)
{
    writer_t *writer = recording->writer;
    const struct iovec part = {writer->page, writer->page_bytes};
    const int rc
        = write_block(recording, (timed_block_t){.kind = TIMED_BLOCK_PAGE, .index = writer->pages},
                      &part, 1, permanent);

    writer->page_is_saved = 0 == rc;
    writer->page_is_permanent = 0 == rc && permanent;
    return rc;
}

/* Returns whether it differs from the last. */
static bool take_page(timed_recording_t *recording, const timed_status_page_t *page)
{
    writer_t *writer = recording->writer;
    const size_t bytes = timed_page_pack_without_beat(page, writer->out.body);

    recording->header.alive_ns = MAX(recording->header.alive_ns, page->fate.alive_ns);
    if (bytes == writer->page_bytes && 0 == memcmp(writer->page, writer->out.body, bytes)) {
        return false;
    }
    memcpy(writer->page, writer->out.body, bytes);
    writer->page_bytes = bytes;
    writer->pages++;
    writer->page_is_saved = writer->page_is_permanent = false;
    for (; recording->route_count < page->route_count; recording->route_count++) {
        if (0 != (page->routes[recording->route_count].flags & TIMED_ROUTE_NETWORK)) {
            writer->network_routes |= UINT64_C(1) << recording->route_count;
        }
    }
    recording->header.records = page->head;
    return true;
}

static bool is_snapshot(const timed_recording_t *recording)
{
    return NULL != recording->writer->sums;
}

/* When the oldest of the rank's calls or loops began, if that was long ago; or else 0. */
static int64_t stalled_since_ns(const timed_status_page_t *page)
{
    int64_t since_ns = timed_status_waits(page) ? page->wait.since_ns : INT64_MAX;

    for (uint32_t i = 0; i < page->activity_count; i++) {
        const int64_t began_ns = page->activities[i].since_ns;
        since_ns = 0 == began_ns ? since_ns : MIN(since_ns, began_ns);
    }
    return since_ns <= MAX(page->fate.alive_ns, 0) - STALL_NS ? since_ns : 0;
}

static uint64_t hash_troubles(const timed_status_page_t *page)
{
    uint64_t hash = 0;

    for (int i = 0; i < TIMED_MAX_TROUBLES; i++) {
        const timed_trouble_t *trouble = &page->fate.troubles.list[i];
        hash = timed_hash(hash + (uint64_t) trouble->since_ns + trouble->kind + trouble->flags);
    }
    return hash;
}

bool timed_recording_is_due(const timed_recording_t *recording, const timed_status_page_t *page)
{
    const writer_t *writer = recording->writer;
    const uint64_t saved_ns = (uint64_t) recording->saved_alive_ns;
    const bool has_news
        = stalled_since_ns(page) != writer->stalled_ns || hash_troubles(page) != writer->troubles;
    /* The sums wrap, as a page may lie. A stall is saved again each time that its age doubles. */
    const int64_t period_ns = MIN(
        timed_snapshot_period_ns(has_news ? 0 : (int64_t) (saved_ns - (uint64_t) page->start_ns)),
        MAX((int64_t) (saved_ns - (uint64_t) writer->stalled_ns), STALL_NS));

    return (int64_t) ((uint64_t) page->fate.alive_ns - saved_ns) >= period_ns;
}

typedef struct {
    timed_block_kind_t kind;
    const void *items;
    size_t count;
    size_t item_bytes;
} snapshot_part_t;

/* Moves the place on past the part's blocks, and writes them unless the descriptor is -1. */
static int write_part(writer_t *writer, int fd, const snapshot_part_t *part,
                      timed_block_place_t *place)
{
    int rc = 0;

    for (size_t done = 0, some; 0 == rc && done < part->count; done += some) {
        some = MIN(part->count - done, TIMED_BLOCK_BYTES / part->item_bytes);
        const struct iovec body
            = {(char *) part->items + done * part->item_bytes, some * part->item_bytes};
        const size_t bytes = sizeof(timed_block_t) + body.iov_len;

        if (fd >= 0) {
            fill_block(writer, (timed_block_t){.kind = part->kind, .index = done}, &body, 1, false);
            timed_block_sign(&writer->out.header, *place, writer->out.body);
            rc = write_at(fd, &writer->out, bytes, place->offset);
        }
        place->offset += bytes;
    }
    return rc;
}

/* It goes before the last one if it fits there, and otherwise after it. Nothing is compressed. */
static int write_snapshot(timed_recording_t *recording, const timed_status_page_t *page)
{
    writer_t *writer = recording->writer;
    timed_recording_header_t *header = &recording->header;
    const timed_total_list_t totals
        = NULL == recording->totals ? (timed_total_list_t){0} : *recording->totals;
    const snapshot_part_t parts[] = {
        {TIMED_BLOCK_PAGE, writer->page, timed_page_pack_for_snapshot(page, writer->page), 1},
        {TIMED_BLOCK_SITES, writer->site_table, writer->site_bytes, 1},
        {TIMED_BLOCK_OF_TOTALS, totals.items, totals.count, sizeof(timed_total_t)},
        {TIMED_BLOCK_OF_SAMPLES, writer->sums->sums, writer->sums->count, sizeof(timed_sample_t)}};
    const size_t count = sizeof(parts) / sizeof(parts[0]);
    timed_block_place_t place = {.tail_of = header->snapshot + 1};

    for (size_t i = 0; i < count; i++) {
        write_part(writer, -1, &parts[i], &place);
    }
    const uint64_t start = sizeof(*header) + place.offset <= header->contents.last_page
                               ? sizeof(*header)
                               : header->contents.end;
    int rc = make_room(recording, start + place.offset);

    recording->out_of_room = -ENOSPC == rc;
    place.offset = start;
    for (size_t i = 0; 0 == rc && i < count; i++) {
        rc = write_part(writer, recording->fd, &parts[i], &place);
    }
    if (0 != rc) {
        return rc;
    }
    header->snapshot++;
    header->contents = (timed_contents_t){.last_page = start, .end = place.offset};
    header->alive_ns = MAX(page->fate.alive_ns, page->start_ns);
    header->lost_samples = writer->sums->lost;
    recording->route_count = page->route_count;
    writer->stalled_ns = stalled_since_ns(page);
    writer->troubles = hash_troubles(page);
    return write_header(recording);
}

/* Ends the recording if `rc` is a failure, and returns it. */
static int note_failure(timed_recording_t *recording, int rc)
{
    if (0 != rc && !has_ended(recording)) {
        recording->header.end = -EFBIG == rc ? TIMED_RECORDING_LIMITED : TIMED_RECORDING_FAILED;
        /* The first failure is the one to report. */
        (void) (is_snapshot(recording) || write_page(recording, true));
        (void) write_header(recording);
    }
    return rc;
}

static int write_sightings(timed_recording_t *recording)
{
    writer_t *writer = recording->writer;
    const int rc = close_block(recording);

    writer->sightings_index = writer->next_index;
    return 0 != rc ? rc
                   : write_encoded(
                       recording,
                       (timed_block_t){.kind = TIMED_BLOCK_SIGHTINGS,
                                       .index = writer->next_index,
                                       .previous = recording->header.contents.last_sightings},
                       &writer->sightings, true);
}

static int write_restart(timed_recording_t *recording)
{
    writer_t *writer = recording->writer;
    timed_block_t block = {.kind = TIMED_BLOCK_RESTART,
                           .index = writer->next_index,
                           .previous = recording->header.contents.last_restart};
    const int rc = writer->next_index - writer->sightings_index > block.index / SIGHTING_LAG_SHARE
                       ? write_sightings(recording)
                       : close_block(recording);

    writer->restart_index = writer->next_index;
    if (0 != rc) {
        return rc;
    }
    timed_restart_describe(writer->restart, &writer->scratch, &block);
    return write_encoded(recording, block, &writer->scratch, true);
}

/* Both ends must choose the same messages, and know only their sequence numbers in common. */
static bool is_sampled(const writer_t *writer, const timed_record_t *record)
{
    timed_sighting_t sighting;

    if (!timed_sighting_of(record, &sighting)
        || (TIMED_RECORD_FRAGMENT == record->type
            && (record->route >= TIMED_MAX_ROUTES
                || 0 == (writer->network_routes >> record->route & 1)))) {
        return false;
    }
    const int halvings = 31 - __builtin_clz(sighting.seq >> SAMPLE_BITS | 1);
    return 0 == (timed_hash(sighting.seq) >> 32) >> (32 - halvings);
}

static void take_sightings(writer_t *writer, const timed_record_t *records, size_t count)
{
    for (size_t i = 0; 0 != writer->network_routes && i < count; i++) {
        const timed_record_t *record = &records[i];
        if (is_sampled(writer, record)) {
            const timed_record_t fragment = {.type = TIMED_RECORD_FRAGMENT,
                                             .flags = record->flags & TIMED_FLAG_UNORDERED,
                                             .peer = record->peer,
                                             .time_ns = record->time_ns,
                                             .fragment = {.comm = record->fragment.comm,
                                                          .seq = record->fragment.seq,
                                                          .op = record->fragment.op}};
            /* There is room. */
            (void) timed_encoder_add(&writer->sightings,
                                     TIMED_RECORD_FRAGMENT == record->type ? &fragment : record, 1);
        }
    }
}

/* Takes records up to the next block's end at most, and sets `count` to how many. */
static int append_some(timed_recording_t *recording, const timed_record_t *records, size_t *count)
{
    writer_t *writer = recording->writer;
    const uint64_t due_index = writer->restart_index + RESTART_RECORDS;
    const bool is_due = writer->next_index >= due_index;
    const size_t room
        = MIN(timed_encoder_room(&writer->open), timed_encoder_room(&writer->sightings));
    const size_t taken = timed_restart_follow(writer->restart, records, MIN(*count, room), is_due,
                                              &writer->oldest_rndv);

    *count = timed_encoder_add(&writer->open, records, taken);
    take_sightings(writer, records, taken);
    writer->next_index += taken;

    if (0 == timed_encoder_room(&writer->sightings)) {
        return write_sightings(recording);
    }
    /* A name's two halves, and a rendezvous header and its fragment, stay together. */
    const uint8_t last_type = records[taken - 1].type;
    if (is_due && TIMED_RECORD_NAME != last_type && TIMED_RECORD_RNDV_HEADER != last_type
        && (timed_restart_is_quiet(writer->restart)
            || writer->next_index >= due_index + RESTART_PATIENCE)) {
        return write_restart(recording);
    }
    return 0 == timed_encoder_room(&writer->open) ? close_block(recording) : 0;
}

int timed_recording_append(timed_recording_t *recording, const timed_record_t *records,
                           size_t count)
{
    writer_t *writer = recording->writer;
    int rc = 0;

    if (has_ended(recording) || 0 == count || is_snapshot(recording)) {
        return 0;
    }
    const uint64_t index = timed_record_index(records);
    if (index != writer->next_index) {
        rc = close_block(recording);
        timed_restart_lose(writer->restart);
        writer->next_index = index;
    }
    for (size_t done = 0, some; 0 == rc && done < count; done += some) {
        some = count - done;
        rc = append_some(recording, records + done, &some);
    }
    const size_t open = MIN(count, writer->open.count);
    if (0 == rc) {
        memcpy(writer->unsaved + writer->unsaved_count, records + count - open,
               open * sizeof(*records));
        writer->unsaved_count += open;
    }
    return note_failure(recording, rc);
}

int timed_recording_add_samples(timed_recording_t *recording, const timed_sample_t *samples,
                                size_t count, uint64_t index)
{
    writer_t *writer = recording->writer;
    int rc = 0;

    if (is_snapshot(recording)) {
        writer->sums->lost += index - writer->first_sample;
        writer->first_sample = index + count;
        for (size_t i = 0; i < count; i++) {
            timed_sample_sums_add(writer->sums, &samples[i]);
        }
        return 0;
    }
    for (size_t i = 0; 0 == rc && i < count && !has_ended(recording); i++) {
        if (BLOCK_SAMPLES == writer->sample_count
            || index + i != writer->first_sample + writer->sample_count) {
            rc = close_block(recording);
            writer->first_sample = index + i;
        }
        if (0 == rc) {
            writer->samples[writer->sample_count++] = samples[i];
        }
    }
    return note_failure(recording, rc);
}

static int write_tail(timed_recording_t *recording)
{
    writer_t *writer = recording->writer;
    int rc = 0;

    for (size_t done = 0; 0 == rc && done < writer->unsaved_count;) {
        const timed_block_t block = {.kind = TIMED_BLOCK_OF_RECORDS,
                                     .index = writer->next_index - writer->unsaved_count + done,
                                     .oldest_rndv = writer->oldest_rndv};
        done += timed_encoder_add(&writer->scratch, writer->unsaved + done,
                                  writer->unsaved_count - done);
        rc = write_encoded(recording, block, &writer->scratch, false);
    }
    rc = 0 != rc ? rc : write_samples(recording, false);
    return 0 != rc || writer->page_is_saved ? rc : write_page(recording, false);
}

static int make_permanent(timed_recording_t *recording)
{
    const int rc = close_block(recording);
    return 0 != rc || recording->writer->page_is_permanent ? rc : write_page(recording, true);
}

int timed_recording_flush(timed_recording_t *recording)
{
    if (has_ended(recording) || is_snapshot(recording)) {
        return 0;
    }
    /* Where a tail has no room, a permanent block may still have. */
    const int rc = recording->writer->tail_bytes < TAIL_BYTES && 0 == write_tail(recording)
                       ? 0
                       : make_permanent(recording);
    recording->writer->unsaved_count = 0;
    return note_failure(recording, rc);
}

int timed_recording_add_sites(timed_recording_t *recording, const uint8_t *table, size_t bytes)
{
    writer_t *writer = recording->writer;

    if (is_snapshot(recording)) {
        writer->site_table = table;
        writer->site_bytes = bytes;
    }
    if (has_ended(recording) || bytes <= writer->site_bytes) {
        return 0;
    }
    int rc = close_block(recording);
    while (0 == rc && writer->site_bytes < bytes) {
        const struct iovec part = {(void *) (table + writer->site_bytes),
                                   MIN(bytes - writer->site_bytes, TIMED_BLOCK_BYTES)};
        rc = write_block(recording,
                         (timed_block_t){.kind = TIMED_BLOCK_SITES,
                                         .index = writer->site_bytes,
                                         .previous = recording->header.contents.last_sites},
                         &part, 1, true);
        writer->site_bytes += part.iov_len;
    }
    return note_failure(recording, rc);
}

int timed_recording_update(timed_recording_t *recording, const timed_status_page_t *page)
{
    const timed_contents_t *contents = &recording->header.contents;
    const bool permanent = page->route_count != recording->route_count
                           || contents->end - contents->last_page > PAGE_SPACING_BYTES;

    if (is_snapshot(recording)) {
        return has_ended(recording) ? 0 : note_failure(recording, write_snapshot(recording, page));
    }
    /* A rank that computes for hours does not make its file grow. */
    if (!take_page(recording, page)) {
        return timed_recording_flush(recording);
    }
    const int rc = permanent && !has_ended(recording)
                       ? note_failure(recording, make_permanent(recording))
                       : timed_recording_flush(recording);
    return 0 != rc ? rc : write_header(recording);
}

int timed_recording_beat(timed_recording_t *recording, int64_t alive_ns, int64_t slack_ns)
{
    recording->header.alive_ns = alive_ns;
    return alive_ns - recording->saved_alive_ns < slack_ns ? 0 : write_header(recording);
}

int timed_recording_seal(timed_recording_t *recording, bool sealed)
{
    recording->header.flags &= ~TIMED_RECORDING_IS_SEALED;
    recording->header.flags |= sealed ? TIMED_RECORDING_IS_SEALED : 0;
    return write_header(recording);
}

static void free_writer(timed_recording_t *recording)
{
    free(recording->writer->sums);
    free(recording->writer->restart);
    free(recording->writer);
    recording->writer = NULL;
}

static int start_records(timed_recording_t *recording, const timed_status_page_t *page)
{
    writer_t *writer = recording->writer;

    writer->oldest_rndv = UINT64_MAX;
    writer->restart = timed_restart_new();
    timed_encoder_reset(&writer->open);
    timed_encoder_reset(&writer->sightings);
    timed_encoder_reset(&writer->scratch);
    take_page(recording, page);
    /* The header comes last, and until then a reader waits. */
    const int rc = NULL == writer->restart ? -ENOMEM : write_page(recording, true);
    return 0 != rc ? rc : write_header(recording);
}

static int start(timed_recording_t *recording, const timed_status_page_t *page,
                 timed_compressor_t compressor)
{
    writer_t *writer = recording->writer = calloc(1, sizeof(*writer));

    if (NULL == writer) {
        return -ENOMEM;
    }
    writer->compressor = compressor;
    const int rc = TIMED_LEVEL_PROFILE != page->level ? start_records(recording, page)
                   : NULL == (writer->sums = calloc(1, sizeof(*writer->sums)))
                       ? -ENOMEM
                       : write_snapshot(recording, page);
    if (0 != rc) {
        free_writer(recording);
    }
    return rc;
}

int timed_recording_create(timed_recording_t *recording, const char *dir,
                           const timed_status_page_t *page, uint64_t limit_bytes,
                           timed_compressor_t compressor)
{
    struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
    struct rlimit limit;

    *recording = (timed_recording_t){.header = {.magic = TIMED_RECORDING_MAGIC,
                                                .version = TIMED_RECORDING_VERSION,
                                                .contents.end = sizeof(recording->header)},
                                     .limit_bytes = limit_bytes,
                                     .fd = -1};
    if (snprintf(recording->path, sizeof(recording->path), "%s/%s/%d" TIMED_RECORDING_SUFFIX, dir,
                 page->job, page->rank)
        >= (int) sizeof(recording->path)) {
        return -ENAMETOOLONG;
    }
    /* Writing past this limit raises SIGXFSZ, which would end the job. */
    if (0 == getrlimit(RLIMIT_FSIZE, &limit) && limit.rlim_cur < limit_bytes) {
        recording->limit_bytes = limit.rlim_cur;
    }
    /* The page may be someone else's, and its job must name nothing outside `dir`. */
    if ('\0' == *page->job || '\0' != page->job[strcspn(page->job, "./")]) {
        return -EINVAL;
    }
    int rc = create_in_folder(recording->path);
    if (rc < 0) {
        return rc;
    }
    recording->fd = rc;
    /* On a file system without locks, readers take a running rank for a killed one. */
    (void) fcntl(recording->fd, F_OFD_SETLK, &lock);
    timed_disk_room_init(&recording->room, recording->fd, page->ranks);
    rc = start(recording, page, compressor);
    if (0 != rc) {
        unlink(recording->path);
        close(recording->fd);
        recording->fd = -1;
    }
    return rc;
}

static int first_of(int rc, int later_rc)
{
    return 0 != rc ? rc : later_rc;
}

/* The last snapshot is moved to the file's beginning, where it fits after two more at most. */
static int end_snapshots(timed_recording_t *recording, const timed_status_page_t *page)
{
    int rc;

    do {
        rc = timed_recording_update(recording, page);
    } while (!has_ended(recording)
             && sizeof(recording->header) != recording->header.contents.last_page);
    return rc;
}

static int end_records(timed_recording_t *recording, const timed_status_page_t *page)
{
    timed_recording_header_t *header = &recording->header;
    int rc = 0;

    /* A recording that has no sightings is short, and is read through to align its clock. */
    if (!has_ended(recording)) {
        rc = note_failure(recording, 0 == header->contents.last_sightings
                                         ? close_block(recording)
                                         : write_sightings(recording));
    }
    const uint32_t end = header->end;

    take_page(recording, page);
    /* The room that was kept for this page is free once the recording has ended. */
    header->end = TIMED_RECORDING_STOPPED;
    rc = first_of(rc, write_page(recording, true));
    header->end = end;
    return rc;
}

int timed_recording_close(timed_recording_t *recording, const timed_status_page_t *page,
                          timed_recording_end_t end, bool sealed)
{
    timed_recording_header_t *header = &recording->header;
    int rc = (is_snapshot(recording) ? end_snapshots : end_records)(recording, page);

    rc = first_of(rc, 0 == ftruncate(recording->fd, (off_t) header->contents.end) ? 0 : -errno);
    header->end = has_ended(recording) ? header->end : end;
    header->flags = TIMED_PAGE_FINISHED == page->state ? TIMED_RECORDING_IS_FINISHED : 0;
    rc = first_of(rc, timed_recording_seal(recording, sealed));
    /* A network file system may report a full disk only now. */
    rc = first_of(rc, 0 == close(recording->fd) ? 0 : -errno);
    recording->fd = -1;
    free_writer(recording);
    return rc;
}
