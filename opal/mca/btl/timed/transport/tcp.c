#include "opal_config.h"

#include "opal/mca/btl/timed/transport/tcp.h"

#include "opal/mca/common/timed/common_timed_publish.h"
#include "opal/mca/common/timed/wire/socket.h"
#include "opal/runtime/opal_progress.h"

#include <net/if.h>
#include <sys/uio.h>

/* tcp's headers are not installed. These have the layout of the start of its structures. */
typedef struct {
    MCA_BTL_TIMED_TCP_MODULE_PREFIX;
    uint16_t interface_index;
} tcp_module_t;

typedef struct {
    mca_btl_base_descriptor_t base;
    mca_btl_base_segment_t segments[2];
    mca_btl_timed_endpoint_t *endpoint;
    mca_btl_base_module_t *btl;
    uint32_t header[2];
    struct iovec pieces[5];
    struct iovec *unwritten;
    uint32_t unwritten_count;
} tcp_fragment_t;

typedef struct {
    opal_list_item_t super;
    mca_btl_base_module_t *btl;
    void *proc;
    void *address;
    int fd;
    int next_fd;
    char *cache;
    char *cache_position;
    size_t cache_length;
    tcp_fragment_t *sending;
    tcp_fragment_t *receiving;
    int state;
    uint32_t retries;
    opal_list_t queue;
    opal_mutex_t send_lock;
    opal_mutex_t recv_lock;
    opal_event_t accept_event;
    opal_event_t send_event;
    opal_event_t recv_event;
} tcp_endpoint_t;

enum {
    TCP_CONNECTED = 4,
    SEND_FRAMING_BYTES = 8,
    RDMA_FRAMING_BYTES = 24,
    /* A burst's stamps are read after this many writes, long before they can fill the queue. */
    WRITES_PER_READ = 16,
    /*
     * A retransmission is stamped again when nothing is due, and keeps the socket ready until that
     * is read. But most events without an arrival are only pieces of a large fragment.
     */
    IDLE_EVENTS_PER_READ = 32,
};

/* A write this long after the last read of stamps starts a new burst. */
#define BURST_NS 100000

/* All endpoints together may hold up the end of the job for this long. */
#define LAST_STAMPS_NS TIMED_NS_PER_S

static struct {
    _Atomic(event_callback_fn) real_on_readable;
    _Atomic(event_callback_fn) real_on_writable;
    opal_common_timed_worklist_t connections;
    pthread_mutex_t lock; /* For the three fields below. */
    int connecting;
    int usual_event_flag;
    bool progress_registered;
    _Atomic int64_t waited_ns;
    atomic_flag warned;
} tcp = {.lock = PTHREAD_MUTEX_INITIALIZER, .warned = ATOMIC_FLAG_INIT};

static void describe(mca_btl_base_module_t *btl, timed_route_t *route)
{
    char interface[IF_NAMESIZE] = "tcp";
    if_indextoname(((tcp_module_t *) btl)->interface_index, interface);
    mca_btl_timed_rail_from_interface(interface, route);
}

static mca_btl_timed_origin_t origin_of(const mca_btl_timed_arrival_t *des)
{
    return (mca_btl_timed_origin_t){.endpoint = ((const tcp_fragment_t *) des)->endpoint};
}

const mca_btl_timed_transport_t mca_btl_timed_tcp_transport = {
    .name = "tcp",
    .describe = describe,
    .origin_of = MCA_BTL_TIMED_ARRIVAL_HAS_ENDPOINT ? NULL : origin_of,
    .local_rail = "lo",
};

static tcp_endpoint_t *endpoint(const mca_btl_timed_peer_t *peer)
{
    return (tcp_endpoint_t *) peer->endpoint;
}

static bool try_order(mca_btl_timed_peer_t *peer)
{
    return NULL == peer->socket->order || 0 == pthread_mutex_trylock(peer->socket->order);
}

static void leave_order(mca_btl_timed_peer_t *peer)
{
    if (NULL != peer->socket->order) {
        pthread_mutex_unlock(peer->socket->order);
    }
}

static event_callback_fn handler_of(opal_event_t *event)
{
    return __atomic_load_n(&MCA_BTL_TIMED_EVENT_CALLBACK(event), __ATOMIC_RELAXED);
}

static void on_readable(evutil_socket_t fd, short events, void *argument);

/* Whether the endpoint still has the socket that we stamp. A new one comes with tcp's handler. */
static bool is_stamping(const mca_btl_timed_peer_t *peer)
{
    return OPAL_COMMON_TIMED_SOCKET_STAMPING == opal_common_timed_socket_state(peer)
           && TCP_CONNECTED == endpoint(peer)->state
           && on_readable == handler_of(&endpoint(peer)->recv_event);
}

/*
 * Stands in for tcp's receive handler, in whichever thread runs that. A waiting stamp makes the
 * socket ready, and the event loop would never return if nobody took it.
 */
static void on_readable(evutil_socket_t fd, short events, void *argument)
{
    mca_btl_timed_peer_t *peer = mca_btl_timed_peer_find(argument);
    const opal_common_timed_thread_t *thread = opal_common_timed_thread();
    const unsigned arrivals = thread->arrivals;
    const bool due = opal_common_timed_stamps_due(peer);

    if (due && is_stamping(peer)) {
        opal_common_timed_stamps_read(peer);
    }
    /* A reply to what arrives now is no burst, and its stamp can be read while the peer works. */
    atomic_store_explicit(&peer->socket->unread, WRITES_PER_READ, memory_order_relaxed);
    atomic_load_explicit(&tcp.real_on_readable, memory_order_relaxed)(fd, events, argument);

    /*
     * Once the handler has closed the socket, another thread may free the endpoint. That thread
     * first sets the state to NONE, under the lock. A sender that has the lock looks for itself.
     */
    if (!try_order(peer)) {
        return;
    }
    const int state = opal_common_timed_socket_state(peer);
    if (OPAL_COMMON_TIMED_SOCKET_NONE == state || TCP_CONNECTED != endpoint(peer)->state) {
        if (OPAL_COMMON_TIMED_SOCKET_STAMPING == state) {
            opal_common_timed_stamps_end(peer, OPAL_COMMON_TIMED_SOCKET_NONE);
        }
    } else if (!due && arrivals == thread->arrivals
               && 0 == ++peer->socket->idle_events % IDLE_EVENTS_PER_READ) {
        opal_common_timed_stamps_read(peer);
    }
    leave_order(peer);
}

/* Stands in for tcp's send handler, which writes what could not be written when it was posted. */
static void on_writable(evutil_socket_t fd, short events, void *argument)
{
    mca_btl_timed_peer_t *peer = mca_btl_timed_peer_find(argument);

    if (0 != atomic_load_explicit(&peer->socket->unwritten, memory_order_relaxed)
        && opal_common_timed_stamps_due(peer) && 0 != opal_common_timed_socket_occupy(peer, true)) {
        int64_t now_ns = opal_common_timed_now_ns();
        atomic_store_explicit(&peer->route->totals->last_use_ns, now_ns, memory_order_relaxed);
        opal_common_timed_publish_busy(peer->route->index, TIMED_FLAG_BUSY_BEGIN, now_ns);
    }
    atomic_load_explicit(&tcp.real_on_writable, memory_order_relaxed)(fd, events, argument);
    mca_btl_timed_tcp_queued(peer);
}

static void stand_in(opal_event_t *event, event_callback_fn ours, _Atomic(event_callback_fn) *real)
{
    if (ours != handler_of(event)) {
        atomic_store_explicit(real, handler_of(event), memory_order_relaxed);
        /* An event loop that sees our handler must also see tcp's, stored above. */
        __atomic_store_n(&MCA_BTL_TIMED_EVENT_CALLBACK(event), ours, __ATOMIC_RELEASE);
    }
}

__attribute__((noinline)) void mca_btl_timed_tcp_queued(mca_btl_timed_peer_t *peer)
{
    if (opal_common_timed_stamps_due(peer)) {
        opal_common_timed_helper_watch();
    }
}

static uint64_t unwritten_bytes_of(const tcp_fragment_t *fragment)
{
    uint64_t bytes = 0;
    for (uint32_t i = 0; NULL != fragment && i < fragment->unwritten_count; i++) {
        bytes += fragment->unwritten[i].iov_len;
    }
    return bytes;
}

/* The caller holds tcp's send lock. Returns NULL, or what went wrong. */
static const char *enable(mca_btl_timed_peer_t *peer)
{
    tcp_endpoint_t *real = endpoint(peer);
    if (real->btl != peer->module->btl || real->fd != real->recv_event.ev_fd
        || real != event_get_callback_arg(&real->recv_event)) {
        return "tcp's endpoint does not have the layout that timed knows";
    }
    uint64_t written = atomic_load_explicit(&peer->socket->posted, memory_order_relaxed)
                       - unwritten_bytes_of(real->sending);
    tcp_fragment_t *queued;
    OPAL_LIST_FOREACH (queued, &real->queue, tcp_fragment_t) {
        written -= unwritten_bytes_of(queued);
    }
    int error = opal_common_timed_stamps_enable(peer, real->fd, written);
    if (0 != error) {
        return strerror(error);
    }
    stand_in(&real->send_event, on_writable, &tcp.real_on_writable);
    stand_in(&real->recv_event, on_readable, &tcp.real_on_readable);
    return NULL;
}

static int watch_connections(void);

/*
 * While a connection is being made, the event loop is told to return after each round. tcp would
 * otherwise finish it and write the first fragments before we could switch their stamps on.
 */
static void count_connecting(int change)
{
    pthread_mutex_lock(&tcp.lock);
    const int before = tcp.connecting;
    tcp.connecting += change;
    if (0 == before) {
        tcp.usual_event_flag
            = opal_progress_set_event_flag(OPAL_EVLOOP_ONCE | OPAL_EVLOOP_NONBLOCK);
    } else if (0 == before + change) {
        opal_progress_set_event_flag(tcp.usual_event_flag);
    }
    if (!tcp.progress_registered) {
        tcp.progress_registered = OPAL_SUCCESS == opal_progress_register(watch_connections);
    }
    pthread_mutex_unlock(&tcp.lock);
}

/* The caller keeps the socket's order, and its state is CONNECTING. */
static void finish_connecting(mca_btl_timed_peer_t *peer)
{
    tcp_endpoint_t *real = endpoint(peer);
    if (TCP_CONNECTED != real->state) {
        return;
    }
    OPAL_THREAD_LOCK(&real->send_lock);
    const char *failure = enable(peer);
    OPAL_THREAD_UNLOCK(&real->send_lock);
    count_connecting(-1);

    if (NULL != failure) {
        opal_common_timed_stamps_end(peer, OPAL_COMMON_TIMED_SOCKET_BROKEN);
        if (!atomic_flag_test_and_set_explicit(&tcp.warned, memory_order_relaxed)) {
            opal_common_timed_warn(
                "Cannot have the kernel stamp a socket: %s. Its fragments will have "
                "no wire_ns.",
                failure);
        }
    } else if (opal_common_timed_stamps_due(peer)) {
        opal_common_timed_helper_expect(peer);
        if (0 == atomic_load_explicit(&peer->socket->unwritten, memory_order_relaxed)) {
            opal_common_timed_helper_watch();
        }
    }
}

static bool is_connecting(const mca_btl_timed_peer_t *peer)
{
    return 0 != peer->route->stamps
           && OPAL_COMMON_TIMED_SOCKET_CONNECTING == opal_common_timed_socket_state(peer);
}

static void check_connection(mca_btl_timed_peer_t *peer)
{
    if (!is_connecting(peer) || !try_order(peer)) {
        return;
    }
    if (is_connecting(peer)) {
        finish_connecting(peer);
    }
    /* With no fragment left to wait for it, the connection has failed. */
    if (is_connecting(peer) && TCP_CONNECTED != endpoint(peer)->state
        && 0 == atomic_load_explicit(&peer->socket->unwritten, memory_order_relaxed)) {
        opal_common_timed_stamps_end(peer, OPAL_COMMON_TIMED_SOCKET_NONE);
        count_connecting(-1);
    }
    leave_order(peer);
}

static void await_connection(mca_btl_timed_peer_t *peer)
{
    if (is_connecting(peer)) {
        opal_common_timed_worklist_add(&tcp.connections, &peer->socket->connecting, peer);
    }
}

static int watch_connections(void)
{
    opal_common_timed_work_t *taken = opal_common_timed_worklist_take(&tcp.connections);

    while (OPAL_UNLIKELY(NULL != taken)) {
        mca_btl_timed_peer_t *peer = opal_common_timed_worklist_next(&taken);
        check_connection(peer);
        await_connection(peer);
    }
    return 0;
}

/* Returns whether the socket gives stamps, or may once it is connected. */
static __attribute__((noinline)) bool prepare(mca_btl_timed_peer_t *peer)
{
    if (OPAL_COMMON_TIMED_SOCKET_BROKEN == opal_common_timed_socket_state(peer)) {
        return false;
    }
    if (!is_connecting(peer)) {
        opal_common_timed_stamps_end(peer, OPAL_COMMON_TIMED_SOCKET_CONNECTING);
        count_connecting(1);
    }
    finish_connecting(peer);
    await_connection(peer);
    return OPAL_COMMON_TIMED_SOCKET_BROKEN != opal_common_timed_socket_state(peer);
}

void mca_btl_timed_tcp_place(mca_btl_timed_peer_t *peer, opal_common_timed_thread_t *thread,
                             timed_record_t *record)
{
    opal_common_timed_socket_t *socket = peer->socket;
    timed_record_fragment_t *fragment = &record->fragment;

    if (NULL != socket->order) {
        pthread_mutex_lock(socket->order);
        thread->locked = peer;
    }
    bool stamped = OPAL_LIKELY(is_stamping(peer)) || prepare(peer);
    opal_common_timed_add(&socket->unwritten, 1);
    if (!stamped) {
        return;
    }
    uint64_t bytes = TIMED_OP_SEND == fragment->op  ? SEND_FRAMING_BYTES + fragment->bytes
                     : TIMED_OP_PUT == fragment->op ? RDMA_FRAMING_BYTES + fragment->bytes
                                                    : RDMA_FRAMING_BYTES;
    uint64_t start = atomic_load_explicit(&socket->posted, memory_order_relaxed);
    fragment->stream_end = start + bytes;
    fragment->awaits = peer->route->stamps;

    if (start == atomic_load_explicit(&socket->known[TIMED_STAMP_KERNEL], memory_order_relaxed)) {
        atomic_store_explicit(&socket->oldest_ns, record->time_ns, memory_order_relaxed);
        atomic_store_explicit(&socket->oldest_end, start + bytes, memory_order_relaxed);
    }
    if (record->time_ns - atomic_load_explicit(&socket->newest_ns, memory_order_relaxed)
        > BURST_NS) {
        atomic_store_explicit(&socket->unread, WRITES_PER_READ, memory_order_relaxed);
    }
    atomic_store_explicit(&socket->newest_ns, record->time_ns, memory_order_relaxed);
    opal_common_timed_add(&peer->route->totals->stream_posted, bytes);
    /* Whoever sees these bytes as posted sees that they are not written yet. */
    atomic_store_explicit(&socket->posted, start + bytes, memory_order_release);
    if (OPAL_LIKELY(!is_connecting(peer))) {
        record->flags |= opal_common_timed_socket_occupy(peer, true);
        opal_common_timed_helper_expect(peer);
    }
}

__attribute__((noinline)) void mca_btl_timed_tcp_written(mca_btl_timed_peer_t *peer, bool failed)
{
    opal_common_timed_socket_t *socket = peer->socket;

    opal_common_timed_add(&socket->unwritten, (uint64_t) -1);
    if (OPAL_UNLIKELY(failed || !is_stamping(peer))) {
        /* After a failure tcp may hold its lock. The helper finds out if the socket is gone. */
        if (!failed) {
            check_connection(peer);
        }
    } else {
        /* A count that two threads race on only moves the next read a little. */
        unsigned unread = atomic_load_explicit(&socket->unread, memory_order_relaxed) + 1;
        atomic_store_explicit(&socket->unread, unread, memory_order_relaxed);
        if (unread >= WRITES_PER_READ) {
            opal_common_timed_stamps_read(peer);
        }
    }
    mca_btl_timed_tcp_queued(peer);
}

static void give_up(mca_btl_timed_peer_t *peer, opal_common_timed_socket_state_t state)
{
    if (NULL != peer->socket->order) {
        pthread_mutex_lock(peer->socket->order);
    }
    if (is_connecting(peer)) {
        count_connecting(-1);
    }
    opal_common_timed_stamps_end(peer, state);
    leave_order(peer);
}

void mca_btl_timed_tcp_refused(mca_btl_timed_peer_t *peer)
{
    opal_common_timed_add(&peer->socket->unwritten, (uint64_t) -1);
    give_up(peer, OPAL_COMMON_TIMED_SOCKET_BROKEN);
}

void mca_btl_timed_tcp_forget(mca_btl_timed_peer_t *peer)
{
    const struct timespec pause = {.tv_nsec = 200000};

    while (opal_common_timed_stamps_due(peer)) {
        int64_t start_ns = opal_common_timed_now_ns();
        opal_common_timed_stamps_read_late(peer, true);
        /* What tcp has not written by now, it never will. */
        if (!opal_common_timed_stamps_due(peer)
            || 0 != atomic_load_explicit(&peer->socket->unwritten, memory_order_relaxed)
            || atomic_load_explicit(&tcp.waited_ns, memory_order_relaxed) > LAST_STAMPS_NS) {
            break;
        }
        nanosleep(&pause, NULL);
        atomic_fetch_add_explicit(&tcp.waited_ns, opal_common_timed_now_ns() - start_ns,
                                  memory_order_relaxed);
    }
    give_up(peer, OPAL_COMMON_TIMED_SOCKET_NONE);
}

void mca_btl_timed_tcp_close(void)
{
    if (tcp.progress_registered) {
        opal_progress_unregister(watch_connections);
        tcp.progress_registered = false;
    }
    /* Its peers are about to be freed. */
    atomic_store_explicit(&tcp.connections.first, NULL, memory_order_relaxed);
    atomic_store_explicit(&tcp.waited_ns, 0, memory_order_relaxed);
}
