/*
 * The rank's TCP connections, for the sampler. Their owners say when one begins and, if they can,
 * when it is about to end. Any thread may call these, and they keep errno.
 */
#ifndef OPAL_COMMON_TIMED_CONNECTIONS_H
#define OPAL_COMMON_TIMED_CONNECTIONS_H

#include "opal/mca/common/timed/common_timed_route.h"

#include <sys/socket.h>

#pragma GCC visibility push(hidden)

/* The socket is connected. Saying so again does nothing. The peer may be TIMED_NO_RANK. */
void opal_common_timed_connection_open(int fd, const opal_common_timed_route_t *route,
                                       const opal_common_timed_route_t *arrival_route,
                                       int32_t peer);

/*
 * Stands in for connect(), so that an attempt that fails or has no answer is seen. The thread may
 * say beforehand whom its next one is for, and whether that rank is on another host.
 */
int opal_common_timed_connect(int fd, const struct sockaddr *there, socklen_t length);
void opal_common_timed_connection_expect(int32_t peer, bool is_remote);

/* It is still open. Any other descriptor is ignored. */
void opal_common_timed_connection_close(int fd);

/* It has been written to. */
void opal_common_timed_connection_wake(int fd);

/* The rank gives up, perhaps for a connection that has failed since the last look. */
void opal_common_timed_connections_check(void);

/* The job is ending, so peers may now close connections at any time. */
void opal_common_timed_connections_expect_stop(void);

/* The kernel's name for a socket, which a later one of the same descriptor does not have; or 0. */
static inline uint64_t opal_common_timed_cookie_of(int fd)
{
    uint64_t cookie = 0;
    socklen_t length = sizeof(cookie);
    return 0 == getsockopt(fd, SOL_SOCKET, SO_COOKIE, &cookie, &length) ? cookie : 0;
}

#pragma GCC visibility pop

#endif
