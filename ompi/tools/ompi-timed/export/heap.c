#include "heap.h"

#include "../tool.h"

#include <stdlib.h>

void heap_push(heap_t *heap, const item_t *item, size_t note)
{
    if (heap->count == heap->capacity) {
        heap->capacity = 2 * heap->capacity + 16;
        heap->entries = must(reallocarray(heap->entries, heap->capacity, sizeof(*heap->entries)));
    }
    size_t at = heap->count++;
    for (; at > 0 && heap->compare(item, &heap->entries[(at - 1) / 2].item) < 0;
         at = (at - 1) / 2) {
        heap->entries[at] = heap->entries[(at - 1) / 2];
    }
    heap->entries[at] = (heap_entry_t){*item, note};
}

heap_entry_t heap_pop(heap_t *heap)
{
    heap_entry_t *entries = heap->entries;
    const heap_entry_t first = entries[0];
    const heap_entry_t last = entries[--heap->count];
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

int heap_by_end(const void *left_item, const void *right_item)
{
    const item_t *left = left_item;
    const item_t *right = right_item;

    return left->end_ns != right->end_ns ? HEAP_COMPARE(left->end_ns, right->end_ns)
           : left->kind != right->kind   ? HEAP_COMPARE(right->kind, left->kind)
                                         : HEAP_COMPARE(left->serial, right->serial);
}
