/* Redirects a function in a library that calls it, and leaves the function itself alone. */
#ifndef OPAL_COMMON_TIMED_REDIRECT_H
#define OPAL_COMMON_TIMED_REDIRECT_H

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

/* Returns NULL, or why nothing was redirected, as a clause. */
const char *opal_common_timed_redirect(opal_common_timed_redirect_t *redirect);

/* It must come before the replacement is unloaded. The library may have been unloaded already. */
void opal_common_timed_redirect_undo(opal_common_timed_redirect_t *redirect);

#pragma GCC visibility pop

#endif
