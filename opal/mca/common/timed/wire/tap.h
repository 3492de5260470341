/*
 * Stamps on the TCP sockets of a library whose endpoints we cannot see, such as UCX or libfabric.
 * We stand in for that library's own calls of send(), sendmsg(), recv(), recvmsg(), epoll_ctl(),
 * epoll_wait(), connect() and close(). Each socket's stream is counted from its writes, and its
 * rail is the kernel's choice.
 *
 * The library must use a socket from one thread at a time, and only from threads that may write
 * records. Bytes for which the observer places no fragment still keep the rail busy.
 */
#ifndef OPAL_COMMON_TIMED_WIRE_TAP_H
#define OPAL_COMMON_TIMED_WIRE_TAP_H

#include "opal/mca/common/timed/wire/socket.h"

#include <sys/uio.h>

#pragma GCC visibility push(hidden)

/* A socket of the library. It lasts until the recorder stops, and serves later ones of its number.
 */
typedef struct {
    opal_common_timed_socket_t socket;              /* Its `route` is that of its writes. */
    const opal_common_timed_route_t *arrival_route; /* ... and this that of its reads. */
    uint64_t written;                               /* The offset of the next byte. */
    void *owner;                                    /* The observer's. NULL in a new socket. */
    _Atomic int use;                                /* The tap's. */
} opal_common_timed_tapped_t;

typedef struct {
    const char *btl;      /* What its routes are called. */
    void (*caller)(void); /* Any function of the library. */
    /* Whether a socket that this thread uses now for the first time is the job's. */
    bool (*is_ours)(void);
    /* The library is about to write these bytes at `written`. The kernel may take fewer, or none.
     */
    void (*before_write)(opal_common_timed_tapped_t *tapped, const struct iovec *pieces, int count,
                         size_t bytes);
    /* These two are optional. */
    void (*after_read)(opal_common_timed_tapped_t *tapped, size_t bytes);
    void (*before_close)(opal_common_timed_tapped_t *tapped);
} opal_common_timed_tap_t;

/*
 * For an observer's `attach` and `detach`; a rank has one tap. The observer's `describe` must have
 * added a route with sockets, or no thread will read late stamps. Returns NULL, or why it failed.
 */
const char *opal_common_timed_tap_open(const opal_common_timed_tap_t *observer);
void opal_common_timed_tap_close(void);

/* The recorder calls this once the helper has stopped. */
void opal_common_timed_tap_free(void);

/*
 * For `before_write`: a fragment ends at the offset `end`, which is beyond that of any earlier one
 * and may be beyond this write. It sets the record's route, and where stamps will come, its
 * `stream_end`, `awaits` and busy flag. The record has its time, and must be published at once.
 */
void opal_common_timed_tap_place(opal_common_timed_tapped_t *tapped, timed_record_t *record,
                                 uint64_t end);

#pragma GCC visibility pop

#endif
