AM_CFLAGS += $(LTO_CFLAGS)
AM_CPPFLAGS += $(OMPI_CPPFLAGS)

component_LTLIBRARIES = mca_btl_timed.la
mca_btl_timed_la_SOURCES = \
    btl_timed.h \
    btl_timed_callback.c \
    btl_timed_callback.h \
    btl_timed_compat.h \
    btl_timed_component.c \
    btl_timed_inner.c \
    btl_timed_module.c \
    btl_timed_peer.c \
    btl_timed_peer.h \
    btl_timed_post.c \
    btl_timed_post.h \
    btl_timed_reach.c \
    btl_timed_reach_rules.c \
    btl_timed_reach_rules.h \
    btl_timed_recv.c \
    btl_timed_route.c \
    btl_timed_route.h \
    btl_timed_send.c \
    transport/ofi.c \
    transport/openib.c \
    transport/shm.c \
    transport/smcuda.c \
    transport/tcp.c \
    transport/transport.c \
    transport/transport.h

include $(top_srcdir)/config/component.am
