/*
 * Each expert has its own idea of which earlier gaps are like the one that begins, and bids a
 * little less than the shortest of them. All bids are scored when the gap ends, and the promise is
 * the bid of the expert with the best record. docs/gaps.md has the reasons and the figures.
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

/* A bid from a smaller sample is a guess. */
#define SOUND_SAMPLE 4

/* A sample of this size may have one stray among its gaps, which is 2 % of them. */
#define SAMPLE_WITH_STRAY 48

/* A few gaps show a pattern only if they agree. This is the spread that each of them allows. */
#define SPREAD_PER_GAP 0.04F

/* A bid that holds earns the square of the share of the gap that it covered. */
#define BREACH_COST 10.0F
#define SCORE_DECAY (1 - 1.0F / 64)
#define LOWEST_SCORE (-6.0F)

/* Luck has more chances as time passes, so the score that earns trust starts low and rises. */
#define FIRST_TRUSTED_SCORE 1.3F
#define TRUSTED_SCORE_PER_GAP 0.1F
#define TRUSTED_SCORE 3.0F

/* A rare long gap adds little to a score, so an expert who sees it coming needs only half. */
#define FAR_LONGER 0.4F
#define SHARE_OF_BEST_SCORE 0.5F

/* Promises that break more often than this widen every margin, and in the end stop promises. */
#define BREACH_RATE 0.03F
#define FORGIVEN_BREACHES 1.0F
#define MARGIN_PER_BREACH 0.1F
#define SILENCING_BREACHES 3.0F
#define MOST_BREACHES 4.0F

/* Ways in which two contexts can differ, as a mask: places in the sequence of gaps, and views. */
#define GAPS(count) ((1U << (count)) - 1)
#define VIEW(name) (1U << (TIMED_CONTEXT_GAPS + TIMED_##name))

/* Which earlier gaps an expert goes by. */
typedef struct {
    uint32_t same; /* What must not differ. */
    bool nearest;  /* The whole sequence must be about as much alike as any is. */
} likeness_t;

static const likeness_t likenesses[] = {
    {.same = 0},
    {.same = VIEW(LAST_CALL)},
    {.same = VIEW(LAST_4_CALLS)},
    {.same = VIEW(LAST_16_CALLS)},
    {.same = VIEW(PHASE_CALLS)},
    {.same = VIEW(LAST_4_CALLS) | GAPS(1)},
    {.same = VIEW(PHASE_CALLS) | GAPS(1)},
    {.same = VIEW(PHASE_CALLS) | GAPS(3)},
    {.same = VIEW(PHASE_CALLS), .nearest = true},
    {.same = VIEW(PHASE_CALLS) | VIEW(RUN)},
    {.same = GAPS(2)},
    {.nearest = true},
};

/* How many of the latest such gaps it takes. Few follow a change, and many show the rare ones. */
static const int horizons[] = {64, 16, 4};

enum {
    LIKENESSES = sizeof(likenesses) / sizeof(likenesses[0]),
    HORIZONS = sizeof(horizons) / sizeof(horizons[0]),
    EXPERTS = LIKENESSES * HORIZONS,
    /*
     * A gap that the best expert can at most guess at is an unusual one, and success with the usual
     * ones says little about it. So it goes to a second round, which keeps scores of its own.
     */
    ROUNDS = 2,
};

typedef struct {
    float scores[ROUNDS];
    float bid; /* 0 for none. */
    bool is_guess;
} expert_t;

typedef struct {
    timed_context_t context;
    float length;
} memory_t;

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
    memory_t memories[REMEMBERED_GAPS]; /* A ring. */
    uint64_t learned;
    expert_t experts[EXPERTS];
    float breaches; /* Those beyond BREACH_RATE. */

    bool has_bids; /* They, and what follows, are for the present context. */
    timed_context_t context;
    int rounds;   /* Those that it took. */
    float choice; /* The best expert's bid less the margin for breaches, or 0. */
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
    predictor->has_bids = false;
}

/* Fills in the comparisons, latest first, and returns their number. */
static size_t compare(const timed_predictor_t *predictor, comparison_t *comparisons)
{
    const size_t count
        = predictor->learned < REMEMBERED_GAPS ? predictor->learned : REMEMBERED_GAPS;

    for (size_t i = 0; i < count; i++) {
        const memory_t *memory
            = &predictor->memories[(predictor->learned - 1 - i) % REMEMBERED_GAPS];
        comparison_t *it = &comparisons[i];

        it->length = memory->length;
        it->differs
            = timed_context_differences(&memory->context, &predictor->context, &it->distance);
        /* A sequence that is too short to compare is not thereby the nearest. */
        if (0 == memory->context.gaps[0]) {
            it->differs |= GAPS(TIMED_CONTEXT_GAPS);
            it->distance = UINT8_MAX;
        }
    }
    return count;
}

static float least_bid(void)
{
    return logf(LEAST_PROMISE_NS);
}

static float bid_for(const sample_t *sample)
{
    const float count = (float) sample->count;
    const float low = count >= SAMPLE_WITH_STRAY ? sample->next_shortest : sample->shortest;
    const float spread = fmaxf(0, sample->sum / fmaxf(1, count) - low);

    if (0 == sample->count || spread > SPREAD_PER_GAP * count) {
        return 0;
    }
    /* A small sample has yet to show its shortest gap, and a wide one may have no floor at all. */
    const float margin = 0.005F + (0.2F + 4 * spread) / count + 0.4F * spread * spread;
    const float bid = low - margin;
    return bid >= least_bid() ? bid : 0;
}

static void make_bids(const likeness_t *likeness, const comparison_t *comparisons, size_t count,
                      expert_t experts[HORIZONS])
{
    sample_t sample = {.shortest = INFINITY, .next_shortest = INFINITY};
    int horizon = HORIZONS - 1;
    int farthest = UINT8_MAX;

    for (size_t i = 0; likeness->nearest && i < count; i++) {
        if (0 == (comparisons[i].differs & likeness->same) && comparisons[i].distance < farthest) {
            farthest = comparisons[i].distance + 1;
        }
    }
    for (const comparison_t *it = comparisons; it < comparisons + count && horizon >= 0; it++) {
        if (0 != (it->differs & likeness->same) || it->distance > farthest) {
            continue;
        }
        const bool is_shortest = it->length < sample.shortest;
        const float other = is_shortest ? sample.shortest : it->length;
        sample.next_shortest = other < sample.next_shortest ? other : sample.next_shortest;
        sample.shortest = is_shortest ? it->length : sample.shortest;
        sample.sum += it->length;
        if (++sample.count == horizons[horizon]) {
            experts[horizon--].bid = bid_for(&sample);
        }
    }
    for (; horizon >= 0; horizon--) {
        experts[horizon].bid = bid_for(&sample);
    }
    for (int i = 0; i < HORIZONS; i++) {
        experts[i].is_guess = sample.count < SOUND_SAMPLE;
    }
}

/* Returns the bid of the best expert, or of a nearly as good one that expects a far longer gap. */
static float best_bid(const timed_predictor_t *predictor, int round)
{
    const expert_t *experts = predictor->experts;
    const expert_t *best = NULL;
    float to_beat = fminf(TRUSTED_SCORE,
                          FIRST_TRUSTED_SCORE + TRUSTED_SCORE_PER_GAP * (float) predictor->learned);

    for (const expert_t *expert = experts; expert < experts + EXPERTS; expert++) {
        if (expert->scores[round] > to_beat && (0 == round || 0 != expert->bid)) {
            best = expert;
            to_beat = expert->scores[round];
        }
    }
    if (NULL == best || 0 == best->bid || (0 == round && best->is_guess)) {
        return 0;
    }
    float bid = best->bid;
    to_beat = fmaxf(TRUSTED_SCORE, SHARE_OF_BEST_SCORE * to_beat);
    for (const expert_t *expert = experts; expert < experts + EXPERTS; expert++) {
        if (expert->scores[round] > to_beat && expert->bid > best->bid + FAR_LONGER
            && (0 != round || !expert->is_guess)) {
            bid = expert->bid;
            to_beat = expert->scores[round];
        }
    }
    return bid;
}

static void choose(timed_predictor_t *predictor)
{
    comparison_t comparisons[REMEMBERED_GAPS];
    float bid = 0;

    predictor->context = timed_past_context(&predictor->past);
    /* At the start and after a loss, the place in the rhythm is unknown. */
    const size_t count = 0 == predictor->context.gaps[0] ? 0 : compare(predictor, comparisons);
    for (size_t i = 0; i < LIKENESSES; i++) {
        make_bids(&likenesses[i], comparisons, count, &predictor->experts[i * HORIZONS]);
    }
    for (predictor->rounds = 0; predictor->rounds < ROUNDS && 0 == bid; predictor->rounds++) {
        bid = best_bid(predictor, predictor->rounds);
    }
    bid -= MARGIN_PER_BREACH * fmaxf(0, predictor->breaches - FORGIVEN_BREACHES);
    predictor->choice = bid >= least_bid() ? bid : 0;
    predictor->has_bids = true;
}

int64_t timed_predictor_promise(timed_predictor_t *predictor)
{
    if (!predictor->has_bids) {
        choose(predictor);
    }
    if (0 == predictor->choice || predictor->breaches > SILENCING_BREACHES) {
        return 0;
    }
    return (int64_t) expf(predictor->choice);
}

static void score(expert_t *expert, int rounds, float length)
{
    const float gain = 0 == expert->bid       ? 0
                       : expert->bid > length ? -BREACH_COST
                                              : expf(2 * (expert->bid - length));
    for (int round = 0; round < rounds; round++) {
        const bool is_excused = 0 == round && expert->is_guess && gain < 0;
        expert->scores[round]
            = fmaxf(LOWEST_SCORE, SCORE_DECAY * expert->scores[round] + (is_excused ? -1 : gain));
    }
}

void timed_predictor_learn(timed_predictor_t *predictor, int64_t length_ns)
{
    const float length = logf((float) length_ns);

    if (!predictor->has_bids) {
        choose(predictor);
    }
    for (int i = 0; i < EXPERTS; i++) {
        score(&predictor->experts[i], predictor->rounds, length);
    }
    if (0 != predictor->choice) {
        predictor->breaches += (float) (predictor->choice > length) - BREACH_RATE;
        predictor->breaches = fminf(fmaxf(predictor->breaches, 0), MOST_BREACHES);
    }
    predictor->memories[predictor->learned++ % REMEMBERED_GAPS]
        = (memory_t){.context = predictor->context, .length = length};
    timed_past_add_gap(&predictor->past, length_ns);
    predictor->has_bids = false;
}

void timed_predictor_break(timed_predictor_t *predictor)
{
    predictor->past = (timed_past_t){.typical_ns = predictor->past.typical_ns,
                                     .weight_ns = predictor->past.weight_ns};
    predictor->has_bids = false;
}
