/*
 * Reads the headers of UCP's active messages, which UCX does not install, and ties fragments to
 * their messages. It never reads past a header.
 *
 * UCP keeps the order of the messages to a peer. So the nth first fragment of a communicator and
 * peer is that of the nth send. Later fragments name a request or the peer's memory.
 */
#include "ompi_config.h"

#include "ompi/mca/hook/timed/pml/offload.h"
#include "ompi/mca/hook/timed/pml/ucx_uct.h"

typedef ompi_hook_timed_ucx_peer_t peer_t;

enum {
    EAGER_ONLY = OMPI_HOOK_TIMED_UCX_EAGER_ONLY,
    EAGER_FIRST,
    EAGER_MIDDLE,
    SYNC_ONLY = 6,
    SYNC_FIRST,
    SYNC_ACK,
    RTS,
    ATS,
    RTR,
    RNDV_DATA,
    OFFLOAD_SYNC_ACK = 14,
    STREAM_DATA,
    ATP,
    PUT,
    GET_REQUEST,
    GET_REPLY,
    ATOMIC_REQUEST,
    ATOMIC_REPLY,
    COMPLETION,
    FIRST_OF_USER,
};

enum {
    /* The PML's tag word is the tag, the sender's rank and the communicator's index. */
    INDEX_BITS = 20,
    RANK_BITS = 20,

    RTS_ADDRESS_AT = 24,
    RTS_SIZE_AT = 32,
    RTR_REQUEST_AT = 8,
    RTR_ADDRESS_AT = 16,
    RTR_SIZE_AT = 24,
    ATP_SIZE_AT = 9,

    TOKENS = 4096,
    TOKENS_OF_SET = 8,
    RANGES = 2048,
    MOST_RANGES_OF_PEER = 256,
};

/* What an id in a header stands for. Each end has its own view of the other's. */
typedef enum {
    NO_ID,
    SEND_REQUEST,
    RECV_REQUEST,
    EAGER_MESSAGE,
} space_t;

typedef struct {
    uint8_t kind;
    uint8_t class_;
    uint8_t bytes;
    bool begins;         /* Its first word is the tag word. */
    bool is_reply;       /* It goes from the message's receiver to its sender. */
    uint8_t names;       /* What its first word is, if that ties it. */
    uint8_t request_at;  /* Where a first fragment has its send request, or 0. */
    uint8_t eager_id_at; /* ... and the id that its later pieces have. */
} layout_t;

#define DATA TIMED_CLASS_DATA
#define CONTROL TIMED_CLASS_CONTROL

static const layout_t layouts[UCT_AM_ID_MAX] = {
    [EAGER_ONLY] = {TIMED_KIND_MATCH, DATA, 8, .begins = true},
    [EAGER_FIRST] = {TIMED_KIND_MATCH, DATA, 24, .begins = true, .eager_id_at = 16},
    [EAGER_MIDDLE] = {TIMED_KIND_FRAG, DATA, 16, .names = EAGER_MESSAGE},
    [SYNC_ONLY] = {TIMED_KIND_RNDV, DATA, 24, .begins = true, .request_at = 16},
    [SYNC_FIRST] = {TIMED_KIND_RNDV, DATA, 40, .begins = true, .request_at = 32, .eager_id_at = 16},
    [SYNC_ACK] = {TIMED_KIND_ACK, CONTROL, 8, .is_reply = true, .names = SEND_REQUEST},
    [RTS] = {TIMED_KIND_RNDV, CONTROL, 40, .begins = true, .request_at = 16},
    [ATS] = {TIMED_KIND_FIN, CONTROL, 8, .is_reply = true, .names = SEND_REQUEST},
    [RTR] = {TIMED_KIND_ACK, CONTROL, 32, .is_reply = true, .names = SEND_REQUEST},
    [RNDV_DATA] = {TIMED_KIND_FRAG, DATA, 16, .names = RECV_REQUEST},
    [OFFLOAD_SYNC_ACK] = {TIMED_KIND_ACK, CONTROL},
    [STREAM_DATA] = {TIMED_KIND_OTHER, DATA},
    [ATP] = {TIMED_KIND_FIN, CONTROL, 8, .names = RECV_REQUEST},
    [PUT] = {TIMED_KIND_RDMA, DATA},
    [GET_REQUEST] = {TIMED_KIND_RDMA, CONTROL},
    [GET_REPLY] = {TIMED_KIND_RDMA, DATA},
    [ATOMIC_REQUEST] = {TIMED_KIND_ATOMIC, DATA},
    [ATOMIC_REPLY] = {TIMED_KIND_ATOMIC, DATA},
    [COMPLETION] = {TIMED_KIND_RDMA, CONTROL},
    [FIRST_OF_USER... UCT_AM_ID_MAX - 1] = {TIMED_KIND_OTHER, DATA},
};

typedef struct {
    uint32_t comm; /* 0 if we do not know the message. */
    uint32_t seq;
} message_t;

/*
 * UCP reuses its ids, so each new use takes the token over, even for a message that we do not know.
 * A set has its newest first. One that is pushed out only leaves its later fragments untied.
 */
typedef struct {
    uint64_t id;
    peer_t *peer; /* NULL if we do not know it. */
    message_t message;
    uint8_t space; /* NO_ID in an empty slot. */
    bool is_ours;
} token_t;

/* Memory that a peer has offered for us to get, or has asked us to put a message in. */
typedef struct ompi_hook_timed_ucx_range {
    struct ompi_hook_timed_ucx_range *next;
    uint64_t id; /* Of the peer's request. */
    uint64_t address;
    uint64_t bytes;
    message_t message;
    uint8_t op;
} range_t;

/* All of it belongs to the PML's worker. */
static struct {
    bool has_stopped;
    bool has_warned;
    const range_t *handled; /* That of the arrival which UCP is handling. */
    range_t *spare_ranges;
    size_t ranges_used;
    token_t tokens[TOKENS];
    range_t ranges[RANGES];
} ties;

size_t ompi_hook_timed_ucx_header_bytes(uint8_t id)
{
    return id < UCT_AM_ID_MAX ? layouts[id].bytes : 0;
}

/* Fields may be unaligned. */
static inline uint64_t field(const char *header, size_t at)
{
    uint64_t value;
    memcpy(&value, header + at, sizeof(value));
    return value;
}

static __attribute__((noinline)) void warn_of_untied(const char *why)
{
    if (!ties.has_warned && ompi_hook_timed_pml_is_expected()) {
        opal_common_timed_warn("Some of this rank's fragments will have no message, as %s.", why);
    }
    ties.has_warned = true;
}

static token_t *set_of(space_t space, bool is_ours, uint64_t id)
{
    const uint64_t hash = timed_hash(timed_hash(id) + 2 * (uint64_t) space + is_ours) >> 32;

    return &ties.tokens[hash % (TOKENS / TOKENS_OF_SET) * TOKENS_OF_SET];
}

static bool is_token(const token_t *token, space_t space, bool is_ours, uint64_t id)
{
    return id == token->id && space == token->space && is_ours == token->is_ours;
}

/* Returns the id's slot, or else the first empty one, or else the oldest. */
static token_t *slot_in(token_t *set, space_t space, bool is_ours, uint64_t id)
{
    token_t *slot = set;

    while (slot < set + TOKENS_OF_SET - 1 && NO_ID != slot->space
           && !is_token(slot, space, is_ours, id)) {
        slot++;
    }
    return slot;
}

static void bind_token(space_t space, bool is_ours, uint64_t id, peer_t *peer, message_t message)
{
    token_t *set = set_of(space, is_ours, id);

    memmove(set + 1, set, (size_t) (slot_in(set, space, is_ours, id) - set) * sizeof(*set));
    *set = (token_t){id, peer, message, space, is_ours};
}

static const token_t *find_token(space_t space, bool is_ours, uint64_t id)
{
    const token_t *token = slot_in(set_of(space, is_ours, id), space, is_ours, id);

    if (is_token(token, space, is_ours, id)) {
        return NULL == token->peer ? NULL : token;
    }
    if (NO_ID != token->space) {
        warn_of_untied("too many messages of several fragments were open at once");
    }
    return NULL;
}

static void remove_range(peer_t *peer, range_t **link)
{
    range_t *range = *link;

    *link = range->next;
    range->next = ties.spare_ranges;
    ties.spare_ranges = range;
    peer->range_count--;
    if (ties.handled == range) {
        ties.handled = NULL;
    }
}

/* Returns the link to the request's range, or the list's end. */
static range_t **find_range(peer_t *peer, uint64_t id)
{
    range_t **link = &peer->ranges;

    while (NULL != *link && id != (*link)->id) {
        link = &(*link)->next;
    }
    return link;
}

static void end_range(peer_t *peer, uint64_t id)
{
    range_t **link = NULL == peer ? NULL : find_range(peer, id);

    if (NULL != link && NULL != *link) {
        remove_range(peer, link);
    }
}

static void add_range(peer_t *peer, range_t wanted)
{
    static range_t unlisted;

    if (NULL == peer || 0 == wanted.address) {
        return;
    }
    end_range(peer, wanted.id);
    peer->is_crowded = peer->is_crowded || MOST_RANGES_OF_PEER == peer->range_count
                       || (NULL == ties.spare_ranges && RANGES == ties.ranges_used);
    range_t *range = &unlisted;
    if (!peer->is_crowded) {
        range = NULL != ties.spare_ranges ? ties.spare_ranges : &ties.ranges[ties.ranges_used++];
        ties.spare_ranges = range == ties.spare_ranges ? range->next : ties.spare_ranges;
        *find_range(peer, wanted.id) = range;
        peer->range_count++;
    }
    *range = wanted;
    ties.handled = range;
}

static void set_message(timed_record_t *record, message_t message, bool is_reply)
{
    record->fragment.comm = message.comm;
    record->fragment.seq = message.seq;
    record->flags |= is_reply ? TIMED_FLAG_REPLY : 0;
    if (OPAL_UNLIKELY(opal_common_timed.threaded)
        && is_reply != (TIMED_OP_RECV == record->fragment.op)) {
        record->flags |= TIMED_FLAG_UNORDERED;
    }
}

static message_t message_of(const timed_record_t *record)
{
    return (message_t){record->fragment.comm, record->fragment.seq};
}

static bool contains(const range_t *range, uint64_t address, const timed_record_t *record)
{
    return record->fragment.op == range->op && address - range->address < range->bytes
           && record->fragment.bytes <= range->bytes - (address - range->address);
}

/* One buffer may be in several messages at once. Only the arrival that caused it then tells. */
void ompi_hook_timed_ucx_tie_transfer(peer_t *peer, uint64_t address, timed_record_t *record)
{
    const range_t *found = ties.handled;

    if (NULL == peer || ties.has_stopped) {
        return;
    }
    if (NULL == found || !contains(found, address, record)) {
        found = NULL;
        if (peer->is_crowded) {
            warn_of_untied("too many rendezvous have been open at once");
        }
        for (const range_t *range = peer->is_crowded ? NULL : peer->ranges; NULL != range;
             range = range->next) {
            if (contains(range, address, record)) {
                if (NULL != found) {
                    return;
                }
                found = range;
            }
        }
    }
    if (NULL != found) {
        set_message(record, found->message, TIMED_OP_GET == record->fragment.op);
    }
}

void ompi_hook_timed_ucx_arrival_is_handled(void)
{
    ties.handled = NULL;
}

static inline ompi_hook_timed_comm_t *comm_of(uint64_t word)
{
    return ompi_hook_timed_comm_at(word & ((1U << INDEX_BITS) - 1));
}

/*
 * Sends from several threads may reach UCP in another order than they were counted in, and one
 * that failed never does. Then only a send that has been counted just as its fragment is certain.
 */
static __attribute__((noinline)) bool is_own_send(const ompi_hook_timed_comm_t *comm, int32_t rank,
                                                  int32_t tag, timed_tally_t begun)
{
    const ompi_hook_timed_call_t *call = ompi_hook_timed_call_current();

    return NULL != call && call->is_send && comm == call->comm && rank == call->rank
           && tag == call->record.call.tag && (uint32_t) begun == call->record.call.seq
           && (uint32_t) (begun >> 32) == call->record.call.tag_sum;
}

static inline void number_send(peer_t *peer, uint64_t word, timed_record_t *record)
{
    ompi_hook_timed_comm_t *comm = comm_of(word);
    const int32_t rank
        = NULL == comm ? TIMED_NO_RANK : ompi_hook_timed_comm_rank(comm, record->peer);
    const int32_t tag = (int32_t) ((int64_t) word >> (INDEX_BITS + RANK_BITS));

    /* No member has TIMED_NO_RANK. */
    if (OPAL_UNLIKELY(TIMED_NO_RANK == rank || peer->is_miscounted)) {
        if (TIMED_NO_RANK == record->peer) {
            *(NULL == peer ? &ties.has_stopped : &peer->is_miscounted) = true;
            warn_of_untied("a message went to a peer whose rank was not known");
        }
        return;
    }
    ompi_hook_timed_offload_tallies_t *tallies = ompi_hook_timed_offload_tallies(comm, rank);
    /* Only with threads can the sum still agree with a call's once order is lost. */
    tallies->begun += OPAL_UNLIKELY(opal_common_timed.threaded) ? timed_tally_step(tag) : 1;
    if (OPAL_LIKELY(ompi_hook_timed_offload_is_in_order(tallies))
        || is_own_send(comm, rank, tag, tallies->begun)) {
        set_message(record, (message_t){comm->id, (uint32_t) tallies->begun}, false);
    }
    OPAL_COMMON_TIMED_HAND_OVER(comm);
}

static __attribute__((noinline)) void bind_first(const layout_t *layout, const char *header,
                                                 bool is_ours, peer_t *peer, message_t message)
{
    if (0 != layout->eager_id_at) {
        bind_token(EAGER_MESSAGE, is_ours, field(header, layout->eager_id_at), peer, message);
    }
    if (0 != layout->request_at) {
        bind_token(SEND_REQUEST, is_ours, field(header, layout->request_at), peer, message);
    }
}

static __attribute__((noinline)) void tie_later_send(peer_t *peer, uint8_t id, const char *header,
                                                     timed_record_t *record)
{
    const layout_t *layout = &layouts[id];
    const token_t *token = find_token(layout->names, EAGER_MIDDLE == id, field(header, 0));

    if (NULL != token && peer == token->peer) {
        set_message(record, token->message, layout->is_reply);
    }
    if (RTR == id) {
        bind_token(RECV_REQUEST, true, field(header, RTR_REQUEST_AT), peer, message_of(record));
    }
    if (EAGER_MIDDLE != id && SYNC_ACK != id) {
        end_range(peer, field(header, 0));
    }
}

/* Returns whether there is a header of the PML's to tie it by. */
static inline bool describe(const ompi_hook_timed_ucx_iface_t *iface, uint8_t id,
                            timed_record_t *record)
{
    timed_record_fragment_t *fragment = &record->fragment;
    const layout_t *layout = &layouts[id % UCT_AM_ID_MAX];

    fragment->kind = layout->kind;
    fragment->class_ = layout->class_;
    fragment->header_bytes = DATA == layout->class_ ? layout->bytes : (uint32_t) fragment->bytes;
    return iface->is_pml && opal_common_timed.recording && 0 != layout->bytes
           && fragment->bytes >= layout->bytes && !ties.has_stopped;
}

void ompi_hook_timed_ucx_describe_send(const ompi_hook_timed_ucx_iface_t *iface, peer_t *peer,
                                       uint8_t id, const char *header, timed_record_t *record)
{
    if (OPAL_UNLIKELY(RTS == id) && !iface->is_tcp && record->fragment.bytes >= layouts[RTS].bytes
        && 0 != field(header, RTS_ADDRESS_AT)) {
        opal_common_timed_add(&opal_common_timed.gets[record->route].offered_bytes,
                              field(header, RTS_SIZE_AT));
    }
    if (!describe(iface, id, record)) {
        return;
    }
    if (OPAL_UNLIKELY(!layouts[id].begins)) {
        tie_later_send(peer, id, header, record);
        return;
    }
    number_send(peer, field(header, 0), record);
    if (OPAL_UNLIKELY(EAGER_ONLY != id)) {
        bind_first(&layouts[id], header, true, peer, message_of(record));
    }
}

static __attribute__((noinline)) void tie_later_arrival(uint8_t id, const char *header,
                                                        timed_record_t *record)
{
    const layout_t *layout = &layouts[id];
    const token_t *token = find_token(layout->names, EAGER_MIDDLE != id, field(header, 0));
    peer_t *peer = NULL == token ? NULL : token->peer;

    if (NULL != token) {
        record->peer = atomic_load_explicit(&peer->rank, memory_order_relaxed);
        set_message(record, token->message, layout->is_reply);
    }
    if (RTR == id) {
        bind_token(RECV_REQUEST, false, field(header, RTR_REQUEST_AT), peer, message_of(record));
        add_range(peer, (range_t){.id = field(header, RTR_REQUEST_AT),
                                  .address = field(header, RTR_ADDRESS_AT),
                                  .bytes = field(header, RTR_SIZE_AT),
                                  .message = message_of(record),
                                  .op = TIMED_OP_PUT});
    }
}

static __attribute__((noinline)) void bind_arrival(uint8_t id, const char *header, peer_t *peer,
                                                   message_t message)
{
    bind_first(&layouts[id], header, false, peer, message);
    if (RTS == id) {
        add_range(peer, (range_t){.id = field(header, layouts[RTS].request_at),
                                  .address = field(header, RTS_ADDRESS_AT),
                                  .bytes = field(header, RTS_SIZE_AT),
                                  .message = message,
                                  .op = TIMED_OP_GET});
    }
}

void ompi_hook_timed_ucx_describe_arrival(const ompi_hook_timed_ucx_iface_t *iface, uint8_t id,
                                          const char *header, timed_record_t *record)
{
    /* Only this shows the target that a device has put bytes. On tcp we see them read. */
    if (OPAL_UNLIKELY(ATP == id) && !iface->is_tcp
        && record->fragment.bytes >= ATP_SIZE_AT + sizeof(uint64_t)) {
        opal_common_timed_add(
            &opal_common_timed.ring.page->routes[record->route].totals.put_requested_bytes,
            field(header, ATP_SIZE_AT));
    }
    if (!describe(iface, id, record)) {
        return;
    }
    if (OPAL_UNLIKELY(!layouts[id].begins)) {
        tie_later_arrival(id, header, record);
        return;
    }
    const uint64_t word = field(header, 0);
    ompi_hook_timed_comm_t *comm = comm_of(word);
    const int32_t rank = (int32_t) (word >> INDEX_BITS & ((1U << RANK_BITS) - 1));
    const bool is_member = NULL != comm && rank < comm->size;

    if (OPAL_LIKELY(is_member)) {
        record->peer = ompi_hook_timed_world_rank(comm, rank);
        set_message(record,
                    (message_t){comm->id, ++ompi_hook_timed_offload_tallies(comm, rank)->arrived},
                    false);
    }
    if (OPAL_UNLIKELY(EAGER_ONLY != id)) {
        bind_arrival(id, header, is_member ? ompi_hook_timed_ucx_peer_of(comm, rank) : NULL,
                     message_of(record));
    }
    OPAL_COMMON_TIMED_HAND_OVER(comm);
}

void ompi_hook_timed_ucx_stop_tying(const char *why)
{
    ties.has_stopped = true;
    warn_of_untied(why);
}

void ompi_hook_timed_ucx_header_close(void)
{
    memset(&ties, 0, offsetof(__typeof__(ties), ranges));
}
