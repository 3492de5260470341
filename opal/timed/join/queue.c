#include "opal/timed/join/queue.h"

#include <stdlib.h>
#include <string.h>

static void append(timed_queue_t *queue, timed_queued_t *entry)
{
    entry->next = NULL;
    *(NULL == queue->first ? &queue->first : &queue->last->next) = entry;
    queue->last = entry;
    queue->length++;
}

void *timed_queue_add(timed_queue_t *queue, size_t entry_bytes, int64_t begin_ns)
{
    timed_queued_t *entry = queue->spare;
    if (NULL != entry) {
        queue->spare = entry->next;
    } else if (NULL == (entry = malloc(entry_bytes))) {
        return NULL;
    }
    /* The compiler would inline memset as a string instruction, which is slow to start. */
    explicit_bzero(entry, entry_bytes);
    entry->begin_ns = begin_ns;
    append(queue, entry);
    return entry;
}

void timed_queue_finish(timed_queue_t *queue, timed_queued_t *entry)
{
    entry->finished = true;
    if (entry->set_aside) {
        append(queue, entry);
    }
}

void *timed_queue_next(timed_queue_t *queue, int64_t overdue_ns)
{
    for (timed_queued_t *entry; NULL != (entry = queue->first);) {
        if (!entry->finished
            && queue->length <= (0 == queue->window ? TIMED_QUEUE_WINDOW : queue->window)
            && entry->begin_ns >= overdue_ns) {
            break;
        }
        queue->first = entry->next;
        queue->length--;
        if (entry->finished) {
            entry->next = queue->spare;
            queue->spare = entry;
            return entry;
        }
        entry->set_aside = true;
    }
    return NULL;
}

static void free_all(timed_queued_t *entry)
{
    while (NULL != entry) {
        timed_queued_t *next = entry->next;
        free(entry);
        entry = next;
    }
}

void timed_queue_clear(timed_queue_t *queue)
{
    free_all(queue->first);
    free_all(queue->spare);
    *queue = (timed_queue_t){0};
}
