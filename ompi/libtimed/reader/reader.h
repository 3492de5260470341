/* What the rest of the library may ask of a reader. */
#ifndef TIMED_READER_H
#define TIMED_READER_H

#include "source/record_stream.h"

/* Whether it is open, and no table takes its records. */
bool timed_reader_can_save(const timed_reader_t *reader);

/* Returns NULL past the last rank. */
timed_stream_t *timed_reader_stream(timed_reader_t *reader, size_t index);

/* Sets what timed_reader_error() will say, and returns `code`. */
int timed_reader_fail(timed_reader_t *reader, int code, const char *path);

#endif
