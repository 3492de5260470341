AM_CPPFLAGS += -I$(top_srcdir)/ompi/libtimed -I$(top_srcdir)/opal/timed $(OPTIONAL_CPPFLAGS) \
    $(JANSSON_CFLAGS) $(NCURSES_CFLAGS) $(OTF2_CFLAGS) $(LIBEVENT_CFLAGS) \
    -DTIMED_BINDIR='"$(bindir)"' -DTIMED_LIBDIR='"$(libdir)"' -DTIMED_MANDIR='"$(mandir)"' \
    -DTIMED_COMPONENT_DIR='"$(componentdir)"' \
    -DTIMED_OMPI_VERSION='"$(OMPI_VERSION)"' \
    -DTIMED_OMPI_BINDIR='"$(OMPI_BINDIR)"'
LDADD = libfigures.la $(top_builddir)/ompi/libtimed/libtimed.la \
    $(JANSSON_LIBS) $(NCURSES_LIBS) $(OTF2_LIBS) $(LIBEVENT_LIBS) -lm
# The tool finds its library under any prefix, and before anyone has run ldconfig.
AM_LDFLAGS = -Wl,--enable-new-dtags,-rpath,$(libdir)

bin_PROGRAMS = ompi-timed

commands = agent.c clean.c doctor.c env.c gaps.c links.c names.c profile.c ranks.c record.c rows.c whatif.c
ompi_timed_SOURCES = main.c tool.h $(commands) \
    driver_probe.c driver_probe.h \
    escape.c escape.h \
    host_list.c host_list.h \
    hosts.c hosts.h \
    install.c install.h \
    layouts.c layouts.h \
    listing.c listing.h \
    ompi_info.c ompi_info.h \
    selection.c selection.h \
    source.c source.h \
    stamp_probe.c stamp_probe.h \
    table.c table.h \
    target.c target.h \
    terminal.c terminal.h \
    text.c text.h \
    values.c values.h \
    workspace.c workspace.h

# What the tests link too.
noinst_LTLIBRARIES = libfigures.la
libfigures_la_SOURCES = \
    progress.c progress.h \
    units.c units.h

BUILT_SOURCES =
CLEANFILES =
EXTRA_DIST =

include $(srcdir)/diff/Makefile.include
include $(srcdir)/export/Makefile.include
include $(srcdir)/report/Makefile.include
include $(srcdir)/serve/Makefile.include
include $(srcdir)/top/Makefile.include
include $(srcdir)/transfer/Makefile.include

# The installation's paths are compiled in, and configuring again may change them.
$(ompi_timed_OBJECTS): $(top_builddir)/config.status
