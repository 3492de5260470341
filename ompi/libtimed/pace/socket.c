/*
 * Paces a TCP socket. What we have sent is in flight until it is acknowledged. What we have read
 * is, in effect, in flight too: the receive buffer is kept small and all but full, so each byte
 * read opens the window for one more.
 */
#include "pace/pace.h"

#include "pace/tuning.h"

#include <errno.h>
#include <limits.h>
#include <linux/sockios.h>
#include <linux/tcp.h>
#include <math.h>
#include <netinet/in.h>
#include <poll.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/socket.h>

/* Linux 5.14 has it. Before that, a receive buffer that was once set stays as it is. */
#ifndef SO_BUF_LOCK
#    define SO_BUF_LOCK 72
#endif
#define RECEIVE_BUFFER_LOCK 2

static int set_option(int fd, int level, int name, int value)
{
    return 0 == setsockopt(fd, level, name, &value, sizeof(value)) ? 0 : -errno;
}

static bool set_congestion(int fd, const char *name)
{
    return 0 == setsockopt(fd, IPPROTO_TCP, TCP_CONGESTION, name, strlen(name));
}

static size_t queued_bytes(int fd, unsigned long queue)
{
    int bytes = 0;
    return 0 == ioctl(fd, queue, &bytes) ? (size_t) bytes : 0;
}

/*
 * bbr takes our pauses for a slow link, and then spreads over MPI's time what we meant to have
 * drained. We bound the bytes in flight ourselves, so any algorithm that just sends will do. Every
 * user may choose reno.
 */
static void tune_for_job(timed_socket_t *socket)
{
    socklen_t length = sizeof(socket->congestion) - 1;

    socket->tuned = true;
    if (0 != getsockopt(socket->fd, IPPROTO_TCP, TCP_CONGESTION, socket->congestion, &length)
        || 0 != strncmp(socket->congestion, "bbr", 3)
        || !(set_congestion(socket->fd, "cubic") || set_congestion(socket->fd, "reno"))) {
        socket->congestion[0] = '\0';
    }
}

void timed_pace_release_socket(timed_pace_t *pace)
{
    timed_socket_t *socket = &pace->socket;
    int locks;

    if (!socket->tuned) {
        return;
    }
    if ('\0' != socket->congestion[0]) {
        (void) set_congestion(socket->fd, socket->congestion);
    }
    if (0 == getsockopt(socket->fd, SOL_SOCKET, SO_BUF_LOCK, &locks, &(socklen_t){sizeof(locks)})) {
        (void) set_option(socket->fd, SOL_SOCKET, SO_BUF_LOCK, locks & ~RECEIVE_BUFFER_LOCK);
    }
    socket->tuned = false;
    socket->buffer_bytes = 0;
}

/* A buffer that shrinks may drop what the peer was already allowed to send, so it seldom does. */
static void size_buffer(timed_socket_t *socket, const timed_flow_t *flow)
{
    const int bytes
        = (int) fmin(fmax(timed_flow_full_bytes(flow), PACE_MIN_BUFFER_BYTES), INT_MAX / 4);

    if (bytes > socket->buffer_bytes + socket->buffer_bytes / 4
        || bytes < socket->buffer_bytes / 4) {
        socket->buffer_bytes = bytes;
        /* The kernel doubles the size for its overhead, and no longer moves the clamp itself. */
        (void) set_option(socket->fd, SOL_SOCKET, SO_RCVBUF, bytes);
        (void) set_option(socket->fd, IPPROTO_TCP, TCP_WINDOW_CLAMP, 2 * bytes);
    }
}

static int64_t look_and_tune(timed_pace_t *pace)
{
    timed_socket_t *socket = &pace->socket;
    const int64_t now_ns = timed_pace_look(pace);
    struct tcp_info info = {0};

    if (now_ns - socket->rtt_read_ns >= PACE_IDLE_LOOK_NS
        && 0 == getsockopt(socket->fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof(info)})) {
        socket->rtt_read_ns = now_ns;
        pace->directions[TIMED_OUTWARD].flow.latency_ns
            = pace->directions[TIMED_INWARD].flow.latency_ns
            = INT64_C(1000) * MIN(info.tcpi_min_rtt, info.tcpi_rtt);
    }
    if (!timed_pace_has_job(pace)) {
        timed_pace_release_socket(pace);
        return now_ns;
    }
    if (!socket->tuned) {
        tune_for_job(socket);
    }
    size_buffer(socket, &pace->directions[TIMED_INWARD].flow);
    return now_ns;
}

int timed_pace_take_socket(timed_pace_t *pace)
{
    const int rc = set_option(pace->socket.fd, IPPROTO_TCP, TCP_NODELAY, 1);
    if (0 == rc) {
        pace->directions[TIMED_OUTWARD].flow.exempt_bytes = PACE_LOGIN_BYTES;
        pace->directions[TIMED_INWARD].flow.exempt_bytes = PACE_LOGIN_BYTES;
        pace->directions[TIMED_OUTWARD].flow.keeps_alive = true;
        (void) look_and_tune(pace);
    }
    return rc;
}

static ssize_t try_to_send(timed_pace_t *pace, const void *data, size_t bytes)
{
    timed_socket_t *socket = &pace->socket;
    const size_t flight_bytes = queued_bytes(socket->fd, SIOCOUTQ);
    /* Some bytes in flight may have been sent before the pace was opened. */
    const uint64_t acked_bytes
        = MAX(socket->acked_bytes + flight_bytes, pace->status.sent_bytes) - flight_bytes;

    bytes = timed_pace_grant(pace, TIMED_OUTWARD, bytes, acked_bytes - socket->acked_bytes,
                             flight_bytes);
    socket->acked_bytes = acked_bytes;
    /* Sending nothing still reports a connection that has failed. */
    const ssize_t sent = send(socket->fd, data, bytes, MSG_DONTWAIT | MSG_NOSIGNAL);
    /* Else a rate that is far too high would never be corrected, as the socket fills first. */
    pace->directions[TIMED_OUTWARD].saturated |= sent < (ssize_t) bytes;
    if (sent <= 0) {
        return 0 == sent ? -EAGAIN : -errno;
    }
    timed_pace_moved(pace, TIMED_OUTWARD, (size_t) sent);
    return sent;
}

static ssize_t try_to_receive(timed_pace_t *pace, void *data, size_t bytes)
{
    timed_socket_t *socket = &pace->socket;
    const timed_flow_t *flow = &pace->directions[TIMED_INWARD].flow;
    const size_t waiting_bytes = queued_bytes(socket->fd, SIOCINQ);
    const uint64_t arrived_bytes
        = MAX(pace->status.received_bytes + waiting_bytes, socket->arrived_bytes)
          - socket->arrived_bytes;

    socket->arrived_bytes += arrived_bytes;
    socket->expected_bytes -= MIN(socket->expected_bytes, arrived_bytes);
    if (arrived_bytes > 0) {
        socket->awaited_ns = pace->looked_ns;
    } else if (pace->looked_ns - socket->awaited_ns > flow->horizon_ns + flow->latency_ns) {
        socket->expected_bytes = 0; /* The peer has no more to send. */
    }
    bytes = timed_pace_grant(pace, TIMED_INWARD, MIN(bytes, waiting_bytes), arrived_bytes,
                             socket->expected_bytes);
    /* Likewise, while the peer is still working through what it may send. */
    pace->directions[TIMED_INWARD].saturated
        |= arrived_bytes > 0 && socket->expected_bytes >= PACE_MIN_FLIGHT_BYTES;
    if (0 == bytes) {
        /* Only a read tells the end of the stream, or its failure, from silence. */
        const ssize_t peeked
            = waiting_bytes > 0 ? 1 : recv(socket->fd, data, 1, MSG_DONTWAIT | MSG_PEEK);
        return peeked > 0 ? -EAGAIN : 0 == peeked ? 0 : -errno;
    }
    const ssize_t received = recv(socket->fd, data, bytes, MSG_DONTWAIT);
    if (received < 0) {
        return -errno;
    }
    socket->expected_bytes += socket->tuned ? (size_t) received : 0;
    socket->awaited_ns = pace->looked_ns;
    timed_pace_moved(pace, TIMED_INWARD, (size_t) received);
    return received;
}

static ssize_t move(timed_pace_t *pace, const void *out, void *in, size_t bytes, int64_t timeout_ns)
{
    if (pace->socket.fd < 0 || 0 == bytes) {
        return pace->socket.fd < 0 ? -ENOTSOCK : 0;
    }
    for (const int64_t start_ns = look_and_tune(pace);; (void) look_and_tune(pace)) {
        ssize_t rc = NULL == in ? try_to_send(pace, out, bytes) : try_to_receive(pace, in, bytes);
        if (-EAGAIN != rc
            || 0
                   != (rc = timed_pace_pause(pace, NULL == in ? POLLOUT : POLLIN, start_ns,
                                             timeout_ns))) {
            return rc;
        }
    }
}

ssize_t timed_pace_send(timed_pace_t *pace, const void *data, size_t bytes, int64_t timeout_ns)
{
    return move(pace, data, NULL, bytes, timeout_ns);
}

ssize_t timed_pace_recv(timed_pace_t *pace, void *data, size_t bytes, int64_t timeout_ns)
{
    return move(pace, NULL, data, bytes, timeout_ns);
}
