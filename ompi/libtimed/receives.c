#include "receives.h"

#include <errno.h>
#include <stdlib.h>

typedef struct timed_backlog {
    struct timed_message_list messages; /* In the order sent. */
    uint32_t count;
} backlog_t;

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
        TAILQ_INIT(&backlog->messages);
    }
    /* Rails can reorder arrivals, and ob1 puts them back in order. */
    timed_open_message_t *before = TAILQ_LAST(&backlog->messages, timed_message_list);
    while (NULL != before && (int32_t) (before->row.message.seq - id->seq) > 0) {
        before = TAILQ_PREV(before, timed_message_list, in_backlog);
    }
    if (NULL == before) {
        TAILQ_INSERT_HEAD(&backlog->messages, message, in_backlog);
    } else {
        TAILQ_INSERT_AFTER(&backlog->messages, before, message, in_backlog);
    }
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
    TAILQ_REMOVE(&backlog->messages, message, in_backlog);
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

timed_open_message_t *timed_receives_find(const timed_receives_t *receives,
                                          const timed_record_t *record,
                                          const timed_map_t *open_requests, bool *unsure)
{
    const backlog_t *backlog
        = timed_map_get(&receives->backlogs, backlog_key(record->call.comm, record->peer));
    timed_open_message_t *message = timed_map_get(&receives->by_request, record->call.request);
    timed_open_message_t *spoken_for = NULL;

    *unsure = false;
    if (NULL == backlog) {
        return NULL;
    }
    if (NULL != message && backlog == message->backlog && fits(message, record)) {
        return message;
    }
    if (receives->lossy && (int32_t) (record->call.backlog - backlog->count) > 0) {
        *unsure = true;
        return TAILQ_FIRST(&backlog->messages);
    }
    TAILQ_FOREACH (message, &backlog->messages, in_backlog) {
        if (fits(message, record)) {
            if (NULL == timed_map_get(open_requests, message->recv_request)) {
                return message;
            }
            /* A blocking receive's request can be reused before its thread writes the record. */
            spoken_for = NULL == spoken_for ? message : spoken_for;
        }
    }
    return spoken_for;
}

void timed_receives_clear(timed_receives_t *receives)
{
    timed_map_clear(&receives->backlogs, free);
    timed_map_clear(&receives->by_request, NULL);
    free(receives->spare);
    receives->spare = NULL;
}
