#include "ompi_config.h"

#include "ompi/mca/hook/timed/hook_timed_pvar.h"

#include "ompi/mca/hook/timed/pml/pml.h"
#include "opal/mca/base/mca_base_component_repository.h"
#include "opal/mca/base/mca_base_pvar.h"

/* Relaxed, as these are only statistics. */
#define LOAD(total) atomic_load_explicit(&(total), memory_order_relaxed)

typedef struct variable {
    const char *name;
    const char *description;
    int class_;
    uint64_t (*read)(const struct variable *variable);
    size_t offset; /* In a route's totals, for those that are read from there. */
    uint64_t kept; /* From status pages that are gone. */
} variable_t;

/* Keeps the page from going away under a reader. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static timed_status_page_t *page;

/* Pairs with the release of the count by whoever adds a route. */
#define EACH_ROUTE(route)                                                                          \
    for (timed_route_t * (route) = page->routes;                                                   \
         (route) < page->routes + atomic_load_explicit(&page->route_count, memory_order_acquire);  \
         (route)++)

static uint64_t excess(uint64_t more, uint64_t less)
{
    return more > less ? more - less : 0;
}

static int64_t larger(int64_t one, int64_t other)
{
    return one > other ? one : other;
}

static uint64_t read_sum(const variable_t *variable)
{
    uint64_t sum = 0;
    EACH_ROUTE (route) {
        sum += LOAD(*(_Atomic uint64_t *) ((char *) &route->totals + variable->offset));
    }
    return sum;
}

static uint64_t read_in_flight(const variable_t *variable)
{
    uint64_t sum = 0;
    (void) variable;
    EACH_ROUTE (route) {
        sum += excess(LOAD(route->totals.sent_fragments[TIMED_CLASS_CONTROL])
                          + LOAD(route->totals.sent_fragments[TIMED_CLASS_DATA]),
                      LOAD(route->totals.completed));
    }
    return sum;
}

static uint64_t read_queued(const variable_t *variable)
{
    uint64_t sum = 0;
    (void) variable;
    EACH_ROUTE (route) {
        if (0 != (route->flags & TIMED_ROUTE_STAMPED)) {
            sum += excess(LOAD(route->totals.stream_posted), LOAD(route->totals.stream_left));
        }
    }
    return sum;
}

static uint64_t read_delay(const variable_t *variable)
{
    int64_t latest_ns = 0;
    int64_t delay_ns = 0;
    (void) variable;
    EACH_ROUTE (route) {
        if (LOAD(route->totals.last_wire_ns) > latest_ns) {
            latest_ns = LOAD(route->totals.last_wire_ns);
            delay_ns = LOAD(route->totals.delay_ns);
        }
    }
    return larger(0, delay_ns);
}

static uint64_t read_max_delay(const variable_t *variable)
{
    int64_t delay_ns = 0;
    (void) variable;
    EACH_ROUTE (route) {
        delay_ns = larger(delay_ns, LOAD(route->totals.max_delay_ns));
    }
    return delay_ns;
}

static uint64_t read_idle(const variable_t *variable)
{
    int64_t used_ns = page->start_ns;
    (void) variable;
    /* The rank may be using the network unseen. */
    if (timed_status_hides_traffic(page)) {
        return 0;
    }
    EACH_ROUTE (route) {
        if (0 != (route->flags & TIMED_ROUTE_NETWORK)) {
            used_ns = larger(used_ns, LOAD(route->totals.last_use_ns));
            used_ns = larger(used_ns, LOAD(route->totals.last_wire_ns));
        }
    }
    return excess(timed_clock_exact_ns(&opal_common_timed.clock), used_ns);
}

static uint64_t read_unexpected(const variable_t *variable)
{
    OMPI_HOOK_TIMED_PML_CALL(sample_queue, (void) 0);
    return MCA_BASE_PVAR_CLASS_LEVEL == variable->class_ ? LOAD(page->unexpected)
                                                         : LOAD(page->max_unexpected);
}

static uint64_t read_records(const variable_t *variable)
{
    (void) variable;
    return LOAD(page->head);
}

/* clang-format off */
#define SUM(name, description, total) \
    {name, description, MCA_BASE_PVAR_CLASS_COUNTER, read_sum, offsetof(timed_route_totals_t, total), 0}
#define OTHER(name, description, class_, read) \
    {name, description, MCA_BASE_PVAR_CLASS_##class_, read, 0, 0}

static variable_t variables[] = {
    SUM("sent_data_bytes", "Bytes of data fragments given to the transports", sent_bytes[TIMED_CLASS_DATA]),
    SUM("sent_control_bytes", "Bytes of control fragments given to the transports", sent_bytes[TIMED_CLASS_CONTROL]),
    SUM("sent_data_fragments", "Data fragments given to the transports", sent_fragments[TIMED_CLASS_DATA]),
    SUM("sent_control_fragments", "Control fragments given to the transports", sent_fragments[TIMED_CLASS_CONTROL]),
    SUM("received_data_bytes", "Bytes of data fragments that arrived", received_bytes[TIMED_CLASS_DATA]),
    SUM("received_control_bytes", "Bytes of control fragments that arrived", received_bytes[TIMED_CLASS_CONTROL]),
    SUM("received_data_fragments", "Data fragments that arrived", received_fragments[TIMED_CLASS_DATA]),
    SUM("received_control_fragments", "Control fragments that arrived", received_fragments[TIMED_CLASS_CONTROL]),
    OTHER("fragments_in_flight", "Fragments that a transport has taken and not completed", LEVEL, read_in_flight),
    OTHER("queued_bytes", "Bytes that tcp has accepted and that are not yet on the wire", LEVEL, read_queued),
    OTHER("wire_delay_ns", "Nanoseconds from posted to wire, as last measured", LEVEL, read_delay),
    OTHER("max_wire_delay_ns", "Nanoseconds from posted to wire, the most measured", HIGHWATERMARK, read_max_delay),
    OTHER("idle_ns", "Nanoseconds since this rank last used the network", LEVEL, read_idle),
    OTHER("unexpected", "Messages that have arrived and wait for their receive", LEVEL, read_unexpected),
    OTHER("max_unexpected", "The most messages that have waited for their receive", HIGHWATERMARK, read_unexpected),
    OTHER("records", "Records written to the ring", COUNTER, read_records),
};
/* clang-format on */

#define VARIABLES (sizeof(variables) / sizeof(variables[0]))

/* Sessions can start MPI again, with a new page, while a handle lives on. */
static uint64_t value_of(const variable_t *variable)
{
    const uint64_t now = NULL == page ? 0 : variable->read(variable);

    switch (variable->class_) {
    case MCA_BASE_PVAR_CLASS_COUNTER:
        return variable->kept + now;
    case MCA_BASE_PVAR_CLASS_HIGHWATERMARK:
        return variable->kept > now ? variable->kept : now;
    default:
        return now;
    }
}

static int get_value(const mca_base_pvar_t *pvar, void *value, void *object)
{
    (void) object;
    pthread_mutex_lock(&lock);
    *(unsigned long long *) value = value_of(pvar->ctx);
    pthread_mutex_unlock(&lock);
    return OPAL_SUCCESS;
}

void ompi_hook_timed_pvar_register(const mca_base_component_t *component)
{
    /*
     * Open MPI unloads a component that is not selected, and handles may exist by then. So we ask
     * it to keep our code, and do not tie the variables to the component's life as is usual.
     */
    const bool stays = OPAL_SUCCESS
                       == mca_base_component_repository_retain_component(
                           component->mca_type_name, component->mca_component_name);
    const int flags = MCA_BASE_PVAR_FLAG_READONLY | MCA_BASE_PVAR_FLAG_CONTINUOUS
                      | (stays ? 0 : MCA_BASE_PVAR_FLAG_IWG);

    for (size_t i = 0; i < VARIABLES; i++) {
        (void) mca_base_pvar_register(
            component->mca_project_name, component->mca_type_name, component->mca_component_name,
            variables[i].name, variables[i].description, OPAL_INFO_LVL_4, variables[i].class_,
            MCA_BASE_VAR_TYPE_UNSIGNED_LONG_LONG, NULL, MCA_BASE_VAR_BIND_NO_OBJECT, flags,
            get_value, NULL, NULL, &variables[i]);
    }
}

void ompi_hook_timed_pvar_open(void)
{
    pthread_mutex_lock(&lock);
    page = opal_common_timed.ring.page;
    pthread_mutex_unlock(&lock);
}

void ompi_hook_timed_pvar_close(void)
{
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < VARIABLES; i++) {
        variables[i].kept = value_of(&variables[i]);
    }
    page = NULL;
    pthread_mutex_unlock(&lock);
}
