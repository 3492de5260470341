/*
 * What a rank shows of a call that has lasted a while: what the call needs, and what the rank has
 * sent, taken and entered, against which other ranks' needs are checked.
 *
 * It is a list of facts in fixed room. The list may stop anywhere, so each part that is whole ends
 * with a fact that says so. Ranks are the run's.
 */
#ifndef TIMED_WAIT_H
#define TIMED_WAIT_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A rank first shows a call of this age, and looks again as often. */
#define TIMED_WAIT_LOOK_NS INT64_C(250000000)

/* While nothing changes, `looked_ns` lags by up to this share of the call's age, or by a look.
 * For a loop of tests it lags by two looks at most. */
#define TIMED_WAIT_LAG_SHARE 16

#define TIMED_WAIT_BYTES 1248
#define TIMED_COUNTED_COMMS 32

enum {
    TIMED_WAIT_IS_ANY = 1 << 0,      /* One need is enough to end it. */
    TIMED_WAIT_POLLS = 1 << 1,       /* It is a loop of tests, */
    TIMED_WAIT_IS_SPARSE = 1 << 2,   /* ... with less than a quarter of its time inside them. */
    TIMED_WAIT_IS_THREADED = 1 << 3, /* Other threads may call MPI meanwhile. */
    TIMED_WAIT_IS_SENDING = 1 << 4,  /* Some of the rank's bytes have not left it. */
};

/* It holds while a call in progress has this `since_ns`, or for a loop of tests while that is set.
 */
typedef struct {
    _Atomic uint32_t turn; /* Odd while it is written, and 0 in a rank that never writes it. */
    _Atomic uint32_t what; /* The call, its flags << 8, and its site << 16. */
    _Atomic int64_t since_ns;
    _Atomic int64_t changed_ns; /* Since then, neither the facts nor the routes' totals have. */
    _Atomic int64_t looked_ns;  /* The thread was still making progress then. */
    _Atomic uint64_t facts[TIMED_WAIT_BYTES / sizeof(uint64_t)];
} timed_wait_t;

typedef enum {
    TIMED_FACT_END,
    TIMED_FACT_COMM, /* `value` is the communicator of the facts that follow. */

    /* The needs. */
    TIMED_FACT_SEND,       /* `message` */
    TIMED_FACT_RECEIVE,    /* `message`; a probe too. Without a peer, members follow. */
    TIMED_FACT_MATCHED,    /* `message`: a receive that has found its message. */
    TIMED_FACT_COLLECTIVE, /* `collective`. Members or neighbours follow. */
    TIMED_FACT_FINALIZE,   /* The members of its MPI_COMM_WORLD follow. */
    TIMED_FACT_OTHER,      /* Something that cannot be looked into. */
    TIMED_FACT_MEMBERS,    /* `members` */
    TIMED_FACT_ALL_MEMBERS,
    TIMED_FACT_ALL_NEEDS,

    /* For each communicator. */
    TIMED_FACT_ENTERED, /* `collective`: the latest that it has entered, latest first. */
    TIMED_FACT_PAIRS,   /* `pairs` */
    TIMED_FACT_ALL_PAIRS,

    /* Under ucx and cm: `value` is the slot of tally.h of an open receive that is no need. */
    TIMED_FACT_POSTED,
    TIMED_FACT_ALL_POSTED,
} timed_fact_kind_t;

enum {
    TIMED_NEEDS_ALL = 1 << 0,     /* It cannot end before every member has entered it. */
    TIMED_NEEDS_ROOT = 1 << 1,    /* The same for its root. */
    TIMED_NEEDS_MORE = 1 << 2,    /* Ranks that are not listed take part too. */
    TIMED_COUNT_IS_LOST = 1 << 3, /* Instead, in a TIMED_FACT_ENTERED. */
};

#define TIMED_PAIR_TAGS 4
#define TIMED_FACT_VALUES (7 + TIMED_PAIR_TAGS)

/* A peer, root or tag is stored plus one, so that 0 is a wildcard or none. */
typedef struct {
    timed_fact_kind_t kind;
    union {
        uint32_t values[TIMED_FACT_VALUES];
        uint32_t value;
        struct {
            uint32_t peer;
            uint32_t tag;
            uint32_t more; /* As many of the next ranks are awaited alike. */
        } message;
        struct {
            uint32_t number; /* Among its communicator's, from 1. */
            uint32_t call;
            uint32_t root;
            uint32_t flags; /* TIMED_NEEDS_* */
        } collective;
        struct {
            uint32_t first;
            uint32_t more;
            uint32_t stride;
        } members;
        /*
         * The program's own messages to and from a rank, and `more` of the next ones. Counts have
         * 16 bits. A member without any is left out.
         */
        struct {
            uint32_t first;
            uint32_t more;
            uint32_t sent;
            uint32_t taken;
            uint32_t held; /* Under ob1, those that have arrived and that no receive fits. */
            /* Their distinct tags; or under ucx and cm, those of the latest that were sent. */
            uint32_t tags[TIMED_PAIR_TAGS];
            uint32_t sent_sum; /* Under ucx and cm, as in tally.h. */
            uint32_t taken_sum;
        } pairs;
    };
} timed_fact_t;

/* A list while it is being written. Zeroed but for `limit`, it is empty. */
typedef struct {
    size_t limit; /* TIMED_WAIT_BYTES at most. */
    size_t used;
    bool is_full; /* It takes no more facts while this is set. */
    uint8_t bytes[TIMED_WAIT_BYTES];
} timed_facts_t;

void timed_facts_put(timed_facts_t *facts, const timed_fact_t *fact);

/* Reads the fact at `offset` of a steady copy, and moves on. It is false at the end. */
bool timed_wait_next(const timed_wait_t *wait, size_t *offset, timed_fact_t *fact);

/* The rank's side. Only one thread at a time may write. */
void timed_wait_write(timed_wait_t *wait, uint32_t what, int64_t since_ns, int64_t now_ns,
                      const timed_facts_t *facts);

/* Makes a steady copy, which is of no call if the rank is writing. */
void timed_wait_copy(timed_wait_t *copy, const timed_wait_t *wait);

unsigned timed_wait_flags(const timed_wait_t *wait);

#endif
