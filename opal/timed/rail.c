#include "opal/timed/rail.h"

#include <glob.h>
#include <net/if.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_STACKED_INTERFACES 8
#define PATH_BYTES 160
#define PORT_ACTIVE 4

/* Reads the first word of a file in sysfs. */
static __attribute__((format(printf, 2, 3))) bool read_word(char word[TIMED_RAIL_BYTES],
                                                            const char *format, ...)
{
    char path[PATH_BYTES];
    va_list arguments;

    va_start(arguments, format);
    (void) vsnprintf(path, sizeof(path), format, arguments);
    va_end(arguments);
    FILE *file = fopen(path, "re");
    if (NULL == file) {
        return false;
    }
    bool found = 1 == fscanf(file, "%31s", word);
    (void) fclose(file);
    return found;
}

/* A VLAN or the like has one interface below it. A bond has several, and is a rail itself. */
static bool step_down(char interface[TIMED_RAIL_BYTES])
{
    char pattern[PATH_BYTES];
    glob_t found;

    (void) snprintf(pattern, sizeof(pattern), "/sys/class/net/%s/lower_*", interface);
    if (0 != glob(pattern, 0, NULL, &found)) {
        return false;
    }
    bool one = 1 == found.gl_pathc;
    if (one) {
        (void) snprintf(interface, TIMED_RAIL_BYTES, "%s", found.gl_pathv[0] + strlen(pattern) - 1);
    }
    globfree(&found);
    return one;
}

/* IPoIB's and Slingshot's interfaces hang on the same PCI device, and count its ports from 0. */
static bool find_interface(const char *class_, const char *device, long port,
                           char interface[TIMED_RAIL_BYTES])
{
    char pattern[PATH_BYTES];
    char number[TIMED_RAIL_BYTES];
    glob_t found;
    bool has_one = false;

    (void) snprintf(pattern, sizeof(pattern), "/sys/class/%s/%s/device/net/*", class_, device);
    if (0 != glob(pattern, 0, NULL, &found)) {
        return false;
    }
    for (size_t i = 0; !has_one && i < found.gl_pathc; i++) {
        has_one = read_word(number, "%s/dev_port", found.gl_pathv[i])
                  && port - 1 == strtol(number, NULL, 10);
        if (has_one) {
            (void) snprintf(interface, TIMED_RAIL_BYTES, "%s",
                            found.gl_pathv[i] + strlen(pattern) - 1);
        }
    }
    globfree(&found);
    return has_one;
}

/* Returns 0 if there is no such port. */
static long state_of(const char *device, long port)
{
    char state[TIMED_RAIL_BYTES];

    return read_word(state, "/sys/class/infiniband/%s/ports/%ld/state", device, port)
               ? strtol(state, NULL, 10)
               : 0;
}

/* Whoever names only a device means the port that is up, which need not be the first. */
static long usual_port(const char *device)
{
    for (long port = 1, state; 0 != (state = state_of(device, port)); port++) {
        if (PORT_ACTIVE == state) {
            return port;
        }
    }
    return 1;
}

/* A port without an interface keeps its device's name, with its number unless that is 1. */
static bool resolve_rdma(char rail[TIMED_RAIL_BYTES])
{
    char device[TIMED_RAIL_BYTES] = "";
    const size_t length = strcspn(rail, ":");

    memcpy(device, rail, length);
    const long port
        = ':' == rail[length] ? strtol(rail + length + 1, NULL, 10) : usual_port(device);
    if (0 == state_of(device, port)) {
        return find_interface("cxi", device, port, rail);
    }
    if (!read_word(rail, "/sys/class/infiniband/%s/ports/%ld/gid_attrs/ndevs/0", device, port)
        && !find_interface("infiniband", device, port, rail)) {
        rail[length] = '\0';
        if (1 != port) {
            (void) snprintf(rail + length, TIMED_RAIL_BYTES - length, ":%ld", port);
        }
    }
    return true;
}

bool timed_rail_of_device(const char *device, char rail[TIMED_RAIL_BYTES])
{
    (void) snprintf(rail, TIMED_RAIL_BYTES, "%s", device);
    /* The index also finds an interface by an alias or an alternative name. */
    const unsigned index = if_nametoindex(device);
    if (0 != index ? NULL == if_indextoname(index, rail)
                   : NULL != strpbrk(device, "/*?[") || !resolve_rdma(rail)) {
        return false;
    }
    for (int i = 0; i < MAX_STACKED_INTERFACES && step_down(rail); i++) {
    }
    return true;
}

int32_t timed_rail_numa_node(const char *rail)
{
    char node[TIMED_RAIL_BYTES];

    if (read_word(node, "/sys/class/net/%s/device/numa_node", rail)
        || read_word(node, "/sys/class/infiniband/%.*s/device/numa_node", (int) strcspn(rail, ":"),
                     rail)) {
        return (int32_t) strtol(node, NULL, 10);
    }
    return -1;
}
