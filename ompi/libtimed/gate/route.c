/* Asks the kernel which interface a connection's packets leave by. */
#include "timed.h"

#include "opal/timed/rail.h"

#include <errno.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <netinet/in.h>
#include <string.h>
#include <sys/socket.h>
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

static void add_address(message_t *message, unsigned short type,
                        const struct sockaddr_storage *address)
{
    const struct sockaddr_in6 *v6 = (const void *) address;

    if (AF_INET == address->ss_family) {
        message->route.rtm_family = AF_INET;
        add_attribute(message, type, &((const struct sockaddr_in *) address)->sin_addr, 4);
    } else if (IN6_IS_ADDR_V4MAPPED(&v6->sin6_addr)) {
        message->route.rtm_family = AF_INET;
        add_attribute(message, type, v6->sin6_addr.s6_addr + 12, 4);
    } else {
        message->route.rtm_family = AF_INET6;
        add_attribute(message, type, &v6->sin6_addr, 16);
        if (RTA_DST == type && 0 != v6->sin6_scope_id) {
            add_attribute(message, RTA_OIF, &v6->sin6_scope_id, 4);
        }
    }
}

/* Returns the interface's index, or a negative errno value. */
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

int timed_rail_of_socket(int fd, char rail[TIMED_RAIL_NAME_MAX])
{
    struct sockaddr_storage here = {0};
    struct sockaddr_storage there = {0};
    char interface[IF_NAMESIZE] = "";
    message_t message = {.header = {.nlmsg_len = offsetof(message_t, attributes),
                                    .nlmsg_type = RTM_GETROUTE,
                                    .nlmsg_flags = NLM_F_REQUEST}};

    if (0 != getsockname(fd, (struct sockaddr *) &here, &(socklen_t){sizeof(here)})
        || 0 != getpeername(fd, (struct sockaddr *) &there, &(socklen_t){sizeof(there)})) {
        return -errno;
    }
    if (AF_INET != there.ss_family && AF_INET6 != there.ss_family) {
        return -EAFNOSUPPORT;
    }
    /* A socket that is bound to a device passes the routes by. */
    if (0 == getsockopt(fd, SOL_SOCKET, SO_BINDTODEVICE, interface, &(socklen_t){sizeof(interface)})
        && '\0' != *interface) {
        timed_rail_of_device(interface, rail);
        return 0;
    }
    /* The source counts where routes depend on it, as on hosts with several rails in one subnet. */
    add_address(&message, RTA_DST, &there);
    add_address(&message, RTA_SRC, &here);
    int index = ask(&message);
    if (index < 0) {
        return index;
    }
    if (NULL == if_indextoname((unsigned) index, interface)) {
        return -errno;
    }
    timed_rail_of_device(interface, rail);
    return 0;
}
