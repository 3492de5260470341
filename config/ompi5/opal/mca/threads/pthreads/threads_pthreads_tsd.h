/* A stand-in for a header that Open MPI 5.0 does not install: see threads_pthreads_mutex.h. */
#ifndef TIMED_OMPI5_TSD_H
#define TIMED_OMPI5_TSD_H

#include <pthread.h>

typedef pthread_key_t opal_tsd_key_t;

static inline int opal_tsd_get(opal_tsd_key_t key, void **value)
{
    *value = pthread_getspecific(key);
    return OPAL_SUCCESS;
}

#endif
