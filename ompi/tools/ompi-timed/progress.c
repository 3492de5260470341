#include "progress.h"

#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

enum {
    FIRST_DRAW_MS = 500,
    REDRAW_MS = 100,
    USUAL_COLUMNS = 80,
    FRAME_COLUMNS = 9, /* " [", "] 100%" and a last column that must stay free. */
};

static const char full[] = "########################################";

static struct {
    const char *label; /* NULL while nothing is to be shown. */
    int64_t next_draw_ms;
    int drawn_columns;
} bar;

/* The coarse clock is read from memory, without a system call or a look at the hardware. */
static int64_t now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static void draw(double fraction)
{
    struct winsize size;
    const bool known = 0 == ioctl(STDERR_FILENO, TIOCGWINSZ, &size) && size.ws_col > 0;
    const int room = MAX((known ? size.ws_col : USUAL_COLUMNS) - FRAME_COLUMNS, 0);
    const int label = MIN((int) strlen(bar.label), room);
    const int width = MIN(room - label, (int) strlen(full));

    bar.drawn_columns = label + width + FRAME_COLUMNS - 1;
    (void) fprintf(stderr, "\r%.*s [%-*.*s] %3d%%", label, bar.label, width,
                   (int) (fraction * width), full, (int) (fraction * 100));
}

void progress_begin(const char *label)
{
    progress_end();
    bar.label = 1 == isatty(STDERR_FILENO) ? label : NULL;
    bar.next_draw_ms = now_ms() + FIRST_DRAW_MS;
}

void progress_update(double fraction)
{
    if (NULL == bar.label || now_ms() < bar.next_draw_ms) {
        return;
    }
    bar.next_draw_ms = now_ms() + REDRAW_MS;
    /* A command that was put in the background must not write over the shell's prompt. */
    if (tcgetpgrp(STDERR_FILENO) == getpgrp()) {
        draw(fmin(fmax(fraction, 0), 1));
    }
}

void progress_end(void)
{
    if (bar.drawn_columns > 0) {
        (void) fprintf(stderr, "\r%*s\r", bar.drawn_columns, "");
    }
    bar.label = NULL;
    bar.drawn_columns = 0;
}
