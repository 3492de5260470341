# TIMED_CHECK_OMPI
# Finds the Open MPI to build for. Sets the conditional WITH_OMPI and:
#   MPI_CPPFLAGS, MPI_LIBS    for an MPI program
#   OMPI_CPPFLAGS, OMPI_LIBS  for code that uses Open MPI's internals
#   OMPI_VERSION, OMPI_BINDIR, OMPI_LIBDIR, componentdir
AC_DEFUN([TIMED_CHECK_OMPI], [
    AC_ARG_WITH([ompi], [AS_HELP_STRING([--with-ompi=DIR],
        [build for the Open MPI installed under DIR (default: that of mpicc);
         --without-ompi builds only libtimed and ompi-timed])])
    AC_ARG_WITH([ompi-source], [AS_HELP_STRING([--with-ompi-source=DIR_OR_TARBALL],
        [make Open MPI's development headers from the source of its release])])
    AC_ARG_VAR([MPICC], [Open MPI's C compiler wrapper])
    AM_CONDITIONAL([WITH_OMPI], [test "$with_ompi" != no])
    componentdir='${libdir}/openmpi'
    AS_IF([test "$with_ompi" != no], [
        _TIMED_OMPI_INSTALLATION
        _TIMED_OMPI_FLAGS
        _TIMED_OMPI_FIT
    ])
    AC_SUBST([componentdir])
    AC_SUBST([MPI_CPPFLAGS])
    AC_SUBST([MPI_LIBS])
    AC_SUBST([OMPI_BINDIR])
    AC_SUBST([OMPI_CPPFLAGS])
    AC_SUBST([OMPI_LIBDIR])
    AC_SUBST([OMPI_LIBS])
    AC_SUBST([OMPI_VERSION])
])

AC_DEFUN([_TIMED_OMPI_INSTALLATION], [
    AS_CASE([$with_ompi],
        [''|yes], [AC_PATH_PROGS([MPICC], [mpicc])],
        [MPICC=$with_ompi/bin/mpicc
         AS_IF([test ! -x "$MPICC"],
             [AC_MSG_ERROR([there is no $MPICC: --with-ompi takes Open MPI's prefix])])])
    AS_IF([test -z "$MPICC"], [TIMED_MISSING([mpicc], [libopenmpi-dev], [openmpi-devel], [
Or name an installation with --with-ompi=DIR, or build only the readers with --without-ompi.])])

    AC_MSG_CHECKING([for the version of Open MPI])
    OMPI_VERSION=`"$MPICC" --showme:version 2>&1 | sed -n 's/.*Open MPI \([[0-9]][[^ ]]*\).*/\1/p'`
    AC_MSG_RESULT([${OMPI_VERSION:-none}])
    AS_CASE([$OMPI_VERSION],
        [4.1.*|5.0.*|6.0.*], [],
        [''], [AC_MSG_ERROR([$MPICC is not Open MPI's: name Open MPI with --with-ompi=DIR])],
        [AC_MSG_ERROR([Open MPI $OMPI_VERSION is not supported: name a 4.1, 5.0 or 6.0 with --with-ompi=DIR])])

    OMPI_BINDIR=`command -v "$MPICC"`
    OMPI_BINDIR=`AS_DIRNAME(["$OMPI_BINDIR"])`
    AS_IF([test ! -x "$OMPI_BINDIR/ompi_info"],
        [TIMED_MISSING([$OMPI_BINDIR/ompi_info], [openmpi-bin], [openmpi])])
    timed_ompi_paths=`"$OMPI_BINDIR/ompi_info" --path libdir --path pkglibdir --path pkgincludedir --parsable`
    OMPI_LIBDIR=`echo "$timed_ompi_paths" | sed -n 's/^path:libdir://p'`
    timed_ompi_headers=`echo "$timed_ompi_paths" | sed -n 's/^path:pkgincludedir://p'`
    AS_IF([test "$prefix" = NONE],
        [componentdir=`echo "$timed_ompi_paths" | sed -n 's/^path:pkglibdir://p'`])
])

AC_DEFUN([_TIMED_OMPI_FLAGS], [
    for timed_dir in `"$MPICC" --showme:incdirs`; do
        MPI_CPPFLAGS="$MPI_CPPFLAGS -I$timed_dir"
    done
    MPI_LIBS=`"$MPICC" --showme:link`

    # The libraries that this Open MPI uses come before the system's, if they are still there.
    timed_saved_path=$PKG_CONFIG_PATH
    for timed_dir in `"$OMPI_BINDIR/ompi_info" --config --parsable | grep ^config:cli: |
            grep -oE -e "--with-(hwloc|libevent|libfabric|ofi|pmix)=/[[^' ]]*" | cut -d = -f 2-`; do
        PKG_CONFIG_PATH=$PKG_CONFIG_PATH:$timed_dir/lib/pkgconfig:$timed_dir/lib64/pkgconfig
    done
    export PKG_CONFIG_PATH=$PKG_CONFIG_PATH:$OMPI_LIBDIR/pkgconfig
    PKG_CHECK_MODULES([HWLOC], [hwloc], [],
        [TIMED_MISSING([hwloc], [libhwloc-dev], [hwloc-devel])])
    PKG_CHECK_MODULES([FABRIC], [libfabric], [],
        [TIMED_MISSING([libfabric], [libfabric-dev], [libfabric-devel])])
    PKG_CHECK_MODULES([EVENT_CORE], [libevent_core], [],
        [TIMED_MISSING([libevent], [libevent-dev], [libevent-devel])])
    PKG_CHECK_MODULES([PMIX], [pmix], [], [TIMED_MISSING([PMIx], [libpmix-dev], [pmix-devel])])
    AS_CASE([$with_ompi_source],
        [''|no], [OMPI_CPPFLAGS="$MPI_CPPFLAGS -I$timed_ompi_headers"],
        [yes], [AC_MSG_ERROR([--with-ompi-source takes a directory or a tarball])],
        [AC_MSG_NOTICE([making Open MPI's headers from $with_ompi_source, which takes a minute])
         timed_ompi_headers=`pwd`/ompi-headers
         OMPI_CPPFLAGS=`CC=$CC "$srcdir/config/ompi-headers" "$OMPI_BINDIR/ompi_info" \
             "$with_ompi_source" "$timed_ompi_headers"` ||
             AC_MSG_ERROR([cannot make Open MPI's development headers])
         OMPI_CPPFLAGS="$OMPI_CPPFLAGS $MPI_CPPFLAGS"])
    PKG_CONFIG_PATH=$timed_saved_path
    OMPI_CPPFLAGS="$OMPI_CPPFLAGS $HWLOC_CFLAGS $FABRIC_CFLAGS $EVENT_CORE_CFLAGS $PMIX_CFLAGS"

    # Other projects' headers are not held to our warnings. /usr/include must keep its place in
    # the search order, or #include_next breaks.
    timed_as_system='s| -I/usr/include | |g; s| -I| -isystem |g'
    MPI_CPPFLAGS=`echo " $MPI_CPPFLAGS " | sed "$timed_as_system"`
    OMPI_CPPFLAGS=`echo " $OMPI_CPPFLAGS " | sed "$timed_as_system"`

    # The component names libmpi, whose soname is the same in 4.1 and 5.0, and gets libopen-pal
    # through it. So it loads into the wrong release far enough to say that it is the wrong one.
    # Few of its symbols may come from libmpi itself, so the linker must be told to keep it.
    for timed_flag in $MPI_LIBS; do
        AS_CASE([$timed_flag], [-l*], [], [OMPI_LIBS="$OMPI_LIBS $timed_flag"])
    done
    OMPI_LIBS="$OMPI_LIBS -Wl,--push-state,--no-as-needed,-lmpi,--pop-state"
    OMPI_LIBS="$OMPI_LIBS $HWLOC_LIBS $EVENT_CORE_LIBS"

    timed_saved_CPPFLAGS=$CPPFLAGS
    CPPFLAGS="$CPPFLAGS $OMPI_CPPFLAGS -D_GNU_SOURCE -idirafter $srcdir/config/ompi5"
    AC_CACHE_CHECK([for Open MPI's development headers], [timed_cv_ompi_headers], [
        # Not AC_LANG_SOURCE, whose PACKAGE_* definitions would meet Open MPI's.
        AC_COMPILE_IFELSE([AC_LANG_DEFINES_PROVIDED
#include "ompi_config.h"
#include "opal/mca/btl/btl.h"
#include "ompi/communicator/communicator.h"
        ], [timed_cv_ompi_headers=yes], [timed_cv_ompi_headers=no])])
    AS_IF([test $timed_cv_ompi_headers = no],
        [AC_MSG_ERROR([cannot use Open MPI's development headers in $timed_ompi_headers.
Install libopenmpi-dev (Debian, Ubuntu), or name the source of Open MPI $OMPI_VERSION with
--with-ompi-source=DIR_OR_TARBALL, or configure Open MPI with --with-devel-headers.])])
    timed_ompi_CPPFLAGS=$CPPFLAGS
    CPPFLAGS=$timed_saved_CPPFLAGS
    OMPI_CPPFLAGS="$OMPI_CPPFLAGS -idirafter \$(top_srcdir)/config/ompi5"
])

# Runs the check that the component makes when it is loaded.
AC_DEFUN([_TIMED_OMPI_FIT], [
    AC_MSG_CHECKING([whether the headers fit Open MPI's libraries])
    timed_saved_CPPFLAGS=$CPPFLAGS timed_saved_LIBS=$LIBS
    CPPFLAGS="-I$srcdir $timed_ompi_CPPFLAGS"
    LIBS="-L$OMPI_LIBDIR $MPI_LIBS -lopen-pal -Wl,-rpath,$OMPI_LIBDIR $LIBS"
    timed_misfit=
    dnl These two move fields of headers and addresses, and change the size of no class.
    for timed_pair in heterogeneous=HETEROGENEOUS ipv6=IPV6; do
        timed_has=`"$OMPI_BINDIR/ompi_info" --config --parsable | grep -c "^options:${timed_pair%=*}:yes"`
        CPPFLAGS="$CPPFLAGS -DTHEIR_${timed_pair@%:@*=}=$timed_has"
    done
    AC_RUN_IFELSE([AC_LANG_DEFINES_PROVIDED[
#include "ompi/mca/hook/timed/hook_timed_fit.c"
#include "opal/runtime/opal.h"
#include <string.h>
#include <unistd.h>
/* A program is never unloaded. */
bool opal_common_timed_stay_loaded(void) { return true; }
int main(int argc, char **argv)
{
    FILE *verdict = fopen("conftest.misfit", "w");
    if (0 != strcmp(OPAL_IDENT_STRING, opal_version_string)) {
        fprintf(verdict, "it is %s, not %s", opal_version_string, OPAL_IDENT_STRING);
    } else if (THEIR_HETEROGENEOUS != OPAL_ENABLE_HETEROGENEOUS_SUPPORT) {
        fputs("only one of the two is a heterogeneous build", verdict);
    } else if (THEIR_IPV6 != OPAL_ENABLE_IPV6) {
        fputs("only one of the two has IPv6", verdict);
    } else if (OPAL_SUCCESS != opal_init_util(&argc, &argv)) {
        return 1;
    } else if (NULL != ompi_hook_timed_misfit()) {
        fputs(ompi_hook_timed_misfit(), verdict);
    }
    _exit(fclose(verdict));
}
    ]], [timed_misfit=`cat conftest.misfit`
         AS_IF([test -z "$timed_misfit"], [AC_MSG_RESULT([yes])], [
             AC_MSG_RESULT([no])
             AC_MSG_ERROR([the headers in $timed_ompi_headers do not fit the Open MPI in $OMPI_LIBDIR:
$timed_misfit.
Use the headers of this very build, or make them with --with-ompi-source=DIR_OR_TARBALL.])])],
        [AC_MSG_FAILURE([cannot run a program with the Open MPI in $OMPI_LIBDIR])],
        [AC_MSG_RESULT([not known until the component is loaded])])
    CPPFLAGS=$timed_saved_CPPFLAGS LIBS=$timed_saved_LIBS
])
