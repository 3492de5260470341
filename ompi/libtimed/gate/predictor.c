#include "gate/predictor.h"

#include <stdlib.h>

/* Promises most of the shorter of the last two gaps. */
struct timed_predictor {
    int64_t last_ns[2];
};

timed_predictor_t *timed_predictor_new(void)
{
    return calloc(1, sizeof(timed_predictor_t));
}

void timed_predictor_free(timed_predictor_t *predictor)
{
    free(predictor);
}

void timed_predictor_note(timed_predictor_t *predictor, int32_t rank, unsigned call, int32_t peer,
                          uint64_t bytes)
{
    (void) predictor, (void) rank, (void) call, (void) peer, (void) bytes;
}

int64_t timed_predictor_promise(timed_predictor_t *predictor)
{
    return predictor->last_ns[predictor->last_ns[1] < predictor->last_ns[0]] / 10 * 9;
}

void timed_predictor_learn(timed_predictor_t *predictor, int64_t length_ns)
{
    predictor->last_ns[1] = predictor->last_ns[0];
    predictor->last_ns[0] = length_ns;
}

void timed_predictor_break(timed_predictor_t *predictor)
{
    *predictor = (timed_predictor_t){0};
}
