#include "opal/timed/join/open_messages.h"

#include "opal/timed/clock.h"

#include <errno.h>
#include <stdlib.h>

/* How long after a rank's lost records we still wait for a message that may not be among them. */
#define LOSS_GRACE_NS TIMED_NS_PER_S

/* ob1 completes a send as it handles the last fragment, so a DONE this late will never come. */
#define DONE_GRACE_NS TIMED_NS_PER_S

/* In place of the instant at which that wait began, until the sender's next call gives one. */
#define UNDATED (-1)

/* Sequence numbers wrap, so only this many before one that was given up are taken to be older. */
#define GIVEN_UP_SPAN (UINT32_C(1) << 30)

/* Each rank's clock is within a microsecond of its host's. */
#define RANK_SKEW_NS 2000

static bool all_bytes_moved(const timed_open_message_t *message)
{
    return message->moved_bytes >= message->row.bytes;
}

static struct timed_message_list *list_of(const timed_side_t *side, int index)
{
    return side->maybe_lost ? &side->rank->maybe_lost[index] : &side->rank->sides[index];
}

static void set_maybe_lost(timed_open_message_t *message, int index, bool maybe_lost)
{
    timed_side_t *side = &message->sides[index];

    TAILQ_REMOVE(list_of(side, index), message, sides[index].in_rank);
    side->maybe_lost = maybe_lost;
    TAILQ_INSERT_TAIL(list_of(side, index), message, sides[index].in_rank);
}

static void leave_maybe_lost(timed_messages_t *all, timed_open_message_t *message)
{
    if (0 != message->maybe_lost_until_ns) {
        TAILQ_REMOVE(&all->maybe_lost, message, in_maybe_lost);
        message->maybe_lost_until_ns = 0;
    }
}

void timed_open_leave_awaiting_done(timed_open_message_t *message)
{
    if (0 != message->awaiting_done_since_ns) {
        TAILQ_REMOVE(&message->sides[TIMED_SENDER].rank->awaiting_done, message, in_awaiting_done);
        message->awaiting_done_since_ns = 0;
    }
}

static void close_side(timed_open_message_t *message, int index)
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
        timed_open_leave_awaiting_done(message);
    }
    TAILQ_REMOVE(list_of(side, index), message, sides[index].in_rank);
    side->maybe_lost = false;
    side->rank = NULL;
}

static int64_t first_seen_ns(const timed_message_t *row)
{
    return row->by_order && 0 == row->arrived_ns ? row->delivered_ns : row->arrived_ns;
}

/* Skewed clocks can put the arrival before the start. Then all the receiver's instants move. */
static void undo_skew(timed_message_t *row, uint64_t most_ns)
{
    const int64_t sent_ns
        = row->by_order && 0 == row->started_ns ? row->issued_ns : row->started_ns;
    const int64_t seen_ns = first_seen_ns(row);
    const uint64_t skew_ns = (uint64_t) sent_ns - (uint64_t) seen_ns;
    int64_t *instants[] = {&row->arrived_ns, &row->recv_posted_ns, &row->delivered_ns};

    if (0 == seen_ns || skew_ns > most_ns) {
        return;
    }
    for (size_t i = 0; i < sizeof(instants) / sizeof(instants[0]); i++) {
        *instants[i] = 0 == *instants[i] ? 0 : (int64_t) ((uint64_t) *instants[i] + skew_ns);
    }
}

/* It has many callers, and a copy in each would take the compiler minutes. */
__attribute__((noinline, flatten)) void timed_open_finish(timed_messages_t *all,
                                                          timed_open_message_t *message)
{
    timed_message_t *row = &message->row;

    for (int index = 0; index < TIMED_SIDES; index++) {
        /* What an unseen end posted is known from what arrived at the other. */
        row->fragments += message->sides[index].seen ? message->sides[index].posts
                                                     : message->sides[1 - index].arrivals;
        close_side(message, index);
    }
    /* The receiver counts what arrives. Only the sender knows that its sends left in that order. */
    if (row->by_order && 0 == row->started_ns) {
        row->arrived_ns = 0;
        row->fragments = 0;
        row->protocol
            = TIMED_PROTOCOL_SELF == row->protocol ? row->protocol : TIMED_PROTOCOL_UNKNOWN;
        message->wire_missing = true;
    }
    if (message->wire_missing || 0 != message->open_fragments || !all_bytes_moved(message)) {
        row->wire_ns = 0;
        row->wire_source = TIMED_WIRE_NONE;
    }
    undo_skew(row, RANK_SKEW_NS + 2 * all->clock_error_ns);
    /* Bytes that have been received have left, whatever a late stamp says. */
    const int64_t there_ns
        = TIMED_PROTOCOL_EAGER == row->protocol && (!row->by_order || row->fragments <= 1)
              ? first_seen_ns(row)
              : row->delivered_ns;
    if (0 != there_ns && row->started_ns <= there_ns && there_ns < row->wire_ns) {
        row->wire_ns = there_ns;
        row->wire_source = TIMED_WIRE_BOUND;
    }
    row->unexpected = 0 == row->arrived_ns || 0 == row->recv_posted_ns
                          ? -1
                          : row->arrived_ns < row->recv_posted_ns;
    /* Only its send call has such a message's tag and size. */
    message->is_early = message->is_early || (row->by_order && 0 == row->issued_ns);
    leave_maybe_lost(all, message);
    TAILQ_REMOVE(&all->by_age, message, by_age);
    timed_map_take(&all->open, timed_message_key(&row->message));
    timed_queue_finish(&all->queue, &message->queued);
}

/* Whether the sender has had every fragment that its request can wait for. */
static bool has_all_replies(const timed_open_message_t *message)
{
    const uint32_t arrivals = message->sides[TIMED_SENDER].arrivals;
    const bool receiver_done = message->sides[TIMED_RECEIVER].done;

    switch (message->row.protocol) {
    case TIMED_PROTOCOL_EAGER:
        return true;
    case TIMED_PROTOCOL_SELF:
        return receiver_done;
    case TIMED_PROTOCOL_GET:
        return receiver_done && arrivals > 0 && arrivals >= message->replies;
    default:
        return arrivals > 0;
    }
}

/* Messages that may overtake are numbered apart from the others of their stream. */
static uint64_t numbering_key(timed_message_id_t id)
{
    id.seq &= TIMED_UNORDERED_SEQ;
    return timed_message_key(&id);
}

static bool was_sent_early(timed_messages_t *all, const timed_message_id_t *id)
{
    const uint32_t *last = timed_map_get(&all->sent_early_to, numbering_key(*id));

    /* The entry must be gone before the numbers come round again. */
    if (NULL != last && id->seq > *last && id->seq - *last > GIVEN_UP_SPAN) {
        free(timed_map_take(&all->sent_early_to, numbering_key(*id)));
        return false;
    }
    return NULL != last && id->seq <= *last;
}

void timed_open_note_sent_early(timed_messages_t *all, const timed_message_id_t *id)
{
    uint32_t *last = timed_map_get(&all->sent_early_to, numbering_key(*id));

    if (NULL == last
        && (NULL == (last = calloc(1, sizeof(*last)))
            || 0 != timed_map_put(&all->sent_early_to, numbering_key(*id), last))) {
        free(last);
        all->error = -ENOMEM;
    } else if (id->seq > *last) {
        *last = id->seq;
    }
}

/*
 * Any of its records may have been passed over, and it matters only until a receive takes it. But
 * a first fragment that is still to come must not open it again as a message that is wanted.
 */
static __attribute__((noinline)) void finish_early(timed_messages_t *all,
                                                   timed_open_message_t *message)
{
    const timed_message_t *row = &message->row;
    const int64_t seen_ns = 0 != row->started_ns ? row->started_ns : row->arrived_ns;

    if (0 != seen_ns && seen_ns < all->early_ns) {
        timed_open_note_sent_early(all, &row->message);
    }
    if (NULL == message->backlog && 0 == message->open_fragments
        && (was_sent_early(all, &row->message)
            || (message->sides[TIMED_SENDER].seen && message->sides[TIMED_RECEIVER].seen))) {
        timed_open_finish(all, message);
    }
}

static bool is_whole_by_order(const timed_open_message_t *message)
{
    const timed_side_t *sender = &message->sides[TIMED_SENDER];
    const timed_side_t *receiver = &message->sides[TIMED_RECEIVER];

    return NULL == message->stream && 0 == message->open_fragments
           && (NULL == sender->rank || sender->done)
           && (NULL == receiver->rank || receiver->done || 0 == message->row.issued_ns);
}

/* A buffered send is complete before its bytes have gone, and no receive will say when they have.
 */
static bool may_have_bytes_to_send(const timed_open_message_t *message)
{
    return message->may_be_buffered && NULL != message->sides[TIMED_SENDER].rank
           && !message->sides[TIMED_RECEIVER].seen && !message->has_fin
           && !all_bytes_moved(message);
}

static void await_done(timed_open_message_t *message)
{
    message->awaiting_done_since_ns = UNDATED;
    TAILQ_INSERT_TAIL(&message->sides[TIMED_SENDER].rank->awaiting_done, message, in_awaiting_done);
}

void timed_open_finish_if_whole(timed_messages_t *all, timed_open_message_t *message)
{
    const timed_side_t *sender = &message->sides[TIMED_SENDER];
    const timed_side_t *receiver = &message->sides[TIMED_RECEIVER];

    timed_open_leave_awaiting_done(message);
    if (message->row.by_order) {
        if (!is_whole_by_order(message)) {
            return;
        }
        if (may_have_bytes_to_send(message)) {
            await_done(message);
        } else {
            timed_open_finish(all, message);
        }
        return;
    }
    if (message->is_early) {
        finish_early(all, message);
        return;
    }
    if (0 != message->open_fragments || (NULL != receiver->rank && !receiver->done)) {
        return;
    }
    /* A buffered send is complete long before its bytes have gone. */
    const bool gone = sender->seen
                      && (all_bytes_moved(message) || TIMED_PROTOCOL_GET == message->row.protocol
                          || TIMED_PROTOCOL_SELF == message->row.protocol);
    if (NULL == sender->rank || (gone && sender->done)) {
        timed_open_finish(all, message);
    } else if (gone && has_all_replies(message)
               && (0 != message->row.issued_ns || 0 != sender->rank->lost_until_ns)) {
        await_done(message);
    }
}

void timed_open_expire_awaiting_done(timed_messages_rank_t *rank, int64_t now_ns)
{
    timed_open_message_t *message = TAILQ_LAST(&rank->awaiting_done, timed_message_list);

    for (; NULL != message && UNDATED == message->awaiting_done_since_ns;
         message = TAILQ_PREV(message, timed_message_list, in_awaiting_done)) {
        message->awaiting_done_since_ns = now_ns;
    }
    while (NULL != (message = TAILQ_FIRST(&rank->awaiting_done))
           && now_ns - message->awaiting_done_since_ns > DONE_GRACE_NS) {
        timed_open_finish(rank->all, message);
    }
}

static int64_t grace_ends_ns(int64_t from_ns)
{
    return from_ns > INT64_MAX - LOSS_GRACE_NS ? INT64_MAX : from_ns + LOSS_GRACE_NS;
}

/* Later losses do not extend the wait, or a rank that keeps losing would keep all open. */
void timed_open_mark_maybe_lost(timed_messages_t *all, timed_open_message_t *message, int index,
                                int64_t from_ns)
{
    const int64_t until_ns = grace_ends_ns(from_ns);

    set_maybe_lost(message, index, true);
    if (until_ns > message->maybe_lost_until_ns) {
        leave_maybe_lost(all, message);
        message->maybe_lost_until_ns = until_ns;
        TAILQ_INSERT_TAIL(&all->maybe_lost, message, in_maybe_lost);
    }
}

void timed_open_mark_seen(timed_messages_t *all, timed_open_message_t *message, int index)
{
    message->sides[index].seen = true;
    if (message->sides[index].maybe_lost) {
        set_maybe_lost(message, index, false);
        if (!message->sides[1 - index].maybe_lost) {
            leave_maybe_lost(all, message);
        }
    }
}

void timed_open_expire_maybe_lost(timed_messages_t *all, int64_t now_ns)
{
    for (timed_open_message_t *message; NULL != (message = TAILQ_FIRST(&all->maybe_lost))
                                        && message->maybe_lost_until_ns < now_ns;) {
        leave_maybe_lost(all, message);
        for (int index = 0; index < TIMED_SIDES; index++) {
            if (message->sides[index].maybe_lost) {
                close_side(message, index);
            }
        }
        if (NULL != message->stream) {
            timed_order_doubt(message);
        } else {
            timed_open_finish_if_whole(all, message);
        }
    }
}

static uint64_t stream_key(timed_message_id_t id)
{
    id.seq = 0;
    return timed_message_key(&id);
}

/* Whether it or a later message of its stream was given up. It must not get a second row. */
static bool was_given_up(const timed_messages_t *all, const timed_message_id_t *id)
{
    const uint32_t *latest
        = 0 == all->given_up ? NULL : timed_map_get(&all->given_up_to, stream_key(*id));
    return NULL != latest && *latest - id->seq < GIVEN_UP_SPAN;
}

/* Makes room. A message that lost records have probably cut short goes before the oldest. */
static void give_up_one(timed_messages_t *all)
{
    timed_open_message_t *message
        = TAILQ_EMPTY(&all->maybe_lost) ? TAILQ_FIRST(&all->by_age) : TAILQ_FIRST(&all->maybe_lost);
    const timed_message_id_t *id = &message->row.message;
    timed_messages_rank_t *receiver = message->sides[TIMED_RECEIVER].rank;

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
    if (NULL != message->stream) {
        timed_order_give_up(message);
    }
    all->given_up++;
    timed_open_finish(all, message);
}

timed_open_message_t *timed_open_get_or_add(timed_messages_t *all, const timed_message_id_t *id,
                                            int64_t now_ns)
{
    const uint64_t key = timed_message_key(id);
    timed_open_message_t *message = timed_map_get(&all->open, key);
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
    if (0 != all->early_ns && (now_ns < all->early_ns || was_sent_early(all, id))) {
        message->is_early = true;
        message->queued.begin_ns = 0;
    }
    message->row.message = *id;
    message->row.call = message->row.rail = "";
    message->row.comm = timed_comm_names_given(all->names, id->comm);
    TAILQ_INSERT_TAIL(&all->by_age, message, by_age);
    if (0 != timed_map_put(&all->open, key, message)) {
        all->error = -ENOMEM;
        timed_open_finish(all, message);
        return NULL;
    }
    for (int index = 0; index < TIMED_SIDES; index++) {
        timed_messages_rank_t *rank = timed_map_get(
            &all->ranks, (uint32_t) (TIMED_SENDER == index ? id->sender : id->receiver));
        if (NULL != rank && !rank->ended) {
            message->sides[index].rank = rank;
            TAILQ_INSERT_TAIL(&rank->sides[index], message, sides[index].in_rank);
            if (0 != rank->lost_until_ns && now_ns <= grace_ends_ns(rank->lost_until_ns)) {
                timed_open_mark_maybe_lost(all, message, index, rank->lost_until_ns);
            }
        }
    }
    return message;
}

void timed_open_add_nameless(timed_messages_t *all, const timed_message_t *row, int64_t now_ns)
{
    timed_open_message_t *message = timed_queue_add(&all->queue, sizeof(*message), now_ns);

    if (NULL == message) {
        all->error = -ENOMEM;
        return;
    }
    message->row = *row;
    message->row.comm = timed_comm_names_given(all->names, row->message.comm);
    message->row.rail = "";
    message->row.unexpected = -1;
    message->row.collective = row->tag < TIMED_NO_TAG;
    message->row.by_order = true;
    timed_queue_finish(&all->queue, &message->queued);
}

void timed_open_stop_waiting(timed_messages_rank_t *rank, bool ended)
{
    for (int index = 0; index < TIMED_SIDES; index++) {
        for (timed_open_message_t *message;
             NULL != (message = TAILQ_FIRST(&rank->sides[index]))
             || (ended && NULL != (message = TAILQ_FIRST(&rank->maybe_lost[index])));) {
            if (ended || message->sides[index].seen) {
                close_side(message, index);
                timed_open_finish_if_whole(rank->all, message);
            } else {
                timed_open_mark_maybe_lost(rank->all, message, index, rank->lost_until_ns);
            }
        }
    }
    timed_map_clear(&rank->requests, free);
    rank->receives.lossy = true;
    rank->ended = ended;
}
