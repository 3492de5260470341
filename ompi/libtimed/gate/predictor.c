/*
 * Prediction with expert advice. Each expert selects the earlier gaps that are like the one that
 * begins, and estimates a little less than the shortest of them. All estimates are scored when the
 * gap ends, and the promise is that of the expert with the best score. A miss is an estimate that
 * was too long. docs/gaps.md has the reasons and the figures.
 *
 * Lengths are natural logarithms of nanoseconds here, so a margin is a share of the length.
 */
#include "gate/predictor.h"

#include "gate/context.h"
#include "timed.h"

#include <math.h>
#include <stdlib.h>

#define REMEMBERED_GAPS 512

/* Every gap lasts TIMED_MIN_GAP_NS, so a promise that is not well above that says nothing. */
#define LEAST_PROMISE_NS (2 * TIMED_MIN_GAP_NS)

/* An estimate from a smaller sample is a guess. */
#define LEAST_SAMPLE 4

/* A sample of this size may have one outlier among its gaps, which is 2 % of them. */
#define SAMPLE_WITH_OUTLIER 48

/* A few gaps show a pattern only if they agree. This is the spread that each of them allows. */
#define SPREAD_PER_GAP 0.04F

/* An estimate that holds earns the square of the share of the gap that it covered. */
#define MISS_COST 10.0F
#define SCORE_DECAY (1 - 1.0F / 64)
#define LOWEST_SCORE (-6.0F)

/* The score that an expert needs rises with the gaps seen, as do its chances of a lucky run. */
#define FIRST_TRUSTED_SCORE 1.3F
#define TRUSTED_SCORE_PER_GAP 0.1F
#define TRUSTED_SCORE 3.0F

/* A rare long gap adds little to a score, so an expert who sees it coming needs only half. */
#define FAR_LONGER 0.4F
#define SHARE_OF_BEST_SCORE 0.5F

/* Promises that break more often than this widen every margin, and in the end stop promises. */
#define MISS_RATE 0.03F
#define TOLERATED_MISSES 1.0F
#define MARGIN_PER_MISS 0.1F
#define MISSES_TO_STOP 3.0F
#define MOST_MISSES 4.0F

/* How two contexts can differ, as a mask: places in the sequence of gaps, and features. */
#define GAPS(count) ((1U << (count)) - 1)
#define FEATURE(name) (1U << (TIMED_CONTEXT_GAPS + TIMED_##name))

/* Which earlier gaps an expert goes by. */
typedef struct {
    uint32_t same; /* What must not differ. */
    bool nearest;  /* The whole sequence must be about as much alike as any is. */
} selector_t;

static const selector_t selectors[] = {
    {.same = 0},
    {.same = FEATURE(LAST_CALL)},
    {.same = FEATURE(LAST_4_CALLS)},
    {.same = FEATURE(LAST_16_CALLS)},
    {.same = FEATURE(PHASE_CALLS)},
    {.same = FEATURE(LAST_4_CALLS) | GAPS(1)},
    {.same = FEATURE(PHASE_CALLS) | GAPS(1)},
    {.same = FEATURE(PHASE_CALLS) | GAPS(3)},
    {.same = FEATURE(PHASE_CALLS), .nearest = true},
    {.same = FEATURE(PHASE_CALLS) | FEATURE(RUN)},
    {.same = GAPS(2)},
    {.nearest = true},
};

/* How many of the latest such gaps it takes. Few follow a change, and many show the rare ones. */
static const int horizons[] = {64, 16, 4};

enum {
    SELECTORS = sizeof(selectors) / sizeof(selectors[0]),
    HORIZONS = sizeof(horizons) / sizeof(horizons[0]),
    EXPERTS = SELECTORS * HORIZONS,
    /*
     * A gap that the best expert can at most guess at is an unusual one, and success with the usual
     * ones says little about it. So it goes to a second round, which keeps scores of its own.
     */
    ROUNDS = 2,
};

typedef struct {
    float scores[ROUNDS];
    float estimate; /* 0 for none. */
    bool is_guess;
} expert_t;

typedef struct {
    timed_context_t context;
    float length;
} past_gap_t;

/* How an earlier gap's context differs from the present one. */
typedef struct {
    uint32_t differs;
    int distance; /* The places that differ. */
    float length;
} comparison_t;

typedef struct {
    int count;
    float sum;
    float shortest;
    float next_shortest;
} sample_t;

struct timed_predictor {
    timed_past_t past;
    past_gap_t past_gaps[REMEMBERED_GAPS]; /* A ring. */
    uint64_t learned;
    expert_t experts[EXPERTS];
    float misses; /* Those beyond MISS_RATE. */

    bool has_estimates; /* They, and what follows, are for the present context. */
    timed_context_t context;
    int rounds;   /* Those that it took. */
    float choice; /* The best expert's estimate less the margin for misses, or 0. */
};

timed_predictor_t *timed_predictor_new(void)
{
    return calloc(1, sizeof(timed_predictor_t));
}

void timed_predictor_free(timed_predictor_t *predictor)
{
    free(predictor);
}

void timed_predictor_note(timed_predictor_t *predictor, int32_t rank, unsigned call, int32_t peer,
                          uint64_t bytes)
{
    timed_past_add_call(&predictor->past, rank, call, peer, bytes);
    predictor->has_estimates = false;
}

/* Fills in the comparisons, latest first, and returns their number. */
static size_t compare(const timed_predictor_t *predictor, comparison_t *comparisons)
{
    const size_t count
        = predictor->learned < REMEMBERED_GAPS ? predictor->learned : REMEMBERED_GAPS;

    for (size_t i = 0; i < count; i++) {
        const past_gap_t *past_gap
            = &predictor->past_gaps[(predictor->learned - 1 - i) % REMEMBERED_GAPS];
        comparison_t *it = &comparisons[i];

        it->length = past_gap->length;
        it->differs
            = timed_context_differences(&past_gap->context, &predictor->context, &it->distance);
        /* An empty sequence differs from none, but must not count as the nearest. */
        if (0 == past_gap->context.gaps[0]) {
            it->differs |= GAPS(TIMED_CONTEXT_GAPS);
            it->distance = UINT8_MAX;
        }
    }
    return count;
}

static float least_estimate(void)
{
    return logf(LEAST_PROMISE_NS);
}

static float estimate_for(const sample_t *sample)
{
    const float count = (float) sample->count;
    const float low = count >= SAMPLE_WITH_OUTLIER ? sample->next_shortest : sample->shortest;
    const float spread = fmaxf(0, sample->sum / fmaxf(1, count) - low);

    if (0 == sample->count || spread > SPREAD_PER_GAP * count) {
        return 0;
    }
    /* A small sample has yet to show its shortest gap, and a wide one may have no floor at all. */
    const float margin = 0.005F + (0.2F + 4 * spread) / count + 0.4F * spread * spread;
    const float estimate = low - margin;
    return estimate >= least_estimate() ? estimate : 0;
}

static void make_estimates(const selector_t *selector, const comparison_t *comparisons,
                           size_t count, expert_t experts[HORIZONS])
{
    sample_t sample = {.shortest = INFINITY, .next_shortest = INFINITY};
    int horizon = HORIZONS - 1;
    int farthest = UINT8_MAX;

    for (size_t i = 0; selector->nearest && i < count; i++) {
        if (0 == (comparisons[i].differs & selector->same) && comparisons[i].distance < farthest) {
            farthest = comparisons[i].distance + 1;
        }
    }
    for (const comparison_t *it = comparisons; it < comparisons + count && horizon >= 0; it++) {
        if (0 != (it->differs & selector->same) || it->distance > farthest) {
            continue;
        }
        const bool is_shortest = it->length < sample.shortest;
        const float other = is_shortest ? sample.shortest : it->length;
        sample.next_shortest = other < sample.next_shortest ? other : sample.next_shortest;
        sample.shortest = is_shortest ? it->length : sample.shortest;
        sample.sum += it->length;
        if (++sample.count == horizons[horizon]) {
            experts[horizon--].estimate = estimate_for(&sample);
        }
    }
    for (; horizon >= 0; horizon--) {
        experts[horizon].estimate = estimate_for(&sample);
    }
    for (int i = 0; i < HORIZONS; i++) {
        experts[i].is_guess = sample.count < LEAST_SAMPLE;
    }
}

/* Returns the estimate of the best expert, or of a nearly as good one that is far longer. */
static float best_estimate(const timed_predictor_t *predictor, int round)
{
    const expert_t *experts = predictor->experts;
    const expert_t *best = NULL;
    float to_beat = fminf(TRUSTED_SCORE,
                          FIRST_TRUSTED_SCORE + TRUSTED_SCORE_PER_GAP * (float) predictor->learned);

    for (const expert_t *expert = experts; expert < experts + EXPERTS; expert++) {
        if (expert->scores[round] > to_beat && (0 == round || 0 != expert->estimate)) {
            best = expert;
            to_beat = expert->scores[round];
        }
    }
    if (NULL == best || 0 == best->estimate || (0 == round && best->is_guess)) {
        return 0;
    }
    float estimate = best->estimate;
    to_beat = fmaxf(TRUSTED_SCORE, SHARE_OF_BEST_SCORE * to_beat);
    for (const expert_t *expert = experts; expert < experts + EXPERTS; expert++) {
        if (expert->scores[round] > to_beat && expert->estimate > best->estimate + FAR_LONGER
            && (0 != round || !expert->is_guess)) {
            estimate = expert->estimate;
            to_beat = expert->scores[round];
        }
    }
    return estimate;
}

static void choose(timed_predictor_t *predictor)
{
    comparison_t comparisons[REMEMBERED_GAPS];
    float estimate = 0;

    predictor->context = timed_past_context(&predictor->past);
    /* At the start and after a loss, the place in the pattern is unknown. */
    const size_t count = 0 == predictor->context.gaps[0] ? 0 : compare(predictor, comparisons);
    for (size_t i = 0; i < SELECTORS; i++) {
        make_estimates(&selectors[i], comparisons, count, &predictor->experts[i * HORIZONS]);
    }
    for (predictor->rounds = 0; predictor->rounds < ROUNDS && 0 == estimate; predictor->rounds++) {
        estimate = best_estimate(predictor, predictor->rounds);
    }
    estimate -= MARGIN_PER_MISS * fmaxf(0, predictor->misses - TOLERATED_MISSES);
    predictor->choice = estimate >= least_estimate() ? estimate : 0;
    predictor->has_estimates = true;
}

int64_t timed_predictor_promise(timed_predictor_t *predictor)
{
    if (!predictor->has_estimates) {
        choose(predictor);
    }
    if (0 == predictor->choice || predictor->misses > MISSES_TO_STOP) {
        return 0;
    }
    return (int64_t) expf(predictor->choice);
}

static void score(expert_t *expert, int rounds, float length)
{
    const float gain = 0 == expert->estimate       ? 0
                       : expert->estimate > length ? -MISS_COST
                                                   : expf(2 * (expert->estimate - length));
    for (int round = 0; round < rounds; round++) {
        const bool costs_less = 0 == round && expert->is_guess && gain < 0;
        expert->scores[round]
            = fmaxf(LOWEST_SCORE, SCORE_DECAY * expert->scores[round] + (costs_less ? -1 : gain));
    }
}

void timed_predictor_learn(timed_predictor_t *predictor, int64_t length_ns)
{
    const float length = logf((float) length_ns);

    if (!predictor->has_estimates) {
        choose(predictor);
    }
    for (int i = 0; i < EXPERTS; i++) {
        score(&predictor->experts[i], predictor->rounds, length);
    }
    if (0 != predictor->choice) {
        predictor->misses += (float) (predictor->choice > length) - MISS_RATE;
        predictor->misses = fminf(fmaxf(predictor->misses, 0), MOST_MISSES);
    }
    predictor->past_gaps[predictor->learned++ % REMEMBERED_GAPS]
        = (past_gap_t){.context = predictor->context, .length = length};
    timed_past_add_gap(&predictor->past, length_ns);
    predictor->has_estimates = false;
}

void timed_predictor_break(timed_predictor_t *predictor)
{
    predictor->past = (timed_past_t){.typical_ns = predictor->past.typical_ns,
                                     .weight_ns = predictor->past.weight_ns};
    predictor->has_estimates = false;
}
