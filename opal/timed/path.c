/* Asks the kernel which interface a connection's packets leave by. */
#include "opal/timed/path.h"

#include <errno.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <netinet/in.h>
#include <stddef.h>
#include <string.h>
#include <unistd.h>

typedef struct {
    struct nlmsghdr header;
    struct rtmsg route;
    char attributes[1024];
} message_t;

static void add_attribute(message_t *message, unsigned short type, const void *value, size_t bytes)
{
    const struct rtattr attribute = {.rta_len = RTA_LENGTH(bytes), .rta_type = type};
    char *end = (char *) message + message->header.nlmsg_len;

    memcpy(end, &attribute, sizeof(attribute));
    memcpy(end + RTA_LENGTH(0), value, bytes);
    message->header.nlmsg_len += RTA_SPACE(bytes);
}

/* Rules may choose by the source or the ports, and a multipath route by a hash of them. */
static void add_end(message_t *message, unsigned short address_type, unsigned short port_type,
                    const struct sockaddr_storage *end)
{
    const struct sockaddr_in *v4 = (const void *) end;
    const struct sockaddr_in6 *v6 = (const void *) end;

    if (AF_INET == end->ss_family) {
        add_attribute(message, address_type, &v4->sin_addr, sizeof(v4->sin_addr));
        add_attribute(message, port_type, &v4->sin_port, sizeof(v4->sin_port));
    } else if (AF_INET6 == end->ss_family) {
        add_attribute(message, address_type, &v6->sin6_addr, sizeof(v6->sin6_addr));
        add_attribute(message, port_type, &v6->sin6_port, sizeof(v6->sin6_port));
    }
}

static int option_of(int fd, int level, int name)
{
    int value = 0;
    return 0 == getsockopt(fd, level, name, &value, &(socklen_t){sizeof(value)}) ? value : 0;
}

/* A socket with a link-local address is bound to its device too. */
static void add_socket(message_t *message, int fd)
{
    char device[IF_NAMESIZE] = "";
    const int mark = option_of(fd, SOL_SOCKET, SO_MARK);

    (void) getsockopt(fd, SOL_SOCKET, SO_BINDTODEVICE, device, &(socklen_t){sizeof(device)});
    if ('\0' != *device) {
        add_attribute(message, RTA_OIF, &(unsigned){if_nametoindex(device)}, sizeof(unsigned));
    }
    add_attribute(message, RTA_MARK, &mark, sizeof(mark));
    if (AF_INET == message->route.rtm_family) {
        message->route.rtm_tos = (unsigned char) (option_of(fd, IPPROTO_IP, IP_TOS) & ~3);
    }
}

static int ask(message_t *message)
{
    int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
    if (fd < 0) {
        return -errno;
    }
    ssize_t bytes = send(fd, message, message->header.nlmsg_len, 0);
    bytes = bytes < 0 ? bytes : recv(fd, message, sizeof(*message), 0);
    int rc = bytes < 0 ? -errno : -ENETUNREACH;
    close(fd);
    if (bytes < (ssize_t) offsetof(message_t, attributes)
        || RTM_NEWROUTE != message->header.nlmsg_type) {
        return rc;
    }
    bytes -= (ssize_t) offsetof(message_t, attributes);
    for (struct rtattr *attribute = (void *) message->attributes; RTA_OK(attribute, bytes);
         attribute = RTA_NEXT(attribute, bytes)) {
        if (RTA_OIF == attribute->rta_type) {
            memcpy(&rc, RTA_DATA(attribute), sizeof(rc));
        }
    }
    return rc;
}

static void unmap(struct sockaddr_storage *end)
{
    struct sockaddr_in6 v6;

    memcpy(&v6, end, sizeof(v6));
    if (AF_INET6 == v6.sin6_family && IN6_IS_ADDR_V4MAPPED(&v6.sin6_addr)) {
        struct sockaddr_in v4 = {.sin_family = AF_INET, .sin_port = v6.sin6_port};
        memcpy(&v4.sin_addr, v6.sin6_addr.s6_addr + 12, sizeof(v4.sin_addr));
        memcpy(end, &v4, sizeof(v4));
    }
}

int timed_path_of_socket(int fd, timed_path_t *path)
{
    *path = (timed_path_t){0};
    if (0 != getsockname(fd, (struct sockaddr *) &path->here, &(socklen_t){sizeof(path->here)})
        || 0
               != getpeername(fd, (struct sockaddr *) &path->there,
                              &(socklen_t){sizeof(path->there)})) {
        return -errno;
    }
    unmap(&path->here);
    unmap(&path->there);
    return 0;
}

int timed_path_out(const timed_path_t *path, int fd)
{
    message_t message = {.header = {.nlmsg_len = offsetof(message_t, attributes),
                                    .nlmsg_type = RTM_GETROUTE,
                                    .nlmsg_flags = NLM_F_REQUEST},
                         .route.rtm_family = (unsigned char) path->there.ss_family};
    const int protocol = fd < 0 ? IPPROTO_TCP : option_of(fd, SOL_SOCKET, SO_PROTOCOL);

    if (AF_INET != path->there.ss_family && AF_INET6 != path->there.ss_family) {
        return -EAFNOSUPPORT;
    }
    add_end(&message, RTA_DST, RTA_DPORT, &path->there);
    add_end(&message, RTA_SRC, RTA_SPORT, &path->here);
    /* The kernel takes UDP if none is named, and refuses most others. */
    if (IPPROTO_TCP == protocol) {
        add_attribute(&message, RTA_IP_PROTO, &(unsigned char){IPPROTO_TCP}, 1);
    }
    if (fd >= 0) {
        add_socket(&message, fd);
    }
    return ask(&message);
}
