/*
 * The reader works in rounds. Each takes a look at every rank, merges the records that the looks
 * showed, and feeds them to the joins. A snapshot is one round, and following is many.
 */
#include "reader.h"

#include "source/clocks/clocks.h"
#include "source/jobs.h"
#include "join/joins.h"
#include "source/live.h"
#include "source/merge.h"
#include "opal/timed/clock.h"
#include "source/recorded.h"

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
    timed_recorded_t recorded;
    timed_track_t **tracks;
    size_t count;
    size_t capacity;
    size_t hosts;
    int64_t host_ranks; /* Over those hosts. */
    timed_merge_t merge;
    timed_joins_t joins;

    bool open;
    bool running;
    bool last_round;
    bool heard;         /* Some rank has written a record. */
    size_t to_announce; /* The first track that this round has not offered to the ranks table. */
    int64_t latest_ns;
    int64_t
        overdue_ns; /* These two are on the timeline. The other instants are on CLOCK_MONOTONIC. */
    int64_t round_ns;
    int64_t search_due_ns;
    int64_t found_ns;
    uint64_t held_records; /* Over all ranks. */
    uint64_t joined_records;

    timed_failure_t failure;
    timed_row_t row;
    timed_job_t job;
    timed_route_info_t route;
    timed_call_t call;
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

    /* A sleep until just now would still last the timer's slack, 50 us. */
    if (wake_ns > now_ns()) {
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &wake, NULL);
    }
}

/* Spaces the searches so that a crowded directory takes at most a tenth of a core. */
static void plan_search(timed_reader_t *reader, int64_t began_ns, int64_t interval_ns)
{
    const int64_t fair_ns = 10 * (now_ns() - began_ns);
    reader->search_due_ns = began_ns + (fair_ns > interval_ns ? fair_ns : interval_ns);
}

static bool is_recorded(const timed_reader_t *reader)
{
    return reader->recorded.count > 0;
}

static const char *dir_of(const timed_reader_t *reader)
{
    if (is_recorded(reader)) {
        return reader->recorded.sources[0];
    }
    return NULL == reader->dir ? TIMED_RING_DIR : reader->dir;
}

static const char *job_of(const timed_reader_t *reader)
{
    return is_recorded(reader) ? reader->recorded.job : reader->live.job;
}

static void drop_tracks(timed_reader_t *reader)
{
    for (; reader->count > 0; reader->count--) {
        timed_joins_drop_rank(reader->tracks[reader->count - 1]);
        timed_track_free(reader->tracks[reader->count - 1]);
    }
    reader->hosts = reader->host_ranks = 0;
    timed_live_clear(&reader->live);
    timed_recorded_clear(&reader->recorded, false);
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
    timed_recorded_clear(&reader->recorded, true);
    timed_failure_clear(&reader->failure);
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

int timed_reader_add_source(timed_reader_t *reader, const char *path)
{
    return reader->open ? -EBUSY : timed_recorded_add_source(&reader->recorded, path);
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

int timed_reader_set_frugal(timed_reader_t *reader, bool frugal)
{
    if (reader->open) {
        return -EBUSY;
    }
    reader->joins.frugal = frugal;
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
    timed_joins_limit(&reader->joins, reader->count);
    return 0;
}

static int by_rank(const void *left, const void *right)
{
    return (*(timed_track_t *const *) left)->stream->page->rank
           - (*(timed_track_t *const *) right)->stream->page->rank;
}

static void place_on_host(timed_reader_t *reader, size_t index)
{
    timed_track_t *track = reader->tracks[index];
    timed_track_t *const *first = reader->tracks;

    while (0 != strcmp((*first)->stream->page->host, track->stream->page->host)) {
        first++;
    }
    track->index = index;
    if (*first == track) {
        track->host = reader->hosts++;
        track->clock.error_ns = 0 == track->host ? 0 : -1;
        reader->host_ranks += track->stream->page->host_ranks;
    }
    timed_track_align(track, *first);
}

static void discover(timed_reader_t *reader)
{
    const int64_t began_ns = now_ns();
    const size_t known = reader->count;

    if (is_recorded(reader)) {
        timed_recorded_discover(&reader->recorded, reader->name, reader->follow, add_stream, reader,
                                &reader->failure);
    } else {
        timed_live_discover(&reader->live, add_stream, reader, &reader->failure);
    }
    if (reader->count > known) {
        reader->found_ns = began_ns;
        qsort(reader->tracks + known, reader->count - known, sizeof(timed_track_t *), by_rank);
    }
    for (size_t i = known; i < reader->count; i++) {
        place_on_host(reader, i);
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
    } else if (count > 0) {
        reader->joined_records += (uint64_t) count;
        reader->latest_ns = track->end[-1].time_ns > reader->latest_ns ? track->end[-1].time_ns
                                                                       : reader->latest_ns;
    }
    if (gap) {
        timed_joins_lose(&reader->joins, track);
    }
    if (track->stream->finished) {
        timed_joins_end(&reader->joins, track);
    }
    return count > 0;
}

/* Several hosts may share a directory, so any of the job's ranks may turn up. */
static bool ranks_may_come(const timed_reader_t *reader)
{
    return (int64_t) reader->count < reader->tracks[0]->stream->page->ranks;
}

int64_t timed_reader_now_ns(const timed_reader_t *reader)
{
    if (!reader->running) {
        return reader->latest_ns;
    }
    /* A recording may come from another machine. */
    if (is_recorded(reader)) {
        return timed_clock_read_ns(CLOCK_REALTIME);
    }
    return (int64_t) ((uint64_t) reader->tracks[0]->stream->page->epoch_offset_ns
                      + (uint64_t) now_ns());
}

static void begin_round(timed_reader_t *reader)
{
    /* The flag carries no data, so it needs no order. */
    const bool last
        = !reader->follow || atomic_load_explicit(&reader->stopped, memory_order_relaxed);
    bool running = false;

    reader->round_ns = now_ns();
    if (reader->follow && ranks_may_come(reader) && reader->round_ns >= reader->search_due_ns) {
        discover(reader);
    }
    reader->held_records = 0;
    /* All looks come before any read, so that they are close in time. */
    for (size_t i = 0; i < reader->count; i++) {
        timed_stream_t *stream = reader->tracks[i]->stream;
        stream->ops->look(stream, last);
        /* A record means that all rings exist, and a message's other end must not be missed. */
        if (reader->follow && !reader->heard && stream->records > 0) {
            reader->heard = true;
            discover(reader);
        }
        reader->held_records += stream->records - stream->missed - stream->vanished;
        running = running || (TIMED_STATE_RUNNING == stream->state && !stream->finished);
    }
    for (size_t i = 0; timed_joins_want_records(&reader->joins) && i < reader->count; i++) {
        if (!reader->tracks[i]->stream->finished && refill(reader, reader->tracks[i])) {
            timed_merge_add(&reader->merge, reader->tracks[i]);
        }
    }
    /* A missing rank may be about to start, or may run plain tcp and never have a ring. */
    const bool expecting = (int64_t) reader->count < reader->host_ranks
                           && reader->round_ns - reader->found_ns < START_UP_NS;
    reader->last_round = last || (!running && !expecting);
    reader->running = running;
    reader->to_announce = 0;
    reader->overdue_ns = (int64_t) ((uint64_t) timed_reader_now_ns(reader) - OVERDUE_NS);
}

static int align_clocks(timed_reader_t *reader)
{
    const int rc = timed_clocks_align(reader->tracks, reader->count);

    for (size_t i = 0; NULL != reader->joins.messages && i < reader->count; i++) {
        timed_messages_allow_for(reader->joins.messages, reader->tracks[i]->clock.error_ns);
    }
    return rc;
}

static int try_open(timed_reader_t *reader)
{
    timed_failure_clear(&reader->failure);
    int rc = is_recorded(reader)
                 ? 0
                 : timed_live_choose(&reader->live, dir_of(reader), reader->name, reader->follow);
    if (0 != rc) {
        return rc;
    }
    discover(reader);
    rc = 0 == reader->failure.code && 0 == reader->count ? -ESRCH : reader->failure.code;
    if (0 == rc && is_recorded(reader)) {
        rc = align_clocks(reader);
    }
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
        /* The job that we wait for makes its recording's directory. */
        const bool absent = -ESRCH == rc || (-ENOENT == rc && is_recorded(reader));
        if (!absent || !reader->follow) {
            return timed_fail(&reader->failure, rc, dir_of(reader));
        }
        reader->failure.code = 0;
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
            reader->row.rank = timed_track_row(track, job_of(reader));
            return true;
        }
    }
    return false;
}

static __attribute__((flatten)) int join_some(timed_reader_t *reader)
{
    timed_merge_t *merge = &reader->merge;
    int rc = 0;

    for (int i = 0; i < STRIDE && 0 == rc && merge->count > 0; i++) {
        timed_track_t *track = merge->entries[0].track;
        do {
            const timed_record_t *record = track->next++;
            if (timed_record_is_in(reader->joins.taken, record)) {
                rc = timed_joins_add_record(&reader->joins, track, record);
            }
        } while (0 == rc && track->next != track->end
                 && !timed_record_is_in(reader->joins.ordered, track->next));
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

const timed_skipped_t *timed_reader_skipped(const timed_reader_t *reader, size_t index)
{
    return timed_get_skipped(&reader->failure, index);
}

const timed_job_t *timed_reader_job(timed_reader_t *reader)
{
    if (!reader->open) {
        return NULL;
    }
    reader->job = (timed_job_t){
        .id = job_of(reader), .recorded = is_recorded(reader), .hosts = (int32_t) reader->hosts};
    for (size_t i = 0; i < reader->count; i++) {
        const timed_track_t *track = reader->tracks[i];
        timed_job_add_rank(&reader->job, track->stream,
                           timed_track_correct(track, track->stream->page->start_ns));
    }
    return &reader->job;
}

const timed_rank_t *timed_reader_rank(timed_reader_t *reader, size_t index)
{
    return index < reader->count ? timed_track_row(reader->tracks[index], job_of(reader)) : NULL;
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

const timed_call_t *timed_reader_open_call(timed_reader_t *reader, size_t rank_index,
                                           size_t call_index)
{
    if (rank_index >= reader->count
        || !timed_track_open_call(reader->tracks[rank_index], call_index, &reader->call)) {
        return NULL;
    }
    timed_comm_names_add_page(&reader->joins.names, reader->tracks[rank_index]->stream->page);
    reader->call.comm = timed_comm_names_get(&reader->joins.names, reader->call.comm_id);
    return &reader->call;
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

uint64_t timed_reader_unseen_calls(const timed_reader_t *reader)
{
    uint64_t calls = 0;
    for (size_t i = 0; i < reader->count; i++) {
        calls += reader->tracks[i]->stream->page->unseen_calls;
    }
    return calls;
}

uint64_t timed_reader_given_up(const timed_reader_t *reader, timed_table_t table)
{
    return timed_joins_given_up(&reader->joins, table);
}

double timed_reader_progress(const timed_reader_t *reader)
{
    return reader->joined_records >= reader->held_records
               ? 1
               : (double) reader->joined_records / (double) reader->held_records;
}

bool timed_reader_can_save(const timed_reader_t *reader)
{
    return reader->open && !reader->want_ranks && !timed_joins_want_records(&reader->joins);
}

timed_stream_t *timed_reader_stream(timed_reader_t *reader, size_t index)
{
    return index < reader->count ? reader->tracks[index]->stream : NULL;
}

int timed_reader_fail(timed_reader_t *reader, int code, const char *path)
{
    return timed_fail(&reader->failure, code, path);
}
