/* Our entries in an interface's table of operations. */
#include "ompi_config.h"

#include "ompi/mca/hook/timed/pml/ucx_uct.h"

#include <stdlib.h>

typedef ompi_hook_timed_ucx_iface_t iface_t;

/* Only the pages of those that have been open at once are ever touched. */
#define POOL_COMPLETIONS 16384

/*
 * UCP gives all operations of a request one completion, which counts them down. The transport gets
 * one of ours for each instead. Each interface has a pool of them.
 */
typedef struct ompi_hook_timed_ucx_completion {
    uct_completion_t super;
    uct_completion_t *owner; /* NULL while it is spare. */
    iface_t *iface;
    const opal_common_timed_route_t *route; /* NULL until its operation has been accepted. */
    int32_t peer;
    bool is_transfer;
    struct ompi_hook_timed_ucx_completion *next_spare;
} completion_t;

/* A call into a transport, on the caller's stack. */
typedef struct {
    timed_record_t record;
    iface_t *iface;
    ompi_hook_timed_ucx_peer_t *peer;
    const opal_common_timed_route_t *route; /* NULL if the call is not recorded. */
    completion_t *completion;
    bool lacks_completion;
    bool is_published;
    bool shares_readings;
    uint8_t id;
    uint64_t remote_address;
    uct_pack_callback_t pack;
    void *pack_argument;
    char header[OMPI_HOOK_TIMED_UCX_MOST_HEADER_BYTES];
} post_t;

/* What a thread is doing in a tcp interface. */
static _Thread_local struct {
    post_t *post; /* Its fragment is the next write. */
    bool is_in_progress;
} in_tcp;

pthread_t ompi_hook_timed_ucx_main_thread;

static void spare(completion_t *completion)
{
    completion->owner = NULL;
    completion->next_spare = completion->iface->spare_completions;
    completion->iface->spare_completions = completion;
}

static void record_completion(const completion_t *completion, ucs_status_t status)
{
    const opal_common_timed_route_t *route = completion->route;

    if (NULL == route || !ompi_hook_timed_ucx_is_observing()) {
        return;
    }
    const int64_t now_ns = opal_common_timed_route_now_ns(route);
    opal_common_timed_add(&route->totals->completed, 1);
    opal_common_timed_add(&route->totals->failed, UCS_OK != status);
    opal_common_timed_add(&route->totals->transfers, -(uint64_t) completion->is_transfer);
    ompi_hook_timed_offload_publish_outcome(
        route->index, completion->peer, timed_token((uintptr_t) completion),
        TIMED_FLAG_COMPLETE | (UCS_OK == status ? 0 : TIMED_FLAG_FAILED)
            | (completion->is_transfer ? TIMED_FLAG_BUSY_END : 0),
        0, now_ns);
}

/* Does to the owner's completion what the transport has done to ours. */
static void on_complete(uct_completion_t *super)
{
    completion_t *completion = (completion_t *) super;
    uct_completion_t *owner = completion->owner;
    const ucs_status_t status = super->status;

    record_completion(completion, status);
    spare(completion);
    uct_completion_update_status(owner, status);
    if (0 == --owner->count) {
        owner->func(owner);
    }
}

/* Returns the completion to pass on. With none left that is the owner's, and the row stays open. */
static uct_completion_t *stand_in(post_t *post, uct_completion_t *owner)
{
    iface_t *iface = post->iface;
    completion_t *completion = iface->spare_completions;

    if (NULL == post->route || NULL == owner) {
        return owner;
    }
    if (OPAL_LIKELY(NULL != completion)) {
        iface->spare_completions = completion->next_spare;
    } else if (iface->used_completions < POOL_COMPLETIONS) {
        completion = &iface->completions[iface->used_completions++];
        completion->iface = iface;
    } else {
        post->lacks_completion = true;
        return owner;
    }
    completion->super = (uct_completion_t){.func = on_complete, .count = 1, .status = UCS_OK};
    completion->owner = owner;
    completion->route = NULL;
    post->completion = completion;
    post->record.fragment.key = timed_token((uintptr_t) completion);
    return &completion->super;
}

bool ompi_hook_timed_ucx_ops_open(iface_t *iface)
{
    iface->completions = malloc(POOL_COMPLETIONS * sizeof(completion_t));
    return NULL != iface->completions;
}

void ompi_hook_timed_ucx_ops_close(iface_t *iface)
{
    for (size_t i = 0; i < iface->used_completions; i++) {
        if (NULL != iface->completions[i].owner) {
            record_completion(&iface->completions[i], UCS_ERR_CANCELED);
        }
    }
    if (0 != iface->unfollowed && ompi_hook_timed_pml_is_expected()) {
        opal_common_timed_warn("Over %d operations were open at once on UCX's %s, so %zu fragments "
                               "stay pending in the records.",
                               POOL_COMPLETIONS, iface->transport, iface->unfollowed);
    }
    free(iface->completions);
    iface->completions = iface->spare_completions = NULL;
}

static inline timed_record_t record_for(const opal_common_timed_route_t *route, bool is_tcp,
                                        int32_t rank, timed_op_t op, timed_kind_t kind,
                                        uint64_t bytes, int64_t posted_ns)
{
    return (timed_record_t){.type = TIMED_RECORD_FRAGMENT,
                            .route = route->index,
                            .flags = TIMED_FLAG_FOREIGN | (is_tcp ? 0 : TIMED_FLAG_WIRE_POSTED),
                            .peer = rank,
                            .time_ns = posted_ns,
                            .fragment
                            = {.bytes = bytes, .op = op, .kind = kind, .class_ = TIMED_CLASS_DATA}};
}

/* Only the PML's endpoints have a peer, and only the others a target. */
static inline int32_t rank_of(const ompi_hook_timed_ucx_entry_t *entry, bool is_pml)
{
    return atomic_load_explicit(is_pml && NULL != entry->peer ? &entry->peer->rank : &entry->target,
                                memory_order_relaxed);
}

static inline void count_sent(const opal_common_timed_route_t *route, const timed_record_t *record)
{
    opal_common_timed_add(&route->totals->sent_fragments[record->fragment.class_], 1);
    opal_common_timed_add(&route->totals->sent_bytes[record->fragment.class_],
                          record->fragment.bytes);
}

/* The call that posted a fragment has returned, and nothing more will be heard of it. */
static inline void complete_at_once(const opal_common_timed_route_t *route, timed_record_t *record,
                                    ucs_status_t status, bool is_published, bool shares_readings)
{
    const int64_t now_ns = opal_common_timed_route_now_ns(route);

    if (shares_readings) {
        opal_common_timed.ended_ns = now_ns;
    }
    opal_common_timed_add(&route->totals->completed, 1);
    if (OPAL_UNLIKELY(UCS_OK != status)) {
        opal_common_timed_add(&route->totals->failed, 1);
    }
    ompi_hook_timed_offload_publish_end(
        record, is_published, TIMED_FLAG_COMPLETE | (UCS_OK == status ? 0 : TIMED_FLAG_FAILED),
        now_ns);
}

/* Comes just before the real call, whose table it returns. `id` is 0 but for an active message. */
static inline const uct_iface_ops_t *begin(post_t *post, uct_ep_h ep, timed_op_t op,
                                           timed_kind_t kind, uint8_t id, uint64_t bytes)
{
    const ompi_hook_timed_ucx_entry_t *entry = ompi_hook_timed_ucx_entry_of(ep);
    iface_t *iface = post->iface = entry->iface;

    post->route = NULL;
    post->id = id;
    if (OPAL_UNLIKELY(!ompi_hook_timed_ucx_is_recorded(id))) {
        return &iface->real;
    }
    post->route = ompi_hook_timed_ucx_route_of(iface);
    post->peer = iface->is_pml ? entry->peer : NULL;
    post->completion = NULL;
    post->lacks_completion = false;
    post->is_published = false;
    if (OPAL_UNLIKELY(!iface->is_pml)
        && TIMED_NO_RANK == atomic_load_explicit(&entry->target, memory_order_relaxed)
        && OMPI_HOOK_TIMED_UCX_WIREUP != id) {
        ompi_hook_timed_ucx_learn_target(ep);
    }
    const ompi_hook_timed_offload_posting_t posted = ompi_hook_timed_offload_posting(
        post->route, OMPI_HOOK_TIMED_UCX_EAGER_ONLY == id && !iface->is_tcp);

    post->shares_readings = posted.is_shared;
    post->record = record_for(post->route, iface->is_tcp, rank_of(entry, iface->is_pml), op, kind,
                              bytes, posted.ns);
    if (iface->is_tcp) {
        in_tcp.post = post;
    }
    return &iface->real;
}

/* The transport has taken a whole message in one fragment. */
static inline void accept_eager(const opal_common_timed_route_t *route, const iface_t *iface,
                                ompi_hook_timed_ucx_peer_t *peer, const void *header,
                                timed_record_t *record)
{
    ompi_hook_timed_ucx_describe_send(iface, peer, OMPI_HOOK_TIMED_UCX_EAGER_ONLY, header, record);
    count_sent(route, record);
}

/* The same for any fragment. */
static __attribute__((noinline)) void accept_fragment(post_t *post)
{
    timed_record_t *record = &post->record;
    const timed_record_fragment_t *fragment = &record->fragment;

    if (OPAL_LIKELY(0 != post->id)) {
        ompi_hook_timed_ucx_describe_send(post->iface, post->peer, post->id, post->header, record);
    } else if (TIMED_OP_PUT == fragment->op || TIMED_OP_GET == fragment->op) {
        ompi_hook_timed_ucx_tie_transfer(post->peer, post->remote_address, record);
    }
    if (TIMED_OP_GET == fragment->op) {
        opal_common_timed_add(&opal_common_timed.gets[record->route].fetched_bytes,
                              fragment->bytes);
    }
    count_sent(post->route, record);
}

/* Without stamps, all that shows a put, get or atomic to be using the rail is that it is open. */
static __attribute__((noinline)) void leave_open(post_t *post)
{
    completion_t *completion = post->completion;
    timed_record_t *record = &post->record;

    if (NULL != completion) {
        completion->route = post->route;
        completion->peer = record->peer;
        completion->is_transfer
            = post->route->counts_transfers && TIMED_OP_SEND != record->fragment.op;
    }
    post->iface->unfollowed += post->lacks_completion;
    const bool is_transfer = NULL != completion && completion->is_transfer;
    opal_common_timed_add(&post->route->totals->transfers, is_transfer);
    if (!post->is_published) {
        record->flags |= is_transfer ? TIMED_FLAG_BUSY_BEGIN : 0;
        ompi_hook_timed_offload_publish(record);
    } else if (is_transfer) {
        opal_common_timed_publish_busy(record->route, TIMED_FLAG_BUSY_BEGIN, record->time_ns);
    }
}

/* Comes just after the real call. An operation that the transport refuses has no record. */
static inline ucs_status_t end(post_t *post, ucs_status_t status)
{
    if (OPAL_UNLIKELY(NULL == post->route)) {
        return status;
    }
    if (post->iface->is_tcp) {
        in_tcp.post = NULL;
    }
    if (UCS_INPROGRESS != status && NULL != post->completion) {
        spare(post->completion);
    }
    if (!post->is_published) {
        if (OPAL_UNLIKELY(UCS_ERR_NO_RESOURCE == status)) {
            return status;
        }
        accept_fragment(post);
    }
    if (UCS_INPROGRESS == status) {
        leave_open(post);
    } else {
        complete_at_once(post->route, &post->record, status, post->is_published,
                         post->shares_readings);
    }
    return status;
}

/* The same for a call that returns the bytes that it packed. */
static inline ssize_t end_packed(post_t *post, ssize_t packed)
{
    end(post, packed < 0 ? (ucs_status_t) packed : UCS_OK);
    return packed;
}

/* Keeps what these bytes, at this offset in an active message, have of its header. */
static inline void keep_header(post_t *post, size_t offset, const void *data, size_t bytes)
{
    const size_t wanted = ompi_hook_timed_ucx_header_bytes(post->id);

    if (offset < wanted && 0 != bytes) {
        memcpy(post->header + offset, data, bytes < wanted - offset ? bytes : wanted - offset);
    }
}

static size_t pack(void *destination, void *argument)
{
    post_t *post = argument;
    const size_t bytes = post->pack(destination, post->pack_argument);

    post->record.fragment.bytes = bytes;
    keep_header(post, 0, destination, bytes);
    return bytes;
}

static uint64_t bytes_of(const uct_iov_t *pieces, size_t count)
{
    uint64_t bytes = 0;

    for (size_t i = 0; i < count; i++) {
        bytes += pieces[i].count * pieces[i].length;
    }
    return bytes;
}

#define BEGIN_AM(post, ep, id, bytes) begin(post, ep, TIMED_OP_SEND, TIMED_KIND_OTHER, id, bytes)

static __attribute__((noinline)) ucs_status_t any_am_short(uct_ep_h ep, uint8_t id, uint64_t header,
                                                           const void *payload, unsigned bytes)
{
    post_t post;
    const uct_iface_ops_t *real = BEGIN_AM(&post, ep, id, sizeof(header) + bytes);

    memcpy(post.header, &header, sizeof(header));
    keep_header(&post, sizeof(header), payload, bytes);
    return end(&post, real->ep_am_short(ep, id, header, payload, bytes));
}

static OPAL_COMMON_TIMED_HOT ucs_status_t am_short_tcp(uct_ep_h ep, uint8_t id, uint64_t header,
                                                       const void *payload, unsigned bytes)
{
    if (OPAL_UNLIKELY(OMPI_HOOK_TIMED_UCX_EAGER_ONLY != id)) {
        return any_am_short(ep, id, header, payload, bytes);
    }
    post_t post;
    const uct_iface_ops_t *real = BEGIN_AM(&post, ep, id, sizeof(header) + bytes);

    memcpy(post.header, &header, sizeof(header));
    return end(&post, real->ep_am_short(ep, id, header, payload, bytes));
}

/* Has a send call stand for its only fragment, which shares its instants. */
static inline bool fold(const opal_common_timed_route_t *route, const timed_record_t *record)
{
    timed_record_t *call = &ompi_hook_timed_call_current()->record;

    if (OPAL_UNLIKELY(0 == record->fragment.comm || record->fragment.comm != call->call.comm
                      || record->fragment.seq != call->call.seq || record->peer != call->peer
                      || record->fragment.bytes
                             != (uint64_t) call->call.bytes + TIMED_TAG_WORD_BYTES)) {
        return false;
    }
    opal_common_timed.ended_ns = opal_common_timed_route_now_ns(route);
    opal_common_timed_add(&route->totals->completed, 1);
    call->head |= timed_record_head(0, route->index | TIMED_FOLDED_WIRE_POSTED,
                                    TIMED_CALL_HAS_FRAGMENT, 0);
    return true;
}

/* Ends a small message that the transport has taken. */
static inline ucs_status_t end_eager(const ompi_hook_timed_ucx_entry_t *entry,
                                     const opal_common_timed_route_t *route, uint64_t header,
                                     unsigned bytes, ompi_hook_timed_offload_posting_t posted,
                                     ucs_status_t status)
{
    timed_record_t record = record_for(route, false, rank_of(entry, true), TIMED_OP_SEND,
                                       TIMED_KIND_MATCH, sizeof(header) + bytes, posted.ns);

    accept_eager(route, entry->iface, entry->peer, &header, &record);
    if (!posted.is_shared || UCS_OK != status || !fold(route, &record)) {
        complete_at_once(route, &record, status, false, posted.is_shared);
    }
    return status;
}

static __attribute__((noinline, cold)) ucs_status_t
fail_eager(const ompi_hook_timed_ucx_entry_t *entry, uint64_t header, unsigned bytes,
           ompi_hook_timed_offload_posting_t posted, ucs_status_t status)
{
    return UCS_ERR_NO_RESOURCE == status
               ? status
               : end_eager(entry, ompi_hook_timed_ucx_route_of(entry->iface), header, bytes, posted,
                           status);
}

/* A small message that takes no socket waits for nothing of ours but one reading of the clock. */
static OPAL_COMMON_TIMED_HOT ucs_status_t am_short(uct_ep_h ep, uint8_t id, uint64_t header,
                                                   const void *payload, unsigned bytes)
{
    const ompi_hook_timed_ucx_entry_t *entry = ompi_hook_timed_ucx_entry_of(ep);
    iface_t *iface = entry->iface;

    if (OPAL_UNLIKELY(OMPI_HOOK_TIMED_UCX_EAGER_ONLY != id || !iface->is_pml
                      || !ompi_hook_timed_ucx_is_observing())) {
        return any_am_short(ep, id, header, payload, bytes);
    }
    const opal_common_timed_route_t *route = ompi_hook_timed_ucx_route_of(iface);
    const ompi_hook_timed_offload_posting_t posted = ompi_hook_timed_offload_posting(route, true);
    const ucs_status_t status = iface->real.ep_am_short(ep, id, header, payload, bytes);

    return OPAL_LIKELY(UCS_OK == status) ? end_eager(entry, route, header, bytes, posted, UCS_OK)
                                         : fail_eager(entry, header, bytes, posted, status);
}

static ucs_status_t am_short_iov(uct_ep_h ep, uint8_t id, const uct_iov_t *pieces, size_t count)
{
    post_t post;
    const uct_iface_ops_t *real = BEGIN_AM(&post, ep, id, bytes_of(pieces, count));

    for (size_t i = 0, offset = 0; i < count; offset += pieces[i++].length) {
        keep_header(&post, offset, pieces[i].buffer, pieces[i].length);
    }
    return end(&post, real->ep_am_short_iov(ep, id, pieces, count));
}

static OPAL_COMMON_TIMED_HOT ssize_t am_bcopy(uct_ep_h ep, uint8_t id, uct_pack_callback_t packer,
                                              void *argument, unsigned flags)
{
    post_t post;
    const uct_iface_ops_t *real = BEGIN_AM(&post, ep, id, 0);

    post.pack = packer;
    post.pack_argument = argument;
    return end_packed(&post, real->ep_am_bcopy(ep, id, pack, &post, flags));
}

static ucs_status_t am_zcopy(uct_ep_h ep, uint8_t id, const void *header, unsigned header_bytes,
                             const uct_iov_t *pieces, size_t count, unsigned flags,
                             uct_completion_t *completion)
{
    post_t post;
    const uct_iface_ops_t *real = BEGIN_AM(&post, ep, id, header_bytes + bytes_of(pieces, count));

    keep_header(&post, 0, header, header_bytes);
    return end(&post, real->ep_am_zcopy(ep, id, header, header_bytes, pieces, count, flags,
                                        stand_in(&post, completion)));
}

static const uct_iface_ops_t *begin_transfer(post_t *post, uct_ep_h ep, timed_op_t op,
                                             uint64_t bytes, uint64_t remote_address)
{
    static const uint8_t kinds[] = {[TIMED_OP_PUT] = TIMED_KIND_PUT,
                                    [TIMED_OP_GET] = TIMED_KIND_GET,
                                    [TIMED_OP_ATOMIC] = TIMED_KIND_ATOMIC};

    post->remote_address = remote_address;
    return begin(post, ep, op, kinds[op], 0, bytes);
}

static ucs_status_t put_short(uct_ep_h ep, const void *buffer, unsigned bytes, uint64_t address,
                              uct_rkey_t key)
{
    post_t post;
    const uct_iface_ops_t *real = begin_transfer(&post, ep, TIMED_OP_PUT, bytes, address);

    return end(&post, real->ep_put_short(ep, buffer, bytes, address, key));
}

static ssize_t put_bcopy(uct_ep_h ep, uct_pack_callback_t packer, void *argument, uint64_t address,
                         uct_rkey_t key)
{
    post_t post;
    const uct_iface_ops_t *real = begin_transfer(&post, ep, TIMED_OP_PUT, 0, address);

    post.pack = packer;
    post.pack_argument = argument;
    return end_packed(&post, real->ep_put_bcopy(ep, pack, &post, address, key));
}

static ucs_status_t put_zcopy(uct_ep_h ep, const uct_iov_t *pieces, size_t count, uint64_t address,
                              uct_rkey_t key, uct_completion_t *completion)
{
    post_t post;
    const uct_iface_ops_t *real
        = begin_transfer(&post, ep, TIMED_OP_PUT, bytes_of(pieces, count), address);

    return end(&post,
               real->ep_put_zcopy(ep, pieces, count, address, key, stand_in(&post, completion)));
}

static ucs_status_t get_short(uct_ep_h ep, void *buffer, unsigned bytes, uint64_t address,
                              uct_rkey_t key)
{
    post_t post;
    const uct_iface_ops_t *real = begin_transfer(&post, ep, TIMED_OP_GET, bytes, address);

    return end(&post, real->ep_get_short(ep, buffer, bytes, address, key));
}

static ucs_status_t get_bcopy(uct_ep_h ep, uct_unpack_callback_t unpacker, void *argument,
                              size_t bytes, uint64_t address, uct_rkey_t key,
                              uct_completion_t *completion)
{
    post_t post;
    const uct_iface_ops_t *real = begin_transfer(&post, ep, TIMED_OP_GET, bytes, address);

    return end(&post, real->ep_get_bcopy(ep, unpacker, argument, bytes, address, key,
                                         stand_in(&post, completion)));
}

static ucs_status_t get_zcopy(uct_ep_h ep, const uct_iov_t *pieces, size_t count, uint64_t address,
                              uct_rkey_t key, uct_completion_t *completion)
{
    post_t post;
    const uct_iface_ops_t *real
        = begin_transfer(&post, ep, TIMED_OP_GET, bytes_of(pieces, count), address);

    return end(&post,
               real->ep_get_zcopy(ep, pieces, count, address, key, stand_in(&post, completion)));
}

#define DEFINE_ATOMICS(bits)                                                                       \
    static ucs_status_t atomic_cswap##bits(uct_ep_h ep, uint##bits##_t compare,                    \
                                           uint##bits##_t swap, uint64_t address, uct_rkey_t key,  \
                                           uint##bits##_t *result, uct_completion_t *completion)   \
    {                                                                                              \
        post_t post;                                                                               \
        const uct_iface_ops_t *real                                                                \
            = begin_transfer(&post, ep, TIMED_OP_ATOMIC, sizeof(swap), address);                   \
        return end(&post, real->ep_atomic_cswap##bits(ep, compare, swap, address, key, result,     \
                                                      stand_in(&post, completion)));               \
    }                                                                                              \
    static ucs_status_t atomic##bits##_post(uct_ep_h ep, unsigned code, uint##bits##_t value,      \
                                            uint64_t address, uct_rkey_t key)                      \
    {                                                                                              \
        post_t post;                                                                               \
        const uct_iface_ops_t *real                                                                \
            = begin_transfer(&post, ep, TIMED_OP_ATOMIC, sizeof(value), address);                  \
        return end(&post, real->ep_atomic##bits##_post(ep, code, value, address, key));            \
    }                                                                                              \
    static ucs_status_t atomic##bits##_fetch(uct_ep_h ep, unsigned code, uint##bits##_t value,     \
                                             uint##bits##_t *result, uint64_t address,             \
                                             uct_rkey_t key, uct_completion_t *completion)         \
    {                                                                                              \
        post_t post;                                                                               \
        const uct_iface_ops_t *real                                                                \
            = begin_transfer(&post, ep, TIMED_OP_ATOMIC, sizeof(value), address);                  \
        return end(&post, real->ep_atomic##bits##_fetch(ep, code, value, result, address, key,     \
                                                        stand_in(&post, completion)));             \
    }
DEFINE_ATOMICS(32)
DEFINE_ATOMICS(64)

/* Where the device matches tags, messages arrive and are fetched out of our sight. */
static const uct_iface_ops_t *begin_tagged(post_t *post, uct_ep_h ep, timed_kind_t kind,
                                           uint64_t bytes)
{
    const uct_iface_ops_t *real = begin(post, ep, TIMED_OP_SEND, kind, 0, bytes);

    post->record.fragment.class_ = TIMED_KIND_MATCH == kind;
    if (post->iface->is_pml) {
        ompi_hook_timed_ucx_stop_tying("the device matches tags");
    }
    return real;
}

static ucs_status_t tag_eager_short(uct_ep_h ep, uct_tag_t tag, const void *data, size_t bytes)
{
    post_t post;
    const uct_iface_ops_t *real = begin_tagged(&post, ep, TIMED_KIND_MATCH, bytes);

    return end(&post, real->ep_tag_eager_short(ep, tag, data, bytes));
}

static ssize_t tag_eager_bcopy(uct_ep_h ep, uct_tag_t tag, uint64_t immediate,
                               uct_pack_callback_t packer, void *argument, unsigned flags)
{
    post_t post;
    const uct_iface_ops_t *real = begin_tagged(&post, ep, TIMED_KIND_MATCH, 0);

    post.pack = packer;
    post.pack_argument = argument;
    return end_packed(&post, real->ep_tag_eager_bcopy(ep, tag, immediate, pack, &post, flags));
}

static ucs_status_t tag_eager_zcopy(uct_ep_h ep, uct_tag_t tag, uint64_t immediate,
                                    const uct_iov_t *pieces, size_t count, unsigned flags,
                                    uct_completion_t *completion)
{
    post_t post;
    const uct_iface_ops_t *real
        = begin_tagged(&post, ep, TIMED_KIND_MATCH, bytes_of(pieces, count));

    return end(&post, real->ep_tag_eager_zcopy(ep, tag, immediate, pieces, count, flags,
                                               stand_in(&post, completion)));
}

/* The fragment is the offer. Its completion is the whole message's, and may never come. */
static ucs_status_ptr_t tag_rndv_zcopy(uct_ep_h ep, uct_tag_t tag, const void *header,
                                       unsigned header_bytes, const uct_iov_t *pieces, size_t count,
                                       unsigned flags, uct_completion_t *completion)
{
    post_t post;
    const uct_iface_ops_t *real = begin_tagged(&post, ep, TIMED_KIND_RGET, header_bytes);
    void *operation
        = real->ep_tag_rndv_zcopy(ep, tag, header, header_bytes, pieces, count, flags, completion);

    /* NOLINTNEXTLINE(performance-no-int-to-ptr): UCX gives errors as pointers. */
    end(&post, UCS_PTR_IS_ERR(operation) ? UCS_PTR_STATUS(operation) : UCS_OK);
    return operation;
}

static ucs_status_t tag_rndv_request(uct_ep_h ep, uct_tag_t tag, const void *header,
                                     unsigned header_bytes, unsigned flags)
{
    post_t post;
    const uct_iface_ops_t *real = begin_tagged(&post, ep, TIMED_KIND_RNDV, header_bytes);

    return end(&post, real->ep_tag_rndv_request(ep, tag, header, header_bytes, flags));
}

static unsigned progress_tcp(uct_iface_h handle)
{
    const iface_t *iface = ompi_hook_timed_ucx_entry_of_iface(handle)->iface;
    const bool was_in_progress = in_tcp.is_in_progress;

    in_tcp.is_in_progress = true;
    const unsigned events = iface->real.iface_progress(handle);
    in_tcp.is_in_progress = was_in_progress;
    ompi_hook_timed_ucx_socket_read = NULL;
    return events;
}

static bool is_in_tcp(void)
{
    return NULL != in_tcp.post || in_tcp.is_in_progress;
}

/*
 * tcp refuses an operation while its socket has one unwritten. So the first write inside the call
 * is the whole fragment, and now is when to record it: a stamp could come at once.
 */
static OPAL_COMMON_TIMED_HOT void before_write(opal_common_timed_tapped_t *tapped,
                                               const struct iovec *pieces, int count, size_t bytes)
{
    post_t *post = in_tcp.post;

    (void) pieces;
    (void) count;
    if (NULL != post) {
        in_tcp.post = NULL;
        post->route = tapped->socket.route;
        opal_common_timed_tap_place(tapped, &post->record, tapped->written + bytes);
        if (OPAL_LIKELY(OMPI_HOOK_TIMED_UCX_EAGER_ONLY == post->id)) {
            accept_eager(post->route, post->iface, post->peer, post->header, &post->record);
        } else {
            accept_fragment(post);
        }
        if (opal_common_timed.recording) {
            opal_common_timed_publish_inline(&post->record);
        }
        post->is_published = true;
    }
}

const opal_common_timed_tap_t ompi_hook_timed_ucx_tap = {
    .btl = "ucx:tcp",
    .is_ours = is_in_tcp,
    .before_write = before_write,
    .after_read = ompi_hook_timed_ucx_after_read,
};

void ompi_hook_timed_ucx_ops_wrap(const iface_t *iface, uct_iface_ops_t *ops)
{
#define WRAP(name) ops->ep_##name = NULL == ops->ep_##name ? NULL : name
    WRAP(am_short);
    WRAP(am_bcopy);
    WRAP(am_zcopy);
    WRAP(put_short);
    WRAP(put_bcopy);
    WRAP(put_zcopy);
    WRAP(get_short);
    WRAP(get_bcopy);
    WRAP(get_zcopy);
    WRAP(atomic_cswap32);
    WRAP(atomic_cswap64);
    WRAP(atomic32_post);
    WRAP(atomic64_post);
    WRAP(atomic32_fetch);
    WRAP(atomic64_fetch);
    WRAP(tag_eager_short);
    WRAP(tag_eager_bcopy);
    WRAP(tag_eager_zcopy);
    WRAP(tag_rndv_zcopy);
    WRAP(tag_rndv_request);
    /* ugni's calls am_short through the table. */
    if (0 != strncmp("ugni", iface->transport, strlen("ugni"))) {
        WRAP(am_short_iov);
    }
    if (iface->is_tcp) {
        ops->ep_am_short = NULL == ops->ep_am_short ? NULL : am_short_tcp;
        ops->iface_progress = progress_tcp;
    }
}
