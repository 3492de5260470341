/*
 * Turns a message into hops. An eager one is a single hop. A rendezvous is the request, the
 * receiver's answer and the data, and each of them needs its rank to be in MPI and to have a core.
 */
#include "blame.h"

/* Fragments come shortly before their message is judged, so the latest handshakes are enough. */
#define HANDSHAKES (1 << 17)

/* A send that returns sooner has only copied its bytes. */
#define MIN_BLOCKED_NS 200000

/* What a message's row does not tell. An instant is 0 if it was not seen. */
typedef struct handshake {
    timed_message_id_t id;
    int64_t request_left_ns;
    int64_t answer_posted_ns;
    int64_t answer_left_ns;
} handshake_t;

typedef struct {
    analysis_t *analysis;
    const timed_message_t *message;
    rank_t *sender;
    rank_t *receiver;
    link_t *link;
} route_t;

bool timed_hops_open(analysis_t *analysis)
{
    analysis->blame.handshakes = calloc(HANDSHAKES, sizeof(handshake_t));
    return NULL != analysis->blame.handshakes;
}

static handshake_t *slot_of(const analysis_t *analysis, const timed_message_id_t *id)
{
    const uint64_t ends = (uint64_t) (uint32_t) id->sender << 32 | (uint32_t) id->receiver;
    return &analysis->blame.handshakes[((timed_hash(timed_hash(ends) + id->comm) >> 32) + id->seq)
                                       % HANDSHAKES];
}

void timed_hops_add_fragment(analysis_t *analysis, const timed_fragment_t *fragment)
{
    const timed_message_id_t *id = &fragment->message;

    if (NULL == analysis->blame.handshakes || TIMED_KIND_MATCH == fragment->kind || 0 == id->seq
        || 0 == fragment->posted_ns) {
        return;
    }
    handshake_t *handshake = slot_of(analysis, id);
    const int64_t posted_ns = clamp_instant(analysis, fragment->posted_ns);
    const int64_t left_ns = MAX(clamp_instant(analysis, fragment->wire_ns), posted_ns);

    if (TIMED_KIND_RNDV == fragment->kind || TIMED_KIND_RGET == fragment->kind) {
        *handshake = (handshake_t){.id = *id, .request_left_ns = left_ns};
    } else if (fragment->rank == id->receiver && 0 == handshake->answer_posted_ns
               && 0 == memcmp(id, &handshake->id, sizeof(*id))) {
        handshake->answer_posted_ns = posted_ns;
        handshake->answer_left_ns = left_ns;
    }
}

static hop_t hop_from(const route_t *route, const rank_t *rank, int64_t posted_ns, int64_t left_ns,
                      int64_t seen_ns)
{
    return (hop_t){.posted_ns = posted_ns,
                   .left_ns = left_ns,
                   .seen_ns = seen_ns,
                   .link = route->link,
                   .from = (uint32_t) rank->pub.row.index};
}

static hop_t as_step(hop_t hop)
{
    hop.is_step = true;
    return hop;
}

/* Adds a hop that let the send go on, with the time for which the receiver had held it up. */
static void release_sender(const route_t *route, hop_t hop)
{
    const timed_past_call_t *call = timed_history_at(&route->sender->history, hop.posted_ns);

    if (NULL != call && !route->message->collective) {
        hop.held_ns = timed_history_outside_ns(&route->receiver->history,
                                               MAX(call->begin_ns, route->message->issued_ns),
                                               hop.posted_ns);
    }
    timed_stretch_add_hop(route->analysis, route->sender, hop);
}

/*
 * A send may be held without waiting for an answer: for a connection, for room in a socket, or
 * until shared memory is taken. That is the receiver's doing if it was away until near the end.
 */
static void add_block(const route_t *route, int64_t posted_ns, int64_t done_ns)
{
    const timed_message_t *message = route->message;

    if (done_ns - posted_ns < MIN_BLOCKED_NS) {
        return;
    }
    const timed_history_t *history = &route->receiver->history;
    const bool was_taken = posted_ns < message->arrived_ns && message->arrived_ns <= done_ns;
    const timed_past_call_t *taking
        = timed_history_at(history, was_taken ? message->arrived_ns - RANK_SKEW_NS / 2 : done_ns);
    const int64_t left_ns = NULL == route->link ? 0 : message->wire_ns;

    if (NULL != taking && taking->begin_ns > posted_ns
        && 2 * timed_history_outside_ns(history, posted_ns, taking->begin_ns)
               > taking->begin_ns - posted_ns
        && (0 == left_ns || left_ns > taking->begin_ns)) {
        release_sender(route, hop_from(route, route->receiver, taking->begin_ns, left_ns, done_ns));
    } else {
        timed_stretch_add_hop(route->analysis, route->sender,
                              hop_from(route, route->sender, posted_ns, left_ns, done_ns));
    }
}

/* A nonblocking send goes on after the answer only when its rank is next in MPI. */
static void count_stalled(const route_t *route, int64_t answered_ns, int64_t resumed_ns)
{
    rank_blame_t *blame = &route->sender->blame;
    const timed_past_call_t *call = resumed_ns - answered_ns < MIN_BLOCKED_NS
                                        ? NULL
                                        : timed_history_at(&route->receiver->history, resumed_ns);

    if (NULL != call) {
        blame->stalled_ns += (double) timed_history_outside_ns(
            &route->sender->history, MAX(MAX(answered_ns, call->begin_ns), blame->resumed_ns),
            resumed_ns);
        blame->resumed_ns = MAX(blame->resumed_ns, resumed_ns);
    }
}

/* Returns when the data was posted. */
static int64_t add_handshake(const route_t *route, int64_t started_ns, int64_t answered_ns)
{
    const timed_message_t *message = route->message;
    const handshake_t *slot = slot_of(route->analysis, &message->message);
    const handshake_t seen
        = 0 == memcmp(&slot->id, &message->message, sizeof(slot->id)) ? *slot : (handshake_t){0};

    if (0 != message->arrived_ns) {
        timed_stretch_add_hop(route->analysis, route->receiver,
                              as_step(hop_from(route, route->sender, started_ns,
                                               seen.request_left_ns, message->arrived_ns)));
    }
    answered_ns = MAX(answered_ns, message->arrived_ns);
    if (0 != message->resumed_ns && TIMED_PROTOCOL_GET != message->protocol) {
        const int64_t resumed_ns = clamp_instant(route->analysis, message->resumed_ns);
        const hop_t answer
            = hop_from(route, route->receiver,
                       0 != seen.answer_posted_ns ? seen.answer_posted_ns : answered_ns,
                       seen.answer_left_ns, resumed_ns);

        release_sender(route, as_step(answer));
        add_block(route, resumed_ns, message->complete_ns);
        count_stalled(route, MAX(answer.posted_ns, answer.left_ns), resumed_ns);
        return resumed_ns;
    }
    /* The receiver fetched the data, or the steps are not shown. */
    if (started_ns < answered_ns && answered_ns < message->complete_ns) {
        release_sender(route, hop_from(route, route->receiver, answered_ns, message->wire_ns,
                                       message->complete_ns));
    } else {
        add_block(route, started_ns, message->complete_ns);
    }
    return started_ns;
}

static void note_messages(timed_past_call_t *call)
{
    if (NULL != call) {
        call->has_messages = true;
    }
}

static void note_sent(const rank_t *sender, const timed_message_t *message)
{
    timed_past_call_t *call = timed_history_at(&sender->history, message->issued_ns);

    if (NULL != call && (0 == call->sent_ns || message->issued_ns < call->sent_ns)) {
        call->sent_ns = message->issued_ns;
    }
}

static void note_bulk(const route_t *route, int64_t started_ns)
{
    const timed_message_t *message = route->message;

    if (NULL != route->link && TIMED_PROTOCOL_EAGER == message->protocol && !message->collective
        && message->bytes > PACKET_BYTES && started_ns < message->wire_ns
        && message->wire_ns < message->recv_posted_ns) {
        timed_stretch_add_bulk(
            route->analysis, route->sender,
            (bulk_t){started_ns, message->wire_ns, route->link, route->receiver->pub.row.index});
    }
}

static void count_unread(rank_t *receiver, const timed_message_t *message)
{
    const int64_t from_ns = MAX(message->issued_ns, receiver->blame.read_ns);

    if (!message->collective && message->recv_posted_ns - from_ns >= MIN_BLOCKED_NS) {
        receiver->blame.unread_ns += (double) timed_history_outside_ns(&receiver->history, from_ns,
                                                                       message->recv_posted_ns);
        receiver->blame.read_ns = message->recv_posted_ns;
    }
}

void timed_hops_add_message(analysis_t *analysis, rank_t *sender, rank_t *receiver,
                            const timed_message_t *message, int64_t answered_ns, int64_t queued_ns)
{
    const route_t route = {analysis, message, sender, receiver,
                           timed_links_of(analysis, sender, receiver, message)};
    const int64_t started_ns = MAX(message->started_ns, message->issued_ns);
    hop_t data = hop_from(&route, sender, started_ns, message->wire_ns, message->delivered_ns);
    timed_past_call_t *call
        = timed_history_begun_by(&receiver->history, message->delivered_ns - RANK_SKEW_NS / 2);

    if (NULL != call && !message->internal && (!message->collective || message->bytes > 0)) {
        call->newest_ns = MAX(call->newest_ns, message->issued_ns);
    }
    if (message->collective) {
        receiver->blame.collected++;
        note_messages(call);
        note_messages(timed_history_begun_by(&sender->history, started_ns));
    }
    note_sent(sender, message);
    note_bulk(&route, started_ns);
    count_unread(receiver, message);
    /* ob1 posts its first fragment at once. Other libraries may first make a connection. */
    if (message->by_order) {
        add_block(&route, message->issued_ns, started_ns);
    }
    if (TIMED_PROTOCOL_EAGER != message->protocol) {
        data.posted_ns = add_handshake(&route, started_ns, answered_ns);
    } else {
        add_block(&route, started_ns, message->complete_ns);
        /* Only a probe waits for a message whose receive has not been called. */
        if (0 != message->arrived_ns && message->arrived_ns < message->recv_posted_ns) {
            call = timed_history_at(&receiver->history, message->arrived_ns);
            if (NULL == call || TIMED_ROLE_PROBE != call->role) {
                return;
            }
            data.seen_ns = message->arrived_ns;
        }
    }
    data.queued_ns = queued_ns;
    timed_stretch_add_hop(analysis, receiver, data);
}
