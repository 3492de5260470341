/* Redirects a function in the libraries that call it, and leaves the function itself alone. */
#ifndef OPAL_COMMON_TIMED_REDIRECT_H
#define OPAL_COMMON_TIMED_REDIRECT_H

#pragma GCC visibility push(hidden)

/*
 * Makes each loaded library that imports `name` call `replacement` instead, for good. That can
 * find the function with dlsym(), and must stay loaded.
 */
void opal_common_timed_redirect(const char *name, void (*replacement)(void));

#pragma GCC visibility pop

#endif
