/* What a trace keeps of a row while it is being sorted. */
#ifndef EXPORT_ITEM_H
#define EXPORT_ITEM_H

#include <timed.h>

/* Items of one track and instant come in this order. */
typedef enum {
    ITEM_CALL,
    ITEM_SEND,
    ITEM_RECEIVE,
    ITEM_FRAGMENT,
    ITEM_GAP,
} item_kind_t;

enum {
    ITEM_COLLECTIVE = 1 << 0, /* It is an end of one of a collective's own messages. */
    ITEM_PAIRED = 1 << 1,     /* The trace has the message's other end too. */
    ITEM_DELIVERED = 1 << 2,  /* Without it, a receive ends with the message's arrival. */
    ITEM_UNEXPECTED = 1 << 3,
    ITEM_DATA = 1 << 4, /* A fragment's class. */
};

/* An instant is 0 if it was not observed. Text is a number that names.h gave. */
typedef struct {
    int64_t begin_ns; /* Never 0: the first instant that was observed. */
    int64_t end_ns;   /* The call's return, the send's completion, the delivery, or the wire. */
    union {
        int64_t inside_ns;   /* A call. */
        int64_t wire_ns;     /* A send. */
        int64_t arrived_ns;  /* A receive. */
        int64_t promised_ns; /* A gap. */
    };
    uint64_t bytes;
    uint64_t serial; /* The row's number, which the ends of a message share. */
    union {
        timed_message_id_t message; /* Also a fragment's. */
        struct {
            uint64_t count;
            uint32_t comm;
        } call;
    };
    uint32_t track;
    int32_t peer;
    union {
        int32_t tag;
        int32_t rank; /* A fragment's. */
    };
    uint32_t name; /* The call, or a fragment's kind. */
    uint32_t comm_name;
    uint8_t kind;
    uint8_t flags;
    union {
        uint8_t role;     /* A call. */
        uint8_t protocol; /* A send. */
        uint8_t status;   /* A fragment. */
    };
    uint8_t wire_source;
} item_t;

#endif
