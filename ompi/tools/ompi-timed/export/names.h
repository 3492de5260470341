/* Numbers each distinct text, from 0. */
#ifndef EXPORT_NAMES_H
#define EXPORT_NAMES_H

#include <stddef.h>
#include <stdint.h>

/* Zeroed, it is empty. */
typedef struct {
    struct name *by_text;
    struct name **by_number;
    uint32_t count;
} names_t;

uint32_t names_number(names_t *names, const char *text);

/* For a key that is not text. */
uint32_t names_number_bytes(names_t *names, const void *key, size_t length);

const char *names_text(const names_t *names, uint32_t number);

void names_clear(names_t *names);

#endif
