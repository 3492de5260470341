#include "ompi_config.h"

#include "ompi/mca/hook/timed/hook_timed_coll.h"

#include "ompi/mca/coll/base/base.h"
#include "ompi/mca/coll/coll.h"
#include "ompi/mca/hook/timed/hook_timed_coll_persistent.h"
#include "ompi/mca/hook/timed/hook_timed_coll_table.h"
#include "ompi/mca/hook/timed/hook_timed_wait.h"

#include <stdlib.h>

/* Open MPI allows no more, and among equals enables the one last that is listed last. */
#define HIGHEST_PRIORITY 100

typedef struct {
    mca_coll_base_module_t super;
    ompi_communicator_t *comm;
    mca_coll_base_comm_coll_t real; /* What was in the slots that we took. */
} module_t;

#define EACH_FORM(X, slot) X(slot) X(i##slot) X(slot##_init)

/*
 * While a blocking collective runs, the communicator has its real blocking slots back. han depends
 * on that: it falls back by rewriting the slots that name it, and in 4.1 then calls through them,
 * which would never end if they led back to us. No other thread may use these slots meanwhile.
 */
static uint32_t restore_slots(module_t *module)
{
    OPAL_COMMON_TIMED_TAKE_OVER(module);
    mca_coll_base_comm_coll_t *slots = module->comm->c_coll;
    uint32_t ours = 0;
    uint32_t bit = 1;

#define RESTORE(ID, slot, ...)                                                                     \
    if (&module->super == slots->coll_##slot##_module) {                                           \
        slots->coll_##slot = module->real.coll_##slot;                                             \
        slots->coll_##slot##_module = module->real.coll_##slot##_module;                           \
        ours |= bit;                                                                               \
    }                                                                                              \
    bit <<= 1;
    EACH_COLLECTIVE(RESTORE)
    return ours;
}

static void install_slots(module_t *module, uint32_t ours)
{
    mca_coll_base_comm_coll_t *slots = module->comm->c_coll;

#define INSTALL(ID, slot, ...)                                                                     \
    if (0 != (ours & 1)) {                                                                         \
        module->real.coll_##slot = slots->coll_##slot;                                             \
        module->real.coll_##slot##_module = slots->coll_##slot##_module;                           \
        slots->coll_##slot = module->super.coll_##slot;                                            \
        slots->coll_##slot##_module = &module->super;                                              \
    }                                                                                              \
    ours >>= 1;
    EACH_COLLECTIVE(INSTALL)
}

/* A collective that is under way. */
typedef struct {
    ompi_hook_timed_call_t call;
    ompi_hook_timed_tag_run_t tags;
} frame_t;

static void begin_tags(frame_t *frame)
{
    ompi_hook_timed_comm_t *comm = frame->call.comm;

    frame->tags = NULL == comm
                      ? 0
                      : ompi_hook_timed_tags_begin(&comm->tags, comm->comm, frame->call.collective);
}

static ompi_hook_timed_tag_run_t end_tags(const frame_t *frame)
{
    ompi_hook_timed_comm_t *comm = frame->call.comm;

    return NULL == comm ? 0 : ompi_hook_timed_tags_end(&comm->tags, comm->comm, frame->tags);
}

static void enter(frame_t *frame, timed_call_id_t id, ompi_communicator_t *comm, int root,
                  uint64_t bytes)
{
    ompi_hook_timed_collective_init(&frame->call, id, comm, root, bytes);
    ompi_hook_timed_call_retain(&frame->call);
    ompi_hook_timed_call_begin_here(&frame->call);
    if (!ompi_hook_timed_call_is_inner(&frame->call)) {
        if (0 != (frame->call.record.flags & TIMED_CALL_BEGINS)) {
            ompi_hook_timed_wait_count(&frame->call);
        } else {
            ompi_hook_timed_wait_lose_count(frame->call.comm);
        }
    } else if ((NULL == frame->call.outer || 0 == frame->call.outer->collective)
               && TIMED_CALL_ALLTOALLV != id && TIMED_CALL_ALLTOALLW != id) {
        /* It is no part of another collective. ROMIO can move a file's own bytes with those two. */
        frame->call.collective |= OMPI_HOOK_TIMED_INTERNAL;
    }
    /* Blocking collectives reserve tags too, where they are made of nonblocking ones. */
    begin_tags(frame);
}

static void leave(frame_t *frame)
{
    end_tags(frame);
    ompi_hook_timed_call_end(&frame->call);
}

static int started(frame_t *frame, int rc, ompi_request_t **request)
{
    if (OMPI_SUCCESS == rc) {
        ompi_hook_timed_wait_note_request(
            *request, ompi_hook_timed_call_is_inner(&frame->call) ? NULL : &frame->call);
    }
    leave(frame);
    return rc;
}

/* Making a persistent collective moves nothing, and has no row. */
static void prepare(frame_t *frame, timed_call_id_t id, ompi_communicator_t *comm, int root,
                    uint64_t bytes)
{
    ompi_hook_timed_collective_init(&frame->call, id, comm, root, bytes);
    begin_tags(frame);
}

static int prepared(frame_t *frame, int rc, ompi_request_t **request)
{
    ompi_hook_timed_tag_run_t tags = end_tags(frame);
    /* MPI_Start does not pass on a request that has nothing to do. */
    if (OMPI_SUCCESS == rc && OMPI_REQUEST_NOOP != (*request)->req_type) {
        ompi_hook_timed_persistent_watch(*request, &frame->call, tags);
    }
    return rc;
}

#define PARAMETER(type, name) type name,
#define ARGUMENT(type, name) name,
#define FORWARD(slot, ...)                                                                         \
    (OPAL_COMMON_TIMED_TAKE_OVER(base), (module_t *) base)                                         \
        ->real.coll_##slot(__VA_ARGS__, ((module_t *) base)->real.coll_##slot##_module)

#define WRAPPERS(ID, slot, LIST, root, share)                                                      \
    static int timed_##slot(LIST(PARAMETER) MPI_Comm comm, mca_coll_base_module_t *base)           \
    {                                                                                              \
        frame_t frame;                                                                             \
        enter(&frame, TIMED_CALL_##ID, comm, root, share);                                         \
        const uint32_t ours = restore_slots((module_t *) base);                                    \
        const int rc = FORWARD(slot, LIST(ARGUMENT) comm);                                         \
        install_slots((module_t *) base, ours);                                                    \
        leave(&frame);                                                                             \
        return rc;                                                                                 \
    }                                                                                              \
    static int timed_i##slot(LIST(PARAMETER) MPI_Comm comm, MPI_Request *request,                  \
                             mca_coll_base_module_t *base)                                         \
    {                                                                                              \
        frame_t frame;                                                                             \
        enter(&frame, TIMED_CALL_I##ID, comm, root, share);                                        \
        return started(&frame, FORWARD(i##slot, LIST(ARGUMENT) comm, request), request);           \
    }                                                                                              \
    static int timed_##slot##_init(LIST(PARAMETER) MPI_Comm comm, MPI_Info info,                   \
                                   MPI_Request *request, mca_coll_base_module_t *base)             \
    {                                                                                              \
        frame_t frame;                                                                             \
        prepare(&frame, TIMED_CALL_##ID##_INIT, comm, root, share);                                \
        return prepared(&frame, FORWARD(slot##_init, LIST(ARGUMENT) comm, info, request),          \
                        request);                                                                  \
    }
EACH_COLLECTIVE(WRAPPERS)

#define EACH_SLOT_OF(ID, slot, ...) EACH_FORM(FOR_SLOT, slot)

#if OMPI_HOOK_TIMED_COLL_INSTALLS_ITSELF

/* Open MPI keeps every enabled module until it has disabled those that came after. */
static void take_slots(module_t *module)
{
    mca_coll_base_comm_coll_t *slots = module->comm->c_coll;

#    define FOR_SLOT(slot)                                                                         \
        if (NULL != module->super.coll_##slot) {                                                   \
            slots->coll_##slot = module->super.coll_##slot;                                        \
            slots->coll_##slot##_module = &module->super;                                          \
        }
    EACH_COLLECTIVE(EACH_SLOT_OF)
#    undef FOR_SLOT
}

/* The modules before us look for themselves in the slots when their turn comes. */
static void give_slots_back(module_t *module)
{
    mca_coll_base_comm_coll_t *slots = module->comm->c_coll;

#    define FOR_SLOT(slot)                                                                         \
        if (&module->super == slots->coll_##slot##_module) {                                       \
            slots->coll_##slot = module->real.coll_##slot;                                         \
            slots->coll_##slot##_module = module->real.coll_##slot##_module;                       \
        }
    EACH_COLLECTIVE(EACH_SLOT_OF)
#    undef FOR_SLOT
}

#else

/* Open MPI puts us into the slots, and drops its references to the modules that were there. */
static void take_slots(module_t *module)
{
#    define FOR_SLOT(slot)                                                                         \
        if (NULL != module->real.coll_##slot##_module) {                                           \
            OBJ_RETAIN(module->real.coll_##slot##_module);                                         \
        }
    EACH_COLLECTIVE(EACH_SLOT_OF)
#    undef FOR_SLOT
}

/* Open MPI disables a module once for each slot that it has, and cannot see those that we hold. */
static void release_module(mca_coll_base_module_t *real, ompi_communicator_t *comm)
{
    if (NULL != real) {
        if (NULL != real->coll_module_disable) {
            real->coll_module_disable(real, comm);
        }
        OBJ_RELEASE(real);
    }
}

static void give_slots_back(module_t *module)
{
#    define FOR_SLOT(slot) release_module(module->real.coll_##slot##_module, module->comm);
    EACH_COLLECTIVE(EACH_SLOT_OF)
#    undef FOR_SLOT
}

#endif

/* A slot is empty where no component serves it, or where han has asked for its own order. */
static int enable(mca_coll_base_module_t *base, ompi_communicator_t *comm)
{
    module_t *module = (module_t *) base;

#define FOR_SLOT(slot)                                                                             \
    if (NULL != comm->c_coll->coll_##slot) {                                                       \
        module->real.coll_##slot = comm->c_coll->coll_##slot;                                      \
        module->real.coll_##slot##_module = comm->c_coll->coll_##slot##_module;                    \
        base->coll_##slot = timed_##slot;                                                          \
    }
    EACH_COLLECTIVE(EACH_SLOT_OF)
    module->comm = comm;
    take_slots(module);
    OPAL_COMMON_TIMED_HAND_OVER(module); /* Any thread may finish an MPI_Comm_idup. */
    return OMPI_SUCCESS;
}

static void construct(module_t *module)
{
    module->super.coll_module_enable = enable;
    module->comm = NULL;
    memset(&module->real, 0, sizeof(module->real));
}

/* It runs while the communicator is being taken apart. */
static void destruct(module_t *module)
{
    OPAL_COMMON_TIMED_TAKE_OVER(module);
    OPAL_COMMON_TIMED_TAKE_OVER(ompi_hook_timed_comm_of(module->comm));
    if (NULL != module->comm) {
        give_slots_back(module);
    }
}

static OBJ_CLASS_INSTANCE(module_t, mca_coll_base_module_t, construct, destruct);

static mca_coll_base_module_t *query(ompi_communicator_t *comm, int *priority)
{
    (void) comm;
    *priority = HIGHEST_PRIORITY;
    return (mca_coll_base_module_t *) OBJ_NEW(module_t);
}

static int is_available(bool progress_threads, bool mpi_threads)
{
    (void) progress_threads;
    (void) mpi_threads;
    return OMPI_SUCCESS;
}

/* Our place in the framework's list. The framework frees it, if it closes before we do. */
static mca_base_component_list_item_t *listing;

static int unlisted(void)
{
    listing = NULL;
    return OMPI_SUCCESS;
}

static mca_coll_base_component_t component = {
    .collm_version = {OMPI_HOOK_TIMED_COLL_VERSION, .mca_component_name = "timed",
                      .mca_close_component = unlisted},
    .collm_init_query = is_available,
    .collm_comm_query = query,
};

void ompi_hook_timed_coll_open(void)
{
    listing = OBJ_NEW(mca_base_component_list_item_t);
    if (NULL == listing) {
        opal_common_timed_warn("There is no memory to time collectives, so they go unnamed.");
        return;
    }
    listing->cli_component = &component.collm_version;
    opal_list_append(&ompi_coll_base_framework.framework_components, &listing->super);
}

void ompi_hook_timed_coll_close(void)
{
    if (NULL != listing) {
        opal_list_remove_item(&ompi_coll_base_framework.framework_components, &listing->super);
        /* Under MPI_T, OPAL may have freed its classes by now. This one needs no destructor. */
        free(listing);
        listing = NULL;
    }
    ompi_hook_timed_persistent_close();
}
