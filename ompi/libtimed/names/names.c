#include "names/names.h"

#include "names/demangle.h"
#include "names/kept.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* Between a frame and its caller. */
#define CALLED_BY " < "

const timed_site_t timed_no_site = {"", "", "", false};

/* How much a place tells. */
typedef enum {
    TELLS_NOTHING,
    TELLS_FUNCTION,
    TELLS_LINE,
} worth_t;

/* What each of the maps holds. */
typedef struct {
    union {
        timed_site_t site;
        timed_binary_t *binary;
        struct {
            timed_place_t *place; /* The best that is known, or NULL. */
            timed_map_t kept;     /* Its worth in each kept file, by the address of that's entry. */
        };
    };
    bool is_tried; /* This machine's files have been looked at. */
    size_t bytes;
    char key[];
} entry_t;

/* Finds the entry of a key, or makes one of zeros. Returns NULL without memory. */
static entry_t *entry_for(timed_map_t *map, const char *key, size_t bytes)
{
    uint64_t hash = timed_hash_bytes(0, key, bytes);
    entry_t *entry;

    for (; NULL != (entry = timed_map_get(map, hash)); hash++) {
        if (bytes == entry->bytes && 0 == memcmp(key, entry->key, bytes)) {
            return entry;
        }
    }
    if (NULL == (entry = calloc(1, sizeof(*entry) + bytes + 1))
        || 0 != timed_map_put(map, hash, entry)) {
        free(entry);
        return NULL;
    }
    entry->bytes = bytes;
    memcpy(entry->key, key, bytes);
    return entry;
}

static worth_t worth_of(const timed_place_t *place)
{
    worth_t worth = TELLS_NOTHING;

    for (size_t i = 0; NULL != place && i < place->count; i++) {
        worth = MAX(worth, '\0' != *place->levels[i].line ? TELLS_LINE : TELLS_FUNCTION);
    }
    return worth;
}

/* Takes over the place's text. */
static void offer(entry_t *entry, timed_place_t *place)
{
    if (NULL != entry && worth_of(place) > worth_of(entry->place)
        && (NULL != entry->place || NULL != (entry->place = calloc(1, sizeof(*place))))) {
        timed_place_clear(entry->place);
        *entry->place = *place;
    } else {
        timed_place_clear(place);
    }
}

typedef struct {
    timed_names_t *names;
    entry_t *file;
} kept_t;

static void note_kept(const kept_t *kept, entry_t *entry, worth_t worth)
{
    if (worth > (uintptr_t) timed_map_get(&entry->kept, (uintptr_t) kept->file)) {
        (void) timed_map_put(&entry->kept, (uintptr_t) kept->file, (void *) (uintptr_t) worth);
    }
}

static void take_kept(void *context, const char *key, timed_place_t *place)
{
    const kept_t *kept = context;
    entry_t *entry = entry_for(&kept->names->places, key, strlen(key));

    if (NULL != entry) {
        note_kept(kept, entry, worth_of(place));
    }
    offer(entry, place);
}

/* Reads the names of the rank's host, unless they have been. `file` is NULL without memory. */
static kept_t read_kept(timed_names_t *names, const timed_stream_t *stream, const char *rank_path)
{
    char *path = timed_kept_path(rank_path, stream->page->host);
    kept_t kept = {names, NULL == path ? NULL : entry_for(&names->kept_files, path, strlen(path))};
    FILE *file = NULL == kept.file || kept.file->is_tried ? NULL : timed_kept_open(path);

    if (NULL != file) {
        timed_kept_read(file, take_kept, &kept);
        (void) fclose(file);
    }
    if (NULL != kept.file) {
        kept.file->is_tried = true;
    }
    free(path);
    return kept;
}

/* Room for a build id in hex, an address and a function's name. */
#define KEY_BYTES (2 * UINT8_MAX + 128)

/* Writes what tells this build of a module from any other, and returns its length; or else 0. */
static size_t identify(const timed_raw_module_t *module, char key[KEY_BYTES])
{
    size_t length = 0;

    for (size_t i = 0; i < MIN(module->build_id_bytes, UINT8_MAX); i++) {
        key[length++] = "0123456789abcdef"[module->build_id[i] >> 4];
        key[length++] = "0123456789abcdef"[module->build_id[i] & 15];
    }
    if (0 == length && 0 != module->file.modified_ns) {
        length = (size_t) snprintf(key, KEY_BYTES, "%" PRIu64 "@%" PRId64 "/%.255s",
                                   module->file.bytes, module->file.modified_ns,
                                   basename(module->path));
    }
    return length;
}

/* Returns NULL for a module that cannot be told from another build of it, or if names are off. */
static entry_t *place_of(timed_names_t *names, const timed_raw_site_t *site, size_t index)
{
    char key[KEY_BYTES];
    const size_t length = identify(site->frames[index].module, key);

    if (0 == length || names->is_off) {
        return NULL;
    }
    (void) snprintf(key + length, sizeof(key) - length, "+0x%" PRIx64 " %.64s",
                    site->frames[index].address, 0 == index ? site->api : "-");
    return entry_for(&names->places, key, strlen(key));
}

static timed_binary_t *binary_of(timed_names_t *names, const timed_raw_module_t *module,
                                 int32_t pid)
{
    char key[KEY_BYTES];
    const size_t length = identify(module, key);
    entry_t *entry = entry_for(&names->binaries, key, length);

    if (NULL != entry && !entry->is_tried) {
        entry->is_tried = true;
        entry->binary
            = timed_binary_open(&(timed_binary_id_t){.path = module->path,
                                                     .build_id = module->build_id,
                                                     .build_id_bytes = module->build_id_bytes,
                                                     .file_bytes = module->file.bytes,
                                                     .modified_ns = module->file.modified_ns,
                                                     .pid = pid});
    }
    return NULL == entry ? NULL : entry->binary;
}

/* The same, once this machine's files have had their say. */
static entry_t *best_place_of(timed_names_t *names, const timed_stream_t *stream,
                              const timed_raw_site_t *site, size_t index)
{
    const timed_raw_frame_t *frame = &site->frames[index];
    entry_t *entry = place_of(names, site, index);
    timed_place_t place = {0};

    if (NULL != entry && !entry->is_tried && worth_of(entry->place) < TELLS_LINE) {
        timed_binary_t *binary = binary_of(names, frame->module, stream->page->pid);
        if (NULL != binary) {
            timed_binary_find(binary, frame->address, 0 == index ? site->api : NULL, &place);
        }
        entry->is_tried = true;
        offer(entry, &place);
    }
    return entry;
}

/* A function that a site passes through, inlined or not. */
typedef struct {
    const char *function;
    const char *line;
    const timed_raw_frame_t *frame;
} level_t;

/* Returns how many it gave, which is at most btl_timed_stack. The C library's below main are none.
 */
static size_t list_levels(timed_names_t *names, const timed_stream_t *stream,
                          const timed_raw_site_t *site, level_t levels[TIMED_MAX_STACK])
{
    const size_t most = MIN(MAX(stream->page->stack, 1), TIMED_MAX_STACK);
    size_t count = 0;

    for (size_t i = 0; i < site->depth && count < most; i++) {
        const entry_t *entry = best_place_of(names, stream, site, i);
        const timed_place_t *place = NULL == entry ? NULL : entry->place;

        if (NULL == place) {
            levels[count++] = (level_t){"", "", &site->frames[i]};
        }
        for (size_t j = 0; NULL != place && j < place->count && count < most; j++) {
            const bool is_last = i + 1 == site->depth && j + 1 == place->count;
            /* C++'s bindings are inlined, and a PMPI tool may be linked into the program. */
            if (0 != count || is_last || !timed_is_binding(place->levels[j].function)) {
                levels[count++]
                    = (level_t){place->levels[j].function, place->levels[j].line, &site->frames[i]};
            }
            if (0 == strcmp("main", place->levels[j].function)) {
                return count;
            }
        }
    }
    return count;
}

/* Writes the three texts of a site, each with its NUL. */
static void describe(FILE *text, const char *api, const level_t *levels, size_t count)
{
    bool any_function = false;

    for (size_t i = 0; i < count; i++) {
        any_function |= '\0' != *levels[i].function;
    }
    (void) fprintf(text, "%s%c", api, '\0');
    for (size_t i = 0; any_function && i < count; i++) {
        (void) fprintf(text, "%s%s", 0 == i ? "" : CALLED_BY,
                       '\0' == *levels[i].function ? "?" : levels[i].function);
    }
    (void) fputc('\0', text);
    for (size_t i = 0; i < count; i++) {
        (void) fprintf(text, "%s%s", 0 == i ? "" : CALLED_BY, levels[i].line);
        if ('\0' == *levels[i].line) {
            (void) fprintf(text, "%s+0x%" PRIx64, basename(levels[i].frame->module->path),
                           levels[i].frame->address);
        }
    }
}

static const timed_site_t *name_site(timed_names_t *names, const timed_stream_t *stream,
                                     const timed_raw_site_t *raw)
{
    level_t levels[TIMED_MAX_STACK];
    const size_t count = list_levels(names, stream, raw, levels);
    char *key = NULL;
    size_t bytes;
    FILE *text = open_memstream(&key, &bytes);

    if (NULL == text) {
        return &timed_no_site;
    }
    describe(text, raw->api, levels, count);
    entry_t *entry = 0 == fclose(text) ? entry_for(&names->sites, key, bytes) : NULL;
    free(key);
    if (NULL == entry) {
        return &timed_no_site;
    }
    const char *function = entry->key + strlen(entry->key) + 1;
    entry->site = (timed_site_t){entry->key, function, function + strlen(function) + 1,
                                 count > 0 && '\0' != *levels[0].line};
    return &entry->site;
}

const timed_site_t *timed_names_find(timed_names_t *names, timed_rank_sites_t *known,
                                     const timed_stream_t *stream, unsigned number)
{
    const timed_raw_site_t *raw = timed_site_table_get(&stream->sites, number);

    if (NULL == raw) {
        return &timed_no_site;
    }
    /* Only a recording can be rewound. */
    if (0 == known->count && NULL != stream->ops->rewind) {
        (void) read_kept(names, stream, stream->path);
    }
    if (number >= known->count) {
        const size_t count = stream->sites.sites.count + 1;
        const timed_site_t **list = reallocarray(known->list, count, sizeof(timed_site_t *));
        if (NULL == list) {
            return &timed_no_site;
        }
        memset(list + known->count, 0, (count - known->count) * sizeof(timed_site_t *));
        *known = (timed_rank_sites_t){list, count};
    }
    return known->list[number] = name_site(names, stream, raw);
}

#define EACH_FRAME(site, index, stream)                                                            \
    for (unsigned number = 1; number <= (stream)->sites.sites.count; number++)                     \
        for (size_t(index) = 0; NULL != ((site) = timed_site_table_get(&(stream)->sites, number))  \
                                && (index) < (site)->depth;                                        \
             (index)++)

static worth_t kept_worth(const kept_t *kept, const entry_t *entry)
{
    return (worth_t) (uintptr_t) timed_map_get(&entry->kept, (uintptr_t) kept->file);
}

/* Whether the file could have more of the stream's names, for all that is known without a search.
 */
static bool may_lack(const kept_t *kept, const timed_stream_t *stream)
{
    const timed_raw_site_t *site;

    EACH_FRAME (site, index, stream) {
        const entry_t *entry = place_of(kept->names, site, index);
        if (NULL != entry
            && kept_worth(kept, entry) < (entry->is_tried ? worth_of(entry->place) : TELLS_LINE)) {
            return true;
        }
    }
    return false;
}

/* Returns how many names the file lacks, and writes them if it is open. */
static size_t add_lacking(const kept_t *kept, const timed_stream_t *stream, FILE *file)
{
    const timed_raw_site_t *site;
    size_t count = 0;

    EACH_FRAME (site, index, stream) {
        entry_t *entry = best_place_of(kept->names, stream, site, index);
        if (NULL == entry || worth_of(entry->place) <= kept_worth(kept, entry)) {
            continue;
        }
        count++;
        if (NULL != file) {
            timed_kept_write(file, entry->key, entry->place);
            note_kept(kept, entry, worth_of(entry->place));
        }
    }
    return count;
}

int timed_names_keep(timed_names_t *names, const timed_stream_t *stream, const char *rank_path,
                     bool waits)
{
    kept_t kept = read_kept(names, stream, rank_path);

    if (NULL == kept.file || !may_lack(&kept, stream)) {
        return NULL == kept.file ? -ENOMEM : 0;
    }
    /* Those who wait search under the lock, so that a host's ranks search once between them. */
    if (!waits && 0 == add_lacking(&kept, stream, NULL)) {
        return 0;
    }
    FILE *file = timed_kept_open_to_add(kept.file->key, rank_path, waits);
    if (NULL == file) {
        const int rc = -errno;
        return 0 == add_lacking(&kept, stream, NULL) ? 0 : rc;
    }
    timed_kept_read(file, take_kept, &kept);
    (void) fseek(file, 0, SEEK_END);
    (void) add_lacking(&kept, stream, file);
    const bool failed = 0 != ferror(file);
    errno = EIO;
    return 0 != fclose(file) || failed ? -errno : 0;
}

static void free_place(void *argument)
{
    entry_t *entry = argument;

    if (NULL != entry->place) {
        timed_place_clear(entry->place);
    }
    timed_map_clear(&entry->kept, NULL);
    free(entry->place);
    free(entry);
}

static void free_binary(void *argument)
{
    timed_binary_close(((entry_t *) argument)->binary);
    free(argument);
}

void timed_names_clear(timed_names_t *names)
{
    timed_map_clear(&names->sites, free);
    timed_map_clear(&names->places, free_place);
    timed_map_clear(&names->binaries, free_binary);
    timed_map_clear(&names->kept_files, free);
}
