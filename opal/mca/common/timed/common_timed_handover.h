/*
 * Open MPI passes descriptors, requests and communicators from thread to thread by atomics that
 * ThreadSanitizer cannot see. These tell it of such a passage, and are nothing in any other build.
 * They are only for an order that Open MPI really gives.
 */
#ifndef OPAL_COMMON_TIMED_HANDOVER_H
#define OPAL_COMMON_TIMED_HANDOVER_H

#ifdef __SANITIZE_THREAD__
#    include <sanitizer/tsan_interface.h>
/* After this thread's last use of an object that goes to Open MPI. */
#    define OPAL_COMMON_TIMED_HAND_OVER(object) __tsan_release((void *) (object))
/* Before its first use of one that comes from Open MPI. */
#    define OPAL_COMMON_TIMED_TAKE_OVER(object) __tsan_acquire((void *) (object))
#else
#    define OPAL_COMMON_TIMED_HAND_OVER(object) ((void) 0)
#    define OPAL_COMMON_TIMED_TAKE_OVER(object) ((void) 0)
#endif

#endif
