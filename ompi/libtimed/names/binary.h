/*
 * A program or shared library on this machine's disks, and what its symbols and debug information
 * say of an address. Only a file that is provably the one that the rank ran is read, and nothing is
 * asked of the network.
 */
#ifndef TIMED_BINARY_H
#define TIMED_BINARY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* What a rank said of a module. The size and the time count only if it has no build id. */
typedef struct {
    const char *path;
    const uint8_t *build_id;
    size_t build_id_bytes;
    uint64_t file_bytes;
    int64_t modified_ns;
    int32_t pid; /* The rank's. While it runs, /proc has its program even after a rebuild. */
} timed_binary_id_t;

#define TIMED_MAX_INLINED 16

/* The functions that one return address lies in, the innermost first. It owns its text. */
typedef struct {
    size_t count;
    struct {
        char *function; /* Either may be empty. */
        char *line;     /* FILE:LINE */
    } levels[TIMED_MAX_INLINED];
} timed_place_t;

/* These two are in place.c. Adding takes over the texts, and does nothing if either is NULL. */
void timed_place_add(timed_place_t *place, char *function, char *line);
void timed_place_clear(timed_place_t *place);

typedef struct timed_binary timed_binary_t;

/* Returns NULL if neither the module nor its debug file is here. */
timed_binary_t *timed_binary_open(const timed_binary_id_t *id);
void timed_binary_close(timed_binary_t *binary);

/*
 * Fills an empty place with what is known of the call that returns to this ELF address. `api` is
 * the MPI function that it led to; empty if that is not known, and NULL if it led to another frame.
 */
void timed_binary_find(timed_binary_t *binary, uint64_t address, const char *api,
                       timed_place_t *place);

#endif
