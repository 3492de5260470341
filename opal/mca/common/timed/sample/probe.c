/*
 * A stalled connection repeats only its oldest segment, so it cannot show whether a smaller one
 * would pass. A SYN to the same address and port does: the kernel there answers it, with a reset or
 * as a listener. A filter drops that answer and the socket counts it, so no connection is made, and
 * the peer's transport notices nothing.
 */
#include "opal_config.h"

#include "opal/mca/common/timed/sample/troubles.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

typedef union {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
} end_t;

static socklen_t end_of(const timed_address_t *address, uint16_t port, end_t *end)
{
    *end = (end_t){.v6 = {.sin6_family = AF_INET6, .sin6_port = htons(port)}};
    memcpy(&end->v6.sin6_addr, address->bytes, sizeof(address->bytes));
    if (!IN6_IS_ADDR_V4MAPPED(&end->v6.sin6_addr)) {
        return sizeof(end->v6);
    }
    end->v4 = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons(port)};
    memcpy(&end->v4.sin_addr, address->bytes + 12, sizeof(end->v4.sin_addr));
    return sizeof(end->v4);
}

/* Returns -1 if the kernel does not tell. */
static int64_t drops_of(int fd)
{
    uint32_t figures[SK_MEMINFO_VARS];
    socklen_t length = sizeof(figures);

    return 0 == getsockopt(fd, SOL_SOCKET, SO_MEMINFO, figures, &length)
                   && length > SK_MEMINFO_DROPS * sizeof(*figures)
               ? (int64_t) figures[SK_MEMINFO_DROPS]
               : -1;
}

int opal_common_timed_probe_send(const timed_trouble_t *trouble)
{
    struct sock_filter drop_all = BPF_STMT(BPF_RET | BPF_K, 0);
    const struct sock_fprog filter = {.len = 1, .filter = &drop_all};
    end_t here;
    end_t there;
    const socklen_t length = end_of(&trouble->there, trouble->port, &there);
    const int fd = socket(there.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    if (fd >= 0
        && (0 != setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof(filter))
            || 0 != drops_of(fd) || 0 != bind(fd, &here.any, end_of(&trouble->here, 0, &here))
            || (0 != connect(fd, &there.any, length) && EINPROGRESS != errno))) {
        close(fd);
        return -1;
    }
    return fd;
}

bool opal_common_timed_probe_is_answered(int fd)
{
    return drops_of(fd) > 0;
}
