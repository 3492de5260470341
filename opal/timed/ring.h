/*
 * The ring: a power of two of records after a status page. Writers never wait, and overwrite the
 * oldest records. Readers write nothing, and each keeps its own place.
 *
 * A slot's commit word holds the index of its record and a state. A reader copies the slot and
 * keeps the copy only if the word showed that index as ready both before and after.
 */
#ifndef TIMED_RING_H
#define TIMED_RING_H

#include "opal/timed/record.h"
#include "opal/timed/sample.h"
#include "opal/timed/status.h"
#include "opal/timed/totals.h"

#include <stdbool.h>
#include <string.h>

#define TIMED_RECORD_WORDS (sizeof(timed_record_t) / sizeof(uint64_t))

typedef struct {
    _Atomic uint64_t words[TIMED_RECORD_WORDS]; /* The first is the commit word. */
} timed_slot_t;

typedef struct {
    timed_status_page_t *page;
    timed_slot_t *slots;
    uint64_t mask;
    uint8_t *site_table; /* It follows the slots. */
    size_t site_table_bytes;
    _Atomic uint64_t *samples; /* They follow the site table, and are a ring of their own. */
    uint32_t sample_capacity;
    timed_totals_t totals; /* They follow the samples. */
} timed_ring_t;

typedef enum {
    TIMED_SLOT_READY, /* Also that of a slot never written, whose word is 0. */
    TIMED_SLOT_BUSY,
    TIMED_SLOT_VOID, /* A writer from an earlier lap was in the way. */
} timed_slot_state_t;

static inline uint64_t timed_commit_word(uint64_t index, timed_slot_state_t state)
{
    return (index + 1) << 2 | state;
}

/* The bytes that a page and `capacity` records take. */
static inline size_t timed_ring_bytes(uint64_t capacity)
{
    return sizeof(timed_status_page_t) + capacity * sizeof(timed_record_t);
}

/* Those that a rank adds to them for its call sites. */
static inline size_t timed_ring_site_table_bytes(uint64_t capacity)
{
    const uint64_t bytes = capacity * sizeof(timed_record_t) / 16;
    return bytes < 16 << 10 ? 16 << 10 : bytes < 4 << 20 ? bytes : 4 << 20;
}

/* ... and for its samples. */
static inline size_t timed_ring_sample_bytes(uint64_t capacity)
{
    const uint64_t count = capacity / 64;
    return (count < 64 ? 64 : count < 16384 ? count : 16384) * sizeof(timed_sample_t);
}

/* Lays a ring over zeroed memory. Readers ignore it until timed_ring_publish(). */
void timed_ring_init(timed_ring_t *ring, void *memory, uint64_t capacity);
void timed_ring_publish(timed_ring_t *ring);

/* Between those two: says that the memory has `bytes` more, for sites of up to `stack` frames. */
void timed_ring_add_site_table(timed_ring_t *ring, size_t bytes, unsigned stack);

/* After that: says that it has another `bytes`, for samples. */
void timed_ring_add_sample_room(timed_ring_t *ring, size_t bytes);

/* And last: that it has another timed_totals_bytes(room). */
void timed_ring_add_totals(timed_ring_t *ring, uint32_t room);

/* One thread at a time may add a sample. Returns its index. */
uint64_t timed_ring_add_sample(const timed_ring_t *ring, const timed_sample_t *sample);

/* Copies one that the page's count has covered. Returns false if it has been overwritten. */
bool timed_ring_read_sample(const timed_ring_t *ring, uint64_t index, timed_sample_t *sample);

static inline void timed_ring_publish_sites(const timed_ring_t *ring, size_t bytes)
{
    /* Publishes the table up to there to timed_ring_site_bytes(). */
    atomic_store_explicit(&ring->page->site_bytes, bytes, memory_order_release);
}

/* How much of the site table is written. That covers each record or call that has been read. */
static inline size_t timed_ring_site_bytes(const timed_ring_t *ring)
{
    /* Pairs with the rank's release of the count, after it wrote an entry. */
    const size_t bytes = atomic_load_explicit(&ring->page->site_bytes, memory_order_acquire);
    return bytes < ring->site_table_bytes ? bytes : ring->site_table_bytes;
}

/*
 * Lays a reader's view over someone's ring, after checking its header against `bytes`.
 * Returns 0, -EAGAIN if it is not published yet, -EPROTONOSUPPORT for a newer format, or -EBADMSG.
 */
int timed_ring_attach(timed_ring_t *ring, const void *memory, size_t bytes);

static inline void timed_slot_fill(timed_slot_t *slot, const timed_record_t *record)
{
    /* Pairs with the reader's acquire fence: whoever sees a new word sees the slot as busy. */
    atomic_thread_fence(memory_order_release);
#pragma GCC unroll 8
    for (size_t i = 1; i < TIMED_RECORD_WORDS; i++) {
        uint64_t word;
        memcpy(&word, (const char *) record + i * sizeof(word), sizeof(word));
        atomic_store_explicit(&slot->words[i], word, memory_order_relaxed);
    }
}

/* A store that misses the cache would hold up the job's next stores, those of its message too. */
static inline void timed_ring_prefetch(const timed_slot_t *slot)
{
    enum {
        AHEAD = 16
    };
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): it may lie beyond the ring, which does no harm. */
    __builtin_prefetch((const void *) ((uintptr_t) slot + AHEAD * sizeof(*slot)), 1);
}

/* Appends a record while no other thread writes. It uses no atomic read-modify-write. */
static inline void timed_ring_append(const timed_ring_t *ring, const timed_record_t *record)
{
    uint64_t index = atomic_load_explicit(&ring->page->head, memory_order_relaxed);
    timed_slot_t *slot = &ring->slots[index & ring->mask];

    atomic_store_explicit(&ring->page->head, index + 1, memory_order_relaxed);
    timed_ring_prefetch(slot);
    atomic_store_explicit(&slot->words[0], timed_commit_word(index, TIMED_SLOT_BUSY),
                          memory_order_relaxed);
    timed_slot_fill(slot, record);
    /* Publishes the words to the reader's first, acquiring load of the commit word. */
    atomic_store_explicit(&slot->words[0], timed_commit_word(index, TIMED_SLOT_READY),
                          memory_order_release);
}

/* Appends records to adjacent slots, beside any number of other threads that call this. */
void timed_ring_append_shared(const timed_ring_t *ring, const timed_record_t *records,
                              unsigned count);

/* A reader's place. Zeroed, it starts at the first record ever written. */
typedef struct {
    uint64_t next;
    uint64_t lost; /* next is always the records read plus these. */
} timed_cursor_t;

/*
 * Copies up to `max` consecutive records and returns how many. It never waits, and returns 0 at a
 * record that is still being written, unless `writers_gone`, which makes that record lost. Whatever
 * the call adds to `lost` lies before the records that it returns.
 */
size_t timed_ring_read(const timed_ring_t *ring, timed_cursor_t *cursor, bool writers_gone,
                       timed_record_t *records, size_t max);

#endif
