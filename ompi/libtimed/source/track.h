/* One rank inside a reader: its stream, a batch of its records, its clock and its joins. */
#ifndef TIMED_TRACK_H
#define TIMED_TRACK_H

#include "names/names.h"
#include "opal/timed/join/fragments.h"
#include "source/record_stream.h"

#define TIMED_BATCH_RECORDS 128

/*
 * From a host's timeline to the reader's: add offset_ns, and drift times the time from origin_ns.
 */
typedef struct {
    int64_t origin_ns;
    int64_t offset_ns;
    double drift;
    int64_t error_ns; /* -1 if unknown. */
} timed_track_clock_t;

typedef struct {
    const timed_record_t *next; /* The batch's records up to `end` are yet to be joined. */
    const timed_record_t *end;
    timed_fragment_join_t *fragments;
    struct timed_messages_rank *messages;
    struct timed_gaps_rank *gaps;
    timed_record_name_t half_name;
    int64_t last_call_ns;    /* When the call of its latest row began. */
    unsigned open_exchanges; /* Loose calls of MPI_Sendrecv that have yet to wait. */
    timed_stream_t *stream;
    timed_rank_sites_t sites;
    size_t index;
    size_t host;      /* Hosts are numbered in the order of their first tracks. */
    int64_t shift_ns; /* From the rank's timeline to its host's. */
    timed_track_clock_t clock;
    uint32_t worlds_met; /* The page's, at the last look. */
    bool announced;      /* The ranks table has had its row, in the state below. */
    timed_state_t announced_state;
    timed_rank_t row;
    char btls[TIMED_MAX_ROUTES * sizeof(((timed_route_t *) NULL)->btl)];
    char rails[TIMED_MAX_ROUTES * sizeof(((timed_route_t *) NULL)->rail)];
    timed_record_t batch[2 * TIMED_BATCH_RECORDS]; /* Each may unfold into two. */
} timed_track_t;

/* Takes over the stream, even if it returns NULL for want of memory. */
timed_track_t *timed_track_new(timed_stream_t *stream);
void timed_track_free(timed_track_t *track);

/* Puts the rank on the timeline of `reference`, another rank of its host. */
void timed_track_align(timed_track_t *track, const timed_track_t *reference);

/* Brings one of the rank's instants onto the reader's timeline. */
int64_t timed_track_correct(const timed_track_t *track, int64_t instant_ns);

/* The reverse, as far as its host's timeline, and from that host's origin. */
double timed_track_uncorrected(const timed_track_t *track, int64_t instant_ns);

/*
 * Reads the next batch onto the reader's timeline, once the last is used up. Returns as the
 * stream's read does, and sets `gap` if records were lost before the batch.
 */
ssize_t timed_track_refill(timed_track_t *track, bool *gap);

/* These fill in the public views. `index` must be below the row's count of routes. */
const timed_rank_t *timed_track_row(timed_track_t *track, const char *job);
void timed_track_route(timed_track_t *track, size_t index, timed_route_info_t *info);
bool timed_track_open_call(const timed_track_t *track, size_t index, timed_call_t *call);

#endif
