ACLOCAL_AMFLAGS = -I config/aux -I config

SUBDIRS = opal/timed
if WITH_OMPI
SUBDIRS += opal/mca/common/timed ompi/mca/hook/timed opal/mca/btl/timed
endif
SUBDIRS += ompi/libtimed ompi/tools/ompi-timed contrib docs test

EXTRA_DIST = README.md autogen.sh config/ompi-headers config/ompi5 pyproject.toml \
    $(wildcard $(srcdir)/python/ompi_timed/*.py) python/ompi_timed/py.typed \
    .ci .clang-format .clang-tidy .gitignore .shellcheckrc
DISTCLEANFILES = test/stage.log

distclean-local:
	rm -rf ompi-headers

# distcheck is about the tarball, so a few quick tests do. Automake would take a plain `distcheck:`
# for a replacement of its rule.
with_quick_tests = distcheck
$(with_quick_tests): export BATS_ARGS ?= unit.bats completion.bats
