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
    ompi_hook_timed_spin_t *spin = OMPI_HOOK_TIMED_POLL_UNTIMED(id);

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

static OPAL_COMMON_TIMED_HOT int timed_test(ompi_request_t **request, int *done,
                                            ompi_status_public_t *status)
{
    test_t test;
    ompi_hook_timed_spin_t *spin = begin_test(&test, TIMED_CALL_TEST, 1, request);
    int rc = real.req_test(request, done, status);
    return end_test(&test, spin, rc, OMPI_SUCCESS != rc || 0 != *done);
}

static OPAL_COMMON_TIMED_HOT int timed_test_any(size_t count, ompi_request_t **requests, int *index,
                                                int *done, ompi_status_public_t *status)
{
    test_t test;
    ompi_hook_timed_spin_t *spin = begin_test(&test, TIMED_CALL_TESTANY, count, requests);
    int rc = real.req_test_any(count, requests, index, done, status);
    /* With no active request it is "done" at once, and a loop may ask a million times. */
    return end_test(&test, spin, rc, OMPI_SUCCESS != rc || (0 != *done && MPI_UNDEFINED != *index));
}

static OPAL_COMMON_TIMED_HOT int timed_test_all(size_t count, ompi_request_t **requests, int *done,
                                                ompi_status_public_t *statuses)
{
    test_t test;
    ompi_hook_timed_spin_t *spin = begin_test(&test, TIMED_CALL_TESTALL, count, requests);
    int rc = real.req_test_all(count, requests, done, statuses);
    return end_test(&test, spin, rc, OMPI_SUCCESS != rc || 0 != *done);
}

static OPAL_COMMON_TIMED_HOT int timed_test_some(size_t count, ompi_request_t **requests, int *done,
                                                 int *indices, ompi_status_public_t *statuses)
{
    test_t test;
    ompi_hook_timed_spin_t *spin = begin_test(&test, TIMED_CALL_TESTSOME, count, requests);
    int rc = real.req_test_some(count, requests, done, indices, statuses);
    return end_test(&test, spin, rc, OMPI_SUCCESS != rc || *done > 0);
}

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
