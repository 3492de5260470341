/* A site table gives back what was put in, however it is cut up, and survives any damage. */
#include "opal/timed/site_table.h"
#include "test/unit/unit.h"

#include <stdio.h>

#define TABLE_BYTES 16384
#define MODULES 5

static struct {
    timed_status_page_t page;
    timed_slot_t slot;
    uint8_t table[TABLE_BYTES];
} memory;
static timed_ring_t ring;

static const uint8_t build_id[] = {0, 1, 2, 0, 4, 5, 6, 7, 8, 9};

static unsigned put_module(unsigned number)
{
    char path[32];

    (void) snprintf(path, sizeof(path), "/lib/%u.so", number);
    return timed_site_table_put_module(&ring, path, 1 == number ? NULL : build_id,
                                       (uint8_t) (2 * (number - 1)),
                                       (timed_module_file_t){number, -(int64_t) number});
}

/* All of a site follows from its number. */
static unsigned put_site(unsigned number)
{
    const uint8_t depth = number % (TIMED_MAX_STACK + 1);
    uint64_t frames[TIMED_MAX_STACK];
    char api[32];

    for (unsigned i = 0; i < depth; i++) {
        frames[i] = timed_frame_word(1 + (number + i) % MODULES, (uint64_t) number << 32 | i);
    }
    (void) snprintf(api, sizeof(api), "%u", number);
    return timed_site_table_put_site(&ring, api, frames, depth);
}

/* Returns how many sites had room. */
static unsigned fill(void)
{
    unsigned count = 0;

    memset(&memory, 0, sizeof(memory));
    timed_ring_init(&ring, &memory, 1);
    timed_ring_add_site_table(&ring, TABLE_BYTES, TIMED_MAX_STACK);
    for (unsigned number = 1; number <= MODULES; number++) {
        EQUAL(number, put_module(number));
    }
    for (unsigned number; 0 != (number = put_site(count + 1));) {
        REQUIRE(++count == number);
    }
    return count;
}

static void check_site(const timed_raw_site_t *site, unsigned number)
{
    REQUIRE(NULL != site);
    EQUAL(number, strtol(site->api, NULL, 10));
    EQUAL(number % (TIMED_MAX_STACK + 1), site->depth);
    for (unsigned i = 0; i < site->depth; i++) {
        const timed_raw_module_t *module = site->frames[i].module;
        EQUAL((uint64_t) number << 32 | i, site->frames[i].address);
        EQUAL(1 + (number + i) % MODULES, module->number);
        EQUAL(module->number, strtol(module->path + strlen("/lib/"), NULL, 10));
        EQUAL(module->number, module->file.bytes);
        EQUAL(module->number, -module->file.modified_ns);
        EQUAL(2 * (module->number - 1), module->build_id_bytes);
        EQUAL(0, memcmp(build_id, module->build_id, module->build_id_bytes));
    }
}

static void a_full_table_still_finds_what_it_has(void)
{
    const unsigned count = fill();
    const size_t bytes = timed_ring_site_bytes(&ring);

    CU_ASSERT(bytes > TABLE_BYTES - 150);
    EQUAL(3, put_module(3));
    EQUAL(count, put_site(count));
    EQUAL(bytes, timed_ring_site_bytes(&ring));
}

static void a_copy_is_the_same_in_any_pieces(void)
{
    const unsigned count = fill();
    const size_t bytes = timed_ring_site_bytes(&ring);

    for (uint32_t most = 1; most < 20000; most *= 7) {
        timed_site_table_t table = {0};
        while (table.bytes < bytes) {
            const size_t at = table.bytes;
            const size_t some = 1 + unit_random(most < bytes - at ? most : (uint32_t) (bytes - at));
            /* A piece that comes too early, or twice, changes nothing. */
            EQUAL(0, timed_site_table_add(&table, at + 1, memory.table, some));
            EQUAL(0, timed_site_table_add(&table, at, memory.table + at, some));
            EQUAL(0, timed_site_table_add(&table, at, memory.table + at, some));
            REQUIRE(at + some == table.bytes);
        }
        for (unsigned number = 1; number <= count; number++) {
            check_site(timed_site_table_get(&table, number), number);
        }
        CU_ASSERT(NULL == timed_site_table_get(&table, 0));
        CU_ASSERT(NULL == timed_site_table_get(&table, count + 1));
        timed_site_table_clear(&table);
    }
}

static void a_damaged_table_has_whole_sites_or_none(void)
{
    for (int round = 0; round < 300; round++) {
        timed_site_table_t table = {0};
        const unsigned count = fill();
        for (int i = 0; i < 4; i++) {
            memory.table[unit_random(1000)] = (uint8_t) unit_random(0 == i % 2 ? 256 : 4);
        }
        (void) put_site(count + 1);
        EQUAL(0, timed_site_table_add(&table, 0, memory.table, timed_ring_site_bytes(&ring)));
        for (unsigned number = 1; number <= count; number++) {
            const timed_raw_site_t *site = timed_site_table_get(&table, number);
            for (size_t i = 0; NULL != site && i < site->depth; i++) {
                REQUIRE(i < TIMED_MAX_STACK && strlen(site->api) < TABLE_BYTES
                        && strlen(site->frames[i].module->path) < TABLE_BYTES);
            }
        }
        timed_site_table_clear(&table);
    }
}

CU_TestInfo unit_tests[] = {
    TEST(a_full_table_still_finds_what_it_has),
    TEST(a_copy_is_the_same_in_any_pieces),
    TEST(a_damaged_table_has_whole_sites_or_none),
    CU_TEST_INFO_NULL,
};
