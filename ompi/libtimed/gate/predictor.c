/*
 * Prediction with expert advice, for each call site apart. Of the earlier gaps that followed the
 * site, each expert selects those that are like the one that begins, and estimates a little less
 * than the shortest of them. All estimates are scored when the gap ends, and the promise is that of
 * the expert with the site's best score. A miss is an estimate that was too long. Gaps that follow
 * no known site count as one site's. docs/gaps.md has the reasons and the figures.
 *
 * Lengths are natural logarithms of nanoseconds here, so a margin is a share of the length.
 */
#include "gate/predictor.h"

#include "gate/context.h"
#include "timed.h"

#include <math.h>
#include <stdlib.h>

#define REMEMBERED_GAPS 512
#define REMEMBERED_SITES 32

/* Every gap lasts TIMED_MIN_GAP_NS, so a promise that is not well above that says nothing. */
#define LEAST_PROMISE_NS (2 * TIMED_MIN_GAP_NS)

/* An estimate from a smaller sample is a guess. */
#define LEAST_SAMPLE 2

/* A sample of this size may have one outlier among its gaps, which is 2 % of them. */
#define SAMPLE_WITH_OUTLIER 48

/* So may a smaller one, if that is less than a third as long as any other. */
#define SAMPLE_WITH_STRAY 8
#define STRAY_DISTANCE 1.2F

/* A few gaps show a pattern only if they agree. Each of them allows more spread. */
#define SPREAD_PER_GAP 0.036F
#define LEAST_SPREAD 0.1F

/* An estimate that holds earns the square of the share of the gap that it covered. */
#define MISS_COST 8.0F
#define SCORE_DECAY (1 - 1.0F / 64)
#define LOWEST_SCORE (-6.0F)

/* The score that an expert needs rises with the gaps seen, as do its chances of a lucky run. */
#define FIRST_TRUSTED_SCORE 1.5F
#define TRUSTED_SCORE_PER_GAP 0.07F
#define TRUSTED_SCORE 3.0F

/* So many selectors, the first ones, go by sites alone. */
#define SITE_SELECTORS 2
#define NARROW_SPREAD 0.35F

/* A rare long gap adds little to a score, so an expert who sees it coming needs less. */
#define LONGER 0.05F
#define SHARE_OF_BEST_SCORE 0.6F

/* Promises that break more often than this widen a site's margins, and in the end stop them. */
#define MISS_RATE 0.03F
#define TOLERATED_MISSES 1.0F
#define MARGIN_PER_MISS 0.1F
#define MISSES_TO_STOP 4.0F
#define MOST_MISSES 5.0F

/* How two contexts can differ, as a mask: places in the sequence of gaps, and features. */
#define GAPS(count) ((1U << (count)) - 1)
#define FEATURE(name) (1U << (TIMED_CONTEXT_GAPS + TIMED_##name))

/* Which of a site's earlier gaps an expert goes by. */
typedef struct {
    uint32_t same; /* What must not differ. */
    bool nearest;  /* The whole sequence must be about as much alike as any is. */
} selector_t;

static const selector_t selectors[] = {
    {.same = 0},
    {.same = FEATURE(LAST_SITES)},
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
static const int horizons[] = {48, 16, 5};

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
    float estimate; /* 0 for none. */
    float spread;
    bool is_guess;
} expert_t;

/* How the experts have done after one site. */
typedef struct {
    uint32_t site;
    float misses;    /* Those beyond MISS_RATE. */
    uint64_t gaps;   /* 0 if the entry is free. */
    uint64_t latest; /* The number of its latest gap among all sites'. */
    float scores[ROUNDS][EXPERTS];
} standings_t;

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
    standings_t sites[REMEMBERED_SITES];

    bool has_estimates; /* They, and what follows, are for the present context. */
    timed_context_t context;
    expert_t experts[EXPERTS];
    standings_t standings; /* A copy, until the gap is over. */
    int rounds;            /* Those that it took. */
    float choice;          /* The best expert's estimate less the margin for misses, or 0. */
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

void timed_predictor_note_site(timed_predictor_t *predictor, int32_t rank, unsigned site, bool late)
{
    if (timed_past_add_site(&predictor->past, rank, site, late)) {
        predictor->has_estimates = false;
    }
}

/* Returns the present site's entry, or else the one that has been unused longest. */
static standings_t *entry_for_site(timed_predictor_t *predictor)
{
    standings_t *oldest = predictor->sites;

    for (standings_t *it = predictor->sites; it < predictor->sites + REMEMBERED_SITES; it++) {
        if (0 != it->gaps && it->site == predictor->context.site) {
            return it;
        }
        oldest = it->latest < oldest->latest ? it : oldest;
    }
    return oldest;
}

static void take_standings(timed_predictor_t *predictor)
{
    const standings_t *entry = entry_for_site(predictor);
    const uint32_t site = predictor->context.site;

    predictor->standings
        = 0 != entry->gaps && site == entry->site ? *entry : (standings_t){.site = site};
}

/* Fills in the comparisons with the site's gaps, latest first, and returns their number. */
static size_t compare(const timed_predictor_t *predictor, comparison_t *comparisons)
{
    const size_t count
        = predictor->learned < REMEMBERED_GAPS ? predictor->learned : REMEMBERED_GAPS;
    size_t found = 0;

    for (size_t i = 0; i < count; i++) {
        const past_gap_t *past_gap
            = &predictor->past_gaps[(predictor->learned - 1 - i) % REMEMBERED_GAPS];
        if (past_gap->context.site != predictor->context.site) {
            continue;
        }
        comparison_t *it = &comparisons[found++];

        it->length = past_gap->length;
        it->differs
            = timed_context_differences(&past_gap->context, &predictor->context, &it->distance);
        /* An empty sequence differs from none, but must not count as the nearest. */
        if (0 == past_gap->context.gaps[0]) {
            it->differs |= GAPS(TIMED_CONTEXT_GAPS);
            it->distance = UINT8_MAX;
        }
    }
    return found;
}

static float least_estimate(void)
{
    return logf(LEAST_PROMISE_NS);
}

static void estimate_from(const sample_t *sample, expert_t *expert)
{
    const float count = (float) sample->count;
    const bool has_outlier = count >= SAMPLE_WITH_OUTLIER
                             || (count >= SAMPLE_WITH_STRAY
                                 && sample->next_shortest - sample->shortest > STRAY_DISTANCE);
    const float low = has_outlier ? sample->next_shortest : sample->shortest;
    const float sum = has_outlier ? sample->sum - sample->shortest + low : sample->sum;
    const float spread = fmaxf(0, sum / fmaxf(1, count) - low);

    *expert = (expert_t){.spread = spread};
    if (0 == sample->count || spread > LEAST_SPREAD + SPREAD_PER_GAP * count) {
        return;
    }
    /*
     * A small sample has yet to show its shortest gap, and its spread too unless it has next to
     * none. A wide one may have no floor at all.
     */
    const float unseen = fminf(0.8F, 0.2F + 40 * spread) + 3.4F * spread;
    const float margin = 0.002F + unseen / count + 0.3F * spread * spread;
    const float estimate = low - margin;
    expert->estimate = estimate >= least_estimate() ? estimate : 0;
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
            estimate_from(&sample, &experts[horizon--]);
        }
    }
    for (; horizon >= 0; horizon--) {
        estimate_from(&sample, &experts[horizon]);
    }
    for (int i = 0; i < HORIZONS; i++) {
        experts[i].is_guess = sample.count < LEAST_SAMPLE;
    }
}

/* Returns the estimate of the best expert, or of a nearly as good one that is longer. */
static float best_estimate(const timed_predictor_t *predictor, int round)
{
    const expert_t *experts = predictor->experts;
    const float *scores = predictor->standings.scores[round];
    const expert_t *best = NULL;
    float to_beat
        = fminf(TRUSTED_SCORE,
                FIRST_TRUSTED_SCORE + TRUSTED_SCORE_PER_GAP * (float) predictor->standings.gaps);

    for (const expert_t *expert = experts; expert < experts + EXPERTS; expert++) {
        if (scores[expert - experts] > to_beat && (0 == round || 0 != expert->estimate)) {
            best = expert;
            to_beat = scores[expert - experts];
        }
    }
    if (NULL == best || 0 == best->estimate || (0 == round && best->is_guess)) {
        return 0;
    }
    float estimate = best->estimate;
    to_beat = fmaxf(TRUSTED_SCORE, SHARE_OF_BEST_SCORE * to_beat);
    for (const expert_t *expert = experts; expert < experts + EXPERTS; expert++) {
        if (scores[expert - experts] > to_beat && expert->estimate > best->estimate + LONGER
            && (0 != round || !expert->is_guess)) {
            estimate = expert->estimate;
            to_beat = scores[expert - experts];
        }
    }
    return estimate;
}

/*
 * A site is a strong cue, and one miss sets back all of its experts at once. So while none is
 * trusted, those that go by sites alone are heard, if all the gaps that they remember are alike.
 */
static float estimate_by_site(const timed_predictor_t *predictor)
{
    for (size_t i = 0; 0 != predictor->context.site && i < SITE_SELECTORS; i++) {
        const expert_t *expert = &predictor->experts[i * HORIZONS];
        if (0 != expert->estimate && !expert->is_guess && expert->spread < NARROW_SPREAD) {
            return expert->estimate;
        }
    }
    return 0;
}

static void choose(timed_predictor_t *predictor)
{
    comparison_t comparisons[REMEMBERED_GAPS];
    float estimate = 0;

    predictor->context = timed_past_context(&predictor->past);
    take_standings(predictor);
    /* At the start and after a loss, the place in the pattern is unknown. */
    const size_t count = 0 == predictor->context.gaps[0] ? 0 : compare(predictor, comparisons);
    for (size_t i = 0; i < SELECTORS; i++) {
        make_estimates(&selectors[i], comparisons, count, &predictor->experts[i * HORIZONS]);
    }
    for (predictor->rounds = 0; predictor->rounds < ROUNDS && 0 == estimate; predictor->rounds++) {
        estimate = best_estimate(predictor, predictor->rounds);
    }
    estimate = 0 != estimate ? estimate : estimate_by_site(predictor);
    estimate -= MARGIN_PER_MISS * fmaxf(0, predictor->standings.misses - TOLERATED_MISSES);
    predictor->choice = estimate >= least_estimate() ? estimate : 0;
    predictor->has_estimates = true;
}

int64_t timed_predictor_promise(timed_predictor_t *predictor)
{
    if (!predictor->has_estimates) {
        choose(predictor);
    }
    if (0 == predictor->choice || predictor->standings.misses > MISSES_TO_STOP) {
        return 0;
    }
    return (int64_t) expf(predictor->choice);
}

static void score(timed_predictor_t *predictor, int index, float length)
{
    const expert_t *expert = &predictor->experts[index];
    const float gain = 0 == expert->estimate       ? 0
                       : expert->estimate > length ? -MISS_COST
                                                   : expf(2 * (expert->estimate - length));
    for (int round = 0; round < predictor->rounds; round++) {
        const bool costs_less = 0 == round && expert->is_guess && gain < 0;
        float *total = &predictor->standings.scores[round][index];
        *total = fmaxf(LOWEST_SCORE, SCORE_DECAY * *total + (costs_less ? -1 : gain));
    }
}

void timed_predictor_learn(timed_predictor_t *predictor, int64_t length_ns)
{
    const float length = logf((float) length_ns);

    if (!predictor->has_estimates) {
        choose(predictor);
    }
    for (int i = 0; i < EXPERTS; i++) {
        score(predictor, i, length);
    }
    if (0 != predictor->choice) {
        predictor->standings.misses += (float) (predictor->choice > length) - MISS_RATE;
        predictor->standings.misses = fminf(fmaxf(predictor->standings.misses, 0), MOST_MISSES);
    }
    predictor->past_gaps[predictor->learned++ % REMEMBERED_GAPS]
        = (past_gap_t){.context = predictor->context, .length = length};
    predictor->standings.gaps++;
    predictor->standings.latest = predictor->learned;
    *entry_for_site(predictor) = predictor->standings;
    timed_past_add_gap(&predictor->past, length_ns);
    predictor->has_estimates = false;
}

void timed_predictor_break(timed_predictor_t *predictor)
{
    predictor->past = (timed_past_t){.typical_ns = predictor->past.typical_ns,
                                     .weight_ns = predictor->past.weight_ns};
    predictor->has_estimates = false;
}
