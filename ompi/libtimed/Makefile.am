AM_CFLAGS += $(LTO_CFLAGS)
AM_CPPFLAGS += -I$(top_srcdir)/ompi/libtimed -I$(top_srcdir)/opal/timed $(ZSTD_CFLAGS)

lib_LTLIBRARIES = libtimed.la
noinst_LTLIBRARIES =
libtimed_la_SOURCES = words.c
libtimed_la_LIBADD = $(top_builddir)/opal/timed/libtimed_common.la $(ZSTD_LIBS) -lm
# nodelete: the SIGBUS handler must outlive a dlclose().
libtimed_la_LDFLAGS = -version-info 0:0:0 -no-undefined -pthread -Wl,-z,nodelete

include_HEADERS = timed.h

pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = timed.pc

include $(srcdir)/analysis/diff/Makefile.include
include $(srcdir)/analysis/trace/Makefile.include
include $(srcdir)/analysis/Makefile.include
include $(srcdir)/gate/Makefile.include
include $(srcdir)/join/Makefile.include
include $(srcdir)/names/Makefile.include
include $(srcdir)/pace/Makefile.include
include $(srcdir)/reader/Makefile.include
include $(srcdir)/source/Makefile.include
