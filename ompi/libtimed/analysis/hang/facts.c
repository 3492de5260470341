/* Reads what a waiting rank shows, and tells from two ranks' counts what lies between them. */
#include "court.h"

#include "opal/timed/tally.h"

/* The ways in which a sum of tags is tried. Each has one chance in 2^31 to fit by accident. */
#define MAX_TRIES 1024

static bool is_need(timed_fact_kind_t kind)
{
    return TIMED_FACT_SEND <= kind && kind <= TIMED_FACT_OTHER;
}

/* Takes a fact into a list of such, if it comes right after the others. */
static void extend(const timed_fact_t **list, size_t *count, const timed_fact_t *fact)
{
    *list = 0 == *count ? fact : *list;
    *count += fact == *list + *count;
}

static void sort_in(party_t *party, const timed_fact_t *fact, uint32_t id)
{
    need_t *need = 0 == party->need_count ? NULL : &party->needs[party->need_count - 1];
    comm_facts_t *comm = 0 == party->comm_count ? NULL : &party->comms[party->comm_count - 1];
    const bool follows_need = NULL != need && fact == need->fact + need->member_facts + 1;

    if (TIMED_FACT_ENTERED == fact->kind && (NULL == comm || id != comm->id)) {
        comm = &party->comms[party->comm_count++];
        comm->id = id;
    }
    comm = NULL != comm && id == comm->id ? comm : NULL;
    if (is_need(fact->kind)) {
        party->needs[party->need_count++] = (need_t){.fact = fact, .comm = id};
        party->finalizes |= TIMED_FACT_FINALIZE == fact->kind;
    } else if (TIMED_FACT_MEMBERS == fact->kind && follows_need) {
        need->member_facts++;
    } else if (TIMED_FACT_ALL_MEMBERS == fact->kind && follows_need) {
        need->has_all_members = true;
    } else if (TIMED_FACT_ENTERED == fact->kind) {
        extend(&comm->entered, &comm->entered_count, fact);
    } else if (TIMED_FACT_PAIRS == fact->kind && NULL != comm) {
        extend(&comm->pairs, &comm->pair_count, fact);
    } else if (TIMED_FACT_ALL_PAIRS == fact->kind && NULL != comm) {
        comm->has_all_pairs = true;
    } else if (TIMED_FACT_POSTED == fact->kind) {
        extend(&party->posted, &party->posted_count, fact);
    }
    party->has_all_needs |= TIMED_FACT_ALL_NEEDS == fact->kind;
    party->has_all_posted |= TIMED_FACT_ALL_POSTED == fact->kind;
}

bool timed_facts_read(party_t *party)
{
    const timed_status_page_t *page = party->waiter->page;
    size_t count = 0;
    size_t needs = 0;
    size_t comms = 0;
    size_t offset = 0;
    uint32_t comm = 0;

    for (timed_fact_t fact; timed_wait_next(&page->wait, &offset, &fact); count++) {
        needs += is_need(fact.kind);
        comms += TIMED_FACT_COMM == fact.kind;
    }
    party->flags = timed_wait_flags(&page->wait);
    party->holds = timed_status_shows_arrivals(page);
    party->facts = calloc(count + 1, sizeof(*party->facts));
    party->needs = calloc(needs + 1, sizeof(*party->needs));
    party->comms = calloc(comms + 1, sizeof(*party->comms));
    if (NULL == party->facts || NULL == party->needs || NULL == party->comms) {
        return false;
    }
    offset = 0;
    for (timed_fact_t *fact = party->facts;
         fact < party->facts + count && timed_wait_next(&page->wait, &offset, fact); fact++) {
        comm = TIMED_FACT_COMM == fact->kind ? fact->value : comm;
        sort_in(party, fact, comm);
    }
    return true;
}

void timed_facts_clear(party_t *party)
{
    free(party->facts);
    free(party->needs);
    free(party->comms);
}

const comm_facts_t *timed_facts_of(const party_t *party, uint32_t comm)
{
    for (size_t i = 0; i < party->comm_count; i++) {
        if (comm == party->comms[i].id) {
            return &party->comms[i];
        }
    }
    return NULL;
}

bool timed_facts_count(const party_t *party, uint32_t comm, uint32_t *count)
{
    const timed_status_page_t *page = party->waiter->page;
    const comm_facts_t *facts = timed_facts_of(party, comm);

    /* These are the newer, as they change with each collective. */
    for (int i = 0; NULL != page && 0 != comm && i < TIMED_COUNTED_COMMS; i++) {
        const uint64_t entry = atomic_load_explicit(&page->collectives[i], memory_order_relaxed);
        if (comm == (uint32_t) entry) {
            *count = (uint32_t) (entry >> 32);
            return true;
        }
    }
    *count = NULL == facts ? 0 : facts->entered->collective.number;
    return NULL != facts && 0 == (facts->entered->collective.flags & TIMED_COUNT_IS_LOST);
}

const timed_fact_t *timed_facts_entered(const party_t *party, uint32_t comm, uint32_t number)
{
    const comm_facts_t *facts = timed_facts_of(party, comm);

    for (size_t i = 0; NULL != facts && i < facts->entered_count; i++) {
        if (number == facts->entered[i].collective.number) {
            return &facts->entered[i];
        }
    }
    for (const need_t *need = party->needs; NULL != need && NULL != need->fact; need++) {
        if (TIMED_FACT_COLLECTIVE == need->fact->kind && comm == need->comm
            && number == need->fact->collective.number) {
            return need->fact;
        }
    }
    return NULL;
}

/* Returns NULL if it is not known. */
static const timed_fact_t *pair_of(const party_t *party, uint32_t comm, const party_t *other)
{
    static const timed_fact_t none;
    const comm_facts_t *facts = timed_facts_of(party, comm);
    const uint32_t rank = (uint32_t) other->waiter->rank;
    size_t low = 0;

    if (NULL == facts) {
        return NULL;
    }
    for (size_t high = facts->pair_count; low < high;) {
        const size_t middle = (low + high) / 2;
        const timed_fact_t *run = &facts->pairs[middle];
        if (rank < run->pairs.first) {
            high = middle;
        } else if (rank - run->pairs.first > run->pairs.more) {
            low = middle + 1;
        } else {
            return run;
        }
    }
    return facts->has_all_pairs || low < facts->pair_count ? &none : NULL;
}

/* The messages that one rank has sent to another, and that no receive there has taken. */
typedef struct {
    bool is_known;
    bool is_moving; /* Some have yet to arrive, or are being received. */
    uint32_t count;
    uint32_t tags[TIMED_PAIR_TAGS]; /* As in a fact. */
    bool has_all_tags;
} untaken_t;

/* Finds how many of `count` messages have each tag, and lists those that some have. */
/* NOLINTNEXTLINE(misc-no-recursion): it goes no deeper than there are tags. */
static bool explain(const uint32_t *tags, size_t left, uint32_t count, uint32_t sum, int *tries,
                    uint32_t *found)
{
    if (0 == count || 0 == left || 0 == *tags) {
        return 0 == count && 0 == sum;
    }
    const uint32_t step = (uint32_t) (timed_tally_step((int32_t) (*tags - 1)) >> 32);
    const uint32_t least = 1 == left || 0 == tags[1] ? count : 0;

    for (uint32_t some = count + 1; some-- > least && (*tries)-- > 0;) {
        if (explain(tags + 1, left - 1, count - some, sum - some * step, tries,
                    found + (0 != some))) {
            *found = 0 != some ? *tags : *found;
            return true;
        }
    }
    return false;
}

static untaken_t untaken(const party_t *sender, const party_t *receiver, uint32_t comm)
{
    const timed_fact_t *out = pair_of(sender, comm, receiver);
    const timed_fact_t *in = pair_of(receiver, comm, sender);
    int tries = MAX_TRIES;

    if (NULL == out || NULL == in) {
        return (untaken_t){0};
    }
    untaken_t messages
        = {.is_known = true, .count = (uint16_t) (out->pairs.sent - in->pairs.taken)};
    if (receiver->holds) {
        memcpy(messages.tags, in->pairs.tags, sizeof(messages.tags));
        messages.is_moving = messages.count != in->pairs.held;
        messages.has_all_tags
            = 0 == messages.tags[TIMED_PAIR_TAGS - 1] || TIMED_PAIR_TAGS == messages.count;
    } else {
        messages.has_all_tags
            = explain(out->pairs.tags, TIMED_PAIR_TAGS, messages.count,
                      out->pairs.sent_sum - in->pairs.taken_sum, &tries, messages.tags);
    }
    return messages;
}

static bool has_tag(const untaken_t *messages, uint32_t tag)
{
    bool has = 0 == tag && 0 != messages->count;

    for (int i = 0; i < TIMED_PAIR_TAGS; i++) {
        has |= 0 != tag && tag == messages->tags[i];
    }
    return has;
}

fate_t timed_facts_receive(party_t *receiver, const need_t *need, const party_t *sender)
{
    const untaken_t messages = untaken(sender, receiver, need->comm);

    if (!messages.is_known) {
        return FATE_UNKNOWN;
    }
    if (messages.is_moving || has_tag(&messages, need->fact->message.tag)) {
        return FATE_ENDS;
    }
    if (0 != messages.tags[0] && NULL == receiver->stray.need) {
        receiver->stray.need = need;
        receiver->stray.count = messages.count;
        receiver->stray.sender = sender->waiter->rank;
        receiver->stray.tag = (int32_t) (messages.tags[0] - 1);
    }
    /* What a PML holds back has been tried against every receive. */
    return messages.has_all_tags || receiver->holds ? FATE_WAITS : FATE_UNKNOWN;
}

static bool is_posted(const party_t *receiver, uint32_t comm, int32_t sender, int32_t tag)
{
    for (int i = 0; i < 4; i++) {
        const uint32_t slot = timed_posted_slot(comm, 0 != (i & 1) ? TIMED_NO_RANK : sender,
                                                0 != (i & 2) ? TIMED_NO_TAG : tag);
        for (size_t j = 0; j < receiver->posted_count; j++) {
            if (slot == receiver->posted[j].value) {
                return true;
            }
        }
    }
    return false;
}

static bool is_awaited(const party_t *receiver, uint32_t comm, uint32_t sender, uint32_t tag)
{
    for (const need_t *need = receiver->needs; NULL != need->fact; need++) {
        const __typeof__(need->fact->message) *asked = &need->fact->message;
        if (TIMED_FACT_RECEIVE == need->fact->kind && comm == need->comm
            && (0 == asked->peer || sender + 1 - asked->peer <= asked->more)
            && (0 == asked->tag || tag == asked->tag)) {
            return true;
        }
    }
    return false;
}

fate_t timed_facts_send(const party_t *sender, const need_t *need, const party_t *receiver)
{
    const untaken_t messages = untaken(sender, receiver, need->comm);
    const uint32_t tag = need->fact->message.tag;
    const int32_t rank = sender->waiter->rank;

    if (!messages.is_known) {
        return FATE_UNKNOWN;
    }
    if (messages.is_moving || 0 == messages.count
        || (messages.has_all_tags && !has_tag(&messages, tag))
        || is_awaited(receiver, need->comm, (uint32_t) rank, tag)) {
        return FATE_ENDS;
    }
    if (!has_tag(&messages, tag)) {
        return FATE_UNKNOWN;
    }
    return receiver->holds
                   || (receiver->has_all_needs && receiver->has_all_posted
                       && !is_posted(receiver, need->comm, rank, (int32_t) (tag - 1)))
               ? FATE_WAITS
               : FATE_UNKNOWN;
}
