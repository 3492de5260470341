#include "ompi_config.h"

#include "ompi/mca/hook/timed/hook_timed_request.h"

#include "ompi/mca/pml/base/pml_base_request.h"

static ompi_request_fns_t real;

static int record_done(ompi_request_t *request, ompi_hook_timed_purpose_t purpose)
{
    timed_record_t record = {.type = TIMED_RECORD_DONE,
                             .peer = TIMED_NO_RANK,
                             .time_ns = mca_btl_timed_now_ns(),
                             .call.request = timed_token((uintptr_t) request)};

    if (OMPI_HOOK_TIMED_SENDS != purpose) {
        ompi_hook_timed_found(&record, ompi_hook_timed_comm_of(request->req_mpi_object.comm),
                              &request->req_status, request->req_status.MPI_ERROR,
                              OMPI_HOOK_TIMED_RECEIVES == purpose);
    } else if (OMPI_SUCCESS != request->req_status.MPI_ERROR) {
        record.flags = TIMED_CALL_IS_FRUITLESS;
    }
    mca_btl_timed_publish(&record, 1);

    /* Another thread may have set its own callback while ours ran, and would never be called. */
    ompi_request_complete_fn_t late = request->req_complete_cb;
    request->req_complete_cb = NULL;
    return NULL == late ? 0 : late(request);
}

/* A request has one slot for data, which someone else may write, so each purpose has a function. */
static int on_sent(ompi_request_t *request)
{
    return record_done(request, OMPI_HOOK_TIMED_SENDS);
}

static int on_received(ompi_request_t *request)
{
    return record_done(request, OMPI_HOOK_TIMED_RECEIVES);
}

static int on_received_probed(ompi_request_t *request)
{
    return record_done(request, OMPI_HOOK_TIMED_RECEIVES_PROBED);
}

static bool is_ours(ompi_request_complete_fn_t callback)
{
    return on_sent == callback || on_received == callback || on_received_probed == callback;
}

/* The PML gives all of its receives the same one, so any store of it will do. */
static _Atomic(ompi_request_free_fn_t) real_receive_free;

/* Returning 1 tells Open MPI that the request is gone. */
static int record_and_free(ompi_request_t *request, ompi_hook_timed_purpose_t purpose)
{
    record_done(request, purpose);
    atomic_load_explicit(&real_receive_free, memory_order_relaxed)(&request);
    return 1;
}

static int on_abandoned(ompi_request_t *request)
{
    return record_and_free(request, OMPI_HOOK_TIMED_RECEIVES);
}

static int on_abandoned_probed(ompi_request_t *request)
{
    return record_and_free(request, OMPI_HOOK_TIMED_RECEIVES_PROBED);
}

/*
 * ob1 completes a freed receive in silence, and its message would be taken for the next receive's.
 * So the PML gets the request back only when it is complete, which is when it would reuse it.
 */
static int free_receive(ompi_request_t **handle)
{
    ompi_request_t *request = *handle;
    const ompi_request_complete_fn_t callback = request->req_complete_cb;

    if (OPAL_LIKELY(REQUEST_COMPLETE(request))
        || (on_received != callback && on_received_probed != callback)) {
        return atomic_load_explicit(&real_receive_free, memory_order_relaxed)(handle);
    }
    request->req_complete_cb = on_received == callback ? on_abandoned : on_abandoned_probed;
    *handle = MPI_REQUEST_NULL;
    return OMPI_SUCCESS;
}

/* A thread that completes a request just as we set its callback may not see it. */
static void call_if_missed(ompi_request_t *request)
{
    if (REQUEST_COMPLETE(request) && is_ours(request->req_complete_cb)) {
        /* Whatever the completing thread did comes before what we read. */
        atomic_thread_fence(memory_order_acquire);
        ompi_request_complete_fn_t callback = request->req_complete_cb;
        request->req_complete_cb = NULL;
        if (NULL != callback) {
            callback(request);
        }
    }
}

void ompi_hook_timed_request_watch(ompi_hook_timed_call_t *call, ompi_request_t *request,
                                   ompi_hook_timed_purpose_t purpose)
{
    static const ompi_request_complete_fn_t callbacks[]
        = {on_sent, on_received, on_received_probed};
    timed_record_t *record = &call->record;

    if (OPAL_UNLIKELY(NULL == request)) {
        record->flags |= TIMED_CALL_IS_FRUITLESS;
    } else if (OMPI_HOOK_TIMED_SENDS == purpose && REQUEST_COMPLETE(request)) {
        /* It may be the request that all finished sends share, which must not be changed. */
        record->flags |= TIMED_CALL_IS_COMPLETE;
    } else if (OPAL_UNLIKELY(NULL != request->req_complete_cb
                             && !is_ours(request->req_complete_cb))) {
        record->flags |= TIMED_CALL_IS_UNWATCHED;
    } else {
        /* The CALL comes first, as any thread may write the DONE. */
        record->call.request = timed_token((uintptr_t) request);
        ompi_hook_timed_call_publish(call);
        if (OMPI_HOOK_TIMED_SENDS != purpose && free_receive != request->req_free) {
            atomic_store_explicit(&real_receive_free, request->req_free, memory_order_relaxed);
            request->req_free = free_receive;
        }
        request->req_complete_cb = callbacks[purpose];
        call_if_missed(request);
        return;
    }
    ompi_hook_timed_call_publish(call);
}

static void describe_request(ompi_hook_timed_call_t *call, timed_call_id_t id,
                             const ompi_request_t *request)
{
    const mca_pml_base_request_t *pml = (const void *) request;
    ompi_hook_timed_call_init(call, id, pml->req_comm, pml->req_peer, pml->req_tag, 0);
}

static bool may_wait_for_other_host(const ompi_request_t *request)
{
    if (OMPI_REQUEST_PML != request->req_type) {
        return OMPI_REQUEST_GEN != request->req_type;
    }
    const mca_pml_base_request_t *pml = (const void *) request;
    const ompi_hook_timed_comm_t *comm = ompi_hook_timed_comm_of(pml->req_comm);
    return NULL == comm || ompi_hook_timed_is_remote(comm, pml->req_peer);
}

/* Describes a wait by its first open request. Returns false if MPI itself is the one who waits. */
static bool begin(ompi_hook_timed_call_t *call, timed_call_id_t id, size_t count,
                  ompi_request_t **requests)
{
    const timed_status_page_t *page = mca_btl_timed.ring.page;
    const bool nested = NULL != mca_btl_timed_thread()->call;
    const bool many_hosts = page->host_ranks < page->ranks;
    const ompi_request_t *first = NULL;
    bool first_is_open = false;
    bool remote = false;

    for (size_t i = 0; mca_btl_timed.threaded && i < count; i++) {
        call_if_missed(requests[i]);
    }
    for (size_t i = 0; !nested && i < count && !(first_is_open && remote == many_hosts); i++) {
        const ompi_request_t *request = requests[i];
        const bool open = !REQUEST_COMPLETE(request);
        if (OMPI_REQUEST_PML == request->req_type && OMPI_REQUEST_INACTIVE != request->req_state
            && (NULL == first || (open && !first_is_open))) {
            first = request;
            first_is_open = open;
        }
        remote = remote || (open && many_hosts && may_wait_for_other_host(request));
    }
    if (nested) {
        return false;
    }
    if (NULL == first) {
        ompi_hook_timed_call_init(call, id, NULL, MPI_ANY_SOURCE, TIMED_NO_TAG, 0);
    } else {
        describe_request(call, id, first);
    }
    call->record.flags = remote ? TIMED_CALL_IS_REMOTE : 0;
    ompi_hook_timed_call_begin(call);
    return true;
}

static int end_wait(ompi_hook_timed_call_t *call, bool begun, int rc)
{
    if (begun) {
        ompi_hook_timed_call_end(call);
    }
    return rc;
}

static int end_test(ompi_hook_timed_call_t *call, bool begun, int rc, const int *found)
{
    if (begun) {
        ompi_hook_timed_call_return(call);
        ompi_hook_timed_call_poll(call, OMPI_SUCCESS != rc || 0 != *found);
    }
    return rc;
}

static MCA_BTL_TIMED_HOT int timed_wait(ompi_request_t **request, ompi_status_public_t *status)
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

static MCA_BTL_TIMED_HOT int timed_wait_all(size_t count, ompi_request_t **requests,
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

static MCA_BTL_TIMED_HOT int timed_test(ompi_request_t **request, int *done,
                                        ompi_status_public_t *status)
{
    ompi_hook_timed_call_t call;
    bool begun = begin(&call, TIMED_CALL_TEST, 1, request);
    return end_test(&call, begun, real.req_test(request, done, status), done);
}

static MCA_BTL_TIMED_HOT int timed_test_any(size_t count, ompi_request_t **requests, int *index,
                                            int *done, ompi_status_public_t *status)
{
    ompi_hook_timed_call_t call;
    bool begun = begin(&call, TIMED_CALL_TESTANY, count, requests);
    int rc = real.req_test_any(count, requests, index, done, status);
    /* With no active request it is "done" at once, and a loop may ask a million times. */
    const int found = OMPI_SUCCESS == rc && 0 != *done && MPI_UNDEFINED != *index;
    return end_test(&call, begun, rc, &found);
}

static int timed_test_all(size_t count, ompi_request_t **requests, int *done,
                          ompi_status_public_t *statuses)
{
    ompi_hook_timed_call_t call;
    bool begun = begin(&call, TIMED_CALL_TESTALL, count, requests);
    return end_test(&call, begun, real.req_test_all(count, requests, done, statuses), done);
}

static int timed_test_some(size_t count, ompi_request_t **requests, int *done, int *indices,
                           ompi_status_public_t *statuses)
{
    ompi_hook_timed_call_t call;
    bool begun = begin(&call, TIMED_CALL_TESTSOME, count, requests);
    int rc = real.req_test_some(count, requests, done, indices, statuses);
    const int found = OMPI_SUCCESS == rc && *done > 0;
    return end_test(&call, begun, rc, &found);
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
