/*
 * The blocks of a recording, from version 2 on.
 *
 * Permanent blocks follow one another, and are never changed. Until enough records have come for
 * the next, they are in the tail: small blocks that begin TIMED_TAIL_OFFSET after the permanent
 * ones end. So a permanent block is whole before anything overwrites the tail that it replaces. A
 * block's checksums cover its place, and one that is left from an earlier tail is not valid.
 */
#ifndef TIMED_BLOCK_H
#define TIMED_BLOCK_H

#include "opal/timed/codec.h"
#include "opal/timed/sample.h"
#include "opal/timed/status.h"

/* A reader skips the kinds that it does not know. */
typedef enum {
    TIMED_BLOCK_OF_RECORDS, /* Consecutive ones, from `index` on. */
    TIMED_BLOCK_PAGE,       /* The status page. `index` counts the pages that were written. */
    TIMED_BLOCK_RESTART,    /* The records that a reader needs to begin at `index`. */
    TIMED_BLOCK_SIGHTINGS,  /* A sample of the messages before `index`, for aligning clocks. */
    TIMED_BLOCK_SITES,      /* The site table's bytes, from `index` on. */
    TIMED_BLOCK_OF_SAMPLES, /* Consecutive ones of sample.h, from `index` on. */
    TIMED_BLOCK_OF_TOTALS,  /* Only in a snapshot: those of totals.h, from `index` on. */
} timed_block_kind_t;

enum {
    TIMED_BLOCK_IS_COMPRESSED = 1 << 0,
    /* The tables that a RESTART serves. */
    TIMED_RESTARTS_CALLS = 1 << 1,
    TIMED_RESTARTS_FRAGMENTS = 1 << 2,
    TIMED_RESTARTS_MESSAGES = 1 << 3,
};

typedef struct {
    uint32_t checksum; /* Of its place, and the rest of this header. */
    uint32_t body_checksum;
    uint16_t stored_bytes; /* The body's size. */
    uint16_t bytes;        /* ... once it is decompressed. */
    uint16_t count;        /* Of records or samples. */
    uint8_t kind;          /* timed_block_kind_t */
    uint8_t flags;
    uint64_t index;
    uint64_t previous; /* Not for RECORDS or PAGE: the offset of the last of its kind, or 0. */
    int64_t latest_ns; /* RESTART: no record before it is later than this. */
    /* RECORDS: no rendezvous that they continue began before this index. */
    uint64_t oldest_rndv;
} timed_block_t;

_Static_assert(48 == sizeof(timed_block_t), "the format fixes the header's size");

#define TIMED_TAIL_OFFSET (sizeof(timed_block_t) + TIMED_BLOCK_BYTES)

/* A block's offset, and for one in the tail, where the permanent ones end. */
typedef struct {
    uint64_t offset;
    uint64_t tail_of; /* 0 for a permanent block. In a snapshot, the number of that. */
} timed_block_place_t;

/* What a run of blocks holds. Offsets are 0 where there is no such block. */
typedef struct {
    uint64_t end;        /* The offset after the permanent ones. */
    uint64_t next_index; /* That after the last record. */
    uint64_t records;    /* Those that are there. */
    uint64_t last_page;
    uint64_t last_restart;
    uint64_t last_sightings;
    uint64_t last_sites;
    uint64_t last_samples;
} timed_contents_t;

/* Finds damage, and is no defence against a forger. */
uint32_t timed_checksum(uint64_t seed, const void *bytes, size_t count);

void timed_block_sign(timed_block_t *block, timed_block_place_t place, const void *body);

/* Whether the header belongs at that place and keeps the limits; and whether the body is its. */
bool timed_block_is_valid(const timed_block_t *block, timed_block_place_t place);
bool timed_block_has_body(const timed_block_t *block, const void *body);

/* Counts a block in. Records that an earlier one had are not counted again. */
void timed_contents_add(timed_contents_t *contents, const timed_block_t *block,
                        timed_block_place_t place);

/* Leaves out the page's lines that are all zeros. Returns the size, at most TIMED_BLOCK_BYTES. */
size_t timed_page_pack(const timed_status_page_t *page, uint8_t *bytes);
size_t timed_page_pack_without_beat(const timed_status_page_t *page, uint8_t *bytes);

/* The same, with the lines of its fate, names and wait in any case, so that its size is steady. */
size_t timed_page_pack_for_snapshot(const timed_status_page_t *page, uint8_t *bytes);

/* Returns false unless the bytes are a whole page. */
bool timed_page_unpack(timed_status_page_t *page, const uint8_t *bytes, size_t count);

#endif
