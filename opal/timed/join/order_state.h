/* What order_receives.c, which follows a rank's receives, shares with order.c, which pairs them. */
#ifndef TIMED_ORDER_STATE_H
#define TIMED_ORDER_STATE_H

#include "opal/timed/join/open_messages.h"

LIST_HEAD(timed_blocked_list, timed_order_receive);

/* A receive, from its posting or its matched probe until it is both paired and delivered. */
typedef struct timed_order_receive {
    timed_tree_node_t place; /* Among its rank's posted receives, and later in its stream. */
    timed_messages_rank_t *rank;
    int64_t order_ns;    /* When it was posted, or 0 if that was lost. */
    uint64_t serial;     /* Settles ties of order_ns. */
    int64_t returned_ns; /* When the call that posted it, or probed, returned. */

    /* While it is posted: the later receives that wait to learn what it took. */
    struct timed_blocked_list blocked;
    struct timed_order_receive *older_probe; /* One that has the same handle. */

    /* What it took. */
    uint32_t comm;
    int32_t peer;
    int32_t tag;
    uint32_t tag_sum;
    uint64_t bytes;
    uint16_t count;
    uint16_t flags;
    bool is_doubtful; /* A receive that we missed may come before it. */

    struct timed_order_stream *stream;          /* Set until it is paired, or cannot be. */
    LIST_ENTRY(timed_order_receive) in_blocked; /* In a list if le_prev is set. */
    TAILQ_ENTRY(timed_order_receive) in_waiting;
    int64_t taken_ns;
    int64_t due_ns;
    uint64_t message_key; /* Once it is paired. */

    int64_t posted_ns;
    int64_t delivered_ns;
    uint16_t site;
    uint8_t cause;
    bool is_posted;
    bool has_taken;
    bool is_open;       /* No record has said yet that it is delivered. */
    bool has_no_sender; /* The sender's records are not being read. */
} timed_order_receive_t;

/* From order.c. A receive has taken a message; or another that it waited for has ended. */
void timed_order_take(timed_order_receive_t *receive);
void timed_order_retry(struct timed_blocked_list *blocked);

/* From order_receives.c. Returns an open receive that was posted earlier and fits its message. */
timed_order_receive_t *timed_order_earlier(const timed_order_receive_t *receive);

/* Once it is neither open nor in a stream, gives its instants to its message and frees it. */
void timed_order_settle(timed_order_receive_t *receive);

/* Forgets the rank's open receives. */
void timed_order_close_receives(timed_messages_rank_t *rank);

#endif
