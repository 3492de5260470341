/* Lines of styled text, for a terminal or a plain stream. All text passes through here. */
#ifndef TOP_CANVAS_H
#define TOP_CANVAS_H

#include <stdbool.h>
#include <stddef.h>

typedef enum {
    STYLE_PLAIN,
    STYLE_STRONG,
    STYLE_FAINT,
    STYLE_BUSY,
    STYLE_GOOD,
    STYLE_WARNING,
    STYLE_ALARM,
    STYLE_HEADING,
    STYLE_SORTED,
    STYLE_CHOSEN,
    STYLES,
} style_t;

typedef struct canvas {
    int width;
    bool clips; /* Nothing may pass the width. Otherwise it is only what a layout aims for. */
    bool ascii;
    int column;
    int line;
    /* These get only printable UTF-8. */
    void (*put)(struct canvas *canvas, style_t style, const char *text, size_t bytes);
    void (*end_line)(struct canvas *canvas);
} canvas_t;

/* The columns that any text takes on a canvas. */
int canvas_measure(const char *text);

/* Writes any text in a field of `width` columns: at its right end if `width` is negative. */
void canvas_field(canvas_t *canvas, style_t style, const char *text, int width);

void canvas_print(canvas_t *canvas, style_t style, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

void canvas_end_line(canvas_t *canvas);

#endif
