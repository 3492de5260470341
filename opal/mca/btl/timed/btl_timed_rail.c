/* Finds the physical port behind a network interface, in sysfs. */
#include "opal_config.h"

#include "opal/mca/btl/timed/btl_timed.h"

#include <glob.h>
#include <net/if.h>
#include <stdlib.h>

#define MAX_STACKED_INTERFACES 8

/* A VLAN or the like has one interface below it. A bond has several, and is a rail itself. */
static bool step_down(char interface[IF_NAMESIZE])
{
    char pattern[64];
    glob_t found;

    (void) snprintf(pattern, sizeof(pattern), "/sys/class/net/%s/lower_*", interface);
    if (0 != glob(pattern, 0, NULL, &found)) {
        return false;
    }
    bool one = 1 == found.gl_pathc;
    if (one) {
        (void) snprintf(interface, IF_NAMESIZE, "%s", found.gl_pathv[0] + strlen(pattern) - 1);
    }
    globfree(&found);
    return one;
}

static int32_t numa_node_of(const char *interface)
{
    char path[64];
    char text[16];
    int32_t node = -1;

    (void) snprintf(path, sizeof(path), "/sys/class/net/%s/device/numa_node", interface);
    FILE *file = fopen(path, "re");
    if (NULL != file) {
        if (NULL != fgets(text, sizeof(text), file)) {
            node = (int32_t) strtol(text, NULL, 10);
        }
        (void) fclose(file);
    }
    return node;
}

void mca_btl_timed_rail_from_interface(const char *interface, timed_route_t *route)
{
    char port[IF_NAMESIZE];

    (void) snprintf(port, sizeof(port), "%s", interface);
    for (int i = 0; i < MAX_STACKED_INTERFACES && step_down(port); i++) {
    }
    (void) snprintf(route->rail, sizeof(route->rail), "%s", port);
    if (0 != strcmp(port, interface)) {
        (void) snprintf(route->detail, sizeof(route->detail), "%s", interface);
    }
    route->numa = numa_node_of(port);
    route->flags = 0 == strcmp("lo", port) ? 0 : TIMED_ROUTE_NETWORK;
}
