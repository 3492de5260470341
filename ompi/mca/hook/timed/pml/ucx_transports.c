/* Decides whether we can follow the UCX that Open MPI has loaded, and says so if we cannot. */
#include "ompi_config.h"

#include "ompi/mca/hook/timed/pml/ucx_transports.h"

#include "ompi/mca/pml/base/base.h"

#include <dlfcn.h>
#include <stdlib.h>

/*
 * In each release from 1.FIRST to 1.LAST, these are the same: uct/api/tl.h, the start of
 * uct_iface_params_t and ucp_ep_params_t, uct_iov_t, uct_completion_t, all that ucx_header.c knows,
 * and the way in which tcp writes. configure.ac has the same range.
 */
enum {
    FIRST_MINOR = 13,
    LAST_MINOR = 22,
};

static void *libucp;
static char obstacle[128]; /* Why we do not follow it, as a clause. Empty if we do. */

#if TIMED_HAVE_UCX
#    define IFACES(entry) ('\0' == *obstacle ? ompi_hook_timed_ucx_ifaces_##entry() : (void) 0)
#else
#    define IFACES(entry) ((void) 0)
#    define ompi_hook_timed_ucx_ifaces_open(libucp, pml) "timed was built without UCX's headers"
#endif

static const mca_pml_base_component_t *find_component(void)
{
    mca_base_component_list_item_t *item;

    OPAL_LIST_FOREACH (item, &ompi_pml_base_framework.framework_components,
                       mca_base_component_list_item_t) {
        if (0 == strcmp("ucx", item->cli_component->mca_component_name)) {
            return (const mca_pml_base_component_t *) item->cli_component;
        }
    }
    return NULL;
}

static void open_transports(void)
{
    const mca_pml_base_component_t *pml = find_component();

    /* This finds the copy that is loaded, and never loads one. */
    libucp = NULL == pml ? NULL : dlopen("libucp.so.0", RTLD_LAZY | RTLD_NOLOAD);
    const char *(*version_of)(void)
        = NULL == libucp ? NULL : dlsym(libucp, "ucp_get_version_string");
    const char *version = NULL == version_of ? "" : version_of();
    const long minor = 0 == strncmp("1.", version, 2) ? strtol(version + 2, NULL, 10) : 0;

    if (NULL == version_of) {
        (void) snprintf(obstacle, sizeof(obstacle), "UCX is not loaded as libucp.so.0");
    } else if (minor < FIRST_MINOR || minor > LAST_MINOR) {
        (void) snprintf(obstacle, sizeof(obstacle), "timed knows UCX 1.%d to 1.%d, and this is %s",
                        FIRST_MINOR, LAST_MINOR, version);
    } else {
        const char *failure = ompi_hook_timed_ucx_ifaces_open(libucp, pml);
        (void) snprintf(obstacle, sizeof(obstacle), "%s", NULL == failure ? "" : failure);
    }
}

static void describe(timed_status_page_t *page)
{
    (void) page;
    IFACES(describe);
    if ('\0' == *obstacle) {
        return;
    }
    opal_common_timed_route_share(
        &(timed_route_t){.btl = "ucx",
                         .rail = TIMED_UNKNOWN_RAIL,
                         .flags = TIMED_ROUTE_NETWORK | TIMED_ROUTE_UNSEEN},
        false);
    if (0 == OPAL_PROC_MY_NAME.vpid && ompi_hook_timed_pml_is_expected()) {
        opal_common_timed_warn("This job has calls and messages, but no fragments and no gaps: %s.",
                               obstacle);
    }
}

static void attach(void)
{
    IFACES(attach);
}

static void detach(void)
{
    IFACES(detach);
}

static void close_transports(void)
{
    IFACES(close);
    if (NULL != libucp) {
        dlclose(libucp);
        libucp = NULL;
    }
}

const ompi_hook_timed_transports_t ompi_hook_timed_ucx_transports = {
    .open = open_transports,
    .describe = describe,
    .attach = attach,
    .detach = detach,
    .close = close_transports,
};
