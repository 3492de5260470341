#include "opal/timed/columns.h"
#include "unit.h"

#include <string.h>

static const timed_call_t call = {.rank = 3,
                                  .peer = TIMED_NO_RANK,
                                  .call = "MPI_Wait",
                                  .comm = "a \"b\"=\\",
                                  .bytes = UINT64_MAX,
                                  .begin_ns = INT64_MAX,
                                  .count = 1,
                                  .api = "MPI_Sendrecv",
                                  .function = "f<a, b>",
                                  .site = ""};

static const char whole[]
    = " rank=3 call=MPI_Wait comm=\"a \\\"b\\\"=\\\\\" peer= "
      "bytes=18446744073709551615 begin_ns=9223372036854775807 end_ns= count=1 "
      "tag= message= api=MPI_Sendrecv function=\"f<a, b>\" site= exchange_ns= file_ns= estimated=";

static void text_is_quoted_and_the_unobserved_is_empty(void)
{
    char line[256];

    timed_columns_line(&timed_call_columns, &call, line, sizeof(line));
    CU_ASSERT_STRING_EQUAL(line, whole);
}

static void a_line_is_cut_to_any_room(void)
{
    for (size_t size = 1; size <= sizeof(whole); size++) {
        char line[sizeof(whole) + 1];

        memset(line, '#', sizeof(line));
        timed_columns_line(&timed_call_columns, &call, line, size);
        CU_ASSERT(0 == strncmp(line, whole, size - 1) && '\0' == line[size - 1]);
        CU_ASSERT_EQUAL(line[size], '#');
    }
}

CU_TestInfo unit_tests[] = {
    TEST(text_is_quoted_and_the_unobserved_is_empty),
    TEST(a_line_is_cut_to_any_room),
    CU_TEST_INFO_NULL,
};
