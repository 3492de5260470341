/* What calls say of their message: when it was issued, completed, asked for and delivered. */
#include "opal/timed/join/open_messages.h"

#include "opal/timed/call_names.h"

#include <errno.h>
#include <stdlib.h>

/* A rank may have a send and a receive for each message. */
#define REQUESTS_PER_ROW 2

/* A matched probe's handle shares a table with the requests' tokens. */
#define HANDLE(token) (UINT64_C(1) << 32 | (token))

/* A nonblocking call, or a matched probe, that has yet to be finished. */
typedef struct {
    int64_t begin_ns;
    uint64_t message_key; /* 0 for a receive whose message is not known yet. */
    uint16_t site;
    uint8_t cause;
    bool sends;
    bool internal;
} request_t;

static timed_open_message_t *message_of(const timed_messages_rank_t *rank, const request_t *request)
{
    return NULL == request ? NULL : timed_map_get(&rank->all->open, request->message_key);
}

static void side_done(timed_messages_t *all, timed_open_message_t *message, int index)
{
    if (NULL != message) {
        message->sides[index].done = true;
        timed_open_finish_if_whole(all, message);
    }
}

static void open_request(timed_messages_rank_t *rank, uint64_t token, request_t request)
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

static void describe_send(timed_message_t *row, const timed_record_t *record)
{
    const timed_record_call_t *call = &record->call;

    row->issued_ns = call->begin_ns;
    row->call = timed_call_name(0 != call->cause ? call->cause : call->call);
    row->site_number = call->site;
    row->collective = call->tag < TIMED_NO_TAG;
    row->internal = 0 != (record->flags & TIMED_CALL_IS_INTERNAL);
    row->tag = call->tag;
    row->bytes = call->bytes;
    if (0 != (record->flags & TIMED_CALL_IS_COMPLETE)) {
        row->complete_ns = record->time_ns;
    }
}

/* Such a send opens its message, whether or not any fragment names it. */
static __attribute__((noinline)) void add_tallied_send(timed_messages_rank_t *rank,
                                                       const timed_record_t *record)
{
    const timed_record_call_t *call = &record->call;
    const timed_message_id_t id = {rank->page->rank, record->peer, call->comm, call->seq};
    timed_open_message_t *message = 0 != (record->flags & TIMED_CALL_HAS_NO_MESSAGE)
                                        ? timed_map_get(&rank->all->open, timed_message_key(&id))
                                        : timed_open_get_or_add(rank->all, &id, call->begin_ns);

    /* Only a damaged record repeats a number, or has one of ob1's. */
    if (NULL != message
        && (0 != message->row.issued_ns || NULL != message->stream
            || (!message->row.by_order && 0 != message->row.protocol))) {
        message = NULL;
    }
    if (NULL != message) {
        timed_message_t *row = &message->row;
        describe_send(row, record);
        row->by_order = true;
        /* A persistent send does not show its mode. */
        message->may_be_buffered
            = TIMED_CALL_BSEND == call->call || TIMED_CALL_IBSEND == call->call
              || (TIMED_CALL_START_SEND == call->call && 0 == call->cause && 0 != row->started_ns);
        row->protocol = id.sender == id.receiver ? TIMED_PROTOCOL_SELF : row->protocol;
        if (0 == row->started_ns) {
            row->network = 0 != (record->flags & TIMED_CALL_IS_REMOTE);
        }
        timed_open_mark_seen(rank->all, message, TIMED_SENDER);
        message->sides[TIMED_SENDER].done = 0 == call->request;
    }
    timed_order_add_send(rank, record, message);
    if (NULL != message && 0 != call->request) {
        open_request(rank, call->request,
                     (request_t){.message_key = timed_message_key(&id), .sends = true});
    }
}

static void add_send(timed_messages_rank_t *rank, const timed_record_t *record)
{
    const timed_record_call_t *call = &record->call;
    const timed_message_id_t id = {rank->page->rank, record->peer, call->comm, call->seq};
    const bool over = 0 == call->request;

    /* A send that is over has had its first fragment. If that was lost, the row may be out. */
    timed_open_message_t *message = over || 0 == id.seq
                                        ? timed_map_get(&rank->all->open, timed_message_key(&id))
                                        : timed_open_get_or_add(rank->all, &id, call->begin_ns);
    if (NULL == message || message->row.by_order) {
        return;
    }
    describe_send(&message->row, record);
    if (over) {
        side_done(rank->all, message, TIMED_SENDER);
    } else {
        open_request(rank, call->request,
                     (request_t){.message_key = timed_message_key(&id), .sends = true});
    }
}

/* Returns the message that a receive or a matched probe took, if that can be told. */
static timed_open_message_t *match_receive(timed_messages_rank_t *rank,
                                           const timed_record_t *record)
{
    timed_open_message_t *message;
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

static void deliver(timed_messages_rank_t *rank, timed_open_message_t *message,
                    const request_t *receive, int64_t now_ns)
{
    if (NULL == message) {
        return;
    }
    message->row.recv_posted_ns = receive->begin_ns;
    message->row.recv_site_number = receive->site;
    message->row.delivered_ns = now_ns;
    if ('\0' == *message->row.call) {
        message->row.call = timed_call_name(receive->cause);
        message->row.internal = receive->internal;
    }
    side_done(rank->all, message, TIMED_RECEIVER);
}

static void add_receive(timed_messages_rank_t *rank, const timed_record_t *record)
{
    const timed_record_call_t *call = &record->call;
    const bool probed = TIMED_CALL_MRECV == call->call || TIMED_CALL_IMRECV == call->call;
    request_t receive = {.begin_ns = call->begin_ns,
                         .site = call->site,
                         .cause = call->cause,
                         .internal = 0 != (record->flags & TIMED_CALL_IS_INTERNAL)};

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
        deliver(rank, probed ? message_of(rank, &receive) : match_receive(rank, record), &receive,
                record->time_ns);
    }
}

void timed_messages_add_call(timed_messages_rank_t *rank, const timed_record_t *record)
{
    const timed_role_t role = timed_call_role(record->call.call);
    const bool is_tallied = 0 != (record->flags & TIMED_CALL_IS_TALLIED);
    const bool receives = TIMED_ROLE_RECV == role || TIMED_ROLE_RECV_START == role;
    const bool matches
        = TIMED_CALL_MPROBE == record->call.call || TIMED_CALL_IMPROBE == record->call.call;

    /* It never reached the PML. */
    if (TIMED_CALL_HAS_NO_MESSAGE == record->flags && TIMED_NO_RANK == record->peer
        && 0 == record->call.handle) {
        return;
    }
    if (TIMED_ROLE_SEND == role || TIMED_ROLE_SEND_START == role) {
        if (is_tallied) {
            add_tallied_send(rank, record);
        } else {
            add_send(rank, record);
        }
    } else if ((receives || matches) && (is_tallied || NULL != rank->order.slots)) {
        timed_order_add_receive(rank, record);
    } else if (receives) {
        add_receive(rank, record);
    } else if (matches) {
        const timed_open_message_t *message = match_receive(rank, record);
        if (NULL != message) {
            open_request(rank, HANDLE(record->call.handle),
                         (request_t){.message_key = timed_message_key(&message->row.message)});
        }
    }
}

void timed_messages_add_done(timed_messages_rank_t *rank, const timed_record_t *record)
{
    if ((NULL != rank->order.slots || 0 != (record->flags & TIMED_CALL_IS_TALLIED))
        && timed_order_add_done(rank, record)) {
        return;
    }
    request_t *request = timed_map_take(&rank->requests, record->call.request);
    timed_open_message_t *message = message_of(rank, request);
    const int64_t done_ns = 0 != (record->flags & TIMED_CALL_IS_UNTIMED) ? 0 : record->time_ns;

    if (NULL != request && request->sends) {
        if (NULL != message && 0 == (record->flags & TIMED_CALL_HAS_NO_MESSAGE)) {
            message->row.complete_ns = done_ns;
        }
        side_done(rank->all, message, TIMED_SENDER);
    } else if (0 != record->call.backlog) {
        /* Its CALL may have been lost, and it has taken a message all the same. */
        deliver(rank, match_receive(rank, record), NULL == request ? &(request_t){0} : request,
                done_ns);
    } else if (NULL != request) {
        deliver(rank, message, request, done_ns);
    }
    free(request);
}

/* Only the call knows the tag and the size. Its number is known if a fragment has named it. */
static void add_unreturned_by_order(timed_messages_rank_t *rank, const timed_call_t *call)
{
    timed_message_t nameless
        = {.message = {rank->page->rank, call->peer, call->comm_id}, .network = call->remote};
    timed_message_t *row = &nameless;
    timed_open_message_t *message;

    TAILQ_FOREACH (message, &rank->sides[TIMED_SENDER], sides[TIMED_SENDER].in_rank) {
        if (0 == message->row.issued_ns && message->row.started_ns >= call->begin_ns
            && message->row.message.comm == call->comm_id
            && message->row.message.receiver == call->peer) {
            /* Of several threads' fragments, any could be its own. */
            if (row != &nameless) {
                row = &nameless;
                break;
            }
            row = &message->row;
        }
    }
    row->call = call->call;
    row->site_number = call->site_number;
    row->issued_ns = call->begin_ns;
    row->tag = call->tag;
    row->bytes = call->bytes;
    /* The page may be older than the records, one of which would then be this call's. */
    if (row == &nameless && call->begin_ns > rank->order.last_send_ns) {
        timed_open_add_nameless(rank->all, row, call->begin_ns);
    }
}

void timed_messages_add_unreturned(timed_messages_rank_t *rank, const timed_call_t *call)
{
    const bool collective = TIMED_ROLE_COLLECTIVE == call->role;
    timed_open_message_t *message;

    if (!collective && TIMED_ROLE_SEND != call->role) {
        return;
    }
    if (!timed_status_shows_arrivals(rank->page)) {
        if (!collective) {
            add_unreturned_by_order(rank, call);
        }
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
            row->site_number = call->site_number;
        } else if (!collective && row->message.receiver == call->peer && row->tag == call->tag
                   && row->bytes == call->bytes) {
            row->call = call->call;
            row->site_number = call->site_number;
            row->issued_ns = call->begin_ns;
            return;
        }
    }
}
