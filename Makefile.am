ACLOCAL_AMFLAGS = -I config/aux -I config

SUBDIRS = opal/timed
if WITH_OMPI
SUBDIRS += ompi/mca/hook/timed opal/mca/btl/timed
endif
SUBDIRS += ompi/libtimed ompi/tools/ompi-timed contrib docs test

EXTRA_DIST = README.md autogen.sh config/ompi5 .clang-format .clang-tidy .shellcheckrc
