/* The program and the shared libraries that call sites lie in, and which of them are MPI's. */
#ifndef OMPI_HOOK_TIMED_SITE_MODULE_H
#define OMPI_HOOK_TIMED_SITE_MODULE_H

#include "ompi_config.h"

#include "ompi/mca/hook/timed/hook_timed.h"

#include <link.h>

#pragma GCC visibility push(hidden)

typedef enum {
    OMPI_HOOK_TIMED_MODULE_PROGRAM,
    OMPI_HOOK_TIMED_MODULE_MIXED, /* The program's, with a PMPI tool or C++ bindings linked in. */
    OMPI_HOOK_TIMED_MODULE_MPI,   /* Open MPI's or ours, a language's bindings, or a PMPI tool. */
    OMPI_HOOK_TIMED_MODULE_LIBMPI,
} ompi_hook_timed_module_kind_t;

/* What tells a module from another that is later loaded in its place. */
typedef struct {
    uintptr_t start;
    uintptr_t end;
    const uint8_t *eh_frame_hdr;
    size_t id_offset; /* Its build id's, if that is in the first page; or else 0. */
    uint64_t mark;    /* The start of that, or else a hash of its name. */
} ompi_hook_timed_identity_t;

/* Its pointers are good only while it is loaded. */
typedef struct {
    ompi_hook_timed_identity_t identity;
    _Atomic uint64_t unloads; /* The loader's count, when it was last seen to be there. */
    uintptr_t bias;           /* From addresses in its file to those in memory. */
    const char *name;
    const uint8_t *build_id;
    uint8_t build_id_bytes;
    const Elf64_Sym *symbols;
    size_t symbol_count;
    const char *symbol_names;
    ompi_hook_timed_module_kind_t kind;
    uint16_t
        unloadable;  /* 0 if it came with the program, or else a number for the next function. */
    unsigned number; /* In the site table, or 0 if no site has needed it. */
} ompi_hook_timed_module_t;

/* Whether it is still the module that has this code. Any thread may ask at any time. */
bool ompi_hook_timed_module_has(unsigned unloadable, uintptr_t pc);

/* Whether it is one of Open MPI's components or a language's bindings, by its name. */
bool ompi_hook_timed_module_is_mpi_file(const char *path);

/* The rest are for one thread at a time. */

/*
 * Finds the module whose code ends at or goes on after `pc`, and where that code starts. Returns 0,
 * -ENOENT, or -ENOSPC if there are too many modules.
 */
int ompi_hook_timed_module_find(uintptr_t pc, ompi_hook_timed_module_t **module,
                                uintptr_t *code_start);

/* The name of the function with that code, if it is one of MPI's in any language; or NULL. */
const char *ompi_hook_timed_module_mpi_function(const ompi_hook_timed_module_t *module,
                                                uintptr_t pc);

/* Puts it in the site table if need be. Returns 0 if there is no room. */
unsigned ompi_hook_timed_module_number(ompi_hook_timed_module_t *module);

void ompi_hook_timed_module_forget_all(void);

#pragma GCC visibility pop

#endif
