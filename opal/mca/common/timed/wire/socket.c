#include "opal_config.h"

#include "opal/mca/common/timed/wire/socket.h"

#include "opal/mca/common/timed/common_timed_publish.h"
#include "opal/mca/common/timed/wire/stream.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/errqueue.h>
#include <linux/net_tstamp.h>
#include <linux/sock_diag.h>
#include <linux/sockios.h>
#include <netinet/in.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    BATCH_STAMPS = 16,
    STAMP_MEMORY_BYTES = 1280, /* At most what one stamp takes of the receive buffer. */
    ENABLE_TRIES = 1000,
    LEAST_METERED_BYTES = 8192, /* Less would measure the latency, not the rate. */
};

/* A stamp is taken a little before it is queued, and a busy kernel may be longer about it. */
#define QUEUEING_NS (50 * TIMED_NS_PER_MS)

typedef struct {
    _Alignas(struct cmsghdr) char bytes[CMSG_SPACE(sizeof(struct scm_timestamping))
                                        + CMSG_SPACE(sizeof(struct sock_extended_err)
                                                     + sizeof(struct sockaddr_in6))];
} control_t;

typedef struct {
    timed_stamp_t stamp;
    uint32_t key;
    int64_t time_ns; /* On the wall clock, or on the NIC's. */
} stamp_t;

static uint64_t peek(const _Atomic uint64_t *value)
{
    return atomic_load_explicit(value, memory_order_relaxed);
}

static int64_t now_ns(void)
{
    return timed_clock_exact_ns(&opal_common_timed.clock);
}

static int64_t wall_shift_ns(void)
{
    return opal_common_timed.clock.epoch_offset_ns - timed_clock_wall_offset_ns();
}

void opal_common_timed_stamps_choose(opal_common_timed_route_t *route, timed_route_t *shown)
{
    const opal_common_timed_wire_t wire = opal_common_timed.params.wire;
    if (OPAL_COMMON_TIMED_WIRE_OFF == wire) {
        return;
    }
    shown->flags |= TIMED_ROUTE_STAMPED;
    route->stamps = 1 << TIMED_STAMP_KERNEL;
    if (OPAL_COMMON_TIMED_WIRE_ACK == wire) {
        route->stamps |= 1 << TIMED_STAMP_ACK;
    } else if (OPAL_COMMON_TIMED_WIRE_NIC == wire) {
        route->nic_clock_fd = opal_common_timed_nic_open(shown->rail);
        route->stamps |= route->nic_clock_fd < 0 ? 0 : 1 << TIMED_STAMP_NIC;
    }
}

/* `reading` guards the reader's side of a socket: taking it acquires, and leaving releases. */
static bool try_to_read(opal_common_timed_socket_t *socket)
{
    return !atomic_exchange_explicit(&socket->reading, true, memory_order_acquire);
}

static void wait_to_read(opal_common_timed_socket_t *socket)
{
    while (!try_to_read(socket)) {
        sched_yield();
    }
}

static void stop_reading(opal_common_timed_socket_t *socket)
{
    atomic_store_explicit(&socket->reading, false, memory_order_release);
}

static uint64_t cookie_of(int fd)
{
    uint64_t cookie = 0;
    socklen_t length = sizeof(cookie);
    return 0 == getsockopt(fd, SOL_SOCKET, SO_COOKIE, &cookie, &length) ? cookie : 0;
}

static int set_stamping(int fd, int flags)
{
    return setsockopt(fd, SOL_SOCKET, SO_TIMESTAMPING, &flags, sizeof(flags));
}

/*
 * Keys count from the oldest unacknowledged byte. Newer kernels can count from the next write, but
 * asking how many bytes lie between, until that holds still, works on all of them.
 */
static int start_stamping(int fd, uint8_t stamps, int *unacknowledged)
{
    int flags = SOF_TIMESTAMPING_TX_SOFTWARE | SOF_TIMESTAMPING_SOFTWARE | SOF_TIMESTAMPING_OPT_ID
                | SOF_TIMESTAMPING_OPT_TSONLY;
    if (0 != (stamps & 1 << TIMED_STAMP_ACK)) {
        flags |= SOF_TIMESTAMPING_TX_ACK;
    }
    if (0 != (stamps & 1 << TIMED_STAMP_NIC)) {
        flags |= SOF_TIMESTAMPING_TX_HARDWARE | SOF_TIMESTAMPING_RAW_HARDWARE
                 | SOF_TIMESTAMPING_OPT_TX_SWHW;
    }
    for (int i = 0; i < ENABLE_TRIES; i++) {
        int after = -1;
        if (0 != ioctl(fd, SIOCOUTQ, unacknowledged) || 0 != set_stamping(fd, flags)) {
            return errno;
        }
        if (0 == ioctl(fd, SIOCOUTQ, &after) && after == *unacknowledged) {
            return 0;
        }
        set_stamping(fd, 0);
    }
    return EAGAIN;
}

int opal_common_timed_stamps_enable(mca_btl_timed_peer_t *peer, int fd, uint64_t written)
{
    opal_common_timed_socket_t *socket = peer->socket;
    uint64_t cookie = cookie_of(fd);
    int unacknowledged = 0;
    int error
        = 0 == cookie ? ENOPROTOOPT : start_stamping(fd, peer->route->stamps, &unacknowledged);
    if (0 != error) {
        return error;
    }
    wait_to_read(socket);
    atomic_store_explicit(&socket->fd, fd, memory_order_relaxed);
    socket->cookie = cookie;
    socket->origin = written - (uint64_t) unacknowledged; /* tcp's handshake may wrap it. */
    socket->wall.shift_ns = socket->wall.earlier_shift_ns = wall_shift_ns();
    atomic_store_explicit(&socket->read_ns, now_ns(), memory_order_relaxed);
    /* What was written before now has no stamp of its own, and shares none. */
    atomic_store_explicit(&socket->doubt_until, written, memory_order_relaxed);
    atomic_store_explicit(&socket->state, OPAL_COMMON_TIMED_SOCKET_STAMPING, memory_order_release);
    stop_reading(socket);
    return 0;
}

/*
 * The kernel drops a stamp, and does not say so, when the receive buffer is full of stamps and
 * data. Only reading either empties it, so a look before each read sees every such time.
 */
static void look_for_pressure(opal_common_timed_socket_t *socket, int fd, int stamps_taken)
{
    uint32_t memory[SK_MEMINFO_VARS];
    socklen_t length = sizeof(memory);

    if (0 != getsockopt(fd, SOL_SOCKET, SO_MEMINFO, memory, &length)
        || memory[SK_MEMINFO_RMEM_ALLOC] + (uint32_t) (stamps_taken + 1) * STAMP_MEMORY_BYTES
               >= memory[SK_MEMINFO_RCVBUF] / 4 * 3) {
        atomic_store_explicit(&socket->doubt_until, peek(&socket->posted), memory_order_relaxed);
    }
}

static bool parse(struct msghdr *message, stamp_t *stamp)
{
    struct scm_timestamping times = {0};
    struct sock_extended_err error = {0};

    for (struct cmsghdr *part = CMSG_FIRSTHDR(message); NULL != part;
         part = CMSG_NXTHDR(message, part)) {
        if (SOL_SOCKET == part->cmsg_level && SCM_TIMESTAMPING == part->cmsg_type
            && part->cmsg_len >= CMSG_LEN(sizeof(times))) {
            memcpy(&times, CMSG_DATA(part), sizeof(times));
        } else if (SOL_SOCKET != part->cmsg_level && part->cmsg_len >= CMSG_LEN(sizeof(error))) {
            memcpy(&error, CMSG_DATA(part), sizeof(error));
        }
    }
    int64_t hardware_ns = timed_timespec_ns(times.ts[2]);
    stamp->key = error.ee_data;
    stamp->time_ns = 0 != hardware_ns ? hardware_ns : timed_timespec_ns(times.ts[0]);
    stamp->stamp = 0 != hardware_ns ? TIMED_STAMP_NIC : TIMED_STAMP_KERNEL;
    if (SCM_TSTAMP_ACK == error.ee_info) {
        stamp->stamp = TIMED_STAMP_ACK;
        stamp->time_ns = timed_timespec_ns(times.ts[0]);
    }
    return SO_EE_ORIGIN_TIMESTAMPING == error.ee_origin && 0 != stamp->time_ns;
}

static void note_delay(timed_route_totals_t *totals, int64_t delay_ns)
{
    if (delay_ns >= 0) {
        atomic_store_explicit(&totals->delay_ns, delay_ns, memory_order_relaxed);
        if (delay_ns > atomic_load_explicit(&totals->max_delay_ns, memory_order_relaxed)) {
            atomic_store_explicit(&totals->max_delay_ns, delay_ns, memory_order_relaxed);
        }
    }
}

/* Moves the totals on as the bytes up to `end` stop waiting. They left at `wire_ns`, unless 0. */
static void count_left(mca_btl_timed_peer_t *peer, uint64_t end, int64_t wire_ns, bool exact)
{
    opal_common_timed_socket_t *socket = peer->socket;
    timed_route_totals_t *totals = peer->route->totals;
    uint64_t known = peek(&socket->known[TIMED_STAMP_KERNEL]);

    if (exact && known < peek(&socket->oldest_end) && peek(&socket->oldest_end) <= end) {
        note_delay(totals,
                   wire_ns - atomic_load_explicit(&socket->oldest_ns, memory_order_relaxed));
    }
    if (NULL != peer->meters && 0 != wire_ns && end - known >= LEAST_METERED_BYTES) {
        opal_common_timed_meter_add(&peer->meters->outgoing, end - known,
                                    atomic_load_explicit(&socket->oldest_ns, memory_order_relaxed),
                                    wire_ns);
    }
    if (exact && end == peek(&socket->posted)) {
        note_delay(totals,
                   wire_ns - atomic_load_explicit(&socket->newest_ns, memory_order_relaxed));
    }
    if (wire_ns > atomic_load_explicit(&totals->last_wire_ns, memory_order_relaxed)) {
        atomic_store_explicit(&totals->last_wire_ns, wire_ns, memory_order_relaxed);
    }
    /* Whoever sees that the bytes have left also sees when. */
    atomic_fetch_add_explicit(&totals->stream_left, end - known, memory_order_release);
}

/* Returns TIMED_FLAG_BUSY_END if the bytes up to `end` were the socket's last. */
static uint16_t vacate(mca_btl_timed_peer_t *peer, uint64_t end)
{
    if (end < peek(&peer->socket->posted)) {
        return 0;
    }
    uint16_t flag = opal_common_timed_socket_occupy(peer, false);
    /* A sender who came just now found it still occupied. */
    if (0 != flag && end < peek(&peer->socket->posted)
        && 0 != opal_common_timed_socket_occupy(peer, true)) {
        return 0;
    }
    return flag;
}

static void record(mca_btl_timed_peer_t *peer, timed_stamp_t stamp, uint64_t end, int64_t time_ns,
                   uint16_t flags)
{
    for (timed_stamp_t kind = 0; kind < TIMED_STAMP_KINDS; kind++) {
        if ((kind == stamp || stamp >= TIMED_STAMP_KINDS)
            && end > peek(&peer->socket->known[kind])) {
            if (TIMED_STAMP_KERNEL == kind) {
                count_left(peer, end, TIMED_STAMP_CLOSED == stamp ? 0 : time_ns,
                           kind == stamp && 0 == flags);
                flags |= vacate(peer, end);
            }
            atomic_store_explicit(&peer->socket->known[kind], end, memory_order_relaxed);
        }
    }
    if (opal_common_timed.recording) {
        opal_common_timed_publish(&(timed_record_t){.type = TIMED_RECORD_STAMP,
                                                    .route = peer->route->index,
                                                    .flags = flags,
                                                    .peer = peer->rank,
                                                    .time_ns = time_ns,
                                                    .stamp = {.stream_end = end, .stamp = stamp}},
                                  1);
    }
}

static void take(mca_btl_timed_peer_t *peer, const stamp_t *stamp, int64_t latest_ns)
{
    opal_common_timed_socket_t *socket = peer->socket;
    uint64_t known = peek(&socket->known[stamp->stamp]);
    uint64_t end = timed_stream_place(stamp->key, socket->origin, known, peek(&socket->posted));
    if (0 == end) {
        return;
    }
    timed_wall_t clock = socket->wall;
    if (TIMED_STAMP_NIC == stamp->stamp) {
        if (!opal_common_timed_nic_shift(peer->route->nic_clock_fd, &clock.shift_ns)) {
            return;
        }
        clock.earlier_shift_ns = clock.shift_ns;
    }
    int64_t earliest_ns
        = atomic_load_explicit(&socket->read_ns, memory_order_relaxed) - QUEUEING_NS;
    int64_t time_ns = timed_wall_convert(&clock, stamp->time_ns, earliest_ns, latest_ns);
    uint16_t flags = (known < peek(&socket->doubt_until) ? TIMED_FLAG_MAYBE_DROPPED : 0)
                     | (0 == time_ns ? TIMED_FLAG_INEXACT : 0);
    record(peer, stamp->stamp, end, 0 == time_ns ? latest_ns : time_ns, flags);
}

/* A lone fragment's own stamp leaves nothing in doubt, and spares the look for pressure. */
static bool answers_all(const mca_btl_timed_peer_t *peer, const stamp_t *stamps, int count)
{
    const opal_common_timed_socket_t *socket = peer->socket;
    uint64_t posted = peek(&socket->posted);

    return 1 == count && 1 << TIMED_STAMP_KERNEL == peer->route->stamps
           && posted == peek(&socket->oldest_end)
           && (uint32_t) (socket->origin + stamps[0].key + 1) == (uint32_t) posted;
}

/* Empties the error queue, and returns how much it held. The caller holds `reading`. */
static int drain(mca_btl_timed_peer_t *peer, int fd)
{
    opal_common_timed_socket_t *socket = peer->socket;
    struct mmsghdr messages[BATCH_STAMPS];
    control_t controls[BATCH_STAMPS];
    stamp_t stamps[BATCH_STAMPS];
    int64_t latest_ns;
    int total = 0;
    int received;

    do {
        for (int i = 0; i < BATCH_STAMPS; i++) {
            messages[i].msg_hdr = (struct msghdr){.msg_control = &controls[i],
                                                  .msg_controllen = sizeof(controls[i])};
        }
        received = recvmmsg(fd, messages, BATCH_STAMPS, MSG_ERRQUEUE | MSG_DONTWAIT, NULL);
        latest_ns = now_ns();
        int count = 0;
        for (int i = 0; i < received; i++) {
            count += parse(&messages[i].msg_hdr, &stamps[count]);
        }
        total += received > 0 ? received : 0;
        if (opal_common_timed_stamps_due(peer) && !answers_all(peer, stamps, count)) {
            look_for_pressure(socket, fd, total);
        }
        if (count > 0) {
            timed_wall_update(&socket->wall, wall_shift_ns());
        }
        for (int i = 0; i < count; i++) {
            take(peer, &stamps[i], latest_ns);
        }
    } while (BATCH_STAMPS == received);

    /* Every stamp from before a step of the wall clock has now been read. */
    if (total > 0) {
        socket->wall.earlier_shift_ns = socket->wall.shift_ns;
    }
    atomic_store_explicit(&socket->read_ns, latest_ns, memory_order_relaxed);
    return total;
}

__attribute__((noinline)) void opal_common_timed_stamps_read(mca_btl_timed_peer_t *peer)
{
    opal_common_timed_socket_t *socket = peer->socket;
    const int saved_errno = errno;

    atomic_store_explicit(&socket->unread, 0, memory_order_relaxed);
    if (try_to_read(socket)) {
        drain(peer, opal_common_timed_socket_fd(peer));
        stop_reading(socket);
    } else {
        /* The reader may share our core, and the event loop spins until it has finished. */
        look_for_pressure(socket, opal_common_timed_socket_fd(peer), BATCH_STAMPS);
        sched_yield();
    }
    errno = saved_errno;
}

/* The caller holds `reading`. */
static void end(mca_btl_timed_peer_t *peer, opal_common_timed_socket_state_t state)
{
    uint64_t posted = peek(&peer->socket->posted);
    bool owed = false;

    for (int stamp = 0; stamp < TIMED_STAMP_KINDS; stamp++) {
        owed = owed
               || (0 != (peer->route->stamps & 1 << stamp)
                   && peek(&peer->socket->known[stamp]) < posted);
    }
    if (owed) {
        record(peer, TIMED_STAMP_CLOSED, posted, now_ns(), 0);
    }
    atomic_store_explicit(&peer->socket->state, state, memory_order_release);
}

void opal_common_timed_stamps_end(mca_btl_timed_peer_t *peer,
                                  opal_common_timed_socket_state_t state)
{
    wait_to_read(peer->socket);
    end(peer, state);
    stop_reading(peer->socket);
}

/* Once the peer has acknowledged everything, a stamp that has not come was dropped. */
static bool settle_dropped(mca_btl_timed_peer_t *peer, int fd)
{
    opal_common_timed_socket_t *socket = peer->socket;
    /* Pairs with the sender, who counts a fragment as unwritten before it moves `posted`. */
    uint64_t posted = atomic_load_explicit(&socket->posted, memory_order_acquire);
    int unacknowledged = -1;

    if (0 != peek(&socket->unwritten) || 0 != ioctl(fd, SIOCOUTQ, &unacknowledged)
        || 0 != unacknowledged) {
        return false;
    }
    drain(peer, fd);
    if (opal_common_timed_stamps_due(peer)) {
        record(peer, TIMED_STAMP_SETTLED, posted, now_ns(), 0);
    }
    return true;
}

/* What tcp has yet to write stays put while the rank computes, and does not use the rail. */
static void look_for_standstill(mca_btl_timed_peer_t *peer, int fd)
{
    int queued = 0;

    if (0 == peek(&peer->socket->unwritten) || 0 != ioctl(fd, SIOCOUTQ, &queued)) {
        return;
    }
    uint16_t flag = opal_common_timed_socket_occupy(peer, queued > 0);
    if (0 != flag) {
        opal_common_timed_publish_busy(
            peer->route->index, flag,
            queued > 0
                ? now_ns()
                : atomic_load_explicit(&peer->route->totals->last_wire_ns, memory_order_relaxed));
    }
}

bool opal_common_timed_stamps_read_late(mca_btl_timed_peer_t *peer, bool settle)
{
    opal_common_timed_socket_t *socket = peer->socket;
    bool news = true;

    if (!try_to_read(socket)) {
        return true;
    }
    /* tcp may close the socket and the application reuse its number, so we hold it ourselves. */
    bool is_ours = socket->cookie == cookie_of(opal_common_timed_socket_fd(peer));
    int fd = is_ours ? fcntl(opal_common_timed_socket_fd(peer), F_DUPFD_CLOEXEC, 0) : -1;
    if (fd >= 0 && socket->cookie == cookie_of(fd)) {
        news = drain(peer, fd) > 0 || (settle && settle_dropped(peer, fd));
        look_for_standstill(peer, fd);
    } else if (is_ours) {
        news = false;
    } else if (OPAL_COMMON_TIMED_SOCKET_STAMPING == opal_common_timed_socket_state(peer)) {
        end(peer, OPAL_COMMON_TIMED_SOCKET_NONE);
    }
    if (fd >= 0) {
        close(fd);
    }
    stop_reading(socket);
    return news;
}
