AM_CPPFLAGS += $(MPI_CPPFLAGS)
AM_CFLAGS += -g
LDADD = $(MPI_LIBS)

check_PROGRAMS = bulk dies everyone family phases pipeline polls sharing strains traffic troubles

EXTRA_DIST = calls ending hpccinf.txt jobs.bash on-rank
