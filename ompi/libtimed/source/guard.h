/* Survives the SIGBUS that comes from touching a mapping whose file has shrunk. */
#ifndef TIMED_GUARD_H
#define TIMED_GUARD_H

#include <signal.h>
#include <stddef.h>

typedef struct {
    void *memory;
    size_t bytes;
    volatile sig_atomic_t shrank; /* From then on, the whole mapping reads as zeros. */
} timed_mapping_t;

/* Between these calls, this thread may read the mapping. They do not nest. */
void timed_guard_enter(timed_mapping_t *mapping);
void timed_guard_leave(void);

#endif
