/* Items that wait for an instant, and come out earliest first. */
#ifndef TIMED_TRACE_HEAP_H
#define TIMED_TRACE_HEAP_H

#include "timed.h"

typedef struct {
    timed_item_t item;
    size_t note; /* The caller's. */
} timed_heap_entry_t;

/* Set `compare` and zero the rest. The caller frees `entries`. */
typedef struct {
    int (*compare)(const void *left_item, const void *right_item);
    timed_heap_entry_t *entries;
    size_t count;
    size_t capacity;
} timed_heap_t;

/* Returns 0 or -ENOMEM. */
int timed_heap_push(timed_heap_t *heap, const timed_item_t *item, size_t note);

/* The heap must not be empty. */
timed_heap_entry_t timed_heap_pop(timed_heap_t *heap);

/* An order: by end_ns, and a call after what ends inside it. */
int timed_heap_by_end(const void *left_item, const void *right_item);

#define TIMED_COMPARE(left, right) (((left) > (right)) - ((left) < (right)))

#endif
