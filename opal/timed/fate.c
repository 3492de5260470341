#include "opal/timed/fate.h"

#include <arpa/inet.h>
#include <string.h>

#define WORDS (sizeof(timed_troubles_t) / sizeof(uint64_t))

void timed_fate_set_death(timed_fate_t *fate, timed_death_t death, int64_t now_ns)
{
    uint64_t word;

    memcpy(&word, &death, sizeof(word));
    atomic_store_explicit(&fate->died_ns, now_ns, memory_order_relaxed);
    /* Pairs with the acquire in timed_fate_copy(), for the instant. */
    atomic_store_explicit(&fate->death, word, memory_order_release);
}

timed_death_t timed_fate_death(const timed_fate_t *fate)
{
    const uint64_t word = atomic_load_explicit(&fate->death, memory_order_relaxed);
    timed_death_t death;

    memcpy(&death, &word, sizeof(death));
    return death;
}

void timed_fate_set_troubles(timed_fate_t *fate, const timed_troubles_t *troubles)
{
    const uint32_t turn = atomic_load_explicit(&fate->turn, memory_order_relaxed);

    /* The fence and the release pair with copy_troubles()'s fence and acquire. */
    atomic_store_explicit(&fate->turn, turn + 1, memory_order_relaxed);
    atomic_thread_fence(memory_order_release);
    for (size_t i = 0; i < WORDS; i++) {
        uint64_t word;
        memcpy(&word, (const char *) troubles + i * sizeof(word), sizeof(word));
        __atomic_store_n(&fate->words[i], word, __ATOMIC_RELAXED);
    }
    atomic_store_explicit(&fate->turn, turn + 2, memory_order_release);
}

static void copy_troubles(timed_fate_t *copy, const timed_fate_t *fate)
{
    const uint32_t turn = atomic_load_explicit(&fate->turn, memory_order_acquire);
    uint64_t words[WORDS];

    if (turn == copy->turn || 0 != turn % 2) {
        return;
    }
    for (size_t i = 0; i < WORDS; i++) {
        words[i] = __atomic_load_n(&fate->words[i], __ATOMIC_RELAXED);
    }
    atomic_thread_fence(memory_order_acquire);
    if (turn != atomic_load_explicit(&fate->turn, memory_order_relaxed)) {
        return;
    }
    atomic_init(&copy->turn, turn);
    memcpy(copy->words, words, sizeof(words));
    for (int i = 0; i < TIMED_MAX_TROUBLES; i++) {
        timed_trouble_t *trouble = &copy->troubles.list[i];
        trouble->device[sizeof(trouble->device) - 1] = '\0';
    }
}

#define COPY(field)                                                                                \
    atomic_init(&copy->field, atomic_load_explicit(&fate->field, memory_order_relaxed))

void timed_fate_copy(timed_fate_t *copy, const timed_fate_t *fate)
{
    atomic_init(&copy->death, atomic_load_explicit(&fate->death, memory_order_acquire));
    COPY(died_ns);
    COPY(alive_ns);
    COPY(outlives_term);
    COPY(lacks_room);
    copy_troubles(copy, fate);
}

void timed_address_text(const timed_address_t *address, char text[TIMED_ADDRESS_TEXT_BYTES])
{
    static const uint8_t mapped[12] = {[10] = 0xff, [11] = 0xff};
    const bool is_v4 = 0 == memcmp(address->bytes, mapped, sizeof(mapped));

    (void) inet_ntop(is_v4 ? AF_INET : AF_INET6, address->bytes + (is_v4 ? sizeof(mapped) : 0),
                     text, TIMED_ADDRESS_TEXT_BYTES);
}
