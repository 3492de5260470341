/* Rewrites entries of global offset tables. Every 64-bit Linux has relocations with addends. */
#include "opal_config.h"

#include "opal/mca/common/timed/common_timed_redirect.h"

#include <dlfcn.h>
#include <link.h>
#include <stdbool.h>
#include <stdint.h>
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
} object_t;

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
    __atomic_store_n((function_t *) entry, function, __ATOMIC_RELAXED);
    if (is_read_only) {
        mprotect((void *) page, page_bytes, PROT_READ);
    }
    return true;
}

static void change(const object_t *object, uintptr_t entry, request_t *request)
{
    opal_common_timed_redirect_t *redirect = request->redirect;
    const function_t present = __atomic_load_n((function_t *) entry, __ATOMIC_RELAXED);

    if (request->undoes) {
        for (int i = 0; i < redirect->count; i++) {
            if (entry == redirect->entries[i].address && present == redirect->replacement) {
                store(object, entry, redirect->entries[i].before);
            }
        }
    } else if (NULL != redirect->caller && OPAL_COMMON_TIMED_REDIRECT_ENTRIES == redirect->count) {
        request->failure = "its library imports it too often";
    } else if (!store(object, entry, redirect->replacement)) {
        request->failure = "its library's table of imports cannot be made writable";
    } else if (NULL != redirect->caller) {
        redirect->entries[redirect->count].address = entry;
        redirect->entries[redirect->count++].before = present;
    }
}

static void redirect_in(const object_t *object, int table_tag, int size_tag, request_t *request)
{
    const Elf64_Rela *table = address_of(object, table_tag);
    const Elf64_Sym *symbols = address_of(object, DT_SYMTAB);
    const char *names = address_of(object, DT_STRTAB);

    for (size_t i = 0; i < object->tags[size_tag] / sizeof(*table); i++) {
        const Elf64_Sym *symbol = &symbols[ELF64_R_SYM(table[i].r_info)];
        if (symbol != symbols && SHN_UNDEF == symbol->st_shndx
            && 0 == strcmp(request->redirect->name, names + symbol->st_name)) {
            change(object, object->base + table[i].r_offset, request);
        }
    }
}

static int visit(struct dl_phdr_info *info, size_t size, void *request)
{
    const uintptr_t caller = (uintptr_t) ((request_t *) request)->redirect->caller;
    object_t object = {.base = info->dlpi_addr};
    bool is_meant = 0 == caller;

    (void) size;
    for (const ElfW(Phdr) *segment = info->dlpi_phdr; segment < info->dlpi_phdr + info->dlpi_phnum;
         segment++) {
        const uintptr_t start = object.base + segment->p_vaddr;
        is_meant = is_meant || (PT_LOAD == segment->p_type && caller - start < segment->p_memsz);
        if (PT_GNU_RELRO == segment->p_type) {
            object.read_only[0] = start;
            object.read_only[1] = start + segment->p_memsz;
        }
        for (const ElfW(Dyn) *entry = (const void *) start;
             PT_DYNAMIC == segment->p_type && DT_NULL != entry->d_tag; entry++) {
            if (entry->d_tag > 0 && entry->d_tag < DT_NUM) {
                object.tags[entry->d_tag] = entry->d_un.d_val;
            }
        }
    }
    if (is_meant && sizeof(Elf64_Addr) == sizeof(void *)) {
        redirect_in(&object, DT_JMPREL, DT_PLTRELSZ, request);
        redirect_in(&object, DT_RELA, DT_RELASZ, request); /* With -fno-plt, calls are here. */
    }
    return 0;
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
        return "the loader would not keep timed loaded";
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
