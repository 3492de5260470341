AM_CPPFLAGS += $(MPI_CPPFLAGS)
LDADD = $(MPI_LIBS)

check_PROGRAMS = phases traffic

EXTRA_DIST = hpccinf.txt jobs.bash on-rank
