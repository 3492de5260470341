#include "gate/context.h"

#include "opal/timed/map.h"
#include "timed.h"

#include <math.h>
#include <string.h>

#define STEPS_PER_OCTAVE 8

/* Lengths that are up to 3/8 of an octave apart, or 30 %, count as the same. */
#define TOLERANCE_STEPS 3

/*
 * A rank that loses its core for a moment leaves a gap that is no part of the program's pattern. So
 * only gaps of at least this share of the typical one are major, and count in the sequence.
 */
#define MAJOR_SHARE (1.0 / 12)
#define TYPICAL_DECAY (1 - 1.0 / 64)

#define LEADER_TIMEOUT_GAPS 8

static uint32_t mix(uint32_t hash, uint32_t value)
{
    return (uint32_t) (timed_hash(timed_hash((uint64_t) hash << 32 | value)) >> 32);
}

void timed_past_add_call(timed_past_t *past, int32_t rank, unsigned call, int32_t peer,
                         uint64_t bytes)
{
    const unsigned size_class = 0 == bytes ? 0 : 64 - (unsigned) __builtin_clzll(bytes);
    const uint32_t hash = mix(mix((uint32_t) rank, (uint32_t) peer), call << 8 | size_class);

    past->context.features[TIMED_PHASE_CALLS] += hash;
    if (0 == past->leader_timeout || rank <= past->leader) {
        past->leader = rank;
        past->leader_timeout = LEADER_TIMEOUT_GAPS;
        past->calls[past->call_count++ % TIMED_CONTEXT_CALLS] = hash;
    }
}

bool timed_past_add_site(timed_past_t *past, int32_t rank, unsigned site, bool late)
{
    /* Each rank numbers its sites for itself. */
    if (0 == site || 0 == past->leader_timeout || rank != past->leader) {
        return false;
    }
    past->sites[1] = past->sites[1] << 16 | past->sites[0] >> 48;
    past->sites[0] = past->sites[0] << 16 | (uint16_t) site;
    if (!late) {
        past->context.site = mix((uint32_t) rank, site);
        past->context.features[TIMED_LAST_SITES]
            = (uint32_t) (timed_hash(timed_hash(past->sites[0]) + past->sites[1]) >> 32);
    }
    return !late;
}

void timed_past_add_gap(timed_past_t *past, int64_t length_ns)
{
    const double length = (double) length_ns;
    uint32_t *features = past->context.features;
    uint8_t *gaps = past->context.gaps;

    past->leader_timeout -= past->leader_timeout > 0;
    if (length >= MAJOR_SHARE * past->typical_ns) {
        memmove(gaps + 1, gaps, TIMED_CONTEXT_GAPS - 1);
        gaps[0] = (uint8_t) fmin(UINT8_MAX,
                                 1.5 + STEPS_PER_OCTAVE * log2(fmax(1, length / TIMED_MIN_GAP_NS)));
        features[TIMED_PHASE_CALLS] = 0;
        features[TIMED_RUN] = gaps[1] >= gaps[0] + STEPS_PER_OCTAVE ? 0 : features[TIMED_RUN] + 1;
    }
    /* A gap's weight is capped, so that one long pause does not make all others minor. */
    const double weight = 0 == past->typical_ns ? length : fmin(length, 4 * past->typical_ns);
    past->weight_ns = TYPICAL_DECAY * past->weight_ns + weight;
    past->typical_ns += (weight - past->typical_ns) * weight / past->weight_ns;
}

timed_context_t timed_past_context(const timed_past_t *past)
{
    timed_context_t context = past->context;
    uint32_t hash = 0;

    for (unsigned back = 1; back <= TIMED_CONTEXT_CALLS; back++) {
        hash = mix(hash, past->calls[(past->call_count - back) % TIMED_CONTEXT_CALLS]);
        context.features[1 == back   ? TIMED_LAST_CALL
                         : back <= 4 ? TIMED_LAST_4_CALLS
                                     : TIMED_LAST_16_CALLS]
            = hash;
    }
    return context;
}

uint32_t timed_context_differences(const timed_context_t *one, const timed_context_t *other,
                                   int *places)
{
    uint8_t differs[TIMED_CONTEXT_GAPS];
    uint64_t words[TIMED_CONTEXT_GAPS / 8];

    /* Without branches this is a few vector instructions, and it runs for each remembered gap. */
    for (int i = 0; i < TIMED_CONTEXT_GAPS; i++) {
        const uint8_t low = one->gaps[i] < other->gaps[i] ? one->gaps[i] : other->gaps[i];
        const uint8_t high = one->gaps[i] < other->gaps[i] ? other->gaps[i] : one->gaps[i];
        differs[i] = (0 != low) & ((uint8_t) (high - low) > TOLERANCE_STEPS);
    }
    /*
     * The first product adds the bytes up in the top one, and the others gather their bits there.
     */
    memcpy(words, differs, sizeof(words));
    *places = (int) ((words[0] + words[1]) * UINT64_C(0x0101010101010101) >> 56);
    uint32_t mask = (uint32_t) (words[0] * UINT64_C(0x0102040810204080) >> 56
                                | words[1] * UINT64_C(0x0102040810204080) >> 56 << 8);
#pragma GCC unroll 8
    for (int feature = 0; feature < TIMED_FEATURES; feature++) {
        mask |= (uint32_t) (one->features[feature] != other->features[feature])
                << (TIMED_CONTEXT_GAPS + feature);
    }
    return mask;
}
