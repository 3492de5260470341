/* Finds a reader's job, and gives each of its ranks a track as they appear. */
#include "reader/state.h"

#include "reader/sleep.h"
#include "source/clocks/clocks.h"
#include "source/hosts/hosts.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* A short job must not come and go between two searches of the directory. */
#define SEARCH_NS (2 * TIMED_NS_PER_MS)

/* The interval once the job's start-up is over. */
#define LATE_SEARCH_NS (50 * TIMED_NS_PER_MS)

static int64_t cpu_time_ns(void)
{
    return timed_clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
}

/*
 * Spaces the searches so that a crowded directory takes at most a tenth of a core. A wait for a
 * core does not count: the pause after it would be long enough to miss a job.
 */
static void plan_search(timed_reader_t *reader, int64_t began_ns, int64_t began_cpu_ns,
                        int64_t interval_ns)
{
    const int64_t fair_ns = 10 * (cpu_time_ns() - began_cpu_ns);
    reader->search_due_ns = began_ns + (fair_ns > interval_ns ? fair_ns : interval_ns);
}

void timed_reader_drop_tracks(timed_reader_t *reader)
{
    for (; reader->count > 0; reader->count--) {
        timed_joins_drop_rank(&reader->joins, reader->tracks[reader->count - 1]);
        timed_track_free(reader->tracks[reader->count - 1]);
    }
    reader->hosts = reader->host_ranks = reader->run_ranks = 0;
    timed_live_clear(&reader->live);
    timed_recorded_clear(&reader->recorded, false);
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
    stream->wants_samples = NULL != reader->links;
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

    /* Neighbours mostly share a host. */
    if (index > 0 && 0 == strcmp(first[index - 1]->stream->page->host, track->stream->page->host)) {
        first += index - 1;
    }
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

void timed_reader_discover(timed_reader_t *reader)
{
    const int64_t began_ns = timed_monotonic_ns();
    const int64_t began_cpu_ns = cpu_time_ns();
    const size_t known = reader->count;

    if (timed_reader_is_recorded(reader)) {
        timed_recorded_discover(&reader->recorded, reader->name, reader->follow, add_stream, reader,
                                &reader->failure);
    } else if (NULL == reader->remote) {
        timed_live_discover(&reader->live, add_stream, reader, &reader->failure);
    } else if (0 != timed_hosts_discover(reader->remote, add_stream, reader)) {
        timed_fail(&reader->failure, -ENOMEM, timed_reader_dir(reader));
    }
    if (reader->count > known) {
        reader->found_ns = began_ns;
        qsort(reader->tracks + known, reader->count - known, sizeof(timed_track_t *), by_rank);
    }
    for (size_t i = known; i < reader->count; i++) {
        place_on_host(reader, i);
    }
    if (NULL != reader->remote) {
        timed_reader_align_remote(reader);
    }
    plan_search(reader, began_ns, began_cpu_ns,
                began_ns - reader->found_ns < TIMED_START_UP_NS ? SEARCH_NS : LATE_SEARCH_NS);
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
    int rc = timed_reader_is_recorded(reader) ? 0
             : NULL != reader->remote         ? timed_reader_choose_remote(reader)
                                      : timed_live_choose(&reader->live, timed_reader_dir(reader),
                                                          reader->name, reader->follow);
    if (0 != rc) {
        return rc;
    }
    timed_reader_discover(reader);
    rc = 0 == reader->failure.code && 0 == reader->count ? -ESRCH : reader->failure.code;
    if (0 == rc && timed_reader_is_recorded(reader)) {
        rc = align_clocks(reader);
    }
    if (0 != rc) {
        timed_reader_drop_tracks(reader);
    }
    return rc;
}

int timed_reader_open(timed_reader_t *reader, int64_t timeout_ns)
{
    if (reader->open) {
        return -EBUSY;
    }
    const int64_t deadline_ns = timed_deadline_after(timeout_ns);
    for (;;) {
        const int64_t began_ns = timed_monotonic_ns();
        const int64_t began_cpu_ns = cpu_time_ns();
        int rc = try_open(reader);
        if (0 == rc) {
            break;
        }
        /* The job that we wait for makes its recording's directory. */
        const bool absent = -ESRCH == rc || (-ENOENT == rc && timed_reader_is_recorded(reader));
        if (!absent || !reader->follow) {
            return timed_fail(&reader->failure, rc, timed_reader_dir(reader));
        }
        reader->failure.code = 0;
        if (atomic_load_explicit(&reader->stopped, memory_order_relaxed)) {
            return timed_fail(&reader->failure, -EINTR, timed_reader_dir(reader));
        }
        if (timed_monotonic_ns() >= deadline_ns) {
            return timed_fail(&reader->failure, -EAGAIN, timed_reader_dir(reader));
        }
        plan_search(reader, began_ns, began_cpu_ns,
                    NULL == reader->remote ? SEARCH_NS : LATE_SEARCH_NS);
        timed_sleep_until(reader->search_due_ns, deadline_ns);
    }
    reader->open = true;
    reader->follow |= reader->totals_only;
    if (reader->has_since) {
        timed_reader_skip_to_since(reader);
    }
    timed_reader_begin_round(reader);
    return 0;
}
