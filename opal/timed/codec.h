/*
 * Turns records into three streams of bytes that compress well, and back, without loss.
 *
 * Each record is coded as the changes to a slot, which holds the last record like it. A program
 * repeats itself, so its changes do too. Instants do not repeat, and their differences go apart:
 * the high bytes, which are few and unevenly spread, and the low ones, which are noise. Only the
 * encoder looks at a record's type, and only to choose among equivalent codes. docs/format.md has
 * the layout.
 */
#ifndef TIMED_CODEC_H
#define TIMED_CODEC_H

#include "opal/timed/record.h"

#include <stddef.h>
#include <sys/types.h>
#include <sys/uio.h>

/* What one block can hold, and so the most that it can expand to. */
#define TIMED_BLOCK_BYTES 32768
#define TIMED_BLOCK_RECORDS 4096

#define TIMED_CODEC_STREAMS 3
#define TIMED_CODEC_SLOTS 256
#define TIMED_CODEC_LANES 16
#define TIMED_CODEC_HISTORY 16

/* The decoder may read this far past the end of its input, and then reports an error. */
#define TIMED_CODEC_PADDING 2304

typedef union {
    timed_record_t record;
    uint32_t lanes[TIMED_CODEC_LANES];
    uint64_t pairs[TIMED_CODEC_LANES / 2];
} timed_codec_slot_t;

typedef struct {
    size_t count;
    size_t used[TIMED_CODEC_STREAMS];
    size_t slot_count;
    uint64_t history[TIMED_CODEC_HISTORY]; /* The latest records' instants. */
    uint16_t slot_of[1024];                /* By a record's hash: its slot plus 1. */
    uint16_t place_of[1024];               /* By a value's hash: the last lane that was given it. */
    timed_codec_slot_t slots[TIMED_CODEC_SLOTS];
    uint8_t streams[TIMED_CODEC_STREAMS][TIMED_BLOCK_BYTES];
} timed_encoder_t;

void timed_encoder_reset(timed_encoder_t *encoder);

/* How many more records are sure to fit. It may allow more after those. */
size_t timed_encoder_room(const timed_encoder_t *encoder);

/* Takes as many as fit, and returns how many. Their commit words are not kept. */
size_t timed_encoder_add(timed_encoder_t *encoder, const timed_record_t *records, size_t count);

/* The decoder's input is these parts, one after the other. They last until the next reset. */
void timed_encoder_finish(timed_encoder_t *encoder, struct iovec parts[TIMED_CODEC_STREAMS]);

/* Zeroed, it has no input. */
typedef struct {
    const uint8_t *at[TIMED_CODEC_STREAMS];
    const uint8_t *ends[TIMED_CODEC_STREAMS];
    uint64_t index; /* That of the next record. */
    size_t left;
    uint64_t history[TIMED_CODEC_HISTORY];
    size_t position; /* In the block. */
    timed_codec_slot_t *slots;
    size_t lane_mask; /* Over all the slots. */
} timed_decoder_t;

/*
 * Begins on `count` records, numbered from `index`. The bytes need not be trustworthy, and must be
 * followed by TIMED_CODEC_PADDING more. Returns 0, -EBADMSG or -ENOMEM.
 */
int timed_decoder_start(timed_decoder_t *decoder, const uint8_t *bytes, size_t length, size_t count,
                        uint64_t index);

/* Returns how many records it gave, which is 0 after the last, or -EBADMSG. */
ssize_t timed_decoder_read(timed_decoder_t *decoder, timed_record_t *records, size_t max);

void timed_decoder_clear(timed_decoder_t *decoder);

#endif
