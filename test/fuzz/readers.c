/*
 * A libFuzzer harness for the readers of rings and recordings, and for the analysis.
 *
 * An input is a plan_t and then the records of two ranks, half each. They are laid out as sound
 * files, which the plan then damages; otherwise few inputs would get past the header. Blocks get
 * their checksums after the damage, so that it reaches zstd and the decoder.
 */
#include "opal/timed/recording.h"
#include "opal/timed/site_table.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <timed.h>
#include <unistd.h>
#include <zstd.h>

#define CAPACITY 256
#define SAMPLES 16
#define BLOCKS 6
#define ANALYSED 0x80
#define PROFILED 0x80 /* In `one_host`: the records' bytes are totals. */
#define TOTALS_ROOM 4
#define VERSION_1_HEADER_BYTES 64

enum {
    AS_VERSION_1,
    AS_RING,
    AS_VERSION_2,
    LAYOUTS,
};

/* What a damage is to, in version 2. */
enum {
    TO_FILE,
    TO_DECODER, /* A block's body before it is compressed. */
    TO_BLOCK,   /* Its header and body after that. */
    TO_HEADER,
    TARGETS,
};

typedef struct {
    uint8_t kind;
    uint8_t flags;
    uint8_t count;
    int8_t skipped; /* Records lost before it, or repeated from the last. */
} block_plan_t;

typedef struct {
    uint8_t layout;
    uint8_t one_host;
    uint16_t cut_bytes; /* From the end of the second file. */
    uint8_t permanent_blocks;
    uint8_t known_blocks; /* Those that the header knows of. */
    uint8_t tables;       /* Those left out, as a mask; or ANALYSED. */
    uint8_t since;        /* If not 0, reading begins 4 ms times this after the job's start. */
    block_plan_t blocks[BLOCKS];
    struct {
        uint16_t at; /* 0 for no damage. */
        uint8_t value;
        uint8_t rank : 1;
        uint8_t target : 3;
        uint8_t block : 4;
    } damage[8];
} plan_t;

_Static_assert(64 == sizeof(plan_t), "test/fuzz/run makes plans");

static struct {
    timed_status_page_t page;
    timed_record_t records[CAPACITY];
    uint8_t site_table[2048];
    timed_sample_t samples[SAMPLES];
    timed_site_totals_t totals[TIMED_UNSITED_TOTALS + 2 * TOTALS_ROOM];
} ring_image;

static uint8_t image[(BLOCKS + 3) * TIMED_TAIL_OFFSET];

static void damage(const plan_t *plan, int rank, int target, int block, void *bytes, size_t count)
{
    for (size_t i = 0; i < sizeof(plan->damage) / sizeof(plan->damage[0]); i++) {
        const bool fits = AS_VERSION_2 != plan->layout % LAYOUTS
                          || (target == plan->damage[i].target % TARGETS
                              && (block < 0 || block == plan->damage[i].block % (BLOCKS + 1)));
        if (0 != plan->damage[i].at && rank == plan->damage[i].rank && fits) {
            ((uint8_t *) bytes)[plan->damage[i].at % count] = plan->damage[i].value;
        }
    }
}

/* Returns how many records the ring holds. */
static size_t fill_ring(const plan_t *plan, int rank, const uint8_t *records, size_t count)
{
    timed_ring_t ring;

    memset(&ring_image, 0, sizeof(ring_image));
    ring_image.page = (timed_status_page_t){
        .start_ns = 1,
        .rank = rank,
        .ranks = 2,
        .level = TIMED_LEVEL_MESSAGES,
        .job = "j",
        .route_count = 2,
        .activity_count = 1,
        .routes
        = {{.btl = "tcp", .rail = "eth0", .flags = TIMED_ROUTE_NETWORK | TIMED_ROUTE_STAMPED},
           {.btl = "sm", .rail = "shm"}}};
    ring_image.page.host[0] = (char) ('a' + (0 == (plan->one_host & ~PROFILED) ? rank : 0));
    timed_ring_init(&ring, &ring_image.page, CAPACITY);
    timed_ring_add_site_table(&ring, sizeof(ring_image.site_table), 2);
    const unsigned module = timed_site_table_put_module(&ring, "/none", (const uint8_t *) "id", 2,
                                                        (timed_module_file_t){0});
    for (uint8_t depth = 0; depth <= 2; depth++) {
        const uint64_t frames[] = {timed_frame_word(module, 16), timed_frame_word(module, 32)};
        timed_site_table_put_site(&ring, "MPI_Sendrecv", frames, depth);
    }
    timed_ring_add_sample_room(&ring, sizeof(ring_image.samples));
    /* The same bytes serve as samples. Unless their flags say otherwise, they follow each other. */
    for (size_t i = 0; (i + 1) * sizeof(timed_sample_t) <= count * sizeof(timed_record_t); i++) {
        timed_sample_t sample;
        memcpy(&sample, records + i * sizeof(sample), sizeof(sample));
        sample.type = (sample.type + i) % (TIMED_SAMPLE_NAME + 2);
        sample.route %= 3;
        if (sample.flags < 0x8000) {
            sample.from_ns = (int64_t) i * TIMED_SAMPLE_PERIOD_NS / 6;
            sample.time_ns = sample.from_ns + TIMED_SAMPLE_PERIOD_NS;
        }
        timed_ring_add_sample(&ring, &sample);
    }
    timed_ring_publish(&ring);
    if (0 != (plan->one_host & PROFILED)) {
        ring_image.page.level = TIMED_LEVEL_PROFILE;
        ring_image.page.fate.alive_ns = 10 * TIMED_SAMPLE_PERIOD_NS;
        timed_ring_add_totals(&ring, TOTALS_ROOM);
        count = MIN(count, CAPACITY);
        memcpy(ring_image.records, records, count * sizeof(timed_total_t));
        memcpy(ring_image.totals + TIMED_UNSITED_TOTALS - 2, records,
               MIN(count, 2 + 2 * TOTALS_ROOM) * sizeof(timed_total_t));
        return count;
    }
    for (size_t i = 0; i < count && (AS_RING == plan->layout % LAYOUTS || i < CAPACITY); i++) {
        timed_record_t record;
        memcpy(&record, records + i * sizeof(record), sizeof(record));
        timed_ring_append(&ring, &record);
    }
    return MIN(count, CAPACITY);
}

static size_t lay_out_version_1(size_t count)
{
    const timed_recording_header_t header = {.magic = TIMED_RECORDING_MAGIC, .version = 1};

    memcpy(image, &header, VERSION_1_HEADER_BYTES);
    memcpy(image + VERSION_1_HEADER_BYTES, &ring_image, timed_ring_bytes(count));
    return VERSION_1_HEADER_BYTES + timed_ring_bytes(count);
}

/* Gives a block its body, and returns the size of that. */
static size_t encode(timed_block_t *block, const timed_record_t *records, uint8_t *body)
{
    static timed_encoder_t encoder;
    struct iovec parts[TIMED_CODEC_STREAMS];
    size_t bytes = 0;

    if (TIMED_BLOCK_PAGE == block->kind) {
        return timed_page_pack(&ring_image.page, body);
    }
    if (TIMED_BLOCK_SITES == block->kind) {
        block->index = 0;
        memcpy(body, ring_image.site_table, ring_image.page.site_bytes);
        return ring_image.page.site_bytes;
    }
    if (TIMED_BLOCK_OF_SAMPLES == block->kind) {
        block->count = SAMPLES;
        memcpy(body, ring_image.samples, sizeof(ring_image.samples));
        return sizeof(ring_image.samples);
    }
    if (TIMED_BLOCK_OF_TOTALS == block->kind) {
        memcpy(body, records, block->count * sizeof(timed_total_t));
        return MAX(block->count, 1) * sizeof(timed_total_t);
    }
    timed_encoder_reset(&encoder);
    block->count = (uint16_t) timed_encoder_add(&encoder, records, block->count);
    timed_encoder_finish(&encoder, parts);
    for (int i = 0; i < TIMED_CODEC_STREAMS; bytes += parts[i++].iov_len) {
        memcpy(body + bytes, parts[i].iov_base, parts[i].iov_len);
    }
    return bytes;
}

static size_t put_block(const plan_t *plan, int rank, int number, timed_block_t *block,
                        const timed_record_t *records, timed_block_place_t place)
{
    static uint8_t body[TIMED_BLOCK_BYTES];
    uint8_t *stored = image + place.offset + sizeof(*block);

    block->bytes = block->stored_bytes = (uint16_t) encode(block, records, body);
    damage(plan, rank, TO_DECODER, number, body, block->bytes);
    const size_t made = 0 == (block->flags & TIMED_BLOCK_IS_COMPRESSED)
                            ? SIZE_MAX
                            : ZSTD_compress(stored, block->bytes, body, block->bytes, 1);
    if (made < block->bytes) {
        block->stored_bytes = (uint16_t) made;
    } else {
        block->flags &= (uint8_t) ~TIMED_BLOCK_IS_COMPRESSED;
        memcpy(stored, body, block->bytes);
    }
    memcpy(image + place.offset, block, sizeof(*block));
    damage(plan, rank, TO_BLOCK, number, image + place.offset,
           sizeof(*block) + block->stored_bytes);
    memcpy(block, image + place.offset, sizeof(*block));
    block->stored_bytes = MIN(block->stored_bytes, TIMED_BLOCK_BYTES);
    timed_block_sign(block, place, stored);
    memcpy(image + place.offset, block, sizeof(*block));
    return sizeof(*block) + block->stored_bytes;
}

static size_t lay_out_version_2(const plan_t *plan, int rank, size_t count)
{
    timed_recording_header_t header
        = {.magic = TIMED_RECORDING_MAGIC, .version = 2, .records = count};
    timed_contents_t contents = {.end = sizeof(header)};
    const bool is_snapshot = 0 != (plan->one_host & PROFILED);
    timed_block_place_t place = {.offset = contents.end, .tail_of = is_snapshot};
    size_t done = 0;

    memset(image, 0, sizeof(image));
    for (int i = 0; i <= BLOCKS; i++) {
        const block_plan_t next = 0 == i ? (block_plan_t){TIMED_BLOCK_PAGE} : plan->blocks[i - 1];
        timed_block_t block = {
            .kind = next.kind % (TIMED_BLOCK_OF_TOTALS + 2),
            .flags = next.flags,
            .count = (uint16_t) MIN(next.count, count - done),
            .index = contents.next_index + (uint64_t) (int64_t) next.skipped,
            .oldest_rndv = UINT64_MAX,
        };
        block.previous = TIMED_BLOCK_RESTART == block.kind      ? contents.last_restart
                         : TIMED_BLOCK_SITES == block.kind      ? contents.last_sites
                         : TIMED_BLOCK_OF_SAMPLES == block.kind ? contents.last_samples
                                                                : contents.last_sightings;
        if (i == 1 + plan->permanent_blocks) {
            place = (timed_block_place_t){place.offset + TIMED_TAIL_OFFSET, place.offset};
        }
        const size_t taken = block.count;
        const size_t bytes = put_block(plan, rank, i, &block, ring_image.records + done, place);
        timed_contents_add(&contents, &block, place);
        header.contents = i <= plan->known_blocks ? contents : header.contents;
        place.offset += bytes;
        done += taken;
    }
    if (is_snapshot) {
        header.snapshot = 1;
        header.alive_ns = ring_image.page.fate.alive_ns;
        header.contents = (timed_contents_t){.last_page = sizeof(header), .end = place.offset};
    }
    damage(plan, rank, TO_HEADER, -1, &header, sizeof(header));
    header.checksum = timed_recording_checksum(&header);
    memcpy(image, &header, sizeof(header));
    return place.offset;
}

static size_t lay_out(const plan_t *plan, int rank, const uint8_t *records, size_t count)
{
    size_t bytes
        = sizeof(ring_image) - (0 != (plan->one_host & PROFILED) ? 0 : sizeof(ring_image.totals));

    count = fill_ring(plan, rank, records, count);
    if (AS_RING == plan->layout % LAYOUTS) {
        memcpy(image, &ring_image, bytes);
    } else {
        bytes = AS_VERSION_1 == plan->layout % LAYOUTS ? lay_out_version_1(count)
                                                       : lay_out_version_2(plan, rank, count);
    }
    damage(plan, rank, TO_FILE, -1, image, bytes);
    return 1 == rank && plan->cut_bytes < bytes ? bytes - plan->cut_bytes : bytes;
}

static void save(const char *path, size_t bytes)
{
    const int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    if ((ssize_t) bytes != write(fd, image, bytes) || 0 != close(fd)) {
        perror(path);
        abort();
    }
}

/* Touches each text, so that the sanitizer sees one that is not terminated. */
static size_t measure(const timed_row_t *row)
{
    switch (row->table) {
    case TIMED_TABLE_RANKS:
        return strlen(row->rank->job) + strlen(row->rank->host) + strlen(row->rank->rails)
               + strlen(row->rank->bypass);
    case TIMED_TABLE_FRAGMENTS:
        return strlen(row->fragment->btl) + strlen(row->fragment->rail)
               + strlen(timed_kind_name(row->fragment->kind))
               + strlen(timed_op_name(row->fragment->op));
    case TIMED_TABLE_MESSAGES:
        return strlen(row->message->comm) + strlen(row->message->call) + strlen(row->message->rail);
    case TIMED_TABLE_CALLS:
        return strlen(row->call->comm) + strlen(row->call->call);
    case TIMED_TABLE_LINKS:
        return strlen(row->link->host) + strlen(row->link->rail) + strlen(row->link->peer_host);
    default:
        return strlen(row->gap->host) + strlen(row->gap->rail);
    }
}

static timed_reader_t *open_reader(unsigned left_out, uint8_t since, bool as_ring)
{
    timed_reader_t *reader = timed_reader_new();

    for (timed_table_t table = TIMED_TABLE_RANKS; table <= TIMED_TABLE_LINKS; table++) {
        if (0 == (left_out >> table & 1)) {
            timed_reader_select(reader, table);
        }
    }
    if (0 != since) {
        timed_reader_set_since(reader, (int64_t) since << 22, true);
    }
    (as_ring ? timed_reader_set_dir : timed_reader_add_source)(reader, ".");
    if (0 != timed_reader_open(reader, 0)) {
        timed_reader_free(reader);
        return NULL;
    }
    return reader;
}

/* Returns NULL if it cannot be opened. */
static timed_analysis_t *analyse(timed_reader_t *reader, const timed_analysis_options_t *options)
{
    timed_analysis_t *analysis = NULL;

    if (NULL != reader && 0 == timed_analysis_open(reader, options, &analysis)) {
        while (timed_analysis_next(analysis, NULL, 0) > 0) {
        }
    }
    return analysis;
}

/* As `whatif` does. */
static void predict(const timed_analysis_t *measured, bool as_ring)
{
    timed_reader_t *reader = open_reader(0, 0, as_ring);
    const timed_analysis_options_t options
        = {.since_ns = measured->since_ns,
           .until_ns = MIN(measured->until_ns, measured->last_ns),
           .measured = measured,
           .network = {.rate_factor = 2, .latency_factor = 0.5}};
    timed_analysis_t *run = analyse(reader, &options);

    if (NULL != run) {
        timed_analysis_prediction(run);
    }
    timed_analysis_close(run);
    timed_reader_free(reader);
}

/* As `report` does. */
static void analyse_all(const plan_t *plan, bool as_ring)
{
    timed_reader_t *reader = open_reader(0, 0, as_ring);
    const timed_analysis_options_t options
        = {.parts = TIMED_ANALYSIS_CAUSES | TIMED_ANALYSIS_NETWORK | TIMED_ANALYSIS_HEALTH
                    | TIMED_ANALYSIS_PROFILE | TIMED_ANALYSIS_ACTIVITY,
           .since_ns = NULL == reader || 0 == plan->since
                           ? 0
                           : MIN(MAX(timed_reader_job(reader)->start_ns, 0), INT64_MAX / 2)
                                 + ((int64_t) plan->since << 22),
           .until_ns = INT64_MAX};
    timed_analysis_t *run = analyse(reader, &options);
    const timed_finding_t *findings;
    const timed_caveat_t *caveats;

    if (NULL != run) {
        timed_analysis_findings(run, &findings);
        timed_analysis_caveats(run, &caveats);
        timed_analysis_profile(run, TIMED_PROFILE_BY_SITE, NULL, NULL, &(timed_profile_t){0});
        predict(run, as_ring);
    }
    timed_analysis_close(run);
    timed_reader_free(reader);
}

static void read_all(const plan_t *plan, bool as_ring)
{
    static volatile size_t measured;
    timed_reader_t *reader = open_reader(plan->tables, plan->since, as_ring);
    const timed_row_t *row;

    if (NULL != reader) {
        while (timed_reader_next(reader, &row, 0) > 0) {
            measured += measure(row);
        }
        for (size_t i = 0; NULL != timed_reader_route(reader, 0, i); i++) {
            timed_reader_open_call(reader, 0, i);
        }
    }
    timed_reader_free(reader);
}

/* It works in the current directory. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const names[2][2]
        = {{"0.timed", "1.timed"}, {"timed.j.0.aaaaaa", "timed.j.1.aaaaaa"}};
    plan_t plan;

    if (size < sizeof(plan)) {
        return 0;
    }
    memcpy(&plan, data, sizeof(plan));
    const size_t count = (size - sizeof(plan)) / sizeof(timed_record_t) / 2;
    const bool as_ring = AS_RING == plan.layout % LAYOUTS;
    for (int rank = 0; rank < 2; rank++) {
        const size_t bytes = lay_out(
            &plan, rank, data + sizeof(plan) + rank * count * sizeof(timed_record_t), count);
        save(names[as_ring][rank], bytes);
    }
    (0 != (plan.tables & ANALYSED) ? analyse_all : read_all)(&plan, as_ring);
    return 0;
}
