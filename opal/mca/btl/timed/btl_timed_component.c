/* The component's life: register, open, init and close. */
#include "opal_config.h"

#include "opal/mca/btl/timed/btl_timed.h"

#include "opal/mca/btl/base/base.h"
#include "opal/mca/btl/timed/btl_timed_route.h"

#include "opal/runtime/opal.h"
#include "opal/util/argv.h"

#include <stdlib.h>

__attribute__((visibility("default"))) extern mca_btl_base_component_t mca_btl_timed_component;

static bool is_open;

static bool is_our_release(void)
{
    return 0 == strcmp(OPAL_IDENT_STRING, opal_version_string);
}

/* The loader does not check this, and the structures differ. Touch none of them otherwise. */
static bool built_for_this_open_mpi(void)
{
    return is_our_release() && NULL == opal_common_timed_linked_runtime.misfit();
}

static int component_register(void)
{
    /* Failing here would fail every job that names us, whatever else it names. */
    if (built_for_this_open_mpi()) {
        opal_common_timed_register(&mca_btl_timed_component.btl_version,
                                   &opal_common_timed_linked_runtime);
    }
    return OPAL_SUCCESS;
}

/* Declines if the job has other BTLs. Without any it would only fail later, and obscurely. */
static int refuse(void)
{
    if (!mca_btl_timed_inner_has_siblings()) {
        exit(EXIT_FAILURE);
    }
    opal_common_timed_warn("The job goes on without timing.");
    return OPAL_ERR_NOT_AVAILABLE;
}

static void warn_of_misfit(const char *outcome)
{
    static const char advice[] = "Rebuild it with ./configure --with-ompi=DIR for this Open MPI.";

    if (is_our_release()) {
        opal_common_timed_warn("This component was built for another build of Open MPI %s than the "
                               "job's: %s. %s%s",
                               opal_version_string, opal_common_timed_linked_runtime.misfit(),
                               advice, outcome);
    } else {
        opal_common_timed_warn(
            "This component was built for Open MPI %s, but the job runs %s. %s%s",
            OPAL_IDENT_STRING, opal_version_string, advice, outcome);
    }
}

/* One rank of each host says so, as hosts may have different installations. */
static void decline_misfit(void)
{
    const char *rank = getenv("OMPI_COMM_WORLD_LOCAL_RANK");

    rank = NULL == rank ? getenv("SLURM_LOCALID") : rank;
    if (NULL == rank || 0 == strcmp("0", rank)) {
        warn_of_misfit(" The job goes on without timing.");
    }
}

/*
 * Under another Open MPI the parameter files cannot be read, as that takes its lists. A job whose
 * `btl` still names us hears of it when we are opened.
 */
static void decline_early(void)
{
    const char *enable = getenv("OMPI_MCA_btl_timed_enable");

    if ((mca_btl_timed_inner_withdraw() || (NULL != enable && 1 == timed_parse_flag(enable)))
        && !mca_btl_timed_inner_named("timed")) {
        decline_misfit();
    }
}

void opal_common_timed_load_unlisted(void)
{
    if (!built_for_this_open_mpi()) {
        decline_early();
        return;
    }
    char **names = opal_common_timed_mca_files_names("btl_timed");
    if (NULL != names) {
        mca_btl_timed_inner_add_timed();
    }
    opal_argv_free(names);
}

static void detach(void)
{
    mca_btl_timed_recv_close();
    for (int i = 0; NULL != mca_btl_timed_transports[i]; i++) {
        if (NULL != mca_btl_timed_transports[i]->stop) {
            mca_btl_timed_transports[i]->stop();
        }
    }
}

static opal_common_timed_meters_t *meters_of(const void *endpoint)
{
    const mca_btl_timed_peer_t *peer = mca_btl_timed_peer_find(endpoint);
    return NULL == peer ? NULL : peer->meters;
}

static const opal_common_timed_observer_t observer = {
    .describe = mca_btl_timed_route_describe,
    .detach = detach,
    .meters_of = meters_of,
};

static int component_open(void)
{
    const bool named = mca_btl_timed_inner_named("timed");

    if (!built_for_this_open_mpi()) {
        if (!mca_btl_timed_inner_has_siblings()) {
            warn_of_misfit("");
            exit(EXIT_FAILURE);
        }
        if (named) {
            decline_misfit();
        }
        return OPAL_ERR_NOT_AVAILABLE;
    }
    if (!opal_common_timed_open(named)) {
        return refuse();
    }
    const bool enable = opal_common_timed.params.enable;
    /* Where the job names us, it may need the BTLs that we load even if we time none. */
    if (!enable && !named) {
        return OPAL_ERR_NOT_AVAILABLE;
    }
    if (!mca_btl_timed_reach_open() || !mca_btl_timed_inner_open()) {
        mca_btl_timed_reach_close();
        return refuse();
    }
    if (enable) {
        opal_common_timed_enable(&observer);
    }
    is_open = true;
    return OPAL_SUCCESS;
}

/*
 * Moves us to the end of the list that Open MPI is walking, unless we are there. It then calls
 * btl_init again, when the BTLs listed beside us have made their modules.
 */
static bool let_siblings_go_first(void)
{
    opal_list_t *components = &opal_btl_base_framework.framework_components;
    mca_base_component_list_item_t *item;

    OPAL_LIST_FOREACH (item, components, mca_base_component_list_item_t) {
        if (&mca_btl_timed_component.btl_version == item->cli_component
            && &item->super != opal_list_get_last(components)) {
            opal_list_remove_item(components, &item->super);
            opal_list_append(components, &item->super);
            return true;
        }
    }
    return false;
}

/* Returning NULL would unload this code, while other components' modules point into it. */
static mca_btl_base_module_t **component_init(int *count, bool progress_threads, bool mpi_threads)
{
    *count = 0;
    if (let_siblings_go_first()) {
        return calloc(1, sizeof(void *));
    }
    mca_btl_base_module_t **modules
        = mca_btl_timed_inner_init(count, progress_threads, mpi_threads);
    if (NULL == modules || !opal_common_timed.params.enable) {
        return modules;
    }
    mca_btl_base_selected_module_t *sibling;
    OPAL_LIST_FOREACH (sibling, &mca_btl_base_modules_initialized, mca_btl_base_selected_module_t) {
        mca_btl_timed_module_wrap(sibling->btl_module);
    }
    for (int i = 0; i < *count; i++) {
        mca_btl_timed_module_wrap(modules[i]);
    }
    return modules;
}

static int component_close(void)
{
    /* Stopping comes first, as it still reads the modules and their peers. */
    opal_common_timed_close();
    if (is_open) {
        is_open = false;
        mca_btl_timed_inner_close();
        mca_btl_timed_peer_close();
        mca_btl_timed_module_close();
        mca_btl_timed_reach_close();
    }
    return OPAL_SUCCESS;
}

mca_btl_base_component_t mca_btl_timed_component = {
    .btl_version
    = {MCA_BTL_DEFAULT_VERSION("timed"), .mca_open_component = component_open,
       .mca_close_component = component_close, .mca_register_component_params = component_register},
    .btl_init = component_init,
};
