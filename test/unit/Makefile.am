AM_CPPFLAGS += -I$(top_srcdir)/ompi/libtimed -I$(top_srcdir)/opal/timed $(CUNIT_CFLAGS)
AM_CPPFLAGS += $(ZSTD_CFLAGS)
LDADD = libmain.a $(top_builddir)/opal/timed/libtimed_common.la $(CUNIT_LIBS) -lm

check_LIBRARIES = libmain.a
libmain_a_SOURCES = main.c unit.h

# unit.bats runs these, from $UNIT_PROGRAMS.
check_PROGRAMS = clock fragments map parse reach ring ring_file ring_order rndv_tokens room stream
check_PROGRAMS += codec recording site_table
recording_LDADD = $(LDADD) $(top_builddir)/ompi/libtimed/libtimed.la $(ZSTD_LIBS)
ring_order_SOURCES = ring_order.c weak_memory.c weak_memory.h
check_PROGRAMS += columns messages order tree
check_PROGRAMS += demangle
demangle_LDADD = $(top_builddir)/ompi/libtimed/libdemangle.la $(LDADD)
