#include "opal/timed/rail.h"

#include "opal/timed/procfs.h"

#include <glob.h>
#include <limits.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define NET "/sys/class/net/"
#define MAX_STACKED_INTERFACES 8
#define PATH_BYTES 160
#define SEVERAL_NODES (-2)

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

/* Reads the last part of what a link in an interface's directory points to. */
static bool read_link(char name[TIMED_RAIL_BYTES], const char *interface, const char *link)
{
    char path[PATH_BYTES];
    char target[PATH_MAX] = "";

    (void) snprintf(path, sizeof(path), NET "%s/%s", interface, link);
    if (readlink(path, target, sizeof(target) - 1) <= 0) {
        return false;
    }
    const char *slash = strrchr(target, '/');
    (void) snprintf(name, TIMED_RAIL_BYTES, "%.31s", NULL == slash ? target : slash + 1);
    return true;
}

/* Finds the interfaces below one. Their names start `*skip` bytes into the paths. */
static bool find_lower(const char *interface, glob_t *found, size_t *skip)
{
    char pattern[PATH_BYTES];

    *skip = (size_t) snprintf(pattern, sizeof(pattern), NET "%s/lower_*", interface) - 1;
    return 0 == glob(pattern, 0, NULL, found);
}

/* An IPoIB partition has no link to its port, only that one's index. A veth's is its far end's. */
static bool step_to_parent(char interface[TIMED_RAIL_BYTES])
{
    char parent[TIMED_RAIL_BYTES];
    char word[TIMED_RAIL_BYTES];
    glob_t all;
    bool found = false;

    if (!read_word(word, NET "%s/type", interface) || ARPHRD_INFINIBAND != strtol(word, NULL, 10)
        || !read_word(parent, NET "%s/iflink", interface) || 0 != glob(NET "*", 0, NULL, &all)) {
        return false;
    }
    for (size_t i = 0; !found && i < all.gl_pathc; i++) {
        const char *name = all.gl_pathv[i] + strlen(NET);
        /* In another namespace than its port, the index may be any interface's. */
        found = 0 != strcmp(name, interface) && read_word(word, NET "%s/ifindex", name)
                && 0 == strcmp(word, parent) && read_word(word, NET "%s/type", name)
                && ARPHRD_INFINIBAND == strtol(word, NULL, 10);
        if (found) {
            (void) snprintf(interface, TIMED_RAIL_BYTES, "%s", name);
        }
    }
    globfree(&all);
    return found;
}

/* A VLAN or the like has one interface below it. One that is their master may gain more. */
static bool step_down(char interface[TIMED_RAIL_BYTES])
{
    char master[TIMED_RAIL_BYTES];
    glob_t found;
    size_t skip;

    if (!find_lower(interface, &found, &skip)) {
        return step_to_parent(interface);
    }
    const char *lower = found.gl_pathv[0] + skip;
    const bool steps = 1 == found.gl_pathc
                       && !(read_link(master, lower, "master") && 0 == strcmp(master, interface));
    if (steps) {
        (void) snprintf(interface, TIMED_RAIL_BYTES, "%s", lower);
    }
    globfree(&found);
    return steps;
}

/* A bond or a bridge is one rail with its ports. A VRF is a master too, but only routes. */
static bool step_up(char interface[TIMED_RAIL_BYTES])
{
    static const char *const kinds[] = {"bonding", "bridge"};
    char master[TIMED_RAIL_BYTES];
    char path[PATH_BYTES];

    for (size_t i = 0; i < 2 && read_link(master, interface, "master"); i++) {
        (void) snprintf(path, sizeof(path), NET "%s/%s", master, kinds[i]);
        if (0 == access(path, F_OK)) {
            memcpy(interface, master, sizeof(master));
            return true;
        }
    }
    return false;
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
        if (TIMED_PORT_ACTIVE == state) {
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
    for (int i = 0; i < MAX_STACKED_INTERFACES && step_up(rail); i++) {
    }
    return true;
}

/* Returns -1 if no port has a node, and SEVERAL_NODES if they differ. */
/* NOLINTNEXTLINE(misc-no-recursion): `depth` bounds it. */
static int32_t node_of(const char *rail, int depth)
{
    char word[TIMED_RAIL_BYTES];
    int32_t node = -1;
    glob_t found;
    size_t skip;

    if (read_word(word, NET "%s/device/numa_node", rail)
        || read_word(word, "/sys/class/infiniband/%.*s/device/numa_node", (int) strcspn(rail, ":"),
                     rail)) {
        return (int32_t) strtol(word, NULL, 10);
    }
    if (depth < MAX_STACKED_INTERFACES && find_lower(rail, &found, &skip)) {
        for (size_t i = 0; i < found.gl_pathc; i++) {
            const int32_t its = node_of(found.gl_pathv[i] + skip, depth + 1);
            if (-1 != its) {
                node = -1 == node || its == node ? its : SEVERAL_NODES;
            }
        }
        globfree(&found);
    }
    return node;
}

int32_t timed_rail_numa_node(const char *rail)
{
    const int32_t node = node_of(rail, 0);
    return node < 0 ? -1 : node;
}

/* NOLINTNEXTLINE(misc-no-recursion): `depth` bounds it. */
static bool has_device(const char *interface, int depth)
{
    char device[TIMED_RAIL_BYTES];
    bool found = read_link(device, interface, "device");
    glob_t lower;
    size_t skip;

    if (!found && depth < MAX_STACKED_INTERFACES && find_lower(interface, &lower, &skip)) {
        for (size_t i = 0; !found && i < lower.gl_pathc; i++) {
            found = has_device(lower.gl_pathv[i] + skip, depth + 1);
        }
        globfree(&lower);
    }
    return found;
}

int timed_rail_is_physical(const char *rail)
{
    char word[TIMED_RAIL_BYTES];

    if (read_word(word, NET "%s/type", rail)) {
        return has_device(rail, 0);
    }
    return read_word(word, "/sys/class/infiniband/%.*s/node_type", (int) strcspn(rail, ":"), rail)
               ? 1
               : -1;
}

int64_t timed_rail_speed(const char *rail)
{
    char directory[PATH_BYTES];

    (void) snprintf(directory, sizeof(directory), NET "%s", rail);
    const int64_t mbits = timed_read_number(directory, "speed");
    return mbits > 0 && mbits < INT32_MAX ? mbits * 125000 : -1;
}
