#include "names/demangle.h"

#include "opal/timed/call_names.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static char *(*cxa_demangle)(const char *symbol, char *buffer, size_t *bytes, int *status);

/* Programs link libtimed, and those in C must not get a C++ runtime by it. */
static void load_demangler(void)
{
    void *library = dlopen("libstdc++.so.6", RTLD_LAZY | RTLD_LOCAL);

    if (NULL != library) {
        cxa_demangle = (__typeof__(cxa_demangle)) dlsym(library, "__cxa_demangle");
    }
}

static void drop_parameters(char *name)
{
    int depth = 0;

    for (char *at = strrchr(name, ')'); NULL != at && at > name; at--) {
        depth += (')' == *at) - ('(' == *at);
        if (0 == depth) {
            *at = '\0';
            return;
        }
    }
}

/* Only a template's name has one. */
static void drop_return_type(char *name)
{
    const char *start = name;
    int depth = 0;

    for (const char *at = name; '\0' != *at; at++) {
        if (0 == depth && (at == start || ':' == at[-1])
            && 0 == strncmp(at, "operator", strlen("operator"))) {
            break;
        }
        depth += (NULL != strchr("<({[", *at)) - (NULL != strchr(">)}]", *at));
        /* A lambda in a const method is "f() const::{lambda()#1}". */
        if (0 == depth && ' ' == *at && 0 != strncmp(at, " const::", strlen(" const::"))) {
            start = at + 1;
        }
    }
    memmove(name, start, strlen(start) + 1);
}

static char *demangle_cxx(const char *symbol)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    int status;

    pthread_once(&once, load_demangler);
    char *name = NULL == cxa_demangle ? NULL : cxa_demangle(symbol, NULL, NULL, &status);
    if (NULL != name) {
        drop_parameters(name);
        drop_return_type(name);
    }
    return name;
}

/* gfortran writes __module_MOD_procedure. */
static char *demangle_fortran(const char *symbol)
{
    const char *middle = strstr(symbol + 2, "_MOD_");
    char *name;

    return NULL == middle
                   || asprintf(&name, "%.*s::%s", (int) (middle - symbol - 2), symbol + 2,
                               middle + strlen("_MOD_"))
                          < 0
               ? NULL
               : name;
}

char *timed_demangle(const char *symbol)
{
    char *plain = strndup(symbol, '.' == *symbol ? strlen(symbol) : strcspn(symbol, ".@"));
    char *name = NULL;

    if (NULL != plain && 0 == strncmp(plain, "_Z", 2)) {
        name = demangle_cxx(plain);
    } else if (NULL != plain && 0 == strncmp(plain, "__", 2)) {
        name = demangle_fortran(plain);
    }
    if (NULL == name) {
        return plain;
    }
    free(plain);
    return name;
}

bool timed_is_binding(const char *name)
{
    name += 'P' == *name;
    for (unsigned i = 1; i < TIMED_CALL_COUNT; i++) {
        if (0 == strcmp(name, timed_call_name(i))) {
            return true;
        }
    }
    return 0 == strncmp(name, "MPI::", strlen("MPI::"));
}
