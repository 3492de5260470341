# The search for a call site begins in the middle of our own functions.
AM_CFLAGS += $(LTO_CFLAGS) -fasynchronous-unwind-tables
# An error handler may throw through a wrapper, which must then end its call.
%_api.lo: AM_CFLAGS += -fexceptions
AM_CPPFLAGS += $(OMPI_CPPFLAGS) $(OPTIONAL_CPPFLAGS) $(UCX_CFLAGS)

# One line for each PML.
pmls = \
    pml/ob1.c \
    pml/cm.c \
    pml/ucx.c

include $(top_srcdir)/config/list.am
list.c: Makefile
	$(call make_list,ompi_config.h ompi/mca/hook/timed/pml/pml.h,ompi_hook_timed_pml_t,ompi_hook_timed_pmls,ompi_hook_timed_%s,$(pmls))
nodist_libhook_timed_la_SOURCES = list.c
CLEANFILES = list.c

noinst_LTLIBRARIES = libhook_timed.la
libhook_timed_la_SOURCES = $(pmls) \
    hook_timed.c \
    hook_timed.h \
    hook_timed_activity.c \
    hook_timed_activity.h \
    hook_timed_api.c \
    hook_timed_api.h \
    hook_timed_api_table.h \
    hook_timed_call.c \
    hook_timed_call.h \
    hook_timed_caller.h \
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
    hook_timed_partitioned.c \
    hook_timed_partitioned.h \
    hook_timed_poll.c \
    hook_timed_poll.h \
    hook_timed_pvar.c \
    hook_timed_pvar.h \
    hook_timed_request.c \
    hook_timed_request.h \
    hook_timed_select.c \
    hook_timed_select.h \
    hook_timed_site.c \
    hook_timed_site.h \
    hook_timed_site_frame.c \
    hook_timed_site_frame.h \
    hook_timed_site_module.c \
    hook_timed_site_module.h \
    hook_timed_tags.c \
    hook_timed_tags.h \
    hook_timed_wait.c \
    hook_timed_wait.h \
    hook_timed_watch.c \
    hook_timed_watch.h \
    hook_timed_window.c \
    hook_timed_window.h \
    pml/cm_fragments.c \
    pml/cm_fragments.h \
    pml/cm_mtl.c \
    pml/cm_ofi.c \
    pml/cm_tcp.c \
    pml/ob1.h \
    pml/ob1_early.c \
    pml/ob1_header.c \
    pml/ob1_header.h \
    pml/ob1_queue.c \
    pml/ob1_queue.h \
    pml/ob1_rails.c \
    pml/ob1_small.c \
    pml/ob1_small.h \
    pml/offload.c \
    pml/offload.h \
    pml/offload_fragment.h \
    pml/pml.c \
    pml/pml.h \
    pml/ucx_transports.c \
    pml/ucx_transports.h
if HAVE_UCX
libhook_timed_la_SOURCES += \
    pml/ucx_arrivals.c \
    pml/ucx_header.c \
    pml/ucx_ifaces.c \
    pml/ucx_ops.c \
    pml/ucx_peers.c \
    pml/ucx_uct.h
endif
## A file that leaves the list must leave the archive too.
EXTRA_libhook_timed_la_DEPENDENCIES = Makefile
