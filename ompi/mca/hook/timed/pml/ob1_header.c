/*
 * Reads the headers of ob1, which Open MPI does not install.
 * It never reads past a header: a payload is the user's, and may be in a device's memory.
 */
#include "ompi_config.h"

#include "ompi/mca/hook/timed/pml/ob1_header.h"

#include "ompi/mca/hook/timed/pml/ob1_queue.h"

/* Where each header has the fields of a RNDV_HEADER, or 0. */
typedef struct {
    uint8_t kind;
    uint8_t bytes;
    bool starts_message;
    bool has_payload; /* Whatever follows RGET or PUT is a registration handle. */
    uint8_t length_at;
    uint8_t address_at;
    uint8_t send_request_at;
    uint8_t recv_request_at;
    uint8_t transfer_at;
} layout_t;

static const layout_t layouts[TAG_CID - TAG_MATCH] = {
    [TAG_RNDV - TAG_MATCH] = {TIMED_KIND_RNDV, 32, .starts_message = true, .has_payload = true,
                              .length_at = 16, .send_request_at = 24},
    [TAG_RGET - TAG_MATCH]
    = {TIMED_KIND_RGET, 48 + RGET_PADDING, .starts_message = true, .length_at = 16,
       .send_request_at = 24, .transfer_at = 32 + RGET_PADDING, .address_at = 40 + RGET_PADDING},
    [TAG_ACK - TAG_MATCH]
    = {TIMED_KIND_ACK, 40, .send_request_at = 8, .recv_request_at = 16, .length_at = 32},
    [TAG_FRAG - TAG_MATCH]
    = {TIMED_KIND_FRAG, 32, .has_payload = true, .send_request_at = 16, .recv_request_at = 24},
    [TAG_PUT - TAG_MATCH] = {TIMED_KIND_PUT, 56, .send_request_at = 8, .transfer_at = 16,
                             .recv_request_at = 24, .address_at = 40, .length_at = 48},
    [TAG_FIN - TAG_MATCH] = {TIMED_KIND_FIN, 24, .transfer_at = 16},
};

static inline ompi_hook_timed_comm_t *comm_for(uint16_t index, const char *extended_id,
                                               const timed_record_t *record)
{
    if (OPAL_UNLIKELY(NULL != extended_id)) {
        return ompi_hook_timed_comm_by_extended_id(extended_id);
    }
    /* The index is the receiver's, and only in communicators from sessions does ours differ. */
    if (OPAL_LIKELY(
            !atomic_load_explicit(&ompi_hook_timed_has_extended_comms, memory_order_relaxed))
        || TIMED_OP_RECV == record->fragment.op) {
        return ompi_hook_timed_comm_at(index);
    }
    const ompi_hook_timed_call_t *call = ompi_hook_timed_call_current();
    return NULL != call && call->is_send
                   && ompi_hook_timed_ob1_is_known_as(call->comm, record->peer, index)
               ? call->comm
               : ompi_hook_timed_ob1_known_as(record->peer, index);
}

/*
 * A send is the last with those bits that was issued, unless more wait than the bits can number.
 * They then leave in order, but for a few.
 */
static inline uint32_t number_send(uint32_t sent, uint32_t issued, uint16_t seq)
{
    const int32_t most_ahead = UINT16_MAX - 1024;

    return ompi_hook_timed_widen_down(
        (int32_t) (issued - sent) > most_ahead ? sent + most_ahead : issued, seq);
}

/* Returns false if the message has no number that we could tell. */
static inline bool number(ompi_hook_timed_comm_t *comm, int32_t rank, uint16_t seq,
                          opal_common_timed_fragment_t *fragment)
{
    timed_record_fragment_t *own = &fragment->record.fragment;
    ompi_hook_timed_traffic_t *traffic = ompi_hook_timed_ob1_traffic(comm, rank);
    const ompi_hook_timed_ob1_peer_t *peer = ompi_hook_timed_ob1_peer(comm, rank);
    const bool arrived = TIMED_OP_RECV == own->op;

    if (OPAL_UNLIKELY(NULL == peer)
        && (!arrived || atomic_load_explicit(&ompi_hook_timed_ob1_differs, memory_order_relaxed))) {
        return false;
    }
    if (OPAL_UNLIKELY(!ompi_hook_timed_ob1_is_ordered(comm->comm, own->tag))) {
        fragment->record.flags |= TIMED_FLAG_UNORDERED;
        fragment->counted = &traffic->unordered[arrived];
        own->seq = TIMED_UNORDERED_SEQ | ompi_hook_timed_count(fragment->counted, 1);
    } else if (arrived) {
        own->seq = number_arrival(traffic, peer, seq);
    } else {
        fragment->counted = &traffic->sent;
        own->seq = number_send(ompi_hook_timed_count(fragment->counted, 1),
                               ompi_hook_timed_ob1_issued(peer), seq);
    }
    return true;
}

/*
 * Tells a send call its message's number. Earlier messages that were deferred may go out too. With
 * threads so may later ones, but only after the call's own; one that is deferred has its request.
 */
static inline void tell_call(const timed_record_t *record)
{
    for (ompi_hook_timed_call_t *call = ompi_hook_timed_call_current(); NULL != call;
         call = call->outer) {
        timed_record_call_t *own = &call->record.call;
        if (call->is_send && record->fragment.comm == own->comm && record->peer == call->record.peer
            && record->fragment.tag == own->tag) {
            if (0 == own->seq
                || (!opal_common_timed.threaded
                    && (int32_t) (record->fragment.seq - own->seq) > 0)) {
                own->seq = record->fragment.seq;
            }
            return;
        }
    }
}

static inline void name_on(ompi_hook_timed_comm_t *comm, const char *header,
                           opal_common_timed_fragment_t *fragment)
{
    timed_record_t *record = &fragment->record;
    const bool arrived = TIMED_OP_RECV == record->fragment.op;
    const uint16_t seq = field(header, MATCH_SEQ_AT, 2);
    int32_t rank = arrived ? (int32_t) field(header, MATCH_SOURCE_AT, 4)
                           : ompi_hook_timed_comm_rank(comm, record->peer);
    if (OPAL_UNLIKELY((uint32_t) rank >= (uint32_t) comm->size)) {
        return;
    }
    record->peer = ompi_hook_timed_world_rank(comm, rank);
    if (OPAL_UNLIKELY(!number(comm, rank, seq, fragment))) {
        return;
    }
    record->fragment.comm = comm->id;
    if (arrived) {
        ompi_hook_timed_queue_arrive(comm, rank);
    }
    if (!arrived || TIMED_RECORD_SELF == record->type) {
        tell_call(record);
    }
    OPAL_COMMON_TIMED_HAND_OVER(comm);
}

void ompi_hook_timed_ob1_name_early(ompi_hook_timed_comm_t *comm, const char *header,
                                    opal_common_timed_fragment_t *fragment)
{
    name_on(comm, header, fragment);
    /* ob1 has matched it by now, and it is among the communicator's first. */
    if (0 == (fragment->record.flags & TIMED_FLAG_UNORDERED)) {
        fragment->record.fragment.seq = field(header, MATCH_SEQ_AT, 2);
    }
}

static inline void name_message(const char *header, const char *extended_id,
                                opal_common_timed_fragment_t *fragment)
{
    timed_record_t *record = &fragment->record;
    const uint16_t index = field(header, MATCH_INDEX_AT, 2);
    ompi_hook_timed_comm_t *comm = comm_for(index, extended_id, record);

    record->fragment.tag = (int32_t) field(header, MATCH_TAG_AT, 4);
    if (OMPI_HOOK_TIMED_HAS_EARLY_ARRIVALS && OPAL_UNLIKELY(NULL == comm) && NULL == extended_id
        && TIMED_RECORD_FRAGMENT == record->type && TIMED_OP_RECV == record->fragment.op) {
        comm = ompi_hook_timed_ob1_early_hold(index, header, fragment);
    }
    if (OPAL_UNLIKELY(NULL == comm)) {
        /* The id of a communicator from a session is known before it is made here. */
        record->fragment.comm
            = NULL == extended_id ? 0 : ompi_hook_timed_comm_extended_id(extended_id);
        record->fragment.seq = field(header, MATCH_SEQ_AT, 2);
        return;
    }
    name_on(comm, header, fragment);
}

static void describe_rndv(const layout_t *layout, const char *header, size_t payload_bytes,
                          opal_common_timed_fragment_t *fragment)
{
    fragment->record.fragment.kind = layout->kind;
    const bool whole_and_empty
        = TIMED_KIND_RNDV == layout->kind && 0 == field(header, layout->length_at, 8);
    fragment->record.fragment.class_
        = whole_and_empty || (layout->has_payload && payload_bytes > 0);
    fragment->record.flags |= TIMED_FLAG_RNDV_HEADER;
    fragment->rndv = (timed_record_t){
        .rndv = {.length = field(header, layout->length_at, 8),
                 .address = field(header, layout->address_at, 8),
                 .send_request = timed_token(field(header, layout->send_request_at, 8)),
                 .recv_request = timed_token(field(header, layout->recv_request_at, 8)),
                 .transfer = timed_token(field(header, layout->transfer_at, 8))}};
}

static inline bool describe_match(mca_btl_base_tag_t tag, const char *header, size_t header_bytes,
                                  const char *extended_id, opal_common_timed_fragment_t *fragment)
{
    timed_record_t *record = &fragment->record;

    if (TAG_MATCH != tag || header_bytes < OMPI_HOOK_TIMED_MATCH_BYTES) {
        return false;
    }
    record->fragment.kind = TIMED_KIND_MATCH;
    record->fragment.class_ = TIMED_CLASS_DATA;
    record->flags
        |= TIMED_MATCH_HEADER_BYTES == OMPI_HOOK_TIMED_MATCH_BYTES ? 0 : TIMED_FLAG_PADDED;
    if (opal_common_timed.recording) {
        name_message(header, extended_id, fragment);
    }
    return true;
}

static __attribute__((noinline)) void describe_other(mca_btl_base_tag_t tag, const char *header,
                                                     size_t header_bytes,
                                                     opal_common_timed_fragment_t *fragment)
{
    timed_record_t *record = &fragment->record;
    uint64_t bytes = record->fragment.bytes;
    const char *extended_id = NULL;

    if (TAG_CID == tag) {
        record->fragment.kind = TIMED_KIND_CID;
        if (header_bytes <= CID_BYTES) {
            return;
        }
        record->flags |= TIMED_FLAG_CID;
        extended_id = header + CID_AT;
        header += CID_BYTES;
        header_bytes -= CID_BYTES;
        bytes -= CID_BYTES;
        tag = (mca_btl_base_tag_t) *header;
        if (describe_match(tag, header, header_bytes, extended_id, fragment)) {
            return;
        }
    }
    if (tag < TAG_MATCH || tag >= TAG_CID) {
        return;
    }
    const layout_t *layout = &layouts[tag - TAG_MATCH];
    if (0 != layout->bytes && header_bytes >= layout->bytes) {
        describe_rndv(layout, header, bytes - layout->bytes, fragment);
        if (layout->starts_message && opal_common_timed.recording) {
            name_message(header, extended_id, fragment);
        }
        if (NULL != opal_common_timed.params.rails->weigh) {
            ompi_hook_timed_ob1_rails_update(fragment);
        }
    }
}

bool ompi_hook_timed_ob1_read_header(uint8_t tag, const void *header, size_t header_bytes,
                                     opal_common_timed_fragment_t *fragment)
{
    if (describe_match(tag, header, header_bytes, NULL, fragment)) {
        return true;
    }
    describe_other(tag, header, header_bytes, fragment);
    return TAG_MATCH <= tag && tag <= TAG_CID;
}
