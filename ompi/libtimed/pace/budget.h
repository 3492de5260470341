/*
 * What a user's transfers on a rail tell each other, through a file beside the rings: how many they
 * are and what the link has delivered. Shares are leases, so none ever waits for another.
 */
#ifndef TIMED_BUDGET_H
#define TIMED_BUDGET_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* A transfer beyond this many gets no lease, and counts the others and itself. */
#define TIMED_BUDGET_LEASES 127

typedef enum {
    TIMED_OUTWARD,
    TIMED_INWARD,
    TIMED_DIRECTIONS
} timed_direction_t;

/* All accesses are relaxed, as these are only counts and hints, and guard no other data. */
typedef struct {
    _Atomic uint64_t delivered_bytes;
    _Atomic int64_t leases_ns[TIMED_BUDGET_LEASES]; /* When each lapses. */
} timed_budget_shared_t;

_Static_assert(1024 == sizeof(timed_budget_shared_t), "other processes map this");

typedef struct {
    timed_budget_shared_t *shared; /* One for each direction. */
    char *path;                    /* NULL if they are private. */
    int fd;
    struct {
        int index;
        int64_t lapses_ns;
    } leases[TIMED_DIRECTIONS];
} timed_budget_t;

/* Where the file cannot be had, the budget is private. Returns 0 or -ENOMEM. */
int timed_budget_open(timed_budget_t *budget, const char *dir, const char *rail);

/* The last to close it removes the file. */
void timed_budget_close(timed_budget_t *budget);

/* Returns how many transfers share a direction, with the caller, whose share lasts if it claims. */
int timed_budget_share(timed_budget_t *budget, timed_direction_t direction, bool claims,
                       int64_t now_ns);

/* Adds to what all have delivered, and returns the sum. */
static inline uint64_t timed_budget_deliver(timed_budget_t *budget, timed_direction_t direction,
                                            uint64_t bytes)
{
    return bytes
           + atomic_fetch_add_explicit(&budget->shared[direction].delivered_bytes, bytes,
                                       memory_order_relaxed);
}

#endif
