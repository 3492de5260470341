/*
 * A TCP socket whose bytes the kernel stamps. Each stamp says that the bytes up to some offset have
 * left. The rank only records that; the reader matches it to fragments, so no burst is too long.
 *
 * The owner is the observer of whichever transport writes to the socket. It enables the socket when
 * that is connected. For each fragment it calls _post() before the transport has it, _written()
 * when it is all in the kernel, and _watch() before it may return to the application. It calls
 * _read() when the socket is ready, as a waiting stamp keeps it so. Before all that, it lets
 * writes.h take over the transport's writes.
 */
#ifndef OPAL_COMMON_TIMED_WIRE_SOCKET_H
#define OPAL_COMMON_TIMED_WIRE_SOCKET_H

#include "opal/mca/common/timed/common_timed_rails.h"
#include "opal/mca/common/timed/common_timed_route.h"
#include "opal/mca/common/timed/common_timed_worklist.h"
#include "opal/mca/common/timed/wire/writes.h"

#pragma GCC visibility push(hidden)

/* A burst's stamps are read after this many writes, long before they can fill the queue. */
#define OPAL_COMMON_TIMED_WRITES_PER_READ 16

typedef enum {
    OPAL_COMMON_TIMED_SOCKET_NONE,       /* Not used yet, or closed. */
    OPAL_COMMON_TIMED_SOCKET_CONNECTING, /* Fragments wait for the connection. */
    OPAL_COMMON_TIMED_SOCKET_STAMPING,
    OPAL_COMMON_TIMED_SOCKET_BROKEN, /* It will give no stamps. */
} opal_common_timed_socket_state_t;

/* Whether a socket's driver gives stamps. Only they show it: neither ethtool nor setsockopt does.
 */
typedef enum {
    OPAL_COMMON_TIMED_DRIVER_UNKNOWN, /* So the fallback's stamps are taken too. */
    OPAL_COMMON_TIMED_DRIVER_STAMPS,
    OPAL_COMMON_TIMED_DRIVER_SILENT,
} opal_common_timed_driver_t;

/*
 * The stream of bytes to one peer. Offsets go on across reconnections. It starts zeroed but for its
 * first four fields, and must last until the recorder has stopped.
 */
typedef struct {
    const opal_common_timed_route_t *route; /* It must give stamps. */
    opal_common_timed_meters_t *meters;     /* NULL unless rails are weighted. */
    int32_t peer;
    uint64_t number; /* From timed_socket_number(), or 0 if the route and the peer name it. */

    _Atomic int state; /* opal_common_timed_socket_state_t */

    /* The senders' side. */
    _Atomic uint64_t posted;
    _Atomic uint64_t unwritten;   /* Fragments that are not yet all in the kernel. */
    _Atomic int64_t newest_ns;    /* When the fragment that ends at `posted` was posted. */
    _Atomic int64_t oldest_ns;    /* The same for the first fragment of this burst. */
    _Atomic uint64_t oldest_end;  /* ... and where it ends. */
    opal_common_timed_work_t due; /* For the helper. */
    _Atomic uint16_t unread;      /* Writes since its stamps were last read. */
    _Atomic bool occupied;        /* The socket has bytes that have not left. */
    opal_common_timed_writes_t writes;

    /* The side of whoever has set `reading`. */
    _Atomic bool reading;
    _Atomic int fd;  /* Others may poll it. */
    uint64_t cookie; /* The kernel's name for the socket, which a reused `fd` would not have. */
    uint64_t origin; /* The offset of the kernel's key 0. */
    _Atomic uint64_t known[TIMED_STAMP_KINDS];
    _Atomic uint64_t maybe_dropped_until; /* Stamps of bytes before this may have been dropped. */
    _Atomic int64_t read_ns;              /* When all the stamps that had come were last read. */
    int64_t departure_ns; /* The time of the last stamp that says when bytes left. */
    timed_wall_t wall;
    opal_common_timed_driver_t driver;
    bool writes_are_ours;  /* If not, a stamp is true only of the fragment that asked for it. */
    uint64_t queued;       /* Where the fallback's latest stamp lies, */
    uint64_t first_queued; /* ... and its first since all that it had stamped had left. */
} opal_common_timed_socket_t;

/*
 * Switches stamps on for a connected socket that nobody is writing to, and that has been given the
 * stream up to `written`. Returns 0 or an errno value.
 */
int opal_common_timed_socket_enable(opal_common_timed_socket_t *socket, int fd, uint64_t written);

/* Ends a socket that stays open for now, and leaves no stamp in it. */
void opal_common_timed_socket_disable(opal_common_timed_socket_t *socket);

/* Gives a socket that is new, or has ended, to another connection. */
void opal_common_timed_socket_reuse(opal_common_timed_socket_t *socket,
                                    const opal_common_timed_route_t *route);

/* Takes a socket that is not stamping, and the bytes that wait for it, to another route. */
void opal_common_timed_socket_move(opal_common_timed_socket_t *socket,
                                   const opal_common_timed_route_t *route);

/*
 * Gives a fragment, whose record has its time, the next `bytes` of the stream. The owner keeps
 * these calls in the order of the bytes. A broken socket only counts the fragment.
 */
void opal_common_timed_socket_post(opal_common_timed_socket_t *socket, timed_record_t *record,
                                   uint64_t bytes);

/*
 * A fragment is all in the kernel, or never will be. If the owner knows that the socket `is_open`,
 * this may read its stamps.
 */
void opal_common_timed_socket_written(opal_common_timed_socket_t *socket, bool is_open);

/* The transport is about to write what did not fit before. */
void opal_common_timed_socket_resume(opal_common_timed_socket_t *socket);

/* Has the helper read the stamps that are due, unless this thread soon comes back for them. */
void opal_common_timed_socket_watch(opal_common_timed_socket_t *socket);

/* Records the stamps that are waiting. The socket is open, unless it has been ended. */
void opal_common_timed_socket_read(opal_common_timed_socket_t *socket);

/*
 * The same when the socket may be closed at any moment. With `settle` it also gives up on stamps
 * that can no longer come. Returns whether it learned anything.
 */
bool opal_common_timed_socket_read_late(opal_common_timed_socket_t *socket, bool settle);

/* Waits for the last stamps of a socket that is about to be closed, and takes that off `left_ns`.
 */
void opal_common_timed_socket_flush(opal_common_timed_socket_t *socket, _Atomic int64_t *left_ns);

/* Records that no more stamps will come, and leaves the socket in the given state. */
void opal_common_timed_socket_end(opal_common_timed_socket_t *socket,
                                  opal_common_timed_socket_state_t state);

/* The next write starts a new burst, and its stamp is read at once. */
static inline void opal_common_timed_socket_end_burst(opal_common_timed_socket_t *socket)
{
    atomic_store_explicit(&socket->unread, OPAL_COMMON_TIMED_WRITES_PER_READ, memory_order_relaxed);
}

static inline int opal_common_timed_socket_state(const opal_common_timed_socket_t *socket)
{
    /* Pairs with the release in opal_common_timed_socket_enable(), for the socket's identity. */
    return atomic_load_explicit(&socket->state, memory_order_acquire);
}

/* A number that the transport has closed since may be another file's. */
static inline int opal_common_timed_socket_fd(const opal_common_timed_socket_t *socket)
{
    return atomic_load_explicit(&socket->fd, memory_order_relaxed);
}

static inline bool opal_common_timed_socket_has_unwritten(const opal_common_timed_socket_t *socket)
{
    return 0 != atomic_load_explicit(&socket->unwritten, memory_order_relaxed);
}

/* Whether stamps are still to come. Relaxed, as it is only a hint. */
static inline bool opal_common_timed_socket_is_due(const opal_common_timed_socket_t *socket)
{
    if (OPAL_COMMON_TIMED_SOCKET_STAMPING != opal_common_timed_socket_state(socket)) {
        return false;
    }
    uint64_t posted = atomic_load_explicit(&socket->posted, memory_order_relaxed);
    for (int stamp = 0; stamp < TIMED_STAMP_KINDS; stamp++) {
        if (0 != (socket->route->stamps & 1 << stamp)
            && atomic_load_explicit(&socket->known[stamp], memory_order_relaxed) < posted) {
            return true;
        }
    }
    return false;
}

#pragma GCC visibility pop

#endif
