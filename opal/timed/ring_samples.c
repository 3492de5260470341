/* The ring of samples. It has one writer, so the page's count alone shows a slot to be whole. */
#include "opal/timed/ring.h"

#define SAMPLE_WORDS (sizeof(timed_sample_t) / sizeof(uint64_t))

uint64_t timed_ring_add_sample(const timed_ring_t *ring, const timed_sample_t *sample)
{
    const uint64_t index = atomic_load_explicit(&ring->page->samples, memory_order_relaxed);
    _Atomic uint64_t *slot = ring->samples + index % ring->sample_capacity * SAMPLE_WORDS;
    uint64_t words[SAMPLE_WORDS];

    memcpy(words, sample, sizeof(words));
    /* Pairs with the reader's fence: whoever sees a new word sees the count at `index` or more. */
    atomic_thread_fence(memory_order_release);
    for (size_t i = 0; i < SAMPLE_WORDS; i++) {
        atomic_store_explicit(&slot[i], words[i], memory_order_relaxed);
    }
    atomic_store_explicit(&ring->page->samples, index + 1, memory_order_release);
    return index;
}

bool timed_ring_read_sample(const timed_ring_t *ring, uint64_t index, timed_sample_t *sample)
{
    const _Atomic uint64_t *slot = ring->samples + index % ring->sample_capacity * SAMPLE_WORDS;
    uint64_t words[SAMPLE_WORDS];

    for (size_t i = 0; i < SAMPLE_WORDS; i++) {
        words[i] = atomic_load_explicit(&slot[i], memory_order_relaxed);
    }
    memcpy(sample, words, sizeof(words));
    atomic_thread_fence(memory_order_acquire);
    return atomic_load_explicit(&ring->page->samples, memory_order_relaxed) - index
           < ring->sample_capacity;
}
