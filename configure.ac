AC_PREREQ([2.69])
AC_INIT([timed], [0.2.0])
AC_CONFIG_SRCDIR([config/timed_ompi.m4])
AC_CONFIG_AUX_DIR([config/aux])
AC_CONFIG_MACRO_DIRS([config/aux config])
AM_INIT_AUTOMAKE([1.14 foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])
AM_MAINTAINER_MODE([enable])

AC_PROG_CC
AM_PROG_AR
LT_INIT([disable-static])
PKG_PROG_PKG_CONFIG
AS_IF([test -z "$PKG_CONFIG"], [TIMED_MISSING([pkg-config], [pkg-config], [pkgconf-pkg-config])])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat compiler warnings as errors])])
AM_CPPFLAGS='-I$(top_srcdir) -D_GNU_SOURCE -DTIMED_VERSION=\"$(VERSION)\"'
AM_CFLAGS='-std=gnu11 -Wall -Wextra -fvisibility=hidden -pthread'
AS_IF([test "$enable_werror" = yes], [AM_CFLAGS="$AM_CFLAGS -Werror"])

# A fragment's path crosses many files, in the component and in the library. Fat objects spare us a
# matching ar and ranlib.
AC_MSG_CHECKING([for link-time optimisation])
timed_cflags=$CFLAGS LTO_CFLAGS='-flto -flto-partition=one -ffat-lto-objects'
CFLAGS="$LTO_CFLAGS -Werror"
AC_LINK_IFELSE([AC_LANG_PROGRAM()], [], [LTO_CFLAGS=])
CFLAGS=$timed_cflags
AC_MSG_RESULT([${LTO_CFLAGS:-no}])
AC_SUBST([LTO_CFLAGS])
AC_SUBST([AM_CPPFLAGS])
AC_SUBST([AM_CFLAGS])

# Open MPI's headers define PACKAGE_* themselves, so ours stay off the command line.
AC_CONFIG_HEADERS([config/config.h])

TIMED_CHECK_OMPI

PKG_CHECK_MODULES([JANSSON], [jansson], [],
    [TIMED_MISSING([Jansson], [libjansson-dev], [jansson-devel])])
PKG_CHECK_MODULES([ZSTD], [libzstd], [], [TIMED_MISSING([zstd], [libzstd-dev], [libzstd-devel])])
AC_CHECK_HEADER([uthash.h], [], [TIMED_MISSING([uthash], [uthash-dev], [uthash-devel])])
TIMED_OPTIONAL([LIBDW], [libdw >= 0.175], [the functions and lines of call sites], [libdw-dev])
TIMED_OPTIONAL([NCURSES], [ncursesw], [ompi-timed top], [libncurses-dev])
TIMED_OPTIONAL([OTF2], [otf2], [ompi-timed export --format otf2], [libopen-trace-format2-dev])
TIMED_OPTIONAL([LIBEVENT], [libevent], [ompi-timed serve], [libevent-dev])
# Only its headers are used, and those of any of these releases serve for all of them.
TIMED_OPTIONAL([UCX], [ucx >= 1.13 ucx < 1.23], [fragments and gaps under the ucx PML], [libucx-dev])
TIMED_OPTIONAL([CUNIT], [cunit], [the CUnit tests], [libcunit1-dev])

AC_CONFIG_FILES([
    Makefile
    contrib/Makefile
    contrib/examples/Makefile
    docs/Makefile
    ompi/libtimed/Makefile
    ompi/libtimed/timed.pc
    ompi/mca/hook/timed/Makefile
    ompi/tools/ompi-timed/Makefile
    opal/mca/btl/timed/Makefile
    opal/mca/common/timed/Makefile
    opal/timed/Makefile
    test/Makefile
    test/messages/Makefile
    test/mpi/Makefile
    test/unit/Makefile
])
AC_OUTPUT

AS_IF([test "$with_ompi" = no],
    [AC_MSG_NOTICE([building libtimed and ompi-timed only])],
    [AC_MSG_NOTICE([building for Open MPI $OMPI_VERSION; the component goes to $componentdir])])
