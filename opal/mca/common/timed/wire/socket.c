#include "opal_config.h"

#include "opal/mca/common/timed/wire/socket.h"

#include "opal/mca/common/timed/common_timed_publish.h"
#include "opal/mca/common/timed/sample/connections.h"
#include "opal/mca/common/timed/wire/sources.h"
#include "opal/mca/common/timed/wire/stream.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/sock_diag.h>
#include <linux/sockios.h>
#include <netinet/in.h>
#include <sched.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    BATCH_STAMPS = 16,
    STAMP_MEMORY_BYTES = 1280, /* At most what one stamp takes of the receive buffer. */
    ENABLE_TRIES = 1000,
    LEAST_METERED_BYTES = 8192, /* Less would measure the latency, not the rate. */
};

/* A write this long after the one before starts a new burst. */
#define BURST_NS 100000

/* A burst of slow writes is read this often, before the helper would be woken for it. */
#define LONGEST_BATCH_NS 300000

/* A stamp is taken before it is queued, on a busy kernel up to this long before. */
#define QUEUEING_NS (50 * TIMED_NS_PER_MS)

/* Packets are sized to leave in an eighth of this. One that took longer has been held up. */
#define HELD_UP_NS TIMED_NS_PER_MS

/* TCP cuts a single segment only to probe a window that has been too small for this long. */
#define WINDOW_PROBE_NS (200 * TIMED_NS_PER_MS)

typedef struct {
    _Alignas(struct cmsghdr) char bytes[CMSG_SPACE(sizeof(struct scm_timestamping))
                                        + CMSG_SPACE(sizeof(struct sock_extended_err)
                                                     + sizeof(struct sockaddr_in6))];
} control_t;

typedef struct {
    const opal_common_timed_wire_source_t *source;
    uint32_t key;
    int64_t time_ns; /* On the source's clock. */
} stamp_t;

static uint64_t load_relaxed(const _Atomic uint64_t *value)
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

/* `reading` guards the reader's side of a socket: taking it acquires, and leaving releases. */
static bool try_to_read(opal_common_timed_socket_t *socket)
{
    if (!opal_common_timed_ring_is_shared()) {
        /* If the rank dies now, the helper must not take the stamps after those that it has read.
         */
        atomic_store_explicit(&socket->reading, true, memory_order_relaxed);
        return true;
    }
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

/* Adds to a total that the helper writes too, and releases what came before. */
static void add_released(_Atomic uint64_t *total, uint64_t amount)
{
    if (opal_common_timed_ring_is_shared()) {
        atomic_fetch_add_explicit(total, amount, memory_order_release);
    } else {
        atomic_store_explicit(total, load_relaxed(total) + amount, memory_order_release);
    }
}

static int set_stamping(int fd, int flags)
{
    return setsockopt(fd, SOL_SOCKET, SO_TIMESTAMPING, &flags, sizeof(flags));
}

static int flags_for(const opal_common_timed_route_t *route, bool with_fallback)
{
    int flags = SOF_TIMESTAMPING_OPT_ID | SOF_TIMESTAMPING_OPT_TSONLY;

    for (int i = 0; NULL != opal_common_timed_wire_sources[i]; i++) {
        const opal_common_timed_wire_source_t *source = opal_common_timed_wire_sources[i];
        if (opal_common_timed_wire_gives(route, source)
            && (with_fallback || NULL == source->waiting_bytes)) {
            flags |= source->flags;
        }
    }
    return flags;
}

/* Keys go on counting when the flags change. */
static __attribute__((noinline)) void set_driver(opal_common_timed_socket_t *socket, int fd,
                                                 opal_common_timed_driver_t driver)
{
    socket->driver = driver;
    set_stamping(fd, flags_for(socket->route, OPAL_COMMON_TIMED_DRIVER_STAMPS != driver));
}

/*
 * Keys count from the oldest unacknowledged byte. Newer kernels can count from the next write, but
 * asking how many bytes lie between, until that stays the same, works on all of them.
 */
static int start_stamping(int fd, const opal_common_timed_route_t *route, int *unacknowledged)
{
    const int flags = flags_for(route, true);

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

int opal_common_timed_socket_enable(opal_common_timed_socket_t *socket, int fd, uint64_t written)
{
    uint64_t cookie = opal_common_timed_cookie_of(fd);
    int unacknowledged = 0;
    int error = 0 == cookie ? ENOPROTOOPT : start_stamping(fd, socket->route, &unacknowledged);
    if (0 != error) {
        return error;
    }
    wait_to_read(socket);
    atomic_store_explicit(&socket->fd, fd, memory_order_relaxed);
    socket->cookie = cookie;
    socket->driver = OPAL_COMMON_TIMED_DRIVER_UNKNOWN;
    socket->writes_are_ours = opal_common_timed_writes_begin(
        &socket->writes, fd, written, &socket->known[socket->route->departure]);
    socket->origin = written - (uint64_t) unacknowledged; /* A handshake may wrap it. */
    socket->wall.shift_ns = socket->wall.earlier_shift_ns = wall_shift_ns();
    atomic_store_explicit(&socket->read_ns, now_ns(), memory_order_relaxed);
    /* What was written before now has no stamp of its own, and shares none. */
    atomic_store_explicit(&socket->maybe_dropped_until, written, memory_order_relaxed);
    atomic_store_explicit(&socket->state, OPAL_COMMON_TIMED_SOCKET_STAMPING, memory_order_release);
    stop_reading(socket);
    return 0;
}

void opal_common_timed_socket_move(opal_common_timed_socket_t *socket,
                                   const opal_common_timed_route_t *route)
{
    wait_to_read(socket);
    const uint64_t waiting
        = load_relaxed(&socket->posted) - load_relaxed(&socket->known[socket->route->departure]);
    opal_common_timed_add(&route->totals->stream_posted, waiting);
    opal_common_timed_add(&socket->route->totals->stream_posted, -waiting);
    socket->route = route;
    stop_reading(socket);
}

/*
 * The kernel drops a stamp, and does not say so, when the receive buffer is full of stamps and
 * data. Only reading either empties it, so a check before each read finds every such time.
 */
static __attribute__((noinline)) void check_buffer_pressure(opal_common_timed_socket_t *socket,
                                                            int fd, int stamps_taken)
{
    uint32_t memory[SK_MEMINFO_VARS];
    socklen_t length = sizeof(memory);

    if (0 != getsockopt(fd, SOL_SOCKET, SO_MEMINFO, memory, &length)
        || memory[SK_MEMINFO_RMEM_ALLOC] + (uint32_t) (stamps_taken + 1) * STAMP_MEMORY_BYTES
               >= memory[SK_MEMINFO_RCVBUF] / 4 * 3) {
        atomic_store_explicit(&socket->maybe_dropped_until, load_relaxed(&socket->posted),
                              memory_order_relaxed);
    }
}

static bool parse(const opal_common_timed_route_t *route, struct msghdr *message, stamp_t *stamp)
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
    if (SO_EE_ORIGIN_TIMESTAMPING != error.ee_origin) {
        return false;
    }
    stamp->key = error.ee_data;
    for (int i = 0; NULL != (stamp->source = opal_common_timed_wire_sources[i]); i++) {
        if (opal_common_timed_wire_gives(route, stamp->source)
            && 0 != (stamp->time_ns = stamp->source->time_of(&error, &times))) {
            return true;
        }
    }
    return false;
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

/* The bytes from `start` to `end` have this wire instant. */
static void note_delays(opal_common_timed_socket_t *socket, uint64_t start, uint64_t end,
                        int64_t wire_ns)
{
    timed_route_totals_t *totals = socket->route->totals;

    if (start < load_relaxed(&socket->oldest_end) && load_relaxed(&socket->oldest_end) <= end) {
        note_delay(totals,
                   wire_ns - atomic_load_explicit(&socket->oldest_ns, memory_order_relaxed));
    }
    if (end == load_relaxed(&socket->posted)) {
        note_delay(totals,
                   wire_ns - atomic_load_explicit(&socket->newest_ns, memory_order_relaxed));
    }
}

/* Counts the bytes up to `end` as no longer queued. They left at `wire_ns`, unless 0. */
static void count_left(opal_common_timed_socket_t *socket, uint64_t end, int64_t wire_ns,
                       bool exact)
{
    timed_route_totals_t *totals = socket->route->totals;
    uint64_t known = load_relaxed(&socket->known[socket->route->departure]);

    if (exact) {
        note_delays(socket, known, end, wire_ns);
    }
    if (NULL != socket->meters && 0 != wire_ns && end - known >= LEAST_METERED_BYTES) {
        opal_common_timed_meter_add(&socket->meters->outgoing, end - known,
                                    atomic_load_explicit(&socket->oldest_ns, memory_order_relaxed),
                                    wire_ns);
    }
    if (wire_ns > atomic_load_explicit(&totals->last_wire_ns, memory_order_relaxed)) {
        atomic_store_explicit(&totals->last_wire_ns, wire_ns, memory_order_relaxed);
    }
    /* Whoever sees that the bytes have left also sees when. */
    add_released(&totals->stream_left, end - known);
}

/*
 * Says whether the socket has bytes that have not left. Returns the flag that a record must carry
 * if that is a change, else 0.
 */
static uint16_t set_occupied(opal_common_timed_socket_t *socket, bool occupied)
{
    bool was_occupied;

    if (opal_common_timed_ring_is_shared()) {
        /* Orders a sender's change of `posted` against the second check of whoever clears this. */
        was_occupied = atomic_exchange_explicit(&socket->occupied, occupied, memory_order_acq_rel);
    } else {
        was_occupied = atomic_load_explicit(&socket->occupied, memory_order_relaxed);
        atomic_store_explicit(&socket->occupied, occupied, memory_order_relaxed);
    }
    if (occupied == was_occupied) {
        return 0;
    }
    /* A gate that sees the socket empty also sees when its last byte left. */
    add_released(&socket->route->totals->occupied_sockets, occupied ? 1 : (uint64_t) -1);
    return occupied ? TIMED_FLAG_BUSY_BEGIN : TIMED_FLAG_BUSY_END;
}

/* Returns TIMED_FLAG_BUSY_END if the bytes up to `end` were the socket's last. */
static uint16_t mark_drained(opal_common_timed_socket_t *socket, uint64_t end)
{
    if (end < load_relaxed(&socket->posted)) {
        return 0;
    }
    uint16_t flag = set_occupied(socket, false);
    /* A sender may have posted meanwhile, and found it still occupied. */
    if (0 != flag && end < load_relaxed(&socket->posted) && 0 != set_occupied(socket, true)) {
        return 0;
    }
    return flag;
}

/* The bytes up to `end` need no more stamps of this kind. Returns the flag that mark_drained()
 * does. */
static uint16_t advance(opal_common_timed_socket_t *socket, timed_stamp_t kind, uint64_t end,
                        int64_t wire_ns, bool exact)
{
    uint16_t flag = 0;

    if (end > load_relaxed(&socket->known[kind])) {
        if (socket->route->departure == kind) {
            count_left(socket, end, wire_ns, exact);
            flag = mark_drained(socket, end);
        }
        atomic_store_explicit(&socket->known[kind], end, memory_order_relaxed);
    }
    return flag;
}

static void record(opal_common_timed_socket_t *socket, timed_stamp_t stamp, uint64_t end,
                   int64_t time_ns, uint16_t flags)
{
    if (OPAL_LIKELY(stamp < TIMED_STAMP_KINDS)) {
        flags |= advance(socket, stamp, end, time_ns, 0 == flags);
    } else if (TIMED_STAMP_QUEUED != stamp) {
        for (timed_stamp_t kind = 0; kind < TIMED_STAMP_KINDS; kind++) {
            if (TIMED_STAMP_LEFT != stamp || socket->route->departure == kind) {
                flags
                    |= advance(socket, kind, end, TIMED_STAMP_CLOSED == stamp ? 0 : time_ns, false);
            }
        }
    }
    if (opal_common_timed.recording) {
        opal_common_timed_publish_inline(&(timed_record_t){
            .head
            = timed_record_head(TIMED_RECORD_STAMP, socket->route->index, flags, socket->peer),
            .time_ns = time_ns,
            .stamp = {.stream_end = timed_stream_end(socket->number, end), .stamp = stamp}});
    }
}

/*
 * When a window closes or the rate falls, TCP sends the first part of a packet that waits, and
 * stamps only the rest. Nothing reports that, but the first part left after the stamp before.
 */
static bool may_have_been_cut(opal_common_timed_socket_t *socket, int64_t time_ns)
{
    const int64_t earliest_ns
        = MAX(socket->departure_ns, atomic_load_explicit(&socket->oldest_ns, memory_order_relaxed));

    socket->departure_ns = time_ns;
    return time_ns - earliest_ns > (socket->writes.has_long_packets ? HELD_UP_NS : WINDOW_PROBE_NS);
}

static void take(opal_common_timed_socket_t *socket, int fd, const stamp_t *stamp,
                 int64_t latest_ns)
{
    const opal_common_timed_wire_source_t *source = stamp->source;
    const bool is_fallback = NULL != source->waiting_bytes;
    const uint64_t left = load_relaxed(&socket->known[socket->route->departure]);
    const uint64_t known = !is_fallback            ? load_relaxed(&socket->known[source->stamp])
                           : socket->queued > left ? socket->queued
                                                   : left;

    if (OPAL_UNLIKELY(OPAL_COMMON_TIMED_DRIVER_STAMPS != socket->driver)
        && socket->route->departure == source->stamp) {
        set_driver(socket, fd, OPAL_COMMON_TIMED_DRIVER_STAMPS);
    }
    uint64_t end
        = timed_stream_place(stamp->key, socket->origin, known, load_relaxed(&socket->posted));
    if (0 == end || (is_fallback && OPAL_COMMON_TIMED_DRIVER_STAMPS == socket->driver)) {
        return;
    }
    timed_wall_t clock = socket->wall;
    if (NULL != source->clock_shift) {
        if (!source->clock_shift(socket->route->index, &clock.shift_ns)) {
            return;
        }
        clock.earlier_shift_ns = clock.shift_ns;
    }
    int64_t earliest_ns
        = atomic_load_explicit(&socket->read_ns, memory_order_relaxed) - QUEUEING_NS;
    int64_t time_ns = timed_wall_convert(&clock, stamp->time_ns, earliest_ns, latest_ns);
    uint16_t flags = (known < load_relaxed(&socket->maybe_dropped_until) || !socket->writes_are_ours
                          ? TIMED_FLAG_MAYBE_DROPPED
                          : 0)
                     | (0 == time_ns ? TIMED_FLAG_INEXACT : 0);
    const bool is_departure = is_fallback ? OPAL_COMMON_TIMED_DRIVER_SILENT == socket->driver
                                          : socket->route->departure == source->stamp;
    if (is_departure && may_have_been_cut(socket, time_ns)) {
        flags |= TIMED_FLAG_MAYBE_DROPPED;
    }
    if (is_fallback) {
        socket->first_queued = known == left ? end : socket->first_queued;
        socket->queued = end;
        if (0 == flags && OPAL_COMMON_TIMED_DRIVER_SILENT == socket->driver) {
            note_delays(socket, known, end, time_ns);
        }
    }
    record(socket, source->stamp, end, 0 == time_ns ? latest_ns : time_ns, flags);
}

/* Whether one stamp is all that the socket owes. */
static bool owes_one_stamp(const opal_common_timed_socket_t *socket)
{
    return OPAL_COMMON_TIMED_DRIVER_UNKNOWN != socket->driver
           && 1 << socket->route->departure == socket->route->stamps
           && load_relaxed(&socket->posted) == load_relaxed(&socket->oldest_end);
}

/* If a lone fragment has its own stamp, none was dropped, and pressure need not be checked. */
static bool stamps_lone_fragment(const opal_common_timed_socket_t *socket, const stamp_t *stamps,
                                 int count)
{
    return 1 == count && owes_one_stamp(socket)
           && (uint32_t) (socket->origin + stamps[0].key + 1)
                  == (uint32_t) load_relaxed(&socket->posted);
}

/* Returns how many messages of the error queue it took, or -1 for none. */
static int receive(int fd, struct mmsghdr *messages, control_t *controls, int most)
{
    for (int i = 0; i < most; i++) {
        messages[i].msg_hdr
            = (struct msghdr){.msg_control = &controls[i], .msg_controllen = sizeof(controls[i])};
    }
    return recvmmsg(fd, messages, (unsigned) most, MSG_ERRQUEUE | MSG_DONTWAIT, NULL);
}

/*
 * Reads the error queue until it is empty, or the last stamp that was due has come. Returns how
 * many messages it took. The caller has set `reading`.
 */
static __attribute__((flatten, noinline)) int read_error_queue(opal_common_timed_socket_t *socket,
                                                               int fd)
{
    const bool was_due = opal_common_timed_socket_is_due(socket);
    struct mmsghdr messages[BATCH_STAMPS];
    control_t controls[BATCH_STAMPS];
    stamp_t stamps[BATCH_STAMPS];
    int64_t latest_ns;
    int total = 0;
    int received;
    int asked;

    do {
        /* Asking for more than there is costs the kernel another try. */
        asked = 0 == total && was_due && OPAL_COMMON_TIMED_DRIVER_STAMPS == socket->driver
                        && owes_one_stamp(socket)
                    ? 1
                    : BATCH_STAMPS;
        received = receive(fd, messages, controls, asked);
        latest_ns = now_ns();
        int count = 0;
        for (int i = 0; i < received; i++) {
            count += parse(socket->route, &messages[i].msg_hdr, &stamps[count]);
        }
        total += received > 0 ? received : 0;
        if (opal_common_timed_socket_is_due(socket)
            && !stamps_lone_fragment(socket, stamps, count)) {
            check_buffer_pressure(socket, fd, total);
        }
        if (count > 0) {
            timed_wall_update(&socket->wall, wall_shift_ns());
        }
        for (int i = 0; i < count; i++) {
            take(socket, fd, &stamps[i], latest_ns);
        }
    } while (asked == received && (!was_due || opal_common_timed_socket_is_due(socket)));

    /* Every stamp from before a step of the wall clock has now been read. */
    if (total > 0) {
        socket->wall.earlier_shift_ns = socket->wall.shift_ns;
    }
    atomic_store_explicit(&socket->read_ns, latest_ns, memory_order_relaxed);
    return total;
}

/* Without the driver's stamps, finds out how many of the queued bytes have left. */
static __attribute__((noinline)) bool follow_device_queue(opal_common_timed_socket_t *socket,
                                                          int fd)
{
    const uint64_t known = load_relaxed(&socket->known[socket->route->departure]);
    const opal_common_timed_wire_source_t *const *fallback = opal_common_timed_wire_sources;

    while (NULL == (*fallback)->waiting_bytes) {
        fallback++;
    }
    const uint64_t waiting = socket->queued > known ? (*fallback)->waiting_bytes(fd) : UINT64_MAX;
    if (waiting >= socket->queued || socket->queued - waiting <= known) {
        return false;
    }
    const uint64_t left = socket->queued - waiting;

    /* A driver stamps a packet before it lets go of it, so one more look settles the question. */
    if (OPAL_COMMON_TIMED_DRIVER_UNKNOWN == socket->driver) {
        if (left < socket->first_queued) {
            return false;
        }
        read_error_queue(socket, fd);
        if (OPAL_COMMON_TIMED_DRIVER_STAMPS == socket->driver) {
            return true;
        }
        if (socket->first_queued > load_relaxed(&socket->maybe_dropped_until)) {
            socket->driver = OPAL_COMMON_TIMED_DRIVER_SILENT;
            opal_common_timed_wire_announce_fallback(socket->route);
        }
        socket->first_queued = socket->queued;
    }
    record(socket, TIMED_STAMP_LEFT, left, now_ns(), 0);
    return true;
}

/* Takes all that the kernel has to say, and returns whether there was any. The caller is `reading`.
 */
static bool drain(opal_common_timed_socket_t *socket, int fd)
{
    bool learned = read_error_queue(socket, fd) > 0;

    if (OPAL_COMMON_TIMED_DRIVER_STAMPS != socket->driver) {
        learned = follow_device_queue(socket, fd) || learned;
    }
    if (socket->writes_are_ours) {
        opal_common_timed_writes_review(
            &socket->writes, fd, atomic_load_explicit(&socket->read_ns, memory_order_relaxed));
    }
    return learned;
}

static __attribute__((noinline)) void read_stamps(opal_common_timed_socket_t *socket)
{
    const int saved_errno = errno;

    opal_common_timed_helper_stand_by();
    atomic_store_explicit(&socket->unread, 0, memory_order_relaxed);
    if (try_to_read(socket)) {
        if (OPAL_LIKELY(OPAL_COMMON_TIMED_SOCKET_NONE != opal_common_timed_socket_state(socket))) {
            drain(socket, opal_common_timed_socket_fd(socket));
        }
        stop_reading(socket);
    } else {
        /* The reader may share our core, and the event loop spins until it has finished. */
        check_buffer_pressure(socket, opal_common_timed_socket_fd(socket), BATCH_STAMPS);
        sched_yield();
    }
    errno = saved_errno;
}

void opal_common_timed_socket_read(opal_common_timed_socket_t *socket)
{
    read_stamps(socket);
    opal_common_timed_helper_watch(socket);
}

/* The caller has set `reading`. */
static void end(opal_common_timed_socket_t *socket, opal_common_timed_socket_state_t state)
{
    uint64_t posted = load_relaxed(&socket->posted);
    bool was_due = false;

    for (int stamp = 0; stamp < TIMED_STAMP_KINDS; stamp++) {
        was_due = was_due
                  || (0 != (socket->route->stamps & 1 << stamp)
                      && load_relaxed(&socket->known[stamp]) < posted);
    }
    opal_common_timed_writes_end(&socket->writes, opal_common_timed_socket_fd(socket));
    if (was_due) {
        record(socket, TIMED_STAMP_CLOSED, posted, now_ns(), 0);
    }
    atomic_store_explicit(&socket->state, state, memory_order_release);
}

void opal_common_timed_socket_end(opal_common_timed_socket_t *socket,
                                  opal_common_timed_socket_state_t state)
{
    wait_to_read(socket);
    end(socket, state);
    stop_reading(socket);
}

void opal_common_timed_socket_disable(opal_common_timed_socket_t *socket)
{
    const int fd = opal_common_timed_socket_fd(socket);

    wait_to_read(socket);
    if (socket->cookie == opal_common_timed_cookie_of(fd)) {
        drain(socket, fd);
        /* A retransmission's stamp can lie behind the last that was due. */
        read_error_queue(socket, fd);
        set_stamping(fd, 0);
    }
    end(socket, OPAL_COMMON_TIMED_SOCKET_NONE);
    stop_reading(socket);
}

void opal_common_timed_socket_reuse(opal_common_timed_socket_t *socket,
                                    const opal_common_timed_route_t *route)
{
    wait_to_read(socket);
    socket->route = route;
    for (int stamp = 0; stamp < TIMED_STAMP_KINDS; stamp++) {
        atomic_store_explicit(&socket->known[stamp], load_relaxed(&socket->posted),
                              memory_order_relaxed);
    }
    stop_reading(socket);
}

/* Once a source of bounds says that everything has left, a stamp that has not come was dropped. */
static bool settle_dropped(opal_common_timed_socket_t *socket, int fd)
{
    /* Pairs with the sender, who counts a fragment as unwritten before it moves `posted`. */
    uint64_t posted = atomic_load_explicit(&socket->posted, memory_order_acquire);

    if (opal_common_timed_socket_has_unwritten(socket)) {
        return false;
    }
    for (int i = 0; NULL != opal_common_timed_wire_sources[i]; i++) {
        const opal_common_timed_wire_source_t *source = opal_common_timed_wire_sources[i];
        if (NULL != source->has_all_left && source->has_all_left(fd)) {
            drain(socket, fd);
            /* If none can have been dropped, the connection has moved to a driver that gives none.
             */
            const uint64_t known = load_relaxed(&socket->known[socket->route->departure]);
            if (OPAL_COMMON_TIMED_DRIVER_STAMPS == socket->driver && known < posted
                && known >= load_relaxed(&socket->maybe_dropped_until)) {
                set_driver(socket, fd, OPAL_COMMON_TIMED_DRIVER_UNKNOWN);
            }
            if (opal_common_timed_socket_is_due(socket)) {
                record(socket, source->stamp, posted, now_ns(), 0);
            }
            return true;
        }
    }
    return false;
}

/* What the transport has yet to write waits while the rank computes, and does not use the rail. */
static void check_standstill(opal_common_timed_socket_t *socket, int fd)
{
    int queued = 0;

    if (!opal_common_timed_socket_has_unwritten(socket) || 0 != ioctl(fd, SIOCOUTQ, &queued)) {
        return;
    }
    uint16_t flag = set_occupied(socket, queued > 0);
    if (0 != flag) {
        opal_common_timed_publish_busy(
            socket->route->index, flag,
            queued > 0
                ? now_ns()
                : atomic_load_explicit(&socket->route->totals->last_wire_ns, memory_order_relaxed));
    }
}

bool opal_common_timed_socket_read_late(opal_common_timed_socket_t *socket, bool settle)
{
    bool learned = true;

    if (!try_to_read(socket)) {
        return true;
    }
    /* The transport may close the socket and the application reuse its number, so we dup it. */
    bool is_ours
        = socket->cookie == opal_common_timed_cookie_of(opal_common_timed_socket_fd(socket));
    int fd = is_ours ? fcntl(opal_common_timed_socket_fd(socket), F_DUPFD_CLOEXEC, 0) : -1;
    if (fd >= 0 && socket->cookie == opal_common_timed_cookie_of(fd)) {
        learned = drain(socket, fd) || (settle && settle_dropped(socket, fd));
        check_standstill(socket, fd);
    } else if (is_ours) {
        learned = false;
    } else if (OPAL_COMMON_TIMED_SOCKET_STAMPING == opal_common_timed_socket_state(socket)) {
        end(socket, OPAL_COMMON_TIMED_SOCKET_NONE);
    }
    if (fd >= 0) {
        close(fd);
    }
    stop_reading(socket);
    return learned;
}

void opal_common_timed_socket_flush(opal_common_timed_socket_t *socket, _Atomic int64_t *left_ns)
{
    const struct timespec pause = {.tv_nsec = 200000};

    while (opal_common_timed_socket_is_due(socket)) {
        const int64_t start_ns = now_ns();
        opal_common_timed_socket_read_late(socket, true);
        /* What the transport has not written by now, it never will. */
        if (!opal_common_timed_socket_is_due(socket)
            || opal_common_timed_socket_has_unwritten(socket)
            || atomic_load_explicit(left_ns, memory_order_relaxed) < 0) {
            break;
        }
        nanosleep(&pause, NULL);
        atomic_fetch_sub_explicit(left_ns, now_ns() - start_ns, memory_order_relaxed);
    }
}

void opal_common_timed_socket_post(opal_common_timed_socket_t *socket, timed_record_t *record,
                                   uint64_t bytes)
{
    const opal_common_timed_route_t *route = socket->route;

    opal_common_timed_helper_stand_by();
    opal_common_timed_add(&socket->unwritten, 1);
    if (OPAL_UNLIKELY(OPAL_COMMON_TIMED_SOCKET_BROKEN == opal_common_timed_socket_state(socket))) {
        return;
    }
    const uint64_t start = load_relaxed(&socket->posted);
    record->fragment.stream_end = start + bytes;
    record->fragment.awaits = route->stamps;

    if (start == load_relaxed(&socket->known[route->departure])) {
        atomic_store_explicit(&socket->oldest_ns, record->time_ns, memory_order_relaxed);
        atomic_store_explicit(&socket->oldest_end, start + bytes, memory_order_relaxed);
    }
    if (record->time_ns - atomic_load_explicit(&socket->newest_ns, memory_order_relaxed) > BURST_NS
        || record->time_ns - atomic_load_explicit(&socket->read_ns, memory_order_relaxed)
               > LONGEST_BATCH_NS) {
        opal_common_timed_socket_end_burst(socket);
    }
    atomic_store_explicit(&socket->newest_ns, record->time_ns, memory_order_relaxed);
    opal_common_timed_add(&route->totals->stream_posted, bytes);
    /* Whoever sees these bytes as posted sees that they are not written yet. */
    atomic_store_explicit(&socket->posted, start + bytes, memory_order_release);
    if (OPAL_LIKELY(OPAL_COMMON_TIMED_SOCKET_CONNECTING
                    != opal_common_timed_socket_state(socket))) {
        record->flags |= set_occupied(socket, true);
    }
}

void opal_common_timed_socket_written(opal_common_timed_socket_t *socket, bool is_open)
{
    opal_common_timed_add(&socket->unwritten, (uint64_t) -1);
    if (OPAL_LIKELY(is_open)) {
        /* A count that two threads race on only moves the next read a little. */
        const uint16_t unread = atomic_load_explicit(&socket->unread, memory_order_relaxed) + 1;
        atomic_store_explicit(&socket->unread, unread, memory_order_relaxed);
        if (unread >= OPAL_COMMON_TIMED_WRITES_PER_READ) {
            read_stamps(socket);
        }
    }
}

void opal_common_timed_socket_resume(opal_common_timed_socket_t *socket)
{
    if (opal_common_timed_socket_has_unwritten(socket) && opal_common_timed_socket_is_due(socket)
        && 0 != set_occupied(socket, true)) {
        opal_common_timed_publish_busy(socket->route->index, TIMED_FLAG_BUSY_BEGIN,
                                       opal_common_timed_route_now_ns(socket->route));
    }
}

void opal_common_timed_socket_watch(opal_common_timed_socket_t *socket)
{
    opal_common_timed_helper_watch(socket);
}
