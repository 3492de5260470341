#include "source/track.h"

#include "opal/timed/join/calls.h"

#include <stdlib.h>
#include <string.h>

timed_track_t *timed_track_new(timed_stream_t *stream)
{
    timed_track_t *track = calloc(1, sizeof(*track));
    if (NULL == track) {
        stream->ops->close(stream);
        return NULL;
    }
    track->stream = stream;
    return track;
}

void timed_track_free(timed_track_t *track)
{
    track->stream->ops->close(track->stream);
    free(track->sites.list);
    free(track);
}

/* Ranks of a host share CLOCK_MONOTONIC. Their offsets differ if the wall clock was stepped. */
void timed_track_align(timed_track_t *track, const timed_track_t *reference)
{
    track->host = reference->host;
    track->clock = reference->clock;
    track->shift_ns = (int64_t) ((uint64_t) reference->stream->page->epoch_offset_ns
                                 + (uint64_t) reference->shift_ns
                                 - (uint64_t) track->stream->page->epoch_offset_ns);
}

/* Every instant that leaves a track passes through here. The sum wraps, as a file may lie. */
int64_t timed_track_correct(const timed_track_t *track, int64_t instant_ns)
{
    const timed_track_clock_t *clock = &track->clock;
    const uint64_t on_host_ns = (uint64_t) instant_ns + (uint64_t) track->shift_ns;
    const int64_t drift_ns
        = (int64_t) (clock->drift * (double) (int64_t) (on_host_ns - (uint64_t) clock->origin_ns));

    return 0 == instant_ns
               ? 0
               : (int64_t) (on_host_ns + (uint64_t) clock->offset_ns + (uint64_t) drift_ns);
}

double timed_track_uncorrected(const timed_track_t *track, int64_t instant_ns)
{
    const timed_track_clock_t *clock = &track->clock;
    return (double) (int64_t) ((uint64_t) instant_ns - (uint64_t) clock->offset_ns
                               - (uint64_t) clock->origin_ns)
           / (1 + clock->drift);
}

/* Puts each folded fragment before its record, and returns the new count. */
static ssize_t unfold(timed_record_t *batch, ssize_t count)
{
    ssize_t total = count;

    for (ssize_t i = 0; i < count; i++) {
        total += timed_record_has_fragment(&batch[i]);
    }
    for (ssize_t from = count, to = total; from < to;) {
        timed_record_t *record = &batch[--to];
        *record = batch[--from];
        if (timed_record_has_fragment(record)) {
            batch[--to] = timed_record_unfold(record);
        }
    }
    return total;
}

ssize_t timed_track_refill(timed_track_t *track, bool *gap)
{
    timed_stream_t *stream = track->stream;
    const uint64_t missed = stream->missed;
    const ssize_t count = stream->ops->read(stream, track->batch, TIMED_BATCH_RECORDS);

    *gap = count < 0 || missed != stream->missed;
    track->next = track->batch;
    track->end = track->batch + (count > 0 ? unfold(track->batch, count) : 0);
    const bool differs
        = 0 != track->shift_ns || 0 != track->clock.offset_ns || 0 != track->clock.drift;
    for (timed_record_t *record = track->batch; differs && record < track->end; record++) {
        record->time_ns = timed_track_correct(track, record->time_ns);
        if (TIMED_RECORD_OUTCOME == record->type) {
            record->outcome.posted_ns = timed_track_correct(track, record->outcome.posted_ns);
        } else if (TIMED_RECORD_CALL == record->type) {
            record->call.begin_ns = timed_track_correct(track, record->call.begin_ns);
        } else if (TIMED_RECORD_SPIN == record->type) {
            record->spin.begin_ns = timed_track_correct(track, record->spin.begin_ns);
        }
    }
    return count;
}

/* Lists the distinct values of the routes' text field at `offset`. */
static void list_names(char *list, const timed_status_page_t *page, size_t offset)
{
    char *end = list;
    *end = '\0';
    for (uint32_t i = 0; i < page->route_count; i++) {
        const char *name = (const char *) &page->routes[i] + offset;
        uint32_t first = 0;
        while (0 != strcmp(name, (const char *) &page->routes[first] + offset)) {
            first++;
        }
        if (first == i && '\0' != *name) {
            end = stpcpy(stpcpy(end, end == list ? "" : ","), name);
        }
    }
}

static int64_t sampled_ns(const timed_status_page_t *page, uint32_t flag, int64_t total_ns)
{
    return 0 != (page->sampled & flag) && total_ns >= 0 ? total_ns : TIMED_UNKNOWN;
}

const timed_rank_t *timed_track_row(timed_track_t *track, const char *job)
{
    const timed_stream_t *stream = track->stream;
    const timed_status_page_t *page = stream->page;
    const bool unobserved = '\0' != page->unobserved[0] && TIMED_STATE_DEAD != stream->state;

    if (track->row.routes != page->route_count) {
        list_names(track->btls, page, offsetof(timed_route_t, btl));
        list_names(track->rails, page, offsetof(timed_route_t, rail));
    }
    track->row = (timed_rank_t){
        .job = job,
        .host = page->host,
        .cpus = page->cpus,
        .numa = page->numa,
        .btls = track->btls,
        .rails = track->rails,
        .bypass = page->unobserved,
        .rank = page->rank,
        .world_rank = (int32_t) ((uint32_t) page->rank - (uint32_t) page->first_rank),
        .program = page->program,
        .pid = page->pid,
        .state = unobserved ? TIMED_STATE_UNOBSERVED : stream->state,
        .ended = TIMED_STATE_RUNNING != stream->state,
        .counters_only = TIMED_LEVEL_COUNTERS == page->level,
        .records = stream->records,
        .lost = stream->missed + stream->vanished,
        .start_ns = timed_track_correct(track, page->start_ns),
        .routes = page->route_count,
        .has_calls = timed_level_has_calls(page->level),
        .is_profiled = TIMED_LEVEL_PROFILE == page->level,
        .index = track->index,
        .unexpected = page->unexpected,
        .max_unexpected = page->max_unexpected,
        .cut = stream->cut,
        .waited_ns = stream->waited_ns,
        .clock_offset_ns = -track->clock.offset_ns,
        .clock_drift = 0 - track->clock.drift / (1 + track->clock.drift),
        .clock_error_ns = track->clock.error_ns,
        .cpu_wait_ns = sampled_ns(page, TIMED_SAMPLED_CPU_WAIT, page->cpu_wait_ns),
        .throttled_ns = sampled_ns(page, TIMED_SAMPLED_THROTTLING, page->throttled_ns),
        .has_samples = 0 != page->sample_capacity,
        .lost_samples = stream->lost_samples,
        .loss_is_unknown = stream->loss_is_unknown,
        .pml = timed_status_pml(page),
        .lacks_fragments = 0 != (page->routes[0].flags & TIMED_ROUTE_UNSEEN),
        .has_queue = TIMED_LEVEL_MESSAGES == page->level && timed_status_shows_arrivals(page)};
    return &track->row;
}

void timed_track_route(timed_track_t *track, size_t index, timed_route_info_t *info)
{
    track->stream->ops->update_totals(track->stream, index);
    const timed_route_t *route = &track->stream->page->routes[index];
    const timed_route_totals_t *totals = &route->totals;
    const uint64_t posted = totals->stream_posted;
    const uint64_t left = totals->stream_left;
    const bool stamped = 0 != (route->flags & TIMED_ROUTE_STAMPED);

    *info = (timed_route_info_t){.btl = route->btl,
                                 .rail = route->rail,
                                 .device = route->detail,
                                 .numa = route->numa,
                                 .network = 0 != (route->flags & TIMED_ROUTE_NETWORK),
                                 .stamped = stamped,
                                 .completed = totals->completed,
                                 .failed = totals->failed,
                                 .last_use_ns = timed_track_correct(track, totals->last_use_ns),
                                 .waiting_bytes = stamped && posted > left ? posted - left : 0,
                                 .last_wire_ns = timed_track_correct(track, totals->last_wire_ns),
                                 .delay_ns = totals->delay_ns,
                                 .max_delay_ns = totals->max_delay_ns,
                                 .distant = 0 != route->distance};
    for (int class_ = TIMED_CLASS_CONTROL; class_ <= TIMED_CLASS_DATA; class_++) {
        info->sent_fragments[class_] = totals->sent_fragments[class_];
        info->sent_bytes[class_] = totals->sent_bytes[class_];
        info->received_fragments[class_] = totals->received_fragments[class_];
        info->received_bytes[class_] = totals->received_bytes[class_];
    }
}

bool timed_track_open_call(const timed_track_t *track, size_t index, timed_call_t *call)
{
    const timed_status_page_t *page = track->stream->page;

    for (uint32_t i = 0; i < page->activity_count; i++) {
        if (timed_call_from_activity(page->rank, &page->activities[i], call) && 0 == index--) {
            call->begin_ns = timed_track_correct(track, call->begin_ns);
            return true;
        }
    }
    return false;
}
