/*
 * The counters of the host's rails, those that the job leaves idle included. Of a job's ranks on a
 * host, the one that has the lock on a file in its session directory reads them. The others keep
 * trying, so it does not matter which are timed, or which ends first.
 */
#include "opal_config.h"

#include "opal/mca/common/timed/sample/sampler.h"

#include "opal/mca/common/timed/common_timed_helper.h"
#include "opal/timed/ports.h"
#include "opal/timed/procfs.h"
#include "opal/util/path.h"

#include <errno.h>
#include <fcntl.h>
#include <ifaddrs.h>
#include <limits.h>
#include <linux/pkt_sched.h>
#include <linux/rtnetlink.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    MAX_RAILS = 32,
    /* A speed, and each of a port's counters of errors, can take a command to the firmware. */
    PERIODS_PER_CHECK = 5,
    /* A rail's bytes wait for a later sample while they are fewer, and nothing else happens. */
    QUIET_BYTES = 4096,
    COUNTERS = sizeof(timed_rail_counters_t) / sizeof(int64_t),
};

typedef union {
    timed_rail_counters_t named;
    int64_t all[COUNTERS];
} counters_t;

typedef struct {
    char name[TIMED_RAIL_BYTES];
    int index; /* Its interface's, or 0. */
    uint16_t flags;
    int64_t speed;
    int64_t published_speed;
    int64_t shaped_rate;
    int64_t shaped_burst_bytes;
    bool is_new;
    timed_ports_t ports;
    timed_port_faults_t faults; /* At the last check. */
    counters_t now;
    counters_t published;
} rail_t;

static struct {
    int lock_fd; /* -1 if there is none. */
    bool has_tried;
    bool is_ours;
    uint32_t routes_known;
    unsigned periods;
    int count;
    rail_t *rails[MAX_RAILS];
} host;

/* On a network's file system, each try at the lock would be a request to its server. */
static bool is_local(char *dir)
{
    char *type = NULL;
    const bool is_remote = opal_path_nfs(dir, &type);

    free(type);
    return !is_remote;
}

/* A forked child does not inherit this kind of lock. */
static bool take_part(void)
{
    struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
    char *dir = opal_process_info.job_session_dir;
    char path[PATH_MAX];

    if (!host.has_tried) {
        host.has_tried = true;
        host.lock_fd = NULL != dir && is_local(dir)
                               && snprintf(path, sizeof(path), "%s/timed-rails", dir) < PATH_MAX
                           ? open(path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600)
                           : -1;
    }
    if (host.lock_fd >= 0 && 0 == fcntl(host.lock_fd, F_SETLK, &lock)) {
        return true;
    }
    return (host.lock_fd < 0 || (EAGAIN != errno && EACCES != errno))
           && 0 == opal_process_info.my_local_rank;
}

static void add_rail(const char *device)
{
    char name[TIMED_RAIL_BYTES];

    if (!timed_rail_of_device(device, name) || MAX_RAILS == host.count) {
        return;
    }
    for (int i = 0; i < host.count; i++) {
        if (0 == strcmp(name, host.rails[i]->name)) {
            return;
        }
    }
    rail_t *rail = calloc(1, sizeof(*rail));
    if (NULL != rail) {
        const int physical = timed_rail_is_physical(name);

        memcpy(rail->name, name, strlen(name));
        rail->index = (int) if_nametoindex(name);
        rail->flags = physical < 0 ? 0 : physical ? TIMED_RAIL_IS_PHYSICAL : TIMED_RAIL_IS_VIRTUAL;
        rail->is_new = true;
        timed_ports_find(&rail->ports, name);
        rail->flags |= rail->ports.ipoib_count > 0 ? TIMED_RAIL_PORTS_COUNT_IP : 0;
        host.rails[host.count++] = rail;
    }
}

static void add_rails_of_routes(void)
{
    const timed_status_page_t *page = opal_common_timed.ring.page;
    /* Pairs with the release that publishes a route. */
    const uint32_t count = atomic_load_explicit(&page->route_count, memory_order_acquire);

    for (; host.routes_known < count; host.routes_known++) {
        const timed_route_t *route = &page->routes[host.routes_known];
        if (0 != (route->flags & TIMED_ROUTE_NETWORK) && '\0' != *route->rail) {
            add_rail(route->rail);
        }
    }
}

/* A host of containers has hundreds of interfaces with no address but a link-local one. */
static bool could_be_used(const struct ifaddrs *interface)
{
    const struct sockaddr_in6 *v6 = (const void *) interface->ifa_addr;

    return NULL != v6 && IFF_RUNNING == (interface->ifa_flags & (IFF_RUNNING | IFF_LOOPBACK))
           && (AF_INET == v6->sin6_family
               || (AF_INET6 == v6->sin6_family && !IN6_IS_ADDR_LINKLOCAL(&v6->sin6_addr)));
}

/* It also tells readers the addresses by which other hosts know this one. */
static void add_other_rails(timed_sample_t sample)
{
    struct ifaddrs *interfaces;
    timed_ports_t ports;

    timed_ports_find(&ports, "");
    for (int i = 0; i < ports.count; i++) {
        char name[TIMED_RAIL_BYTES];
        if (timed_port_is_active(ports.paths[i], name)) {
            add_rail(name);
        }
    }
    if (0 == getifaddrs(&interfaces)) {
        for (const struct ifaddrs *each = interfaces; NULL != each; each = each->ifa_next) {
            if (could_be_used(each)) {
                add_rail(each->ifa_name);
                sample.type = TIMED_SAMPLE_NAME;
                sample.flags = TIMED_NAME_IS_OWN;
                sample.name.address = opal_common_timed_address_of(each->ifa_addr);
                opal_common_timed_sampler_publish(&sample);
            }
        }
        freeifaddrs(interfaces);
    }
}

static void take_interface(void *unused, const char *name, const timed_rail_counters_t *counters)
{
    (void) unused;
    for (int i = 0; i < host.count; i++) {
        if (0 == strcmp(name, host.rails[i]->name)) {
            host.rails[i]->now.named = *counters;
        }
    }
}

/* The kernel gives a bucket's size as the time to fill it, in ticks of 64 ns. */
static void take_bucket(rail_t *rail, struct rtattr *options)
{
    struct tc_tbf_qopt bucket = {0};
    uint64_t wide_rate = 0;
    int bytes = (int) RTA_PAYLOAD(options);

    for (struct rtattr *each = RTA_DATA(options); RTA_OK(each, bytes);
         each = RTA_NEXT(each, bytes)) {
        if (TCA_TBF_PARMS == each->rta_type && RTA_PAYLOAD(each) >= sizeof(bucket)) {
            memcpy(&bucket, RTA_DATA(each), sizeof(bucket));
        } else if (TCA_TBF_RATE64 == each->rta_type && RTA_PAYLOAD(each) >= sizeof(wide_rate)) {
            memcpy(&wide_rate, RTA_DATA(each), sizeof(wide_rate));
        }
    }
    rail->shaped_rate = (int64_t) (0 != wide_rate ? wide_rate : bucket.rate.rate);
    rail->shaped_burst_bytes = (int64_t) (64e-9 * bucket.buffer * (double) rail->shaped_rate);
}

/* The root's count includes those of the disciplines below it. */
static void take_discipline(rail_t *rail, struct nlmsghdr *header)
{
    struct tcmsg *message = NLMSG_DATA(header);
    int bytes = (int) header->nlmsg_len - (int) NLMSG_LENGTH(sizeof(*message));
    bool is_bucket = false;

    if (TC_H_ROOT != message->tcm_parent || message->tcm_ifindex != rail->index) {
        return;
    }
    rail->shaped_rate = rail->shaped_burst_bytes = 0;
    for (struct rtattr *attribute = (void *) ((char *) message + NLMSG_ALIGN(sizeof(*message)));
         RTA_OK(attribute, bytes); attribute = RTA_NEXT(attribute, bytes)) {
        struct tc_stats stats = {0};
        if (TCA_KIND == attribute->rta_type) {
            is_bucket = 0 == strncmp(RTA_DATA(attribute), "tbf", RTA_PAYLOAD(attribute));
        } else if (TCA_OPTIONS == attribute->rta_type && is_bucket) {
            take_bucket(rail, attribute);
        } else if (TCA_STATS == attribute->rta_type
                   && RTA_PAYLOAD(attribute) >= offsetof(struct tc_stats, overlimits)) {
            memcpy(&stats, RTA_DATA(attribute), offsetof(struct tc_stats, overlimits));
            rail->now.named.queue_drops = stats.drops;
        }
    }
}

static void read_disciplines(void)
{
    const struct {
        struct nlmsghdr header;
        struct tcmsg message;
    } request = {.header = {.nlmsg_len = sizeof(request),
                            .nlmsg_type = RTM_GETQDISC,
                            .nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP}};
    _Alignas(struct nlmsghdr) char reply[16384];
    const int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);

    if (fd < 0) {
        return;
    }
    /* The kernel answers inside our calls, which wait only while the network is reconfigured. */
    bool goes_on = send(fd, &request, sizeof(request), 0) > 0;
    for (ssize_t bytes; goes_on && (bytes = recv(fd, reply, sizeof(reply), MSG_DONTWAIT)) > 0;) {
        for (struct nlmsghdr *header = (void *) reply; goes_on && NLMSG_OK(header, bytes);
             header = NLMSG_NEXT(header, bytes)) {
            goes_on = RTM_NEWQDISC == header->nlmsg_type;
            for (int i = 0; goes_on && i < host.count; i++) {
                take_discipline(host.rails[i], header);
            }
        }
    }
    close(fd);
}

static void read_ports_and_speed(rail_t *rail, bool checks)
{
    timed_rail_counters_t *now = &rail->now.named;

    if (checks || rail->is_new) {
        rail->speed = timed_rail_speed(rail->name);
        rail->speed = rail->speed > 0 ? rail->speed : timed_ports_speed(&rail->ports);
        rail->faults = timed_ports_read_faults(&rail->ports);
    }
    timed_ports_read_use(&rail->ports, now);
    opal_common_timed_add_known(&now->drops, rail->faults.drops);
    opal_common_timed_add_known(&now->errors, rail->faults.errors);
}

static bool is_news(const timed_rail_counters_t *grown)
{
    return grown->sent_bytes + grown->received_bytes >= QUIET_BYTES
           || grown->port_sent_bytes + grown->port_received_bytes >= QUIET_BYTES || grown->drops > 0
           || grown->queue_drops > 0 || grown->errors > 0 || grown->port_waits > 0;
}

static void publish(rail_t *rail, timed_sample_t sample, bool is_last)
{
    counters_t before = rail->is_new ? rail->now : rail->published;
    counters_t grown;

    for (int i = 0; i < COUNTERS; i++) {
        grown.all[i] = opal_common_timed_grow(&before.all[i], rail->now.all[i]);
    }
    if (rail->is_new || is_last || rail->speed != rail->published_speed || is_news(&grown.named)) {
        sample.type = TIMED_SAMPLE_RAIL;
        sample.flags = rail->flags | (is_last ? TIMED_RAIL_IS_LAST : 0);
        memcpy(sample.rail.name, rail->name, sizeof(rail->name));
        sample.rail.speed = rail->published_speed = rail->speed;
        sample.rail.grown = grown.named;
        sample.rail.shaped_rate = rail->shaped_rate;
        sample.rail.shaped_burst_bytes = rail->shaped_burst_bytes;
        opal_common_timed_sampler_publish(&sample);
        rail->published = rail->now;
        rail->is_new = false;
    }
}

static void read_rails(const timed_sample_t *blank, bool is_last)
{
    const bool checks = is_last || 0 == host.periods++ % PERIODS_PER_CHECK;

    for (int i = 0; i < host.count; i++) {
        for (int k = 0; k < COUNTERS; k++) {
            host.rails[i]->now.all[k] = TIMED_UNKNOWN;
        }
    }
    timed_interfaces_read(take_interface, NULL);
    read_disciplines();
    for (int i = 0; i < host.count; i++) {
        read_ports_and_speed(host.rails[i], checks);
        publish(host.rails[i], *blank, is_last);
        /* A host's ports can take longer together than a busy rank does to fill its ring. */
        if (host.rails[i]->ports.count > 0) {
            opal_common_timed_helper_catch_up();
        }
    }
}

bool opal_common_timed_rails_sample(const timed_sample_t *blank, bool is_last)
{
    const timed_status_page_t *page = opal_common_timed.ring.page;
    const bool was_ours = host.is_ours;
    const bool is_ours = host.is_ours = was_ours || (!is_last && take_part());

    if (is_ours && (host.count > 0 || page->host_ranks < timed_status_run_ranks(page))) {
        const bool is_first = 0 == host.periods;

        add_rails_of_routes();
        if (is_first) {
            add_other_rails(*blank);
        }
        read_rails(blank, is_last);
    }
    if (is_last) {
        for (int i = 0; i < host.count; i++) {
            free(host.rails[i]);
        }
        if (host.has_tried && host.lock_fd >= 0) {
            close(host.lock_fd);
        }
        memset(&host, 0, sizeof(host));
    }
    return is_ours;
}
