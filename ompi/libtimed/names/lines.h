/* What DWARF says of a call: its line, and the functions that were inlined around it. */
#ifndef TIMED_LINES_H
#define TIMED_LINES_H

#include "names/binary.h"
#include "names/symbols.h"

typedef struct timed_lines timed_lines_t;

/* Returns NULL if the file has no line tables. The file and the symbols must outlive the result. */
timed_lines_t *timed_lines_open(Elf *elf, const char *path, const timed_symbols_t *symbols);
void timed_lines_close(timed_lines_t *lines);

/* As timed_binary_find(). */
void timed_lines_find(timed_lines_t *lines, uint64_t address, const char *api,
                      timed_place_t *place);

#endif
