/* What a unit test program shares with main.c. */
#ifndef TEST_UNIT_H
#define TEST_UNIT_H

#include <CUnit/Basic.h>
#include <stdint.h>
#include <stdlib.h>

/* Each program defines its tests, and ends the list with CU_TEST_INFO_NULL. */
extern CU_TestInfo unit_tests[];

#define TEST(function)                                                                             \
    {                                                                                              \
#        function, function                                                                        \
    }

/* Compares integers, and shows both if they differ. */
#define EQUAL(expected, actual)                                                                    \
    unit_equal((int64_t) (expected), (int64_t) (actual), #actual, __FILE__, __LINE__)
void unit_equal(int64_t expected, int64_t actual, const char *text, const char *file, int line);

/* Ends the program unless something holds that the rest of the test cannot do without. */
#define REQUIRE(condition) ((condition) ? (void) 0 : unit_give_up(#condition, __FILE__, __LINE__))
_Noreturn void unit_give_up(const char *text, const char *file, int line);

/* A number below `limit`, from a sequence that is the same in every run. */
uint32_t unit_random(uint32_t limit);

#endif
