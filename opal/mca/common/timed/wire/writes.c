/*
 * The kernel keeps one request for a stamp in each of a socket's buffers, that of the last write.
 * It cuts a buffer into packets at whole segments, and only the packet with that byte is stamped.
 * So all fragments that end in one buffer must end in the same segment. MSG_EOR ends a buffer.
 */
#include "opal_config.h"

#include "opal/mca/common/timed/wire/writes.h"

#include "opal/mca/common/timed/common_timed_redirect.h"
#include "opal/mca/common/timed/common_timed_state.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/uio.h>

enum {
    BLOCK_SOCKETS = 1024,
    BLOCKS = 1024,
    MAX_PIECES = 8,
    /* A write this long ends its buffer in any case: one more header is under 0.6 % of it. */
    LONG_SEGMENTS = 8,
    /* The stamps of a backlog take about as much memory as its bytes. These are the limits to that.
     */
    LEAST_COVERED_BYTES = 32 << 10,
    MOST_COVERED_BYTES = 8 << 20,
};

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

/* Writes what is to follow the `open` bytes of the last segment, and fits there if it has any. */
static inline ssize_t write_rest(opal_common_timed_writes_t *writes, int fd,
                                 const struct iovec *pieces, int count, size_t bytes, size_t open,
                                 size_t fragment_bytes)
{
    const size_t segment = LOAD(writes->segment_bytes);
    const size_t filled = open + bytes < segment ? open + bytes : (open + bytes) % segment;
    /*
     * A segment that is ended early wastes a header, which matters only where bytes wait for the
     * link. Elsewhere it is better than splitting the next write, if that is like this one.
     */
    const bool ends = 0 == filled || LOAD(writes->is_partial)
                      || (LOAD(writes->has_backlog) ? fragment_bytes >= LONG_SEGMENTS * segment
                                                    : filled + fragment_bytes > segment);
    const struct msghdr message = {.msg_iov = (struct iovec *) pieces, .msg_iovlen = count};
    const ssize_t sent = sendmsg(fd, &message, ends ? MSG_EOR : 0);

    if (OPAL_LIKELY((size_t) sent == bytes)) {
        STORE(writes->open_bytes, ends ? 0 : filled);
        STORE(writes->is_partial, false);
    } else if (sent > 0) {
        /* The kernel has ignored MSG_EOR. */
        STORE(writes->open_bytes, 0 == open ? 0 : open + sent);
        STORE(writes->is_partial, true);
    }
    return sent;
}

/* Fills the last segment and ends its buffer. It asks for no stamp, so the last fragment's stays.
 */
static ssize_t fill_segment(int fd, struct iovec *pieces, int count)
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
    return sendmsg(fd, &message, MSG_EOR);
}

/* Writes a fragment that reaches beyond a segment in which others end. */
static __attribute__((noinline)) ssize_t write_split(opal_common_timed_writes_t *writes, int fd,
                                                     const struct iovec *whole, int count,
                                                     size_t bytes, size_t open, size_t room)
{
    struct iovec pieces[MAX_PIECES];
    size_t head_bytes = room; /* Of the piece that is cut. */
    int cut = 0;

    STORE(writes->has_split, true);
    memcpy(pieces, whole, count * sizeof(*whole));
    for (; head_bytes >= whole[cut].iov_len; cut++) {
        head_bytes -= whole[cut].iov_len;
    }
    pieces[cut].iov_len = head_bytes;
    const ssize_t head = fill_segment(fd, pieces, cut + 1);
    if ((size_t) head != room) {
        STORE(writes->open_bytes, open + (head > 0 ? head : 0));
        return head;
    }
    STORE(writes->open_bytes, 0);
    pieces[cut].iov_base = (char *) whole[cut].iov_base + head_bytes;
    pieces[cut].iov_len = whole[cut].iov_len - head_bytes;
    const ssize_t rest = write_rest(writes, fd, pieces + cut, count - cut, bytes - room, 0, bytes);
    if (rest >= 0) {
        return head + rest;
    }
    /* The kernel reports a broken connection only once. */
    return EAGAIN == errno || EINTR == errno ? head : rest;
}

static ssize_t our_writev(int fd, const struct iovec *pieces, int count)
{
    slot_t *slot = slot_of(fd);
    opal_common_timed_writes_t *writes
        = NULL == slot ? NULL : atomic_load_explicit(slot, memory_order_acquire);

    if (OPAL_UNLIKELY(NULL == writes || count > MAX_PIECES)) {
        return writev(fd, pieces, count);
    }
    size_t bytes = 0;
    for (int i = 0; i < count; i++) {
        bytes += pieces[i].iov_len;
    }
    const uint64_t written = LOAD(writes->written);
    const size_t segment = LOAD(writes->segment_bytes);
    size_t open = LOAD(writes->open_bytes);

    open = LOAD(*writes->left) >= written || open >= segment ? 0 : open;
    const ssize_t sent = 0 != open && open + bytes > segment
                             ? write_split(writes, fd, pieces, count, bytes, open, segment - open)
                             : write_rest(writes, fd, pieces, count, bytes, open, bytes);
    if (OPAL_LIKELY(sent >= 0)) {
        STORE(writes->written, written + sent);
    } else if (ENOTSOCK == errno) {
        /* The transport has closed our socket unseen, and its number is another file's. */
        opal_common_timed_writes_end(writes, fd);
        return writev(fd, pieces, count);
    }
    return sent;
}

void opal_common_timed_writes_take_over(void (*function)(void))
{
    if (was_tried) {
        return;
    }
    was_tried = true;
    redirect = (opal_common_timed_redirect_t){
        .name = "writev", .replacement = (void (*)(void)) our_writev, .caller = function};
    const char *failure = opal_common_timed_redirect(&redirect);

    STORE(is_taken_over, NULL == failure);
    if (NULL != failure && 0 == OPAL_PROC_MY_NAME.vpid) {
        opal_common_timed_warn(
            "Cannot stand in for the transport's writev(), as %s. Fragments that "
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

static bool read_segment_size(opal_common_timed_writes_t *writes, int fd)
{
    int bytes = 0;
    socklen_t length = sizeof(bytes);

    if (0 != getsockopt(fd, IPPROTO_TCP, TCP_MAXSEG, &bytes, &length) || bytes <= 0) {
        return false;
    }
    STORE(writes->segment_bytes, bytes);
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
    STORE(writes->has_split, false);
    writes->covered_bytes = LEAST_COVERED_BYTES;
    if (!LOAD(is_taken_over) || fd >= BLOCKS * BLOCK_SOCKETS || !read_segment_size(writes, fd)) {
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

void opal_common_timed_writes_review(opal_common_timed_writes_t *writes, int fd)
{
    const uint64_t left = LOAD(*writes->left);
    const uint64_t written = LOAD(writes->written);

    if (OPAL_LIKELY(left >= written)) {
        STORE(writes->has_backlog, false);
        STORE(writes->has_split, false);
        return;
    }
    /* The segment grows with the peer's window, and shrinks with the path's MTU. */
    if (!LOAD(writes->has_backlog)) {
        read_segment_size(writes, fd);
        STORE(writes->has_backlog, true);
    }
    if (LOAD(writes->has_split) && written - left > writes->covered_bytes
        && writes->covered_bytes < MOST_COVERED_BYTES) {
        make_room_for_stamps(writes, fd, written - left);
    }
}
