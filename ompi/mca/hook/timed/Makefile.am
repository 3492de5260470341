AM_CFLAGS += $(LTO_CFLAGS)
AM_CPPFLAGS += $(OMPI_CPPFLAGS)

noinst_LTLIBRARIES = libhook_timed.la
libhook_timed_la_SOURCES = \
    hook_timed.c \
    hook_timed.h \
    hook_timed_activity.c \
    hook_timed_activity.h \
    hook_timed_call.c \
    hook_timed_call.h \
    hook_timed_coll.c \
    hook_timed_coll.h \
    hook_timed_coll_persistent.c \
    hook_timed_coll_persistent.h \
    hook_timed_coll_table.h \
    hook_timed_comm.c \
    hook_timed_comm.h \
    hook_timed_compat.h \
    hook_timed_fit.c \
    hook_timed_fit.h \
    hook_timed_load.c \
    hook_timed_p2p.c \
    hook_timed_pvar.c \
    hook_timed_pvar.h \
    hook_timed_request.c \
    hook_timed_request.h \
    hook_timed_tags.c \
    hook_timed_tags.h \
    hook_timed_watch.c \
    hook_timed_watch.h \
    pml/cm.c \
    pml/ob1.c \
    pml/ob1.h \
    pml/ob1_header.c \
    pml/ob1_queue.c \
    pml/ob1_queue.h \
    pml/ob1_rails.c \
    pml/pml.c \
    pml/pml.h \
    pml/ucx.c
## A file that leaves the list must leave the archive too.
EXTRA_libhook_timed_la_DEPENDENCIES = Makefile
