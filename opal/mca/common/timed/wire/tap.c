#include "opal_config.h"

#include "opal/mca/common/timed/wire/tap.h"

#include "opal/mca/common/timed/common_timed_publish.h"
#include "opal/mca/common/timed/common_timed_redirect.h"
#include "opal/mca/common/timed/sample/connections.h"
#include "opal/mca/common/timed/sample/troubles.h"
#include "opal/timed/path.h"
#include "opal/timed/map.h"

#include <errno.h>
#include <net/if.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    UNKNOWN, /* Not used since it was last closed. */
    OURS,
    FOREIGN, /* It is no TCP socket. */
};

/* All sockets together may hold up the end of the job for this long. */
#define LAST_STAMPS_NS TIMED_NS_PER_S

static struct {
    opal_common_timed_tap_t observer;
    _Atomic int fd_limit; /* No socket of ours has had this descriptor, or a higher one. */
    _Atomic int64_t flush_left_ns;
    _Atomic bool is_open;
    atomic_flag warned;
} tap;

/* By descriptor. Stores release what they point to, and loads acquire it. */
static _Atomic(opal_common_timed_tapped_t *) sockets[TIMED_SOCKET_NUMBERS];

/* Likewise, what the library last had epoll call each. That is only a hint. */
static _Atomic uint64_t epoll_names[TIMED_SOCKET_NUMBERS];

/* The descriptor that last got a name, by the name's hash. */
static _Atomic uint16_t named_fds[TIMED_SOCKET_NUMBERS];

static _Atomic uint16_t *named_fd(uint64_t name)
{
    return &named_fds[(timed_hash(name) >> 32) % TIMED_SOCKET_NUMBERS];
}

static opal_common_timed_tapped_t *entry_of(int fd)
{
    return (unsigned) fd < TIMED_SOCKET_NUMBERS
               ? atomic_load_explicit(&sockets[fd], memory_order_acquire)
               : NULL;
}

static int use_of(const opal_common_timed_tapped_t *tapped)
{
    /* Pairs with the release in set_use(). */
    return NULL == tapped ? UNKNOWN : atomic_load_explicit(&tapped->use, memory_order_acquire);
}

static void set_use(opal_common_timed_tapped_t *tapped, int use)
{
    atomic_store_explicit(&tapped->use, use, memory_order_release);
}

static bool is_stamping(const opal_common_timed_tapped_t *tapped)
{
    return OPAL_COMMON_TIMED_SOCKET_STAMPING == opal_common_timed_socket_state(&tapped->socket);
}

static uint64_t posted_of(const opal_common_timed_tapped_t *tapped)
{
    return atomic_load_explicit(&tapped->socket.posted, memory_order_relaxed);
}

static int option_of(int fd, int name)
{
    int value = 0;
    socklen_t length = sizeof(value);
    return 0 == getsockopt(fd, SOL_SOCKET, name, &value, &length) ? value : 0;
}

/* The index may be an error. */
static const opal_common_timed_route_t *route_over(int index)
{
    timed_route_t description = {.rail = TIMED_UNKNOWN_RAIL, .flags = TIMED_ROUTE_NETWORK};
    char name[IF_NAMESIZE];

    if (index > 0 && NULL != if_indextoname((unsigned) index, name)) {
        opal_common_timed_route_set_rail(name, &description);
    }
    (void) snprintf(description.btl, sizeof(description.btl), "%s", tap.observer.btl);
    return opal_common_timed_route_share(&description, true);
}

static void start_stamping(opal_common_timed_tapped_t *tapped, int fd)
{
    const int error = opal_common_timed_socket_enable(&tapped->socket, fd, tapped->written);
    int limit = atomic_load_explicit(&tap.fd_limit, memory_order_relaxed);

    while (limit <= fd
           && !atomic_compare_exchange_weak_explicit(&tap.fd_limit, &limit, fd + 1,
                                                     memory_order_relaxed, memory_order_relaxed)) {
    }
    if (0 != error && !atomic_flag_test_and_set_explicit(&tap.warned, memory_order_relaxed)) {
        opal_common_timed_warn("Cannot have the kernel stamp a socket: %s. Its fragments will have "
                               "no wire_ns.",
                               strerror(error));
    }
}

static void adopt(opal_common_timed_tapped_t *tapped, int fd)
{
    timed_path_t path;

    if (IPPROTO_TCP != option_of(fd, SO_PROTOCOL)) {
        set_use(tapped, FOREIGN);
        return;
    }
    if (0 != timed_path_of_socket(fd, &path)) {
        return; /* It is still connecting. */
    }
    const int out = timed_path_out(&path, fd);
    const opal_common_timed_route_t *route = route_over(out);

    opal_common_timed_socket_reuse(&tapped->socket, route);
    tapped->arrival_route = route_over(timed_path_in(&path, fd, out));
    tapped->written = posted_of(tapped);
    tapped->owner = NULL;
    opal_common_timed_connection_open(fd, route, tapped->arrival_route, TIMED_NO_RANK);
    /* With SO_ZEROCOPY, the error queue is the library's own. */
    if (0 != route->stamps && 0 == option_of(fd, SO_ZEROCOPY)) {
        start_stamping(tapped, fd);
    }
    set_use(tapped, OURS);
}

static __attribute__((noinline)) opal_common_timed_tapped_t *meet(int fd)
{
    if ((unsigned) fd >= TIMED_SOCKET_NUMBERS
        || !atomic_load_explicit(&tap.is_open, memory_order_acquire) || !tap.observer.is_ours()) {
        return NULL;
    }
    const int saved_errno = errno;
    opal_common_timed_tapped_t *tapped = entry_of(fd);

    if (NULL == tapped && NULL != (tapped = calloc(1, sizeof(*tapped)))) {
        tapped->socket.peer = TIMED_NO_RANK;
        tapped->socket.number = timed_socket_number((uint32_t) fd);
        tapped->socket.writes.is_tapped = true;
        atomic_store_explicit(&sockets[fd], tapped, memory_order_release);
    }
    if (NULL != tapped) {
        adopt(tapped, fd);
    }
    errno = saved_errno;
    return OURS == use_of(tapped) ? tapped : NULL;
}

/* Returns NULL for a descriptor that we leave alone. */
static opal_common_timed_tapped_t *find(int fd)
{
    opal_common_timed_tapped_t *tapped = entry_of(fd);
    const int use = use_of(tapped);

    return OPAL_LIKELY(OURS == use) ? tapped : FOREIGN == use ? NULL : meet(fd);
}

/* A piece of a large fragment takes long to move. The library's own threads come here too. */
static void stir_for(int fd)
{
    if (OURS == use_of(entry_of(fd)) && tap.observer.is_ours()) {
        opal_common_timed_stir();
    }
}

/* All that has been posted and not written counts as one unwritten fragment. */
static void post(opal_common_timed_tapped_t *tapped, timed_record_t *record, uint64_t end)
{
    const bool had_unwritten = opal_common_timed_socket_has_unwritten(&tapped->socket);
    const uint64_t posted = posted_of(tapped);

    opal_common_timed_socket_post(&tapped->socket, record, end > posted ? end - posted : 0);
    if (had_unwritten) {
        opal_common_timed_socket_written(&tapped->socket, false);
    }
}

void opal_common_timed_tap_place(opal_common_timed_tapped_t *tapped, timed_record_t *record,
                                 uint64_t end)
{
    record->route = tapped->socket.route->index;
    if (OPAL_LIKELY(is_stamping(tapped))) {
        post(tapped, record, end);
        record->fragment.stream_end = timed_stream_end(tapped->socket.number, end);
    }
}

static __attribute__((noinline)) void post_own_bytes(opal_common_timed_tapped_t *tapped,
                                                     uint64_t end)
{
    timed_record_t record = {.time_ns = opal_common_timed_route_now_ns(tapped->socket.route)};

    post(tapped, &record, end);
    if (0 != record.flags) {
        opal_common_timed_publish_busy(tapped->socket.route->index, record.flags, record.time_ns);
    }
}

static ssize_t write_to(opal_common_timed_tapped_t *tapped, int fd, const struct msghdr *message,
                        int flags)
{
    opal_common_timed_socket_t *socket = &tapped->socket;
    const int count = (int) message->msg_iovlen;
    size_t bytes = 0;
    ssize_t sent;

    for (int i = 0; i < count; i++) {
        bytes += message->msg_iov[i].iov_len;
    }
    if (0 == bytes) {
        return sendmsg(fd, message, flags);
    }
    opal_common_timed_socket_resume(socket);
    tap.observer.before_write(tapped, message->msg_iov, count, bytes);
    if (OPAL_UNLIKELY(!is_stamping(tapped))) {
        opal_common_timed_route_now_ns(socket->route);
        sent = sendmsg(fd, message, flags);
        tapped->written += sent > 0 ? (size_t) sent : 0;
        return sent;
    }
    if (OPAL_UNLIKELY(tapped->written + bytes > posted_of(tapped))) {
        post_own_bytes(tapped, tapped->written + bytes);
    }
    stir_for(fd);
    sent = opal_common_timed_writes_send(&socket->writes, fd, message, bytes, flags);
    const int saved_errno = errno;
    tapped->written += sent > 0 ? (size_t) sent : 0;
    if (OPAL_LIKELY(tapped->written == posted_of(tapped))) {
        opal_common_timed_socket_written(socket, true);
    }
    opal_common_timed_socket_watch(socket);
    errno = saved_errno;
    return sent;
}

static ssize_t our_sendmsg(int fd, const struct msghdr *message, int flags)
{
    opal_common_timed_tapped_t *tapped = find(fd);

    return NULL == tapped ? sendmsg(fd, message, flags) : write_to(tapped, fd, message, flags);
}

static ssize_t our_send(int fd, const void *data, size_t bytes, int flags)
{
    opal_common_timed_tapped_t *tapped = find(fd);
    struct iovec piece = {(void *) data, bytes};

    return NULL == tapped
               ? send(fd, data, bytes, flags)
               : write_to(tapped, fd, &(struct msghdr){.msg_iov = &piece, .msg_iovlen = 1}, flags);
}

static ssize_t note_read(int fd, ssize_t received, int flags)
{
    opal_common_timed_tapped_t *tapped = received > 0 && 0 == (flags & MSG_PEEK) ? find(fd) : NULL;

    if (NULL != tapped) {
        /* A reply to this is no burst, and its stamp can be read while the peer works. */
        opal_common_timed_socket_end_burst(&tapped->socket);
        if (NULL != tap.observer.after_read) {
            tap.observer.after_read(tapped, (size_t) received);
        }
    }
    return received;
}

static ssize_t our_recv(int fd, void *data, size_t bytes, int flags)
{
    stir_for(fd);
    return note_read(fd, recv(fd, data, bytes, flags), flags);
}

/* A library that looks into the error queue must find none of our stamps there. */
static ssize_t our_recvmsg(int fd, struct msghdr *message, int flags)
{
    if (0 == (flags & MSG_ERRQUEUE)) {
        stir_for(fd);
        return note_read(fd, recvmsg(fd, message, flags), flags);
    }
    opal_common_timed_tapped_t *tapped = entry_of(fd);
    if (OURS != use_of(tapped) || !is_stamping(tapped)) {
        return recvmsg(fd, message, flags);
    }
    opal_common_timed_socket_read(&tapped->socket);
    errno = EAGAIN;
    return -1;
}

static int our_epoll_ctl(int set_fd, int operation, int fd, struct epoll_event *event)
{
    if (EPOLL_CTL_DEL != operation && NULL != event && (unsigned) fd < TIMED_SOCKET_NUMBERS) {
        atomic_store_explicit(&epoll_names[fd], event->data.u64, memory_order_relaxed);
        atomic_store_explicit(named_fd(event->data.u64), (uint16_t) fd, memory_order_relaxed);
    }
    return epoll_ctl(set_fd, operation, fd, event);
}

/* Reads the stamps of the sockets that epoll calls so, or with NULL of all. Returns how many. */
static int read_named(const uint64_t *name)
{
    int count = 0;

    for (int fd = atomic_load_explicit(&tap.fd_limit, memory_order_relaxed); fd-- > 0;) {
        if ((NULL == name || *name == atomic_load_explicit(&epoll_names[fd], memory_order_relaxed))
            && OURS == use_of(entry_of(fd)) && is_stamping(entry_of(fd))) {
            opal_common_timed_socket_read(&entry_of(fd)->socket);
            count++;
        }
    }
    return count;
}

/* Only a stamp that is not due, as a retransmission's, takes a walk over all sockets. */
static int read_reported(uint64_t name)
{
    const int fd = atomic_load_explicit(named_fd(name), memory_order_relaxed);
    opal_common_timed_tapped_t *tapped = entry_of(fd);

    if (OURS != use_of(tapped)
        || name != atomic_load_explicit(&epoll_names[fd], memory_order_relaxed)
        || !opal_common_timed_socket_is_due(&tapped->socket)) {
        return read_named(&name);
    }
    opal_common_timed_socket_read(&tapped->socket);
    return 1;
}

/*
 * A waiting stamp makes its socket report an error, again and again, until somebody takes it. An
 * epoll set of our own would name the socket, but the kernel would visit it for every packet.
 */
static int our_epoll_wait(int fd, struct epoll_event *events, int most, int timeout_ms)
{
    const int count = epoll_wait(fd, events, most, timeout_ms);

    for (int i = 0; i < count; i++) {
        if (OPAL_UNLIKELY(0 != (events[i].events & EPOLLERR))
            && atomic_load_explicit(&tap.is_open, memory_order_acquire) && tap.observer.is_ours()
            && 0 == read_reported(events[i].data.u64)) {
            read_named(NULL);
            break;
        }
    }
    return count;
}

static void let_go(opal_common_timed_tapped_t *tapped, int fd)
{
    opal_common_timed_socket_t *socket = &tapped->socket;

    if (OURS == use_of(tapped) && NULL != tap.observer.before_close) {
        tap.observer.before_close(tapped);
    }
    if (is_stamping(tapped)) {
        opal_common_timed_socket_flush(socket, &tap.flush_left_ns);
        opal_common_timed_socket_disable(socket);
    }
    if (opal_common_timed_socket_has_unwritten(socket)) {
        opal_common_timed_socket_written(socket, false);
    }
    opal_common_timed_connection_close(fd);
    set_use(tapped, UNKNOWN);
}

static int our_close(int fd)
{
    opal_common_timed_tapped_t *tapped = entry_of(fd);

    if (UNKNOWN != use_of(tapped)) {
        let_go(tapped, fd);
    } else {
        opal_common_timed_attempt_close(fd);
    }
    return close(fd);
}

static bool is_in_call(void)
{
    return 0
           != atomic_load_explicit(&opal_common_timed.ring.page->activities->since_ns,
                                   memory_order_relaxed);
}

/* The library makes an endpoint before the observer knows of it. */
static int our_connect(int fd, const struct sockaddr *there, socklen_t length)
{
    return atomic_load_explicit(&tap.is_open, memory_order_acquire)
                   && (tap.observer.is_ours() || is_in_call())
               ? opal_common_timed_connect(fd, there, length)
               : connect(fd, there, length);
}

#define REDIRECT(function)                                                                         \
    {                                                                                              \
        .name = #function, .replacement = (void (*)(void)) our_##function                          \
    }

/* The library must import the first three: we could not count its streams without one of them. */
#define NEEDED_REDIRECTS 3

static opal_common_timed_redirect_t redirects[] = {
    REDIRECT(close),   REDIRECT(send),       REDIRECT(sendmsg),   REDIRECT(recv),
    REDIRECT(recvmsg), REDIRECT(epoll_wait), REDIRECT(epoll_ctl), REDIRECT(connect),
};

#define REDIRECTS (sizeof(redirects) / sizeof(redirects[0]))

static void undo_redirects(void)
{
    for (size_t i = REDIRECTS; i-- > 0;) {
        opal_common_timed_redirect_undo(&redirects[i]);
    }
}

const char *opal_common_timed_tap_open(const opal_common_timed_tap_t *observer)
{
    tap.observer = *observer;
    for (size_t i = 0; i < REDIRECTS; i++) {
        redirects[i].caller = observer->caller;
        const char *failure = opal_common_timed_redirect(&redirects[i]);
        if (NULL != failure && i < NEEDED_REDIRECTS) {
            undo_redirects();
            return failure;
        }
    }
    atomic_store_explicit(&tap.flush_left_ns, LAST_STAMPS_NS, memory_order_relaxed);
    /* Releases the observer to the library's threads. */
    atomic_store_explicit(&tap.is_open, true, memory_order_release);
    return NULL;
}

void opal_common_timed_tap_close(void)
{
    if (!atomic_exchange_explicit(&tap.is_open, false, memory_order_relaxed)) {
        return;
    }
    for (int fd = 0; fd < TIMED_SOCKET_NUMBERS; fd++) {
        if (UNKNOWN != use_of(entry_of(fd))) {
            let_go(entry_of(fd), fd);
        }
    }
    undo_redirects();
}

void opal_common_timed_tap_free(void)
{
    for (int fd = 0; NULL != tap.observer.caller && fd < TIMED_SOCKET_NUMBERS; fd++) {
        if (NULL != entry_of(fd)) {
            free(atomic_exchange_explicit(&sockets[fd], NULL, memory_order_acquire));
        }
    }
}
