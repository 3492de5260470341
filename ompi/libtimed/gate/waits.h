/* How long threads could run and had no core, by the kernel's count. */
#ifndef TIMED_WAITS_H
#define TIMED_WAITS_H

#include "timed.h"

typedef struct {
    int ranks;         /* On this host, whatever rails they use. */
    int unseen;        /* Of those, the ones whose wait cannot be read. */
    int64_t waited_ns; /* By all threads of the others, since the last call. */
} timed_waits_t;

/* It leaves out the calling thread, and any that has asked to run only on idle cores. */
timed_waits_t timed_gate_waits(timed_gate_t *gate);

/* Makes the gate's thread wake a tenth as often, and notice a new job that much later. */
void timed_gate_scan_seldom(timed_gate_t *gate, bool scans_seldom);

/* The calling thread's, since it began; 0 if the kernel does not count it. */
int64_t timed_own_wait_ns(void);

/* For how long this host's cores have been idle, all together. */
int64_t timed_idle_ns(void);

/* For gate.c, which is walking the watcher's lists. */
struct timed_watched_rank;
void timed_waits_add(timed_waits_t *waits, struct timed_watched_rank *rank);

#endif
