/*
 * Trace Event JSON, one event a line. Each rank and each rail is a process, whose threads are its
 * tracks. Times are microseconds with three decimals from the trace's origin: counted from the
 * epoch, they would lose their nanoseconds in a viewer's doubles.
 */
#include "../escape.h"
#include "../target.h"
#include "../tool.h"
#include "trace.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>

/* The threads that a process may have. */
enum {
    ROW_CALLS = 0,
    ROW_SENDS = ROW_CALLS + TIMED_TRACE_CALL_LANES,
    ROW_RECEIVES = ROW_SENDS + TIMED_TRACE_SEND_LANES,
    ROW_FRAGMENTS,
    ROW_UNSTAMPED,
    ROW_GAPS,
    ROW_CAVEAT,
    ROWS,
};

typedef struct {
    timed_trace_t *trace;
    FILE *file;
    char **quoted; /* The trace's names, as JSON. */
    /* The rest is about the process that is being written. */
    uint32_t pid;
    bool named[ROWS];
} writer_t;

static __attribute__((format(printf, 2, 3))) void put(writer_t *writer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (vfprintf(writer->file, format, arguments) < 0) {
        target_fail_with(errno);
    }
    va_end(arguments);
}

/* Writes a member whose value is anyone's text. */
static void put_text(writer_t *writer, const char *before, const char *text, const char *after)
{
    char *quoted = escape_for_json(text);
    put(writer, "%s%s%s", before, quoted, after);
    free(quoted);
}

#define MICROSECONDS "%" PRId64 ".%03d"
#define SPLIT(ns) (ns) / 1000, (int) ((ns) % 1000)

/* Viewers take a thread's id as unique in the trace, and one that equals a pid as special. */
static uint32_t tid_of(const writer_t *writer, int row)
{
    return writer->trace->rank_count + writer->trace->rail_count + writer->pid * ROWS + row;
}

static void begin_event(writer_t *writer, char phase, int row, int64_t ns)
{
    put(writer, ",\n{\"ph\":\"%c\",\"pid\":%u,\"tid\":%u,\"ts\":" MICROSECONDS, phase, writer->pid,
        tid_of(writer, row), SPLIT(ns - writer->trace->first_ns));
}

static void put_metadata(writer_t *writer, int row, const char *scope, const char *name, int order)
{
    begin_event(writer, 'M', row, writer->trace->first_ns);
    put(writer, ",\"name\":\"%s_name\"", scope);
    put_text(writer, ",\"args\":{\"name\":", name, "}}");
    begin_event(writer, 'M', row, writer->trace->first_ns);
    put(writer, ",\"name\":\"%s_sort_index\",\"args\":{\"sort_index\":%d}}", scope, order);
}

static void name_row(writer_t *writer, int row)
{
    static const char *const singles[]
        = {"receives", "fragments", "fragments without a wire instant", "gaps", "incomplete"};
    const char *group = row < ROW_SENDS ? "calls" : "sends";
    const int lane = row < ROW_SENDS ? row : row - ROW_SENDS;
    const bool last = ROW_SENDS - 1 == row || ROW_RECEIVES - 1 == row;
    char *name = row >= ROW_RECEIVES ? text_of("%s", singles[row - ROW_RECEIVES])
                 : last              ? text_of("%s, the rest", group)
                 : lane > 0          ? text_of("%s %d", group, lane + 1)
                                     : text_of("%s", group);

    put_metadata(writer, row, "thread", name, row);
    writer->named[row] = true;
    free(name);
}

static void begin_slice(writer_t *writer, int row, int64_t begin_ns, int64_t end_ns)
{
    if (!writer->named[row]) {
        name_row(writer, row);
    }
    begin_event(writer, 'X', row, begin_ns);
    put(writer, ",\"dur\":" MICROSECONDS, SPLIT(end_ns - begin_ns));
}

static void put_length(writer_t *writer, const char *key, int64_t from_ns, int64_t to_ns)
{
    if (0 != from_ns && 0 != to_ns) {
        put(writer, ",\"%s\":%" PRId64, key, to_ns - from_ns);
    }
}

static void begin_process(writer_t *writer, uint32_t track, char *name)
{
    *writer = (writer_t){writer->trace, writer->file, writer->quoted, .pid = track + 1};
    put_metadata(writer, ROW_CALLS, "process", name, track);
    free(name);
}

static void put_known(writer_t *writer, const char *key, uint32_t text)
{
    if ('\0' != *writer->trace->texts[text]) {
        put(writer, ",\"%s\":%s", key, writer->quoted[text]);
    }
}

static void put_site(writer_t *writer, const timed_item_t *item)
{
    const timed_trace_site_t *site = &writer->trace->sites[item->site];

    put_known(writer, "api", site->api);
    put_known(writer, "function", site->function);
    put_known(writer, "site", site->site);
}

static void write_call(writer_t *writer, const timed_trace_event_t *event)
{
    const timed_item_t *call = &event->item;

    begin_slice(writer, ROW_CALLS + event->lane, event->from_ns, event->to_ns);
    put(writer, ",\"cat\":\"call\",\"name\":%s,\"args\":{\"bytes\":%" PRIu64,
        writer->quoted[call->name], call->bytes);
    put_site(writer, call);
    if (0 != call->call.comm) {
        put(writer, ",\"comm\":%s", writer->quoted[call->comm_name]);
    }
    if (call->peer >= 0) {
        put(writer, ",\"peer\":%d", call->peer);
    }
    if (call->tag >= 0) {
        put(writer, ",\"tag\":%d", call->tag);
    }
    if (call->call.count > 1) {
        put(writer, ",\"count\":%" PRIu64 ",\"inside_ns\":%" PRId64, call->call.count,
            call->inside_ns);
    }
    put(writer, "%s}}", 0 != (call->flags & TIMED_ITEM_UNRETURNED) ? ",\"returned\":false" : "");
}

static void begin_message_end(writer_t *writer, const timed_item_t *end)
{
    const bool sends = TIMED_ITEM_SEND == end->kind;
    char name[TIMED_MESSAGE_NAME_MAX];

    put(writer, ",\"cat\":\"message\",\"name\":\"%s ", sends ? "to" : "from");
    if (end->peer >= 0) {
        put(writer, "%d", end->peer);
    } else {
        put(writer, "unknown");
    }
    put(writer, "\",\"args\":{\"message\":\"%s\",\"comm\":%s,\"bytes\":%" PRIu64 ",\"call\":%s",
        timed_message_name(&end->message, name), writer->quoted[end->comm_name], end->bytes,
        writer->quoted[end->name]);
    if (0 == (end->flags & TIMED_ITEM_MPIS_TAG)) {
        put(writer, ",\"tag\":%d", end->tag);
    }
    put_site(writer, end);
}

/*
 * Perfetto ties an end of a flow to the slice that it has just read, and Chromium to one with the
 * same instant and category.
 */
static void put_flow(writer_t *writer, int row, int64_t ns, const timed_item_t *end)
{
    if (0 != (end->flags & TIMED_ITEM_PAIRED)) {
        begin_event(writer, TIMED_ITEM_SEND == end->kind ? 's' : 'f', row, ns);
        put(writer, ",\"cat\":\"message\",\"name\":\"message\",\"id\":%" PRIu64 "%s}", end->serial,
            TIMED_ITEM_SEND == end->kind ? "" : ",\"bp\":\"e\"");
    }
}

static void write_send(writer_t *writer, const timed_trace_event_t *event)
{
    const timed_item_t *send = &event->item;
    const int row = ROW_SENDS + event->lane;

    begin_slice(writer, row, event->from_ns, event->to_ns);
    begin_message_end(writer, send);
    put(writer, ",\"protocol\":\"%s\",\"wire_source\":\"%s\"", timed_protocol_name(send->protocol),
        timed_wire_source_name(send->wire_source));
    put_length(writer, "to_wire_ns", send->begin_ns, send->wire_ns);
    put_length(writer, "to_complete_ns", send->begin_ns, send->end_ns);
    put(writer, "}}");
    put_flow(writer, row, send->begin_ns, send);
}

/* Chromium drops a flow whose end is ahead of its start in the file, so it follows its send. */
static void write_receive(const writer_t *current, const timed_item_t *receive)
{
    const bool delivered = 0 != (receive->flags & TIMED_ITEM_DELIVERED);
    writer_t writer = {current->trace, current->file, current->quoted,
                       .pid = receive->message.receiver + 1, .named[ROW_RECEIVES] = true};

    begin_slice(&writer, ROW_RECEIVES, receive->end_ns, receive->end_ns);
    begin_message_end(&writer, receive);
    put_length(&writer, "since_arrived_ns", receive->arrived_ns, delivered ? receive->end_ns : 0);
    put(&writer, "%s%s}}",
        0 != (receive->flags & TIMED_ITEM_UNEXPECTED) ? ",\"unexpected\":true" : "",
        delivered ? "" : ",\"delivered\":false");
    put_flow(&writer, ROW_RECEIVES, receive->end_ns, receive);
}

static void write_rank(writer_t *writer, int32_t rank)
{
    const timed_rank_t *row = writer->trace->ranks[rank];
    char *caveat = trace_rank_caveat(writer->trace, rank);

    begin_process(writer, rank,
                  NULL == caveat ? text_of("rank %d on %s", rank, row->host)
                                 : text_of("rank %d on %s (%s)", rank, row->host, caveat));
    name_row(writer, ROW_RECEIVES);
    /* Viewers hide a process that has no event. */
    if (NULL != caveat) {
        begin_slice(writer, ROW_CAVEAT, writer->trace->first_ns, writer->trace->last_ns);
        put_text(writer, ",\"cat\":\"caveat\",\"name\":", caveat, "}");
    }
    free(caveat);
    for (const timed_trace_event_t *event; NULL != (event = trace_next(writer->trace, rank));) {
        if (TIMED_ITEM_CALL == event->item.kind) {
            write_call(writer, event);
        } else if (TIMED_ITEM_SEND == event->item.kind) {
            write_send(writer, event);
        } else {
            write_receive(writer, &event->item);
        }
    }
}

static void write_fragment(writer_t *writer, const timed_trace_event_t *event)
{
    const timed_item_t *fragment = &event->item;
    char name[TIMED_MESSAGE_NAME_MAX];

    begin_slice(writer, event->is_end ? ROW_FRAGMENTS : ROW_UNSTAMPED, event->from_ns,
                event->to_ns);
    put(writer,
        ",\"cat\":\"fragment\",\"name\":%s,\"args\":{\"rank\":%d,\"class\":\"%s\","
        "\"bytes\":%" PRIu64 ",\"message\":\"%s\",\"wire_source\":\"%s\"",
        writer->quoted[fragment->name], fragment->rank,
        timed_class_name(0 != (fragment->flags & TIMED_ITEM_DATA) ? TIMED_CLASS_DATA
                                                                  : TIMED_CLASS_CONTROL),
        fragment->bytes, timed_message_name(&fragment->message, name),
        timed_wire_source_name(fragment->wire_source));
    if (fragment->peer >= 0) {
        put(writer, ",\"peer\":%d", fragment->peer);
    }
    put_length(writer, "to_wire_ns", fragment->begin_ns, fragment->end_ns);
    if (TIMED_STATUS_OK != fragment->status) {
        put(writer, ",\"status\":\"%s\"", timed_status_name(fragment->status));
    }
    put(writer, "}}");
}

static void write_rail(writer_t *writer, uint32_t index)
{
    timed_trace_t *trace = writer->trace;
    const uint32_t track = trace->rank_count + index;

    begin_process(writer, track,
                  text_of("rail %s on %s", trace->texts[trace->rails[index].name],
                          trace->texts[trace->rails[index].host]));
    for (const timed_trace_event_t *event; NULL != (event = trace_next(trace, track));) {
        if (TIMED_ITEM_GAP == event->item.kind) {
            begin_slice(writer, ROW_GAPS, event->from_ns, event->to_ns);
            put(writer, ",\"cat\":\"gap\",\"name\":\"gap\",\"args\":{\"promised_ns\":%" PRId64 "}}",
                event->item.promised_ns);
        } else if (event->is_end || 0 == event->item.end_ns) {
            write_fragment(writer, event);
        }
        if (event->waiting_bytes >= 0) {
            begin_event(writer, 'C', ROW_FRAGMENTS, event->is_end ? event->to_ns : event->from_ns);
            put(writer, ",\"name\":\"waiting\",\"args\":{\"bytes\":%" PRId64 "}}",
                event->waiting_bytes);
        }
    }
}

/* Every other event begins with a comma, so the list begins with one that is always there. */
static void write_head(writer_t *writer)
{
    const timed_trace_t *trace = writer->trace;
    const timed_job_t *job = timed_reader_job(trace->reader);
    char *caveat = trace_caveat(trace);

    put(writer, "{\"displayTimeUnit\":\"ns\",\"otherData\":{\"creator\":\"ompi-timed %s\"",
        TIMED_VERSION);
    put_text(writer, ",\"job\":", job->id, "");
    put_text(writer, ",\"program\":", job->program, "");
    put_text(writer, ",\"caveat\":", NULL == caveat ? "" : caveat, "");
    put(writer, ",\"origin_ns\":\"%" PRId64 "\",\"lost\":%" PRIu64 "},\"traceEvents\":[\n",
        trace->first_ns, timed_reader_lost(trace->reader));
    put(writer, "{\"ph\":\"i\",\"pid\":0,\"tid\":0,\"ts\":0,\"s\":\"g\",\"cat\":\"%s\"",
        NULL == caveat ? "job" : "caveat");
    put_text(writer, ",\"name\":", NULL == caveat ? "start" : caveat, "}");
    free(caveat);
}

void perfetto_write(timed_trace_t *trace)
{
    writer_t writer = {trace, target_open_file(),
                       .quoted = must(calloc(trace->text_count + 1, sizeof(char *)))};

    for (uint32_t i = 0; i < trace->text_count; i++) {
        writer.quoted[i] = escape_for_json(trace->texts[i]);
    }
    write_head(&writer);
    for (int32_t rank = 0; rank < trace->rank_count; rank++) {
        if (timed_trace_has_rank(trace, rank)) {
            write_rank(&writer, rank);
        }
    }
    for (uint32_t i = 0; i < trace->rail_count; i++) {
        write_rail(&writer, i);
    }
    put(&writer, "\n]}\n");
    for (uint32_t i = 0; i < trace->text_count; i++) {
        free(writer.quoted[i]);
    }
    free(writer.quoted);
}
