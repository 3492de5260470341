/* A job's rows, cut to what was asked for and put in order on a track for each rank and rail. */
#ifndef EXPORT_TRACE_H
#define EXPORT_TRACE_H

#include "../values.h"
#include "names.h"
#include "sorter.h"

/* More than this comes from a damaged source. */
#define TRACE_MAX_RANKS (1 << 20)

typedef struct {
    rank_set_t ranks;
    moment_t since;
    moment_t until;
    bool collective_messages;
    /* A receive that is ITEM_PAIRED takes its send's track and instant. */
    bool receives_follow_sends;
} trace_choice_t;

typedef struct {
    uint32_t host;
    uint32_t name;
} trace_rail_t;

/* A rank's track has its number, and those of the rails follow. */
typedef struct {
    trace_choice_t choice;
    timed_reader_t *reader;
    sorter_t *sorter;
    names_t names;
    int32_t rank_count;         /* Of MPI_COMM_WORLD. */
    const timed_rank_t **ranks; /* NULL for one that the source lacks. */
    size_t ranks_found;
    names_t rail_keys; /* Numbers the rails, and so counts them. */
    trace_rail_t *rails;
    int64_t first_ns; /* The job's start, unless a row is earlier. */
    int64_t last_ns;
    uint64_t rows;
    uint64_t items;
    uint64_t messages;  /* Those that were chosen. */
    uint64_t unmatched; /* Of these, the ones that are not both ITEM_PAIRED and ITEM_DELIVERED. */
} trace_t;

/*
 * Reads all rows into a trace whose `choice`, `reader` and `sorter` are set, and the rest zeroed.
 * Returns 0, or the reader's error.
 */
int trace_read(trace_t *trace);

/* Whether the source has the rank, and it was chosen. No other has items. */
bool trace_has_rank(const trace_t *trace, int32_t rank);

/* Takes a track's next item. Tracks must be read to their ends, in order. */
bool trace_next(trace_t *trace, uint32_t track, item_t *item);

/* Says what is missing from a rank's track, or returns NULL. The caller frees the result. */
char *trace_rank_caveat(const trace_t *trace, int32_t rank);

/* Likewise for the whole trace. */
char *trace_caveat(const trace_t *trace);

/* Frees all but the reader. */
void trace_clear(trace_t *trace);

#endif
