/* Items that wait for an instant, and come out earliest first. */
#ifndef EXPORT_HEAP_H
#define EXPORT_HEAP_H

#include "item.h"

typedef struct {
    item_t item;
    size_t note; /* The caller's. */
} heap_entry_t;

/* Set `compare` and zero the rest. The caller frees `entries`. */
typedef struct {
    int (*compare)(const void *left_item, const void *right_item);
    heap_entry_t *entries;
    size_t count;
    size_t capacity;
} heap_t;

void heap_push(heap_t *heap, const item_t *item, size_t note);

/* The heap must not be empty. */
heap_entry_t heap_pop(heap_t *heap);

/* An order: by end_ns, and a call after what ends inside it. */
int heap_by_end(const void *left_item, const void *right_item);

static inline bool heap_has_end_by(const heap_t *heap, int64_t ns)
{
    return heap->count > 0 && heap->entries[0].item.end_ns <= ns;
}

#define HEAP_COMPARE(left, right) (((left) > (right)) - ((left) < (right)))

#endif
