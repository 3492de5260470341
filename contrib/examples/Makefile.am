AM_CPPFLAGS += -I$(top_srcdir)/ompi/libtimed -I$(top_srcdir)/opal/timed
LDADD = $(top_builddir)/ompi/libtimed/libtimed.la

noinst_PROGRAMS = sidecar
