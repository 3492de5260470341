#include "model.h"

#include "opal/timed/call_names.h"
#include "opal/timed/tally.h"

#include <string.h>

#define EACH_MEMBER(member, model, comm, rank)                                                     \
    for (int(member) = 0; (member) < (model)->program->ranks; (member)++)                          \
        if (program_colour((model)->program, comm, member)                                         \
            == program_colour((model)->program, comm, rank))

static const op_t *op_of(const model_t *model, int rank)
{
    return &model->program->ops[rank][model->processes[rank].at];
}

static bool is_complete(const model_t *model, const request_t *request)
{
    if (OP_SEND == request->op->kind) {
        return SMALL == request->op->size
               || ACKNOWLEDGED == model->messages[request->message].stage;
    }
    return request->message >= 0 && model->messages[request->message].stage >= TAKEN;
}

/* The oldest message goes to the oldest receive that it fits. */
static void match(model_t *model, int rank)
{
    process_t *process = &model->processes[rank];

    for (int i = 0; i < model->message_count; i++) {
        message_t *message = &model->messages[i];
        for (int j = 0; j < process->request_count; j++) {
            const op_t *op = process->requests[j].op;
            if (ARRIVED == message->stage && rank == message->op->peer
                && process->requests[j].message < 0 && op->comm == message->op->comm
                && (ANY == op->peer || op->peer == message->from)
                && (ANY == op->tag || op->tag == message->op->tag)) {
                message->stage = MATCHED;
                process->requests[j].message = i;
            }
        }
    }
}

static bool has_entered(const model_t *model, int member, int rank)
{
    const op_t *op = op_of(model, rank);
    const op_t *its = model->processes[member]
                          .entered[op->comm][model->processes[rank].entered_count[op->comm] - 1];

    return NULL != its && its->kind == op->kind && (op->kind < OP_BCAST || its->peer == op->peer);
}

/* A broadcast goes up a chain from its root, and a large one waits for the next rank too. */
static bool may_leave_collective(const model_t *model, int rank)
{
    const op_t *op = op_of(model, rank);
    const int ranks = model->program->ranks;
    const int place = (rank - op->peer + ranks) % ranks;
    bool may = true;

    EACH_MEMBER(member, model, op->comm, rank)
    {
        const int its = (member - op->peer + ranks) % ranks;
        const bool is_needed = OP_BCAST == op->kind ? its <= place + (LARGE == op->size)
                               : OP_REDUCE == op->kind && 0 != place ? LARGE == op->size && 0 == its
                                                                     : true;
        may &= !is_needed || has_entered(model, member, rank);
    }
    return may;
}

static bool is_needed(const model_t *model, int rank, const request_t *request)
{
    const op_t *op = op_of(model, rank);

    return op->kind >= OP_WAITALL ? !request->is_awaited : request->op == op && op->blocks;
}

static bool leave(model_t *model, int rank)
{
    process_t *process = &model->processes[rank];
    const op_kind_t kind = op_of(model, rank)->kind;
    bool is_open = false;

    if (OP_FINALIZE == kind || OP_LATE == kind || kind >= OP_BARRIER) {
        return OP_LATE == kind ? model->lets_go
                               : OP_FINALIZE != kind && may_leave_collective(model, rank);
    }
    for (request_t *request = process->requests;
         request < process->requests + process->request_count; request++) {
        if (is_needed(model, rank, request) && OP_WAITANY == kind && is_complete(model, request)) {
            request->is_awaited = true;
            return true;
        }
        is_open |= is_needed(model, rank, request) && !is_complete(model, request);
    }
    for (int i = 0; !is_open && i < process->request_count; i++) {
        process->requests[i].is_awaited |= is_needed(model, rank, &process->requests[i]);
    }
    return !is_open;
}

static bool step_rank(model_t *model, int rank)
{
    process_t *process = &model->processes[rank];
    const op_t *op = op_of(model, rank);

    if (process->is_in_call) {
        process->is_in_call = !leave(model, rank);
        process->at += !process->is_in_call;
        return !process->is_in_call;
    }
    process->is_in_call = true;
    if (OP_SEND == op->kind) {
        process->requests[process->request_count++] = (request_t){op, model->message_count, false};
        model->messages[model->message_count++] = (message_t){rank, op, FLYING};
    } else if (OP_RECV == op->kind) {
        process->requests[process->request_count++] = (request_t){op, -1, false};
        match(model, rank);
    } else if (op->kind >= OP_BARRIER) {
        process->entered[op->comm][process->entered_count[op->comm]++] = op;
    }
    return true;
}

static bool step_message(model_t *model, message_t *message)
{
    for (const message_t *earlier = model->messages; earlier < message; earlier++) {
        if (FLYING == earlier->stage && earlier->from == message->from
            && earlier->op->peer == message->op->peer) {
            return false;
        }
    }
    if (ARRIVED == message->stage || ACKNOWLEDGED == message->stage) {
        return false;
    }
    message->stage++;
    match(model, message->op->peer);
    return true;
}

/* Messages move less often than ranks, so that many are under way at any moment. */
bool model_step(model_t *model, uint64_t *seed)
{
    const int ranks = model->program->ranks;
    const int count = ranks + model->message_count;
    const int first = draw(seed, draw(seed, 4) ? ranks : count);

    for (int i = 0; i < count; i++) {
        const int which = (first + i) % count;
        if (which < ranks ? step_rank(model, which)
                          : step_message(model, &model->messages[which - ranks])) {
            return true;
        }
    }
    return false;
}

bool model_has_ended(const model_t *model)
{
    bool has = true;

    for (int rank = 0; rank < model->program->ranks; rank++) {
        has &= OP_FINALIZE == op_of(model, rank)->kind;
    }
    return has;
}

bool model_is_restless(const model_t *model, int rank)
{
    bool is = model->processes[rank].is_in_call && op_of(model, rank)->kind >= OP_BARRIER
              && may_leave_collective(model, rank);

    for (int i = 0; i < model->message_count; i++) {
        is |= rank == model->messages[i].from && TAKEN == model->messages[i].stage;
    }
    return is;
}

static uint32_t id_of(const model_t *model, int comm, int rank)
{
    return 0 == comm ? TIMED_COMM_WORLD
                     : (uint32_t) (10 * comm + program_colour(model->program, comm, rank));
}

#define PUT(KIND, ...)                                                                             \
    timed_facts_put(facts, &(timed_fact_t){.kind = TIMED_FACT_##KIND, __VA_ARGS__})

static void put_members(const model_t *model, int comm, int rank, timed_facts_t *facts)
{
    EACH_MEMBER(member, model, comm, rank)
    {
        PUT(MEMBERS, .members.first = (uint32_t) member);
    }
    PUT(ALL_MEMBERS);
}

static timed_fact_t collective_of(const op_t *op, int number)
{
    static const uint32_t calls[] = {TIMED_CALL_BARRIER, TIMED_CALL_IBARRIER, TIMED_CALL_ALLREDUCE,
                                     TIMED_CALL_BCAST, TIMED_CALL_REDUCE};

    return (timed_fact_t){.kind = TIMED_FACT_ENTERED,
                          .collective = {(uint32_t) number, calls[op->kind - OP_BARRIER],
                                         op->kind < OP_BCAST ? 0 : (uint32_t) op->peer + 1}};
}

static void put_needs(const model_t *model, int rank, timed_facts_t *facts)
{
    const process_t *process = &model->processes[rank];
    const op_t *op = op_of(model, rank);

    PUT(COMM, .value = id_of(model, op->comm, rank));
    if (OP_FINALIZE == op->kind) {
        PUT(FINALIZE);
        put_members(model, 0, rank, facts);
    } else if (op->kind >= OP_BARRIER) {
        timed_fact_t fact = collective_of(op, process->entered_count[op->comm]);
        fact.kind = TIMED_FACT_COLLECTIVE;
        fact.collective.flags = op->kind < OP_BCAST     ? TIMED_NEEDS_ALL
                                : OP_REDUCE == op->kind ? (rank == op->peer) * TIMED_NEEDS_ALL
                                                        : (rank != op->peer) * TIMED_NEEDS_ROOT;
        timed_facts_put(facts, &fact);
        put_members(model, op->comm, rank, facts);
    }
    for (int i = 0; OP_SEND <= op->kind && op->kind < OP_BARRIER && i < process->request_count;
         i++) {
        const op_t *its = process->requests[i].op;
        if (!is_needed(model, rank, &process->requests[i])) {
            continue;
        }
        if (is_complete(model, &process->requests[i])) {
            if (OP_WAITANY == op->kind) {
                PUT(OTHER);
            }
            continue;
        }
        PUT(COMM, .value = id_of(model, its->comm, rank));
        timed_facts_put(
            facts,
            &(timed_fact_t){.kind = OP_SEND == its->kind ? TIMED_FACT_SEND : TIMED_FACT_RECEIVE,
                            .message = {(uint32_t) (its->peer + 1), (uint32_t) (its->tag + 1)}});
        if (ANY == its->peer) {
            put_members(model, its->comm, rank, facts);
        }
    }
    PUT(ALL_NEEDS);
}

static void list_tag(timed_fact_t *fact, int tag)
{
    for (int i = 0; i < TIMED_PAIR_TAGS; i++) {
        if (0 == fact->pairs.tags[i] || (uint32_t) tag + 1 == fact->pairs.tags[i]) {
            fact->pairs.tags[i] = (uint32_t) tag + 1;
            return;
        }
    }
}

static void put_pair(const model_t *model, int comm, int rank, int other, bool is_ob1,
                     timed_facts_t *facts)
{
    timed_fact_t fact = {.kind = TIMED_FACT_PAIRS, .pairs.first = (uint32_t) other};

    for (int i = model->message_count; i-- > 0;) {
        const message_t *message = &model->messages[i];
        const uint32_t sum = is_ob1 ? 0 : (uint32_t) (timed_tally_step(message->op->tag) >> 32);
        const bool is_in
            = comm == message->op->comm && other == message->from && rank == message->op->peer;

        if (comm == message->op->comm && rank == message->from && other == message->op->peer) {
            fact.pairs.sent_sum += sum;
            if (fact.pairs.sent++ < TIMED_PAIR_TAGS && !is_ob1) {
                list_tag(&fact, message->op->tag);
            }
        }
        if (is_in && message->stage >= TAKEN) {
            fact.pairs.taken++;
            fact.pairs.taken_sum += sum;
        } else if (is_in && is_ob1 && ARRIVED == message->stage) {
            fact.pairs.held++;
            list_tag(&fact, message->op->tag);
        }
    }
    if (0 != fact.pairs.sent + fact.pairs.taken + fact.pairs.held) {
        timed_facts_put(facts, &fact);
    }
}

static void put_state(const model_t *model, int rank, bool is_ob1, timed_facts_t *facts)
{
    const process_t *process = &model->processes[rank];
    const op_kind_t kind = op_of(model, rank)->kind;

    for (int i = 0; !is_ob1 && i < process->request_count; i++) {
        const op_t *op = process->requests[i].op;
        if (OP_RECV == op->kind && !is_complete(model, &process->requests[i])
            && (kind >= OP_BARRIER || !is_needed(model, rank, &process->requests[i]))) {
            PUT(POSTED,
                .value = timed_posted_slot(id_of(model, op->comm, rank), op->peer, op->tag));
        }
    }
    PUT(ALL_POSTED);
    for (int comm = 0; comm < COMMS; comm++) {
        const int count = process->entered_count[comm];
        PUT(COMM, .value = id_of(model, comm, rank));
        for (int number = count; number > 0 && number > count - 4; number--) {
            const timed_fact_t fact = collective_of(process->entered[comm][number - 1], number);
            timed_facts_put(facts, &fact);
        }
        if (0 == count) {
            PUT(ENTERED);
        }
        EACH_MEMBER(member, model, comm, rank)
        {
            put_pair(model, comm, rank, member, is_ob1, facts);
        }
        PUT(ALL_PAIRS);
    }
}

void model_show(const model_t *model, int rank, bool is_ob1, timed_status_page_t *page)
{
    timed_facts_t facts = {.limit = TIMED_WAIT_BYTES};

    memcpy(page->pml, is_ob1 ? "ob1" : "ucx", sizeof("ob1"));
    for (int comm = 0; comm < COMMS; comm++) {
        page->collectives[comm] = id_of(model, comm, rank)
                                  | (uint64_t) model->processes[rank].entered_count[comm] << 32;
    }
    if (model->processes[rank].is_in_call) {
        put_needs(model, rank, &facts);
        put_state(model, rank, is_ob1, &facts);
    }
    timed_wait_write(&page->wait,
                     OP_WAITANY == op_of(model, rank)->kind ? TIMED_WAIT_IS_ANY << 8 : 0, 1, 1,
                     &facts);
}
