/* What fragments say of their message: its protocol, size and rail, and when its bytes moved. */
#include "opal/timed/join/open_messages.h"

static void note_error(timed_messages_t *all, int rc)
{
    all->error = rc < 0 ? rc : all->error;
}

static bool starts_message(timed_kind_t kind)
{
    return TIMED_KIND_MATCH == kind || TIMED_KIND_RNDV == kind || TIMED_KIND_RGET == kind;
}

static void add_arrival(timed_messages_rank_t *rank, timed_open_message_t *message, int64_t now_ns)
{
    const timed_side_t *sender = &message->sides[TIMED_SENDER];

    message->row.arrived_ns = now_ns;
    if (rank == message->sides[TIMED_RECEIVER].rank) {
        note_error(rank->all, timed_receives_arrived(&rank->receives, message));
    }
    /* However long ago the sender lost records, the message may have been under way since then. */
    if (NULL != sender->rank && 0 != sender->rank->lost_until_ns && !sender->seen
        && !sender->maybe_lost) {
        timed_open_mark_maybe_lost(rank->all, message, TIMED_SENDER, now_ns);
    }
}

/* Takes in the first fragment, as one of the ends saw it. */
static void add_first_fragment(timed_messages_rank_t *rank, timed_open_message_t *message,
                               int index, const timed_record_t *record,
                               const timed_record_rndv_t *rndv)
{
    const timed_kind_t kind = record->fragment.kind;
    timed_message_t *row = &message->row;

    row->tag = record->fragment.tag;
    row->collective = row->collective || row->tag < TIMED_NO_TAG;
    if (TIMED_RECORD_SELF == record->type) {
        row->bytes = record->fragment.bytes;
        row->protocol = TIMED_PROTOCOL_SELF;
    } else if (TIMED_KIND_MATCH == kind) {
        row->bytes = timed_payload_bytes(kind, record->fragment.bytes, record->flags);
        row->protocol = TIMED_PROTOCOL_EAGER;
    } else {
        row->bytes = NULL == rndv ? row->bytes : rndv->length;
        if (TIMED_PROTOCOL_UNKNOWN == row->protocol) {
            row->protocol = TIMED_KIND_RGET == kind ? TIMED_PROTOCOL_GET : TIMED_PROTOCOL_RNDV;
        }
    }
    if (TIMED_SENDER == index) {
        row->started_ns = record->time_ns;
    } else if (!message->sides[index].seen) {
        add_arrival(rank, message, record->time_ns);
    }
    timed_open_mark_seen(rank->all, message, index);
}

static void add_later_fragment(timed_message_t *row, const timed_fragment_t *fragment,
                               int64_t now_ns)
{
    if (0 == row->resumed_ns && TIMED_CLASS_DATA == fragment->class_
        && TIMED_OP_RECV != fragment->op) {
        row->resumed_ns = now_ns;
    }
}

/* The fragment names its message by the number that the send call was given. */
static __attribute__((noinline)) void add_foreign(timed_messages_rank_t *rank,
                                                  const timed_fragment_t *fragment,
                                                  const timed_record_t *record)
{
    const timed_kind_t kind = fragment->kind;
    const bool first = starts_message(kind) || TIMED_KIND_OTHER == kind;
    timed_open_message_t *message
        = first ? timed_open_get_or_add(rank->all, &fragment->message, record->time_ns)
                : timed_map_get(&rank->all->open, timed_message_key(&fragment->message));
    if (NULL == message || (!message->row.by_order && 0 != message->row.protocol)) {
        return;
    }
    timed_message_t *row = &message->row;

    timed_open_leave_awaiting_done(message);
    row->by_order = true;
    message->open_fragments++;
    message->has_fin = message->has_fin || TIMED_KIND_FIN == kind;
    if (first && TIMED_OP_RECV == fragment->op) {
        const timed_side_t *sender = &message->sides[TIMED_SENDER];
        row->arrived_ns = record->time_ns;
        /* Its send call may be lost, or its row be out already because it could not be paired. */
        if (NULL != sender->rank && !sender->seen && !sender->maybe_lost) {
            timed_open_mark_maybe_lost(rank->all, message, TIMED_SENDER, record->time_ns);
        }
    } else if (first) {
        row->started_ns = record->time_ns;
        row->rail = fragment->rail;
        row->network = 0 != (rank->page->routes[record->route].flags & TIMED_ROUTE_NETWORK);
        timed_open_mark_seen(rank->all, message, TIMED_SENDER);
    } else {
        add_later_fragment(row, fragment, record->time_ns);
    }
    if (row->message.sender == row->message.receiver) {
        row->protocol = TIMED_PROTOCOL_SELF;
    } else if (TIMED_KIND_PUT == kind) {
        row->protocol = TIMED_PROTOCOL_PUT;
    } else if (TIMED_KIND_GET == kind) {
        row->protocol = TIMED_PROTOCOL_GET;
    } else if (starts_message(kind) && TIMED_PROTOCOL_UNKNOWN == row->protocol) {
        row->protocol = TIMED_KIND_MATCH == kind  ? TIMED_PROTOCOL_EAGER
                        : TIMED_KIND_RGET == kind ? TIMED_PROTOCOL_GET
                                                  : TIMED_PROTOCOL_RNDV;
    }
}

static __attribute__((flatten)) void on_fragment_begun(void *context,
                                                       const timed_fragment_t *fragment,
                                                       const timed_record_t *record,
                                                       const timed_record_rndv_t *rndv)
{
    timed_messages_rank_t *rank = context;
    if (0 != (record->flags & TIMED_FLAG_FOREIGN)) {
        add_foreign(rank, fragment, record);
        return;
    }
    const int index = fragment->rank == fragment->message.sender ? TIMED_SENDER : TIMED_RECEIVER;
    const bool first = starts_message(fragment->kind);
    timed_open_message_t *message
        = first ? timed_open_get_or_add(rank->all, &fragment->message, record->time_ns)
                : timed_map_get(&rank->all->open, timed_message_key(&fragment->message));
    if (NULL == message || message->row.by_order) {
        return;
    }
    message->open_fragments++;
    timed_open_leave_awaiting_done(message);
    if (first) {
        add_first_fragment(rank, message, index, record, rndv);
        if (TIMED_SENDER == index || '\0' == *message->row.rail) {
            message->row.rail = fragment->rail;
            message->row.network
                = 0 != (rank->page->routes[record->route].flags & TIMED_ROUTE_NETWORK);
        }
    } else if (TIMED_KIND_PUT == fragment->kind) {
        message->row.protocol = TIMED_PROTOCOL_PUT;
    } else if (TIMED_KIND_ACK == fragment->kind && TIMED_PROTOCOL_GET == message->row.protocol) {
        message->row.protocol = TIMED_PROTOCOL_RNDV; /* The receiver could not get it after all. */
    }
    if (!first) {
        add_later_fragment(&message->row, fragment, record->time_ns);
    }
    if (NULL != rndv && TIMED_OP_SEND == fragment->op
        && rank == message->sides[TIMED_RECEIVER].rank) {
        note_error(rank->all, timed_receives_matched(&rank->receives, message, rndv->recv_request));
    }
}

/* The sender sees nothing of a get. Its bytes had left by the time that it completed. */
static void note_data(timed_open_message_t *message, const timed_fragment_t *fragment,
                      uint16_t flags, uint32_t header_bytes)
{
    const bool get = TIMED_OP_GET == fragment->op;
    const int64_t wire_ns = get ? fragment->complete_ns : fragment->wire_ns;

    if (0 == (flags & TIMED_FLAG_FOREIGN)) {
        message->moved_bytes += timed_payload_bytes(fragment->kind, fragment->bytes, flags);
    } else if (fragment->bytes > header_bytes) {
        message->moved_bytes += fragment->bytes - header_bytes;
    }
    message->wire_missing = message->wire_missing || 0 == wire_ns;
    if (wire_ns > message->row.wire_ns) {
        message->row.wire_ns = wire_ns;
        message->row.wire_source = get ? TIMED_WIRE_BOUND : fragment->wire_source;
    }
}

static __attribute__((flatten)) void on_fragment_finished(void *context,
                                                          const timed_fragment_t *fragment,
                                                          uint16_t flags, uint32_t header_bytes)
{
    timed_messages_t *all = ((timed_messages_rank_t *) context)->all;
    timed_open_message_t *message
        = timed_map_get(&all->open, timed_message_key(&fragment->message));
    if (NULL == message || 0 == message->open_fragments) {
        return;
    }
    timed_side_t *side
        = &message
               ->sides[fragment->rank == fragment->message.sender ? TIMED_SENDER : TIMED_RECEIVER];

    message->open_fragments--;
    if (TIMED_OP_RECV == fragment->op) {
        side->arrivals++;
    } else if (0 == (flags & TIMED_FLAG_REFUSED)) {
        side->posts++;
        if (TIMED_CLASS_DATA == fragment->class_) {
            note_data(message, fragment, flags, header_bytes);
        } else if (side == &message->sides[TIMED_RECEIVER]) {
            message->replies++;
        }
    }
    timed_open_finish_if_whole(all, message);
}

timed_fragment_observer_t timed_messages_observer(timed_messages_rank_t *rank)
{
    return (timed_fragment_observer_t){
        .context = rank, .begun = on_fragment_begun, .finished = on_fragment_finished};
}

void timed_messages_add_self(timed_messages_rank_t *rank, const timed_record_t *record)
{
    const timed_message_id_t id
        = {rank->page->rank, rank->page->rank, record->fragment.comm, record->fragment.seq};
    timed_open_message_t *message = timed_open_get_or_add(rank->all, &id, record->time_ns);

    if (NULL != message && !message->row.by_order) {
        add_first_fragment(rank, message, TIMED_SENDER, record, NULL);
        add_first_fragment(rank, message, TIMED_RECEIVER, record, NULL);
    }
}
