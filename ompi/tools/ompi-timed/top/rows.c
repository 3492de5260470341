#include "rows.h"

#include "../tool.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define LONGEST_NS (INT64_C(1) << 56)

/* Lost records are looked for only where a rank has been silent for this long. */
#define HOLE_NS (10 * TIMED_MIN_GAP_NS)

int64_t rows_time(const model_t *model, int64_t instant_ns)
{
    if (instant_ns <= model->origin_ns || 0 == instant_ns) {
        return 0;
    }
    return (int64_t) MIN((uint64_t) instant_ns - (uint64_t) model->origin_ns,
                         (uint64_t) LONGEST_NS);
}

static size_t lane_index(const model_t *model, rank_t *rank, const char *rail)
{
    for (size_t i = 0; i < rank->lane_count; i++) {
        if (0 == strcmp(rail, rank->lanes[i]->rail)) {
            return i;
        }
    }
    lane_t *lane = must(calloc(1, sizeof(*lane)));
    lane->rail = must(strdup(rail));
    strip_init(&lane->strip, model->since_ns, STRIP_PERIODS * model->interval_ns);
    rank->lanes = must(reallocarray(rank->lanes, rank->lane_count + 1, sizeof(lane_t *)));
    rank->lanes[rank->lane_count] = lane;
    return rank->lane_count++;
}

lane_t *rows_lane(const model_t *model, rank_t *rank, const char *rail)
{
    const size_t index = lane_index(model, rank, rail);
    return rank->lanes[index];
}

/* Returns NULL once there are too many pairs. */
static peer_t *peer_of(model_t *model, rank_t *rank, int32_t number, const char *rail)
{
    peer_t *peer;

    number = MAX(number, TIMED_NO_RANK);
    HASH_FIND_INT(rank->peers, &number, peer);
    if (NULL == peer) {
        if (model->pairs >= MAX_PAIRS) {
            return NULL;
        }
        peer = must(calloc(1, sizeof(*peer)));
        peer->number = number;
        HASH_ADD_INT(rank->peers, number, peer);
        model->pairs++;
    }
    if ('\0' != *rail) {
        peer->lanes |= UINT64_C(1) << lane_index(model, rank, rail) % 64;
    }
    return peer;
}

static bool in_window(const model_t *model, int64_t time_ns)
{
    return model->since_ns <= time_ns && time_ns <= model->until_ns;
}

/* Whether something had begun and not ended when the window ends. Its end may be unobserved. */
static bool spans_end(const model_t *model, int64_t begin_ns, int64_t end_instant_ns)
{
    return model->windowed && begin_ns <= model->until_ns
           && (0 == end_instant_ns || rows_time(model, end_instant_ns) > model->until_ns);
}

/* What was in the ring before watching began belongs to the totals, but to no period. */
static void add(const model_t *model, flow_t *flow, quantity_t quantity, uint64_t amount,
                int64_t time_ns)
{
    flow->total[quantity] += amount;
    flow->marked[quantity] += time_ns < model->watched_ns ? amount : 0;
}

static void add_busy(const model_t *model, lane_t *lane, int64_t begin_ns, int64_t end_ns)
{
    lane->used = true;
    if (begin_ns <= model->until_ns && end_ns >= model->since_ns) {
        strip_add_busy(&lane->strip, begin_ns, MIN(end_ns, model->until_ns));
    }
}

void rows_place_loss(const model_t *model, rank_t *rank, int64_t until_ns)
{
    const uint64_t lost = timed_reader_rank(model->reader, rank->row.index)->lost;

    for (size_t i = 0; lost > rank->placed_lost && i < rank->lane_count; i++) {
        strip_add_blind(&rank->lanes[i]->strip, rank->latest_ns, MIN(until_ns, model->until_ns));
    }
    rank->placed_lost = lost;
}

static void add_sent(model_t *model, rank_t *rank, lane_t *lane, const timed_fragment_t *fragment)
{
    const int64_t time_ns = rows_time(model, fragment->posted_ns);
    const int64_t delay_ns = MAX(rows_time(model, fragment->wire_ns) - time_ns, 0);
    const quantity_t class_
        = TIMED_CLASS_DATA == fragment->class_ ? DATA_FRAGMENTS : CONTROL_FRAGMENTS;
    const bool first = TIMED_KIND_MATCH == fragment->kind || TIMED_KIND_RNDV == fragment->kind
                       || TIMED_KIND_RGET == fragment->kind;
    peer_t *peer = peer_of(model, rank, fragment->peer, lane->rail);

    add(model, &lane->flow, MESSAGES, first, time_ns);
    if (!model->live) {
        add(model, &lane->flow, class_, 1, time_ns);
        add(model, &lane->flow, BYTES, fragment->bytes, time_ns);
    }
    if (0 != fragment->wire_ns) {
        histogram_add(time_ns + delay_ns < model->watched_ns ? &lane->earlier : &lane->recent,
                      delay_ns);
    }
    if (NULL == peer) {
        return;
    }
    add(model, &peer->flow, class_, 1, time_ns);
    if (!rank->row.has_calls) {
        add(model, &peer->flow, MESSAGES, first, time_ns);
        add(model, &peer->flow, BYTES, fragment->bytes, time_ns);
    }
    if (0 != fragment->wire_ns) {
        add(model, &peer->flow, DELAYS, 1, time_ns + delay_ns);
        add(model, &peer->flow, DELAY_SUM_NS, (uint64_t) delay_ns, time_ns + delay_ns);
        peer->max_delay_ns = MAX(peer->max_delay_ns, delay_ns);
    }
}

static void add_fragment(model_t *model, const timed_fragment_t *fragment)
{
    rank_t *rank = model_rank(model, fragment->rank);
    if (NULL == rank) {
        return;
    }
    const bool sent = TIMED_OP_RECV != fragment->op;
    const int64_t begin_ns = rows_time(model, sent ? fragment->posted_ns : fragment->complete_ns);
    const int64_t end_ns
        = MAX(begin_ns, rows_time(model, MAX(fragment->wire_ns, fragment->complete_ns)));
    lane_t *lane = rows_lane(model, rank, fragment->rail);

    if (begin_ns - rank->latest_ns >= HOLE_NS) {
        rows_place_loss(model, rank, begin_ns);
    }
    rank->latest_ns = MAX(rank->latest_ns, begin_ns);
    model->latest_ns = MAX(model->latest_ns, end_ns);
    /* On shared memory a send completes when its peer hands the buffer back, long after it left. */
    const bool left = lane->local && TIMED_OP_SEND == fragment->op && 0 != fragment->wire_ns;
    add_busy(model, lane, begin_ns, left ? rows_time(model, fragment->wire_ns) : end_ns);
    if (sent && in_window(model, begin_ns)) {
        add_sent(model, rank, lane, fragment);
    }
    if (sent && (0 != fragment->wire_ns || TIMED_STATUS_PENDING == fragment->status)
        && spans_end(model, begin_ns, fragment->wire_ns)) {
        lane->waiting_bytes += fragment->bytes;
    }
}

static void add_to_pair(model_t *model, rank_t *rank, const timed_message_t *message, bool in,
                        int64_t time_ns)
{
    const int32_t other = in ? message->message.sender : message->message.receiver;
    /* The other host may have another name for the rail. */
    peer_t *peer = in_window(model, time_ns) ? peer_of(model, rank, other, "") : NULL;

    if (NULL != peer) {
        add(model, &peer->flow, in ? MESSAGES_IN : MESSAGES, 1, time_ns);
        add(model, &peer->flow, in ? BYTES_IN : BYTES, message->bytes, time_ns);
    }
}

/* The target of a put or a get has no fragment for it, and its rail is busy all the same. */
static void add_passive_side(const model_t *model, rank_t *rank, const timed_message_t *message,
                             int64_t end_ns)
{
    const int64_t begin_ns
        = MAX(message->started_ns, MAX(message->arrived_ns, message->recv_posted_ns));

    for (size_t i = 0; 0 != begin_ns && 0 != end_ns && i < rank->lane_count; i++) {
        if (0 == strcmp(message->rail, rank->lanes[i]->rail)) {
            add_busy(model, rank->lanes[i], rows_time(model, begin_ns), rows_time(model, end_ns));
        }
    }
}

static void add_message(model_t *model, const timed_message_t *message)
{
    rank_t *sender = model_rank(model, message->message.sender);
    rank_t *receiver = model_rank(model, message->message.receiver);
    const int64_t sent_ns = 0 != message->started_ns ? message->started_ns : message->issued_ns;

    if (NULL != sender && 0 != sent_ns) {
        add_to_pair(model, sender, message, false, rows_time(model, sent_ns));
        if (TIMED_PROTOCOL_GET == message->protocol && 0 != message->recv_posted_ns) {
            add_passive_side(model, sender, message, message->delivered_ns);
        }
    }
    if (NULL == receiver) {
        return;
    }
    if (0 != message->delivered_ns) {
        add_to_pair(model, receiver, message, true, rows_time(model, message->delivered_ns));
    }
    if (TIMED_PROTOCOL_PUT == message->protocol) {
        add_passive_side(model, receiver, message, message->delivered_ns);
    }
    receiver->unexpected
        += 0 != message->arrived_ns && (0 != message->recv_posted_ns || 0 == receiver->row.lost)
           && spans_end(model, rows_time(model, message->arrived_ns), message->recv_posted_ns);
}

void rows_add_open_call(rank_t *rank, const timed_call_t *call, int64_t since_ns)
{
    rank->calls = must(reallocarray(rank->calls, rank->call_count + 1, sizeof(*rank->calls)));
    rank->calls[rank->call_count] = (open_call_t){.row = *call, .since_ns = since_ns};
    rank->calls[rank->call_count++].row.comm = must(strdup(call->comm));
}

static void add_call(model_t *model, const timed_call_t *call)
{
    rank_t *rank = model_rank(model, call->rank);
    if (NULL == rank) {
        return;
    }
    const int64_t begin_ns = rows_time(model, call->begin_ns);
    bool known = 0 == call->comm_id;

    for (int i = 0; i < RECENT_COMMS && !known; i++) {
        known = call->comm_id == rank->comms[i];
    }
    if (!known && begin_ns <= model->until_ns) {
        memmove(rank->comms + 1, rank->comms, (RECENT_COMMS - 1) * sizeof(*rank->comms));
        rank->comms[0] = call->comm_id;
    }
    rank->polling_ns = 0;
    model->latest_ns = MAX(model->latest_ns, MAX(begin_ns, rows_time(model, call->end_ns)));
    if (spans_end(model, begin_ns, call->end_ns)) {
        rows_add_open_call(rank, call, begin_ns);
    }
}

static char *gap_key(const char *host, const char *rail)
{
    return text_of("%zu %s%s", strlen(host), host, rail);
}

const rail_gap_t *model_gap(const model_t *model, const char *host, const char *rail)
{
    char *key = gap_key(host, rail);
    const rail_gap_t *gap;

    HASH_FIND_STR(model->gaps, key, gap);
    free(key);
    return gap;
}

void rows_add_open_gap(model_t *model, const timed_gap_t *gap, int64_t now_ns)
{
    rail_gap_t *open = must(calloc(1, sizeof(*open)));
    const int64_t past_ns = MAX(now_ns - rows_time(model, gap->start_ns), 0);

    open->key = gap_key(gap->host, gap->rail);
    open->promised_ns = gap->promised_ns > past_ns ? gap->promised_ns - past_ns : 0;
    HASH_ADD_KEYPTR(hh, model->gaps, open->key, strlen(open->key), open);
}

void rows_add(model_t *model, const timed_row_t *row)
{
    switch (row->table) {
    case TIMED_TABLE_FRAGMENTS:
        add_fragment(model, row->fragment);
        break;
    case TIMED_TABLE_MESSAGES:
        add_message(model, row->message);
        break;
    case TIMED_TABLE_CALLS:
        add_call(model, row->call);
        break;
    case TIMED_TABLE_GAPS:
        if (spans_end(model, rows_time(model, row->gap->start_ns),
                      (int64_t) ((uint64_t) row->gap->start_ns + (uint64_t) row->gap->length_ns))) {
            rows_add_open_gap(model, row->gap, model->until_ns);
        }
        break;
    default:
        break;
    }
}
