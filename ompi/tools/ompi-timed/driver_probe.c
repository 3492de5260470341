#include "driver_probe.h"

#include "tool.h"

#include <errno.h>
#include <glob.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <netinet/in.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#include <linux/errqueue.h>
#include <linux/ethtool.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <linux/net_tstamp.h>
#include <linux/sockios.h>

enum {
    PATIENCE_MS = 1000,
    GLANCE_MS = 5,
};

static bool has_in_sysfs(const char *interface, const char *pattern)
{
    char *path = text_of("/sys/class/net/%s/%s", interface, pattern);
    glob_t found;
    const bool any = 0 == glob(path, GLOB_NOESCAPE, NULL, &found);

    globfree(&found);
    free(path);
    return any;
}

static bool has_address(const struct ifaddrs *all, const char *interface)
{
    for (; NULL != all; all = all->ifa_next) {
        const struct sockaddr_in6 *address = (const void *) all->ifa_addr;
        /* An alias is named INTERFACE:LABEL. */
        if (NULL != address && strlen(interface) == strcspn(all->ifa_name, ":")
            && 0 == strncmp(interface, all->ifa_name, strlen(interface))
            && (AF_INET == address->sin6_family
                || (AF_INET6 == address->sin6_family
                    && !IN6_IS_ADDR_LINKLOCAL(&address->sin6_addr)))) {
            return true;
        }
    }
    return false;
}

/* Returns 1 if the driver stamped the frame, 0 if it let go of it without, or a negative errno. */
static int await_stamp(int fd)
{
    for (int waited_ms = 0; waited_ms < PATIENCE_MS; waited_ms += GLANCE_MS) {
        struct pollfd errors = {.fd = fd};
        int held_bytes = 0;
        if (0 != ioctl(fd, SIOCOUTQ, &held_bytes)) {
            return -errno;
        }
        if (1 == poll(&errors, 1, GLANCE_MS)) {
            return recvmsg(fd, &(struct msghdr){0}, MSG_ERRQUEUE) < 0 ? -ENETDOWN : 1;
        }
        if (0 == held_bytes) {
            return 0;
        }
    }
    return -ETIMEDOUT;
}

/* The frame is to the interface's own address, so a switch drops it. Its type is for experiments.
 */
static int send_to_itself(const struct sockaddr_ll *link)
{
    static const char payload[ETH_ZLEN - ETH_HLEN] = "ompi-timed doctor";
    const int flags
        = SOF_TIMESTAMPING_TX_SOFTWARE | SOF_TIMESTAMPING_SOFTWARE | SOF_TIMESTAMPING_OPT_TSONLY;
    struct sockaddr_ll itself = *link;
    const int fd = socket(AF_PACKET, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    if (fd < 0) {
        return -errno;
    }
    itself.sll_protocol = htons(ETH_P_802_EX1);
    const int rc
        = 0 != setsockopt(fd, SOL_SOCKET, SO_TIMESTAMPING, &flags, sizeof(flags))
                  || 0 > sendto(fd, payload, sizeof(payload), 0, (void *) &itself, sizeof(itself))
              ? -errno
              : await_stamp(fd);
    close(fd);
    return rc;
}

static const char *claim_of(const char *interface)
{
    struct ethtool_ts_info info = {.cmd = ETHTOOL_GET_TS_INFO};
    struct ifreq request = {.ifr_data = (void *) &info};
    const int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);

    (void) snprintf(request.ifr_name, sizeof(request.ifr_name), "%.15s", interface);
    const bool answered = fd >= 0 && 0 == ioctl(fd, SIOCETHTOOL, &request);
    if (fd >= 0) {
        close(fd);
    }
    if (!answered) {
        return "its driver does not say whether it stamps";
    }
    return 0 != (info.so_timestamping & SOF_TIMESTAMPING_TX_SOFTWARE)
               ? "its driver claims to stamp, which only a job's wire_source will prove"
               : "its driver claims no stamp, so expect wire_source 'queued'";
}

static char *finding_for(const char *interface, const struct sockaddr_ll *link)
{
    /* IPoIB would ask the subnet's manager for a path. */
    if (ARPHRD_ETHER != link->sll_hatype) {
        return text_of("%s: not tested, as it is not Ethernet; %s", interface, claim_of(interface));
    }
    const int rc = send_to_itself(link);
    if (rc < 0) {
        return text_of("%s: not tested (%s); %s", interface,
                       -EPERM == rc ? "that needs CAP_NET_RAW" : strerror(-rc),
                       claim_of(interface));
    }
    if (rc > 0) {
        return text_of("%s: its driver stamps, so wire_source is 'kernel'", interface);
    }
    /* A bridge or a macvlan keeps such a frame from the port under it. */
    return text_of("%s: its driver gives no stamp, so wire_source is 'queued'%s", interface,
                   has_in_sysfs(interface, "lower_*") ? ", except through a port that stamps" : "");
}

void driver_probe_each(void (*report)(char *finding))
{
    struct ifaddrs *all = NULL;

    if (0 != getifaddrs(&all)) {
        report(text_of("no interface was tested, as they cannot be listed: %s", strerror(errno)));
        return;
    }
    for (const struct ifaddrs *one = all; NULL != one; one = one->ifa_next) {
        if (NULL != one->ifa_addr && AF_PACKET == one->ifa_addr->sa_family
            && IFF_RUNNING == (one->ifa_flags & (IFF_RUNNING | IFF_LOOPBACK))
            /* A frame from a backup member would draw the bond's traffic to it. */
            && !has_in_sysfs(one->ifa_name, "bonding_slave")
            && (has_address(all, one->ifa_name) || has_in_sysfs(one->ifa_name, "device"))) {
            report(finding_for(one->ifa_name, (const void *) one->ifa_addr));
        }
    }
    freeifaddrs(all);
}
