/* How much of a file system our files may take. The job needs it too, and comes first. */
#ifndef TIMED_ROOM_H
#define TIMED_ROOM_H

#include <stdbool.h>
#include <stdint.h>

#define TIMED_DEFAULT_RING_RECORDS (UINT64_C(1) << 16)
#define TIMED_MIN_RING_RECORDS (UINT64_C(1) << 10)

/* What a directory holds and has free. */
typedef struct {
    uint64_t free_bytes; /* UINT64_MAX if there is no limit. */
    uint64_t block_bytes;
    uint64_t own_bytes;   /* The job's rings. */
    uint64_t other_bytes; /* Other jobs' rings, whether they run or not. */
} timed_ring_room_t;

/* The ranks that make their rings together. A spawned job's have the name of its parent's. */
typedef struct {
    const char *job;
    int32_t first_rank;
    int32_t ranks;
} timed_ring_owner_t;

/* `owner` is NULL for a job that has not started. Returns 0 or a negative errno value. */
int timed_ring_room_measure(const char *dir, const timed_ring_owner_t *owner,
                            timed_ring_room_t *room);

/*
 * The capacity, at most `wanted`, that each of a job's rings on this host may have; or 0 if the job
 * may have none. The answer does not depend on how many of the job's rings exist already.
 */
uint64_t timed_ring_room_capacity(const timed_ring_room_t *room, int host_ranks, uint64_t wanted);

/* For a file that grows while the job runs. */
typedef struct {
    uint64_t reserve_bytes; /* What must stay free. */
    uint64_t granted_bytes; /* What may be written before the next look at the disk. */
    int writers;
} timed_disk_room_t;

/* `writers` is how many such files may grow on the same disk. */
void timed_disk_room_init(timed_disk_room_t *room, int fd, int writers);

/* Whether the file may grow by that much, which then counts as written. */
bool timed_disk_room_take(timed_disk_room_t *room, int fd, uint64_t bytes);

#endif
