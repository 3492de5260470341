#include "opal/timed/join/order_state.h"

#include "opal/timed/clock.h"
#include "opal/timed/tally.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* A send returns within this of its message's receive, and a receive's record follows its tally. */
#define GRACE_NS TIMED_NS_PER_S

/* Records are out of their tally's order by no more than the threads that are inside MPI. */
#define MAX_HOLES 256

/* What each end keeps while there is no anchor. Counts of 16 bits compare rightly within it. */
#define MAX_UNANCHORED 16384

/* Idle streams are forgotten once there are more than one for this many rows of the limit. */
#define ROWS_PER_STREAM 16

/* The words of a key. Without an anchor, only the last is set. */
enum {
    TAG,
    BYTES = 1,  /* A message's. */
    POSTED = 1, /* A receive's. */
    ORDER,
};

typedef struct timed_order_stream {
    timed_messages_rank_t *ranks[TIMED_SIDES];
    LIST_ENTRY(timed_order_stream) in_rank[TIMED_SIDES];
    timed_tree_t messages; /* Those that no receive has been given. */
    timed_tree_t receives; /* Those that have taken a message, and have not been given it. */
    size_t message_count;
    size_t receive_count;
    uint64_t arrivals; /* Orders the receives while there is no anchor. */

    /* Sends and receives are numbered from ORIGIN, so that the numbers cannot wrap. */
    uint64_t first_sent; /* The anchor's message. */
    uint64_t last_sent;
    uint64_t *holes; /* The sends before `last_sent` that have no record yet, in order. */
    uint32_t hole_count;
    uint32_t unrecorded; /* Likewise, how many receives. */
    int64_t unrecorded_since_ns;
    uint64_t first_taken;
    uint64_t last_taken;
    struct timed_blocked_list blocked; /* The receives that wait for either. */

    /* A receive that was posted by then may hold the place of one that was discarded. */
    int64_t discarded_ns;
    bool is_anchored;
    bool has_overflowed;
} stream_t;

#define ORIGIN (UINT64_C(1) << 62)

static timed_open_message_t *message_at(timed_tree_node_t *node)
{
    return NULL == node ? NULL
                        : (void *) ((char *) node - offsetof(timed_open_message_t, in_backlog));
}

static void *first_of(timed_tree_t *tree)
{
    return timed_tree_find(tree, (timed_tree_key_t){{0}}, TIMED_TREE_UP);
}

static timed_messages_t *all_of(const stream_t *stream)
{
    return stream->ranks[TIMED_SENDER]->all;
}

static void insert_message(stream_t *stream, timed_open_message_t *message, timed_tree_key_t key)
{
    message->stream = stream;
    message->in_backlog.key = key;
    timed_tree_insert(&stream->messages, &message->in_backlog);
    stream->message_count++;
}

static void remove_message(stream_t *stream, timed_open_message_t *message)
{
    timed_tree_remove(&stream->messages, &message->in_backlog);
    stream->message_count--;
    message->stream = NULL;
}

static void leave_unpaired(timed_messages_t *all, timed_open_message_t *message)
{
    message->sides[TIMED_RECEIVER].done = true;
    timed_open_finish_if_whole(all, message);
}

static void discard_message(stream_t *stream, timed_open_message_t *message)
{
    remove_message(stream, message);
    all_of(stream)->given_up += stream->has_overflowed;
    leave_unpaired(all_of(stream), message);
}

static int64_t after_grace(int64_t from_ns)
{
    return from_ns > INT64_MAX - GRACE_NS ? INT64_MAX : from_ns + GRACE_NS;
}

static void insert_receive(stream_t *stream, timed_order_receive_t *receive, timed_tree_key_t key)
{
    receive->stream = stream;
    receive->place.key = key;
    receive->due_ns = after_grace(receive->taken_ns);
    timed_tree_insert(&stream->receives, &receive->place);
    TAILQ_INSERT_TAIL(&all_of(stream)->order.waiting, receive, in_waiting);
    stream->receive_count++;
}

static void unblock(timed_order_receive_t *receive)
{
    if (NULL != receive->in_blocked.le_prev) {
        LIST_REMOVE(receive, in_blocked);
        receive->in_blocked.le_prev = NULL;
    }
}

static void remove_receive(stream_t *stream, timed_order_receive_t *receive)
{
    unblock(receive);
    timed_tree_remove(&stream->receives, &receive->place);
    TAILQ_REMOVE(&all_of(stream)->order.waiting, receive, in_waiting);
    stream->receive_count--;
    receive->stream = NULL;
}

static void discard_receive(stream_t *stream, timed_order_receive_t *receive)
{
    if (NULL != receive->stream) {
        remove_receive(stream, receive);
    }
    stream->discarded_ns = MAX(stream->discarded_ns, receive->order_ns);
    timed_order_settle(receive);
}

static void lose_anchor(stream_t *stream)
{
    while (NULL != stream->receives.root) {
        discard_receive(stream, (timed_order_receive_t *) stream->receives.root);
    }
    while (NULL != stream->messages.root) {
        discard_message(stream, message_at(stream->messages.root));
    }
    stream->is_anchored = false;
    stream->hole_count = stream->unrecorded = 0;
}

/* Of one tag, and of one size unless `bytes` is NULL. */
static timed_open_message_t *oldest_message(stream_t *stream, int32_t tag, const uint64_t *bytes)
{
    timed_tree_key_t from = {{[TAG] = (uint32_t) tag, [BYTES] = NULL == bytes ? 0 : *bytes}};
    timed_tree_node_t *best = NULL;

    for (timed_tree_node_t *node;
         NULL != (node = timed_tree_find(&stream->messages, from, TIMED_TREE_UP))
         && from.words[TAG] == node->key.words[TAG];) {
        if (NULL != bytes) {
            return *bytes == node->key.words[BYTES] ? message_at(node) : NULL;
        }
        best = NULL == best || node->key.words[ORDER] < best->key.words[ORDER] ? node : best;
        if (0 == (from.words[BYTES] = node->key.words[BYTES] + 1)) {
            break;
        }
    }
    return message_at(best);
}

static timed_order_receive_t *first_receive(stream_t *stream, int32_t tag)
{
    timed_order_receive_t *receive = (void *) timed_tree_find(
        &stream->receives, (timed_tree_key_t){{[TAG] = (uint32_t) tag}}, TIMED_TREE_UP);
    return NULL != receive && tag == receive->tag ? receive : NULL;
}

/* Whether the sender has gone on for so long that the receive's own send must have a record. */
static bool is_overdue(const timed_order_receive_t *receive)
{
    const timed_messages_rank_t *sender = receive->stream->ranks[TIMED_SENDER];
    return sender->ended || sender->order.latest_ns > after_grace(receive->taken_ns);
}

/*
 * Pairs the receives of a tag, as far as it can. Threads' calls that overlap have no order that we
 * could know, so a receive's size must fit too.
 */
static void pair(stream_t *stream, int32_t tag)
{
    for (timed_order_receive_t *receive; NULL != (receive = first_receive(stream, tag));) {
        const bool is_sure = !receive->is_doubtful && receive->order_ns > stream->discarded_ns;
        const bool has_size = is_sure && 0 == (receive->flags & TIMED_CALL_IS_TRUNCATED);
        timed_order_receive_t *earlier = timed_order_earlier(receive);

        unblock(receive);
        if (NULL != earlier) {
            LIST_INSERT_HEAD(&earlier->blocked, receive, in_blocked);
            return;
        }
        timed_open_message_t *message
            = oldest_message(stream, tag, has_size ? &receive->bytes : NULL);
        if (NULL == message) {
            return;
        }
        if (0 != stream->unrecorded
            || (0 != stream->hole_count && stream->holes[0] < message->in_backlog.key.words[ORDER]
                && !is_overdue(receive))) {
            LIST_INSERT_HEAD(&stream->blocked, receive, in_blocked);
            return;
        }
        remove_message(stream, message);
        remove_receive(stream, receive);
        if (is_sure) {
            receive->message_key = timed_message_key(&message->row.message);
            timed_open_mark_seen(all_of(stream), message, TIMED_RECEIVER);
        } else {
            all_of(stream)->given_up += stream->has_overflowed;
            leave_unpaired(all_of(stream), message);
        }
        timed_order_settle(receive);
    }
}

void timed_order_retry(struct timed_blocked_list *blocked)
{
    struct timed_blocked_list former = *blocked;

    if (LIST_EMPTY(blocked)) {
        return;
    }
    /* Some may go back into the same list. */
    LIST_FIRST(&former)->in_blocked.le_prev = &LIST_FIRST(&former);
    LIST_INIT(blocked);
    for (timed_order_receive_t *receive; NULL != (receive = LIST_FIRST(&former));) {
        unblock(receive);
        pair(receive->stream, receive->tag);
    }
}

static uint64_t sent_order(const stream_t *stream, uint32_t seq)
{
    return stream->last_sent + (uint64_t) (int64_t) (int32_t) (seq - (uint32_t) stream->last_sent);
}

/* Notes that a send has its record. Returns false if that makes no sense. */
static bool note_sent(stream_t *stream, uint64_t order)
{
    if (order <= stream->last_sent) {
        uint32_t i = 0;
        while (i < stream->hole_count && order != stream->holes[i]) {
            i++;
        }
        if (i == stream->hole_count) {
            return false;
        }
        memmove(&stream->holes[i], &stream->holes[i + 1],
                (--stream->hole_count - i) * sizeof(*stream->holes));
        return true;
    }
    const uint64_t holes = order - stream->last_sent - 1;
    if (0 != holes
        && (holes > MAX_HOLES - stream->hole_count
            || (NULL == stream->holes
                && NULL == (stream->holes = calloc(MAX_HOLES, sizeof(*stream->holes)))))) {
        return false;
    }
    while (++stream->last_sent < order) {
        stream->holes[stream->hole_count++] = stream->last_sent;
    }
    return true;
}

static void admit_unanchored(stream_t *stream, timed_open_message_t *message)
{
    const uint64_t order = 0 == stream->message_count
                               ? ORIGIN + message->row.message.seq
                               : sent_order(stream, message->row.message.seq);
    const timed_tree_key_t key = {{[ORDER] = order}};
    const timed_tree_node_t *same = timed_tree_find(&stream->messages, key, TIMED_TREE_UP);

    if (NULL != same && order == same->key.words[ORDER]) {
        leave_unpaired(all_of(stream), message);
        return;
    }
    stream->last_sent = order;
    insert_message(stream, message, key);
    if (stream->message_count > MAX_UNANCHORED) {
        discard_message(stream, message_at(first_of(&stream->messages)));
    }
}

/* The message is NULL if the send failed. */
static void admit_message(stream_t *stream, uint32_t seq, timed_open_message_t *message)
{
    const uint64_t order = sent_order(stream, seq);
    const bool is_earlier = stream->is_anchored && order < stream->first_sent;
    const uint32_t holes = stream->hole_count;

    if (stream->is_anchored && !is_earlier && !note_sent(stream, order)) {
        lose_anchor(stream);
    }
    if (NULL != message && is_earlier) {
        leave_unpaired(all_of(stream), message);
    } else if (NULL != message && !stream->is_anchored) {
        admit_unanchored(stream, message);
    } else if (NULL != message) {
        const timed_message_t *row = &message->row;
        insert_message(stream, message,
                       (timed_tree_key_t){
                           {[TAG] = (uint32_t) row->tag, [BYTES] = row->bytes, [ORDER] = order}});
        pair(stream, row->tag);
    }
    if (stream->hole_count < holes) {
        timed_order_retry(&stream->blocked);
    }
}

/* Notes that a receive has its record. Returns false if that makes no sense. */
static bool note_taken(stream_t *stream, uint64_t order)
{
    if (order <= stream->last_taken) {
        return 0 != stream->unrecorded--;
    }
    stream->unrecorded += (uint32_t) (order - stream->last_taken - 1);
    stream->last_taken = order;
    return stream->unrecorded <= MAX_HOLES;
}

static void admit_receive(stream_t *stream, timed_order_receive_t *receive)
{
    const uint64_t order
        = stream->last_taken
          + (uint64_t) (int64_t) (int16_t) (receive->count - (uint16_t) stream->last_taken);
    const uint32_t unrecorded = stream->unrecorded;

    if (stream->is_anchored && order < stream->first_taken) {
        discard_receive(stream, receive);
        return;
    }
    if (stream->is_anchored && !note_taken(stream, order)) {
        lose_anchor(stream);
    }
    if (!stream->is_anchored) {
        insert_receive(stream, receive, (timed_tree_key_t){{[ORDER] = stream->arrivals++}});
        if (stream->receive_count > MAX_UNANCHORED) {
            discard_receive(stream, first_of(&stream->receives));
        }
        return;
    }
    if (0 == unrecorded) {
        stream->unrecorded_since_ns = receive->taken_ns;
    }
    insert_receive(stream, receive,
                   (timed_tree_key_t){{[TAG] = (uint32_t) receive->tag,
                                       [POSTED] = (uint64_t) receive->order_ns,
                                       [ORDER] = receive->serial}});
    pair(stream, receive->tag);
    if (0 != unrecorded && 0 == stream->unrecorded) {
        timed_order_retry(&stream->blocked);
    }
}

/* The oldest message and the oldest receive come next at their ends. Admits all anew from there. */
static void anchor(stream_t *stream, uint64_t first_sent, uint16_t first_taken)
{
    timed_tree_t messages = stream->messages;
    timed_tree_t receives = stream->receives;

    stream->messages = stream->receives = (timed_tree_t){0};
    stream->message_count = stream->receive_count = 0;
    stream->is_anchored = true;
    stream->first_sent = first_sent;
    stream->last_sent = first_sent - 1;
    stream->first_taken = ORIGIN + first_taken;
    stream->last_taken = stream->first_taken - 1;
    /* Nothing is paired until the messages come, so each receive finds the earlier ones there. */
    for (timed_order_receive_t *receive; NULL != (receive = first_of(&receives));) {
        timed_tree_remove(&receives, &receive->place);
        TAILQ_REMOVE(&all_of(stream)->order.waiting, receive, in_waiting);
        receive->stream = NULL;
        admit_receive(stream, receive);
    }
    for (timed_open_message_t *message; NULL != (message = message_at(first_of(&messages)));) {
        timed_tree_remove(&messages, &message->in_backlog);
        message->stream = NULL;
        admit_message(stream, message->row.message.seq, message);
    }
}

static uint32_t sum_before(uint32_t tag_sum, int32_t tag)
{
    return tag_sum - (uint32_t) (timed_tally_step(tag) >> 32);
}

/* Walks both ends by their counts, until their tallies agree. */
static void seek_anchor(stream_t *stream)
{
    while (!stream->is_anchored && 0 != stream->message_count && 0 != stream->receive_count) {
        timed_open_message_t *message = message_at(first_of(&stream->messages));
        timed_order_receive_t *receive = first_of(&stream->receives);
        const int ahead = (int16_t) (message->row.message.seq - receive->count);
        /* Sends that were numbered after one that spans the loss may be lost. */
        const bool spans_loss = message->row.issued_ns < stream->ranks[TIMED_SENDER]->lost_until_ns;

        if (ahead > 0) {
            discard_receive(stream, receive);
        } else if (ahead < 0 || spans_loss
                   || sum_before(message->tag_sum, message->row.tag)
                          != sum_before(receive->tag_sum, receive->tag)) {
            discard_message(stream, message);
        } else {
            anchor(stream, message->in_backlog.key.words[ORDER], receive->count);
            return;
        }
    }
}

/* Lets go of what waits for a rank that has ended. */
static void wind_up(stream_t *stream)
{
    if (stream->ranks[TIMED_RECEIVER]->ended
        && (0 == stream->receive_count || stream->ranks[TIMED_SENDER]->ended)) {
        stream->has_overflowed = false;
        lose_anchor(stream);
    }
}

static void free_stream(void *argument)
{
    stream_t *stream = argument;

    for (int index = 0; index < TIMED_SIDES; index++) {
        LIST_REMOVE(stream, in_rank[index]);
    }
    free(stream->holes);
    free(stream);
}

/* An idle stream's tallies agree, so its next message and receive anchor it again. */
static void forget_idle_streams(timed_messages_t *all)
{
    timed_map_t kept = {0};
    timed_map_t *streams = &all->order.streams;

    for (size_t i = 0; i < streams->capacity; i++) {
        stream_t *stream = streams->entries[i].value;
        if (NULL == stream) {
            continue;
        }
        if (0 != stream->message_count + stream->receive_count) {
            if (0 == timed_map_put(&kept, streams->entries[i].key, stream)) {
                continue;
            }
            all->error = -ENOMEM;
            lose_anchor(stream);
        }
        timed_order_rank_t *receiver = &stream->ranks[TIMED_RECEIVER]->order;
        receiver->discarded_ns = MAX(receiver->discarded_ns, stream->discarded_ns);
        free_stream(stream);
    }
    timed_map_clear(streams, NULL);
    *streams = kept;
    all->order.kept_streams = kept.count;
    all->order.has_forgotten = true;
}

/* Returns NULL if the records of either end are not being read, or if there is no memory. */
static stream_t *stream_of(timed_messages_t *all, timed_message_id_t id)
{
    const uint64_t key = timed_message_key(&id);
    stream_t *stream = timed_map_get(&all->order.streams, key);
    if (NULL != stream) {
        return stream;
    }
    timed_messages_rank_t *sender = timed_map_get(&all->ranks, (uint32_t) id.sender);
    timed_messages_rank_t *receiver = timed_map_get(&all->ranks, (uint32_t) id.receiver);
    if (NULL == sender || NULL == receiver) {
        return NULL;
    }
    if (all->order.streams.count > 2 * all->order.kept_streams + all->max_open / ROWS_PER_STREAM) {
        forget_idle_streams(all);
    }
    if (NULL == (stream = malloc(sizeof(*stream)))
        || 0 != timed_map_put(&all->order.streams, key, stream)) {
        free(stream);
        all->error = -ENOMEM;
        return NULL;
    }
    const bool is_whole
        = !all->order.has_forgotten && !sender->order.has_lost && !receiver->order.has_lost;
    *stream
        = (stream_t){.ranks = {sender, receiver},
                     .first_sent = ORIGIN + 1,
                     .last_sent = ORIGIN,
                     .first_taken = ORIGIN + 1,
                     .last_taken = ORIGIN,
                     .discarded_ns = MAX(receiver->order.discarded_ns,
                                         sender->order.has_lost ? receiver->order.unread_ns : 0),
                     .is_anchored = is_whole};
    for (int index = 0; index < TIMED_SIDES; index++) {
        LIST_INSERT_HEAD(&stream->ranks[index]->order.streams[index], stream, in_rank[index]);
    }
    return stream;
}

void timed_order_add_send(timed_messages_rank_t *rank, const timed_record_t *record,
                          timed_open_message_t *message)
{
    const bool failed = 0 != (record->flags & TIMED_CALL_HAS_NO_MESSAGE);
    stream_t *stream = stream_of(
        rank->all, (timed_message_id_t){rank->page->rank, record->peer, record->call.comm, 0});

    rank->order.last_send_ns = MAX(rank->order.last_send_ns, record->call.begin_ns);
    rank->all->order.has_missed_peer |= NULL == stream;
    if (NULL != message && (NULL == stream || failed)) {
        leave_unpaired(rank->all, message);
    }
    if (NULL == stream) {
        return;
    }
    if (failed) {
        admit_message(stream, record->call.seq, NULL);
    } else if (NULL == message) {
        lose_anchor(stream);
    } else {
        message->tag_sum = record->call.tag_sum;
        admit_message(stream, record->call.seq, message);
        seek_anchor(stream);
    }
    wind_up(stream);
}

void timed_order_take(timed_order_receive_t *receive)
{
    timed_messages_rank_t *rank = receive->rank;
    stream_t *stream = stream_of(
        rank->all, (timed_message_id_t){receive->peer, rank->page->rank, receive->comm, 0});

    if (NULL == stream) {
        rank->all->order.has_missed_peer = receive->has_no_sender = true;
        rank->order.unread_ns = MAX(rank->order.unread_ns, receive->order_ns);
        return;
    }
    admit_receive(stream, receive);
    seek_anchor(stream);
}

/* Whether what the receive waits for can no longer come. */
static bool is_hopeless(timed_order_receive_t *receive)
{
    stream_t *stream = receive->stream;

    if (0 != stream->unrecorded) {
        return receive->rank->order.latest_ns > after_grace(receive->taken_ns)
               && stream->unrecorded_since_ns <= receive->taken_ns;
    }
    /* While more have been taken than sent, the sender's records lag, whatever its clock says. */
    return receive == first_receive(stream, receive->tag) && NULL == receive->in_blocked.le_prev
           && is_overdue(receive)
           && (stream->ranks[TIMED_SENDER]->ended
               || stream->last_sent + stream->first_taken
                      >= stream->last_taken + stream->first_sent);
}

void timed_order_expire(timed_messages_t *all, int64_t now_ns)
{
    struct timed_receive_list *waiting = &all->order.waiting;

    for (timed_order_receive_t *receive;
         NULL != (receive = TAILQ_FIRST(waiting)) && receive->due_ns < now_ns;) {
        stream_t *stream = receive->stream;
        if (!stream->is_anchored) {
            discard_receive(stream, receive);
        } else if (is_hopeless(receive)) {
            lose_anchor(stream);
        } else {
            receive->due_ns = after_grace(now_ns);
            TAILQ_REMOVE(waiting, receive, in_waiting);
            TAILQ_INSERT_TAIL(waiting, receive, in_waiting);
            pair(stream, receive->tag);
        }
        wind_up(stream);
    }
}

static void for_each_stream(timed_messages_rank_t *rank, void (*visit)(stream_t *))
{
    stream_t *stream;

    for (int index = 0; index < TIMED_SIDES; index++) {
        LIST_FOREACH (stream, &rank->order.streams[index], in_rank[index]) {
            visit(stream);
        }
    }
}

static void retry_and_wind_up(stream_t *stream)
{
    timed_order_retry(&stream->blocked);
    wind_up(stream);
}

void timed_order_lose(timed_messages_rank_t *rank)
{
    rank->order.has_lost = true;
    for_each_stream(rank, lose_anchor);
    timed_order_close_receives(rank);
}

void timed_order_end(timed_messages_rank_t *rank)
{
    const timed_map_t *requests = &rank->order.requests;

    /* What these took is not known, and so neither is the place of the receives behind them. */
    for (size_t i = 0; i < requests->capacity; i++) {
        timed_order_receive_t *open = requests->entries[i].value;
        while (NULL != open && !LIST_EMPTY(&open->blocked)) {
            lose_anchor(LIST_FIRST(&open->blocked)->stream);
        }
    }
    timed_order_close_receives(rank);
    for_each_stream(rank, retry_and_wind_up);
}

void timed_order_give_up(timed_open_message_t *message)
{
    stream_t *stream = message->stream;

    stream->has_overflowed = true;
    remove_message(stream, message);
    lose_anchor(stream);
}

void timed_order_doubt(timed_open_message_t *message)
{
    stream_t *stream = message->stream;

    while (!stream->is_anchored && NULL != message->stream) {
        discard_message(stream, message_at(first_of(&stream->messages)));
    }
}

void timed_order_clear(timed_order_t *order)
{
    timed_map_clear(&order->streams, free_stream);
}
