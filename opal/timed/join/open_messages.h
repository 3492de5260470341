/*
 * The state of the messages join: the messages whose rows are not finished, and what each waits
 * for. message_fragments.c and message_calls.c fill the rows in, and open_messages.c decides when
 * one is finished.
 */
#ifndef TIMED_OPEN_MESSAGES_H
#define TIMED_OPEN_MESSAGES_H

#include "opal/timed/join/messages.h"
#include "opal/timed/join/order.h"
#include "opal/timed/join/receives.h"

struct timed_messages_rank {
    timed_messages_t *all;
    const timed_status_page_t *page;
    /* The messages that wait for its records are each in one of these, by their side's flag. */
    struct timed_message_list sides[TIMED_SIDES];
    struct timed_message_list maybe_lost[TIMED_SIDES];
    /* Its sends that lack only their DONE record, or the last fragments of a buffered one. */
    struct timed_message_list awaiting_done;
    timed_map_t requests; /* Its unfinished nonblocking calls and matched probes, by token. */
    timed_receives_t receives;
    timed_order_rank_t order;
    int64_t lost_until_ns; /* The end of its latest loss of records, or 0. */
    bool overflowed;       /* Messages to it have been given up. */
    bool ended;
};

struct timed_messages {
    timed_comm_names_t *names;
    timed_queue_t queue;
    timed_map_t ranks;
    timed_map_t open;
    timed_order_t order;
    struct timed_message_list by_age;
    struct timed_message_list maybe_lost;
    /* By sender, receiver and communicator: the latest sequence number that was given up. */
    timed_map_t given_up_to;
    uint64_t given_up;
    timed_map_t sent_early_to; /* Likewise, the latest that was sent too early. */
    int64_t early_ns;          /* 0 unless records were passed over. */
    size_t max_open;
    uint64_t clock_error_ns;
    int error;
};

/* Returns the message, which is new if need be, or NULL if it was given up or memory ran out. */
timed_open_message_t *timed_open_get_or_add(timed_messages_t *all, const timed_message_id_t *id,
                                            int64_t now_ns);

/* Adds a finished row for a message that is paired by order, and whose number is not known. */
void timed_open_add_nameless(timed_messages_t *all, const timed_message_t *row, int64_t now_ns);

/* That message, and those numbered before it, were sent too early to get a row. */
void timed_open_note_sent_early(timed_messages_t *all, const timed_message_id_t *id);

/* Finishes the row with what is known. The second does so only if no record can add to it. */
void timed_open_finish(timed_messages_t *all, timed_open_message_t *message);
void timed_open_finish_if_whole(timed_messages_t *all, timed_open_message_t *message);

/* One side's first fragment may be among the records that it lost; or has come after all. */
void timed_open_mark_maybe_lost(timed_messages_t *all, timed_open_message_t *message, int index,
                                int64_t from_ns);
void timed_open_mark_seen(timed_messages_t *all, timed_open_message_t *message, int index);

/* Stops waiting for the sides that have been marked as maybe lost for too long. */
void timed_open_expire_maybe_lost(timed_messages_t *all, int64_t now_ns);

/* The message lacks more than its DONE record after all. */
void timed_open_leave_awaiting_done(timed_open_message_t *message);

/*
 * Finishes the sends that get no DONE, because their CALL was lost. `now_ns` must come from a call
 * of the sender's, so that a rank that is stopped or busy elsewhere loses no completion.
 */
void timed_open_expire_awaiting_done(timed_messages_rank_t *rank, int64_t now_ns);

/* Stops waiting for a rank: in all messages if it has ended, else in those that it has begun. */
void timed_open_stop_waiting(timed_messages_rank_t *rank, bool ended);

/* From message_fragments.c. */
timed_fragment_observer_t timed_messages_observer(timed_messages_rank_t *rank);
void timed_messages_add_self(timed_messages_rank_t *rank, const timed_record_t *record);

/* From message_calls.c. */
void timed_messages_add_call(timed_messages_rank_t *rank, const timed_record_t *record);
void timed_messages_add_done(timed_messages_rank_t *rank, const timed_record_t *record);

#endif
