/* rail-of DEVICE...: prints each one's rail and NUMA node, or "none". */
#include "opal/timed/rail.h"

#include <stdio.h>

int main(int argc, char **argv)
{
    char rail[TIMED_RAIL_BYTES];

    for (int i = 1; i < argc; i++) {
        if (timed_rail_of_device(argv[i], rail)) {
            printf("%s %d\n", rail, timed_rail_numa_node(rail));
        } else {
            puts("none");
        }
    }
    return 0;
}
