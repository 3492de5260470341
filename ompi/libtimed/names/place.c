#include "names/binary.h"

#include <stdlib.h>

void timed_place_add(timed_place_t *place, char *function, char *line)
{
    if (NULL == function || NULL == line || TIMED_MAX_INLINED == place->count) {
        free(function);
        free(line);
        return;
    }
    place->levels[place->count].function = function;
    place->levels[place->count++].line = line;
}

void timed_place_clear(timed_place_t *place)
{
    for (; place->count > 0; place->count--) {
        free(place->levels[place->count - 1].function);
        free(place->levels[place->count - 1].line);
    }
}
