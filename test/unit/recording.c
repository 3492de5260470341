/* What the writer of recordings has flushed can be read: as it grows, after a kill and when cut. */
#include "opal/timed/recording.h"
#include "opal/timed/ring.h"
#include "test/unit/unit.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <timed.h>
#include <unistd.h>
#include <zstd.h>

static timed_recording_t file;
static timed_status_page_t page;
static uint64_t stored;

static void create(const char *dir, uint64_t limit_bytes)
{
    static timed_compressor_t compressor = {.compress = ZSTD_compressCCtx};

    compressor.context = NULL == compressor.context ? ZSTD_createCCtx() : compressor.context;
    page = (timed_status_page_t){
        .start_ns = 1, .ranks = 1, .level = TIMED_LEVEL_FRAGMENTS, .job = "j"};
    page.route_count = 1;
    stored = 0;
    REQUIRE(0 == timed_recording_create(&file, dir, &page, limit_bytes, compressor));
}

/* Each fragment's size is the count of those that were stored before it. */
static int append(size_t count)
{
    static timed_record_t records[6000];
    static int64_t now_ns = 1;

    for (size_t i = 0; i < count; i++) {
        records[i] = (timed_record_t){.commit = timed_commit_word(page.head++, TIMED_SLOT_READY),
                                      .type = TIMED_RECORD_FRAGMENT,
                                      .flags = TIMED_FLAG_COMPLETE,
                                      .time_ns = now_ns += unit_random(100000),
                                      .fragment.bytes = stored++};
    }
    return timed_recording_append(&file, records, count);
}

static timed_reader_t *open_reader(const char *path, bool follow)
{
    timed_reader_t *reader = timed_reader_new();

    timed_reader_add_source(reader, path);
    timed_reader_set_follow(reader, follow);
    timed_reader_select(reader, TIMED_TABLE_FRAGMENTS);
    REQUIRE(0 == timed_reader_open(reader, 0));
    return reader;
}

/* Takes rows until it has had `wanted` in all, and checks their order. Returns the last result. */
static int take(timed_reader_t *reader, uint64_t *count, uint64_t wanted)
{
    const timed_row_t *row;
    int rc = 1;

    while (*count < wanted && 0 < (rc = timed_reader_next(reader, &row, 10000000000))) {
        REQUIRE(row->fragment->bytes == (*count)++);
    }
    return rc;
}

static void write_something(void)
{
    const uint32_t choice = unit_random(40);

    if (0 == choice) {
        page.head += 1 + unit_random(100);
    } else if (1 == choice) {
        page.route_count++;
    }
    if (choice < 8) {
        EQUAL(0, timed_recording_update(&file, &page));
    }
    file.in_a_hurry = 0 == choice % 7;
    EQUAL(0, append(1 + unit_random(0 == choice % 5 ? 6000 : 200)));
    EQUAL(0, timed_recording_flush(&file));
}

static void followers_and_snapshots_have_each_record_once(void)
{
    uint64_t followed = 0;

    create("followed", UINT64_MAX);
    timed_reader_t *follower = open_reader(file.path, true);
    for (int round = 0; round < 100; round++) {
        write_something();
        /* The tail that this reader has seen may be gone by the time that it reads. */
        timed_reader_t *snapshot = 0 == round % 10 ? open_reader(file.path, false) : NULL;
        const uint64_t then = stored;
        uint64_t count = 0;

        write_something();
        EQUAL(1,
              take(follower, &followed, stored - (0 == round % 3 ? (stored - followed) / 2 : 0)));
        if (NULL != snapshot) {
            EQUAL(0, take(snapshot, &count, UINT64_MAX));
            EQUAL(then, count);
            CU_ASSERT(!timed_reader_rank(snapshot, 0)->loss_is_unknown);
            timed_reader_free(snapshot);
        }
    }
    page.state = TIMED_PAGE_FINISHED;
    EQUAL(0, timed_recording_close(&file, &page, TIMED_RECORDING_WHOLE, true));
    EQUAL(0, take(follower, &followed, UINT64_MAX));
    EQUAL(stored, followed);
    EQUAL(page.head - stored, timed_reader_lost(follower));
    EQUAL(TIMED_CUT_NONE, timed_reader_rank(follower, 0)->cut);
    timed_reader_free(follower);
}

/* Returns how many records the file has. */
static uint64_t check_end(timed_cut_t cut, bool loss_is_unknown)
{
    timed_reader_t *reader = open_reader(file.path, false);
    uint64_t count = 0;

    EQUAL(0, take(reader, &count, UINT64_MAX));
    const timed_rank_t *rank = timed_reader_rank(reader, 0);
    EQUAL(cut, rank->cut);
    EQUAL(loss_is_unknown, rank->loss_is_unknown);
    EQUAL(rank->records - count, rank->lost);
    CU_ASSERT(loss_is_unknown || page.head == rank->records);
    timed_reader_free(reader);
    return count;
}

static void a_kill_keeps_what_was_flushed_and_only_a_seal_makes_the_loss_known(void)
{
    for (int round = 0; round < 12; round++) {
        const bool sealed = 0 == round % 2;
        char dir[16];

        (void) snprintf(dir, sizeof(dir), "killed-%d", round);
        create(dir, UINT64_MAX);
        for (int i = 0; i < 3 * round; i++) {
            write_something();
        }
        if (sealed) {
            EQUAL(0, timed_recording_update(&file, &page));
            EQUAL(0, timed_recording_seal(&file, true));
        }
        close(file.fd);
        file.fd = -1;
        EQUAL(stored, check_end(TIMED_CUT_KILLED, !sealed));
        EQUAL(-EBADF, timed_recording_close(&file, &page, TIMED_RECORDING_WHOLE, true));
    }
}

static void a_cut_file_has_its_whole_blocks(void)
{
    struct stat about;

    create("cut", UINT64_MAX);
    const off_t least_bytes = (off_t) file.header.contents.end;
    for (int i = 0; i < 5; i++) {
        EQUAL(0, append(4000));
    }
    page.state = TIMED_PAGE_FINISHED;
    EQUAL(0, timed_recording_close(&file, &page, TIMED_RECORDING_WHOLE, true));
    REQUIRE(0 == stat(file.path, &about));
    EQUAL(about.st_size, file.header.contents.end);

    uint64_t before = check_end(TIMED_CUT_NONE, false);
    EQUAL(stored, before);
    for (off_t bytes = about.st_size - 1; bytes >= least_bytes; bytes -= 1 + unit_random(2000)) {
        REQUIRE(0 == truncate(file.path, bytes));
        const uint64_t count = check_end(TIMED_CUT_TRUNCATED, false);
        CU_ASSERT(count <= before && before - count <= TIMED_BLOCK_RECORDS);
        before = count;
    }
    EQUAL(0, before);
}

static void a_limit_is_kept_and_what_did_not_fit_is_counted(void)
{
    for (uint64_t limit_bytes = 20000; limit_bytes < 200000; limit_bytes += 23456) {
        struct stat about;
        char dir[32];
        int rc = 0;

        (void) snprintf(dir, sizeof(dir), "limit-%d", (int) limit_bytes);
        create(dir, limit_bytes);
        while (0 == rc) {
            rc = append(1 + unit_random(700));
            rc = 0 != rc ? rc : timed_recording_update(&file, &page);
            REQUIRE(0 == stat(file.path, &about) && (uint64_t) about.st_size <= limit_bytes);
        }
        EQUAL(-EFBIG, rc);
        EQUAL(0, append(100));
        EQUAL(0, timed_recording_close(&file, &page, TIMED_RECORDING_WHOLE, true));
        CU_ASSERT(file.header.contents.end <= limit_bytes);
        CU_ASSERT(file.header.contents.end > limit_bytes - 16384);
        CU_ASSERT(check_end(TIMED_CUT_LIMIT, false) > limit_bytes / 8);
    }
}

static int64_t alive_on_disk_ns(void)
{
    timed_recording_header_t header;
    FILE *stream = fopen(file.path, "rb");

    REQUIRE(NULL != stream && 1 == fread(&header, sizeof(header), 1, stream));
    (void) fclose(stream);
    return header.alive_ns;
}

static void a_beat_within_its_slack_is_not_written(void)
{
    create("beats", UINT64_MAX);
    for (int64_t beat = 3; beat < 12; beat++) {
        EQUAL(0, timed_recording_beat(&file, 100 * beat, 275));
        EQUAL(100 * (beat - beat % 3), alive_on_disk_ns());
    }
    EQUAL(0, timed_recording_close(&file, &page, TIMED_RECORDING_WHOLE, true));
}

CU_TestInfo unit_tests[] = {
    TEST(followers_and_snapshots_have_each_record_once),
    TEST(a_kill_keeps_what_was_flushed_and_only_a_seal_makes_the_loss_known),
    TEST(a_cut_file_has_its_whole_blocks),
    TEST(a_limit_is_kept_and_what_did_not_fit_is_counted),
    TEST(a_beat_within_its_slack_is_not_written),
    CU_TEST_INFO_NULL,
};
