/*
 * The ofi MTL's endpoint. libfabric's calls are inline, and go through tables that its objects
 * point to, so we give those objects tables of our own and never link the library. We learn of the
 * objects as they are made: from the MTL's call of fi_fabric(), then its domain, then the rest.
 * Since Open MPI 5.0.10 the ofi BTL may share that domain, so we look only during the MTL's init.
 */
#include "ompi_config.h"

#include "ompi/mca/hook/timed/hook_timed_compat.h"
#include "ompi/mca/hook/timed/pml/cm_fragments.h"
#include "ompi/mca/mtl/base/base.h"
#include "ompi/proc/proc.h"

#include <dlfcn.h>
#include <net/if.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_tagged.h>

typedef ompi_hook_timed_cm_fragment_t fragment_t;
typedef ompi_hook_timed_cm_peer_t peer_t;
typedef void (*function_t)(void);

/* A later libfabric's tables may be longer than those of our headers. */
#define MOST_TABLE_BYTES 512

#define TABLE(type)                                                                                \
    struct {                                                                                       \
        struct type *real;                                                                         \
        union {                                                                                    \
            struct type ours;                                                                      \
            char room[MOST_TABLE_BYTES];                                                           \
        };                                                                                         \
    }

/* Makes our table a copy of the real one. It is false if there is no room. */
#define COPY(table, from)                                                                          \
    ((table).real = (from), (table).real->size <= MOST_TABLE_BYTES                                 \
                                && ((table).ours = *(table).real,                                  \
                                    memcpy((table).room, (table).real, (table).real->size)))

static ompi_hook_timed_cm_state_t *const state = &ompi_hook_timed_cm_state;

static struct {
    mca_mtl_base_component_t *component; /* While we stand in for its init. */
    mca_mtl_base_component_init_fn_t real_init;
    int (*make_fabric)(struct fi_fabric_attr *, struct fid_fabric **, void *);
    opal_common_timed_redirect_t fabric_redirect;
    opal_common_timed_redirect_t thread_redirect;
    bool has_threads; /* The provider makes progress by itself. */

    struct fid_domain *domain;
    struct fid_ep *endpoint; /* NULL if it is a scalable one. */
    struct fid_cq *queue;    /* NULL unless its entries are tagged ones. */
    struct fid_av *addresses;
    TABLE(fi_ops_fabric) fabric_ops;
    TABLE(fi_ops_domain) domain_ops;
    TABLE(fi_ops_tagged) tagged;
    TABLE(fi_ops_msg) untagged;
    TABLE(fi_ops_cq) queue_ops;
    TABLE(fi_ops_av) address_ops;

    char provider[32]; /* "tcp;ofi_rxm" */
    char domain_name[TIMED_RAIL_BYTES];
    char nic_name[TIMED_RAIL_BYTES];
    size_t inject_bytes;
    bool has_rxm;

    timed_map_t peers; /* By address. */
    fragment_t spare;  /* For the one post at a time, if the pool is empty. */
    bool is_posting;
    bool wraps_addresses;
    bool wraps_endpoint;
} ofi;

/* The processes whose addresses this thread has yet to insert, in that order. */
static _Thread_local struct {
    ompi_proc_t **next;
    size_t count;
} adding;

/* The receive for an acknowledgement, which a synchronous send posts just before itself. */
static _Thread_local const void *ack_context;
static int acks_posted; /* Those of all threads, so that a plain send need not look. */

static int open_endpoint(struct fid_domain *domain, struct fi_info *info, struct fid_ep **endpoint,
                         void *context)
{
    const int rc = ofi.domain_ops.real->endpoint(domain, info, endpoint, context);

    ofi.endpoint = 0 == rc ? *endpoint : NULL;
    return rc;
}

static int open_queue(struct fid_domain *domain, struct fi_cq_attr *attr, struct fid_cq **queue,
                      void *context)
{
    const int rc = ofi.domain_ops.real->cq_open(domain, attr, queue, context);

    ofi.queue = 0 == rc && FI_CQ_FORMAT_TAGGED == attr->format ? *queue : NULL;
    return rc;
}

static int open_addresses(struct fid_domain *domain, struct fi_av_attr *attr,
                          struct fid_av **addresses, void *context)
{
    const int rc = ofi.domain_ops.real->av_open(domain, attr, addresses, context);

    ofi.addresses = 0 == rc ? *addresses : NULL;
    return rc;
}

static void copy_name(char *copy, size_t bytes, const char *name)
{
    (void) snprintf(copy, bytes, "%s", NULL == name ? "" : name);
}

static int open_domain(struct fid_fabric *fabric, struct fi_info *info, struct fid_domain **domain,
                       void *context)
{
    const struct fi_device_attr *nic = NULL == info->nic ? NULL : info->nic->device_attr;

    fabric->ops = ofi.fabric_ops.real;
    copy_name(ofi.provider, sizeof(ofi.provider), info->fabric_attr->prov_name);
    copy_name(ofi.domain_name, sizeof(ofi.domain_name), info->domain_attr->name);
    copy_name(ofi.nic_name, sizeof(ofi.nic_name), NULL == nic ? NULL : nic->name);
    ofi.inject_bytes = info->tx_attr->inject_size;
    ofi.has_rxm = FI_PROTO_RXM == info->ep_attr->protocol;

    const int rc = fi_domain(fabric, info, domain, context);
    if (0 == rc && COPY(ofi.domain_ops, (*domain)->ops)) {
        ofi.domain_ops.ours.endpoint = open_endpoint;
        ofi.domain_ops.ours.cq_open = open_queue;
        ofi.domain_ops.ours.av_open = open_addresses;
        ofi.domain = *domain;
        ofi.domain->ops = &ofi.domain_ops.ours;
    }
    return rc;
}

static int start_thread(pthread_t *thread, const pthread_attr_t *attr, void *(*run)(void *),
                        void *argument)
{
    ofi.has_threads = true;
    return pthread_create(thread, attr, run, argument);
}

static int open_fabric(struct fi_fabric_attr *attr, struct fid_fabric **fabric, void *context)
{
    opal_common_timed_redirect_undo(&ofi.fabric_redirect);
    ofi.thread_redirect = (opal_common_timed_redirect_t){.name = "pthread_create",
                                                         .replacement = (function_t) start_thread,
                                                         .caller = (function_t) ofi.make_fabric};
    ofi.has_threads = NULL != opal_common_timed_redirect(&ofi.thread_redirect);

    const int rc = ofi.make_fabric(attr, fabric, context);
    if (0 == rc && COPY(ofi.fabric_ops, (*fabric)->ops)) {
        ofi.fabric_ops.ours.domain = open_domain;
        (*fabric)->ops = &ofi.fabric_ops.ours;
    }
    return rc;
}

static mca_mtl_base_module_t *init_mtl(OMPI_HOOK_TIMED_MTL_INIT_PARAMETERS)
{
    ofi.component->mtl_init = ofi.real_init;
    ofi.component = NULL;
    (void) opal_common_timed_redirect(&ofi.fabric_redirect); /* Attaching says what follows. */
    mca_mtl_base_module_t *module = ofi.real_init(OMPI_HOOK_TIMED_MTL_INIT_ARGUMENTS);

    opal_common_timed_redirect_undo(&ofi.fabric_redirect);
    opal_common_timed_redirect_undo(&ofi.thread_redirect);
    /* An MTL that fails has closed its domain. */
    if (NULL != module && NULL != ofi.domain) {
        ofi.domain->ops = ofi.domain_ops.real;
    }
    return module;
}

static mca_mtl_base_component_t *find_component(void)
{
    mca_base_component_list_item_t *item;

    if (!mca_base_framework_is_open(&ompi_mtl_base_framework)) {
        return NULL;
    }
    OPAL_LIST_FOREACH (item, &ompi_mtl_base_framework.framework_components,
                       mca_base_component_list_item_t) {
        if (0 == strcmp("ofi", item->cli_component->mca_component_name)) {
            return (mca_mtl_base_component_t *) item->cli_component;
        }
    }
    return NULL;
}

void ompi_hook_timed_cm_ofi_open(void)
{
    mca_mtl_base_component_t *component = find_component();
    Dl_info place;
    void *library;

    if (NULL == component || 0 == dladdr(component, &place)
        || NULL == (library = dlopen(place.dli_fname, RTLD_LAZY | RTLD_NOLOAD))) {
        return;
    }
    /* fi_fabric() has had this one version since libfabric 1.5, which the MTL needs. */
    *(void **) &ofi.make_fabric = dlvsym(library, "fi_fabric", "FABRIC_1.1");
    /* Since 5.0.10 this calls it for the MTL, and may be in another library. */
    const function_t common = (function_t) dlsym(library, "opal_common_ofi_fi_fabric");
    dlclose(library);
    if (NULL != ofi.make_fabric) {
        ofi.fabric_redirect = (opal_common_timed_redirect_t){
            .name = "fi_fabric",
            .replacement = (function_t) open_fabric,
            .caller = NULL != common ? common : (function_t) component->mtl_init};
        ofi.component = component;
        ofi.real_init = component->mtl_init;
        component->mtl_init = init_mtl;
    }
}

static int insert_addresses(struct fid_av *av, const void *names, size_t count,
                            fi_addr_t *addresses, uint64_t flags, void *context)
{
    ompi_hook_timed_cm_enter();
    const int rc = ofi.address_ops.real->insert(av, names, count, addresses, flags, context);

    for (int i = 0; i < rc && (size_t) rc == count && NULL != addresses && adding.count > 0; i++) {
        const ompi_proc_t *proc = *adding.next++;
        peer_t *peer = ompi_hook_timed_cm_peer(opal_common_timed_rank_of(proc->super.proc_name),
                                               OPAL_PROC_ON_LOCAL_NODE(proc->super.proc_flags));
        adding.count--;
        if (NULL != peer && 0 == timed_map_put(&ofi.peers, addresses[i], peer)) {
            peer->address = addresses[i];
            peer->has_address = true;
        }
    }
    ompi_hook_timed_cm_leave();
    return rc;
}

static int remove_addresses(struct fid_av *av, fi_addr_t *addresses, size_t count, uint64_t flags)
{
    ompi_hook_timed_cm_enter();
    for (size_t i = 0; i < count; i++) {
        peer_t *peer = timed_map_take(&ofi.peers, addresses[i]);
        if (NULL != peer) {
            peer->has_address = false;
        }
    }
    const int rc = ofi.address_ops.real->remove(av, addresses, count, flags);
    ompi_hook_timed_cm_leave();
    return rc;
}

void ompi_hook_timed_cm_ofi_adding(struct ompi_proc_t **procs, size_t count)
{
    adding.next = procs;
    adding.count = count;
}

static bool provider_is(const char *const *names)
{
    const size_t length = strcspn(ofi.provider, ";");

    while (NULL != *names
           && (length != strlen(*names) || 0 != strncmp(ofi.provider, *names, length))) {
        names++;
    }
    return NULL != *names;
}

#define PROVIDER_IS(...) provider_is((const char *const[]){__VA_ARGS__, NULL})

int ompi_hook_timed_cm_ofi_interface(const peer_t *peer)
{
    timed_path_t path = {0};
    size_t lengths[] = {sizeof(path.here), sizeof(path.there)};

    if (!PROVIDER_IS("tcp", "net", "sockets", "udp")) {
        return 0;
    }
    if (peer->is_local) {
        return (int) if_nametoindex("lo");
    }
    if (!peer->has_address
        || 0 != fi_av_lookup(ofi.addresses, peer->address, &path.there, &lengths[1])) {
        return 0;
    }
    if (NULL == ofi.endpoint || 0 != fi_getname(&ofi.endpoint->fid, &path.here, &lengths[0])) {
        path.here.ss_family = AF_UNSPEC;
    }
    return timed_path_out(&path, -1);
}

/* A send. */
typedef struct {
    peer_t *peer;         /* NULL if it is passed through untimed. */
    fragment_t *fragment; /* NULL if it is brief, and then it has these: */
    ompi_hook_timed_offload_posting_t posted;
    size_t bytes;
} post_t;

static inline bool is_synchronous(void)
{
    return OPAL_UNLIKELY(0 != acks_posted) && NULL != ack_context;
}

/* Only a message that is small enough to inject is known not to wait for its receiver. */
static inline post_t begin(fi_addr_t address, const void *buffer, size_t bytes, timed_kind_t kind,
                           const uint64_t *tag, bool is_injected)
{
    const timed_class_t class_ = TIMED_KIND_MATCH == kind ? TIMED_CLASS_DATA : TIMED_CLASS_CONTROL;

    ompi_hook_timed_cm_enter();
    /* A provider may carry out one of its operations by calling another. */
    peer_t *peer = ofi.is_posting ? NULL : timed_map_get(&ofi.peers, address);

    if (OPAL_UNLIKELY(NULL == peer)) {
        return (post_t){0};
    }
    ofi.is_posting = true;
    if (TIMED_KIND_MATCH == kind && (bytes > ofi.inject_bytes || is_synchronous())) {
        kind = TIMED_KIND_OTHER;
    }
    if (is_injected && TIMED_KIND_MATCH == kind && !state->has_stamps) {
        return (post_t){peer, NULL, ompi_hook_timed_cm_begin_brief(peer), bytes};
    }
    fragment_t *fragment = ompi_hook_timed_cm_take(&ofi.spare);

    fragment->is_tagged = NULL != tag;
    fragment->tag = NULL == tag ? 0 : *tag;
    fragment->buffer_end = (uintptr_t) buffer + bytes;
    ompi_hook_timed_cm_begin(fragment, peer, kind, class_, bytes);
    ompi_hook_timed_cm_tcp_before(fragment);
    return (post_t){.peer = peer, .fragment = fragment};
}

static __attribute__((noinline)) void end_synchronous(const fragment_t *fragment, ssize_t rc)
{
    if (0 == rc) {
        ompi_hook_timed_cm_expect_ack(fragment, ack_context);
    }
    if (-FI_EAGAIN != rc) {
        ack_context = NULL;
        acks_posted--;
    }
}

/* `context` is NULL if no completion will be reported. */
static inline ssize_t end(const post_t *post, const void *context, ssize_t rc)
{
    fragment_t *fragment = post->fragment;

    if (OPAL_LIKELY(NULL != post->peer)) {
        ofi.is_posting = false;
    }
    if (NULL != fragment) {
        ompi_hook_timed_cm_tcp_after(fragment, 0 == rc);
        if (is_synchronous() && TIMED_CLASS_DATA == fragment->record.fragment.class_) {
            end_synchronous(fragment, rc);
        }
        if (OPAL_LIKELY(0 == rc)) {
            ompi_hook_timed_cm_accept(fragment, context);
        } else {
            ompi_hook_timed_cm_refuse(fragment);
        }
    } else if (OPAL_LIKELY(NULL != post->peer && 0 == rc)) {
        ompi_hook_timed_cm_end_brief(post->peer, TIMED_KIND_MATCH, post->bytes, post->posted);
    }
    ompi_hook_timed_cm_leave();
    return rc;
}

static OPAL_COMMON_TIMED_HOT ssize_t tsend(struct fid_ep *ep, const void *buffer, size_t bytes,
                                           void *desc, fi_addr_t to, uint64_t tag, void *context)
{
    const post_t post = begin(to, buffer, bytes, TIMED_KIND_MATCH, &tag, false);

    return end(&post, context, ofi.tagged.real->send(ep, buffer, bytes, desc, to, tag, context));
}

static OPAL_COMMON_TIMED_HOT ssize_t tsenddata(struct fid_ep *ep, const void *buffer, size_t bytes,
                                               void *desc, uint64_t data, fi_addr_t to,
                                               uint64_t tag, void *context)
{
    const post_t post = begin(to, buffer, bytes, TIMED_KIND_MATCH, &tag, false);

    return end(&post, context,
               ofi.tagged.real->senddata(ep, buffer, bytes, desc, data, to, tag, context));
}

static OPAL_COMMON_TIMED_HOT ssize_t tinject(struct fid_ep *ep, const void *buffer, size_t bytes,
                                             fi_addr_t to, uint64_t tag)
{
    const post_t post = begin(to, buffer, bytes, TIMED_KIND_MATCH, &tag, true);

    return end(&post, NULL, ofi.tagged.real->inject(ep, buffer, bytes, to, tag));
}

static OPAL_COMMON_TIMED_HOT ssize_t tinjectdata(struct fid_ep *ep, const void *buffer,
                                                 size_t bytes, uint64_t data, fi_addr_t to,
                                                 uint64_t tag)
{
    const post_t post = begin(to, buffer, bytes, TIMED_KIND_MATCH, &tag, true);

    return end(&post, NULL, ofi.tagged.real->injectdata(ep, buffer, bytes, data, to, tag));
}

/* The MTL acknowledges a synchronous send by an empty message that has no context. */
static ssize_t tsendmsg(struct fid_ep *ep, const struct fi_msg_tagged *message, uint64_t flags)
{
    const struct iovec piece = 1 == message->iov_count ? *message->msg_iov : (struct iovec){0};
    const bool is_ack = 0 == piece.iov_len && NULL == message->context;
    const post_t post = begin(message->addr, is_ack ? NULL : piece.iov_base, piece.iov_len,
                              is_ack ? TIMED_KIND_ACK : TIMED_KIND_MATCH, &message->tag, false);

    return end(&post, 0 != (flags & FI_COMPLETION) ? message->context : NULL,
               ofi.tagged.real->sendmsg(ep, message, flags));
}

/* By untagged messages, Open MPI 5 tells a peer the index of a communicator. */
static ssize_t send_untagged(struct fid_ep *ep, const void *buffer, size_t bytes, void *desc,
                             fi_addr_t to, void *context)
{
    const post_t post = begin(to, buffer, bytes, TIMED_KIND_CID, NULL, false);

    return end(&post, context, ofi.untagged.real->send(ep, buffer, bytes, desc, to, context));
}

static ssize_t senddata(struct fid_ep *ep, const void *buffer, size_t bytes, void *desc,
                        uint64_t data, fi_addr_t to, void *context)
{
    const post_t post = begin(to, buffer, bytes, TIMED_KIND_CID, NULL, false);

    return end(&post, context,
               ofi.untagged.real->senddata(ep, buffer, bytes, desc, data, to, context));
}

static ssize_t inject(struct fid_ep *ep, const void *buffer, size_t bytes, fi_addr_t to)
{
    const post_t post = begin(to, buffer, bytes, TIMED_KIND_CID, NULL, false);

    return end(&post, NULL, ofi.untagged.real->inject(ep, buffer, bytes, to));
}

static ssize_t injectdata(struct fid_ep *ep, const void *buffer, size_t bytes, uint64_t data,
                          fi_addr_t to)
{
    const post_t post = begin(to, buffer, bytes, TIMED_KIND_CID, NULL, false);

    return end(&post, NULL, ofi.untagged.real->injectdata(ep, buffer, bytes, data, to));
}

/* Posting a receive can make the provider write, too. Only an acknowledgement's ignores no bit. */
static ssize_t trecv(struct fid_ep *ep, void *buffer, size_t bytes, void *desc, fi_addr_t from,
                     uint64_t tag, uint64_t ignore, void *context)
{
    ompi_hook_timed_cm_enter();
    const ssize_t rc = ofi.tagged.real->recv(ep, buffer, bytes, desc, from, tag, ignore, context);

    if (OPAL_UNLIKELY(0 == ignore) && 0 == rc && 0 == bytes) {
        acks_posted += NULL == ack_context;
        ack_context = context;
    }
    ompi_hook_timed_cm_leave();
    return rc;
}

static ssize_t trecvmsg(struct fid_ep *ep, const struct fi_msg_tagged *message, uint64_t flags)
{
    ompi_hook_timed_cm_enter();
    const ssize_t rc = ofi.tagged.real->recvmsg(ep, message, flags);
    ompi_hook_timed_cm_leave();
    return rc;
}

static ssize_t recv_untagged(struct fid_ep *ep, void *buffer, size_t bytes, void *desc,
                             fi_addr_t from, void *context)
{
    ompi_hook_timed_cm_enter();
    const ssize_t rc = ofi.untagged.real->recv(ep, buffer, bytes, desc, from, context);
    ompi_hook_timed_cm_leave();
    return rc;
}

static int64_t poll_ns(void)
{
    const int64_t now_ns = ompi_hook_timed_cm_now_ns();

    atomic_store_explicit(&state->polled_ns, now_ns, memory_order_relaxed);
    return now_ns;
}

static OPAL_COMMON_TIMED_HOT ssize_t read_queue(struct fid_cq *queue, void *buffer, size_t most)
{
    const struct fi_cq_tagged_entry *entries = buffer;

    ompi_hook_timed_cm_enter();
    const ssize_t count = ofi.queue_ops.real->read(queue, buffer, most);
    const int64_t now_ns = count > 0 ? poll_ns() : 0;

    for (ssize_t i = 0; i < count; i++) {
        ompi_hook_timed_cm_complete(entries[i].op_context, false, now_ns);
    }
    ompi_hook_timed_cm_leave();
    /* A blocking send polls the queue itself, and never comes to the progress engine. */
    if (count <= 0) {
        const ompi_hook_timed_call_t *call = ompi_hook_timed_call_current();
        if (NULL != call && call->is_send) {
            ompi_hook_timed_call_progress();
        }
    }
    return count;
}

static ssize_t read_error(struct fid_cq *queue, struct fi_cq_err_entry *entry, uint64_t flags)
{
    ompi_hook_timed_cm_enter();
    const ssize_t count = ofi.queue_ops.real->readerr(queue, entry, flags);

    if (count > 0) {
        ompi_hook_timed_cm_complete(entry->op_context, true, poll_ns());
    }
    ompi_hook_timed_cm_leave();
    return count;
}

static bool can_wrap_endpoint(void)
{
    return NULL != ofi.endpoint && NULL != ofi.queue && NULL != ofi.addresses
           && NULL != ofi.endpoint->msg && COPY(ofi.tagged, ofi.endpoint->tagged)
           && COPY(ofi.untagged, ofi.endpoint->msg) && COPY(ofi.queue_ops, ofi.queue->ops)
           && ofi.addresses->ops->size <= MOST_TABLE_BYTES;
}

static void warn_once_for_job(const char *what, const char *why, const char *consequence)
{
    if (0 == OPAL_PROC_MY_NAME.vpid && ompi_hook_timed_pml_is_expected()) {
        opal_common_timed_warn("Cannot %s: %s. %s", what, why, consequence);
    }
}

bool ompi_hook_timed_cm_ofi_describe(void)
{
    /* Without the provider's name, we cannot tell what goes through a device that is open. */
    if (NULL == ofi.domain) {
        (void) snprintf(state->device.rail, sizeof(state->device.rail), TIMED_UNKNOWN_RAIL);
        state->device.flags = TIMED_ROUTE_NETWORK;
        return false;
    }
    if (!opal_common_timed_route_set_fabric(ofi.provider, ofi.domain_name, ofi.nic_name,
                                            &state->device)) {
        state->device.rail[0] = '\0';
    }
    state->has_shm = PROVIDER_IS("shm", "sm2", "efa", "psm2", "psm3", "opx");
    if (!PROVIDER_IS("tcp", "net") || !can_wrap_endpoint()) {
        return false;
    }
    const char *failure
        = ofi.has_threads
              ? "the provider writes them from a thread of its own"
              : ompi_hook_timed_cm_tcp_open((function_t) ofi.tagged.real->senddata, ofi.has_rxm);
    if (NULL != failure) {
        warn_once_for_job("have the kernel stamp libfabric's sockets", failure,
                          "Each wire_ns is when libfabric took the fragment.");
    }
    return NULL == failure;
}

static void wrap_endpoint(void)
{
    ofi.tagged.ours.send = tsend;
    ofi.tagged.ours.senddata = tsenddata;
    ofi.tagged.ours.inject = tinject;
    ofi.tagged.ours.injectdata = tinjectdata;
    ofi.tagged.ours.sendmsg = tsendmsg;
    ofi.tagged.ours.recv = trecv;
    ofi.tagged.ours.recvmsg = trecvmsg;
    ofi.untagged.ours.send = send_untagged;
    ofi.untagged.ours.senddata = senddata;
    ofi.untagged.ours.inject = inject;
    ofi.untagged.ours.injectdata = injectdata;
    ofi.untagged.ours.recv = recv_untagged;
    ofi.queue_ops.ours.read = read_queue;
    ofi.queue_ops.ours.readerr = read_error;
    ofi.endpoint->tagged = &ofi.tagged.ours;
    ofi.endpoint->msg = &ofi.untagged.ours;
    ofi.queue->ops = &ofi.queue_ops.ours;
}

/* Some providers choose their tables only when the endpoint is enabled, which it is by now. */
bool ompi_hook_timed_cm_ofi_attach(void)
{
    ofi.wraps_endpoint = can_wrap_endpoint();
    ofi.wraps_addresses = NULL != ofi.addresses && COPY(ofi.address_ops, ofi.addresses->ops);
    if (ofi.wraps_addresses) {
        ofi.address_ops.ours.insert = insert_addresses;
        ofi.address_ops.ours.remove = remove_addresses;
        ofi.addresses->ops = &ofi.address_ops.ours;
    }
    if (ofi.wraps_endpoint) {
        wrap_endpoint();
    } else {
        warn_once_for_job("observe libfabric's endpoint",
                          NULL == ofi.domain     ? "the MTL's call of fi_fabric() was not found"
                          : NULL == ofi.endpoint ? "it is a scalable one"
                                                 : "it is not as we know it",
                          "Sends are timed where the MTL takes them.");
    }
    return ofi.wraps_endpoint;
}

void ompi_hook_timed_cm_ofi_detach(void)
{
    ompi_hook_timed_cm_tcp_close();
    if (ofi.wraps_endpoint) {
        ofi.endpoint->tagged = ofi.tagged.real;
        ofi.endpoint->msg = ofi.untagged.real;
        ofi.queue->ops = ofi.queue_ops.real;
    }
    if (ofi.wraps_addresses) {
        ofi.addresses->ops = ofi.address_ops.real;
    }
    ofi.wraps_endpoint = ofi.wraps_addresses = false;
}

void ompi_hook_timed_cm_ofi_close(void)
{
    /* An MTL that was never tried may have been unloaded. */
    if (NULL != ofi.component && find_component() == ofi.component) {
        ofi.component->mtl_init = ofi.real_init;
    }
    timed_map_clear(&ofi.peers, NULL);
    memset(&ofi, 0, sizeof(ofi));
    acks_posted = 0;
}
