/* Lays a track's sorted items out on lanes, and merges their ends in among their beginnings. */
#include "analysis/trace/state.h"

#include <errno.h>
#include <sys/param.h>

/* The messages table may move a receive's instants this far from those of its call. */
#define SKEW_NS 2000

/* Returns the first lane that is free for the event's span, which it cuts on the last lane. */
static int take_lane(timed_lanes_t *lanes, int limit, timed_trace_event_t *event)
{
    int lane = 0;

    while (lane < limit - 1 && lanes->busy_until_ns[lane] > event->from_ns) {
        lane++;
    }
    if (lane == limit - 1) {
        event->to_ns = event->from_ns;
    }
    lanes->busy_until_ns[lane] = event->to_ns;
    lanes->count = MAX(lanes->count, lane + 1);
    return lane;
}

static void begin_call(timed_trace_state_t *state, timed_trace_event_t *event)
{
    timed_item_t *call = &event->item;

    if (0 == call->end_ns) {
        call->flags |= TIMED_ITEM_UNRETURNED;
        event->to_ns = state->shown.last_ns;
    }
    event->lane = take_lane(&state->track.calls, TIMED_TRACE_CALL_LANES, event);
    call->end_ns = event->to_ns;
    state->track.latest_calls[event->lane].begin_ns = call->begin_ns;
    state->track.latest_calls[event->lane].role = call->role;
}

/*
 * Puts a send or a receive on the lane of the call that began it. Without such a call, as after
 * lost records, it counts as blocking on lane 0.
 */
static void join_call(const timed_trace_track_t *track, timed_trace_event_t *event)
{
    const bool sends = TIMED_ITEM_SEND == event->item.kind;
    const timed_role_t blocking = sends ? TIMED_ROLE_SEND : TIMED_ROLE_RECV;
    const timed_role_t start = sends ? TIMED_ROLE_SEND_START : TIMED_ROLE_RECV_START;
    int64_t best_ns = event->item.begin_ns - SKEW_NS - 1;
    bool nonblocking = false;

    for (int lane = 0; lane < track->calls.count; lane++) {
        const timed_role_t role = track->latest_calls[lane].role;
        if (track->latest_calls[lane].begin_ns > best_ns && (blocking == role || start == role)) {
            best_ns = track->latest_calls[lane].begin_ns;
            event->lane = lane;
            nonblocking = start == role;
        }
    }
    event->item.flags |= nonblocking ? TIMED_ITEM_NONBLOCKING : 0;
}

static void count_waiting(timed_trace_track_t *track, timed_trace_event_t *event)
{
    /* Where the wire instant is only the post's, no queue can be seen. */
    if (TIMED_WIRE_POSTED != event->item.wire_source) {
        track->waiting_bytes += event->is_end ? -event->item.bytes : event->item.bytes;
        event->waiting_bytes = (int64_t) track->waiting_bytes;
    }
}

/* Fills in the event of an item's beginning. Returns whether its end is to be an event too. */
static bool begin_item(timed_trace_state_t *state, timed_trace_event_t *event)
{
    const timed_item_t *item = &event->item;
    const bool begin_end = TIMED_TRACE_BEGIN_END == state->options.layout;

    switch (item->kind) {
    case TIMED_ITEM_CALL:
        begin_call(state, event);
        return begin_end;
    case TIMED_ITEM_SEND:
        event->to_ns = MAX(item->begin_ns, item->wire_ns);
        if (!begin_end) {
            event->lane = take_lane(&state->track.sends, TIMED_TRACE_SEND_LANES, event);
            return false;
        }
        join_call(&state->track, event);
        return 0 != (item->flags & TIMED_ITEM_NONBLOCKING) && 0 != item->end_ns;
    case TIMED_ITEM_RECEIVE:
        if (begin_end) {
            join_call(&state->track, event);
        }
        return begin_end;
    case TIMED_ITEM_FRAGMENT:
        if (0 != item->end_ns) {
            count_waiting(&state->track, event);
        }
        return 0 != item->end_ns;
    default:
        return false;
    }
}

static void set_item(timed_trace_event_t *event, const timed_item_t *item)
{
    *event = (timed_trace_event_t){.item = *item,
                                   .from_ns = item->begin_ns,
                                   .to_ns = MAX(item->begin_ns, item->end_ns),
                                   .waiting_bytes = -1};
}

static void end_item(timed_trace_state_t *state, timed_trace_event_t *event)
{
    const timed_heap_entry_t first = timed_heap_pop(&state->ends);

    set_item(event, &first.item);
    event->is_end = true;
    event->lane = (int) first.note;
    if (TIMED_ITEM_FRAGMENT == first.item.kind) {
        event->from_ns = MAX(event->from_ns, state->track.last_wire_ns);
        state->track.last_wire_ns = event->to_ns;
        count_waiting(&state->track, event);
    }
}

static bool is_message_end(const timed_item_t *item)
{
    return TIMED_ITEM_SEND == item->kind || TIMED_ITEM_RECEIVE == item->kind;
}

/* Whether the earliest end comes before the next beginning, which is NULL if there is none. */
static bool end_is_due(const timed_heap_t *ends, const timed_item_t *next)
{
    /* A call that took no time stays open for the message that it began. */
    return ends->count > 0
           && (NULL == next
               || ends->entries[0].item.end_ns <= next->begin_ns - is_message_end(next));
}

static bool is_left_out(const timed_trace_state_t *state, const timed_item_t *item)
{
    return TIMED_TRACE_BEGIN_END == state->options.layout && is_message_end(item)
           && 0 != (~item->flags & (TIMED_ITEM_PAIRED | TIMED_ITEM_DELIVERED));
}

int timed_trace_next(timed_trace_t *trace, uint32_t track, const timed_trace_event_t **event)
{
    timed_trace_state_t *state = (timed_trace_state_t *) trace;

    if (!state->sorted) {
        return -EBUSY;
    }
    /* The rails' items were numbered while ranks could still be added. */
    if (track >= (uint32_t) trace->rank_count) {
        track += TIMED_TRACE_MAX_RANKS - trace->rank_count;
    }
    *event = &state->event;
    do {
        const timed_item_t *next = timed_sorter_first(state->sorter);
        next = NULL != next && track == next->track ? next : NULL;
        if (end_is_due(&state->ends, next)) {
            end_item(state, &state->event);
            return 1;
        }
        if (NULL == next) {
            state->track = (timed_trace_track_t){0};
            return 0;
        }
        set_item(&state->event, next);
        trace->taken++;
        const int rc = timed_sorter_drop_first(state->sorter);
        if (0 != rc) {
            return rc;
        }
    } while (is_left_out(state, &state->event.item));

    if (begin_item(state, &state->event)
        && 0 != timed_heap_push(&state->ends, &state->event.item, state->event.lane)) {
        return -ENOMEM;
    }
    return 1;
}
