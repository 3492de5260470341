/*
 * Random MPI programs, for a model of MPI and for the real one. Each is first made so that it ends,
 * and every other one is then damaged in two places, which often makes it hang.
 */
#ifndef TEST_HANGS_PROGRAM_H
#define TEST_HANGS_PROGRAM_H

#include <stdbool.h>
#include <stdint.h>

enum {
    MAX_RANKS = 8,
    MAX_OPS = 64,
    COMMS = 3, /* The world, its ranks by parity, and its halves. */
    ANY = -1,
};

typedef enum {
    OP_FINALIZE,
    OP_LATE, /* The rank stays outside MPI until it is let go. */
    OP_SEND,
    OP_RECV,
    OP_WAITALL, /* These two are for all of the rank's open requests. */
    OP_WAITANY,
    OP_BARRIER,
    OP_IBARRIER, /* It is awaited at once. */
    OP_ALLREDUCE,
    OP_BCAST,
    OP_REDUCE,
} op_kind_t;

typedef enum {
    SMALL,
    LARGE,
    SYNCHRONOUS,
} op_size_t;

typedef struct {
    op_kind_t kind;
    bool blocks;
    op_size_t size;
    int comm;
    int peer; /* Or the root. It is a rank of the world. */
    int tag;
} op_t;

typedef struct {
    int ranks;
    bool is_damaged;
    op_t ops[MAX_RANKS][MAX_OPS];
} program_t;

/* Returns a number below `limit`, the same on every machine. */
int draw(uint64_t *seed, int limit);

void program_make(program_t *program, int ranks, uint64_t seed);

/* Ranks of the same colour share that communicator. */
int program_colour(const program_t *program, int comm, int rank);

#endif
