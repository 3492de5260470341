/* tcp's way to the wire instant: follow each socket's bytes, and have the kernel stamp them. */
#ifndef MCA_BTL_TIMED_TCP_H
#define MCA_BTL_TIMED_TCP_H

#include "opal/mca/btl/timed/btl_timed_peer.h"

#pragma GCC visibility push(hidden)

extern const mca_btl_timed_transport_t mca_btl_timed_tcp_transport;

/*
 * Places a fragment in the socket's stream, just before tcp is given it. In a threaded job this
 * takes the socket's lock, to be left with mca_btl_timed_tcp_unlock() when tcp returns or calls
 * back.
 */
void mca_btl_timed_tcp_place(mca_btl_timed_peer_t *peer, opal_common_timed_thread_t *thread,
                             timed_record_t *record);

static inline void mca_btl_timed_tcp_unlock(opal_common_timed_thread_t *thread)
{
    if (OPAL_UNLIKELY(NULL != thread->locked)) {
        pthread_mutex_unlock(thread->locked->socket->order);
        thread->locked = NULL;
    }
}

/* Some bytes may be in the socket, and the application may not call MPI again for long. */
void mca_btl_timed_tcp_queued(mca_btl_timed_peer_t *peer);

/* A fragment is all in the socket, or never will be. */
void mca_btl_timed_tcp_written(mca_btl_timed_peer_t *peer, bool failed);

/* tcp returned an error. Whether it kept the fragment is unknown, so the stream is lost to us. */
void mca_btl_timed_tcp_refused(mca_btl_timed_peer_t *peer);

/* Waits a little for the last stamps of an endpoint that is about to be freed. */
void mca_btl_timed_tcp_forget(mca_btl_timed_peer_t *peer);

void mca_btl_timed_tcp_close(void);

#pragma GCC visibility pop

#endif
