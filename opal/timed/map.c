#include "opal/timed/map.h"

#include <errno.h>
#include <stdlib.h>

uint64_t timed_hash_bytes(uint64_t hash, const void *bytes, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        hash = timed_hash(hash + ((const unsigned char *) bytes)[i] + 1);
    }
    return timed_hash(hash);
}

static __attribute__((noinline)) int grow(timed_map_t *map)
{
    timed_map_t larger
        = {.capacity = 0 == map->capacity ? 16 : 2 * map->capacity, .count = map->count};
    larger.entries = calloc(larger.capacity, sizeof(*larger.entries));
    if (NULL == larger.entries) {
        return -ENOMEM;
    }
    for (size_t i = 0; i < map->capacity; i++) {
        if (NULL != map->entries[i].value) {
            *timed_map_probe(&larger, map->entries[i].key) = map->entries[i];
        }
    }
    free(map->entries);
    *map = larger;
    return 0;
}

int timed_map_put(timed_map_t *map, uint64_t key, void *value)
{
    if (2 * map->count >= map->capacity && 0 != grow(map)) {
        return -ENOMEM;
    }
    timed_map_entry_t *entry = timed_map_probe(map, key);
    map->count += NULL == entry->value;
    *entry = (timed_map_entry_t){key, value};
    return 0;
}

void *timed_map_take(timed_map_t *map, uint64_t key)
{
    timed_map_entry_t *entry = 0 == map->count ? NULL : timed_map_probe(map, key);
    if (NULL == entry || NULL == entry->value) {
        return NULL;
    }
    void *value = entry->value;

    /* Later entries of the run move up, unless that would put them before their home. */
    const size_t mask = map->capacity - 1;
    size_t hole = (size_t) (entry - map->entries);
    for (size_t i = (hole + 1) & mask; NULL != map->entries[i].value; i = (i + 1) & mask) {
        if (((i - timed_map_home(map, map->entries[i].key)) & mask) >= ((i - hole) & mask)) {
            map->entries[hole] = map->entries[i];
            hole = i;
        }
    }
    map->entries[hole].value = NULL;
    map->count--;
    return value;
}

void timed_map_clear(timed_map_t *map, void (*release)(void *))
{
    for (size_t i = 0; NULL != release && i < map->capacity; i++) {
        if (NULL != map->entries[i].value) {
            release(map->entries[i].value);
        }
    }
    free(map->entries);
    *map = (timed_map_t){0};
}
