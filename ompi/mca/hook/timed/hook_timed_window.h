/* The calls of windows. Any osc module is wrapped in place, as its component makes it. */
#ifndef OMPI_HOOK_TIMED_WINDOW_H
#define OMPI_HOOK_TIMED_WINDOW_H

#pragma GCC visibility push(hidden)

/* Comes after Open MPI has initialised the osc components, and before the first window. */
void ompi_hook_timed_window_open(void);
void ompi_hook_timed_window_close(void);

#pragma GCC visibility pop

#endif
