/*
 * A record: one thing that a rank observed. Rings hold these 64 bytes, and recordings give them
 * back.
 *
 * The rank only stamps and appends, so one fragment can take several records; fragments.c joins
 * them. A reader skips the types and flags that it does not know.
 */
#ifndef TIMED_RECORD_H
#define TIMED_RECORD_H

#include "opal/timed/timed_rows.h"

#include <stdint.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the format is little-endian");

typedef enum {
    TIMED_RECORD_VOID,        /* Nothing: a slot that its writer could not use. */
    TIMED_RECORD_FRAGMENT,    /* A fragment was handed to a BTL, or arrived. */
    TIMED_RECORD_RNDV_HEADER, /* The rendezvous fields of the FRAGMENT in the very next slot. */
    TIMED_RECORD_OUTCOME,     /* What became of an earlier FRAGMENT. */
    TIMED_RECORD_STAMP,       /* A socket's bytes up to some offset left, or were acknowledged. */
    TIMED_RECORD_SELF, /* As a FRAGMENT, for a message to the rank itself; bytes is its payload. */
    TIMED_RECORD_CALL, /* A call returned. */
    TIMED_RECORD_SPIN, /* A run of tests or probes ended: those of one site. */
    TIMED_RECORD_DONE, /* A nonblocking call's request completed. */
    TIMED_RECORD_NAME, /* Half of the name that the application gave a communicator. */
    TIMED_RECORD_BUSY, /* A route begins or ceases to be held, where no other record says so. */
    /* Only in a recording's restarts: the `fragment.seq` last sent to a peer on `fragment.comm`. */
    TIMED_RECORD_LAST_SENT,
    /* The peer's connection takes this route, as do the fragments that have waited for it. */
    TIMED_RECORD_MOVE,
    TIMED_RECORD_PORT, /* A sample of the counters of the RDMA ports on the route's rail. */
} timed_record_type_t;

/*
 * A rail is in use while a socket has bytes, a put or get is in flight or a call may wait on it.
 * These flags of FRAGMENT, OUTCOME, STAMP and BUSY records mark where each such hold begins and
 * ends.
 */
enum {
    TIMED_FLAG_BUSY_BEGIN = 1 << 14,
    TIMED_FLAG_BUSY_END = 1 << 15,
};

/* The route of a call's BUSY. */
#define TIMED_ANY_ROUTE UINT8_MAX

/* Flags of FRAGMENT and OUTCOME records. */
enum {
    TIMED_FLAG_COMPLETE = 1 << 0,    /* The BTL reported completion. */
    TIMED_FLAG_FAILED = 1 << 1,      /* ... with an error. */
    TIMED_FLAG_REFUSED = 1 << 2,     /* The BTL did not take it after all: there is no fragment. */
    TIMED_FLAG_WIRE_POSTED = 1 << 3, /* Being accepted is the last that its transport shows. */
    TIMED_FLAG_DEFERRED = 1 << 4,    /* The BTL held it back, so being accepted showed nothing. */
    TIMED_FLAG_RNDV_HEADER = 1 << 5, /* The slot before this one holds its RNDV_HEADER. */
    /* These add to the size of its header. */
    TIMED_FLAG_PADDED = 1 << 6, /* 2 bytes. */
    TIMED_FLAG_CID = 1 << 7,    /* 32 bytes. */
    /*
     * Its communicator allows overtaking, so seq is each end's own count of such messages. With
     * FOREIGN, seq is the receiver's count, and the sender's threads may have overtaken each other.
     */
    TIMED_FLAG_UNORDERED = 1 << 8,
    /* An OUTCOME: the BTL posts a held fragment to its device now. With FAILED, it could not. */
    TIMED_FLAG_RELEASED = 1 << 9,
    TIMED_FLAG_COALESCED = 1 << 10, /* It shares one transfer with other fragments. */
    /*
     * It is not ob1's: it has `header_bytes` in place of `tag`, and no RNDV_HEADER. Its message's
     * size and tag are known from the send call.
     */
    TIMED_FLAG_FOREIGN = 1 << 11,
    TIMED_FLAG_REPLY = 1 << 12, /* It goes from its message's receiver to the sender. */
    /* An OUTCOME: the fragment is being written only now, and has this place in its socket. */
    TIMED_FLAG_PLACED = 1 << 13,
};

/* The seq of each message with TIMED_FLAG_UNORDERED has this bit. */
#define TIMED_UNORDERED_SEQ UINT32_C(0x80000000)

/* What of a fragment's bytes is ob1's and not the user's. */
enum {
    TIMED_MATCH_HEADER_BYTES = 14,
    TIMED_RNDV_HEADER_BYTES = 32, /* That of a rndv or a frag. */
    TIMED_CID_HEADER_BYTES = 32,
};

/* The same for a whole message of ucx's. */
#define TIMED_TAG_WORD_BYTES 8

/* The user's bytes in a fragment. */
static inline uint64_t timed_payload_bytes(timed_kind_t kind, uint64_t bytes, uint16_t flags)
{
    uint64_t header = 0 != (flags & TIMED_FLAG_CID) ? TIMED_CID_HEADER_BYTES : 0;
    if (TIMED_KIND_MATCH == kind) {
        header += TIMED_MATCH_HEADER_BYTES + (0 != (flags & TIMED_FLAG_PADDED) ? 2 : 0);
    } else if (TIMED_KIND_RNDV == kind || TIMED_KIND_FRAG == kind) {
        header += TIMED_RNDV_HEADER_BYTES;
    }
    return bytes > header ? bytes - header : 0;
}

/* The stamps that a socket can give. A set of them is a mask of 1 << stamp. */
typedef enum {
    TIMED_STAMP_KERNEL,
    TIMED_STAMP_ACK,
    TIMED_STAMP_NIC,
    TIMED_STAMP_KINDS,
    /* Not the kernel's: the bytes had left by this time, and no stamp will come for them. */
    TIMED_STAMP_SETTLED = TIMED_STAMP_KINDS,
    /* The socket is closed, and nothing more is known of its bytes. */
    TIMED_STAMP_CLOSED,
    /* These two stand in for KERNEL where the driver gives none. It entered the device's queue. */
    TIMED_STAMP_QUEUED,
    /* Not the kernel's: the bytes had left that queue by this time. */
    TIMED_STAMP_LEFT,
} timed_stamp_t;

/*
 * A route and a peer name a socket of a BTL. Other libraries may have several to one peer, or not
 * say who that is. Each of theirs has a number, in the high 16 bits of its `stream_end`s.
 */
#define TIMED_SOCKET_NUMBERS 0x8000
#define TIMED_STREAM_BITS 48

static inline uint64_t timed_socket_number(uint32_t index)
{
    return (uint64_t) (TIMED_SOCKET_NUMBERS | index) << TIMED_STREAM_BITS;
}

/* `number` is 0 for a socket that has none. */
static inline uint64_t timed_stream_end(uint64_t number, uint64_t offset)
{
    return 0 == number ? offset : number | (offset & ((UINT64_C(1) << TIMED_STREAM_BITS) - 1));
}

/* Flags of STAMP records. */
enum {
    /* Stamps just before this one may have been dropped, or lost when a buffer was cut. */
    TIMED_FLAG_MAYBE_DROPPED = 1 << 0,
    TIMED_FLAG_INEXACT = 1 << 1, /* Its time fits no clock, and is when it was read. */
};

typedef struct {
    uint64_t bytes;
    uint64_t stream_end; /* The socket's offset after its last byte, if it awaits stamps. */
    uint32_t key;        /* Ties it to its OUTCOME. It is reused once that has been written. */
    uint32_t took_ns;    /* From posted to complete, with TIMED_FLAG_COMPLETE. */
    uint32_t comm;       /* comm, seq and tag are set in the first fragment of a message. */
    uint32_t seq;
    union {
        int32_t tag;
        uint32_t header_bytes; /* With TIMED_FLAG_FOREIGN: those of `bytes` that are no payload. */
    };
    uint8_t op;     /* timed_op_t */
    uint8_t kind;   /* timed_kind_t */
    uint8_t class_; /* timed_class_t */
    uint8_t awaits; /* The set of stamps that its socket will give. */
} timed_record_fragment_t;

/* Tokens stand for the addresses by which ob1's headers refer to one another. */
static inline uint32_t timed_token(uint64_t address)
{
    return (uint32_t) (address >> 3 ^ address >> 35);
}

typedef struct {
    uint64_t length;  /* RNDV, RGET: the message's size. PUT, ACK: the size asked for. */
    uint64_t address; /* RGET: the source. PUT: the target. A put or get: the remote address. */
    uint32_t send_request;
    uint32_t recv_request;
    uint32_t transfer; /* What a FIN will answer, or answers. */
} timed_record_rndv_t;

typedef struct {
    int64_t posted_ns; /* The fragment's if the writer knows it, else 0. */
    uint32_t key;
    uint8_t awaits; /* With TIMED_FLAG_PLACED, these two are as in a FRAGMENT. */
    uint64_t stream_end;
} timed_record_outcome_t;

typedef struct {
    uint64_t stream_end; /* The offset after the byte that was stamped. */
    uint8_t stamp;       /* timed_stamp_t */
} timed_record_stamp_t;

/* Flags of MOVE records. */
enum {
    TIMED_FLAG_VACATED = 1 << 0, /* The rank has had no other fragment on the former route. */
};

typedef struct {
    uint8_t from;   /* The route that their records have. */
    uint8_t awaits; /* The set of stamps that the socket will give. */
} timed_record_move_t;

/* Both count both directions, from any start. */
typedef struct {
    uint64_t bytes;
    uint64_t ipoib_bytes; /* Those of them that the kernel's own interfaces carried. */
} timed_record_port_t;

/* Flags of CALL, SPIN and DONE records. */
enum {
    /*
     * The request is complete. For a receive, peer, tag and bytes are then the message's. In a
     * SPIN, the last poll found something.
     */
    TIMED_CALL_IS_COMPLETE = 1 << 0,
    TIMED_CALL_IS_NESTED = 1 << 1, /* MPI made it inside another call: it has no row in `calls`. */
    TIMED_CALL_IS_REMOTE = 1 << 2, /* It may involve another host. */
    TIMED_CALL_HAS_NO_MESSAGE = 1 << 3, /* It failed, found nothing or was cancelled. */
    TIMED_CALL_IS_TRUNCATED = 1 << 4,   /* The message was longer than `bytes`. */
    /* The first part of one call of the program's. Version 1 has another meaning, and no parts. */
    TIMED_CALL_BEGINS = 1 << 5,
    TIMED_CALL_IS_UNLISTED = 1 << 6, /* A SPIN stands for it in `calls`. */
    TIMED_CALL_IS_BUSY
        = 1 << 7, /* It may wait for another host, and a BUSY marked its beginning. */
    TIMED_CALL_IS_UNTIMED = 1 << 8,  /* A DONE: the request completed at some earlier time. */
    TIMED_CALL_IS_NUMBERED = 1 << 9, /* A matched probe: `found_seq` is set. */
    /* Its PML shows no sequence number, and it is a send or a receive. See tally.h. */
    TIMED_CALL_IS_TALLIED = 1 << 10,
    TIMED_CALL_CONTINUES = 1 << 11, /* A second or later part of one call of the program's. */
    /* Only on the status page: a call on a file is exchanging data with other ranks now. */
    TIMED_CALL_IS_EXCHANGING = 1 << 12,
    /* A send or a receive by which MPI coordinates its own work, as in making a communicator. */
    TIMED_CALL_IS_INTERNAL = 1 << 13,
    /* A SPIN: only some of its polls were timed. Its count and its beginning are exact. */
    TIMED_CALL_IS_ESTIMATED = 1 << 14,
    /* It also stands for its message's only fragment: see timed_record_unfold(). */
    TIMED_CALL_HAS_FRAGMENT = 1 << 15,
};

#define TIMED_MAX_CALL_BYTES ((UINT64_C(1) << 48) - 1)

/* Serves CALL and DONE records, whose time is the end. */
typedef struct {
    int64_t begin_ns;
    uint64_t bytes : 48; /* Widen it before any arithmetic. */
    uint64_t site : 16;  /* That of the outermost call, or 0: see site_table.h. */
    uint32_t comm;
    int32_t tag;
    uint32_t request; /* A token that ties a CALL to its DONE. */
    union {
        uint32_t seq;    /* A send: its message's, or 0 if that is not known. */
        uint32_t handle; /* A matched probe, and its receive: a token for the MPI_Message. */
    };
    union {
        /* When it takes a message: those from that peer that had arrived untaken, it too. */
        uint32_t backlog;
        uint32_t tag_sum; /* With TIMED_CALL_IS_TALLIED. */
    };
    uint8_t call;       /* timed_call_id_t */
    uint8_t cause;      /* The collective that made this call, or 0. */
    uint16_t found_seq; /* The low bits of its message's, or of its tally's count. */
} timed_record_call_t;

/* A call that reads or writes a file has, in these two words, its time of exchanging data. */
static inline void timed_call_set_exchange_ns(timed_record_call_t *call, int64_t exchange_ns)
{
    call->seq = (uint32_t) exchange_ns;
    call->backlog = (uint32_t) ((uint64_t) exchange_ns >> 32);
}

static inline int64_t timed_call_exchange_ns(const timed_record_call_t *call)
{
    return (int64_t) ((uint64_t) call->backlog << 32 | call->seq);
}

typedef struct {
    int64_t begin_ns;
    int64_t inside_ns;
    uint64_t count;
    uint32_t comm;
    int32_t tag;
    uint8_t call;
    uint16_t site;
    uint32_t longest_ns; /* Of one poll, at most UINT32_MAX; or 0 in old recordings. */
} timed_record_spin_t;

#define TIMED_NAME_BYTES 64

/* The two halves are in adjacent slots. */
typedef struct {
    uint32_t comm;
    uint32_t half;
    char text[TIMED_NAME_BYTES / 2];
} timed_record_name_t;

typedef struct {
    uint64_t commit; /* The ring's: see ring.h. */
    union {
        uint64_t head; /* See timed_record_head(). */
        struct {
            uint8_t type; /* timed_record_type_t */
            union {
                /* An index into the status page's routes. With peer, it names a socket. */
                uint8_t route;
                /* A tallied receive: see timed_rivals(). UINT8_MAX stands for any more. */
                uint8_t rivals;
            };
            uint16_t flags;
            int32_t peer;
        };
    };
    int64_t time_ns;
    union {
        uint64_t words[5];
        timed_record_fragment_t fragment;
        timed_record_rndv_t rndv;
        timed_record_outcome_t outcome;
        timed_record_stamp_t stamp;
        timed_record_move_t move;
        timed_record_port_t port;
        timed_record_call_t call;
        timed_record_spin_t spin;
        timed_record_name_t name;
    };
} timed_record_t;

_Static_assert(64 == sizeof(timed_record_t), "a record is one cache line");

/*
 * A record is copied by words, and a processor that loads a word which was just stored in pieces
 * must wait for all of its earlier stores. So the path of a small message writes whole words.
 */
static inline uint64_t timed_halves(uint32_t low, uint32_t high)
{
    return low | (uint64_t) high << 32;
}

static inline uint64_t timed_record_head(timed_record_type_t type, uint8_t route, uint16_t flags,
                                         int32_t peer)
{
    return timed_halves(type | (uint32_t) route << 8 | (uint32_t) flags << 16, (uint32_t) peer);
}

static inline timed_record_t timed_record_copy(const timed_record_t *record)
{
    const uint64_t *words = record->words;

    return (timed_record_t){.head = record->head,
                            .time_ns = record->time_ns,
                            .words = {words[0], words[1], words[2], words[3], words[4]}};
}

static inline void timed_record_add_flags(timed_record_t *record, uint16_t flags)
{
    record->head |= timed_record_head(0, 0, flags, 0);
}

/* For a call that has none yet. */
static inline void timed_call_set_site(timed_record_t *record, uint16_t site)
{
    record->words[1] |= (uint64_t) site << 48;
}

static inline bool timed_record_has_fragment(const timed_record_t *record)
{
    return 0 != (record->flags & TIMED_CALL_HAS_FRAGMENT)
           && (TIMED_RECORD_CALL == record->type || TIMED_RECORD_DONE == record->type);
}

/* Such a record has the fragment's flags above its route. */
enum {
    TIMED_FOLDED_ROUTE = 0x3f,
    TIMED_FOLDED_WIRE_POSTED = 1 << 6,
    TIMED_FOLDED_PADDED = 1 << 7,
};

/*
 * Takes the FRAGMENT out of such a record, before which it counts as coming. That of a send lasted
 * as long as the call. That of a receive, which has a backlog, arrived at its end. One that is
 * tallied is a send of ucx's.
 */
static inline timed_record_t timed_record_unfold(timed_record_t *record)
{
    timed_record_call_t *call = &record->call;
    const bool is_foreign = 0 != (record->flags & TIMED_CALL_IS_TALLIED);
    const bool is_sent = TIMED_RECORD_CALL == record->type && (is_foreign || 0 == call->backlog);
    const bool is_padded = 0 != (record->route & TIMED_FOLDED_PADDED);
    const uint64_t took_ns = is_sent ? (uint64_t) record->time_ns - (uint64_t) call->begin_ns : 0;
    const timed_record_t fragment = {
        .commit = record->commit,
        .type = TIMED_RECORD_FRAGMENT,
        .route = record->route & TIMED_FOLDED_ROUTE,
        .flags = TIMED_FLAG_COMPLETE | (is_padded ? TIMED_FLAG_PADDED : 0)
                 | (is_foreign ? TIMED_FLAG_FOREIGN : 0)
                 | (0 != (record->route & TIMED_FOLDED_WIRE_POSTED) ? TIMED_FLAG_WIRE_POSTED : 0),
        .peer = record->peer,
        .time_ns = is_sent ? call->begin_ns : record->time_ns,
        .fragment = {.bytes = (uint64_t) call->bytes
                              + (is_foreign ? TIMED_TAG_WORD_BYTES : TIMED_MATCH_HEADER_BYTES)
                              + (is_padded ? 2 : 0),
                     .took_ns = took_ns < UINT32_MAX ? (uint32_t) took_ns : UINT32_MAX,
                     .comm = call->comm,
                     .seq = call->seq,
                     .tag = is_foreign ? TIMED_TAG_WORD_BYTES : call->tag,
                     .op = is_sent ? TIMED_OP_SEND : TIMED_OP_RECV,
                     .kind = TIMED_KIND_MATCH,
                     .class_ = TIMED_CLASS_DATA}};

    record->route = 0;
    record->flags &= ~TIMED_CALL_HAS_FRAGMENT;
    call->seq = is_sent ? call->seq : 0;
    return fragment;
}

/* The index that a record had in its ring, or UINT64_MAX for a commit word that none has. */
static inline uint64_t timed_record_index(const timed_record_t *record)
{
    return 0 != (record->commit & 3) ? UINT64_MAX : (record->commit >> 2) - 1;
}

#endif
