/* A hash table from 64-bit keys to pointers, for the joins. The component cannot use uthash. */
#ifndef TIMED_MAP_H
#define TIMED_MAP_H

#include <stddef.h>
#include <stdint.h>

typedef struct {
    uint64_t key;
    void *value; /* NULL in an empty entry. */
} timed_map_entry_t;

/* A zeroed map is empty. Walk one through entries[0] to entries[capacity - 1]. */
typedef struct {
    timed_map_entry_t *entries;
    size_t capacity;
    size_t count;
} timed_map_t;

/* Spreads a value's bits, most evenly over the high ones. */
static inline uint64_t timed_hash(uint64_t value)
{
    return (value ^ value >> 32) * UINT64_C(0x9e3779b97f4a7c15);
}

/* Hashes bytes onto an earlier hash, alike on every machine. */
uint64_t timed_hash_bytes(uint64_t hash, const void *bytes, size_t count);

static inline size_t timed_map_home(const timed_map_t *map, uint64_t key)
{
    return (size_t) (timed_hash(key) >> 32) & (map->capacity - 1);
}

/* The entry that has the key, or the empty one where it belongs. */
static inline timed_map_entry_t *timed_map_probe(const timed_map_t *map, uint64_t key)
{
    size_t i = timed_map_home(map, key);
    while (NULL != map->entries[i].value && key != map->entries[i].key) {
        i = (i + 1) & (map->capacity - 1);
    }
    return &map->entries[i];
}

static inline void *timed_map_get(const timed_map_t *map, uint64_t key)
{
    return 0 == map->count ? NULL : timed_map_probe(map, key)->value;
}

/* Adds or replaces a value, which must not be NULL. Returns 0 or -ENOMEM. */
int timed_map_put(timed_map_t *map, uint64_t key, void *value);

/* Removes a key and returns its value, or NULL. */
void *timed_map_take(timed_map_t *map, uint64_t key);

/* Empties the map, passing each value to `release` unless that is NULL. */
void timed_map_clear(timed_map_t *map, void (*release)(void *));

#endif
