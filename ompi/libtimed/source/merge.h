/* Orders ranks by the time of their next record: a binary heap. */
#ifndef TIMED_MERGE_H
#define TIMED_MERGE_H

#include "source/track.h"

typedef struct {
    int64_t time_ns;
    timed_track_t *track;
} timed_merge_entry_t;

/* Its owner provides room for every track. entries[0] is the earliest. */
typedef struct {
    timed_merge_entry_t *entries;
    size_t count;
} timed_merge_t;

/* Adds a track whose batch is not used up. */
static inline void timed_merge_add(timed_merge_t *merge, timed_track_t *track)
{
    const timed_merge_entry_t entry = {track->next->time_ns, track};
    size_t at = merge->count++;
    for (; at > 0 && entry.time_ns < merge->entries[(at - 1) / 2].time_ns; at = (at - 1) / 2) {
        merge->entries[at] = merge->entries[(at - 1) / 2];
    }
    merge->entries[at] = entry;
}

/* Restores the order after the earliest track moved on, dropping it if it has no more records. */
static inline void timed_merge_advance(timed_merge_t *merge)
{
    timed_merge_entry_t *entries = merge->entries;
    timed_merge_entry_t entry = entries[0];
    size_t at = 0;

    if (entry.track->next == entry.track->end) {
        entry = entries[--merge->count];
    } else {
        entry.time_ns = entry.track->next->time_ns;
    }
    for (size_t child = 1; child < merge->count; at = child, child = 2 * at + 1) {
        child += child + 1 < merge->count && entries[child + 1].time_ns < entries[child].time_ns;
        if (entry.time_ns <= entries[child].time_ns) {
            break;
        }
        entries[at] = entries[child];
    }
    entries[at] = entry;
}

#endif
