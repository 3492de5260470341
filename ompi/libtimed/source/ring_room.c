/* Says how large the component would make a job's rings, by the component's own rule. */
#include "opal/timed/record.h"
#include "opal/timed/room.h"
#include "timed.h"

int timed_ring_room(const char *dir, int host_ranks, uint64_t *ring_bytes, uint64_t *default_bytes,
                    uint64_t *used_bytes)
{
    timed_ring_room_t room;
    const int rc = timed_ring_room_measure(NULL == dir ? TIMED_RING_DIR : dir, NULL, &room);

    if (0 == rc) {
        *ring_bytes = timed_ring_room_capacity(&room, host_ranks, TIMED_DEFAULT_RING_RECORDS)
                      * sizeof(timed_record_t);
        *default_bytes = TIMED_DEFAULT_RING_RECORDS * sizeof(timed_record_t);
        *used_bytes = room.other_bytes;
    }
    return rc;
}
