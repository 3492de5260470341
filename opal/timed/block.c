#include "opal/timed/block.h"

#include "opal/timed/map.h"

#include <string.h>
#include <sys/param.h>

/* A packed page is a bit for each of its lines, and then the lines whose bits are set. */
#define LINE_BYTES 64
#define LINES (sizeof(timed_status_page_t) / LINE_BYTES)
#define MASK_BYTES (LINES / 8)

_Static_assert(MASK_BYTES + sizeof(timed_status_page_t) <= TIMED_BLOCK_BYTES, "a page fits");

/* A commit word has 62 bits for an index. */
#define MAX_INDEX (UINT64_C(1) << 61)

uint32_t timed_checksum(uint64_t seed, const void *bytes, size_t count)
{
    const uint8_t *at = bytes;
    uint64_t hash = timed_hash(seed + 1) + count;
    uint64_t word;

    for (; count >= sizeof(word); at += sizeof(word), count -= sizeof(word)) {
        memcpy(&word, at, sizeof(word));
        hash = timed_hash(hash + word);
    }
    word = 0;
    memcpy(&word, at, count);
    return (uint32_t) (timed_hash(hash + word) >> 32);
}

static uint32_t checksum_of(const timed_block_t *block, timed_block_place_t place)
{
    return timed_checksum(timed_hash(place.tail_of) + place.offset,
                          (const char *) block + sizeof(block->checksum),
                          sizeof(*block) - sizeof(block->checksum));
}

void timed_block_sign(timed_block_t *block, timed_block_place_t place, const void *body)
{
    block->body_checksum = timed_checksum(0, body, block->stored_bytes);
    block->checksum = checksum_of(block, place);
}

bool timed_block_is_valid(const timed_block_t *block, timed_block_place_t place)
{
    return block->checksum == checksum_of(block, place) && 0 != block->bytes
           && block->bytes <= TIMED_BLOCK_BYTES && block->count <= TIMED_BLOCK_RECORDS
           && block->index < MAX_INDEX && block->previous < place.offset
           && (0 != (block->flags & TIMED_BLOCK_IS_COMPRESSED)
                   ? block->stored_bytes < block->bytes
                   : block->stored_bytes == block->bytes);
}

bool timed_block_has_body(const timed_block_t *block, const void *body)
{
    return block->body_checksum == timed_checksum(0, body, block->stored_bytes);
}

void timed_contents_add(timed_contents_t *contents, const timed_block_t *block,
                        timed_block_place_t place)
{
    const uint64_t next_index = block->index + block->count;

    if (TIMED_BLOCK_OF_RECORDS == block->kind && next_index > contents->next_index) {
        contents->records += next_index - MAX(block->index, contents->next_index);
        contents->next_index = next_index;
    }
    if (0 != place.tail_of) {
        return;
    }
    contents->end = place.offset + sizeof(*block) + block->stored_bytes;
    if (TIMED_BLOCK_PAGE == block->kind) {
        contents->last_page = place.offset;
    } else if (TIMED_BLOCK_RESTART == block->kind) {
        contents->last_restart = place.offset;
    } else if (TIMED_BLOCK_SIGHTINGS == block->kind) {
        contents->last_sightings = place.offset;
    } else if (TIMED_BLOCK_SITES == block->kind) {
        contents->last_sites = place.offset;
    } else if (TIMED_BLOCK_OF_SAMPLES == block->kind) {
        contents->last_samples = place.offset;
    }
}

static bool is_steady(size_t offset)
{
    return offset < offsetof(timed_status_page_t, activities[1])
           || offset >= offsetof(timed_status_page_t, names);
}

static size_t pack(const timed_status_page_t *page, size_t skipped_line, bool keeps_steady,
                   uint8_t *bytes)
{
    static const uint8_t zeros[LINE_BYTES];
    size_t count = MASK_BYTES;

    memset(bytes, 0, MASK_BYTES);
    for (size_t i = 0; i < LINES; i++) {
        const uint8_t *line = (const uint8_t *) page + i * LINE_BYTES;
        if (i != skipped_line
            && ((keeps_steady && is_steady(i * LINE_BYTES))
                || 0 != memcmp(line, zeros, LINE_BYTES))) {
            bytes[i / 8] |= (uint8_t) (1 << i % 8);
            memcpy(bytes + count, line, LINE_BYTES);
            count += LINE_BYTES;
        }
    }
    return count;
}

size_t timed_page_pack(const timed_status_page_t *page, uint8_t *bytes)
{
    return pack(page, LINES, false, bytes);
}

size_t timed_page_pack_for_snapshot(const timed_status_page_t *page, uint8_t *bytes)
{
    return pack(page, LINES, true, bytes);
}

size_t timed_page_pack_without_beat(const timed_status_page_t *page, uint8_t *bytes)
{
    return pack(page, offsetof(timed_status_page_t, fate.alive_ns) / LINE_BYTES, false, bytes);
}

bool timed_page_unpack(timed_status_page_t *page, const uint8_t *bytes, size_t count)
{
    size_t at = MASK_BYTES;

    memset(page, 0, sizeof(*page));
    for (size_t i = 0; i < LINES && at <= count; i++) {
        if (0 != (bytes[i / 8] & 1 << i % 8) && (at += LINE_BYTES) <= count) {
            memcpy((uint8_t *) page + i * LINE_BYTES, bytes + at - LINE_BYTES, LINE_BYTES);
        }
    }
    return at == count;
}
