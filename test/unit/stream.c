#include "opal/mca/common/timed/wire/stream.h"
#include "test/unit/unit.h"

#define GIB (UINT64_C(1) << 30)

static void a_key_names_the_last_byte_of_a_write(void)
{
    EQUAL(1, timed_stream_place(0, 0, 0, 100));
    EQUAL(100, timed_stream_place(99, 0, 0, 100));
    EQUAL(600, timed_stream_place(99, 500, 500, 600));
}

static void a_byte_that_was_never_posted_is_refused(void)
{
    EQUAL(0, timed_stream_place(100, 0, 0, 100));
}

static void keys_wrap_at_4_gib(void)
{
    EQUAL(4 * GIB, timed_stream_place(UINT32_MAX, 0, 4 * GIB - 10, 5 * GIB));
    EQUAL(4 * GIB + 1, timed_stream_place(0, 0, 4 * GIB - 10, 5 * GIB));
    EQUAL(2 * GIB, timed_stream_place(2 * GIB - 1, 0, 0, 2 * GIB));
}

static void a_retransmission_is_no_news_even_with_4_gib_queued(void)
{
    EQUAL(0, timed_stream_place(99, 0, 100, 200));
    EQUAL(0, timed_stream_place(49, 0, 100, 9 * GIB));
    EQUAL(0, timed_stream_place(UINT32_MAX - 5, 0, 4 * GIB + 10, 9 * GIB));
}

static void a_long_stream_is_followed_through_many_wraps(void)
{
    const uint64_t origin = 12345;
    uint64_t known = origin;
    while (known < 400 * GIB) {
        uint64_t end = known + 1 + unit_random(GIB / 4);
        uint64_t posted = end + (uint64_t) unit_random(GIB) * 8;
        EQUAL(end, timed_stream_place(end - origin - 1, origin, known, posted));
        known = end;
        EQUAL(0, timed_stream_place(end - origin - 1 - unit_random(GIB), origin, known, posted));
    }
}

CU_TestInfo unit_tests[] = {
    TEST(a_key_names_the_last_byte_of_a_write),
    TEST(a_byte_that_was_never_posted_is_refused),
    TEST(keys_wrap_at_4_gib),
    TEST(a_retransmission_is_no_news_even_with_4_gib_queued),
    TEST(a_long_stream_is_followed_through_many_wraps),
    CU_TEST_INFO_NULL,
};
