#include "ompi_config.h"

#include "ompi/mca/hook/timed/hook_timed_wait.h"

#include "ompi/mca/hook/timed/hook_timed_watch.h"
#include "ompi/mca/topo/topo.h"
#include "ompi/runtime/mpiruntime.h"

#include <sys/param.h>

enum {
    NEEDS_BYTES = TIMED_WAIT_BYTES / 2,
    POSTED_BYTES = TIMED_WAIT_BYTES / 8,
    KEPT_REQUESTS = 64,
    /* A look goes through this many members at most, and so takes a few milliseconds. */
    MAX_MEMBERS = 1 << 19,
    /* Looks into one call take no more than this share of it. */
    LOOK_SHARE = 100,
};

typedef ompi_hook_timed_comm_t comm_t;
typedef ompi_hook_timed_collective_t collective_t;

/* Guards all below, and the page's wait. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static _Atomic int64_t due_ns;
static int64_t listing_due_ns;
static uint64_t shown_traffic;
static timed_facts_t shown;

/* The list that is being made. */
static struct {
    timed_facts_t facts;
    comm_t *comms;
    const comm_t *comm; /* That of the facts that come next. */
    timed_fact_t run;   /* A fact that the next may extend. */
    struct {
        const comm_t *comm;
        int tag;
    } wildcard; /* The latest. */
    uint32_t posted[TIMED_POSTED_SLOTS];
    int32_t members_left;
} list;

/* The latest requests of collectives. */
static struct {
    const ompi_request_t *request;
    uint32_t comm; /* 0 if it is of none that was counted. */
    uint32_t number;
    collective_t collective;
} requests[KEPT_REQUESTS];
static unsigned request_count;

/* Relaxed, as no other word depends on it. */
static void show_count(const comm_t *comm, uint32_t count)
{
    atomic_store_explicit(
        &opal_common_timed.ring.page->collectives[comm->index % TIMED_COUNTED_COMMS],
        comm->id | (uint64_t) count << 32, memory_order_relaxed);
}

void ompi_hook_timed_wait_add_comm(const comm_t *comm)
{
    show_count(comm, 0);
}

bool ompi_hook_timed_wait_is_counted(timed_call_id_t id)
{
    switch (id) {
    case TIMED_CALL_COMM_CREATE_GROUP:
    case TIMED_CALL_COMM_SET_INFO:
    case TIMED_CALL_COMM_FREE:
        return false;
    case TIMED_CALL_WIN_CREATE:
    case TIMED_CALL_WIN_ALLOCATE:
    case TIMED_CALL_WIN_ALLOCATE_SHARED:
    case TIMED_CALL_WIN_CREATE_DYNAMIC:
    case TIMED_CALL_FILE_OPEN:
        return true;
    default:
        return 0
               != ((1U << TIMED_ROLE_COLLECTIVE | 1U << TIMED_ROLE_COLLECTIVE_START
                    | 1U << TIMED_ROLE_COMMUNICATOR)
                       >> timed_call_role(id)
                   & 1);
    }
}

/* Relaxed: one thread at a time calls a communicator's collectives, and another may only look. */
static uint32_t count_of(const comm_t *comm)
{
    return atomic_load_explicit(&comm->collective_count, memory_order_relaxed);
}

static collective_t collective_of(const comm_t *comm, uint32_t number)
{
    return atomic_load_explicit(&comm->collectives[number % OMPI_HOOK_TIMED_KEPT_COLLECTIVES],
                                memory_order_relaxed);
}

/* A collective is its root plus one, whether it has bytes << 32, and its call << 33. */
static timed_call_id_t call_of(collective_t collective)
{
    return (timed_call_id_t) (collective >> 33);
}

static bool is_counted(const comm_t *comm)
{
    return NULL != comm && !atomic_load_explicit(&comm->has_lost_count, memory_order_relaxed);
}

void ompi_hook_timed_wait_lose_count(comm_t *comm)
{
    if (is_counted(comm)) {
        atomic_store_explicit(&comm->has_lost_count, true, memory_order_relaxed);
        atomic_store_explicit(&comm->collective_count, 0, memory_order_relaxed);
        atomic_store_explicit(
            &opal_common_timed.ring.page->collectives[comm->index % TIMED_COUNTED_COMMS], 0,
            memory_order_relaxed);
    }
}

void ompi_hook_timed_wait_count(const ompi_hook_timed_call_t *call)
{
    const timed_record_t *record = &call->record;
    comm_t *comm = call->comm;

    if (is_counted(comm)) {
        const uint32_t number = count_of(comm) + 1;
        atomic_store_explicit(&comm->collectives[number % OMPI_HOOK_TIMED_KEPT_COLLECTIVES],
                              (uint32_t) (record->peer + 1)
                                  | (collective_t) (0 != record->call.bytes) << 32
                                  | (collective_t) record->call.call << 33,
                              memory_order_relaxed);
        atomic_store_explicit(&comm->collective_count, number, memory_order_relaxed);
        show_count(comm, number);
    }
}

void ompi_hook_timed_wait_note_request(const ompi_request_t *request,
                                       const ompi_hook_timed_call_t *call)
{
    const comm_t *comm = NULL != call && is_counted(call->comm) ? call->comm : NULL;

    if (opal_common_timed.threaded) {
        pthread_mutex_lock(&lock);
    }
    __typeof__(*requests) *entry = &requests[request_count++ % KEPT_REQUESTS];
    entry->request = request;
    entry->comm = NULL == comm ? 0 : comm->id;
    if (NULL != comm) {
        entry->number = count_of(comm);
        entry->collective = collective_of(comm, entry->number);
    }
    if (opal_common_timed.threaded) {
        pthread_mutex_unlock(&lock);
    }
}

static void end_run(void)
{
    if (TIMED_FACT_END != list.run.kind) {
        timed_facts_put(&list.facts, &list.run);
        list.run.kind = TIMED_FACT_END;
    }
}

static void put(timed_fact_t fact)
{
    end_run();
    list.run = fact;
}

static void put_mark(timed_fact_kind_t kind)
{
    put((timed_fact_t){.kind = kind});
}

/* What comes next may fill the list up to here, whatever had no room before. */
static void begin_part(size_t limit)
{
    end_run();
    list.facts.limit = limit;
    list.facts.is_full = false;
    list.comm = NULL;
}

static void put_comm(const comm_t *comm)
{
    if (comm != list.comm) {
        put((timed_fact_t){.kind = TIMED_FACT_COMM, .value = comm->id});
        list.comm = comm;
    }
}

static comm_t *find_comm(uint32_t id)
{
    comm_t *comm = list.comms;

    while (NULL != comm && id != comm->id) {
        comm = LIST_NEXT(comm, in_all);
    }
    return comm;
}

/* The members in the order of their world ranks, which makes the longest runs. */
static ompi_hook_timed_member_t member_at(const comm_t *comm, int32_t place)
{
    return NULL != comm->by_world ? comm->by_world[place]
                                  : (ompi_hook_timed_member_t){comm->first_world + place, place};
}

/* Returns false for a process that is no part of the run. */
static bool put_member(int32_t world)
{
    timed_fact_t *run = &list.run;
    const uint32_t step = (uint32_t) world - run->members.first;

    if (world < 0) {
        return false;
    }
    if (TIMED_FACT_MEMBERS != run->kind
        || (0 != run->members.more && step != (run->members.more + 1) * run->members.stride)) {
        put((timed_fact_t){.kind = TIMED_FACT_MEMBERS, .members.first = (uint32_t) world});
    } else if (0 == run->members.more++) {
        run->members.stride = step;
    }
    return true;
}

static void put_members(const comm_t *comm)
{
    bool all = true;

    if (NULL == comm->by_world && comm->first_world >= 0 && comm->size > 0) {
        put((timed_fact_t){.kind = TIMED_FACT_MEMBERS,
                           .members
                           = {(uint32_t) comm->first_world, (uint32_t) comm->size - 1, 1}});
    } else {
        for (int32_t place = 0; place < comm->size && !list.facts.is_full; place++) {
            all &= put_member(member_at(comm, place).world);
        }
    }
    put_mark(all ? TIMED_FACT_ALL_MEMBERS : TIMED_FACT_END);
}

static bool put_ranks(const comm_t *comm, const int *ranks, int count)
{
    bool all = true;

    for (int i = 0; i < count; i++) {
        all &= MPI_PROC_NULL == ranks[i] || put_member(ompi_hook_timed_world_rank(comm, ranks[i]));
    }
    return all;
}

static void put_neighbours(const comm_t *comm)
{
    const mca_topo_base_module_t *topo = comm->comm->c_topo;
    bool all = true;

    if (OMPI_COMM_IS_CART(comm->comm)) {
        for (int dimension = 0; dimension < topo->mtc.cart->ndims; dimension++) {
            int ends[2];
            all &= OMPI_SUCCESS
                       == topo->topo.cart.cart_shift(comm->comm, dimension, 1, &ends[0], &ends[1])
                   && put_ranks(comm, ends, 2);
        }
    } else if (OMPI_COMM_IS_GRAPH(comm->comm)) {
        const int rank = ompi_comm_rank(comm->comm);
        const int first = 0 == rank ? 0 : topo->mtc.graph->index[rank - 1];
        all = put_ranks(comm, topo->mtc.graph->edges + first, topo->mtc.graph->index[rank] - first);
    } else if (OMPI_COMM_IS_DIST_GRAPH(comm->comm)) {
        all = put_ranks(comm, topo->mtc.dist_graph->in, topo->mtc.dist_graph->indegree);
        all &= put_ranks(comm, topo->mtc.dist_graph->out, topo->mtc.dist_graph->outdegree);
    }
    put_mark(all ? TIMED_FACT_ALL_MEMBERS : TIMED_FACT_END);
}

#define BOTH(ID) TIMED_CALL_##ID : case TIMED_CALL_I##ID

/* Whom a collective needs whichever algorithm it has, as its result depends on them. */
static uint32_t needs_of(const comm_t *comm, collective_t collective)
{
    const timed_call_id_t id = call_of(collective);
    const bool has_bytes = 0 != (collective >> 32 & 1);
    const bool is_root = (uint32_t) collective == (uint32_t) opal_common_timed.ring.page->rank + 1;

    if (OMPI_COMM_IS_INTER(comm->comm)) {
        return TIMED_NEEDS_MORE
               | (TIMED_CALL_BARRIER == id || TIMED_CALL_IBARRIER == id ? TIMED_NEEDS_ALL : 0);
    }
    switch (id) {
    case BOTH(BARRIER):
    case TIMED_CALL_COMM_DUP:
    case TIMED_CALL_COMM_DUP_WITH_INFO:
    case TIMED_CALL_COMM_SPLIT:
    case TIMED_CALL_COMM_SPLIT_TYPE:
        return TIMED_NEEDS_ALL;
    case BOTH(ALLGATHER):
    case BOTH(ALLREDUCE):
    case BOTH(ALLTOALL):
    case BOTH(REDUCE_SCATTER_BLOCK):
        return has_bytes ? TIMED_NEEDS_ALL : 0;
    case BOTH(GATHER):
    case BOTH(REDUCE):
        return has_bytes && is_root ? TIMED_NEEDS_ALL : 0;
    case BOTH(BCAST):
    case BOTH(SCATTER):
    case BOTH(SCATTERV):
        return has_bytes && !is_root ? TIMED_NEEDS_ROOT : 0;
    case TIMED_CALL_INTERCOMM_CREATE:
    case TIMED_CALL_COMM_SPAWN:
    case TIMED_CALL_COMM_SPAWN_MULTIPLE:
    case TIMED_CALL_COMM_CONNECT:
    case TIMED_CALL_COMM_ACCEPT:
    case TIMED_CALL_COMM_DISCONNECT:
    case TIMED_CALL_FILE_OPEN:
        return TIMED_NEEDS_MORE;
    default:
        return 0;
    }
}

/* The two groups of an intercommunicator name its root differently. */
static timed_fact_t fact_of(timed_fact_kind_t kind, const comm_t *comm, uint32_t number,
                            collective_t collective)
{
    return (timed_fact_t){.kind = kind,
                          .collective
                          = {number, call_of(collective),
                             OMPI_COMM_IS_INTER(comm->comm) ? 0 : (uint32_t) collective}};
}

static void need_collective(const comm_t *comm, uint32_t number, collective_t collective)
{
    timed_fact_t fact = fact_of(TIMED_FACT_COLLECTIVE, comm, number, collective);
    const timed_call_id_t id = call_of(collective);

    fact.collective.flags = needs_of(comm, collective);
    put_comm(comm);
    put(fact);
    if (TIMED_CALL_NEIGHBOR_ALLGATHER <= id && id <= TIMED_CALL_INEIGHBOR_ALLTOALLW) {
        put_neighbours(comm);
    } else {
        put_members(comm);
    }
}

static void need_other(void)
{
    if (TIMED_FACT_OTHER != list.run.kind) {
        put_mark(TIMED_FACT_OTHER);
    }
}

static void need_message(timed_fact_kind_t kind, const comm_t *comm, int32_t peer, int tag)
{
    timed_fact_t *run = &list.run;

    if (NULL == comm || tag < MPI_ANY_TAG || peer < TIMED_NO_RANK) {
        need_other();
        return;
    }
    if (TIMED_NO_RANK == peer) {
        if (comm == list.wildcard.comm && tag == list.wildcard.tag) {
            return;
        }
        list.wildcard.comm = comm;
        list.wildcard.tag = tag;
    }
    put_comm(comm);
    const timed_fact_t fact = {.kind = kind, .message = {(uint32_t) peer + 1, (uint32_t) tag + 1}};
    const uint32_t step = fact.message.peer - run->message.peer;

    if (kind == run->kind && fact.message.tag == run->message.tag
        && step <= run->message.more + 1) {
        run->message.more = MAX(run->message.more, step);
    } else {
        put(fact);
    }
    if (TIMED_NO_RANK == peer) {
        put_members(comm);
    }
}

static void need_collective_request(const ompi_request_t *request)
{
    for (unsigned back = 1; back <= KEPT_REQUESTS; back++) {
        const __typeof__(*requests) *entry = &requests[(request_count - back) % KEPT_REQUESTS];
        if (request == entry->request) {
            const comm_t *comm = find_comm(entry->comm);
            if (NULL == comm) {
                break;
            }
            need_collective(comm, entry->number, entry->collective);
            return;
        }
    }
    need_other();
}

static void need_request(const ompi_request_t *request)
{
    if (OMPI_REQUEST_COLL == request->req_type && !request->req_persistent) {
        need_collective_request(request);
        return;
    }
    const ompi_hook_timed_envelope_t envelope = OMPI_REQUEST_PML != request->req_type
                                                    ? (ompi_hook_timed_envelope_t){0}
                                                    : ompi_hook_timed_pml.envelope_of(request);
    const comm_t *comm = NULL == envelope.comm ? NULL : ompi_hook_timed_comm_of(envelope.comm);
    const ompi_hook_timed_purpose_t purpose = NULL == comm ? 0 : ompi_hook_timed_purpose(request);

    if (0 == purpose) {
        need_other();
        return;
    }
    const int32_t peer = ompi_hook_timed_world_rank(comm, envelope.peer);
    if (OMPI_HOOK_TIMED_RECEIVES == purpose) {
        uint32_t *posted = &list.posted[timed_posted_slot(comm->id, peer, envelope.tag)];
        need_message(TIMED_FACT_RECEIVE, comm, peer, envelope.tag);
        *posted -= 0 != *posted;
    } else {
        need_message(OMPI_HOOK_TIMED_SENDS == purpose ? TIMED_FACT_SEND : TIMED_FACT_MATCHED, comm,
                     peer, envelope.tag);
    }
}

/* Returns TIMED_WAIT_IS_ANY or 0. */
static unsigned need_requests(const ompi_hook_timed_call_t *call)
{
    const timed_call_id_t id = call->record.call.call;
    const bool any = TIMED_CALL_WAITANY == id || TIMED_CALL_WAITSOME == id
                     || TIMED_CALL_TESTANY == id || TIMED_CALL_TESTSOME == id;

    for (size_t i = 0; i < call->request_count && !list.facts.is_full; i++) {
        const ompi_request_t *request = call->requests[i];
        if (NULL == request || OMPI_REQUEST_INACTIVE == request->req_state) {
            continue;
        }
        if (!REQUEST_COMPLETE(request)) {
            need_request(request);
        } else if (any) {
            need_other(); /* The call is about to return. */
        }
    }
    return any ? TIMED_WAIT_IS_ANY : 0;
}

static unsigned need_all(const ompi_hook_timed_call_t *call)
{
    const timed_record_t *record = &call->record;
    const timed_call_id_t id = record->call.call;
    const comm_t *comm = find_comm(record->call.comm);

    if (TIMED_CALL_WAIT <= id && id <= TIMED_CALL_TESTSOME) {
        return need_requests(call);
    }
    if (TIMED_ROLE_SEND == timed_call_role(id)) {
        need_message(TIMED_FACT_SEND, comm, record->peer, record->call.tag);
    } else if (TIMED_CALL_MRECV == id) {
        need_message(TIMED_FACT_MATCHED, comm, record->peer, record->call.tag);
    } else if (TIMED_CALL_RECV == id || (TIMED_CALL_PROBE <= id && id <= TIMED_CALL_IMPROBE)) {
        need_message(TIMED_FACT_RECEIVE, comm, record->peer, record->call.tag);
    } else if (NULL != comm
               && TIMED_CALL_FINALIZE == id
               /* Until then it runs the program's callbacks, which may still communicate. */
               && OMPI_MPI_STATE_FINALIZE_PAST_COMM_SELF_DESTRUCT <= ompi_mpi_state) {
        put_comm(comm);
        put_mark(TIMED_FACT_FINALIZE);
        put_members(comm);
    } else if (is_counted(comm) && TIMED_ROLE_COLLECTIVE_START != timed_call_role(id)
               && id == call_of(collective_of(comm, count_of(comm)))) {
        need_collective(comm, count_of(comm), collective_of(comm, count_of(comm)));
    } else {
        need_other();
    }
    return 0;
}

static void put_pair(timed_fact_t *fact, int32_t world)
{
    timed_fact_t *run = &list.run;

    fact->pairs.sent &= UINT16_MAX;
    fact->pairs.taken &= UINT16_MAX;
    fact->pairs.first = run->pairs.first;
    fact->pairs.more = run->pairs.more;
    if (TIMED_FACT_PAIRS == run->kind && (uint32_t) world == run->pairs.first + run->pairs.more + 1
        && 0 == memcmp(&fact->pairs, &run->pairs, sizeof(run->pairs))) {
        run->pairs.more++;
    } else {
        fact->pairs.first = (uint32_t) world;
        fact->pairs.more = 0;
        put(*fact);
    }
}

static void put_state(comm_t *comm)
{
    const uint32_t count = count_of(comm);
    int32_t place = 0;

    put_comm(comm);
    for (uint32_t back = 0; back < MIN(MAX(count, 1), OMPI_HOOK_TIMED_KEPT_COLLECTIVES); back++) {
        put(fact_of(TIMED_FACT_ENTERED, comm, count - back, collective_of(comm, count - back)));
    }
    list.run.collective.flags = is_counted(comm) ? 0 : TIMED_COUNT_IS_LOST;
    for (; place < comm->size && !list.facts.is_full && list.members_left-- > 0; place++) {
        const ompi_hook_timed_member_t member = member_at(comm, place);
        timed_fact_t fact = {.kind = TIMED_FACT_PAIRS};

        if (!ompi_hook_timed_pml.count_pair(comm, member.rank, &fact, &list.members_left)) {
            break;
        }
        if (member.world >= 0 && 0 != (fact.pairs.sent | fact.pairs.taken | fact.pairs.held)) {
            put_pair(&fact, member.world);
        }
    }
    put_mark(place == comm->size ? TIMED_FACT_ALL_PAIRS : TIMED_FACT_END);
}

static void put_posted(void)
{
    for (uint32_t slot = 0; slot < TIMED_POSTED_SLOTS; slot++) {
        if (0 != list.posted[slot]) {
            put((timed_fact_t){.kind = TIMED_FACT_POSTED, .value = slot});
        }
    }
    put_mark(TIMED_FACT_ALL_POSTED);
}

/* Returns the flags that the needs add. */
static unsigned list_facts(const ompi_hook_timed_call_t *call, unsigned flags)
{
    memset(&list, 0, sizeof(list));
    list.members_left = MAX_MEMBERS;
    list.comms = ompi_hook_timed_comm_lock();
    OMPI_HOOK_TIMED_OFFLOAD_CALL(copy_posted, list.posted);

    begin_part(NEEDS_BYTES);
    unsigned added = 0 != (flags & OMPI_HOOK_TIMED_WAIT_IS_OPAQUE) ? 0 : need_all(call);
    if (flags >= OMPI_HOOK_TIMED_WAIT_IS_OPAQUE) {
        need_other();
        added = TIMED_WAIT_IS_ANY;
    }
    put_mark(TIMED_FACT_ALL_NEEDS);
    if (!ompi_hook_timed_pml_is_direct) {
        end_run();
        begin_part(list.facts.used + POSTED_BYTES);
        put_posted();
    }

    /* Others are most likely to await this rank on its own communicator, or on the world. */
    comm_t *own = find_comm(call->record.call.comm);
    comm_t *world = ompi_hook_timed_comm_at(0);
    begin_part(TIMED_WAIT_BYTES);
    if (NULL != own) {
        put_state(own);
    }
    if (NULL != world && own != world) {
        put_state(world);
    }
    for (comm_t *comm = list.comms; NULL != comm && !list.facts.is_full;
         comm = LIST_NEXT(comm, in_all)) {
        if (own != comm && world != comm) {
            put_state(comm);
        }
    }
    end_run();
    ompi_hook_timed_comm_unlock();
    return added;
}

#define TOTAL(field) atomic_load_explicit(&totals->field, memory_order_relaxed)

/* A sum that changes whenever something moves. */
static uint64_t traffic_of(const timed_status_page_t *page, unsigned *flags)
{
    uint64_t sum = 0;

    for (uint32_t i = 0; i < atomic_load_explicit(&page->route_count, memory_order_acquire); i++) {
        const timed_route_totals_t *totals = &page->routes[i].totals;
        sum += TOTAL(sent_fragments[0]) + TOTAL(sent_fragments[1]) + TOTAL(received_fragments[0])
               + TOTAL(received_fragments[1]) + TOTAL(completed) + TOTAL(stream_left);
        if (0 != TOTAL(transfers) || 0 != TOTAL(occupied_sockets)) {
            *flags |= TIMED_WAIT_IS_SENDING;
        }
    }
    return sum;
}

static void look(const ompi_hook_timed_call_t *call, int64_t since_ns, int64_t now_ns,
                 unsigned flags)
{
    timed_status_page_t *page = opal_common_timed.ring.page;
    timed_wait_t *wait = &page->wait;
    const bool is_new = since_ns != atomic_load_explicit(&wait->since_ns, memory_order_relaxed);
    const uint64_t traffic = traffic_of(page, &flags);

    if (is_new || now_ns >= listing_due_ns) {
        flags |= list_facts(call, flags);
        listing_due_ns = now_ns + LOOK_SHARE * (opal_common_timed_now_ns() - now_ns);
    } else {
        flags |= timed_wait_flags(wait) & TIMED_WAIT_IS_ANY;
    }
    flags |= opal_common_timed.threaded ? TIMED_WAIT_IS_THREADED : 0;
    const uint32_t what = call->record.call.call | (flags & UINT8_MAX) << 8
                          | (uint32_t) call->record.call.site << 16;

    if (is_new || what != atomic_load_explicit(&wait->what, memory_order_relaxed)
        || traffic != shown_traffic
        || 0 != memcmp(shown.bytes, list.facts.bytes, sizeof(shown.bytes))) {
        shown = list.facts;
        shown_traffic = traffic;
        timed_wait_write(wait, what, since_ns, now_ns, &shown);
    } else if (now_ns - atomic_load_explicit(&wait->looked_ns, memory_order_relaxed)
               >= (0 != (flags & TIMED_WAIT_POLLS) ? 2 * TIMED_WAIT_LOOK_NS
                                                   : (now_ns - since_ns) / TIMED_WAIT_LAG_SHARE)) {
        /* Each change is one more page in a recording, so a long wait makes few. But nothing
         * else shows that the program has left a loop of tests. */
        atomic_store_explicit(&wait->looked_ns, now_ns, memory_order_relaxed);
    }
}

__attribute__((noinline)) void ompi_hook_timed_wait_show(const ompi_hook_timed_call_t *call,
                                                         int64_t since_ns, int64_t now_ns,
                                                         unsigned flags)
{
    /* Once MPI_Finalize has deleted the world, it frees other communicators without telling us. */
    if (OMPI_MPI_STATE_FINALIZE_STARTED <= ompi_mpi_state && NULL == ompi_hook_timed_comm_at(0)) {
        return;
    }
    if (now_ns >= atomic_load_explicit(&due_ns, memory_order_relaxed)
        && 0 == pthread_mutex_trylock(&lock)) {
        atomic_store_explicit(&due_ns, now_ns + TIMED_WAIT_LOOK_NS, memory_order_relaxed);
        look(call, since_ns, now_ns, flags);
        pthread_mutex_unlock(&lock);
    }
}

__attribute__((noinline)) void ompi_hook_timed_wait_withdraw(int64_t since_ns)
{
    timed_wait_t *wait = &opal_common_timed.ring.page->wait;

    pthread_mutex_lock(&lock);
    if (since_ns == atomic_load_explicit(&wait->since_ns, memory_order_relaxed)) {
        timed_wait_write(wait, 0, 0, 0, &shown);
    }
    pthread_mutex_unlock(&lock);
}

void ompi_hook_timed_wait_open(void)
{
    memset(requests, 0, sizeof(requests));
    timed_wait_write(&opal_common_timed.ring.page->wait, 0, 0, 0, &(timed_facts_t){0});
}
