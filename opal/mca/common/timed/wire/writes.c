/*
 * The kernel keeps one request for a stamp in each of a socket's buffers, that of the last write.
 * It cuts a buffer into packets at whole segments, and only the packet with that byte is stamped.
 * So all fragments that end in one buffer must end in the same packet. MSG_EOR ends a buffer.
 */
#include "opal_config.h"

#include "opal/mca/common/timed/wire/writes.h"

#include "opal/mca/common/timed/common_timed_redirect.h"
#include "opal/mca/common/timed/common_timed_state.h"

#include <errno.h>
#include <linux/tcp.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/uio.h>

#if OPAL_MAJOR_VERSION < 6
#    define WRITE_NAME "writev"
#    define WRITE_FLAGS 0
#    define plain_write writev
#    define our_write our_writev
#else
/* Open MPI 6 writes with sendmsg(), so that a broken connection raises no signal. */
#    define WRITE_NAME "sendmsg"
#    define WRITE_FLAGS (MSG_DONTWAIT | MSG_NOSIGNAL)
#    define plain_write(fd, pieces, count)                                                         \
        sendmsg(fd, &(struct msghdr){.msg_iov = (struct iovec *) (pieces), .msg_iovlen = (count)}, \
                WRITE_FLAGS)
#endif

enum {
    BLOCK_SOCKETS = 1024,
    BLOCKS = 1024,
    MAX_PIECES = 8,
    /* One more header is under 0.6 % of this many segments, or of this many bytes. */
    LONG_SEGMENTS = 8,
    LONG_BYTES = 32 << 10,
    /*
     * TCP makes packets of a millisecond at its pacing rate, and waits for room for a third of its
     * window. Ours are much shorter, as the rate may fall while the bytes wait.
     */
    PACKETS_PER_S = 8000,
    PACKETS_PER_WINDOW = 3,
    MOST_PACKET_BYTES = 32 << 10,
    /* A shaper lets a burst through, after which TCP overrates the link. This outlasts one. */
    SPAN_BYTES = 256 << 10,
    /* The stamps of a backlog take about as much memory as its bytes. These are the limits to that.
     */
    LEAST_COVERED_BYTES = 32 << 10,
    MOST_COVERED_BYTES = 8 << 20,
};

/* After a pause TCP may start slowly again. It takes 200 ms or more. */
#define PAUSE_NS (100 * TIMED_NS_PER_MS)

#define LOAD(field) atomic_load_explicit(&(field), memory_order_relaxed)
#define STORE(field, value) atomic_store_explicit(&(field), (value), memory_order_relaxed)

typedef _Atomic(opal_common_timed_writes_t *) slot_t;

/* By descriptor. Stores release what they point to, and loads acquire it. */
static _Atomic(slot_t *) blocks[BLOCKS];

static opal_common_timed_redirect_t redirect;
static bool was_tried;
static _Atomic bool is_taken_over;

static slot_t *slot_of(int fd)
{
    slot_t *block
        = (unsigned) fd < BLOCKS * BLOCK_SOCKETS
              ? atomic_load_explicit(&blocks[(unsigned) fd / BLOCK_SOCKETS], memory_order_acquire)
              : NULL;
    return NULL == block ? NULL : &block[(unsigned) fd % BLOCK_SOCKETS];
}

/* send() spares the kernel two copies: of the header, and of the list. */
static ssize_t send_pieces(int fd, const struct iovec *pieces, int count, int flags)
{
    return 1 == count
               ? send(fd, pieces->iov_base, pieces->iov_len, flags)
               : sendmsg(fd,
                         &(struct msghdr){.msg_iov = (struct iovec *) pieces, .msg_iovlen = count},
                         flags);
}

/* Writes what is to follow the `open` bytes of the last packet, and fits there if it has any. */
static inline ssize_t write_rest(opal_common_timed_writes_t *writes, int fd,
                                 const struct iovec *pieces, int count, size_t bytes, size_t open,
                                 size_t fragment_bytes, int flags)
{
    const size_t long_bytes
        = MIN((size_t) LONG_SEGMENTS * LOAD(writes->segment_bytes), (size_t) LONG_BYTES);
    const size_t packet = LOAD(writes->packet_bytes);
    const size_t filled = 0 != open || bytes <= packet ? open + bytes : bytes % packet;
    /*
     * Ending a packet early, when a like fragment would not fit, saves splitting the next write.
     * It wastes a header, which matters only where short packets wait for the link.
     */
    const bool ends = 0 == filled || filled >= packet || fragment_bytes >= long_bytes
                      || LOAD(writes->is_partial)
                      || (filled + fragment_bytes > packet
                          && (filled >= long_bytes || !LOAD(writes->has_backlog)));
    const ssize_t sent = send_pieces(fd, pieces, count, flags | (ends ? MSG_EOR : 0));

    if (OPAL_LIKELY((size_t) sent == bytes)) {
        STORE(writes->open_bytes, ends ? 0 : filled);
        STORE(writes->is_partial, false);
        STORE(writes->has_short, fragment_bytes < long_bytes);
    } else if (sent > 0) {
        /* The kernel has ignored MSG_EOR. */
        STORE(writes->open_bytes, 0 == open ? 0 : open + sent);
        STORE(writes->is_partial, true);
    }
    return sent;
}

/* Fills the last packet and ends its buffer. It asks for no stamp, so the last fragment's stays.
 */
static ssize_t fill_packet(int fd, struct iovec *pieces, int count, int flags)
{
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(uint32_t))] = {0};
    const struct cmsghdr no_stamp = {.cmsg_len = CMSG_LEN(sizeof(uint32_t)),
                                     .cmsg_level = SOL_SOCKET,
                                     .cmsg_type = SO_TIMESTAMPING};
    const struct msghdr message = {.msg_iov = pieces,
                                   .msg_iovlen = count,
                                   .msg_control = control,
                                   .msg_controllen = sizeof(control)};

    memcpy(control, &no_stamp, sizeof(no_stamp));
    return sendmsg(fd, &message, flags | MSG_EOR);
}

/* Writes a fragment that reaches beyond a packet in which others end. */
static __attribute__((noinline)) ssize_t write_split(opal_common_timed_writes_t *writes, int fd,
                                                     const struct iovec *whole, int count,
                                                     size_t bytes, size_t open, size_t room,
                                                     int flags)
{
    struct iovec pieces[MAX_PIECES];
    size_t head_bytes = room; /* Of the piece that is cut. */
    int cut = 0;

    memcpy(pieces, whole, count * sizeof(*whole));
    for (; head_bytes >= whole[cut].iov_len; cut++) {
        head_bytes -= whole[cut].iov_len;
    }
    pieces[cut].iov_len = head_bytes;
    const ssize_t head = fill_packet(fd, pieces, cut + 1, flags);
    if ((size_t) head != room) {
        STORE(writes->open_bytes, open + (head > 0 ? head : 0));
        return head;
    }
    STORE(writes->open_bytes, 0);
    pieces[cut].iov_base = (char *) whole[cut].iov_base + head_bytes;
    pieces[cut].iov_len = whole[cut].iov_len - head_bytes;
    const ssize_t rest
        = write_rest(writes, fd, pieces + cut, count - cut, bytes - room, 0, bytes, flags);
    if (rest >= 0) {
        return head + rest;
    }
    /* The kernel reports a broken connection only once. */
    return EAGAIN == errno || EINTR == errno ? head : rest;
}

/* Packets may have become smaller than the one that is open. */
static size_t room_after(const opal_common_timed_writes_t *writes, size_t open)
{
    const size_t segment = LOAD(writes->segment_bytes);
    const size_t packet = LOAD(writes->packet_bytes);

    return open < packet ? packet - open : segment - open % segment;
}

static inline ssize_t write_pieces(opal_common_timed_writes_t *writes, int fd,
                                   const struct iovec *pieces, int count, size_t bytes, int flags)
{
    const uint64_t written = LOAD(writes->written);
    const size_t open = LOAD(*writes->left) >= written ? 0 : LOAD(writes->open_bytes);
    const size_t room = 0 == open ? SIZE_MAX : room_after(writes, open);
    const ssize_t sent = bytes > room
                             ? write_split(writes, fd, pieces, count, bytes, open, room, flags)
                             : write_rest(writes, fd, pieces, count, bytes, open, bytes, flags);

    if (OPAL_LIKELY(sent >= 0)) {
        STORE(writes->written, written + sent);
    }
    return sent;
}

__attribute__((flatten)) ssize_t opal_common_timed_writes_send(opal_common_timed_writes_t *writes,
                                                               int fd, const struct msghdr *message,
                                                               size_t bytes, int flags)
{
    if (OPAL_LIKELY(message->msg_iovlen <= MAX_PIECES && 0 == message->msg_controllen
                    && 0 != LOAD(writes->segment_bytes))) {
        return write_pieces(writes, fd, message->msg_iov, (int) message->msg_iovlen, bytes, flags);
    }
    const ssize_t sent = sendmsg(fd, message, flags | MSG_EOR);
    if (sent > 0) {
        STORE(writes->open_bytes, 0);
        STORE(writes->written, LOAD(writes->written) + sent);
    }
    return sent;
}

static __attribute__((flatten)) ssize_t our_writev(int fd, const struct iovec *pieces, int count)
{
    slot_t *slot = slot_of(fd);
    opal_common_timed_writes_t *writes
        = NULL == slot ? NULL : atomic_load_explicit(slot, memory_order_acquire);

    opal_common_timed_stir();
    if (OPAL_UNLIKELY(NULL == writes || count > MAX_PIECES)) {
        return plain_write(fd, pieces, count);
    }
    size_t bytes = 0;
    for (int i = 0; i < count; i++) {
        bytes += pieces[i].iov_len;
    }
    const ssize_t sent = write_pieces(writes, fd, pieces, count, bytes, WRITE_FLAGS);
    if (OPAL_UNLIKELY(sent < 0) && ENOTSOCK == errno) {
        /* The transport has closed our socket unseen, and its number is another file's. */
        opal_common_timed_writes_end(writes, fd);
        return plain_write(fd, pieces, count);
    }
    return sent;
}

#if OPAL_MAJOR_VERSION >= 6
static ssize_t our_write(int fd, const struct msghdr *message, int flags)
{
    return WRITE_FLAGS == flags && NULL == message->msg_name && 0 == message->msg_controllen
               ? our_writev(fd, message->msg_iov, (int) message->msg_iovlen)
               : sendmsg(fd, message, flags);
}
#endif

void opal_common_timed_writes_take_over(void (*function)(void))
{
    /* No function would mean every library. */
    if (was_tried || NULL == function) {
        return;
    }
    was_tried = true;
    redirect = (opal_common_timed_redirect_t){
        .name = WRITE_NAME, .replacement = (void (*)(void)) our_write, .caller = function};
    const char *failure = opal_common_timed_redirect(&redirect);

    STORE(is_taken_over, NULL == failure);
    if (NULL != failure && 0 == OPAL_PROC_MY_NAME.vpid) {
        opal_common_timed_warn("Cannot stand in for the transport's " WRITE_NAME
                               "(), as %s. Fragments that "
                               "share a stamp will have wire_source 'bound'.",
                               failure);
    }
}

void opal_common_timed_writes_close(void)
{
    opal_common_timed_redirect_undo(&redirect);
    STORE(is_taken_over, false);
    was_tried = false;
    for (int i = 0; i < BLOCKS; i++) {
        if (NULL != LOAD(blocks[i])) {
            free(atomic_exchange_explicit(&blocks[i], NULL, memory_order_acquire));
        }
    }
}

/* The segment grows with the peer's window, and shrinks with the path's MTU. */
static bool read_sizes(opal_common_timed_writes_t *writes, int fd)
{
    struct tcp_info info = {0};
    socklen_t length = sizeof(info);

    if (0 != getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &length) || 0 == info.tcpi_snd_mss) {
        return false;
    }
    const uint64_t rate = MIN(info.tcpi_pacing_rate, writes->bytes_per_s);
    const uint64_t paced = MIN(rate / PACKETS_PER_S, MOST_PACKET_BYTES);
    const uint64_t segments
        = MIN(paced / info.tcpi_snd_mss, info.tcpi_snd_cwnd / PACKETS_PER_WINDOW);

    STORE(writes->segment_bytes, info.tcpi_snd_mss);
    STORE(writes->packet_bytes, info.tcpi_snd_mss * MAX(segments, 1));
    writes->has_long_packets = writes->has_long_packets || segments > 1;
    return true;
}

bool opal_common_timed_writes_begin(opal_common_timed_writes_t *writes, int fd, uint64_t written,
                                    const _Atomic uint64_t *left)
{
    writes->left = left;
    STORE(writes->written, written);
    STORE(writes->open_bytes, 0);
    STORE(writes->is_partial, false);
    STORE(writes->has_backlog, false);
    writes->covered_bytes = LEAST_COVERED_BYTES;
    writes->bytes_per_s = 0;
    writes->has_long_packets = false;
    if (writes->is_tapped) {
        return read_sizes(writes, fd);
    }
    if (!LOAD(is_taken_over) || fd >= BLOCKS * BLOCK_SOCKETS || !read_sizes(writes, fd)) {
        return false;
    }
    if (NULL == slot_of(fd)) {
        slot_t *block = calloc(BLOCK_SOCKETS, sizeof(*block));
        slot_t *none = NULL;
        if (!atomic_compare_exchange_strong_explicit(&blocks[fd / BLOCK_SOCKETS], &none, block,
                                                     memory_order_acq_rel, memory_order_acquire)) {
            free(block);
        }
    }
    slot_t *slot = slot_of(fd);
    if (NULL != slot) {
        atomic_store_explicit(slot, writes, memory_order_release);
    }
    return NULL != slot;
}

void opal_common_timed_writes_end(opal_common_timed_writes_t *writes, int fd)
{
    slot_t *slot = slot_of(fd);

    /* Another of our sockets may have the number by now. */
    if (NULL != slot) {
        atomic_compare_exchange_strong_explicit(slot, &writes, NULL, memory_order_relaxed,
                                                memory_order_relaxed);
    }
}

/*
 * Stamps count against the receive buffer, and are dropped when it is full. Raising the low-water
 * mark for a moment has the kernel raise that limit, within tcp_rmem. Unlike SO_RCVBUF it leaves
 * autotuning on, and respects a size that the user has set.
 */
static void make_room_for_stamps(opal_common_timed_writes_t *writes, int fd, uint64_t backlog)
{
    int mark = 0;
    socklen_t length = sizeof(mark);

    writes->covered_bytes = 2 * backlog < MOST_COVERED_BYTES ? 2 * backlog : MOST_COVERED_BYTES;
    const int high = (int) (2 * writes->covered_bytes);
    if (0 == getsockopt(fd, SOL_SOCKET, SO_RCVLOWAT, &mark, &length)
        && 0 == setsockopt(fd, SOL_SOCKET, SO_RCVLOWAT, &high, sizeof(high))) {
        setsockopt(fd, SOL_SOCKET, SO_RCVLOWAT, &mark, sizeof(mark));
    }
}

void opal_common_timed_writes_review(opal_common_timed_writes_t *writes, int fd, int64_t now_ns)
{
    const uint64_t left = LOAD(*writes->left);
    const uint64_t written = LOAD(writes->written);

    if (OPAL_UNLIKELY(left - writes->span_offset >= SPAN_BYTES) && now_ns > writes->span_ns) {
        const double rate
            = 1e9 * (double) (left - writes->span_offset) / (double) (now_ns - writes->span_ns);
        writes->bytes_per_s = MAX(writes->bytes_per_s, (uint64_t) rate);
        writes->span_offset = left;
        writes->span_ns = now_ns;
    }
    if (OPAL_LIKELY(left >= written)) {
        STORE(writes->has_backlog, false);
        if (now_ns - writes->backlog_ns > PAUSE_NS) {
            STORE(writes->packet_bytes, LOAD(writes->segment_bytes));
            writes->has_long_packets = false;
        }
        return;
    }
    STORE(writes->has_backlog, true);
    writes->backlog_ns = now_ns;
    if (!LOAD(writes->has_short)) {
        return;
    }
    read_sizes(writes, fd);
    if (written - left > writes->covered_bytes && writes->covered_bytes < MOST_COVERED_BYTES) {
        make_room_for_stamps(writes, fd, written - left);
    }
}
