/*
 * A request has one callback for its completion, which others use too, and which another thread
 * may read just before we set it. So our own state decides who writes the DONE record: the
 * callback, or else whoever next frees or starts the request.
 */
#include "ompi_config.h"

#include "ompi/mca/hook/timed/hook_timed_watch.h"

#include "ompi/mca/hook/timed/pml/ob1_small.h"

#include <sched.h>

/* A watch's state: 0 if no DONE is due, or these, or the address of a starting_t. */
enum {
    PURPOSE = 3,
    RECORDING = 1 << 2,  /* The callback is at work. */
    ABANDONED = 1 << 3,  /* The request was freed, which the callback must pass on to the PML. */
    PUBLISHING = 1 << 4, /* Its CALL is being written, and must come first. */
    STATES = 1 << 5,
};

/* It lies in the two words that a free list keeps for an item's buffer. A request has none. */
typedef struct __attribute__((may_alias)) {
    _Atomic uintptr_t state;
    ompi_request_complete_fn_t owner; /* The callback whose place ours took, or NULL. */
} watch_t;

_Static_assert(offsetof(opal_free_list_item_t, registration) + sizeof(watch_t)
                   == sizeof(opal_free_list_item_t),
               "a watch takes the item's last two words");

/* Takes the DONE of a request that completes before its start has returned. */
typedef struct {
    ompi_hook_timed_purpose_t purpose;
    timed_record_t done;
    _Atomic bool is_done;
} starting_t;

/* Ties a CALL to the DONE in the next slot. The request's address may be another's by then. */
#define ADJACENT_TOKEN UINT32_MAX

/* The PML's own. All requests of a kind have the same, so any store will do. */
static _Atomic(ompi_request_free_fn_t) real_frees[OMPI_HOOK_TIMED_FREE_KINDS];

static watch_t *watch_of(ompi_request_t *request)
{
    return (watch_t *) &request->super.registration;
}

static bool is_completing(const ompi_request_t *request)
{
    return OMPI_HOOK_TIMED_PML_CALL(is_completing, false, request);
}

static _Atomic(ompi_request_free_fn_t) *real_free_of(const ompi_request_t *request)
{
    return &real_frees[OMPI_HOOK_TIMED_PML_HOT(free_kind, 0, request)];
}

static int really_free(ompi_request_t **request)
{
    OMPI_HOOK_TIMED_PML_OTHERS(freeing, (void) 0, *request);
    OPAL_COMMON_TIMED_HAND_OVER(*request);
    return atomic_load_explicit(real_free_of(*request), memory_order_relaxed)(request);
}

/* Each access to a state acquires or releases the owner, the CALL before and the DONE after. */
static uintptr_t state_of(watch_t *watch)
{
    return atomic_load_explicit(&watch->state, memory_order_acquire);
}

static void set_state(watch_t *watch, uintptr_t state)
{
    atomic_store_explicit(&watch->state, state, memory_order_release);
}

static bool change_state(watch_t *watch, uintptr_t from, uintptr_t to)
{
    if (OPAL_UNLIKELY(opal_common_timed.threaded)) {
        return atomic_compare_exchange_strong_explicit(&watch->state, &from, to,
                                                       memory_order_acq_rel, memory_order_acquire);
    }
    const bool fits = from == state_of(watch);
    if (fits) {
        set_state(watch, to);
    }
    return fits;
}

static uintptr_t end_watch(watch_t *watch)
{
    uintptr_t state = state_of(watch);
    while (!change_state(watch, state, 0)) {
        state = state_of(watch);
    }
    return state;
}

/* For a send that has failed, or a receive however it has ended. */
static void withdraw(ompi_hook_timed_comm_t *comm, int rank, int tag,
                     ompi_hook_timed_purpose_t purpose)
{
    if (OMPI_HOOK_TIMED_SENDS == purpose) {
        OMPI_HOOK_TIMED_OFFLOAD_CALL(send_failed, comm, rank);
    } else if (OMPI_HOOK_TIMED_RECEIVES == purpose) {
        OMPI_HOOK_TIMED_OFFLOAD_CALL(receive_ended, comm, rank, tag);
    }
}

__attribute__((noinline)) void ompi_hook_timed_failed(const ompi_hook_timed_call_t *call)
{
    if (0 != (call->record.flags & TIMED_CALL_IS_TALLIED)) {
        withdraw(call->comm, call->rank, call->record.call.tag,
                 call->is_send ? OMPI_HOOK_TIMED_SENDS : OMPI_HOOK_TIMED_RECEIVES);
    }
}

static timed_record_t describe_done(ompi_request_t *request, ompi_hook_timed_purpose_t purpose,
                                    int error)
{
    opal_common_timed_release_arrival();
    opal_common_timed_stir();
    timed_record_t record
        = {.head = timed_record_head(TIMED_RECORD_DONE, 0, 0, TIMED_NO_RANK),
           .time_ns = opal_common_timed.recording ? opal_common_timed_now_ns() : 0,
           .words[3] = timed_token((uintptr_t) request)};

    if (OMPI_HOOK_TIMED_SENDS == purpose && OPAL_LIKELY(OMPI_SUCCESS == error)) {
        return record;
    }
    const ompi_hook_timed_envelope_t envelope = OMPI_HOOK_TIMED_PML_EITHER(envelope_of, request);
    ompi_hook_timed_comm_t *comm
        = NULL == envelope.comm ? NULL : ompi_hook_timed_comm_of(envelope.comm);

    if (NULL != comm) {
        withdraw(comm, envelope.peer, envelope.tag, purpose);
    }
    if (OMPI_HOOK_TIMED_SENDS == purpose) {
        record.flags = TIMED_CALL_HAS_NO_MESSAGE;
    } else {
        ompi_hook_timed_found(&record, comm, envelope.tag, &request->req_status, error,
                              OMPI_HOOK_TIMED_RECEIVES == purpose);
    }
    OPAL_COMMON_TIMED_HAND_OVER(comm);
    return record;
}

static void record_done(ompi_request_t *request, uintptr_t state, uint16_t flags)
{
    timed_record_t record = describe_done(
        request, state & PURPOSE,
        0 != (flags & TIMED_CALL_HAS_NO_MESSAGE) ? OMPI_ERROR : request->req_status.MPI_ERROR);

    timed_record_add_flags(&record, flags);
    opal_common_timed_publish_inline(&record);
}

static uint32_t seq_of(const ompi_request_t *request)
{
    return OMPI_HOOK_TIMED_PML_HOT(seq_of, 0, request);
}

static void number(ompi_hook_timed_call_t *call, uint32_t seq)
{
    call->record.call.seq = 0 == seq ? call->record.call.seq : seq;
}

void ompi_hook_timed_number(ompi_hook_timed_call_t *call, const ompi_request_t *request)
{
    number(call, seq_of(request));
}

static __attribute__((noinline)) void tell_starter(ompi_request_t *request, starting_t *starting)
{
    starting->done = describe_done(request, starting->purpose, request->req_status.MPI_ERROR);
    if (OMPI_HOOK_TIMED_SENDS == starting->purpose) {
        starting->done.call.seq = seq_of(request);
    }
    /* Pairs with the starter's acquire. Its frame may be gone at once. */
    atomic_store_explicit(&starting->is_done, true, memory_order_release);
}

static __attribute__((noinline)) OPAL_COMMON_TIMED_HOT int complete(ompi_request_t *request)
{
    watch_t *watch = watch_of(request);
    uintptr_t state = state_of(watch);

    while (PUBLISHING == state
           || !change_state(watch, state, state < STATES ? state | RECORDING : RECORDING)) {
        sched_yield();
        state = state_of(watch);
    }
    ompi_request_complete_fn_t next = watch->owner;
    if (OPAL_UNLIKELY(state >= STATES)) {
        tell_starter(request, (starting_t *) state); /* NOLINT(performance-no-int-to-ptr) */
    } else if (OPAL_LIKELY(0 != state)) {
        record_done(request, state, 0);
    }
    if (OPAL_UNLIKELY(0 != (end_watch(watch) & ABANDONED))) {
        really_free(&request);
        return 1; /* This tells Open MPI that the request is gone. */
    }
    if (NULL == next) {
        /* Another thread may have set its own callback while ours ran, and would wait for ever. */
        next = __atomic_load_n(&request->req_complete_cb, __ATOMIC_RELAXED);
        __atomic_store_n(&request->req_complete_cb, NULL, __ATOMIC_RELAXED);
    }
    OPAL_COMMON_TIMED_HAND_OVER(request);
    return NULL == next ? 0 : next(request);
}

static OPAL_COMMON_TIMED_HOT int on_complete(ompi_request_t *request)
{
    watch_t *watch = watch_of(request);

    if (ompi_hook_timed_ob1_holds_arrival() && OMPI_HOOK_TIMED_RECEIVES == state_of(watch)
        && NULL == watch->owner && ompi_hook_timed_ob1_fold_into_done(request)) {
        set_state(watch, 0);
        return 0;
    }
    return complete(request);
}

/* Ends the watch of a request whose callback will not reach us. */
static __attribute__((noinline)) OPAL_COMMON_TIMED_HOT void settle(ompi_request_t *request,
                                                                   uint16_t flags)
{
    watch_t *watch = watch_of(request);
    const uintptr_t state = end_watch(watch);

    if (0 != state) {
        if (on_complete == request->req_complete_cb) {
            request->req_complete_cb = NULL;
        }
        record_done(request, state, flags);
    }
}

/* Whoever sets a callback also sets its data. Without either, a thread is about to call ours. */
static bool will_call_us(const ompi_request_t *request, uintptr_t state)
{
    const ompi_request_complete_fn_t callback
        = __atomic_load_n(&request->req_complete_cb, __ATOMIC_RELAXED);

    return 0 != (state & RECORDING)
           || (!REQUEST_COMPLETE(request)
               && (on_complete == callback
                   || (NULL == callback && NULL == request->req_complete_cb_data)));
}

/*
 * A PML completes a freed request without its callback, and a receive's message would then be taken
 * for the next one's. So the PML gets it back only when it is complete, which is when it would
 * reuse it.
 */
static __attribute__((noinline)) int free_watched(ompi_request_t **handle)
{
    ompi_request_t *request = *handle;
    watch_t *watch = watch_of(request);

    for (uintptr_t state; 0 != (state = state_of(watch)) && will_call_us(request, state);) {
        if (change_state(watch, state, state | ABANDONED)) {
            *handle = MPI_REQUEST_NULL;
            return OMPI_SUCCESS;
        }
    }
    /*
     * A callback that displaced ours frees the request while it is being completed. ucx and cm do
     * not always mark that, but the callback's slot is empty then.
     */
    const bool is_in_callback
        = is_completing(request)
          || (!ompi_hook_timed_pml_is_direct && NULL == request->req_complete_cb);
    settle(request, REQUEST_COMPLETE(request) ? TIMED_CALL_IS_UNTIMED
                    : is_in_callback          ? 0
                                              : TIMED_CALL_HAS_NO_MESSAGE);
    return really_free(handle);
}

static OPAL_COMMON_TIMED_HOT int free_request(ompi_request_t **handle)
{
    return OPAL_LIKELY(0 == state_of(watch_of(*handle))) ? really_free(handle)
                                                         : free_watched(handle);
}

void ompi_hook_timed_watch_free(ompi_request_t *request)
{
    if (OPAL_UNLIKELY(free_request != request->req_free)) {
        atomic_store_explicit(real_free_of(request), request->req_free, memory_order_relaxed);
        request->req_free = free_request;
        /* A request that no free list made has these words as they were allocated. */
        set_state(watch_of(request), 0);
    }
}

ompi_hook_timed_purpose_t ompi_hook_timed_purpose(const ompi_request_t *request)
{
    const uintptr_t state
        = free_request == request->req_free ? state_of(watch_of((ompi_request_t *) request)) : 0;

    return state <= PURPOSE ? state : 0;
}

static void arm(ompi_request_t *request, uintptr_t state)
{
    watch_t *watch = watch_of(request);

    OPAL_COMMON_TIMED_TAKE_OVER(request);
    ompi_hook_timed_watch_free(request);
    watch->owner = request->req_complete_cb;
    set_state(watch, state);
    /* The thread that finds the callback must find the state. */
    __atomic_store_n(&request->req_complete_cb, on_complete, __ATOMIC_RELEASE);
}

static void publish_watched(ompi_hook_timed_call_t *call, const ompi_request_t *request)
{
    call->record.words[3] |= timed_token((uintptr_t) request);
    ompi_hook_timed_call_publish(call);
}

/* A PML marks a request as completing, reads the callback, and then marks it complete. */
static void catch_up(ompi_request_t *request)
{
    if (OPAL_UNLIKELY(opal_common_timed.threaded)) {
        /* Our callback is in place before we look at the mark. */
        atomic_thread_fence(memory_order_seq_cst);
        while (is_completing(request) && !REQUEST_COMPLETE(request)) {
            sched_yield();
        }
    }
    if (REQUEST_COMPLETE(request)) {
        /* Whatever the completing thread did comes before what we read. */
        atomic_thread_fence(memory_order_acquire);
        settle(request, 0);
    }
}

void ompi_hook_timed_watch(ompi_hook_timed_call_t *call, ompi_request_t *request,
                           ompi_hook_timed_purpose_t purpose)
{
    const bool sends = OMPI_HOOK_TIMED_SENDS == purpose;

    if (OPAL_UNLIKELY(NULL == request)) {
        ompi_hook_timed_failed(call);
    } else if (OMPI_REQUEST_PML == request->req_type) {
        if (sends) {
            ompi_hook_timed_number(call, request);
        }
        OMPI_HOOK_TIMED_PML_HOT(posted, (void) 0, call, request);
    }
    ompi_hook_timed_call_return(call);
    if (OPAL_UNLIKELY(NULL == request) || (sends && REQUEST_COMPLETE(request))) {
        /* It may be the request that all finished sends share, which must not be changed. */
        timed_record_add_flags(&call->record, NULL == request ? TIMED_CALL_HAS_NO_MESSAGE
                                                              : TIMED_CALL_IS_COMPLETE);
        ompi_hook_timed_call_publish(call);
        return;
    }
    publish_watched(call, request);
    arm(request, purpose);
    catch_up(request);
}

/*
 * The request's owner has set a callback, as osc pt2pt does, which may free it before the start
 * returns. Until we know that it has not, we touch only the watch, which the free list keeps.
 */
static __attribute__((noinline)) int start_owned(ompi_hook_timed_call_t *call,
                                                 ompi_request_t **handle,
                                                 ompi_request_start_fn_t start,
                                                 ompi_hook_timed_purpose_t purpose)
{
    ompi_request_t *request = *handle;
    watch_t *watch = watch_of(request);
    starting_t starting = {.purpose = purpose};

    arm(request, (uintptr_t) &starting);
    const int rc = start(1, handle);
    if (OMPI_SUCCESS != rc) {
        ompi_hook_timed_failed(call);
    }
    ompi_hook_timed_call_return(call);
    if (!change_state(watch, (uintptr_t) &starting, PUBLISHING)) {
        while (!atomic_load_explicit(&starting.is_done, memory_order_acquire)) {
            sched_yield();
        }
        number(call, starting.done.call.seq);
        call->record.call.request = starting.done.call.request = ADJACENT_TOKEN;
        opal_common_timed_publish((const timed_record_t[]){call->record, starting.done}, 2);
    } else if (OMPI_SUCCESS == rc) {
        number(call, OMPI_HOOK_TIMED_SENDS == purpose ? seq_of(request) : 0);
        publish_watched(call, request);
        set_state(watch, purpose);
    } else {
        call->record.flags |= TIMED_CALL_HAS_NO_MESSAGE;
        ompi_hook_timed_call_publish(call);
        set_state(watch, 0);
    }
    return rc;
}

int ompi_hook_timed_watch_start(ompi_hook_timed_call_t *call, ompi_request_t **request,
                                ompi_request_start_fn_t start, ompi_hook_timed_purpose_t purpose)
{
    OPAL_COMMON_TIMED_TAKE_OVER(*request);
    if (OPAL_UNLIKELY(free_request == (*request)->req_free && 0 != state_of(watch_of(*request)))) {
        settle(*request, TIMED_CALL_IS_UNTIMED);
    }
    if (OPAL_UNLIKELY(on_complete == (*request)->req_complete_cb)) {
        /* A start that failed has left it there. */
        (*request)->req_complete_cb = watch_of(*request)->owner;
    }
    if (NULL != (*request)->req_complete_cb) {
        return start_owned(call, request, start, purpose);
    }
    /* A buffered send that is still under way is replaced by a new request. */
    const ompi_request_start_fn_t own_start = (*request)->req_start;
    OPAL_COMMON_TIMED_HAND_OVER(*request);
    const int rc = start(1, request);
    OPAL_COMMON_TIMED_TAKE_OVER(*request);
    (*request)->req_start = own_start;
    OPAL_COMMON_TIMED_HAND_OVER(*request); /* If it is complete already, it is freed without us. */
    ompi_hook_timed_watch(call, OMPI_SUCCESS == rc ? *request : NULL, purpose);
    return rc;
}
