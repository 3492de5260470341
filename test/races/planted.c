/* A race for the check to find. The linker puts it before each append to a shared ring. */
#include "opal/timed/ring.h"

void __real_timed_ring_append_shared(const timed_ring_t *ring, const timed_record_t *records,
                                     unsigned count);

static volatile unsigned appends;

void __wrap_timed_ring_append_shared(const timed_ring_t *ring, const timed_record_t *records,
                                     unsigned count)
{
    appends++;
    __real_timed_ring_append_shared(ring, records, count);
}
