/* One rank's OTF2 events. Each item writes its beginning at once, and its end when that is due. */
#include "../tool.h"
#include "heap.h"
#include "lanes.h"
#include "otf2.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* The messages table may move a receive's instants this far from those of its call. */
#define SKEW_NS 2000

/* Whose bytes a rank's share is. */
enum {
    SENDS = 1 << 0,
    RECEIVES = 1 << 1,
    FROM_ROOT = 1 << 2, /* The root sends it, and the others receive it. */
};

typedef struct {
    OTF2_CollectiveOp op;
    OTF2_RegionRole role;
    unsigned share;
    const char *name;
} collective_t;

#define COLLECTIVE(OP, ROLE, share)                                                                \
    {                                                                                              \
        OTF2_COLLECTIVE_OP_##OP, OTF2_REGION_ROLE_##ROLE, share, #OP                               \
    }

static const collective_t collectives[] = {
    COLLECTIVE(ALLREDUCE, COLL_ALL2ALL, SENDS | RECEIVES),
    COLLECTIVE(BARRIER, BARRIER, 0),
    COLLECTIVE(BCAST, COLL_ONE2ALL, FROM_ROOT),
    COLLECTIVE(ALLGATHER, COLL_ALL2ALL, SENDS),
    COLLECTIVE(ALLGATHERV, COLL_ALL2ALL, SENDS),
    COLLECTIVE(ALLTOALL, COLL_ALL2ALL, SENDS | RECEIVES),
    COLLECTIVE(ALLTOALLV, COLL_ALL2ALL, SENDS),
    COLLECTIVE(ALLTOALLW, COLL_ALL2ALL, SENDS),
    COLLECTIVE(EXSCAN, COLL_OTHER, SENDS),
    COLLECTIVE(GATHER, COLL_ALL2ONE, SENDS),
    COLLECTIVE(GATHERV, COLL_ALL2ONE, SENDS),
    COLLECTIVE(REDUCE, COLL_ALL2ONE, SENDS),
    COLLECTIVE(REDUCE_SCATTER, COLL_ALL2ALL, RECEIVES),
    COLLECTIVE(REDUCE_SCATTER_BLOCK, COLL_ALL2ALL, RECEIVES),
    COLLECTIVE(SCAN, COLL_OTHER, SENDS | RECEIVES),
    COLLECTIVE(SCATTER, COLL_ONE2ALL, RECEIVES),
    COLLECTIVE(SCATTERV, COLL_ONE2ALL, RECEIVES),
};

typedef struct {
    OTF2_EvtWriter *writer;
    item_t call; /* The latest. */
} lane_t;

/* The note of a waiting end is its lane, and these. */
enum {
    NOTE_LANE = MAX_LANES - 1,
    NOTE_REQUEST = MAX_LANES,
    NOTE_UNRETURNED = 2 * MAX_LANES,
};

typedef struct {
    otf2_t *otf2;
    int32_t rank;
    lanes_t busy;
    lane_t lanes[MAX_LANES];
    heap_t ends;
    OTF2_AttributeList *attributes; /* Writing an event empties it. */
} events_t;

/* OTF2 has no operations for neighbourhoods, so those take their namesakes'. */
static const collective_t *collective_of(const events_t *events, const item_t *call)
{
    static const char neighbor[] = "MPI_Neighbor_";

    if (TIMED_ROLE_COLLECTIVE != call->role) {
        return NULL;
    }
    const char *name = names_text(&events->otf2->trace->names, call->name);
    name += strlen(0 == strncmp(name, neighbor, strlen(neighbor)) ? neighbor : "MPI_");
    for (size_t i = 0; i < sizeof(collectives) / sizeof(collectives[0]); i++) {
        if (0 == strcasecmp(name, collectives[i].name)) {
            return &collectives[i];
        }
    }
    return NULL;
}

static OTF2_RegionRole role_of(const events_t *events, const item_t *call)
{
    const collective_t *collective = collective_of(events, call);

    if (NULL != collective) {
        return collective->role;
    }
    return TIMED_ROLE_COLLECTIVE_START == call->role ? OTF2_REGION_ROLE_COLL_OTHER
           : TIMED_ROLE_SEND <= call->role && call->role <= TIMED_ROLE_PROBE
               ? OTF2_REGION_ROLE_POINT2POINT
               : OTF2_REGION_ROLE_FUNCTION;
}

static OTF2_RegionRef region_of(events_t *events, const item_t *call)
{
    otf2_t *otf2 = events->otf2;
    const uint32_t known = otf2->region_names.count;
    const uint32_t ref
        = names_number(&otf2->region_names, names_text(&otf2->trace->names, call->name));

    if (ref == known) {
        otf2->region_roles
            = must(reallocarray(otf2->region_roles, known + 1, sizeof(OTF2_RegionRole)));
        otf2->region_roles[ref] = role_of(events, call);
    }
    return ref;
}

/* Also notes that this rank is a member. Ranks come in order, so it can only be the last one. */
static OTF2_CommRef comm_of(events_t *events, const item_t *item)
{
    otf2_t *otf2 = events->otf2;
    const uint32_t id = ITEM_CALL == item->kind ? item->call.comm : item->message.comm;
    const uint32_t known = otf2->comm_ids.count;
    const uint32_t ref = names_number_bytes(&otf2->comm_ids, &id, sizeof(id));

    if (ref == known) {
        otf2->comms = must(reallocarray(otf2->comms, known + 1, sizeof(otf2_comm_t)));
        otf2->comms[ref] = (otf2_comm_t){.id = id};
    }
    otf2_comm_t *comm = &otf2->comms[ref];
    if (item->begin_ns > comm->named_ns) {
        comm->named_ns = item->begin_ns;
        comm->name = item->comm_name;
    }
    if (0 == comm->member_count
        || (uint64_t) events->rank != comm->members[comm->member_count - 1]) {
        comm->members = must(reallocarray(comm->members, comm->member_count + 1, sizeof(uint64_t)));
        comm->members[comm->member_count++] = events->rank;
    }
    return ref;
}

/* Groups are defined to take world ranks, but MPI_COMM_SELF has only a rank 0. */
static uint32_t peer_in(uint32_t comm, int32_t peer)
{
    return TIMED_COMM_SELF == comm ? 0 : peer;
}

static OTF2_EvtWriter *writer_of(events_t *events, int lane)
{
    if (NULL == events->lanes[lane].writer) {
        events->lanes[lane].writer = otf2_must(
            OTF2_Archive_GetEvtWriter(events->otf2->archive, LOCATION_OF(events->rank, lane)));
    }
    return events->lanes[lane].writer;
}

static void attach(events_t *events, OTF2_AttributeRef attribute, uint64_t value)
{
    otf2_check(OTF2_AttributeList_AddUint64(events->attributes, attribute, value));
}

static void enter(events_t *events, item_t call)
{
    const bool returned = 0 != call.end_ns;

    if (!returned) {
        call.end_ns = events->otf2->trace->last_ns;
        attach(events, ATTRIBUTE_UNRETURNED, 1);
    }
    if (call.call.count > 1) {
        attach(events, ATTRIBUTE_COUNT, call.call.count);
    }
    if (0 != call.call.comm) {
        comm_of(events, &call);
    }
    const int lane = lanes_take(&events->busy, call.begin_ns, &call.end_ns);
    OTF2_EvtWriter *writer = writer_of(events, lane);

    otf2_check(
        OTF2_EvtWriter_Enter(writer, events->attributes, call.begin_ns, region_of(events, &call)));
    if (returned && NULL != collective_of(events, &call)) {
        otf2_check(OTF2_EvtWriter_MpiCollectiveBegin(writer, NULL, call.begin_ns));
    }
    events->lanes[lane].call = call;
    heap_push(&events->ends, &call, lane | (returned ? 0 : NOTE_UNRETURNED));
}

static void leave(events_t *events, OTF2_EvtWriter *writer, const item_t *call, bool returned)
{
    const collective_t *collective = collective_of(events, call);

    if (returned && NULL != collective) {
        const unsigned share = FROM_ROOT != collective->share ? collective->share
                               : call->peer == events->rank   ? SENDS
                                                              : RECEIVES;
        const bool rooted = 0 <= call->peer && call->peer < events->otf2->trace->rank_count;
        otf2_check(OTF2_EvtWriter_MpiCollectiveEnd(
            writer, NULL, call->end_ns, collective->op, comm_of(events, call),
            rooted ? peer_in(call->call.comm, call->peer) : OTF2_UNDEFINED_UINT32,
            0 != (share & SENDS) ? call->bytes : 0, 0 != (share & RECEIVES) ? call->bytes : 0));
    }
    otf2_check(OTF2_EvtWriter_Leave(writer, NULL, call->end_ns, region_of(events, call)));
}

/*
 * Returns the note for a send or a receive: the lane of the call that began it, and whether that
 * made a request. Without such a call, as after lost records, it counts as blocking on lane 0.
 */
static size_t find_call(const events_t *events, const item_t *end)
{
    const uint8_t blocking = ITEM_SEND == end->kind ? TIMED_ROLE_SEND : TIMED_ROLE_RECV;
    const uint8_t start = ITEM_SEND == end->kind ? TIMED_ROLE_SEND_START : TIMED_ROLE_RECV_START;
    int64_t best_ns = end->begin_ns - SKEW_NS - 1;
    size_t note = 0;

    for (int lane = 0; lane < events->busy.count; lane++) {
        const item_t *call = &events->lanes[lane].call;
        if (call->begin_ns > best_ns && (blocking == call->role || start == call->role)) {
            best_ns = call->begin_ns;
            note = lane | (start == call->role ? NOTE_REQUEST : 0);
        }
    }
    return note;
}

/* A message to the rank itself has two requests on one location. */
static uint64_t request_of(const item_t *end)
{
    return 2 * end->serial + (ITEM_RECEIVE == end->kind);
}

static void begin_send(events_t *events, const item_t *send)
{
    const size_t note = find_call(events, send);
    OTF2_EvtWriter *writer = writer_of(events, note & NOTE_LANE);
    const uint32_t receiver = peer_in(send->message.comm, send->peer);

    attach(events, ATTRIBUTE_SEQUENCE, send->message.seq);
    if (send->wire_ns >= send->begin_ns) {
        attach(events, ATTRIBUTE_TO_WIRE, send->wire_ns - send->begin_ns);
    }
    if (0 == (note & NOTE_REQUEST)) {
        otf2_check(OTF2_EvtWriter_MpiSend(writer, events->attributes, send->begin_ns, receiver,
                                          comm_of(events, send), send->tag, send->bytes));
        return;
    }
    otf2_check(OTF2_EvtWriter_MpiIsend(writer, events->attributes, send->begin_ns, receiver,
                                       comm_of(events, send), send->tag, send->bytes,
                                       request_of(send)));
    if (0 != send->end_ns) {
        heap_push(&events->ends, send, note);
    }
}

static void begin_receive(events_t *events, const item_t *receive)
{
    const size_t note = find_call(events, receive);

    if (0 != (note & NOTE_REQUEST)) {
        otf2_check(OTF2_EvtWriter_MpiIrecvRequest(writer_of(events, note & NOTE_LANE), NULL,
                                                  receive->begin_ns, request_of(receive)));
    }
    heap_push(&events->ends, receive, note);
}

static void deliver(events_t *events, OTF2_EvtWriter *writer, const item_t *receive, bool requested)
{
    const uint32_t sender = peer_in(receive->message.comm, receive->peer);
    const OTF2_CommRef comm = comm_of(events, receive);

    attach(events, ATTRIBUTE_SEQUENCE, receive->message.seq);
    otf2_check(requested ? OTF2_EvtWriter_MpiIrecv(writer, events->attributes, receive->end_ns,
                                                   sender, comm, receive->tag, receive->bytes,
                                                   request_of(receive))
                         : OTF2_EvtWriter_MpiRecv(writer, events->attributes, receive->end_ns,
                                                  sender, comm, receive->tag, receive->bytes));
}

static void write_ends(events_t *events, int64_t until_ns)
{
    while (heap_has_end_by(&events->ends, until_ns)) {
        const heap_entry_t end = heap_pop(&events->ends);
        OTF2_EvtWriter *writer = writer_of(events, end.note & NOTE_LANE);

        if (ITEM_CALL == end.item.kind) {
            leave(events, writer, &end.item, 0 == (end.note & NOTE_UNRETURNED));
        } else if (ITEM_RECEIVE == end.item.kind) {
            deliver(events, writer, &end.item, 0 != (end.note & NOTE_REQUEST));
        } else {
            otf2_check(OTF2_EvtWriter_MpiIsendComplete(writer, NULL, end.item.end_ns,
                                                       request_of(&end.item)));
        }
    }
}

static void close_lane(events_t *events, int lane)
{
    otf2_t *otf2 = events->otf2;
    OTF2_EvtWriter *writer = writer_of(events, lane);
    otf2_location_t location = {.ref = LOCATION_OF(events->rank, lane)};

    otf2_check(OTF2_EvtWriter_GetNumberOfEvents(writer, &location.events));
    otf2_check(OTF2_Archive_CloseEvtWriter(otf2->archive, writer));
    otf2->locations
        = must(reallocarray(otf2->locations, otf2->location_count + 1, sizeof(location)));
    otf2->locations[otf2->location_count++] = location;
}

void otf2_write_events(otf2_t *otf2, int32_t rank)
{
    events_t events = {.otf2 = otf2,
                       .rank = rank,
                       .busy = {.limit = MAX_LANES, .count = 1},
                       .ends.compare = heap_by_end,
                       .attributes = otf2_must(OTF2_AttributeList_New())};

    for (item_t item; trace_next(otf2->trace, rank, &item);) {
        /* A call that took no time stays open for the message that it began. */
        write_ends(&events, item.begin_ns - (ITEM_CALL != item.kind));
        /* Readers pair sends and receives by counting, so a lone one would shift all after it. */
        if (ITEM_CALL == item.kind) {
            enter(&events, item);
        } else if (0 == (~item.flags & (ITEM_PAIRED | ITEM_DELIVERED))) {
            (ITEM_SEND == item.kind ? begin_send : begin_receive)(&events, &item);
        }
    }
    write_ends(&events, INT64_MAX);
    for (int lane = 0; lane < events.busy.count; lane++) {
        close_lane(&events, lane);
    }
    free(events.ends.entries);
    otf2_check(OTF2_AttributeList_Delete(events.attributes));
}
