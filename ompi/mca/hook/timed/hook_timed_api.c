#include "ompi_config.h"

#include "ompi/mca/hook/timed/hook_timed_api.h"

#include "ompi/file/file.h"
#include "ompi/mca/hook/base/base.h"
#include "ompi/mca/hook/timed/hook_timed_api_table.h"
#include "ompi/mca/hook/timed/hook_timed_partitioned.h"
#include "ompi/mca/hook/timed/hook_timed_request.h"
#include "ompi/mca/hook/timed/hook_timed_site.h"
#include "ompi/mca/hook/timed/hook_timed_site_module.h"
#include "ompi/mca/hook/timed/hook_timed_window.h"
#include "ompi/runtime/mpiruntime.h"

#include <dlfcn.h>
#include <execinfo.h>

/* By the call's id. */
static opal_common_timed_stand_in_t stand_ins[TIMED_CALL_COUNT];

/* A handle that MPI will refuse must not trip us up first. */
static ompi_communicator_t *valid(ompi_communicator_t *comm)
{
    return ompi_comm_invalid(comm) ? NULL : comm;
}

static uint64_t bytes_of(MPI_Count count, const ompi_datatype_t *type)
{
    return count <= 0 || NULL == type ? 0 : ompi_hook_timed_bytes((size_t) count, type);
}

static ompi_communicator_t *comm_of(const ompi_file_t *file)
{
    return NULL == file ? NULL : file->f_comm;
}

static ompi_communicator_t *world_if_any(void)
{
    return OMPI_MPI_STATE_INIT_COMPLETED == ompi_mpi_state ? MPI_COMM_WORLD : NULL;
}

/* Not every path of the I/O libraries fills in the count, so they get a copy that shows if one did.
 */
#define NO_COUNT SIZE_MAX

typedef struct {
    MPI_Status copy;
    MPI_Status *programs;
} lent_status_t;

static MPI_Status *lend_status(lent_status_t *lent, MPI_Status *status)
{
    lent->programs = status;
    lent->copy = MPI_STATUS_IGNORE == status ? (MPI_Status){0} : *status;
    lent->copy._ucount = NO_COUNT;
    return &lent->copy;
}

/* The program's status gets what the library wrote, and nothing else. */
static void return_status(lent_status_t *lent)
{
    if (MPI_STATUS_IGNORE != lent->programs) {
        if (NO_COUNT == lent->copy._ucount) {
            lent->copy._ucount = lent->programs->_ucount;
        }
        *lent->programs = lent->copy;
    }
}

static void note_moved(ompi_hook_timed_call_t *call, const MPI_Status *status, int rc)
{
    if (MPI_SUCCESS != rc) {
        call->record.call.bytes = 0;
    } else if (NULL != status && status->_ucount < call->record.call.bytes) {
        call->record.call.bytes = status->_ucount;
    }
}

/* clang-format off */

/* Applies F to each (type, name), with commas between. */
#define EACH(F, ...) PICK(__VA_ARGS__, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, )(F, __VA_ARGS__)
#define PICK(a, b, c, d, e, f, g, h, i, j, k, l, m, count, ...) EACH_##count
#define EACH_1(F, first) F first
#define EACH_2(F, first, ...) F first, EACH_1(F, __VA_ARGS__)
#define EACH_3(F, first, ...) F first, EACH_2(F, __VA_ARGS__)
#define EACH_4(F, first, ...) F first, EACH_3(F, __VA_ARGS__)
#define EACH_5(F, first, ...) F first, EACH_4(F, __VA_ARGS__)
#define EACH_6(F, first, ...) F first, EACH_5(F, __VA_ARGS__)
#define EACH_7(F, first, ...) F first, EACH_6(F, __VA_ARGS__)
#define EACH_8(F, first, ...) F first, EACH_7(F, __VA_ARGS__)
#define EACH_9(F, first, ...) F first, EACH_8(F, __VA_ARGS__)
#define EACH_10(F, first, ...) F first, EACH_9(F, __VA_ARGS__)
#define EACH_11(F, first, ...) F first, EACH_10(F, __VA_ARGS__)
#define EACH_12(F, first, ...) F first, EACH_11(F, __VA_ARGS__)
#define EACH_13(F, first, ...) F first, EACH_12(F, __VA_ARGS__)

/* clang-format on */

#define PARAMETER(type, name) type name
#define ARGUMENT(type, name) name
#define REAL(ID, Name, ...)                                                                        \
    ((__typeof__(PMPI_##Name) *) stand_ins[TIMED_CALL_##ID].real)(EACH(ARGUMENT, __VA_ARGS__))

/* It also runs if an error handler throws. */
static inline void leave(ompi_hook_timed_call_t **call)
{
    if (NULL != *call) {
        ompi_hook_timed_entry_leave();
    }
}
#define DEPTH ((uintptr_t) __builtin_dwarf_cfa())
#define LEFT_AT_RETURN __attribute__((cleanup(leave)))

#define WHOLE(ID, Name, before, after, ...)                                                        \
    static int timed_##Name(EACH(PARAMETER, __VA_ARGS__))                                          \
    {                                                                                              \
        __attribute__((unused)) lent_status_t lent;                                                \
        ompi_hook_timed_call_t *call LEFT_AT_RETURN = ompi_hook_timed_entry_claim(DEPTH);          \
        if (NULL != call) {                                                                        \
            __attribute__((unused)) const timed_call_id_t id = TIMED_CALL_##ID;                    \
            before;                                                                                \
            ompi_hook_timed_entry_begin(call, 0);                                                  \
        }                                                                                          \
        const int rc = REAL(ID, Name, __VA_ARGS__);                                                \
        if (NULL != call) {                                                                        \
            after;                                                                                 \
        }                                                                                          \
        return rc;                                                                                 \
    }

#define POLL(ID, Name, before, found, ...)                                                         \
    WHOLE(ID, Name, before, ompi_hook_timed_entry_found(MPI_SUCCESS != rc || (found)), __VA_ARGS__)

#define IN_PARTS(function, ID, Name, comm, ...)                                                    \
    static __attribute__((noinline)) int function(EACH(PARAMETER, __VA_ARGS__))                    \
    {                                                                                              \
        ompi_hook_timed_call_t *call LEFT_AT_RETURN                                                \
            = ompi_hook_timed_entry_begin_parts(DEPTH, TIMED_CALL_##ID, comm);                     \
        return REAL(ID, Name, __VA_ARGS__);                                                        \
    }

#define PARTS(ID, Name, unused, comm, ...) IN_PARTS(timed_##Name, ID, Name, comm, __VA_ARGS__)

#define RARE(ID, Name, condition, comm, ...)                                                       \
    IN_PARTS(rarely_##Name, ID, Name, comm, __VA_ARGS__)                                           \
    static int timed_##Name(EACH(PARAMETER, __VA_ARGS__))                                          \
    {                                                                                              \
        return OPAL_UNLIKELY(condition) ? rarely_##Name(EACH(ARGUMENT, __VA_ARGS__))               \
                                        : REAL(ID, Name, __VA_ARGS__);                             \
    }

#define WRAPPER(KIND, ...) KIND(__VA_ARGS__)
EACH_API_CALL(WRAPPER)

#define STAND_IN(KIND, ID, Name, ...)                                                              \
    [TIMED_CALL_##ID] = {"PMPI_" #Name, (void (*)(void)) timed_##Name, NULL},
static opal_common_timed_stand_in_t stand_ins[TIMED_CALL_COUNT] = {EACH_API_CALL(STAND_IN)};

/* It never returns, so it has no row. */
static opal_common_timed_stand_in_t abort_stand_in;

static int timed_Abort(MPI_Comm comm, int code)
{
    opal_common_timed_death_by_abort(code);
    return ((__typeof__(PMPI_Abort) *) abort_stand_in.real)(comm, code);
}

static opal_common_timed_stand_in_t abort_stand_in
    = {"PMPI_Abort", (void (*)(void)) timed_Abort, NULL};

/* The ids that have a wrapper, in the order of their names. */
static uint8_t by_name[TIMED_CALL_COUNT];
static size_t wrapped;

static int compare_with_id(const void *name, const void *id)
{
    return strcmp(name, timed_call_name(*(const uint8_t *) id));
}

static int compare_ids(const void *one, const void *other)
{
    return compare_with_id(timed_call_name(*(const uint8_t *) one), other);
}

static void sort_names(void)
{
    for (unsigned id = 0; id < TIMED_CALL_COUNT; id++) {
        if (NULL != stand_ins[id].name) {
            by_name[wrapped++] = (uint8_t) id;
        }
    }
    qsort(by_name, wrapped, sizeof(*by_name), compare_ids);
}

static opal_common_timed_stand_in_t *find(const char *name)
{
    name += 'P' == *name;
    const uint8_t *id
        = 'M' != *name ? NULL : bsearch(name, by_name, wrapped, sizeof(*by_name), compare_with_id);
    return NULL == id ? NULL : &stand_ins[*id];
}

static opal_common_timed_stand_in_t *find_any(const char *name)
{
    return 0 == strcmp(name + ('P' == *name), "MPI_Abort") ? &abort_stand_in : find(name);
}

static bool is_open;

uint16_t ompi_hook_timed_api_site_here(void)
{
    return is_open ? ompi_hook_timed_site_find(TIMED_CALL_NONE) : 0;
}

void ompi_hook_timed_api_refresh(void)
{
    static atomic_flag has_warned = ATOMIC_FLAG_INIT;
    static opal_common_timed_callers_t callers
        = {.callee = (void (*)(void)) ompi_mpi_finalize,
           .find = find_any,
           .hides_addresses = ompi_hook_timed_module_is_mpi_file};
    const char *failure = is_open ? opal_common_timed_redirect_callers(&callers) : NULL;

    if (NULL != failure && !atomic_flag_test_and_set(&has_warned)) {
        opal_common_timed_warn("A call of MPI cannot be redirected, as %s. Calls on communicators, "
                               "windows and files may show only as their parts.",
                               failure);
    }
}

/* On CLOCK_MONOTONIC, or 0. */
static int64_t loaded_ns;

/* The call that started the recorder, while it lasts. */
static ompi_hook_timed_call_t *starting;

/* MPI_T loads components too, but opens no hooks. */
void ompi_hook_timed_api_loaded(void)
{
    loaded_ns = mca_base_framework_is_open(&ompi_hook_base_framework) ? timed_monotonic_ns() : 0;
}

/* Only the stack tells which function has come here. OpenSHMEM comes by none of them. */
static timed_call_id_t starting_call(void)
{
    void *frames[32];
    const int count = backtrace(frames, sizeof(frames) / sizeof(*frames));

    for (int i = 0; i < count; i++) {
        Dl_info info;
        const opal_common_timed_stand_in_t *stand_in
            = 0 == dladdr(frames[i], &info) || NULL == info.dli_sname ? NULL : find(info.dli_sname);
        if (NULL != stand_in) {
            return (timed_call_id_t) (stand_in - stand_ins);
        }
    }
    return TIMED_CALL_NONE;
}

static void begin_starting(void)
{
    const timed_call_id_t id = starting_call();

    starting = TIMED_CALL_NONE == id ? NULL : ompi_hook_timed_entry_claim(UINTPTR_MAX);
    if (NULL == starting) {
        return;
    }
    ompi_hook_timed_call_init(starting, id, NULL, MPI_ANY_SOURCE, TIMED_NO_TAG, 0);
    ompi_hook_timed_entry_begin(
        starting, 0 == loaded_ns ? 0 : loaded_ns + opal_common_timed.clock.epoch_offset_ns);
    loaded_ns = 0;
    /* Open MPI calls no hook at the end of that one. */
    if (TIMED_CALL_SESSION_INIT == id) {
        ompi_hook_timed_api_initialized();
    }
}

void ompi_hook_timed_api_initialized(void)
{
    leave(&starting);
    starting = NULL;
}

void ompi_hook_timed_api_open(void)
{
    if (0 == wrapped) {
        sort_names();
    }
    is_open = true;
    begin_starting();
    ompi_hook_timed_api_refresh();
}

/* The wrappers stay in place, and only pass their calls on. */
void ompi_hook_timed_api_close(void)
{
    is_open = false;
    starting = NULL;
    ompi_hook_timed_partitioned_close();
}
