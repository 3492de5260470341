/* Flows on a simulated link beside a simulated job, and the budget that real ones share. */
#include "pace/budget.h"
#include "pace/cores.h"
#include "pace/flow.h"
#include "pace/tuning.h"
#include "test/unit/unit.h"

#include <glob.h>
#include <math.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define MS INT64_C(1000000)
#define TICK_NS 50000
#define MAX_FLOWS 8
#define WARM_UP_STEPS 10
#define STEPS 50

typedef struct {
    double rate;
    int64_t gap_ns;
    int64_t promised_ns;
    int64_t busy_ns;
    int flows;
    double min_rate;
} scene_t;

typedef struct {
    double delay_ns; /* The longest that MPI found the link's queue to be. */
    double rate;     /* What the flows got. */
    double share;    /* That, of the time in gaps. */
} outcome_t;

static outcome_t simulate(scene_t scene)
{
    const int64_t step_ns = scene.gap_ns + scene.busy_ns;
    timed_flow_t flows[MAX_FLOWS];
    double flight[MAX_FLOWS] = {0};
    outcome_t outcome = {0};

    for (int i = 0; i < scene.flows; i++) {
        timed_flow_init(&flows[i], PACE_SOCKET_HORIZON_NS);
        flows[i].min_rate = scene.min_rate;
    }
    for (int64_t now_ns = -WARM_UP_STEPS * step_ns; now_ns < STEPS * step_ns; now_ns += TICK_NS) {
        const int64_t age_ns = (now_ns + WARM_UP_STEPS * step_ns) % step_ns;
        timed_gate_view_t view = {.state = TIMED_RAIL_BUSY, .jobs = 1};
        double queued = 0;

        if (age_ns < scene.gap_ns) {
            view.state = TIMED_RAIL_FREE;
            view.idle_ns = age_ns;
            view.promised_ns = age_ns < scene.promised_ns ? scene.promised_ns - age_ns : 0;
        }
        for (int i = 0; i < scene.flows; i++) {
            queued += flight[i];
        }
        const double delivered = fmin(queued, scene.rate * TICK_NS / 1e9);
        if (now_ns >= 0) {
            outcome.rate += delivered * 1e9 / (double) (STEPS * step_ns);
            if (age_ns == scene.gap_ns) {
                outcome.delay_ns = fmax(outcome.delay_ns, (queued - delivered) / scene.rate * 1e9);
            }
        }
        for (int i = 0; i < scene.flows; i++) {
            flight[i] -= 0 == queued ? 0 : delivered * flight[i] / queued;
            timed_flow_measure(&flows[i], (uint64_t) delivered, TICK_NS, true);
            timed_flow_earn(&flows[i], TICK_NS);
            const size_t room = timed_flow_room(&flows[i], &view, scene.flows, (size_t) flight[i]);
            timed_flow_spend(&flows[i], room);
            flight[i] += (double) room;
        }
    }
    outcome.share = outcome.rate / scene.rate * (double) step_ns / (double) scene.gap_ns;
    return outcome;
}

/* From 1 to 100 Gbit/s, with gaps of 20 to 100 ms. */
static scene_t any_scene(void)
{
    return (scene_t){.rate = 125e6 * (1 + unit_random(100)),
                     .gap_ns = (20 + unit_random(81)) * MS,
                     .busy_ns = (1 + unit_random(30)) * MS,
                     .flows = 1 + (int) unit_random(MAX_FLOWS)};
}

static void a_promised_gap_is_filled_and_the_link_drains_before_its_end(void)
{
    for (int i = 0; i < 20; i++) {
        scene_t scene = any_scene();
        scene.promised_ns = scene.gap_ns;
        const outcome_t outcome = simulate(scene);
        CU_ASSERT(outcome.share > 0.95);
        CU_ASSERT(0 == outcome.delay_ns);

        /* A gap that outlasts its promise is used on. */
        scene.promised_ns = scene.gap_ns / 2;
        CU_ASSERT(simulate(scene).share > 0.85);
    }
}

static void without_a_promise_mpi_loses_a_hundredth_of_the_gap(void)
{
    for (int i = 0; i < 20; i++) {
        const scene_t scene = any_scene();
        const outcome_t outcome = simulate(scene);
        CU_ASSERT(outcome.share > 0.5);
        CU_ASSERT(outcome.delay_ns < (double) scene.gap_ns / 100);
    }
}

static void a_broken_promise_costs_one_horizon_however_many_flows(void)
{
    for (int i = 0; i < 20; i++) {
        scene_t scene = any_scene();
        scene.promised_ns = 2 * scene.gap_ns;
        const outcome_t outcome = simulate(scene);
        CU_ASSERT(outcome.delay_ns > 0.5 * PACE_SOCKET_HORIZON_NS);
        CU_ASSERT(outcome.delay_ns < 1.01 * PACE_SOCKET_HORIZON_NS);
    }
}

static void only_a_minimum_rate_moves_data_without_gaps(void)
{
    scene_t scene = {.rate = 125e6, .gap_ns = 1 * MS, .busy_ns = 9 * MS, .flows = 1};
    CU_ASSERT(0 == simulate(scene).rate);
    scene.min_rate = 10e6;
    CU_ASSERT_DOUBLE_EQUAL(10e6, simulate(scene).rate, 0.1e6);
}

static void a_minimum_rate_that_the_gaps_meet_changes_nothing(void)
{
    scene_t scene = {
        .rate = 125e6, .gap_ns = 40 * MS, .promised_ns = 40 * MS, .busy_ns = 20 * MS, .flows = 1};
    const outcome_t without = simulate(scene);
    scene.min_rate = 40e6;
    const outcome_t with = simulate(scene);
    CU_ASSERT_DOUBLE_EQUAL(without.rate, with.rate, 0.01 * without.rate);
    CU_ASSERT_DOUBLE_EQUAL(without.delay_ns, with.delay_ns, TICK_NS);
}

static void the_rate_follows_a_link_that_slows_but_not_a_source_that_does(void)
{
    const timed_gate_view_t no_job = {.idle_ns = TIMED_ENDLESS_NS, .promised_ns = TIMED_ENDLESS_NS};
    timed_flow_t flow;

    timed_flow_init(&flow, PACE_SOCKET_HORIZON_NS);
    EQUAL(SIZE_MAX, timed_flow_room(&flow, &no_job, 5, 1 << 30));
    timed_flow_measure(&flow, 1000000, 10 * MS, true);
    for (int saturated = 0; saturated <= 1; saturated++) {
        for (int i = 0; i < 2 * PACE_SAMPLES; i++) {
            timed_flow_measure(&flow, 100000, 10 * MS, saturated);
        }
        EQUAL(saturated ? 10000000 : 100000000, timed_flow_rate(&flow));
    }
    EQUAL(0, timed_flow_room(&flow, &(timed_gate_view_t){.state = TIMED_RAIL_UNOBSERVED}, 1, 0));
}

static size_t budget_files(void)
{
    glob_t found;
    const size_t count = 0 == glob("timed-budget.*", 0, NULL, &found) ? found.gl_pathc : 0;
    globfree(&found);
    return count;
}

static void shares_are_by_rail_and_direction_and_lapse(void)
{
    timed_budget_t one, two, three, elsewhere;
    int64_t now_ns = 1000 * MS;

    REQUIRE(0 == timed_budget_open(&one, ".", "eth0") && 0 == timed_budget_open(&two, ".", "eth0")
            && 0 == timed_budget_open(&three, ".", "eth0")
            && 0 == timed_budget_open(&elsewhere, ".", "ib0"));
    EQUAL(1, timed_budget_share(&one, TIMED_OUTWARD, true, now_ns));
    EQUAL(2, timed_budget_share(&two, TIMED_OUTWARD, true, now_ns));
    EQUAL(2, timed_budget_share(&one, TIMED_OUTWARD, true, now_ns));
    EQUAL(1, timed_budget_share(&two, TIMED_INWARD, true, now_ns));
    EQUAL(1, timed_budget_share(&elsewhere, TIMED_OUTWARD, true, now_ns));
    EQUAL(10, timed_budget_deliver(&one, TIMED_OUTWARD, 10));
    EQUAL(15, timed_budget_deliver(&two, TIMED_OUTWARD, 5));

    /* The first is stopped. Another takes its lease, and then it comes back. */
    now_ns += PACE_LEASE_NS;
    EQUAL(1, timed_budget_share(&two, TIMED_OUTWARD, true, now_ns));
    EQUAL(2, timed_budget_share(&three, TIMED_OUTWARD, true, now_ns));
    EQUAL(3, timed_budget_share(&one, TIMED_OUTWARD, true, now_ns));

    /* One falls quiet and one ends. */
    EQUAL(3, timed_budget_share(&two, TIMED_OUTWARD, false, now_ns));
    timed_budget_close(&three);
    EQUAL(1, timed_budget_share(&one, TIMED_OUTWARD, true, now_ns));

    timed_budget_close(&elsewhere);
    timed_budget_close(&one);
    EQUAL(1, budget_files());
    timed_budget_close(&two);
    EQUAL(0, budget_files());
}

static void a_link_in_the_budget_s_place_is_not_followed(void)
{
    timed_budget_t budget;
    struct stat file;
    char path[64];

    (void) snprintf(path, sizeof(path), "timed-budget.%u.eth1", geteuid());
    REQUIRE(0 == symlink("precious", path) && 0 == timed_budget_open(&budget, ".", "eth1"));
    CU_ASSERT(NULL == budget.path);
    EQUAL(1, timed_budget_share(&budget, TIMED_OUTWARD, true, MS));
    timed_budget_close(&budget);
    EQUAL(-1, stat("precious", &file));
    EQUAL(0, unlink(path));
}

/* The ranks wait for these shares of the time: anyway, more in the first 200 ms, and while it runs.
 */
typedef struct {
    double usual;
    double burst;
    double added;
    double idle_cores;
} host_t;

/* Returns the share of a minute for which a transfer runs. */
static double run_beside(host_t host)
{
    const int64_t end_ns = 60000 * MS;
    timed_cores_t cores = {0};
    timed_cores_sample_t sample = {.cost_ns = 20000, .is_alone = true};
    int64_t ran_ns = 0;

    for (sample.now_ns = MS; sample.now_ns < end_ns; sample.now_ns += MS) {
        if (timed_cores_look(&cores, true, sample.now_ns)) {
            timed_cores_learn(&cores, sample);
            sample.waited_ns = sample.idle_ns = 0;
        }
        const double share = host.usual + (sample.now_ns < 200 * MS ? host.burst : 0)
                             + (cores.rests ? 0 : host.added);
        sample.waited_ns += (int64_t) (share * MS);
        sample.idle_ns += (int64_t) (host.idle_cores * MS);
        ran_ns += cores.rests ? 0 : MS;
    }
    return (double) ran_ns / (double) end_ns;
}

static void a_transfer_that_takes_the_ranks_cores_costs_them_under_a_hundredth(void)
{
    static const host_t hosts[] = {{.added = 1},
                                   {.added = 0.1, .usual = 0.05},
                                   {.added = 0.3, .usual = 1},
                                   {.added = 0.3, .burst = 0.5},
                                   {.added = 0.3, .burst = 0.5, .idle_cores = 1}};

    for (size_t i = 0; i < sizeof(hosts) / sizeof(hosts[0]); i++) {
        const double cost = run_beside(hosts[i]) * hosts[i].added;
        CU_ASSERT(0.003 < cost && cost < 0.01);
    }
}

static void one_that_does_not_runs_on_whatever_they_wait(void)
{
    CU_ASSERT(run_beside((host_t){.idle_cores = 1}) > 0.999);
    CU_ASSERT(run_beside((host_t){.added = 0.015, .idle_cores = 1}) > 0.99);
    CU_ASSERT(run_beside((host_t){.burst = 1, .idle_cores = 1}) > 0.98);
    CU_ASSERT(run_beside((host_t){.usual = 0.5, .idle_cores = 1}) > 0.85);
}

CU_TestInfo unit_tests[] = {
    TEST(a_promised_gap_is_filled_and_the_link_drains_before_its_end),
    TEST(without_a_promise_mpi_loses_a_hundredth_of_the_gap),
    TEST(a_broken_promise_costs_one_horizon_however_many_flows),
    TEST(only_a_minimum_rate_moves_data_without_gaps),
    TEST(a_minimum_rate_that_the_gaps_meet_changes_nothing),
    TEST(the_rate_follows_a_link_that_slows_but_not_a_source_that_does),
    TEST(a_transfer_that_takes_the_ranks_cores_costs_them_under_a_hundredth),
    TEST(one_that_does_not_runs_on_whatever_they_wait),
    TEST(shares_are_by_rail_and_direction_and_lapse),
    TEST(a_link_in_the_budget_s_place_is_not_followed),
    CU_TEST_INFO_NULL,
};
