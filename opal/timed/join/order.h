/*
 * Pairs receives with messages where the PML shows neither a sequence number nor an arrival. Of one
 * communicator, sender and tag, MPI gives the messages, in the order of their sending, to the
 * receives that take them, in the order of their posting.
 *
 * A stream is one sender's messages to one receiver on one communicator. It pairs only while it is
 * anchored: while it has seen all since its start, or since a place where both tallies agreed.
 */
#ifndef TIMED_ORDER_H
#define TIMED_ORDER_H

#include "opal/timed/join/message.h"
#include "opal/timed/join/messages.h"

/* The reader's loop inlines all that it calls, and with these would take minutes to compile. */
#define TIMED_ORDER_ENTRY __attribute__((noinline))

LIST_HEAD(timed_stream_list, timed_order_stream);
TAILQ_HEAD(timed_receive_list, timed_order_receive);

/* A rank's part. It begins as zeros. */
typedef struct {
    struct timed_stream_list streams[TIMED_SIDES];
    timed_map_t requests; /* Its open receives and matched probes, by token. */
    timed_tree_t posted;  /* Those of the receives that have taken nothing yet. */
    uint32_t *slots;      /* Their counts, as the rank keeps them. NULL until its first receive. */
    size_t receives;      /* All that it holds. */
    uint64_t serial;
    int64_t latest_ns; /* Of its calls. */
    int64_t last_post_ns;
    int64_t last_send_ns;
    int64_t discarded_ns; /* For streams that are made anew. */
    int64_t unread_ns;    /* Likewise, of receives whose sender was not being read. */
    bool has_lost;        /* Its records, or its peers' that came before it was added. */
} timed_order_rank_t;

typedef struct {
    timed_map_t streams;
    struct timed_receive_list waiting; /* The receives in all streams, the longest waiting first. */
    size_t kept_streams;               /* After idle ones were last forgotten. */
    bool has_forgotten;
    bool has_missed_peer; /* A send or a receive had a peer whose records were not being read. */
} timed_order_t;

/* Takes a tallied send. Its message is NULL if it has none, or if that was given up. */
TIMED_ORDER_ENTRY void timed_order_add_send(timed_messages_rank_t *rank,
                                            const timed_record_t *record,
                                            timed_open_message_t *message);

/* Takes the CALL of a receive or a matched probe. */
TIMED_ORDER_ENTRY void timed_order_add_receive(timed_messages_rank_t *rank,
                                               const timed_record_t *record);

/* Takes a DONE, and returns whether it was a receive's. */
TIMED_ORDER_ENTRY bool timed_order_add_done(timed_messages_rank_t *rank,
                                            const timed_record_t *record);

/* Decides for the receives that have waited long. */
TIMED_ORDER_ENTRY void timed_order_expire(timed_messages_t *all, int64_t now_ns);

/* The rank's records are lost, or have ended. */
TIMED_ORDER_ENTRY void timed_order_lose(timed_messages_rank_t *rank);
TIMED_ORDER_ENTRY void timed_order_end(timed_messages_rank_t *rank);

/* The message is about to be finished for want of room, and so its stream loses its place. */
TIMED_ORDER_ENTRY void timed_order_give_up(timed_open_message_t *message);

/* The message's receive may be lost. If its stream has no anchor, it stops waiting for one. */
TIMED_ORDER_ENTRY void timed_order_doubt(timed_open_message_t *message);

/* Lose every rank first. */
void timed_order_clear(timed_order_t *order);

#endif
