/* DWARF 5 defines call frame information in section 6.4, and the Linux Standard Base .eh_frame. */
#include "ompi_config.h"

#include "ompi/mca/hook/timed/hook_timed_site_frame.h"

#include <errno.h>
#include <linux/futex.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* NOLINTBEGIN(performance-no-int-to-ptr): registers hold addresses as integers. */

/* DWARF's numbers for the two registers. */
#if defined(__aarch64__)
enum {
    FP = 29,
    SP = 31,
};
#else
enum {
    FP = 6,
    SP = 7,
};
#endif

enum {
    /* These three have an operand in their low six bits. */
    CFA_ADVANCE_LOC = 0x40,
    CFA_OFFSET = 0x80,
    CFA_RESTORE = 0xc0,
    CFA_NOP = 0x00,
    CFA_ADVANCE_LOC1 = 0x02,
    CFA_ADVANCE_LOC2 = 0x03,
    CFA_ADVANCE_LOC4 = 0x04,
    CFA_OFFSET_EXTENDED = 0x05,
    CFA_RESTORE_EXTENDED = 0x06,
    CFA_UNDEFINED = 0x07,
    CFA_SAME_VALUE = 0x08,
    CFA_REGISTER = 0x09,
    CFA_REMEMBER_STATE = 0x0a,
    CFA_RESTORE_STATE = 0x0b,
    CFA_DEF_CFA = 0x0c,
    CFA_DEF_CFA_REGISTER = 0x0d,
    CFA_DEF_CFA_OFFSET = 0x0e,
    CFA_DEF_CFA_EXPRESSION = 0x0f,
    CFA_EXPRESSION = 0x10,
    CFA_OFFSET_EXTENDED_SF = 0x11,
    CFA_DEF_CFA_SF = 0x12,
    CFA_DEF_CFA_OFFSET_SF = 0x13,
    CFA_AARCH64_NEGATE_RA_STATE = 0x2d,
    CFA_GNU_ARGS_SIZE = 0x2e,

    OP_DEREF = 0x06,
    OP_BREG0 = 0x70,

    /* How a pointer is encoded: a format in the low four bits, and a base. */
    PE_ABSPTR = 0x00,
    PE_UDATA4 = 0x03,
    PE_UDATA8 = 0x04,
    PE_SDATA4 = 0x0b,
    PE_SDATA8 = 0x0c,
    PE_DATAREL = 0x30,
};

/* Compilers remember one state at a time. */
#define MAX_REMEMBERED 4

typedef struct {
    const uint8_t *at;
    const uint8_t *end;
    bool failed;
} cursor_t;

/* Where a register of the caller is. */
typedef struct {
    enum {
        UNCHANGED,
        AT_CFA, /* Plus the offset. */
        AT_FP,
        ELSEWHERE,
    } place;
    int64_t offset;
} saved_t;

typedef struct {
    uint64_t cfa_register; /* Or one of the next two. */
    int64_t cfa_offset;
    saved_t pc;
    saved_t fp;
} row_t;

#define CFA_IS_AT_FP UINT64_MAX
#define CFA_IS_ELSEWHERE (UINT64_MAX - 1)

typedef struct {
    /* From the common entry (CIE). */
    uint64_t code_factor;
    int64_t data_factor;
    uint64_t pc_register;
    uint8_t encoding;
    bool has_augmentation;
    row_t first;

    uintptr_t location;
    row_t row;
    row_t remembered[MAX_REMEMBERED];
    unsigned remembered_count;
} machine_t;

/* Splits off the next bytes. */
static cursor_t take(cursor_t *cursor, uint64_t bytes)
{
    const uint8_t *start = cursor->at;

    cursor->failed = cursor->failed || bytes > (size_t) (cursor->end - start);
    cursor->at = cursor->failed ? cursor->end : start + bytes;
    return (cursor_t){start, cursor->at, cursor->failed};
}

static uint64_t fixed(cursor_t *cursor, size_t bytes)
{
    const cursor_t field = take(cursor, bytes);
    uint64_t value = 0;

    memcpy(&value, field.at, field.failed ? 0 : bytes);
    return value;
}

static uint64_t leb128(cursor_t *cursor, bool is_signed)
{
    uint64_t value = 0;

    for (unsigned shift = 0; shift < 63; shift += 7) {
        const uint64_t byte = fixed(cursor, 1);
        value |= (byte & 0x7f) << shift;
        if (byte < 0x80) {
            return is_signed && byte >= 0x40 ? value | UINT64_MAX << (shift + 7) : value;
        }
    }
    cursor->failed = true;
    return 0;
}

static uint64_t uleb(cursor_t *cursor)
{
    return leb128(cursor, false);
}

static int64_t sleb(cursor_t *cursor)
{
    return (int64_t) leb128(cursor, true);
}

/* Leaves out the base, which no caller needs. */
static uint64_t encoded(cursor_t *cursor, uint8_t encoding)
{
    switch (encoding & 0x0f) {
    case PE_UDATA4:
    case PE_SDATA4:
        return fixed(cursor, 4);
    case PE_ABSPTR:
    case PE_UDATA8:
    case PE_SDATA8:
        return fixed(cursor, 8);
    default:
        cursor->failed = true;
        return 0;
    }
}

/* What follows an entry's length. No linker writes the form for entries above 4 GiB. */
static cursor_t open_entry(const uint8_t *entry)
{
    uint32_t bytes;

    memcpy(&bytes, entry, sizeof(bytes));
    entry += sizeof(bytes);
    return (cursor_t){entry, entry + (UINT32_MAX == bytes ? 0 : bytes), false};
}

/* Returns the entry (FDE) of the last function to start at or before the address, or NULL. */
static const uint8_t *search(const uint8_t *header, uintptr_t address, uintptr_t *start)
{
    cursor_t cursor = {header + 4, header + 4 + 2 * sizeof(uint64_t), false};
    const uint8_t *entry = NULL;
    int32_t pair[2];

    if (1 != header[0] || (PE_DATAREL | PE_SDATA4) != header[3]) {
        return NULL;
    }
    (void) encoded(&cursor, header[1]);
    for (uint64_t low = 0, high = encoded(&cursor, header[2]); !cursor.failed && low < high;) {
        const uint64_t middle = low + (high - low) / 2;
        memcpy(pair, cursor.at + middle * sizeof(pair), sizeof(pair));
        if ((uintptr_t) header + pair[0] <= address) {
            *start = (uintptr_t) header + pair[0];
            entry = header + pair[1];
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return entry;
}

/* Leaves the cursor at the first instruction. A signal's frame, whose letter is S, is refused. */
static bool read_common(machine_t *machine, cursor_t *cursor)
{
    const uint64_t id = fixed(cursor, 4);
    const uint64_t version = fixed(cursor, 1);
    const char *letters = (const char *) cursor->at;

    while (0 != fixed(cursor, 1)) {
    }
    if (cursor->failed || 0 != id || (1 != version && 3 != version)) {
        return false;
    }
    machine->code_factor = uleb(cursor);
    machine->data_factor = sleb(cursor);
    machine->pc_register = 1 == version ? fixed(cursor, 1) : uleb(cursor);
    machine->has_augmentation = 'z' == *letters;
    cursor_t data = take(cursor, machine->has_augmentation ? uleb(cursor) : 0);
    for (letters += machine->has_augmentation; '\0' != *letters; letters++) {
        if ('R' == *letters) {
            machine->encoding = (uint8_t) fixed(&data, 1);
        } else if ('P' == *letters) {
            (void) encoded(&data, (uint8_t) fixed(&data, 1));
        } else if ('L' == *letters) {
            (void) fixed(&data, 1);
        } else if ('B' != *letters) {
            return false;
        }
    }
    return !data.failed;
}

static void save(machine_t *machine, uint64_t reg, saved_t saved)
{
    if (machine->pc_register == reg) {
        machine->row.pc = saved;
    } else if (FP == reg) {
        machine->row.fp = saved;
    }
}

static int64_t factored(const machine_t *machine, uint64_t offset)
{
    return (int64_t) (offset * (uint64_t) machine->data_factor);
}

static void restore(machine_t *machine, uint64_t reg)
{
    save(machine, reg, FP == reg ? machine->first.fp : machine->first.pc);
}

/* The only expressions that we follow are fp plus an offset, and what is stored there. */
static bool read_expression(cursor_t *cursor, bool is_stored, int64_t *offset)
{
    cursor_t expression = take(cursor, uleb(cursor));
    const bool is_from_fp = OP_BREG0 + FP == fixed(&expression, 1);

    *offset = sleb(&expression);
    return is_from_fp && (!is_stored || OP_DEREF == fixed(&expression, 1)) && !expression.failed
           && expression.at == expression.end;
}

/* The instructions whose first operand is a register. */
static void change_register(machine_t *machine, cursor_t *cursor, unsigned op, uint64_t reg)
{
    int64_t offset;

    switch (op) {
    case CFA_OFFSET:
    case CFA_OFFSET_EXTENDED:
    case CFA_OFFSET_EXTENDED_SF:
        offset = factored(machine, leb128(cursor, CFA_OFFSET_EXTENDED_SF == op));
        save(machine, reg, (saved_t){AT_CFA, offset});
        break;
    case CFA_RESTORE:
    case CFA_RESTORE_EXTENDED:
        restore(machine, reg);
        break;
    case CFA_SAME_VALUE:
        save(machine, reg, (saved_t){UNCHANGED, 0});
        break;
    case CFA_REGISTER:
        (void) uleb(cursor);
        save(machine, reg, (saved_t){ELSEWHERE, 0});
        break;
    case CFA_UNDEFINED:
        save(machine, reg, (saved_t){ELSEWHERE, 0});
        break;
    case CFA_EXPRESSION:
        save(machine, reg,
             (saved_t){read_expression(cursor, false, &offset) && 0 == offset ? AT_FP : ELSEWHERE,
                       0});
        break;
    case CFA_DEF_CFA:
        machine->row.cfa_register = reg;
        machine->row.cfa_offset = (int64_t) uleb(cursor);
        break;
    case CFA_DEF_CFA_SF:
        machine->row.cfa_register = reg;
        machine->row.cfa_offset = factored(machine, leb128(cursor, true));
        break;
    case CFA_DEF_CFA_REGISTER:
        machine->row.cfa_register = reg;
        break;
    default:
        cursor->failed = true;
    }
}

static void execute(machine_t *machine, cursor_t *cursor, unsigned op)
{
    row_t *row = &machine->row;

    switch (op < CFA_ADVANCE_LOC ? op : op & 0xc0) {
    case CFA_ADVANCE_LOC:
        machine->location += (op & 0x3f) * machine->code_factor;
        break;
    case CFA_ADVANCE_LOC1:
    case CFA_ADVANCE_LOC2:
    case CFA_ADVANCE_LOC4:
        machine->location += fixed(cursor, 1U << (op - CFA_ADVANCE_LOC1)) * machine->code_factor;
        break;
    case CFA_OFFSET:
    case CFA_RESTORE:
        change_register(machine, cursor, op & 0xc0, op & 0x3f);
        break;
    case CFA_REMEMBER_STATE:
        cursor->failed = MAX_REMEMBERED == machine->remembered_count;
        if (!cursor->failed) {
            machine->remembered[machine->remembered_count++] = *row;
        }
        break;
    case CFA_RESTORE_STATE:
        cursor->failed = 0 == machine->remembered_count;
        if (!cursor->failed) {
            *row = machine->remembered[--machine->remembered_count];
        }
        break;
    case CFA_DEF_CFA_OFFSET:
        row->cfa_offset = (int64_t) uleb(cursor);
        break;
    case CFA_DEF_CFA_OFFSET_SF:
        row->cfa_offset = factored(machine, leb128(cursor, true));
        break;
    case CFA_DEF_CFA_EXPRESSION:
        row->cfa_register
            = read_expression(cursor, true, &row->cfa_offset) ? CFA_IS_AT_FP : CFA_IS_ELSEWHERE;
        break;
    case CFA_GNU_ARGS_SIZE:
        (void) uleb(cursor);
        break;
    case CFA_NOP:
    case CFA_AARCH64_NEGATE_RA_STATE:
        break;
    default:
        change_register(machine, cursor, op, uleb(cursor));
    }
}

static bool run(machine_t *machine, cursor_t *cursor, uintptr_t pc)
{
    while (cursor->at < cursor->end && !cursor->failed && machine->location < pc) {
        execute(machine, cursor, (unsigned) fixed(cursor, 1));
    }
    return !cursor->failed;
}

static bool reduce(const row_t *row, ompi_hook_timed_rule_t *rule)
{
    const bool is_realigned = CFA_IS_AT_FP == row->cfa_register;

    *rule
        = (ompi_hook_timed_rule_t){.cfa_offset = (int32_t) row->cfa_offset,
                                   .pc_offset = (int32_t) row->pc.offset,
                                   .fp_offset = (int32_t) row->fp.offset,
                                   .cfa = is_realigned              ? OMPI_HOOK_TIMED_CFA_AT_FP
                                          : FP == row->cfa_register ? OMPI_HOOK_TIMED_CFA_FROM_FP
                                                                    : OMPI_HOOK_TIMED_CFA_FROM_SP};
    return (is_realigned || FP == row->cfa_register || SP == row->cfa_register)
           && AT_CFA == row->pc.place && ELSEWHERE != row->fp.place
           && is_realigned == (AT_FP == row->fp.place) && rule->cfa_offset == row->cfa_offset
           && rule->pc_offset == row->pc.offset && rule->fp_offset == row->fp.offset;
}

bool ompi_hook_timed_frame_rule(const uint8_t *eh_frame_hdr, uintptr_t pc,
                                ompi_hook_timed_rule_t *rule)
{
    machine_t machine = {.row.cfa_register = CFA_IS_ELSEWHERE};
    uintptr_t start = 0;
    /* A call that never returns may be its function's last instruction. */
    const uint8_t *entry = NULL == eh_frame_hdr ? NULL : search(eh_frame_hdr, pc - 1, &start);

    if (NULL == entry) {
        return false;
    }
    cursor_t own = open_entry(entry);
    const uint8_t *link = own.at;
    const uint64_t distance = fixed(&own, 4);
    if (0 == distance) {
        return false;
    }
    cursor_t common = open_entry(link - distance);
    if (!read_common(&machine, &common) || !run(&machine, &common, UINTPTR_MAX)) {
        return false;
    }
    (void) encoded(&own, machine.encoding);
    const uint64_t code_bytes = encoded(&own, machine.encoding);
    (void) take(&own, machine.has_augmentation ? uleb(&own) : 0);
    machine.first = machine.row;
    machine.location = start;
    return pc - start <= code_bytes && run(&machine, &own, pc) && reduce(&machine.row, rule);
}

bool ompi_hook_timed_frame_follows_call(uintptr_t pc, uintptr_t start)
{
    const uint8_t *code = (const uint8_t *) pc;

#if defined(__aarch64__)
    uint32_t word;
    if (pc - start < sizeof(word) || 0 != pc % sizeof(word)) {
        return false;
    }
    memcpy(&word, code - sizeof(word), sizeof(word));
    /* BL; or BLR, with or without authentication. */
    return 0x94000000 == (word & 0xfc000000) || 0xd63f0000 == (word & 0xfefff000);
#else
    /* A direct call has 5 bytes. An indirect one is FF /2, with up to 5 for its operand. */
    for (size_t bytes = 2; bytes <= 7 && pc - start >= 7; bytes++) {
        const uint8_t *op = code - bytes;
        if ((5 == bytes && 0xe8 == op[0]) || (0xff == op[0] && 0x10 == (op[1] & 0x38))) {
            return true;
        }
    }
    return false;
#endif
}

uintptr_t ompi_hook_timed_frame_callee(uintptr_t pc)
{
    const uint8_t *code = (const uint8_t *) pc;
    int32_t word;

    memcpy(&word, code - sizeof(word), sizeof(word));
#if defined(__aarch64__)
    return 0x25 != (uint32_t) word >> 26 ? 0 : pc - 4 + ((int32_t) ((uint32_t) word << 6) >> 4);
#else
    return 0xe8 != code[-5] ? 0 : pc + word;
#endif
}

/* This reads a word and wakes nobody, and no sandbox that allows threads can forbid it. */
bool ompi_hook_timed_frame_can_read(uintptr_t address)
{
    return 0 == address % sizeof(uintptr_t)
           && (syscall(SYS_futex, address, FUTEX_CMP_REQUEUE_PRIVATE, 0, 0L, address, 0) >= 0
               || EAGAIN == errno);
}

/* NOLINTEND(performance-no-int-to-ptr) */
