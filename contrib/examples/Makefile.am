AM_CPPFLAGS += -I$(top_srcdir)/ompi/libtimed -I$(top_srcdir)/opal/timed
LDADD = $(top_builddir)/ompi/libtimed/libtimed.la

noinst_PROGRAMS = sidecar
EXTRA_DIST = plot_run.py

if WITH_OMPI
noinst_PROGRAMS += aggregate
aggregate_CPPFLAGS = $(AM_CPPFLAGS) $(MPI_CPPFLAGS)
aggregate_LDADD = $(MPI_LIBS)

noinst_PROGRAMS += checkpoint
checkpoint_CPPFLAGS = $(AM_CPPFLAGS) $(MPI_CPPFLAGS)
checkpoint_LDADD = $(LDADD) $(MPI_LIBS)
checkpoint_LDFLAGS = -pthread
endif
