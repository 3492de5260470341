#include "opal/timed/join/messages.h"

#include "opal/timed/call_names.h"
#include "opal/timed/join/open_messages.h"

#include <stdlib.h>
#include <string.h>

timed_messages_t *timed_messages_new(timed_comm_names_t *names)
{
    timed_messages_t *messages = calloc(1, sizeof(*messages));
    if (NULL != messages) {
        messages->names = names;
        TAILQ_INIT(&messages->by_age);
        TAILQ_INIT(&messages->maybe_lost);
        TAILQ_INIT(&messages->order.waiting);
        timed_messages_limit(messages, TIMED_FULL_LIMITS);
    }
    return messages;
}

static void free_rank(void *argument)
{
    timed_messages_rank_t *rank = argument;
    timed_map_clear(&rank->requests, free);
    timed_receives_clear(&rank->receives);
    free(rank);
}

void timed_messages_free(timed_messages_t *messages)
{
    if (NULL == messages) {
        return;
    }
    for (size_t i = 0; i < messages->ranks.capacity; i++) {
        if (NULL != messages->ranks.entries[i].value) {
            timed_order_lose(messages->ranks.entries[i].value);
        }
    }
    timed_order_clear(&messages->order);
    while (!TAILQ_EMPTY(&messages->by_age)) {
        timed_open_finish(messages, TAILQ_FIRST(&messages->by_age));
    }
    timed_map_clear(&messages->ranks, free_rank);
    timed_map_clear(&messages->open, NULL);
    timed_map_clear(&messages->given_up_to, free);
    timed_map_clear(&messages->sent_early_to, free);
    timed_queue_clear(&messages->queue);
    free(messages);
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

void timed_messages_ignore_before(timed_messages_t *messages, int64_t early_ns)
{
    messages->early_ns = early_ns;
}

timed_messages_rank_t *timed_messages_add_rank(timed_messages_t *messages,
                                               const timed_status_page_t *page,
                                               timed_fragment_join_t *fragments)
{
    /* A reader that failed to open adds its ranks again. */
    timed_messages_rank_t *rank = timed_map_get(&messages->ranks, (uint32_t) page->rank);
    if (NULL == rank) {
        rank = calloc(1, sizeof(*rank));
        if (NULL == rank || 0 != timed_map_put(&messages->ranks, (uint32_t) page->rank, rank)) {
            free(rank);
            return NULL;
        }
        for (int index = 0; index < TIMED_SIDES; index++) {
            TAILQ_INIT(&rank->sides[index]);
            TAILQ_INIT(&rank->maybe_lost[index]);
        }
        TAILQ_INIT(&rank->awaiting_done);
        rank->order.has_lost = messages->order.has_missed_peer;
    }
    rank->all = messages;
    rank->page = page;
    rank->ended = false;
    timed_fragment_join_observe(fragments, timed_messages_observer(rank));
    return rank;
}

int timed_messages_add(timed_messages_rank_t *rank, const timed_record_t *record)
{
    if (TIMED_RECORD_CALL == record->type) {
        rank->order.latest_ns = record->time_ns;
        timed_messages_add_call(rank, record);
        if (record->time_ns > 0) {
            timed_open_expire_awaiting_done(rank, record->time_ns);
        }
    } else if (TIMED_RECORD_DONE == record->type) {
        timed_messages_add_done(rank, record);
    } else if (TIMED_RECORD_SELF == record->type) {
        timed_messages_add_self(rank, record);
    } else if (TIMED_RECORD_LAST_SENT == record->type) {
        timed_open_note_sent_early(rank->all, &(timed_message_id_t){rank->page->rank, record->peer,
                                                                    record->fragment.comm,
                                                                    record->fragment.seq});
    }
    timed_open_expire_maybe_lost(rank->all, record->time_ns);
    if (!TAILQ_EMPTY(&rank->all->order.waiting)) {
        timed_order_expire(rank->all, record->time_ns);
    }
    return rank->all->error;
}

void timed_messages_lose(timed_messages_rank_t *rank, int64_t until_ns)
{
    rank->lost_until_ns = until_ns > 0 ? until_ns : 1;
    timed_order_lose(rank);
    timed_open_stop_waiting(rank, rank->ended);
}

void timed_messages_end(timed_messages_rank_t *rank)
{
    rank->ended = true;
    timed_order_end(rank);
    timed_open_stop_waiting(rank, true);
}

timed_message_t *timed_messages_next(timed_messages_t *messages, int64_t overdue_ns)
{
    timed_open_message_t *message;

    /* An early message counts as the oldest, and so holds back no other. */
    overdue_ns = 0 != messages->early_ns && overdue_ns <= 0 ? 1 : overdue_ns;
    while (NULL != (message = timed_queue_next(&messages->queue, overdue_ns))
           && message->is_early) {
    }
    if (NULL == message) {
        return NULL;
    }
    if (NULL == message->row.comm) {
        message->row.comm = timed_comm_names_get(messages->names, message->row.message.comm);
    }
    message->row.api = message->row.function = message->row.site = message->row.recv_site = "";
    return &message->row;
}

/* A barrier between two groups reduces a number that nobody reads. */
static bool is_of_barrier(const timed_message_t *message)
{
    return 0 == strcmp(message->call, timed_call_name(TIMED_CALL_BARRIER))
           || 0 == strcmp(message->call, timed_call_name(TIMED_CALL_IBARRIER))
           || 0 == strcmp(message->call, timed_call_name(TIMED_CALL_BARRIER_INIT));
}

timed_purpose_t timed_message_purpose(const timed_message_t *message)
{
    if (message->internal
        || (message->collective && (0 == message->bytes || is_of_barrier(message)))) {
        return TIMED_PURPOSE_SYNC;
    }
    if (0 == message->issued_ns && 0 == message->recv_posted_ns) {
        return TIMED_PURPOSE_UNKNOWN;
    }
    return message->collective ? TIMED_PURPOSE_COLLECTIVE : TIMED_PURPOSE_DATA;
}
