/* What a reader knows besides its rows, as of its latest look at the ranks. */
#include "reader/state.h"

#include "source/jobs.h"

#include <errno.h>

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
    reader->job = (timed_job_t){.id = timed_reader_job_id(reader),
                                .recorded = timed_reader_is_recorded(reader),
                                .hosts = (int32_t) reader->hosts,
                                .remote = NULL != reader->remote,
                                .totals_only = reader->totals_only};
    for (size_t i = 0; i < reader->count; i++) {
        const timed_track_t *track = reader->tracks[i];
        timed_job_add_rank(&reader->job, track->stream,
                           timed_track_correct(track, track->stream->page->start_ns));
    }
    return &reader->job;
}

const timed_rank_t *timed_reader_rank(timed_reader_t *reader, size_t index)
{
    return index < reader->count
               ? timed_track_row(reader->tracks[index], timed_reader_job_id(reader))
               : NULL;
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
    timed_joins_name_call(&reader->joins, reader->tracks[rank_index], &reader->call);
    return &reader->call;
}

const timed_site_t *timed_reader_site(timed_reader_t *reader, int32_t rank, unsigned number)
{
    return timed_joins_site(&reader->joins, rank, number);
}

timed_site_counts_t timed_reader_count_sites(timed_reader_t *reader)
{
    timed_site_counts_t counts = {0};

    for (size_t i = 0; i < reader->count; i++) {
        timed_track_t *track = reader->tracks[i];
        for (unsigned number = 1; number <= track->stream->sites.sites.count; number++) {
            const timed_site_t *site
                = timed_names_get(&reader->joins.sites, &track->sites, track->stream, number);
            counts.sites += '\0' != *site->site;
            counts.with_line += site->has_line;
        }
    }
    return counts;
}

int timed_reader_keep_rank_names(timed_reader_t *reader, size_t index, const char *path, bool waits)
{
    return timed_names_keep(&reader->joins.sites, reader->tracks[index]->stream, path, waits);
}

int timed_reader_keep_names(timed_reader_t *reader, bool waits)
{
    int first_rc = 0;

    for (size_t i = 0; timed_reader_is_recorded(reader) && i < reader->count; i++) {
        const int rc
            = timed_reader_keep_rank_names(reader, i, reader->tracks[i]->stream->path, waits);
        first_rc = 0 != first_rc ? first_rc : rc;
    }
    return reader->open ? first_rc : -EBADF;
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
    return reader->joined_records >= reader->known_records
               ? 1
               : (double) reader->joined_records / (double) reader->known_records;
}

bool timed_reader_can_save(const timed_reader_t *reader)
{
    return reader->open && !reader->want_ranks && NULL == reader->links
           && !timed_joins_want_records(&reader->joins);
}

void timed_reader_watch_cores(timed_reader_t *reader, timed_cores_watcher_t *watcher, void *context)
{
    if (NULL != reader->links) {
        timed_link_join_watch_cores(reader->links, watcher, context);
    }
}

timed_stream_t *timed_reader_stream(timed_reader_t *reader, size_t index)
{
    return index < reader->count ? reader->tracks[index]->stream : NULL;
}

int64_t timed_reader_correct(const timed_reader_t *reader, size_t index, int64_t instant_ns)
{
    return timed_track_correct(reader->tracks[index], instant_ns);
}

int timed_reader_fail(timed_reader_t *reader, int code, const char *path)
{
    return timed_fail(&reader->failure, code, path);
}
