/* Copies one file to a mounted file system, in synced pieces that each pass the gate. */
#ifndef PIECES_H
#define PIECES_H

#include "tally.h"

#include <sys/stat.h>

typedef struct {
    timed_pace_t *pace;
    char *buffer; /* Of TIMED_PACE_MAX_PIECE_BYTES. */
    tally_t tally;
    int64_t start_ns;
    int64_t shown_ns;
    bool quiet;
    uint64_t total_bytes; /* 0 unless a bar shows the progress. */
    uint64_t done_bytes;  /* What was there already counts too. */
} pieces_t;

/* Waits for a gap in which to make or examine a name. Returns false if a signal says to end. */
bool pieces_await_gap(pieces_t *pieces);

/* Returns whether `to` is now a copy of `from`. If not, it has said why, unless it was a signal. */
bool pieces_copy(pieces_t *pieces, const char *from, const char *to);

/* Says that something could not be done to a file, and why by errno. Returns false. */
bool pieces_fail(const char *action, const char *path);

/* Returns a hidden name beside `path`, which the caller frees. */
char *pieces_name_beside(const char *path, const char *suffix);

#endif
