/* A rank's ring as a stream of records. */
#ifndef TIMED_RING_STREAM_H
#define TIMED_RING_STREAM_H

#include "source/record_stream.h"
#include "source/ring_dir.h"

/*
 * Maps a ring, which stays readable after its rank removes it, and takes a first look. Returns 0,
 * an error of timed_ring_attach() or one of the system.
 */
int timed_ring_stream_open(const timed_ring_entry_t *entry, timed_stream_t **result);

#endif
