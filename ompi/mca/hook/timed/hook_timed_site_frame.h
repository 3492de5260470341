/*
 * Steps from a frame to its caller's, by the unwind tables that the compiler made.
 *
 * An unwinding library would interpret the tables at every step, which takes longer than a small
 * message does. libunwind also defines the functions by which C++ throws, and libgcc's unwinder
 * aborts or faults on a stack that it does not understand. So we reduce a return address's entry to
 * a rule, once, and give up on any entry that does not fit one.
 */
#ifndef OMPI_HOOK_TIMED_SITE_FRAME_H
#define OMPI_HOOK_TIMED_SITE_FRAME_H

#include "ompi_config.h"

#include "opal/prefetch.h"

#include <stdbool.h>
#include <stdint.h>

#pragma GCC visibility push(hidden)

typedef struct {
    uintptr_t pc; /* The address after an instruction of the frame's function. */
    uintptr_t sp;
    uintptr_t fp;
} ompi_hook_timed_frame_t;

/* Where the canonical frame address (CFA), which is the caller's stack pointer, is found. */
typedef enum {
    OMPI_HOOK_TIMED_CFA_FROM_SP,
    OMPI_HOOK_TIMED_CFA_FROM_FP, /* With frame pointers, or alloca(). */
    /* gcc has realigned the stack. The CFA is stored there, and fp points to the caller's. */
    OMPI_HOOK_TIMED_CFA_AT_FP,
} ompi_hook_timed_cfa_t;

typedef struct {
    int32_t cfa_offset;
    int32_t pc_offset; /* These two are from the CFA. */
    int32_t fp_offset; /* 0 if the function leaves fp alone. */
    uint8_t cfa;       /* ompi_hook_timed_cfa_t */
} ompi_hook_timed_rule_t;

/*
 * The frame that called the function in which this is inlined. Its pc is 0 on a processor that we
 * lack.
 */
static inline __attribute__((always_inline)) ompi_hook_timed_frame_t
ompi_hook_timed_frame_of_caller(void)
{
#if (defined(__x86_64__) || defined(__aarch64__)) && defined(__LP64__)
    return (ompi_hook_timed_frame_t){.pc = (uintptr_t) __builtin_return_address(0),
                                     .sp = (uintptr_t) __builtin_dwarf_cfa(),
                                     .fp = *(const uintptr_t *) __builtin_frame_address(0)};
#else
    return (ompi_hook_timed_frame_t){0};
#endif
}

/* Asks the kernel. */
bool ompi_hook_timed_frame_can_read(uintptr_t address);

static inline __attribute__((always_inline)) bool
ompi_hook_timed_frame_load(uintptr_t address, bool checks, uintptr_t *word)
{
    if (checks && !ompi_hook_timed_frame_can_read(address)) {
        return false;
    }
    *word = *(const uintptr_t *) address; /* NOLINT(performance-no-int-to-ptr) */
    return true;
}

/* With `checks` it returns false rather than fault, or go down the stack. */
static inline __attribute__((always_inline)) bool
ompi_hook_timed_frame_step(ompi_hook_timed_frame_t *frame, const ompi_hook_timed_rule_t *rule,
                           bool checks)
{
    uintptr_t cfa = frame->sp + rule->cfa_offset;

    if (OPAL_UNLIKELY(OMPI_HOOK_TIMED_CFA_FROM_SP != rule->cfa)) {
        cfa = frame->fp + rule->cfa_offset;
        if (OMPI_HOOK_TIMED_CFA_AT_FP == rule->cfa
            && !(ompi_hook_timed_frame_load(cfa, checks, &cfa)
                 && ompi_hook_timed_frame_load(frame->fp, checks, &frame->fp))) {
            return false;
        }
    }
    if ((checks && cfa <= frame->sp)
        || !ompi_hook_timed_frame_load(cfa + rule->pc_offset, checks, &frame->pc)
        || (0 != rule->fp_offset
            && !ompi_hook_timed_frame_load(cfa + rule->fp_offset, checks, &frame->fp))) {
        return false;
    }
#if defined(__aarch64__)
    frame->pc &= (UINT64_C(1) << 48) - 1; /* The rest may be its signature. */
#endif
    frame->sp = cfa;
    return true;
}

/* Whether the instruction before `pc` may be a call. The code from `start` up to it is readable. */
bool ompi_hook_timed_frame_follows_call(uintptr_t pc, uintptr_t start);

/* For a return address: where that call goes, if it is a direct one; or else 0. */
uintptr_t ompi_hook_timed_frame_callee(uintptr_t pc);

/*
 * Finds a frame's rule in its module's .eh_frame_hdr, which may be NULL. Returns false for a frame
 * that has none, as the outermost has not.
 */
bool ompi_hook_timed_frame_rule(const uint8_t *eh_frame_hdr, uintptr_t pc,
                                ompi_hook_timed_rule_t *rule);

#pragma GCC visibility pop

#endif
