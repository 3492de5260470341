#include "ompi_config.h"

#include "ompi/mca/hook/timed/pml/pml.h"

#include "ompi/mca/pml/base/base.h"
#include "opal/mca/btl/timed/btl_timed.h"

const char *ompi_hook_timed_bypass(void)
{
    mca_base_component_list_item_t *item;
    const char *winner = NULL;

    /* monitoring and v pose as the selected component, but this list keeps the one under them. */
    OPAL_LIST_FOREACH (item, &ompi_pml_base_framework.framework_components,
                       mca_base_component_list_item_t) {
        const char *name = item->cli_component->mca_component_name;
        if (0 == strcmp("ob1", name)) {
            return NULL;
        }
        if (0 != strcmp("monitoring", name) && 0 != strcmp("v", name)) {
            winner = name;
        }
    }
    return winner;
}

/* A site's default alone is no reason to add a line to every job on its fabric. */
static bool expects_timings(void)
{
    const opal_common_timed_params_t *params = &opal_common_timed.params;

    return params->named || OPAL_COMMON_TIMED_PRINT_NONE != params->print || NULL != params->record;
}

void ompi_hook_timed_bypass_warn(const char *pml)
{
    static bool has_warned;

    if (0 == OPAL_PROC_MY_NAME.vpid && !has_warned && expects_timings()) {
        has_warned = true;
        opal_common_timed_warn(
            "The %s PML carries this job's messages past the BTLs, so its ranks are "
            "unobserved. Add --mca pml ob1 to time them.",
            pml);
    }
}

void ompi_hook_timed_bypass_close(void)
{
    /* The framework's list is gone by now, but this is a copy. */
    const char *pml = mca_pml_base_selected_component.pmlm_version.mca_component_name;

    if (0 == strcmp("ucx", pml) || 0 == strcmp("cm", pml)) {
        ompi_hook_timed_bypass_warn(pml);
    }
}
