/* Which collective reserved a tag: nonblocking ones send long after their call has returned. */
#ifndef OMPI_HOOK_TIMED_TAGS_H
#define OMPI_HOOK_TIMED_TAGS_H

#include "ompi_config.h"

#include "ompi/mca/coll/base/coll_tags.h"
#include "ompi/mca/hook/timed/hook_timed_comm.h"

#pragma GCC visibility push(hidden)

/* Consecutive tags of one kind of collective. It is one word, so threads never see half of it. */
typedef uint64_t ompi_hook_timed_tag_run_t;

uint8_t ompi_hook_timed_tags_search(const struct ompi_hook_timed_tags *tags, int tag);

/* The timed_call_id_t of the outermost collective that reserved the tag, or 0. */
static inline uint8_t ompi_hook_timed_tag_cause(const ompi_hook_timed_comm_t *comm, int tag)
{
    if (OPAL_LIKELY(tag > MCA_COLL_BASE_TAG_NONBLOCKING_BASE) || NULL == comm
        || NULL == comm->tags) {
        return 0;
    }
    return ompi_hook_timed_tags_search(comm->tags, tag);
}

/* Gives a communicator its table. Without memory it has none, and the others then do nothing. */
void ompi_hook_timed_tags_create(ompi_hook_timed_comm_t *comm);

/* These two enclose a call that may reserve tags. The second returns those that it did reserve. */
ompi_hook_timed_tag_run_t ompi_hook_timed_tags_begin(ompi_hook_timed_comm_t *comm, uint8_t cause);
ompi_hook_timed_tag_run_t ompi_hook_timed_tags_end(ompi_hook_timed_comm_t *comm,
                                                   ompi_hook_timed_tag_run_t begun);

/* A persistent collective starts again with its old tags, which may have been forgotten. */
void ompi_hook_timed_tags_renew(ompi_hook_timed_comm_t *comm, ompi_hook_timed_tag_run_t run);

#pragma GCC visibility pop

#endif
