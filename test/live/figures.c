/* The histogram, the strip and the units, against exact answers. */
#include "ompi/libtimed/analysis/histogram.h"
#include "ompi/libtimed/analysis/strip.h"
#include "ompi/tools/ompi-timed/units.h"
#include "test/unit/unit.h"

#include <math.h>

#define MS INT64_C(1000000)

static int ascending(const void *left, const void *right)
{
    return (*(const int64_t *) left > *(const int64_t *) right)
           - (*(const int64_t *) left < *(const int64_t *) right);
}

static void percentiles_are_within_a_32nd(void)
{
    static int64_t values[2000];

    for (int round = 0; round < 200; round++) {
        const int count = 1 + (int) unit_random(2000);
        const unsigned bits = 1 + unit_random(HISTOGRAM_RANGE_BITS);
        timed_histogram_t halves[2] = {0};

        for (int i = 0; i < count; i++) {
            const int64_t any = (int64_t) unit_random(1U << 21) << 21 | unit_random(1U << 21);
            values[i] = any >> (HISTOGRAM_RANGE_BITS - 1 - unit_random(bits));
            timed_histogram_add(&halves[unit_random(2)], values[i]);
        }
        timed_histogram_merge(&halves[0], &halves[1]);
        qsort(values, count, sizeof(values[0]), ascending);
        EQUAL(count, halves[0].count);
        EQUAL(values[0], timed_histogram_percentile(&halves[0], 0));
        EQUAL(values[count - 1], timed_histogram_percentile(&halves[0], 100));
        for (int percent = 1; percent < 100; percent++) {
            const int64_t exact = values[(percent * count + 99) / 100 - 1];
            CU_ASSERT(llabs(timed_histogram_percentile(&halves[0], percent) - exact) <= exact / 32);
        }
    }
}

static void histograms_take_any_value(void)
{
    timed_histogram_t histogram = {0};

    EQUAL(0, timed_histogram_percentile(&histogram, 50));
    timed_histogram_add(&histogram, INT64_MIN);
    for (int i = 0; i < 3; i++) {
        timed_histogram_add(&histogram, INT64_MAX);
    }
    EQUAL(0, timed_histogram_percentile(&histogram, 25));
    CU_ASSERT(timed_histogram_percentile(&histogram, 50) > INT64_C(1)
                                                               << (HISTOGRAM_RANGE_BITS - 1));
    EQUAL(INT64_MAX, timed_histogram_percentile(&histogram, 100));
}

static int percent_busy(const timed_strip_t *strip, int64_t begin_ns, int64_t end_ns)
{
    bool blind;
    const double share = timed_strip_share(strip, begin_ns, end_ns, &blind);
    return blind ? -1 : (int) lround(100 * share);
}

static void a_strip_keeps_busy_time_however_long_the_run(void)
{
    timed_strip_t strip;
    int64_t now_ns = 0;
    int64_t busy_ns = 0;
    bool blind;

    timed_strip_init(&strip, 0, 0);
    for (int i = 0; i < 20000; i++) {
        const int64_t length_ns = 1 + unit_random(3 * MS);
        timed_strip_add_busy(&strip, now_ns, now_ns + length_ns);
        busy_ns += length_ns;
        now_ns += length_ns + MS + unit_random(9 * MS);
    }
    const double shown_ns = timed_strip_share(&strip, 0, 2 * now_ns, &blind) * 2 * (double) now_ns;
    CU_ASSERT_DOUBLE_EQUAL(1, shown_ns / (double) busy_ns, 1e-4);
}

static void a_strip_slides_joins_and_takes_late_spans(void)
{
    timed_strip_t strip;

    timed_strip_init(&strip, 0, 255 * MS);
    timed_strip_add_busy(&strip, 0, 9000 * MS);
    for (int64_t at_ns = 9100 * MS; at_ns <= 9110 * MS; at_ns += 99000) {
        timed_strip_add_busy(&strip, at_ns, at_ns);
    }
    timed_strip_add_busy(&strip, 9050 * MS, 9060 * MS);
    timed_strip_add_busy(&strip, 9050 * MS, 9055 * MS);
    timed_strip_add_blind(&strip, 9120 * MS, 9121 * MS);
    EQUAL(100, percent_busy(&strip, 8900 * MS, 9000 * MS));
    EQUAL(10, percent_busy(&strip, 9000 * MS, 9100 * MS));
    EQUAL(50, percent_busy(&strip, 9100 * MS, 9120 * MS));
    EQUAL(-1, percent_busy(&strip, 9110 * MS, 9130 * MS));
    EQUAL(0, percent_busy(&strip, 9121 * MS, 99999 * MS));
}

static void figures_have_three_digits(void)
{
    CU_ASSERT_STRING_EQUAL("0", units_amount(0, "B").text);
    CU_ASSERT_STRING_EQUAL("0.25", units_amount(0.25, "").text);
    CU_ASSERT_STRING_EQUAL("999B", units_amount(999.4, "B").text);
    CU_ASSERT_STRING_EQUAL("1.00kB", units_amount(999.5, "B").text);
    CU_ASSERT_STRING_EQUAL("10.0M", units_amount(9996000, "").text);
    CU_ASSERT_STRING_EQUAL("18.4EB", units_amount((double) UINT64_MAX, "B").text);
    CU_ASSERT_STRING_EQUAL("7ns", units_duration(7).text);
    CU_ASSERT_STRING_EQUAL("100us", units_duration(99960).text);
    CU_ASSERT_STRING_EQUAL("1.00s", units_duration(999900000).text);
    CU_ASSERT_STRING_EQUAL("4m05s", units_duration(245000 * MS).text);
    CU_ASSERT_STRING_EQUAL("3h20m", units_duration(12000000 * MS).text);
    CU_ASSERT_STRING_EQUAL("0%", units_share(0).text);
    CU_ASSERT_STRING_EQUAL("<1%", units_share(0.001).text);
    CU_ASSERT_STRING_EQUAL("99%", units_share(0.999).text);
    CU_ASSERT_STRING_EQUAL("100%", units_share(1).text);
}

static void prose_has_three_digits_and_a_space(void)
{
    CU_ASSERT_STRING_EQUAL("7 ns", prose_duration(7.2).text);
    CU_ASSERT_STRING_EQUAL("12.5 µs", prose_duration(12500).text);
    CU_ASSERT_STRING_EQUAL("3600 s", prose_duration(3600e9).text);
    CU_ASSERT_STRING_EQUAL("0 B", prose_bytes(0).text);
    CU_ASSERT_STRING_EQUAL("1.00 kB", prose_bytes(999.5).text);
    CU_ASSERT_STRING_EQUAL("1.50 GiB", prose_binary_bytes(0x1.8p30).text);
    CU_ASSERT_STRING_EQUAL("1.00 Gbit/s", prose_rate(0.125).text);
    CU_ASSERT_STRING_EQUAL("2.5 %", prose_percent(1, 40).text);
    CU_ASSERT_STRING_EQUAL("1 gap", prose_count(1, "gap").text);
    CU_ASSERT_STRING_EQUAL("1,002,003 gaps", prose_count(1002003, "gap").text);
}

CU_TestInfo unit_tests[] = {
    TEST(percentiles_are_within_a_32nd),
    TEST(histograms_take_any_value),
    TEST(a_strip_keeps_busy_time_however_long_the_run),
    TEST(a_strip_slides_joins_and_takes_late_spans),
    TEST(figures_have_three_digits),
    TEST(prose_has_three_digits_and_a_space),
    CU_TEST_INFO_NULL,
};
