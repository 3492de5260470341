/*
 * The recorder. It owns the parameters, the ring and its status page, the helper thread, printing
 * and recordings, and knows no BTL and no MPI. Observers hand it what they saw.
 *
 * This is the only header of the recorder that an observer includes. Observers know nothing of one
 * another: what passes between them is declared here.
 */
#ifndef OPAL_COMMON_TIMED_H
#define OPAL_COMMON_TIMED_H

#include "opal_config.h"

#include "opal/mca/common/timed/common_timed_death.h"
#include "opal/mca/common/timed/common_timed_handover.h"
#include "opal/mca/common/timed/common_timed_mca_files.h"
#include "opal/mca/common/timed/common_timed_parse.h"
#include "opal/mca/common/timed/common_timed_publish.h"
#include "opal/mca/common/timed/common_timed_rails.h"
#include "opal/mca/common/timed/common_timed_redirect.h"
#include "opal/mca/common/timed/common_timed_route.h"
#include "opal/mca/common/timed/common_timed_state.h"
#include "opal/mca/common/timed/sample/connections.h"
#include "opal/mca/common/timed/wire/socket.h"
#include "opal/mca/common/timed/wire/tap.h"
#include "opal/timed/block.h"
#include "opal/timed/call_names.h"
#include "opal/timed/map.h"
#include "opal/timed/path.h"
#include "opal/timed/rail.h"
#include "opal/timed/site_table.h"
#include "opal/timed/tally.h"

/* Telling the compiler that our symbols are ours spares the hot path the global offset table. */
#pragma GCC visibility push(hidden)

/* For the wrappers that every small message passes. What is rare in them is marked noinline. */
#define OPAL_COMMON_TIMED_HOT __attribute__((flatten))

/* What the recorder calls in an observer. Every entry is optional. */
typedef struct {
    /* Called in every process that loads the component, whether it is selected or not. */
    void (*register_variables)(const mca_base_component_t *component);
    /* The job is to be timed. */
    void (*open)(void);
    /* The status page is made, and no reader sees it yet: add routes, and say what is missed. */
    void (*describe)(timed_status_page_t *page);
    /* Records may be written between these two. */
    void (*attach)(void);
    void (*detach)(void);
    void (*close)(void);
    /* The meters of one of its endpoints, or NULL. Only rail weighting asks. */
    opal_common_timed_meters_t *(*meters_of)(const void *endpoint);
} opal_common_timed_observer_t;

/* The layer that runs the job. It is an observer too. */
typedef struct {
    opal_common_timed_observer_t observer;
    /* How this build of our release differs from the one that we were built for, or NULL. */
    const char *(*misfit)(void);
    int (*world_size)(void);
    /* Whether another job started this one. */
    bool (*is_spawned)(void);
    /* Whether it was started without a launcher. */
    bool (*is_singleton)(void);
    /* Whether the job has got so far in ending that it will make no more progress. */
    bool (*is_ending)(void);
    /* Optional: the number of the site from which this thread has called it, or 0. */
    uint16_t (*site_here)(void);
    /* Optional: whether only the thread that started it may call it. */
    bool (*is_funneled)(void);
} opal_common_timed_runtime_t;

/*
 * That layer defines these two for the component, and the linker binds them. The function is not
 * in the table, so that the hot path can inline it.
 *
 * It reads the header of a send or an arrival, whose op, peer and bytes are set. It sets the kind,
 * the class, the message and the rendezvous fields, and an arrival's peer if it can. It returns
 * false for a tag that is not the runtime's. It makes an arrival's record VOID if it will publish
 * that itself, when it can name the message.
 */
extern const opal_common_timed_runtime_t opal_common_timed_linked_runtime;
bool opal_common_timed_read_header(uint8_t tag, const void *header, size_t header_bytes,
                                   opal_common_timed_fragment_t *fragment);

/*
 * And these, for a rank that has one thread and a route within the host. They take a fragment that
 * is all of a small message, with `bytes` that begin at `header`, and return false for any other.
 *
 * The first has the send call that offered `began_ns` stand for a fragment that is complete. The
 * next two enclose the handling of an arrival, and record it. The last comes before the record of
 * an arrival that takes the other way.
 */
bool opal_common_timed_fold_send(uint8_t tag, const void *header, uint64_t bytes, uint8_t route,
                                 uint16_t flags);
bool opal_common_timed_begin_arrival(uint8_t tag, const void *header, uint64_t bytes,
                                     const opal_common_timed_route_t *route);
void opal_common_timed_end_arrival(void);
void opal_common_timed_release_arrival(void);

/*
 * The component that Open MPI loads defines this, for the runtime to call when the job may have
 * left the component out. It has Open MPI open the component if one of the parameters is set.
 */
void opal_common_timed_load_unlisted(void);

/*
 * That component calls these four, in this order. The parameters take its name.
 *
 * Opening reads them, and returns false after naming each bad value. `named` says whether the job
 * asked for the component. Enabling comes before the ranks exchange their addresses, and only if
 * the job is to be timed; `transports` may be NULL. Closing also stops the recorder.
 */
void opal_common_timed_register(const mca_base_component_t *component,
                                const opal_common_timed_runtime_t *runtime);
bool opal_common_timed_open(bool named);
void opal_common_timed_enable(const opal_common_timed_observer_t *transports);
void opal_common_timed_close(void);

/* The one that was registered. */
extern const opal_common_timed_runtime_t *opal_common_timed_runtime;

/*
 * These make the ring and finish it, unless that has been done. Whichever observer first has
 * something to see starts it, after the exchange of addresses and while there is one thread.
 */
void opal_common_timed_start(void);
void opal_common_timed_stop(void);

/* The runtime may say so beforehand, while the ranks have yet to wait for each other. */
void opal_common_timed_expect_stop(void);

/* Asks each observer for an endpoint's meters. Returns NULL if none has any. */
opal_common_timed_meters_t *opal_common_timed_meters_of(const void *endpoint);

#pragma GCC visibility pop

#endif
