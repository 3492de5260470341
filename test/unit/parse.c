#include "opal/mca/common/timed/common_timed_parse.c" /* NOLINT(bugprone-suspicious-include) */
#include "test/unit/unit.h"

#include <errno.h>

static void words_are_read_in_any_case_but_only_whole(void)
{
    static const char *const words[] = {"off", "on", NULL};
    EQUAL(0, timed_parse_word("off", words));
    EQUAL(1, timed_parse_word(" \tOn\r\n", words));
    EQUAL(-EINVAL, timed_parse_word("", words));
    EQUAL(-EINVAL, timed_parse_word("o", words));
    EQUAL(-EINVAL, timed_parse_word("once", words));
    EQUAL(-EINVAL, timed_parse_word("on off", words));
}

static void yes_and_no_have_open_mpis_words(void)
{
    static const char *const pairs[][2]
        = {{"0", "1"}, {"False", "TRUE"},       {"f", "t"},    {"no", " yes "},
           {"n", "y"}, {"disabled", "enabled"}, {"off", "on"}, {"None", "on"}};
    for (size_t i = 0; i < sizeof(pairs) / sizeof(pairs[0]); i++) {
        EQUAL(0, timed_parse_flag(pairs[i][0]));
        EQUAL(1, timed_parse_flag(pairs[i][1]));
    }
    EQUAL(-EINVAL, timed_parse_flag("4711"));
    EQUAL(-EINVAL, timed_parse_flag("./off"));
}

static void a_slip_leads_to_the_word_that_was_meant(void)
{
    static const char *const words[] = {"dir", "wire", "record", "record_limit", "ring_size", NULL};
    static const char *const typed[][2]
        = {{"directory", "dir"},     {"wier", "wire"},          {"RECORD", "record"},
           {"recording", "record"},  {"limit", "record_limit"}, {"size", "ring_size"},
           {"ringsize", "ring_size"}};
    for (size_t i = 0; i < sizeof(typed) / sizeof(typed[0]); i++) {
        CU_ASSERT_STRING_EQUAL(typed[i][1], words[timed_parse_nearest(typed[i][0], words)]);
    }
}

static int64_t size_of(const char *text)
{
    uint64_t bytes = 0;
    int rc = timed_parse_size(text, &bytes);
    return 0 == rc ? (int64_t) bytes : rc;
}

static void sizes_are_read_as_people_type_them(void)
{
    EQUAL(0, size_of("0"));
    EQUAL(4096, size_of("4096"));
    EQUAL(10, size_of("010 bytes"));
    EQUAL(65536, size_of("64KB"));
    EQUAL(4 << 20, size_of("4m"));
    EQUAL(4 << 20, size_of(" 4 M "));
    EQUAL(512, size_of(".5k"));
    EQUAL(3 << 29, size_of("1.5 GiB"));
    EQUAL(INT64_C(2) << 40, size_of("2t"));
}

static void unclear_and_huge_sizes_are_refused(void)
{
    static const char *const unclear[] = {"",    "m",    ".",   "-4m", "4x",   "4mm",    "4 m b",
                                          "1e3", "0x10", "inf", "4 4", "1,5m", "1.2.3k", "1.000"};
    for (size_t i = 0; i < sizeof(unclear) / sizeof(unclear[0]); i++) {
        EQUAL(-EINVAL, size_of(unclear[i]));
    }
    EQUAL(-ERANGE, size_of("8388608t"));
    EQUAL(-ERANGE, size_of("18446744073709551617"));
}

CU_TestInfo unit_tests[] = {
    TEST(words_are_read_in_any_case_but_only_whole), TEST(yes_and_no_have_open_mpis_words),
    TEST(a_slip_leads_to_the_word_that_was_meant),   TEST(sizes_are_read_as_people_type_them),
    TEST(unclear_and_huge_sizes_are_refused),        CU_TEST_INFO_NULL,
};
