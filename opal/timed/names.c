/* The words that tables and printed lines use. */
#include "opal/timed/call_names.h"

#include <string.h>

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
    static const char *const words[] = {"", "nic", "kernel", "posted", "bound", "queued"};
    return WORD(words, source);
}

const char *timed_status_name(timed_status_t status)
{
    static const char *const words[] = {"ok", "failed", "pending"};
    return WORD(words, status);
}

const char *timed_purpose_name(timed_purpose_t purpose)
{
    static const char *const words[] = {"", "data", "collective", "sync"};
    return WORD(words, purpose);
}

const char *timed_protocol_name(timed_protocol_t protocol)
{
    static const char *const words[] = {"", "eager", "rndv", "put", "get", "self"};
    return WORD(words, protocol);
}

#define CALL_NAME(ID, name, role) name,
#define CALL_ROLE(ID, name, role) TIMED_ROLE_##role,

const char *timed_call_name(unsigned call)
{
    static const char *const words[] = {TIMED_EACH_CALL(CALL_NAME)};
    return WORD(words, call);
}

timed_role_t timed_call_role(unsigned call)
{
    static const uint8_t roles[] = {TIMED_EACH_CALL(CALL_ROLE)};
    return call < TIMED_CALL_COUNT ? roles[call] : TIMED_ROLE_OTHER;
}

/*
 * These write backwards from `end`. A table has millions of names, and snprintf() would dominate.
 */
static char *prepend(char *end, uint32_t value, uint32_t base)
{
    do {
        *--end = "0123456789abcdef"[value % base];
        value /= base;
    } while (0 != value);
    return end;
}

static char *prepend_rank(char *end, int32_t rank)
{
    *--end = ':';
    end = prepend(end, rank < 0 ? -(uint32_t) rank : (uint32_t) rank, 10);
    if (rank < 0) {
        *--end = '-';
    }
    return end;
}

char *timed_message_name(const timed_message_id_t *id, char name[TIMED_MESSAGE_NAME_MAX])
{
    char text[TIMED_MESSAGE_NAME_MAX];
    char *start = text + sizeof(text);

    *--start = '\0';
    if (0 != id->comm && 0 != id->seq && id->sender >= TIMED_NO_RANK
        && id->receiver >= TIMED_NO_RANK) {
        start = prepend(start, id->seq, 10);
        *--start = ':';
        start = prepend_rank(prepend_rank(prepend(start, id->comm, 16), id->receiver), id->sender);
    }
    return memcpy(name, start, (size_t) (text + sizeof(text) - start));
}
