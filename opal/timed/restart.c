#include "opal/timed/restart.h"

#include "opal/timed/call_names.h"
#include "opal/timed/map.h"

#include <stdlib.h>
#include <sys/param.h>

#define MAX_NAME_RECORDS 1024
#define MAX_CARRIED 2048
#define MAX_TOKENS 4096

/* A map would grow once it is half full. */
#define MAP_ENTRIES(count) (4 * (count))

#define ALL_TABLES (TIMED_RESTARTS_CALLS | TIMED_RESTARTS_FRAGMENTS | TIMED_RESTARTS_MESSAGES)

struct timed_restart {
    unsigned possible; /* The tables that some later restart may serve. */
    int64_t latest_ns;
    int64_t untaken;    /* Messages that have arrived, and that no receive has taken. */
    int64_t incomplete; /* Fragments that await their outcome. */
    bool after_call;    /* No progress is half done. */
    timed_record_rndv_t rndv;

    size_t name_count;
    size_t carried_count;
    timed_map_t carried_by_key;
    timed_map_t rndv_by_token; /* Each value is in `began`. */

    timed_record_t names[MAX_NAME_RECORDS];
    timed_record_t carried[MAX_CARRIED]; /* Open requests' CALL records, and LAST_SENT records. */
    uint64_t began[MAX_TOKENS];          /* The index of a rendezvous's first record. */
    timed_map_entry_t carried_entries[MAP_ENTRIES(MAX_CARRIED)];
    timed_map_entry_t token_entries[MAP_ENTRIES(MAX_TOKENS)];
};

timed_restart_t *timed_restart_new(void)
{
    timed_restart_t *restart = calloc(1, sizeof(*restart));

    if (NULL != restart) {
        restart->possible = ALL_TABLES;
        restart->carried_by_key = (timed_map_t){.entries = restart->carried_entries,
                                                .capacity = MAP_ENTRIES(MAX_CARRIED)};
        restart->rndv_by_token
            = (timed_map_t){.entries = restart->token_entries, .capacity = MAP_ENTRIES(MAX_TOKENS)};
    }
    return restart;
}

void timed_restart_lose(timed_restart_t *restart)
{
    restart->possible = 0;
}

/* A communicator's id is not 0, so this is no request's token. */
static uint64_t stream_key(const timed_record_t *record)
{
    return (uint64_t) record->fragment.comm << 32
           | ((uint32_t) record->peer ^ (record->fragment.seq & TIMED_UNORDERED_SEQ));
}

static timed_record_t *add_carried(timed_restart_t *restart, uint64_t key)
{
    if (MAX_CARRIED == restart->carried_count) {
        restart->possible &= ~TIMED_RESTARTS_MESSAGES;
        return NULL;
    }
    timed_record_t *carried = &restart->carried[restart->carried_count++];
    (void) timed_map_put(&restart->carried_by_key, key, carried);
    return carried;
}

static void remove_carried(timed_restart_t *restart, timed_record_t *carried)
{
    const timed_record_t *last = &restart->carried[--restart->carried_count];

    if (carried != last) {
        *carried = *last;
        (void) timed_map_put(
            &restart->carried_by_key,
            TIMED_RECORD_CALL == last->type ? last->call.request : stream_key(last), carried);
    }
}

static void note_sent(timed_restart_t *restart, const timed_record_t *record)
{
    timed_record_t *last = timed_map_get(&restart->carried_by_key, stream_key(record));

    /* Beyond this the numbers could wrap, and the highest be no longer the last. */
    if ((record->fragment.seq & ~TIMED_UNORDERED_SEQ) >= UINT32_C(1) << 30) {
        restart->possible &= ~TIMED_RESTARTS_MESSAGES;
    }
    if (NULL != last) {
        last->fragment.seq = MAX(last->fragment.seq, record->fragment.seq);
    } else if (NULL != (last = add_carried(restart, stream_key(record)))) {
        *last = (timed_record_t){.type = TIMED_RECORD_LAST_SENT,
                                 .peer = record->peer,
                                 .time_ns = record->time_ns,
                                 .fragment
                                 = {.comm = record->fragment.comm, .seq = record->fragment.seq}};
    }
}

/* Its count of arrivals would be short of the receives, and could be 0 while a message waits. */
static void note_taken(timed_restart_t *restart, const timed_record_t *record)
{
    if (TIMED_CALL_IS_COMPLETE
            == (record->flags & (TIMED_CALL_IS_COMPLETE | TIMED_CALL_HAS_NO_MESSAGE))
        && --restart->untaken < 0) {
        restart->possible &= ~TIMED_RESTARTS_MESSAGES;
    }
}

static bool takes_message(uint8_t call)
{
    return TIMED_CALL_RECV == call || TIMED_CALL_IRECV == call || TIMED_CALL_START_RECV == call
           || TIMED_CALL_MPROBE == call || TIMED_CALL_IMPROBE == call;
}

static void follow_call(timed_restart_t *restart, const timed_record_t *record)
{
    const uint32_t request = record->call.request;

    /* Neither end knows which of a stream's messages wait, as it sees no arrival. */
    if (0 != (record->flags & TIMED_CALL_IS_TALLIED)) {
        restart->possible &= ~TIMED_RESTARTS_MESSAGES;
    }
    if (0 != request) {
        timed_record_t *open = timed_map_get(&restart->carried_by_key, request);
        if (NULL != open || NULL != (open = add_carried(restart, request))) {
            *open = *record;
        }
    } else if (takes_message(record->call.call)) {
        note_taken(restart, record);
    }
}

static void follow_done(timed_restart_t *restart, const timed_record_t *record)
{
    timed_record_t *open = timed_map_take(&restart->carried_by_key, record->call.request);

    if (NULL != open) {
        if (takes_message(open->call.call)) {
            note_taken(restart, record);
        }
        remove_carried(restart, open);
    }
}

/* The rank's own tokens need no peer, which an arrival may not name. */
static uint64_t token_key(const timed_record_t *record, bool own, uint32_t token)
{
    return (own ? 0 : (uint64_t) ((uint32_t) record->peer + 2) << 32) | token;
}

static void tie(timed_restart_t *restart, uint64_t key, uint64_t index)
{
    timed_map_t *map = &restart->rndv_by_token;
    uint64_t *began = timed_map_get(map, key);

    if (NULL == began && map->count < MAX_TOKENS) {
        began = &restart->began[map->count];
        (void) timed_map_put(map, key, began);
    }
    if (NULL != began) {
        *began = index;
    }
}

/*
 * Returns the index at which a step's rendezvous began, by the tokens that rndv_tokens.c follows,
 * or 0 if that is not known. A put or get has none, and the FIN after it stands for it.
 */
static uint64_t follow_rndv(timed_restart_t *restart, const timed_record_t *record)
{
    const timed_record_rndv_t *rndv = &restart->rndv;
    const timed_kind_t kind = record->fragment.kind;
    const bool sent = TIMED_OP_SEND == record->fragment.op;
    uint64_t key;

    if (TIMED_KIND_RNDV == kind || TIMED_KIND_RGET == kind) {
        const uint64_t header_index = timed_record_index(record) - 1;
        tie(restart, token_key(record, sent, rndv->send_request), header_index);
        if (TIMED_KIND_RGET == kind) {
            tie(restart, token_key(record, sent, rndv->transfer), header_index);
        }
        return UINT64_MAX;
    }
    if (TIMED_KIND_ACK == kind || TIMED_KIND_PUT == kind) {
        key = token_key(record, !sent, rndv->send_request);
    } else if (TIMED_KIND_FRAG == kind) {
        key = token_key(record, true, sent ? rndv->send_request : rndv->recv_request);
    } else if (TIMED_KIND_FIN == kind) {
        key = token_key(record, !sent, rndv->transfer);
    } else {
        return UINT64_MAX;
    }
    const uint64_t *began = timed_map_get(&restart->rndv_by_token, key);
    const uint64_t index = NULL == began ? 0 : *began;
    if (sent && (TIMED_KIND_ACK == kind || TIMED_KIND_PUT == kind)) {
        tie(restart, token_key(record, true, rndv->recv_request), index);
    }
    if (TIMED_KIND_PUT == kind) {
        tie(restart, token_key(record, sent, rndv->transfer), index);
    }
    return index;
}

static void follow_fragment(timed_restart_t *restart, const timed_record_t *record,
                            uint64_t *oldest_rndv)
{
    const timed_record_fragment_t *fragment = &record->fragment;

    restart->incomplete += 0 == (record->flags & TIMED_FLAG_COMPLETE);
    if (TIMED_OP_RECV == fragment->op) {
        restart->untaken += TIMED_KIND_MATCH == fragment->kind || TIMED_KIND_RNDV == fragment->kind
                            || TIMED_KIND_RGET == fragment->kind;
    } else if (0 != fragment->comm) {
        note_sent(restart, record);
    }
    if (0 != (record->flags & TIMED_FLAG_RNDV_HEADER)
        && (TIMED_OP_SEND == fragment->op || TIMED_OP_RECV == fragment->op)) {
        const uint64_t index = follow_rndv(restart, record);
        *oldest_rndv = MIN(*oldest_rndv, index);
    }
}

static void follow(timed_restart_t *restart, const timed_record_t *record, uint64_t *oldest_rndv)
{
    restart->latest_ns = MAX(restart->latest_ns, record->time_ns);
    restart->after_call = TIMED_RECORD_CALL == record->type;
    switch (record->type) {
    case TIMED_RECORD_FRAGMENT:
        follow_fragment(restart, record, oldest_rndv);
        break;
    case TIMED_RECORD_RNDV_HEADER:
        restart->rndv = record->rndv;
        break;
    case TIMED_RECORD_OUTCOME:
        restart->incomplete -= 0 == (record->flags & TIMED_FLAG_RELEASED)
                               && 0 != (record->flags & (TIMED_FLAG_COMPLETE | TIMED_FLAG_REFUSED));
        if (restart->incomplete < 0) {
            restart->possible &= TIMED_RESTARTS_CALLS;
        }
        break;
    case TIMED_RECORD_SELF:
        restart->untaken++;
        break;
    case TIMED_RECORD_CALL:
        follow_call(restart, record);
        break;
    case TIMED_RECORD_DONE:
        follow_done(restart, record);
        break;
    case TIMED_RECORD_NAME:
        if (restart->name_count < MAX_NAME_RECORDS) {
            restart->names[restart->name_count++] = *record;
        } else {
            restart->possible &= TIMED_RESTARTS_FRAGMENTS;
        }
        break;
    default:
        break;
    }
}

/* A fragment that awaits its outcome would take that of a later one with the same key. */
static unsigned served(const timed_restart_t *restart)
{
    unsigned tables = restart->possible;

    if (0 != restart->incomplete) {
        tables &= TIMED_RESTARTS_CALLS;
    }
    return 0 == restart->untaken ? tables : tables & ~TIMED_RESTARTS_MESSAGES;
}

bool timed_restart_is_quiet(const timed_restart_t *restart)
{
    return restart->after_call && served(restart) == restart->possible;
}

size_t timed_restart_follow(timed_restart_t *restart, const timed_record_t *records, size_t count,
                            bool until_quiet, uint64_t *oldest_rndv)
{
    for (size_t i = 0; i < count;) {
        timed_record_t record = records[i++];
        if (timed_record_has_fragment(&record)) {
            const timed_record_t fragment = timed_record_unfold(&record);
            follow(restart, &fragment, oldest_rndv);
        }
        follow(restart, &record, oldest_rndv);
        if (until_quiet && timed_restart_is_quiet(restart)) {
            return i;
        }
    }
    return count;
}

void timed_restart_describe(const timed_restart_t *restart, timed_encoder_t *encoder,
                            timed_block_t *block)
{
    unsigned tables = served(restart);

    if (0 != (tables & (TIMED_RESTARTS_CALLS | TIMED_RESTARTS_MESSAGES))
        && timed_encoder_add(encoder, restart->names, restart->name_count) < restart->name_count) {
        tables &= TIMED_RESTARTS_FRAGMENTS;
    }
    if (0 != (tables & TIMED_RESTARTS_MESSAGES)
        && timed_encoder_add(encoder, restart->carried, restart->carried_count)
               < restart->carried_count) {
        tables &= ~TIMED_RESTARTS_MESSAGES;
    }
    block->flags = (uint8_t) tables;
    block->latest_ns = restart->latest_ns;
}
