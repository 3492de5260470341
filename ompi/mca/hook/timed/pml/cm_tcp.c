/*
 * Finds where each fragment ends in its socket's stream. The tcp provider writes packets: a header,
 * perhaps rxm's, and a payload. It tries each one whole, so the bytes that a write adds to the
 * stream are one packet. A peer's messages begin in the order of their posts, among the provider's
 * own packets. The data of a rendezvous comes later, straight from the sender's buffer.
 *
 * Only headers are read. They are libfabric's protocol between hosts, and carry its version.
 */
#include "ompi_config.h"

#include "ompi/mca/hook/timed/pml/cm_fragments.h"

typedef ompi_hook_timed_cm_fragment_t fragment_t;
typedef ompi_hook_timed_cm_peer_t peer_t;

enum {
    TCP_VERSION = 3,
    TCP_OP_MSG = 0,
    TCP_OP_TAGGED = 1,
    TCP_OP_TAGGED_RTS = 5,
    TCP_HAS_CQ_DATA = 1 << 0,
    TCP_IS_TAGGED = 1 << 7, /* libfabric 1 sends rxm's tagged messages as TCP_OP_MSG, with this. */
    TCP_IS_ACK = 2,
};

/* The completion queue's data, if any, and the tag follow it. */
typedef struct {
    uint8_t version;
    uint8_t op;
    uint16_t flags;
    uint8_t op_data;
    uint8_t rma_count;
    uint8_t header_bytes;
    uint8_t reserved;
    uint64_t bytes; /* Of the whole packet. */
} tcp_header_t;

enum {
    RXM_VERSION = 4,
    RXM_EAGER = 0,
    RXM_SEGMENT = 1,
    RXM_RENDEZVOUS = 2,
    RXM_OP_TAGGED = 1,
};

typedef struct {
    uint8_t version;
    uint8_t type;
    uint8_t control[30];
    uint8_t op_version;
    uint8_t rx_index;
    uint8_t op;
    uint8_t op_fields[21];
    uint64_t tag;
} rxm_header_t;

_Static_assert(16 == sizeof(tcp_header_t) && 64 == sizeof(rxm_header_t), "as on the wire");

/* The bytes that a write adds to the stream. */
typedef struct {
    const struct iovec *pieces;
    size_t skipped_bytes; /* Those before them, which an earlier write had tried. */
    size_t bytes;
} packet_t;

/* What a packet has of a message. */
typedef struct {
    bool is_tagged;
    bool is_offer; /* It starts a rendezvous. */
    uint64_t tag;
    uint64_t payload_bytes;
} content_t;

static struct {
    bool is_open;
    bool has_rxm;
    fragment_t *posting; /* The fragment that the provider is being given. */
} tcp;

static bool read_header(const packet_t *packet, size_t offset, void *header, size_t bytes)
{
    if (offset + bytes > packet->bytes) {
        return false;
    }
    const struct iovec *piece = packet->pieces;

    for (offset += packet->skipped_bytes; offset >= piece->iov_len; piece++) {
        offset -= piece->iov_len;
    }
    if (offset + bytes > piece->iov_len) {
        return false;
    }
    memcpy(header, (const char *) piece->iov_base + offset, bytes);
    return true;
}

static bool read_rxm(const packet_t *packet, size_t offset, content_t *content)
{
    rxm_header_t header;

    if (!read_header(packet, offset, &header, sizeof(header)) || RXM_VERSION != header.version
        || header.type > RXM_RENDEZVOUS) {
        return false;
    }
    *content = (content_t){.is_tagged = RXM_OP_TAGGED == header.op,
                           .is_offer = RXM_RENDEZVOUS == header.type,
                           .tag = header.tag,
                           .payload_bytes = packet->bytes - offset - sizeof(header)};
    return true;
}

/* Returns false for a packet of the provider's own, and for one that we do not understand. */
static bool read_packet(const packet_t *packet, content_t *content)
{
    tcp_header_t header;

    if (!read_header(packet, 0, &header, sizeof(header)) || TCP_VERSION != header.version
        || packet->bytes != header.bytes || header.header_bytes > header.bytes) {
        return false;
    }
    const bool is_message = TCP_OP_MSG == header.op && TCP_IS_ACK != header.op_data;
    const size_t tag_offset
        = sizeof(header) + (0 != (header.flags & TCP_HAS_CQ_DATA) ? sizeof(uint64_t) : 0);

    *content = (content_t){.is_offer = TCP_OP_TAGGED_RTS == header.op,
                           .payload_bytes = header.bytes - header.header_bytes};
    content->is_tagged = TCP_OP_TAGGED == header.op || content->is_offer
                         || (is_message && 0 != (header.flags & TCP_IS_TAGGED));
    if (content->is_tagged) {
        return tag_offset + sizeof(content->tag) <= header.header_bytes
               && read_header(packet, tag_offset, &content->tag, sizeof(content->tag));
    }
    return is_message && (!tcp.has_rxm || read_rxm(packet, header.header_bytes, content));
}

static bool fits(const fragment_t *fragment, const content_t *content)
{
    return fragment->is_tagged == content->is_tagged
           && (!content->is_tagged || fragment->tag == content->tag)
           && (content->is_offer || content->payload_bytes <= fragment->unwritten_bytes);
}

static void enlist(fragment_t *fragment, struct ompi_hook_timed_cm_list *list)
{
    if (NULL != fragment->list) {
        TAILQ_REMOVE(fragment->list, fragment, in_list);
    }
    fragment->list = list;
    if (NULL != list) {
        TAILQ_INSERT_TAIL(list, fragment, in_list);
    }
}

static void release(fragment_t *fragment)
{
    enlist(fragment, NULL);
    if (fragment != tcp.posting) {
        ompi_hook_timed_cm_settle(fragment);
    }
}

/* We have lost our place, or the socket. A later fragment that is written at once finds it again.
 */
static __attribute__((noinline)) void unbind(peer_t *peer)
{
    peer->socket->owner = NULL;
    peer->socket = NULL;
    while (!TAILQ_EMPTY(&peer->queued)) {
        release(TAILQ_FIRST(&peer->queued));
    }
    while (!TAILQ_EMPTY(&peer->offered)) {
        release(TAILQ_FIRST(&peer->offered));
    }
}

/* From now on only a stamp gives it a wire instant. */
static void leave_to_socket(fragment_t *fragment, struct ompi_hook_timed_cm_list *list)
{
    fragment->record.flags &= ~TIMED_FLAG_WIRE_POSTED;
    enlist(fragment, list);
}

static __attribute__((noinline)) void bind_socket(opal_common_timed_tapped_t *tapped,
                                                  fragment_t *fragment)
{
    peer_t *peer = fragment->peer;

    if (NULL != peer->socket) {
        unbind(peer);
    }
    tapped->owner = peer;
    peer->socket = tapped;
    peer->route = tapped->socket.route;
    peer->arrival_route = tapped->arrival_route;
    fragment->record.route = peer->route->index;
    leave_to_socket(fragment, &peer->queued);
}

static __attribute__((noinline)) void place_late(opal_common_timed_tapped_t *tapped,
                                                 const fragment_t *fragment, uint64_t end)
{
    const int64_t now_ns = opal_common_timed_route_now_ns(tapped->socket.route);
    timed_record_t placed = {.time_ns = fragment->record.time_ns};

    opal_common_timed_tap_place(tapped, &placed, end);
    if (opal_common_timed.recording) {
        opal_common_timed_publish(
            &(timed_record_t){.type = TIMED_RECORD_OUTCOME,
                              .route = placed.route,
                              .flags = TIMED_FLAG_PLACED | placed.flags,
                              .peer = fragment->record.peer,
                              .time_ns = now_ns,
                              .outcome = {.key = fragment->record.fragment.key,
                                          .awaits = placed.fragment.awaits,
                                          .stream_end = placed.fragment.stream_end}},
            1);
    }
}

static void place(opal_common_timed_tapped_t *tapped, fragment_t *fragment, uint64_t end)
{
    if (OPAL_UNLIKELY(fragment->is_published)) {
        place_late(tapped, fragment, end);
    } else {
        opal_common_timed_tap_place(tapped, &fragment->record, end);
        ompi_hook_timed_cm_publish(fragment);
    }
    release(fragment);
}

/* Offers of one buffer are taken in order if they have one tag. If not, we cannot tell which is. */
static __attribute__((noinline)) void find_offered(opal_common_timed_tapped_t *tapped,
                                                   const struct iovec *last, uint64_t end)
{
    const uintptr_t buffer_end = (uintptr_t) last->iov_base + last->iov_len;
    peer_t *peer = tapped->owner;
    fragment_t *oldest = NULL;
    fragment_t *fragment;
    bool is_certain = true;

    TAILQ_FOREACH (fragment, &peer->offered, in_list) {
        if (buffer_end == fragment->buffer_end && last->iov_len <= fragment->unwritten_bytes) {
            oldest = NULL == oldest ? fragment : oldest;
            is_certain = is_certain && oldest->tag == fragment->tag;
        }
    }
    if (NULL != oldest && is_certain) {
        place(tapped, oldest, end);
        return;
    }
    for (fragment_t *next = oldest; NULL != (fragment = next);) {
        next = TAILQ_NEXT(fragment, in_list);
        if (buffer_end == fragment->buffer_end) {
            release(fragment);
        }
    }
}

static OPAL_COMMON_TIMED_HOT void before_write(opal_common_timed_tapped_t *tapped,
                                               const struct iovec *pieces, int count, size_t bytes)
{
    const uint64_t tried = atomic_load_explicit(&tapped->socket.posted, memory_order_relaxed);
    const uint64_t end = tapped->written + bytes;
    const packet_t packet = {pieces, tried - tapped->written, end - tried};
    content_t content;

    if (end <= tried
        || OPAL_COMMON_TIMED_SOCKET_STAMPING != opal_common_timed_socket_state(&tapped->socket)
        || !ompi_hook_timed_cm_is_inside()) {
        return;
    }
    if (!read_packet(&packet, &content)) {
        if (NULL != tapped->owner) {
            find_offered(tapped, &pieces[count - 1], end);
        }
        return;
    }
    if (OPAL_UNLIKELY(NULL == tapped->owner)) {
        if (NULL == tcp.posting || tcp.posting->is_published || !fits(tcp.posting, &content)) {
            return;
        }
        bind_socket(tapped, tcp.posting);
    }
    peer_t *peer = tapped->owner;
    fragment_t *fragment = TAILQ_FIRST(&peer->queued);

    if (OPAL_UNLIKELY(NULL == fragment || !fits(fragment, &content))) {
        unbind(peer);
    } else if (content.is_offer) {
        enlist(fragment, &peer->offered);
    } else if (0 == (fragment->unwritten_bytes -= content.payload_bytes)) {
        place(tapped, fragment, end);
    }
}

static void before_close(opal_common_timed_tapped_t *tapped)
{
    if (NULL != tapped->owner) {
        ompi_hook_timed_cm_enter();
        unbind(tapped->owner);
        ompi_hook_timed_cm_leave();
    }
}

void ompi_hook_timed_cm_tcp_before(fragment_t *fragment)
{
    peer_t *peer = fragment->peer;

    if (!ompi_hook_timed_cm_state.has_stamps) {
        return;
    }
    if (OPAL_UNLIKELY(0 == fragment->key)) {
        if (NULL != peer->socket) {
            unbind(peer);
        }
        return;
    }
    tcp.posting = fragment;
    fragment->unwritten_bytes = fragment->record.fragment.bytes;
    if (OPAL_LIKELY(NULL != peer->socket)) {
        leave_to_socket(fragment, &peer->queued);
    }
}

void ompi_hook_timed_cm_tcp_after(fragment_t *fragment, bool is_accepted)
{
    tcp.posting = NULL;
    if (!is_accepted) {
        enlist(fragment, NULL);
    }
}

void ompi_hook_timed_cm_tcp_miss(fragment_t *fragment)
{
    if (&fragment->peer->queued == fragment->list) {
        unbind(fragment->peer);
    } else {
        enlist(fragment, NULL);
    }
}

const char *ompi_hook_timed_cm_tcp_open(void (*provider)(void), bool has_rxm)
{
    const char *failure = opal_common_timed_tap_open(
        &(opal_common_timed_tap_t){.btl = ompi_hook_timed_cm_state.device.btl,
                                   .caller = provider,
                                   .is_ours = ompi_hook_timed_cm_is_inside,
                                   .before_write = before_write,
                                   .before_close = before_close});

    tcp.is_open = NULL == failure;
    tcp.has_rxm = has_rxm;
    return failure;
}

void ompi_hook_timed_cm_tcp_close(void)
{
    if (tcp.is_open) {
        tcp.is_open = ompi_hook_timed_cm_state.has_stamps = false;
        opal_common_timed_tap_close();
    }
}
