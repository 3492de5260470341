#include "opal/timed/codec.h"

#include "opal/timed/map.h"
#include "opal/timed/ring.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    CHANGES,
    HIGH,
    LOW,
};

/* The first stream begins with this. */
typedef struct {
    uint16_t changes_bytes;
    uint16_t high_bytes;
    uint16_t slot_count;
    int64_t start_ns; /* What the history holds at first. */
} __attribute__((packed)) prefix_t;

/* A record is its slot, and a byte that counts its changes and may have this flag. */
#define SAME_INSTANT 0x80

/* A change is a byte: one of these, and an operand in the low four bits. */
enum {
    ADD = 0x00,     /* Adds the next four bytes to that lane. */
    COPY = 0x10,    /* Sets that lane to another, of any slot, which the next two bytes name. */
    SET = 0x20,     /* Sets that lane to a number. */
    SAME_AS = 0x30, /* Sets the first word of the body to the instant that many records back. */
    NEAR = 0x40,    /* ... plus a number. */
    OPERAND = 0x0f,
};

/* A number is a high byte and a low one. These two high bytes stand for 3 and 8 low ones. */
enum {
    MEDIUM = 0xfe,
    LARGE = 0xff,
    BIAS = 16 << 8, /* Records are not quite in the order of their instants. */
};

#define LANE(field) (offsetof(timed_record_t, field) / sizeof(uint32_t))

/* The most that the encoder makes of a record, and the most that any takes from one stream. */
#define MAX_ENCODED_BYTES 80
#define MAX_DECODED_BYTES 128

typedef struct {
    uint8_t *changes;
    uint8_t *high;
    uint8_t *low;
} output_t;

void timed_encoder_reset(timed_encoder_t *encoder)
{
    memset(encoder, 0, offsetof(timed_encoder_t, slots));
    encoder->used[CHANGES] = sizeof(prefix_t);
}

size_t timed_encoder_room(const timed_encoder_t *encoder)
{
    const size_t used = encoder->used[CHANGES] + encoder->used[HIGH] + encoder->used[LOW];
    return MIN((TIMED_BLOCK_BYTES - used) / MAX_ENCODED_BYTES,
               TIMED_BLOCK_RECORDS - encoder->count);
}

static inline void put_number(output_t *out, uint64_t number)
{
    const uint64_t biased = number + BIAS;

    if (__builtin_expect(biased < MEDIUM << 8, 1)) {
        *out->high++ = (uint8_t) (biased >> 8);
        *out->low++ = (uint8_t) biased;
        return;
    }
    const bool medium = number + (1 << 23) < 1 << 24;
    *out->high++ = medium ? MEDIUM : LARGE;
    memcpy(out->low, &number, sizeof(number));
    out->low += medium ? 3 : sizeof(number);
}

/* Records that agree in these are likely to agree in most else. */
static inline timed_codec_slot_t *choose_slot(timed_encoder_t *encoder,
                                              const timed_codec_slot_t *next)
{
    const uint8_t type = next->record.type;
    uint64_t key;

    memcpy(&key, &next->record.type, sizeof(key));
    if (TIMED_RECORD_FRAGMENT == type || TIMED_RECORD_CALL == type) {
        key += (uint64_t) (uint16_t) next->lanes[LANE(call.call)] << 44;
    } else if (TIMED_RECORD_RNDV_HEADER == type) {
        const timed_record_rndv_t *rndv = &next->record.rndv;
        key += timed_hash((uint64_t) rndv->send_request << 32 | rndv->transfer);
    }
    const size_t hash = timed_hash(key) >> 54;
    if (__builtin_expect(0 == encoder->slot_of[hash], 0)) {
        if (encoder->slot_count < TIMED_CODEC_SLOTS) {
            memset(&encoder->slots[encoder->slot_count++], 0, sizeof(timed_codec_slot_t));
            encoder->slot_of[hash] = (uint16_t) encoder->slot_count;
        } else {
            encoder->slot_of[hash] = hash % TIMED_CODEC_SLOTS + 1;
        }
    }
    return &encoder->slots[encoder->slot_of[hash] - 1];
}

/* Codes when a call began, from the latest record before that. */
static inline void put_instant(const timed_encoder_t *encoder, size_t position, output_t *out,
                               uint64_t instant_ns)
{
    size_t back = 1;
    uint64_t after_ns;

    while ((int64_t) (after_ns
                      = instant_ns - encoder->history[(position - back) % TIMED_CODEC_HISTORY])
               < 0
           && back < OPERAND) {
        back++;
    }
    *out->changes++ = (uint8_t) ((0 == after_ns ? SAME_AS : NEAR) | back);
    if (0 != after_ns) {
        put_number(out, after_ns);
    }
}

static inline void put_duration(output_t *out, timed_codec_slot_t *slot,
                                const timed_codec_slot_t *next, size_t lane)
{
    *out->changes++ = (uint8_t) (SET | lane);
    put_number(out, next->lanes[lane]);
    slot->lanes[lane] = next->lanes[lane];
}

/* Codes the instants and durations in a body, and returns how many changes that took. */
static inline unsigned put_times(const timed_encoder_t *encoder, size_t position, output_t *out,
                                 timed_codec_slot_t *slot, const timed_codec_slot_t *next)
{
    const uint8_t type = next->record.type;

    if (TIMED_RECORD_FRAGMENT == type && 0 != next->record.fragment.took_ns) {
        put_duration(out, slot, next, LANE(fragment.took_ns));
        return 1;
    }
    if (0 == next->record.words[0]
        || (TIMED_RECORD_CALL != type && TIMED_RECORD_SPIN != type
            && TIMED_RECORD_OUTCOME != type)) {
        return 0;
    }
    put_instant(encoder, position, out, next->record.words[0]);
    slot->record.words[0] = next->record.words[0];
    if (TIMED_RECORD_SPIN != type) {
        return 1;
    }
    put_duration(out, slot, next, LANE(spin.inside_ns));
    return 2;
}

/* A message's size and addresses are in several records, and the rest can point to the first. */
static inline void put_lane(timed_encoder_t *encoder, output_t *out, timed_codec_slot_t *slot,
                            size_t lane, uint32_t value)
{
    const uint32_t difference = value - slot->lanes[lane];
    uint16_t *place = &encoder->place_of[value * UINT32_C(0x9e3779b1) >> 22];

    /* Counters and small values would match by chance, and so make the changes irregular. */
    if (difference > 1 && value > UINT8_MAX
        && value == encoder->slots[*place / TIMED_CODEC_LANES].lanes[*place % TIMED_CODEC_LANES]) {
        *out->changes = (uint8_t) (COPY | lane);
        memcpy(out->changes + 1, place, sizeof(*place));
        out->changes += 1 + sizeof(*place);
    } else {
        *out->changes = (uint8_t) (ADD | lane);
        memcpy(out->changes + 1, &difference, sizeof(difference));
        out->changes += 1 + sizeof(difference);
    }
    *place = (uint16_t) ((size_t) (slot - encoder->slots) * TIMED_CODEC_LANES + lane);
    slot->lanes[lane] = value;
}

static inline unsigned put_lanes(timed_encoder_t *encoder, output_t *out, timed_codec_slot_t *slot,
                                 const timed_codec_slot_t *next)
{
    unsigned count = 0;

#pragma GCC unroll 8
    for (size_t pair = LANE(type) / 2; pair < TIMED_CODEC_LANES / 2; pair++) {
        const uint64_t differs = next->pairs[pair] ^ slot->pairs[pair];
        if (LANE(time_ns) / 2 == pair || __builtin_expect(0 == differs, 1)) {
            continue;
        }
        if (0 != (uint32_t) differs) {
            put_lane(encoder, out, slot, 2 * pair, next->lanes[2 * pair]);
            count++;
        }
        if (0 != differs >> 32) {
            put_lane(encoder, out, slot, 2 * pair + 1, next->lanes[2 * pair + 1]);
            count++;
        }
    }
    return count;
}

static __attribute__((flatten)) void encode(timed_encoder_t *encoder,
                                            const timed_record_t *restrict records, size_t count)
{
    output_t out = {encoder->streams[CHANGES] + encoder->used[CHANGES],
                    encoder->streams[HIGH] + encoder->used[HIGH],
                    encoder->streams[LOW] + encoder->used[LOW]};
    size_t position = encoder->count;

    for (const timed_record_t *record = records; record < records + count; record++, position++) {
        const timed_codec_slot_t *next = (const timed_codec_slot_t *) record;
        timed_codec_slot_t *slot = choose_slot(encoder, next);
        uint8_t *start = out.changes;
        const uint64_t step_ns
            = (uint64_t) record->time_ns - encoder->history[(position - 1) % TIMED_CODEC_HISTORY];

        if (0 != step_ns) {
            put_number(&out, step_ns);
        }
        encoder->history[position % TIMED_CODEC_HISTORY] = (uint64_t) record->time_ns;
        out.changes += 2;
        const unsigned times = put_times(encoder, position, &out, slot, next);
        start[0] = (uint8_t) (slot - encoder->slots);
        start[1] = (uint8_t) (times + put_lanes(encoder, &out, slot, next)
                              + (0 == step_ns ? SAME_INSTANT : 0));
    }
    encoder->count = position;
    encoder->used[CHANGES] = (size_t) (out.changes - encoder->streams[CHANGES]);
    encoder->used[HIGH] = (size_t) (out.high - encoder->streams[HIGH]);
    encoder->used[LOW] = (size_t) (out.low - encoder->streams[LOW]);
}

size_t timed_encoder_add(timed_encoder_t *encoder, const timed_record_t *records, size_t count)
{
    size_t done = 0;

    if (0 == encoder->count && count > 0) {
        ((prefix_t *) encoder->streams[CHANGES])->start_ns = records->time_ns;
        for (size_t i = 0; i < TIMED_CODEC_HISTORY; i++) {
            encoder->history[i] = (uint64_t) records->time_ns;
        }
    }
    for (size_t some; 0 != (some = MIN(count - done, timed_encoder_room(encoder))); done += some) {
        encode(encoder, records + done, some);
    }
    return done;
}

void timed_encoder_finish(timed_encoder_t *encoder, struct iovec parts[TIMED_CODEC_STREAMS])
{
    prefix_t *prefix = (prefix_t *) encoder->streams[CHANGES];

    prefix->changes_bytes = (uint16_t) (encoder->used[CHANGES] - sizeof(*prefix));
    prefix->high_bytes = (uint16_t) encoder->used[HIGH];
    prefix->slot_count = (uint16_t) encoder->slot_count;
    for (int i = 0; i < TIMED_CODEC_STREAMS; i++) {
        parts[i] = (struct iovec){encoder->streams[i], encoder->used[i]};
    }
}

int timed_decoder_start(timed_decoder_t *decoder, const uint8_t *bytes, size_t length, size_t count,
                        uint64_t index)
{
    prefix_t prefix;
    size_t slots = 1;

    memcpy(&prefix, bytes, sizeof(prefix));
    decoder->left = 0;
    if (length < sizeof(prefix) + prefix.changes_bytes + prefix.high_bytes
        || prefix.slot_count > TIMED_CODEC_SLOTS || count > TIMED_BLOCK_RECORDS) {
        return -EBADMSG;
    }
    while (slots < prefix.slot_count) {
        slots *= 2;
    }
    free(decoder->slots);
    if (NULL == (decoder->slots = calloc(slots, sizeof(*decoder->slots)))) {
        return -ENOMEM;
    }
    decoder->lane_mask = slots * TIMED_CODEC_LANES - 1;
    decoder->at[CHANGES] = bytes + sizeof(prefix);
    decoder->at[HIGH] = decoder->ends[CHANGES] = decoder->at[CHANGES] + prefix.changes_bytes;
    decoder->at[LOW] = decoder->ends[HIGH] = decoder->at[HIGH] + prefix.high_bytes;
    decoder->ends[LOW] = bytes + length;
    for (size_t i = 0; i < TIMED_CODEC_HISTORY; i++) {
        decoder->history[i] = (uint64_t) prefix.start_ns;
    }
    decoder->position = 0;
    decoder->index = index;
    decoder->left = count;
    return 0;
}

static inline uint64_t take_number(const uint8_t **high, const uint8_t **low)
{
    const uint64_t first = *(*high)++;
    uint64_t number;

    if (__builtin_expect(first < MEDIUM, 1)) {
        return (first << 8) + *(*low)++ - BIAS;
    }
    memcpy(&number, *low, sizeof(number));
    *low += MEDIUM == first ? 3 : sizeof(number);
    return MEDIUM == first ? (uint64_t) ((int64_t) (number << 40) >> 40) : number;
}

/*
 * It checks no bounds, and takes at most MAX_DECODED_BYTES from a stream for each record. A change
 * goes to the slot and to its copy, as copying what was just stored in part would stall the CPU.
 */
static void decode(timed_decoder_t *restrict decoder, timed_record_t *restrict records,
                   size_t count)
{
    const uint8_t *changes = decoder->at[CHANGES];
    const uint8_t *high = decoder->at[HIGH];
    const uint8_t *low = decoder->at[LOW];
    char *const slots = (char *) decoder->slots;
    const size_t lane_mask = decoder->lane_mask;
    size_t position = decoder->position;
    uint64_t commit = timed_commit_word(decoder->index, TIMED_SLOT_READY);
    uint64_t time_ns = decoder->history[(position - 1) % TIMED_CODEC_HISTORY];
    timed_codec_slot_t *out = (timed_codec_slot_t *) records;

    for (const size_t end = position + count; position != end; position++, out++) {
        const size_t first_lane = (size_t) changes[0] * TIMED_CODEC_LANES & lane_mask;
        timed_codec_slot_t *slot = (timed_codec_slot_t *) (slots + first_lane * sizeof(uint32_t));
        const unsigned counted = changes[1];

        changes += 2;
        *out = *slot;
        if (__builtin_expect(counted < SAME_INSTANT, 1)) {
            time_ns += take_number(&high, &low);
        }
        decoder->history[position % TIMED_CODEC_HISTORY] = time_ns;
        for (unsigned left = counted & OPERAND; left > 0; left--) {
            const size_t change = *changes;
            uint32_t value;
            uint16_t place;
            if (change < COPY) {
                memcpy(&value, changes + 1, sizeof(value));
                changes += 1 + sizeof(value);
                out->lanes[change] = slot->lanes[change] += value;
            } else if (change >= SAME_AS) {
                changes++;
                out->record.words[0] = slot->record.words[0]
                    = decoder->history[(position - change) % TIMED_CODEC_HISTORY]
                      + (change < NEAR ? 0 : take_number(&high, &low));
            } else if (change >= SET) {
                changes++;
                out->lanes[change - SET] = slot->lanes[change - SET]
                    = (uint32_t) take_number(&high, &low);
            } else {
                memcpy(&place, changes + 1, sizeof(place));
                changes += 1 + sizeof(place);
                memcpy(&value, slots + (place & lane_mask) * sizeof(value), sizeof(value));
                out->lanes[change - COPY] = slot->lanes[change - COPY] = value;
            }
        }
        out->record.commit = commit;
        out->record.time_ns = (int64_t) time_ns;
        commit += timed_commit_word(0, TIMED_SLOT_READY);
    }
    decoder->at[CHANGES] = changes;
    decoder->at[HIGH] = high;
    decoder->at[LOW] = low;
    decoder->position = position;
    decoder->index += count;
    decoder->left -= count;
}

/* No stream may be overrun, and the last record must use them all up. */
static bool is_sound(const timed_decoder_t *decoder)
{
    for (int i = 0; i < TIMED_CODEC_STREAMS; i++) {
        if (0 == decoder->left ? decoder->at[i] != decoder->ends[i]
                               : decoder->at[i] > decoder->ends[i]) {
            return false;
        }
    }
    return true;
}

ssize_t timed_decoder_read(timed_decoder_t *decoder, timed_record_t *records, size_t max)
{
    const size_t count = MIN(max, decoder->left);

    for (size_t done = 0, some; done < count; done += some) {
        /* The last stream is the nearest to the end of the padding. */
        const size_t bytes = (size_t) (decoder->ends[LOW] - decoder->at[LOW]) + TIMED_CODEC_PADDING;
        some = MIN(count - done, bytes / MAX_DECODED_BYTES);
        decode(decoder, records + done, some);
        if (!is_sound(decoder)) {
            decoder->left = 0;
            return -EBADMSG;
        }
    }
    return (ssize_t) count;
}

void timed_decoder_clear(timed_decoder_t *decoder)
{
    free(decoder->slots);
    *decoder = (timed_decoder_t){0};
}
