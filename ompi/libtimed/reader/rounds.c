/*
 * The reader works in rounds. Each takes a look at every rank, merges the records that the looks
 * showed, and feeds them to the joins. A snapshot is one round, and following is many.
 */
#include "reader/state.h"

#include "reader/sleep.h"
#include "source/hosts/hosts.h"

#include <errno.h>

/* Looking more often would only take the ring's cache lines from its writer. */
#define ROUND_NS TIMED_NS_PER_MS

/* How long an unfinished row may hold back later ones from someone who is watching. */
#define OVERDUE_NS (250 * TIMED_NS_PER_MS)

/* Records joined between two checks for a finished row. */
#define STRIDE 64

/* Samples are read this far ahead of the records, so that they come before the rows that they
 * cover. */
#define SAMPLE_LEAD_NS (2 * TIMED_NS_PER_S)

/* How late a running rank's sample may be. A recording is also slow to take it. */
#define SAMPLE_DELAY_NS (TIMED_SAMPLE_PERIOD_NS / 2)
#define RECORDED_SAMPLE_DELAY_NS (3 * TIMED_SAMPLE_PERIOD_NS)

/* Gives a track its next batch, and tells the joins of a loss or an end. */
static __attribute__((noinline)) bool refill(timed_reader_t *reader, timed_track_t *track)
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
    return (int64_t) reader->count < reader->run_ranks;
}

/*
 * A rank's first record means that all of its world's rings exist. Those of a spawned job exist
 * when a rank has met it. Either comes before any message, whose other end must not be missed.
 */
static bool shows_more_rings(timed_reader_t *reader, timed_track_t *track)
{
    const timed_stream_t *stream = track->stream;
    const int32_t run_ranks = timed_status_run_ranks(stream->page);
    const bool shows = (!reader->any_record && stream->records > 0)
                       || track->worlds_met != stream->page->worlds_met;

    reader->any_record = reader->any_record || stream->records > 0;
    reader->run_ranks = run_ranks > reader->run_ranks ? run_ranks : reader->run_ranks;
    track->worlds_met = stream->page->worlds_met;
    return shows && ranks_may_come(reader);
}

int64_t timed_reader_now_ns(const timed_reader_t *reader)
{
    if (!reader->running) {
        return reader->latest_ns;
    }
    if (NULL != reader->remote) {
        return timed_reader_remote_now_ns(reader);
    }
    /* A recording may come from another machine. */
    if (timed_reader_is_recorded(reader)) {
        return timed_clock_read_ns(CLOCK_REALTIME);
    }
    return (int64_t) ((uint64_t) reader->tracks[0]->stream->page->epoch_offset_ns
                      + (uint64_t) timed_monotonic_ns());
}

static void look_at_samples(timed_reader_t *reader)
{
    const int64_t delay_ns
        = timed_reader_is_recorded(reader) ? RECORDED_SAMPLE_DELAY_NS : SAMPLE_DELAY_NS;

    if (reader->last_round || reader->round_ns - reader->links_looked_ns >= SAMPLE_DELAY_NS / 4) {
        reader->links_looked_ns = reader->round_ns;
        /* A failure shows when its rows are asked for. */
        (void) timed_link_join_look(
            reader->links, reader->tracks, reader->count,
            reader->running ? (int64_t) ((uint64_t) timed_reader_now_ns(reader) - delay_ns)
                            : INT64_MAX,
            reader->last_round);
    }
}

void timed_reader_begin_round(timed_reader_t *reader)
{
    /* The flag carries no data, so it needs no order. */
    const bool last
        = !reader->follow || atomic_load_explicit(&reader->stopped, memory_order_relaxed);
    bool running = false;

    reader->round_ns = timed_monotonic_ns();
    if (NULL != reader->remote) {
        timed_reader_look_remote(reader, last);
    } else if (reader->follow && ranks_may_come(reader)
               && reader->round_ns >= reader->search_due_ns) {
        timed_reader_discover(reader);
    }
    reader->known_records = 0;
    /* All looks come before any read, so that they are close in time. */
    for (size_t i = 0; i < reader->count; i++) {
        timed_stream_t *stream = reader->tracks[i]->stream;
        stream->ops->look(stream, last);
        if (shows_more_rings(reader, reader->tracks[i]) && reader->follow
            && NULL == reader->remote) {
            timed_reader_discover(reader);
        }
        reader->known_records += stream->records - stream->missed - stream->vanished;
        running = running || (TIMED_STATE_RUNNING == stream->state && !stream->finished);
    }
    for (size_t i = 0; timed_joins_want_records(&reader->joins) && i < reader->count; i++) {
        if (!reader->tracks[i]->stream->finished && refill(reader, reader->tracks[i])) {
            timed_merge_add(&reader->merge, reader->tracks[i]);
        }
    }
    /* A missing rank may be about to start, or may run plain tcp and never have a ring. */
    const bool expecting = (int64_t) reader->count < reader->host_ranks
                           && reader->round_ns - reader->found_ns < TIMED_START_UP_NS;
    reader->last_round = last || (!running && !expecting);
    reader->running = running;
    if (reader->last_round && NULL != reader->remote) {
        timed_hosts_hang_up(reader->remote);
    }
    reader->to_announce = 0;
    reader->overdue_ns = (int64_t) ((uint64_t) timed_reader_now_ns(reader) - OVERDUE_NS);
    if (NULL != reader->links) {
        look_at_samples(reader);
    }
}

static bool announce_rank(timed_reader_t *reader)
{
    while (reader->to_announce < reader->count) {
        timed_track_t *track = reader->tracks[reader->to_announce++];
        if (!track->announced || track->announced_state != track->stream->state) {
            track->announced = true;
            track->announced_state = track->stream->state;
            reader->row.table = TIMED_TABLE_RANKS;
            reader->row.rank = timed_track_row(track, timed_reader_job_id(reader));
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

static bool take_row(timed_reader_t *reader, int64_t overdue_ns)
{
    while (timed_joins_take(&reader->joins, overdue_ns, &reader->row)) {
        if (!reader->has_since || timed_row_keys(&reader->row).begin_ns >= reader->since_ns) {
            return true;
        }
    }
    return false;
}

/* Returns as next_in_round(), for the links that are due by the next record. */
static int take_link(timed_reader_t *reader)
{
    const int64_t next_ns = 0 == reader->merge.count ? INT64_MAX : reader->merge.entries->time_ns;
    const int64_t until_ns
        = next_ns > INT64_MAX - SAMPLE_LEAD_NS ? INT64_MAX : next_ns + SAMPLE_LEAD_NS;
    int rc;

    reader->row.table = TIMED_TABLE_LINKS;
    do {
        rc = timed_link_join_next(reader->links, until_ns, &reader->row.link);
    } while (rc > 0 && reader->has_since && reader->row.link->start_ns < reader->since_ns);
    return rc < 0 ? timed_fail(&reader->failure, rc, timed_reader_dir(reader)) : rc;
}

/* Returns 1 with a row, 0 when the round is over, or -ENOMEM. */
static int next_in_round(timed_reader_t *reader)
{
    if (reader->want_ranks && announce_rank(reader)) {
        return 1;
    }
    /* No row is overdue while the record that finishes it may be waiting in this round. */
    for (;;) {
        int rc = NULL == reader->links ? 0 : take_link(reader);
        if (0 != rc) {
            return rc;
        }
        if (0 == reader->merge.count) {
            return take_row(reader, reader->overdue_ns) ? 1 : 0;
        }
        if (take_row(reader, 0)) {
            return 1;
        }
        if (0 != (rc = join_some(reader))) {
            return timed_fail(&reader->failure, rc, timed_reader_dir(reader));
        }
    }
}

static int64_t next_round_ns(const timed_reader_t *reader)
{
    const bool is_near
        = NULL == reader->remote || atomic_load_explicit(&reader->stopped, memory_order_relaxed);

    return reader->round_ns + (is_near ? ROUND_NS : timed_reader_remote_round_ns(reader));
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
    const int64_t deadline_ns = timed_deadline_after(timeout_ns);
    while (!reader->last_round) {
        timed_sleep_until(next_round_ns(reader), deadline_ns);
        if (timed_monotonic_ns() >= next_round_ns(reader)) {
            timed_reader_begin_round(reader);
            if (0 != (rc = next_in_round(reader))) {
                return rc;
            }
        }
        if (!reader->last_round && timed_monotonic_ns() >= deadline_ns) {
            return -EAGAIN;
        }
    }
    return reader->failure.code;
}

void timed_reader_stop(timed_reader_t *reader)
{
    atomic_store_explicit(&reader->stopped, true, memory_order_relaxed);
}
