/* Without libdw, sites have only the names that their recording keeps. */
#include "names/binary.h"

timed_binary_t *timed_binary_open(const timed_binary_id_t *id)
{
    (void) id;
    return NULL;
}

void timed_binary_close(timed_binary_t *binary)
{
    (void) binary;
}

void timed_binary_find(timed_binary_t *binary, uint64_t address, const char *api,
                       timed_place_t *place)
{
    (void) binary;
    (void) address;
    (void) api;
    (void) place;
}
