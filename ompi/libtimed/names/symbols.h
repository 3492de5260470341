/* The functions in an ELF file's symbol tables. */
#ifndef TIMED_SYMBOLS_H
#define TIMED_SYMBOLS_H

#include <libelf.h>
#include <stdbool.h>

typedef struct {
    uint64_t address;
    uint64_t bytes;
    const char *name; /* The file's own text. */
    bool is_global;
} timed_symbol_t;

/* Zeroed, it is empty. The caller frees `list`. */
typedef struct {
    timed_symbol_t *list; /* By address. */
    size_t count;
} timed_symbols_t;

/* Adds those of a file, which may be NULL, as far as memory lasts. */
void timed_symbols_add(timed_symbols_t *symbols, Elf *elf);

/* The one that covers an address, or NULL. In a stripped file the nearest would be another's. */
const timed_symbol_t *timed_symbols_at(const timed_symbols_t *symbols, uint64_t address);

/* The function of this name, or NULL if there is none or more than one. */
const timed_symbol_t *timed_symbols_named(const timed_symbols_t *symbols, const char *name);

#endif
