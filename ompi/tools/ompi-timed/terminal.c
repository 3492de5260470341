#include "terminal.h"

#include "escape.h"
#include "layouts.h"
#include "tool.h"
#include "units.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <unistd.h>
#include <wchar.h>

enum {
    MAX_WIDTH = 1000,
    BATCH_ROWS = 4096, /* They are measured before the first of them is written. */
    GAP = 2,
    LEAST_TEXT = 20, /* Text may be cut to this width, and a path to its last part. */
    LEAST_PATH = 32, /* That last part may be cut to this. */
    INSTANT_WIDTH = sizeof("99.999999s") - 1,
    AMOUNT_WIDTH = sizeof("99.9kB") - 1,
};

#define ELLIPSIS "…"

typedef struct {
    const timed_column_t *column;
    size_t index;
    int priority;
    int unless; /* The index of placing_t's other column, or negative. */
    bool is_path;
    bool has_news; /* Some row has had a value in it that is worth showing. */
    bool is_wanted;
    bool was_withheld; /* Such a value was cut, or had no room. */
    int full;          /* What its cells have needed so far. */
    int least;
    int granted; /* While the room is being shared. */
    int width;   /* What it has, or 0. */
} field_t;

struct terminal {
    field_t *fields;   /* From left to right. */
    field_t **by_need; /* The same, by priority. */
    size_t count;
    char **cells; /* The batch, row by row. NULL for an empty one. */
    size_t rows;
    int64_t start_ns;
    bool fits_itself; /* The user has not chosen the columns. */
    bool has_heading;
};

int terminal_width(void)
{
    const char *columns = getenv("COLUMNS");
    const long asked = NULL == columns ? 0 : strtol(columns, NULL, 10);
    struct winsize size;

    if (asked > 0) {
        return (int) MIN(asked, MAX_WIDTH);
    }
    return 0 == ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) && size.ws_col > 0 ? size.ws_col
                                                                           : USUAL_WIDTH;
}

int step_on_screen(const char **text)
{
    wchar_t character = (unsigned char) **text;

    if (character < 0x80) {
        ++*text;
        return 1;
    }
    *text += mbrtowc(&character, *text, strnlen(*text, MB_LEN_MAX), NULL);
    return wcwidth(character);
}

int width_on_screen(const char *text)
{
    int width = 0;
    while ('\0' != *text) {
        width += step_on_screen(&text);
    }
    return width;
}

/* A cell that is measured when it comes would make a followed table jump at each longer one. */
static int expected_width(const timed_column_t *column)
{
    switch (column->type) {
    case TIMED_COLUMN_INSTANT:
        return INSTANT_WIDTH;
    case TIMED_COLUMN_BYTES:
    case TIMED_COLUMN_DURATION:
        return AMOUNT_WIDTH;
    default:
        return MIN(column->width, LEAST_TEXT);
    }
}

static void add_field(terminal_t *terminal, const table_request_t *request, size_t index,
                      const placing_t *placing)
{
    const timed_column_t *column = timed_table_column(request->table, index);
    const int width
        = MAX(column_stem_length(column), request->streamed ? expected_width(column) : 0);

    for (size_t i = 0; i < terminal->count; i++) {
        if (index == terminal->fields[i].index) {
            return;
        }
    }
    field_t *field = &terminal->fields[terminal->count];
    *field = (field_t){.column = column,
                       .index = index,
                       .priority = placing->priority,
                       .unless = NULL == placing->unless
                                     ? -1
                                     : timed_table_find_column(request->table, placing->unless),
                       .is_path = placing->is_path,
                       .is_wanted = placing->always,
                       .full = width,
                       .least = width};

    size_t at = terminal->count++;
    for (; at > 0 && terminal->by_need[at - 1]->priority > field->priority; at--) {
        terminal->by_need[at] = terminal->by_need[at - 1];
    }
    terminal->by_need[at] = field;
}

terminal_t *terminal_open(const table_request_t *request)
{
    terminal_t *terminal = must(malloc(sizeof(*terminal)));
    const placing_t *layout = layout_of(request->table);
    const size_t count = request->columns.count;

    *terminal = (terminal_t){.fields = must(calloc(count, sizeof(field_t))),
                             .by_need = must(calloc(count, sizeof(field_t *))),
                             .cells = must(calloc(BATCH_ROWS * count, sizeof(char *))),
                             .start_ns = request->start_ns,
                             .fits_itself = !request->has_chosen_columns};
    for (const placing_t *placing = layout; terminal->fits_itself && NULL != placing->name;
         placing++) {
        const int index = timed_table_find_column(request->table, placing->name);
        if (index >= 0) {
            add_field(terminal, request, (size_t) index, placing);
        }
    }
    const placing_t rest
        = {.priority = INT_MAX, .always = !terminal->fits_itself || NULL == layout->name};
    for (size_t i = 0; i < count; i++) {
        add_field(terminal, request, request->columns.items[i], &rest);
    }
    return terminal;
}

/* It is rounded down, so that --since takes it and still gives the row. */
static char *instant_text(int64_t instant_ns, int64_t start_ns)
{
    const bool before = instant_ns < start_ns;
    const uint64_t us = before ? ((uint64_t) start_ns - (uint64_t) instant_ns + 999) / 1000
                               : ((uint64_t) instant_ns - (uint64_t) start_ns) / 1000;

    return text_of("%s%" PRIu64 ".%06" PRIu64 "s", before ? "-" : "", us / 1000000, us % 1000000);
}

static char *cell_text(const terminal_t *terminal, const timed_column_t *column,
                       const timed_cell_t *cell)
{
    if (0 == strcmp("_ppm", column->name + column_stem_length(column))) {
        return text_of("%.1f%%", (double) cell->number / 1e4);
    }
    switch (column->type) {
    case TIMED_COLUMN_TEXT:
        return escape_for_terminal(cell->text);
    case TIMED_COLUMN_COUNT:
        return text_of("%" PRIu64, cell->count);
    case TIMED_COLUMN_BYTES:
        return text_of("%s", units_amount((double) cell->count, "B").text);
    case TIMED_COLUMN_INSTANT:
        return instant_text(cell->number, terminal->start_ns);
    case TIMED_COLUMN_DURATION:
        return text_of("%s%s", cell->number < 0 ? "-" : "",
                       units_duration(llabs(MAX(cell->number, -INT64_MAX))).text);
    default:
        return text_of("%" PRId64, cell->number);
    }
}

static void measure(field_t *field, const char *text)
{
    const char *last_part = field->is_path ? strrchr(text, '/') : NULL;
    const int width = width_on_screen(text);
    int least = width;

    if (field->is_path) {
        least = MIN(NULL == last_part ? width : width_on_screen(last_part) + 1, LEAST_PATH);
    } else if (TIMED_COLUMN_TEXT == field->column->type) {
        least = LEAST_TEXT;
    }
    field->full = MAX(field->full, width);
    field->least = MAX(field->least, MIN(least, width));
}

static bool repeats_other(const field_t *field, const timed_cell_t *cells)
{
    return field->unless >= 0 && !cells[field->unless].empty
           && 0 == strcmp(cells[field->index].text, cells[field->unless].text);
}

bool terminal_row(terminal_t *terminal, const timed_cell_t *cells)
{
    char **row = terminal->cells + terminal->rows++ * terminal->count;

    for (size_t i = 0; i < terminal->count; i++) {
        field_t *field = &terminal->fields[i];
        const timed_cell_t *cell = &cells[field->index];

        row[i] = cell->empty ? NULL : cell_text(terminal, field->column, cell);
        if (NULL != row[i]) {
            measure(field, row[i]);
            field->has_news = field->has_news || !repeats_other(field, cells);
            field->is_wanted = field->is_wanted || field->has_news;
        }
    }
    return BATCH_ROWS == terminal->rows;
}

/* The column that has this turn for room, which need not be wanted. */
static field_t *in_turn(const terminal_t *terminal, size_t turn)
{
    field_t *field = terminal->by_need[turn];

    for (size_t i = 0; !field->is_wanted && i < terminal->count; i++) {
        if ((int) field->index == terminal->fields[i].unless) {
            return &terminal->fields[i];
        }
    }
    return field;
}

/*
 * The room is shared twice: for the least that each column needs, and then to cut less. Returns
 * whether any width has changed.
 */
static bool fit(terminal_t *terminal)
{
    int room = terminal->fits_itself ? terminal_width() + GAP : INT_MAX;
    bool has_changed = false;

    for (size_t i = 0; i < terminal->count; i++) {
        field_t *field = in_turn(terminal, i);
        if (field->is_wanted && 0 == field->granted && (0 == i || field->least + GAP <= room)) {
            field->granted = field->least;
            room -= field->least + GAP;
        }
    }
    for (size_t i = 0; i < terminal->count; i++) {
        field_t *field = terminal->by_need[i];
        const int more = 0 == field->granted ? 0 : MAX(0, MIN(room, field->full - field->granted));

        room -= more;
        has_changed = has_changed || field->width != field->granted + more;
        field->width = field->granted + more;
        field->granted = 0;
        field->was_withheld |= field->has_news && field->width < field->full;
    }
    return has_changed;
}

/* Writes text that is too wide with an ellipsis for the rest. Returns the width that it took. */
static int write_cut(const field_t *field, const char *text, int width)
{
    /* Of several frames the first is the call's own, and the others go before any of it does. */
    const char *callers = strstr(text, " < ");
    callers = NULL != callers ? callers : strchr(text, '\0');
    width -= width_on_screen(callers);
    if (field->is_path && width >= field->width) {
        while (width >= field->width) {
            width -= step_on_screen(&text);
        }
        (void) printf(ELLIPSIS "%.*s", (int) (callers - text), text);
        return width + 1;
    }
    const char *end = text;
    int taken = 0;
    for (const char *next = text; (width = taken + step_on_screen(&next)) < field->width;
         end = next) {
        taken = width;
    }
    (void) printf("%.*s" ELLIPSIS, (int) (end - text), text);
    return taken + 1;
}

/* `owed` is the spaces that the line is behind. They are written only before more text. */
static void write_cell(const field_t *field, const char *text, int *owed)
{
    const bool is_text = TIMED_COLUMN_TEXT == field->column->type;
    int width = width_on_screen(text);

    (void) printf("%*s", *owed + (is_text ? 0 : field->width - width), "");
    if (width > field->width) {
        width = write_cut(field, text, width);
    } else {
        (void) fputs(text, stdout);
    }
    *owed = GAP + (is_text ? field->width - width : 0);
}

/* NULL stands for the heading. */
static void write_line(const terminal_t *terminal, char *const *row)
{
    int owed = 0;

    for (size_t i = 0; i < terminal->count; i++) {
        const field_t *field = &terminal->fields[i];
        if (0 == field->width) {
            continue;
        }
        if (NULL == row) {
            write_cell(
                field,
                figure_of("%.*s", column_stem_length(field->column), field->column->name).text,
                &owed);
        } else {
            write_cell(field, NULL == row[i] ? "-" : row[i], &owed);
        }
    }
    (void) putchar('\n');
}

/* Longer cells, a column's first value or a new size of the terminal bring a new heading. */
static void write_heading(terminal_t *terminal)
{
    if (fit(terminal)) {
        write_line(terminal, NULL);
        terminal->has_heading = true;
    }
}

void terminal_flush(terminal_t *terminal)
{
    if (terminal->rows > 0) {
        write_heading(terminal);
    }
    for (size_t row = 0; row < terminal->rows; row++) {
        write_line(terminal, terminal->cells + row * terminal->count);
    }
    for (size_t i = 0; i < terminal->rows * terminal->count; i++) {
        free(terminal->cells[i]);
    }
    terminal->rows = 0;
}

/* Says it in lines that fit the terminal too. */
static void mention_in_lines(const char *text)
{
    const size_t room = (size_t) MAX(terminal_width() - (int) strlen(SPEAKER), LEAST_TEXT);

    while ('\0' != *text) {
        const char *space = strlen(text) > room ? memrchr(text, ' ', room + 1) : NULL;
        const size_t length = NULL == space ? strlen(text) : (size_t) (space - text);

        mention("%.*s", (int) length, text);
        text += length + (NULL != space);
    }
}

static void name_withheld(const terminal_t *terminal)
{
    char *list = NULL;

    for (size_t i = 0; i < terminal->count; i++) {
        const field_t *field = terminal->by_need[i];
        if (field->was_withheld) {
            char *longer = text_of("%s%s%s%.*s", NULL == list ? "" : list, NULL == list ? "" : ", ",
                                   0 == field->width ? "" : "all of ",
                                   column_stem_length(field->column), field->column->name);
            free(list);
            list = longer;
        }
    }
    if (NULL != list) {
        char *text = text_of(
            "no room for %s. Use '--columns LIST', '--columns all' or '--format csv'.", list);
        mention_in_lines(text);
        free(text);
        free(list);
    }
}

void terminal_close(terminal_t *terminal)
{
    terminal_flush(terminal);
    if (!terminal->has_heading) {
        write_heading(terminal);
    }
    name_withheld(terminal);
    free(terminal->cells);
    free(terminal->by_need);
    free(terminal->fields);
    free(terminal);
}
