AM_CFLAGS += $(LTO_CFLAGS)
AM_CPPFLAGS += $(OMPI_CPPFLAGS) \
    -DTIMED_BINDIR='"$(bindir)"' -DTIMED_COMPONENT_DIR='"$(componentdir)"'

# One line for each source of wire instants, in the order in which they are tried.
wire_sources = \
    wire/kernel.c \
    wire/queued.c \
    wire/ack.c \
    wire/nic.c \
    wire/bound.c

include $(top_srcdir)/config/list.am
list.c: Makefile
	$(call make_list,opal_config.h opal/mca/common/timed/wire/sources.h,opal_common_timed_wire_source_t,opal_common_timed_wire_sources,opal_common_timed_wire_%s,$(wire_sources))
nodist_libcommon_timed_la_SOURCES = list.c
CLEANFILES = list.c

noinst_LTLIBRARIES = libcommon_timed.la
libcommon_timed_la_SOURCES = $(wire_sources) \
    common_timed.c \
    common_timed.h \
    common_timed_compat.c \
    common_timed_compat.h \
    common_timed_death.c \
    common_timed_death.h \
    common_timed_handover.h \
    common_timed_helper.c \
    common_timed_helper.h \
    common_timed_launch.c \
    common_timed_launch.h \
    common_timed_mca_files.c \
    common_timed_mca_files.h \
    common_timed_names.c \
    common_timed_names.h \
    common_timed_output.c \
    common_timed_params.c \
    common_timed_params.h \
    common_timed_parse.c \
    common_timed_parse.h \
    common_timed_place.c \
    common_timed_place.h \
    common_timed_ports.c \
    common_timed_ports.h \
    common_timed_print.c \
    common_timed_print.h \
    common_timed_publish.c \
    common_timed_publish.h \
    common_timed_rails.c \
    common_timed_rails.h \
    common_timed_recording.c \
    common_timed_recording.h \
    common_timed_redirect.c \
    common_timed_redirect.h \
    common_timed_route.c \
    common_timed_route.h \
    common_timed_run.c \
    common_timed_run.h \
    common_timed_state.h \
    common_timed_totals.c common_timed_totals.h \
    common_timed_watchdog.c \
    common_timed_watchdog.h \
    common_timed_worklist.h \
    common_timed_zstd.c \
    common_timed_zstd.h \
    sample/attempts.c \
    sample/backlog.c \
    sample/cgroup.c \
    sample/connections.c \
    sample/connections.h \
    sample/cores.c \
    sample/probe.c \
    sample/rails.c \
    sample/sampler.c \
    sample/sampler.h \
    sample/troubles.c \
    sample/troubles.h \
    wire/socket.c \
    wire/socket.h \
    wire/sources.c \
    wire/sources.h \
    wire/stream.h \
    wire/tap.c \
    wire/tap.h \
    wire/writes.c \
    wire/writes.h
## The installation's paths are compiled in, and configuring again may change them.
common_timed_names.lo: $(top_builddir)/config.status
## A file that leaves the list must leave the archive too.
EXTRA_libcommon_timed_la_DEPENDENCIES = Makefile
