/*
 * The kernel's transmit stamps. Each says that a socket's bytes up to some offset have left. The
 * rank only records that; the reader matches it to fragments, so no burst is too long.
 */
#ifndef OPAL_COMMON_TIMED_SOCKET_H
#define OPAL_COMMON_TIMED_SOCKET_H

#include "opal/mca/btl/timed/btl_timed_peer.h"

#pragma GCC visibility push(hidden)

/* Decides which stamps a route's sockets will be asked for. */
void opal_common_timed_stamps_choose(opal_common_timed_route_t *route, timed_route_t *shown);

/*
 * Switches stamps on for a connected socket that nobody is writing to, and that has been given the
 * stream up to `written`. Returns 0 or an errno value.
 */
int opal_common_timed_stamps_enable(mca_btl_timed_peer_t *peer, int fd, uint64_t written);

/* Records the stamps that are waiting. The caller knows that the socket is open. */
void opal_common_timed_stamps_read(mca_btl_timed_peer_t *peer);

/*
 * The same when the socket may be closed at any moment. With `settle` it also gives up on stamps
 * that can no longer come. Returns whether it learned anything.
 */
bool opal_common_timed_stamps_read_late(mca_btl_timed_peer_t *peer, bool settle);

/* Records that no more stamps will come, and leaves the socket in the given state. */
void opal_common_timed_stamps_end(mca_btl_timed_peer_t *peer,
                                  opal_common_timed_socket_state_t state);

static inline int opal_common_timed_socket_state(const mca_btl_timed_peer_t *peer)
{
    /* Pairs with the release in opal_common_timed_stamps_enable(), for the socket's identity. */
    return atomic_load_explicit(&peer->socket->state, memory_order_acquire);
}

/*
 * Says whether the socket has bytes that have not left. Returns the flag that a record must carry
 * if that is news, else 0.
 */
static inline uint16_t opal_common_timed_socket_occupy(mca_btl_timed_peer_t *peer, bool occupied)
{
    /* Orders a sender's change of `posted` against the second look of whoever clears this. */
    if (occupied
        == atomic_exchange_explicit(&peer->socket->occupied, occupied, memory_order_acq_rel)) {
        return 0;
    }
    /* A gate that sees the socket empty also sees when its last byte left. */
    atomic_fetch_add_explicit(&peer->route->totals->occupied_sockets, occupied ? 1 : (uint64_t) -1,
                              memory_order_release);
    return occupied ? TIMED_FLAG_BUSY_BEGIN : TIMED_FLAG_BUSY_END;
}

/* A number that tcp has closed since may be another file's. */
static inline int opal_common_timed_socket_fd(const mca_btl_timed_peer_t *peer)
{
    return atomic_load_explicit(&peer->socket->fd, memory_order_relaxed);
}

/* Whether the socket owes stamps. It is a hint, so it needs no order. */
static inline bool opal_common_timed_stamps_due(const mca_btl_timed_peer_t *peer)
{
    if (0 == peer->route->stamps
        || OPAL_COMMON_TIMED_SOCKET_STAMPING != opal_common_timed_socket_state(peer)) {
        return false;
    }
    uint64_t posted = atomic_load_explicit(&peer->socket->posted, memory_order_relaxed);
    for (int stamp = 0; stamp < TIMED_STAMP_KINDS; stamp++) {
        if (0 != (peer->route->stamps & 1 << stamp)
            && atomic_load_explicit(&peer->socket->known[stamp], memory_order_relaxed) < posted) {
            return true;
        }
    }
    return false;
}

/* wire/nic.c: opens the NIC's clock if the device stamps what it sends, or says why not. */
int opal_common_timed_nic_open(const char *interface);

/* The timeline less the NIC's clock, at present. Returns false if that cannot be read. */
bool opal_common_timed_nic_shift(int clock_fd, int64_t *shift_ns);

#pragma GCC visibility pop

#endif
