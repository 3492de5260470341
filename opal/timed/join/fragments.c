#include "opal/timed/join/fragments.h"

#include "opal/timed/join/rndv_tokens.h"
#include "opal/timed/map.h"
#include "opal/timed/join/queue.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/queue.h>

/* Bytes further apart than the kernel's usual largest buffer cannot have shared a stamp. */
#define MAX_SHARED_BYTES 65536

/* A rendezvous has up to four tokens, and ob1 reuses them. */
#define TOKENS_PER_ROW 4

typedef struct entry {
    timed_queued_t queued;
    timed_fragment_t row;
    TAILQ_ENTRY(entry) in_rank;
    /* The fragments that await an outcome by one key form a ring: the oldest follows the newest. */
    struct entry *younger;
    struct entry *older;
    struct entry *next_in_socket;
    uint64_t stream_end;
    uint64_t address;      /* That of its RNDV_HEADER. */
    struct socket *socket; /* Set while it is in that socket's list. */
    uint64_t stamped_end;  /* The offset of the kernel stamp that it took, if that is exact. */
    int32_t peer;          /* The record's, which the row's need not be. */
    uint32_t key;
    uint32_t outcomes_to_skip; /* Those of older fragments of its key, which were given up. */
    uint32_t header_bytes;     /* With TIMED_FLAG_FOREIGN. */
    uint16_t flags;
    uint8_t route;
    uint8_t awaits;
    bool incomplete;
} entry_t;

TAILQ_HEAD(entry_list, entry);

/* The fragments that await stamps from one socket, in the order of their bytes. */
typedef struct socket {
    entry_t *oldest;
    entry_t *newest;
    entry_t *first_without[TIMED_STAMP_KINDS];
    entry_t *first_unqueued;
} socket_t;

struct timed_fragment_queue {
    timed_queue_t rows;
    size_t max_open;
    uint64_t given_up;
};

struct timed_fragment_join {
    timed_fragment_queue_t *queue;
    const timed_route_t *routes;
    int32_t rank;
    struct entry_list unfinished;
    size_t open;
    timed_map_t by_key;
    timed_map_t sockets;
    timed_rndv_tokens_t tokens;
    timed_fragment_observer_t observer;
    timed_record_rndv_t rndv;
    bool has_rndv_header;
};

timed_fragment_queue_t *timed_fragment_queue_new(void)
{
    timed_fragment_queue_t *queue = calloc(1, sizeof(*queue));
    if (NULL != queue) {
        timed_fragment_queue_limit(queue, TIMED_FULL_LIMITS);
    }
    return queue;
}

void timed_fragment_queue_limit(timed_fragment_queue_t *queue, timed_limits_t limits)
{
    queue->max_open = limits.open;
    queue->rows.window = limits.window;
}

uint64_t timed_fragment_queue_given_up(const timed_fragment_queue_t *queue)
{
    return queue->given_up;
}

void timed_fragment_queue_free(timed_fragment_queue_t *queue)
{
    if (NULL != queue) {
        timed_queue_clear(&queue->rows);
        free(queue);
    }
}

const timed_fragment_t *timed_fragment_queue_next(timed_fragment_queue_t *queue, int64_t overdue_ns)
{
    for (entry_t *entry; NULL != (entry = timed_queue_next(&queue->rows, overdue_ns));) {
        const uint16_t doubtful = TIMED_FLAG_FOREIGN | TIMED_FLAG_UNORDERED;
        if (doubtful == (entry->flags & doubtful)) {
            entry->row.message = (timed_message_id_t){0};
        }
        if (0 == (entry->flags & TIMED_FLAG_REFUSED)) {
            return &entry->row;
        }
    }
    return NULL;
}

void timed_fragment_join_observe(timed_fragment_join_t *join, timed_fragment_observer_t observer)
{
    join->observer = observer;
}

timed_fragment_join_t *timed_fragment_join_new(timed_fragment_queue_t *queue, int32_t rank,
                                               const timed_route_t *routes)
{
    timed_fragment_join_t *join = calloc(1, sizeof(*join));
    if (NULL != join) {
        join->queue = queue;
        join->rank = rank;
        join->routes = routes;
        TAILQ_INIT(&join->unfinished);
    }
    return join;
}

void timed_fragment_join_free(timed_fragment_join_t *join)
{
    if (NULL != join) {
        timed_fragment_join_flush(join, TIMED_STATUS_PENDING);
        free(join);
    }
}

static void set_wire(timed_fragment_t *row, timed_wire_source_t source, int64_t wire_ns)
{
    row->wire_source = source;
    row->wire_ns = wire_ns;
}

static void finish(timed_fragment_join_t *join, entry_t *entry)
{
    timed_fragment_t *row = &entry->row;

    row->coalesced = 0 != (entry->flags & TIMED_FLAG_COALESCED);
    if (0 != (entry->flags & TIMED_FLAG_WIRE_POSTED) && TIMED_STATUS_FAILED != row->status
        && TIMED_WIRE_NONE == row->wire_source) {
        if (0 == (entry->flags & TIMED_FLAG_DEFERRED)) {
            set_wire(row, TIMED_WIRE_POSTED, row->posted_ns);
        } else if (TIMED_STATUS_OK == row->status) {
            set_wire(row, TIMED_WIRE_BOUND, row->complete_ns);
        }
    }
    TAILQ_REMOVE(&join->unfinished, entry, in_rank);
    join->open--;
    timed_queue_finish(&join->queue->rows, &entry->queued);
    if (NULL != join->observer.finished && 0 != row->message.comm) {
        join->observer.finished(join->observer.context, row, entry->flags, entry->header_bytes);
    }
}

static void finish_if_whole(timed_fragment_join_t *join, entry_t *entry)
{
    if (!entry->incomplete && NULL == entry->socket) {
        finish(join, entry);
    }
}

static void complete(entry_t *entry, uint16_t flags, int64_t complete_ns)
{
    entry->row.complete_ns = complete_ns;
    entry->row.status = 0 != (flags & TIMED_FLAG_FAILED) ? TIMED_STATUS_FAILED : TIMED_STATUS_OK;
}

static uint64_t socket_key(const timed_record_t *record, uint64_t stream_end)
{
    return stream_end >= timed_socket_number(0)
               ? stream_end >> TIMED_STREAM_BITS << TIMED_STREAM_BITS
               : (uint64_t) record->route << 32 | (uint32_t) record->peer;
}

/* The offsets of a numbered socket wrap around. */
static bool is_covered(const entry_t *entry, const timed_record_t *stamp)
{
    const uint64_t ahead = stamp->stamp.stream_end - entry->stream_end;

    return entry->stream_end < timed_socket_number(0)
               ? entry->stream_end <= stamp->stamp.stream_end
               : (int64_t) (ahead << (64 - TIMED_STREAM_BITS)) >= 0;
}

static uint64_t outcome_key(uint8_t route, uint32_t key)
{
    return (uint64_t) route << 32 | key;
}

static int await_outcome(timed_fragment_join_t *join, entry_t *entry)
{
    const uint64_t key = outcome_key(entry->route, entry->key);
    entry_t *oldest = timed_map_get(&join->by_key, key);

    if (NULL == oldest) {
        if (0 != timed_map_put(&join->by_key, key, entry)) {
            return -ENOMEM;
        }
        oldest = entry->older = entry;
    }
    entry->older = oldest->older;
    entry->younger = oldest;
    entry->older->younger = oldest->older = entry;
    entry->incomplete = true;
    return 0;
}

static void stop_awaiting_outcome(timed_fragment_join_t *join, entry_t *entry,
                                  const entry_t *oldest)
{
    const uint64_t key = outcome_key(entry->route, entry->key);

    if (entry == oldest) {
        timed_map_take(&join->by_key, key);
        if (entry != entry->younger) {
            entry->younger->outcomes_to_skip = entry->outcomes_to_skip;
            (void) timed_map_put(&join->by_key, key, entry->younger); /* There is room. */
        }
    }
    entry->older->younger = entry->younger;
    entry->younger->older = entry->older;
    entry->incomplete = false;
}

/*
 * An outcome that names its fragment's instant was written during the post, so the search
 * starts at the newest.
 */
static entry_t *find_posted(entry_t *oldest, int64_t posted_ns)
{
    entry_t *entry = oldest->older;

    while (posted_ns != entry->row.posted_ns) {
        if (entry == oldest) {
            return NULL;
        }
        entry = entry->older;
    }
    while (entry != oldest && posted_ns == entry->older->row.posted_ns) {
        entry = entry->older;
    }
    return entry;
}

static int await_stamps(timed_fragment_join_t *join, uint64_t key, entry_t *entry)
{
    socket_t *socket = timed_map_get(&join->sockets, key);
    if (NULL == socket) {
        socket = calloc(1, sizeof(*socket));
        if (NULL == socket || 0 != timed_map_put(&join->sockets, key, socket)) {
            free(socket);
            return -ENOMEM;
        }
    }
    *(NULL == socket->oldest ? &socket->oldest : &socket->newest->next_in_socket) = entry;
    socket->newest = entry;
    for (int stamp = 0; stamp < TIMED_STAMP_KINDS; stamp++) {
        if (NULL == socket->first_without[stamp]) {
            socket->first_without[stamp] = entry;
        }
    }
    if (NULL == socket->first_unqueued) {
        socket->first_unqueued = entry;
    }
    entry->socket = socket;
    return 0;
}

static void leave_socket(socket_t *socket)
{
    entry_t *entry = socket->oldest;

    socket->oldest = entry->next_in_socket;
    for (int stamp = 0; stamp < TIMED_STAMP_KINDS; stamp++) {
        if (socket->first_without[stamp] == entry) {
            socket->first_without[stamp] = socket->oldest;
        }
    }
    if (socket->first_unqueued == entry) {
        socket->first_unqueued = socket->oldest;
    }
    entry->socket = NULL;
}

/* One that was placed late may lie behind younger ones, which then get no stamp either. */
static void leave_socket_early(timed_fragment_join_t *join, entry_t *entry)
{
    socket_t *socket = entry->socket;

    while (entry != socket->oldest) {
        entry_t *ahead = socket->oldest;
        leave_socket(socket);
        finish_if_whole(join, ahead);
    }
    leave_socket(socket);
}

/* The rank's oldest fragment is also the oldest of its key. */
static void give_up_oldest(timed_fragment_join_t *join)
{
    entry_t *entry = TAILQ_FIRST(&join->unfinished);

    if (entry->incomplete) {
        entry->row.status = TIMED_STATUS_UNKNOWN;
        entry->outcomes_to_skip++;
        stop_awaiting_outcome(join, entry, entry);
    }
    if (NULL != entry->socket) {
        leave_socket_early(join, entry);
    }
    join->queue->given_up++;
    finish(join, entry);
}

static int add_fragment(timed_fragment_join_t *join, const timed_record_t *record,
                        bool has_rndv_header)
{
    const timed_record_fragment_t *fragment = &record->fragment;

    if (join->open >= join->queue->max_open) {
        give_up_oldest(join);
    }
    if (join->tokens.map.count > TOKENS_PER_ROW * join->queue->max_open) {
        timed_rndv_tokens_clear(&join->tokens);
    }
    entry_t *entry = timed_queue_add(&join->queue->rows, sizeof(*entry), record->time_ns);
    if (NULL == entry) {
        return -ENOMEM;
    }
    entry->row.rank = join->rank;
    entry->row.peer = record->peer;
    entry->row.btl = join->routes[record->route].btl;
    entry->row.rail = join->routes[record->route].rail;
    entry->row.op = fragment->op;
    entry->row.class_ = fragment->class_;
    entry->row.kind = fragment->kind;
    entry->row.status = TIMED_STATUS_PENDING;
    entry->row.bytes = fragment->bytes;
    entry->row.posted_ns = TIMED_OP_RECV == fragment->op ? 0 : record->time_ns;
    entry->stream_end = fragment->stream_end;
    entry->key = fragment->key;
    entry->header_bytes = fragment->header_bytes;
    entry->peer = record->peer;
    entry->route = record->route;
    entry->flags = record->flags;
    entry->awaits = fragment->awaits & ((1 << TIMED_STAMP_KINDS) - 1);
    TAILQ_INSERT_TAIL(&join->unfinished, entry, in_rank);
    join->open++;

    const timed_record_rndv_t *rndv
        = has_rndv_header && 0 != (record->flags & TIMED_FLAG_RNDV_HEADER) ? &join->rndv : NULL;
    entry->address = NULL == rndv ? 0 : rndv->address;
    int rc = timed_rndv_tokens_resolve(&join->tokens, record, rndv, &entry->row);
    if (NULL != join->observer.begun && 0 != entry->row.message.comm) {
        join->observer.begun(join->observer.context, &entry->row, record, rndv);
    }
    if (0 != (record->flags & TIMED_FLAG_COMPLETE)) {
        complete(entry, record->flags, (int64_t) ((uint64_t) record->time_ns + fragment->took_ns));
    } else if (0 == rc) {
        rc = await_outcome(join, entry);
    }
    if (0 == rc && 0 != entry->awaits) {
        rc = await_stamps(join, socket_key(record, entry->stream_end), entry);
    }
    finish_if_whole(join, entry);
    return rc;
}

/* Identical operations are taken to leave in order, so it is the oldest of those still deferred. */
static void add_release(timed_fragment_join_t *join, const timed_record_t *record)
{
    const bool failed = 0 != (record->flags & TIMED_FLAG_FAILED);
    entry_t *oldest = timed_map_get(&join->by_key, outcome_key(record->route, record->outcome.key));
    entry_t *entry = NULL == oldest || failed || 0 == record->outcome.posted_ns
                         ? oldest
                         : find_posted(oldest, record->outcome.posted_ns);
    entry_t *latest = NULL;

    for (; NULL != entry; entry = oldest == entry->younger ? NULL : entry->younger) {
        if (0 == (entry->flags & TIMED_FLAG_DEFERRED)) {
            continue;
        }
        if (TIMED_WIRE_NONE != entry->row.wire_source) {
            latest = entry;
        } else if (!failed
                   && (0 == record->outcome.posted_ns
                       || entry->row.posted_ns == record->outcome.posted_ns)) {
            entry->flags |= record->flags & TIMED_FLAG_COALESCED;
            set_wire(&entry->row, TIMED_WIRE_POSTED, record->time_ns);
            return;
        }
    }
    if (failed && NULL != latest) {
        set_wire(&latest->row, TIMED_WIRE_NONE, 0);
    }
}

static int place(timed_fragment_join_t *join, entry_t *entry, const timed_record_t *record)
{
    const uint8_t awaits = record->outcome.awaits & ((1 << TIMED_STAMP_KINDS) - 1);

    if (NULL != entry->socket || 0 == awaits
        || record->outcome.stream_end < timed_socket_number(0)) {
        return 0;
    }
    entry->stream_end = record->outcome.stream_end;
    entry->awaits = awaits;
    entry->next_in_socket = NULL;
    return await_stamps(join, socket_key(record, entry->stream_end), entry);
}

static int add_outcome(timed_fragment_join_t *join, const timed_record_t *record)
{
    const bool ends = 0 != (record->flags & (TIMED_FLAG_COMPLETE | TIMED_FLAG_REFUSED));
    entry_t *oldest = timed_map_get(&join->by_key, outcome_key(record->route, record->outcome.key));
    entry_t *entry = oldest;

    /* Identical operations share a key. They are taken to complete in order. */
    if (NULL != oldest && 0 != record->outcome.posted_ns) {
        entry = find_posted(oldest, record->outcome.posted_ns);
    } else if (NULL != oldest && 0 != oldest->outcomes_to_skip) {
        oldest->outcomes_to_skip -= ends;
        return 0;
    }
    if (NULL == entry) {
        return 0;
    }
    entry->flags |= record->flags;
    if (!ends) {
        return 0 != (record->flags & TIMED_FLAG_PLACED) ? place(join, entry, record) : 0;
    }
    stop_awaiting_outcome(join, entry, oldest);
    const int rc = 0 != (record->flags & TIMED_FLAG_REFUSED)
                       ? timed_rndv_tokens_refused(&join->tokens, entry->address, &entry->row)
                       : 0;
    complete(entry, record->flags, record->time_ns);
    finish_if_whole(join, entry);
    return rc;
}

/* Gives a fragment the first stamp of some kind that lies at or beyond its last byte. */
static void take_stamp(entry_t *entry, const timed_record_t *record)
{
    const uint64_t end = record->stamp.stream_end;
    const bool exact = 0 == (record->flags & TIMED_FLAG_INEXACT);
    const bool its_own = end == entry->stream_end;
    const bool shared = 0 == (record->flags & TIMED_FLAG_MAYBE_DROPPED)
                        && end - entry->stream_end <= MAX_SHARED_BYTES;
    const bool true_stamp = exact && (its_own || shared);

    switch (record->stamp.stamp) {
    case TIMED_STAMP_QUEUED:
        /* A later packet's says nothing of when this one left. */
        if (true_stamp && TIMED_WIRE_NONE == entry->row.wire_source) {
            set_wire(&entry->row, TIMED_WIRE_QUEUED, record->time_ns);
            entry->stamped_end = end;
        }
        break;
    case TIMED_STAMP_KERNEL:
        if (TIMED_WIRE_NONE == entry->row.wire_source
            || TIMED_WIRE_QUEUED == entry->row.wire_source) {
            set_wire(&entry->row, true_stamp ? TIMED_WIRE_KERNEL : TIMED_WIRE_BOUND,
                     record->time_ns);
            entry->stamped_end = true_stamp ? end : 0;
        }
        break;
    case TIMED_STAMP_ACK:
        entry->row.acked_ns = true_stamp ? record->time_ns : 0;
        break;
    case TIMED_STAMP_NIC:
        /* A NIC skips stamps when its slot is taken, so only the same packet's will do. */
        if (exact && (its_own || end == entry->stamped_end)) {
            set_wire(&entry->row, TIMED_WIRE_NIC, record->time_ns);
        }
        break;
    case TIMED_STAMP_SETTLED:
    case TIMED_STAMP_LEFT:
        if (TIMED_WIRE_NONE == entry->row.wire_source) {
            set_wire(&entry->row, TIMED_WIRE_BOUND, record->time_ns);
        }
        break;
    default:
        break;
    }
}

static void advance(socket_t *socket, int stamp, const timed_record_t *record)
{
    entry_t *entry = socket->first_without[stamp];
    for (; NULL != entry && is_covered(entry, record); entry = entry->next_in_socket) {
        if (0 != (entry->awaits & 1 << stamp)) {
            entry->awaits &= (uint8_t) ~(1 << stamp);
            take_stamp(entry, record);
        }
    }
    socket->first_without[stamp] = entry;
}

/* The fragments go on waiting for the driver's stamp, or for word that they left without one. */
static void advance_queued(socket_t *socket, const timed_record_t *record)
{
    entry_t *entry = socket->first_unqueued;
    for (; NULL != entry && is_covered(entry, record); entry = entry->next_in_socket) {
        take_stamp(entry, record);
    }
    socket->first_unqueued = entry;
}

static void add_stamp(timed_fragment_join_t *join, const timed_record_t *record)
{
    socket_t *socket = timed_map_get(&join->sockets, socket_key(record, record->stamp.stream_end));
    if (NULL == socket) {
        return;
    }
    const int stamp = record->stamp.stamp;
    if (stamp < TIMED_STAMP_KINDS) {
        advance(socket, stamp, record);
    } else if (TIMED_STAMP_QUEUED == stamp) {
        advance_queued(socket, record);
    } else if (TIMED_STAMP_LEFT == stamp) {
        advance(socket, TIMED_STAMP_KERNEL, record);
    } else if (TIMED_STAMP_SETTLED == stamp || TIMED_STAMP_CLOSED == stamp) {
        for (int kind = 0; kind < TIMED_STAMP_KINDS; kind++) {
            advance(socket, kind, record);
        }
    }
    while (NULL != socket->oldest && 0 == socket->oldest->awaits) {
        entry_t *entry = socket->oldest;
        leave_socket(socket);
        finish_if_whole(join, entry);
    }
}

/* All of a socket's fragments move, in order, so each is its oldest when its turn comes. */
static int move(timed_fragment_join_t *join, entry_t *entry, const timed_record_t *record)
{
    const bool incomplete = entry->incomplete;
    int rc = 0;

    if (incomplete) {
        stop_awaiting_outcome(join, entry,
                              timed_map_get(&join->by_key, outcome_key(entry->route, entry->key)));
    }
    entry->route = record->route;
    entry->row.rail = join->routes[record->route].rail;
    if (incomplete) {
        rc = await_outcome(join, entry);
    }
    if (NULL != entry->socket) {
        leave_socket(entry->socket);
        entry->next_in_socket = NULL;
        entry->awaits &= record->move.awaits;
        if (0 == rc && 0 != entry->awaits) {
            rc = await_stamps(join, socket_key(record, entry->stream_end), entry);
        }
    }
    finish_if_whole(join, entry);
    return rc;
}

static int add_move(timed_fragment_join_t *join, const timed_record_t *record)
{
    entry_t *next = TAILQ_FIRST(&join->unfinished);
    const socket_t *there = timed_map_get(&join->sockets, socket_key(record, 0));
    int rc = 0;

    /* Only a damaged record would mix two sockets' fragments. */
    if (record->route >= TIMED_MAX_ROUTES || record->route == record->move.from
        || (NULL != there && NULL != there->oldest)) {
        return 0;
    }
    for (entry_t *entry; 0 == rc && NULL != (entry = next);) {
        next = TAILQ_NEXT(entry, in_rank);
        if (record->move.from == entry->route && record->peer == entry->peer
            && entry->stream_end < timed_socket_number(0)) {
            rc = move(join, entry, record);
        }
    }
    return rc;
}

int timed_fragment_join_add(timed_fragment_join_t *join, const timed_record_t *record)
{
    const bool had_rndv_header = join->has_rndv_header;

    join->has_rndv_header = TIMED_RECORD_RNDV_HEADER == record->type;
    switch (record->type) {
    case TIMED_RECORD_RNDV_HEADER:
        join->rndv = record->rndv;
        break;
    case TIMED_RECORD_FRAGMENT:
        return record->route < TIMED_MAX_ROUTES ? add_fragment(join, record, had_rndv_header) : 0;
    case TIMED_RECORD_OUTCOME:
        if (0 == (record->flags & TIMED_FLAG_RELEASED)) {
            return add_outcome(join, record);
        }
        add_release(join, record);
        break;
    case TIMED_RECORD_MOVE:
        return add_move(join, record);
    case TIMED_RECORD_STAMP:
        add_stamp(join, record);
        break;
    default:
        break;
    }
    return 0;
}

void timed_fragment_join_flush(timed_fragment_join_t *join, timed_status_t incomplete)
{
    for (entry_t *entry; NULL != (entry = TAILQ_FIRST(&join->unfinished));) {
        if (entry->incomplete) {
            entry->row.status = incomplete;
        }
        finish(join, entry);
    }
    timed_map_clear(&join->by_key, NULL);
    timed_map_clear(&join->sockets, free);
    timed_rndv_tokens_clear(&join->tokens);
    join->has_rndv_header = false;
}
