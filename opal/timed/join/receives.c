#include "opal/timed/join/receives.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* The words of a message's key. */
enum {
    TAG,
    BYTES,
    CLAIMED, /* It was found matched to a request that was still open. */
    ORDER,   /* Its sequence number, which here does not wrap. */
};

typedef struct timed_backlog {
    timed_tree_t messages;
    uint64_t latest_order;
    uint32_t count;
} backlog_t;

static timed_open_message_t *message_at(timed_tree_node_t *node)
{
    return (void *) ((char *) node - offsetof(timed_open_message_t, in_backlog));
}

static uint64_t backlog_key(uint32_t comm, int32_t sender)
{
    return (uint64_t) comm << 32 | (uint32_t) sender;
}

int timed_receives_arrived(timed_receives_t *receives, timed_open_message_t *message)
{
    const timed_message_id_t *id = &message->row.message;
    const uint64_t key = backlog_key(id->comm, id->sender);
    backlog_t *backlog = timed_map_get(&receives->backlogs, key);

    if (NULL == backlog) {
        backlog = NULL != receives->spare ? receives->spare : calloc(1, sizeof(*backlog));
        receives->spare = NULL;
        if (NULL == backlog || 0 != timed_map_put(&receives->backlogs, key, backlog)) {
            free(backlog);
            return -ENOMEM;
        }
        backlog->latest_order = UINT64_C(1) << 63 | id->seq;
    }
    /* Rails can reorder arrivals, and ob1 puts them back in order. */
    backlog->latest_order += (int32_t) (id->seq - (uint32_t) backlog->latest_order);
    message->in_backlog.key = (timed_tree_key_t){{[TAG] = (uint32_t) message->row.tag,
                                                  [BYTES] = message->row.bytes,
                                                  [ORDER] = backlog->latest_order}};
    timed_tree_insert(&backlog->messages, &message->in_backlog);
    backlog->count++;
    message->backlog = backlog;
    return 0;
}

int timed_receives_matched(timed_receives_t *receives, timed_open_message_t *message,
                           uint32_t request)
{
    if (NULL == message->backlog || 0 != message->recv_request) {
        return 0;
    }
    message->recv_request = request;
    return 0 == request ? 0 : timed_map_put(&receives->by_request, request, message);
}

void timed_receives_forget(timed_receives_t *receives, timed_open_message_t *message)
{
    backlog_t *backlog = message->backlog;
    if (NULL == backlog) {
        return;
    }
    if (message == timed_map_get(&receives->by_request, message->recv_request)) {
        timed_map_take(&receives->by_request, message->recv_request);
    }
    timed_tree_remove(&backlog->messages, &message->in_backlog);
    message->backlog = NULL;
    if (0 == --backlog->count) {
        free(receives->spare);
        receives->spare
            = timed_map_take(&receives->backlogs,
                             backlog_key(message->row.message.comm, message->row.message.sender));
    }
}

static bool fits(const timed_open_message_t *message, const timed_record_t *record)
{
    return message->row.tag == record->call.tag
           && (0 != (record->flags & TIMED_CALL_IS_TRUNCATED)
                   ? message->row.bytes >= record->call.bytes
                   : message->row.bytes == record->call.bytes);
}

static bool comes_before(const timed_tree_node_t *node, const timed_tree_node_t *other)
{
    const int word = node->key.words[CLAIMED] == other->key.words[CLAIMED] ? ORDER : CLAIMED;
    return node->key.words[word] < other->key.words[word];
}

/*
 * Finds the oldest with a tag and a size in some range. One that an open request has matched comes
 * last, but does come: a blocking receive's request can be reused before its thread writes the
 * record.
 */
static timed_open_message_t *find_oldest(backlog_t *backlog, int32_t tag, uint64_t least_bytes,
                                         uint64_t most_bytes, const timed_map_t *open_requests)
{
    timed_tree_key_t from = {{[TAG] = (uint32_t) tag, [BYTES] = least_bytes}};
    timed_tree_node_t *best = NULL;

    for (timed_tree_node_t *node;
         NULL != (node = timed_tree_find(&backlog->messages, from, TIMED_TREE_UP))
         && from.words[TAG] == node->key.words[TAG] && node->key.words[BYTES] <= most_bytes;) {
        if (0 == node->key.words[CLAIMED]
            && NULL != timed_map_get(open_requests, message_at(node)->recv_request)) {
            timed_tree_remove(&backlog->messages, node);
            node->key.words[CLAIMED] = 1;
            timed_tree_insert(&backlog->messages, node);
            continue;
        }
        best = NULL == best || comes_before(node, best) ? node : best;
        if (most_bytes == node->key.words[BYTES]) {
            break;
        }
        from.words[BYTES] = node->key.words[BYTES] + 1;
    }
    return NULL == best ? NULL : message_at(best);
}

/* A matched probe names its message. If another thread's receive was given that one, they swap. */
static timed_open_message_t *find_numbered(timed_open_message_t *oldest, uint16_t seq)
{
    timed_tree_key_t key = oldest->in_backlog.key;

    key.words[ORDER] += (uint16_t) (seq - oldest->row.message.seq);
    timed_tree_node_t *node = timed_tree_find(&oldest->backlog->messages, key, TIMED_TREE_UP);
    return NULL != node && 0 == memcmp(&key, &node->key, sizeof(key)) ? message_at(node) : oldest;
}

timed_open_message_t *timed_receives_find(const timed_receives_t *receives,
                                          const timed_record_t *record,
                                          const timed_map_t *open_requests, bool *unsure)
{
    backlog_t *backlog
        = timed_map_get(&receives->backlogs, backlog_key(record->call.comm, record->peer));
    timed_open_message_t *message = timed_map_get(&receives->by_request, record->call.request);

    *unsure = false;
    if (NULL == backlog) {
        return NULL;
    }
    if (NULL != message && backlog == message->backlog && fits(message, record)) {
        return message;
    }
    if (receives->lossy && (int32_t) (record->call.backlog - backlog->count) > 0) {
        *unsure = true;
        return message_at(backlog->messages.root);
    }
    message = find_oldest(backlog, record->call.tag, record->call.bytes,
                          0 != (record->flags & TIMED_CALL_IS_TRUNCATED) ? UINT64_MAX
                                                                         : record->call.bytes,
                          open_requests);
    return NULL != message && 0 != (record->flags & TIMED_CALL_IS_NUMBERED)
               ? find_numbered(message, record->call.found_seq)
               : message;
}

void timed_receives_clear(timed_receives_t *receives)
{
    timed_map_clear(&receives->backlogs, free);
    timed_map_clear(&receives->by_request, NULL);
    free(receives->spare);
    receives->spare = NULL;
}
