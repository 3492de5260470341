/* Waits and tests. The requests that they free are not touched afterwards. */
#include "ompi_config.h"

#include "ompi/mca/hook/timed/hook_timed_request.h"

#include "ompi/mca/hook/timed/hook_timed_poll.h"
#include "ompi/mca/hook/timed/pml/offload.h"

static ompi_request_fns_t real;

static ompi_hook_timed_envelope_t envelope_of(const ompi_request_t *request)
{
    return OMPI_HOOK_TIMED_PML_EITHER(envelope_of, request);
}

static void describe_request(ompi_hook_timed_call_t *call, timed_call_id_t id,
                             const ompi_request_t *request)
{
    const ompi_hook_timed_envelope_t envelope = envelope_of(request);
    ompi_hook_timed_call_init(call, id, envelope.comm, envelope.peer, envelope.tag, 0);
}

static bool may_wait_for_other_host(const ompi_request_t *request)
{
    if (OMPI_REQUEST_PML != request->req_type) {
        return OMPI_REQUEST_GEN != request->req_type;
    }
    const ompi_hook_timed_envelope_t envelope = envelope_of(request);
    const ompi_hook_timed_comm_t *comm
        = NULL == envelope.comm ? NULL : ompi_hook_timed_comm_of(envelope.comm);
    return NULL == comm || ompi_hook_timed_is_remote(comm, envelope.peer);
}

/* Describes a wait by its first open request. */
static void describe(ompi_hook_timed_call_t *call, timed_call_id_t id, size_t count,
                     ompi_request_t **requests)
{
    const bool many_hosts
        = atomic_load_explicit(&ompi_hook_timed_has_other_hosts, memory_order_relaxed);
    const ompi_request_t *first = NULL;
    bool first_is_open = false;
    bool remote = false;

    for (size_t i = 0; i < count && !(first_is_open && remote == many_hosts); i++) {
        const ompi_request_t *request = requests[i];
        const bool open = !REQUEST_COMPLETE(request);
        if (OMPI_REQUEST_PML == request->req_type && OMPI_REQUEST_INACTIVE != request->req_state
            && (NULL == first || (open && !first_is_open))) {
            first = request;
            first_is_open = open;
        }
        remote = remote || (open && many_hosts && may_wait_for_other_host(request));
    }
    if (NULL == first) {
        ompi_hook_timed_call_init(call, id, NULL, MPI_ANY_SOURCE, TIMED_NO_TAG, 0);
    } else {
        describe_request(call, id, first);
    }
    call->record.head = timed_record_head(TIMED_RECORD_CALL, 0, remote ? TIMED_CALL_IS_REMOTE : 0,
                                          call->record.peer);
}

void ompi_hook_timed_request_describe(ompi_hook_timed_call_t *call, timed_call_id_t id,
                                      ompi_request_t *request)
{
    describe(call, id, NULL != request, &request);
}

/* Returns false if MPI itself is the one who waits. */
static bool begin_from(ompi_hook_timed_call_t *call, timed_call_id_t id, size_t count,
                       ompi_request_t **requests, ompi_hook_timed_frame_t frame)
{
    if (NULL != ompi_hook_timed_call_current()) {
        return false;
    }
    describe(call, id, count, requests);
    call->requests = requests;
    call->request_count = count;
    ompi_hook_timed_call_begin(call, frame.pc, frame.sp, frame.fp);
    return true;
}

static inline __attribute__((always_inline)) bool
begin(ompi_hook_timed_call_t *call, timed_call_id_t id, size_t count, ompi_request_t **requests)
{
    return begin_from(call, id, count, requests, ompi_hook_timed_frame_of_caller());
}

static int end_wait(ompi_hook_timed_call_t *call, bool begun, int rc)
{
    if (begun) {
        ompi_hook_timed_call_end(call);
    }
    return rc;
}

/* A test is untimed if it has a spin, and is MPI's own if it has not begun either. */
typedef struct {
    bool has_begun;
    ompi_hook_timed_frame_t frame;
    ompi_hook_timed_call_t call;
} test_t;

static __attribute__((noinline, flatten)) void begin_timed(test_t *test, timed_call_id_t id,
                                                           size_t count, ompi_request_t **requests)
{
    test->has_begun = begin_from(&test->call, id, count, requests, test->frame);
    if (test->has_begun) {
        ompi_hook_timed_poll_begin(&test->call);
    }
}

static __attribute__((noinline, flatten)) void end_timed(test_t *test, bool found)
{
    if (test->has_begun) {
        ompi_hook_timed_call_return(&test->call);
        ompi_hook_timed_poll_add(&test->call, found, &test->frame);
    }
}

static inline __attribute__((always_inline)) ompi_hook_timed_spin_t *
begin_test(test_t *test, timed_call_id_t id, size_t count, ompi_request_t **requests)
{
    ompi_hook_timed_spin_t *spin = ompi_hook_timed_poll_begin_untimed(id, OMPI_HOOK_TIMED_FROM);

    if (OPAL_UNLIKELY(NULL == spin)) {
        test->frame = ompi_hook_timed_frame_of_caller();
        begin_timed(test, id, count, requests);
    }
    return spin;
}

static int end_test(test_t *test, ompi_hook_timed_spin_t *spin, int rc, bool found)
{
    if (OPAL_UNLIKELY(NULL == spin)) {
        end_timed(test, found);
    } else if (OPAL_UNLIKELY(!ompi_hook_timed_poll_end_untimed(found))) {
        ompi_hook_timed_poll_end_eventful(spin, found ? &spin->call.record : NULL);
    }
    return rc;
}

static OPAL_COMMON_TIMED_HOT int timed_wait(ompi_request_t **request, ompi_status_public_t *status)
{
    ompi_hook_timed_call_t call;
    bool begun = begin(&call, TIMED_CALL_WAIT, 1, request);
    return end_wait(&call, begun, real.req_wait(request, status));
}

static int timed_wait_any(size_t count, ompi_request_t **requests, int *index,
                          ompi_status_public_t *status)
{
    ompi_hook_timed_call_t call;
    bool begun = begin(&call, TIMED_CALL_WAITANY, count, requests);
    return end_wait(&call, begun, real.req_wait_any(count, requests, index, status));
}

static OPAL_COMMON_TIMED_HOT int timed_wait_all(size_t count, ompi_request_t **requests,
                                                ompi_status_public_t *statuses)
{
    ompi_hook_timed_call_t call;
    bool begun = begin(&call, TIMED_CALL_WAITALL, count, requests);
    return end_wait(&call, begun, real.req_wait_all(count, requests, statuses));
}

static int timed_wait_some(size_t count, ompi_request_t **requests, int *done, int *indices,
                           ompi_status_public_t *statuses)
{
    ompi_hook_timed_call_t call;
    bool begun = begin(&call, TIMED_CALL_WAITSOME, count, requests);
    return end_wait(&call, begun, real.req_wait_some(count, requests, done, indices, statuses));
}

/* Defines timed_NAME. `found` is what ends a loop of such tests, besides an error. */
#define TEST(name, id, count, requests, found, arguments, ...)                                     \
    static __attribute__((noinline)) OPAL_COMMON_TIMED_HOT int any_##name(__VA_ARGS__)             \
    {                                                                                              \
        test_t test;                                                                               \
        ompi_hook_timed_spin_t *spin = begin_test(&test, id, count, requests);                     \
        const int rc = real.req_##name arguments;                                                  \
        return end_test(&test, spin, rc, OMPI_SUCCESS != rc || (found));                           \
    }                                                                                              \
    static OPAL_COMMON_TIMED_HOT int timed_##name(__VA_ARGS__)                                     \
    {                                                                                              \
        if (OPAL_UNLIKELY(!ompi_hook_timed_poll_begin_repeat(id, OMPI_HOOK_TIMED_FROM))) {         \
            return any_##name arguments;                                                           \
        }                                                                                          \
        const int rc = real.req_##name arguments;                                                  \
        return ompi_hook_timed_poll_end_repeat(rc, OMPI_SUCCESS != rc || (found));                 \
    }

TEST(test, TIMED_CALL_TEST, 1, request, 0 != *done, (request, done, status),
     ompi_request_t **request, int *done, ompi_status_public_t *status)

/* With no active request it is "done" at once, and a loop may ask a million times. */
TEST(test_any, TIMED_CALL_TESTANY, count, requests, 0 != *done && MPI_UNDEFINED != *index,
     (count, requests, index, done, status), size_t count, ompi_request_t **requests, int *index,
     int *done, ompi_status_public_t *status)

TEST(test_all, TIMED_CALL_TESTALL, count, requests, 0 != *done, (count, requests, done, statuses),
     size_t count, ompi_request_t **requests, int *done, ompi_status_public_t *statuses)

TEST(test_some, TIMED_CALL_TESTSOME, count, requests, *done > 0,
     (count, requests, done, indices, statuses), size_t count, ompi_request_t **requests, int *done,
     int *indices, ompi_status_public_t *statuses)

void ompi_hook_timed_request_open(void)
{
    real = ompi_request_functions;
    ompi_request_functions = (ompi_request_fns_t){.req_test = timed_test,
                                                  .req_test_any = timed_test_any,
                                                  .req_test_all = timed_test_all,
                                                  .req_test_some = timed_test_some,
                                                  .req_wait = timed_wait,
                                                  .req_wait_any = timed_wait_any,
                                                  .req_wait_all = timed_wait_all,
                                                  .req_wait_some = timed_wait_some};
}

void ompi_hook_timed_request_close(void)
{
    if (timed_wait == ompi_request_functions.req_wait) {
        ompi_request_functions = real;
    }
}
