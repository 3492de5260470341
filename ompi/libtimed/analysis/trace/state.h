/* A trace: items.c makes rows into items, and events.c lays the sorted items out on lanes. */
#ifndef TIMED_TRACE_STATE_H
#define TIMED_TRACE_STATE_H

#include "analysis/trace/heap.h"
#include "analysis/trace/sorter.h"
#include "opal/timed/map.h"

typedef struct {
    int count; /* Those that have been used. */
    int64_t busy_until_ns[TIMED_TRACE_CALL_LANES];
} timed_lanes_t;

/* The track that is being read. */
typedef struct {
    timed_lanes_t calls;
    timed_lanes_t sends;
    struct {
        int64_t begin_ns;
        timed_role_t role;
    } latest_calls[TIMED_TRACE_CALL_LANES];
    uint64_t waiting_bytes;
    int64_t last_wire_ns;
} timed_trace_track_t;

typedef struct {
    timed_trace_t shown; /* It comes first, so that a pointer to it is one to the whole. */
    timed_trace_options_t options;
    timed_sorter_t *sorter;

    /* While rows are added. */
    size_t ranks_found;
    uint64_t rows;
    timed_map_t text_numbers; /* By the text's hash. Each value is its number plus 1. */
    timed_map_t rail_numbers; /* Likewise, by its host's and its own text numbers. */
    timed_map_t site_numbers; /* Likewise, by the addresses of the site's texts. */
    int error;

    /* While events are taken. */
    bool sorted;
    timed_trace_track_t track;
    timed_heap_t ends; /* The items that have begun and not ended. The note is their lane. */
    timed_trace_event_t event;
} timed_trace_state_t;

#endif
