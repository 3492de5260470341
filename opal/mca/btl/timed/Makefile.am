AM_CFLAGS += $(LTO_CFLAGS)
AM_CPPFLAGS += $(OMPI_CPPFLAGS)

component_LTLIBRARIES = mca_btl_timed.la
mca_btl_timed_la_SOURCES = \
    btl_timed.h \
    btl_timed_callback.c \
    btl_timed_callback.h \
    btl_timed_compat.c \
    btl_timed_compat.h \
    btl_timed_component.c \
    btl_timed_handover.h \
    btl_timed_helper.c \
    btl_timed_helper.h \
    btl_timed_inner.c \
    btl_timed_launch.c \
    btl_timed_meter.h \
    btl_timed_module.c \
    btl_timed_nic.c \
    btl_timed_ofi.c \
    btl_timed_openib.c \
    btl_timed_output.c \
    btl_timed_params.c \
    btl_timed_params.h \
    btl_timed_peer.c \
    btl_timed_peer.h \
    btl_timed_place.c \
    btl_timed_policy.c \
    btl_timed_policy.h \
    btl_timed_post.c \
    btl_timed_post.h \
    btl_timed_print.c \
    btl_timed_print.h \
    btl_timed_publish.c \
    btl_timed_publish.h \
    btl_timed_rail.c \
    btl_timed_reach.c \
    btl_timed_record.c \
    btl_timed_record.h \
    btl_timed_recv.c \
    btl_timed_send.c \
    btl_timed_site.c \
    btl_timed_stamps.c \
    btl_timed_stamps.h \
    btl_timed_tcp.c \
    btl_timed_tcp.h \
    btl_timed_transport.c \
    btl_timed_worklist.h

include $(top_srcdir)/config/component.am
