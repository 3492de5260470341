/*
 * What a rank shows of its own end, and of its connections' troubles. It needs no record and no
 * sample. All of it is 0 in a file of release 0.1.0.
 */
#ifndef TIMED_FATE_H
#define TIMED_FATE_H

#include "opal/timed/sample.h"

#include <stdatomic.h>
#include <stddef.h>

/* A rank shows this often that it lives, so a kill that leaves no trace still has an instant. */
#define TIMED_BEAT_NS INT64_C(100000000)

/* From this age of a rank on, its recording keeps only every third beat, to spare shared disks. */
#define TIMED_SLOW_BEAT_AGE_NS (300 * TIMED_BEAT_NS)
#define TIMED_SLOW_BEAT_NS (3 * TIMED_BEAT_NS)

#define TIMED_OWN_ADDRESSES 12
#define TIMED_MAX_TROUBLES 6

typedef enum {
    TIMED_DEATH_NONE,
    TIMED_DEATH_SIGNAL,     /* The code is its number. The program may have survived it. */
    TIMED_DEATH_EXIT,       /* The code is the status. */
    TIMED_DEATH_ABORT,      /* MPI_Abort, with that code. */
    TIMED_DEATH_FATAL,      /* MPI ended the rank: by an error handler, or an unseen MPI_Abort. */
    TIMED_DEATH_TERMINATED, /* It ended itself at SIGTERM or SIGINT, or for want of a launcher. */
} timed_death_kind_t;

typedef struct {
    uint16_t kind; /* timed_death_kind_t */
    uint16_t site; /* Of the call that ended it, or 0. */
    int32_t code;
} timed_death_t;

typedef enum {
    TIMED_TROUBLE_NONE,
    TIMED_TROUBLE_CLOSED,      /* The peer closed it in good order, before the job's end. */
    TIMED_TROUBLE_RESET,       /* By the peer, its death, or something between. */
    TIMED_TROUBLE_UNCONNECTED, /* An attempt has no answer yet, or failed. */
    TIMED_TROUBLE_SILENT,      /* Its bytes are sent again and again. A full window is not this. */
} timed_trouble_kind_t;

enum {
    TIMED_TROUBLE_IS_OWN_ADDRESS = 1 << 0, /* The host has the address `there` itself. */
    TIMED_TROUBLE_SMALL_PASS = 1 << 1, /* A probe was answered, and `packet_bytes` lost after it. */
    TIMED_TROUBLE_SMALL_FAIL = 1 << 2, /* A probe had no answer. */
};

typedef struct {
    uint8_t kind; /* timed_trouble_kind_t */
    uint8_t flags;
    uint16_t error; /* An errno value, or 0. */
    int32_t peer;   /* Or TIMED_NO_RANK. */
    int64_t since_ns;
    int64_t closed_ns; /* When it was last found closed, or 0 while it may recover. */
    timed_address_t here;
    timed_address_t there;
    uint16_t port;
    uint16_t packet_bytes; /* The payload of what was last sent again, or 0. */
    uint32_t retransmits;
    uint64_t owed_bytes;
    /* The rail of a connection; or the interface that has an attempt's `there`, or else `here`. */
    char device[24];
} timed_trouble_t;

typedef struct {
    timed_address_t addresses[TIMED_OWN_ADDRESSES]; /* The first that its connections had. */
    timed_trouble_t list[TIMED_MAX_TROUBLES];       /* In no order. */
} timed_troubles_t;

typedef struct {
    _Alignas(64) _Atomic int64_t alive_ns; /* A recording has this line in its header instead. */

    _Alignas(64) _Atomic int64_t died_ns;
    _Atomic uint64_t death;         /* timed_death_t */
    _Atomic uint32_t outlives_term; /* Not 0 if the program handles or ignores SIGTERM. */
    _Atomic uint32_t lacks_room;    /* Not 0 once a trouble has been left out. */
    _Atomic uint32_t turn;          /* Odd while `troubles` is written. */

    _Alignas(64) union {
        timed_troubles_t troubles;
        uint64_t words[sizeof(timed_troubles_t) / sizeof(uint64_t)];
    };
} timed_fate_t;

_Static_assert(96 == sizeof(timed_trouble_t) && 896 == sizeof(timed_fate_t),
               "the format fixes these sizes");

/* The first is safe in a signal's handler. Only one thread at a time may write troubles. */
void timed_fate_set_death(timed_fate_t *fate, timed_death_t death, int64_t now_ns);
void timed_fate_set_troubles(timed_fate_t *fate, const timed_troubles_t *troubles);

timed_death_t timed_fate_death(const timed_fate_t *fate);

/* Makes a steady copy. While the rank writes its troubles, the copy keeps those that it had. */
void timed_fate_copy(timed_fate_t *copy, const timed_fate_t *fate);

#define TIMED_ADDRESS_TEXT_BYTES 46

void timed_address_text(const timed_address_t *address, char text[TIMED_ADDRESS_TEXT_BYTES]);

#endif
