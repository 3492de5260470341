/*
 * A rank's call sites, and the modules that they lie in. The rank only appends to the table, and
 * does so before any record has the new number. Sites and modules are each numbered from 1, in the
 * order of their entries.
 */
#ifndef TIMED_SITE_TABLE_H
#define TIMED_SITE_TABLE_H

#include "opal/timed/ring.h"

#define TIMED_MAX_STACK 16
#define TIMED_MAX_SITES UINT16_MAX /* And as many modules. */

/* A reader skips the kinds that it does not know. */
typedef enum {
    TIMED_ENTRY_MODULE, /* A timed_module_file_t, `count` bytes of build id, and the path. */
    TIMED_ENTRY_SITE,   /* `count` frames, innermost first, and the MPI function's name. */
} timed_entry_kind_t;

/* Entries are not aligned, and each ends with its text's NUL. */
typedef struct {
    uint16_t bytes; /* This header's too. */
    uint8_t kind;   /* timed_entry_kind_t */
    uint8_t count;
} timed_entry_header_t;

/* Tells whether a file without a build id has changed. Both are 0 if they are not known. */
typedef struct {
    uint64_t bytes;
    int64_t modified_ns;
} timed_module_file_t;

/* A frame is a return address, as in its module's ELF file, below that module's number. */
#define TIMED_FRAME_ADDRESS_BITS 48

static inline uint64_t timed_frame_word(unsigned module, uint64_t address)
{
    return (uint64_t) module << TIMED_FRAME_ADDRESS_BITS | address;
}

/* The rank's side. Only one thread at a time may write. */

/* Returns the module's number, or 0 if there is no room. An entry that is there already is kept. */
unsigned timed_site_table_put_module(const timed_ring_t *ring, const char *path,
                                     const uint8_t *build_id, uint8_t build_id_bytes,
                                     timed_module_file_t file);

/* The same for a site. */
unsigned timed_site_table_put_site(const timed_ring_t *ring, const char *api,
                                   const uint64_t *frames, uint8_t depth);

/* The reader's side. Any text may be a stranger's, and is only known to be terminated. */

typedef struct {
    unsigned number;
    const char *path;
    const uint8_t *build_id;
    size_t build_id_bytes; /* 0 if it has none. */
    timed_module_file_t file;
} timed_raw_module_t;

typedef struct {
    const timed_raw_module_t *module;
    uint64_t address; /* The call ends just before it. */
} timed_raw_frame_t;

typedef struct {
    const char *api; /* The function that the program called, such as MPI_Sendrecv. */
    size_t depth;    /* 0 if no frame of the program was found. */
    timed_raw_frame_t frames[];
} timed_raw_site_t;

typedef struct {
    void **items; /* NULL stands for an entry that makes no sense. */
    size_t count;
} timed_entry_list_t;

/* A copy of a rank's table. Zeroed, it is empty. */
typedef struct {
    uint8_t *entries;
    size_t bytes;
    size_t parsed_bytes;
    timed_entry_list_t modules;
    timed_entry_list_t sites;
} timed_site_table_t;

/*
 * Takes the table's bytes from `offset` on, which need not end with an entry. It ignores them
 * unless they are the next ones. Returns 0 or -ENOMEM.
 */
int timed_site_table_add(timed_site_table_t *table, uint64_t offset, const uint8_t *bytes,
                         size_t count);

/* Returns NULL for 0 and for a number that it lacks. A site lasts until the table is cleared. */
static inline const timed_raw_site_t *timed_site_table_get(const timed_site_table_t *table,
                                                           unsigned number)
{
    return 0 != number && number <= table->sites.count ? table->sites.items[number - 1] : NULL;
}

void timed_site_table_clear(timed_site_table_t *table);

#endif
