SUBDIRS =
if HAVE_CUNIT
SUBDIRS += unit
endif
if WITH_OMPI
SUBDIRS += mpi messages
endif

AM_CPPFLAGS += -I$(top_srcdir)/ompi/libtimed -I$(top_srcdir)/opal/timed $(ZSTD_CFLAGS)
check_PROGRAMS =
EXTRA_DIST = run alerts.yml diff fixtures fuzz names python tools totals whatif witness \
    $(wildcard $(srcdir)/*.bats $(srcdir)/*.bash)

include $(srcdir)/export/Makefile.include
include $(srcdir)/fake/Makefile.include
include $(srcdir)/faults/Makefile.include
include $(srcdir)/gaps/Makefile.include
include $(srcdir)/hangs/Makefile.include
include $(srcdir)/live/Makefile.include
include $(srcdir)/races/Makefile.include
include $(srcdir)/recorder/Makefile.include
include $(srcdir)/released/Makefile.include
include $(srcdir)/report/Makefile.include
include $(srcdir)/sites/Makefile.include
include $(srcdir)/transfer/Makefile.include
include $(srcdir)/transports/Makefile.include

# `make check BATS_ARGS=ring.bats` runs some of the tests: see test/run.
check-local:
	MAKEFLAGS= $(srcdir)/run -b $(abs_top_builddir) $(BATS_ARGS)

# What test/run needs: the test programs, an installation under stage/ and a file that says where
# its parts are.
stage = $(abs_builddir)/stage
.PHONY: stage
stage: $(check_PROGRAMS) $(check_LTLIBRARIES)
	for dir in $(SUBDIRS); do $(MAKE) -C $$dir check || exit; done
	$(MAKE) -C $(top_builddir) install DESTDIR='$(stage)'
	sed -i 's|=/|=$(stage)/|' '$(stage)$(libdir)/pkgconfig/timed.pc'
	printf "%s='%s'\n" >stage/paths \
	    STAGED_BINDIR '$(stage)$(bindir)' STAGED_LIBDIR '$(stage)$(libdir)' \
	    STAGED_MANDIR '$(stage)$(mandir)' COMPONENT_DIR '$(stage)$(componentdir)' \
	    OMPI_BINDIR '$(OMPI_BINDIR)' OMPI_LIBDIR '$(OMPI_LIBDIR)' OMPI_VERSION '$(OMPI_VERSION)'

clean-local:
	rm -rf stage
