/*
 * Which interface a connection's packets come in by. The kernel notes that in a socket that it
 * accepts, and not in one that connects. For that, it is whichever interface the other end can have
 * learned our address from.
 */
#include "opal/timed/path.h"

#include "opal/timed/rail.h"

#include <arpa/inet.h>
#include <errno.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    in_addr_t address;
    char link_address[64];
    char interface[IF_NAMESIZE];
} neighbour_t;

/* What decides which interfaces answer ARP for the connection's address. */
typedef struct {
    char owner[IF_NAMESIZE]; /* It has the address. */
    char out[IF_NAMESIZE];
    in_addr_t peer;
    neighbour_t *neighbours; /* Those of one address lie together. */
    size_t neighbour_count;
} arp_t;

/* The interface of the packet that completed the handshake, or 0. */
static int accepted_on(const timed_path_t *path, int fd)
{
    _Alignas(struct cmsghdr) char control[256] = "";
    struct msghdr message = {.msg_control = control};
    socklen_t length = sizeof(int);
    int index = 0;
    int was_on = 0;

    if (AF_INET6 == path->here.ss_family) {
        return 0 == getsockopt(fd, IPPROTO_IPV6, IPV6_MULTICAST_IF, &index, &length) ? index : 0;
    }
    if (0 != getsockopt(fd, IPPROTO_IP, IP_PKTINFO, &was_on, &length)
        || 0 != setsockopt(fd, IPPROTO_IP, IP_PKTINFO, &(int){1}, sizeof(int))) {
        return 0;
    }
    length = sizeof(control);
    if (0 == getsockopt(fd, IPPROTO_IP, IP_PKTOPTIONS, control, &length)) {
        message.msg_controllen = length;
    }
    (void) setsockopt(fd, IPPROTO_IP, IP_PKTINFO, &was_on, sizeof(was_on));
    for (struct cmsghdr *part = CMSG_FIRSTHDR(&message); NULL != part;
         part = CMSG_NXTHDR(&message, part)) {
        if (IPPROTO_IP == part->cmsg_level && IP_PKTINFO == part->cmsg_type) {
            struct in_pktinfo info;
            memcpy(&info, CMSG_DATA(part), sizeof(info));
            index = info.ipi_ifindex;
        }
    }
    return index;
}

static in_addr_t v4_of(const void *address)
{
    return ((const struct sockaddr_in *) address)->sin_addr.s_addr;
}

static bool is_of_family(const struct ifaddrs *entry, const timed_path_t *path)
{
    return NULL != entry->ifa_addr && path->here.ss_family == entry->ifa_addr->sa_family;
}

static bool has_address(const struct ifaddrs *entry, const timed_path_t *path)
{
    const struct sockaddr_in6 *its = (const void *) entry->ifa_addr;
    const struct sockaddr_in6 *ours = (const void *) &path->here;

    return is_of_family(entry, path)
           && (AF_INET == path->here.ss_family
                   ? v4_of(entry->ifa_addr) == v4_of(&path->here)
                   : IN6_ARE_ADDR_EQUAL(&its->sin6_addr, &ours->sin6_addr)
                         && its->sin6_scope_id == ours->sin6_scope_id);
}

static bool is_in_subnet(const struct ifaddrs *entry, const timed_path_t *path)
{
    return is_of_family(entry, path) && 0 != (entry->ifa_flags & IFF_UP)
           && 0 == ((v4_of(entry->ifa_addr) ^ v4_of(&path->here)) & v4_of(entry->ifa_netmask));
}

/* An address may have a label, as in "eth0:1". */
static void copy_name(char name[IF_NAMESIZE], const struct ifaddrs *entry)
{
    (void) snprintf(name, IF_NAMESIZE, "%.*s", (int) strcspn(entry->ifa_name, ":"),
                    entry->ifa_name);
}

/* The kernel takes the larger of an interface's setting and that of "all". */
static long setting_of(const char *interface, const char *name)
{
    const char *const scopes[] = {"all", interface};
    long largest = 0;

    for (int i = 0; i < 2; i++) {
        char text[96];
        (void) snprintf(text, sizeof(text), "/proc/sys/net/ipv4/conf/%s/%s", scopes[i], name);
        FILE *file = fopen(text, "re");
        if (NULL != file) {
            const long value = NULL == fgets(text, sizeof(text), file) ? 0 : strtol(text, NULL, 10);
            largest = value > largest ? value : largest;
            (void) fclose(file);
        }
    }
    return largest;
}

static int by_address(const void *first, const void *second)
{
    return memcmp(&((const neighbour_t *) first)->address, &((const neighbour_t *) second)->address,
                  sizeof(in_addr_t));
}

static bool read_neighbours(arp_t *arp)
{
    FILE *file = fopen("/proc/net/arp", "re");
    bool whole = NULL != file;
    char line[256];

    while (whole && NULL != fgets(line, sizeof(line), file)) {
        char address[INET_ADDRSTRLEN];
        char flags[8];
        neighbour_t entry;
        if (4
                != sscanf(line, "%15s %*s %7s %63s %*s %15s", address, flags, entry.link_address,
                          entry.interface)
            || 1 != inet_pton(AF_INET, address, &entry.address) || 0 == strtol(flags, NULL, 16)) {
            continue;
        }
        neighbour_t *more = reallocarray(arp->neighbours, arp->neighbour_count + 1, sizeof(entry));
        whole = NULL != more;
        if (whole) {
            arp->neighbours = more;
            more[arp->neighbour_count++] = entry;
        }
    }
    if (NULL != file) {
        (void) fclose(file);
    }
    if (0 != arp->neighbour_count) {
        qsort(arp->neighbours, arp->neighbour_count, sizeof(*arp->neighbours), by_address);
    }
    return whole;
}

/* With INADDR_ANY, whether it has any neighbour. */
static bool has_neighbour(const arp_t *arp, const char *interface, in_addr_t address)
{
    for (size_t i = 0; i < arp->neighbour_count; i++) {
        if ((INADDR_ANY == address || address == arp->neighbours[i].address)
            && 0 == strcmp(interface, arp->neighbours[i].interface)) {
            return true;
        }
    }
    return false;
}

/*
 * Whether it and the outgoing interface have a neighbour's address in common; with `by_one_card`,
 * also its link address. A host may give one address on several cards, and a router has one card on
 * several wires, so only both show that the two have heard the same request.
 */
static bool shares_neighbour(const arp_t *arp, const char *interface, bool by_one_card)
{
    const neighbour_t *all = arp->neighbours;

    for (size_t i = 0, first = 0; i < arp->neighbour_count; i++) {
        first = all[first].address == all[i].address ? first : i;
        for (size_t j = first; j < arp->neighbour_count && all[j].address == all[i].address; j++) {
            if (0 == strcmp(interface, all[i].interface) && 0 == strcmp(arp->out, all[j].interface)
                && (!by_one_card || 0 == strcmp(all[i].link_address, all[j].link_address))) {
                return true;
            }
        }
    }
    return false;
}

/*
 * Whether an interface that is asked for the address may have given it out. One that answers keeps
 * the asker as a neighbour, and the outgoing one also names the address in its own requests.
 */
static bool may_have_announced(const arp_t *arp, const char *interface)
{
    const bool owns = 0 == strcmp(interface, arp->owner);
    const long ignore = setting_of(interface, "arp_ignore");
    const bool answers = owns || (1 != ignore && 2 != ignore);

    if (0 == strcmp(interface, arp->out)) {
        return answers || 2 != setting_of(interface, "arp_announce");
    }
    /* Under these, only the interface that the reply would leave by answers. */
    if (!answers || 0 != setting_of(interface, "arp_filter")
        || 1 == setting_of(interface, "rp_filter")) {
        return false;
    }
    return has_neighbour(arp, interface, owns ? INADDR_ANY : arp->peer)
           || shares_neighbour(arp, interface, false);
}

/* As a macvlan is with its port. */
static bool is_one_rail(const char *first, const char *second)
{
    char rails[2][TIMED_RAIL_BYTES];

    timed_rail_of_device(first, rails[0]);
    timed_rail_of_device(second, rails[1]);
    return 0 == strcmp(rails[0], rails[1]);
}

/* One with no address is left out: with any rp_filter it answers nobody. */
static bool is_other_port(const struct ifaddrs *entry, const timed_path_t *path, const char *name,
                          const arp_t *arp)
{
    return is_of_family(entry, path) && IFF_UP == (entry->ifa_flags & (IFF_UP | IFF_LOOPBACK))
           && 0 != strcmp(name, arp->out);
}

static int by_arp(const timed_path_t *path, const struct ifaddrs *all, arp_t *arp)
{
    char found[IF_NAMESIZE] = "";
    char name[IF_NAMESIZE];
    bool has_choice = false;

    for (const struct ifaddrs *entry = all; NULL != entry; entry = entry->ifa_next) {
        copy_name(name, entry);
        has_choice = has_choice || is_other_port(entry, path, name, arp);
    }
    if (has_choice && !read_neighbours(arp)) {
        return -ENODATA;
    }
    for (const struct ifaddrs *entry = all; has_choice && NULL != entry; entry = entry->ifa_next) {
        copy_name(name, entry);
        /* Linux answers on every port that hears the request, whatever the port's subnet. */
        const bool is_asked
            = is_in_subnet(entry, path)
              || (is_other_port(entry, path, name, arp) && shares_neighbour(arp, name, true));
        if (is_asked && 0 != strcmp(name, found) && may_have_announced(arp, name)) {
            if ('\0' != *found && !is_one_rail(found, name)) {
                return -ENODATA;
            }
            memcpy(found, name, sizeof(found));
        }
    }
    /* If nobody has asked in that subnet, the peer has a route to it through the outgoing one. */
    return (int) if_nametoindex('\0' == *found ? arp->out : found);
}

int timed_path_in(const timed_path_t *path, int fd, int out)
{
    arp_t arp = {.peer = v4_of(&path->there)};
    struct ifaddrs *all;

    if (out <= 0 || NULL == if_indextoname((unsigned) out, arp.out)) {
        return -ENODATA;
    }
    /* Within a host, a socket notes the interface that has the address. */
    int index = 0 == strcmp("lo", arp.out) ? out : accepted_on(path, fd);
    if (index > 0) {
        return index;
    }
    if (0 != getifaddrs(&all)) {
        return -errno;
    }
    const struct ifaddrs *owner = all;
    while (NULL != owner && !has_address(owner, path)) {
        owner = owner->ifa_next;
    }
    /* Routers may send to an address on loopback through any port. */
    if (NULL != owner && 0 == (owner->ifa_flags & IFF_LOOPBACK)) {
        copy_name(arp.owner, owner);
        /* Unlike ARP, IPv6's discovery answers only for an interface's own addresses. */
        index = AF_INET6 == path->here.ss_family || 0 != (owner->ifa_flags & IFF_NOARP)
                    ? (int) if_nametoindex(arp.owner)
                    : by_arp(path, all, &arp);
    }
    free(arp.neighbours);
    freeifaddrs(all);
    return index > 0 ? index : -ENODATA;
}
