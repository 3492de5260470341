/* When one rank was busy on one rail, in fixed memory. */
#ifndef TIMED_STRIP_H
#define TIMED_STRIP_H

#include <timed.h>

enum {
    STRIP_CELLS = 512,
};

struct timed_strip {
    bool slides; /* When it is full it forgets its older half; otherwise its cells grow. */
    int64_t origin_ns;
    int64_t cell_ns;
    int64_t busy_until_ns;
    float busy[STRIP_CELLS]; /* The share of each cell. */
    bool blind[STRIP_CELLS];
};

/* A strip that keeps at least the latest `span_ns`; or with 0, all time from `origin_ns` on. */
void timed_strip_init(timed_strip_t *strip, int64_t origin_ns, int64_t span_ns);

/* Spans should come nearly in order. Those too close for a gap between them are joined. */
void timed_strip_add_busy(timed_strip_t *strip, int64_t begin_ns, int64_t end_ns);

/* Marks a span whose records are missing. */
void timed_strip_add_blind(timed_strip_t *strip, int64_t begin_ns, int64_t end_ns);

#endif
