#include "opal/mca/btl/timed/btl_timed_reach_rules.c" /* NOLINT(bugprone-suspicious-include) */
#include "test/unit/unit.h"

#include <errno.h>
#include <string.h>

/* The ranks that the last rule pairs with `rank`, as a mask without `rank` itself. */
static int64_t partners(const char *text, int32_t ranks, int32_t rank)
{
    char error[TIMED_REACH_ERROR_BYTES];
    timed_reach_rule_t *rules;
    int64_t mask = timed_reach_parse(text, ranks, &rules, error);
    const timed_reach_rule_t *last = rules;

    while (NULL != last && NULL != last->next) {
        last = last->next;
    }
    for (int32_t other = 0; mask >= 0 && NULL != last && other < ranks; other++) {
        EQUAL(timed_reach_covers(last, other, rank), timed_reach_covers(last, rank, other));
        mask |= (int64_t) (other != rank && timed_reach_covers(last, rank, other)) << other;
    }
    timed_reach_free(rules);
    return mask;
}

static bool is_refused(const char *text, const char *words)
{
    char error[TIMED_REACH_ERROR_BYTES];
    timed_reach_rule_t *rules;
    int rc = timed_reach_parse(text, 9, &rules, error);

    timed_reach_free(rules);
    return -EINVAL == rc && NULL != strstr(error, words);
}

static void a_list_covers_pairs_with_both_ends_in_it(void)
{
    EQUAL(0x10e, partners("a=0-3,8", 9, 0));
    EQUAL(0, partners("a=0-3,8", 9, 4));
    EQUAL(0x00f, partners(" b = 1 ; a = 0 - 3 , 8 ; ", 9, 8));
}

static void a_torus_covers_neighbours_and_wraps(void)
{
    EQUAL(1 << 1 | 1 << 2 | 1 << 3 | 1 << 6, partners("a=torus:3x3", 9, 0));
    EQUAL(1 << 1 | 1 << 3 | 1 << 4, partners("a= Torus : 2 X 4", 8, 0));
    EQUAL(1 << 1 | 1 << 2 | 1 << 6, partners("a=torus:4x1x2", 8, 0));
    EQUAL(1 << 0 | 1 << 3, partners("a=torus:5", 5, 4));
}

static void bad_rules_are_refused_with_the_cause(void)
{
    static const char *const malformed[] = {"a",    "a=",    "=1",      "a=3-1",      "a=1,",
                                            "a=-1", "a=1 2", "a=torus", "a=torus:3x", "a=mesh:3x3"};

    for (size_t i = 0; i < sizeof(malformed) / sizeof(malformed[0]); i++) {
        CU_ASSERT(is_refused(malformed[i], "is not NAME=RULE"));
    }
    CU_ASSERT(is_refused("a=1;b=torus:4x4", "torus for b has 16 ranks, but the job has 9"));
    CU_ASSERT(is_refused("a=torus:0x9", "has 0 ranks"));
    CU_ASSERT(is_refused("a=0-9", "names rank 9, but the job has 9"));
    CU_ASSERT(is_refused("a=99999999999999999999", "names rank"));
}

CU_TestInfo unit_tests[] = {
    TEST(a_list_covers_pairs_with_both_ends_in_it),
    TEST(a_torus_covers_neighbours_and_wraps),
    TEST(bad_rules_are_refused_with_the_cause),
    CU_TEST_INFO_NULL,
};
