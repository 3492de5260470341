/* The gaps join on records made by hand. Times are in microseconds. */
#include "join/gaps.h"
#include "opal/timed/ports.h"
#include "test/unit/unit.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define RANKS 3

enum {
    ETH,
    IB,
    SHM,
};

static timed_gaps_t *gaps;
static timed_status_page_t pages[RANKS];
static timed_gaps_rank_t *ranks[RANKS];

/* Ranks 0 and 1 are on host a, of which the first `present` have records, and rank 2 is on b. */
static void begin_with(int present)
{
    REQUIRE(NULL != (gaps = timed_gaps_new()));
    for (int i = 0; i < RANKS; i++) {
        pages[i] = (timed_status_page_t){.rank = i,
                                         .ranks = RANKS,
                                         .host_ranks = i < 2 ? 2 : 1,
                                         .level = TIMED_LEVEL_MESSAGES,
                                         .host = {i < 2 ? 'a' : 'b'},
                                         .route_count = 3,
                                         .routes
                                         = {[ETH] = {.rail = "eth", .flags = TIMED_ROUTE_NETWORK},
                                            [IB] = {.rail = "ib", .flags = TIMED_ROUTE_NETWORK},
                                            [SHM] = {.rail = TIMED_SHM_RAIL}}};
        ranks[i] = i < present || 2 == i ? timed_gaps_add_rank(gaps, &pages[i]) : NULL;
    }
}

static void begin(void)
{
    begin_with(2);
}

static void add(int rank, int64_t time_us, timed_record_type_t type, uint8_t route, uint16_t flags)
{
    const timed_record_t record
        = {.type = type, .route = route, .flags = flags, .time_ns = 1000 * time_us};
    EQUAL(0, timed_gaps_add(ranks[rank], &record));
}

static void fragment(int rank, int64_t time_us, uint8_t route)
{
    add(rank, time_us, TIMED_RECORD_FRAGMENT, route, 0);
}

static void enter(int rank, int64_t time_us)
{
    add(rank, time_us, TIMED_RECORD_BUSY, TIMED_ANY_ROUTE, TIMED_FLAG_BUSY_BEGIN);
}

static void leave(int rank, int64_t time_us)
{
    add(rank, time_us, TIMED_RECORD_CALL, 0, TIMED_CALL_IS_BUSY);
}

/* Ends a test. The rows read "HOST RAIL FROM-TO;". */
static void expect(const char *expected, int line)
{
    char rows[512] = "";

    for (const timed_gap_t *gap; NULL != (gap = timed_gaps_next(gaps));) {
        (void) snprintf(rows + strlen(rows), sizeof(rows) - strlen(rows),
                        "%s %s %" PRId64 "-%" PRId64 ";", gap->host, gap->rail,
                        gap->start_ns / 1000, (gap->start_ns + gap->length_ns) / 1000);
    }
    CU_assertImplementation(0 == strcmp(expected, rows), line, rows, __FILE__, "", CU_FALSE);
    for (int i = 0; i < RANKS; i++) {
        timed_gaps_drop_rank(ranks[i]);
    }
    timed_gaps_free(gaps);
}
#define EXPECT(rows) expect(rows, __LINE__)

static void a_gap_is_100_us_or_more_of_one_host_and_rail(void)
{
    begin();
    fragment(0, 1000, ETH);
    fragment(1, 1099, ETH);
    fragment(2, 1120, ETH);
    fragment(0, 1140, IB);
    fragment(0, 1160, SHM);
    fragment(0, 1199, ETH);
    fragment(2, 2000, ETH);
    fragment(0, 3000, SHM);
    EXPECT("a eth 1099-1199;b eth 1120-2000;");
}

static void bytes_hold_the_rail_until_the_last_has_left(void)
{
    begin();
    add(0, 1000, TIMED_RECORD_FRAGMENT, ETH, TIMED_FLAG_BUSY_BEGIN);
    add(1, 1500, TIMED_RECORD_FRAGMENT, ETH, TIMED_FLAG_BUSY_BEGIN);
    add(0, 2000, TIMED_RECORD_STAMP, ETH, TIMED_FLAG_BUSY_END);
    add(1, 3000, TIMED_RECORD_STAMP, ETH, 0);
    add(1, 4000, TIMED_RECORD_STAMP, ETH, TIMED_FLAG_BUSY_END);
    fragment(0, 5000, ETH);
    EXPECT("a eth 4000-5000;");
}

/* The status page counts it as a use, and the gate finds no promise unless the two agree. */
static void a_late_completion_is_a_use(void)
{
    begin();
    fragment(0, 1000, IB);
    add(0, 2000, TIMED_RECORD_OUTCOME, IB, TIMED_FLAG_COMPLETE);
    fragment(0, 3000, IB);
    EXPECT("a ib 1000-2000;a ib 2000-3000;");
}

static void calls_of_several_ranks_and_threads_overlap(void)
{
    begin();
    fragment(0, 1000, ETH);
    enter(0, 2000);
    enter(0, 2500);
    leave(0, 3000);
    enter(1, 4000);
    leave(0, 5000);
    leave(1, 6000);
    enter(0, 7000);
    EXPECT("a eth 1000-2000;a eth 6000-7000;");
}

static void a_call_holds_only_the_rails_that_its_rank_uses(void)
{
    begin();
    fragment(0, 1000, IB);
    fragment(1, 1000, ETH);
    enter(0, 2000);
    leave(0, 3000);
    fragment(1, 4000, ETH);
    EXPECT("a ib 1000-2000;a eth 1000-4000;");
}

static void a_rank_without_a_rail_waits_on_those_of_its_host(void)
{
    begin();
    fragment(0, 1000, IB);
    for (int64_t time_us = 2000; time_us < 5000; time_us += 2000) {
        enter(1, time_us);
        leave(1, time_us + 1000);
    }
    EXPECT("a ib 1000-2000;a ib 3000-4000;");
}

static void no_gap_spans_a_loss_or_lies_in_a_call_that_began_in_it(void)
{
    begin();
    fragment(0, 1000, ETH);
    timed_gaps_lose(ranks[0], 5000000);
    fragment(1, 2000, ETH);
    fragment(1, 3000, ETH);
    fragment(0, 5000, ETH);
    fragment(0, 6000, ETH);
    leave(0, 7000);
    enter(0, 8000);
    EXPECT("a eth 7000-8000;");
}

static void no_gap_lies_among_bytes_that_were_posted_in_a_loss(void)
{
    begin();
    timed_gaps_lose(ranks[0], 1000000);
    add(0, 1000, TIMED_RECORD_CALL, 0, 0);
    fragment(0, 1100, ETH);
    add(0, 2000, TIMED_RECORD_STAMP, ETH, 0);
    fragment(0, 2050, ETH);
    add(0, 3000, TIMED_RECORD_STAMP, ETH, TIMED_FLAG_BUSY_END);
    fragment(0, 4000, ETH);
    EXPECT("a eth 3000-4000;");
}

static void a_dead_rank_lets_go_at_an_unknown_instant(void)
{
    begin();
    fragment(0, 1000, ETH);
    enter(0, 1050);
    timed_gaps_end(ranks[0]);
    fragment(1, 2000, ETH);
    fragment(1, 3000, ETH);
    EXPECT("a eth 2000-3000;");
}

static void a_host_with_a_missing_rank_has_no_gaps(void)
{
    begin_with(1);
    for (int64_t time_us = 1000; time_us <= 2000; time_us += 1000) {
        fragment(0, time_us, ETH);
        fragment(2, time_us, ETH);
    }
    EXPECT("b eth 1000-2000;");
}

static void the_open_gap_has_the_promise_that_its_row_will_have(void)
{
    int64_t promised_ns = 0;

    begin();
    for (int64_t time_us = 1000; time_us < 100000; time_us += 5000) {
        enter(2, time_us);
        const timed_gap_t *row = timed_gaps_next(gaps);
        EQUAL(promised_ns, NULL == row ? 0 : row->promised_ns);
        fragment(2, time_us, ETH);
        EQUAL(0, timed_gaps_open(gaps, 0)->start_ns);
        leave(2, time_us + 1000);
        EQUAL(1000 * (time_us + 1000), timed_gaps_open(gaps, 0)->start_ns);
        promised_ns = timed_gaps_open(gaps, 0)->promised_ns;
    }
    CU_ASSERT(3800000 < promised_ns && promised_ns <= 4000000);
    EXPECT("");
}

static void a_route_that_the_page_lacks_is_ignored(void)
{
    begin();
    for (timed_record_type_t type = 0; type <= TIMED_RECORD_PORT; type++) {
        add(0, 1000 * (1 + type), type, 200, TIMED_FLAG_BUSY_BEGIN);
        add(0, 1000 * (1 + type), type, 200, TIMED_FLAG_BUSY_END);
    }
    EXPECT("");
}

static void sample(int rank, int64_t time_us, uint64_t bytes, uint64_t ipoib_bytes)
{
    const timed_record_t record = {.type = TIMED_RECORD_PORT,
                                   .route = IB,
                                   .time_ns = 1000 * time_us,
                                   .port = {bytes, ipoib_bytes}};
    EQUAL(0, timed_gaps_add(ranks[rank], &record));
}

static void megabyte(int64_t time_us)
{
    const timed_record_t record = {.type = TIMED_RECORD_FRAGMENT,
                                   .route = IB,
                                   .time_ns = 1000 * time_us,
                                   .fragment.bytes = 1000000};
    EQUAL(0, timed_gaps_add(ranks[0], &record));
}

static void no_gap_lies_in_a_span_with_unexplained_rdma(void)
{
    begin();
    sample(0, 10000, 5000000, 0);
    fragment(0, 12000, IB);
    sample(1, 20000, 5000000, 0);
    fragment(0, 22000, IB);
    fragment(0, 24000, IB);
    sample(0, 30000, 6000000, 0);
    EQUAL(0, timed_gaps_open(gaps, 0)->start_ns);
    sample(1, 40000, 6000000, 0);
    EQUAL(30000000, timed_gaps_open(gaps, 0)->start_ns);
    sample(0, 50000, 7000000, 0);
    sample(1, 60000, 7010000, 0);
    fragment(0, 65000, IB);
    timed_gaps_end(ranks[0]);
    EXPECT("a ib 12000-20000;a ib 30000-40000;a ib 50000-65000;");
}

static void fragments_and_ipoib_explain_a_ports_bytes(void)
{
    begin();
    sample(0, 10000, 0, 0);
    megabyte(19000);
    sample(0, 20000, 400000, 0);
    sample(0, 30000, 1100000, 0);
    sample(0, 40000, 4100000, 2900000);
    sample(0, 50000, 0, 0); /* The counters were reset. */
    fragment(0, 55000, IB);
    sample(0, 60000, 0, 0);
    EXPECT("a ib 19000-55000;");
}

static void bytes_that_never_crossed_explain_nothing_later(void)
{
    begin();
    sample(0, 10000, 0, 0);
    megabyte(11000);
    sample(0, 20000, 0, 0);
    sample(0, 30000, 0, 0);
    fragment(0, 35000, IB);
    sample(0, 40000, 500000, 0);
    EXPECT("a ib 11000-30000;");
}

static int64_t port_clock_us;
static int64_t reading_us;
static int stall_at;

/* The port carries a word each microsecond, also while its reader has no core. */
static int64_t port_clock_ns(void)
{
    port_clock_us += 0 == --stall_at ? 25000 : reading_us;
    FILE *file = fopen("counters/port_xmit_data", "we");
    (void) fprintf(file, "%lld\n", (long long) port_clock_us);
    (void) fclose(file);
    return 1000 * port_clock_us;
}

static void a_sample_has_the_time_of_its_count_despite_a_stall(void)
{
    timed_ports_t ports = {.paths = {"."}, .count = 1};
    timed_record_t record;

    REQUIRE(0 == mkdir("counters", 0700));
    for (reading_us = 10; reading_us <= 1000; reading_us *= 10) {
        for (int call = 0; call <= 2; call++) {
            stall_at = call;
            timed_ports_sample(&ports, port_clock_ns, &record);
            EQUAL(reading_us, record.time_ns / 1000 - (int64_t) record.port.bytes / 4);
        }
    }
    /* A slow device is read only once. */
    reading_us = 1000;
    stall_at = 0;
    timed_ports_sample(&ports, port_clock_ns, &record);
    EQUAL(-2, stall_at);
    EQUAL(0, unlink("counters/port_xmit_data") + rmdir("counters"));
}

static void return_at(int64_t time_us, uint16_t site)
{
    const timed_record_t record
        = {.type = TIMED_RECORD_CALL, .time_ns = 1000 * time_us, .call.site = site};
    EQUAL(0, timed_gaps_add(ranks[0], &record));
}

/* Returns what is promised of the long gaps, if the call that foretells them is so late. */
static double covered_with_cue_after(int64_t delay_us)
{
    int64_t now_us = 1000;
    double promised_ns = 0;
    double idle_ns = 0;

    begin();
    for (int i = 0; i < 200; i++) {
        const bool is_long = 0 == unit_random(2);
        enter(0, now_us);
        fragment(0, now_us, ETH);
        leave(0, now_us);
        return_at(now_us, 1);
        return_at(now_us + delay_us, is_long ? 2 : 3);
        now_us += is_long ? 40000 : 2000;
    }
    for (const timed_gap_t *gap; NULL != (gap = timed_gaps_next(gaps));) {
        if (gap->length_ns > 30000000) {
            promised_ns += (double) gap->promised_ns;
            idle_ns += (double) gap->length_ns;
        }
    }
    EXPECT("");
    return promised_ns / idle_ns;
}

static void a_call_that_uses_no_rail_tells_of_the_gap_unless_it_lies_in_it(void)
{
    CU_ASSERT(covered_with_cue_after(50) > 0.9);
    CU_ASSERT(covered_with_cue_after(150) < 0.3);
}

CU_TestInfo unit_tests[] = {
    TEST(a_gap_is_100_us_or_more_of_one_host_and_rail),
    TEST(bytes_hold_the_rail_until_the_last_has_left),
    TEST(a_late_completion_is_a_use),
    TEST(calls_of_several_ranks_and_threads_overlap),
    TEST(a_call_holds_only_the_rails_that_its_rank_uses),
    TEST(a_rank_without_a_rail_waits_on_those_of_its_host),
    TEST(no_gap_spans_a_loss_or_lies_in_a_call_that_began_in_it),
    TEST(no_gap_lies_among_bytes_that_were_posted_in_a_loss),
    TEST(a_dead_rank_lets_go_at_an_unknown_instant),
    TEST(a_host_with_a_missing_rank_has_no_gaps),
    TEST(the_open_gap_has_the_promise_that_its_row_will_have),
    TEST(a_call_that_uses_no_rail_tells_of_the_gap_unless_it_lies_in_it),
    TEST(a_route_that_the_page_lacks_is_ignored),
    TEST(no_gap_lies_in_a_span_with_unexplained_rdma),
    TEST(fragments_and_ipoib_explain_a_ports_bytes),
    TEST(bytes_that_never_crossed_explain_nothing_later),
    TEST(a_sample_has_the_time_of_its_count_despite_a_stall),
    CU_TEST_INFO_NULL,
};
