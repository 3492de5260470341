/*
 * The connections that are in trouble, which the status page shows as opal/timed/fate.h defines it.
 * Each is known by its socket's cookie. Any thread may call these.
 */
#ifndef OPAL_COMMON_TIMED_TROUBLES_H
#define OPAL_COMMON_TIMED_TROUBLES_H

#include "opal/timed/fate.h"

#pragma GCC visibility push(hidden)

/* Shows one, or its news. Those of one kind to one address share an entry, which the first has. */
void opal_common_timed_trouble_show(uint64_t cookie, timed_trouble_t trouble);

/* It has recovered. */
void opal_common_timed_trouble_withdraw(uint64_t cookie);

/* Its transport has given it up. */
void opal_common_timed_trouble_close(uint64_t cookie);

/* A connection has been made, which ends the failures of attempts at it. */
void opal_common_timed_troubles_connected(const timed_address_t *here, const timed_address_t *there,
                                          int32_t peer);

/* For the sampler: finds out whether small packets pass where large ones go unacknowledged. */
void opal_common_timed_troubles_probe(void);
void opal_common_timed_troubles_end(void);

/* attempts.c: connections that are being made. */
void opal_common_timed_attempts_begin(void);
void opal_common_timed_attempts_look(void);
void opal_common_timed_attempts_end(void);

/* The socket has become a connection; or it is about to be closed. Both keep errno. */
void opal_common_timed_attempt_forget(int fd);
void opal_common_timed_attempt_close(int fd);

/* probe.c: sends a small packet to a connection's other end. Returns a descriptor, or -1. */
int opal_common_timed_probe_send(const timed_trouble_t *trouble);
bool opal_common_timed_probe_is_answered(int fd);

#pragma GCC visibility pop

#endif
