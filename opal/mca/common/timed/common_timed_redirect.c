/* Rewrites entries of global offset tables. Every 64-bit Linux has relocations with addends. */
#include "opal_config.h"

#include "opal/mca/common/timed/common_timed_redirect.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* NOLINTBEGIN(performance-no-int-to-ptr): the loader gives addresses as integers. */

typedef void (*function_t)(void);

typedef struct {
    opal_common_timed_redirect_t *redirect;
    bool undoes;
    const char *failure;
} request_t;

typedef struct {
    uintptr_t base;
    uintptr_t tags[DT_NUM]; /* The values of its dynamic section. */
    uintptr_t read_only[2]; /* What the loader protects after relocating. */
    size_t nameless;        /* The first so many relocations name no symbol. */
    const ElfW(Phdr) * segments;
    int segment_count;
} object_t;

/* One place in which the loader puts the address of another library's symbol. */
typedef struct {
    const object_t *object;
    const char *name;
    uintptr_t entry;
    bool may_be_lazy;
} import_t;

#define NOT_WRITABLE "its library's table of imports cannot be made writable"
#define NOT_KEPT "the loader would not keep timed loaded"

static object_t object_of(const struct dl_phdr_info *info)
{
    object_t object
        = {.base = info->dlpi_addr, .segments = info->dlpi_phdr, .segment_count = info->dlpi_phnum};

    for (const ElfW(Phdr) *segment = info->dlpi_phdr; segment < info->dlpi_phdr + info->dlpi_phnum;
         segment++) {
        const uintptr_t start = object.base + segment->p_vaddr;
        if (PT_GNU_RELRO == segment->p_type) {
            object.read_only[0] = start;
            object.read_only[1] = start + segment->p_memsz;
        }
        for (const ElfW(Dyn) *entry = (const void *) start;
             PT_DYNAMIC == segment->p_type && DT_NULL != entry->d_tag; entry++) {
            if (entry->d_tag > 0 && entry->d_tag < DT_NUM) {
                object.tags[entry->d_tag] = entry->d_un.d_val;
            } else if (DT_RELACOUNT == entry->d_tag) {
                object.nameless = entry->d_un.d_val;
            }
        }
    }
    return object;
}

/* Whether the address is in one of its segments that has these permissions. */
static bool holds(const object_t *object, uintptr_t address, unsigned flags)
{
    for (int i = 0; i < object->segment_count; i++) {
        const ElfW(Phdr) *segment = &object->segments[i];
        if (PT_LOAD == segment->p_type && flags == (segment->p_flags & flags)
            && address - object->base - segment->p_vaddr < segment->p_memsz) {
            return true;
        }
    }
    return false;
}

/* Some loaders relocate the dynamic section's addresses, and some do not. */
static const void *address_of(const object_t *object, int tag)
{
    return (const void *) (object->tags[tag]
                           + (object->tags[tag] < object->base ? object->base : 0));
}

static bool store(const object_t *object, uintptr_t entry, function_t function)
{
    const uintptr_t page_bytes = (uintptr_t) sysconf(_SC_PAGESIZE);
    const uintptr_t page = entry & -page_bytes;
    /* The loader leaves a last page that is not whole as it is. */
    const bool is_read_only
        = object->read_only[0] <= entry && page < (object->read_only[1] & -page_bytes);

    if (is_read_only && 0 != mprotect((void *) page, page_bytes, PROT_READ | PROT_WRITE)) {
        return false;
    }
    /* Whoever calls the function finds what was prepared for it. */
    __atomic_store_n((function_t *) entry, function, __ATOMIC_RELEASE);
    if (is_read_only) {
        mprotect((void *) page, page_bytes, PROT_READ);
    }
    return true;
}

static void each_import(const object_t *object, void (*visit)(const import_t *, void *), void *data)
{
    /* With -fno-plt, calls are in the second table too. */
    static const int tags[2][2] = {{DT_JMPREL, DT_PLTRELSZ}, {DT_RELA, DT_RELASZ}};
    const Elf64_Sym *symbols = address_of(object, DT_SYMTAB);
    const char *names = address_of(object, DT_STRTAB);

    for (int t = 0; t < 2 && sizeof(Elf64_Addr) == sizeof(void *); t++) {
        const Elf64_Rela *table = address_of(object, tags[t][0]);
        for (size_t i = t * object->nameless; i < object->tags[tags[t][1]] / sizeof(*table); i++) {
            const Elf64_Sym *symbol = &symbols[ELF64_R_SYM(table[i].r_info)];
            if (symbol != symbols && SHN_UNDEF == symbol->st_shndx) {
                visit(&(import_t){object, names + symbol->st_name, object->base + table[i].r_offset,
                                  0 == t},
                      data);
            }
        }
    }
}

static function_t present_of(const import_t *import)
{
    return __atomic_load_n((function_t *) import->entry, __ATOMIC_RELAXED);
}

static void change(const import_t *import, void *data)
{
    request_t *request = data;
    opal_common_timed_redirect_t *redirect = request->redirect;

    if (0 != strcmp(redirect->name, import->name)) {
        return;
    }
    const function_t present = present_of(import);
    if (request->undoes) {
        for (int i = 0; i < redirect->count; i++) {
            if (import->entry == redirect->entries[i].address && present == redirect->replacement) {
                store(import->object, import->entry, redirect->entries[i].before);
            }
        }
    } else if (NULL != redirect->caller && OPAL_COMMON_TIMED_REDIRECT_ENTRIES == redirect->count) {
        request->failure = "its library imports it too often";
    } else if (!store(import->object, import->entry, redirect->replacement)) {
        request->failure = NOT_WRITABLE;
    } else if (NULL != redirect->caller) {
        redirect->entries[redirect->count].address = import->entry;
        redirect->entries[redirect->count++].before = present;
    }
}

static int visit(struct dl_phdr_info *info, size_t size, void *request)
{
    const uintptr_t caller = (uintptr_t) ((request_t *) request)->redirect->caller;
    const object_t object = object_of(info);

    (void) size;
    if (0 == caller || holds(&object, caller, 0)) {
        each_import(&object, change, request);
    }
    return 0;
}

/* A look at the libraries that call any of the stand-ins' functions. */
typedef struct {
    opal_common_timed_find_stand_in_t *find;
    unsigned long long loads; /* The loader's count of them, as of this look. */
    char **paths;
    size_t path_count;
    object_t first; /* The program. */
    void *program;  /* Its handle, */
    void *callee;   /* and that of the library with the real functions. */
    const char *failure;

    /* Of the library in hand. */
    bool calls_any;
    void *handle;
    struct link_map *map;
    object_t object;
} look_t;

/* The program's path is empty. This waits for a dlopen() that another thread is in. */
static void *hold_library(const char *path)
{
    return dlopen('\0' == *path ? NULL : path, RTLD_LAZY | RTLD_NOLOAD);
}

static struct link_map *owner_of(void *address)
{
    struct link_map *owner = NULL;
    Dl_info info;

    return 0 != dladdr1(address, &info, (void **) &owner, RTLD_DL_LINKMAP) ? owner : NULL;
}

/* What the loader would bind the library's call to. */
static function_t definition_of(const look_t *look, const char *name)
{
    void *address = dlsym(look->program, name);
    const ElfW(Sym) *symbol = NULL;
    Dl_info info;

    if (NULL == address) {
        return (function_t) dlsym(look->handle, name);
    }
    /* A program at a fixed address that takes a function's address lends it that of its stub. */
    if (!holds(&look->first, (uintptr_t) address, 0)
        || 0 == dladdr1(address, &info, (void **) &symbol, RTLD_DL_SYMENT) || NULL == symbol
        || SHN_UNDEF != symbol->st_shndx) {
        return (function_t) address;
    }
    for (struct link_map *map = owner_of(address)->l_next; NULL != map; map = map->l_next) {
        void *handle = hold_library(map->l_name);
        address = NULL == handle ? NULL : dlsym(handle, name);
        if (NULL != handle) {
            dlclose(handle);
        }
        if (NULL != address && map == owner_of(address)) {
            return (function_t) address;
        }
    }
    return NULL;
}

static void stand_in_for(const import_t *import, void *data)
{
    look_t *look = data;
    opal_common_timed_stand_in_t *stand_in = look->find(import->name);

    if (NULL == stand_in || !holds(import->object, import->entry, PF_W)
        || 0 != import->entry % sizeof(function_t)) {
        return;
    }
    function_t target = present_of(import);
    if (import->may_be_lazy && holds(import->object, (uintptr_t) target, 0)) {
        target = definition_of(look, import->name);
    }
    if (NULL == stand_in->real) {
        stand_in->real = (function_t) dlsym(look->callee, stand_in->name);
    }
    if (NULL != target && target == stand_in->real
        && !store(import->object, import->entry, stand_in->replacement)) {
        look->failure = NOT_WRITABLE;
    }
}

static void notice(const import_t *import, void *data)
{
    look_t *look = data;

    look->calls_any = look->calls_any || NULL != look->find(import->name);
}

/* The loader lists a library before it has relocated it, so nothing may be changed here. */
static int list_caller(struct dl_phdr_info *info, size_t size, void *data)
{
    look_t *look = data;

    (void) size;
    if (NULL == look->first.segments && info->dlpi_adds == look->loads) {
        return 1;
    }
    const object_t object = object_of(info);
    if (NULL == look->first.segments) {
        look->first = object;
        look->loads = info->dlpi_adds;
    }
    look->calls_any = false;
    each_import(&object, notice, look);
    if (look->calls_any) {
        char **paths = realloc(look->paths, (look->path_count + 1) * sizeof(*paths));
        look->paths = NULL == paths ? look->paths : paths;
        if (NULL == paths || NULL == (paths[look->path_count] = strdup(info->dlpi_name))) {
            look->failure = "there is no memory";
            return 1;
        }
        look->path_count++;
    }
    return 0;
}

static int find_object(struct dl_phdr_info *info, size_t size, void *data)
{
    look_t *look = data;

    (void) size;
    if (info->dlpi_addr != look->map->l_addr || 0 != strcmp(info->dlpi_name, look->map->l_name)) {
        return 0;
    }
    look->object = object_of(info);
    return 1;
}

static void stand_in_within(look_t *look, const char *path)
{
    look->handle = hold_library(path);
    if (NULL == look->handle) {
        return; /* It has been unloaded. */
    }
    if (0 == dlinfo(look->handle, RTLD_DI_LINKMAP, (void *) &look->map)
        && 0 != dl_iterate_phdr(find_object, look)) {
        each_import(&look->object, stand_in_for, look);
    }
    dlclose(look->handle);
}

/* NOLINTEND(performance-no-int-to-ptr) */

bool opal_common_timed_stay_loaded(void)
{
    Dl_info self;

    return 0 != dladdr((void *) visit, &self)
           && NULL != dlopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}

const char *opal_common_timed_redirect(opal_common_timed_redirect_t *redirect)
{
    request_t request = {.redirect = redirect};

    if (!opal_common_timed_stay_loaded()) {
        return NOT_KEPT;
    }
    dl_iterate_phdr(visit, &request);
    if (NULL != request.failure) {
        opal_common_timed_redirect_undo(redirect);
    } else if (NULL != redirect->caller && 0 == redirect->count) {
        request.failure = "its library does not import it";
    }
    return request.failure;
}

void opal_common_timed_redirect_undo(opal_common_timed_redirect_t *redirect)
{
    if (redirect->count > 0) {
        dl_iterate_phdr(visit, &(request_t){.redirect = redirect, .undoes = true});
        redirect->count = 0;
    }
}

static void stand_in_within_each(look_t *look, void (*callee)(void))
{
    const struct link_map *owner = owner_of((void *) callee);

    if (NULL == owner || !opal_common_timed_stay_loaded()) {
        look->failure = NOT_KEPT;
        return;
    }
    /* Neither can be unloaded while we are not, so the handles need no closing. */
    look->program = hold_library("");
    look->callee = hold_library(owner->l_name);
    for (size_t i = 0; i < look->path_count; i++) {
        stand_in_within(look, look->paths[i]);
    }
}

const char *opal_common_timed_redirect_callers(void (*callee)(void),
                                               opal_common_timed_find_stand_in_t *find)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static unsigned long long loads;

    /* Its holder may be waiting for the loader's lock, and we may be in a constructor. */
    if (0 != pthread_mutex_trylock(&lock)) {
        return NULL;
    }
    look_t look = {.find = find, .loads = loads};
    dl_iterate_phdr(list_caller, &look);
    loads = look.loads;
    if (look.path_count > 0) {
        stand_in_within_each(&look, callee);
    }
    while (look.path_count > 0) {
        free(look.paths[--look.path_count]);
    }
    free((void *) look.paths);
    pthread_mutex_unlock(&lock);
    return look.failure;
}
