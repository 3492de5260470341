/* Runs a program's unit_tests, and fails if any of them does. */
#include "test/unit/unit.h"

#include <inttypes.h>
#include <stdio.h>

void unit_equal(int64_t expected, int64_t actual, const char *text, const char *file, int line)
{
    char message[256] = "";
    if (expected != actual) {
        (void) snprintf(message, sizeof(message), "%s is %" PRId64 ", not %" PRId64, text, actual,
                        expected);
    }
    CU_assertImplementation(expected == actual, line, message, file, "", CU_FALSE);
}

void unit_give_up(const char *text, const char *file, int line)
{
    (void) fprintf(stderr, "%s:%d: %s does not hold\n", file, line, text);
    exit(EXIT_FAILURE);
}

uint32_t unit_random(uint32_t limit)
{
    static unsigned short state[3] = {1, 2, 3};
    return (uint32_t) nrand48(state) % limit;
}

int main(int argc, char **argv)
{
    CU_SuiteInfo suites[] = {{.pName = argv[argc - 1], .pTests = unit_tests}, CU_SUITE_INFO_NULL};

    (void) setvbuf(stdout, NULL, _IONBF, 0); /* Tests fork, and may crash. */
    REQUIRE(CUE_SUCCESS == CU_initialize_registry());
    REQUIRE(CUE_SUCCESS == CU_register_suites(suites));
    CU_basic_set_mode(CU_BRM_VERBOSE);
    REQUIRE(CUE_SUCCESS == CU_basic_run_tests());
    int failed = 0 != CU_get_number_of_failures() || 0 == CU_get_number_of_asserts();
    CU_cleanup_registry();
    return failed;
}
