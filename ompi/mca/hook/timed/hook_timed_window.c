#include "ompi_config.h"

#include "ompi/mca/hook/timed/hook_timed_window.h"

#include "ompi/mca/hook/timed/hook_timed_window_table.h"
#include "ompi/mca/osc/base/base.h"
#include "ompi/mca/osc/osc.h"
#include "ompi/win/win.h"

#include <stdlib.h>

typedef struct {
    ompi_osc_base_module_t real;
    /* The one that it was made on, which the program may free first. We hold it. */
    ompi_communicator_t *comm;
} window_t;

/* By the window's address. */
static timed_map_t windows;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/*
 * The same by the window's index, without the lock. A window gets its index only after it is made,
 * so its first call fills this in. The lowest free index is taken.
 */
#define INDEXED 4096
static _Atomic(window_t *) indexed[INDEXED];

static __attribute__((noinline)) window_t *search(const ompi_win_t *win)
{
    pthread_mutex_lock(&lock);
    window_t *window = timed_map_get(&windows, (uintptr_t) win);
    pthread_mutex_unlock(&lock);
    if ((unsigned) win->w_f_to_c_index < INDEXED) {
        /* Pairs with the acquire below, in another thread. */
        atomic_store_explicit(&indexed[win->w_f_to_c_index], window, memory_order_release);
    }
    return window;
}

static window_t *window_of(const ompi_win_t *win)
{
    window_t *window
        = (unsigned) win->w_f_to_c_index < INDEXED
              ? atomic_load_explicit(&indexed[win->w_f_to_c_index], memory_order_acquire)
              : NULL;
    return OPAL_LIKELY(NULL != window) ? window : search(win);
}

static void begin(ompi_hook_timed_call_t *call, timed_call_id_t id, const ompi_communicator_t *comm,
                  int target, uint64_t bytes)
{
    ompi_hook_timed_call_init(call, id, comm, target, TIMED_NO_TAG, bytes);
    ompi_hook_timed_call_begin(call);
}

static int end(ompi_hook_timed_call_t *call, int rc)
{
    ompi_hook_timed_call_end(call);
    return rc;
}

#define PARAMETER(type, name) type name,
#define ARGUMENT(type, name) name,

#define WRAPPER(ID, slot, LIST, target, bytes)                                                     \
    static int timed_##slot(LIST(PARAMETER) ompi_win_t *win)                                       \
    {                                                                                              \
        const window_t *window = window_of(win);                                                   \
        ompi_hook_timed_call_t call;                                                               \
        begin(&call, TIMED_CALL_##ID, window->comm, target, bytes);                                \
        return end(&call, window->real.osc_##slot(LIST(ARGUMENT) win));                            \
    }
EACH_WINDOW_CALL(WRAPPER)

#define REQUEST_WRAPPER(ID, slot, LIST, target, bytes)                                             \
    static int timed_##slot(LIST(PARAMETER) ompi_win_t *win, ompi_request_t **request)             \
    {                                                                                              \
        const window_t *window = window_of(win);                                                   \
        ompi_hook_timed_call_t call;                                                               \
        begin(&call, TIMED_CALL_##ID, window->comm, target, bytes);                                \
        return end(&call, window->real.osc_##slot(LIST(ARGUMENT) win, request));                   \
    }
EACH_WINDOW_REQUEST(REQUEST_WRAPPER)

static int end_poll(ompi_hook_timed_call_t *call, int rc, bool found)
{
    ompi_hook_timed_call_return(call);
    ompi_hook_timed_call_poll(call, OMPI_SUCCESS != rc || found);
    return rc;
}

static int timed_test(ompi_win_t *win, int *done)
{
    const window_t *window = window_of(win);
    ompi_hook_timed_call_t call;

    begin(&call, TIMED_CALL_WIN_TEST, window->comm, MPI_ANY_SOURCE, 0);
    const int rc = window->real.osc_test(win, done);
    return end_poll(&call, rc, OMPI_SUCCESS == rc && 0 != *done);
}

/* A program that watches its own window for a peer's put calls this in a loop. */
static int timed_sync(ompi_win_t *win)
{
    const window_t *window = window_of(win);
    ompi_hook_timed_call_t call;

    begin(&call, TIMED_CALL_WIN_SYNC, window->comm, MPI_ANY_SOURCE, 0);
    return end_poll(&call, window->real.osc_sync(win), false);
}

static int timed_free(ompi_win_t *win)
{
    window_t *window = window_of(win);
    ompi_hook_timed_call_t call;

    begin(&call, TIMED_CALL_WIN_FREE, window->comm, MPI_ANY_SOURCE, 0);
    const int rc = end(&call, window->real.osc_free(win));
    /* Open MPI gives the index away even if that has failed, and then keeps the window. */
    if ((unsigned) win->w_f_to_c_index < INDEXED) {
        atomic_store_explicit(&indexed[win->w_f_to_c_index], NULL, memory_order_relaxed);
    }
    if (OMPI_SUCCESS == rc) {
        pthread_mutex_lock(&lock);
        timed_map_take(&windows, (uintptr_t) win);
        pthread_mutex_unlock(&lock);
        OBJ_RELEASE(window->comm);
        free(window);
    }
    return rc;
}

/* Each window has its own copy of its component's table. */
static void wrap(ompi_win_t *win, ompi_communicator_t *comm)
{
    ompi_osc_base_module_t *module = win->w_osc_module;
    window_t *window = malloc(sizeof(*window));
    bool is_listed = false;

    if (NULL != window) {
        *window = (window_t){.real = *module, .comm = comm};
        pthread_mutex_lock(&lock);
        is_listed = 0 == timed_map_put(&windows, (uintptr_t) win, window);
        pthread_mutex_unlock(&lock);
    }
    if (!is_listed) {
        free(window);
        opal_common_timed_warn("There is no memory for a window, so its calls have no rows.");
        return;
    }
    OBJ_RETAIN(comm);
#define PATCH(ID, slot, ...) module->osc_##slot = NULL == module->osc_##slot ? NULL : timed_##slot;
    EACH_WINDOW_CALL(PATCH)
    EACH_WINDOW_REQUEST(PATCH)
    PATCH(WIN_TEST, test, )
    PATCH(WIN_SYNC, sync, )
    PATCH(WIN_FREE, free, )
}

static timed_call_id_t call_that_makes(int flavor)
{
    switch (flavor) {
    case MPI_WIN_FLAVOR_ALLOCATE:
        return TIMED_CALL_WIN_ALLOCATE;
    case MPI_WIN_FLAVOR_SHARED:
        return TIMED_CALL_WIN_ALLOCATE_SHARED;
    case MPI_WIN_FLAVOR_DYNAMIC:
        return TIMED_CALL_WIN_CREATE_DYNAMIC;
    default:
        return TIMED_CALL_WIN_CREATE;
    }
}

/*
 * We stand in for a component's osc_select, and so have no part in the choice among them. It is
 * not told which component it is of, so each has its own stand-in.
 */
#define EACH_PLACE(X) X(0) X(1) X(2) X(3) X(4) X(5)

typedef struct {
    ompi_osc_base_component_t *component; /* NULL unless the place is taken. */
    ompi_osc_base_component_select_fn_t real_select;
} place_t;

#define EMPTY_PLACE(place) {0},
static place_t places[] = {EACH_PLACE(EMPTY_PLACE)};
#define PLACES (sizeof(places) / sizeof(*places))

#define SELECT(place)                                                                              \
    static int select_##place(ompi_win_t *win, void **base, size_t size,                           \
                              ompi_hook_timed_unit_t unit, ompi_communicator_t *comm,              \
                              opal_info_t *info, int flavor, int *model)                           \
    {                                                                                              \
        ompi_hook_timed_call_t call;                                                               \
        begin(&call, call_that_makes(flavor), comm, MPI_ANY_SOURCE, size);                         \
        const int rc                                                                               \
            = places[place].real_select(win, base, size, unit, comm, info, flavor, model);         \
        if (OMPI_SUCCESS == rc) {                                                                  \
            wrap(win, comm);                                                                       \
        }                                                                                          \
        return end(&call, rc);                                                                     \
    }
EACH_PLACE(SELECT)

#define SELECT_NAME(place) select_##place,
static const ompi_osc_base_component_select_fn_t selects[] = {EACH_PLACE(SELECT_NAME)};

/* The others' traffic shows where it passes the PML or a BTL, or uses no network. */
static bool is_timed(const ompi_osc_base_component_t *component)
{
    const char *name = component->osc_version.mca_component_name;

    return 0 == strcmp("ucx", name) || 0 == strcmp("portals4", name);
}

/* Our place at the head of the framework's list, which frees it as it finalizes us. */
static mca_base_component_list_item_t *listing;

static int restore_components(void)
{
    for (place_t *place = places; place < places + PLACES && NULL != place->component; place++) {
        place->component->osc_select = place->real_select;
        place->component = NULL;
    }
    listing = NULL;
    return OMPI_SUCCESS;
}

static int decline(ompi_win_t *win, void **base, size_t size, ompi_hook_timed_unit_t unit,
                   ompi_communicator_t *comm, opal_info_t *info, int flavor)
{
    (void) win;
    (void) base;
    (void) size;
    (void) unit;
    (void) comm;
    (void) info;
    (void) flavor;
    return -1;
}

/* It is there only to be finalized before the others, while they are still loaded. */
static ompi_osc_base_component_t first = {
    .osc_version = {OMPI_HOOK_TIMED_OSC_VERSION, .mca_component_name = "timed"},
    .osc_query = decline,
    .osc_finalize = restore_components,
};

void ompi_hook_timed_window_open(void)
{
    opal_list_t *components = &ompi_osc_base_framework.framework_components;
    mca_base_component_list_item_t *item;
    size_t taken = 0;

    OPAL_LIST_FOREACH (item, components, mca_base_component_list_item_t) {
        ompi_osc_base_component_t *component = (ompi_osc_base_component_t *) item->cli_component;
        if (taken < PLACES && is_timed(component)) {
            places[taken] = (place_t){component, component->osc_select};
            component->osc_select = selects[taken++];
        }
    }
    if (0 == taken) {
        return;
    }
    listing = OBJ_NEW(mca_base_component_list_item_t);
    if (NULL == listing) {
        restore_components();
        opal_common_timed_warn("There is no memory to time windows, so their calls have no rows.");
        return;
    }
    listing->cli_component = &first.osc_version;
    opal_list_prepend(components, &listing->super);
}

/* MPI_Finalize has freed those that the program left, unless that failed. */
void ompi_hook_timed_window_close(void)
{
    if (NULL != listing) {
        opal_list_remove_item(&ompi_osc_base_framework.framework_components, &listing->super);
        free(listing);
        restore_components();
    }
    timed_map_clear(&windows, free);
    for (size_t i = 0; i < INDEXED; i++) {
        if (NULL != atomic_load_explicit(&indexed[i], memory_order_relaxed)) {
            atomic_store_explicit(&indexed[i], NULL, memory_order_relaxed);
        }
    }
}
