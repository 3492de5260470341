/* Rows that are begun in one order and finished in another, given out in the first where it can. */
#ifndef TIMED_QUEUE_H
#define TIMED_QUEUE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* An unfinished row holds back at most this many later ones. Then it comes when it is finished. */
#define TIMED_QUEUE_WINDOW 65536

/* What a join may hold. */
typedef struct {
    size_t open; /* Unfinished rows. Beyond this many, one is given up with what is known of it. */
    size_t window; /* In place of TIMED_QUEUE_WINDOW. */
} timed_limits_t;

#define TIMED_FULL_LIMITS ((timed_limits_t){.open = 1 << 20, .window = TIMED_QUEUE_WINDOW})

/* The first member of a queue's entries. */
typedef struct timed_queued {
    struct timed_queued *next;
    int64_t begin_ns;
    bool finished;
    bool set_aside; /* It left the queue unfinished. */
} timed_queued_t;

/* A zeroed queue is empty. All of its entries have one size. */
typedef struct {
    timed_queued_t *first;
    timed_queued_t *last;
    timed_queued_t *spare;
    size_t length;
    size_t window; /* 0 for TIMED_QUEUE_WINDOW. */
} timed_queue_t;

/* Adds an unfinished entry, zeroed after its first member. Returns NULL if there is no memory. */
void *timed_queue_add(timed_queue_t *queue, size_t entry_bytes, int64_t begin_ns);

void timed_queue_finish(timed_queue_t *queue, timed_queued_t *entry);

/*
 * Returns the next finished entry, valid until one is added, or NULL. Unfinished ones that began
 * before `overdue_ns` stop holding the others back; pass 0 unless the rows are wanted live.
 */
void *timed_queue_next(timed_queue_t *queue, int64_t overdue_ns);

/* Every entry must have been finished. */
void timed_queue_clear(timed_queue_t *queue);

#endif
