#include "selection.h"

#include "tool.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define SEPARATORS ", \t\r\n"
#define CALL_PREFIX "MPI_"

static void add(selection_t *selection, size_t item)
{
    for (size_t i = 0; i < selection->count; i++) {
        if (item == selection->items[i]) {
            return;
        }
    }
    selection->items = must(reallocarray(selection->items, selection->count + 1, sizeof(item)));
    selection->items[selection->count++] = item;
}

/* Cuts the next name out of a list, with '_' for each '-'. Returns NULL after the last. */
static char *next_name(char **list)
{
    char *name = strtok_r(*list, SEPARATORS, list);

    for (char *dash = name; NULL != dash && NULL != (dash = strchr(dash, '-'));) {
        *dash = '_';
    }
    return name;
}

static void check_list(const char *option, const char *text)
{
    if ('\0' == text[strspn(text, SEPARATORS)]) {
        refuse("%s needs a value.", option);
    }
}

int column_stem_length(const timed_column_t *column)
{
    const char *last = strrchr(column->name, '_');
    return (int) (NULL != last && (0 == strcmp(last, "_ns") || 0 == strcmp(last, "_ppm"))
                      ? (size_t) (last - column->name)
                      : strlen(column->name));
}

/* A whole name goes before one without its unit. The result is negative if there is neither. */
static int find_column(timed_table_t table, const char *name)
{
    const size_t length = strlen(name);
    int index = timed_table_find_column(table, name);
    const timed_column_t *column;

    for (int i = 0; index < 0 && NULL != (column = timed_table_column(table, i)); i++) {
        if (length == (size_t) column_stem_length(column)
            && 0 == strncasecmp(name, column->name, length)) {
            index = i;
        }
    }
    return index;
}

static _Noreturn void refuse_column(timed_table_t table, const char *name)
{
    char *list = text_of("%s", timed_table_column(table, 0)->name);
    const timed_column_t *column;

    for (size_t i = 1; NULL != (column = timed_table_column(table, i)); i++) {
        char *longer = text_of("%s, %s", list, column->name);
        free(list);
        list = longer;
    }
    refuse("--columns: this table has no column '%s'. It has %s.", name, list);
}

void select_all_columns(selection_t *columns, timed_table_t table)
{
    for (size_t i = 0; NULL != timed_table_column(table, i); i++) {
        add(columns, i);
    }
}

void select_columns(selection_t *columns, timed_table_t table, char *text)
{
    check_list("--columns", text);
    for (const char *name; NULL != (name = next_name(&text));) {
        const int index = find_column(table, name);

        if (index >= 0) {
            add(columns, (size_t) index);
        } else if (0 == strcasecmp(name, "all")) {
            select_all_columns(columns, table);
        } else {
            refuse_column(table, name);
        }
    }
}

/* What is left of "PMPI_Send()", or of Fortran's "mpi_send_", is "Send". */
static char *stem_of_call(const char *name)
{
    const size_t prefix = strlen(CALL_PREFIX);
    const char *stem = 0 == strncasecmp(name, "P" CALL_PREFIX, prefix + 1) ? name + prefix + 1
                       : 0 == strncasecmp(name, CALL_PREFIX, prefix)       ? name + prefix
                                                                           : name;
    size_t length = strlen(stem);

    while (length > 0 && NULL != strchr("_()", stem[length - 1])) {
        length--;
    }
    return must(strndup(stem, length));
}

void select_calls(selection_t *calls, char *text)
{
    check_list("--call", text);
    for (const char *name; NULL != (name = next_name(&text));) {
        char *pattern = stem_of_call(name);
        const char *call;
        bool found = false;

        for (size_t i = 0; NULL != (call = timed_known_call(i)); i++) {
            if (0 == fnmatch(pattern, call + strlen(CALL_PREFIX), FNM_CASEFOLD)) {
                add(calls, i);
                found = true;
            }
        }
        free(pattern);
        if (!found) {
            refuse("--call takes MPI functions that can wait or move bytes, such as MPI_Send, "
                   "allreduce or 'file_*', and '%s' is none.",
                   name);
        }
    }
}

bool selection_has_call(const selection_t *calls, const char *name)
{
    for (size_t i = 0; i < calls->count; i++) {
        if (0 == strcmp(name, timed_known_call(calls->items[i]))) {
            return true;
        }
    }
    return false;
}

void column_describe(const char *name, const char *type)
{
    (void) printf("%-16s %s\n", name, type);
}

void columns_describe(const selection_t *columns, timed_table_t table)
{
    static const char *const types[] = {
        [TIMED_COLUMN_TEXT] = "text",         [TIMED_COLUMN_COUNT] = "count",
        [TIMED_COLUMN_BYTES] = "bytes",       [TIMED_COLUMN_NUMBER] = "number",
        [TIMED_COLUMN_RANK] = "rank",         [TIMED_COLUMN_INSTANT] = "instant",
        [TIMED_COLUMN_DURATION] = "duration",
    };

    for (size_t i = 0; i < columns->count; i++) {
        const timed_column_t *column = timed_table_column(table, columns->items[i]);
        const bool known = (size_t) column->type < sizeof(types) / sizeof(types[0]);
        column_describe(column->name, types[known ? column->type : TIMED_COLUMN_NUMBER]);
    }
}
