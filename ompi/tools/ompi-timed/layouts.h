/* What a terminal shows of each table first, and where. */
#ifndef LAYOUTS_H
#define LAYOUTS_H

#include <timed.h>

typedef struct {
    const char *name;
    int priority; /* Columns get room in this order, the lowest first. */
    bool always;  /* It says something even where it is empty. Others wait for a value. */
    bool is_path; /* Its end matters most. */
    const char
        *unless; /* A column that it often repeats, and whose turn it takes while that is empty. */
} placing_t;

/* From left to right, up to one without a name. The table's other columns come after them. */
const placing_t *layout_of(timed_table_t table);

#endif
