/*
 * C11's memory model for relaxed, acquire and release, simulated. Code that follows this header
 * runs against it, and weak_explore() tries every execution: each order of the threads' steps, each
 * stale value that a load may return, and each place that a store may take among other stores.
 *
 * A location keeps all its stores, and a thread's view says which is the oldest that it may still
 * see. A load cannot return a store that has yet to run, which C11 allows and compilers do not use.
 */
#ifndef TEST_WEAK_MEMORY_H
#define TEST_WEAK_MEMORY_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* An atomic operation in the source. */
typedef struct {
    const char *file;
    int line;
} weak_site_t;

#define WEAK_HERE ((weak_site_t){__FILE__, __LINE__})

typedef struct {
    void (*prepare)(void); /* Calls weak_track(). Other locations are plain memory. */
    void (*write)(int thread);
    int writers;
    /* Writers are killed after so many steps in all, as lock-free ones may retry for ever. */
    int steps;
    /*
     * Returns false if it sees what it must not. It may only load, so running it last loses no
     * execution: it can still see every earlier state.
     */
    bool (*read)(void);
} weak_program_t;

void weak_track(_Atomic uint64_t *location);

/* The thread that was first to store more than `value` there, or -1. */
int weak_first_above(const _Atomic uint64_t *location, uint64_t value);

/* Returns how many executions there are, or 0 if the reader fails in one. */
uint64_t weak_explore(const weak_program_t *program);

/* The sites that have so far run with an order other than relaxed. NULL after the last. */
const weak_site_t *weak_ordered_site(int index);

/* Makes that site relaxed from now on, and no other. NULL makes none. */
void weak_weaken(const weak_site_t *site);

uint64_t weak_load(const _Atomic uint64_t *location, memory_order order, weak_site_t site);
void weak_store(_Atomic uint64_t *location, uint64_t value, memory_order order, weak_site_t site);
void weak_fence(memory_order order, weak_site_t site);
/* Adds, then masks. Returns the old value. */
uint64_t weak_update(_Atomic uint64_t *location, uint64_t add, uint64_t mask, memory_order order,
                     weak_site_t site);
/* A failure is relaxed. */
bool weak_exchange_if(_Atomic uint64_t *location, uint64_t *expected, uint64_t value,
                      memory_order order, weak_site_t site);

#undef atomic_load_explicit
#undef atomic_store_explicit
#undef atomic_thread_fence
#undef atomic_fetch_add_explicit
#undef atomic_fetch_and_explicit
#undef atomic_compare_exchange_weak_explicit
#define atomic_load_explicit(at, order) weak_load(at, order, WEAK_HERE)
#define atomic_store_explicit(at, value, order) weak_store(at, value, order, WEAK_HERE)
#define atomic_thread_fence(order) weak_fence(order, WEAK_HERE)
#define atomic_fetch_add_explicit(at, add, order) weak_update(at, add, UINT64_MAX, order, WEAK_HERE)
#define atomic_fetch_and_explicit(at, mask, order) weak_update(at, 0, mask, order, WEAK_HERE)
#define atomic_compare_exchange_weak_explicit(at, expected, value, order, failure)                 \
    weak_exchange_if(at, expected, value, order, WEAK_HERE)

#endif
