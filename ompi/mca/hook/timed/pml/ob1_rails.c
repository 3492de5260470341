/*
 * Applies btl_timed_rails; common_timed_rails.h names all that this may touch. ob1 reads a peer's
 * weights for every bulk transfer: the receiver's for puts, and the sender's for frags. So each end
 * measures its own part, and the wire format does not change.
 */
#include "ompi_config.h"

#include "ompi/mca/hook/timed/pml/ob1.h"

#include "ompi/mca/bml/base/base.h"
#include "ompi/proc/proc.h"

/* ob1 divides by the sum of the few weights that it picks, so none may be 0. */
#define LEAST_WEIGHT 1e-9

/* Puts that this rank has asked for. One that collides with another is not measured. */
#define OPEN_PUTS 1024

typedef struct {
    opal_common_timed_meters_t *meters;
    uint64_t bytes;
    int64_t asked_ns;
    uint32_t transfer;
} open_put_t;

static open_put_t open_puts[OPEN_PUTS];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* ob1 puts only through rails that also carry small messages. */
static bool is_used_for_puts(const mca_bml_base_endpoint_t *endpoint,
                             const mca_bml_base_btl_t *rail)
{
    for (size_t i = 0; i < endpoint->btl_eager.arr_size; i++) {
        if (rail->btl_endpoint == endpoint->btl_eager.bml_btls[i].btl_endpoint) {
            return true;
        }
    }
    return false;
}

/* Shares out again the weight that the rails have together. Their order must not change. */
static void weigh(mca_bml_base_endpoint_t *endpoint, bool for_puts)
{
    const mca_bml_base_btl_array_t *array = for_puts ? &endpoint->btl_rdma : &endpoint->btl_send;
    opal_common_timed_rail_facts_t facts[TIMED_MAX_ROUTES];
    mca_bml_base_btl_t *rails[TIMED_MAX_ROUTES];
    const char *names[TIMED_MAX_ROUTES];
    double weights[TIMED_MAX_ROUTES];
    double others = 0;
    double sum = 0;
    size_t count = 0;

    for (size_t i = 0; i < array->arr_size && count < TIMED_MAX_ROUTES; i++) {
        mca_bml_base_btl_t *rail = &array->bml_btls[i];
        const opal_common_timed_meters_t *meters = opal_common_timed_meters_of(rail->btl_endpoint);
        if (NULL == meters || (for_puts && !is_used_for_puts(endpoint, rail))) {
            others += rail->btl_weight;
            continue;
        }
        const opal_common_timed_way_t *way = for_puts ? &meters->in : &meters->out;
        const uint32_t claimed = atomic_load_explicit(&way->claimed, memory_order_relaxed);
        const timed_route_t *route = &opal_common_timed.ring.page->routes[way->route];
        rails[count] = rail;
        names[count] = route->rail;
        facts[count++] = (opal_common_timed_rail_facts_t){
            .claimed = 0 == claimed ? 1 : claimed,
            .measured
            = opal_common_timed_meter_rate(for_puts ? &meters->incoming : &meters->outgoing),
            .distance = route->distance};
    }
    for (size_t i = 0; i < count; i++) {
        int sharers = 1;
        for (size_t k = 0; k < count; k++) {
            sharers += k != i && 0 == strcmp(names[i], names[k]);
        }
        facts[i].part = 1.0 / sharers;
        facts[i].claimed /= sharers;
    }
    for (size_t i = 0; i < count; i++) {
        weights[i] = opal_common_timed.params.rails->weigh(facts, count, i);
        sum += weights[i];
    }
    for (size_t i = 0; count > 1 && sum > 0 && others < 1 && i < count; i++) {
        rails[i]->btl_weight = (float) ((1 - others) * weights[i] / sum + LEAST_WEIGHT);
    }
}

/* ob1 is about to ask for the same endpoint, so it does no harm to have it made now. */
static mca_bml_base_endpoint_t *endpoint_of(int32_t rank)
{
    const timed_status_page_t *page = opal_common_timed.ring.page;
    const opal_vpid_t vpid = (opal_vpid_t) rank - (opal_vpid_t) page->first_rank;
    opal_proc_t *proc
        = vpid >= (opal_vpid_t) page->ranks
              ? NULL
              : opal_proc_for_name((opal_process_name_t){OPAL_PROC_MY_NAME.jobid, vpid});
    return NULL == proc ? NULL : mca_bml_base_get_endpoint((ompi_proc_t *) proc);
}

static open_put_t *slot_of(uint32_t transfer)
{
    return &open_puts[(timed_hash(transfer) >> 32) % OPEN_PUTS];
}

/* The request goes by the endpoint that the data will come by. */
static void note_asked(const mca_bml_base_endpoint_t *endpoint,
                       const opal_common_timed_fragment_t *fragment)
{
    const timed_record_rndv_t *rndv = &fragment->rndv.rndv;

    for (size_t i = 0; i < endpoint->btl_rdma.arr_size; i++) {
        opal_common_timed_meters_t *meters
            = opal_common_timed_meters_of(endpoint->btl_rdma.bml_btls[i].btl_endpoint);
        if (NULL != meters && fragment->record.route == meters->out.route) {
            *slot_of(rndv->transfer)
                = (open_put_t){meters, rndv->length, opal_common_timed_now_ns(), rndv->transfer};
        }
    }
}

static void note_finished(uint32_t transfer)
{
    open_put_t *put = slot_of(transfer);
    if (NULL != put->meters && transfer == put->transfer) {
        opal_common_timed_meter_add(&put->meters->incoming, put->bytes, put->asked_ns,
                                    opal_common_timed_now_ns());
        put->meters = NULL;
    }
}

void ompi_hook_timed_ob1_rails_update(const opal_common_timed_fragment_t *fragment)
{
    const timed_kind_t kind = fragment->record.fragment.kind;
    const bool arrived = TIMED_OP_RECV == fragment->record.fragment.op;

    if (TIMED_RECORD_FRAGMENT != fragment->record.type || TIMED_KIND_FRAG == kind) {
        return;
    }
    mca_bml_base_endpoint_t *endpoint = endpoint_of(fragment->record.peer);
    if (opal_common_timed.threaded) {
        pthread_mutex_lock(&lock);
    }
    if (TIMED_KIND_FIN == kind && arrived) {
        note_finished(fragment->rndv.rndv.transfer);
    }
    if (NULL != endpoint && TIMED_KIND_PUT == kind && !arrived) {
        note_asked(endpoint, fragment);
    } else if (NULL != endpoint
               && (TIMED_KIND_RNDV == kind || (TIMED_KIND_FIN == kind && arrived))) {
        weigh(endpoint, arrived);
    }
    if (opal_common_timed.threaded) {
        pthread_mutex_unlock(&lock);
    }
}

void ompi_hook_timed_ob1_rails_close(void)
{
    if (NULL != opal_common_timed.params.rails->weigh) {
        memset(open_puts, 0, sizeof(open_puts));
    }
}
