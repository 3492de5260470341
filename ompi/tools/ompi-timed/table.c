#include "table.h"

#include "escape.h"
#include "terminal.h"
#include "tool.h"
#include "values.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Rows gather until they fill this much. */
#define FLUSH_BYTES 65536

/* The most that a number or a plain word takes, with the punctuation around it. */
#define SHORT_CELL_BYTES 64

typedef struct {
    timed_column_type_t type;
    int width;
    size_t index;    /* Of its cell. */
    uint64_t origin; /* What its numbers count from. */
    char *key;       /* In JSON, all that comes before the value. */
    size_t key_bytes;
} column_t;

/* In the aligned format the buffer holds cells that end in NUL, and flushing lays them out. */
struct table {
    terminal_t *terminal; /* If it is set, nothing else is. */
    column_t *columns;
    size_t count;
    format_t format;
    size_t row_bytes; /* The most that a row of short cells takes. */
    char *buffer;
    size_t used;
    size_t size;
};

static void pad(int spaces)
{
    while (spaces-- > 0) {
        putchar_unlocked(' ');
    }
}

/* Columns only ever widen, so later rows stay in line with these unless they need more room. */
static void write_aligned(table_t *table)
{
    const char *const end = table->buffer + table->used;
    size_t at = 0;

    for (const char *cell = table->buffer; cell < end; cell += strlen(cell) + 1) {
        const int width = width_on_screen(cell);
        if (width > table->columns[at].width) {
            table->columns[at].width = width;
        }
        at = at + 1 == table->count ? 0 : at + 1;
    }
    for (const char *cell = table->buffer; cell < end; cell += strlen(cell) + 1) {
        const int spare = table->columns[at].width - width_on_screen(cell);
        const bool numeric = TIMED_COLUMN_TEXT != table->columns[at].type;
        pad(numeric ? spare : 0);
        (void) fputs_unlocked(cell, stdout);
        if (++at == table->count) {
            putchar_unlocked('\n');
            at = 0;
        } else {
            pad(numeric ? 2 : spare + 2);
        }
    }
}

void table_flush(table_t *table)
{
    if (NULL != table->terminal) {
        terminal_flush(table->terminal);
    } else if (0 == table->used) {
        return;
    } else if (FORMAT_TABLE == table->format) {
        write_aligned(table);
    } else {
        (void) fwrite(table->buffer, 1, table->used, stdout);
    }
    table->used = 0;
    if (0 != fflush(stdout) || 0 != ferror(stdout)) {
        output_failed(errno);
    }
}

void table_close(table_t *table)
{
    table_flush(table);
    if (NULL != table->terminal) {
        terminal_close(table->terminal);
    }
    for (size_t i = 0; i < table->count; i++) {
        free(table->columns[i].key);
    }
    free(table->columns);
    free(table->buffer);
    free(table);
}

static inline char *put_pair(char *at, uint32_t value)
{
    static const char pairs[] = "00010203040506070809101112131415161718192021222324"
                                "25262728293031323334353637383940414243444546474849"
                                "50515253545556575859606162636465666768697071727374"
                                "75767778798081828384858687888990919293949596979899";
    return mempcpy(at, pairs + 2 * (size_t) value, 2);
}

static inline char *put_four(char *at, uint32_t value)
{
    return put_pair(put_pair(at, value / 100), value % 100);
}

static inline char *put_eight(char *at, uint32_t value)
{
    return put_four(put_four(at, value / 10000), value % 10000);
}

/* A number below 10,000, without leading zeros. */
static inline char *put_leading(char *at, uint32_t value)
{
    const uint32_t first = value < 100 ? value : value / 100;

    if (first < 10) {
        *at++ = (char) ('0' + first);
    } else {
        at = put_pair(at, first);
    }
    return value < 100 ? at : put_pair(at, value % 100);
}

/* printf() would take most of a row's time. No group of digits here waits for the one before. */
static char *put_decimal(char *at, uint64_t value)
{
    const uint64_t eight = 100000000;

    if (value < 10000) {
        return put_leading(at, (uint32_t) value);
    }
    const uint64_t high = value / eight;
    const uint32_t first = (uint32_t) (0 == high ? value : high < eight ? high : high / eight);

    at = first < 10000 ? put_leading(at, first)
                       : put_four(put_leading(at, first / 10000), first % 10000);
    at = high < eight ? at : put_eight(at, (uint32_t) (high % eight));
    return 0 == high ? at : put_eight(at, (uint32_t) (value % eight));
}

static inline char *put_number(char *at, const column_t *column, const timed_cell_t *cell)
{
    const uint64_t value = cell->count - column->origin;
    const bool negative = (int64_t) value < 0 && TIMED_COLUMN_COUNT != column->type
                          && TIMED_COLUMN_BYTES != column->type;

    *at = '-';
    return put_decimal(at + negative, negative ? -value : value);
}

/* Whether a character means nothing special in any of the formats. */
static inline bool is_plain(char c)
{
    static const bool plain[256]
        = {['.' ... ':'] = true, ['A' ... 'Z'] = true, ['_'] = true, ['a' ... 'z'] = true};
    return plain[(unsigned char) c];
}

/* Copies a short word that needs no escaping, or returns NULL. */
static inline char *put_plain(char *at, const char *text, bool quoted)
{
    const char *const limit = at + SHORT_CELL_BYTES - 4;

    *at = '"';
    for (at += quoted; is_plain(*text) && at < limit;) {
        *at++ = *text++;
    }
    *at = '"';
    return '\0' == *text ? at + quoted : NULL;
}

/* Returns where `at` is in the buffer once there is room there for `bytes` and a short row. */
static inline char *make_room(table_t *table, const char *at, size_t bytes)
{
    const size_t used = (size_t) (at - table->buffer);

    if (used + bytes + table->row_bytes > table->size) {
        table->size = used + bytes + table->row_bytes + FLUSH_BYTES;
        table->buffer = must(realloc(table->buffer, table->size));
    }
    return table->buffer + used;
}

static inline char *put_text(table_t *table, char *at, const char *text)
{
    static char *(*const escapes[])(const char *) = {
        [FORMAT_TABLE] = escape_for_terminal,
        [FORMAT_CSV] = escape_for_csv,
        [FORMAT_JSONL] = escape_for_json,
    };
    char *end = put_plain(at, text, FORMAT_JSONL == table->format);

    if (NULL == end) {
        char *safe = escapes[table->format](text);
        end = stpcpy(make_room(table, at, strlen(safe)), safe);
        free(safe);
    }
    return end;
}

void table_row(table_t *table, const timed_cell_t *cells)
{
    if (NULL != table->terminal) {
        if (terminal_row(table->terminal, cells)) {
            table_flush(table);
        }
        return;
    }
    const format_t format = table->format;
    const column_t *const end = table->columns + table->count;
    char *at = make_room(table, table->buffer + table->used, 0);

    for (const column_t *column = table->columns; column < end; column++) {
        const timed_cell_t *cell = &cells[column->index];

        if (FORMAT_JSONL == format) {
            at = mempcpy(at, column->key, column->key_bytes);
        }
        if (!cell->empty) {
            at = TIMED_COLUMN_TEXT == column->type ? put_text(table, at, cell->text)
                                                   : put_number(at, column, cell);
        } else if (FORMAT_CSV != format) {
            at = stpcpy(at, FORMAT_TABLE == format ? "-" : "null");
        }
        *at++ = FORMAT_TABLE == format ? '\0' : ',';
    }
    /* The row's end takes the place of the last comma. */
    if (FORMAT_TABLE != format) {
        at = stpcpy(at - 1, FORMAT_CSV == format ? "\n" : "}\n");
    }
    table->used = (size_t) (at - table->buffer);
    if (table->used >= FLUSH_BYTES) {
        table_flush(table);
    }
}

bool table_take_option(table_request_t *request, int option)
{
    static const char *const formats[] = {"table", "csv", "jsonl", NULL};

    switch (option) {
    case 'F':
        request->format = value_word("--format", optarg, formats);
        return true;
    case 'C':
        select_columns(&request->columns, request->table, optarg);
        request->has_chosen_columns = true;
        return true;
    case 'R':
        request->relative = true;
        return true;
    case 'L':
        request->lists_columns = true;
        return true;
    case 'q':
        be_quiet();
        return true;
    default:
        return false;
    }
}

bool table_settle(table_request_t *request)
{
    if (!request->has_chosen_columns) {
        select_all_columns(&request->columns, request->table);
    }
    if (request->lists_columns) {
        columns_describe(&request->columns, request->table);
    }
    return !request->lists_columns;
}

/* The heading is a row in which every column is text. */
static void add_heading(table_t *table, const table_request_t *request)
{
    size_t count = 1;

    while (NULL != timed_table_column(request->table, count)) {
        count++;
    }
    timed_cell_t *names = must(calloc(count, sizeof(*names)));
    for (size_t i = 0; i < count; i++) {
        names[i].text = timed_table_column(request->table, i)->name;
    }
    table_row(table, names);
    free(names);
}

table_t *table_open(const table_request_t *request)
{
    table_t *table = must(calloc(1, sizeof(*table)));

    if (FORMAT_TABLE == request->format && 1 == isatty(STDOUT_FILENO)) {
        table->terminal = terminal_open(request);
        return table;
    }
    *table = (table_t){.format = request->format,
                       .columns = must(calloc(request->columns.count, sizeof(column_t))),
                       .count = request->columns.count,
                       .buffer = must(malloc(FLUSH_BYTES)),
                       .size = FLUSH_BYTES};
    for (size_t i = 0; i < table->count; i++) {
        const size_t index = request->columns.items[i];
        const timed_column_t *column = timed_table_column(request->table, index);
        char *key = text_of("%s\"%s\":", 0 == i ? "{" : "", column->name);

        table->columns[i] = (column_t){.type = TIMED_COLUMN_TEXT,
                                       .width = request->streamed ? column->width : 0,
                                       .index = index,
                                       .key = key,
                                       .key_bytes = strlen(key)};
        table->row_bytes += strlen(key) + SHORT_CELL_BYTES;
    }
    if (FORMAT_JSONL != table->format) {
        add_heading(table, request);
    }
    for (column_t *column = table->columns; column < table->columns + table->count; column++) {
        column->type = timed_table_column(request->table, column->index)->type;
        column->origin = request->relative && TIMED_COLUMN_INSTANT == column->type
                             ? (uint64_t) request->start_ns
                             : 0;
    }
    return table;
}
