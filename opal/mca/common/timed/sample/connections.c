/*
 * Reads TCP_INFO of the connections that are in use, and sums it for each pair of addresses.
 *
 * One that has been idle for a while is parked, and costs nothing until it is used again. We learn
 * of that without a word on the path of a message: an arrival or a stamp wakes an epoll set, and
 * the helper names the sockets that owe stamps. Only a write to a socket without stamps shows
 * nowhere, so a few of those are looked at in each period, in turn.
 */
#include "opal_config.h"

#include "opal/mca/common/timed/sample/connections.h"

#include "opal/mca/common/timed/sample/sampler.h"
#include "opal/mca/common/timed/sample/troubles.h"
#include "opal/timed/map.h"
#include "opal/timed/path.h"

#include <errno.h>
#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/queue.h>
#include <unistd.h>

enum {
    IDLE_LOOKS = 5,
    TURNS_PER_PERIOD = 32,
    BATCH_EVENTS = 64,
    STALL_TIMEOUTS = 2,
    /* A library that connects from both ends at once drops one connection after fewer bytes. */
    GREETING_BYTES = 128,
};

/* The kernel's struct tcp_info, as the C library's ends early. Older kernels fill in less. */
typedef struct {
    uint8_t state;
    uint8_t unused_1;
    uint8_t timeouts; /* Since bytes were last acknowledged. */
    uint8_t probes;   /* Those of a window that have had no answer. */
    uint8_t backoff;
    uint8_t unused_2[2];
    uint8_t flags; /* The lowest says that `rate` was limited by the sender. */
    uint32_t unused_3[2];
    uint32_t mss;
    uint32_t unused_4;
    uint32_t unacked_segments;
    uint32_t unused_5[7];
    uint32_t last_ack_ms;
    uint32_t unused_6[2];
    uint32_t rtt_us;
    uint32_t unused_7[7];
    uint32_t retransmits;
    uint64_t unused_8[2];
    uint64_t acked_bytes;
    uint64_t received_bytes;
    uint32_t sent_segments;
    uint32_t received_segments;
    uint32_t unsent_bytes;
    uint32_t min_rtt_us;
    uint32_t unused_9;
    uint32_t data_segments;
    uint64_t rate;
    uint64_t busy_us;
    uint64_t window_limited_us;
    uint64_t unused_10[2];
    /* From Linux 4.19 on. */
    uint64_t sent_bytes;
    uint64_t resent_bytes;
    uint32_t unused_11[3];
    uint32_t peer_window; /* From Linux 5.4 on. */
} info_t;

_Static_assert(offsetof(info_t, retransmits) == offsetof(struct tcp_info, tcpi_total_retrans)
                   && offsetof(info_t, rtt_us) == offsetof(struct tcp_info, tcpi_rtt)
                   && offsetof(info_t, last_ack_ms) == offsetof(struct tcp_info, tcpi_last_ack_recv)
                   && 232 == sizeof(info_t),
               "the kernel fixes this layout");

/* What names a link. */
typedef struct {
    timed_address_t here;
    timed_address_t there;
    uint8_t route;
    uint8_t arrival_route;
} ends_t;

typedef struct link {
    ends_t ends;
    bool has_news;
    bool is_named; /* Its `host` has been published. */
    struct link *next_with_news;
    char *host; /* The helper must not free it: a dying rank may hold the heap's lock. */
    uint64_t rtt_sum_us;
    timed_sample_t sum; /* Since the last sample. */
} link_t;

typedef struct connection {
    TAILQ_ENTRY(connection) entry;
    struct queue *queue; /* The one that it is in, or NULL. */
    link_t *link;        /* NULL once it has ended. It then awaits the next of its descriptor. */
    int fd;
    int32_t peer;
    uint64_t cookie;
    int idle_looks;
    bool is_stamped;
    bool is_parked;
    bool is_stalled;
    uint16_t port;         /* The peer's. */
    uint16_t resent_size;  /* Of the latest segments that were sent again. */
    int64_t owes_since_ns; /* The first look since which nothing was acknowledged; or 0. */
    info_t seen;
} connection_t;

TAILQ_HEAD(queue, connection);

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* All under the lock. It is held for one connection at a time, as a rank may be waiting for it. */
static struct {
    timed_map_t by_fd;
    timed_map_t links;
    link_t *first_with_news;
    struct queue active;
    struct queue due;       /* Those that this round has yet to look at. */
    struct queue unstamped; /* Parked. */
    int parked_fd;          /* The epoll set, or -1. */
    uint64_t routes;
    bool is_ending;
} all;

static void move_to(connection_t *connection, struct queue *queue)
{
    if (NULL != connection->queue) {
        TAILQ_REMOVE(connection->queue, connection, entry);
    }
    connection->queue = queue;
    if (NULL != queue) {
        TAILQ_INSERT_TAIL(queue, connection, entry);
    }
}

static bool is_still_ours(const connection_t *connection)
{
    return connection->cookie == opal_common_timed_cookie_of(connection->fd);
}

/*
 * The kernel counts a segment as sent each time that the device's queue refuses it, so we take
 * `sent_bytes` to be those that are acknowledged or under way.
 */
static void count_sent(const connection_t *connection, info_t *info)
{
    int queued = 0;

    if (0 != info->unacked_segments) {
        (void) ioctl(connection->fd, SIOCOUTQ, &queued);
    }
    const int64_t unacked
        = MIN((int64_t) queued - info->unsent_bytes, (int64_t) info->unacked_segments * info->mss);
    info->sent_bytes = info->acked_bytes + (uint64_t) MAX(unacked, 0);
    info->sent_bytes = MAX(info->sent_bytes, connection->seen.sent_bytes);
}

/* Its transport may close it at any moment, and the application reuse its number. */
static bool read_info(const connection_t *connection, info_t *info)
{
    const info_t *seen = &connection->seen;
    socklen_t length = sizeof(*info);

    if (!is_still_ours(connection)
        || 0 != getsockopt(connection->fd, IPPROTO_TCP, TCP_INFO, info, &length)
        || length < offsetof(info_t, unused_10)) {
        return false;
    }
    if (length < sizeof(*info)) {
        info->peer_window = UINT32_MAX;
    }
    if (length < offsetof(info_t, unused_11)) {
        info->resent_bytes
            = seen->resent_bytes + (uint64_t) (info->retransmits - seen->retransmits) * info->mss;
    }
    count_sent(connection, info);
    return is_still_ours(connection);
}

static bool owes_bytes(const info_t *info)
{
    return TCP_CLOSE != info->state && (0 != info->unacked_segments || 0 != info->unsent_bytes);
}

static timed_sample_link_t *news_of(const connection_t *connection)
{
    link_t *link = connection->link;

    if (!link->has_news) {
        link->has_news = true;
        link->next_with_news = all.first_with_news;
        all.first_with_news = link;
        link->rtt_sum_us = 0;
        link->sum
            = (timed_sample_t){.peer = connection->peer, .link.state = connection->seen.state};
    }
    return &link->sum.link;
}

static void add_growth(link_t *link, const info_t *now, const info_t *before)
{
    timed_sample_link_t *sum = &link->sum.link;
    const uint32_t data_segments = now->data_segments - before->data_segments;

    sum->sent_bytes += now->sent_bytes - before->sent_bytes;
    sum->resent_bytes += now->resent_bytes - before->resent_bytes;
    sum->acked_bytes += now->acked_bytes - before->acked_bytes;
    sum->received_bytes += now->received_bytes - before->received_bytes;
    sum->sent_segments += now->sent_segments - before->sent_segments;
    sum->received_segments += now->received_segments - before->received_segments;
    sum->data_segments += data_segments;
    sum->retransmits += now->retransmits - before->retransmits;
    sum->busy_us = MAX(sum->busy_us, (uint32_t) (now->busy_us - before->busy_us));
    sum->window_limited_us = MAX(sum->window_limited_us,
                                 (uint32_t) (now->window_limited_us - before->window_limited_us));
    sum->mss = MAX(sum->mss, now->mss);
    sum->broken += TCP_CLOSE == now->state && TCP_CLOSE != before->state && !all.is_ending;
    link->rtt_sum_us += (uint64_t) now->rtt_us * data_segments;
    if (0 != data_segments && UINT32_MAX != now->min_rtt_us
        && (0 == sum->min_rtt_us || now->min_rtt_us < sum->min_rtt_us)) {
        sum->min_rtt_us = MAX(now->min_rtt_us, 1);
    }
    /* The kernel keeps its last estimate for ever. */
    if (now->acked_bytes != before->acked_bytes && now->rate > sum->rate) {
        sum->rate = now->rate;
        link->sum.flags &= ~TIMED_LINK_RATE_IS_LOW;
        link->sum.flags |= 0 != (now->flags & 1) ? TIMED_LINK_RATE_IS_LOW : 0;
    }
}

static void add_backlog(const connection_t *connection)
{
    const info_t *info = &connection->seen;
    timed_sample_link_t *sum = news_of(connection);

    sum->unacked_bytes += info->sent_bytes - info->acked_bytes;
    sum->unsent_bytes += info->unsent_bytes;
    sum->silent_ms = MAX(sum->silent_ms, info->last_ack_ms);
    if (info->backoff > sum->backoff) {
        sum->backoff = info->backoff;
        sum->state = info->state;
        connection->link->sum.peer = connection->peer;
    }
}

static int64_t now_ns(void)
{
    return timed_clock_exact_ns(&opal_common_timed.clock);
}

static timed_trouble_t trouble_of(const connection_t *connection, timed_trouble_kind_t kind,
                                  int64_t since_ns)
{
    const ends_t *ends = &connection->link->ends;
    const info_t *info = &connection->seen;
    timed_trouble_t trouble
        = {.kind = kind,
           .peer = connection->peer,
           .since_ns = since_ns,
           .here = ends->here,
           .there = ends->there,
           .port = connection->port,
           .packet_bytes = connection->resent_size,
           .retransmits = MAX(info->timeouts, info->probes),
           .owed_bytes = info->sent_bytes - info->acked_bytes + info->unsent_bytes};

    (void) snprintf(trouble.device, sizeof(trouble.device), "%.23s",
                    opal_common_timed.ring.page->routes[ends->route].rail);
    return trouble;
}

static bool is_past_greeting(const connection_t *connection)
{
    return TIMED_NO_RANK != connection->peer
           || connection->seen.acked_bytes + connection->seen.received_bytes > GREETING_BYTES;
}

/* A peer that does not read still answers each probe of its window. */
static bool has_no_answer(const info_t *info)
{
    return 0 == info->unacked_segments ? info->probes >= STALL_TIMEOUTS
                                       : info->timeouts >= STALL_TIMEOUTS && 0 != info->peer_window;
}

static void look_for_trouble(connection_t *connection, const info_t *before)
{
    const info_t *info = &connection->seen;

    if (TCP_CLOSE == info->state || TCP_CLOSE_WAIT == info->state) {
        /* One that had stalled has timed out, and stays what it was. */
        if (TCP_ESTABLISHED == before->state && !connection->is_stalled && !all.is_ending
            && is_past_greeting(connection)) {
            opal_common_timed_trouble_show(
                connection->cookie,
                trouble_of(connection,
                           TCP_CLOSE == info->state ? TIMED_TROUBLE_RESET : TIMED_TROUBLE_CLOSED,
                           now_ns()));
        }
        if (info->state != before->state) {
            opal_common_timed_trouble_close(connection->cookie);
        }
        return;
    }
    if (!owes_bytes(info)) {
        connection->owes_since_ns = 0;
    } else if (0 == connection->owes_since_ns || info->acked_bytes != before->acked_bytes
               || (0 == info->peer_window && !has_no_answer(info))) {
        connection->owes_since_ns = now_ns();
    }
    if (info->retransmits != before->retransmits) {
        connection->resent_size = (uint16_t) MIN((info->resent_bytes - before->resent_bytes)
                                                     / (info->retransmits - before->retransmits),
                                                 UINT16_MAX);
    }
    const bool was_stalled = connection->is_stalled;
    connection->is_stalled = owes_bytes(info) && has_no_answer(info);
    if (was_stalled && (!connection->is_stalled || info->acked_bytes != before->acked_bytes)) {
        opal_common_timed_trouble_withdraw(connection->cookie);
    }
    if (connection->is_stalled) {
        opal_common_timed_trouble_show(
            connection->cookie,
            trouble_of(connection, TIMED_TROUBLE_SILENT, connection->owes_since_ns));
    }
}

static void end(connection_t *connection)
{
    opal_common_timed_trouble_close(connection->cookie);
    move_to(connection, NULL);
    connection->link = NULL;
}

/* Its owner has not told us, so what it did since the last look is not known. */
static void lose(connection_t *connection)
{
    if (!connection->is_parked && !all.is_ending) {
        news_of(connection)->broken += owes_bytes(&connection->seen);
        connection->link->sum.flags |= TIMED_LINK_IS_INCOMPLETE;
    }
    end(connection);
}

/* Counts what it has done, and returns whether it is in use. It may end the connection. */
static bool look_at(connection_t *connection)
{
    const info_t before = connection->seen;
    info_t now = {0};

    if (NULL == connection->link) {
        return false;
    }
    if (!read_info(connection, &now)) {
        lose(connection);
        return false;
    }
    connection->seen = now;
    look_for_trouble(connection, &before);
    if (now.sent_segments == before.sent_segments && now.state == before.state
        && now.received_segments == before.received_segments && !owes_bytes(&now)) {
        return false;
    }
    news_of(connection);
    add_growth(connection->link, &now, &before);
    return true;
}

/* An idle socket is writable, so whatever wakes it is reported, even once its data has been read.
 */
static void park(connection_t *connection)
{
    struct epoll_event event = {.events = EPOLLIN | EPOLLOUT | EPOLLET, .data.ptr = connection};

    if (all.parked_fd < 0) {
        all.parked_fd = epoll_create1(EPOLL_CLOEXEC);
    }
    connection->is_parked = 0 == epoll_ctl(all.parked_fd, EPOLL_CTL_ADD, connection->fd, &event);
}

static void unpark(connection_t *connection)
{
    if (connection->is_parked) {
        (void) epoll_ctl(all.parked_fd, EPOLL_CTL_DEL, connection->fd, NULL);
        connection->is_parked = false;
    }
    connection->idle_looks = 0;
}

static void visit(connection_t *connection)
{
    if (look_at(connection)) {
        unpark(connection);
        if (owes_bytes(&connection->seen)) {
            add_backlog(connection);
        }
    } else if (NULL == connection->link) {
        return;
    } else if (!connection->is_parked && ++connection->idle_looks >= IDLE_LOOKS) {
        park(connection);
    }
    move_to(connection, !connection->is_parked   ? &all.active
                        : connection->is_stamped ? NULL
                                                 : &all.unstamped);
}

static void make_due(connection_t *connection)
{
    if (NULL != connection && NULL != connection->link) {
        move_to(connection, &all.due);
    }
}

static void find_due(bool all_are)
{
    struct epoll_event events[BATCH_EVENTS];

    for (int count = BATCH_EVENTS; all.parked_fd >= 0 && BATCH_EVENTS == count;) {
        count = epoll_wait(all.parked_fd, events, BATCH_EVENTS, 0);
        for (int i = 0; i < count; i++) {
            make_due(events[i].data.ptr);
        }
    }
    for (int i = 0; (all_are || i < TURNS_PER_PERIOD) && !TAILQ_EMPTY(&all.unstamped); i++) {
        make_due(TAILQ_FIRST(&all.unstamped));
    }
    while (!TAILQ_EMPTY(&all.active)) {
        make_due(TAILQ_FIRST(&all.active));
    }
}

/* The caller holds the lock, and others get their turns at it. */
static void let_others_in(void)
{
    pthread_mutex_unlock(&lock);
    pthread_mutex_lock(&lock);
}

timed_address_t opal_common_timed_address_of(const struct sockaddr *end)
{
    timed_address_t address = {.bytes = {[10] = 0xff, [11] = 0xff}};

    if (AF_INET6 == end->sa_family) {
        memcpy(address.bytes, (const char *) end + offsetof(struct sockaddr_in6, sin6_addr), 16);
    } else {
        memcpy(address.bytes + 12, (const char *) end + offsetof(struct sockaddr_in, sin_addr), 4);
    }
    return address;
}

uint16_t opal_common_timed_port_of(const struct sockaddr *end)
{
    in_port_t port;

    /* Both families have it there. */
    memcpy(&port, (const char *) end + offsetof(struct sockaddr_in, sin_port), sizeof(port));
    return ntohs(port);
}

/* Returns the value under a key, which is new and zeroed if there was none, or NULL. */
static void *find_or_add(timed_map_t *map, uint64_t key, size_t bytes)
{
    void *value = timed_map_get(map, key);

    if (NULL == value && NULL != (value = calloc(1, bytes))
        && 0 != timed_map_put(map, key, value)) {
        free(value);
        return NULL;
    }
    return value;
}

static link_t *link_between(const ends_t *ends, int32_t peer)
{
    const int64_t vpid = (int64_t) peer - opal_common_timed.ring.page->first_rank;
    const size_t count = all.links.count;
    link_t *link = find_or_add(&all.links, timed_hash_bytes(0, ends, sizeof(*ends)), sizeof(*link));

    if (count != all.links.count) {
        link->ends = *ends;
        link->host = vpid >= 0 && vpid < opal_common_timed.ring.page->ranks
                         ? opal_common_timed_compat_host_of((opal_vpid_t) vpid)
                         : NULL;
    }
    return link;
}

static void add(connection_t fresh, ends_t ends)
{
    timed_path_t path;

    if (0 == all.by_fd.count) {
        TAILQ_INIT(&all.active);
        TAILQ_INIT(&all.due);
        TAILQ_INIT(&all.unstamped);
        all.parked_fd = -1;
    }
    connection_t *connection = find_or_add(&all.by_fd, (unsigned) fresh.fd, sizeof(*connection));
    if (NULL == connection || fresh.cookie == connection->cookie) {
        return;
    }
    if (NULL != connection->link) {
        lose(connection);
    }
    if (0 != timed_path_of_socket(fresh.fd, &path) || !read_info(&fresh, &(info_t){0})) {
        return;
    }
    ends.here = opal_common_timed_address_of((const struct sockaddr *) &path.here);
    ends.there = opal_common_timed_address_of((const struct sockaddr *) &path.there);
    fresh.port = opal_common_timed_port_of((const struct sockaddr *) &path.there);
    opal_common_timed_troubles_connected(&ends.here, &ends.there, fresh.peer);
    if (NULL != (fresh.link = link_between(&ends, fresh.peer))) {
        *connection = fresh;
        move_to(connection, &all.active);
        all.routes |= UINT64_C(1) << ends.route | UINT64_C(1) << ends.arrival_route;
    }
}

void opal_common_timed_connection_open(int fd, const opal_common_timed_route_t *route,
                                       const opal_common_timed_route_t *arrival_route, int32_t peer)
{
    const int saved_errno = errno;
    const uint64_t cookie
        = 0 != opal_common_timed.ring.sample_capacity ? opal_common_timed_cookie_of(fd) : 0;

    if (0 != cookie) {
        opal_common_timed_attempt_forget(fd);
        pthread_mutex_lock(&lock);
        add((connection_t){.fd = fd,
                           .peer = peer,
                           .cookie = cookie,
                           .is_stamped = 0 != route->stamps,
                           .seen.state = TCP_ESTABLISHED},
            (ends_t){.route = route->index, .arrival_route = arrival_route->index});
        pthread_mutex_unlock(&lock);
    }
    errno = saved_errno;
}

/* The caller holds the lock. */
static connection_t *find(int fd)
{
    connection_t *connection = timed_map_get(&all.by_fd, (unsigned) fd);
    return NULL == connection || NULL == connection->link ? NULL : connection;
}

void opal_common_timed_connection_close(int fd)
{
    const int saved_errno = errno;

    opal_common_timed_attempt_close(fd);
    pthread_mutex_lock(&lock);
    connection_t *connection = find(fd);
    if (NULL != connection) {
        look_at(connection);
        end(connection);
    }
    pthread_mutex_unlock(&lock);
    errno = saved_errno;
}

void opal_common_timed_connection_wake(int fd)
{
    /* A socket that owes stamps is named again in a moment. */
    if (0 == pthread_mutex_trylock(&lock)) {
        connection_t *connection = find(fd);
        if (NULL != connection && connection->is_parked) {
            move_to(connection, &all.active);
        }
        pthread_mutex_unlock(&lock);
    }
}

static void look_at_all(void)
{
    connection_t *connection;

    if (0 != all.by_fd.count) {
        find_due(true);
        while (NULL != (connection = TAILQ_FIRST(&all.due))) {
            move_to(connection, &all.active);
            look_at(connection);
        }
    }
}

void opal_common_timed_connections_check(void)
{
    struct timespec deadline;

    /* A signal's handler may have interrupted the thread that has the lock. */
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec++;
    if (0 == pthread_mutex_timedlock(&lock, &deadline)) {
        look_at_all();
        pthread_mutex_unlock(&lock);
    }
}

void opal_common_timed_connections_expect_stop(void)
{
    pthread_mutex_lock(&lock);
    look_at_all();
    all.is_ending = true;
    pthread_mutex_unlock(&lock);
}

size_t opal_common_timed_connections_held(uint64_t bytes[TIMED_MAX_ROUTES])
{
    const struct queue *const queues[] = {&all.active, &all.unstamped};
    const connection_t *connection;
    size_t count = 0;

    pthread_mutex_lock(&lock);
    for (int i = 0; i < 2; i++) {
        TAILQ_FOREACH (connection, queues[i], entry) {
            int held = 0;
            if (NULL != connection->link && 0 == ioctl(connection->fd, SIOCOUTQ, &held) && held > 0
                && is_still_ours(connection)) {
                bytes[connection->link->ends.route] += (uint64_t) held;
            }
            count++;
        }
    }
    pthread_mutex_unlock(&lock);
    return count;
}

void opal_common_timed_connections_describe(int32_t peer, char *text, size_t room)
{
    const connection_t *best = NULL;
    const connection_t *connection;

    pthread_mutex_lock(&lock);
    /* One that is parked owes nothing. */
    TAILQ_FOREACH (connection, &all.active, entry) {
        if ((peer == connection->peer || TIMED_NO_RANK == connection->peer || TIMED_NO_RANK == peer)
            && owes_bytes(&connection->seen)
            && (NULL == best || 0 == connection->seen.peer_window)) {
            best = connection;
        }
    }
    if (NULL != best) {
        const timed_trouble_t state = trouble_of(best, TIMED_TROUBLE_NONE, 0);
        char there[TIMED_ADDRESS_TEXT_BYTES];

        timed_address_text(&state.there, there);
        (void) snprintf(text, room, "Its connection to %s on %s holds %llu bytes%s.", there,
                        state.device, (unsigned long long) state.owed_bytes,
                        0 == best->seen.peer_window ? ", as the other end does not read" : "");
    } else {
        (void) snprintf(text, room, "%s",
                        0 == all.by_fd.count    ? "It has no TCP connection."
                        : TIMED_NO_RANK == peer ? "All that it sent by TCP is acknowledged."
                                                : "All that it sent there by TCP is acknowledged.");
    }
    pthread_mutex_unlock(&lock);
}

/* The caller holds the lock, which is let go while a disk may be waited for. */
static void publish(link_t *link, const timed_sample_t *blank)
{
    timed_sample_t name = *blank;
    timed_sample_t sample = link->sum;
    const char *host = link->is_named ? NULL : link->host;

    link->is_named = true;
    link->has_news = false;
    sample.type = TIMED_SAMPLE_LINK;
    sample.route = link->ends.route;
    sample.from_ns = blank->from_ns;
    sample.time_ns = blank->time_ns;
    sample.link.here = link->ends.here;
    sample.link.there = link->ends.there;
    sample.link.arrival_route = link->ends.arrival_route;
    sample.link.rtt_us = (uint32_t) (link->rtt_sum_us / MAX(sample.link.data_segments, 1));
    pthread_mutex_unlock(&lock);
    if (NULL != host) {
        name.type = TIMED_SAMPLE_NAME;
        name.name.address = sample.link.there;
        (void) snprintf(name.name.host, sizeof(name.name.host), "%s", host);
        opal_common_timed_sampler_publish(&name);
    }
    opal_common_timed_sampler_publish(&sample);
    pthread_mutex_lock(&lock);
}

static void free_link(void *link)
{
    free(((link_t *) link)->host);
    free(link);
}

static void forget_all(void)
{
    if (0 != all.by_fd.count && all.parked_fd >= 0) {
        close(all.parked_fd);
    }
    timed_map_clear(&all.by_fd, free);
    timed_map_clear(&all.links, free_link);
    memset(&all, 0, sizeof(all));
}

uint64_t opal_common_timed_connections_sample(const timed_sample_t *blank, bool is_last)
{
    pthread_mutex_lock(&lock);
    if (0 != all.by_fd.count) {
        find_due(is_last);
    }
    for (connection_t *connection; NULL != (connection = TAILQ_FIRST(&all.due)); let_others_in()) {
        visit(connection);
    }
    link_t *link = all.first_with_news;
    all.first_with_news = NULL;
    for (link_t *next; NULL != link; link = next) {
        next = link->next_with_news;
        publish(link, blank);
    }
    const uint64_t routes = all.routes;
    if (is_last) {
        forget_all();
    }
    pthread_mutex_unlock(&lock);
    return routes;
}
