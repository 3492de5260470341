#include "sheet.h"

#include "../tool.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    WIDEST_STRIP = 128,
    NARROWEST_TEXT = 4,
    LEVELS = 8,
    NARROW_COLUMNS = 80,
};

typedef struct {
    column_kind_t kind;
    int column;
    int sign;
} order_t;

sheet_row_t *sheet_add_row(sheet_t *sheet, int32_t rank, int part)
{
    if (powerof2(sheet->count)) {
        sheet->rows = must(reallocarray(sheet->rows, 2 * sheet->count + 1, sizeof(*sheet->rows)));
    }
    sheet->rows[sheet->count] = (sheet_row_t){.rank = rank, .part = part};
    return &sheet->rows[sheet->count++];
}

void sheet_set(sheet_row_t *row, int column, style_t style, double value, const char *text)
{
    free(row->cells[column].text);
    row->cells[column] = (cell_t){.text = must(strdup(text)), .value = value, .style = style};
}

void sheet_set_number(sheet_row_t *row, int column, style_t style, int32_t number)
{
    free(row->cells[column].text);
    row->cells[column] = (cell_t){.text = text_of("%d", number), .value = number, .style = style};
}

/* What was not observed comes last either way. */
static int compare(const void *left, const void *right, void *argument)
{
    const order_t *order = argument;
    const sheet_row_t *rows[] = {left, right};
    const cell_t *a = &rows[0]->cells[order->column];
    const cell_t *b = &rows[1]->cells[order->column];
    int result = (NULL == a->text) - (NULL == b->text);

    if (NULL != a->text && NULL != b->text) {
        result = COLUMN_TEXT == order->kind ? strverscmp(a->text, b->text)
                                            : (a->value > b->value) - (a->value < b->value);
        result *= order->sign;
    }
    if (0 == result) {
        result = (rows[0]->rank > rows[1]->rank) - (rows[0]->rank < rows[1]->rank);
    }
    return 0 != result ? result : rows[0]->part - rows[1]->part;
}

void sheet_sort(sheet_t *sheet, int column, bool reverse)
{
    const column_kind_t kind = sheet->columns[column].kind;
    order_t order
        = {.kind = kind, .column = column, .sign = reverse == (kind >= COLUMN_FIGURE) ? 1 : -1};

    sheet->sorted = column;
    if (sheet->count > 1) {
        qsort_r(sheet->rows, sheet->count, sizeof(*sheet->rows), compare, &order);
    }
}

static int excess(const sheet_t *sheet, const canvas_t *canvas)
{
    int columns = -1;
    for (int i = 0; i < MAX_COLUMNS; i++) {
        columns += sheet->widths[i] + (sheet->widths[i] > 0);
    }
    return columns - canvas->width;
}

static int natural_width(const sheet_t *sheet, int index)
{
    const sheet_column_t *column = &sheet->columns[index];
    if (COLUMN_HIDDEN == column->kind) {
        return 0;
    }
    int width = MAX(column->width, (int) strlen(column->title));
    for (size_t i = 0; COLUMN_STRIP != column->kind && i < sheet->count; i++) {
        const char *text = sheet->rows[i].cells[index].text;
        const int its = NULL == text ? 0 : canvas_measure(text);
        width = MAX(width, its);
    }
    return width;
}

/* Drops the column that is most easily spared, or else narrows the widest text. */
static bool give_way(sheet_t *sheet, bool cut)
{
    int spared = -1;
    int widest = -1;

    for (int i = 0; i < MAX_COLUMNS; i++) {
        const sheet_column_t *column = &sheet->columns[i];
        if (sheet->widths[i] > 0 && i != sheet->sorted && (cut || !column->stays_in_snapshot)
            && column->spare > (spared < 0 ? 0 : sheet->columns[spared].spare)) {
            spared = i;
        }
        if (COLUMN_TEXT == column->kind
            && sheet->widths[i] > (widest < 0 ? NARROWEST_TEXT : sheet->widths[widest])) {
            widest = i;
        }
    }
    if (spared >= 0) {
        sheet->widths[spared] = 0;
    } else if (cut && widest >= 0) {
        sheet->widths[widest]--;
    }
    return spared >= 0 || (cut && widest >= 0);
}

static int by_rank(const void *left, const void *right)
{
    const sheet_row_t *a = *(sheet_row_t *const *) left;
    const sheet_row_t *b = *(sheet_row_t *const *) right;

    return a->rank != b->rank         ? (a->rank > b->rank) - (a->rank < b->rank)
           : a->is_idle != b->is_idle ? a->is_idle - b->is_idle
                                      : b->part - a->part;
}

static bool is_busy(const sheet_t *sheet, const sheet_row_t *row, const void *context)
{
    (void) sheet;
    (void) context;
    return !row->is_idle;
}

static void drop_idle_rows(sheet_t *sheet)
{
    sheet_row_t **rows = must(calloc(sheet->count + 1, sizeof(sheet_row_t *)));

    for (size_t i = 0; i < sheet->count; i++) {
        rows[i] = &sheet->rows[i];
    }
    qsort(rows, sheet->count, sizeof(sheet_row_t *), by_rank);
    for (size_t i = 0; i < sheet->count; i++) {
        rows[i]->is_idle &= i > 0 && rows[i]->rank == rows[i - 1]->rank;
    }
    free(rows);
    sheet_keep(sheet, is_busy, NULL);
}

void sheet_fit(sheet_t *sheet, const canvas_t *canvas)
{
    if (canvas->width <= NARROW_COLUMNS) {
        drop_idle_rows(sheet);
    }
    for (int i = 0; i < MAX_COLUMNS; i++) {
        sheet->widths[i] = natural_width(sheet, i);
    }
    while (excess(sheet, canvas) > 0 && give_way(sheet, canvas->clips)) {
    }
    for (int i = 0; i < MAX_COLUMNS; i++) {
        if (COLUMN_STRIP == sheet->columns[i].kind) {
            const int room = MAX(-excess(sheet, canvas), 0);
            sheet->widths[i] = MIN(sheet->widths[i] + room, WIDEST_STRIP);
        }
    }
}

static int field_width(const sheet_t *sheet, int index)
{
    const column_kind_t kind = sheet->columns[index].kind;
    return COLUMN_NUMBER == kind || COLUMN_FIGURE == kind ? -sheet->widths[index]
                                                          : sheet->widths[index];
}

void sheet_draw_heading(const sheet_t *sheet, canvas_t *canvas)
{
    for (int i = 0; i < MAX_COLUMNS; i++) {
        if (sheet->widths[i] > 0) {
            canvas_field(canvas, STYLE_HEADING, "", canvas->column > 0);
            canvas_field(canvas, i == sheet->sorted ? STYLE_SORTED : STYLE_HEADING,
                         sheet->columns[i].title, field_width(sheet, i));
        }
    }
    canvas_field(canvas, STYLE_HEADING, "", MAX(canvas->width - canvas->column, 0));
    canvas_end_line(canvas);
    if (0 == sheet->count) {
        canvas_print(canvas, STYLE_FAINT, "%s", sheet->if_empty);
        canvas_end_line(canvas);
    }
}

static void draw_strip(const sheet_t *sheet, const timed_strip_t *strip, int width,
                       canvas_t *canvas)
{
    static const char *const marks[2][LEVELS + 1] = {{"·", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"},
                                                     {".", "_", "_", "-", "-", "=", "=", "#", "#"}};
    const double step_ns = (double) (sheet->strip_end_ns - sheet->strip_begin_ns) / width;

    for (int i = 0; i < width; i++) {
        const int64_t end_ns = sheet->strip_begin_ns + llround((i + 1) * step_ns);
        bool blind;
        const double share = timed_strip_share(strip, sheet->strip_begin_ns + llround(i * step_ns),
                                               end_ns, &blind);
        const int level = MIN((int) ceil(share * LEVELS), LEVELS);

        if (end_ns <= 0) {
            canvas_field(canvas, STYLE_PLAIN, "", 1);
        } else if (blind && level < LEVELS) {
            canvas_field(canvas, STYLE_WARNING, "?", 1);
        } else {
            canvas_field(canvas, 0 == level ? STYLE_FAINT : STYLE_BUSY, marks[canvas->ascii][level],
                         1);
        }
    }
}

void sheet_draw_row(const sheet_t *sheet, size_t index, bool chosen, canvas_t *canvas)
{
    const sheet_row_t *row = &sheet->rows[index];

    for (int i = 0; i < MAX_COLUMNS; i++) {
        const cell_t *cell = &row->cells[i];
        const style_t style = NULL == cell->text ? STYLE_FAINT : cell->style;
        if (0 == sheet->widths[i]) {
            continue;
        }
        canvas_field(canvas, STYLE_PLAIN, "", canvas->column > 0);
        if (NULL != row->remark && COLUMN_FIGURE == sheet->columns[i].kind) {
            canvas_print(canvas, STYLE_WARNING, "%s", row->remark);
            break;
        }
        if (COLUMN_STRIP == sheet->columns[i].kind && NULL != row->strip) {
            draw_strip(sheet, row->strip, sheet->widths[i], canvas);
        } else {
            canvas_field(canvas, chosen && 0 == i ? STYLE_CHOSEN : style,
                         NULL == cell->text ? "-" : cell->text, field_width(sheet, i));
        }
    }
    canvas_end_line(canvas);
}

static void clear_row(sheet_row_t *row)
{
    for (int i = 0; i < MAX_COLUMNS; i++) {
        free(row->cells[i].text);
    }
    free(row->remark);
}

void sheet_keep(sheet_t *sheet, sheet_test_t *test, const void *context)
{
    size_t kept = 0;

    for (size_t i = 0; i < sheet->count; i++) {
        if (test(sheet, &sheet->rows[i], context)) {
            sheet->rows[kept++] = sheet->rows[i];
        } else {
            clear_row(&sheet->rows[i]);
        }
    }
    sheet->count = kept;
}

void sheet_clear(sheet_t *sheet)
{
    for (size_t i = 0; i < sheet->count; i++) {
        clear_row(&sheet->rows[i]);
    }
    free(sheet->rows);
    *sheet = (sheet_t){0};
}
