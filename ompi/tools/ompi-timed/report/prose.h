/* Lists of ranks and other people's text, as the report writes them. */
#ifndef REPORT_PROSE_H
#define REPORT_PROSE_H

#include "../units.h"

#include <jansson.h>
#include <stdint.h>

/* Builds "0–3, 8" from rising numbers. Zeroed, it is empty. */
typedef struct {
    figure_t done;
    int32_t first;
    int32_t last;
    uint64_t count;
} numbers_t;

void numbers_add(numbers_t *numbers, int32_t number);

/* "rank 2" or "ranks 0–3, 8", and after a long list how many there are. */
figure_t prose_ranks(const numbers_t *numbers);

/* A JSON string in which control characters and invalid UTF-8 are shown as \xNN. */
json_t *prose_json(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
