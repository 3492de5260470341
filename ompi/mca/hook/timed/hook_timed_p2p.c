/* Point-to-point calls, as they reach the PML. Each passes on its arguments and its result. */
#include "ompi_config.h"

#include "ompi/mca/hook/timed/hook_timed_request.h"

#include "ompi/mca/hook/timed/hook_timed_poll.h"
#include "ompi/mca/hook/timed/hook_timed_watch.h"
#include "ompi/mca/hook/timed/pml/ob1_queue.h"
#include "ompi/mca/hook/timed/pml/ob1_small.h"

#include "ompi/mca/pml/pml.h"

static mca_pml_base_module_t real;

/* The PML gives all of its requests the same one, so any store of it will do. */
static _Atomic(ompi_request_start_fn_t) real_request_start;

static __attribute__((noinline, flatten)) void
begin_any(ompi_hook_timed_call_t *call, timed_call_id_t id, ompi_communicator_t *comm, int rank,
          int tag, uint64_t bytes, ompi_hook_timed_frame_t frame)
{
    ompi_hook_timed_call_init(call, id, comm, rank, tag, bytes);
    ompi_hook_timed_call_retain(call);
    ompi_hook_timed_call_begin(call, frame.pc, frame.sp, frame.fp);
    /* Such a tag is MPI's own, even where MPI only makes progress and is in no call that we see. */
    if (tag < MPI_ANY_TAG && NULL != call->comm) {
        ompi_hook_timed_cause_t cause = ompi_hook_timed_tag_cause(&call->comm->tags, tag);
        cause = 0 != cause ? cause : call->collective;
        call->record.call.cause = (uint8_t) cause;
        if (0 != cause) {
            call->record.flags &= ~TIMED_CALL_IS_INTERNAL;
            call->record.flags
                |= 0 != (cause & OMPI_HOOK_TIMED_INTERNAL) ? TIMED_CALL_IS_INTERNAL : 0;
        }
        call->record.flags |= TIMED_CALL_IS_NESTED;
    }
}

static inline __attribute__((always_inline)) void begin(ompi_hook_timed_call_t *call,
                                                        timed_call_id_t id,
                                                        ompi_communicator_t *comm, int rank,
                                                        int tag, uint64_t bytes)
{
    const bool may_be_usual = TIMED_CALL_SEND == id || TIMED_CALL_ISEND == id
                              || TIMED_CALL_RECV == id || TIMED_CALL_IRECV == id;

    if (OPAL_UNLIKELY(!may_be_usual
                      || !ompi_hook_timed_call_begin_usual(call, id, comm, rank, tag, bytes,
                                                           ompi_hook_timed_frame_of_caller()))) {
        begin_any(call, id, comm, rank, tag, bytes, ompi_hook_timed_frame_of_caller());
    }
}

static inline void begin_send(ompi_hook_timed_call_t *call, timed_call_id_t id,
                              ompi_communicator_t *comm, int rank, int tag, uint64_t bytes)
{
    begin(call, id, comm, rank, tag, bytes);
    call->is_send = true;
    if (OPAL_UNLIKELY(!ompi_hook_timed_pml_is_direct)) {
        ompi_hook_timed_offload_tally(call);
    } else if (OPAL_UNLIKELY(tag < 0)) {
        ompi_hook_timed_ob1_note_own_send(call);
    }
    if ((TIMED_CALL_SEND == id || TIMED_CALL_ISEND == id)
        && bytes <= ompi_hook_timed_pml.inline_bytes
        && 0 == (call->record.flags & TIMED_CALL_IS_REMOTE) && !opal_common_timed.threaded) {
        opal_common_timed.began_ns = call->record.call.begin_ns;
    }
}

static inline void begin_receive(ompi_hook_timed_call_t *call, timed_call_id_t id,
                                 ompi_communicator_t *comm, int rank, int tag, uint64_t bytes)
{
    begin(call, id, comm, rank, tag, bytes);
    ompi_hook_timed_queue_maybe_sample();
    if (TIMED_CALL_IRECV == id || TIMED_CALL_START_RECV == id) {
        OMPI_HOOK_TIMED_OFFLOAD_CALL(tally, call);
    }
}

static timed_call_id_t send_call(timed_call_id_t standard, mca_pml_base_send_mode_t mode)
{
    switch (mode) {
    case MCA_PML_BASE_SEND_SYNCHRONOUS:
        return standard + (TIMED_CALL_SSEND - TIMED_CALL_SEND);
    case MCA_PML_BASE_SEND_BUFFERED:
        return standard + (TIMED_CALL_BSEND - TIMED_CALL_SEND);
    case MCA_PML_BASE_SEND_READY:
        return standard + (TIMED_CALL_RSEND - TIMED_CALL_SEND);
    default:
        return standard;
    }
}

/*
 * A PML may defer a send, and then any thread may post it. Only its request tells which number it
 * has. So with threads we take the two steps that the PML's own send consists of.
 */
static __attribute__((noinline)) int send_by_request(ompi_hook_timed_call_t *call,
                                                     const void *buffer, size_t count,
                                                     ompi_datatype_t *type, int rank, int tag,
                                                     mca_pml_base_send_mode_t mode,
                                                     ompi_communicator_t *comm)
{
    ompi_request_t *request;
    int rc = real.pml_isend(buffer, count, type, rank, tag, mode, comm, &request);

    call->is_send = false;
    if (OMPI_SUCCESS != rc || OMPI_REQUEST_PML != request->req_type) {
        return rc;
    }
    ompi_hook_timed_number(call, request);
    rc = ompi_request_wait(&request, MPI_STATUS_IGNORE);
    if (MPI_REQUEST_NULL != request) {
        ompi_request_free(&request); /* The wait keeps one that has failed. */
    }
    return rc;
}

static int send_as(timed_call_id_t id, const void *buffer, size_t count, ompi_datatype_t *type,
                   int rank, int tag, mca_pml_base_send_mode_t mode, ompi_communicator_t *comm)
{
    ompi_hook_timed_call_t call;

    begin_send(&call, id, comm, rank, tag, ompi_hook_timed_bytes(count, type));
    int rc = OPAL_UNLIKELY(opal_common_timed.threaded) && NULL != ompi_hook_timed_pml.seq_of
                 ? send_by_request(&call, buffer, count, type, rank, tag, mode, comm)
                 : real.pml_send(buffer, count, type, rank, tag, mode, comm);
    if (OPAL_UNLIKELY(OMPI_SUCCESS != rc)) {
        ompi_hook_timed_failed(&call);
    }
    ompi_hook_timed_call_return(&call);
    timed_record_add_flags(&call.record,
                           OMPI_SUCCESS == rc ? TIMED_CALL_IS_COMPLETE : TIMED_CALL_HAS_NO_MESSAGE);
    ompi_hook_timed_call_publish(&call);
    return rc;
}

/* The standard mode has a copy in which its id is a constant. So has that of timed_isend(). */
static OPAL_COMMON_TIMED_HOT int timed_send(const void *buffer, size_t count, ompi_datatype_t *type,
                                            int rank, int tag, mca_pml_base_send_mode_t mode,
                                            ompi_communicator_t *comm)
{
    if (OPAL_LIKELY(MCA_PML_BASE_SEND_STANDARD == mode)) {
        return send_as(TIMED_CALL_SEND, buffer, count, type, rank, tag, mode, comm);
    }
    return send_as(send_call(TIMED_CALL_SEND, mode), buffer, count, type, rank, tag, mode, comm);
}

static int end_nonblocking(ompi_hook_timed_call_t *call, ompi_request_t **request, int rc,
                           ompi_hook_timed_purpose_t purpose)
{
    ompi_hook_timed_watch(call, OMPI_SUCCESS == rc ? *request : NULL, purpose);
    return rc;
}

static int isend_as(timed_call_id_t id, const void *buffer, size_t count, ompi_datatype_t *type,
                    int rank, int tag, mca_pml_base_send_mode_t mode, ompi_communicator_t *comm,
                    ompi_request_t **request)
{
    ompi_hook_timed_call_t call;

    begin_send(&call, id, comm, rank, tag, ompi_hook_timed_bytes(count, type));
    int rc = real.pml_isend(buffer, count, type, rank, tag, mode, comm, request);
    return end_nonblocking(&call, request, rc, OMPI_HOOK_TIMED_SENDS);
}

static OPAL_COMMON_TIMED_HOT int timed_isend(const void *buffer, size_t count,
                                             ompi_datatype_t *type, int rank, int tag,
                                             mca_pml_base_send_mode_t mode,
                                             ompi_communicator_t *comm, ompi_request_t **request)
{
    if (OPAL_LIKELY(MCA_PML_BASE_SEND_STANDARD == mode)) {
        return isend_as(TIMED_CALL_ISEND, buffer, count, type, rank, tag, mode, comm, request);
    }
    return isend_as(send_call(TIMED_CALL_ISEND, mode), buffer, count, type, rank, tag, mode, comm,
                    request);
}

/* We need the status even if the caller does not. */
#define STATUS_OR_OURS(status)                                                                     \
    (MPI_STATUS_IGNORE == (status) ? &(ompi_status_public_t){0} : (status))

static int end_blocking(ompi_hook_timed_call_t *call, const ompi_status_public_t *status, int rc,
                        bool takes)
{
    ompi_hook_timed_found(&call->record, call->comm, call->record.call.tag, status, rc, takes);
    ompi_hook_timed_call_return(call);
    ompi_hook_timed_call_publish(call);
    return rc;
}

static OPAL_COMMON_TIMED_HOT int timed_recv(void *buffer, size_t count, ompi_datatype_t *type,
                                            int rank, int tag, ompi_communicator_t *comm,
                                            ompi_status_public_t *status)
{
    ompi_hook_timed_call_t call;

    status = STATUS_OR_OURS(status);
    begin_receive(&call, TIMED_CALL_RECV, comm, rank, tag, ompi_hook_timed_bytes(count, type));
    const int rc = real.pml_recv(buffer, count, type, rank, tag, comm, status);
    if (!ompi_hook_timed_ob1_holds_arrival()
        || !ompi_hook_timed_ob1_fold_into_call(&call, status, rc)) {
        ompi_hook_timed_found(&call.record, call.comm, tag, status, rc, true);
    }
    ompi_hook_timed_call_return(&call);
    ompi_hook_timed_call_publish(&call);
    return rc;
}

static OPAL_COMMON_TIMED_HOT int timed_irecv(void *buffer, size_t count, ompi_datatype_t *type,
                                             int rank, int tag, ompi_communicator_t *comm,
                                             ompi_request_t **request)
{
    ompi_hook_timed_call_t call;

    begin_receive(&call, TIMED_CALL_IRECV, comm, rank, tag, ompi_hook_timed_bytes(count, type));
    return end_nonblocking(&call, request,
                           real.pml_irecv(buffer, count, type, rank, tag, comm, request),
                           OMPI_HOOK_TIMED_RECEIVES);
}

static int timed_probe(int rank, int tag, ompi_communicator_t *comm, ompi_status_public_t *status)
{
    ompi_hook_timed_call_t call;

    status = STATUS_OR_OURS(status);
    begin(&call, TIMED_CALL_PROBE, comm, rank, tag, 0);
    return end_blocking(&call, status, real.pml_probe(rank, tag, comm, status), false);
}

static uint32_t handle_of(const ompi_hook_timed_call_t *call, const ompi_message_t *message)
{
    return (uint32_t) (timed_hash(call->record.call.comm) >> 32)
           + OMPI_HOOK_TIMED_PML_CALL(message_id, timed_token((uintptr_t) message), message);
}

static void note_matched(ompi_hook_timed_call_t *call, ompi_message_t *message,
                         const ompi_status_public_t *status)
{
    OMPI_HOOK_TIMED_PML_CALL(probed, (void) 0, &call->record, message, status);
    call->record.call.handle = handle_of(call, message);
}

static int timed_mprobe(int rank, int tag, ompi_communicator_t *comm, ompi_message_t **message,
                        ompi_status_public_t *status)
{
    ompi_hook_timed_call_t call;

    status = STATUS_OR_OURS(status);
    begin_receive(&call, TIMED_CALL_MPROBE, comm, rank, tag, 0);
    int rc = real.pml_mprobe(rank, tag, comm, message, status);
    if (OMPI_SUCCESS == rc) {
        note_matched(&call, *message, status);
    }
    return end_blocking(&call, status, rc, true);
}

/* Ends an untimed probe in which something has happened. */
static __attribute__((noinline)) void end_eventful(ompi_hook_timed_spin_t *spin, int rank, int tag,
                                                   ompi_communicator_t *comm, int rc, bool found,
                                                   const ompi_status_public_t *status)
{
    ompi_hook_timed_call_t call;

    ompi_hook_timed_call_init(&call, TIMED_CALL_IPROBE, comm, rank, tag, 0);
    if (found) {
        ompi_hook_timed_found(&call.record, call.comm, tag, status, rc, false);
    }
    ompi_hook_timed_poll_end_eventful(spin, found ? &call.record : NULL);
}

/* A probe that is timed. */
typedef struct {
    ompi_hook_timed_frame_t frame;
    ompi_hook_timed_call_t call;
} probe_t;

static __attribute__((noinline)) void begin_probe(probe_t *probe, timed_call_id_t id, int rank,
                                                  int tag, ompi_communicator_t *comm)
{
    ompi_hook_timed_call_t *call = &probe->call;

    begin_any(call, id, comm, rank, tag, 0, probe->frame);
    if (TIMED_CALL_IMPROBE == id) {
        ompi_hook_timed_queue_maybe_sample();
    }
    ompi_hook_timed_poll_begin(call);
}

/* One that has taken a message has a record of its own, which its receive refers to. */
static __attribute__((noinline)) void end_matched(ompi_hook_timed_call_t *call,
                                                  ompi_message_t *message,
                                                  const ompi_status_public_t *status)
{
    note_matched(call, message, status);
    call->record.flags |= TIMED_CALL_IS_UNLISTED;
    end_blocking(call, status, OMPI_SUCCESS, true);
}

/* `message` is NULL unless it has taken one. */
static __attribute__((noinline)) void end_probe(probe_t *probe, int rc, bool found,
                                                ompi_message_t *message,
                                                const ompi_status_public_t *status)
{
    ompi_hook_timed_call_t *call = &probe->call;

    if (NULL != message) {
        end_matched(call, message, status);
    } else {
        if (OMPI_SUCCESS == rc && found) {
            ompi_hook_timed_found(&call->record, call->comm, call->record.call.tag, status, rc,
                                  false);
        }
        ompi_hook_timed_call_return(call);
    }
    ompi_hook_timed_poll_add(call, found, &probe->frame);
}

/* Serves MPI_Improbe too, which has a `message`. */
static inline __attribute__((always_inline)) int poll_by_probe(timed_call_id_t id, int rank,
                                                               int tag, ompi_communicator_t *comm,
                                                               int *found, ompi_message_t **message,
                                                               ompi_status_public_t *status)
{
    ompi_hook_timed_spin_t *spin = ompi_hook_timed_poll_begin_untimed(id, OMPI_HOOK_TIMED_FROM);
    probe_t probe;

    status = STATUS_OR_OURS(status);
    if (OPAL_UNLIKELY(NULL == spin)) {
        probe.frame = ompi_hook_timed_frame_of_caller();
        begin_probe(&probe, id, rank, tag, comm);
    }
    const int rc = TIMED_CALL_IPROBE == id
                       ? real.pml_iprobe(rank, tag, comm, found, status)
                       : real.pml_improbe(rank, tag, comm, found, message, status);
    const bool ends = OMPI_SUCCESS != rc || 0 != *found;
    ompi_message_t *taken
        = TIMED_CALL_IMPROBE == id && OMPI_SUCCESS == rc && ends ? *message : NULL;

    if (OPAL_UNLIKELY(NULL == spin)) {
        end_probe(&probe, rc, ends, taken, status);
    } else if (OPAL_UNLIKELY(!ompi_hook_timed_poll_end_untimed(ends))) {
        if (NULL != taken) {
            probe.frame = ompi_hook_timed_frame_of_caller();
            begin_probe(&probe, id, rank, tag, comm);
            end_matched(&probe.call, taken, status);
        }
        end_eventful(spin, rank, tag, comm, rc, ends, status);
    }
    return rc;
}

static OPAL_COMMON_TIMED_HOT int timed_iprobe(int rank, int tag, ompi_communicator_t *comm,
                                              int *found, ompi_status_public_t *status)
{
    return poll_by_probe(TIMED_CALL_IPROBE, rank, tag, comm, found, NULL, status);
}

static OPAL_COMMON_TIMED_HOT int timed_improbe(int rank, int tag, ompi_communicator_t *comm,
                                               int *found, ompi_message_t **message,
                                               ompi_status_public_t *status)
{
    return poll_by_probe(TIMED_CALL_IMPROBE, rank, tag, comm, found, message, status);
}

static void begin_mrecv(ompi_hook_timed_call_t *call, timed_call_id_t id,
                        const ompi_message_t *message)
{
    begin(call, id, message->comm, message->peer, TIMED_NO_TAG, message->count);
    call->record.call.handle = handle_of(call, message);
    OMPI_HOOK_TIMED_OFFLOAD_CALL(claimed, message);
}

static int timed_mrecv(void *buffer, size_t count, ompi_datatype_t *type, ompi_message_t **message,
                       ompi_status_public_t *status)
{
    ompi_hook_timed_call_t call;

    status = STATUS_OR_OURS(status);
    begin_mrecv(&call, TIMED_CALL_MRECV, *message);
    return end_blocking(&call, status, real.pml_mrecv(buffer, count, type, message, status), false);
}

static int timed_imrecv(void *buffer, size_t count, ompi_datatype_t *type, ompi_message_t **message,
                        ompi_request_t **request)
{
    ompi_hook_timed_call_t call;

    begin_mrecv(&call, TIMED_CALL_IMRECV, *message);
    return end_nonblocking(&call, request, real.pml_imrecv(buffer, count, type, message, request),
                           OMPI_HOOK_TIMED_RECEIVES_PROBED);
}

static int start_requests(size_t count, ompi_request_t **requests);

/* MPI_Start goes straight to the request's own function. */
static void adopt(ompi_request_t *request, timed_call_id_t id, ompi_communicator_t *comm, int rank,
                  int tag, uint64_t bytes)
{
    OPAL_COMMON_TIMED_TAKE_OVER(request);
    if (start_requests != request->req_start) {
        atomic_store_explicit(&real_request_start, request->req_start, memory_order_relaxed);
        request->req_start = start_requests;
    }
    if (!ompi_hook_timed_pml_is_direct) {
        ompi_hook_timed_call_t call;
        ompi_hook_timed_call_init(&call, id, comm, rank, tag, bytes);
        call.is_send = TIMED_CALL_START_SEND == id;
        ompi_hook_timed_pml.posted(&call, request);
    }
    OPAL_COMMON_TIMED_HAND_OVER(request);
}

static int start_one(ompi_request_t **request, ompi_request_start_fn_t start)
{
    ompi_hook_timed_call_t call;

    if (NULL == *request || OMPI_REQUEST_PML != (*request)->req_type) {
        return start(1, request);
    }
    const ompi_hook_timed_envelope_t envelope = ompi_hook_timed_pml.envelope_of(*request);
    if (OPAL_UNLIKELY(NULL == envelope.comm)) {
        return start(1, request);
    }
    const uint64_t bytes = ompi_hook_timed_pml.bytes_of(*request);
    if (!ompi_hook_timed_pml.is_send(*request)) {
        begin_receive(&call, TIMED_CALL_START_RECV, envelope.comm, envelope.peer, envelope.tag,
                      bytes);
        return ompi_hook_timed_watch_start(&call, request, start, OMPI_HOOK_TIMED_RECEIVES);
    }
    begin_send(&call, TIMED_CALL_START_SEND, envelope.comm, envelope.peer, envelope.tag, bytes);
    return ompi_hook_timed_watch_start(&call, request, start, OMPI_HOOK_TIMED_SENDS);
}

static int start_each(size_t count, ompi_request_t **requests, ompi_request_start_fn_t start)
{
    int rc = OMPI_SUCCESS;
    for (size_t i = 0; OMPI_SUCCESS == rc && i < count; i++) {
        rc = start_one(&requests[i], start);
    }
    return rc;
}

static int start_requests(size_t count, ompi_request_t **requests)
{
    return start_each(count, requests,
                      atomic_load_explicit(&real_request_start, memory_order_relaxed));
}

static int timed_start(size_t count, ompi_request_t **requests)
{
    return start_each(count, requests, real.pml_start);
}

static int timed_isend_init(const void *buffer, size_t count, ompi_datatype_t *type, int rank,
                            int tag, mca_pml_base_send_mode_t mode, ompi_communicator_t *comm,
                            ompi_request_t **request)
{
    const int rc = real.pml_isend_init(buffer, count, type, rank, tag, mode, comm, request);

    if (OMPI_SUCCESS == rc) {
        adopt(*request, TIMED_CALL_START_SEND, comm, rank, tag, ompi_hook_timed_bytes(count, type));
    }
    return rc;
}

static int timed_irecv_init(void *buffer, size_t count, ompi_datatype_t *type, int rank, int tag,
                            ompi_communicator_t *comm, ompi_request_t **request)
{
    const int rc = real.pml_irecv_init(buffer, count, type, rank, tag, comm, request);

    if (OMPI_SUCCESS == rc) {
        adopt(*request, TIMED_CALL_START_RECV, comm, rank, tag, ompi_hook_timed_bytes(count, type));
    }
    return rc;
}

/* clang-format off */
#define EACH_CALL(X) \
    X(send) X(isend) X(isend_init) X(recv) X(irecv) X(irecv_init) X(start) \
    X(probe) X(iprobe) X(mprobe) X(improbe) X(mrecv) X(imrecv)
/* clang-format on */
#define PATCH(name) mca_pml.pml_##name = timed_##name;
#define UNPATCH(name) mca_pml.pml_##name = real.pml_##name;

void ompi_hook_timed_p2p_open(void)
{
    real = mca_pml;
    EACH_CALL(PATCH)
}

void ompi_hook_timed_p2p_close(void)
{
    if (timed_send == mca_pml.pml_send) {
        EACH_CALL(UNPATCH)
    }
}
