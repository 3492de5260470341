AM_CPPFLAGS += $(MPI_CPPFLAGS)
LDADD = $(MPI_LIBS) -lpthread

check_PROGRAMS = scenes shuffle purposes write-all
scenes_SOURCES = scenes.c witness.c witness.h
shuffle_SOURCES = shuffle.c witness.c witness.h

EXTRA_DIST = check messages.bash monitored melt.lammps ring.f90 ring.py
