/* The columns of the tables that a rank prints too, and the lines in which it prints them. */
#include "opal/timed/columns.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define FRAGMENT_COLUMNS(COLUMN)                                                                   \
    COLUMN(rank, RANK, 0, row->rank, true)                                                         \
    COLUMN(peer, RANK, 0, row->peer, true)                                                         \
    COLUMN(btl, TEXT, 5, row->btl, true)                                                           \
    COLUMN(rail, TEXT, 6, row->rail, true)                                                         \
    COLUMN(op, TEXT, 4, timed_op_name(row->op), true)                                              \
    COLUMN(class, TEXT, 7, timed_class_name(row->class_), true)                                    \
    COLUMN(kind, TEXT, 5, timed_kind_name(row->kind), true)                                        \
    COLUMN(bytes, BYTES, 8, row->bytes, true)                                                      \
    COLUMN(posted_ns, INSTANT, TIMED_INSTANT_WIDTH, row->posted_ns, true)                          \
    COLUMN(wire_ns, INSTANT, TIMED_INSTANT_WIDTH, row->wire_ns, true)                              \
    COLUMN(wire_source, TEXT, 0, timed_wire_source_name(row->wire_source), true)                   \
    COLUMN(complete_ns, INSTANT, TIMED_INSTANT_WIDTH, row->complete_ns, true)                      \
    COLUMN(acked_ns, INSTANT, 0, row->acked_ns, true)                                              \
    COLUMN(status, TEXT, 7, timed_status_name(row->status), true)                                  \
    COLUMN(message, TEXT, 0, timed_message_name(&row->message, out->message), true)                \
    COLUMN(coalesced, NUMBER, 0, row->coalesced, true)
TIMED_DEFINE_COLUMNS(timed_fragment_columns, timed_fragment_t, FRAGMENT_COLUMNS);

#define IS_SPLIT(row) (TIMED_ROLE_FILE == (row)->role && 0 != (row)->end_ns)

#define CALL_COLUMNS(COLUMN)                                                                       \
    COLUMN(rank, RANK, 0, row->rank, true)                                                         \
    COLUMN(call, TEXT, 13, row->call, true)                                                        \
    COLUMN(comm, TEXT, 14, row->comm, true)                                                        \
    COLUMN(peer, RANK, 0, row->peer, true)                                                         \
    COLUMN(bytes, BYTES, 8, row->bytes, true)                                                      \
    COLUMN(begin_ns, INSTANT, TIMED_INSTANT_WIDTH, row->begin_ns, true)                            \
    COLUMN(end_ns, INSTANT, TIMED_INSTANT_WIDTH, row->end_ns, true)                                \
    COLUMN(count, COUNT, 0, row->count, true)                                                      \
    COLUMN(tag, NUMBER, 0, row->tag, row->tag >= 0 && 0 != row->comm_id)                           \
    COLUMN(message, TEXT, 12, timed_message_name(&row->message, out->message), true)               \
    COLUMN(api, TEXT, 13, row->api, true)                                                          \
    COLUMN(function, TEXT, 16, row->function, true)                                                \
    COLUMN(site, TEXT, 16, row->site, true)                                                        \
    COLUMN(exchange_ns, DURATION, 0, row->exchange_ns, IS_SPLIT(row))                              \
    COLUMN(file_ns, DURATION, 0, row->inside_ns - row->exchange_ns, IS_SPLIT(row))                 \
    COLUMN(estimated, NUMBER, 0, 1, row->estimated)
TIMED_DEFINE_COLUMNS(timed_call_columns, timed_call_t, CALL_COLUMNS);

#define SEND_COLUMNS(COLUMN)                                                                       \
    COLUMN(message, TEXT, 0, timed_message_name(&row->message, out->message), true)                \
    COLUMN(sender, RANK, 0, row->message.sender, true)                                             \
    COLUMN(receiver, RANK, 0, row->message.receiver, true)                                         \
    COLUMN(comm, TEXT, 0, row->comm, true)                                                         \
    COLUMN(tag, NUMBER, 0, row->tag, true)                                                         \
    COLUMN(bytes, BYTES, 0, row->bytes, true)                                                      \
    COLUMN(call, TEXT, 0, row->call, true)                                                         \
    COLUMN(issued_ns, INSTANT, 0, row->issued_ns, true)                                            \
    COLUMN(started_ns, INSTANT, 0, row->started_ns, true)                                          \
    COLUMN(wire_ns, INSTANT, 0, row->wire_ns, true)                                                \
    COLUMN(complete_ns, INSTANT, 0, row->complete_ns, true)                                        \
    COLUMN(wire_source, TEXT, 0, timed_wire_source_name(row->wire_source), true)                   \
    COLUMN(purpose, TEXT, 0, timed_purpose_name(timed_message_purpose(row)), true)
TIMED_DEFINE_COLUMNS(timed_send_columns, timed_message_t, SEND_COLUMNS);

/* The room that is left of a line. `end` is the place of the final NUL in a full one. */
typedef struct {
    char *at;
    char *end;
} line_t;

/* Puts a backslash before each of the `escaped` characters. */
static void put(line_t *line, const char *text, const char *escaped)
{
    for (; '\0' != *text && line->at < line->end; text++) {
        if ('\0' != *escaped && NULL != strchr(escaped, *text)) {
            *line->at++ = '\\';
        }
        if (line->at < line->end) {
            *line->at++ = *text;
        }
    }
}

static void put_cell(line_t *line, timed_column_type_t type, const timed_cell_t *cell)
{
    char digits[24];

    if (TIMED_COLUMN_TEXT == type) {
        /* Text with a space in it is quoted, so that it cannot pass for more columns. */
        const char *quote = NULL == strpbrk(cell->text, " \"\\=") ? "" : "\"";
        put(line, quote, "");
        put(line, cell->text, '\0' == *quote ? "" : "\"\\");
        put(line, quote, "");
        return;
    }
    if (TIMED_COLUMN_COUNT == type || TIMED_COLUMN_BYTES == type) {
        (void) snprintf(digits, sizeof(digits), "%" PRIu64, cell->count);
    } else {
        (void) snprintf(digits, sizeof(digits), "%" PRId64, cell->number);
    }
    put(line, digits, "");
}

void timed_columns_line(const timed_columns_t *columns, const void *row, char *line, size_t size)
{
    line_t rest = {line, line + size - 1};
    timed_cells_t filled;

    columns->fill(row, &filled);
    for (size_t i = 0; i < columns->count; i++) {
        put(&rest, " ", "");
        put(&rest, columns->columns[i].name, "");
        put(&rest, "=", "");
        if (!filled.cells[i].empty) {
            put_cell(&rest, columns->columns[i].type, &filled.cells[i]);
        }
    }
    *rest.at = '\0';
}
