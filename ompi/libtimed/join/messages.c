#include "join/messages.h"

#include "opal/timed/call_names.h"
#include "opal/timed/clock.h"
#include "join/receives.h"

#include <errno.h>
#include <stdlib.h>

/* How long after a rank's lost records we still wait for a message that may not be among them. */
#define SUSPECT_NS TIMED_NS_PER_S

/* ob1 completes a send as it handles the last fragment. By then its DONE will not come. */
#define QUIET_NS TIMED_NS_PER_S
#define UNDATED (-1)

/* Sequence numbers wrap, so only this many before one that was given up are taken to be older. */
#define GIVEN_UP_SPAN (UINT32_C(1) << 30)

/* A rank may have a send and a receive for each message. */
#define REQUESTS_PER_ROW 2

/* Each rank's clock is within a microsecond of its host's. */
#define RANK_SKEW_NS 2000

/* A matched probe's handle shares a table with the requests' tokens. */
#define HANDLE(token) (UINT64_C(1) << 32 | (token))

typedef timed_open_message_t message_t;

/* A nonblocking call, or a matched probe, that has yet to be finished. */
typedef struct {
    int64_t begin_ns;
    uint64_t message_key; /* 0 for a receive whose message is not known yet. */
    uint8_t cause;
    bool sends;
} request_t;

struct timed_messages_rank {
    timed_messages_t *all;
    const timed_status_page_t *page;
    /* The messages that wait to hear from it, apart from those whose side is suspect; and those. */
    struct timed_message_list sides[TIMED_SIDES];
    struct timed_message_list suspects[TIMED_SIDES];
    struct timed_message_list quiet; /* Its sends that lack nothing but their completion. */
    timed_map_t requests;
    timed_receives_t receives;
    int64_t blind_until_ns;
    bool overflowed; /* Messages to it have been given up. */
    bool ended;
};
typedef struct timed_messages_rank rank_t;

struct timed_messages {
    timed_comm_names_t *names;
    timed_queue_t queue;
    timed_map_t ranks;
    timed_map_t open;
    struct timed_message_list by_age;
    struct timed_message_list suspects;
    /* By sender, receiver and communicator: the latest sequence number that was given up. */
    timed_map_t given_up_to;
    uint64_t given_up;
    size_t max_open;
    uint64_t clock_error_ns;
    int error;
};

static bool all_bytes_moved(const message_t *message)
{
    return message->moved_bytes >= message->row.bytes;
}

static struct timed_message_list *list_of(const timed_side_t *side, int index)
{
    return side->suspect ? &side->rank->suspects[index] : &side->rank->sides[index];
}

static void set_suspect(message_t *message, int index, bool suspect)
{
    timed_side_t *side = &message->sides[index];

    TAILQ_REMOVE(list_of(side, index), message, sides[index].in_rank);
    side->suspect = suspect;
    TAILQ_INSERT_TAIL(list_of(side, index), message, sides[index].in_rank);
}

static void leave_suspects(timed_messages_t *all, message_t *message)
{
    if (0 != message->suspect_until_ns) {
        TAILQ_REMOVE(&all->suspects, message, in_suspects);
        message->suspect_until_ns = 0;
    }
}

static void leave_quiet(message_t *message)
{
    if (0 != message->quiet_since_ns) {
        TAILQ_REMOVE(&message->sides[TIMED_SENDER].rank->quiet, message, in_quiet);
        message->quiet_since_ns = 0;
    }
}

static void close_side(message_t *message, int index)
{
    timed_side_t *side = &message->sides[index];
    if (NULL == side->rank) {
        return;
    }
    if (TIMED_RECEIVER == index && NULL != message->backlog) {
        timed_receives_forget(&side->rank->receives, message);
        side->rank->receives.lossy = true;
    }
    if (TIMED_SENDER == index) {
        leave_quiet(message);
    }
    TAILQ_REMOVE(list_of(side, index), message, sides[index].in_rank);
    side->suspect = false;
    side->rank = NULL;
}

/* A message can be faster than clocks agree. The receiver's instants move together. */
static void undo_skew(timed_message_t *row, uint64_t most_ns)
{
    const uint64_t skew_ns = (uint64_t) row->started_ns - (uint64_t) row->arrived_ns;
    int64_t *instants[] = {&row->arrived_ns, &row->recv_posted_ns, &row->delivered_ns};

    if (0 == row->arrived_ns || skew_ns > most_ns) {
        return;
    }
    for (size_t i = 0; i < sizeof(instants) / sizeof(instants[0]); i++) {
        *instants[i] = 0 == *instants[i] ? 0 : (int64_t) ((uint64_t) *instants[i] + skew_ns);
    }
}

static void finish(timed_messages_t *all, message_t *message)
{
    timed_message_t *row = &message->row;

    for (int index = 0; index < TIMED_SIDES; index++) {
        /* What an unseen end posted is known from what arrived at the other. */
        row->fragments += message->sides[index].seen ? message->sides[index].posts
                                                     : message->sides[1 - index].arrivals;
        close_side(message, index);
    }
    if (message->wire_missing || 0 != message->open_fragments || !all_bytes_moved(message)) {
        row->wire_ns = 0;
        row->wire_source = TIMED_WIRE_NONE;
    }
    undo_skew(row, RANK_SKEW_NS + 2 * all->clock_error_ns);
    /* Bytes that have been received have left, whatever a late stamp says. */
    const int64_t there_ns
        = TIMED_PROTOCOL_EAGER == row->protocol ? row->arrived_ns : row->delivered_ns;
    if (0 != there_ns && row->started_ns <= there_ns && there_ns < row->wire_ns) {
        row->wire_ns = there_ns;
        row->wire_source = TIMED_WIRE_BOUND;
    }
    row->unexpected = 0 == row->arrived_ns || 0 == row->recv_posted_ns
                          ? -1
                          : row->arrived_ns < row->recv_posted_ns;
    leave_suspects(all, message);
    TAILQ_REMOVE(&all->by_age, message, by_age);
    timed_map_take(&all->open, timed_message_key(&row->message));
    timed_queue_finish(&all->queue, &message->queued);
}

/* Whether the sender has had every fragment that its request can wait for. */
static bool is_answered(const message_t *message)
{
    const uint32_t arrivals = message->sides[TIMED_SENDER].arrivals;
    const bool receiver_done = message->sides[TIMED_RECEIVER].done;

    switch (message->row.protocol) {
    case TIMED_PROTOCOL_EAGER:
        return true;
    case TIMED_PROTOCOL_SELF:
        return receiver_done;
    case TIMED_PROTOCOL_GET:
        return receiver_done && arrivals > 0 && arrivals >= message->answers;
    default:
        return arrivals > 0;
    }
}

static void finish_if_whole(timed_messages_t *all, message_t *message)
{
    const timed_side_t *sender = &message->sides[TIMED_SENDER];
    const timed_side_t *receiver = &message->sides[TIMED_RECEIVER];

    leave_quiet(message);
    if (0 != message->open_fragments || (NULL != receiver->rank && !receiver->done)) {
        return;
    }
    /* A buffered send is complete long before its bytes have gone. */
    const bool gone = sender->seen
                      && (all_bytes_moved(message) || TIMED_PROTOCOL_GET == message->row.protocol
                          || TIMED_PROTOCOL_SELF == message->row.protocol);
    if (NULL == sender->rank || (gone && sender->done)) {
        finish(all, message);
    } else if (gone && is_answered(message)
               && (0 != message->row.issued_ns || 0 != sender->rank->blind_until_ns)) {
        message->quiet_since_ns = UNDATED;
        TAILQ_INSERT_TAIL(&sender->rank->quiet, message, in_quiet);
    }
}

/*
 * Ends the wait for sends that get no DONE, as their CALL was lost. Only the sender's own
 * calls move their time on, so a rank that is stopped or busy elsewhere loses no completion.
 */
static void finish_quiet(rank_t *rank, int64_t now_ns)
{
    message_t *message = TAILQ_LAST(&rank->quiet, timed_message_list);

    for (; NULL != message && UNDATED == message->quiet_since_ns;
         message = TAILQ_PREV(message, timed_message_list, in_quiet)) {
        message->quiet_since_ns = now_ns;
    }
    while (NULL != (message = TAILQ_FIRST(&rank->quiet))
           && now_ns - message->quiet_since_ns > QUIET_NS) {
        finish(rank->all, message);
    }
}

static int64_t suspect_until_ns(int64_t from_ns)
{
    return from_ns > INT64_MAX - SUSPECT_NS ? INT64_MAX : from_ns + SUSPECT_NS;
}

/* Further losses do not put the end off, or a rank that keeps losing would keep them all open. */
static void suspect(timed_messages_t *all, message_t *message, int index, int64_t from_ns)
{
    const int64_t until_ns = suspect_until_ns(from_ns);

    set_suspect(message, index, true);
    if (until_ns > message->suspect_until_ns) {
        leave_suspects(all, message);
        message->suspect_until_ns = until_ns;
        TAILQ_INSERT_TAIL(&all->suspects, message, in_suspects);
    }
}

static void close_suspects(timed_messages_t *all, int64_t now_ns)
{
    for (message_t *message;
         NULL != (message = TAILQ_FIRST(&all->suspects)) && message->suspect_until_ns < now_ns;) {
        leave_suspects(all, message);
        for (int index = 0; index < TIMED_SIDES; index++) {
            if (message->sides[index].suspect) {
                close_side(message, index);
            }
        }
        finish_if_whole(all, message);
    }
}

static uint64_t stream_key(timed_message_id_t id)
{
    id.seq = 0;
    return timed_message_key(&id);
}

/* Whether its row is out already, or was passed by one that is. It must not get a second. */
static bool was_given_up(const timed_messages_t *all, const timed_message_id_t *id)
{
    const uint32_t *latest
        = 0 == all->given_up ? NULL : timed_map_get(&all->given_up_to, stream_key(*id));
    return NULL != latest && *latest - id->seq < GIVEN_UP_SPAN;
}

/* Makes room. A message that lost records have probably cut short goes before the oldest. */
static void give_up_one(timed_messages_t *all)
{
    message_t *message
        = TAILQ_EMPTY(&all->suspects) ? TAILQ_FIRST(&all->by_age) : TAILQ_FIRST(&all->suspects);
    const timed_message_id_t *id = &message->row.message;
    rank_t *receiver = message->sides[TIMED_RECEIVER].rank;

    if (all->given_up_to.count >= all->max_open) {
        timed_map_clear(&all->given_up_to, free);
    }
    uint32_t *latest = timed_map_get(&all->given_up_to, stream_key(*id));
    const bool fresh = NULL == latest;
    if (fresh
        && (NULL == (latest = malloc(sizeof(*latest)))
            || 0 != timed_map_put(&all->given_up_to, stream_key(*id), latest))) {
        free(latest);
        all->error = -ENOMEM;
    } else if (fresh || !was_given_up(all, id)) {
        *latest = id->seq;
    }
    if (NULL != receiver) {
        receiver->overflowed = receiver->receives.lossy = true;
    }
    all->given_up++;
    finish(all, message);
}

/* Returns the message, which is new if need be, or NULL if it was given up or memory ran out. */
static message_t *open_message(timed_messages_t *all, const timed_message_id_t *id, int64_t now_ns)
{
    const uint64_t key = timed_message_key(id);
    message_t *message = timed_map_get(&all->open, key);
    if (NULL != message || was_given_up(all, id)) {
        return message;
    }
    if (all->open.count >= all->max_open) {
        give_up_one(all);
    }
    message = timed_queue_add(&all->queue, sizeof(*message), now_ns);
    if (NULL == message) {
        all->error = -ENOMEM;
        return NULL;
    }
    message->row.message = *id;
    message->row.call = message->row.rail = "";
    message->row.comm = timed_comm_names_given(all->names, id->comm);
    TAILQ_INSERT_TAIL(&all->by_age, message, by_age);
    if (0 != timed_map_put(&all->open, key, message)) {
        all->error = -ENOMEM;
        finish(all, message);
        return NULL;
    }
    for (int index = 0; index < TIMED_SIDES; index++) {
        rank_t *rank = timed_map_get(
            &all->ranks, (uint32_t) (TIMED_SENDER == index ? id->sender : id->receiver));
        if (NULL != rank && !rank->ended) {
            message->sides[index].rank = rank;
            TAILQ_INSERT_TAIL(&rank->sides[index], message, sides[index].in_rank);
            if (0 != rank->blind_until_ns && now_ns <= suspect_until_ns(rank->blind_until_ns)) {
                suspect(all, message, index, rank->blind_until_ns);
            }
        }
    }
    return message;
}

static void note_error(timed_messages_t *all, int rc)
{
    all->error = rc < 0 ? rc : all->error;
}

static bool starts_message(timed_kind_t kind)
{
    return TIMED_KIND_MATCH == kind || TIMED_KIND_RNDV == kind || TIMED_KIND_RGET == kind;
}

static void arrive(rank_t *rank, message_t *message, int64_t now_ns)
{
    const timed_side_t *sender = &message->sides[TIMED_SENDER];

    message->row.arrived_ns = now_ns;
    if (rank == message->sides[TIMED_RECEIVER].rank) {
        note_error(rank->all, timed_receives_arrived(&rank->receives, message));
    }
    /* However long ago the sender lost records, the message may have been under way since then. */
    if (NULL != sender->rank && 0 != sender->rank->blind_until_ns && !sender->seen
        && !sender->suspect) {
        suspect(rank->all, message, TIMED_SENDER, now_ns);
    }
}

/* Takes in the first fragment, as one of the ends saw it. */
static void see(rank_t *rank, message_t *message, int index, const timed_record_t *record,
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
        arrive(rank, message, record->time_ns);
    }
    message->sides[index].seen = true;
    if (message->sides[index].suspect) {
        set_suspect(message, index, false);
        if (!message->sides[1 - index].suspect) {
            leave_suspects(rank->all, message);
        }
    }
}

static __attribute__((flatten)) void on_fragment_begun(void *context,
                                                       const timed_fragment_t *fragment,
                                                       const timed_record_t *record,
                                                       const timed_record_rndv_t *rndv)
{
    rank_t *rank = context;
    const int index = fragment->rank == fragment->message.sender ? TIMED_SENDER : TIMED_RECEIVER;
    const bool first = starts_message(fragment->kind);
    message_t *message
        = first ? open_message(rank->all, &fragment->message, record->time_ns)
                : timed_map_get(&rank->all->open, timed_message_key(&fragment->message));
    if (NULL == message) {
        return;
    }
    message->open_fragments++;
    leave_quiet(message);
    if (first) {
        see(rank, message, index, record, rndv);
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
    if (NULL != rndv && TIMED_OP_SEND == fragment->op
        && rank == message->sides[TIMED_RECEIVER].rank) {
        note_error(rank->all, timed_receives_matched(&rank->receives, message, rndv->recv_request));
    }
}

/* The sender sees nothing of a get. Its bytes had left by the time that it completed. */
static void note_data(message_t *message, const timed_fragment_t *fragment, uint16_t flags)
{
    const bool get = TIMED_OP_GET == fragment->op;
    const int64_t wire_ns = get ? fragment->complete_ns : fragment->wire_ns;

    message->moved_bytes += timed_payload_bytes(fragment->kind, fragment->bytes, flags);
    message->wire_missing = message->wire_missing || 0 == wire_ns;
    if (wire_ns > message->row.wire_ns) {
        message->row.wire_ns = wire_ns;
        message->row.wire_source = get ? TIMED_WIRE_BOUND : fragment->wire_source;
    }
}

static __attribute__((flatten)) void
on_fragment_finished(void *context, const timed_fragment_t *fragment, uint16_t flags)
{
    timed_messages_t *all = ((rank_t *) context)->all;
    message_t *message = timed_map_get(&all->open, timed_message_key(&fragment->message));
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
            note_data(message, fragment, flags);
        } else if (side == &message->sides[TIMED_RECEIVER]) {
            message->answers++;
        }
    }
    finish_if_whole(all, message);
}

static void add_self(rank_t *rank, const timed_record_t *record)
{
    const timed_message_id_t id
        = {rank->page->rank, rank->page->rank, record->fragment.comm, record->fragment.seq};
    message_t *message = open_message(rank->all, &id, record->time_ns);

    if (NULL != message) {
        see(rank, message, TIMED_SENDER, record, NULL);
        see(rank, message, TIMED_RECEIVER, record, NULL);
    }
}

static message_t *message_of(const rank_t *rank, const request_t *request)
{
    return NULL == request ? NULL : timed_map_get(&rank->all->open, request->message_key);
}

static void side_done(timed_messages_t *all, message_t *message, int index)
{
    if (NULL != message) {
        message->sides[index].done = true;
        finish_if_whole(all, message);
    }
}

static void open_request(rank_t *rank, uint64_t token, request_t request)
{
    if (rank->requests.count >= REQUESTS_PER_ROW * rank->all->max_open) {
        rank->all->given_up += rank->requests.count;
        timed_map_clear(&rank->requests, free);
    }
    request_t *entry = timed_map_get(&rank->requests, token);

    if (NULL != entry) {
        /* The application freed the earlier request, and nobody reports how such a one ends. */
        side_done(rank->all, message_of(rank, entry), entry->sends ? TIMED_SENDER : TIMED_RECEIVER);
    } else if (NULL == (entry = malloc(sizeof(*entry)))
               || 0 != timed_map_put(&rank->requests, token, entry)) {
        free(entry);
        rank->all->error = -ENOMEM;
        return;
    }
    *entry = request;
}

static void add_send(rank_t *rank, const timed_record_t *record)
{
    const timed_record_call_t *call = &record->call;
    const timed_message_id_t id = {rank->page->rank, record->peer, call->comm, call->seq};
    const bool over = 0 == call->request;

    /* A send that is over has had its first fragment. If that was lost, the row may be out. */
    message_t *message = over || 0 == id.seq
                             ? timed_map_get(&rank->all->open, timed_message_key(&id))
                             : open_message(rank->all, &id, call->begin_ns);
    if (NULL == message) {
        return;
    }
    message->row.issued_ns = call->begin_ns;
    message->row.call = timed_call_name(0 != call->cause ? call->cause : call->call);
    message->row.collective = call->tag < TIMED_NO_TAG;
    message->row.tag = call->tag;
    message->row.bytes = call->bytes;
    if (0 != (record->flags & TIMED_CALL_IS_COMPLETE)) {
        message->row.complete_ns = record->time_ns;
    }
    if (over) {
        side_done(rank->all, message, TIMED_SENDER);
    } else {
        open_request(rank, call->request,
                     (request_t){.message_key = timed_message_key(&id), .sends = true});
    }
}

/* Returns the message that a receive or a matched probe took, if that can be told. */
static message_t *take(rank_t *rank, const timed_record_t *record)
{
    message_t *message;
    bool unsure;

    if (0 != (record->flags & TIMED_CALL_HAS_NO_MESSAGE)) {
        return NULL;
    }
    while (NULL
           != (message = timed_receives_find(&rank->receives, record, &rank->requests, &unsure))) {
        timed_receives_forget(&rank->receives, message);
        if (!unsure) {
            break;
        }
        rank->all->given_up += rank->overflowed;
        side_done(rank->all, message, TIMED_RECEIVER);
    }
    return message;
}

static void deliver(rank_t *rank, message_t *message, const request_t *receive, int64_t now_ns)
{
    if (NULL == message) {
        return;
    }
    message->row.recv_posted_ns = receive->begin_ns;
    message->row.delivered_ns = now_ns;
    if ('\0' == *message->row.call) {
        message->row.call = timed_call_name(receive->cause);
    }
    side_done(rank->all, message, TIMED_RECEIVER);
}

static void add_receive(rank_t *rank, const timed_record_t *record)
{
    const timed_record_call_t *call = &record->call;
    const bool probed = TIMED_CALL_MRECV == call->call || TIMED_CALL_IMRECV == call->call;
    request_t receive = {.begin_ns = call->begin_ns, .cause = call->cause};

    if (probed) {
        request_t *probe = timed_map_take(&rank->requests, HANDLE(call->handle));
        if (NULL == probe) {
            return;
        }
        receive.message_key = probe->message_key;
        free(probe);
    }
    if (0 != call->request) {
        open_request(rank, call->request, receive);
    } else if (0 != (record->flags & TIMED_CALL_IS_COMPLETE)) {
        deliver(rank, probed ? message_of(rank, &receive) : take(rank, record), &receive,
                record->time_ns);
    }
}

static void add_call(rank_t *rank, const timed_record_t *record)
{
    const timed_role_t role = timed_call_role(record->call.call);

    if (TIMED_ROLE_SEND == role || TIMED_ROLE_SEND_START == role) {
        add_send(rank, record);
    } else if (TIMED_ROLE_RECV == role || TIMED_ROLE_RECV_START == role) {
        add_receive(rank, record);
    } else if (TIMED_CALL_MPROBE == record->call.call || TIMED_CALL_IMPROBE == record->call.call) {
        const message_t *message = take(rank, record);
        if (NULL != message) {
            open_request(rank, HANDLE(record->call.handle),
                         (request_t){.message_key = timed_message_key(&message->row.message)});
        }
    }
}

static void add_done(rank_t *rank, const timed_record_t *record)
{
    request_t *request = timed_map_take(&rank->requests, record->call.request);
    message_t *message = message_of(rank, request);
    const int64_t done_ns = 0 != (record->flags & TIMED_CALL_IS_UNTIMED) ? 0 : record->time_ns;

    if (NULL != request && request->sends) {
        if (NULL != message && 0 == (record->flags & TIMED_CALL_HAS_NO_MESSAGE)) {
            message->row.complete_ns = done_ns;
        }
        side_done(rank->all, message, TIMED_SENDER);
    } else if (0 != record->call.backlog) {
        /* Its CALL may have been lost, and it has taken a message all the same. */
        deliver(rank, take(rank, record), NULL == request ? &(request_t){0} : request, done_ns);
    } else if (NULL != request) {
        deliver(rank, message, request, done_ns);
    }
    free(request);
}

int timed_messages_add(timed_messages_rank_t *rank, const timed_record_t *record)
{
    if (TIMED_RECORD_CALL == record->type) {
        add_call(rank, record);
        if (record->time_ns > 0) {
            finish_quiet(rank, record->time_ns);
        }
    } else if (TIMED_RECORD_DONE == record->type) {
        add_done(rank, record);
    } else if (TIMED_RECORD_SELF == record->type) {
        add_self(rank, record);
    }
    close_suspects(rank->all, record->time_ns);
    return rank->all->error;
}

void timed_messages_add_unreturned(timed_messages_rank_t *rank, const timed_call_t *call)
{
    const bool collective = TIMED_ROLE_COLLECTIVE == call->role;
    message_t *message;

    if (!collective && TIMED_ROLE_SEND != call->role) {
        return;
    }
    TAILQ_FOREACH (message, &rank->sides[TIMED_SENDER], sides[TIMED_SENDER].in_rank) {
        timed_message_t *row = &message->row;
        if (0 != row->issued_ns || row->started_ns < call->begin_ns
            || row->message.comm != call->comm_id) {
            continue;
        }
        if (collective && row->collective) {
            row->call = call->call; /* The page does not say when it made this send. */
        } else if (!collective && row->message.receiver == call->peer && row->tag == call->tag
                   && row->bytes == call->bytes) {
            row->call = call->call;
            row->issued_ns = call->begin_ns;
            return;
        }
    }
}

/* Stops waiting for a rank: for everything, or only where we had begun to hear from it. */
static void break_off(rank_t *rank, bool ended)
{
    for (int index = 0; index < TIMED_SIDES; index++) {
        for (message_t *message;
             NULL != (message = TAILQ_FIRST(&rank->sides[index]))
             || (ended && NULL != (message = TAILQ_FIRST(&rank->suspects[index])));) {
            if (ended || message->sides[index].seen) {
                close_side(message, index);
                finish_if_whole(rank->all, message);
            } else {
                suspect(rank->all, message, index, rank->blind_until_ns);
            }
        }
    }
    timed_map_clear(&rank->requests, free);
    rank->receives.lossy = true;
    rank->ended = ended;
}

void timed_messages_lose(timed_messages_rank_t *rank, int64_t until_ns)
{
    rank->blind_until_ns = until_ns > 0 ? until_ns : 1;
    break_off(rank, rank->ended);
}

void timed_messages_end(timed_messages_rank_t *rank)
{
    break_off(rank, true);
}

const timed_message_t *timed_messages_next(timed_messages_t *messages, int64_t overdue_ns)
{
    message_t *message = timed_queue_next(&messages->queue, overdue_ns);
    if (NULL == message) {
        return NULL;
    }
    if (NULL == message->row.comm) {
        message->row.comm = timed_comm_names_get(messages->names, message->row.message.comm);
    }
    return &message->row;
}

timed_messages_t *timed_messages_new(timed_comm_names_t *names)
{
    timed_messages_t *messages = calloc(1, sizeof(*messages));
    if (NULL != messages) {
        messages->names = names;
        TAILQ_INIT(&messages->by_age);
        TAILQ_INIT(&messages->suspects);
        timed_messages_limit(messages, TIMED_FULL_LIMITS);
    }
    return messages;
}

void timed_messages_limit(timed_messages_t *messages, timed_limits_t limits)
{
    messages->max_open = limits.open;
    messages->queue.window = limits.window;
}

uint64_t timed_messages_given_up(const timed_messages_t *messages)
{
    return messages->given_up;
}

void timed_messages_allow_for(timed_messages_t *messages, int64_t clock_error_ns)
{
    if (clock_error_ns > (int64_t) messages->clock_error_ns) {
        messages->clock_error_ns = (uint64_t) clock_error_ns;
    }
}

static void free_rank(void *argument)
{
    rank_t *rank = argument;
    timed_map_clear(&rank->requests, free);
    timed_receives_clear(&rank->receives);
    free(rank);
}

void timed_messages_free(timed_messages_t *messages)
{
    if (NULL == messages) {
        return;
    }
    while (!TAILQ_EMPTY(&messages->by_age)) {
        finish(messages, TAILQ_FIRST(&messages->by_age));
    }
    timed_map_clear(&messages->ranks, free_rank);
    timed_map_clear(&messages->open, NULL);
    timed_map_clear(&messages->given_up_to, free);
    timed_queue_clear(&messages->queue);
    free(messages);
}

timed_messages_rank_t *timed_messages_add_rank(timed_messages_t *messages,
                                               const timed_status_page_t *page,
                                               timed_fragment_join_t *fragments)
{
    /* A reader that failed to open adds its ranks again. */
    rank_t *rank = timed_map_get(&messages->ranks, (uint32_t) page->rank);
    if (NULL == rank) {
        rank = calloc(1, sizeof(*rank));
        if (NULL == rank || 0 != timed_map_put(&messages->ranks, (uint32_t) page->rank, rank)) {
            free(rank);
            return NULL;
        }
        for (int index = 0; index < TIMED_SIDES; index++) {
            TAILQ_INIT(&rank->sides[index]);
            TAILQ_INIT(&rank->suspects[index]);
        }
        TAILQ_INIT(&rank->quiet);
    }
    rank->all = messages;
    rank->page = page;
    rank->ended = false;
    timed_fragment_join_observe(fragments,
                                (timed_fragment_observer_t){.context = rank,
                                                            .begun = on_fragment_begun,
                                                            .finished = on_fragment_finished});
    return rank;
}
