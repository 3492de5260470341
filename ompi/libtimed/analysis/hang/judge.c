/* Reads the verdict off the graph: a core that nothing can release, or the ranks that all await. */
#include "court.h"

#include "opal/timed/call_names.h"

static bool is_marked(const court_t *court, const party_t *party)
{
    return court->graph.nodes[node_of(court, party)].is_marked;
}

static bool is_blocked(const court_t *court, const party_t *party)
{
    return court->graph.nodes[node_of(court, party)].is_blocked;
}

static int64_t longest_wait_ns(const party_t *party)
{
    int64_t longest_ns = 0;

    for (size_t i = 0; i < party->waiter->call_count; i++) {
        longest_ns = MAX(longest_ns, party->waiter->calls[i].age_ns);
    }
    return longest_ns;
}

static bool has_stuck_call(const party_t *party)
{
    return longest_wait_ns(party) >= TIMED_STUCK_NS;
}

/* The next node round the core. It avoids one rank, and those in MPI_Finalize, where it can. */
static uint32_t next_in_core(const court_t *court, uint32_t node, unsigned use, uint32_t avoided)
{
    uint32_t next = node;
    int best = 0;

    /* The edges come latest first. */
    EACH_EDGE (edge, &court->graph, node, 0) {
        const uint32_t to = edge->ends[1];
        const int worth = to == avoided                                       ? 1
                          : to < court->count && court->parties[to].finalizes ? 2
                                                                              : 3;
        if (0 != (edge->uses & use) && court->graph.nodes[to].is_marked && worth >= best) {
            next = to;
            best = worth;
        }
    }
    return next;
}

static void find_circle(court_t *court, unsigned use, judgement_t *judgement)
{
    size_t *places = calloc(court->count, sizeof(*places)); /* On the way, plus one. */
    int32_t *way = judgement->circle = calloc(court->count, sizeof(*way));
    uint32_t node = 0;
    size_t length = 0;

    court->out_of_memory |= NULL == places || NULL == way;
    while (node < court->count && !court->graph.nodes[node].is_marked) {
        node++;
    }
    while (!court->out_of_memory && node < court->count && 0 == places[node]) {
        way[length] = court->parties[node].waiter->rank;
        places[node] = ++length;
        const uint32_t next = next_in_core(court, node, use, node);
        node = next < court->count ? next : next_in_core(court, next, use, node);
    }
    if (!court->out_of_memory && node < court->count) {
        judgement->circle_length = length - (places[node] - 1);
        memmove(way, way + places[node] - 1, judgement->circle_length * sizeof(*way));
    }
    free(places);
}

typedef struct {
    uint32_t call;
    uint32_t root;
    party_t *party;
} vote_t;

static int by_collective(const void *left, const void *right)
{
    const vote_t *a = left;
    const vote_t *b = right;

    return a->call != b->call   ? (a->call > b->call) - (a->call < b->call)
           : a->root != b->root ? (a->root > b->root) - (a->root < b->root)
                                : (a->party > b->party) - (a->party < b->party);
}

static size_t collect_votes(const court_t *court, const need_t *need, vote_t *votes,
                            bool *calls_differ)
{
    size_t count = 0;

    EACH_PARTY (party, court) {
        const timed_fact_t *its
            = timed_facts_entered(party, need->comm, need->fact->collective.number);
        if (NULL != its) {
            votes[count++] = (vote_t){its->collective.call, its->collective.root, party};
            *calls_differ |= its->collective.call != need->fact->collective.call;
        }
    }
    for (size_t i = 0; *calls_differ && i < count; i++) {
        votes[i].root = 0;
    }
    qsort(votes, count, sizeof(*votes), by_collective);
    return count;
}

/* The culprits are those that differ from most, or all if there is no most. */
static void judge_collectives(court_t *court, const need_t *need, judgement_t *judgement)
{
    vote_t *votes = calloc(court->count, sizeof(*votes));
    bool calls_differ = false;
    const size_t count = NULL == votes ? 0 : collect_votes(court, need, votes, &calls_differ);
    side_t *sides = judgement->sides;
    size_t most = 0;

    court->out_of_memory |= NULL == votes;
    judgement->misfit = calls_differ ? MISFIT_CALLS : MISFIT_ROOTS;
    judgement->comm = need->comm;
    for (size_t first = 0, end = 0; first < count; first = end, judgement->side_count++) {
        side_t side = {.value = (int32_t) (votes[first].root - 1),
                       .call = timed_call_name(votes[first].call)};
        for (; end < count && votes[first].call == votes[end].call
               && votes[first].root == votes[end].root;
             end++) {
            ranks_add_if(&side.ranks, votes[end].party->waiter->rank, true);
        }
        if (side.ranks.count > sides[0].ranks.count) {
            sides[1] = sides[0];
            sides[0] = side;
            most = first;
        } else if (side.ranks.count > sides[1].ranks.count) {
            sides[1] = side;
        }
    }
    for (size_t i = 0; i < count; i++) {
        votes[i].party->waiter->is_culprit
            = sides[0].ranks.count == sides[1].ranks.count || i - most >= sides[0].ranks.count;
    }
    free(votes);
}

static party_t *stray_sender(const court_t *court, const party_t *party)
{
    party_t *sender
        = NULL == party->stray.need ? NULL : party_of(court, (uint32_t) party->stray.sender);

    return NULL != sender && is_marked(court, party) && is_marked(court, sender) ? sender : NULL;
}

static bool only_receives(const party_t *party)
{
    bool only = true;

    for (size_t i = 0; i < party->need_count; i++) {
        only &= TIMED_FACT_RECEIVE == party->needs[i].fact->kind;
    }
    return only;
}

/*
 * Returns whether the tags are what is wrong. A sender that has sent several messages and then
 * waits for one itself is as likely to have meant them for later.
 */
static bool judge_tags(const court_t *court, judgement_t *judgement)
{
    bool are_wrong = false;

    EACH_PARTY (party, court) {
        party_t *sender = stray_sender(court, party);
        if (NULL == sender) {
            continue;
        }
        const bool is_wrong = 1 == party->stray.count || !only_receives(sender);
        party->waiter->is_culprit |= is_wrong;
        sender->waiter->is_culprit |= is_wrong;
        if (MISFIT_NONE == judgement->misfit || (is_wrong && !are_wrong)) {
            are_wrong = is_wrong;
            memset(judgement->sides, 0, sizeof(judgement->sides));
            judgement->misfit = MISFIT_TAGS;
            judgement->comm = party->stray.need->comm;
            judgement->sides[0].value = party->stray.tag;
            judgement->sides[1].value = (int32_t) (party->stray.need->fact->message.tag - 1);
            ranks_add_if(&judgement->sides[0].ranks, sender->waiter->rank, true);
            ranks_add_if(&judgement->sides[1].ranks, party->waiter->rank, true);
        }
    }
    return are_wrong;
}

/* Whether a node cannot go on, for no other reason than that ranks are in MPI_Finalize. */
static bool needs_finalized(const court_t *court, uint32_t node, unsigned use)
{
    size_t finalized = 0;
    size_t others = 0;

    EACH_EDGE (edge, &court->graph, node, 0) {
        const uint32_t to = edge->ends[1];
        if (0 != (edge->uses & use) && court->graph.nodes[to].is_marked) {
            const bool has = to < court->count && court->parties[to].finalizes;
            finalized += has;
            others += !has;
        }
    }
    return finalized > 0 && (0 == others || !court->graph.nodes[node].awaits_any);
}

static void judge_finalize(const court_t *court, unsigned use, judgement_t *judgement)
{
    side_t sides[2] = {0};
    bool is_needed = false;

    for (uint32_t node = 0; node < court->graph.node_count; node++) {
        is_needed |= court->graph.nodes[node].is_marked && needs_finalized(court, node, use);
    }
    EACH_PARTY (party, court) {
        ranks_add_if(&sides[!party->finalizes].ranks, party->waiter->rank, is_marked(court, party));
        if (is_marked(court, party) && !party->finalizes) {
            const char *api
                = 0 == party->waiter->call_count ? "" : api_of(&party->waiter->calls->row);
            sides[1].call
                = NULL == sides[1].call || 0 == strcmp(api, sides[1].call) ? api : "other calls";
        }
    }
    /* A wildcard's own rank is among its senders. */
    if (0 == sides[0].ranks.count || 0 == sides[1].ranks.count
        || (!is_needed && sides[1].ranks.count > 1)) {
        return;
    }
    judgement->misfit = MISFIT_FINALIZE;
    memcpy(judgement->sides, sides, sizeof(sides));
    /* It is the few that have gone wrong. */
    const bool blames_finalized = sides[0].ranks.count <= sides[1].ranks.count;
    EACH_PARTY (party, court) {
        party->waiter->is_culprit = is_marked(court, party) && party->finalizes == blames_finalized;
    }
}

static void judge_core(court_t *court, bool is_proven, judgement_t *judgement)
{
    const unsigned use = is_proven ? EXPLAINS : SUGGESTS;
    const need_t *misfit = NULL;

    timed_graph_mark_core(&court->graph, use);
    EACH_PARTY (party, court) {
        ranks_add_if(&judgement->waiting, party->waiter->rank, is_blocked(court, party));
        if (is_marked(court, party)) {
            misfit = NULL == misfit ? party->misfit : misfit;
            judgement->doubt = is_proven ? DOUBT_NONE : MAX(judgement->doubt, party->doubt);
        }
    }
    EACH_PARTY (party, court) {
        ranks_add_if(&judgement->doubted, party->waiter->rank,
                     !is_proven && is_marked(court, party) && judgement->doubt == party->doubt);
    }
    /* Collectives that differ are an error, whether or not they end. */
    if (NULL != misfit) {
        judgement->verdict = TIMED_VERDICT_MISMATCH;
        judge_collectives(court, misfit, judgement);
        return;
    }
    find_circle(court, use, judgement);
    const bool tags_are_wrong = judge_tags(court, judgement);
    if (!tags_are_wrong) {
        judge_finalize(court, use, judgement);
    }
    const bool is_mismatch = tags_are_wrong || MISFIT_FINALIZE == judgement->misfit;
    EACH_PARTY (party, court) {
        party->waiter->is_culprit |= !is_mismatch && is_marked(court, party) && !party->finalizes;
    }
    judgement->verdict = !is_proven    ? TIMED_VERDICT_STUCK
                         : is_mismatch ? TIMED_VERDICT_MISMATCH
                                       : TIMED_VERDICT_DEADLOCK;
}

static bool awaits_any_rank(const court_t *court, const party_t *party, unsigned use)
{
    EACH_EDGE (edge, &court->graph, node_of(court, party), 0) {
        if (0 != (edge->uses & use)) {
            return true;
        }
    }
    return false;
}

static root_t root_of(const court_t *court, const party_t *party, unsigned use)
{
    if (!is_marked(court, party)) {
        return ROOT_NONE;
    }
    if (party->waiter->root > ROOT_OPAQUE) {
        return party->waiter->root;
    }
    if (0 != party->unseen[0].count || (GUESSES == use && 0 != party->unseen[1].count)) {
        return ROOT_UNSEEN;
    }
    return awaits_any_rank(court, party, use) ? ROOT_NONE
           : party->is_moving                 ? ROOT_MOVING
                                              : ROOT_OPAQUE;
}

/* Follows the waits from the stuck ranks, and returns the most telling kind of end. */
static root_t follow(court_t *court, unsigned use)
{
    root_t root = ROOT_NONE;

    timed_graph_unmark(&court->graph);
    EACH_PARTY (party, court) {
        if (has_stuck_call(party)) {
            timed_graph_mark(&court->graph, node_of(court, party), use);
        }
    }
    EACH_PARTY (party, court) {
        root = MAX(root, root_of(court, party, use));
    }
    return root;
}

static bool is_late(root_t root)
{
    return ROOT_OUTSIDE == root || ROOT_WORKING == root || ROOT_TESTING == root;
}

static void judge_roots(court_t *court, judgement_t *judgement)
{
    union_t unseen = {0};
    unsigned use = ACCUSES;
    root_t root = follow(court, use);

    if (root < ROOT_UNSEEN) {
        const root_t guess = follow(court, GUESSES);
        use = guess >= ROOT_UNSEEN ? GUESSES : ACCUSES;
        root = follow(court, use);
    }
    EACH_PARTY (party, court) {
        const root_t its = root_of(court, party, use);
        if (ROOT_UNSEEN == root && ROOT_UNSEEN == its) {
            timed_union_add(&unseen, &party->unseen[0]);
            timed_union_add(&unseen, &party->unseen[GUESSES == use]);
        } else {
            /* A rank at work is in and out of MPI. */
            party->waiter->is_culprit
                = root > ROOT_OPAQUE
                  && (root == its || (ROOT_OUTSIDE == root && ROOT_WORKING == its));
        }
    }
    /* Those that are behind the culprits are the ones from which the edges lead there. */
    timed_graph_unmark(&court->graph);
    EACH_PARTY (party, court) {
        if (party->waiter->is_culprit
            || (ROOT_UNSEEN == root
                && 0 != party->unseen[0].count + party->unseen[GUESSES == use].count)) {
            timed_graph_mark_waiters(&court->graph, node_of(court, party), use);
        }
    }
    EACH_PARTY (party, court) {
        if (is_marked(court, party) && has_stuck_call(party) && !party->waiter->is_culprit) {
            ranks_add_if(&judgement->waiting, party->waiter->rank, true);
            judgement->waiting_ns = MAX(judgement->waiting_ns, longest_wait_ns(party));
        }
    }
    judgement->culprits = timed_union_take(&unseen);
    court->out_of_memory |= unseen.out_of_memory;
    judgement->root = root;
    judgement->is_guess = GUESSES == use;
    judgement->verdict
        = is_late(root) && ACCUSES == use ? TIMED_VERDICT_LATE_RANK : TIMED_VERDICT_STUCK;
}

/* Whether some that nothing is known to release have also waited long. */
static bool blocks_stuck_rank(court_t *court, unsigned use)
{
    bool blocks = false;

    if (timed_graph_reduce(&court->graph, use)) {
        EACH_PARTY (party, court) {
            blocks |= is_blocked(court, party) && has_stuck_call(party);
        }
    }
    return blocks;
}

static void decide(court_t *court, judgement_t *judgement)
{
    bool any_is_stuck = false;

    EACH_PARTY (party, court) {
        any_is_stuck |= has_stuck_call(party);
    }
    if (!any_is_stuck) {
        return;
    }
    const bool is_proven = blocks_stuck_rank(court, PROVES);
    if (is_proven || blocks_stuck_rank(court, SUGGESTS)) {
        judge_core(court, is_proven, judgement);
    } else {
        judge_roots(court, judgement);
    }
    EACH_PARTY (party, court) {
        ranks_add_if(&judgement->culprits, party->waiter->rank, party->waiter->is_culprit);
    }
}

bool timed_judge(waiter_t *waiters, size_t count, judgement_t *judgement)
{
    court_t court = {.parties = calloc(count + 1, sizeof(party_t))};

    *judgement = (judgement_t){0};
    if (NULL == court.parties) {
        return false;
    }
    court.count = count;
    EACH_PARTY (party, &court) {
        party->waiter = &waiters[node_of(&court, party)];
        party->waiter->is_culprit = false;
        court.out_of_memory
            |= (party->waiter->shows && !timed_facts_read(party))
               || 0 != timed_map_put(&court.by_rank, (uint32_t) party->waiter->rank, party);
    }
    if (!court.out_of_memory) {
        timed_needs_link(&court);
    }
    if (!court.out_of_memory) {
        decide(&court, judgement);
    }
    EACH_PARTY (party, &court) {
        timed_facts_clear(party);
    }
    timed_graph_clear(&court.graph);
    timed_map_clear(&court.by_rank, NULL);
    free(court.parties);
    return !court.out_of_memory;
}
