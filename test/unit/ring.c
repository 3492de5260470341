#include "opal/timed/ring.h"
#include "test/unit/unit.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    WRITERS = 4,
    READERS = 2,
};

#ifndef PER_WRITER
#    define PER_WRITER 300000
#endif

static timed_ring_t ring;
static timed_record_t got[64];

/* Replaces the ring with an empty one, which a forked child shares. */
static void new_ring(uint64_t capacity)
{
    if (NULL != ring.page) {
        munmap(ring.page, timed_ring_bytes(ring.mask + 1));
    }
    void *memory = mmap(NULL, timed_ring_bytes(capacity), PROT_READ | PROT_WRITE,
                        MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    REQUIRE(MAP_FAILED != memory);
    timed_ring_init(&ring, memory, capacity);
    timed_ring_publish(&ring);
}

/* Every word follows from the writer and the number, so a mixture of two records shows. */
static timed_record_t numbered(int writer, int64_t number)
{
    timed_record_t record = {.type = TIMED_RECORD_FRAGMENT, .peer = writer, .time_ns = number};
    for (int i = 0; i < 5; i++) {
        record.words[i] = ((uint64_t) number * WRITERS + writer + 1) * (2 * i + 3);
    }
    return record;
}

static bool is_whole(const timed_record_t *record)
{
    timed_record_t expected = numbered(record->peer, record->time_ns);
    return record->peer >= 0 && record->peer < WRITERS
           && 0 == memcmp(expected.words, record->words, sizeof(expected.words));
}

static void append(int64_t from, int64_t to, bool shared)
{
    for (int64_t number = from; number < to; number++) {
        timed_record_t record = numbered(0, number);
        if (shared) {
            timed_ring_append_shared(&ring, &record, 1);
        } else {
            timed_ring_append(&ring, &record);
        }
    }
}

static void expect_read(timed_cursor_t *cursor, bool writers_gone, int64_t from, int64_t to)
{
    size_t count = timed_ring_read(&ring, cursor, writers_gone, got, 64);
    EQUAL(to - from, count);
    for (size_t i = 0; i < count; i++) {
        EQUAL(from + i, got[i].time_ns);
        CU_ASSERT(is_whole(&got[i]));
    }
}

static void a_reader_that_keeps_up_loses_nothing_over_many_laps(void)
{
    for (int shared = 0; shared < 2; shared++) {
        timed_cursor_t cursor = {0};
        new_ring(8);
        expect_read(&cursor, false, 0, 0);
        for (int64_t from = 0, to; from < 1000; from = to) {
            to = from + unit_random(9);
            append(from, to, shared);
            expect_read(&cursor, false, from, to);
        }
        EQUAL(0, cursor.lost);
    }
}

static void each_reader_counts_exactly_what_it_missed(void)
{
    for (int shared = 0; shared < 2; shared++) {
        timed_cursor_t early = {0}, late = {0};
        new_ring(8);
        append(0, 9, shared);
        expect_read(&early, false, 1, 9);
        EQUAL(1, early.lost);
        append(9, 100, shared);
        expect_read(&early, false, 92, 100);
        EQUAL(84, early.lost);
        expect_read(&late, false, 92, 100);
        EQUAL(92, late.lost);
    }
}

static void a_read_stops_at_its_limit(void)
{
    timed_cursor_t cursor = {0};
    new_ring(8);
    append(0, 5, false);
    EQUAL(0, timed_ring_read(&ring, &cursor, false, got, 0));
    EQUAL(2, timed_ring_read(&ring, &cursor, false, got, 2));
    expect_read(&cursor, false, 2, 5);
}

static void indices_pass_32_bits(void)
{
    timed_cursor_t cursor = {.next = UINT32_MAX - 3};
    new_ring(8);
    ring.page->head = cursor.next;
    append(0, 10, true);
    expect_read(&cursor, false, 2, 10);
    EQUAL(2, cursor.lost);
}

/* Leaves the next slot as a writer does that stops in the middle of its record. */
static timed_slot_t *stall(void)
{
    uint64_t index = ring.page->head++;
    timed_slot_t *slot = &ring.slots[index & ring.mask];
    slot->words[0] = timed_commit_word(index, TIMED_SLOT_BUSY);
    slot->words[3] = 12345;
    return slot;
}

static void an_unfinished_record_is_lost_only_once_its_writer_is_gone(void)
{
    timed_cursor_t cursor = {0};
    new_ring(8);
    append(0, 2, true);
    stall();
    ring.page->head++; /* This writer did not even reach its slot. */
    append(4, 6, true);
    expect_read(&cursor, false, 0, 2);
    expect_read(&cursor, false, 0, 0);
    EQUAL(0, cursor.lost);
    expect_read(&cursor, true, 4, 6);
    EQUAL(2, cursor.lost);
}

static void writers_step_around_one_that_stalled_a_lap_ago(void)
{
    timed_cursor_t cursor = {.next = 8};
    const timed_record_t pair[] = {numbered(0, 8), numbered(0, 9)};
    new_ring(8);
    timed_slot_t *stalled = stall();
    append(1, 8, true);
    timed_ring_append_shared(&ring, pair, 2);
    EQUAL(12345, stalled->words[3]);

    EQUAL(4, timed_ring_read(&ring, &cursor, false, got, 64));
    EQUAL(TIMED_RECORD_VOID, got[0].type);
    EQUAL(TIMED_RECORD_VOID, got[1].type);
    EQUAL(8, got[2].time_ns);
    EQUAL(9, got[3].time_ns);
    EQUAL(0, cursor.lost);
}

typedef struct {
    pthread_t thread;
    timed_cursor_t cursor;
    uint64_t read, torn, disordered;
} reader_t;

static atomic_int writers_left, next_writer;

static void *read_to_the_end(void *argument)
{
    reader_t *reader = argument;
    int64_t next[WRITERS] = {0};
    timed_record_t records[3];

    for (;;) {
        bool gone = 0 == writers_left;
        size_t count = timed_ring_read(&ring, &reader->cursor, gone, records, 3);
        if (0 == count && gone) {
            return NULL;
        }
        reader->read += count;
        for (const timed_record_t *record = records; record < records + count; record++) {
            if (TIMED_RECORD_VOID == record->type) {
                continue;
            }
            if (!is_whole(record)) {
                reader->torn++;
                continue;
            }
            reader->disordered += record->time_ns < next[record->peer];
            next[record->peer] = record->time_ns + 1;
        }
    }
}

static void *write_pairs(void *argument)
{
    int writer = next_writer++;
    for (int number = 0; number < PER_WRITER; number += 2) {
        const timed_record_t pair[] = {numbered(writer, number), numbered(writer, number + 1)};
        timed_ring_append_shared(&ring, pair, 2);
    }
    writers_left--;
    return argument;
}

static void *write_alone(void *argument)
{
    append(0, 8 * WRITERS * PER_WRITER, false);
    writers_left--;
    return argument;
}

/* Returns how many records the readers lost between them. */
static uint64_t race(uint64_t capacity, int writer_count, void *(*writer)(void *) )
{
    reader_t readers[READERS] = {0};
    pthread_t writers[WRITERS];
    uint64_t lost = 0;

    new_ring(capacity);
    writers_left = writer_count;
    next_writer = 0;
    for (int i = 0; i < READERS; i++) {
        REQUIRE(0 == pthread_create(&readers[i].thread, NULL, read_to_the_end, &readers[i]));
    }
    for (int i = 0; i < writer_count; i++) {
        REQUIRE(0 == pthread_create(&writers[i], NULL, writer, NULL));
    }
    for (int i = 0; i < writer_count; i++) {
        pthread_join(writers[i], NULL);
    }
    for (int i = 0; i < READERS; i++) {
        pthread_join(readers[i].thread, NULL);
        EQUAL(0, readers[i].torn);
        EQUAL(0, readers[i].disordered);
        EQUAL(ring.page->head, readers[i].read + readers[i].cursor.lost);
        CU_ASSERT(readers[i].read > 0);
        lost += readers[i].cursor.lost;
    }
    return lost;
}

static void one_writer_never_shows_a_torn_record(void)
{
    CU_ASSERT(race(4, 1, write_alone) > 0);
}

static void writers_that_lap_each_other_never_show_a_torn_record(void)
{
    for (int round = 0; round < 4; round++) {
        CU_ASSERT(race(8, WRITERS, write_pairs) > 0);
    }
}

static void concurrent_writers_lose_nothing_while_there_is_room(void)
{
    EQUAL(0, race(1 << 20, 3, write_pairs));
    EQUAL(3 * PER_WRITER, ring.page->head);
}

/* The record lies across a page that cannot be read, so its writer dies while copying it. */
static void a_writer_killed_in_a_record_costs_that_record(void)
{
    const size_t page_bytes = sysconf(_SC_PAGESIZE);
    char *pages
        = mmap(NULL, 2 * page_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(MAP_FAILED != pages && 0 == mprotect(pages + page_bytes, page_bytes, PROT_NONE));
    timed_cursor_t cursor = {0};
    int status;

    new_ring(8);
    pid_t child = fork();
    REQUIRE(child >= 0);
    if (0 == child) {
        (void) signal(SIGSEGV, _exit);
        append(0, 11, true);
        timed_ring_append_shared(&ring, (timed_record_t *) (pages + page_bytes - 32), 1);
        _exit(0);
    }
    REQUIRE(child == waitpid(child, &status, 0));
    EQUAL(SIGSEGV, WEXITSTATUS(status));
    expect_read(&cursor, true, 4, 11);
    expect_read(&cursor, true, 0, 0);
    EQUAL(12, cursor.next);
    EQUAL(5, cursor.lost);
    munmap(pages, 2 * page_bytes);
}

static void a_writer_killed_at_any_moment_leaves_whole_records(void)
{
    for (int round = 0; round < 40; round++) {
        timed_cursor_t cursor = {0};
        new_ring(16);
        pid_t child = fork();
        REQUIRE(child >= 0);
        if (0 == child) {
            append(0, INT32_MAX, round % 2);
            _exit(0);
        }
        while (ring.page->head < 100) {
            sched_yield();
        }
        kill(child, SIGKILL);
        REQUIRE(child == waitpid(child, NULL, 0));

        int64_t head = ring.page->head;
        size_t count = timed_ring_read(&ring, &(timed_cursor_t){0}, true, got, 64);
        CU_ASSERT(count >= 15);
        expect_read(&cursor, true, head - 16, head - 16 + count);
        expect_read(&cursor, true, 0, 0);
        EQUAL(head - count, cursor.lost);
    }
}

static int attach(size_t bytes)
{
    timed_ring_t view;
    return timed_ring_attach(&view, ring.page, bytes);
}

#define REFUSED(error, field, value)                                                               \
    do {                                                                                           \
        new_ring(8);                                                                               \
        ring.page->field = (value);                                                                \
        EQUAL(-(error), attach(timed_ring_bytes(8)));                                              \
    } while (0)

static void attaching_checks_the_header(void)
{
    timed_ring_t view;
    new_ring(8);
    append(7, 8, false);
    REQUIRE(0 == timed_ring_attach(&view, ring.page, timed_ring_bytes(8)));
    EQUAL(1, timed_ring_read(&view, &(timed_cursor_t){0}, false, got, 64));
    EQUAL(7, got[0].time_ns);

    EQUAL(-EBADMSG, attach(0));
    EQUAL(-EBADMSG, attach(100));
    EQUAL(-EBADMSG, attach(timed_ring_bytes(8) - 1));
    REFUSED(EAGAIN, magic, 0);
    REFUSED(EBADMSG, magic, 1);
    REFUSED(EPROTONOSUPPORT, version, TIMED_RING_VERSION_EXTENDED + 1);
    REFUSED(EBADMSG, version, 0);
    REFUSED(EBADMSG, page_bytes, 4096);
    REFUSED(EBADMSG, record_bytes, 32);
    REFUSED(EBADMSG, route_bytes, 0);
    REFUSED(EBADMSG, capacity, 0);
    REFUSED(EBADMSG, capacity, 6);
    REFUSED(EBADMSG, capacity, 16);
    REFUSED(EBADMSG, capacity, UINT64_C(1) << 58); /* Its size in bytes wraps to 0. */
}

CU_TestInfo unit_tests[] = {
    TEST(a_reader_that_keeps_up_loses_nothing_over_many_laps),
    TEST(each_reader_counts_exactly_what_it_missed),
    TEST(a_read_stops_at_its_limit),
    TEST(indices_pass_32_bits),
    TEST(an_unfinished_record_is_lost_only_once_its_writer_is_gone),
    TEST(writers_step_around_one_that_stalled_a_lap_ago),
    TEST(one_writer_never_shows_a_torn_record),
    TEST(writers_that_lap_each_other_never_show_a_torn_record),
    TEST(concurrent_writers_lose_nothing_while_there_is_room),
    TEST(a_writer_killed_in_a_record_costs_that_record),
    TEST(a_writer_killed_at_any_moment_leaves_whole_records),
    TEST(attaching_checks_the_header),
    CU_TEST_INFO_NULL,
};
