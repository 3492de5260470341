/*
 * Open MPI 6 lets a rank use a new intercommunicator before the other side has it. ob1 keeps such a
 * message until it has. So do we with the arrival's record, as only then can we name the message.
 */
#include "ompi_config.h"

#include "ompi/mca/hook/timed/pml/ob1.h"

#include <string.h>

/* Further arrivals are recorded at once, and name no message. */
#define MOST_HELD 1024

static struct {
    opal_common_timed_fragment_t fragment;
    char header[OMPI_HOOK_TIMED_MATCH_BYTES];
    uint16_t index;
} held[OMPI_HOOK_TIMED_HAS_EARLY_ARRIVALS ? MOST_HELD : 1];
static size_t count;

/* A communicator is added before its arrivals are released, so under this lock none is missed. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

ompi_hook_timed_comm_t *ompi_hook_timed_ob1_early_hold(uint16_t index, const char *header,
                                                       opal_common_timed_fragment_t *fragment)
{
    pthread_mutex_lock(&lock);
    ompi_hook_timed_comm_t *comm = ompi_hook_timed_comm_at(index);
    if (NULL == comm && count < sizeof(held) / sizeof(*held)) {
        held[count].fragment = *fragment;
        held[count].index = index;
        memcpy(held[count++].header, header, sizeof(held->header));
        fragment->record.type = TIMED_RECORD_VOID;
    }
    pthread_mutex_unlock(&lock);
    return comm;
}

void ompi_hook_timed_ob1_early_release(ompi_hook_timed_comm_t *comm)
{
    size_t kept = 0;

    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < count; i++) {
        if (NULL != comm) {
            if (comm != ompi_hook_timed_comm_at(held[i].index)) {
                held[kept++] = held[i];
                continue;
            }
            ompi_hook_timed_ob1_name_early(comm, held[i].header, &held[i].fragment);
        }
        opal_common_timed_publish_fragment(&held[i].fragment);
    }
    count = kept;
    pthread_mutex_unlock(&lock);
}
