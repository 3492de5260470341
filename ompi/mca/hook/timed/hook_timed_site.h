/* Finds the program's call site for the MPI call in progress. */
#ifndef OMPI_HOOK_TIMED_SITE_H
#define OMPI_HOOK_TIMED_SITE_H

#include "ompi_config.h"

#include "ompi/mca/hook/timed/hook_timed.h"
#include "ompi/mca/hook/timed/hook_timed_site_frame.h"

#pragma GCC visibility push(hidden)

/*
 * These return the number of a frame's site, or 0: the first unless it is known and quick to reach,
 * and the second only if there is no room for it. Its MPI function is the outermost of libmpi's
 * between that frame and the program, or `id` if there is none or btl_timed_stack is 0.
 */
uint16_t ompi_hook_timed_site_recall(timed_call_id_t id, ompi_hook_timed_frame_t frame);
uint16_t ompi_hook_timed_site_walk(timed_call_id_t id, uintptr_t pc, uintptr_t sp, uintptr_t fp);

static inline uint16_t ompi_hook_timed_site_of(timed_call_id_t id, ompi_hook_timed_frame_t frame)
{
    const uint16_t site = ompi_hook_timed_site_recall(id, frame);

    return OPAL_LIKELY(0 != site) ? site
                                  : ompi_hook_timed_site_walk(id, frame.pc, frame.sp, frame.fp);
}

static inline __attribute__((always_inline)) uint16_t ompi_hook_timed_site_find(timed_call_id_t id)
{
    return ompi_hook_timed_site_of(id, ompi_hook_timed_frame_of_caller());
}

/* A return address, and its place in the stack. */
typedef struct {
    const uintptr_t *at;
    uintptr_t pc;
} ompi_hook_timed_step_t;

/*
 * Lists those from a known site inwards, as far as `frame`, which is left out. While they and that
 * frame are the same, so is the site. Returns their count, or -1 if they do not fit.
 */
int ompi_hook_timed_site_trace(timed_call_id_t id, ompi_hook_timed_frame_t frame,
                               ompi_hook_timed_step_t *steps, int room);

void ompi_hook_timed_site_open(void);

#pragma GCC visibility pop

#endif
