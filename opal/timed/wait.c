/*
 * A fact is a byte with its kind and, above that, how many of its values follow. The others are 0.
 * A value has 7 bits in each byte, lowest first, and the top bit says that more follow.
 */
#include "opal/timed/wait.h"

#include <string.h>

#define KIND_BITS 4
#define MAX_VALUE_BYTES 5
#define WORDS (TIMED_WAIT_BYTES / sizeof(uint64_t))
#define COPY_TRIES 3

_Static_assert(TIMED_FACT_ALL_POSTED < 1 << KIND_BITS && TIMED_FACT_VALUES < 1 << (8 - KIND_BITS),
               "a fact's first byte holds both");

void timed_facts_put(timed_facts_t *facts, const timed_fact_t *fact)
{
    uint8_t bytes[1 + TIMED_FACT_VALUES * MAX_VALUE_BYTES];
    unsigned count = TIMED_FACT_VALUES;
    size_t used = 0;

    while (count > 0 && 0 == fact->values[count - 1]) {
        count--;
    }
    bytes[used++] = (uint8_t) (fact->kind | count << KIND_BITS);
    for (unsigned i = 0; i < count; i++) {
        uint32_t value = fact->values[i];
        for (; value >= 0x80; value >>= 7) {
            bytes[used++] = (uint8_t) (value | 0x80);
        }
        bytes[used++] = (uint8_t) value;
    }
    facts->is_full |= facts->used + used > facts->limit;
    if (!facts->is_full) {
        memcpy(facts->bytes + facts->used, bytes, used);
        facts->used += used;
    }
}

bool timed_wait_next(const timed_wait_t *wait, size_t *offset, timed_fact_t *fact)
{
    const uint8_t *bytes = (const uint8_t *) wait->facts;
    size_t at = *offset;

    if (at >= TIMED_WAIT_BYTES) {
        return false;
    }
    const unsigned count = bytes[at] >> KIND_BITS;
    *fact = (timed_fact_t){.kind = bytes[at++] & ((1 << KIND_BITS) - 1)};
    if (TIMED_FACT_END == fact->kind || count > TIMED_FACT_VALUES) {
        return false;
    }
    for (unsigned i = 0; i < count; i++) {
        uint8_t byte = 0x80;
        for (unsigned shift = 0; 0 != (byte & 0x80); shift += 7) {
            if (TIMED_WAIT_BYTES == at || 7 * MAX_VALUE_BYTES == shift) {
                return false;
            }
            byte = bytes[at++];
            fact->values[i] |= (uint32_t) (byte & 0x7f) << shift;
        }
    }
    *offset = at;
    return true;
}

void timed_wait_write(timed_wait_t *wait, uint32_t what, int64_t since_ns, int64_t now_ns,
                      const timed_facts_t *facts)
{
    const uint32_t turn = atomic_load_explicit(&wait->turn, memory_order_relaxed);

    /* The fence and the release pair with timed_wait_copy()'s fence and acquire. */
    atomic_store_explicit(&wait->turn, turn + 1, memory_order_relaxed);
    atomic_thread_fence(memory_order_release);
    atomic_store_explicit(&wait->what, what, memory_order_relaxed);
    atomic_store_explicit(&wait->since_ns, since_ns, memory_order_relaxed);
    atomic_store_explicit(&wait->changed_ns, now_ns, memory_order_relaxed);
    atomic_store_explicit(&wait->looked_ns, now_ns, memory_order_relaxed);
    for (size_t i = 0; i < WORDS; i++) {
        uint64_t word;
        memcpy(&word, facts->bytes + i * sizeof(word), sizeof(word));
        atomic_store_explicit(&wait->facts[i], word, memory_order_relaxed);
    }
    atomic_store_explicit(&wait->turn, turn + 2, memory_order_release);
}

#define COPY(field)                                                                                \
    atomic_init(&copy->field, atomic_load_explicit(&wait->field, memory_order_relaxed))

void timed_wait_copy(timed_wait_t *copy, const timed_wait_t *wait)
{
    for (int i = 0; i < COPY_TRIES; i++) {
        const uint32_t turn = atomic_load_explicit(&wait->turn, memory_order_acquire);
        const bool is_new = turn != copy->turn || 0 == copy->since_ns;

        COPY(what);
        COPY(since_ns);
        COPY(changed_ns);
        COPY(looked_ns);
        for (size_t word = 0; is_new && 0 != copy->since_ns && word < WORDS; word++) {
            COPY(facts[word]);
        }
        atomic_init(&copy->turn, turn);
        atomic_thread_fence(memory_order_acquire);
        if (0 == turn % 2 && turn == atomic_load_explicit(&wait->turn, memory_order_relaxed)) {
            return;
        }
        atomic_init(&copy->since_ns, 0);
    }
}

unsigned timed_wait_flags(const timed_wait_t *wait)
{
    return atomic_load_explicit(&wait->what, memory_order_relaxed) >> 8 & UINT8_MAX;
}
