/*
 * Samples what tells a slow run's causes apart: the rank's connections, its wait for a core, and
 * its host's rails. The helper thread does so once in each period, and nothing here is on the path
 * of a message. See opal/timed/sample.h.
 */
#ifndef OPAL_COMMON_TIMED_SAMPLER_H
#define OPAL_COMMON_TIMED_SAMPLER_H

#include "opal/mca/common/timed/common_timed_state.h"

#include <sys/socket.h>

#pragma GCC visibility push(hidden)

/* Notes where the counters stand. Returns whether the rank samples. */
bool opal_common_timed_sampler_open(void);

/* For the helper. Takes the samples if they are due, and returns the milliseconds to the next. */
int opal_common_timed_sampler_tick(void);

/* Takes the last samples, once the helper has ended. */
void opal_common_timed_sampler_close(void);

/*
 * The rest is for the files of this folder. Each `sample` function gets a blank sample that has the
 * span's instants, and publishes what it has to say.
 */
void opal_common_timed_sampler_publish(const timed_sample_t *sample);

/* connections.c. Returns a mask of the routes whose connections it reads. */
uint64_t opal_common_timed_connections_sample(const timed_sample_t *blank, bool is_last);

/* Adds what each route's connections hold, unacknowledged. Returns how many it has asked. */
size_t opal_common_timed_connections_held(uint64_t bytes[TIMED_MAX_ROUTES]);

/* backlog.c. Returns when it wants the next call. Both are instants on CLOCK_MONOTONIC. */
int64_t opal_common_timed_backlog_tick(int64_t monotonic_ns);

/* These take one of IPv4 or IPv6. */
timed_address_t opal_common_timed_address_of(const struct sockaddr *end);
uint16_t opal_common_timed_port_of(const struct sockaddr *end);

/* For the helper: a sentence on the sound connections that lead to a rank, or may. */
void opal_common_timed_connections_describe(int32_t peer, char *text, size_t room);

/* rails.c. Returns whether this rank does the host's part. */
bool opal_common_timed_rails_sample(const timed_sample_t *blank, bool is_last);

/* cores.c. It gives what has been added since the last call, and the first call only notes that. */
void opal_common_timed_cores_open(void);
void opal_common_timed_cores_read(timed_sample_rank_t *grown, bool with_host);

/* cgroup.c, likewise. It returns the time throttled, or TIMED_UNKNOWN. */
void opal_common_timed_cgroup_open(void);
int64_t opal_common_timed_cgroup_read(void);

/* Sets a counter, and returns its growth: unknown if it is, and none if it was, or was reset. */
static inline int64_t opal_common_timed_grow(int64_t *counter, int64_t value)
{
    const int64_t before = *counter;

    *counter = value;
    return value < 0 ? TIMED_UNKNOWN : before < 0 || value < before ? 0 : value - before;
}

/* Adds to a sum that is unknown until something known is added. */
static inline void opal_common_timed_add_known(int64_t *sum, int64_t more)
{
    *sum = more < 0 ? *sum : *sum < 0 ? more : *sum + more;
}

#pragma GCC visibility pop

#endif
