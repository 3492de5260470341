/* Each writes a trace to the target that has been chosen, or exits. */
#ifndef EXPORT_FORMATS_H
#define EXPORT_FORMATS_H

#include "trace.h"

void perfetto_write(trace_t *trace);

/* It is linked only where configure found libotf2. Elsewhere its address is NULL. */
void otf2_write(trace_t *trace) __attribute__((weak));

#endif
