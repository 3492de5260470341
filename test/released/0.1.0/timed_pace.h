/**
 * @file
 * Moves data while MPI leaves a rail free. timed.h includes this file, and its conventions hold.
 *
 * Stopping when MPI starts is too late, because bytes that the kernel has queued go first. A pace
 * watches a gate, measures the link, and keeps no more in flight than will have drained when the
 * promised gap ends. Without a job it sets no limit. All of a user's paces on a host and rail share
 * one budget, and one that is killed or stopped gives up its share within 50 ms.
 *
 * Over a TCP socket, call timed_pace_send() and timed_pace_recv() in place of send() and recv().
 * With anything else, such as a file on Lustre, move one piece at a time:
 *
 *     timed_pace_open(NULL, "ib0", -1, &pace);
 *     while (left > 0 && (piece = timed_pace_begin(pace, left, TIMED_FOREVER)) > 0) {
 *         left -= write_and_sync(piece);
 *         timed_pace_end(pace, piece);
 *     }
 *     timed_pace_close(pace);
 *
 * A timeout is 0, more, or TIMED_FOREVER. A function that takes one returns -EAGAIN when it passes,
 * and -EINTR after a signal's handler has run.
 */
#ifndef TIMED_PACE_H
#define TIMED_PACE_H

#include <stdbool.h>
#include <sys/types.h>
#include <timed_gate.h>

#ifdef __cplusplus
extern "C" {
#endif

/** No piece is larger, so that a job that starts is not kept waiting for long. */
#define TIMED_PACE_MAX_PIECE_BYTES ((size_t) 8 << 20)

/** One transfer's way through a gate. */
typedef struct timed_pace timed_pace_t;

/** What a pace has done so far. */
typedef struct {
    const char *rail;              /**< Empty for all that leave the host. */
    const timed_gate_view_t *view; /**< What it last saw. */
    uint64_t sent_bytes;           /**< Pieces count as sent. */
    uint64_t received_bytes;
    int64_t yielded_ns; /**< How long it had bytes to move and MPI kept it from moving any. */
    int64_t stalled_ns; /**< How long that has now lasted without a break. */
    uint64_t link_rate; /**< Bytes a second, as measured in the faster direction. */
    bool shared;        /**< False if the budget's file could not be had, so that it is alone. */
} timed_pace_status_t;

/**
 * Opens a pace, and a gate for it: see timed_gate_open(). The budget is a small file in `dir`.
 * @param rail As for a gate, except that with a socket NULL stands for the socket's own rail.
 * @param fd A connected TCP socket, or -1 to move pieces. It stays the caller's, and must stay open
 * as long as the pace. The pace turns off Nagle's delay. While a job uses the rail, it also sizes
 * the receive buffer and replaces a congestion control that holds bytes back.
 * @param pace On success, a handle for timed_pace_close().
 * @return 0; an error of timed_gate_open() or timed_rail_of_socket(); or that of a socket which is
 * not TCP.
 */
TIMED_API int timed_pace_open(const char *dir, const char *rail, int fd, timed_pace_t **pace);

/** Closes a pace, which may be NULL. */
TIMED_API void timed_pace_close(timed_pace_t *pace);

/** Lets this many bytes a second pass each way even if that delays MPI. The default is 0. */
TIMED_API void timed_pace_set_min_rate(timed_pace_t *pace, uint64_t rate);

/** The result is valid until the pace is closed, and the calls below keep it up to date. */
TIMED_API const timed_pace_status_t *timed_pace_status(const timed_pace_t *pace);

/**
 * Waits until a piece may move. Move it, see that it has arrived, and call timed_pace_end().
 * @return Its size, from 1 to `bytes`; or -EINVAL if `bytes` is 0 or the pace has a socket.
 */
TIMED_API ssize_t timed_pace_begin(timed_pace_t *pace, size_t bytes, int64_t timeout_ns);

/** Says how much of the piece has moved, which may be none. The time taken measures the link. */
TIMED_API void timed_pace_end(timed_pace_t *pace, size_t bytes);

/**
 * Sends as much as may be in flight now. It raises no SIGPIPE.
 * @return How many bytes it took; -ENOTSOCK if the pace has no socket; or an error of send().
 */
TIMED_API ssize_t timed_pace_send(timed_pace_t *pace, const void *data, size_t bytes,
                                  int64_t timeout_ns);

/**
 * Receives. What it leaves unread closes the receive window, which holds the peer back.
 * @return How many bytes it stored; 0 at the end of the stream; or an error as above.
 */
TIMED_API ssize_t timed_pace_recv(timed_pace_t *pace, void *data, size_t bytes, int64_t timeout_ns);

/**
 * For an event loop, after calls with a timeout of 0 have returned -EAGAIN.
 * @param events In: POLLOUT to send and POLLIN to receive. Out: what to poll the socket for.
 * @return The nanoseconds after which to call again, even if the socket is not ready.
 */
TIMED_API int64_t timed_pace_poll(const timed_pace_t *pace, short *events);

#ifdef __cplusplus
}
#endif

#endif
