/* Samples the counters of the RDMA ports under the rank's routes. See opal/timed/ports.h. */
#ifndef OPAL_COMMON_TIMED_PORTS_H
#define OPAL_COMMON_TIMED_PORTS_H

#include <stdbool.h>

#pragma GCC visibility push(hidden)

/* Takes the first samples. Returns false if there is no port, and then nothing else is needed. */
bool opal_common_timed_ports_open(void);

/* For the helper. Records the samples if they are due, and returns the milliseconds to the next. */
int opal_common_timed_ports_tick(void);

/* Takes the last samples. */
void opal_common_timed_ports_close(void);

#pragma GCC visibility pop

#endif
