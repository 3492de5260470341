/* Turns a linker's symbol into the name that the source gives its function. */
#ifndef TIMED_DEMANGLE_H
#define TIMED_DEMANGLE_H

#include <stdbool.h>

/*
 * Returns "space::Class::method<int>" for C++, "module::procedure" for Fortran, and any other
 * symbol without what the compiler appends to its copies, such as ".isra.0". The caller frees it.
 * It is NULL without memory.
 */
char *timed_demangle(const char *symbol);

/* Whether such a name is a binding's or a PMPI tool's: a C function that has rows, or in MPI::. */
bool timed_is_binding(const char *name);

#endif
