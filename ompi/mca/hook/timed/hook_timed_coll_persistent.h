/* The starts of persistent collectives, which reach no component but only their request. */
#ifndef OMPI_HOOK_TIMED_COLL_PERSISTENT_H
#define OMPI_HOOK_TIMED_COLL_PERSISTENT_H

#include "ompi_config.h"

#include "ompi/mca/hook/timed/hook_timed_call.h"
#include "ompi/mca/hook/timed/hook_timed_tags.h"
#include "ompi/request/request.h"

#pragma GCC visibility push(hidden)

/* Makes each start of the request a call like `call`, which has not begun. */
void ompi_hook_timed_persistent_watch(ompi_request_t *request, const ompi_hook_timed_call_t *call,
                                      ompi_hook_timed_tag_run_t tags);
void ompi_hook_timed_persistent_close(void);

#pragma GCC visibility pop

#endif
