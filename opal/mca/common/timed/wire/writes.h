/* Stands in for a transport's writev(), so that each fragment's stamp is that of its own packet. */
#ifndef OPAL_COMMON_TIMED_WIRE_WRITES_H
#define OPAL_COMMON_TIMED_WIRE_WRITES_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#pragma GCC visibility push(hidden)

/* A socket's part. The transport writes from one thread at a time, so all of it is relaxed. */
typedef struct {
    const _Atomic uint64_t *left; /* The offset up to which the stream is known to have left. */
    _Atomic uint64_t written;
    _Atomic uint32_t segment_bytes; /* TCP's MSS. */
    _Atomic uint32_t open_bytes;    /* Of the last segment, if a fragment ends in it. Else 0. */
    _Atomic bool is_partial;        /* The last write took only some of its bytes. */
    _Atomic bool has_backlog;       /* Bytes were waiting when stamps were last read. */
    _Atomic bool has_split;         /* Its writes are short, so that each segment has a stamp. */
    uint32_t covered_bytes;         /* The backlog whose stamps its receive buffer has room for. */
} opal_common_timed_writes_t;

/*
 * Takes over writev() in the library that has this function, until the recorder stops. There, one
 * call must write one fragment, or what is left of it. Says so once if that cannot be done. Only
 * one thread at a time may call this.
 */
void opal_common_timed_writes_take_over(void (*function)(void));
void opal_common_timed_writes_close(void);

/* Returns whether the socket's writes will pass through us. Nobody may be writing to it. */
bool opal_common_timed_writes_begin(opal_common_timed_writes_t *writes, int fd, uint64_t written,
                                    const _Atomic uint64_t *left);
void opal_common_timed_writes_end(opal_common_timed_writes_t *writes, int fd);

/* The socket's stamps have just been read. */
void opal_common_timed_writes_review(opal_common_timed_writes_t *writes, int fd);

#pragma GCC visibility pop

#endif
