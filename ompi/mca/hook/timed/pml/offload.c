#include "ompi_config.h"

#include "ompi/mca/hook/timed/pml/offload.h"

bool ompi_hook_timed_offload_comms_are_gone;

void ompi_hook_timed_offload_attach(void)
{
    ompi_hook_timed_offload_comms_are_gone = false;
}

/* MPI_COMM_WORLD goes just before those that the program has left. */
void ompi_hook_timed_offload_del_comm(ompi_hook_timed_comm_t *comm)
{
    if (&ompi_mpi_comm_world.comm == comm->comm) {
        ompi_hook_timed_offload_comms_are_gone = true;
    }
}

ompi_hook_timed_envelope_t ompi_hook_timed_offload_envelope_of(const ompi_request_t *request)
{
    const ompi_hook_timed_offload_note_t *note = ompi_hook_timed_offload_note(request);

    if (!note->is_noted || OPAL_UNLIKELY(ompi_hook_timed_offload_comms_are_gone)) {
        return (ompi_hook_timed_envelope_t){NULL, MPI_ANY_SOURCE, TIMED_NO_TAG};
    }
    return (ompi_hook_timed_envelope_t){request->req_mpi_object.comm, note->peer, note->tag};
}

uint64_t ompi_hook_timed_offload_bytes_of(const ompi_request_t *request)
{
    return ompi_hook_timed_offload_note(request)->bytes;
}

bool ompi_hook_timed_offload_is_send(const ompi_request_t *request)
{
    return ompi_hook_timed_offload_note(request)->is_send;
}

void ompi_hook_timed_offload_posted(const ompi_hook_timed_call_t *call, ompi_request_t *request)
{
    *ompi_hook_timed_offload_note(request)
        = (ompi_hook_timed_offload_note_t){.is_noted = true,
                                           .is_send = call->is_send,
                                           .bytes = call->record.call.bytes,
                                           .peer = call->rank,
                                           .tag = call->record.call.tag};
}

static ompi_hook_timed_offload_counts_t *counts_of(ompi_hook_timed_comm_t *comm, int32_t rank)
{
    return (ompi_hook_timed_offload_counts_t *) comm->pml_state + rank;
}

uint32_t ompi_hook_timed_offload_next_seq(ompi_hook_timed_comm_t *comm, int32_t rank)
{
    return ompi_hook_timed_count(&counts_of(comm, rank)->sent, 1);
}

uint32_t ompi_hook_timed_offload_take(ompi_hook_timed_comm_t *comm, int32_t rank)
{
    return ompi_hook_timed_count(&counts_of(comm, rank)->taken, 1);
}

/* It lies in the word that a free list keeps for an item's buffer. A message has none. */
uint32_t ompi_hook_timed_offload_message_id(const ompi_message_t *message)
{
    return (uint32_t) (uintptr_t) message->super.ptr;
}

/*
 * Another thread's probe may be given the same MPI_Message before this one's receive has returned,
 * so each gets a number. Neither PML keeps the communicator for the message, as ob1 does.
 */
void ompi_hook_timed_offload_probed(timed_record_t *record, ompi_message_t *message,
                                    const ompi_status_public_t *status)
{
    static _Atomic uint32_t probes;

    (void) record;
    (void) status;
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): it is never followed. */
    message->super.ptr = (void *) (uintptr_t) ompi_hook_timed_count(&probes, 1);
    OBJ_RETAIN(message->comm);
}

void ompi_hook_timed_offload_claimed(const ompi_message_t *message)
{
    ompi_communicator_t *comm = message->comm;

    OBJ_RELEASE(comm);
}
