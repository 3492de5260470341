/*
 * ofi. It has no queue of its own: libfabric takes a fragment at once or refuses it, so being
 * accepted is the wire instant, and the last that can be seen from here.
 */
#include "opal_config.h"

#include "opal/mca/btl/timed/btl_timed_post.h"

#include <rdma/fabric.h>

/* ofi's headers are not installed. This has the layout of the start of its module. */
typedef struct {
    mca_btl_base_module_t super;
    const struct fi_info *info;
} ofi_module_t;

/*
 * Merely loading libfabric takes a fifth of a second and closing ofi a whole one, so it cannot be
 * asked. The software providers need no device, but Open MPI passes over them unless it is told.
 */
static bool has_device(void)
{
    return mca_btl_timed_has_device_file("/dev/{infiniband/uverbs,cxi,hfi1_,kgni}[0-9]*")
           || opal_common_timed_mca_files_sets("btl_ofi_mode")
           || opal_common_timed_mca_files_sets("btl_ofi_provider_include")
           || opal_common_timed_mca_files_sets("opal_common_ofi_provider_include");
}

/* A domain is named after its device, to which verbs and efa add a kind: "mlx5_0-dgram". */
static void find_rail(const struct fi_info *info, timed_route_t *route)
{
    const struct fi_device_attr *nic = NULL == info->nic ? NULL : info->nic->device_attr;
    char device[TIMED_RAIL_BYTES];

    (void) snprintf(device, sizeof(device), "%s", info->domain_attr->name);
    char *kind = strrchr(device, '-');
    if (NULL != kind && !timed_rail_of_device(device, route->rail)) {
        *kind = '\0';
    }
    if (NULL != nic && NULL != nic->name && !timed_rail_of_device(device, route->rail)) {
        (void) snprintf(device, sizeof(device), "%s", nic->name);
    }
    opal_common_timed_route_set_rail(device, route);
}

static void describe(mca_btl_base_module_t *btl, timed_route_t *route)
{
    static const char *const in_memory[] = {"shm", "sm2", NULL};
    const struct fi_info *info = ((const ofi_module_t *) btl)->info;

    if (timed_parse_word(info->fabric_attr->prov_name, in_memory) >= 0) {
        (void) snprintf(route->rail, sizeof(route->rail), TIMED_SHM_RAIL);
    } else {
        find_rail(info, route);
    }
    (void) snprintf(route->detail, sizeof(route->detail), "%s/%s", info->fabric_attr->prov_name,
                    info->domain_attr->name);
}

/*
 * ofi does not know who sent a fragment, and leaves the field for it unset. With many operations
 * open it also reads arrivals before a call returns, and one may answer that call's own fragment.
 */
static mca_btl_timed_origin_t origin_of(const mca_btl_timed_arrival_t *des)
{
    (void) des;
    mca_btl_timed_post_publish_open(mca_btl_timed_thread()->post);
    return (mca_btl_timed_origin_t){0};
}

const mca_btl_timed_transport_t mca_btl_timed_ofi_transport = {
    .name = "ofi",
    .has_device = has_device,
    .describe = describe,
    .origin_of = origin_of,
    .wire_flags = TIMED_FLAG_WIRE_POSTED,
};
