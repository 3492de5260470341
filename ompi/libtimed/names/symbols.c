#include "names/symbols.h"

#include <gelf.h>
#include <stdlib.h>
#include <string.h>

/* Of aliases, a global one comes last, and is the one that is found. */
static int by_address(const void *left, const void *right)
{
    const timed_symbol_t *first = left;
    const timed_symbol_t *second = right;

    if (first->address != second->address) {
        return first->address < second->address ? -1 : 1;
    }
    return first->is_global != second->is_global ? first->is_global - second->is_global
                                                 : strcmp(second->name, first->name);
}

static void add_table(timed_symbols_t *symbols, Elf *elf, Elf_Data *table, size_t strings)
{
    const size_t most = table->d_size / sizeof(Elf32_Sym);
    timed_symbol_t *list = reallocarray(symbols->list, symbols->count + most + 1, sizeof(*list));
    GElf_Sym symbol;

    symbols->list = NULL == list ? symbols->list : list;
    for (size_t i = 0; NULL != list && i < most && NULL != gelf_getsym(table, (int) i, &symbol);
         i++) {
        const char *name = elf_strptr(elf, strings, symbol.st_name);
        if (STT_FUNC == GELF_ST_TYPE(symbol.st_info) && SHN_UNDEF != symbol.st_shndx
            && 0 != symbol.st_size && NULL != name) {
            list[symbols->count++] = (timed_symbol_t){symbol.st_value, symbol.st_size, name,
                                                      STB_LOCAL != GELF_ST_BIND(symbol.st_info)};
        }
    }
}

void timed_symbols_add(timed_symbols_t *symbols, Elf *elf)
{
    GElf_Shdr header;
    Elf_Data *table;

    for (Elf_Scn *section = NULL; NULL != (section = elf_nextscn(elf, section));) {
        if (NULL != gelf_getshdr(section, &header)
            && (SHT_SYMTAB == header.sh_type || SHT_DYNSYM == header.sh_type)
            && NULL != (table = elf_getdata(section, NULL))) {
            add_table(symbols, elf, table, header.sh_link);
        }
    }
    if (symbols->count > 0) {
        qsort(symbols->list, symbols->count, sizeof(*symbols->list), by_address);
    }
}

const timed_symbol_t *timed_symbols_at(const timed_symbols_t *symbols, uint64_t address)
{
    size_t low = 0;

    for (size_t high = symbols->count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (symbols->list[middle].address <= address) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low > 0 && address - symbols->list[low - 1].address < symbols->list[low - 1].bytes
               ? &symbols->list[low - 1]
               : NULL;
}

const timed_symbol_t *timed_symbols_named(const timed_symbols_t *symbols, const char *name)
{
    const timed_symbol_t *found = NULL;

    for (size_t i = 0; i < symbols->count; i++) {
        if (0 != strcmp(name, symbols->list[i].name)) {
            continue;
        }
        if (NULL != found && found->address != symbols->list[i].address) {
            return NULL;
        }
        found = &symbols->list[i];
    }
    return found;
}
