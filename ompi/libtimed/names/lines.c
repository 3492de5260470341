#include "names/lines.h"

#include "names/demangle.h"
#include "timed.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <elfutils/libdwelf.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

/* Deeper nests of entries are not followed, so that a damaged file cannot exhaust the stack. */
#define MAX_DEPTH 64

/* The longest chain of tail calls that is followed, and the most functions that are searched. */
#define MAX_TAIL_CALLS 4
#define MAX_SEARCHED 64

/* A linker leaves the code that it discarded at one of the first addresses. */
#define DISCARDED 1

typedef struct {
    Dwarf_Addr from;
    Dwarf_Addr to;
    Dwarf_Die die;
} range_t;

typedef struct {
    range_t *list;
    size_t count;
} ranges_t;

struct timed_lines {
    Dwarf *dwarf;
    char path[PATH_MAX]; /* The file's, without links. */
    const timed_symbols_t *symbols;
    ranges_t units;      /* Clang writes no .debug_aranges, so we make our own. */
    ranges_t *functions; /* Those of each unit, in the place of its first range. */
};

/* The scopes around an address, from its function inward. */
typedef struct {
    Dwarf_Die unit;
    Dwarf_Die scopes[MAX_DEPTH];
    size_t count;
} nest_t;

#define EACH_CHILD(child, parent)                                                                  \
    for (int child##_end = dwarf_child(parent, &(child)); 0 == child##_end;                        \
         child##_end = dwarf_siblingof(&(child), &(child)))

static void add_ranges(ranges_t *ranges, Dwarf_Die *die)
{
    range_t range = {.die = *die};
    Dwarf_Addr base;

    for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &range.from, &range.to)) > 0;) {
        /* The list doubles whenever its count is a power of two. */
        if (0 == (ranges->count & (ranges->count - 1))) {
            range_t *list = reallocarray(ranges->list, 2 * ranges->count + 1, sizeof(*list));
            if (NULL == list) {
                return;
            }
            ranges->list = list;
        }
        ranges->list[ranges->count++] = range;
    }
}

static range_t *find_range(const ranges_t *ranges, Dwarf_Addr address, bool discarded)
{
    for (size_t i = 0; i < ranges->count; i++) {
        range_t *range = &ranges->list[i];
        if (range->from <= address && address < range->to
            && discarded == (range->from <= DISCARDED)) {
            return range;
        }
    }
    return NULL;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static void list_functions(ranges_t *functions, Dwarf_Die *parent, int depth)
{
    Dwarf_Die child;

    EACH_CHILD (child, parent) {
        if (DW_TAG_subprogram == dwarf_tag(&child)) {
            add_ranges(functions, &child);
        }
        if (depth < MAX_DEPTH) {
            list_functions(functions, &child, depth + 1);
        }
    }
}

static const char *text_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

/*
 * libdw opens the files that ours names, whatever they are, and would wait on a pipe. It takes a
 * relative `name` from `dir`, and a relative `dir` from our file's.
 */
static bool is_special(const timed_lines_t *lines, const char *dir, const char *name)
{
    char path[PATH_MAX];
    struct stat about;

    if (NULL == dir || NULL == name) {
        return false;
    }
    dir = '/' == *name ? "/" : dir;
    const int length = '/' == *dir ? 0 : (int) (basename(lines->path) - lines->path);
    return snprintf(path, sizeof(path), "%.*s%s/%s", length, lines->path, dir, name) >= PATH_MAX
           || (0 == stat(path, &about) && !S_ISREG(about.st_mode));
}

static bool may_open_split(const timed_lines_t *lines, Dwarf_Die *unit)
{
    const char *name = text_of(unit, DW_AT_dwo_name);
    char package[PATH_MAX + sizeof(".dwp")];

    name = NULL != name ? name : text_of(unit, DW_AT_GNU_dwo_name);
    (void) snprintf(package, sizeof(package), "%s.dwp", lines->path);
    return !is_special(lines, ".", package) && !is_special(lines, ".", name)
           && !is_special(lines, text_of(unit, DW_AT_comp_dir), name);
}

/* A unit's functions are listed when an address first lies in it. */
static const ranges_t *functions_of(timed_lines_t *lines, range_t *unit)
{
    range_t *first = lines->units.list;
    Dwarf_Die split;

    while (first->die.addr != unit->die.addr) {
        first++;
    }
    ranges_t *functions = &lines->functions[first - lines->units.list];
    if (NULL == functions->list) {
        const bool is_split
            = may_open_split(lines, &unit->die)
              && 0 == dwarf_cu_info(unit->die.cu, NULL, NULL, NULL, &split, NULL, NULL, NULL)
              && DW_TAG_compile_unit == dwarf_tag(&split);
        list_functions(functions, is_split ? &split : &unit->die, 0);
    }
    return functions;
}

static bool find_scope(Dwarf_Die *parent, Dwarf_Addr address, Dwarf_Die *scope)
{
    Dwarf_Die child;

    EACH_CHILD (child, parent) {
        const int tag = dwarf_tag(&child);
        if ((DW_TAG_inlined_subroutine == tag || DW_TAG_lexical_block == tag)
            && dwarf_haspc(&child, address) > 0) {
            *scope = child;
            return true;
        }
    }
    return false;
}

static bool find_nest(timed_lines_t *lines, Dwarf_Addr address, nest_t *nest)
{
    range_t *unit = find_range(&lines->units, address, false);

    if (NULL == unit) {
        return false;
    }
    const ranges_t *functions = functions_of(lines, unit);
    const range_t *function = find_range(functions, address, false);
    /* The rows of discarded code would be mixed with this address's own. */
    if (NULL != find_range(functions, address, true)) {
        return false;
    }
    nest->unit = unit->die;
    nest->count = 0;
    if (NULL != function) {
        nest->scopes[nest->count++] = function->die;
        while (nest->count < MAX_DEPTH
               && find_scope(&nest->scopes[nest->count - 1], address, &nest->scopes[nest->count])) {
            nest->count++;
        }
    }
    return true;
}

static bool follow(Dwarf_Die *die, unsigned name, Dwarf_Die *target)
{
    Dwarf_Attribute attribute;
    return NULL != dwarf_formref_die(dwarf_attr(die, name, &attribute), target);
}

static bool address_of(Dwarf_Die *die, unsigned name, Dwarf_Addr *address)
{
    Dwarf_Attribute attribute;
    return 0 == dwarf_formaddr(dwarf_attr(die, name, &attribute), address);
}

/* Returns an empty string for a function that has no name. */
static const char *symbol_of(Dwarf_Die *function)
{
    const char *symbol = text_of(function, DW_AT_linkage_name);

    symbol = NULL != symbol ? symbol : text_of(function, DW_AT_MIPS_linkage_name);
    symbol = NULL != symbol ? symbol : text_of(function, DW_AT_name);
    return NULL != symbol ? symbol : "";
}

static Dwarf_Die declaration_of(Dwarf_Die function)
{
    for (int i = 0; i < MAX_DEPTH
                    && (follow(&function, DW_AT_abstract_origin, &function)
                        || follow(&function, DW_AT_specification, &function));
         i++) {
    }
    return function;
}

/* Puts the namespaces, classes and modules of a function before its name, which it frees. */
static char *qualify(Dwarf_Die *function, char *name)
{
    Dwarf_Die declaration = declaration_of(*function);
    Dwarf_Die *scopes = NULL;
    const int count = dwarf_getscopes_die(&declaration, &scopes);

    for (int i = 1; i < count - 1 && NULL != name; i++) {
        const char *scope = dwarf_diename(&scopes[i]);
        char *longer;
        if (NULL != scope && asprintf(&longer, "%s::%s", scope, name) >= 0) {
            free(name);
            name = longer;
        }
    }
    free(scopes);
    return name;
}

static char *name_of(Dwarf_Die *function)
{
    const char *symbol = symbol_of(function);
    const char *name = text_of(function, DW_AT_name);

    if (NULL == name || 0 == strncmp(symbol, "_Z", 2)) {
        return timed_demangle(symbol);
    }
    /* The body of an OpenMP region is a function of its own, such as main._omp_fn.0. */
    return NULL != strstr(name, "._omp_fn.") ? timed_demangle(name)
                                             : qualify(function, strdup(name));
}

static char *format_line(const char *file, Dwarf_Word number)
{
    char *line;

    if (NULL == file || 0 == number) {
        return strdup("");
    }
    return asprintf(&line, "%s:%lu", basename(file), (unsigned long) number) < 0 ? NULL : line;
}

static char *line_at(Dwarf_Die *unit, Dwarf_Addr address)
{
    Dwarf_Line *row = dwarf_getsrc_die(unit, address);
    int number = 0;

    (void) dwarf_lineno(row, &number);
    return format_line(dwarf_linesrc(row, NULL, NULL), (unsigned) number);
}

static char *line_of_inlining(Dwarf_Die *unit, Dwarf_Die *inlined)
{
    Dwarf_Attribute attribute;
    Dwarf_Files *files;
    Dwarf_Word file;
    Dwarf_Word number;

    if (0 != dwarf_formudata(dwarf_attr(inlined, DW_AT_call_file, &attribute), &file)
        || 0 != dwarf_formudata(dwarf_attr(inlined, DW_AT_call_line, &attribute), &number)
        || 0 != dwarf_getsrcfiles(unit, &files, NULL)) {
        return strdup("");
    }
    return format_line(dwarf_filesrc(files, file, NULL, NULL), number);
}

/* `address` lies within the instruction that calls. */
static void add_levels(timed_lines_t *lines, Dwarf_Addr address, timed_place_t *place)
{
    nest_t nest;

    if (!find_nest(lines, address, &nest)) {
        return;
    }
    char *line = line_at(&nest.unit, address);
    if (0 == nest.count) {
        const timed_symbol_t *symbol = timed_symbols_at(lines->symbols, address);
        timed_place_add(place, timed_demangle(NULL == symbol ? "" : symbol->name), line);
        return;
    }
    for (size_t i = nest.count; i-- > 1;) {
        if (DW_TAG_inlined_subroutine == dwarf_tag(&nest.scopes[i])) {
            timed_place_add(place, name_of(&nest.scopes[i]), line);
            line = line_of_inlining(&nest.unit, &nest.scopes[i]);
        }
    }
    timed_place_add(place, name_of(&nest.scopes[0]), line);
}

/*
 * A function that ends with a call jumps there, and leaves no frame. But an optimising compiler
 * describes each call, so where only one chain of such jumps leads to the MPI function, it is
 * known.
 */
typedef struct {
    timed_lines_t *lines;
    const char *api;
    Dwarf_Addr chain[MAX_TAIL_CALLS]; /* The jumps on the present way, the outermost first. */
    Dwarf_Addr found[MAX_TAIL_CALLS];
    size_t found_length;
    unsigned ways; /* Those that may lead there. One that cannot be followed counts twice. */
    unsigned searched;
} search_t;

static bool is_call(Dwarf_Die *die)
{
    return DW_TAG_call_site == dwarf_tag(die) || DW_TAG_GNU_call_site == dwarf_tag(die);
}

/* An address within the call's instruction, or 0. */
static Dwarf_Addr place_of_call(Dwarf_Die *call)
{
    Dwarf_Addr address;

    if (address_of(call, DW_AT_call_return_pc, &address)
        || address_of(call, DW_AT_low_pc, &address)) {
        return address - 1;
    }
    return address_of(call, DW_AT_call_pc, &address) ? address : 0;
}

static bool callee_of(Dwarf_Die *call, Dwarf_Die *callee)
{
    return follow(call, DW_AT_call_origin, callee) || follow(call, DW_AT_abstract_origin, callee);
}

/* Whether the symbol is that function in any binding: MPI_Send, PMPI_Send or mpi_send_f08_. */
static bool is_binding_of(const char *symbol, const char *api)
{
    symbol += 'P' == *symbol || 'p' == *symbol;
    if (0 != strncasecmp(symbol, api, strlen(api))) {
        return false;
    }
    symbol += strlen(api);
    return '\0' == symbol[strspn(symbol, "_")] || 0 == strncmp(symbol, "_f08", strlen("_f08"))
           || 0 == strncmp(symbol, "_cptr", strlen("_cptr"));
}

static bool find_definition(timed_lines_t *lines, Dwarf_Die *callee, Dwarf_Die *definition)
{
    nest_t nest;

    if (dwarf_hasattr(callee, DW_AT_low_pc) || dwarf_hasattr(callee, DW_AT_ranges)) {
        *definition = *callee;
        return true;
    }
    const timed_symbol_t *symbol = timed_symbols_named(lines->symbols, symbol_of(callee));
    if (NULL == symbol || !find_nest(lines, symbol->address, &nest) || 0 == nest.count) {
        return false;
    }
    *definition = nest.scopes[0];
    return true;
}

/*
 * Whether the callee is that function of MPI, or with an empty `api` any that has sites. A program
 * may have an mpi_barrier of its own, but its MPI_Barrier is a PMPI tool's.
 */
static bool is_of_mpi(timed_lines_t *lines, Dwarf_Die *callee, const char *api)
{
    const char *symbol = symbol_of(callee);
    bool is_named = is_binding_of(symbol, '\0' != *api ? api : "MPI_Abort");
    Dwarf_Die definition;

    for (size_t i = 0; '\0' == *api && !is_named && NULL != timed_known_call(i); i++) {
        is_named = is_binding_of(symbol, timed_known_call(i));
    }
    return is_named && (timed_is_binding(symbol) || !find_definition(lines, callee, &definition));
}

static void search_scope(search_t *search, Dwarf_Die *scope, size_t length, int depth);

/* NOLINTNEXTLINE(misc-no-recursion) */
static void search_callee(search_t *search, Dwarf_Die *call, size_t length)
{
    Dwarf_Die callee;
    Dwarf_Die definition;
    const bool is_known = callee_of(call, &callee) && ++search->searched <= MAX_SEARCHED;

    if (is_known && is_of_mpi(search->lines, &callee, search->api)) {
        search->ways++;
        search->found_length = length;
        memcpy(search->found, search->chain, sizeof(search->found));
    } else if (is_known && find_definition(search->lines, &callee, &definition)) {
        search->ways += MAX_TAIL_CALLS == length ? 2 : 0;
        search_scope(search, &definition, length, 0);
    } else if (!is_known || !is_of_mpi(search->lines, &callee, "")) {
        search->ways += 2;
    }
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static void search_scope(search_t *search, Dwarf_Die *scope, size_t length, int depth)
{
    Dwarf_Die child;

    EACH_CHILD (child, scope) {
        if (search->ways > 1) {
            return;
        }
        if (is_call(&child)
            && (dwarf_hasattr(&child, DW_AT_call_tail_call)
                || dwarf_hasattr(&child, DW_AT_GNU_tail_call))) {
            search->chain[length] = place_of_call(&child);
            search_callee(search, &child, length + 1);
        } else if (DW_TAG_subprogram != dwarf_tag(&child) && depth < MAX_DEPTH) {
            search_scope(search, &child, length, depth + 1);
        }
    }
}

static bool find_call(timed_lines_t *lines, Dwarf_Addr address, Dwarf_Die *call)
{
    Dwarf_Die child;
    nest_t nest;

    for (size_t i = find_nest(lines, address, &nest) ? nest.count : 0; i-- > 0;) {
        EACH_CHILD (child, &nest.scopes[i]) {
            if (is_call(&child) && address == place_of_call(&child)) {
                *call = child;
                return true;
            }
        }
    }
    return false;
}

static void add_tail_calls(timed_lines_t *lines, Dwarf_Addr address, const char *api,
                           timed_place_t *place)
{
    search_t search = {.lines = lines, .api = api};
    Dwarf_Die call;
    Dwarf_Die callee;

    if (!find_call(lines, address, &call) || !callee_of(&call, &callee)) {
        return;
    }
    search_callee(&search, &call, 0);
    for (size_t i = search.found_length; 1 == search.ways && i-- > 0;) {
        add_levels(lines, search.found[i], place);
    }
    if (1 != search.ways && !is_of_mpi(lines, &callee, "")) {
        timed_place_add(place, name_of(&callee), strdup(""));
    }
}

void timed_lines_find(timed_lines_t *lines, uint64_t address, const char *api, timed_place_t *place)
{
    if (NULL != api) {
        add_tail_calls(lines, address - 1, api, place);
    }
    add_levels(lines, address - 1, place);
}

timed_lines_t *timed_lines_open(Elf *elf, const char *path, const timed_symbols_t *symbols)
{
    timed_lines_t *lines = calloc(1, sizeof(*lines));
    const char *shared;
    const void *build_id;
    Dwarf_Die die;

    if (NULL == lines) {
        return NULL;
    }
    lines->symbols = symbols;
    lines->dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);
    if (NULL == realpath(path, lines->path)) {
        (void) snprintf(lines->path, sizeof(lines->path), "%s", path);
    }
    if (NULL == lines->dwarf
        || (dwelf_dwarf_gnu_debugaltlink(lines->dwarf, &shared, &build_id) > 0
            && is_special(lines, ".", shared))) {
        timed_lines_close(lines);
        return NULL;
    }
    for (Dwarf_CU *unit = NULL;
         0 == dwarf_get_units(lines->dwarf, unit, &unit, NULL, NULL, &die, NULL);) {
        add_ranges(&lines->units, &die);
    }
    if (0 == lines->units.count
        || NULL == (lines->functions = calloc(lines->units.count, sizeof(ranges_t)))) {
        timed_lines_close(lines);
        return NULL;
    }
    return lines;
}

void timed_lines_close(timed_lines_t *lines)
{
    if (NULL == lines) {
        return;
    }
    for (size_t i = 0; NULL != lines->functions && i < lines->units.count; i++) {
        free(lines->functions[i].list);
    }
    free(lines->functions);
    free(lines->units.list);
    dwarf_end(lines->dwarf);
    free(lines);
}
