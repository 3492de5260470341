/* tcp. We follow each socket's bytes, and have the kernel stamp them. */
#include "opal_config.h"

#include "opal/mca/btl/timed/btl_timed_route.h"

#include "opal/runtime/opal_progress.h"

#include <net/if.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <sys/uio.h>

/* tcp's headers are not installed. These have the layout of the start of its structures. */
typedef struct {
    MCA_BTL_TIMED_TCP_MODULE_PREFIX;
    uint16_t interface_index;
    struct sockaddr_storage addresses[2]; /* Only Open MPI 4.1 has the second, for IPv6. */
} tcp_module_t;

typedef struct {
    opal_list_item_t super;
    opal_proc_t *proc;
} tcp_proc_t;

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
    tcp_proc_t *proc;
    mca_btl_timed_tcp_address_t *address;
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

/* What we keep for an endpoint. */
typedef struct {
    opal_common_timed_socket_t socket;
    pthread_mutex_t *order; /* Keeps posts in the order of their bytes. NULL unless threaded. */
    opal_common_timed_work_t connecting; /* For the progress engine. */
    uint8_t idle_events; /* Times that the socket was ready and no fragment arrived. */
} tcp_peer_t;

enum {
    TCP_CONNECTED = 4,
    SEND_FRAMING_BYTES = 8,
    RDMA_FRAMING_BYTES = 24,
    /*
     * A retransmission is stamped again when nothing is due, and keeps the socket ready until that
     * is read. But most events without an arrival are only pieces of a large fragment.
     */
    IDLE_EVENTS_PER_READ = 32,
};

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
    _Atomic int64_t flush_left_ns;
    atomic_flag warned;
} tcp = {
    .lock = PTHREAD_MUTEX_INITIALIZER, .flush_left_ns = LAST_STAMPS_NS, .warned = ATOMIC_FLAG_INIT};

static void describe(mca_btl_base_module_t *btl, timed_route_t *route)
{
    char interface[IF_NAMESIZE] = "tcp";
    if_indextoname(((tcp_module_t *) btl)->interface_index, interface);
    opal_common_timed_route_set_rail(interface, route);
}

static mca_btl_timed_origin_t origin_of(const mca_btl_timed_arrival_t *des)
{
    return (mca_btl_timed_origin_t){.endpoint = ((const tcp_fragment_t *) des)->endpoint};
}

static tcp_peer_t *state_of(const mca_btl_timed_peer_t *peer)
{
    return (tcp_peer_t *) peer->state;
}

static opal_common_timed_socket_t *socket_of(const mca_btl_timed_peer_t *peer)
{
    return &state_of(peer)->socket;
}

static tcp_endpoint_t *endpoint(const mca_btl_timed_peer_t *peer)
{
    return (tcp_endpoint_t *) peer->endpoint;
}

/* tcp binds a socket to its module's address before it connects. */
static void path_of(mca_btl_base_module_t *btl, const mca_btl_timed_endpoint_t *opaque,
                    timed_path_t *path)
{
    const tcp_endpoint_t *real = (const void *) opaque;
    const tcp_module_t *module = (const void *) btl;

    if (btl != real->btl || NULL == real->address) {
        return;
    }
    const mca_btl_timed_tcp_address_t *there = real->address;
    struct sockaddr_in v4 = {.sin_family = AF_INET, .sin_port = there->port};
    struct sockaddr_in6 v6 = {.sin6_family = AF_INET6, .sin6_port = there->port};
    if (AF_INET == there->family) {
        memcpy(&v4.sin_addr, there->words, sizeof(v4.sin_addr));
        memcpy(&path->there, &v4, sizeof(v4));
    } else if (AF_INET6 == there->family) {
        memcpy(&v6.sin6_addr, there->words, sizeof(there->words));
        memcpy(&path->there, &v6, sizeof(v6));
    }
    const int which = AF_INET6 == there->family ? MCA_BTL_TIMED_TCP_IPV6_ADDRESS : 0;
    if (there->family == module->addresses[which].ss_family) {
        path->here = module->addresses[which];
    }
}

static const opal_proc_t *proc_of(mca_btl_base_module_t *btl,
                                  const mca_btl_timed_endpoint_t *opaque)
{
    const tcp_endpoint_t *real = (const void *) opaque;
    return btl != real->btl || NULL == real->proc ? NULL : real->proc->proc;
}

/* When both ends connect at once, one socket is dropped before it gets this far. */
static int connected_fd(const mca_btl_timed_peer_t *peer)
{
    const tcp_endpoint_t *real = endpoint(peer);
    return peer->module->btl == real->btl && TCP_CONNECTED == real->state ? real->fd : -1;
}

static void moved(mca_btl_timed_peer_t *peer)
{
    opal_common_timed_socket_move(socket_of(peer), peer->route);
}

static bool try_lock(mca_btl_timed_peer_t *peer)
{
    return NULL == state_of(peer)->order || 0 == pthread_mutex_trylock(state_of(peer)->order);
}

static void unlock(mca_btl_timed_peer_t *peer)
{
    if (NULL != state_of(peer)->order) {
        pthread_mutex_unlock(state_of(peer)->order);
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
    return OPAL_COMMON_TIMED_SOCKET_STAMPING == opal_common_timed_socket_state(socket_of(peer))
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
    const mca_btl_timed_thread_t *thread = mca_btl_timed_thread();
    const unsigned arrivals = thread->arrivals;
    const bool due = opal_common_timed_socket_is_due(socket_of(peer));

    if (due && is_stamping(peer)) {
        opal_common_timed_socket_read(socket_of(peer));
    }
    /* A reply to what arrives now is no burst, and its stamp can be read while the peer works. */
    opal_common_timed_socket_end_burst(socket_of(peer));
    atomic_load_explicit(&tcp.real_on_readable, memory_order_relaxed)(fd, events, argument);

    /*
     * Once the handler has closed the socket, another thread may free the endpoint. That thread
     * first sets the state to NONE, under the lock. A sender that has the lock looks for itself.
     */
    if (!try_lock(peer)) {
        return;
    }
    const int state = opal_common_timed_socket_state(socket_of(peer));
    if (OPAL_COMMON_TIMED_SOCKET_NONE == state || TCP_CONNECTED != endpoint(peer)->state) {
        if (OPAL_COMMON_TIMED_SOCKET_STAMPING == state) {
            opal_common_timed_socket_end(socket_of(peer), OPAL_COMMON_TIMED_SOCKET_NONE);
        }
    } else if (!due && arrivals == thread->arrivals
               && 0 == ++state_of(peer)->idle_events % IDLE_EVENTS_PER_READ) {
        opal_common_timed_socket_read(socket_of(peer));
    }
    unlock(peer);
}

/* Stands in for tcp's send handler, which writes what could not be written when it was posted. */
static void on_writable(evutil_socket_t fd, short events, void *argument)
{
    mca_btl_timed_peer_t *peer = mca_btl_timed_peer_find(argument);

    opal_common_timed_socket_resume(socket_of(peer));
    atomic_load_explicit(&tcp.real_on_writable, memory_order_relaxed)(fd, events, argument);
    opal_common_timed_socket_watch(socket_of(peer));
}

static void stand_in(opal_event_t *event, event_callback_fn ours, _Atomic(event_callback_fn) *real)
{
    if (ours != handler_of(event)) {
        atomic_store_explicit(real, handler_of(event), memory_order_relaxed);
        /* An event loop that sees our handler must also see tcp's, stored above. */
        __atomic_store_n(&MCA_BTL_TIMED_EVENT_CALLBACK(event), ours, __ATOMIC_RELEASE);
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
    uint64_t offset = atomic_load_explicit(&socket_of(peer)->posted, memory_order_relaxed)
                      - unwritten_bytes_of(real->sending);
    tcp_fragment_t *waiting;
    OPAL_LIST_FOREACH (waiting, &real->queue, tcp_fragment_t) {
        offset -= unwritten_bytes_of(waiting);
    }
    int error = opal_common_timed_socket_enable(socket_of(peer), real->fd, offset);
    if (0 != error) {
        return strerror(error);
    }
    /* It may be a later one than that by which the peer was located. */
    opal_common_timed_connection_open(real->fd, peer->route, peer->arrival_route, peer->rank);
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

/* The caller has locked `order`, and its state is CONNECTING. */
static void finish_connecting(mca_btl_timed_peer_t *peer)
{
    tcp_endpoint_t *real = endpoint(peer);
    if (TCP_CONNECTED != real->state || !mca_btl_timed_route_locate(peer)) {
        return;
    }
    OPAL_THREAD_LOCK(&real->send_lock);
    const char *failure = enable(peer);
    OPAL_THREAD_UNLOCK(&real->send_lock);
    count_connecting(-1);

    if (NULL != failure) {
        opal_common_timed_socket_end(socket_of(peer), OPAL_COMMON_TIMED_SOCKET_BROKEN);
        if (!atomic_flag_test_and_set_explicit(&tcp.warned, memory_order_relaxed)) {
            opal_common_timed_warn(
                "Cannot have the kernel stamp a socket: %s. Its fragments will have "
                "no wire_ns.",
                failure);
        }
    } else if (!opal_common_timed_socket_has_unwritten(socket_of(peer))) {
        opal_common_timed_socket_watch(socket_of(peer));
    }
}

static bool is_connecting(const mca_btl_timed_peer_t *peer)
{
    return OPAL_COMMON_TIMED_SOCKET_CONNECTING == opal_common_timed_socket_state(socket_of(peer));
}

static __attribute__((noinline)) void check_connection(mca_btl_timed_peer_t *peer)
{
    if (!is_connecting(peer) || !try_lock(peer)) {
        return;
    }
    if (is_connecting(peer)) {
        finish_connecting(peer);
    }
    /* With no fragment left to wait for it, the connection has failed. */
    if (is_connecting(peer) && TCP_CONNECTED != endpoint(peer)->state
        && !opal_common_timed_socket_has_unwritten(socket_of(peer))) {
        opal_common_timed_socket_end(socket_of(peer), OPAL_COMMON_TIMED_SOCKET_NONE);
        count_connecting(-1);
    }
    unlock(peer);
}

static void await_connection(mca_btl_timed_peer_t *peer)
{
    if (is_connecting(peer)) {
        opal_common_timed_worklist_add(&tcp.connections, &state_of(peer)->connecting, peer);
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

static void expect_connection(const mca_btl_timed_peer_t *peer)
{
    if (endpoint(peer)->fd < 0) {
        const opal_proc_t *proc = proc_of(peer->module->btl, peer->endpoint);
        opal_common_timed_connection_expect(
            peer->rank, NULL != proc && !OPAL_PROC_ON_LOCAL_NODE(proc->proc_flags));
    }
}

static __attribute__((noinline)) void prepare(mca_btl_timed_peer_t *peer)
{
    if (OPAL_COMMON_TIMED_SOCKET_BROKEN == opal_common_timed_socket_state(socket_of(peer))) {
        return;
    }
    if (!is_connecting(peer)) {
        opal_common_timed_socket_end(socket_of(peer), OPAL_COMMON_TIMED_SOCKET_CONNECTING);
        count_connecting(1);
    }
    finish_connecting(peer);
    await_connection(peer);
    expect_connection(peer);
}

static OPAL_COMMON_TIMED_HOT void post(mca_btl_timed_peer_t *peer, mca_btl_timed_thread_t *thread,
                                       timed_record_t *record)
{
    const timed_record_fragment_t *fragment = &record->fragment;
    const uint64_t bytes = TIMED_OP_SEND == fragment->op  ? SEND_FRAMING_BYTES + fragment->bytes
                           : TIMED_OP_PUT == fragment->op ? RDMA_FRAMING_BYTES + fragment->bytes
                                                          : RDMA_FRAMING_BYTES;

    if (NULL != state_of(peer)->order) {
        pthread_mutex_lock(state_of(peer)->order);
        thread->locked = state_of(peer)->order;
    }
    if (OPAL_UNLIKELY(!is_stamping(peer))) {
        prepare(peer);
    }
    opal_common_timed_socket_post(socket_of(peer), record, bytes);
}

static void queued(mca_btl_timed_peer_t *peer)
{
    opal_common_timed_socket_watch(socket_of(peer));
}

static OPAL_COMMON_TIMED_HOT void written(mca_btl_timed_peer_t *peer, bool failed)
{
    const bool is_open = !failed && is_stamping(peer);

    opal_common_timed_socket_written(socket_of(peer), is_open);
    /* After a failure tcp may hold its lock. The helper finds out if the socket is gone. */
    if (OPAL_UNLIKELY(!is_open) && !failed) {
        check_connection(peer);
    }
    queued(peer);
}

static void give_up(mca_btl_timed_peer_t *peer, opal_common_timed_socket_state_t state)
{
    if (NULL != state_of(peer)->order) {
        pthread_mutex_lock(state_of(peer)->order);
    }
    if (is_connecting(peer)) {
        count_connecting(-1);
    }
    opal_common_timed_socket_end(socket_of(peer), state);
    unlock(peer);
}

/* Whether tcp kept the fragment is unknown, so we can no longer count the stream's bytes. */
static void refused(mca_btl_timed_peer_t *peer)
{
    opal_common_timed_socket_written(socket_of(peer), false);
    give_up(peer, OPAL_COMMON_TIMED_SOCKET_BROKEN);
    queued(peer);
}

static void forget(mca_btl_timed_peer_t *peer)
{
    opal_common_timed_socket_flush(socket_of(peer), &tcp.flush_left_ns);
    give_up(peer, OPAL_COMMON_TIMED_SOCKET_NONE);
}

/* tcp does this before it closes a socket, whose state would then no longer tell why. */
static int our_shutdown(int fd, int how)
{
    opal_common_timed_connection_close(fd);
    return shutdown(fd, how);
}

/* A piece of a large fragment takes long to read, and is no arrival yet. */
static ssize_t our_readv(int fd, const struct iovec *pieces, int count)
{
    opal_common_timed_stir();
    return readv(fd, pieces, count);
}

static opal_common_timed_redirect_t redirects[]
    = {{.name = "shutdown", .replacement = (void (*)(void)) our_shutdown},
       {.name = "connect", .replacement = (void (*)(void)) opal_common_timed_connect},
       {.name = "readv", .replacement = (void (*)(void)) our_readv}};

#define REDIRECTS (sizeof(redirects) / sizeof(*redirects))

static void watch_calls(void (*in_tcp)(void))
{
    bool has_warned = false;

    opal_common_timed_writes_take_over(in_tcp);
    for (size_t i = 0; i < REDIRECTS; i++) {
        opal_common_timed_redirect_t *redirect = &redirects[i];
        if (NULL == redirect->caller && NULL != (redirect->caller = in_tcp)) {
            const char *failure = opal_common_timed_redirect(redirect);
            if (NULL != failure && !has_warned && 0 == OPAL_PROC_MY_NAME.vpid) {
                opal_common_timed_warn("Cannot stand in for tcp's %s(), as %s. A connection that "
                                       "fails may not be noticed.",
                                       redirect->name, failure);
                has_warned = true;
            }
        }
    }
}

static void watch_unstamped(const mca_btl_timed_peer_t *peer)
{
    watch_calls((void (*)(void)) peer->module->real.btl_send);
    expect_connection(peer);
}

static bool add_peer(mca_btl_timed_peer_t *peer)
{
    tcp_peer_t *state = state_of(peer);

    state->socket.route = peer->route;
    state->socket.meters = peer->meters;
    state->socket.peer = peer->rank;
    watch_calls((void (*)(void)) peer->module->real.btl_send);
    return !opal_common_timed.threaded
           || (NULL != (state->order = malloc(sizeof(pthread_mutex_t)))
               && 0 == pthread_mutex_init(state->order, NULL));
}

static void remove_peer(mca_btl_timed_peer_t *peer)
{
    free(state_of(peer)->order);
}

static void stop(void)
{
    for (size_t i = 0; i < REDIRECTS; i++) {
        opal_common_timed_redirect_undo(&redirects[i]);
        redirects[i].caller = NULL;
    }
    if (tcp.progress_registered) {
        opal_progress_unregister(watch_connections);
        tcp.progress_registered = false;
    }
    /* Its peers are about to be freed. */
    atomic_store_explicit(&tcp.connections.first, NULL, memory_order_relaxed);
    atomic_store_explicit(&tcp.flush_left_ns, LAST_STAMPS_NS, memory_order_relaxed);
}

static const mca_btl_timed_sockets_t sockets = {
    .path_of = path_of,
    .proc_of = proc_of,
    .connected_fd = connected_fd,
    .watch_unstamped = watch_unstamped,
    .moved = moved,
    .peer_bytes = sizeof(tcp_peer_t),
    .add_peer = add_peer,
    .remove_peer = remove_peer,
    .post = post,
    .queued = queued,
    .written = written,
    .refused = refused,
    .forget = forget,
};

const mca_btl_timed_transport_t mca_btl_timed_tcp_transport = {
    .name = "tcp",
    .describe = describe,
    .stop = stop,
    .origin_of = MCA_BTL_TIMED_ARRIVAL_HAS_ENDPOINT ? NULL : origin_of,
    .sockets = &sockets,
};
