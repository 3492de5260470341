/* The recorder's life: register, open, enable, start, stop and close. */
#include "opal_config.h"

#include "opal/mca/common/timed/common_timed.h"

#include "opal/mca/common/timed/common_timed_launch.h"
#include "opal/mca/common/timed/common_timed_print.h"
#include "opal/mca/common/timed/common_timed_recording.h"
#include "opal/mca/common/timed/common_timed_run.h"
#include "opal/mca/common/timed/wire/sources.h"

opal_common_timed_state_t opal_common_timed;
_Thread_local int64_t opal_common_timed_thread_stirred_ns;
const opal_common_timed_runtime_t *opal_common_timed_runtime;

/* The runtime's comes first, and NULL ends the list. It is empty unless the job is timed. */
static const opal_common_timed_observer_t *observers[3];

#define TELL_OBSERVERS(entry, ...)                                                                 \
    for (int i = 0; NULL != observers[i]; i++) {                                                   \
        if (NULL != observers[i]->entry) {                                                         \
            observers[i]->entry(__VA_ARGS__);                                                      \
        }                                                                                          \
    }

void opal_common_timed_register(const mca_base_component_t *component,
                                const opal_common_timed_runtime_t *runtime)
{
    opal_common_timed_runtime = runtime;
    opal_common_timed_params_register(component);
    if (NULL != runtime->observer.register_variables) {
        runtime->observer.register_variables(component);
    }
}

bool opal_common_timed_open(bool named)
{
    if (0 == OPAL_PROC_MY_NAME.vpid && !opal_common_timed_runtime->is_spawned()) {
        opal_common_timed_params_check_names();
    }
    opal_common_timed = (opal_common_timed_state_t){.wait_limit = UINT64_MAX};
    return opal_common_timed_params_read(&opal_common_timed.params, named);
}

void opal_common_timed_enable(const opal_common_timed_observer_t *transports)
{
    observers[0] = &opal_common_timed_runtime->observer;
    observers[1] = transports;
    opal_common_timed_launch_offer();
    TELL_OBSERVERS(open)
}

void opal_common_timed_start(void)
{
    if (opal_common_timed.started) {
        return;
    }
    opal_common_timed.started = true;
    /* A transport's progress thread counts too: the transport has said so by now. */
    opal_common_timed.threaded = opal_using_threads();
    timed_clock_init(&opal_common_timed.clock, !opal_common_timed.threaded);
    opal_common_timed_run_begin();
    opal_common_timed_params_anchor(&opal_common_timed.params);
    opal_common_timed_publish_open();
    TELL_OBSERVERS(describe, opal_common_timed.ring.page)
    timed_ring_publish(&opal_common_timed.ring);
    opal_common_timed_print_open();
    opal_common_timed_helper_start();
    TELL_OBSERVERS(attach)
}

void opal_common_timed_expect_stop(void)
{
    opal_common_timed_connections_expect_stop();
    opal_common_timed_recording_expect_close();
}

void opal_common_timed_stop(void)
{
    if (!opal_common_timed.started) {
        return;
    }
    TELL_OBSERVERS(detach)
    opal_common_timed_helper_stop();
    opal_common_timed_wire_close();
    opal_common_timed_print_close();
    opal_common_timed_publish_close();
}

void opal_common_timed_close(void)
{
    opal_common_timed_stop();
    TELL_OBSERVERS(close)
    observers[0] = observers[1] = NULL;
    opal_common_timed_run_close();
    opal_common_timed_params_close();
}

opal_common_timed_meters_t *opal_common_timed_meters_of(const void *endpoint)
{
    opal_common_timed_meters_t *meters = NULL;

    for (int i = 0; NULL == meters && NULL != observers[i]; i++) {
        meters = NULL == observers[i]->meters_of ? NULL : observers[i]->meters_of(endpoint);
    }
    return meters;
}
