#include "analysis/trace/heap.h"

#include <errno.h>
#include <stdlib.h>

int timed_heap_push(timed_heap_t *heap, const timed_item_t *item, size_t note)
{
    if (heap->count == heap->capacity) {
        const size_t capacity = 2 * heap->capacity + 16;
        timed_heap_entry_t *entries = reallocarray(heap->entries, capacity, sizeof(*entries));
        if (NULL == entries) {
            return -ENOMEM;
        }
        heap->entries = entries;
        heap->capacity = capacity;
    }
    size_t at = heap->count++;
    for (; at > 0 && heap->compare(item, &heap->entries[(at - 1) / 2].item) < 0;
         at = (at - 1) / 2) {
        heap->entries[at] = heap->entries[(at - 1) / 2];
    }
    heap->entries[at] = (timed_heap_entry_t){*item, note};
    return 0;
}

timed_heap_entry_t timed_heap_pop(timed_heap_t *heap)
{
    timed_heap_entry_t *entries = heap->entries;
    const timed_heap_entry_t first = entries[0];
    const timed_heap_entry_t last = entries[--heap->count];
    size_t at = 0;

    for (size_t child; (child = 2 * at + 1) < heap->count; at = child) {
        if (child + 1 < heap->count
            && heap->compare(&entries[child + 1].item, &entries[child].item) < 0) {
            child++;
        }
        if (heap->compare(&last.item, &entries[child].item) <= 0) {
            break;
        }
        entries[at] = entries[child];
    }
    entries[at] = last;
    return first;
}

int timed_heap_by_end(const void *left_item, const void *right_item)
{
    const timed_item_t *left = left_item;
    const timed_item_t *right = right_item;

    return left->end_ns != right->end_ns ? TIMED_COMPARE(left->end_ns, right->end_ns)
           : left->kind != right->kind   ? TIMED_COMPARE(right->kind, left->kind)
                                         : TIMED_COMPARE(left->serial, right->serial);
}
