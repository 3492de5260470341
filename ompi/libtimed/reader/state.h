/*
 * What the reader's files share. settings.c makes a reader, open.c finds its job and the job's
 * ranks, rounds.c turns their records into rows, and queries.c answers all other questions.
 * remote.c has what differs for a job on other hosts.
 */
#ifndef TIMED_READER_STATE_H
#define TIMED_READER_STATE_H

#include "join/joins.h"
#include "join/links.h"
#include "opal/timed/columns.h"
#include "reader/rail_lists.h"
#include "reader/reader.h"
#include "source/live.h"
#include "source/merge.h"
#include "source/recorded.h"

/* For this long after a rank was found, the missing ones are expected at any moment. */
#define TIMED_START_UP_NS TIMED_NS_PER_S

struct timed_reader {
    /* The settings. */
    char *dir;
    char *name;
    bool follow;
    bool watches;
    bool want_ranks;
    bool has_since;
    bool since_is_from_start; /* Until it is open. */
    int64_t since_ns;
    atomic_bool stopped;

    /* The job and its ranks. */
    bool open;
    timed_live_t live;
    timed_recorded_t recorded;
    struct timed_hosts *remote; /* NULL unless other hosts are read. `live` then names their job. */
    bool totals_only;
    timed_track_t **tracks;
    size_t count;
    size_t capacity;
    size_t hosts;
    int64_t host_ranks;    /* Over those hosts. */
    int32_t run_ranks;     /* The most that any rank has known the job to have. */
    int64_t found_ns;      /* When a rank was last found, on CLOCK_MONOTONIC. */
    int64_t search_due_ns; /* Likewise, when to look for more. */

    /* The present round. */
    timed_merge_t merge;
    timed_joins_t joins;
    timed_link_join_t *links; /* NULL unless that table is selected. It takes no record. */
    int64_t links_looked_ns;  /* On CLOCK_MONOTONIC. */
    bool running;
    bool last_round;
    bool any_record;    /* Some rank has written a record. */
    size_t to_announce; /* The first track that this round has not offered to the ranks table. */
    int64_t round_ns;   /* When it began, on CLOCK_MONOTONIC. */
    int64_t latest_ns;  /* The latest record's instant, on the rows' timeline. */
    int64_t overdue_ns; /* On that too. An unfinished row older than this holds back no other. */
    uint64_t known_records; /* Over all ranks. */
    uint64_t joined_records;

    /* What the caller was last given. */
    timed_failure_t failure;
    timed_row_t row;
    timed_job_t job;
    timed_route_info_t route;
    timed_call_t call;
    timed_cells_t cells;
    timed_rail_lists_t lists;
};

static inline bool timed_reader_is_recorded(const timed_reader_t *reader)
{
    return reader->recorded.count > 0;
}

static inline const char *timed_reader_dir(const timed_reader_t *reader)
{
    if (timed_reader_is_recorded(reader)) {
        return reader->recorded.sources[0];
    }
    return NULL == reader->dir ? TIMED_RING_DIR : reader->dir;
}

static inline const char *timed_reader_job_id(const timed_reader_t *reader)
{
    return timed_reader_is_recorded(reader) ? reader->recorded.job : reader->live.job;
}

/* Adds a track for each rank that has appeared since the last call. Failures go to `failure`. */
void timed_reader_discover(timed_reader_t *reader);

/* Forgets the job and its ranks, and keeps the settings. */
void timed_reader_drop_tracks(timed_reader_t *reader);

/* Call it once the reader is open, and before its first round. */
void timed_reader_skip_to_since(timed_reader_t *reader);

void timed_reader_begin_round(timed_reader_t *reader);

/* timed_live_choose() on other hosts. It also takes a first look at their ranks. */
int timed_reader_choose_remote(timed_reader_t *reader);

/* Asks the hosts for a round's news, and adds the ranks that are new. */
void timed_reader_look_remote(timed_reader_t *reader, bool last);

/* Sets the tracks' clocks by the round trips so far. */
void timed_reader_align_remote(timed_reader_t *reader);

/* When the hosts were last asked, on the rows' timeline; and the time between two rounds. */
int64_t timed_reader_remote_now_ns(const timed_reader_t *reader);
int64_t timed_reader_remote_round_ns(const timed_reader_t *reader);

#endif
