lib_LTLIBRARIES = libtimed.la
libtimed_la_SOURCES =
libtimed_la_LIBADD = $(top_builddir)/opal/timed/libtimed_common.la -lm
libtimed_la_LDFLAGS = -version-info 0:0:0 -no-undefined

include_HEADERS =

pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = timed.pc
