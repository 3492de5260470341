/*
 * Turns each rank's needs into edges. Those that many ranks share, such as one collective's
 * members, are a node of their own, so the graph grows with the ranks and not with their square.
 */
#include "court.h"

#include "opal/timed/call_names.h"

/* Where counts cannot show that nothing is under way, nothing must have moved for this long. */
#define QUIET_NS (TIMED_STUCK_NS / 2)

/* The members, and the peers, that are looked at: in all, and more for each rank; and of each
 * rank's peers at least. */
enum {
    STEPS = 1 << 18,
    STEPS_A_RANK = 128,
    OWN_STEPS = 32,
};

typedef enum {
    ANY_SENDER,
    ANY_MEMBER,
    ALL_ABSENT,
    ANY_ABSENT,
    ALL_UNFINALIZED,
    ANY_ELSEWHERE,
} group_kind_t;

typedef struct {
    uint32_t node;
    bool is_empty; /* Nobody is known to be awaited. */
    bool differs;  /* The members have entered different collectives. */
    doubt_t doubt;
    timed_ranks_t awaited;
    timed_ranks_t unseen;
} group_t;

typedef struct {
    uint32_t comm;
    uint32_t node;
} membership_t;

typedef struct {
    court_t *court;
    timed_map_t groups;
    int64_t member_steps;
    int64_t peer_steps;
    membership_t *memberships; /* Sorted. They are listed when first needed. */
    size_t membership_count;
    /* For the rank at hand. */
    party_t *party;
    int64_t own_steps;
    union_t awaited;
    union_t unseen[2];
} linker_t;

static bool step(linker_t *linker)
{
    return linker->member_steps-- > 0;
}

static bool is_restless(const party_t *party)
{
    return party->waiter->quiet_ns < QUIET_NS || 0 != (party->flags & TIMED_WAIT_IS_SENDING);
}

static void doubt(party_t *party, doubt_t why)
{
    party->doubt = MAX(party->doubt, why);
}

/* Where one need is enough, a need that is not known to wait can release. */
static void await(linker_t *linker, uint32_t from, uint32_t to, unsigned uses)
{
    graph_t *graph = &linker->court->graph;

    timed_graph_add_edge(graph, from, to, uses);
    if (!graph->out_of_memory && graph->nodes[from].awaits_any) {
        timed_graph_add_edge(graph, from, linker->court->free_node, (PROVES | SUGGESTS) & ~uses);
    }
}

static void need_node(linker_t *linker, uint32_t node, unsigned uses)
{
    await(linker, node_of(linker->court, linker->party), node, uses & linker->party->uses);
}

static void need_nobody(linker_t *linker)
{
    need_node(linker, linker->court->free_node, 0);
}

static void need_rank(linker_t *linker, uint32_t rank, unsigned uses)
{
    const party_t *other = party_of(linker->court, rank);

    timed_union_add_rank(&linker->awaited, (int32_t) rank);
    if (NULL == other) {
        timed_union_add_rank(&linker->unseen[0 == (uses & ACCUSES)], (int32_t) rank);
        need_nobody(linker);
    } else {
        need_node(linker, node_of(linker->court, other), uses);
    }
}

static void need_group(linker_t *linker, const group_t *group, unsigned uses)
{
    timed_union_add(&linker->awaited, &group->awaited);
    timed_union_add(&linker->unseen[1], &group->unseen);
    doubt(linker->party, group->doubt);
    need_node(linker, group->node, uses);
}

/* Returns whether it is new. Without memory it is one that awaits nobody. */
static bool find_group(linker_t *linker, uint64_t key, bool awaits_any, group_t **group)
{
    static group_t none;

    *group = timed_map_get(&linker->groups, key);
    if (NULL != *group) {
        return false;
    }
    *group = calloc(1, sizeof(**group));
    if (NULL == *group || 0 != timed_map_put(&linker->groups, key, *group)) {
        linker->court->out_of_memory = true;
        free(*group);
        *group = &none;
        return false;
    }
    (*group)->node = timed_graph_add_node(&linker->court->graph, awaits_any);
    return true;
}

static uint64_t key_of(group_kind_t kind, const need_t *need)
{
    const uint32_t head[]
        = {kind, need->comm, need->has_all_members,
           ALL_ABSENT == kind || ANY_ABSENT == kind ? need->fact->collective.number : 0};
    uint64_t key = timed_hash_bytes(0, head, sizeof(head));

    for (size_t i = 1; i <= need->member_facts; i++) {
        key = timed_hash_bytes(key, &need->fact[i].members, sizeof(need->fact->members));
    }
    return key;
}

static bool has_entered(uint32_t count, uint32_t number)
{
    return count - number <= INT32_MAX;
}

/* The uses of a group's edge to a member. It is 0 if the member is not awaited. */
static unsigned uses_for(group_kind_t kind, const need_t *need, const party_t *member,
                         group_t *group)
{
    uint32_t count;

    switch (kind) {
    case ANY_SENDER: {
        const comm_facts_t *facts = timed_facts_of(member, need->comm);
        if (member->waiter->shows && (NULL == facts || !facts->has_all_pairs)) {
            group->doubt = DOUBT_ROOM;
            return UNPROVEN;
        }
        return CERTAIN;
    }
    case ANY_MEMBER:
        if (member->waiter->shows && is_restless(member)) {
            group->doubt = DOUBT_BYTES;
            return GUESSES;
        }
        return PROVES;
    case ALL_UNFINALIZED:
        return member->finalizes || ROOT_FINISHED == member->waiter->root ? 0
               : NULL == member->waiter->page                             ? GUESSES
                                                                          : CERTAIN;
    default:
        if (!timed_facts_count(member, need->comm, &count)) {
            return GUESSES;
        }
        /* One that makes no progress holds up a collective that it has entered too. */
        return !has_entered(count, need->fact->collective.number) ? CERTAIN
               : ROOT_STALLED == member->waiter->root && count == need->fact->collective.number
                   ? ACCUSES | GUESSES
                   : 0;
    }
}

static bool differ(const timed_fact_t *one, const timed_fact_t *other)
{
    return one->collective.call != other->collective.call
           || (0 != one->collective.root && 0 != other->collective.root
               && one->collective.root != other->collective.root);
}

static bool members_differ(linker_t *linker, const need_t *need)
{
    bool differs = false;

    EACH_MEMBER (rank, need, !differs && step(linker)) {
        const party_t *member = party_of(linker->court, (uint32_t) rank);
        const timed_fact_t *its
            = NULL == member
                  ? NULL
                  : timed_facts_entered(member, need->comm, need->fact->collective.number);
        differs = NULL != its && differ(its, need->fact);
    }
    return differs;
}

static void fill_group(linker_t *linker, group_kind_t kind, const need_t *need, group_t *group)
{
    court_t *court = linker->court;
    union_t awaited = {0};
    union_t unseen = {0};

    EACH_MEMBER (rank, need, step(linker)) {
        const party_t *member = party_of(court, (uint32_t) rank);
        if (NULL == member) {
            timed_union_add_rank(&unseen, (int32_t) rank);
            continue;
        }
        const unsigned uses = uses_for(kind, need, member, group);
        if (0 != (uses & ACCUSES) && ANY_SENDER != kind) {
            timed_union_add_rank(&awaited, (int32_t) rank);
        }
        if (0 != uses) {
            await(linker, group->node, node_of(court, member), uses);
        } else if (group->differs
                   && NULL
                          != timed_facts_entered(member, need->comm,
                                                 need->fact->collective.number)) {
            await(linker, group->node, node_of(court, member), CERTAIN & ~ACCUSES);
        }
    }
    group->awaited = timed_union_take(&awaited);
    group->unseen = timed_union_take(&unseen);
    group->is_empty = 0 == group->awaited.count && !group->differs;
    court->out_of_memory |= awaited.out_of_memory || unseen.out_of_memory;
    if (0 != group->unseen.count) {
        await(linker, group->node, court->free_node, 0);
    } else if (!need->has_all_members || linker->member_steps < 0) {
        group->doubt = DOUBT_ROOM;
        await(linker, group->node, court->free_node, 0);
    }
}

static const group_t *group_for(linker_t *linker, group_kind_t kind, const need_t *need)
{
    group_t *group;

    if (find_group(linker, key_of(kind, need), ALL_ABSENT != kind && ALL_UNFINALIZED != kind,
                   &group)) {
        group->differs = (ALL_ABSENT == kind || ANY_ABSENT == kind) && members_differ(linker, need);
        /* Collectives that differ may take each other's messages, and so end without some. */
        if (group->differs && !linker->court->graph.out_of_memory) {
            linker->court->graph.nodes[group->node].awaits_any = true;
        }
        fill_group(linker, kind, need, group);
    }
    return group;
}

static void need_collective(linker_t *linker, const need_t *need)
{
    party_t *party = linker->party;
    const uint32_t flags = need->fact->collective.flags;
    const group_t *absent
        = group_for(linker, 0 != (flags & TIMED_NEEDS_ALL) ? ALL_ABSENT : ANY_ABSENT, need);
    const party_t *root = party_of(linker->court, need->fact->collective.root - 1);
    uint32_t count;

    party->misfit = absent->differs ? need : party->misfit;
    if (absent->is_empty) {
        need_group(linker, absent, GUESSES);
    } else if (0 != (flags & TIMED_NEEDS_ALL) && !absent->differs) {
        need_group(linker, absent, CERTAIN);
    } else if (0 != (flags & TIMED_NEEDS_ROOT) && !absent->differs && NULL != root
               && timed_facts_count(root, need->comm, &count)
               && !has_entered(count, need->fact->collective.number)) {
        need_rank(linker, need->fact->collective.root - 1, CERTAIN);
    } else if (0 != (flags & TIMED_NEEDS_MORE)) {
        doubt(party, DOUBT_COLLECTIVE);
        need_group(linker, absent, UNPROVEN);
    } else {
        /* Whom it needs depends on its algorithm, so it is only proven to wait if all others do. */
        const group_t *members = group_for(linker, ANY_MEMBER, need);
        const uint32_t node = node_of(linker->court, party);

        doubt(party, MAX(DOUBT_COLLECTIVE, members->doubt));
        timed_union_add(&linker->awaited, &absent->awaited);
        timed_union_add(&linker->unseen[1], &absent->unseen);
        doubt(party, is_restless(party) ? DOUBT_BYTES : DOUBT_NONE);
        if (0 == (party->uses & PROVES) || is_restless(party)) {
            need_node(linker, absent->node, UNPROVEN);
            return;
        }
        timed_graph_add_edge(&linker->court->graph, node, absent->node, CERTAIN & ~PROVES);
        timed_graph_add_edge(&linker->court->graph, node, members->node, PROVES);
    }
}

static unsigned uses_by(party_t *party, fate_t fate)
{
    if (FATE_UNKNOWN == fate) {
        doubt(party, DOUBT_MESSAGES);
    }
    party->is_moving |= FATE_ENDS == fate;
    return FATE_WAITS == fate ? CERTAIN : FATE_UNKNOWN == fate ? UNPROVEN : 0;
}

static unsigned uses_of_message(party_t *party, const need_t *need, const party_t *peer)
{
    if (NULL == peer || !peer->waiter->shows || ROOT_STALLED == peer->waiter->root) {
        return UNPROVEN;
    }
    if (TIMED_FACT_RECEIVE == need->fact->kind) {
        return uses_by(party, timed_facts_receive(party, need, peer));
    }
    const fate_t fate
        = TIMED_FACT_SEND == need->fact->kind ? timed_facts_send(party, need, peer) : FATE_ENDS;

    /* Whether a send needs its receive at all shows only in that it stays. */
    if (FATE_WAITS == fate && (is_restless(party) || is_restless(peer))) {
        doubt(party, DOUBT_BYTES);
        return UNPROVEN;
    }
    return uses_by(party, fate);
}

static void need_messages(linker_t *linker, const need_t *need)
{
    const uint64_t first = need->fact->message.peer - 1;
    const uint64_t last = MIN(first + need->fact->message.more, INT32_MAX);

    for (uint64_t rank = first; rank <= last; rank++) {
        if (linker->own_steps-- <= 0 && linker->peer_steps-- <= 0) {
            doubt(linker->party, DOUBT_ROOM);
            need_nobody(linker);
            return;
        }
        need_rank(linker, (uint32_t) rank,
                  uses_of_message(linker->party, need, party_of(linker->court, (uint32_t) rank)));
    }
}

static bool is_wildcard(const need_t *need)
{
    return TIMED_FACT_RECEIVE == need->fact->kind && 0 == need->fact->message.peer;
}

static void need_shown(linker_t *linker)
{
    party_t *party = linker->party;

    for (const need_t *need = party->needs; NULL != need->fact; need++) {
        if (is_wildcard(need)) {
            need_group(linker, group_for(linker, ANY_SENDER, need), uses_by(party, need->fate));
        } else if (TIMED_FACT_COLLECTIVE == need->fact->kind) {
            need_collective(linker, need);
        } else if (TIMED_FACT_FINALIZE == need->fact->kind) {
            need_group(linker, group_for(linker, ALL_UNFINALIZED, need), CERTAIN);
        } else if (TIMED_FACT_OTHER == need->fact->kind || 0 == need->fact->message.peer) {
            need_nobody(linker);
        } else {
            need_messages(linker, need);
        }
    }
    if (!party->has_all_needs) {
        doubt(party, DOUBT_ROOM);
        need_nobody(linker);
    }
}

static void try_wildcards(party_t *receiver, uint32_t comm, const party_t *sender)
{
    for (need_t *need = receiver->needs; NULL != need->fact; need++) {
        if (is_wildcard(need) && comm == need->comm) {
            const fate_t fate = timed_facts_receive(receiver, need, sender);
            need->fate = MAX(need->fate, fate);
        }
    }
}

static size_t first_from(party_t *const *parties, size_t count, uint32_t rank)
{
    size_t low = 0;

    for (size_t high = count; low < high;) {
        const size_t middle = (low + high) / 2;
        if ((uint32_t) parties[middle]->waiter->rank < rank) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

/* Returns false if it runs out of steps. */
static bool try_sender(const party_t *sender, party_t *const *receivers, size_t count,
                       int64_t *steps)
{
    for (size_t i = 0; i < sender->comm_count; i++) {
        const comm_facts_t *comm = &sender->comms[i];
        for (size_t j = 0; j < comm->pair_count; j++) {
            const __typeof__(comm->pairs->pairs) *run = &comm->pairs[j].pairs;
            for (size_t at = first_from(receivers, count, run->first);
                 at < count && (uint32_t) receivers[at]->waiter->rank - run->first <= run->more;
                 at++) {
                if ((*steps)-- <= 0) {
                    return false;
                }
                try_wildcards(receivers[at], comm->id, sender);
            }
        }
    }
    return true;
}

/* Most members have sent a wildcard's rank nothing, so this goes by what the senders show. */
static void settle_wildcards(court_t *court, int64_t steps)
{
    party_t **receivers = calloc(court->count, sizeof(party_t *));
    size_t count = 0;
    bool has_tried_all = true;

    court->out_of_memory |= NULL == receivers;
    EACH_PARTY (party, court) {
        bool has_wildcard = false;
        for (size_t i = 0; i < party->need_count; i++) {
            has_wildcard |= is_wildcard(&party->needs[i]);
        }
        if (has_wildcard && NULL != receivers) {
            receivers[count++] = party;
        }
    }
    EACH_PARTY (party, court) {
        has_tried_all = has_tried_all && try_sender(party, receivers, count, &steps);
    }
    for (size_t i = 0; !has_tried_all && i < count; i++) {
        for (need_t *need = receivers[i]->needs; NULL != need->fact; need++) {
            need->fate = MAX(need->fate, FATE_UNKNOWN);
        }
    }
    free(receivers);
}

static int by_comm(const void *left, const void *right)
{
    const membership_t *a = left;
    const membership_t *b = right;

    return a->comm != b->comm ? (a->comm > b->comm) - (a->comm < b->comm)
                              : (a->node > b->node) - (a->node < b->node);
}

static void add_membership(linker_t *linker, const party_t *party, uint32_t comm)
{
    if (0 != comm && TIMED_COMM_SELF != comm) {
        linker->memberships[linker->membership_count++]
            = (membership_t){comm, node_of(linker->court, party)};
    }
}

static void list_memberships(linker_t *linker)
{
    size_t room = 0;

    EACH_PARTY (party, linker->court) {
        room += 1 + party->waiter->comm_count + TIMED_COUNTED_COMMS;
    }
    linker->memberships = calloc(room + 1, sizeof(*linker->memberships));
    if (NULL == linker->memberships) {
        linker->court->out_of_memory = true;
        return;
    }
    EACH_PARTY (party, linker->court) {
        const waiter_t *waiter = party->waiter;
        add_membership(linker, party, waiter->in_first_world ? TIMED_COMM_WORLD : 0);
        for (size_t i = 0; i < waiter->comm_count; i++) {
            add_membership(linker, party, waiter->comms[i]);
        }
        for (int i = 0; NULL != waiter->page && i < TIMED_COUNTED_COMMS; i++) {
            add_membership(linker, party, (uint32_t) waiter->page->collectives[i]);
        }
    }
    qsort(linker->memberships, linker->membership_count, sizeof(membership_t), by_comm);
}

static bool is_in(const waiter_t *waiter, const timed_call_t *call)
{
    for (size_t i = 0; i < waiter->call_count; i++) {
        if (call->comm_id == waiter->calls[i].row.comm_id
            && 0 == strcmp(call->call, waiter->calls[i].row.call)) {
            return true;
        }
    }
    return false;
}

/* The known members of a collective's communicator that are not in it, and may be past it. */
static const group_t *group_elsewhere(linker_t *linker, const timed_call_t *call)
{
    const court_t *court = linker->court;
    const uint64_t key = timed_hash_bytes((uint64_t) call->comm_id << 8 | ANY_ELSEWHERE, call->call,
                                          strlen(call->call));
    group_t *group;
    size_t low = 0;

    if (!find_group(linker, key, true, &group)) {
        return group;
    }
    if (NULL == linker->memberships) {
        list_memberships(linker);
    }
    const membership_t *all = linker->memberships;
    for (size_t high = linker->membership_count; low < high;) {
        const size_t middle = (low + high) / 2;
        if (all[middle].comm < call->comm_id) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    for (size_t i = low; i < linker->membership_count && call->comm_id == all[i].comm; i++) {
        const waiter_t *member = court->parties[all[i].node].waiter;
        if ((i == low || all[i].node != all[i - 1].node) && ROOT_UNOBSERVED != member->root
            && !is_in(member, call)) {
            ranks_add_if(&group->awaited, member->rank, true);
            await(linker, group->node, all[i].node, UNPROVEN);
        }
    }
    return group;
}

static bool is_call(const timed_call_t *call, timed_call_id_t id)
{
    return 0 == strcmp(call->call, timed_call_name(id));
}

/* Only the call's row is known, and so for a wait the request that was open when it began. */
static void need_unshown(linker_t *linker, timed_open_call_t *open)
{
    const timed_call_t *call = &open->row;
    const bool is_sure
        = call->collective
              ? is_call(call, TIMED_CALL_BARRIER) || is_call(call, TIMED_CALL_ALLREDUCE)
                    || is_call(call, TIMED_CALL_WIN_FREE) || is_call(call, TIMED_CALL_FINALIZE)
              : TIMED_ROLE_WAIT != call->role || is_call(call, TIMED_CALL_WAIT);
    const unsigned uses = !is_stuck(open) ? 0 : is_sure ? UNPROVEN : GUESSES;

    doubt(linker->party, DOUBT_UNSHOWN);
    if (call->collective) {
        need_group(linker, group_elsewhere(linker, call), uses);
    } else if (call->peer >= 0) {
        need_rank(linker, (uint32_t) call->peer, uses);
    } else {
        open->awaits_anyone = TIMED_ROLE_RECV == call->role || TIMED_ROLE_PROBE == call->role;
        need_nobody(linker);
    }
}

static bool has_only_others(const party_t *party)
{
    return 1 == party->need_count && TIMED_FACT_OTHER == party->needs->fact->kind;
}

static void set_uses(party_t *party)
{
    const waiter_t *waiter = party->waiter;

    if (0 != (party->flags & TIMED_WAIT_POLLS)) {
        doubt(party, DOUBT_POLLS);
    } else if (0 != (party->flags & TIMED_WAIT_IS_THREADED) || waiter->call_count > 1) {
        doubt(party, DOUBT_THREADS);
    } else if (NULL == waiter->shown || !is_stuck(waiter->shown)) {
        doubt(party, NULL == waiter->shown ? DOUBT_UNSHOWN : DOUBT_YOUNG);
    }
    party->uses = waiter->root >= ROOT_FINISHED  ? 0
                  : ROOT_TESTING == waiter->root ? ACCUSES | GUESSES
                  : DOUBT_NONE != party->doubt   ? UNPROVEN
                                                 : CERTAIN;
}

/* A wait's row has the request that was open when it began, which may have completed since. */
static void describe(const party_t *party, timed_open_call_t *call)
{
    const timed_fact_t *first = party->needs->fact;

    for (size_t i = 0; i < party->need_count; i++) {
        call->awaits_anyone |= is_wildcard(&party->needs[i]);
    }
    if (TIMED_ROLE_WAIT == call->row.role || TIMED_ROLE_TEST == call->row.role) {
        const bool is_message = NULL != first && first->kind < TIMED_FACT_COLLECTIVE;
        call->row.peer = is_message ? (int32_t) (first->message.peer - 1) : TIMED_NO_RANK;
        call->row.tag = is_message ? (int32_t) (first->message.tag - 1) : TIMED_NO_TAG;
    }
}

static void link_party(linker_t *linker, party_t *party)
{
    const waiter_t *waiter = party->waiter;

    linker->party = party;
    linker->own_steps = OWN_STEPS;
    set_uses(party);
    if (waiter->shows && NULL == waiter->shown) {
        need_shown(linker);
        (void) timed_union_take(&linker->awaited);
    }
    for (size_t i = 0; i < waiter->call_count; i++) {
        timed_open_call_t *call = &waiter->calls[i];

        call->awaits_anyone = false;
        if (call != waiter->shown || has_only_others(party)) {
            need_unshown(linker, call);
        } else {
            need_shown(linker);
            describe(party, call);
        }
        call->awaited = timed_union_take(&linker->awaited);
    }
    party->unseen[0] = timed_union_take(&linker->unseen[0]);
    party->unseen[1] = timed_union_take(&linker->unseen[1]);
}

void timed_needs_link(court_t *court)
{
    const int64_t steps = STEPS + STEPS_A_RANK * (int64_t) court->count;
    linker_t linker = {.court = court, .member_steps = steps, .peer_steps = steps};

    EACH_PARTY (party, court) {
        timed_graph_add_node(&court->graph, 0 != (party->flags & TIMED_WAIT_IS_ANY)
                                                || party->waiter->call_count > 1);
    }
    court->free_node = timed_graph_add_node(&court->graph, false);
    settle_wildcards(court, steps);
    EACH_PARTY (party, court) {
        link_party(&linker, party);
    }
    court->out_of_memory |= court->graph.out_of_memory || linker.awaited.out_of_memory
                            || linker.unseen[0].out_of_memory || linker.unseen[1].out_of_memory;
    timed_map_clear(&linker.groups, free);
    free(linker.memberships);
}
