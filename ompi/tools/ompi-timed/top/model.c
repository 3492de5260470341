#include "model.h"

#include "../progress.h"
#include "../tool.h"
#include "rows.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* While rows keep coming, the clock is read after this many. */
#define ROWS_A_LOOK 1024

rank_t *model_rank(const model_t *model, int32_t number)
{
    rank_t *rank;
    HASH_FIND_INT(model->by_number, &number, rank);
    return rank;
}

static void find_lanes(const model_t *model, rank_t *rank)
{
    const timed_route_info_t *route;

    for (size_t i = 0; NULL != (route = timed_reader_route(model->reader, rank->row.index, i));
         i++) {
        lane_t *lane = rows_lane(model, rank, route->rail);
        lane->network |= route->network;
        lane->local = !lane->network;
        lane->stamped |= route->stamped;
    }
}

static void find_new_ranks(model_t *model)
{
    for (const timed_rank_t *row;
         NULL != (row = timed_reader_rank(model->reader, model->rank_count));) {
        rank_t *rank = must(calloc(1, sizeof(*rank)));

        rank->row = *row;
        HASH_ADD_INT(model->by_number, row.rank, rank);
        model->ranks = must(reallocarray(model->ranks, model->rank_count + 1, sizeof(rank_t *)));
        model->ranks[model->rank_count++] = rank;
        find_lanes(model, rank);
    }
}

/* The ranks keep these totals themselves, so lost records take nothing from them. */
static void sample_lane(model_t *model, const rank_t *rank, lane_t *lane, int64_t now_ns)
{
    uint64_t sums[BYTES + 1] = {0};
    uint64_t waiting_bytes = 0;
    const timed_route_info_t *route;

    for (size_t i = 0; NULL != (route = timed_reader_route(model->reader, rank->row.index, i));
         i++) {
        if (0 != strcmp(route->rail, lane->rail)) {
            continue;
        }
        for (int class_ = TIMED_CLASS_CONTROL; class_ <= TIMED_CLASS_DATA; class_++) {
            sums[class_] += route->sent_fragments[class_];
            sums[BYTES] += route->sent_bytes[class_];
            lane->used |= 0 != route->sent_bytes[class_] || 0 != route->received_bytes[class_];
        }
        waiting_bytes += route->waiting_bytes;
        /* A fragment has no row until it has left, and the rail is not idle meanwhile. */
        if (model->live && !rank->row.ended && route->waiting_bytes > 0
            && 0 != route->last_use_ns) {
            strip_add_busy(&lane->strip, MIN(rows_time(model, route->last_use_ns), now_ns), now_ns);
        }
        if (!model->live) {
            model->latest_ns = MAX(model->latest_ns, rows_time(model, route->last_use_ns));
        }
    }
    if (model->windowed) {
        return;
    }
    /* Bytes count as they leave, or one large post would be a spike and then nothing. */
    sums[BYTES] -= model->live ? MIN(waiting_bytes, sums[BYTES]) : 0;
    for (quantity_t quantity = 0; quantity <= BYTES; quantity++) {
        lane->flow.total[quantity] = MAX(lane->flow.total[quantity], sums[quantity]);
    }
    lane->waiting_bytes = waiting_bytes;
}

static void forget_calls(rank_t *rank)
{
    for (; rank->call_count > 0; rank->call_count--) {
        free((char *) rank->calls[rank->call_count - 1].row.comm);
    }
}

/* A run of tests has a row only when it ends, so it has lasted since it was first seen. */
static void notice_polling(const model_t *model, rank_t *rank, const timed_call_t *call)
{
    if (TIMED_ROLE_TEST == call->role && 0 == rank->polling_ns) {
        rank->polling_ns = rows_time(model, call->begin_ns);
    }
}

static void sample_calls(const model_t *model, rank_t *rank)
{
    const timed_call_t *call;

    forget_calls(rank);
    for (size_t i = 0; NULL != (call = timed_reader_open_call(model->reader, rank->row.index, i));
         i++) {
        notice_polling(model, rank, call);
        rows_add_open_call(rank, call,
                           TIMED_ROLE_TEST == call->role ? rank->polling_ns
                                                         : rows_time(model, call->begin_ns));
    }
}

static void forget_gaps(model_t *model)
{
    rail_gap_t *gap = model->gaps;

    HASH_CLEAR(hh, model->gaps);
    for (rail_gap_t *next; NULL != gap; gap = next) {
        next = gap->hh.next;
        free(gap->key);
        free(gap);
    }
}

static void sample(model_t *model, int64_t now_ns)
{
    const timed_gap_t *gap;

    find_new_ranks(model);
    model->job = *timed_reader_job(model->reader);
    for (size_t i = 0; i < model->rank_count; i++) {
        rank_t *rank = model->ranks[i];

        rank->row = *timed_reader_rank(model->reader, i);
        find_lanes(model, rank);
        for (size_t j = 0; j < rank->lane_count; j++) {
            sample_lane(model, rank, rank->lanes[j], now_ns);
        }
        if (model->live && model->caught_up) {
            rows_place_loss(model, rank, now_ns);
        }
        if (!model->windowed) {
            rank->unexpected = model->live ? rank->row.unexpected : rank->row.max_unexpected;
            sample_calls(model, rank);
        }
    }
    if (!model->windowed) {
        forget_gaps(model);
    }
    for (size_t i = 0; model->live && NULL != (gap = timed_reader_open_gap(model->reader, i));
         i++) {
        if (0 != gap->start_ns) {
            rows_add_open_gap(model, gap, now_ns);
        }
    }
}

/* A model that is not live has one period: all that it read. */
static void close_flow(const model_t *model, flow_t *flow)
{
    for (quantity_t i = 0; i < QUANTITIES; i++) {
        flow->period[i] = flow->total[i] - (model->live ? flow->marked[i] : 0);
        flow->marked[i] = flow->total[i];
    }
}

static delays_t delays_of(const histogram_t *histogram)
{
    return (delays_t){.known = histogram->count > 0,
                      .median_ns = histogram_percentile(histogram, 50),
                      .p99_ns = histogram_percentile(histogram, 99)};
}

static void close_period(model_t *model, int64_t now_ns)
{
    for (size_t i = 0; i < model->rank_count; i++) {
        rank_t *rank = model->ranks[i];

        for (size_t j = 0; j < rank->lane_count; j++) {
            lane_t *lane = rank->lanes[j];
            close_flow(model, &lane->flow);
            histogram_merge(&lane->earlier, &lane->recent);
            lane->total_delays = delays_of(&lane->earlier);
            lane->period_delays = model->live ? delays_of(&lane->recent) : lane->total_delays;
            lane->recent = (histogram_t){0};
        }
        for (peer_t *peer = rank->peers; NULL != peer; peer = peer->hh.next) {
            close_flow(model, &peer->flow);
        }
    }
    model->period_ns = now_ns - (model->live ? model->now_ns : model->since_ns);
    model->now_ns = now_ns;
}

void model_refresh(model_t *model)
{
    if (model->live) {
        const int64_t now_ns = rows_time(model, timed_reader_now_ns(model->reader));
        sample(model, now_ns);
        close_period(model, now_ns);
    }
}

static void finish(model_t *model, int error)
{
    model->live = false;
    model->error = error;
    sample(model, 0);

    const int64_t now_ns = rows_time(model, timed_reader_now_ns(model->reader));
    const int64_t end_ns = MIN(MAX(model->latest_ns, now_ns), model->until_ns);
    for (size_t i = 0; i < model->rank_count; i++) {
        rank_t *rank = model->ranks[i];
        rows_place_loss(model, rank, end_ns);
        for (size_t j = 0; TIMED_CUT_NONE != rank->row.cut && j < rank->lane_count; j++) {
            strip_add_blind(&rank->lanes[j]->strip, rank->latest_ns, end_ns);
        }
    }
    close_period(model, end_ns);
}

static int take_row(model_t *model, int64_t timeout_ns)
{
    const timed_row_t *row;
    const int rc = timed_reader_next(model->reader, &row, timeout_ns);

    if (rc > 0 && TIMED_TABLE_RANKS == row->table) {
        find_new_ranks(model);
    } else if (rc > 0) {
        rows_add(model, row);
    }
    return rc;
}

static void catch_up(model_t *model)
{
    for (size_t i = 0; i < model->rank_count; i++) {
        const uint64_t lost = timed_reader_rank(model->reader, i)->lost;
        model->ranks[i]->lost_before = MIN(model->ranks[i]->lost_before, lost);
        rows_place_loss(model, model->ranks[i], model->ranks[i]->latest_ns);
    }
    model->caught_up = true;
}

void model_pump(model_t *model, int64_t length_ns)
{
    const int64_t deadline_ns = monotonic_ns() + length_ns;

    for (int64_t left_ns = length_ns; model->live && left_ns > 0;
         left_ns = deadline_ns - monotonic_ns()) {
        int rc = take_row(model, left_ns);
        for (int i = 0; i < ROWS_A_LOOK && rc > 0; i++) {
            rc = take_row(model, 0);
        }
        if (!model->caught_up && (rc <= 0 || model->latest_ns > model->watched_ns)) {
            catch_up(model);
        }
        if (rc <= 0 && -EAGAIN != rc) {
            finish(model, rc);
        }
    }
    for (size_t i = 0; model->live && i < model->rank_count; i++) {
        const timed_call_t *call = timed_reader_open_call(model->reader, i, 0);
        if (NULL != call) {
            notice_polling(model, model->ranks[i], call);
        }
    }
}

static model_t *new_model(timed_reader_t *reader)
{
    model_t *model = must(malloc(sizeof(*model)));
    *model = (model_t){
        .reader = reader, .origin_ns = timed_reader_job(reader)->start_ns, .until_ns = INT64_MAX};
    return model;
}

model_t *model_watch(timed_reader_t *reader, int64_t interval_ns)
{
    model_t *model = new_model(reader);

    model->live = true;
    model->interval_ns = interval_ns;
    model_refresh(model);
    model->watched_ns = model->now_ns;
    for (size_t i = 0; i < model->rank_count; i++) {
        model->ranks[i]->lost_before = model->ranks[i]->row.records;
    }
    return model;
}

static int64_t time_of(const model_t *model, const moment_t *moment)
{
    return moment->from_start ? moment->ns : rows_time(model, moment->ns);
}

model_t *model_read(timed_reader_t *reader, const moment_t *since, const moment_t *until)
{
    model_t *model = new_model(reader);
    int rc;

    model->windowed = NULL != since || NULL != until;
    model->since_ns = NULL == since ? 0 : time_of(model, since);
    model->until_ns = NULL == until ? INT64_MAX : time_of(model, until);
    progress_begin("Reading");
    while (0 < (rc = take_row(model, TIMED_FOREVER))) {
        progress_update(timed_reader_progress(reader));
    }
    progress_end();
    finish(model, rc);
    return model;
}

static void free_rank(rank_t *rank)
{
    peer_t *peer = rank->peers;

    HASH_CLEAR(hh, rank->peers);
    for (peer_t *next; NULL != peer; peer = next) {
        next = peer->hh.next;
        free(peer);
    }
    for (size_t i = 0; i < rank->lane_count; i++) {
        free(rank->lanes[i]->rail);
        free(rank->lanes[i]);
    }
    forget_calls(rank);
    free(rank->calls);
    free(rank->lanes);
    free(rank);
}

void model_free(model_t *model)
{
    forget_gaps(model);
    HASH_CLEAR(hh, model->by_number);
    for (size_t i = 0; i < model->rank_count; i++) {
        free_rank(model->ranks[i]);
    }
    free(model->ranks);
    free(model);
}
