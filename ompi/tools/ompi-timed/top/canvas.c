#include "canvas.h"

#include "../escape.h"
#include "../tool.h"

#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <wchar.h>

/* Returns the bytes of printable text that fit in `room` columns, and the columns they take. */
static size_t fit(const char *safe, int room, int *columns)
{
    size_t bytes = 0;

    for (*columns = 0; '\0' != safe[bytes];) {
        wchar_t character;
        const size_t length = mbrtowc(&character, safe + bytes, MB_LEN_MAX, &(mbstate_t){0});
        const int width = MAX(wcwidth(character), 0);
        if (*columns + width > room) {
            break;
        }
        *columns += width;
        bytes += length;
    }
    return bytes;
}

int canvas_measure(const char *text)
{
    char *safe = escape_for_terminal(text);
    int columns;

    fit(safe, INT_MAX, &columns);
    free(safe);
    return columns;
}

/* Returns the columns that it wrote. */
static int put(canvas_t *canvas, style_t style, const char *safe, int room)
{
    int columns;
    const size_t bytes
        = fit(safe, canvas->clips ? MIN(room, canvas->width - canvas->column) : room, &columns);

    if (bytes > 0) {
        canvas->put(canvas, style, safe, bytes);
    }
    canvas->column += columns;
    return columns;
}

static void pad(canvas_t *canvas, style_t style, int columns)
{
    while (columns-- > 0) {
        put(canvas, style, " ", 1);
    }
}

void canvas_field(canvas_t *canvas, style_t style, const char *text, int width)
{
    char *safe = escape_for_terminal(text);
    const int room = abs(width);
    int columns;

    fit(safe, INT_MAX, &columns);
    if (columns > room) {
        columns = put(canvas, style, safe, room - 1);
        columns += put(canvas, style, canvas->ascii ? "~" : "…", room);
        pad(canvas, style, room - columns);
    } else {
        pad(canvas, style, width < 0 ? room - columns : 0);
        put(canvas, style, safe, room);
        pad(canvas, style, width < 0 ? 0 : room - columns);
    }
    free(safe);
}

void canvas_print(canvas_t *canvas, style_t style, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    char *text = vtext_of(format, arguments);
    va_end(arguments);
    const int columns = canvas_measure(text);
    canvas_field(canvas, style, text,
                 canvas->clips ? MIN(columns, canvas->width - canvas->column) : columns);
    free(text);
}

void canvas_end_line(canvas_t *canvas)
{
    canvas->end_line(canvas);
    canvas->column = 0;
    canvas->line++;
}
