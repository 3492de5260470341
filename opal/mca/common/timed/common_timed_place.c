#include "opal_config.h"

#include "opal/mca/common/timed/common_timed_place.h"

#include "opal/mca/common/timed/common_timed_state.h"
#include "opal/mca/hwloc/base/base.h"
#include "opal/timed/rail.h"

#include <glob.h>
#include <hwloc/glibc-sched.h>
#include <hwloc/linux.h>
#include <sched.h>
#include <stdlib.h>

/* ACPI's figure for another socket, where the machine gives none. */
#define REMOTE_DISTANCE 20

#define NODE_PREFIX "/sys/devices/system/node/node"

/*
 * A plain rank may never load the topology. Discovering it loads hwloc's plugins, and those probe
 * GPUs and displays, so we do it only for a job that weighs rails or names a topology.
 */
static bool has_topology(void)
{
    return (NULL != opal_common_timed.params.rails->weigh || NULL != getenv("HWLOC_XMLFILE"))
           && OPAL_SUCCESS == opal_hwloc_base_get_topology();
}

static void ask_kernel_for_nodes(hwloc_const_cpuset_t cpus, hwloc_nodeset_t nodes)
{
    hwloc_cpuset_t its_cpus = hwloc_bitmap_alloc();
    glob_t maps;

    if (NULL != its_cpus && 0 == glob(NODE_PREFIX "[0-9]*/cpumap", 0, NULL, &maps)) {
        for (size_t i = 0; i < maps.gl_pathc; i++) {
            const char *path = maps.gl_pathv[i];
            if (0 == hwloc_linux_read_path_as_cpumask(path, its_cpus)
                && hwloc_bitmap_intersects(cpus, its_cpus)) {
                hwloc_bitmap_set(nodes, (unsigned) strtoul(path + strlen(NODE_PREFIX), NULL, 10));
            }
        }
        globfree(&maps);
    }
    hwloc_bitmap_free(its_cpus);
}

/*
 * Returns the rank's NUMA nodes, to be freed, or NULL. It also lists its CPUs in `page`, if given.
 */
static hwloc_nodeset_t nodes_of_rank(timed_status_page_t *page)
{
    hwloc_cpuset_t cpus = hwloc_bitmap_alloc();
    hwloc_nodeset_t nodes = NULL;
    cpu_set_t affinity;

    /* hwloc would not ask the kernel about a topology that it has read from a file. */
    if (NULL != cpus && 0 == sched_getaffinity(0, sizeof(affinity), &affinity)
        && NULL != (nodes = hwloc_bitmap_alloc())) {
        hwloc_cpuset_from_glibc_sched_affinity(NULL, cpus, &affinity, sizeof(affinity));
        if (has_topology()) {
            hwloc_cpuset_to_nodeset(opal_hwloc_topology, cpus, nodes);
        } else {
            ask_kernel_for_nodes(cpus, nodes);
        }
        if (NULL != page) {
            hwloc_bitmap_list_snprintf(page->cpus, sizeof(page->cpus), cpus);
        }
    }
    hwloc_bitmap_free(cpus);
    return nodes;
}

void opal_common_timed_place_rank(timed_status_page_t *page)
{
    hwloc_nodeset_t nodes = nodes_of_rank(page);
    if (NULL != nodes) {
        hwloc_bitmap_list_snprintf(page->numa, sizeof(page->numa), nodes);
        hwloc_bitmap_free(nodes);
    }
}

static hwloc_obj_t device_named(const char *name)
{
    hwloc_obj_t device = NULL;

    do {
        device = hwloc_get_next_osdev(opal_hwloc_topology, device);
    } while (NULL != device && (NULL == device->name || 0 != strcmp(name, device->name)));
    return device;
}

/* The launcher may have left the devices out of the topology. */
static void find_device(const timed_route_t *route, hwloc_nodeset_t nodes)
{
    hwloc_obj_t device = has_topology() ? device_named(route->rail) : NULL;

    if (NULL != device) {
        hwloc_bitmap_copy(nodes,
                          hwloc_get_non_io_ancestor_obj(opal_hwloc_topology, device)->nodeset);
        return;
    }
    int32_t node = timed_rail_numa_node(route->rail);
    if (node >= 0) {
        hwloc_bitmap_only(nodes, (unsigned) node);
    }
}

static uint32_t distance_between(hwloc_const_nodeset_t from, hwloc_const_nodeset_t to)
{
    struct hwloc_distances_s *matrix = NULL;
    unsigned count = 1;
    hwloc_uint64_t least = UINT32_MAX;

    if (0
            != hwloc_distances_get_by_type(opal_hwloc_topology, HWLOC_OBJ_NUMANODE, &count, &matrix,
                                           HWLOC_DISTANCES_KIND_MEANS_LATENCY, 0)
        || 0 == count) {
        return REMOTE_DISTANCE;
    }
    for (unsigned i = 0; i < matrix->nbobjs * matrix->nbobjs; i++) {
        if (hwloc_bitmap_isset(from, matrix->objs[i / matrix->nbobjs]->os_index)
            && hwloc_bitmap_isset(to, matrix->objs[i % matrix->nbobjs]->os_index)
            && matrix->values[i] < least) {
            least = matrix->values[i];
        }
    }
    hwloc_distances_release(opal_hwloc_topology, matrix);
    return UINT32_MAX == least ? REMOTE_DISTANCE : (uint32_t) least;
}

void opal_common_timed_place_route(timed_route_t *route)
{
    hwloc_nodeset_t device = hwloc_bitmap_alloc();

    route->numa = -1;
    if (NULL != device) {
        find_device(route, device);
        route->numa = hwloc_bitmap_first(device);
    }
    hwloc_nodeset_t rank = route->numa < 0 ? NULL : nodes_of_rank(NULL);
    if (NULL != rank && !hwloc_bitmap_intersects(rank, device)) {
        route->distance = has_topology() ? distance_between(rank, device) : REMOTE_DISTANCE;
    }
    hwloc_bitmap_free(device);
    hwloc_bitmap_free(rank);
}
