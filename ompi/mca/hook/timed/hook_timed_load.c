/*
 * Open MPI never loads a BTL that a list in `btl` leaves out, so btl_timed_enable would go unread.
 * The component is therefore also installed under the name of a BML, as a link. The bml framework
 * opens its components just before the BTLs, and this one adds the BTL and declines.
 */
#include "ompi_config.h"

#include "ompi/mca/bml/bml.h"
#include "ompi/mca/hook/timed/hook_timed.h"

static int open_as_bml(void)
{
    opal_common_timed_load_unlisted();
    return OMPI_ERR_NOT_AVAILABLE;
}

__attribute__((visibility("default"))) extern mca_bml_base_component_t mca_bml_timed_component;

mca_bml_base_component_t mca_bml_timed_component = {
    .bml_version = {OMPI_HOOK_TIMED_BML_VERSION, .mca_component_name = "timed",
                    .mca_open_component = open_as_bml},
};
