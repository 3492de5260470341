/*
 * No hook lies between the selection and the first communicator, and a session passes none at all.
 * So we take three steps, each of which undoes the one before:
 *
 * 1. We stand in for the pml framework's open, and then add a component to its list.
 * 2. That one is never selected, so it is closed when mca_pml is set, as Open MPI's own pml v is.
 * 3. It then stands in for pml_enable, which comes after the exchange of addresses.
 */
#include "ompi_config.h"

#include "ompi/mca/hook/timed/hook_timed_select.h"

#include "ompi/mca/hook/timed/pml/pml.h"
#include "ompi/mca/pml/base/base.h"

#include <stdlib.h>

static mca_base_framework_open_fn_t real_open;
static mca_base_component_list_item_t *listing; /* The framework frees it as it closes it. */
static mca_pml_base_module_enable_fn_t real_enable;

/*
 * PMIx shows what rank 0 has offered us only after something else of rank 0's has been fetched.
 * This check does that. ucx never makes it, and Open MPI 5 can be told to skip it.
 */
static void fetch_from_rank_0(void)
{
    /* The check of 4.1.0 follows the first entry of its list, however long that is. */
    if (4 == OMPI_MAJOR_VERSION && 0 == OMPI_RELEASE_VERSION) {
        return;
    }
#if OMPI_MAJOR_VERSION >= 5
#    pragma weak ompi_pml_base_check_pml
    const bool checks = ompi_pml_base_check_pml;
    ompi_pml_base_check_pml = true;
#endif
    (void) mca_pml_base_pml_check_selected(ompi_hook_timed_pml.name, NULL, 0);
#if OMPI_MAJOR_VERSION >= 5
    ompi_pml_base_check_pml = checks;
#endif
}

static int enable(bool on)
{
    mca_pml.pml_enable = real_enable;
    const int rc = real_enable(on);

    if (OMPI_SUCCESS == rc) {
        ompi_hook_timed_pml_choose();
        fetch_from_rank_0();
        /* A PML that sends through the BTLs is timed only if we wrap one, which then starts it. */
        if (NULL == ompi_hook_timed_pml.read_header) {
            opal_common_timed_start();
        }
    }
    return rc;
}

static int on_selected(void)
{
    listing = NULL;
    real_enable = mca_pml.pml_enable;
    mca_pml.pml_enable = enable;
    return OMPI_SUCCESS;
}

static mca_pml_base_component_t component = {
    .pmlm_version = {OMPI_HOOK_TIMED_PML_VERSION, .mca_component_name = "timed",
                     .mca_close_component = on_selected},
};

static int open_framework(mca_base_open_flag_t flags)
{
    ompi_pml_base_framework.framework_open = real_open;
    const int rc = real_open(flags);

    if (OMPI_SUCCESS != rc) {
        return rc;
    }
    listing = OBJ_NEW(mca_base_component_list_item_t);
    if (NULL == listing) {
        opal_common_timed_warn("There is no memory to follow the choice of PML, so only ob1 would "
                               "be timed.");
        return rc;
    }
    /* As the last, it is closed after pml v has put itself in front of the selected one. */
    listing->cli_component = &component.pmlm_version;
    opal_list_append(&ompi_pml_base_framework.framework_components, &listing->super);
    ompi_hook_timed_pml_open();
    return rc;
}

void ompi_hook_timed_select_open(void)
{
    real_open = ompi_pml_base_framework.framework_open;
    ompi_pml_base_framework.framework_open = open_framework;
}

/* Open MPI may close the BTLs, and unload us, before any of the steps. */
void ompi_hook_timed_select_close(void)
{
    if (open_framework == ompi_pml_base_framework.framework_open) {
        ompi_pml_base_framework.framework_open = real_open;
    }
    if (NULL != listing) {
        opal_list_remove_item(&ompi_pml_base_framework.framework_components, &listing->super);
        free(listing);
        listing = NULL;
    }
    if (enable == mca_pml.pml_enable) {
        mca_pml.pml_enable = real_enable;
    }
    ompi_hook_timed_pml_close();
}
