/* The ring's own source on simulated weak memory, where a missing order shows on any processor. */
#include "test/unit/weak_memory.h"

#include "opal/timed/ring.c" /* NOLINT(bugprone-suspicious-include) */
#include "test/unit/unit.h"

#include <inttypes.h>
#include <stdio.h>

/* One slot, so that each record laps the one before. Its words are alike, so one stands for all. */
static struct {
    timed_status_page_t page;
    timed_slot_t slot;
} memory;
static timed_ring_t ring;
static uint64_t records_seen;

/* Stands for the page's fixed fields or an entry of the site table, which are not atomic. */
static _Atomic uint64_t described;

static void prepare(void)
{
    timed_ring_init(&ring, &memory, 1);
    weak_track(&described);
    weak_track(&memory.page.magic);
    weak_track(&memory.page.head);
    weak_track(&memory.page.site_bytes);
    weak_track(&memory.slot.words[0]);
    weak_track(&memory.slot.words[offsetof(timed_record_t, time_ns) / sizeof(uint64_t)]);
}

static void publish(int thread)
{
    atomic_store_explicit(&described, thread + 1, memory_order_relaxed);
    timed_ring_publish(&ring);
}

static bool attaches_only_to_a_whole_page(void)
{
    timed_ring_t view;
    return -EAGAIN == timed_ring_attach(&view, &memory, sizeof(memory))
           || 0 != atomic_load_explicit(&described, memory_order_relaxed);
}

static void add_site(int thread)
{
    ring.site_table_bytes = 1;
    atomic_store_explicit(&described, thread + 1, memory_order_relaxed);
    timed_ring_publish_sites(&ring, 1);
}

static bool finds_only_a_whole_site(void)
{
    return 0 == timed_ring_site_bytes(&ring)
           || 0 != atomic_load_explicit(&described, memory_order_relaxed);
}

static void append_three(int thread)
{
    (void) thread;
    for (int index = 0; index < 3; index++) {
        timed_ring_append(&ring,
                          &(timed_record_t){.type = TIMED_RECORD_FRAGMENT, .time_ns = index + 1});
    }
}

static void append_shared(int thread)
{
    timed_ring_append_shared(
        &ring, &(timed_record_t){.type = TIMED_RECORD_FRAGMENT, .time_ns = thread + 1}, 1);
}

/* Whatever a reader gets at an index is what was appended there. */
static bool reads_only(int64_t (*appended_at)(uint64_t index))
{
    timed_cursor_t cursor = {0};
    timed_record_t record;

    if (0 == timed_ring_read(&ring, &cursor, false, &record, 1)
        || TIMED_RECORD_VOID == record.type) {
        return true;
    }
    records_seen++;
    return appended_at(cursor.next - 1) == record.time_ns;
}

static int64_t by_index(uint64_t index)
{
    return (int64_t) index + 1;
}

static int64_t by_thread(uint64_t index)
{
    return weak_first_above(&memory.page.head, index) + 1;
}

static bool reads_the_only_writer(void)
{
    return reads_only(by_index);
}

static bool reads_any_writer(void)
{
    return reads_only(by_thread);
}

static const weak_program_t programs[] = {
    {prepare, publish, 1, 2, attaches_only_to_a_whole_page},
    {prepare, add_site, 1, 2, finds_only_a_whole_site},
    {prepare, append_three, 1, 15, reads_the_only_writer},
    {prepare, append_shared, 2, 18, reads_any_writer},
};

static uint64_t explore_all(void)
{
    uint64_t all = 0;

    for (size_t i = 0; i < sizeof(programs) / sizeof(programs[0]); i++) {
        const uint64_t executions = weak_explore(&programs[i]);
        if (0 == executions) {
            return 0;
        }
        all += executions;
    }
    return all;
}

static void no_execution_shows_a_wrong_record(void)
{
    const uint64_t executions = explore_all();
    printf("%" PRIu64 " executions ", executions);
    CU_ASSERT(executions > 0);
    CU_ASSERT(records_seen > 0);
}

static void some_execution_does_without_any_one_order(void)
{
    const weak_site_t *site;

    for (int i = 0; NULL != (site = weak_ordered_site(i)); i++) {
        weak_weaken(site);
        const bool needed = 0 == explore_all();
        printf("\n%s: %s:%d", needed ? "needed" : "not needed", site->file, site->line);
        CU_ASSERT(needed);
    }
    printf("\n");
}

CU_TestInfo unit_tests[] = {
    TEST(no_execution_shows_a_wrong_record),
    TEST(some_execution_does_without_any_one_order),
    CU_TEST_INFO_NULL,
};
