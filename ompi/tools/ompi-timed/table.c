#include "table.h"

#include "escape.h"
#include "tool.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

/* Rows gather until they fill this much. */
#define FLUSH_BYTES 65536

/* The most that a number or a plain word takes, with the punctuation around it. */
#define SHORT_CELL_BYTES 64

typedef struct {
    char *key; /* In JSON, all that comes before the value. */
    size_t key_bytes;
    int width;
} layout_t;

/* In the aligned format the buffer holds cells that end in NUL, and flushing lays them out. */
struct table {
    const column_t *columns;
    layout_t *layout;
    size_t count;
    size_t column;
    format_t format;
    char *buffer;
    size_t used;
    size_t size;
};

table_t *table_open(const column_t *columns, format_t format, bool streamed)
{
    table_t *table = must(malloc(sizeof(*table)));
    *table = (table_t){.columns = columns, .format = format, .count = 1, .size = FLUSH_BYTES};
    table->buffer = must(malloc(table->size));
    while (NULL != columns[table->count].name) {
        table->count++;
    }
    table->layout = must(calloc(table->count, sizeof(layout_t)));
    for (size_t i = 0; i < table->count; i++) {
        layout_t *layout = &table->layout[i];
        layout->width = streamed ? columns[i].width : 0;
        if (FORMAT_JSONL == format) {
            layout->key = text_of("%c\"%s\":", 0 == i ? '{' : ',', columns[i].name);
            layout->key_bytes = strlen(layout->key);
        } else {
            table_text(table, columns[i].name);
        }
    }
    return table;
}

static int width_on_screen(const char *text)
{
    int width = 0;
    for (size_t left = strlen(text); left > 0;) {
        wchar_t character = (unsigned char) *text;
        /* The text has been escaped, so it is valid and printable. */
        const size_t length = character < 0x80 ? 1 : mbrtowc(&character, text, left, NULL);
        width += character < 0x80 ? 1 : wcwidth(character);
        text += length;
        left -= length;
    }
    return width;
}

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
        if (width > table->layout[at].width) {
            table->layout[at].width = width;
        }
        at = at + 1 == table->count ? 0 : at + 1;
    }
    for (const char *cell = table->buffer; cell < end; cell += strlen(cell) + 1) {
        const int spare = table->layout[at].width - width_on_screen(cell);
        const bool numeric = table->columns[at].numeric;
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
    if (0 == table->used) {
        return;
    }
    if (FORMAT_TABLE == table->format) {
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
    for (size_t i = 0; i < table->count; i++) {
        free(table->layout[i].key);
    }
    free(table->layout);
    free(table->buffer);
    free(table);
}

/* Returns where the cell's value goes, with room for `bytes` more than a short cell. */
static inline char *begin_cell(table_t *table, size_t bytes)
{
    const layout_t *layout = &table->layout[table->column];
    const size_t needed = table->used + layout->key_bytes + bytes + SHORT_CELL_BYTES;

    if (needed > table->size) {
        table->size = needed + FLUSH_BYTES;
        table->buffer = must(realloc(table->buffer, table->size));
    }
    char *at = table->buffer + table->used;
    return NULL == layout->key ? at : mempcpy(at, layout->key, layout->key_bytes);
}

static inline void end_cell(table_t *table, char *at)
{
    const bool last = ++table->column == table->count;

    if (FORMAT_CSV == table->format) {
        *at++ = last ? '\n' : ',';
    } else if (FORMAT_TABLE == table->format) {
        *at++ = '\0';
    } else if (last) {
        *at++ = '}';
        *at++ = '\n';
    }
    table->used = (size_t) (at - table->buffer);
    if (last) {
        table->column = 0;
        if (table->used >= FLUSH_BYTES) {
            table_flush(table);
        }
    }
}

void table_none(table_t *table)
{
    char *at = begin_cell(table, 0);
    if (FORMAT_CSV != table->format) {
        at = stpcpy(at, FORMAT_TABLE == table->format ? "-" : "null");
    }
    end_cell(table, at);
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
    const uint64_t upper = value / eight;
    const uint32_t first = (uint32_t) (0 == upper ? value : upper < eight ? upper : upper / eight);

    at = first < 10000 ? put_leading(at, first)
                       : put_four(put_leading(at, first / 10000), first % 10000);
    at = upper < eight ? at : put_eight(at, (uint32_t) (upper % eight));
    return 0 == upper ? at : put_eight(at, (uint32_t) (value % eight));
}

void table_number(table_t *table, uint64_t value)
{
    end_cell(table, put_decimal(begin_cell(table, 0), value));
}

void table_signed(table_t *table, int64_t value)
{
    char *at = begin_cell(table, 0);
    *at = '-';
    end_cell(table,
             put_decimal(at + (value < 0), value < 0 ? -(uint64_t) value : (uint64_t) value));
}

void table_instant(table_t *table, int64_t instant_ns)
{
    if (instant_ns > 0) {
        table_number(table, (uint64_t) instant_ns);
    } else {
        table_none(table);
    }
}

void table_rank(table_t *table, int32_t rank)
{
    if (rank >= 0) {
        table_number(table, (uint64_t) rank);
    } else {
        table_none(table);
    }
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

void table_text(table_t *table, const char *text)
{
    static char *(*const escapes[])(const char *) = {
        [FORMAT_TABLE] = escape_for_terminal,
        [FORMAT_CSV] = escape_for_csv,
        [FORMAT_JSONL] = escape_for_json,
    };
    if ('\0' == *text) {
        table_none(table);
        return;
    }
    char *end = put_plain(begin_cell(table, 0), text, FORMAT_JSONL == table->format);
    if (NULL == end) {
        char *safe = escapes[table->format](text);
        end = stpcpy(begin_cell(table, strlen(safe)), safe);
        free(safe);
    }
    end_cell(table, end);
}
