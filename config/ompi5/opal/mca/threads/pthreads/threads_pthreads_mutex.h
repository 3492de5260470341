/*
 * Open MPI 5.0 installs headers that include this file, but not the file. These stand-ins give
 * them the names that they use, and are searched last, so a complete installation wins.
 *
 * The types are embedded in opal_mutex_t and so in most of Open MPI's structures. They must be
 * the plain pthread types, as they are in the library.
 */
#ifndef TIMED_OMPI5_MUTEX_H
#define TIMED_OMPI5_MUTEX_H

#include <pthread.h>
#include <stdbool.h>

#include "opal/class/opal_object.h"
#include "opal/constants.h"

typedef pthread_mutex_t opal_thread_internal_mutex_t;
typedef pthread_cond_t opal_thread_internal_cond_t;

#define OPAL_THREAD_INTERNAL_MUTEX_INITIALIZER PTHREAD_MUTEX_INITIALIZER
#define OPAL_THREAD_INTERNAL_COND_INITIALIZER PTHREAD_COND_INITIALIZER

#define opal_thread_internal_mutex_lock pthread_mutex_lock
#define opal_thread_internal_mutex_unlock pthread_mutex_unlock
#define opal_thread_internal_mutex_trylock(mutex) (0 != pthread_mutex_trylock(mutex))
#define opal_thread_internal_mutex_destroy pthread_mutex_destroy
#define opal_thread_internal_cond_signal pthread_cond_signal
#define opal_thread_internal_cond_destroy pthread_cond_destroy
#define opal_thread_internal_cond_init(cond) pthread_cond_init(cond, NULL)

static inline int opal_thread_internal_mutex_init(pthread_mutex_t *mutex, bool recursive)
{
    static const pthread_mutex_t kinds[]
        = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP};
    *mutex = kinds[recursive];
    return OPAL_SUCCESS;
}

#endif
