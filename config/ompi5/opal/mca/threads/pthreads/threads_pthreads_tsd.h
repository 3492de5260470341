/* A stand-in for a header that Open MPI 5.0 does not install: see threads_pthreads_mutex.h. */
#ifndef TIMED_OMPI5_TSD_H
#define TIMED_OMPI5_TSD_H

#include <pthread.h>

typedef pthread_key_t opal_tsd_key_t;

#define opal_tsd_get(key, value) (*(value) = pthread_getspecific(key), OPAL_SUCCESS)

#endif
