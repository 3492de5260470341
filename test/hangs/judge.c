/* The judge of hangs, against a model of MPI that simply runs on to see who was right. */
#include "model.h"
#include "../unit/unit.h"

#include "analysis/hang/judge.h"
#include "opal/timed/call_names.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
    SEEDS = 6000,
    FUTURES = 4,
    WIDE = 4096,
};

static timed_status_page_t pages[MAX_RANKS];
static timed_open_call_t calls[WIDE];
static waiter_t waiters[WIDE];
static int places[MAX_RANKS]; /* Where each rank was when its page was read. */

static void set_waiter(int rank, const timed_status_page_t *page, bool waits)
{
    calls[rank] = (timed_open_call_t){.row = {.call = "", .api = "", .peer = TIMED_NO_RANK},
                                      .age_ns = TIMED_STUCK_NS};
    waiters[rank] = (waiter_t){.rank = rank,
                               .root = waits ? ROOT_OPAQUE : ROOT_OUTSIDE,
                               .page = page,
                               .shows = waits,
                               .quiet_ns = TIMED_STUCK_NS,
                               .calls = &calls[rank],
                               .call_count = waits,
                               .shown = waits ? &calls[rank] : NULL};
}

static void read_page(const model_t *model, int rank, bool is_ob1)
{
    const process_t *process = &model->processes[rank];

    model_show(model, rank, is_ob1, &pages[rank]);
    set_waiter(rank, &pages[rank],
               process->is_in_call && OP_LATE != model->program->ops[rank][process->at].kind);
    waiters[rank].quiet_ns = model_is_restless(model, rank) ? 0 : TIMED_STUCK_NS;
    places[rank] = process->at;
}

static judgement_t judge(int count)
{
    judgement_t judgement;

    CU_ASSERT(timed_judge(waiters, (size_t) count, &judgement));
    free(judgement.circle);
    return judgement;
}

static bool is_final(const judgement_t *judgement)
{
    return TIMED_VERDICT_DEADLOCK == judgement->verdict
           || TIMED_VERDICT_MISMATCH == judgement->verdict;
}

static bool has(const timed_ranks_t *ranks, int rank)
{
    for (size_t i = 0; i < ranks->range_count; i++) {
        if (ranks->ranges[i].first <= rank && rank <= ranks->ranges[i].last) {
            return true;
        }
    }
    return false;
}

static void run_out(model_t *model, uint64_t *seed)
{
    while (model_step(model, seed)) {
    }
}

/* Collectives that differ are an error even where they end, so only a damaged program has those. */
static bool is_true(const model_t *model, const judgement_t *judgement, uint64_t *seed)
{
    bool is = model->program->is_damaged;

    for (int i = 0; i < FUTURES && DOUBT_NONE == judgement->doubt; i++) {
        model_t future = *model;
        future.lets_go = true;
        run_out(&future, seed);
        is &= !model_has_ended(&future);
        for (int rank = 0; rank < model->program->ranks; rank++) {
            is &= !has(&judgement->waiting, rank) || places[rank] == future.processes[rank].at;
        }
    }
    return is;
}

static bool holds_for(bool claim, uint64_t seed)
{
    if (!claim) {
        printf("seed %llu\n", (unsigned long long) seed);
    }
    return claim;
}

/* Every call is taken to be old, and some pages are from any earlier moment. */
static void no_deadlock_is_false_at_any_moment(void)
{
    static program_t program;
    int proofs = 0;

    for (uint64_t number = 0; number < SEEDS; number++) {
        uint64_t seed = number;
        model_t model = {.program = &program, .lets_go = 0 == number % 3};

        program_make(&program, 2 + (int) (number / 4 % (MAX_RANKS - 1)), number);
        for (int steps = 0; model_step(&model, &seed); steps++) {
            if (0 != steps && 0 != draw(&seed, 4)) {
                continue;
            }
            for (int rank = 0; rank < program.ranks; rank++) {
                if (0 == steps || 0 != draw(&seed, 4)) {
                    read_page(&model, rank, number / 2 % 2);
                } else {
                    waiters[rank].quiet_ns = 0;
                }
            }
            const judgement_t judgement = judge(program.ranks);
            proofs += is_final(&judgement);
            REQUIRE(holds_for(!is_final(&judgement) || is_true(&model, &judgement, &seed), number));
        }
    }
    CU_ASSERT(proofs > SEEDS / 4);
}

static judgement_t settle(model_t *model, uint64_t *seed, bool is_ob1)
{
    run_out(model, seed);
    for (int rank = 0; rank < model->program->ranks; rank++) {
        read_page(model, rank, is_ob1);
    }
    return judge(model->program->ranks);
}

static void a_job_at_rest_gets_its_verdict(void)
{
    static program_t program;
    int counts[TIMED_VERDICT_CRASH + 1] = {0};

    for (uint64_t number = 0; number < SEEDS; number++) {
        const bool is_ob1 = number / 2 % 2;
        uint64_t seed = number;
        model_t model = {.program = &program};

        program_make(&program, 2 + (int) (number / 4 % (MAX_RANKS - 1)), number);
        judgement_t judgement = settle(&model, &seed, is_ob1);
        REQUIRE(holds_for(!is_final(&judgement) || is_true(&model, &judgement, &seed), number));
        if (!program.is_damaged) {
            const int late = judgement.culprits.ranges[0].first;
            REQUIRE(holds_for(TIMED_VERDICT_LATE_RANK == judgement.verdict
                                  && 1 == judgement.culprits.count
                                  && OP_LATE == program.ops[late][places[late]].kind,
                              number));
        }
        counts[judgement.verdict]++;

        model.lets_go = true;
        judgement = settle(&model, &seed, is_ob1);
        REQUIRE(holds_for(model_has_ended(&model) != is_final(&judgement), number));
        REQUIRE(holds_for(model_has_ended(&model) || program.is_damaged, number));
        counts[judgement.verdict]++;
    }
    CU_ASSERT(counts[TIMED_VERDICT_DEADLOCK] > SEEDS / 50);
    CU_ASSERT(counts[TIMED_VERDICT_MISMATCH] > SEEDS / 10);
}

/* A list that stops anywhere proves no more than a whole one, and one of noise does no harm. */
static void short_and_damaged_lists_are_safe(void)
{
    static program_t program;

    for (uint64_t number = 0; number < SEEDS; number++) {
        uint64_t seed = number;
        model_t model = {.program = &program};

        program_make(&program, 4, number);
        for (int steps = draw(&seed, 120); steps > 0 && model_step(&model, &seed); steps--) {
        }
        for (int rank = 0; rank < program.ranks; rank++) {
            size_t offset = 0;
            timed_fact_t fact;
            read_page(&model, rank, number / 2 % 2);
            for (int kept = draw(&seed, 40);
                 kept > 0 && timed_wait_next(&pages[rank].wait, &offset, &fact); kept--) {
            }
            ((uint8_t *) pages[rank].wait.facts)[offset] = TIMED_FACT_END;
        }
        const judgement_t judgement = judge(program.ranks);
        REQUIRE(holds_for(!is_final(&judgement) || is_true(&model, &judgement, &seed), number));

        for (int i = 0; i < 8; i++) {
            ((uint8_t *) pages[i % 4].wait.facts)[draw(&seed, 40)] = (uint8_t) draw(&seed, 256);
        }
        judge(program.ranks);
    }
}

typedef enum {
    RING,
    WILDCARDS,
    ROOTS_DIFFER,
    ALL_BUT_ONE,
    ALL_TO_ALL,
} shape_t;

#define PUT(KIND, ...)                                                                             \
    timed_facts_put(&facts, &(timed_fact_t){.kind = TIMED_FACT_##KIND, __VA_ARGS__})

static void show_wide(shape_t shape, uint32_t rank, timed_status_page_t *page)
{
    timed_facts_t facts = {.limit = TIMED_WAIT_BYTES};
    const bool is_collective = ROOTS_DIFFER == shape || (ALL_BUT_ONE == shape && 77 != rank);
    timed_fact_t collective
        = {.kind = TIMED_FACT_COLLECTIVE,
           .collective = {is_collective, TIMED_CALL_BARRIER, 0, TIMED_NEEDS_ALL}};

    if (ROOTS_DIFFER == shape) {
        collective = (timed_fact_t){.kind = TIMED_FACT_COLLECTIVE,
                                    .collective = {1, TIMED_CALL_BCAST, rank + 1}};
    }
    PUT(COMM, .value = TIMED_COMM_WORLD);
    if (is_collective) {
        timed_facts_put(&facts, &collective);
    } else if (ALL_TO_ALL == shape) {
        PUT(RECEIVE, .message = {1, 1, WIDE - 1});
    } else {
        PUT(RECEIVE, .message = {WILDCARDS == shape ? 0 : (rank + 1) % WIDE + 1, 1});
    }
    PUT(MEMBERS, .members = {0, WIDE - 1, 1});
    PUT(ALL_MEMBERS);
    PUT(ALL_NEEDS);
    collective.kind = TIMED_FACT_ENTERED;
    timed_facts_put(&facts, &collective);
    PUT(PAIRS, .pairs = {.first = rank < 13 ? 0 : rank - 13, .more = 26});
    PUT(ALL_PAIRS);
    timed_wait_write(&page->wait, 0, 1, 1, &facts);
}

static void thousands_of_ranks_take_no_time(void)
{
    static const size_t culprits[] = {WIDE, WIDE, WIDE, 2, 0};
    static timed_status_page_t wide[WIDE];

    for (shape_t shape = RING; shape <= ALL_TO_ALL; shape++) {
        for (int rank = 0; rank < WIDE; rank++) {
            show_wide(shape, (uint32_t) rank, &wide[rank]);
            set_waiter(rank, &wide[rank], true);
        }
        const clock_t began = clock();
        const judgement_t judgement = judge(WIDE);
        const double seconds = (double) (clock() - began) / CLOCKS_PER_SEC;

        printf("shape %d: %.3f s\n", shape, seconds);
        CU_ASSERT(judgement.verdict
                  == (ROOTS_DIFFER == shape ? TIMED_VERDICT_MISMATCH : TIMED_VERDICT_DEADLOCK));
        CU_ASSERT(WIDE == judgement.waiting.count);
        CU_ASSERT(ALL_TO_ALL == shape || culprits[shape] == judgement.culprits.count);
        /* Sanitizers make it several times slower. */
        CU_ASSERT(seconds < 3);
    }
}

CU_TestInfo unit_tests[] = {
    TEST(no_deadlock_is_false_at_any_moment),
    TEST(a_job_at_rest_gets_its_verdict),
    TEST(short_and_damaged_lists_are_safe),
    TEST(thousands_of_ranks_take_no_time),
    CU_TEST_INFO_NULL,
};
