/* The choice of the job's PML. */
#include "ompi_config.h"

#include "ompi/mca/hook/timed/pml/pml.h"

#include "ompi/mca/pml/base/base.h"

ompi_hook_timed_pml_t ompi_hook_timed_pml;
bool ompi_hook_timed_pml_is_direct;

/* A bit for each table whose transports' observer is open. */
static unsigned opened;

static const ompi_hook_timed_pml_t *find(const char *name)
{
    int i = 0;

    while (NULL != ompi_hook_timed_pmls[i] && 0 != strcmp(name, ompi_hook_timed_pmls[i]->name)) {
        i++;
    }
    return ompi_hook_timed_pmls[i];
}

static const char *selected_name(void)
{
    mca_base_component_list_item_t *item;
    const char *selected = "unknown";

    /* monitoring and v pose as the selected component, but this list keeps the one under them. */
    OPAL_LIST_FOREACH (item, &ompi_pml_base_framework.framework_components,
                       mca_base_component_list_item_t) {
        const char *name = item->cli_component->mca_component_name;
        if (NULL != find(name)) {
            return name;
        }
        if (0 != strcmp("monitoring", name) && 0 != strcmp("v", name)) {
            selected = name;
        }
    }
    return selected;
}

void ompi_hook_timed_pml_open(void)
{
    for (int i = 0; NULL != ompi_hook_timed_pmls[i]; i++) {
        OMPI_HOOK_TIMED_TRANSPORTS_CALL(ompi_hook_timed_pmls[i], open);
        opened |= 1U << i;
    }
}

static void close_all_but(const ompi_hook_timed_pml_t *kept)
{
    for (int i = 0; NULL != ompi_hook_timed_pmls[i]; i++) {
        if (kept != ompi_hook_timed_pmls[i] && 0 != (opened & 1U << i)) {
            opened &= ~(1U << i);
            OMPI_HOOK_TIMED_TRANSPORTS_CALL(ompi_hook_timed_pmls[i], close);
        }
    }
}

void ompi_hook_timed_pml_close(void)
{
    close_all_but(NULL);
}

void ompi_hook_timed_pml_choose(void)
{
    const char *name = selected_name();
    const ompi_hook_timed_pml_t *pml = find(name);

    ompi_hook_timed_pml = NULL == pml ? (ompi_hook_timed_pml_t){.name = name} : *pml;
    ompi_hook_timed_pml_is_direct
        = OMPI_HOOK_TIMED_DIRECT(envelope_of) == ompi_hook_timed_pml.envelope_of;
    close_all_but(pml);
}

bool opal_common_timed_read_header(uint8_t tag, const void *header, size_t header_bytes,
                                   opal_common_timed_fragment_t *fragment)
{
    return OMPI_HOOK_TIMED_PML_HOT(read_header, false, tag, header, header_bytes, fragment);
}

/* A site's default alone is no reason to add a line to every job on its fabric. */
bool ompi_hook_timed_pml_is_expected(void)
{
    const opal_common_timed_params_t *params = &opal_common_timed.params;

    return params->named || OPAL_COMMON_TIMED_PRINT_NONE != params->print || NULL != params->record;
}

void ompi_hook_timed_pml_warn(void)
{
    static bool has_warned;

    if (0 == OPAL_PROC_MY_NAME.vpid && !has_warned && ompi_hook_timed_pml_is_expected()) {
        has_warned = true;
        opal_common_timed_warn(
            "The %s PML carries this job's messages past the BTLs, so its ranks are "
            "unobserved. Add --mca pml ob1 to time them.",
            ompi_hook_timed_pml.name);
    }
}
