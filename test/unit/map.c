#include "opal/timed/map.h"
#include "test/unit/unit.h"

#define KEYS 200

static void an_empty_map_has_nothing(void)
{
    timed_map_t map = {0};
    CU_ASSERT_PTR_NULL(timed_map_get(&map, 0));
    CU_ASSERT_PTR_NULL(timed_map_take(&map, 0));
}

static void count_release(void *value)
{
    ++*(int *) value;
}

static void a_map_agrees_with_an_array(void)
{
    for (int shift = 0; shift <= 56; shift += 8) {
        timed_map_t map = {0};
        int values[2] = {0}, *model[KEYS] = {0}, count = 0, wrong = 0;
        for (int i = 0; i < 50000; i++) {
            uint64_t index = unit_random(1 + i / 100 % KEYS), key = index << shift;
            wrong += model[index] != timed_map_get(&map, key);
            count -= NULL != model[index];
            if (0 == unit_random(2)) {
                wrong += model[index] != timed_map_take(&map, key);
                model[index] = NULL;
            } else {
                model[index] = &values[unit_random(2)];
                REQUIRE(0 == timed_map_put(&map, key, model[index]));
                count++;
            }
        }
        EQUAL(0, wrong);
        EQUAL(count, map.count);
        timed_map_clear(&map, count_release);
        EQUAL(count, values[0] + values[1]);
        EQUAL(0, map.count);
    }
}

static void a_hash_depends_on_order_length_and_seed(void)
{
    CU_ASSERT(timed_hash_bytes(0, "ab", 2) != timed_hash_bytes(0, "ba", 2));
    CU_ASSERT(timed_hash_bytes(0, "\0", 1) != timed_hash_bytes(0, "\0", 2));
    CU_ASSERT(timed_hash_bytes(0, "ab", 2) != timed_hash_bytes(1, "ab", 2));
}

CU_TestInfo unit_tests[] = {
    TEST(an_empty_map_has_nothing),
    TEST(a_map_agrees_with_an_array),
    TEST(a_hash_depends_on_order_length_and_seed),
    CU_TEST_INFO_NULL,
};
