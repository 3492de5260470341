/* Quantities and other people's text, as the report writes them. */
#ifndef REPORT_WORDS_H
#define REPORT_WORDS_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

/* Returned by value, so that `words_bytes(n).text` serves as an argument. */
typedef struct {
    char text[96];
} words_t;

words_t words_duration(double ns);
words_t words_bytes(double bytes);
words_t words_rate(double bytes_per_ns);
words_t words_percent(double part, double whole);

/* "1 message" or "12,345 messages". */
words_t words_count(uint64_t count, const char *noun);

/* Builds "0–3, 8" from rising numbers. Zeroed, it is empty. */
typedef struct {
    words_t done;
    int32_t first;
    int32_t last;
    uint64_t count;
} numbers_t;

void numbers_add(numbers_t *numbers, int32_t number);

/* "rank 2" or "ranks 0–3, 8", and after a long list how many there are. */
words_t words_ranks(const numbers_t *numbers);

/* A JSON string in which control characters and invalid UTF-8 are shown as \xNN. */
json_t *words_json(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
