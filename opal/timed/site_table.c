#include "opal/timed/site_table.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/uio.h>

/* No rank writes more, so a damaged file cannot make a reader take more. */
#define MAX_TABLE_BYTES timed_ring_site_table_bytes(UINT32_MAX)

static timed_entry_header_t header_at(const uint8_t *entry)
{
    timed_entry_header_t header;

    memcpy(&header, entry, sizeof(header));
    return header;
}

static bool has_parts(const uint8_t *body, const struct iovec *parts, size_t count)
{
    for (size_t i = 0; i < count; body += parts[i++].iov_len) {
        if (0 != parts[i].iov_len && 0 != memcmp(body, parts[i].iov_base, parts[i].iov_len)) {
            return false;
        }
    }
    return true;
}

static unsigned put(const timed_ring_t *ring, timed_entry_header_t header,
                    const struct iovec *parts, size_t count)
{
    const size_t used = timed_ring_site_bytes(ring);
    size_t bytes = sizeof(header);
    unsigned number = 1;

    for (size_t i = 0; i < count; i++) {
        bytes += parts[i].iov_len;
    }
    if (bytes > UINT16_MAX) {
        return 0;
    }
    header.bytes = (uint16_t) bytes;
    for (size_t at = 0; at < used;) {
        const uint8_t *entry = ring->site_table + at;
        const timed_entry_header_t other = header_at(entry);
        /* The ring's owner can write to its file. */
        if (other.bytes < sizeof(other) || other.bytes > used - at) {
            return 0;
        }
        if (0 == memcmp(&header, &other, sizeof(header))
            && has_parts(entry + sizeof(header), parts, count)) {
            return number;
        }
        number += header.kind == other.kind;
        at += other.bytes;
    }
    if (number > TIMED_MAX_SITES || bytes > ring->site_table_bytes - used) {
        return 0;
    }
    uint8_t *end = mempcpy(ring->site_table + used, &header, sizeof(header));
    for (size_t i = 0; i < count; i++) {
        end = 0 == parts[i].iov_len ? end : mempcpy(end, parts[i].iov_base, parts[i].iov_len);
    }
    timed_ring_publish_sites(ring, used + bytes);
    return number;
}

unsigned timed_site_table_put_module(const timed_ring_t *ring, const char *path,
                                     const uint8_t *build_id, uint8_t build_id_bytes,
                                     timed_module_file_t file)
{
    const struct iovec parts[] = {{&file, sizeof(file)},
                                  {(void *) build_id, build_id_bytes},
                                  {(void *) path, strlen(path) + 1}};

    return put(ring, (timed_entry_header_t){.kind = TIMED_ENTRY_MODULE, .count = build_id_bytes},
               parts, 3);
}

unsigned timed_site_table_put_site(const timed_ring_t *ring, const char *api,
                                   const uint64_t *frames, uint8_t depth)
{
    const struct iovec parts[]
        = {{(void *) frames, depth * sizeof(*frames)}, {(void *) api, strlen(api) + 1}};

    return put(ring, (timed_entry_header_t){.kind = TIMED_ENTRY_SITE, .count = depth}, parts, 2);
}

/* These two set `*item`, unless the entry makes no sense. They return false for want of memory. */
static bool parse_module(const timed_site_table_t *table, const uint8_t *body, size_t bytes,
                         size_t id_bytes, void **item)
{
    if (bytes <= sizeof(timed_module_file_t) + id_bytes || '\0' != body[bytes - 1]) {
        return true;
    }
    timed_raw_module_t *module = *item = malloc(sizeof(*module) + bytes);
    if (NULL != module) {
        module->number = (unsigned) table->modules.count + 1;
        memcpy(&module->file, body, sizeof(module->file));
        module->build_id
            = memcpy(module + 1, body + sizeof(module->file), bytes - sizeof(module->file));
        module->build_id_bytes = id_bytes;
        module->path = (const char *) module->build_id + id_bytes;
    }
    return NULL != module;
}

static bool parse_site(const timed_site_table_t *table, const uint8_t *body, size_t bytes,
                       size_t depth, void **item)
{
    timed_raw_frame_t frames[TIMED_MAX_STACK];
    uint64_t word;

    if (depth > TIMED_MAX_STACK || bytes <= depth * sizeof(word) || '\0' != body[bytes - 1]) {
        return true;
    }
    for (size_t i = 0; i < depth; i++, body += sizeof(word), bytes -= sizeof(word)) {
        memcpy(&word, body, sizeof(word));
        const uint64_t index = (word >> TIMED_FRAME_ADDRESS_BITS) - 1;
        if (index >= table->modules.count || NULL == table->modules.items[index]) {
            return true;
        }
        frames[i] = (timed_raw_frame_t){table->modules.items[index],
                                        word & ((UINT64_C(1) << TIMED_FRAME_ADDRESS_BITS) - 1)};
    }
    timed_raw_site_t *site = *item = malloc(sizeof(*site) + depth * sizeof(*frames) + bytes);
    if (NULL != site) {
        site->depth = depth;
        site->api = memcpy(mempcpy(site->frames, frames, depth * sizeof(*frames)), body, bytes);
    }
    return NULL != site;
}

static bool parse_entry(timed_site_table_t *table, timed_entry_header_t header, const uint8_t *body)
{
    const bool is_site = TIMED_ENTRY_SITE == header.kind;
    timed_entry_list_t *list = is_site ? &table->sites : &table->modules;
    void *item = NULL;

    if ((!is_site && TIMED_ENTRY_MODULE != header.kind) || TIMED_MAX_SITES == list->count) {
        return true;
    }
    if (0 == (list->count & (list->count - 1))) {
        void **items = reallocarray(list->items, 2 * list->count + 1, sizeof(*items));
        if (NULL == items) {
            return false;
        }
        list->items = items;
    }
    if (!(is_site ? parse_site : parse_module)(table, body, header.bytes - sizeof(header),
                                               header.count, &item)) {
        return false;
    }
    list->items[list->count++] = item;
    return true;
}

int timed_site_table_add(timed_site_table_t *table, uint64_t offset, const uint8_t *bytes,
                         size_t count)
{
    if (offset != table->bytes || 0 == count || count > MAX_TABLE_BYTES - table->bytes) {
        return 0;
    }
    uint8_t *entries = realloc(table->entries, table->bytes + count);
    if (NULL == entries) {
        return -ENOMEM;
    }
    memcpy(entries + table->bytes, bytes, count);
    table->entries = entries;
    table->bytes += count;
    while (table->bytes - table->parsed_bytes >= sizeof(timed_entry_header_t)) {
        const uint8_t *entry = entries + table->parsed_bytes;
        const timed_entry_header_t header = header_at(entry);
        if (header.bytes < sizeof(header) || header.bytes > table->bytes - table->parsed_bytes) {
            break;
        }
        if (!parse_entry(table, header, entry + sizeof(header))) {
            return -ENOMEM;
        }
        table->parsed_bytes += header.bytes;
    }
    return 0;
}

static void clear_list(timed_entry_list_t *list)
{
    for (size_t i = 0; i < list->count; i++) {
        free(list->items[i]);
    }
    free(list->items);
}

void timed_site_table_clear(timed_site_table_t *table)
{
    clear_list(&table->sites);
    clear_list(&table->modules);
    free(table->entries);
    *table = (timed_site_table_t){0};
}
