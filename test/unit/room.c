#include "opal/timed/room.h"

#include "opal/timed/ring.h"
#include "test/unit/unit.h"

#define MIB (UINT64_C(1) << 20)
#define WANTED TIMED_DEFAULT_RING_RECORDS

static uint64_t capacity_in(uint64_t free_bytes, int ranks, uint64_t wanted)
{
    const timed_ring_room_t room = {.free_bytes = free_bytes, .block_bytes = 4096};
    return timed_ring_room_capacity(&room, ranks, wanted);
}

static void rings_shrink_only_where_space_is_short(void)
{
    EQUAL(WANTED, capacity_in(UINT64_MAX, 256, WANTED));
    EQUAL(WANTED, capacity_in(8192 * MIB, 256, WANTED));
    EQUAL(WANTED << 8, capacity_in(32768 * MIB, 4, WANTED << 8));
    EQUAL(WANTED << 8, capacity_in(12288 * MIB, 4, WANTED << 8));
    EQUAL(WANTED / 8, capacity_in(64 * MIB, 2, WANTED));
    EQUAL(TIMED_MIN_RING_RECORDS, capacity_in(64 * MIB, 16, WANTED));
    EQUAL(0, capacity_in(64 * MIB, 64, WANTED));
    EQUAL(1, capacity_in(64 * MIB, 64, 1));
    EQUAL(0, capacity_in(0, 1, 1));
}

/* Jobs keep their rings, and each rank measures after those before it have made theirs. */
static void a_jobs_ranks_agree_and_all_jobs_stay_within_a_sixteenth(void)
{
    for (int round = 0; round < 200; round++) {
        const uint64_t size = (1 + unit_random(1024)) * MIB;
        timed_ring_room_t room = {.free_bytes = size, .block_bytes = 4096};

        for (int job = 0; job < 20; job++) {
            const int ranks = 1 + (int) unit_random(40);
            const uint64_t capacity = timed_ring_room_capacity(&room, ranks, WANTED);
            for (int rank = 0; capacity > 0 && rank < ranks; rank++) {
                const uint64_t bytes
                    = (timed_ring_bytes(capacity) + timed_ring_site_table_bytes(capacity) + 4095)
                      / 4096 * 4096;
                EQUAL(capacity, timed_ring_room_capacity(&room, ranks, WANTED));
                room.own_bytes += bytes;
                room.free_bytes -= bytes;
            }
            room.other_bytes += room.own_bytes;
            room.own_bytes = 0;
        }
        CU_ASSERT(room.other_bytes <= size / 16);
    }
}

CU_TestInfo unit_tests[] = {
    TEST(rings_shrink_only_where_space_is_short),
    TEST(a_jobs_ranks_agree_and_all_jobs_stay_within_a_sixteenth),
    CU_TEST_INFO_NULL,
};
