#include "stamp_probe.h"

#include <errno.h>
#include <linux/net_tstamp.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#define PATIENCE_MS 2000

/* The kernel completes the handshake and takes the byte without an accept(). */
static int connect_pair(int listener, int sender)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t length = sizeof(address);
    const struct timeval patience = {.tv_sec = PATIENCE_MS / 1000};

    if (0 != bind(listener, (struct sockaddr *) &address, length) || 0 != listen(listener, 1)
        || 0 != getsockname(listener, (struct sockaddr *) &address, &length)
        || 0 != setsockopt(sender, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience))
        || 0 != connect(sender, (struct sockaddr *) &address, length)) {
        return -errno;
    }
    return 0;
}

static int await_stamp(int sender)
{
    struct pollfd errors = {.fd = sender};
    _Alignas(struct cmsghdr) char control[512];
    struct msghdr message = {.msg_control = control, .msg_controllen = sizeof(control)};

    if (1 != send(sender, "", 1, MSG_NOSIGNAL)) {
        return -errno;
    }
    if (1 != poll(&errors, 1, PATIENCE_MS)) {
        return -ETIMEDOUT;
    }
    if (recvmsg(sender, &message, MSG_ERRQUEUE) < 0) {
        return -errno;
    }
    for (struct cmsghdr *part = CMSG_FIRSTHDR(&message); NULL != part;
         part = CMSG_NXTHDR(&message, part)) {
        if (SOL_SOCKET == part->cmsg_level && SCM_TIMESTAMPING == part->cmsg_type) {
            return 0;
        }
    }
    return -ENOMSG;
}

static int probe(int listener, int sender, const char **step)
{
    const int flags = SOF_TIMESTAMPING_TX_SOFTWARE | SOF_TIMESTAMPING_SOFTWARE
                      | SOF_TIMESTAMPING_OPT_ID | SOF_TIMESTAMPING_OPT_TSONLY;

    *step = "connect over loopback";
    const int rc = connect_pair(listener, sender);
    if (0 != rc) {
        return rc;
    }
    *step = "switch on SO_TIMESTAMPING";
    if (0 != setsockopt(sender, SOL_SOCKET, SO_TIMESTAMPING, &flags, sizeof(flags))) {
        return -errno;
    }
    *step = "get a transmit stamp";
    return await_stamp(sender);
}

int stamp_probe(const char **step)
{
    *step = "make a TCP socket";
    const int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (listener < 0) {
        return -errno;
    }
    const int sender = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    const int rc = sender < 0 ? -errno : probe(listener, sender, step);
    if (sender >= 0) {
        close(sender);
    }
    close(listener);
    return rc;
}
