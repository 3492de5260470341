/* What the rest of the library may ask of a reader. */
#ifndef TIMED_READER_H
#define TIMED_READER_H

#include "join/links.h"
#include "names/names.h"
#include "source/record_stream.h"

/* Whether it is open, and no table takes its records. */
bool timed_reader_can_save(const timed_reader_t *reader);

/* With the links table selected, gives `watcher` the RANK samples as they are read. */
void timed_reader_watch_cores(timed_reader_t *reader, timed_cores_watcher_t *watcher,
                              void *context);

/*
 * Begins a round now, if the reader takes only totals, whose looks are far apart. Returns whether
 * it did.
 */
bool timed_reader_look_now(timed_reader_t *reader);

/* Returns NULL past the last rank. */
timed_stream_t *timed_reader_stream(timed_reader_t *reader, size_t index);

/* Puts an instant of a rank's own on the job's timeline. */
int64_t timed_reader_correct(const timed_reader_t *reader, size_t index, int64_t instant_ns);

/* See timed_joins_site(). */
const timed_site_t *timed_reader_site(timed_reader_t *reader, int32_t rank, unsigned number);

/* timed_reader_keep_names() for one rank, whose recording is at `path`. */
int timed_reader_keep_rank_names(timed_reader_t *reader, size_t index, const char *path,
                                 bool waits);

/* Sets what timed_reader_error() will say, and returns `code`. */
int timed_reader_fail(timed_reader_t *reader, int code, const char *path);

#endif
