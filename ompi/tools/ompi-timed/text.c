#include "text.h"

#include "escape.h"
#include "terminal.h"
#include "tool.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    LEAST_WIDTH = 20,
    LEAST_NAME = 8,
    GAP = 2,
};

#define BOLD "\033[1m"
#define PLAIN "\033[m"

static bool is_set(const char *value)
{
    return NULL != value && '\0' != *value;
}

text_t text_begin(FILE *out)
{
    const bool is_terminal = stdout == out && 1 == isatty(STDOUT_FILENO);
    const char *type = getenv("TERM");

    return (text_t){.out = out,
                    .width = stdout == out ? MAX(terminal_width(), LEAST_WIDTH) : USUAL_WIDTH,
                    .has_bold = is_terminal && is_set(type) && 0 != strcmp(type, "dumb")
                                && !is_set(getenv("NO_COLOR"))};
}

void text_skip(text_t *text)
{
    text->owes_empty_line = text->has_lines;
}

static void begin_line(text_t *text, bool bold)
{
    (void) fprintf(text->out, "%s%s", text->owes_empty_line ? "\n" : "",
                   bold && text->has_bold ? BOLD : "");
    text->owes_empty_line = false;
    text->has_lines = true;
}

static void end_line(text_t *text, bool bold)
{
    (void) fputs(bold && text->has_bold ? PLAIN "\n" : "\n", text->out);
}

/* Returns the end of as much as fits in `room` columns. */
static const char *fitting_end(const char *safe, int room)
{
    for (const char *next = safe; '\0' != *safe && 0 <= (room -= step_on_screen(&next));) {
        safe = next;
    }
    return safe;
}

/* A number stays with its unit, and a rank with its number. */
static bool binds(const char *line, const char *space)
{
    return isdigit((unsigned char) space[-1])
           || (space - line >= 4 && 0 == strncasecmp(space - 4, "rank", 4)
               && isdigit((unsigned char) space[1]));
}

/* Code between backquotes stays on one line if it can, so that it can be copied. */
static const char *line_end(const char *line, int room, bool *in_code)
{
    const char *end = fitting_end(line, room);
    const char *any = NULL;
    const char *good = NULL;
    bool code = *in_code;

    for (const char *at = line; '\0' != *end && at <= end; at++) {
        code ^= '`' == *at;
        if (' ' == *at && at > line) {
            any = at;
            good = code || binds(line, at) ? good : at;
        }
    }
    end = NULL != good ? good : NULL != any ? any : end;
    for (; line < end; line++) {
        *in_code ^= '`' == *line;
    }
    return end;
}

static void wrap(text_t *text, bool bold, const char *label, const char *format, va_list arguments)
    __attribute__((format(printf, 4, 0)));

static void wrap(text_t *text, bool bold, const char *label, const char *format, va_list arguments)
{
    char *words = vtext_of(format, arguments);
    char *safe = escape_for_terminal(words);
    const int indent = (int) strlen(label);
    bool in_code = false;

    for (const char *line = safe; '\0' != *line; label = "") {
        const char *end = line_end(line, MAX(text->width - indent, LEAST_NAME), &in_code);

        begin_line(text, bold);
        (void) fprintf(text->out, "%*s%.*s", indent, label, (int) (end - line), line);
        end_line(text, bold);
        line = end + strspn(end, " ");
    }
    free(safe);
    free(words);
}

void text_item(text_t *text, const char *label, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    wrap(text, false, label, format, arguments);
    va_end(arguments);
}

void text_lead(text_t *text, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    wrap(text, true, "", format, arguments);
    va_end(arguments);
}

void text_cell(text_table_t *table, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    char *words = vtext_of(format, arguments);
    va_end(arguments);
    table->cells = must(reallocarray(table->cells, table->count + 1, sizeof(*table->cells)));
    table->cells[table->count++] = escape_for_terminal(words);
    free(words);
}

/* The widest name gives way first. */
static void fit(const text_t *text, const text_table_t *table, int widths[TEXT_MAX_COLUMNS])
{
    int excess = GAP * (table->columns - 1) - text->width;

    for (size_t i = 0; i < table->count; i++) {
        int *width = &widths[i % (size_t) table->columns];
        const int more = MAX(width_on_screen(table->cells[i]) - *width, 0);

        *width += more;
        excess += more;
    }
    for (; excess > 0 && table->names > 0; excess--) {
        int widest = 0;
        for (int i = 1; i < table->names; i++) {
            widest = widths[i] > widths[widest] ? i : widest;
        }
        widths[widest] -= widths[widest] > LEAST_NAME;
    }
}

/* A name loses its beginning, as paths and hosts differ most at their ends. */
static void write_row(text_t *text, const text_table_t *table, char *const *row, const int *widths)
{
    int owed = 0; /* Spaces, which are written only before more text. */

    for (int i = 0; i < table->columns; i++) {
        const char *cell = row[i];
        int width = width_on_screen(cell);
        const bool is_cut = width > widths[i];

        while (is_cut && width >= widths[i]) {
            width -= step_on_screen(&cell);
        }
        const int spare = widths[i] - width - is_cut;
        owed += i < table->names ? 0 : spare;
        if ('\0' != *row[i]) {
            (void) fprintf(text->out, "%*s%s%s", owed, "", is_cut ? "…" : "", cell);
            owed = 0;
        }
        owed += GAP + (i < table->names ? spare : 0);
    }
}

void text_table(text_t *text, text_table_t *table)
{
    const size_t columns = (size_t) table->columns;
    int widths[TEXT_MAX_COLUMNS] = {0};

    fit(text, table, widths);
    for (size_t i = 0; i + columns <= table->count; i += columns) {
        begin_line(text, 0 == i);
        write_row(text, table, table->cells + i, widths);
        end_line(text, 0 == i);
    }
    for (; table->count > 0; table->count--) {
        free(table->cells[table->count - 1]);
    }
    free(table->cells);
    table->cells = NULL;
}
