/* When one rank was busy on one rail, in fixed memory. Times count from the job's start. */
#ifndef TOP_STRIP_H
#define TOP_STRIP_H

#include <stdbool.h>
#include <stdint.h>

enum {
    STRIP_CELLS = 512,
};

typedef struct {
    bool slides; /* When it is full it forgets its older half; otherwise its cells grow. */
    int64_t origin_ns;
    int64_t cell_ns;
    int64_t busy_until_ns;
    float busy[STRIP_CELLS]; /* The share of each cell. */
    bool blind[STRIP_CELLS];
} strip_t;

/* A strip that keeps at least the latest `span_ns`; or with 0, all time from `origin_ns` on. */
void strip_init(strip_t *strip, int64_t origin_ns, int64_t span_ns);

/* Spans should come nearly in order. Those too close for a gap between them are joined. */
void strip_add_busy(strip_t *strip, int64_t begin_ns, int64_t end_ns);

/* Marks a span whose records are missing. */
void strip_add_blind(strip_t *strip, int64_t begin_ns, int64_t end_ns);

/* The share of a span that was busy, and whether any of it was not observed. */
double strip_share(const strip_t *strip, int64_t begin_ns, int64_t end_ns, bool *blind);

#endif
