/* Follows each connect() of the transport until there is a connection, or it is clear why not. */
#include "opal_config.h"

#include "opal/mca/common/timed/sample/connections.h"
#include "opal/mca/common/timed/sample/sampler.h"
#include "opal/mca/common/timed/sample/troubles.h"
#include "opal/timed/map.h"

#include <errno.h>
#include <ifaddrs.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/queue.h>

/* The kernel has sent its SYN a second time by then. */
#define PATIENCE_NS (1100 * TIMED_NS_PER_MS)

typedef struct {
    int32_t rank;
    bool is_known;
    bool is_remote;
} peer_t;

typedef struct attempt {
    LIST_ENTRY(attempt) entry;
    int fd;
    uint64_t cookie;
    bool is_remote;
    bool has_returned; /* From connect(), before which the socket may look closed. */
    bool is_answered;
    bool is_shown;
    timed_trouble_t trouble;
} attempt_t;

typedef struct {
    timed_address_t address;
    char name[sizeof(((timed_trouble_t *) NULL)->device)];
} interface_t;

static _Thread_local peer_t next_peer;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* All under the lock. */
static struct {
    bool is_open;
    timed_map_t by_fd;
    LIST_HEAD(, attempt) list;
    interface_t *interfaces; /* Read at the first attempt, as the helper must not allocate. */
    size_t interface_count;
} all;

static bool is_ip(const struct sockaddr *end)
{
    return NULL != end && (AF_INET == end->sa_family || AF_INET6 == end->sa_family);
}

static void read_interfaces(void)
{
    struct ifaddrs *first = NULL;
    size_t count = 1;

    if (NULL != all.interfaces || 0 != getifaddrs(&first)) {
        return;
    }
    for (const struct ifaddrs *each = first; NULL != each; each = each->ifa_next) {
        count++;
    }
    all.interfaces = calloc(count, sizeof(*all.interfaces));
    for (const struct ifaddrs *each = first; NULL != all.interfaces && NULL != each;
         each = each->ifa_next) {
        if (is_ip(each->ifa_addr)) {
            interface_t *interface = &all.interfaces[all.interface_count++];
            interface->address = opal_common_timed_address_of(each->ifa_addr);
            (void) snprintf(interface->name, sizeof(interface->name), "%s", each->ifa_name);
        }
    }
    freeifaddrs(first);
}

/* Names the trouble's device after the interface that has an address, if one does. */
static bool name_device(timed_trouble_t *trouble, const timed_address_t *address)
{
    for (size_t i = 0; i < all.interface_count; i++) {
        if (0 == memcmp(address, &all.interfaces[i].address, sizeof(*address))) {
            memcpy(trouble->device, all.interfaces[i].name, sizeof(trouble->device));
            return true;
        }
    }
    return false;
}

static void show(attempt_t *attempt)
{
    timed_trouble_t *trouble = &attempt->trouble;
    struct sockaddr_storage here = {0};
    socklen_t length = sizeof(here);

    if (!attempt->is_shown && 0 == getsockname(attempt->fd, (struct sockaddr *) &here, &length)) {
        trouble->here = opal_common_timed_address_of((const struct sockaddr *) &here);
    }
    if (0 == (trouble->flags & TIMED_TROUBLE_IS_OWN_ADDRESS)) {
        name_device(trouble, &trouble->here);
    }
    attempt->is_shown = true;
    opal_common_timed_trouble_show(attempt->cookie, *trouble);
}

static void drop(attempt_t *attempt)
{
    LIST_REMOVE(attempt, entry);
    free(timed_map_take(&all.by_fd, (unsigned) attempt->fd));
}

/* Returns 0 if the descriptor is no longer the attempt's. */
static int state_of(const attempt_t *attempt)
{
    uint8_t state = 0;
    socklen_t length = sizeof(state);

    return 0 == getsockopt(attempt->fd, IPPROTO_TCP, TCP_INFO, &state, &length)
                   && attempt->cookie == opal_common_timed_cookie_of(attempt->fd)
               ? state
               : 0;
}

static void look_at(attempt_t *attempt, bool is_closing)
{
    const int state = attempt->is_answered ? 0 : state_of(attempt);
    const int64_t age_ns
        = timed_clock_exact_ns(&opal_common_timed.clock) - attempt->trouble.since_ns;

    if (TCP_SYN_SENT == state ? age_ns >= PATIENCE_NS
                              : TCP_CLOSE == state && attempt->has_returned) {
        if (!attempt->is_shown || is_closing) {
            show(attempt);
        }
    } else if (0 != state && TCP_SYN_SENT != state && TCP_CLOSE != state) {
        attempt->is_answered = true;
        attempt->is_shown = false;
        opal_common_timed_trouble_withdraw(attempt->cookie);
    }
}

static void close_attempt(attempt_t *attempt)
{
    look_at(attempt, true);
    /* Whoever has answered at an address of this host is not that peer. */
    if (attempt->is_remote && 0 != (attempt->trouble.flags & TIMED_TROUBLE_IS_OWN_ADDRESS)) {
        show(attempt);
    }
    opal_common_timed_trouble_close(attempt->cookie);
    drop(attempt);
}

static void begin(int fd, const struct sockaddr *there, peer_t peer)
{
    attempt_t *attempt = timed_map_get(&all.by_fd, (unsigned) fd);
    const uint64_t cookie = opal_common_timed_cookie_of(fd);
    int protocol = 0;
    socklen_t length = sizeof(protocol);

    if (NULL != attempt && cookie != attempt->cookie) {
        close_attempt(attempt);
    } else if (NULL != attempt) {
        return;
    }
    if (0 == cookie || 0 != getsockopt(fd, SOL_SOCKET, SO_PROTOCOL, &protocol, &length)
        || IPPROTO_TCP != protocol || NULL == (attempt = malloc(sizeof(*attempt)))) {
        return;
    }
    *attempt = (attempt_t){.fd = fd,
                           .cookie = cookie,
                           .is_remote = peer.is_remote,
                           .trouble = {.kind = TIMED_TROUBLE_UNCONNECTED,
                                       .peer = peer.is_known ? peer.rank : TIMED_NO_RANK,
                                       .since_ns = timed_clock_exact_ns(&opal_common_timed.clock),
                                       .there = opal_common_timed_address_of(there),
                                       .port = opal_common_timed_port_of(there)}};
    if (0 != timed_map_put(&all.by_fd, (unsigned) fd, attempt)) {
        free(attempt);
        return;
    }
    LIST_INSERT_HEAD(&all.list, attempt, entry);
    read_interfaces();
    if (name_device(&attempt->trouble, &attempt->trouble.there)) {
        attempt->trouble.flags = TIMED_TROUBLE_IS_OWN_ADDRESS;
    }
}

void opal_common_timed_connection_expect(int32_t peer, bool is_remote)
{
    next_peer = (peer_t){.rank = peer, .is_known = true, .is_remote = is_remote};
}

/* It may block, and the helper then sees the attempt meanwhile. */
int opal_common_timed_connect(int fd, const struct sockaddr *there, socklen_t length)
{
    const int saved_errno = errno;

    pthread_mutex_lock(&lock);
    if (all.is_open && is_ip(there)) {
        begin(fd, there, next_peer);
    }
    pthread_mutex_unlock(&lock);
    next_peer = (peer_t){0};
    errno = saved_errno;

    const int rc = connect(fd, there, length);
    const int error = errno;

    pthread_mutex_lock(&lock);
    attempt_t *attempt = timed_map_get(&all.by_fd, (unsigned) fd);
    if (NULL != attempt) {
        attempt->has_returned = true;
        if (0 != rc && EINPROGRESS != error && EALREADY != error && EISCONN != error
            && EINTR != error) {
            attempt->trouble.error = (uint16_t) error;
            show(attempt);
        } else {
            look_at(attempt, false);
        }
    }
    pthread_mutex_unlock(&lock);
    errno = error;
    return rc;
}

static void end_attempt(int fd, bool is_connected)
{
    const int saved_errno = errno;

    pthread_mutex_lock(&lock);
    attempt_t *attempt = timed_map_get(&all.by_fd, (unsigned) fd);
    if (NULL != attempt && is_connected) {
        opal_common_timed_trouble_withdraw(attempt->cookie);
        drop(attempt);
    } else if (NULL != attempt) {
        close_attempt(attempt);
    }
    pthread_mutex_unlock(&lock);
    errno = saved_errno;
}

void opal_common_timed_attempt_forget(int fd)
{
    end_attempt(fd, true);
}

void opal_common_timed_attempt_close(int fd)
{
    end_attempt(fd, false);
}

void opal_common_timed_attempts_look(void)
{
    attempt_t *attempt;

    pthread_mutex_lock(&lock);
    LIST_FOREACH (attempt, &all.list, entry) {
        look_at(attempt, false);
    }
    pthread_mutex_unlock(&lock);
}

void opal_common_timed_attempts_begin(void)
{
    pthread_mutex_lock(&lock);
    all.is_open = true;
    pthread_mutex_unlock(&lock);
}

void opal_common_timed_attempts_end(void)
{
    pthread_mutex_lock(&lock);
    timed_map_clear(&all.by_fd, free);
    free(all.interfaces);
    memset(&all, 0, sizeof(all));
    pthread_mutex_unlock(&lock);
}
