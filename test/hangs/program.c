#include "program.h"

#include <string.h>

enum {
    EVENTS = 14,
    TAGS = 3,
};

typedef struct {
    program_t *program;
    uint64_t seed;
    int counts[MAX_RANKS];
} maker_t;

int draw(uint64_t *seed, int limit)
{
    *seed = *seed * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (int) ((*seed >> 33) % (uint64_t) limit);
}

int program_colour(const program_t *program, int comm, int rank)
{
    return 0 == comm ? 0 : 1 == comm ? rank % 2 : 2 * rank / program->ranks;
}

static void add(maker_t *maker, int rank, op_t op)
{
    maker->program->ops[rank][maker->counts[rank]++] = op;
}

static bool shares(const program_t *program, int comm, int one, int other)
{
    return program_colour(program, comm, one) == program_colour(program, comm, other);
}

static int draw_member(maker_t *maker, int comm, int rank)
{
    int member;

    do {
        member = draw(&maker->seed, maker->program->ranks);
    } while (!shares(maker->program, comm, rank, member));
    return member;
}

/* A receive from any rank has a tag of its own, so that it takes the message that is meant. */
static void add_message(maker_t *maker, int event, int from, int comm)
{
    const int to = draw_member(maker, comm, from);
    const int wildcard = draw(&maker->seed, 5);
    const int tag = 0 == wildcard ? TAGS + event : draw(&maker->seed, TAGS);
    op_t send = {.kind = OP_SEND, .comm = comm, .peer = to, .tag = tag};
    op_t receive = {.kind = OP_RECV,
                    .comm = comm,
                    .peer = 0 == wildcard ? ANY : from,
                    .tag = 1 == wildcard ? ANY : tag};

    send.size = draw(&maker->seed, 3);
    send.blocks = from != to && draw(&maker->seed, 2);
    receive.blocks = draw(&maker->seed, 2);
    add(maker, from, send);
    add(maker, to, receive);
}

/* Every rank's calls are in the order of the events, so none waits for a later one. */
static void add_event(maker_t *maker, int event, op_size_t size)
{
    const int rank = draw(&maker->seed, maker->program->ranks);
    const int comm = draw(&maker->seed, 2) ? 0 : draw(&maker->seed, COMMS);
    const int choice = draw(&maker->seed, 14);

    if (choice < 8) {
        add_message(maker, event, rank, comm);
    } else if (choice < 11) {
        add(maker, rank, (op_t){.kind = 8 == choice ? OP_WAITALL : OP_WAITANY});
    } else {
        const op_t op = {.kind = OP_BARRIER + draw(&maker->seed, OP_REDUCE - OP_BARRIER + 1),
                         .size = size,
                         .comm = comm,
                         .peer = rank};
        for (int member = 0; member < maker->program->ranks; member++) {
            if (shares(maker->program, comm, rank, member)) {
                add(maker, member, op);
            }
        }
    }
}

static void damage(maker_t *maker)
{
    const int rank = draw(&maker->seed, maker->program->ranks);
    const int at = draw(&maker->seed, maker->counts[rank]);
    op_t *ops = maker->program->ops[rank];
    const op_t op = ops[at];
    const int choice = draw(&maker->seed, 6);

    if (choice < 3) {
        const int other = draw(&maker->seed, maker->counts[rank]);
        ops[at] = ops[other];
        ops[other] = op;
    } else if (3 == choice) {
        ops[at] = (op_t){.kind = OP_WAITALL};
    } else if (op.kind >= OP_BCAST || (4 == choice && op.kind < OP_BARRIER)) {
        ops[at].peer = draw_member(maker, op.comm, rank);
    } else if (op.kind >= OP_BARRIER) {
        ops[at].kind = OP_BARRIER == op.kind ? OP_ALLREDUCE : OP_BARRIER;
    } else {
        ops[at].tag++;
    }
}

void program_make(program_t *program, int ranks, uint64_t seed)
{
    maker_t maker = {.program = program, .seed = seed};

    memset(program, 0, sizeof(*program));
    program->ranks = ranks;
    program->is_damaged = seed % 2;
    (void) draw(&maker.seed, 2);

    /* Collectives have one size, as one that met another's larger message would end the job. */
    const op_size_t size = draw(&maker.seed, 2);
    const int late_event = draw(&maker.seed, program->is_damaged ? 2 * EVENTS : EVENTS);
    for (int event = 0; event < EVENTS; event++) {
        if (event == late_event) {
            add(&maker, draw(&maker.seed, ranks), (op_t){.kind = OP_LATE});
        }
        add_event(&maker, event, size);
    }
    for (int rank = 0; rank < ranks; rank++) {
        add(&maker, rank, (op_t){.kind = OP_WAITALL});
    }
    for (int i = 0; program->is_damaged && i < 2; i++) {
        damage(&maker);
    }
    /* No request is left open, wherever the damage has moved the last wait. */
    for (int rank = 0; rank < ranks; rank++) {
        add(&maker, rank, (op_t){.kind = OP_WAITALL});
    }
}
