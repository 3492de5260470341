/* A message whose row is not finished. */
#ifndef TIMED_MESSAGE_H
#define TIMED_MESSAGE_H

#include "opal/timed/map.h"
#include "opal/timed/join/queue.h"
#include "opal/timed/record.h"
#include "opal/timed/tree.h"

#include <sys/queue.h>

enum {
    TIMED_SENDER,
    TIMED_RECEIVER,
    TIMED_SIDES,
};

typedef struct timed_open_message timed_open_message_t;
TAILQ_HEAD(timed_message_list, timed_open_message);

/* What one end of a message has shown. */
typedef struct {
    struct timed_messages_rank *rank; /* NULL if its records will show no more. */
    TAILQ_ENTRY(timed_open_message) in_rank;
    uint32_t posts;
    uint32_t arrivals : 29;
    bool seen : 1;       /* It posted the first fragment, or that arrived. */
    bool maybe_lost : 1; /* It has not, and the first fragment may be among its lost records. */
    bool done : 1;       /* Its request completed, or no record will say so. */
} timed_side_t;

struct timed_open_message {
    timed_queued_t queued;
    timed_message_t row;
    timed_side_t sides[TIMED_SIDES];
    TAILQ_ENTRY(timed_open_message) by_age;
    TAILQ_ENTRY(timed_open_message) in_maybe_lost;
    int64_t maybe_lost_until_ns; /* 0 unless it is in that list. */
    TAILQ_ENTRY(timed_open_message) in_awaiting_done;
    int64_t awaiting_done_since_ns; /* 0 unless it is in that list of its sender's. */
    uint64_t moved_bytes;
    uint32_t replies; /* The control fragments that the receiver has sent. */
    uint32_t open_fragments;
    bool wire_missing;
    bool may_be_buffered; /* Set only if it is paired by order. */
    bool has_fin;         /* Likewise. */
    bool is_early;        /* It gets no row. See timed_messages_ignore_before(). */

    /* These belong to receives.c, or if it is paired by order to order.c. */
    union {
        uint32_t recv_request; /* The token in its ACK or PUT, or 0. */
        uint32_t tag_sum;      /* Its sender's. */
    };
    struct timed_backlog *backlog;     /* Set from its arrival until a receive takes it. */
    struct timed_order_stream *stream; /* Likewise from its send call. */
    timed_tree_node_t in_backlog;
};

#endif
