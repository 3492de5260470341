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

static void describe(mca_btl_base_module_t *btl, timed_route_t *route)
{
    const struct fi_info *info = ((const ofi_module_t *) btl)->info;
    const struct fi_device_attr *nic = NULL == info->nic ? NULL : info->nic->device_attr;

    opal_common_timed_route_set_fabric(info->fabric_attr->prov_name, info->domain_attr->name,
                                       NULL == nic ? NULL : nic->name, route);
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
