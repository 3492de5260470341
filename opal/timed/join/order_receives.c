/* Follows a rank's tallied receives from their posting to their delivery. */
#include "opal/timed/join/order_state.h"

#include "opal/timed/call_names.h"
#include "opal/timed/tally.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>

/* A matched probe's handle shares a table with the requests' tokens. */
#define HANDLE(token) (UINT64_C(1) << 32 | (token))

/* The words of a posted receive's key. */
enum {
    SOURCE,
    TAG,
    SERIAL,
};

static timed_tree_key_t posted_key(uint32_t comm, int32_t peer, int32_t tag, uint64_t serial)
{
    return (timed_tree_key_t){{[SOURCE] = (uint64_t) comm << 32 | (uint32_t) peer,
                               [TAG] = (uint32_t) tag,
                               [SERIAL] = serial}};
}

timed_order_receive_t *timed_order_earlier(const timed_order_receive_t *receive)
{
    timed_tree_t *posted = &receive->rank->order.posted;

    for (int i = 0; NULL != posted->root && i < timed_envelopes_that_fit(receive->tag); i++) {
        const timed_tree_key_t from
            = posted_key(receive->comm, 0 != (i & 1) ? TIMED_NO_RANK : receive->peer,
                         0 != (i & 2) ? TIMED_NO_TAG : receive->tag, 0);
        timed_order_receive_t *oldest = (void *) timed_tree_find(posted, from, TIMED_TREE_UP);
        /* One that another thread posted meanwhile may have come second, and may never end. */
        if (NULL != oldest && from.words[SOURCE] == oldest->place.key.words[SOURCE]
            && from.words[TAG] == oldest->place.key.words[TAG] && oldest->serial < receive->serial
            && oldest->returned_ns <= receive->order_ns) {
            return oldest;
        }
    }
    return NULL;
}

static void describe_delivery(timed_message_t *row, const timed_order_receive_t *receive)
{
    row->recv_posted_ns = receive->posted_ns;
    row->recv_site_number = 0 == receive->posted_ns ? 0 : receive->site;
    row->delivered_ns = receive->delivered_ns;
    if ('\0' == *row->call) {
        row->call = timed_call_name(receive->cause);
        row->internal = 0 != (receive->flags & TIMED_CALL_IS_INTERNAL);
    }
}

void timed_order_settle(timed_order_receive_t *receive)
{
    timed_messages_rank_t *rank = receive->rank;

    if (receive->is_open || NULL != receive->stream) {
        return;
    }
    timed_open_message_t *message
        = 0 == receive->message_key ? NULL : timed_map_get(&rank->all->open, receive->message_key);
    if (NULL != message) {
        describe_delivery(&message->row, receive);
        message->sides[TIMED_RECEIVER].done = true;
        timed_open_finish_if_whole(rank->all, message);
    } else if (receive->has_no_sender && 0 != receive->delivered_ns) {
        timed_message_t row = {.message = {receive->peer, rank->page->rank, receive->comm},
                               .call = "",
                               .tag = receive->tag,
                               .bytes = receive->bytes,
                               .network = 0 != (receive->flags & TIMED_CALL_IS_REMOTE)};
        describe_delivery(&row, receive);
        timed_open_add_nameless(rank->all, &row, receive->delivered_ns);
    }
    rank->order.receives--;
    free(receive);
}

static uint32_t *slot_of(const timed_order_receive_t *receive)
{
    return &receive->rank->order
                .slots[timed_posted_slot(receive->comm, receive->peer, receive->tag)];
}

static void unpost(timed_order_receive_t *receive)
{
    receive->is_posted = false;
    timed_tree_remove(&receive->rank->order.posted, &receive->place);
    (*slot_of(receive))--;
}

/* No record will say what became of it. */
static void abandon(void *argument)
{
    for (timed_order_receive_t *receive = argument, *older; NULL != receive; receive = older) {
        older = receive->older_probe;
        if (receive->is_posted) {
            unpost(receive);
        }
        receive->is_open = false;
        timed_order_settle(receive);
    }
}

void timed_order_close_receives(timed_messages_rank_t *rank)
{
    timed_map_clear(&rank->order.requests, abandon);
    free(rank->order.slots);
    rank->order.slots = NULL;
}

/* Call it before anything of the rank's is looked up, as it may forget it all. */
static bool make_room(timed_messages_rank_t *rank)
{
    if (rank->order.receives >= rank->all->max_open) {
        rank->all->given_up += rank->order.receives;
        timed_order_lose(rank);
    }
    if (NULL == rank->order.slots
        && NULL == (rank->order.slots = calloc(TIMED_POSTED_SLOTS, sizeof(uint32_t)))) {
        rank->all->error = -ENOMEM;
    }
    return NULL != rank->order.slots;
}

static timed_order_receive_t *new_receive(timed_messages_rank_t *rank, const timed_record_t *record)
{
    timed_order_receive_t *receive = malloc(sizeof(*receive));
    const int64_t begin_ns = TIMED_RECORD_CALL == record->type ? record->call.begin_ns : 0;

    if (NULL == receive) {
        rank->all->error = -ENOMEM;
        return NULL;
    }
    *receive = (timed_order_receive_t){.rank = rank,
                                       .order_ns = begin_ns,
                                       .serial = ++rank->order.serial,
                                       .returned_ns = record->time_ns,
                                       .flags = record->flags
                                                & (TIMED_CALL_IS_REMOTE | TIMED_CALL_IS_INTERNAL),
                                       .posted_ns = begin_ns,
                                       .cause = record->call.cause,
                                       .is_open = true};
    rank->order.receives++;
    return receive;
}

static bool keep(timed_order_receive_t *receive, uint64_t token)
{
    timed_messages_rank_t *rank = receive->rank;

    if (0 != timed_map_put(&rank->order.requests, token, receive)) {
        rank->all->error = -ENOMEM;
        receive->older_probe = NULL;
        abandon(receive);
        return false;
    }
    return true;
}

static bool takes(const timed_record_t *record)
{
    const uint16_t wanted = TIMED_CALL_IS_TALLIED | TIMED_CALL_IS_COMPLETE;
    return wanted == (record->flags & (wanted | TIMED_CALL_HAS_NO_MESSAGE));
}

static void take(timed_order_receive_t *receive, const timed_record_t *record)
{
    const timed_order_rank_t *order = &receive->rank->order;

    receive->comm = record->call.comm;
    receive->peer = record->peer;
    receive->tag = record->call.tag;
    receive->bytes = record->call.bytes;
    receive->count = record->call.found_seq;
    receive->tag_sum = record->call.tag_sum;
    receive->flags |= record->flags & TIMED_CALL_IS_TRUNCATED;
    receive->taken_ns = record->time_ns;
    receive->has_taken = true;
    receive->is_doubtful
        = order->has_lost && 0 != record->rivals
          && (UINT8_MAX == record->rivals || record->rivals > timed_rivals(order->slots, record));
    timed_order_take(receive);
}

static void post(timed_order_receive_t *receive, const timed_record_t *record)
{
    timed_order_rank_t *order = &receive->rank->order;

    order->last_post_ns = receive->order_ns = MAX(receive->order_ns, order->last_post_ns);
    receive->comm = record->call.comm;
    receive->peer = record->peer;
    receive->tag = record->call.tag;
    receive->place.key = posted_key(receive->comm, receive->peer, receive->tag, receive->serial);
    receive->is_posted = true;
    timed_tree_insert(&order->posted, &receive->place);
    (*slot_of(receive))++;
}

/* A blocking receive frees its handle before it returns, and another thread's probe may get it. */
static timed_order_receive_t *take_probe(timed_order_rank_t *order, const timed_record_call_t *call)
{
    timed_order_receive_t *newest = timed_map_take(&order->requests, HANDLE(call->handle));
    timed_order_receive_t **link = &newest;

    while (NULL != *link && NULL != (*link)->older_probe && (*link)->returned_ns > call->begin_ns) {
        link = &(*link)->older_probe;
    }
    timed_order_receive_t *probe = *link;
    if (NULL != probe) {
        *link = probe->older_probe;
        probe->older_probe = NULL;
    }
    if (NULL != newest) {
        (void) timed_map_put(&order->requests, HANDLE(call->handle), newest); /* There is room. */
    }
    return probe;
}

static void add_probe(timed_messages_rank_t *rank, const timed_record_t *record)
{
    timed_order_receive_t *probe = takes(record) ? new_receive(rank, record) : NULL;

    if (NULL != probe) {
        probe->posted_ns = 0;
        probe->older_probe = timed_map_get(&rank->order.requests, HANDLE(record->call.handle));
        if (keep(probe, HANDLE(record->call.handle))) {
            take(probe, record);
        }
    }
}

/* The receive ends with this record. */
static void end(timed_order_receive_t *receive, const timed_record_t *record)
{
    if (receive->is_posted) {
        unpost(receive);
    }
    if (takes(record) && !receive->has_taken) {
        take(receive, record);
    }
    timed_order_retry(&receive->blocked);
    if (0 == (record->flags & (TIMED_CALL_IS_UNTIMED | TIMED_CALL_HAS_NO_MESSAGE))) {
        receive->delivered_ns = record->time_ns;
    }
    receive->is_open = false;
    timed_order_settle(receive);
}

void timed_order_add_receive(timed_messages_rank_t *rank, const timed_record_t *record)
{
    const timed_record_call_t *call = &record->call;
    const bool probed = TIMED_CALL_MRECV == call->call || TIMED_CALL_IMRECV == call->call;

    /* The DONE of the token's last request never came, and it may have taken a message. */
    if (0 != call->request && NULL != timed_map_get(&rank->order.requests, call->request)) {
        timed_order_lose(rank);
    }
    if (!make_room(rank)) {
        return;
    }
    if (TIMED_CALL_MPROBE == call->call || TIMED_CALL_IMPROBE == call->call) {
        add_probe(rank, record);
        return;
    }
    timed_order_receive_t *receive
        = probed ? take_probe(&rank->order, call) : new_receive(rank, record);
    if (NULL == receive) {
        return;
    }
    receive->posted_ns = call->begin_ns;
    receive->site = call->site;
    if (0 == call->request) {
        end(receive, record);
    } else if (keep(receive, call->request) && !probed) {
        post(receive, record);
    }
}

bool timed_order_add_done(timed_messages_rank_t *rank, const timed_record_t *record)
{
    timed_order_receive_t *receive = timed_map_take(&rank->order.requests, record->call.request);

    /* Its CALL may have been lost, and it has taken a message all the same. */
    if (NULL == receive && takes(record) && make_room(rank)) {
        receive = new_receive(rank, record);
    }
    if (NULL != receive) {
        end(receive, record);
    }
    return NULL != receive;
}
