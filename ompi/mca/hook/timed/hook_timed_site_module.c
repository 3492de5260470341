/*
 * Symbols are read from the modules' own tables. dladdr() and dlsym() would wait for a thread that
 * is in a library's constructor, and that thread may be waiting for ours.
 */
#include "ompi_config.h"

#include "ompi/mca/hook/timed/hook_timed_site_module.h"

#include "ompi/communicator/communicator.h"

#include <dlfcn.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/auxv.h>
#include <sys/param.h>
#include <sys/stat.h>

/* NOLINTBEGIN(performance-no-int-to-ptr): the loader gives addresses as integers. */

typedef ompi_hook_timed_module_t module_t;

#define MAX_MODULES 512

/* No page is smaller. */
#define PAGE_BYTES 4096

static module_t modules[MAX_MODULES];
static size_t module_count;
static module_t libmpi; /* Only its symbols are used. */

/* Open MPI's components and bindings. Its libraries may be given another name than libmpi. */
static const char *const mpi_files[]
    = {"mca_*_*.so",       "libmca_common_*.so*", "libopen-*.so*",    "lib*_mpifh.so*",
       "lib*_usempi*.so*", "libmpi*_cxx.so*",     "libmpi*_java.so*", "MPI.*python*.so",
       "MPI.*abi3.so",     "MPI.*pypy*.so"};

typedef struct {
    uintptr_t pc;
    module_t module;
    uintptr_t code_start;
} query_t;

static uint64_t mark_of(uintptr_t start, size_t id_offset, const char *name)
{
    uint64_t mark;

    if (0 == id_offset) {
        return timed_checksum(0, name, strlen(name));
    }
    memcpy(&mark, (const void *) (start + id_offset), sizeof(mark));
    return mark;
}

static void read_notes(module_t *module, const Elf64_Phdr *segment)
{
    const size_t alignment = 8 == segment->p_align ? 8 : 4;
    const uint8_t *notes = (const uint8_t *) (module->bias + segment->p_vaddr);

    for (size_t at = 0; at + sizeof(Elf64_Nhdr) <= segment->p_memsz;) {
        const Elf64_Nhdr *note = (const Elf64_Nhdr *) (notes + at);
        const size_t body = roundup(at + sizeof(*note) + note->n_namesz, alignment);
        if (NT_GNU_BUILD_ID == note->n_type && sizeof("GNU") == note->n_namesz
            && body + note->n_descsz <= segment->p_memsz && note->n_descsz <= UINT8_MAX
            && 0 == memcmp(note + 1, "GNU", sizeof("GNU"))) {
            module->build_id = notes + body;
            module->build_id_bytes = (uint8_t) note->n_descsz;
        }
        at = roundup(body + note->n_descsz, alignment);
    }
}

/* Only the hash table tells: the last symbol ends the chain of the last bucket that has any. */
static size_t count_symbols(const uint32_t *gnu_hash)
{
    const uint32_t first = gnu_hash[1];
    const uint32_t *buckets = gnu_hash + 4 + (size_t) 2 * gnu_hash[2];
    const uint32_t *chains = buckets + gnu_hash[0];
    uint32_t last = 0;

    for (const uint32_t *bucket = buckets; bucket < chains; bucket++) {
        last = MAX(last, *bucket);
    }
    if (last < first || 0 == last) {
        return first;
    }
    while (0 == (chains[last - first] & 1)) {
        last++;
    }
    return last + 1;
}

/* The table that a dynamic section names, or NULL. */
static const void *table_of(uintptr_t bias, const Elf64_Dyn *entry, int64_t tag)
{
    for (; DT_NULL != entry->d_tag; entry++) {
        if (tag == entry->d_tag) {
            /* Some loaders relocate the section's addresses, and some do not. */
            return (const void *) (entry->d_un.d_ptr + (entry->d_un.d_ptr < bias ? bias : 0));
        }
    }
    return NULL;
}

static void read_dynamic(module_t *module, const Elf64_Dyn *section)
{
    const uint32_t *gnu_hash = table_of(module->bias, section, DT_GNU_HASH);
    const uint32_t *hash = table_of(module->bias, section, DT_HASH);

    module->symbols = table_of(module->bias, section, DT_SYMTAB);
    module->symbol_names = table_of(module->bias, section, DT_STRTAB);
    module->symbol_count = NULL != hash ? hash[1] : NULL != gnu_hash ? count_symbols(gnu_hash) : 0;
}

static void describe(module_t *module, const struct dl_phdr_info *info)
{
    ompi_hook_timed_identity_t *identity = &module->identity;

    *module = (module_t){.identity.start = UINTPTR_MAX,
                         .unloads = info->dlpi_subs,
                         .bias = info->dlpi_addr,
                         .name = info->dlpi_name};
    for (int i = 0; i < info->dlpi_phnum; i++) {
        const Elf64_Phdr *segment = &info->dlpi_phdr[i];
        const uintptr_t start = info->dlpi_addr + segment->p_vaddr;
        if (PT_LOAD == segment->p_type) {
            identity->start = MIN(identity->start, start & -getauxval(AT_PAGESZ));
            identity->end = MAX(identity->end, start + segment->p_memsz);
        } else if (PT_GNU_EH_FRAME == segment->p_type) {
            identity->eh_frame_hdr = (const uint8_t *) start;
        } else if (PT_NOTE == segment->p_type) {
            read_notes(module, segment);
        } else if (PT_DYNAMIC == segment->p_type) {
            read_dynamic(module, (const Elf64_Dyn *) start);
        }
    }
    const size_t offset = (uintptr_t) module->build_id - identity->start;
    if (module->build_id_bytes >= sizeof(uint64_t) && offset <= PAGE_BYTES - sizeof(uint64_t)) {
        identity->id_offset = offset;
    }
    identity->mark = mark_of(identity->start, identity->id_offset, module->name);
}

static int look_in(struct dl_phdr_info *info, size_t bytes, void *argument)
{
    query_t *query = argument;

    (void) bytes;
    for (int i = 0; i < info->dlpi_phnum; i++) {
        const Elf64_Phdr *segment = &info->dlpi_phdr[i];
        query->code_start = info->dlpi_addr + segment->p_vaddr;
        if (PT_LOAD == segment->p_type && (PF_R | PF_X) == (segment->p_flags & (PF_R | PF_X))
            && query->pc - 1 - query->code_start < segment->p_memsz) {
            describe(&query->module, info);
            return 1;
        }
    }
    return 0;
}

static bool is_same(const module_t *module, const module_t *other)
{
    return 0 == memcmp(&module->identity, &other->identity, sizeof(module->identity));
}

#ifdef DLFO_STRUCT_HAS_EH_DBASE

/* The first page is read only once it is known to be some module's. */
bool ompi_hook_timed_module_has(unsigned unloadable, uintptr_t pc)
{
    const ompi_hook_timed_identity_t *identity = &modules[unloadable - 1].identity;
    struct dl_find_object found;

    return 0 == _dl_find_object((void *) (pc - 1), &found)
           && identity->start == (uintptr_t) found.dlfo_map_start
           && identity->eh_frame_hdr == found.dlfo_eh_frame
           && identity->mark
                  == mark_of(identity->start, identity->id_offset, found.dlfo_link_map->l_name);
}

#else /* Before glibc 2.35 there is no way to ask without the loader's lock. */

static int count_unloads(struct dl_phdr_info *info, size_t bytes, void *count)
{
    (void) bytes;
    *(uint64_t *) count = info->dlpi_subs;
    return 1;
}

bool ompi_hook_timed_module_has(unsigned unloadable, uintptr_t pc)
{
    module_t *module = &modules[unloadable - 1];
    uint64_t unloads = 0;

    dl_iterate_phdr(count_unloads, &unloads);
    if (unloads == atomic_load_explicit(&module->unloads, memory_order_relaxed)) {
        return true;
    }
    query_t query = {.pc = pc};
    if (0 == dl_iterate_phdr(look_in, &query) || !is_same(module, &query.module)) {
        return false;
    }
    atomic_store_explicit(&module->unloads, unloads, memory_order_relaxed);
    return true;
}

#endif

static const char *name_of(const module_t *module, const Elf64_Sym *symbol)
{
    return module->symbol_names + symbol->st_name;
}

static bool is_function(const Elf64_Sym *symbol)
{
    return SHN_UNDEF != symbol->st_shndx && STT_FUNC == ELF64_ST_TYPE(symbol->st_info);
}

static bool starts_with(const char *text, const char *start)
{
    return 0 == strncmp(text, start, strlen(start));
}

/* A program may have an mpi_halo_ of its own, so libmpi must have the function too. */
static bool is_in_standard(const char *name)
{
    static const char *const suffixes[] = {"", "_", "__", "_f", "_f08", "_f08_", "_f08ts_"};

    if (0 != strncasecmp(name, "MPI_", strlen("MPI_"))) {
        return false;
    }
    for (size_t i = 0; i < libmpi.symbol_count; i++) {
        const char *known = name_of(&libmpi, &libmpi.symbols[i]);
        const size_t length = starts_with(known, "PMPI_") ? strlen(++known) : 0;
        if (0 == length || 0 != strncasecmp(name, known, length)) {
            continue;
        }
        for (size_t j = 0; j < sizeof(suffixes) / sizeof(suffixes[0]); j++) {
            if (0 == strcasecmp(name + length, suffixes[j])) {
                return true;
            }
        }
    }
    return false;
}

/* The methods of the C++ bindings are in the namespace MPI. */
static bool is_mpi_name(const char *name)
{
    return starts_with(name, "_ZN3MPI") || starts_with(name, "_ZNK3MPI") || is_in_standard(name);
}

const char *ompi_hook_timed_module_mpi_function(const module_t *module, uintptr_t pc)
{
    const bool is_libmpi = OMPI_HOOK_TIMED_MODULE_LIBMPI == module->kind;

    for (size_t i = 0; i < module->symbol_count; i++) {
        const Elf64_Sym *symbol = &module->symbols[i];
        const char *name = name_of(module, symbol);
        if (pc - 1 - module->bias - symbol->st_value < symbol->st_size && is_function(symbol)
            && (is_libmpi ? starts_with(name, "PMPI_") : is_mpi_name(name))) {
            return name + is_libmpi;
        }
    }
    return NULL;
}

static bool contains(const module_t *module, uintptr_t address)
{
    return module->identity.start <= address && address < module->identity.end;
}

bool ompi_hook_timed_module_is_mpi_file(const char *path)
{
    const char *slash = strrchr(path, '/');

    for (size_t i = 0; NULL != slash && i < sizeof(mpi_files) / sizeof(mpi_files[0]); i++) {
        if (0 == fnmatch(mpi_files[i], slash + 1, 0)) {
            return true;
        }
    }
    return false;
}

/* A library that defines MPI's functions is only a tool, unless it also calls some as a user. */
static ompi_hook_timed_module_kind_t kind_by_symbols(const module_t *module)
{
    bool defines = false;
    bool uses = '\0' == *module->name;

    for (size_t i = 0; i < module->symbol_count && !(defines && uses); i++) {
        const Elf64_Sym *symbol = &module->symbols[i];
        const char *name = name_of(module, symbol);
        defines = defines || (is_function(symbol) && is_mpi_name(name));
        uses = uses || (SHN_UNDEF == symbol->st_shndx && is_in_standard(name));
    }
    return !defines ? OMPI_HOOK_TIMED_MODULE_PROGRAM
           : uses   ? OMPI_HOOK_TIMED_MODULE_MIXED
                    : OMPI_HOOK_TIMED_MODULE_MPI;
}

typedef struct {
    const char *name;    /* The very string that the loader has for a module. */
    const char *parent;  /* The same for the first that needs it, or NULL. */
    bool is_past_loader; /* What dlopen() adds comes after the loader in the list of modules. */
} origin_t;

static bool needs(const struct dl_phdr_info *info, const char *name)
{
    for (int i = 0; i < info->dlpi_phnum; i++) {
        const Elf64_Dyn *entry = (const Elf64_Dyn *) (info->dlpi_addr + info->dlpi_phdr[i].p_vaddr);
        const char *names = PT_DYNAMIC == info->dlpi_phdr[i].p_type
                                ? table_of(info->dlpi_addr, entry, DT_STRTAB)
                                : NULL;
        for (; NULL != names && DT_NULL != entry->d_tag; entry++) {
            if (DT_NEEDED == entry->d_tag && 0 == strcmp(name, names + entry->d_un.d_val)) {
                return true;
            }
        }
    }
    return false;
}

/* Sees the modules before that one. */
static int trace_origin(struct dl_phdr_info *info, size_t bytes, void *argument)
{
    origin_t *origin = argument;
    /* A loader that was run by its name does not say where it is. */
    const uintptr_t loader = getauxval(AT_BASE);

    (void) bytes;
    if (origin->name == info->dlpi_name) {
        return 1;
    }
    origin->is_past_loader = origin->is_past_loader || 0 == loader || loader == info->dlpi_addr;
    if (0 == strcmp(basename(origin->name), basename(info->dlpi_name))) {
        origin->parent = NULL; /* It is this namesake that was needed. */
        origin->is_past_loader = true;
        return 1;
    }
    if (NULL == origin->parent && needs(info, basename(origin->name))) {
        origin->parent = info->dlpi_name;
    }
    return 0;
}

/* It runs as a callback, so that the loader's lock, which is recursive, keeps the parents' names.
 */
static int trace_parents(struct dl_phdr_info *info, size_t bytes, void *name)
{
    (void) info, (void) bytes;
    while (NULL != name) {
        origin_t origin = {.name = name};
        dl_iterate_phdr(trace_origin, &origin);
        if (!origin.is_past_loader) {
            return 1;
        }
        name = (void *) origin.parent;
    }
    return -1;
}

/* Such a module is never unloaded. */
static bool came_with_program(const module_t *module)
{
    return dl_iterate_phdr(trace_parents, (void *) module->name) > 0;
}

static void classify(module_t *module)
{
    const bool is_ours = contains(module, (uintptr_t) modules);
    const bool is_libmpi = is_same(module, &libmpi);

    module->unloadable
        = is_ours || is_libmpi || came_with_program(module) ? 0 : module - modules + 1;
    module->kind = is_libmpi ? OMPI_HOOK_TIMED_MODULE_LIBMPI
                   : is_ours || ompi_hook_timed_module_is_mpi_file(module->name)
                       ? OMPI_HOOK_TIMED_MODULE_MPI
                       : kind_by_symbols(module);
}

int ompi_hook_timed_module_find(uintptr_t pc, module_t **module, uintptr_t *code_start)
{
    /* No program or tool defines this function, or takes its address. */
    query_t query = {.pc = (uintptr_t) ompi_comm_activate + 1};

    if (0 == libmpi.symbol_count && 0 != dl_iterate_phdr(look_in, &query)) {
        libmpi = query.module;
    }
    query = (query_t){.pc = pc};
    if (0 == dl_iterate_phdr(look_in, &query)) {
        return -ENOENT;
    }
    *code_start = query.code_start;
    for (*module = modules; *module < modules + module_count; ++*module) {
        if (is_same(*module, &query.module)) {
            /* It may have been loaded again. */
            (*module)->name = query.module.name;
            (*module)->symbols = query.module.symbols;
            (*module)->symbol_count = query.module.symbol_count;
            (*module)->symbol_names = query.module.symbol_names;
            return 0;
        }
    }
    if (MAX_MODULES == module_count) {
        return -ENOSPC;
    }
    module_count++;
    **module = query.module;
    classify(*module);
    return 0;
}

/*
 * The kernel has a mapped file's absolute path, wherever the program has gone since, and adds
 * " (deleted)" once another file has replaced it. Returns that path within `*line`, or NULL.
 */
static char *find_mapping(uintptr_t address, char **line)
{
    FILE *maps = fopen("/proc/self/maps", "rce");
    size_t capacity = 0;
    char *path = NULL;

    while (NULL != maps && getline(line, &capacity, maps) > 0) {
        char *end;
        if (strtoull(*line, &end, 16) <= address && address < strtoull(end + 1, NULL, 16)) {
            (*line)[strcspn(*line, "\n")] = '\0';
            path = strchr(*line, '/');
            break;
        }
    }
    if (NULL != maps) {
        (void) fclose(maps);
    }
    return path;
}

static bool cut_suffix(char *text, const char *suffix)
{
    char *start = text + strlen(text) - MIN(strlen(text), strlen(suffix));
    const bool has_it = 0 == strcmp(start, suffix);

    if (has_it) {
        *start = '\0';
    }
    return has_it;
}

unsigned ompi_hook_timed_module_number(module_t *module)
{
    timed_module_file_t file = {0};
    struct stat about;
    char *line = NULL;

    if (0 != module->number) {
        return module->number;
    }
    char *path = find_mapping(module->identity.start, &line);
    /* Thousands of ranks would ask one file server, so they do only where they must. */
    if (NULL != path && !cut_suffix(path, " (deleted)") && 0 == module->build_id_bytes
        && 0 == stat(path, &about)) {
        file = (timed_module_file_t){(uint64_t) about.st_size,
                                     about.st_mtim.tv_sec * TIMED_NS_PER_S + about.st_mtim.tv_nsec};
    }
    const char *name = '\0' != *module->name ? module->name : program_invocation_name;
    module->number
        = timed_site_table_put_module(&opal_common_timed.ring, NULL != path ? path : name,
                                      module->build_id, module->build_id_bytes, file);
    free(line);
    return module->number;
}

void ompi_hook_timed_module_forget_all(void)
{
    module_count = 0;
}

/* NOLINTEND(performance-no-int-to-ptr) */
