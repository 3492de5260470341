/* What pieces and sockets have in common. */
#ifndef TIMED_PACE_PRIVATE_H
#define TIMED_PACE_PRIVATE_H

#include "pace/budget.h"
#include "pace/cores.h"
#include "pace/flow.h"

#define TIMED_CONGESTION_NAME_MAX 16

/* One direction. */
typedef struct {
    timed_flow_t flow;
    int64_t asked_ns;         /* When it last asked for room. */
    uint64_t delivered_bytes; /* By all transfers, at that time. */
    int64_t quiet_ns;         /* For how much of its windows it has moved next to nothing, */
    uint64_t quiet_bytes;     /* and what that was. */
    bool saturated;           /* It had more to move than it could. */
    bool refused;             /* It had bytes to move and no room. */
} timed_direction_state_t;

typedef struct {
    int fd;
    bool tuned;                                 /* It is set up for a job. */
    char congestion[TIMED_CONGESTION_NAME_MAX]; /* To go back to, or empty. */
    int buffer_bytes;                           /* The receive buffer, if we have set it. */
    int64_t rtt_read_ns;
    uint64_t acked_bytes;
    uint64_t arrived_bytes;
    uint64_t expected_bytes; /* What reading has let the peer send, and has not come. */
    int64_t awaited_ns;      /* Since when nothing has come. */
} timed_socket_t;

struct timed_pace {
    timed_gate_t *gate;
    timed_budget_t budget;
    timed_direction_state_t directions[TIMED_DIRECTIONS];
    timed_socket_t socket;
    timed_cores_t cores;
    int64_t own_wait_ns; /* The calling thread's, at the last sample. */
    int64_t idle_ns;     /* The host's, likewise. */
    bool may_idle;
    int policy; /* The thread's own, to go back to. */
    int64_t looked_ns;
    uint64_t accounted_bytes;
    char rail[TIMED_RAIL_NAME_MAX];
    timed_pace_status_t status;
};

/* Brings the view and the status up to date, and returns the time. */
int64_t timed_pace_look(timed_pace_t *pace);

/*
 * After a look: returns how many of `wanted_bytes` may move, given what has been delivered since
 * the last call and what is still in flight.
 */
size_t timed_pace_grant(timed_pace_t *pace, timed_direction_t direction, size_t wanted_bytes,
                        uint64_t delivered_bytes, size_t flight_bytes);

void timed_pace_moved(timed_pace_t *pace, timed_direction_t direction, size_t bytes);

/* Waits until another try is worthwhile, and returns 0; or returns -EAGAIN or -EINTR. */
int timed_pace_pause(timed_pace_t *pace, short events, int64_t start_ns, int64_t timeout_ns);

/* Returns 0 or a negative errno value. */
int timed_pace_take_socket(timed_pace_t *pace);
void timed_pace_release_socket(timed_pace_t *pace);

static inline bool timed_pace_has_job(const timed_pace_t *pace)
{
    return TIMED_ENDLESS_NS != pace->status.view->promised_ns;
}

#endif
