/*
 * The reader works in rounds. Each takes a look at every rank, merges the records that the looks
 * showed, and feeds them to the joins. A snapshot is one round, and following is many.
 */
#include "jobs.h"
#include "joins.h"
#include "live.h"
#include "merge.h"
#include "opal/timed/clock.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* Looking more often would only take the ring's cache lines from its writer. */
#define ROUND_NS TIMED_NS_PER_MS

/* A short job must not come and go between two searches of the directory. */
#define SEARCH_NS (2 * TIMED_NS_PER_MS)

/* For this long after a rank was found, the missing ones are expected at any moment. */
#define START_UP_NS TIMED_NS_PER_S
#define LATE_SEARCH_NS (50 * TIMED_NS_PER_MS)

/* How long an unfinished row may hold back later ones from someone who is watching. */
#define OVERDUE_NS (250 * TIMED_NS_PER_MS)

/* Records joined between two checks for a finished row. */
#define STRIDE 64

struct timed_reader {
    char *dir;
    char *name;
    bool follow;
    bool want_ranks;
    atomic_bool stopped;

    timed_live_t live;
    timed_track_t **tracks;
    size_t count;
    size_t capacity;
    timed_merge_t merge;
    timed_joins_t joins;

    bool open;
    bool last_round;
    bool heard;         /* Some rank has written a record. */
    size_t to_announce; /* The first track that this round has not offered to the ranks table. */
    int64_t overdue_ns; /* On the timeline. The other instants are on CLOCK_MONOTONIC. */
    int64_t round_ns;
    int64_t search_due_ns;
    int64_t found_ns;

    timed_failure_t failure;
    timed_row_t row;
    timed_job_t job;
    timed_route_info_t route;
};

static int64_t now_ns(void)
{
    return timed_clock_read_ns(CLOCK_MONOTONIC);
}

static int64_t deadline_after(int64_t timeout_ns)
{
    const int64_t start_ns = now_ns();
    return timeout_ns < 0 || timeout_ns > INT64_MAX - start_ns ? INT64_MAX : start_ns + timeout_ns;
}

/* Sleeps until the earlier of two instants, or a signal. */
static void sleep_until(int64_t due_ns, int64_t deadline_ns)
{
    const int64_t wake_ns = due_ns < deadline_ns ? due_ns : deadline_ns;
    const struct timespec wake = {wake_ns / TIMED_NS_PER_S, wake_ns % TIMED_NS_PER_S};
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &wake, NULL);
}

/* Spaces the searches so that a crowded directory takes at most a tenth of a core. */
static void plan_search(timed_reader_t *reader, int64_t began_ns, int64_t interval_ns)
{
    const int64_t fair_ns = 10 * (now_ns() - began_ns);
    reader->search_due_ns = began_ns + (fair_ns > interval_ns ? fair_ns : interval_ns);
}

static const char *dir_of(const timed_reader_t *reader)
{
    return NULL == reader->dir ? TIMED_RING_DIR : reader->dir;
}

static void drop_tracks(timed_reader_t *reader)
{
    for (; reader->count > 0; reader->count--) {
        timed_joins_drop_rank(reader->tracks[reader->count - 1]);
        timed_track_free(reader->tracks[reader->count - 1]);
    }
    timed_live_clear(&reader->live);
}

timed_reader_t *timed_reader_new(void)
{
    return calloc(1, sizeof(timed_reader_t));
}

void timed_reader_free(timed_reader_t *reader)
{
    if (NULL == reader) {
        return;
    }
    drop_tracks(reader);
    timed_joins_clear(&reader->joins);
    free(reader->merge.entries);
    free(reader->tracks);
    free(reader->name);
    free(reader->dir);
    free(reader);
}

static int set_text(const timed_reader_t *reader, char **setting, const char *text)
{
    if (reader->open) {
        return -EBUSY;
    }
    char *copy = NULL;
    if (NULL != text && NULL == (copy = strdup(text))) {
        return -ENOMEM;
    }
    free(*setting);
    *setting = copy;
    return 0;
}

int timed_reader_set_dir(timed_reader_t *reader, const char *dir)
{
    return set_text(reader, &reader->dir, dir);
}

int timed_reader_set_job(timed_reader_t *reader, const char *name)
{
    return set_text(reader, &reader->name, name);
}

int timed_reader_set_follow(timed_reader_t *reader, bool follow)
{
    if (reader->open) {
        return -EBUSY;
    }
    reader->follow = follow;
    return 0;
}

int timed_reader_select(timed_reader_t *reader, timed_table_t table)
{
    if (reader->open) {
        return -EBUSY;
    }
    if (TIMED_TABLE_RANKS == table) {
        reader->want_ranks = true;
        return 0;
    }
    return timed_joins_select(&reader->joins, table);
}

static int make_room(timed_reader_t *reader)
{
    const size_t capacity = 2 * reader->capacity + 8;
    timed_track_t **tracks = reallocarray(reader->tracks, capacity, sizeof(timed_track_t *));
    if (NULL == tracks) {
        return -ENOMEM;
    }
    reader->tracks = tracks;
    timed_merge_entry_t *entries = reallocarray(reader->merge.entries, capacity, sizeof(*entries));
    if (NULL == entries) {
        return -ENOMEM;
    }
    reader->merge.entries = entries;
    reader->capacity = capacity;
    return 0;
}

static int add_stream(void *context, timed_stream_t *stream)
{
    timed_reader_t *reader = context;
    timed_track_t *track = timed_track_new(stream);
    if (NULL == track) {
        return -ENOMEM;
    }
    if ((reader->count == reader->capacity && 0 != make_room(reader))
        || 0 != timed_joins_add_rank(&reader->joins, track)) {
        timed_track_free(track);
        return -ENOMEM;
    }
    reader->tracks[reader->count++] = track;
    return 0;
}

static int by_rank(const void *left, const void *right)
{
    return (*(timed_track_t *const *) left)->stream->page->rank
           - (*(timed_track_t *const *) right)->stream->page->rank;
}

static void discover(timed_reader_t *reader)
{
    const int64_t began_ns = now_ns();
    const size_t known = reader->count;

    timed_live_discover(&reader->live, add_stream, reader, &reader->failure);
    if (reader->count > known) {
        reader->found_ns = began_ns;
        qsort(reader->tracks + known, reader->count - known, sizeof(timed_track_t *), by_rank);
    }
    for (size_t i = known; i < reader->count; i++) {
        timed_track_t *const *first = reader->tracks;
        while (0 != strcmp((*first)->stream->page->host, reader->tracks[i]->stream->page->host)) {
            first++;
        }
        timed_track_align(reader->tracks[i], *first);
    }
    plan_search(reader, began_ns,
                began_ns - reader->found_ns < START_UP_NS ? SEARCH_NS : LATE_SEARCH_NS);
}

/* Gives a track its next batch, and tells the joins of a loss or an end. */
static bool refill(timed_reader_t *reader, timed_track_t *track)
{
    bool gap;
    const ssize_t count = timed_track_refill(track, &gap);
    if (count < 0) {
        timed_fail(&reader->failure, (int) count, track->stream->path);
    }
    if (gap) {
        timed_joins_lose(&reader->joins, track);
    }
    if (track->stream->finished) {
        timed_joins_end(&reader->joins, track);
    }
    return count > 0;
}

static bool ranks_missing(const timed_reader_t *reader)
{
    return (int64_t) reader->count < reader->tracks[0]->stream->page->host_ranks;
}

static void begin_round(timed_reader_t *reader)
{
    /* The flag carries no data, so it needs no order. */
    const bool last
        = !reader->follow || atomic_load_explicit(&reader->stopped, memory_order_relaxed);
    bool running = false;

    reader->round_ns = now_ns();
    if (reader->follow && ranks_missing(reader) && reader->round_ns >= reader->search_due_ns) {
        discover(reader);
    }
    /* All looks come before any read, so that they are close in time. */
    for (size_t i = 0; i < reader->count; i++) {
        timed_stream_t *stream = reader->tracks[i]->stream;
        stream->ops->look(stream, last);
        /* A record means that all rings exist, and a message's other end must not be missed. */
        if (reader->follow && !reader->heard && stream->records > 0) {
            reader->heard = true;
            discover(reader);
        }
        running = running || (TIMED_STATE_RUNNING == stream->state && !stream->finished);
    }
    for (size_t i = 0; timed_joins_want_records(&reader->joins) && i < reader->count; i++) {
        if (!reader->tracks[i]->stream->finished && refill(reader, reader->tracks[i])) {
            timed_merge_add(&reader->merge, reader->tracks[i]);
        }
    }
    /* A missing rank may be about to start, or may run plain tcp and never have a ring. */
    const bool expecting
        = ranks_missing(reader) && reader->round_ns - reader->found_ns < START_UP_NS;
    reader->last_round = last || (!running && !expecting);
    reader->to_announce = 0;
    reader->overdue_ns = (int64_t) ((uint64_t) reader->tracks[0]->stream->page->epoch_offset_ns
                                    + (uint64_t) (reader->round_ns - OVERDUE_NS));
}

static int try_open(timed_reader_t *reader)
{
    reader->failure.code = 0;
    int rc = timed_live_choose(&reader->live, dir_of(reader), reader->name, reader->follow);
    if (0 != rc) {
        return rc;
    }
    discover(reader);
    rc = 0 == reader->failure.code && 0 == reader->count ? -ESRCH : reader->failure.code;
    if (0 != rc) {
        drop_tracks(reader);
    }
    return rc;
}

int timed_reader_open(timed_reader_t *reader, int64_t timeout_ns)
{
    if (reader->open) {
        return -EBUSY;
    }
    const int64_t deadline_ns = deadline_after(timeout_ns);
    for (;;) {
        const int64_t began_ns = now_ns();
        int rc = try_open(reader);
        if (0 == rc) {
            break;
        }
        if (-ESRCH != rc || !reader->follow) {
            return timed_fail(&reader->failure, rc, dir_of(reader));
        }
        if (atomic_load_explicit(&reader->stopped, memory_order_relaxed)) {
            return timed_fail(&reader->failure, -EINTR, dir_of(reader));
        }
        if (now_ns() >= deadline_ns) {
            return timed_fail(&reader->failure, -EAGAIN, dir_of(reader));
        }
        plan_search(reader, began_ns, SEARCH_NS);
        sleep_until(reader->search_due_ns, deadline_ns);
    }
    reader->open = true;
    begin_round(reader);
    return 0;
}

static bool announce_rank(timed_reader_t *reader)
{
    while (reader->to_announce < reader->count) {
        timed_track_t *track = reader->tracks[reader->to_announce++];
        if (!track->announced || track->announced_state != track->stream->state) {
            track->announced = true;
            track->announced_state = track->stream->state;
            reader->row.table = TIMED_TABLE_RANKS;
            reader->row.rank = timed_track_row(track, reader->live.job);
            return true;
        }
    }
    return false;
}

static int join_some(timed_reader_t *reader)
{
    timed_merge_t *merge = &reader->merge;
    int rc = 0;

    for (int i = 0; i < STRIDE && 0 == rc && merge->count > 0; i++) {
        timed_track_t *track = merge->entries[0].track;
        rc = timed_joins_add_record(&reader->joins, track, track->next++);
        if (track->next == track->end) {
            refill(reader, track);
        }
        timed_merge_advance(merge);
    }
    return rc;
}

/* Returns 1 with a row, 0 when the round is over, or -ENOMEM. */
static int next_in_round(timed_reader_t *reader)
{
    if (reader->want_ranks && announce_rank(reader)) {
        return 1;
    }
    /* No row is overdue while the record that finishes it may be waiting in this round. */
    while (reader->merge.count > 0) {
        if (timed_joins_take(&reader->joins, 0, &reader->row)) {
            return 1;
        }
        const int rc = join_some(reader);
        if (0 != rc) {
            return timed_fail(&reader->failure, rc, dir_of(reader));
        }
    }
    return timed_joins_take(&reader->joins, reader->overdue_ns, &reader->row) ? 1 : 0;
}

int timed_reader_next(timed_reader_t *reader, const timed_row_t **row, int64_t timeout_ns)
{
    if (!reader->open) {
        return -EBADF;
    }
    *row = &reader->row;
    int rc = next_in_round(reader);
    if (0 != rc) {
        return rc;
    }
    const int64_t deadline_ns = deadline_after(timeout_ns);
    while (!reader->last_round) {
        sleep_until(reader->round_ns + ROUND_NS, deadline_ns);
        if (now_ns() >= reader->round_ns + ROUND_NS) {
            begin_round(reader);
            if (0 != (rc = next_in_round(reader))) {
                return rc;
            }
        }
        if (!reader->last_round && now_ns() >= deadline_ns) {
            return -EAGAIN;
        }
    }
    return reader->failure.code;
}

void timed_reader_stop(timed_reader_t *reader)
{
    atomic_store_explicit(&reader->stopped, true, memory_order_relaxed);
}

const char *timed_reader_error(const timed_reader_t *reader)
{
    return 0 == reader->failure.code ? "" : reader->failure.text;
}

const timed_job_t *timed_reader_job(timed_reader_t *reader)
{
    if (!reader->open) {
        return NULL;
    }
    reader->job = (timed_job_t){.id = reader->live.job};
    for (size_t i = 0; i < reader->count; i++) {
        timed_job_add_rank(&reader->job, reader->tracks[i]->stream);
    }
    return &reader->job;
}

const timed_rank_t *timed_reader_rank(timed_reader_t *reader, size_t index)
{
    return index < reader->count ? timed_track_row(reader->tracks[index], reader->live.job) : NULL;
}

const timed_route_info_t *timed_reader_route(timed_reader_t *reader, size_t rank_index,
                                             size_t route_index)
{
    const timed_rank_t *rank = timed_reader_rank(reader, rank_index);
    if (NULL == rank || route_index >= rank->routes) {
        return NULL;
    }
    timed_track_route(reader->tracks[rank_index], route_index, &reader->route);
    return &reader->route;
}

const timed_gap_t *timed_reader_open_gap(timed_reader_t *reader, size_t index)
{
    return NULL == reader->joins.gaps ? NULL : timed_gaps_open(reader->joins.gaps, index);
}

uint64_t timed_reader_lost(const timed_reader_t *reader)
{
    uint64_t lost = 0;
    for (size_t i = 0; i < reader->count; i++) {
        lost += reader->tracks[i]->stream->missed;
    }
    return lost;
}
