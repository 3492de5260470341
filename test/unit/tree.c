#include "opal/timed/tree.h"
#include "test/unit/unit.h"

#include <stdbool.h>

enum {
    KEYS = 256,
};

static timed_tree_node_t nodes[KEYS];
static bool present[KEYS];

/* Two bits of the number go into each word. */
static timed_tree_key_t key_of(uint64_t number)
{
    return (timed_tree_key_t){{number >> 6 << 62, number >> 4 & 3, number >> 2 & 3, number & 3}};
}

static timed_tree_node_t *nearest(int number, int step)
{
    while (0 <= number && number < KEYS && !present[number]) {
        number += step;
    }
    return 0 <= number && number < KEYS ? &nodes[number] : NULL;
}

static void it_agrees_with_an_array(void)
{
    timed_tree_t tree = {0};
    int wrong = 0;

    for (int i = 0; i < 200000; i++) {
        /* The tree is nearly empty at times, and nearly full at others. */
        const bool wanted = unit_random(20) < (uint32_t) i / 2000 % 21;
        const timed_tree_way_t way = unit_random(2);
        const int step = TIMED_TREE_UP == way ? 1 : -1;
        int number = unit_random(KEYS);

        if (wanted && !present[number]) {
            nodes[number].key = key_of(number);
            timed_tree_insert(&tree, &nodes[number]);
        } else if (!wanted && present[number]) {
            timed_tree_remove(&tree, &nodes[number]);
        }
        present[number] = wanted;
        number = unit_random(KEYS);
        wrong += nearest(number, step) != timed_tree_find(&tree, key_of(number), way);
        number = unit_random(KEYS);
        wrong += present[number]
                 && nearest(number + step, step) != timed_tree_step(&tree, &nodes[number], way);
    }
    EQUAL(0, wrong);
}

CU_TestInfo unit_tests[] = {
    TEST(it_agrees_with_an_array),
    CU_TEST_INFO_NULL,
};
