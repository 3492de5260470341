/*
 * Rewrites ranks' recordings as if their host's clock had been ahead, and had run fast.
 *
 *   skew OFFSET_NS DRIFT_PPM FILE...
 *
 * The offset is that at the first file's start. Each file must be whole.
 */
#include "opal/timed/recording.h"

#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zstd.h>

static int64_t origin_ns;
static int64_t offset_ns;
static double drift;
static timed_compressor_t compressor;

static void skew(int64_t *instant_ns)
{
    if (0 != *instant_ns) {
        *instant_ns += offset_ns + (int64_t) (drift * (double) (*instant_ns - origin_ns));
    }
}

static void skew_record(timed_record_t *record)
{
    skew(&record->time_ns);
    if (TIMED_RECORD_OUTCOME == record->type) {
        skew(&record->outcome.posted_ns);
    } else if (TIMED_RECORD_CALL == record->type) {
        skew(&record->call.begin_ns);
    } else if (TIMED_RECORD_SPIN == record->type) {
        skew(&record->spin.begin_ns);
    }
}

/* Decompresses a block, and checks nothing. */
static const uint8_t *body_of(const char *at, timed_block_t *block)
{
    static uint8_t bytes[TIMED_BLOCK_BYTES + TIMED_CODEC_PADDING];

    memcpy(block, at, sizeof(*block));
    if (0 == (block->flags & TIMED_BLOCK_IS_COMPRESSED)) {
        return memcpy(bytes, at + sizeof(*block), block->bytes);
    }
    ZSTD_decompress(bytes, block->bytes, at + sizeof(*block), block->stored_bytes);
    return bytes;
}

static int copy_records(const char *old, uint64_t end, timed_recording_t *file)
{
    static timed_record_t records[TIMED_BLOCK_RECORDS];
    static timed_decoder_t decoder;
    timed_block_t block;
    int rc = 0;

    for (uint64_t at = sizeof(timed_recording_header_t); 0 == rc && at < end;
         at += sizeof(block) + block.stored_bytes) {
        const uint8_t *bytes = body_of(old + at, &block);
        if (TIMED_BLOCK_OF_RECORDS != block.kind) {
            continue;
        }
        if (0 != timed_decoder_start(&decoder, bytes, block.bytes, block.count, block.index)
            || block.count != timed_decoder_read(&decoder, records, block.count)) {
            return -1;
        }
        for (size_t i = 0; i < block.count; i++) {
            skew_record(&records[i]);
        }
        rc = timed_recording_append(file, records, block.count);
    }
    return rc;
}

static bool rewrite(char *path)
{
    static timed_status_page_t page;
    static timed_recording_t file;
    const int fd = open(path, O_RDONLY);
    const char *old = mmap(NULL, lseek(fd, 0, SEEK_END), PROT_READ, MAP_PRIVATE, fd, 0);
    timed_block_t block;

    if (MAP_FAILED == old || 0 != unlink(path)) {
        return false;
    }
    const timed_contents_t *contents = &((const timed_recording_header_t *) old)->contents;
    const uint8_t *packed = body_of(old + contents->last_page, &block);
    if (!timed_page_unpack(&page, packed, block.bytes)) {
        return false;
    }
    origin_ns = 0 == origin_ns ? page.start_ns : origin_ns;
    skew(&page.start_ns);
    return 0 == timed_recording_create(&file, dirname(dirname(path)), &page, UINT64_MAX, compressor)
           && 0 == copy_records(old, contents->end, &file)
           && 0 == timed_recording_close(&file, &page, TIMED_RECORDING_WHOLE, true);
}

int main(int argc, char **argv)
{
    if (argc < 4) {
        return 2;
    }
    compressor = (timed_compressor_t){ZSTD_compressCCtx, ZSTD_createCCtx()};
    offset_ns = strtoll(argv[1], NULL, 10);
    drift = strtod(argv[2], NULL) / 1e6;
    for (int i = 3; i < argc; i++) {
        if (!rewrite(argv[i])) {
            perror(argv[i]);
            return EXIT_FAILURE;
        }
    }
    return EXIT_SUCCESS;
}
