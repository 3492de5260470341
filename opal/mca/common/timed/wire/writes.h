/* Stands in for a transport's writev(), so that each fragment's stamp is that of its own packet. */
#ifndef OPAL_COMMON_TIMED_WIRE_WRITES_H
#define OPAL_COMMON_TIMED_WIRE_WRITES_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/socket.h>

#pragma GCC visibility push(hidden)

/* A socket's part. The transport writes from one thread at a time, so its atomics are relaxed. */
typedef struct {
    const _Atomic uint64_t *left; /* The offset up to which the stream is known to have left. */
    bool is_tapped;               /* Its writes come through opal_common_timed_writes_send(). */
    _Atomic uint64_t written;
    _Atomic uint32_t segment_bytes; /* TCP's MSS. */
    _Atomic uint32_t packet_bytes;  /* The whole segments that TCP will keep in one packet. */
    _Atomic uint32_t open_bytes;    /* Of the last packet, if a fragment ends in it. Else 0. */
    _Atomic bool is_partial;        /* The last write took only some of its bytes. */
    _Atomic bool has_backlog;       /* Bytes were waiting when stamps were last read. */
    _Atomic bool has_short;         /* Its writes are short, so that each packet has a stamp. */

    /* The rest belongs to whoever reads the stamps. */
    bool has_long_packets;  /* A waiting packet may have several segments, so TCP can cut it. */
    int64_t backlog_ns;     /* When it last had one. */
    uint32_t covered_bytes; /* The backlog whose stamps its receive buffer has room for. */

    /* The best rate at which bytes have left, and the start of the span that is being measured. */
    uint64_t bytes_per_s;
    uint64_t span_offset;
    int64_t span_ns;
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

/* Does what sendmsg() would, for a message of this many bytes. */
ssize_t opal_common_timed_writes_send(opal_common_timed_writes_t *writes, int fd,
                                      const struct msghdr *message, size_t bytes, int flags);

/* The socket's stamps have just been read. */
void opal_common_timed_writes_review(opal_common_timed_writes_t *writes, int fd, int64_t now_ns);

#pragma GCC visibility pop

#endif
