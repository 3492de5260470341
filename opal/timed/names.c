/* The words that tables and printed lines use. */
#include "opal/timed/timed_rows.h"

#include <inttypes.h>
#include <stdio.h>

#define WORD(words, value)                                                                         \
    ((size_t) (value) < sizeof(words) / sizeof((words)[0]) ? (words)[value] : "")

const char *timed_op_name(timed_op_t op)
{
    static const char *const words[] = {"send", "put", "get", "atomic", "recv"};
    return WORD(words, op);
}

const char *timed_class_name(timed_class_t class_)
{
    static const char *const words[] = {"control", "data"};
    return WORD(words, class_);
}

const char *timed_kind_name(timed_kind_t kind)
{
    static const char *const words[] = {"other", "match", "rndv", "rget", "ack",    "frag",
                                        "put",   "fin",   "cid",  "get",  "atomic", "rdma"};
    return WORD(words, kind);
}

const char *timed_wire_source_name(timed_wire_source_t source)
{
    static const char *const words[] = {"", "nic", "kernel", "posted", "bound"};
    return WORD(words, source);
}

const char *timed_status_name(timed_status_t status)
{
    static const char *const words[] = {"ok", "failed", "pending"};
    return WORD(words, status);
}

char *timed_message_name(const timed_message_id_t *id, char name[TIMED_MESSAGE_NAME_MAX])
{
    name[0] = '\0';
    if (0 != id->comm) {
        (void) snprintf(name, TIMED_MESSAGE_NAME_MAX,
                        "%" PRId32 ":%" PRId32 ":%" PRIx32 ":%" PRIu32, id->sender, id->receiver,
                        id->comm, id->seq);
    }
    return name;
}
