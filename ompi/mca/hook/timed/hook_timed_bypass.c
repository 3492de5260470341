#include "ompi_config.h"

#include "ompi/mca/hook/timed/hook_timed_bypass.h"

#include "ompi/mca/hook/base/base.h"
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

void ompi_hook_timed_bypass_warn(const char *pml)
{
    if (0 == OPAL_PROC_MY_NAME.vpid) {
        mca_btl_timed_warn("The %s PML carries this job's messages past the BTLs, so its ranks are "
                           "unobserved. Add --mca pml ob1 to time them.",
                           pml);
    }
}

/* NOLINTNEXTLINE(readability-non-const-parameter): Open MPI fixes the signature. */
static void after_init(int argc, char **argv, int requested, int *provided)
{
    (void) argc;
    (void) argv;
    (void) requested;
    (void) provided;
    if (NULL != ompi_hook_timed_bypass()) {
        mca_btl_timed_start();
    }
}

static ompi_hook_base_component_t hook = {
    .hookm_version = {OMPI_HOOK_BASE_VERSION_1_0_0, .mca_component_name = "timed"},
    .hookm_mpi_init_bottom = after_init,
};

/* A tool may open the BTLs without MPI, and MPI_T makes the frameworks close in another order. */
void ompi_hook_timed_bypass_open(void)
{
    if (mca_base_framework_is_open(&ompi_hook_base_framework)) {
        ompi_hook_base_register_callbacks(&hook);
    }
}

void ompi_hook_timed_bypass_close(void)
{
    const char *pml = mca_pml_base_selected_component.pmlm_version.mca_component_name;

    if (mca_base_framework_is_open(&ompi_hook_base_framework)) {
        ompi_hook_base_deregister_callbacks(&hook);
    }
    /* A program that uses only sessions passes no hook, so it learns this late. */
    if (!mca_btl_timed.started && (0 == strcmp("ucx", pml) || 0 == strcmp("cm", pml))) {
        ompi_hook_timed_bypass_warn(pml);
    }
}
