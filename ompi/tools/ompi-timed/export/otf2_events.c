/* One rank's OTF2 events. */
#include "../tool.h"
#include "otf2.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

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
    otf2_t *otf2;
    int32_t rank;
    OTF2_EvtWriter
        *writers[TIMED_TRACE_CALL_LANES]; /* NULL for the lanes that have not been used. */
    OTF2_AttributeList *attributes;       /* Writing an event empties it. */
} events_t;

/* OTF2 has no operations for neighbourhoods, so those take their namesakes'. */
static const collective_t *collective_of(const events_t *events, const timed_item_t *call)
{
    static const char neighbor[] = "MPI_Neighbor_";

    if (TIMED_ROLE_COLLECTIVE != call->role) {
        return NULL;
    }
    const char *name = events->otf2->trace->texts[call->name];
    name += strlen(0 == strncmp(name, neighbor, strlen(neighbor)) ? neighbor : "MPI_");
    for (size_t i = 0; i < sizeof(collectives) / sizeof(collectives[0]); i++) {
        if (0 == strcasecmp(name, collectives[i].name)) {
            return &collectives[i];
        }
    }
    return NULL;
}

static OTF2_RegionRole role_of(const events_t *events, const timed_item_t *call)
{
    const collective_t *collective = collective_of(events, call);

    if (NULL != collective) {
        return collective->role;
    }
    switch (call->role) {
    case TIMED_ROLE_ONE_SIDED:
    case TIMED_ROLE_WINDOW:
        return OTF2_REGION_ROLE_RMA;
    case TIMED_ROLE_COLLECTIVE_START:
    case TIMED_ROLE_COMMUNICATOR:
        return OTF2_REGION_ROLE_COLL_OTHER;
    case TIMED_ROLE_FILE:
        return OTF2_REGION_ROLE_FILE_IO;
    case TIMED_ROLE_FILE_CONTROL:
        return OTF2_REGION_ROLE_FILE_IO_METADATA;
    default:
        return TIMED_ROLE_SEND <= call->role && call->role <= TIMED_ROLE_PROBE
                   ? OTF2_REGION_ROLE_POINT2POINT
                   : OTF2_REGION_ROLE_FUNCTION;
    }
}

static OTF2_RegionRef region_of(events_t *events, const timed_item_t *call)
{
    otf2_t *otf2 = events->otf2;
    const uint32_t known = otf2->region_names.count;
    const uint32_t ref = names_number(&otf2->region_names, otf2->trace->texts[call->name]);

    if (ref == known) {
        otf2->region_roles
            = must(reallocarray(otf2->region_roles, known + 1, sizeof(OTF2_RegionRole)));
        otf2->region_roles[ref] = role_of(events, call);
    }
    return ref;
}

/* Also notes that this rank is a member. Ranks come in order, so it can only be the last one. */
static OTF2_CommRef comm_of(events_t *events, const timed_item_t *item)
{
    otf2_t *otf2 = events->otf2;
    const uint32_t id = TIMED_ITEM_CALL == item->kind ? item->call.comm : item->message.comm;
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
    return TIMED_COMM_SELF == comm ? 0 : peer < 0 ? OTF2_UNDEFINED_UINT32 : (uint32_t) peer;
}

static OTF2_EvtWriter *writer_of(events_t *events, int lane)
{
    if (NULL == events->writers[lane]) {
        events->writers[lane] = otf2_must(
            OTF2_Archive_GetEvtWriter(events->otf2->archive, LOCATION_OF(events->rank, lane)));
    }
    return events->writers[lane];
}

static void attach(events_t *events, OTF2_AttributeRef attribute, uint64_t value)
{
    otf2_check(OTF2_AttributeList_AddUint64(events->attributes, attribute, value));
}

static void attach_text(events_t *events, OTF2_AttributeRef attribute, uint32_t text)
{
    if ('\0' != *events->otf2->trace->texts[text]) {
        otf2_check(OTF2_AttributeList_AddStringRef(events->attributes, attribute, text));
    }
}

static void enter(events_t *events, OTF2_EvtWriter *writer, const timed_item_t *call)
{
    const bool returned = 0 == (call->flags & TIMED_ITEM_UNRETURNED);

    if (!returned) {
        attach(events, ATTRIBUTE_UNRETURNED, 1);
    }
    if (call->call.count > 1) {
        attach(events, ATTRIBUTE_COUNT, call->call.count);
    }
    const timed_trace_site_t *site = &events->otf2->trace->sites[call->site];
    attach_text(events, ATTRIBUTE_API, site->api);
    attach_text(events, ATTRIBUTE_FUNCTION, site->function);
    attach_text(events, ATTRIBUTE_SITE, site->site);
    if (0 != call->call.comm) {
        comm_of(events, call);
    }
    otf2_check(
        OTF2_EvtWriter_Enter(writer, events->attributes, call->begin_ns, region_of(events, call)));
    if (returned && NULL != collective_of(events, call)) {
        otf2_check(OTF2_EvtWriter_MpiCollectiveBegin(writer, NULL, call->begin_ns));
    }
}

static void leave(events_t *events, OTF2_EvtWriter *writer, const timed_item_t *call)
{
    const collective_t *collective = collective_of(events, call);

    if (0 == (call->flags & TIMED_ITEM_UNRETURNED) && NULL != collective) {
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

/* A message to the rank itself has two requests on one location. */
static uint64_t request_of(const timed_item_t *end)
{
    return 2 * end->serial + (TIMED_ITEM_RECEIVE == end->kind);
}

/* Readers pair by tag, so MPI's own stay distinct, above any that a program can have. */
static uint32_t tag_of(const timed_item_t *end)
{
    return (uint32_t) end->tag | (0 != (end->flags & TIMED_ITEM_MPIS_TAG) ? UINT32_C(1) << 31 : 0);
}

static void attach_sequence(events_t *events, const timed_item_t *end)
{
    if (0 != end->message.seq) {
        attach(events, ATTRIBUTE_SEQUENCE, end->message.seq);
    }
}

static void begin_send(events_t *events, OTF2_EvtWriter *writer, const timed_item_t *send)
{
    const uint32_t receiver = peer_in(send->message.comm, send->peer);

    attach_sequence(events, send);
    if (send->wire_ns >= send->begin_ns) {
        attach(events, ATTRIBUTE_TO_WIRE, send->wire_ns - send->begin_ns);
    }
    if (0 == (send->flags & TIMED_ITEM_NONBLOCKING)) {
        otf2_check(OTF2_EvtWriter_MpiSend(writer, events->attributes, send->begin_ns, receiver,
                                          comm_of(events, send), tag_of(send), send->bytes));
        return;
    }
    otf2_check(OTF2_EvtWriter_MpiIsend(writer, events->attributes, send->begin_ns, receiver,
                                       comm_of(events, send), tag_of(send), send->bytes,
                                       request_of(send)));
}

static void deliver(events_t *events, OTF2_EvtWriter *writer, const timed_item_t *receive)
{
    const bool requested = 0 != (receive->flags & TIMED_ITEM_NONBLOCKING);
    const uint32_t sender = peer_in(receive->message.comm, receive->peer);
    const OTF2_CommRef comm = comm_of(events, receive);

    attach_sequence(events, receive);
    otf2_check(requested ? OTF2_EvtWriter_MpiIrecv(writer, events->attributes, receive->end_ns,
                                                   sender, comm, tag_of(receive), receive->bytes,
                                                   request_of(receive))
                         : OTF2_EvtWriter_MpiRecv(writer, events->attributes, receive->end_ns,
                                                  sender, comm, tag_of(receive), receive->bytes));
}

static void write_event(events_t *events, const timed_trace_event_t *event)
{
    OTF2_EvtWriter *writer = writer_of(events, event->lane);
    const timed_item_t *item = &event->item;

    if (TIMED_ITEM_CALL == item->kind) {
        (event->is_end ? leave : enter)(events, writer, item);
    } else if (TIMED_ITEM_SEND == item->kind && !event->is_end) {
        begin_send(events, writer, item);
    } else if (TIMED_ITEM_SEND == item->kind) {
        otf2_check(OTF2_EvtWriter_MpiIsendComplete(writer, NULL, item->end_ns, request_of(item)));
    } else if (event->is_end) {
        deliver(events, writer, item);
    } else if (0 != (item->flags & TIMED_ITEM_NONBLOCKING)) {
        otf2_check(OTF2_EvtWriter_MpiIrecvRequest(writer, NULL, item->begin_ns, request_of(item)));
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
    events_t events
        = {.otf2 = otf2, .rank = rank, .attributes = otf2_must(OTF2_AttributeList_New())};

    for (const timed_trace_event_t *event; NULL != (event = trace_next(otf2->trace, rank));) {
        write_event(&events, event);
    }
    /* A rank without events has a location too. */
    for (int lane = 0; lane < TIMED_TRACE_CALL_LANES && (0 == lane || NULL != events.writers[lane]);
         lane++) {
        close_lane(&events, lane);
    }
    otf2_check(OTF2_AttributeList_Delete(events.attributes));
}
