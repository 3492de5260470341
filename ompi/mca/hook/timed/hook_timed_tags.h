/* Which collective reserved a tag: nonblocking ones send long after their call has returned. */
#ifndef OMPI_HOOK_TIMED_TAGS_H
#define OMPI_HOOK_TIMED_TAGS_H

#include "ompi_config.h"

#include "ompi/communicator/communicator.h"
#include "ompi/mca/coll/base/coll_tags.h"

#include <stdatomic.h>

#pragma GCC visibility push(hidden)

/* A collective's timed_call_id_t, or 0. It has this bit if MPI made the call for itself. */
typedef uint16_t ompi_hook_timed_cause_t;
#define OMPI_HOOK_TIMED_INTERNAL 0x100

/* Consecutive tags of one kind of collective. It is one word, so threads never see half of it. */
typedef uint64_t ompi_hook_timed_tag_run_t;

/* A communicator's. It starts zeroed. */
typedef struct {
    _Atomic ompi_hook_timed_tag_run_t open; /* Of the call in progress: every tag from its first. */
    _Atomic(struct ompi_hook_timed_tag_log *) log; /* Made when the first tag is reserved. */
} ompi_hook_timed_tags_t;

ompi_hook_timed_cause_t ompi_hook_timed_tags_search(const ompi_hook_timed_tags_t *tags, int tag);

/* The outermost collective that reserved the tag, or 0. */
static inline ompi_hook_timed_cause_t ompi_hook_timed_tag_cause(const ompi_hook_timed_tags_t *tags,
                                                                int tag)
{
    return OPAL_LIKELY(tag > MCA_COLL_BASE_TAG_NONBLOCKING_BASE)
               ? 0
               : ompi_hook_timed_tags_search(tags, tag);
}

/* These two enclose a call that may reserve tags. The second returns those that it did reserve. */
ompi_hook_timed_tag_run_t ompi_hook_timed_tags_begin(ompi_hook_timed_tags_t *tags,
                                                     const ompi_communicator_t *comm,
                                                     ompi_hook_timed_cause_t cause);
ompi_hook_timed_tag_run_t ompi_hook_timed_tags_end(ompi_hook_timed_tags_t *tags,
                                                   const ompi_communicator_t *comm,
                                                   ompi_hook_timed_tag_run_t begun);

/* A persistent collective starts again with its old tags, which may have been forgotten. */
void ompi_hook_timed_tags_renew(ompi_hook_timed_tags_t *tags, ompi_hook_timed_tag_run_t run);

void ompi_hook_timed_tags_free(ompi_hook_timed_tags_t *tags);

#pragma GCC visibility pop

#endif
