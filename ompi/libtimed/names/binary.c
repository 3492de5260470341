/* libdwfl would find these files too, but it asks the servers in DEBUGINFOD_URLS for the others. */
#include "names/binary.h"

#include "names/demangle.h"
#include "names/lines.h"
#include "opal/timed/clock.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define SYSTEM_DEBUG_DIR "/usr/lib/debug"

typedef struct {
    Elf *elf; /* NULL if there is no file. */
    int fd;
    struct stat about;
} file_t;

struct timed_binary {
    file_t module; /* The first that was found, which may be a debug file. */
    file_t debug;  /* A second one, if the first has no lines. */
    timed_symbols_t symbols;
    timed_lines_t *lines;
};

typedef struct {
    timed_binary_t *binary;
    const timed_binary_id_t *id;
    const char *link; /* The debug file that the module names, or NULL; and its checksum. */
    GElf_Word link_crc;
} search_t;

static int64_t modified_ns(const struct stat *about)
{
    return (int64_t) ((uint64_t) about->st_mtim.tv_sec * TIMED_NS_PER_S + about->st_mtim.tv_nsec);
}

static void close_file(file_t *file)
{
    if (NULL != file->elf) {
        elf_end(file->elf);
        close(file->fd);
        file->elf = NULL;
    }
}

/* The path comes from a recording, and opening a device or a pipe could do anything. */
static bool open_file(file_t *file, const char *path)
{
    file->elf = NULL;
    if (0 != stat(path, &file->about) || !S_ISREG(file->about.st_mode)
        || (file->fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC)) < 0) {
        return false;
    }
    if (0 != fstat(file->fd, &file->about)
        || NULL == (file->elf = elf_begin(file->fd, ELF_C_READ_MMAP, NULL))) {
        close(file->fd);
    }
    return NULL != file->elf;
}

/* The CRC-32 of .gnu_debuglink. */
static GElf_Word crc_of(const file_t *file)
{
    size_t count = 0;
    const uint8_t *bytes = (const uint8_t *) elf_rawfile(file->elf, &count);
    uint32_t table[256];
    uint32_t crc = UINT32_MAX;

    for (uint32_t i = 0; i < 256; i++) {
        table[i] = i;
        for (int bit = 0; bit < 8; bit++) {
            table[i] = table[i] >> 1 ^ (0 != (table[i] & 1) ? 0xedb88320 : 0);
        }
    }
    for (size_t i = 0; NULL != bytes && i < count; i++) {
        crc = crc >> 8 ^ table[(crc ^ bytes[i]) & 0xff];
    }
    return ~crc;
}

static bool fits(const search_t *search, const file_t *file)
{
    const timed_binary_id_t *id = search->id;
    const void *build_id;
    const ssize_t bytes = dwelf_elf_gnu_build_id(file->elf, &build_id);

    if (0 != id->build_id_bytes) {
        return bytes >= (ssize_t) id->build_id_bytes
               && 0 == memcmp(build_id, id->build_id, id->build_id_bytes);
    }
    if (NULL != search->binary->module.elf) {
        return NULL != search->link && search->link_crc == crc_of(file);
    }
    return 0 != id->modified_ns && id->modified_ns == modified_ns(&file->about)
           && id->file_bytes == (uint64_t) file->about.st_size;
}

static __attribute__((format(printf, 2, 3))) void try_path(search_t *search, const char *format,
                                                           ...)
{
    timed_binary_t *binary = search->binary;
    char path[PATH_MAX];
    va_list arguments;
    file_t file;

    va_start(arguments, format);
    const int length = vsnprintf(path, sizeof(path), format, arguments);
    va_end(arguments);
    if (NULL != binary->lines || length >= PATH_MAX || !open_file(&file, path)) {
        return;
    }
    if (!fits(search, &file)) {
        close_file(&file);
        return;
    }
    binary->lines = timed_lines_open(file.elf, path, &binary->symbols);
    if (NULL == binary->module.elf) {
        binary->module = file;
        search->link = dwelf_elf_gnu_debuglink(file.elf, &search->link_crc);
    } else {
        close_file(&binary->debug);
        binary->debug = file;
    }
}

/* `length` is that of the directory's name. */
static void try_debug_dir(search_t *search, const char *dir, int length)
{
    const timed_binary_id_t *id = search->id;
    const char *name = basename(id->path);
    char hex[2 * UINT8_MAX + 1] = "";

    try_path(search, "%.*s/%s", length, dir, name);
    for (size_t i = 0; i < id->build_id_bytes && i < UINT8_MAX; i++) {
        (void) snprintf(hex + 2 * i, 3, "%02x", id->build_id[i]);
    }
    if ('\0' != *hex) {
        try_path(search, "%.*s/.build-id/%.2s/%s.debug", length, dir, hex, hex + 2);
    }
    if (NULL != search->link) {
        try_path(search, "%.*s/%s", length, dir, search->link);
        try_path(search, "%.*s%.*s%s", length, dir, (int) (name - id->path), id->path,
                 search->link);
    }
    try_path(search, "%.*s/%s.debug", length, dir, name);
}

static void search_files(search_t *search)
{
    const char *path = search->id->path;
    const int dir_length = (int) (basename(path) - path);
    const char *dirs = secure_getenv("TIMED_DEBUG_PATH");

    try_path(search, "%s", path);
    if (NULL == search->binary->module.elf) {
        try_path(search, "/proc/%d/exe", search->id->pid);
    }
    if (NULL != search->link) {
        try_path(search, "%.*s%s", dir_length, path, search->link);
        try_path(search, "%.*s.debug/%s", dir_length, path, search->link);
    }
    try_path(search, "%s.debug", path);
    for (; NULL != dirs && '\0' != *(dirs += strspn(dirs, ":")); dirs += strcspn(dirs, ":")) {
        try_debug_dir(search, dirs, (int) strcspn(dirs, ":"));
    }
    try_debug_dir(search, SYSTEM_DEBUG_DIR, strlen(SYSTEM_DEBUG_DIR));
}

timed_binary_t *timed_binary_open(const timed_binary_id_t *id)
{
    timed_binary_t *binary = calloc(1, sizeof(*binary));

    if (NULL == binary) {
        return NULL;
    }
    (void) elf_version(EV_CURRENT);
    search_files(&(search_t){.binary = binary, .id = id});
    if (NULL == binary->module.elf) {
        free(binary);
        return NULL;
    }
    timed_symbols_add(&binary->symbols, binary->module.elf);
    timed_symbols_add(&binary->symbols, binary->debug.elf);
    return binary;
}

void timed_binary_close(timed_binary_t *binary)
{
    if (NULL != binary) {
        timed_lines_close(binary->lines);
        free(binary->symbols.list);
        close_file(&binary->debug);
        close_file(&binary->module);
        free(binary);
    }
}

/* A linker makes a new file, but cp writes into the one that we have mapped. */
static bool is_unchanged(const file_t *file)
{
    struct stat about;

    return NULL == file->elf
           || (0 == fstat(file->fd, &about) && about.st_size == file->about.st_size
               && modified_ns(&about) == modified_ns(&file->about));
}

void timed_binary_find(timed_binary_t *binary, uint64_t address, const char *api,
                       timed_place_t *place)
{
    if (!is_unchanged(&binary->module) || !is_unchanged(&binary->debug)) {
        return;
    }
    if (NULL != binary->lines) {
        timed_lines_find(binary->lines, address, api, place);
    }
    const timed_symbol_t *symbol = timed_symbols_at(&binary->symbols, address - 1);
    if (0 == place->count && NULL != symbol) {
        timed_place_add(place, timed_demangle(symbol->name), strdup(""));
    }
}
