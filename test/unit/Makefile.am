AM_CPPFLAGS += -I$(top_srcdir)/ompi/libtimed -I$(top_srcdir)/opal/timed $(CUNIT_CFLAGS)
LDADD = $(top_builddir)/opal/timed/libtimed_common.la $(CUNIT_LIBS) -lm

# A bats file runs these, from $UNIT_PROGRAMS.
check_PROGRAMS =
