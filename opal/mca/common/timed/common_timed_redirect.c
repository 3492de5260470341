/* Rewrites entries of global offset tables. Every 64-bit Linux has relocations with addends. */
#include "opal_config.h"

#include "opal/mca/common/timed/common_timed_redirect.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <linux/futex.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* NOLINTBEGIN(performance-no-int-to-ptr): the loader gives addresses as integers. */

typedef void (*function_t)(void);

typedef struct {
    opal_common_timed_redirect_t *redirect;
    bool undoes;
    const char *failure;
} request_t;

typedef struct {
    const char *path;
    uintptr_t base;
    uintptr_t gnu_hash;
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
    bool is_call; /* It is only jumped through, and may not be bound yet. */
} import_t;

#define NOT_WRITABLE "its library's table of imports cannot be made writable"
#define NOT_KEPT "the loader would not keep timed loaded"

static object_t object_of(const struct dl_phdr_info *info)
{
    object_t object = {.path = info->dlpi_name,
                       .base = info->dlpi_addr,
                       .segments = info->dlpi_phdr,
                       .segment_count = info->dlpi_phnum};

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
            } else if (DT_GNU_HASH == entry->d_tag) {
                object.gnu_hash = entry->d_un.d_val;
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
static const void *relocate(const object_t *object, uintptr_t address)
{
    return (const void *) (address + (address < object->base ? object->base : 0));
}

static const void *address_of(const object_t *object, int tag)
{
    return relocate(object, object->tags[tag]);
}

/* Has the kernel OR the word with 0, atomically. Returns 0, EFAULT if it may not, or another error.
 */
static int try_writing(uintptr_t address)
{
    uint32_t unused = 0;

    return syscall(SYS_futex, &unused, FUTEX_WAKE_OP_PRIVATE, 0, NULL, address & -sizeof(unused),
                   FUTEX_OP(FUTEX_OP_OR, 0, FUTEX_OP_CMP_EQ, 0))
                   < 0
               ? errno
               : 0;
}

/* A tool such as GOTCHA makes a table writable once, and counts on its staying so. */
static bool store(uintptr_t entry, function_t function)
{
    const uintptr_t page_bytes = (uintptr_t) sysconf(_SC_PAGESIZE);
    void *page = (void *) (entry & -page_bytes);
    const int error = try_writing(entry);

    if (0 != error
        && (EFAULT != error || 0 != mprotect(page, page_bytes, PROT_READ | PROT_WRITE))) {
        return false;
    }
    /* Whoever calls the function finds what was prepared for it. */
    __atomic_store_n((function_t *) entry, function, __ATOMIC_RELEASE);
    if (0 != error) {
        mprotect(page, page_bytes, PROT_READ);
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
                store(import->entry, redirect->entries[i].before);
            }
        }
    } else if (NULL != redirect->caller && OPAL_COMMON_TIMED_REDIRECT_ENTRIES == redirect->count) {
        request->failure = "its library imports it too often";
    } else if (!store(import->entry, redirect->replacement)) {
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

/*
 * The rest reads the libraries' own tables. dlopen(), dlsym() and dladdr() would wait for a thread
 * that is in a library's constructor, which may be waiting for ours, and would clear dlerror().
 */

static function_t defined_at(const object_t *object, uint32_t index, const char *name)
{
    const Elf64_Sym *symbol = (const Elf64_Sym *) address_of(object, DT_SYMTAB) + index;
    const char *names = address_of(object, DT_STRTAB);

    return SHN_UNDEF != symbol->st_shndx && 0 == strcmp(name, names + symbol->st_name)
               ? (function_t) (object->base + symbol->st_value)
               : NULL;
}

static function_t find_by_gnu_hash(const object_t *object, const char *name)
{
    const uint32_t *table = relocate(object, object->gnu_hash);
    const uint32_t *buckets = table + 4 + (size_t) 2 * table[2];
    const uint32_t *chains = buckets + table[0];
    function_t found = NULL;
    uint32_t hash = 5381;

    for (const char *at = name; '\0' != *at; at++) {
        hash = hash * 33 + (unsigned char) *at;
    }
    for (uint32_t i = 0 == table[0] ? 0 : buckets[hash % table[0]]; 0 != i && NULL == found;) {
        const uint32_t link = chains[i - table[1]];
        found = (link | 1) == (hash | 1) ? defined_at(object, i, name) : NULL;
        i = 0 != (link & 1) ? 0 : i + 1;
    }
    return found;
}

static function_t find_by_sysv_hash(const object_t *object, const char *name)
{
    const Elf_Symndx *table = address_of(object, DT_HASH);
    function_t found = NULL;
    uint32_t hash = 0;

    for (const char *at = name; '\0' != *at; at++) {
        hash = (hash << 4) + (unsigned char) *at;
        hash = (hash ^ (hash >> 24 & 0xf0)) & 0x0fffffff;
    }
    for (Elf_Symndx i = 0 == table[0] ? 0 : table[2 + hash % table[0]]; 0 != i && NULL == found;
         i = table[2 + table[0] + i]) {
        found = defined_at(object, i, name);
    }
    return found;
}

static function_t definition_in(const object_t *object, const char *name)
{
    if (0 != object->gnu_hash) {
        return find_by_gnu_hash(object, name);
    }
    return 0 != object->tags[DT_HASH] ? find_by_sysv_hash(object, name) : NULL;
}

/* A look at the libraries that call any of the stand-ins' functions. */
typedef struct {
    opal_common_timed_callers_t *callers;
    object_t *objects;
    size_t count;
    const object_t *callee;
    bool is_relocated; /* These two are of the library in hand. */
    bool hides_addresses;
    bool is_unfinished;
    const char *failure;
} look_t;

/* The loader lists a library before it relocates it and then protects its table. */
static bool is_relocated(const object_t *object)
{
#ifdef DLFO_STRUCT_HAS_EH_DBASE
    struct dl_find_object found;

    return 0 == _dl_find_object((void *) address_of(object, DT_SYMTAB), &found);
#else
    /*
     * Before glibc 2.35 only that protection tells. Where there is none to come, it is enough that
     * an entry is changed only once it has a function's address.
     */
    const uintptr_t page_bytes = (uintptr_t) sysconf(_SC_PAGESIZE);

    return '\0' == *object->path || object->read_only[0] >= (object->read_only[1] & -page_bytes)
           || EFAULT == try_writing(object->read_only[0]);
#endif
}

/* Where a second library has the name, only the loader knows which it will bind a call to. */
static function_t only_definition(const look_t *look, const char *name)
{
    for (const object_t *object = look->objects; object < look->objects + look->count; object++) {
        if (object != look->callee && NULL != definition_in(object, name)) {
            return NULL;
        }
    }
    return definition_in(look->callee, name);
}

static void stand_in_for(const import_t *import, void *data)
{
    look_t *look = data;
    opal_common_timed_stand_in_t *stand_in
        = import->is_call || look->hides_addresses ? look->callers->find(import->name) : NULL;

    if (NULL == stand_in || !holds(import->object, import->entry, PF_W)
        || 0 != import->entry % sizeof(function_t)) {
        return;
    }
    if (!look->is_relocated) {
        look->is_unfinished = true;
        return;
    }
    function_t target = present_of(import);
    if (import->is_call && holds(import->object, (uintptr_t) target, 0)) {
        target = only_definition(look, import->name);
    }
    if (NULL == stand_in->real) {
        stand_in->real = definition_in(look->callee, stand_in->name);
    }
    if (NULL != target && target == stand_in->real
        && !store(import->entry, stand_in->replacement)) {
        look->failure = NOT_WRITABLE;
    }
}

static int list_object(struct dl_phdr_info *info, size_t size, void *data)
{
    look_t *look = data;

    (void) size;
    if (NULL != look->objects) {
        look->objects[look->count] = object_of(info);
    }
    look->count++;
    return 0;
}

/*
 * It runs as a callback, so that no library comes or goes and no other thread looks. That lock is
 * recursive, and the loader runs no constructor under it.
 */
static int look_at_all(struct dl_phdr_info *info, size_t size, void *data)
{
    look_t *look = data;

    (void) size;
    if (info->dlpi_adds == look->callers->loads) {
        return 1;
    }
    dl_iterate_phdr(list_object, look);
    if (NULL == (look->objects = calloc(look->count + 1, sizeof(*look->objects)))) {
        look->failure = "there is no memory";
        return 1;
    }
    look->count = 0;
    dl_iterate_phdr(list_object, look);
    for (size_t i = 0; i < look->count; i++) {
        if (holds(&look->objects[i], (uintptr_t) look->callers->callee, 0)) {
            look->callee = &look->objects[i];
        }
    }
    for (size_t i = 0; NULL != look->callee && i < look->count; i++) {
        look->is_relocated = is_relocated(&look->objects[i]);
        look->hides_addresses = look->callers->hides_addresses(look->objects[i].path);
        each_import(&look->objects[i], stand_in_for, look);
    }
    free(look->objects);
    look->callers->loads = look->is_unfinished ? 0 : info->dlpi_adds;
    return 1;
}

/* NOLINTEND(performance-no-int-to-ptr) */

bool opal_common_timed_stay_loaded(void)
{
    static atomic_bool stays;
    Dl_info self;

    if (!stays && 0 != dladdr((void *) visit, &self)
        && NULL != dlopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE)) {
        stays = true;
    }
    return stays;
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

const char *opal_common_timed_redirect_callers(opal_common_timed_callers_t *callers)
{
    const int error = errno;
    look_t look = {.callers = callers};

    if (!opal_common_timed_stay_loaded()) {
        return NOT_KEPT;
    }
    dl_iterate_phdr(look_at_all, &look);
    errno = error;
    return look.failure;
}
