/* Joins the MPI layer to the recorder, and leaves it as it was found. */
#include "ompi_config.h"

#include "ompi/mca/hook/timed/hook_timed.h"

#include "ompi/mca/hook/base/base.h"
#include "ompi/mca/hook/timed/hook_timed_api.h"
#include "ompi/mca/hook/timed/hook_timed_call.h"
#include "ompi/mca/hook/timed/hook_timed_coll.h"
#include "ompi/mca/hook/timed/hook_timed_fit.h"
#include "ompi/mca/hook/timed/hook_timed_pvar.h"
#include "ompi/mca/hook/timed/hook_timed_select.h"
#include "ompi/mca/hook/timed/hook_timed_wait.h"
#include "ompi/mca/hook/timed/pml/pml.h"

#include "ompi/mca/hook/timed/hook_timed_request.h"
#include "ompi/mca/pml/pml.h"
#include "ompi/runtime/mpiruntime.h"

#include <stdlib.h>

static mca_pml_base_module_t real_pml;
static bool world_is_gone;

static void forget(ompi_communicator_t *comm)
{
    ompi_hook_timed_comm_t *timed = ompi_hook_timed_comm_remove(comm);

    if (NULL != timed) {
        OPAL_COMMON_TIMED_TAKE_OVER(timed);
        OMPI_HOOK_TIMED_PML_CALL(del_comm, (void) 0, timed);
        ompi_hook_timed_comm_free(timed);
    }
}

/* Our entry comes first: the PML may deliver early fragments at once. */
static int add_comm(ompi_communicator_t *comm)
{
    ompi_hook_timed_comm_t *timed = ompi_hook_timed_comm_add(comm, ompi_hook_timed_pml.comm_bytes,
                                                             ompi_hook_timed_pml.member_bytes);
    int rc = real_pml.pml_add_comm(comm);
    ompi_hook_timed_api_refresh();
    if (OMPI_SUCCESS != rc) {
        forget(comm);
    } else if (NULL != timed) {
        OMPI_HOOK_TIMED_PML_CALL(add_comm, (void) 0, timed);
        if (timed_level_has_calls(opal_common_timed.params.level)) {
            ompi_hook_timed_wait_add_comm(timed);
        }
    }
    return rc;
}

static int del_comm(ompi_communicator_t *comm)
{
    ompi_hook_timed_entry_forget(comm);
    forget(comm);
    if (&ompi_mpi_comm_world.comm == comm) {
        world_is_gone = true;
    }
    return real_pml.pml_del_comm(comm);
}

/* Open MPI has selected its PML by now, and has no communicator yet. */
static void describe(timed_status_page_t *page)
{
    ompi_hook_timed_pml_choose();
    (void) snprintf(page->pml, sizeof(page->pml), "%s", ompi_hook_timed_pml.name);
    if (!ompi_hook_timed_pml.is_observed) {
        (void) snprintf(page->unobserved, sizeof(page->unobserved), "%s", ompi_hook_timed_pml.name);
    } else if (!timed_status_shows_arrivals(page)) {
        page->version = TIMED_RING_VERSION_EXTENDED;
    }
    OMPI_HOOK_TIMED_TRANSPORTS_CALL(&ompi_hook_timed_pml, describe, page);
}

static void register_hook(void);

static void attach(void)
{
    world_is_gone = false;
    ompi_hook_timed_pvar_open();
    if (!ompi_hook_timed_pml.is_observed) {
        ompi_hook_timed_pml_warn();
        return;
    }
    real_pml = mca_pml;
    mca_pml.pml_add_comm = add_comm;
    mca_pml.pml_del_comm = del_comm;
    if (timed_level_has_calls(opal_common_timed.params.level)) {
        ompi_hook_timed_call_open();
        ompi_hook_timed_p2p_open();
        ompi_hook_timed_request_open();
        ompi_hook_timed_coll_open();
        register_hook();
        ompi_hook_timed_api_open();
    }
    OMPI_HOOK_TIMED_PML_CALL(attach, (void) 0);
    OMPI_HOOK_TIMED_TRANSPORTS_CALL(&ompi_hook_timed_pml, attach);
}

static void detach(void)
{
    /* MPI_Finalize stops the recorder, so its row ends here. */
    ompi_hook_timed_entry_close();
    OMPI_HOOK_TIMED_TRANSPORTS_CALL(&ompi_hook_timed_pml, detach);
    ompi_hook_timed_pvar_close();
    if (add_comm == mca_pml.pml_add_comm) {
        mca_pml.pml_add_comm = real_pml.pml_add_comm;
        mca_pml.pml_del_comm = real_pml.pml_del_comm;
    }
    ompi_hook_timed_api_close();
    ompi_hook_timed_coll_close();
    ompi_hook_timed_request_close();
    ompi_hook_timed_p2p_close();
    ompi_hook_timed_call_close();
    OMPI_HOOK_TIMED_PML_CALL(detach, (void) 0);
    ompi_hook_timed_comm_close();
}

/*
 * We are still open here only if MPI_T holds the frameworks, and then we may never be closed.
 * Communicators remain if a session goes on.
 */
static void after_finalize(void)
{
    if (0 == opal_pointer_array_get_size(&ompi_mpi_communicators)) {
        opal_common_timed_stop();
    }
}

static void after_init(int argc, char **argv, int requested, int *provided)
{
    (void) argc;
    (void) argv;
    (void) requested;
    (void) provided;
    ompi_hook_timed_api_initialized();
}

static ompi_hook_base_component_t hook = {
    .hookm_version = {OMPI_HOOK_BASE_VERSION_1_0_0, .mca_component_name = "timed"},
    .hookm_mpi_init_bottom = after_init,
    .hookm_mpi_finalize_top = opal_common_timed_expect_stop,
    .hookm_mpi_finalize_bottom = after_finalize,
};

/* A tool may open the BTLs without MPI, and MPI_T makes the frameworks close in another order. */
static void register_hook(void)
{
    if (mca_base_framework_is_open(&ompi_hook_base_framework)) {
        ompi_hook_base_register_callbacks(&hook);
    }
}

static void open_hook(void)
{
    register_hook();
    ompi_hook_timed_select_open();
}

static void close_hook(void)
{
    if (mca_base_framework_is_open(&ompi_hook_base_framework)) {
        ompi_hook_base_deregister_callbacks(&hook);
    }
    ompi_hook_timed_select_close();
}

static void register_variables(const mca_base_component_t *component)
{
    ompi_hook_timed_api_loaded();
    ompi_hook_timed_pvar_register(component);
}

static int world_size(void)
{
    return (int) ompi_process_info.num_procs;
}

/* MPI itself looks for its parent only at the end of MPI_Init, and by the same variable. */
static bool is_spawned(void)
{
    return NULL != getenv("OMPI_PARENT_PORT");
}

/* MPI_COMM_WORLD is taken apart only after the last fence. */
static bool is_ending(void)
{
    return world_is_gone;
}

static bool is_funneled(void)
{
    return ompi_mpi_thread_provided <= MPI_THREAD_FUNNELED;
}

const opal_common_timed_runtime_t opal_common_timed_linked_runtime = {
    .observer = {.register_variables = register_variables,
                 .open = open_hook,
                 .describe = describe,
                 .attach = attach,
                 .detach = detach,
                 .close = close_hook},
    .misfit = ompi_hook_timed_misfit,
    .world_size = world_size,
    .is_spawned = is_spawned,
    .is_singleton = ompi_hook_timed_is_singleton,
    .is_ending = is_ending,
    .site_here = ompi_hook_timed_api_site_here,
    .is_funneled = is_funneled,
};
