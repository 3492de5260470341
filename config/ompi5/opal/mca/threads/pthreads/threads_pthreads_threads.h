/* A stand-in for a header that Open MPI 5.0 does not install: see threads_pthreads_mutex.h. */
#ifndef TIMED_OMPI5_THREADS_H
#define TIMED_OMPI5_THREADS_H

#include <pthread.h>
#include <sched.h>
#include <signal.h>

static inline void opal_thread_yield(void)
{
    sched_yield();
}

#endif
