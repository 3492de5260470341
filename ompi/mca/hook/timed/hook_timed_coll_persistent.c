#include "ompi_config.h"

#include "ompi/mca/hook/timed/hook_timed_coll_persistent.h"

#include <stdlib.h>

typedef struct {
    ompi_request_start_fn_t real_start;
    ompi_hook_timed_call_t call;
    ompi_hook_timed_tag_run_t tags;
    uint32_t comm_index;
} plan_t;

/*
 * By the request's address. Open MPI chains its own functions through req_free, so we stay out of
 * that: requests come from a free list, and the next one at an address takes its plan over. A start
 * needs neither the map nor its lock, as the request points to its plan from the word that the
 * free list keeps for an item's buffer. A request has none.
 */
static timed_map_t plans;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static int start_one(ompi_request_t **request)
{
    plan_t plan = *(const plan_t *) (*request)->super.ptr;

    /* The communicator may have been freed since. */
    ompi_hook_timed_comm_t *comm = ompi_hook_timed_comm_at(plan.comm_index);
    plan.call.comm = NULL != comm && comm->id == plan.call.record.call.comm ? comm : NULL;

    if (NULL != plan.call.comm) {
        ompi_hook_timed_tags_renew(&comm->tags, plan.tags);
    }
    ompi_hook_timed_call_begin_here(&plan.call);
    int rc = plan.real_start(1, request);
    ompi_hook_timed_call_end(&plan.call);
    return rc;
}

static int start(size_t count, ompi_request_t **requests)
{
    int rc = OMPI_SUCCESS;
    for (size_t i = 0; i < count && OMPI_SUCCESS == rc; i++) {
        rc = start_one(&requests[i]);
    }
    return rc;
}

/* Returns NULL if there is no memory, and the request's starts then have no rows. */
static plan_t *plan_for(const ompi_request_t *request)
{
    plan_t *plan = timed_map_get(&plans, (uintptr_t) request);

    if (NULL == plan) {
        plan = calloc(1, sizeof(*plan));
        if (NULL != plan && 0 != timed_map_put(&plans, (uintptr_t) request, plan)) {
            free(plan);
            plan = NULL;
        }
    }
    return plan;
}

void ompi_hook_timed_persistent_watch(ompi_request_t *request, const ompi_hook_timed_call_t *call,
                                      ompi_hook_timed_tag_run_t tags)
{
    pthread_mutex_lock(&lock);
    plan_t *plan = plan_for(request);
    if (NULL != plan) {
        plan->call = *call;
        plan->tags = tags;
        plan->comm_index = NULL == call->comm ? 0 : call->comm->index;
        request->super.ptr = plan;
        if (start != request->req_start) {
            plan->real_start = request->req_start;
            request->req_start = start;
        }
    }
    pthread_mutex_unlock(&lock);
}

void ompi_hook_timed_persistent_close(void)
{
    timed_map_clear(&plans, free);
}
