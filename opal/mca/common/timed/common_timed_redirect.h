/* Redirects a function in a library that calls it, and leaves the function itself alone. */
#ifndef OPAL_COMMON_TIMED_REDIRECT_H
#define OPAL_COMMON_TIMED_REDIRECT_H

#include <stdbool.h>
#include <stdint.h>

#pragma GCC visibility push(hidden)

/* A library imports a function once for its calls, and once for its address. */
#define OPAL_COMMON_TIMED_REDIRECT_ENTRIES 4

/* It starts zeroed but for its first three fields. */
typedef struct {
    const char *name;
    /* It reaches the real function by calling it, or through dlsym(). */
    void (*replacement)(void);
    /* Any function of the library. NULL means each library that is loaded, and cannot be undone. */
    void (*caller)(void);

    int count;
    struct {
        uintptr_t address;
        void (*before)(void);
    } entries[OPAL_COMMON_TIMED_REDIRECT_ENTRIES];
} opal_common_timed_redirect_t;

/* Our code and static data then last as long as the process, and so into any later session. */
bool opal_common_timed_stay_loaded(void);

/*
 * Returns NULL, or why nothing was redirected, as a clause. We stay loaded from then on, as one of
 * the library's threads may be inside the replacement long after it is undone.
 */
const char *opal_common_timed_redirect(opal_common_timed_redirect_t *redirect);

/* The library may have been unloaded already. */
void opal_common_timed_redirect_undo(opal_common_timed_redirect_t *redirect);

/* Stands in for a function in every library that calls it, for as long as the process lasts. */
typedef struct {
    const char *name;
    void (*replacement)(void);
    void (*real)(void); /* It is set before anything can call the replacement. */
} opal_common_timed_stand_in_t;

/* It starts zeroed but for its first three fields. */
typedef struct {
    /* Any function of the library that has the real ones. */
    void (*callee)(void);
    /* Returns the stand-in for an import of this name, which may be an alias of its own, or NULL.
     */
    opal_common_timed_stand_in_t *(*find)(const char *name);
    /*
     * Whether this library is known to do nothing with the functions' addresses but call them. Any
     * other may compare them, so only the entries of its PLT are changed.
     */
    bool (*hides_addresses)(const char *path);

    unsigned long long loads; /* The loader's count of them, as of the last complete look. */
} opal_common_timed_callers_t;

/*
 * Redirects those imports that lead to the real function. One that a third library has taken over
 * is left to it. This returns at once unless a library has been loaded since the last time, or was
 * being loaded then. Only the first call may wait for another thread's dlopen(). Returns NULL, or
 * why an import was left, as a clause.
 */
const char *opal_common_timed_redirect_callers(opal_common_timed_callers_t *callers);

#pragma GCC visibility pop

#endif
