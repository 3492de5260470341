/*
 * openib. It accepts every fragment, but defers one while it lacks a connection, a credit or a
 * queue entry, and may then coalesce later ones with it. Nothing at the BTL interface says when it
 * posts it. So we also sit in the device's table of verbs, where every work request passes, and a
 * fragment counts as deferred until it has been seen there.
 */
#include "opal_config.h"

#include "opal/mca/btl/timed/btl_timed_callback.h"
#include "opal/mca/btl/timed/btl_timed_post.h"

#if MCA_BTL_TIMED_HAS_OPENIB

#    include <infiniband/verbs.h>

/* openib's headers are not installed. These have the layout of the start of its structures. */
typedef struct {
    opal_object_t super;
    struct ibv_device *verbs_device;
#    if OPAL_ENABLE_PROGRESS_THREADS
#        error "openib's device has other fields in this Open MPI"
#    endif
    opal_mutex_t lock;
    struct ibv_context *context;
} openib_device_t;

typedef struct {
    mca_btl_base_module_t super;
    uint64_t flags_and_port_info[5];
    void *connectors;
    uint8_t connector_count;
    openib_device_t *device;
    char *device_name;
    uint8_t port;
} openib_module_t;

typedef struct {
    mca_btl_base_descriptor_t base;
    mca_btl_base_segment_t segment;
    int type;
    void *pool;
    struct ibv_sge buffer;
    void *registration;
    mca_btl_timed_endpoint_t *endpoint;
    uint32_t unsignalled;
    /* An arrival has only the fields above. */
    struct ibv_send_wr request;
    union {
        struct {
            void *headers[3];
            uint8_t queue;
            uint32_t coalesced_bytes;
            opal_list_t coalesced; /* The descriptors of the later fragments that it carries. */
        } send;
        struct {
            mca_btl_base_rdma_completion_fn_t callback;
            void *handle;
            void *context;
            void *data;
        } rdma;
    };
} openib_fragment_t;

enum {
    OPENIB_GET_OR_ATOMIC = 1,
    OPENIB_SEND = 2,
    OPENIB_PUT = 3,
};

typedef int (*post_send_fn_t)(struct ibv_qp *, struct ibv_send_wr *, struct ibv_send_wr **);

/*
 * One for each module; ports of a device share a context. It changes only as MPI starts and ends.
 */
static struct {
    const mca_btl_base_module_t *btl;
    struct ibv_context *context;
    post_send_fn_t real;
} ports[MCA_BTL_TIMED_MAX_MODULES];

static mca_btl_base_module_recv_cb_fn_t real_on_control;

/* The arrival that this thread's openib is unpacking, if it is one of openib's own. */
static _Thread_local const openib_fragment_t *unpacking;

static bool has_device(void)
{
    return mca_btl_timed_has_device_file("/dev/infiniband/uverbs[0-9]*");
}

static void describe(mca_btl_base_module_t *btl, timed_route_t *route)
{
    const openib_module_t *module = (const openib_module_t *) btl;
    char port[sizeof(route->detail)];

    (void) snprintf(port, sizeof(port), "%.50s:%d", module->device->verbs_device->name,
                    module->port);
    opal_common_timed_route_set_rail(port, route);
}

/* Returns NULL if the context is not watched. */
static post_send_fn_t real_post_send(const struct ibv_context *context)
{
    for (int i = 0; i < MCA_BTL_TIMED_MAX_MODULES; i++) {
        if (context == ports[i].context) {
            return ports[i].real;
        }
    }
    return NULL;
}

static uint32_t key_of(const openib_fragment_t *fragment)
{
    if (OPENIB_SEND != fragment->type) {
        return mca_btl_timed_rdma_key(fragment->endpoint,
                                      mca_btl_timed_rdma_owner(fragment->rdma.callback),
                                      fragment->rdma.context, fragment->rdma.data);
    }
    /* btl_send always asks for a callback. An inline send has none, and no key. */
    return 0 != (fragment->base.des_flags & MCA_BTL_DES_SEND_ALWAYS_CALLBACK)
               ? mca_btl_timed_send_key(&fragment->base)
               : 0;
}

/* `flags` are 0, or TIMED_FLAG_FAILED to take it back. */
static void release(const mca_btl_timed_peer_t *peer, openib_fragment_t *fragment, uint16_t flags)
{
    mca_btl_timed_post_t *post = mca_btl_timed_thread()->post;
    const bool coalesced
        = OPENIB_SEND == fragment->type && !opal_list_is_empty(&fragment->send.coalesced);
    const uint32_t key = key_of(fragment);

    flags |= TIMED_FLAG_RELEASED | (coalesced ? TIMED_FLAG_COALESCED : 0);
    if (OPAL_LIKELY(TIMED_FLAG_RELEASED == flags && NULL != post && peer == post->peer
                    && key == post->fragment.record.fragment.key)) {
        timed_record_t *record = &post->fragment.record;
        record->flags &= ~TIMED_FLAG_DEFERRED;
        if (post->published) {
            mca_btl_timed_post_outcome(peer, key, flags, record->time_ns, record->time_ns);
        }
        return;
    }
    /* The last of several that are coalesced may be the very one that is being posted. */
    if (coalesced) {
        mca_btl_timed_post_publish_open(post);
    }
    const int64_t now_ns = opal_common_timed_route_now_ns(peer->route);
    mca_btl_timed_post_outcome(peer, key, flags, 0, now_ns);
    if (coalesced) {
        mca_btl_base_descriptor_t *carried;
        OPAL_LIST_FOREACH (carried, &fragment->send.coalesced, mca_btl_base_descriptor_t) {
            mca_btl_timed_post_outcome(peer, mca_btl_timed_send_key(carried), flags, 0, now_ns);
        }
    }
}

/* Returns NULL for openib's own traffic, which its other threads may post too. */
static openib_fragment_t *fragment_of(struct ibv_send_wr *request)
{
    if ((uintptr_t) request - offsetof(openib_fragment_t, request) != request->wr_id) {
        return NULL;
    }
    openib_fragment_t *fragment
        = (void *) ((char *) request - offsetof(openib_fragment_t, request));
    return OPENIB_GET_OR_ATOMIC <= fragment->type && fragment->type <= OPENIB_PUT ? fragment : NULL;
}

static int on_post_send(struct ibv_qp *qp, struct ibv_send_wr *request, struct ibv_send_wr **bad)
{
    openib_fragment_t *fragment = fragment_of(request);
    const mca_btl_timed_peer_t *peer
        = NULL == fragment ? NULL : mca_btl_timed_peer_find(fragment->endpoint);

    /* Once the device has it, another thread may complete the fragment and use it again. */
    if (NULL != peer) {
        release(peer, fragment, 0);
    }
    int rc = real_post_send(qp->context)(qp, request, bad);
    if (OPAL_UNLIKELY(0 != rc) && NULL != peer) {
        release(peer, fragment, TIMED_FLAG_FAILED);
    }
    return rc;
}

/* Coalesced fragments arrive inside one with openib's own tag. */
static void on_control(MCA_BTL_TIMED_RECV_PARAMS)
{
    const openib_fragment_t *outer = unpacking;

    unpacking = (const openib_fragment_t *) des;
    real_on_control(MCA_BTL_TIMED_RECV_ARGS);
    unpacking = outer;
}

/* Each of them has only a bare descriptor, which points into their carrier. */
static mca_btl_timed_origin_t origin_of(const mca_btl_timed_arrival_t *des)
{
    const openib_fragment_t *carrier = unpacking;

    if (NULL != carrier
        && (uintptr_t) des->des_segments->seg_addr.pval - (uintptr_t) carrier->segment.seg_addr.pval
               <= carrier->segment.seg_len) {
        return (mca_btl_timed_origin_t){carrier->endpoint, TIMED_FLAG_COALESCED};
    }
    return (mca_btl_timed_origin_t){.endpoint = ((const openib_fragment_t *) des)->endpoint};
}

static void attach(mca_btl_base_module_t *btl)
{
    struct ibv_context *context = ((openib_module_t *) btl)->device->context;
    mca_btl_active_message_callback_t *control
        = &mca_btl_base_active_message_trigger[MCA_BTL_TAG_IB];
    int free_port = 0;

    while (NULL != ports[free_port].btl) {
        free_port++;
    }
    ports[free_port].real
        = on_post_send == context->ops.post_send ? real_post_send(context) : context->ops.post_send;
    ports[free_port].context = context;
    ports[free_port].btl = btl;
    /* openib's connection thread posts too, and may be in our function as the job ends. */
    (void) opal_common_timed_stay_loaded();
    context->ops.post_send = on_post_send;
    if (on_control != control->cbfunc) {
        real_on_control = control->cbfunc;
        control->cbfunc = on_control;
    }
}

static void detach(mca_btl_base_module_t *btl)
{
    struct ibv_context *context = ((openib_module_t *) btl)->device->context;
    int others = 0;
    int sharing = 0;

    for (int i = 0; i < MCA_BTL_TIMED_MAX_MODULES; i++) {
        ports[i].btl = btl == ports[i].btl ? NULL : ports[i].btl;
        others += NULL != ports[i].btl;
        sharing += NULL != ports[i].btl && context == ports[i].context;
    }
    if (0 == sharing) {
        context->ops.post_send = real_post_send(context);
    }
    if (0 == others) {
        mca_btl_base_active_message_trigger[MCA_BTL_TAG_IB].cbfunc = real_on_control;
    }
}

const mca_btl_timed_transport_t mca_btl_timed_openib_transport = {
    .name = "openib",
    .has_device = has_device,
    .describe = describe,
    .attach = attach,
    .detach = detach,
    .origin_of = origin_of,
    .wire_flags = TIMED_FLAG_WIRE_POSTED | TIMED_FLAG_DEFERRED,
};

#endif
