/* Rewrites entries of global offset tables. Every 64-bit Linux has relocations with addends. */
#include "opal_config.h"

#include "opal/mca/common/timed/common_timed_redirect.h"

#include <link.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* NOLINTBEGIN(performance-no-int-to-ptr): the loader gives addresses as integers. */

typedef struct {
    const char *name;
    void (*replacement)(void);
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

static void store(const object_t *object, uintptr_t entry, void (*replacement)(void))
{
    const uintptr_t page_bytes = (uintptr_t) sysconf(_SC_PAGESIZE);
    const uintptr_t page = entry & -page_bytes;
    /* The loader leaves a last page that is not whole as it is. */
    const bool is_read_only
        = object->read_only[0] <= entry && page < (object->read_only[1] & -page_bytes);

    if (is_read_only && 0 != mprotect((void *) page, page_bytes, PROT_READ | PROT_WRITE)) {
        return;
    }
    __atomic_store_n((void (**)(void)) entry, replacement, __ATOMIC_RELAXED);
    if (is_read_only) {
        mprotect((void *) page, page_bytes, PROT_READ);
    }
}

static void redirect_in(const object_t *object, int table_tag, int size_tag,
                        const request_t *request)
{
    const Elf64_Rela *table = address_of(object, table_tag);
    const Elf64_Sym *symbols = address_of(object, DT_SYMTAB);
    const char *names = address_of(object, DT_STRTAB);

    for (size_t i = 0; i < object->tags[size_tag] / sizeof(*table); i++) {
        const Elf64_Sym *symbol = &symbols[ELF64_R_SYM(table[i].r_info)];
        if (symbol != symbols && SHN_UNDEF == symbol->st_shndx
            && 0 == strcmp(request->name, names + symbol->st_name)) {
            store(object, object->base + table[i].r_offset, request->replacement);
        }
    }
}

static int visit(struct dl_phdr_info *info, size_t size, void *request)
{
    object_t object = {.base = info->dlpi_addr};

    (void) size;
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
            }
        }
    }
    if (sizeof(Elf64_Addr) == sizeof(void *)) {
        redirect_in(&object, DT_JMPREL, DT_PLTRELSZ, request);
        redirect_in(&object, DT_RELA, DT_RELASZ, request); /* With -fno-plt, calls are here. */
    }
    return 0;
}

/* NOLINTEND(performance-no-int-to-ptr) */

void opal_common_timed_redirect(const char *name, void (*replacement)(void))
{
    dl_iterate_phdr(visit, &(request_t){name, replacement});
}
