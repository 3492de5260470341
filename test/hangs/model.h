/* A model of MPI that runs a program step by step in a random order. It knows no graph of waits. */
#ifndef TEST_HANGS_MODEL_H
#define TEST_HANGS_MODEL_H

#include "program.h"

#include "opal/timed/status.h"

typedef enum {
    FLYING,
    ARRIVED,
    MATCHED,
    TAKEN,
    ACKNOWLEDGED,
} stage_t;

typedef struct {
    int from;
    const op_t *op;
    stage_t stage;
} message_t;

typedef struct {
    const op_t *op;
    int message; /* Or -1 until a receive has found one. */
    bool is_awaited;
} request_t;

typedef struct {
    int at;
    bool is_in_call;
    request_t requests[MAX_OPS];
    int request_count;
    const op_t *entered[COMMS][MAX_OPS];
    int entered_count[COMMS];
} process_t;

typedef struct {
    const program_t *program;
    bool lets_go;
    process_t processes[MAX_RANKS];
    message_t messages[MAX_RANKS * MAX_OPS];
    int message_count;
} model_t;

/* Takes one of the steps that are possible. Returns false if none is. */
bool model_step(model_t *model, uint64_t *seed);

bool model_has_ended(const model_t *model);

/* Whether a rank's call is about to end, with nothing to show for it that a page counts. */
bool model_is_restless(const model_t *model, int rank);

/* Fills in what the rank would show, under ob1 or else ucx. */
void model_show(const model_t *model, int rank, bool is_ob1, timed_status_page_t *page);

#endif
