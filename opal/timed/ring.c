#include "opal/timed/ring.h"

#include <errno.h>

static uint64_t lap_of(uint64_t word)
{
    return word >> 2;
}

static bool is_busy(uint64_t word)
{
    return TIMED_SLOT_BUSY == (word & 3);
}

static void lay_over(timed_ring_t *ring, const void *memory, uint64_t capacity)
{
    ring->page = (timed_status_page_t *) memory;
    ring->slots = (timed_slot_t *) (ring->page + 1);
    ring->mask = capacity - 1;
    ring->site_table = (uint8_t *) (ring->slots + capacity);
    ring->site_table_bytes = 0;
    ring->sample_capacity = 0;
    ring->totals.room = 0;
}

static void lay_over_samples(timed_ring_t *ring, uint32_t capacity)
{
    ring->samples = (void *) (ring->site_table + ring->site_table_bytes);
    ring->sample_capacity = capacity;
}

static void lay_over_totals(timed_ring_t *ring, uint32_t room)
{
    if (0 != room) {
        timed_site_totals_t *sites
            = (void *) ((timed_sample_t *) ring->samples + ring->sample_capacity);
        ring->totals = (timed_totals_t){sites, (void *) &sites[TIMED_UNSITED_TOTALS + room], room};
    }
}

void timed_ring_init(timed_ring_t *ring, void *memory, uint64_t capacity)
{
    lay_over(ring, memory, capacity);
    ring->page->version = TIMED_RING_VERSION;
    ring->page->page_bytes = sizeof(timed_status_page_t);
    ring->page->record_bytes = sizeof(timed_record_t);
    ring->page->route_bytes = sizeof(timed_route_t);
    ring->page->capacity = capacity;
}

void timed_ring_add_site_table(timed_ring_t *ring, size_t bytes, unsigned stack)
{
    ring->site_table_bytes = bytes;
    ring->page->site_table_bytes = (uint32_t) bytes;
    ring->page->stack = stack;
    ring->page->version = TIMED_RING_VERSION_EXTENDED;
}

void timed_ring_add_sample_room(timed_ring_t *ring, size_t bytes)
{
    ring->page->sample_capacity = (uint32_t) (bytes / sizeof(timed_sample_t));
    lay_over_samples(ring, ring->page->sample_capacity);
}

void timed_ring_add_totals(timed_ring_t *ring, uint32_t room)
{
    ring->page->totals_room = room;
    lay_over_totals(ring, room);
}

void timed_ring_publish(timed_ring_t *ring)
{
    /* Publishes the page's fixed fields to timed_ring_attach(). */
    atomic_store_explicit(&ring->page->magic, TIMED_RING_MAGIC, memory_order_release);
}

int timed_ring_attach(timed_ring_t *ring, const void *memory, size_t bytes)
{
    const timed_status_page_t *page = memory;
    if (bytes < offsetof(timed_status_page_t, start_ns)) {
        return -EBADMSG;
    }
    uint64_t magic = atomic_load_explicit(&page->magic, memory_order_acquire);
    if (TIMED_RING_MAGIC != magic) {
        return 0 == magic ? -EAGAIN : -EBADMSG;
    }
    if (page->version > TIMED_RING_VERSION_EXTENDED) {
        return -EPROTONOSUPPORT;
    }
    const uint64_t capacity = page->capacity;
    const size_t site_table_bytes = page->site_table_bytes;
    const uint32_t samples = page->sample_capacity;
    if (page->version < TIMED_RING_VERSION || sizeof(*page) != page->page_bytes
        || sizeof(timed_record_t) != page->record_bytes
        || sizeof(timed_route_t) != page->route_bytes || bytes < sizeof(*page) || 0 == capacity
        || 0 != (capacity & (capacity - 1))
        || capacity > (bytes - sizeof(*page)) / sizeof(timed_record_t)
        || site_table_bytes > bytes - timed_ring_bytes(capacity)
        || (0 != samples && 0 != site_table_bytes % sizeof(uint64_t))
        || samples
               > (bytes - timed_ring_bytes(capacity) - site_table_bytes) / sizeof(timed_sample_t)) {
        return -EBADMSG;
    }
    const uint32_t room = page->totals_room;
    if (0 != room
        && (0 == samples || room > TIMED_MAX_TOTALS_ROOM
            || timed_totals_bytes(room) > bytes - timed_ring_bytes(capacity) - site_table_bytes
                                              - samples * sizeof(timed_sample_t))) {
        return -EBADMSG;
    }
    lay_over(ring, memory, capacity);
    ring->site_table_bytes = site_table_bytes;
    lay_over_samples(ring, samples);
    lay_over_totals(ring, room);
    return 0;
}

/*
 * Writes one slot, unless a thread that stalled there a whole lap ago still holds it. Then the
 * slot is only renumbered, that thread voids it when it wakes, and this returns false.
 */
static bool write_shared(const timed_ring_t *ring, uint64_t index, const timed_record_t *record)
{
    timed_slot_t *slot = &ring->slots[index & ring->mask];
    const uint64_t mine = timed_commit_word(index, TIMED_SLOT_BUSY);
    uint64_t word = atomic_load_explicit(&slot->words[0], memory_order_relaxed);
    uint64_t claim;

    timed_ring_prefetch(slot);
    /* Acquires the previous writer's words, so that ours come after them. */
    do {
        if (lap_of(word) > lap_of(mine)) {
            return true; /* We are the ones who stalled: readers count this record as lost. */
        }
        claim = 0 != (word & TIMED_SLOT_BUSY) ? mine | TIMED_SLOT_VOID : mine;
    } while (!atomic_compare_exchange_weak_explicit(&slot->words[0], &word, claim,
                                                    memory_order_acquire, memory_order_relaxed));
    if (claim != mine) {
        return false;
    }
    timed_slot_fill(slot, record);
    /* Ready if the word is still ours, else void. Releases the words to the slot's next user. */
    atomic_fetch_and_explicit(&slot->words[0], ~(uint64_t) TIMED_SLOT_BUSY, memory_order_release);
    return true;
}

void timed_ring_append_shared(const timed_ring_t *ring, const timed_record_t *records,
                              unsigned count)
{
    static const timed_record_t nothing = {.type = TIMED_RECORD_VOID};

    /* A record that met a stalled writer takes a later slot, and those after it follow. */
    while (count > 0) {
        uint64_t index = atomic_fetch_add_explicit(&ring->page->head, count, memory_order_relaxed);
        unsigned done = 0;
        while (done < count && write_shared(ring, index + done, &records[done])) {
            done++;
        }
        for (unsigned i = done + 1; i < count; i++) {
            write_shared(ring, index + i, &nothing);
        }
        records += done;
        count -= done;
    }
}

typedef enum {
    COPIED,
    OVERWRITTEN,
    UNFINISHED,
} copy_result_t;

static copy_result_t copy_slot(const timed_ring_t *ring, uint64_t index, timed_record_t *record)
{
    const timed_slot_t *slot = &ring->slots[index & ring->mask];
    const uint64_t ready = timed_commit_word(index, TIMED_SLOT_READY);
    /* Pairs with the writer's release of the commit word. */
    uint64_t word = atomic_load_explicit(&slot->words[0], memory_order_acquire);

    if (ready != word) {
        if (lap_of(word) > lap_of(ready)) {
            return OVERWRITTEN;
        }
        if (lap_of(word) < lap_of(ready) || is_busy(word)) {
            return UNFINISHED;
        }
        *record = (timed_record_t){.commit = ready, .type = TIMED_RECORD_VOID};
        return COPIED;
    }
    record->commit = ready;
#pragma GCC unroll 8
    for (size_t i = 1; i < TIMED_RECORD_WORDS; i++) {
        word = atomic_load_explicit(&slot->words[i], memory_order_relaxed);
        memcpy((char *) record + i * sizeof(word), &word, sizeof(word));
    }
    /* Pairs with the fence in timed_slot_fill(). */
    atomic_thread_fence(memory_order_acquire);
    word = atomic_load_explicit(&slot->words[0], memory_order_relaxed);
    return ready == word ? COPIED : OVERWRITTEN;
}

size_t timed_ring_read(const timed_ring_t *ring, timed_cursor_t *cursor, bool writers_gone,
                       timed_record_t *records, size_t max)
{
    const uint64_t head = atomic_load_explicit(&ring->page->head, memory_order_relaxed);
    const uint64_t capacity = ring->mask + 1;
    size_t count = 0;

    if (head > cursor->next && head - cursor->next > capacity) {
        cursor->lost += head - capacity - cursor->next;
        cursor->next = head - capacity;
    }
    for (; count < max && cursor->next < head; cursor->next++) {
        copy_result_t result = copy_slot(ring, cursor->next, &records[count]);
        if (COPIED == result) {
            count++;
        } else if (count > 0 || (UNFINISHED == result && !writers_gone)) {
            break;
        } else {
            cursor->lost++;
        }
    }
    return count;
}
